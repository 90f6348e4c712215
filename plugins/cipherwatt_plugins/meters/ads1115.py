"""The ADS1115 (TI SBAS444), with A0 before the shunt and A1 after it.

One chip turns to the supply five times a second. With a second chip for that, the first never
leaves the shunt.
"""

from cipherwatt.plugin import Choice, InputError, Setting
from cipherwatt_plugins.meters.bus import Bus
from cipherwatt_plugins.meters.protocol import Action, Step
from cipherwatt_plugins.meters.sensor import BATCH_US, SLOWEST_CLOCK, Configuration, SensorMeter

_CONVERSION, _CONFIG = 0, 1
_RATES = {860: 7, 475: 6, 250: 5, 128: 4}
_RANGES_MV = {256: 5, 512: 4, 1024: 3}
_NO_COMPARATOR = 0b11
_SUPPLY_CONFIG = 0b101 << 12 | _RATES[860] << 5 | _NO_COMPARATOR
"""A1 against ground, at ±6.144 V."""
_SUPPLY_EVERY = 10
_SETTINGS_MASK = 0x7FFF


class Ads1115Meter(SensorMeter):
    """Its inputs must stay between ground and its own supply."""

    title = "ADS1115"
    description = "A 16-bit converter across a shunt of your own, at up to 860 samples a second."
    default_address = 0x48

    @classmethod
    def own_settings(cls) -> tuple[Setting, ...]:
        ranges = tuple(Choice(each, f"±{each} mV") for each in _RANGES_MV)
        second = (Choice(0, "None"), *(Choice(each, f"{each:#x}") for each in range(0x48, 0x4C)))
        return (
            Setting("range_mv", "Range", 256, "The most across the shunt.", ranges, advanced=True),
            Setting("rate_hz", "Rate (S/s)", 860, "", tuple(map(Choice, _RATES)), advanced=True),
            Setting(
                "supply_address", "Second chip", 0,
                "Another ADS1115, with the board's supply on its A1.", second, advanced=True,
            ),
        )  # fmt: skip

    def require(self, bus: Bus, address: int) -> None:
        super().require(bus, address)
        if second := int(self.values["supply_address"]):
            if second == address:
                raise InputError(
                    "The second ADS1115 needs an address of its own. Set supply_address."
                )
            super().require(bus, second)

    def configuration(self, address: int) -> Configuration:
        range_mv, rate_hz = int(self.values["range_mv"]), int(self.values["rate_hz"])
        config = _RANGES_MV[range_mv] << 9 | _RATES[rate_hz] << 5 | _NO_COMPARATOR
        # The conversion under way ends with the old input, and only the next one has the new.
        settle_us = round(SLOWEST_CLOCK * (1e6 / rate_hz + 1e6 / 860))
        steps = [
            Step(Action.WRITE, 0, address, _CONFIG, config),
            Step(Action.CHECK, 1, address, _CONFIG, config, _SETTINGS_MASK),
        ]
        coverage = 1.0
        if second := int(self.values["supply_address"]):
            steps += [
                Step(Action.WRITE, _SUPPLY_EVERY, second, _CONFIG, _SUPPLY_CONFIG),
                Step(Action.WAIT, 0, value=settle_us),
                Step(Action.READ, _SUPPLY_EVERY, second, _CONVERSION),
            ]
        else:
            steps += [
                Step(Action.WAIT, 0, value=settle_us),
                Step(Action.WRITE, _SUPPLY_EVERY, address, _CONFIG, _SUPPLY_CONFIG),
                Step(Action.WAIT, _SUPPLY_EVERY, value=settle_us),
                Step(Action.READ, _SUPPLY_EVERY, address, _CONVERSION),
                Step(Action.WRITE, _SUPPLY_EVERY, address, _CONFIG, config),
                Step(Action.WAIT, _SUPPLY_EVERY, value=settle_us),
            ]
            blind_us = 2 * settle_us - 1e6 / rate_hz
            coverage = 1 - blind_us / (_SUPPLY_EVERY * BATCH_US + 2 * settle_us)
        return Configuration(
            register=_CONVERSION,
            steps=tuple(steps),
            conversion_us=1e6 / rate_hz,
            coverage=coverage,
            volts_per_count=range_mv / 1000 / 0x8000,
            limit_counts=0x7FFF,
            supply_volts=lambda raw: ((raw ^ 0x8000) - 0x8000) * 6.144 / 0x8000,
            gain_error=0.003,
            offset_error_v=3 * 2.048 / 0x8000,
        )
