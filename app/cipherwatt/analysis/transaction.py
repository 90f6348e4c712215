"""The figures of one transaction and of its phases."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from cipherwatt.analysis.metrics import METRICS, Measurement
from cipherwatt.analysis.ranges import FIGURES, row_stats, table_of
from cipherwatt.analysis.sample_summaries import Rows
from cipherwatt.model.events import Phase, Transaction
from cipherwatt.model.samples import Flag, RangeStats, Trace
from cipherwatt.model.settings import Values

MIN_SAMPLES = 10
"""A phase with fewer samples shows its time alone, and a transaction gets a warning."""
MAX_LOST = 0.1
"""The share of a range that a gap may take before its charge and energy count as unknown."""
PHASE_AMOUNTS = ("charge_c", "energy_j", "energy_above_idle_j")
"""The metrics, besides time, in which a transaction's phases add up."""
_UNRECORDED = (Flag.GAP | Flag.PAUSE).value
_BATCH = 256
"""The phases of this many transactions are computed together."""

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
    phases: tuple[PhaseResult, ...] = ()
    flags: tuple[Outlier, ...] = ()

    @property
    def counted(self) -> bool:
        """Whether it enters the statistics. A flagged one does."""
        return self.transaction.ok and not self.transaction.warmup


def measure(
    trace: Trace,
    transactions: Sequence[Transaction],
    indices: Sequence[int],
    idle_powers_w: Sequence[float | None],
    provenance: Values,
) -> Iterator[TransactionResult]:
    """Yield the figures of some transactions. A short gap is bridged at the mean, and flagged."""
    has_meter = bool(len(trace))
    for start in range(0, len(indices), _BATCH):
        some = indices[start : start + _BATCH]
        events, idles_w = [transactions[n] for n in some], [idle_powers_w[n] for n in some]
        parts = [part for event in events for part in (event, *event.phases)]
        spans = [(part.start_s, part.end_s) for part in parts]
        table = table_of(trace, spans) if has_meter else np.zeros((len(spans), len(FIGURES)))
        is_phase = np.array([isinstance(part, Phase) for part in parts])
        readings = list(row_stats(table[~is_phase]))
        phases = _phases(events, readings, idles_w, table[is_phase])
        for index, event, stats, own in zip(some, events, readings, phases, strict=True):
            seen = _measurement(event, stats, idle_powers_w[index], provenance)
            flags = _flags(stats, seen.length_s) if has_meter else ()
            yield TransactionResult(index, event, stats, seen.current_a, _figures(seen), own, flags)


def _measurement(
    event: Transaction, stats: RangeStats, idle_w: float | None, provenance: Values
) -> Measurement:
    length_s = event.end_s - event.start_s
    is_covered = stats.charge_c is not None and stats.covered_s >= (1 - MAX_LOST) * length_s
    current_a = stats.mean_current_a if is_covered else None
    power_w = stats.mean_power_w if is_covered else None
    return Measurement(event.counters, length_s, stats, current_a, power_w, idle_w, provenance)


def _figures(seen: Measurement) -> dict[str, float]:
    operations = max(seen.counters.operations, 1)
    return {
        name: value / operations if metric.per_operation else value
        for name, metric in METRICS.items()
        if (value := metric.compute(seen)) is not None
    }


def _flags(stats: RangeStats, length_s: float) -> tuple[Outlier, ...]:
    flags: list[Outlier] = []
    if stats.flags & _UNRECORDED or stats.covered_s < 0.999 * length_s - 1e-9:
        flags.append("gap")
    if stats.flags & Flag.CLIPPED.value:
        flags.append("clipping")
    return tuple(flags)


def _phases(
    events: list[Transaction], readings: list[RangeStats], idles_w: list[float | None], table: Rows
) -> Iterator[tuple[PhaseResult, ...]]:
    """Yield each transaction's phases. `table` has a row for each piece of a phase."""
    named: dict[tuple[int, str, bool], int] = {}
    groups, lengths_s = [], []
    for row, event in enumerate(events):
        for phase in event.phases:
            groups.append(named.setdefault((row, phase.name, phase.waiting), len(named)))
            lengths_s.append(phase.end_s - phase.start_s)
    group, owner = np.array(groups, int), np.array([row for row, _, _ in named], int)
    pieces = dict(zip(FIGURES, table.T, strict=True))
    is_read = (pieces["covered_s"] > 0) & ~np.isnan(pieces["charge_c"])

    def total(name: str) -> NDArray[Any]:
        return np.bincount(group, np.where(is_read, pieces[name], 0))

    length_s, covered_s = np.bincount(group, lengths_s), total("covered_s")
    time_s = length_s / np.array([max(event.counters.operations, 1) for event in events])[owner]
    periods_s = np.array([x.covered_s / x.samples if x.samples else math.inf for x in readings])
    # Each piece has two edges that the samples blur, so it is the pieces that must be long.
    needed_s = periods_s[owner] * np.maximum(MIN_SAMPLES, 2 * np.bincount(group))
    is_short = covered_s < np.maximum(needed_s * 0.999, (1 - MAX_LOST) * length_s)
    scale = time_s / np.where(is_short | (covered_s <= 0), np.nan, covered_s)
    gross_j, peak_a = total("energy_j") * scale, np.full(len(named), np.nan)
    net_j = gross_j - np.array(idles_w, float)[owner] * time_s
    np.fmax.at(peak_a, group[is_read], pieces["max_current_a"][is_read])
    peak_a[np.isnan(scale)] = np.nan
    figures = np.array([time_s, total("charge_c") * scale, gross_j, net_j, peak_a], object).T
    figures[np.isnan(figures.astype(float))] = None
    results: list[list[PhaseResult]] = [[] for _ in events]
    for (row, name, waiting), own in zip(named, figures.tolist(), strict=True):
        results[row].append(PhaseResult(name, waiting, *own))
    return map(tuple, results)
