"""What the I2C sensors share: a bus, a shunt, calibration, and the stream of samples."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import ClassVar

from cipherwatt.plugin import (
    Choice,
    CipherWattError,
    DeviceError,
    Job,
    Meter,
    MeterInfo,
    Reading,
    Setting,
    Stopped,
    Values,
)
from cipherwatt_plugins.meters.bus import Bus, bus_settings, open_bus
from cipherwatt_plugins.meters.decoding import Decoder, Scale
from cipherwatt_plugins.meters.polling import BusError
from cipherwatt_plugins.meters.protocol import Program, Status, Step

BATCH_US = 20_000
SLOWEST_CLOCK = 1.12
"""A conversion may take 10 % longer than the datasheet says."""
_STALL_US = 20_000

SHUNT = Setting(
    "shunt_ohm", "Shunt (Ω)", 0.1, "The resistor in the supply wire. R100 means 0.1.",
    minimum=0.0001, maximum=10_000, advanced=True,
)  # fmt: skip
MEASURING_POINT = Setting(
    "measuring_point", "Measuring point", "5 V",
    "At 5 V the board's regulator and USB chip are included. Runs that differ are never pooled.",
    (Choice("5 V"), Choice("3.3 V")), advanced=True,
)  # fmt: skip
_TOLERANCE = Setting(
    "shunt_tolerance_percent", "Shunt tolerance (%)", 1.0,
    "It enters the meter's error. After calibration, give that of the known load.",
    minimum=0, maximum=50, advanced=True,
)  # fmt: skip
_CALIBRATION = (
    Setting(
        "offset_a", "Zero offset (A)", 0.0, "What the meter reads with no load.",
        minimum=-1, maximum=1, advanced=True,
    ),
    Setting(
        "gain", "Gain", 1.0, "The factor that makes a known load read right.",
        minimum=0.5, maximum=2, advanced=True,
    ),
)  # fmt: skip


@dataclass(frozen=True)
class Configuration:
    """A sensor as its settings make it. Errors are the datasheet's worst."""

    register: int
    steps: tuple[Step, ...]
    conversion_us: float
    coverage: float
    volts_per_count: float
    limit_counts: int
    supply_volts: Callable[[int], float]
    gain_error: float
    offset_error_v: float


def identify(bus: Bus, address: int) -> str:
    """Name the chip at an address by reading alone. Raises `BusError` if none answers."""
    if (bus.read(address, 2), bus.read(address, 3)) == (0x8000, 0x7FFF):
        return "ADS1115"
    # An INA219 keeps bit 14 of its configuration clear, and an INA226 keeps it set.
    if not bus.read(address, 0) & 0x4000:
        return "INA219"
    return "INA226" if bus.read(address, 0xFE) == 0x5449 else "unknown chip"


class SensorMeter(Meter):
    """Current comes from the shunt's voltage, so no calibration register can be lost."""

    default_address: ClassVar[int]
    _bus: Bus | None = None

    @classmethod
    @abstractmethod
    def own_settings(cls) -> tuple[Setting, ...]:
        """Declare range, rate and the like."""

    @abstractmethod
    def configuration(self, address: int) -> Configuration:
        """Work out the registers from the settings."""

    @classmethod
    def settings(cls, chosen: Values) -> tuple[Setting, ...]:
        address = Setting(
            "address", "I2C address", cls.default_address, "Set by the sensor's address pins.",
            tuple(Choice(each, f"{each:#x}") for each in range(0x40, 0x50)), advanced=True,
        )  # fmt: skip
        own = (address, SHUNT, *cls.own_settings())
        return (*bus_settings(chosen), *own, MEASURING_POINT, _TOLERANCE, *_CALIBRATION)

    @classmethod
    def is_on(cls, port: str, job: Job) -> bool:
        try:
            with closing(open_bus({"bus": "bridge", "port": port}, job)):
                return True
        except Stopped:
            raise
        except CipherWattError:
            return False

    def open(self, job: Job) -> MeterInfo:
        values, address = self.values, int(self.values["address"])
        bus = self._bus = open_bus(values, job)
        self.require(bus, address)
        own = self.configuration(address)
        shunt_ohm, gain = float(values["shunt_ohm"]), float(values["gain"])
        hold_us = round(own.conversion_us * SLOWEST_CLOCK)
        self._decoder = Decoder(
            Scale(
                address,
                own.volts_per_count / shunt_ohm * gain,
                float(values["offset_a"]) * gain,
                own.limit_counts,
                own.supply_volts,
                4 * hold_us + _STALL_US + round(12e6 * bus.read_s),
            )
        )
        bus.start(Program(address, own.register, hold_us, BATCH_US, own.steps))
        period_s = max(own.conversion_us / 1e6, bus.read_s)
        tolerance = float(values["shunt_tolerance_percent"]) / 100
        return MeterInfo(
            name=self.title,
            simulated=bus.simulated,
            rate_hz=round(1 / period_s) if bus.has_marker else round(1e6 / own.conversion_us),
            coverage=own.coverage * own.conversion_us / 1e6 / period_s,
            full_scale_a=own.limit_counts * own.volts_per_count / shunt_ohm,
            gain_error=own.gain_error + tolerance + bus.clock_error,
            offset_error_a=(own.volts_per_count if values["offset_a"] else own.offset_error_v)
            / shunt_ohm,
            has_marker=bus.has_marker,
            measuring_point=str(values["measuring_point"]),
            settings={**values, "bus_name": bus.name},
        )

    def require(self, bus: Bus, address: int) -> None:
        """Refuse any other chip, and say what the bus does have."""
        try:
            found = identify(bus, address)
        except BusError as error:
            if error.status != Status.NO_ANSWER:
                raise
            raise DeviceError(f"No sensor answers at {address:#x}. {_survey(bus)}") from error
        if found != self.title:
            raise DeviceError(
                f"The chip at {address:#x} is an {found}, not an {self.title}. "
                "Choose that meter, or another address."
            )

    def read(self) -> Reading:
        assert self._bus is not None
        return self._decoder.decode(self._bus.batches())

    def close(self) -> None:
        bus, self._bus = self._bus, None
        if bus is not None:
            bus.close()


def _survey(bus: Bus) -> str:
    found = []
    for address in range(0x40, 0x50):
        with suppress(BusError):
            found.append(f"an {identify(bus, address)} at {address:#x}")
    if found:
        return f"There is {', '.join(found)}: set the meter and its address to match."
    return "Nor does any other. Check the sensor's power, and its SDA and SCL wires."
