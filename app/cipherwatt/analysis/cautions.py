"""Outliers, and the warnings about a run's figures."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from cipherwatt.analysis.metrics import METRICS, percent
from cipherwatt.analysis.readings import WIDER_RANGE, reading_cautions
from cipherwatt.analysis.statistics import Distribution, median_of
from cipherwatt.analysis.transaction import MAX_LOST, MIN_SAMPLES, Outlier, TransactionResult
from cipherwatt.model.run import Run, RunInfo
from cipherwatt.model.samples import Flag, RangeStats
from cipherwatt.model.settings import Trait
from cipherwatt.model.units import si

STABLE_MARGIN = 0.15
"""A mean is stable once its 95 % interval is within this share of it."""
_MIN_PEERS = 5
_SPREADS = 6.0
_SUPPLY_JUMP = 0.03
_STRAY_MEAN = 0.05
_STRAY_PEAK = 0.25

_MEANING: dict[Outlier, str] = {
    "gap": f"missing samples. A gap of up to {percent(MAX_LOST)} of a transaction is filled with "
    "its mean power. With a longer gap, its energy is unknown.",
    "clipping": f"clipped samples, so the energy is too low. {WIDER_RANGE}",
    "supply jump": "a jump in the supply voltage. Check the cable and the supply.",
    "stray burst": "an unexpected burst of current. Check what else the board is doing.",
}


def flag_outliers(results: list[TransactionResult]) -> list[TransactionResult]:
    """Flag the transactions whose supply or current is far from that of the others."""
    rows = [row for row, result in enumerate(results) if result.counted and result.readings.samples]
    if len(rows) < _MIN_PEERS:
        return results
    peers = [results[row] for row in rows]

    def far(name: str, share: float, sign: int) -> NDArray[np.bool_]:
        values = np.array(list(map(attrgetter(name), peers)), np.float64)
        known = values[~np.isnan(values)]
        if len(known) < _MIN_PEERS:
            return np.zeros(len(rows), bool)
        median = median_of(known)
        spread = 1.4826 * median_of(np.abs(known - median))
        return sign * (values - median) > max(_SPREADS * spread, share * abs(median))

    found: dict[Outlier, NDArray[np.bool_]] = {
        "supply jump": far("readings.min_voltage_v", _SUPPLY_JUMP, -1)
        | far("readings.max_voltage_v", _SUPPLY_JUMP, 1),
        "stray burst": far("mean_current_a", _STRAY_MEAN, 1)
        | far("readings.max_current_a", _STRAY_PEAK, 1),
    }
    flagged = list(results)
    for flag, hits in found.items():
        for hit in np.flatnonzero(hits):
            row = rows[hit]
            flagged[row] = replace(flagged[row], flags=(*flagged[row].flags, flag))
    return flagged


def has_random_delays(info: RunInfo) -> bool:
    """Whether a setting makes some transactions cost far more than others."""
    return any(info.setup.options.get(name) for name in info.setup.having(Trait.RANDOM_DELAY))


def cautions(
    run: Run,
    counted: list[TransactionResult],
    stats: Mapping[str, Distribution],
    whole: RangeStats,
) -> Iterator[str]:
    """Yield a warning for each thing that limits the accuracy of a run's figures."""
    if whole.flags & Flag.CHANGED:
        yield (
            "Some samples have changed since they were recorded, and are left out as a gap. "
            "Run `cipherwatt verify` for details."
        )
    for flag, count in Counter(flag for result in counted for flag in result.flags).items():
        yield f"{count} of {len(counted)} transactions had {_MEANING[flag]}"
    metric = METRICS["energy_j" if "energy_j" in stats else "time_s"]
    if metric.name in stats and (peaks := stats[metric.name].peaks):
        low, high = map(metric.format, peaks)
        yield (
            f"The {metric.title.lower()} has two peaks, near {low} and {high}, so a single figure "
            "is misleading. See the histogram."
        )
    if has_random_delays(run.info) and "energy_j" in stats:
        margin = stats["energy_j"].margin
        if margin is None or margin > STABLE_MARGIN:
            yield (
                f"This run has random delays, and its mean energy is not yet stable to within "
                f"{percent(STABLE_MARGIN)}. Record more transactions."
            )
    if whole.charge_c is not None:
        yield from _recording_cautions(run, counted, whole)
        yield from _meter_cautions(run, counted, whole)


def _recording_cautions(
    run: Run, counted: list[TransactionResult], whole: RangeStats
) -> Iterator[str]:
    """Say what no transaction has flagged, as in a recording that has none."""
    meter = run.info.meter
    if whole.flags & Flag.CLIPPED and not any("clipping" in result.flags for result in counted):
        where = " outside the transactions" if counted else ""
        yield (
            f"The current is clipped at the end of the meter's range{where}, so the recording's "
            f"peak, mean and energy are too low. {WIDER_RANGE}"
        )
    if meter is not None and run.info.origin != "imported":
        if whole.flags & Flag.GAP and not counted:
            yield "The recording has gaps, which are not included in its charge and energy."
        yield from reading_cautions(meter, whole, bool(counted and run.info.setup.workload))


def _meter_cautions(run: Run, counted: list[TransactionResult], whole: RangeStats) -> Iterator[str]:
    period_s = whole.covered_s / whole.samples
    if whole.energy_j is None:
        yield "The supply voltage is unknown, so there is a charge but no energy."
    meter = run.info.meter
    zero_a = max(meter.step_a or 0.0, meter.offset_error_a or 0.0) if meter else 0.0
    if (whole.mean_current_a or 0.0) < -zero_a:
        yield "The mean current is negative. Check whether the shunt's leads are swapped."
    if counted:
        events = [result.transaction for result in counted]
        length_s = median_of([event.end_s - event.start_s for event in events])
        if length_s < MIN_SAMPLES * period_s:
            yield (
                f"A transaction lasts {si(length_s, 's')}, under {MIN_SAMPLES} samples at "
                f"{si(1 / period_s, 'Hz')}, so its energy is imprecise. Raise the sample rate, "
                "or loop the operation."
            )
        uncertainty_s = median_of([event.uncertainty_s for event in events])
        if uncertainty_s > max(0.05 * length_s, 2 * period_s):
            yield (
                f"Transactions are aligned with the samples only to ±{si(uncertainty_s, 's')}, so "
                "their energy is imprecise. Connect the marker wire."
            )
    if meter and meter.coverage == 0:
        yield "The meter takes single readings, so it misses any pulse between two readings."
    elif meter and meter.coverage < 0.985:
        yield (
            f"The meter integrates {percent(meter.coverage)} of the time, so a short pulse may be "
            "missed or overweighted. The error averages out over many transactions."
        )
