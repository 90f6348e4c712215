"""A trace held in memory, and the arithmetic of ranges that every trace shares."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cipherwatt.model.samples import Envelope, Flag, Quantity, RangeStats, Samples

_BLOCK = 1 << 18
_LEAF = 4096
_FAN_OUT = 32


def hold_ends(time_s: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return when each sample ends. The last holds for as long as the one before it."""
    if len(time_s) < 2:
        return time_s.copy()
    return np.append(time_s[1:], 2 * time_s[-1] - time_s[-2])


def range_stats(samples: Samples, held_s: NDArray[np.float64]) -> RangeStats:
    """Return the figures of samples that each count for their time in `held_s`."""
    if not len(samples):
        return RangeStats()
    flags = int(np.bitwise_or.reduce(samples.flags))
    lost = np.isnan(samples.current_a)
    if lost.any():
        if (samples.flags[lost] & Flag.PAUSE == 0).any():
            flags |= int(Flag.GAP)
        samples, held_s = samples[~lost], held_s[~lost]
    covered_s = float(held_s.sum())
    if covered_s <= 0:
        return RangeStats(samples=len(samples), flags=flags)
    charges = samples.current_a * held_s
    return RangeStats(
        samples=len(samples),
        covered_s=covered_s,
        charge_c=float(charges.sum()),
        energy_j=_known((charges * samples.voltage_v).sum()),
        min_current_a=float(samples.current_a.min()),
        max_current_a=float(samples.current_a.max()),
        min_voltage_v=_known(np.fmin.reduce(samples.voltage_v)),
        max_voltage_v=_known(np.fmax.reduce(samples.voltage_v)),
        flags=flags,
    )


def merge_stats(parts: Iterable[RangeStats]) -> RangeStats:
    """Join the figures of ranges that share no sample."""
    parts = list(parts)
    flags = 0
    for part in parts:
        flags |= part.flags
    count = sum(part.samples for part in parts)
    filled = [part for part in parts if part.charge_c is not None]
    if not filled:
        return RangeStats(samples=count, flags=flags)

    def column(name: str) -> list[float]:
        return [value for part in filled if (value := getattr(part, name)) is not None]

    energies = column("energy_j")
    return RangeStats(
        samples=count,
        covered_s=sum(column("covered_s")),
        charge_c=sum(column("charge_c")),
        energy_j=sum(energies) if len(energies) == len(filled) else None,
        min_current_a=min(column("min_current_a"), default=None),
        max_current_a=max(column("max_current_a"), default=None),
        min_voltage_v=min(column("min_voltage_v"), default=None),
        max_voltage_v=max(column("max_voltage_v"), default=None),
        flags=flags,
    )


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


class ArrayTrace:
    """A `Trace` over samples in memory. It does not grow."""

    def __init__(self, samples: Samples | None = None) -> None:
        self._samples = Samples.of() if samples is None else samples
        self._ends = hold_ends(self._samples.time_s)

    @property
    def start_s(self) -> float:
        """When the first sample begins; 0 with no samples."""
        return float(self._samples.time_s[0]) if len(self) else 0.0

    @property
    def end_s(self) -> float:
        """When the last sample ends; 0 with no samples."""
        return float(self._ends[-1]) if len(self) else 0.0

    def __len__(self) -> int:
        return len(self._samples)

    def read(self, start_s: float = -np.inf, end_s: float = np.inf) -> Samples:
        """Return every sample that overlaps the range."""
        first, last = self._rows(start_s, end_s)
        return self._samples[first:last]

    def blocks(self, start_s: float = -np.inf, end_s: float = np.inf) -> Iterator[Samples]:
        """Yield what `read` returns, in pieces of bounded size."""
        first, last = self._rows(start_s, end_s)
        for row in range(first, last, _BLOCK):
            yield self._samples[row : min(row + _BLOCK, last)]

    def stats(self, start_s: float = -np.inf, end_s: float = np.inf) -> RangeStats:
        """Return exact figures for the range. A long one is read from summaries."""
        first, last = self._rows(start_s, end_s)
        if last - first <= 4 * _LEAF:
            return self._direct(first, last, start_s, end_s)
        # The two samples that the range may cut stay out of the summaries.
        low, high = first // _LEAF + 1, (last - 1) // _LEAF
        parts = [
            self._direct(first, low * _LEAF, start_s, end_s),
            self._direct(high * _LEAF, last, start_s, end_s),
        ]
        for level in self._summaries:
            up_low, up_high = -(-low // _FAN_OUT), high // _FAN_OUT
            if up_low >= up_high:
                parts += level[low:high]
                break
            parts += level[low : up_low * _FAN_OUT] + level[up_high * _FAN_OUT : high]
            low, high = up_low, up_high
        return merge_stats(parts)

    def envelope(
        self, start_s: float, end_s: float, bins: int, quantity: Quantity = "current_a"
    ) -> Envelope:
        """Return about `bins` bins for a plot, or the samples themselves if they are fewer."""
        samples = self.read(start_s, end_s)
        if quantity == "current_a":
            values = samples.current_a
        elif quantity == "power_w":
            values = samples.current_a * samples.voltage_v
        else:
            values = np.where(np.isnan(samples.current_a), np.float32("nan"), samples.voltage_v)
        if len(samples) <= bins:
            return Envelope(samples.time_s, values, values)
        times = samples.time_s
        edges = np.linspace(times[0], times[-1], max(bins, 1), endpoint=False)
        rows = np.unique(np.searchsorted(times, edges, "right") - 1)
        return Envelope(times[rows], np.fmin.reduceat(values, rows), np.fmax.reduceat(values, rows))

    def _rows(self, start_s: float, end_s: float) -> tuple[int, int]:
        if end_s <= start_s:
            return 0, 0
        first = int(self._ends.searchsorted(start_s, "right"))
        return first, max(first, int(self._samples.time_s.searchsorted(end_s, "left")))

    def _direct(self, first: int, last: int, start_s: float, end_s: float) -> RangeStats:
        samples = self._samples[first:last]
        held_s = np.minimum(self._ends[first:last], end_s) - np.maximum(samples.time_s, start_s)
        return range_stats(samples, held_s)

    @cached_property
    def _summaries(self) -> list[list[RangeStats]]:
        rows = range(0, len(self), _LEAF)
        levels = [[self._direct(row, row + _LEAF, -np.inf, np.inf) for row in rows]]
        while len(below := levels[-1]) > 1:
            starts = range(0, len(below), _FAN_OUT)
            levels.append([merge_stats(below[at : at + _FAN_OUT]) for at in starts])
        return levels
