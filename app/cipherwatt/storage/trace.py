"""A run's samples in a session, with the summaries that make any length of them quick."""

import threading
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from cipherwatt.analysis import summaries
from cipherwatt.analysis.bins import rebin, values_of
from cipherwatt.analysis.summaries import COVERED, EXTREMES, START, Rows
from cipherwatt.model.samples import Envelope, Quantity, RangeStats, Samples
from cipherwatt.storage.column import Column
from cipherwatt.storage.schema import FAN_OUT, LEAF, SAMPLE_TABLES, summary_table
from cipherwatt.storage.source import Source

_BLOCK = 1 << 18
_INDEX_LEVEL = 2


def span(level: int) -> int:
    """Return how many samples a row covers. Level 0 is the samples themselves."""
    return int(LEAF * FAN_OUT ** (level - 1)) if level else 1


def summary_rows(samples: int) -> list[int]:
    """Return the rows of each level from 1. A row needs the sample after it, to know its end."""
    counts = ((samples - 1) // span(level) for level in range(1, 16))
    return [count for count in counts if count > 0]


class StoredTrace:
    """A `Trace`. `stored` gives the rows that the file has of each table, by name."""

    def __init__(self, source: Source, group: str, stored: Mapping[str, int]) -> None:
        self._source, self._group = source, group
        self._samples = [
            Column(source, group, each, stored.get(each.name, 0)) for each in SAMPLE_TABLES
        ]
        self._count = len(self._samples[0])
        tables = map(summary_table, range(1, len(summary_rows(self._count)) + 1))
        self._levels = [Column(source, group, each, stored[each.name]) for each in tables]
        self._index = np.empty(0)
        self._index_lock = threading.Lock()
        self._ends = (0, 0.0, 0.0)
        """A count of rows, with the start and end that it has."""

    @property
    def columns(self) -> list[Column]:
        """All tables, for the writer."""
        return [*self._samples, *self._levels]

    def __len__(self) -> int:
        return self._count

    @property
    def start_s(self) -> float:
        """When the first sample begins; 0 with no samples."""
        return self._extent()[1]

    @property
    def end_s(self) -> float:
        """When the last sample ends; 0 with no samples."""
        return self._extent()[2]

    def append(self, samples: Samples) -> None:
        """Add samples, which nobody changes afterwards. Readers see them once all is in place."""
        count = self._count + len(samples)
        for column, values in zip(self._samples, vars(samples).values(), strict=True):
            column.append(values)
        for level, wanted in enumerate(summary_rows(count), 1):
            if level > len(self._levels):
                self._levels.append(Column(self._source, self._group, summary_table(level)))
            column = self._levels[level - 1]
            if (have := len(column)) == wanted:
                break
            if level == 1:
                fresh = self._read(have * LEAF, wanted * LEAF + 1)
                column.append(summaries.summarise(fresh[:-1], np.diff(fresh.time_s), LEAF))
            else:
                below = self._levels[level - 2].read(have * FAN_OUT, wanted * FAN_OUT)
                column.append(summaries.combine(below, FAN_OUT))
        self._count = count

    def read(self, start_s: float = -np.inf, end_s: float = np.inf) -> Samples:
        """Return every sample that overlaps the range."""
        return self._read(*self._rows(start_s, end_s, self._extent()))

    def blocks(self, start_s: float = -np.inf, end_s: float = np.inf) -> Iterator[Samples]:
        """Yield what `read` returns, in pieces of bounded size."""
        first, last = self._rows(start_s, end_s, self._extent())
        for row in range(first, last, _BLOCK):
            yield self._read(row, min(row + _BLOCK, last))

    def stats(self, start_s: float = -np.inf, end_s: float = np.inf) -> RangeStats:
        """Return exact figures for the range."""
        count, _, last_s = extent = self._extent()
        first, last = self._rows(start_s, end_s, extent)
        if first == last:
            return RangeStats()
        # The two samples that the range may cut stay out of the summaries.
        low, high = first // LEAF + 1, (last - 1) // LEAF
        edges = [(first, last)] if low >= high else [(first, low * LEAF), (high * LEAF, last)]
        parts, held = [], []
        for begin, end in edges:
            parts.append(self._read(begin, end))
            following_s = self._samples[0].read(end, end + 1)[0] if end < count else last_s
            held.append(np.diff(np.append(parts[-1].time_s, following_s).clip(start_s, end_s)))
        loose = Samples.join(parts)
        rows = [summaries.summarise(loose, np.concatenate(held), len(loose))]
        for column in self._levels if low < high else ():
            up_low, up_high = -(-low // FAN_OUT), high // FAN_OUT
            if up_low >= up_high:
                rows.append(column.read(low, high))
                break
            rows += [column.read(low, up_low * FAN_OUT), column.read(up_high * FAN_OUT, high)]
            low, high = up_low, up_high
        return summaries.as_stats(np.concatenate(rows))

    def envelope(
        self, start_s: float, end_s: float, bins: int, quantity: Quantity = "current_a"
    ) -> Envelope:
        """Return about `bins` bins for a plot, or the samples themselves if they are fewer."""
        count, first_s, last_s = extent = self._extent()
        first, last = self._rows(start_s, end_s, extent)
        level = 0
        while (last - first) // span(level + 1) >= max(bins, 1):
            level += 1
        bin_s = (min(end_s, last_s) - max(start_s, first_s)) / max(bins, 1)
        pieces = self._pieces(first, last, level, count, bin_s, quantity)
        fine = Envelope(*(np.concatenate(column) for column in zip(*pieces, strict=True)))
        return rebin(fine, bins)

    def _pieces(
        self, first: int, last: int, level: int, count: int, bin_s: float, quantity: Quantity
    ) -> Iterator[tuple[NDArray[np.float64], NDArray[np.float32], NDArray[np.float32]]]:
        """Yield times, lows and highs. Finer levels serve the ends, and any gap that would show."""
        size = span(level)
        low, high = -(-first // size), min(last, count - 1) // size
        if level == 0:
            samples = self._read(first, last, voltage=quantity != "current_a")
            values = values_of(samples, quantity)
            yield samples.time_s, values, values
            return
        rows = self._levels[level - 1].read(low, high)
        lows, highs = (rows[:, each].astype(np.float32) for each in EXTREMES[quantity])
        at, done = 0, first
        for stop in [*self._gappy(rows, high * size, bin_s), len(rows)]:
            if at < stop:
                yield from self._pieces(done, (low + at) * size, level - 1, count, bin_s, quantity)
                yield rows[at:stop, START], lows[at:stop], highs[at:stop]
                done = (low + stop) * size
            at = stop + 1
        yield from self._pieces(done, last, level - 1, count, bin_s, quantity)

    def _gappy(self, rows: Rows, following: int, bin_s: float) -> list[int]:
        if not rows[:, summaries.FLAGS].any():
            return []
        ends = np.append(rows[1:, START], self._samples[0].read(following, following + 1))
        hidden = (ends - rows[:, START] - rows[:, COVERED] >= bin_s) & (rows[:, COVERED] > 0)
        return [int(row) for row in np.flatnonzero(hidden)]

    def _read(self, first: int, last: int, voltage: bool = True) -> Samples:
        if not voltage:
            return Samples.of(*(column.read(first, last) for column in self._samples[:2]))
        return Samples(*(column.read(first, last) for column in self._samples))

    def _extent(self) -> tuple[int, float, float]:
        count, extent = self._count, self._ends
        if extent[0] != count:
            times = self._samples[0]
            before_s, last_s = times.read(max(count - 2, 0), count)[[0, -1]].tolist()
            first_s = extent[1] if extent[0] else float(times.read(0, 1)[0])
            extent = self._ends = (count, first_s, 2 * last_s - before_s)
        return extent

    def _rows(
        self, start_s: float, end_s: float, extent: tuple[int, float, float]
    ) -> tuple[int, int]:
        count, first_s, last_s = extent
        if end_s <= start_s or not count or start_s > last_s or (start_s == last_s > first_s):
            return 0, 0
        first = 0 if start_s <= first_s else self._search(start_s, count, "right") - 1
        last = count if end_s > last_s else self._search(end_s, count, "left")
        return max(first, 0), max(first, last)

    def _search(self, time_s: float, count: int, side: "np._SortSide") -> int:
        size = span(_INDEX_LEVEL)
        wanted = (count - 1) // size
        with self._index_lock:
            if len(self._index) < wanted:
                more = self._levels[_INDEX_LEVEL - 1].read(len(self._index), wanted)[:, START]
                self._index = np.append(self._index, more)
        first = max(int(self._index[:wanted].searchsorted(time_s, side)) - 1, 0) * size
        last = count if first + 2 * size >= count else first + size
        return first + int(self._samples[0].read(first, last).searchsorted(time_s, side))
