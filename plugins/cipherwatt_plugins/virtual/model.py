"""The constants of a virtual board, from the [model] and [current_ma] tables of its profile."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from cipherwatt.plugin import Choice, InputError, Profile, Setting, Value, parse_table
from cipherwatt_plugins.firmware.offer import Firmware
from cipherwatt_plugins.virtual.metering import RAIL
from cipherwatt_plugins.virtual.timing import CONSTANTS, Work

CORES = ("rv32imc", "cortex-m0", "cortex-m3", "cortex-m4")
CALIBRATED_PARTS = (
    "join", "currents", "listening", "light_sleep", "deep_sleep", "computing", "kinds", "note",
)  # fmt: skip
"""The keys of [calibration]. `kinds` names the work that `computing` measured. A note is shown with
the results, and does not narrow their range."""
STATES = ("idle", "running")
MOST_FACTOR = 10

_BOUNDED = {
    "cycles_per_instruction": Setting("cycles_per_instruction", "", 1.0, minimum=0.1, maximum=100),
    "wifi_share": Setting("wifi_share", "", 0.0, minimum=0, maximum=0.9),
}
_TIMING = tuple(
    _BOUNDED.get(name) or Setting(name, "", 0.0, minimum=0, maximum=1e9) for name in CONSTANTS
)


def _key(default: Value, **limits: Any) -> Any:
    """Declare a field that is a key of [model]. `limits` are arguments of `Setting`."""
    return field(default=default, metadata={"limits": limits})


@dataclass(frozen=True)
class Model:
    """`docs/contributing/virtual-board.md` explains each constant."""

    firmware: Firmware
    currents_a: dict[int, tuple[float, float]]
    """Idle and running, by clock in MHz."""
    constants: Mapping[str, float]
    """What each kind of work costs."""
    calibration: Mapping[str, str]
    """What each part was calibrated on, by its name in `CALIBRATED_PARTS`."""
    core: str = _key(CORES[0], choices=tuple(map(Choice, CORES)))
    ram_bytes: int = _key(262144, minimum=16384, maximum=1 << 24)
    flash_bytes: int = _key(1 << 20, minimum=1024, maximum=1 << 30)
    host_delay_s: float = _key(0.002, minimum=0, maximum=1)
    entropy: bool = _key(True)
    supply_v: float = _key(RAIL.open_v, minimum=1, maximum=26)
    supply_ohm: float = _key(RAIL.ohm, minimum=0, maximum=100)
    bignum_bits: int = _key(4096, minimum=64, maximum=8192)
    bignum_step_bits: int = _key(32, minimum=32, maximum=8192, multiple_of=32)
    bignum_powers: bool = _key(True)
    sha_512: bool = _key(True)
    aes_192: bool = _key(True)
    cache_bytes: int = _key(0, minimum=0, maximum=1 << 20)
    computing_factor: float = _key(1.0, minimum=1 / MOST_FACTOR, maximum=MOST_FACTOR)
    watch: Callable[[Work], None] | None = None
    """Called with all work as its time passes."""
    profiles: bool = True
    """Tests and benchmarks turn this off, to show what the profile by function changes."""

    @property
    def knows_wifi(self) -> bool:
        """Whether it says what Wi-Fi costs the code beside it."""
        return any(value for name, value in self.constants.items() if name.startswith("wifi_"))

    def currents_near(self, mhz: float) -> tuple[float, float]:
        """Return the idle and the running current at the nearest clock that the board has."""
        return self.currents_a[min(self.currents_a, key=lambda own: abs(own - mhz))]

    @classmethod
    def of(cls, profile: Profile) -> "Model":
        """Read and check a profile's tables."""
        return profile.parsed(cls._parse)

    @classmethod
    def _parse(cls, profile: Profile) -> "Model":
        if not profile.clocks_mhz or not profile.simulated:
            raise InputError(f"{profile.path} needs clocks_mhz and simulated = true.", "Add them.")
        keys = {key.name: key.metadata["limits"] for key in fields(cls) if key.metadata}
        own = [Setting(name, "", getattr(cls, name), **limits) for name, limits in keys.items()]
        facts: dict[str, Any] = parse_table(profile, "model", (*own, *_TIMING))
        constants = {name: float(facts.pop(name)) for name in CONSTANTS}
        parts = [Setting(name, "", "") for name in CALIBRATED_PARTS]
        sources = parse_table(profile, "calibration", parts)
        calibration = {part: str(source) for part, source in sources.items() if source}
        return cls(Firmware.of(profile), _currents_a(profile), constants, calibration, **facts)


def _currents_a(profile: Profile) -> dict[int, tuple[float, float]]:
    """A clock that is not in [measured_ma] is corrected by the factor of the nearest that is."""
    names = [f"{state}_{mhz}" for mhz in profile.clocks_mhz for state in STATES]
    assumed = parse_table(
        profile, "current_ma", [Setting(name, "", -1.0, minimum=0) for name in names]
    )
    measured = parse_table(
        profile, "measured_ma", [Setting(name, "", 0.0, minimum=0) for name in names]
    )

    def current_a(state: str, mhz: int) -> float:
        known = [clock for clock in profile.clocks_mhz if measured[f"{state}_{clock}"]]
        own_ma = float(assumed[f"{state}_{mhz}"])
        if not known or not own_ma:
            return own_ma / 1000
        nearest = f"{state}_{min(known, key=lambda clock: abs(clock - mhz))}"
        return float(measured[nearest]) * own_ma / float(assumed[nearest] or own_ma) / 1000

    return {mhz: (current_a("idle", mhz), current_a("running", mhz)) for mhz in profile.clocks_mhz}
