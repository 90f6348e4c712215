"""SI prefixes for display. Values inside the program never carry one."""

import math

_PREFIXES = {-4: "p", -3: "n", -2: "µ", -1: "m", 0: "", 1: "k", 2: "M", 3: "G"}
MISSING = "–"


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
