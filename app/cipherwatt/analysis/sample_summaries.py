"""Summaries: a row of figures for a stretch of samples, from which longer stretches follow."""

import math

import numpy as np
from numpy.typing import NDArray

from cipherwatt.model.digital import MOST_INPUTS, Seen
from cipherwatt.model.samples import Flag, Quantity, RangeStats, Samples

Rows = NDArray[np.float64]

COLUMNS = (
    "start_s", "samples", "covered_s", "charge_c", "energy_j", "min_current_a", "min_voltage_v",
    "min_power_w", "max_current_a", "max_voltage_v", "max_power_w", "flags",
)  # fmt: skip
"""Sessions store these, in this order."""
START, COVERED, FLAGS = 0, 2, 11
EXTREMES: dict[Quantity, tuple[int, int]] = {
    "current_a": (5, 8),
    "voltage_v": (6, 9),
    "power_w": (7, 10),
}
_SUMS, _LOWS, _HIGHS = slice(1, 5), slice(5, 8), slice(8, 11)


def summarise(samples: Samples, held_s: NDArray[np.float64], size: int) -> Rows:
    """Return a row for each `size` samples, which count for their times in `held_s`."""
    current, voltage = samples.current_a.reshape(-1, size), samples.voltage_v.reshape(-1, size)
    held, flags = held_s.reshape(-1, size), samples.flags.reshape(-1, size)
    rows = np.empty((len(current), len(COLUMNS)))
    rows[:, START], rows[:, 1] = samples.time_s[::size], size
    counted_a, counted_v, lost = current, voltage, np.isnan(current)
    if lost.any():
        rows[:, 1] -= lost.sum(axis=1)
        held, counted_a, counted_v = (np.where(lost, 0, x) for x in (held, current, voltage))
        voltage = np.where(lost, np.float32("nan"), voltage)
        flags = flags | (lost & (flags & Flag.PAUSE.value == 0))
    charges = held * counted_a
    rows[:, COVERED], rows[:, 3] = np.add.reduce(held, 1), np.add.reduce(charges, 1)
    rows[:, 4] = np.einsum("ij,ij->i", charges, counted_v)
    firsts = np.arange(0, current.size, size)  # Faster than to reduce along an axis.
    for (low, high), values in zip(
        EXTREMES.values(), (current, voltage, current * voltage), strict=True
    ):
        rows[:, low] = np.fmin.reduceat(values.ravel(), firsts)
        rows[:, high] = np.fmax.reduceat(values.ravel(), firsts)
    rows[:, FLAGS] = np.bitwise_or.reduce(flags, 1)
    return rows


def combine(rows: Rows, size: int) -> Rows:
    """Return a row for each `size` rows."""
    groups = rows.reshape(-1, size, len(COLUMNS))
    joined = groups[:, 0].copy()
    joined[:, _SUMS] = groups[:, :, _SUMS].sum(axis=1)
    joined[:, _LOWS] = np.fmin.reduce(groups[:, :, _LOWS], 1)
    joined[:, _HIGHS] = np.fmax.reduce(groups[:, :, _HIGHS], 1)
    joined[:, FLAGS] = np.bitwise_or.reduce(groups[:, :, FLAGS].astype(np.uint8), 1)
    return joined


def levels_seen(digital: NDArray[np.uint8], current_a: NDArray[np.float32]) -> Seen:
    """Return the summary of each sample's digital inputs. A gap has neither level."""
    seen = np.asarray((~digital).astype(np.uint16) << MOST_INPUTS | digital)
    seen[np.isnan(current_a)] = 0
    return seen


def combine_seen(seen: Seen, size: int) -> Seen:
    """Return a summary of the digital inputs for each `size` summaries."""
    return np.asarray(np.bitwise_or.reduce(seen.reshape(-1, size), 1))


def as_stats(rows: Rows) -> RangeStats:
    """Return the figures of all rows together."""
    samples, covered_s, *sums = np.add.reduce(rows[:, _SUMS]).tolist()
    flags = int(np.bitwise_or.reduce(rows[:, FLAGS].astype(np.uint8)))
    low_a, low_v, _ = np.fmin.reduce(rows[:, _LOWS]).tolist()
    high_a, high_v, _ = np.fmax.reduce(rows[:, _HIGHS]).tolist()
    return range_stats(int(samples), flags, covered_s, *sums, low_a, high_a, low_v, high_v)


def range_stats(samples: int, flags: int, covered_s: float, *figures: float) -> RangeStats:
    """Take charge, energy and the extremes in the order of `RangeStats`, with NaN for unknown."""
    if not covered_s > 0:
        return RangeStats(samples, flags=flags)
    charge_c, energy_j, low_a, high_a, low_v, high_v = [
        None if math.isnan(x) else x for x in figures
    ]
    return RangeStats(samples, covered_s, charge_c, energy_j, low_a, high_a, low_v, high_v, flags)
