"""The figures of many ranges of a trace, from one read where they are short."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from cipherwatt.analysis import sample_summaries
from cipherwatt.analysis.sample_summaries import Rows
from cipherwatt.model.samples import Flag, RangeStats, Samples, Trace

Span = tuple[float, float]

FIGURES = (
    "samples", "flags", "covered_s", "charge_c", "energy_j", "min_current_a", "max_current_a",
    "min_voltage_v", "max_voltage_v",
)  # fmt: skip
"""The fields of `RangeStats` that are the columns of `table_of`."""

_COVERED = FIGURES.index("covered_s")
_BATCH = 256
_MAX_READ_PER_SPAN = 4096
"""To read more samples than this for a range takes longer than to ask the trace's summaries."""


def stats_of(trace: Trace, spans: Sequence[Span]) -> Iterator[RangeStats]:
    """Yield what `trace.stats` gives for each span. Spans near in the list are near in time."""
    return row_stats(table_of(trace, spans))


def row_stats(table: Rows) -> Iterator[RangeStats]:
    """Yield the rows of `table_of` as objects."""
    for samples, flags, *figures in map(np.ndarray.tolist, table):
        yield sample_summaries.range_stats(int(samples), int(flags), *figures)


def table_of(trace: Trace, spans: Sequence[Span]) -> Rows:
    """As `stats_of`, with a row of `FIGURES` for each span. An unknown figure is NaN."""
    table = np.empty((len(spans), len(FIGURES)))
    for start in range(0, len(spans), _BATCH):
        some, rows = spans[start : start + _BATCH], table[start : start + _BATCH]
        starts, ends = zip(*some, strict=True)
        first_s, last_s = min(starts), max(ends)
        most = _MAX_READ_PER_SPAN * len(some)
        is_short = len(some) > 2 and (
            len(trace) <= most or 0 < trace.stats(first_s, last_s).samples <= most
        )
        if is_short and len(samples := trace.read(first_s, last_s)) > 1:
            rows[:] = _measured(samples, min(last_s, trace.end_s), np.array([starts, ends]))
        else:
            rows[:] = [attrgetter(*FIGURES)(trace.stats(*span)) for span in some]
    return table


def _measured(samples: Samples, end_s: float, spans: NDArray[np.float64]) -> Rows:
    edges = np.append(samples.time_s, max(end_s, samples.time_s[-1]))
    starts, ends = spans.clip(edges[0], edges[-1])
    firsts = (edges.searchsorted(starts, "right") - 1).clip(max=len(samples) - 1)
    lasts = np.maximum(edges.searchsorted(ends) - 1, firsts)
    # Between any two of these places lies a piece. Each sample is visited once, for its piece.
    places = np.array(sorted({0, *firsts.tolist(), *(lasts + 1).tolist(), len(samples)}))
    bounds = places.searchsorted(np.column_stack([firsts, lasts + 1]).ravel())

    def reduced(function: np.ufunc, values: NDArray[np.generic]) -> NDArray[np.float64]:
        pieces = function.reduceat(values, places[:-1])
        return function.reduceat(np.concatenate([pieces, pieces[:1]]), bounds)[::2]

    current, voltage, flags = samples.current_a, samples.voltage_v, samples.flags
    known = ~np.isnan(current)
    factors = [known, current, voltage]
    if not known.all():
        factors = [np.where(known, factor, False) for factor in factors]
        voltage = np.where(known, voltage, np.float32("nan"))
        flags = flags | (~known & (flags & Flag.PAUSE.value == 0))
    # Whole samples are added up, and what a span cuts off its first and its last is taken away.
    amounts, before, after = np.diff(edges), starts - edges[firsts], edges[lasts + 1] - ends
    sums = []
    for factor in factors:  # Seconds become the covered time, then charge, then energy.
        amounts *= factor
        before, after = before * factor[firsts], after * factor[lasts]
        sums.append(reduced(np.add, amounts) - before - after)
    extremes = [
        reduced(extreme, values) for values in (current, voltage) for extreme in (np.fmin, np.fmax)
    ]
    table = np.array([reduced(np.add, known), reduced(np.bitwise_or, flags), *sums, *extremes]).T
    table[ends <= starts] = 0
    table[~(table[:, _COVERED] > 0), _COVERED + 1 :] = np.nan
    return table
