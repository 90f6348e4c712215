"""SI prefixes, for display and for reading files. Values inside the program never carry one."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

_PREFIXES = {-4: "p", -3: "n", -2: "µ", -1: "m", 0: "", 1: "k", 2: "M", 3: "G"}
MISSING = "–"
CURRENT_UNITS = {"a": 1.0, "ma": 1e-3, "ua": 1e-6, "na": 1e-9}
VOLTAGE_UNITS = {"v": 1.0, "mv": 1e-3, "uv": 1e-6}
POWER_UNITS = {"w": 1.0, "mw": 1e-3, "uw": 1e-6, "nw": 1e-9}
TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0}


def unit_key(unit: str) -> str:
    """Write a unit as the tables above do. No log is in megaamperes, so case does not matter."""
    return unit.strip().lower().replace("µ", "u").replace("μ", "u")


def duration(seconds: float) -> str:
    """Write a length of time roughly: "40 s", "12 min", "3.5 h", "12 days"."""
    if seconds < 9.5:
        return f"{seconds:.2g} s"
    steps = ((90, 1, "s"), (5400, 60, "min"), (172_800, 3600, "h"), (63e6, 86_400, "days"))
    size, unit = next((step[1:] for step in steps if seconds < step[0]), (31_557_600, "years"))
    decimals = 1 if unit in ("h", "years") or (unit == "days" and seconds < 9.95 * size) else 0
    return f"{seconds / size:,.{decimals}f} {unit}"


def si(value: float | None, unit: str, digits: int = 3) -> str:
    """Format 0.01234 A as "12.3 mA", and an unknown value as a dash."""
    if value is None or not math.isfinite(value):
        return MISSING
    if value == 0:
        return f"0 {unit}"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    power = int(exponent)
    step = min(max(power // 3, -4), 0 if unit == "s" else 3)
    decimals = max(digits - 1 - (power - 3 * step), 0)
    return f"{float(mantissa) * 10.0 ** (power - 3 * step):.{decimals}f} {_PREFIXES[step]}{unit}"


def span_text(low: str, high: str) -> str:
    """Write a range with a shared unit once: "40 mJ" and "140 mJ" give "40 to 140 mJ"."""
    number, _, unit = low.partition(" ")
    return f"{number if high.endswith(f' {unit}') else low} to {high}"


class Scale(NamedTuple):
    """One prefixed unit for a column of values."""

    unit: str
    size: float

    @classmethod
    def of(cls, values: Sequence[float], unit: str) -> Self:
        """Choose the prefix that suits the median."""
        sizes = sorted(abs(value) for value in values if value and math.isfinite(value))
        step = math.floor(math.log10(sizes[(len(sizes) - 1) // 2]) / 3) if sizes else 0
        step = min(max(step, -4), 0 if unit == "s" else 3)
        return cls(_PREFIXES[step] + unit, 1000.0**step)

    def number(self, value: float, digits: int = 3) -> str:
        """Write a value without the unit: 0.01234 in mA is "12.3"."""
        if not math.isfinite(value):
            return MISSING
        rounded = f"{value / self.size:.{digits - 1}e}"
        decimals = max(digits - 1 - int(rounded.partition("e")[2]), 0)
        return f"{float(rounded):.{decimals}f}" if value else "0"


def ampere_hours(charge_c: float | None) -> str:
    """Write a charge as batteries are rated: "31.9 µAh"."""
    return MISSING if charge_c is None else si(charge_c / TIME_UNITS["h"], "Ah")


def charge_text(charge_c: float | None) -> str:
    """Write a charge both ways: "115 mC = 31.9 µAh"."""
    return MISSING if charge_c is None else f"{si(charge_c, 'C')} = {ampere_hours(charge_c)}"
