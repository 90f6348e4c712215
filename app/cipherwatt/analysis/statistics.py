"""Means and medians with intervals, differences between them, and two-peaked distributions.

A mean's interval is Student's. The median of m values drawn from a sample is the sample's quantile
at a Beta-distributed rank, so its bootstrap draws ranks and never builds a resample. Both use the
effective count: transactions that resemble their neighbours carry less information than
independent ones. Draws are seeded, so the same values always give the same interval.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

MIN_COUNT = 10
"""With fewer transactions a run has no interval."""

_DRAWS = 4000
_TAILS = (0.025, 0.975)
_MIN_COUNT_FOR_PEAKS = 20
_Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Interval:
    """A 95 % interval."""

    low: float
    high: float


@dataclass(frozen=True)
class Distribution:
    """One figure over the transactions of a run. `interval` is that of the median."""

    count: int
    median: float
    mean: float
    stdev: float | None
    minimum: float
    q1: float
    q3: float
    maximum: float
    interval: Interval | None
    peaks: tuple[float, float] | None = None
    """The two levels around which the values gather, if there are two."""
    by_mean: bool = False
    """Whether the mean is the figure to show, and not the median."""
    headline_interval: Interval | None = None

    @property
    def headline(self) -> float:
        """The one figure that stands for the run."""
        return self.mean if self.by_mean else self.median

    @property
    def margin(self) -> float | None:
        """The longer arm of the headline's interval, as a fraction of it: the x of "±x"."""
        if (found := self.headline_interval) is None:
            return None
        arm = max(self.headline - found.low, found.high - self.headline)
        return arm / abs(self.headline) if self.headline else (None if arm else 0.0)


def describe(
    values: ArrayLike, resolution: float = 0.0, by_mean: bool = False
) -> Distribution | None:
    """Summarise values given in the order of measurement; None if none is finite.

    Two peaks closer than `resolution` are attributed to rounding.
    """
    series = _finite(values)
    if not len(series):
        return None
    low, q1, median, q3, high = _quantiles(np.sort(series), (0, 0.25, 0.5, 0.75, 1))
    if low == high:  # As most counters are.
        count, exact = len(series), Interval(low, low) if len(series) >= MIN_COUNT else None
        stdev = 0.0 if count > 1 else None
        return Distribution(count, low, low, stdev, low, low, low, low, exact, None, by_mean, exact)
    mean, of_median = float(series.mean()), interval(series)
    headline_interval = of_median
    if by_mean and len(series) >= MIN_COUNT:
        arm = _standard_error(series) * _student_arm(len(series))
        headline_interval = Interval(mean - arm, mean + arm)
    return Distribution(
        count=len(series),
        median=median,
        mean=mean,
        stdev=float(series.std(ddof=1)) if len(series) > 1 else None,
        minimum=low,
        q1=q1,
        q3=q3,
        maximum=high,
        interval=of_median,
        peaks=two_peaks(series, resolution),
        by_mean=by_mean,
        headline_interval=headline_interval,
    )


def median_of(values: ArrayLike) -> float:
    """Return the median of at least one value, several times faster than `np.median`."""
    return _quantiles(np.sort(np.asarray(values, np.float64)), (0.5,))[0]


def interval(values: ArrayLike) -> Interval | None:
    """Return the 95 % interval of the median; None under `MIN_COUNT` values."""
    series = _finite(values)
    if len(series) < MIN_COUNT:
        return None
    return Interval(*_at_ranks(series, _tail_ranks(_effective_count(series))).tolist())


def mean_margin(values: ArrayLike) -> float:
    """Return Student's 95 % interval of a few values, as a share of their mean. 0 for one."""
    series = _finite(values)
    if len(series) < 2 or not (mean := abs(float(series.mean()))):
        return 0.0
    return float(series.std(ddof=1)) / math.sqrt(len(series)) * _student_arm(len(series)) / mean


def change_interval(before: ArrayLike, after: ArrayLike, by_mean: bool = False) -> Interval | None:
    """Return the 95 % interval of the relative change in the median, or in the mean.

    None if either side has under `MIN_COUNT` values, or the figure before could be zero.
    """
    sides = [_finite(before), _finite(after)]
    if min(map(len, sides)) < MIN_COUNT:
        return None
    old, new = (_likely_figures(side, by_mean, seed) for seed, side in enumerate(sides))
    low, high = _quantiles(np.sort(old), _TAILS)
    if low <= 0 <= high:
        return None
    usable = old != 0
    return Interval(*_quantiles(np.sort((new - old)[usable] / np.abs(old[usable])), _TAILS))


def two_peaks(values: ArrayLike, resolution: float = 0.0) -> tuple[float, float] | None:
    """Return the medians of two groups of values that lie clearly apart, if there are such."""
    ordered = np.sort(_finite(values))
    count = len(ordered)
    if count < _MIN_COUNT_FOR_PEAKS:
        return None
    trim = count // 20
    kept = ordered[trim : count - trim]
    sizes = np.arange(1, len(kept))
    between = np.cumsum(kept - kept.mean())[:-1] ** 2 / (sizes * (len(kept) - sizes))
    cut = int(between.argmax()) + 1
    if min(cut, len(kept) - cut) + trim < max(4, 0.15 * count):
        return None
    lower, upper = kept[:cut], kept[cut:]
    low, high = median_of(lower), median_of(upper)
    spread = math.sqrt((lower.var() + upper.var()) / 2)
    # Halving a flat distribution gives 3.5 spreads; small samples stray further by chance.
    needed = (3.6 + 10 / math.sqrt(count)) * spread
    return (low, high) if high - low > max(needed, resolution, 0.02 * abs(high)) else None


def rank_correlation(first: ArrayLike, second: ArrayLike) -> float | None:
    """Return Spearman's coefficient; None under three pairs or where one side is constant."""
    x, y = (_mid_ranks(np.asarray(side, np.float64)) for side in (first, second))
    if len(x) < 3 or not x.std() or not y.std():
        return None
    return float(np.corrcoef(x, y)[0, 1])


def _finite(values: ArrayLike) -> _Floats:
    series = np.asarray(values, np.float64).ravel()
    return series[np.isfinite(series)]


def _quantiles(ordered: _Floats, shares: tuple[float, ...]) -> list[float]:
    """As `np.quantile`, which takes ten times as long over a run's few values."""
    last, found = len(ordered) - 1, []
    for share in shares:
        row, part = divmod(share * last, 1)
        low, high = ordered.item(int(row)), ordered.item(min(int(row) + 1, last))
        found.append(low + (high - low) * part)
    return found


def _mid_ranks(series: _Floats) -> _Floats:
    ordered = np.sort(series)
    return (ordered.searchsorted(series) + ordered.searchsorted(series, "right") + 1) / 2


def _likely_figures(series: _Floats, by_mean: bool, seed: int) -> _Floats:
    if by_mean:
        return float(series.mean()) + _standard_error(series) * _student(len(series), seed)
    return _at_ranks(series, _ranks(_effective_count(series), seed))


def _standard_error(series: _Floats) -> float:
    return float(series.std(ddof=1)) / math.sqrt(_effective_count(series, by_mean=True))


def _effective_count(series: _Floats, by_mean: bool = False) -> int:
    """Return how many independent values would pin the median, or the mean, down as well."""
    count = len(series)
    centred = series - series.mean() if by_mean else _mid_ranks(series) - (count + 1) / 2
    if not (total := float(centred @ centred)):
        return count
    lag_one = float(centred[1:] @ centred[:-1]) / total
    # The estimate is low by about (1 + 4 rho) / n, ranks lose a little more, and too low
    # an estimate costs more coverage than too high a one gains.
    rho = min(max(lag_one + (2 + 6 * lag_one) / count, 0.0), 0.98)
    lags = np.arange(1, min(count, 300))
    # For a median, only the side of it that a value falls on matters, hence the arcsine law.
    alike = rho**lags if by_mean else 2 / np.pi * np.arcsin(rho**lags)
    return max(2, int(count / (1 + 2 * float(alike @ (1 - lags / count)))))


@lru_cache(maxsize=128)
def _student(count: int, seed: int) -> _Floats:
    return np.random.default_rng(seed).standard_t(count - 1, _DRAWS)


@lru_cache(maxsize=1024)
def _student_arm(count: int) -> float:
    return _arm(_student(count, 0))


@lru_cache(maxsize=128)
def _ranks(count: int, seed: int) -> _Floats:
    return np.random.default_rng(seed).beta(count / 2, count / 2, _DRAWS)


@lru_cache(maxsize=1024)
def _tail_ranks(count: int) -> _Floats:
    arm = _arm(_ranks(count, 0) - 0.5)
    return np.array([0.5 - arm, 0.5 + arm])


def _arm(draws: _Floats) -> float:
    """Return how far from zero 95 % of the draws reach."""
    return _quantiles(np.sort(np.abs(draws)), (_TAILS[1] - _TAILS[0],))[0]


def _at_ranks(series: _Floats, ranks: _Floats) -> _Floats:
    count = len(series)
    return np.interp(ranks, (np.arange(count) + 0.5) / count, np.sort(series))
