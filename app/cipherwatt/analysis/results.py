"""The figures of a run: per transaction, per phase and over all transactions."""

import contextlib
import itertools
import math
import threading
import weakref
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from statistics import median

import numpy as np
from numpy.typing import NDArray

from cipherwatt.analysis.cautions import cautions, flag_outliers, has_random_delays
from cipherwatt.analysis.idle import Idle, idle_levels, typical
from cipherwatt.analysis.metrics import METRICS, percent
from cipherwatt.analysis.model_error import UNVALIDATED_MARK, Estimate, estimate_of
from cipherwatt.analysis.ranges import Span
from cipherwatt.analysis.readings import at_voltage, mean_voltage_v
from cipherwatt.analysis.statistics import Distribution, describe, median_of
from cipherwatt.analysis.transaction import (
    PHASE_AMOUNTS,
    PhaseResult,
    TransactionResult,
    measure,
    ranges_of,
)
from cipherwatt.model.errors import OUT_OF_MEMORY
from cipherwatt.model.events import Transaction
from cipherwatt.model.run import Run
from cipherwatt.model.samples import RangeStats, Trace
from cipherwatt.model.setup import Purpose
from cipherwatt.model.units import MISSING, si

_COLD_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class RunResult:
    """The analysis of a run. Statistics leave out failed transactions and warm-ups."""

    run: Run
    transactions: tuple[TransactionResult, ...]
    """One for each of `run.transactions`."""
    stats: Mapping[str, Distribution]
    """By name in `METRICS`. A figure that the run does not have is absent."""
    ok: int
    failed: int
    samples: int
    duration_s: float
    rate_hz: float | None
    mean_current_a: float | None
    idle_current_a: float | None
    idle_power_w: float | None
    meter_error: float | None
    """The meter's worst-case error as a fraction of the energy. It is in no interval."""
    warnings: tuple[str, ...]
    """Those stored with the run, then those of the analysis."""
    purpose: Purpose | None = None
    """Only the run's workload knows it, so `Catalog.analyse` fills it in."""
    recording: RangeStats = field(default_factory=RangeStats)
    """Of all its samples, inside transactions or not."""

    @cached_property
    def phases(self) -> tuple[PhaseResult, ...]:
        """The means per transaction of each phase."""
        return _summarise_phases(self.counted)

    @property
    def time_s(self) -> Distribution | None:
        """Time per transaction."""
        return self.stats.get("time_s")

    @property
    def energy_j(self) -> Distribution | None:
        """Gross energy per transaction."""
        return self.stats.get("energy_j")

    @property
    def voltage_v(self) -> float | None:
        """The mean supply voltage, which every energy of the run depends on."""
        return mean_voltage_v(self.recording)

    @property
    def is_recording(self) -> bool:
        """Whether it has samples but no workload, as an imported log or a monitored device."""
        return bool(self.samples) and not self.run.info.setup.workload

    @property
    def is_out_of_memory(self) -> bool:
        """Whether it has no result because its setup needs more RAM than it may have."""
        return not self.ok and self.run.info.error_code == OUT_OF_MEMORY

    @property
    def counted(self) -> list[TransactionResult]:
        """The transactions that enter the statistics."""
        return [result for result in self.transactions if result.counted]

    @property
    def typical(self) -> Transaction:
        """The counted transaction of median length. There must be one."""
        by_length = sorted(self.counted, key=lambda result: result.figures["time_s"])
        return by_length[self.ok // 2].transaction

    @property
    def margin(self) -> float | None:
        """The ±x of the mean energy, or without a meter of the median time. None under ten."""
        leading = self.energy_j or self.time_s
        return leading.margin if leading else None

    @cached_property
    def estimate(self) -> Estimate | None:
        """How far a simulated run can be trusted; None for any other."""
        return estimate_of(self.run)

    @property
    def model_error(self) -> float | None:
        """The model's typical error on figures that it was not fitted to. None when measured."""
        return self.estimate.error if self.estimate else None

    @property
    def model_range(self) -> dict[str, list[float]] | None:
        """Two factors each on the `time` and the `energy` of a simulated run, else None."""
        estimate = self.estimate
        if not (estimate and estimate.time and estimate.energy):
            return None
        return {"time": list(estimate.time), "energy": list(estimate.energy)}

    def model_bounds(self, metric: str) -> tuple[float, float] | None:
        """Return the range of a simulated headline; None for a measured or an exact one."""
        value = self.headline(metric)
        return self.estimate.bounds(metric, value) if self.estimate and value is not None else None

    def range_text(self, metric: str) -> str:
        """Write `model_bounds` as "40 to 140 mJ"; empty if there are none."""
        if not (self.estimate and (bounds := self.model_bounds(metric))):
            return ""
        write = partial(si, unit=METRICS[metric].unit, digits=2)
        return self.estimate.range_text(bounds, write, "").strip()

    @property
    def uncertainty(self) -> str:
        """The uncertainty of the energy, or without a meter of the time."""
        return self.uncertainty_text(UNVALIDATED_MARK)

    def uncertainty_text(self, mark: str) -> str:
        """Write the 95 % interval, "±1.2 %", or a simulated run's range, "40 to 140 mJ".

        An emulator's repeatability would mislead. `mark` follows a range that is not validated.
        """
        if (found := self.energy_j or self.time_s) is None:
            return MISSING
        if self.estimate:
            metric = "energy_j" if self.energy_j else "time_s"
            write = partial(si, unit=METRICS[metric].unit, digits=2)
            return self.estimate.range_text(self.model_bounds(metric), write, mark)
        if found.margin is None:
            return MISSING
        return f"±{percent(found.margin)}" if found.margin < 1 else "over 100 %"

    @property
    def transaction_current_a(self) -> float | None:
        """The mean current during the transactions."""
        known = [result for result in self.counted if "charge_c" in result.figures]
        time_s = float(_column(known, "time_s").sum())
        return float(_column(known, "charge_c").sum()) / time_s if time_s else None

    @cached_property
    def _firsts(self) -> list[TransactionResult]:
        ends = [take.end_s for take in self.run.info.takes]
        firsts: dict[int, TransactionResult] = {}
        for result in self.transactions:
            firsts.setdefault(bisect_right(ends, result.transaction.start_s), result)
        return [result for result in firsts.values() if result.transaction.ok]

    def cold(self, metric: str) -> float | None:
        """Return the median over each take's first transaction, warm-up or not.

        That transaction finds nothing cached, as on a device that has just woken.
        """
        values = _column(self._firsts, metric).tolist() if self.run.info.setup.workload else []
        return median(values) if values else None

    def first_is_higher(self, metric: str) -> bool:
        """Whether the first transaction is so far above the median that it is worth showing."""
        cold, found = self.cold(metric), self.stats.get(metric)
        if cold is None or found is None or has_random_delays(self.run.info):
            return False
        return cold - found.median > max(_COLD_SHARE * found.median, 3 * (found.median - found.q1))

    def headline(self, metric: str) -> float | None:
        """Return the figure to show for one of `METRICS`: the mean of energy and charge."""
        return self.stats[metric].headline if metric in self.stats else None

    def headline_text(self, metric: str) -> str:
        """Write a headline so that it can stand alone: "58.4 mJ at 3.3 V"."""
        about, value = METRICS[metric], self.headline(metric)
        if value is None or not about.needs_voltage:
            return about.format(value)
        return about.format(value) + at_voltage([self.voltage_v])

    def median(self, metric: str) -> float | None:
        """Return the median of one of `METRICS`."""
        return self.stats[metric].median if metric in self.stats else None

    def values(self, metric: str) -> NDArray[np.float64]:
        """Return the known values of one of `METRICS`, in the order of measurement."""
        return _column(self.counted, metric)


@dataclass
class _Cache:
    """Results for one trace that cannot change as it grows."""

    idle: dict[Span, Idle | None] = field(default_factory=dict)
    measured: dict[int, tuple[object, TransactionResult]] = field(default_factory=dict)


_caches: weakref.WeakKeyDictionary[Trace, _Cache] = weakref.WeakKeyDictionary()
_lock = threading.Lock()


def analyse(run: Run) -> RunResult:
    """Compute a run's figures. Called again on the same trace, it reads only what is new."""
    trace, cache = run.trace, _Cache()
    with _lock, contextlib.suppress(TypeError):  # A trace need not be hashable.
        cache = _caches.setdefault(trace, cache)
    whole = trace.stats()  # First, since it checks a short trace in one read.
    levels = idle_levels(run, cache.idle)
    transactions = flag_outliers(_measure_all(run, levels, cache))
    counted = [result for result in transactions if result.counted]
    rate_hz = whole.samples / whole.covered_s if whole.covered_s else None
    stats = _Statistics(counted, rate_hz)
    idle = typical(levels)
    return RunResult(
        run=run,
        transactions=tuple(transactions),
        stats=stats,
        ok=len(counted),
        failed=sum(not event.ok and not event.warmup for event in run.transactions),
        samples=whole.samples,
        duration_s=_duration_s(run),
        rate_hz=rate_hz,
        mean_current_a=whole.mean_current_a,
        idle_current_a=idle.current_a if idle else None,
        idle_power_w=idle.power_w if idle else None,
        meter_error=_meter_error(run, counted),
        warnings=(*run.info.all_warnings, *cautions(run, counted, stats, whole)),
        recording=whole,
    )


def _measure_all(run: Run, levels: list[Idle | None], cache: _Cache) -> list[TransactionResult]:
    end_s, live = run.trace.end_s, run.info.status == "recording"
    powers_w = [idle.power_w if idle else None for idle in levels]
    inputs = [(*pair, run.info.provenance) for pair in zip(run.transactions, powers_w, strict=True)]
    kept = [cache.measured.get(index) for index in range(len(inputs))]
    results = {n: entry[1] for n, entry in enumerate(kept) if entry and entry[0] == inputs[n]}
    wanted = {n: event for n, event in enumerate(run.transactions) if n not in results}
    for index, ranges in zip(wanted, ranges_of(run.trace, [*wanted.values()]), strict=True):
        result = measure(index, wanted[index], ranges, powers_w[index], run.info.provenance)
        if wanted[index].end_s < end_s:
            cache.measured[index] = (inputs[index], result)
        elif live:
            # Its samples are still on their way.
            result = replace(result, flags=())
        results[index] = result
    return [results[index] for index in range(len(inputs))]


def _column(results: Sequence[TransactionResult], metric: str) -> NDArray[np.float64]:
    return np.array(
        [result.figures[metric] for result in results if metric in result.figures], float
    )


class _Statistics(Mapping[str, Distribution]):
    """Describes a metric when it is first asked for, since most callers want only a few."""

    def __init__(self, counted: list[TransactionResult], rate_hz: float | None) -> None:
        self._counted, self._grain = counted, 0.0
        if rate_hz and counted:
            lengths = [result.transaction.end_s - result.transaction.start_s for result in counted]
            # One sample more or fewer must not look like a second peak.
            self._grain = 1.5 / rate_hz / max(median_of(lengths), 1e-12)
        known = {name for own in counted for name, x in own.figures.items() if math.isfinite(x)}
        self._found: dict[str, Distribution | None] = {n: None for n in METRICS if n in known}

    def __getitem__(self, name: str) -> Distribution:
        if (found := self._found[name]) is None:
            values = _column(self._counted, name)
            found = describe(values, self._grain * abs(float(values.mean())), METRICS[name].by_mean)
            self._found[name] = found
        assert found is not None
        return found

    def __contains__(self, name: object) -> bool:
        return name in self._found

    def __iter__(self) -> Iterator[str]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)

    def __repr__(self) -> str:
        return repr(dict(self))


def _summarise_phases(counted: list[TransactionResult]) -> tuple[PhaseResult, ...]:
    by_name: dict[tuple[str, bool], list[PhaseResult]] = {}
    for transaction in counted:
        for phase in transaction.phases:
            by_name.setdefault((phase.name, phase.waiting), []).append(phase)
    summaries = []
    for (name, waiting), phases in by_name.items():
        time_s = sum(phase.time_s for phase in phases) / len(counted)
        amounts = {metric: _phase_amount(phases, metric, time_s) for metric in PHASE_AMOUNTS}
        peaks = [phase.peak_current_a for phase in phases if phase.peak_current_a is not None]
        peak_a = max(peaks, default=None)
        summaries.append(PhaseResult(name, waiting, time_s, **amounts, peak_current_a=peak_a))
    return tuple(summaries)


def _phase_amount(phases: list[PhaseResult], name: str, time_s: float) -> float | None:
    """Scale the rate of the resolved phases to the mean time, if at least half are resolved."""
    known = [phase for phase in phases if getattr(phase, name) is not None]
    if 2 * len(known) < len(phases):
        return None
    total: float = sum(getattr(phase, name) for phase in known)
    return total / sum(phase.time_s for phase in known) * time_s


def _duration_s(run: Run) -> float:
    takes = run.info.takes
    if len(run.trace):
        pauses_s = sum(after.start_s - take.end_s for take, after in itertools.pairwise(takes))
        return run.trace.end_s - run.trace.start_s - pauses_s
    if takes:
        return sum(take.end_s - take.start_s for take in takes)
    return run.transactions[-1].end_s - run.transactions[0].start_s if run.transactions else 0.0


def _meter_error(run: Run, counted: list[TransactionResult]) -> float | None:
    meter = run.info.meter
    currents = [result.mean_current_a for result in counted if result.mean_current_a is not None]
    if meter is None or meter.gain_error is None or not currents:
        return None
    current_a = abs(median(currents))
    return meter.gain_error + (meter.offset_error_a or 0.0) / current_a if current_a else None
