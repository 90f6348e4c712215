"""The INA219 (TI SBOS448) and the INA226 (TI SBOS547).

Each has one converter. It works on the shunt all the time, but for ten readings of the supply a
second.
"""

from cipherwatt.plugin import Choice, Setting
from cipherwatt_plugins.meters.protocol import Action, Step
from cipherwatt_plugins.meters.sensor import BATCH_US, SLOWEST_CLOCK, Configuration, SensorMeter

_CONFIG, _SHUNT, _BUS = 0, 1, 2
_BUS_ONCE, _SHUNT_ALWAYS = 0b010, 0b101
_SUPPLY_EVERY = 5
_SWITCHING_US = 350
"""Two writes and a read, at 400 kHz."""


def _steps(address: int, config: int, bus_us: int) -> tuple[Step, ...]:
    running = config | _SHUNT_ALWAYS
    return (
        Step(Action.WRITE, 0, address, _CONFIG, running),
        Step(Action.CHECK, 1, address, _CONFIG, running),
        Step(Action.WRITE, _SUPPLY_EVERY, address, _CONFIG, config | _BUS_ONCE),
        Step(Action.WAIT, _SUPPLY_EVERY, value=round(bus_us * SLOWEST_CLOCK)),
        Step(Action.READ, _SUPPLY_EVERY, address, _BUS),
        Step(Action.WRITE, _SUPPLY_EVERY, address, _CONFIG, running),
    )


def _coverage(bus_us: int) -> float:
    return 1 - (bus_us * SLOWEST_CLOCK + _SWITCHING_US) / (_SUPPLY_EVERY * BATCH_US)


def _rate_setting(durations_us: dict[int, int], default_us: int) -> Setting:
    choices = tuple(Choice(round(1e6 / each)) for each in durations_us)
    text = "A lower rate averages for longer, and has less noise."
    return Setting("rate_hz", "Rate (S/s)", round(1e6 / default_us), text, choices, advanced=True)


def _duration_us(durations_us: dict[int, int], rate_hz: object) -> int:
    return next(each for each in durations_us if round(1e6 / each) == rate_hz)


class Ina219Meter(SensorMeter):
    """10 µV a count on the shunt in every range, and 4 mV on the supply."""

    title = "INA219"
    description = "The common current sensor breakout: 0.1 mA steps with its 0.1 Ω shunt."
    default_address = 0x40

    _ADC = {532 << doublings: 8 | doublings for doublings in range(6)}  # noqa: RUF012
    _OFFSETS_UV = {40: 100, 80: 125, 160: 150, 320: 200}  # noqa: RUF012

    @classmethod
    def own_settings(cls) -> tuple[Setting, ...]:
        choices = tuple(Choice(each, f"±{each} mV") for each in cls._OFFSETS_UV)
        text = "The most across the shunt. Wi-Fi peaks need 80 mV with 0.1 Ω."
        return (
            Setting("range_mv", "Range", 80, text, choices, advanced=True),
            _rate_setting(cls._ADC, 532),
        )

    def configuration(self, address: int) -> Configuration:
        range_mv = int(self.values["range_mv"])
        duration_us = _duration_us(self._ADC, self.values["rate_hz"])
        gain = list(self._OFFSETS_UV).index(range_mv)
        config = 1 << 13 | gain << 11 | 3 << 7 | self._ADC[duration_us] << 3
        return Configuration(
            register=_SHUNT,
            steps=_steps(address, config, 532),
            conversion_us=duration_us,
            coverage=_coverage(532),
            volts_per_count=10e-6,
            limit_counts=100 * range_mv,
            supply_volts=lambda raw: (raw >> 3) * 4e-3,
            gain_error=0.01,
            offset_error_v=self._OFFSETS_UV[range_mv] * 1e-6,
        )


class Ina226Meter(SensorMeter):
    """2.5 µV a count on the shunt, and 1.25 mV on the supply."""

    title = "INA226"
    description = "A finer sensor: 25 µA steps with a 0.1 Ω shunt, up to 0.8 A."
    default_address = 0x40

    _ADC = {588: 3, 1100: 4, 2116: 5, 4156: 6, 8244: 7}  # noqa: RUF012

    @classmethod
    def own_settings(cls) -> tuple[Setting, ...]:
        return (_rate_setting(cls._ADC, 588),)

    def configuration(self, address: int) -> Configuration:
        duration_us = _duration_us(self._ADC, self.values["rate_hz"])
        config = 1 << 14 | 2 << 6 | self._ADC[duration_us] << 3
        return Configuration(
            register=_SHUNT,
            steps=_steps(address, config, 332),
            conversion_us=duration_us,
            coverage=_coverage(332),
            volts_per_count=2.5e-6,
            limit_counts=0x7FFF,
            supply_volts=lambda raw: raw * 1.25e-3,
            gain_error=0.004,
            offset_error_v=10e-6,
        )
