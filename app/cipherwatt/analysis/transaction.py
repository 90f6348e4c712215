"""The figures of one transaction and of its phases."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from cipherwatt.analysis.metrics import METRICS, Measurement
from cipherwatt.analysis.ranges import FIGURES, row_stats, table_of
from cipherwatt.analysis.sample_summaries import Rows
from cipherwatt.model.events import Transaction
from cipherwatt.model.samples import Flag, RangeStats, Trace
from cipherwatt.model.settings import Values

MIN_SAMPLES = 10
"""A phase with fewer samples shows its time alone, and a transaction gets a warning."""
MAX_LOST = 0.1
"""The share of a range that a gap may take before its charge and energy count as unknown."""
PHASE_AMOUNTS = ("charge_c", "energy_j", "energy_above_idle_j")
"""The metrics, besides time, in which a transaction's phases add up."""
_UNRECORDED = (Flag.GAP | Flag.PAUSE).value

Outlier = Literal["gap", "clipping", "supply jump", "stray burst"]


@dataclass(frozen=True)
class PhaseResult:
    """All phases of one name, in a transaction or as means per transaction of a run.

    The meter's figures are None if the phase is too short for the meter, or there is no meter.
    """

    name: str
    waiting: bool
    time_s: float
    charge_c: float | None = None
    energy_j: float | None = None
    energy_above_idle_j: float | None = None
    peak_current_a: float | None = None


@dataclass(frozen=True)
class TransactionResult:
    """The analysis of one transaction."""

    index: int
    transaction: Transaction
    readings: RangeStats
    mean_current_a: float | None
    figures: Mapping[str, float]
    """By name in `METRICS`. An unknown figure is absent."""
    flags: tuple[Outlier, ...]
    idle_power_w: float | None
    phase_readings: Rows = field(repr=False, compare=False)
    """A row of `ranges.FIGURES` for each of `transaction.phases`."""

    @cached_property
    def phases(self) -> tuple[PhaseResult, ...]:
        """The figures of its phases, by name."""
        parts = list(row_stats(self.phase_readings))
        return _phases(self.transaction, parts, self.readings, self.idle_power_w)

    @property
    def counted(self) -> bool:
        """Whether it enters the statistics. A flagged one does."""
        return self.transaction.ok and not self.transaction.warmup


def ranges_of(trace: Trace, transactions: Sequence[Transaction]) -> Iterator[Rows | None]:
    """Yield a row for each transaction and then for each of its phases; None without a meter."""
    spans = []
    for event in transactions:
        spans.append((event.start_s, event.end_s))
        spans += [(phase.start_s, phase.end_s) for phase in event.phases]
    table, end = table_of(trace, spans) if len(trace) else None, 0
    for event in transactions:
        start, end = end, end + 1 + len(event.phases)
        yield None if table is None else table[start:end]


def measure(
    index: int,
    transaction: Transaction,
    ranges: Rows | None,
    idle_power_w: float | None,
    provenance: Values,
) -> TransactionResult:
    """Compute one transaction's figures. A short gap is bridged at the mean, and flagged."""
    counters = transaction.counters
    operations = max(counters.operations, 1)
    length_s = transaction.end_s - transaction.start_s
    rows = np.zeros((1 + len(transaction.phases), len(FIGURES))) if ranges is None else ranges
    stats = next(row_stats(rows))
    is_covered = stats.charge_c is not None and stats.covered_s >= (1 - MAX_LOST) * length_s
    current_a = stats.mean_current_a if is_covered else None
    power_w = stats.mean_power_w if is_covered else None
    seen = Measurement(counters, length_s, stats, current_a, power_w, idle_power_w, provenance)
    figures = {
        name: value / operations if metric.per_operation else value
        for name, metric in METRICS.items()
        if (value := metric.compute(seen)) is not None
    }
    flags = () if ranges is None else _flags(stats, length_s)
    return TransactionResult(
        index, transaction, stats, current_a, figures, flags, idle_power_w, rows[1:]
    )


def _flags(stats: RangeStats, length_s: float) -> tuple[Outlier, ...]:
    flags: list[Outlier] = []
    if stats.flags & _UNRECORDED or stats.covered_s < 0.999 * length_s - 1e-9:
        flags.append("gap")
    if stats.flags & Flag.CLIPPED.value:
        flags.append("clipping")
    return tuple(flags)


def _phases(
    transaction: Transaction, parts: list[RangeStats], stats: RangeStats, idle_w: float | None
) -> tuple[PhaseResult, ...]:
    operations = max(transaction.counters.operations, 1)
    period_s = stats.covered_s / stats.samples if stats.samples else math.inf
    named: dict[tuple[str, bool], list[tuple[float, RangeStats]]] = {}
    for phase, part in zip(transaction.phases, parts, strict=True):
        named.setdefault((phase.name, phase.waiting), []).append(
            (phase.end_s - phase.start_s, part)
        )
    results = []
    for (name, waiting), own in named.items():
        length_s = covered_s = charge_c = energy_j = 0.0
        peak_a = -math.inf
        for piece_s, part in own:
            length_s += piece_s
            if part.charge_c is not None and part.max_current_a is not None:
                covered_s, charge_c = covered_s + part.covered_s, charge_c + part.charge_c
                energy_j += math.nan if part.energy_j is None else part.energy_j
                peak_a = max(peak_a, part.max_current_a)
        time_s = length_s / operations
        # Each piece has two edges that the samples blur, so it is the pieces that must be long.
        needed_s = period_s * max(MIN_SAMPLES, 2 * len(own))
        if covered_s < max(needed_s * 0.999, (1 - MAX_LOST) * length_s) or covered_s <= 0:
            results.append(PhaseResult(name, waiting, time_s))
            continue
        scale = time_s / covered_s
        gross_j = None if math.isnan(energy_j) else energy_j * scale
        net_j = None if gross_j is None or idle_w is None else gross_j - idle_w * time_s
        results.append(PhaseResult(name, waiting, time_s, charge_c * scale, gross_j, net_j, peak_a))
    return tuple(results)
