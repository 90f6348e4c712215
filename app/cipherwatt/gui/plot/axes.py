"""Ticks and their labels."""

import itertools
import math
import re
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
    """Write evenly spaced ticks with one prefix and as many decimals as tell them apart."""
    steps = [after - before for before, after in itertools.pairwise(ticks)]
    if not steps or max(steps) > 1.5 * min(steps) or not min(steps) > 0:
        return tuple(re.sub(r"(\.0*|(\.\d*[1-9])0*) ", r"\2 ", si(tick, unit, 6)) for tick in ticks)
    largest = max(map(abs, ticks))
    figure, prefixed = si(largest, unit, 15).split()
    scale = float(figure) / largest
    decimals = max(-math.floor(math.log10(steps[0] * scale) + 0.01), 0)
    return tuple(f"{tick * scale:.{decimals}f} {prefixed}" for tick in ticks)
