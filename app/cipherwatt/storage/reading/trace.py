"""A run's samples in a session, with the summaries that make any length of them quick."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cipherwatt.analysis import sample_summaries
from cipherwatt.analysis.bins import rebin, seen_between, values_of
from cipherwatt.analysis.sample_summaries import (
    COVERED,
    EXTREMES,
    START,
    Rows,
    combine_seen,
    levels_seen,
)
from cipherwatt.model.digital import Seen
from cipherwatt.model.samples import Envelope, Flag, Quantity, RangeStats, Samples
from cipherwatt.storage.format.schema import (
    FAN_OUT,
    LEAF,
    Table,
    digital_summary_table,
    sample_tables,
    summary_table,
)
from cipherwatt.storage.reading.column import Column
from cipherwatt.storage.reading.pyramid import SPANS, Pyramid
from cipherwatt.storage.reading.session_file import Damaged, SessionFile

_BLOCK = 1 << 18
_SUMMARISED = 128 * LEAF
_STARTS_KEPT = 1024
_LATEST_S = 1e30
_BAD_TIMES = "its samples have impossible times"
_ROWS_AT_ONCE = 8 * FAN_OUT
"""Up to this many summaries are quicker to add up than to look up in the level above."""
_Outline = tuple[NDArray[Any], ...]
"""The times at which samples or summaries start, and columns of their values."""


class StoredTrace:
    """A `Trace` over `count` rows of tables. `column` opens one, given the rows that it has."""

    def __init__(
        self,
        file: SessionFile,
        column: Callable[[Table, int], Column],
        count: int = 0,
        has_digital: bool = False,
        samples: Sequence[Column] = (),
    ) -> None:
        self._file, self._count, self._has_digital = file, count, has_digital
        self._samples = list(samples) or [column(x, count) for x in sample_tables(has_digital)]
        self._pyramids = [Pyramid(column, count, summary_table, sample_summaries.combine)]
        if has_digital:
            self._pyramids.append(Pyramid(column, count, digital_summary_table, combine_seen))
        self.levels = self._pyramids[0].levels
        """The summaries of current and voltage."""
        self._starts: dict[tuple[int, int, int], NDArray[np.float64]] = {}
        """The times of stretches of summaries that searches have read, by level and rows."""
        self._ends = (0, 0.0, 0.0)
        """A count of rows, with the start and end that it has."""

    @property
    def columns(self) -> list[Column]:
        """The tables of samples, then those of summaries."""
        return [*self._samples, *(level for own in self._pyramids for level in own.levels)]

    @property
    def sample_columns(self) -> list[Column]:
        """The tables with a row for each sample."""
        return list(self._samples)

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

    def summarise(self, samples: Samples) -> list[NDArray[Any]]:
        """Return each pyramid's rows of level 1 that samples would complete. It changes nothing."""
        done = max(self._count - 1, 0) // LEAF * LEAF
        missing = done + LEAF - self._count
        if len(samples) <= missing:
            return [np.empty(0) for _ in self._pyramids]
        # Each stretch ends with the sample after it. They are short, to stay in the CPU's cache.
        starts = range(missing, len(samples) - LEAF, _SUMMARISED)
        stretches = [Samples.join([self.rows(done, self._count), samples[: missing + 1]])]
        for start in starts:
            length = min(_SUMMARISED, (len(samples) - 1 - start) // LEAF * LEAF)
            stretches.append(samples[start : start + length + 1])
        summarise = sample_summaries.summarise
        leaves = [summarise(part[:-1], np.diff(part.time_s), LEAF) for part in stretches]
        if not self._has_digital:
            return [np.concatenate(leaves)]
        seen = (levels_seen(part.columns(True)[-1], part.current_a)[:-1] for part in stretches)
        return [np.concatenate(leaves), np.concatenate([combine_seen(x, LEAF) for x in seen])]

    def catch_up(self) -> Iterator[Samples]:
        """Summarise the rows that the tables of samples have beyond the trace, and yield them."""
        while self._count < (total := len(self._samples[0])):
            yield (samples := self.rows(self._count, min(self._count + _BLOCK, total)))
            self.append(samples, self.summarise(samples))

    def append(self, samples: Samples, leaves: list[NDArray[Any]]) -> None:
        """Add samples, which nobody changes afterwards. Readers see them once all is in place."""
        count = self._count + len(samples)
        # Reading can fail, so it all comes before the first change.
        added = {
            pyramid: pyramid.completed(rows, count)
            for pyramid, rows in zip(self._pyramids, leaves, strict=True)
        }
        for column, values in zip(self._samples, samples.columns(self._has_digital), strict=True):
            if len(column) < count:
                column.append(values)
        for pyramid, levels in added.items():
            pyramid.append(levels)
        self._count = count

    def read(self, start_s: float = -np.inf, end_s: float = np.inf) -> Samples:
        """Return every sample that overlaps the range."""
        return self.rows(*self._range(start_s, end_s, self._extent()))

    def blocks(self, start_s: float = -np.inf, end_s: float = np.inf) -> Iterator[Samples]:
        """Yield what `read` returns, in pieces of bounded size."""
        for piece in self.pieces(start_s, end_s):
            yield self.rows(*piece)

    def pieces(self, start_s: float, end_s: float) -> list[tuple[int, int]]:
        """Return the first row and the end of each of `blocks`."""
        first, last = self._range(start_s, end_s, self._extent())
        return [(row, min(row + _BLOCK, last)) for row in range(first, last, _BLOCK)]

    def rows(self, first: int, last: int) -> Samples:
        """Return samples by their rows."""
        return Samples(*(column.read(first, last) for column in self._samples))

    def stats(self, start_s: float = -np.inf, end_s: float = np.inf) -> RangeStats:
        """Return exact figures for the range."""
        count, _, last_s = extent = self._extent()
        first, last = self._range(start_s, end_s, extent)
        if first == last:
            return RangeStats()
        # The two samples that the range may cut stay out of the summaries.
        low, high = first // LEAF + 1, (last - 1) // LEAF
        cut, resumed = (low * LEAF, high * LEAF) if low < high else (first, first)
        times = self._samples[0].read_two(first, cut + 1, resumed, min(last + 1, count))
        if last == count:
            times = np.append(times, last_s)
        times = np.minimum(np.maximum(times, start_s), end_s)
        steps, split = times[1:] - times[:-1], cut - first
        held = np.concatenate([steps[:split], steps[split + 1 :]])
        others = [column.read_two(first, cut, resumed, last) for column in self._samples[1:4]]
        rows = [sample_summaries.summarise(Samples(times[: len(held)], *others), held, len(held))]
        for column in self.levels:
            if low >= high:
                break
            if high - low <= _ROWS_AT_ONCE:
                rows.append(column.read(low, high))
                break
            up_low, up_high = -(-low // FAN_OUT), high // FAN_OUT
            rows.append(column.read_two(low, up_low * FAN_OUT, up_high * FAN_OUT, high))
            low, high = up_low, up_high
        try:
            return sample_summaries.as_stats(np.concatenate(rows))
        except (ValueError, OverflowError) as error:
            raise Damaged(self._file.path, "its summaries hold impossible figures") from error

    def envelope(
        self, start_s: float, end_s: float, bins: int, quantity: Quantity = "current_a"
    ) -> Envelope:
        """Return about `bins` bins for a plot, or the samples themselves if they are fewer."""

        def of_samples(first: int, last: int) -> _Outline:
            if quantity == "current_a":
                times, values = (column.read(first, last) for column in self._samples[:2])
            else:
                samples = self.rows(first, last)
                times, values = samples.time_s, values_of(samples, quantity)
            return times, values, values

        def of_summaries(level: int, first: int, rows: Rows) -> _Outline:
            return rows[:, START], *(rows[:, at].astype(np.float32) for at in EXTREMES[quantity])

        outline = self._outline(start_s, end_s, bins, of_samples, of_summaries)
        return rebin(Envelope(*outline), bins)

    def digital(self, start_s: float, end_s: float, bins: int) -> Seen:
        """Return the levels that the digital inputs had in each of `bins` equal parts."""

        def of_samples(first: int, last: int) -> _Outline:
            times, current_a, levels = (self._samples[at].read(first, last) for at in (0, 1, -1))
            return times, levels_seen(levels, current_a)

        def of_summaries(level: int, first: int, rows: Rows) -> _Outline:
            column = self._pyramids[-1].levels[level - 1]
            return rows[:, START], column.read(first, first + len(rows))

        if not self._has_digital:
            return np.zeros(bins, np.uint16)
        last_s = self.end_s
        times, seen = self._outline(start_s, end_s, bins, of_samples, of_summaries)
        return seen_between(np.linspace(start_s, end_s, bins + 1), times, last_s, seen)

    def gaps(self, start_s: float, end_s: float, bins: int) -> NDArray[np.float64]:
        """Return where samples were lost, however few, to within one of `bins` bins."""
        first, last = self._range(start_s, end_s, self._extent())
        level = sum((last - first) // size > max(bins, 1) for size in SPANS[1:])
        times = self._gaps(first, last, level + 1)  # Most views have none, which is quickly seen.
        if len(times):
            times = np.maximum(self._gaps(first, last, level), start_s)
        places = (times - start_s) * bins // (end_s - start_s)
        return times[np.unique(places, return_index=True)[1]]

    def _gaps(self, first: int, last: int, level: int) -> NDArray[np.float64]:
        size = SPANS[level]
        low, high = -(-first // size), (last - 1) // size
        if level == 0:
            found = self.rows(first, last)
            is_lost = np.isnan(found.current_a) & (found.flags & Flag.PAUSE.value == 0)
            return np.compress(is_lost, found.time_s)
        if low >= high:
            return self._gaps(first, last, level - 1)
        rows = self.levels[level - 1].read(low, high)
        lost = rows[rows[:, sample_summaries.FLAGS] % 2 == Flag.GAP.value, START]
        before, after = (first, low * size), (high * size, last)
        return np.concatenate([self._gaps(*before, level - 1), lost, self._gaps(*after, level - 1)])

    def _outline(
        self,
        start_s: float,
        end_s: float,
        bins: int,
        of_samples: Callable[[int, int], _Outline],
        of_summaries: Callable[[int, int, Rows], _Outline],
    ) -> _Outline:
        """Return a range at the coarsest level that has a row for each bin.

        Finer levels serve the ends, and any gap that would show.
        """
        count, first_s, last_s = extent = self._extent()
        bin_s = (min(end_s, last_s) - max(start_s, first_s)) / max(bins, 1)

        def cover(first: int, last: int, level: int) -> Iterator[_Outline]:
            if level == 0 or last - first < SPANS[2]:
                yield of_samples(first, last)
                return
            size = SPANS[level]
            low, high = -(-first // size), min(last, count - 1) // size
            rows = self.levels[level - 1].read(low, high)
            at, done = 0, first
            for stop in [*self._rows_with_gaps(rows, high * size, bin_s), len(rows)]:
                if at < stop:
                    yield from cover(done, (low + at) * size, level - 1)
                    yield of_summaries(level, low + at, rows[at:stop])
                    done = (low + stop) * size
                at = stop + 1
            yield from cover(done, last, level - 1)

        first, last = self._range(start_s, end_s, extent)
        level = 0
        while SPANS[level + 1] < count and (last - first) // SPANS[level + 1] >= max(bins, 1):
            level += 1
        pieces = list(cover(first, last, level))
        if len(pieces) > 1:
            pieces = [tuple(np.concatenate(parts) for parts in zip(*pieces, strict=True))]
        times = pieces[0][0]
        if len(times) and not -_LATEST_S < times[0] <= min(times[-1], end_s) <= last_s:
            raise Damaged(self._file.path, _BAD_TIMES)
        return pieces[0]

    def _rows_with_gaps(self, rows: Rows, following: int, bin_s: float) -> list[int]:
        if not rows[:, sample_summaries.FLAGS].any():
            return []
        ends = np.append(rows[1:, START], self._samples[0].read(following, following + 1))
        hidden = (ends - rows[:, START] - rows[:, COVERED] >= bin_s) & (rows[:, COVERED] > 0)
        return [int(row) for row in np.flatnonzero(hidden)]

    def _extent(self) -> tuple[int, float, float]:
        count, extent = self._count, self._ends
        if extent[0] != count:
            times = self._samples[0]
            before_s, last_s = times.read(max(count - 2, 0), count)[[0, -1]].tolist()
            first_s = extent[1] if extent[0] else float(times.read(0, 1)[0])
            if not -_LATEST_S < first_s <= (end_s := 2 * last_s - before_s) < _LATEST_S:
                raise Damaged(self._file.path, _BAD_TIMES)
            extent = self._ends = (count, first_s, end_s)
        return extent

    def _range(
        self, start_s: float, end_s: float, extent: tuple[int, float, float]
    ) -> tuple[int, int]:
        count, first_s, last_s = extent
        if end_s <= start_s or not count or start_s > last_s or (start_s == last_s > first_s):
            return 0, 0
        first = 0 if start_s <= first_s else self._search(start_s, count, "right") - 1
        last = count if end_s > last_s else self._search(end_s, count, "left")
        return max(first, 0), max(first, last)

    def _search(self, time_s: float, count: int, side: "np._SortSide") -> int:
        """Return a time's place among the samples, found by way of every second level."""
        first, last = 0, count
        for level in reversed(range(1, len(self.levels) + 1, 2)):
            size = SPANS[level]
            low, high = first // size, min(last, count - 1) // size
            if (starts := self._starts.get((level, low, high))) is None:
                if len(self._starts) > _STARTS_KEPT:
                    self._starts.clear()
                starts = self.levels[level - 1].read(low, high)[:, START].copy()
                self._starts[level, low, high] = starts
            above = low + int(starts.searchsorted(time_s, side))
            first, last = max(above - 1, low) * size, above * size if above < high else last
        return first + int(self._samples[0].read(first, last).searchsorted(time_s, side))
