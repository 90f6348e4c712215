"""Ticks and their labels."""

import math
from functools import lru_cache

from cipherwatt.model.units import si


def linear_ticks(low: float, high: float, most: int) -> list[float]:
    """Return round values between two others, no more than `most` or so."""
    if not high > low:
        return []
    rough = (high - low) / max(most, 1)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough)
    return [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]


def log_ticks(low: float, high: float, most: int) -> list[float]:
    """As `linear_ticks`, between two powers of ten."""
    decades = range(math.floor(low), math.ceil(high) + 1)
    if high - low < 0.7:
        return linear_ticks(10**low, 10**high, most)
    factors = (1, 2, 5) if 3 * (high - low) <= most else (1,)
    every = math.ceil((high - low) / max(most, 1))
    ticks = [factor * 10.0**decade for decade in decades[::every] for factor in factors]
    return [each for each in ticks if low <= math.log10(each) <= high]


@lru_cache(maxsize=64)
def tick_labels(ticks: tuple[float, ...], unit: str) -> tuple[str, ...]:
    """Write ticks with as many digits as tell them apart, and no more."""
    step = ticks[1] - ticks[0] if len(ticks) > 1 else math.inf
    for digits in range(1, 14):
        if all(abs(float(f"{tick:.{digits - 1}e}") - tick) < step / 20 for tick in ticks):
            break
    return tuple(si(tick, unit, digits) for tick in ticks)
