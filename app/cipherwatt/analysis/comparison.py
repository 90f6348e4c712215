"""Differences between runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from cipherwatt.analysis.footprint import SIZE_METRICS, own_size
from cipherwatt.analysis.labels import followed_runs, natural_key, run_labels
from cipherwatt.analysis.metrics import METRICS, percent
from cipherwatt.analysis.model_error import JOINING, resolution
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.setting_table import SettingTable
from cipherwatt.analysis.short_names import short_names
from cipherwatt.analysis.stability import needs_no_repeats, simulated_margin
from cipherwatt.analysis.statistics import MIN_COUNT, Interval, change_interval
from cipherwatt.model.run import CHANGE
from cipherwatt.model.settings import Trait

TOO_CLOSE = "within the model's error, so measure it on hardware"
_WITH_JOINING = ("time_s", "energy_j", "charge_c")
TOO_FEW = f"fewer than {MIN_COUNT} transactions"


@dataclass(frozen=True)
class Difference:
    """How a headline figure changed, as a fraction. `doubt` says why there is no verdict, if so."""

    change: float | None
    interval: Interval | None = None
    doubt: str = ""
    too_close: bool = False
    """The runs are simulated, and the change is within the model's error."""

    @property
    def is_clear(self) -> bool:
        """Whether the interval excludes zero."""
        return self.interval is not None and not self.interval.low <= 0 <= self.interval.high

    @property
    def brief(self) -> str:
        """The text for a table's cell, without the reason for a missing verdict."""
        if self.too_close:
            return f"{percent(self.change or 0.0, True)}, within the model's error"
        if self.interval is None and self.change:
            return f"{percent(self.change, True)}, no verdict"
        return str(self)

    def __str__(self) -> str:
        if self.too_close:
            return f"{percent(self.change or 0.0, True)}, {TOO_CLOSE}"
        if self.interval is None:
            shown = "" if self.change is None else f"{percent(self.change, True)}, "
            return f"{shown}no verdict: {self.doubt}"
        if not self.is_clear:
            return "no clear difference"
        figures = (self.change, self.interval.low, self.interval.high)
        for finer in range(3):
            change, low, high = (percent(figure, True, finer) for figure in figures)
            if low != high and change != percent(-1, True, finer):
                break
        if low == high:
            return f"{change} (to the last digit)"
        return f"{change} ({low.removesuffix(' %')} to {high})"


def labelled(results: Sequence[RunResult]) -> list[tuple[RunResult, str]]:
    """Pair each run with a label that sets it apart from the others."""
    return list(zip(results, run_labels([result.run for result in results]), strict=True))


def short_named(results: Sequence[RunResult]) -> list[tuple[RunResult, str]]:
    """Pair each run with the short name that people read."""
    return list(zip(results, short_names([result.run for result in results]), strict=True))


def planned(results: Sequence[RunResult]) -> list[RunResult]:
    """Leave out a product's further runs. They belong to its answer, and sweep no setting."""
    return [result for result in results if not result.run.info.follows_up]


def in_order(results: Sequence[RunResult]) -> list[RunResult]:
    """Sort runs by label, with 80 MHz before 160 MHz. A sweep records them shuffled.

    A product's further runs come last, as they were recorded.
    """
    pairs = sorted(labelled(planned(results)), key=lambda pair: natural_key(pair[1]))
    further = (result for result in results if result.run.info.follows_up)
    return [result for result, _ in pairs] + sorted(further, key=lambda result: result.run.id)


def leading_metric(results: Sequence[RunResult]) -> str:
    """Return energy, or time if no run has an energy."""
    return "energy_j" if any(result.energy_j for result in results) else "time_s"


def baseline_of(results: Sequence[RunResult]) -> RunResult:
    """Return the run that a report compares the others with. There must be one."""
    metric = leading_metric(results)
    ordered = in_order(results)
    return next((result for result in ordered if metric in result.stats), ordered[0])


def own_baselines(results: Sequence[RunResult]) -> dict[RunResult, RunResult | None]:
    """Return what each of a product's further runs is compared with, in place of the baseline.

    For a change, that is the run that it was tried on. The others do other work, and have none.
    """
    by_run = {result.run: result for result in results}
    followed = followed_runs(list(by_run))
    return {
        result: by_run[followed[run]] if CHANGE in run.info.provenance and run in followed else None
        for run, result in by_run.items()
        if run.info.follows_up
    }


def ranking_notes(results: Sequence[RunResult]) -> list[str]:
    """Return what a verdict on these runs must add: each `ranking_note` that only some have."""
    notes = dict.fromkeys(str(own.run.info.provenance.get("ranking_note", "")) for own in results)
    return list(filter(None, notes)) if len(notes) > 1 else []


def why_incomparable(first: RunResult, second: RunResult) -> str:
    """Say why two runs cannot be compared; empty if they can."""
    one, other = first.run.info, second.run.info
    if (one.origin == "simulated") != (other.origin == "simulated"):
        return "only one is simulated"
    refitted = one.setup == other.setup and first.model_error != second.model_error
    if refitted or (first.model_error is None) != (second.model_error is None):
        return "they come from different models, so record the older one again"
    points = {info.conditions.get("measuring_point") for info in (one, other)} - {None}
    return "the measuring point differs" if len(points) > 1 else ""


def resolution_between(first: RunResult, second: RunResult, metric: str = "charge_c") -> float:
    """Return the error of the ratio of two simulated runs; 0 for any others."""
    table = SettingTable.of([first.run, second.run])
    same_radio = not any(table.has(name, Trait.RADIO) for name in table.differing())
    error = resolution(first.estimate, second.estimate, same_radio)
    if same_radio and metric in _WITH_JOINING:
        return error * _share_after_joining(first, second)
    return error


def _share_after_joining(*results: RunResult) -> float:
    """Two wakes that join alike differ only in the rest, so only that share is in doubt."""
    joins_s = [
        sum(phase.time_s for phase in result.phases if phase.name in JOINING) for result in results
    ]
    if not (all(joins_s) and math.isclose(*joins_s, rel_tol=0.05)):
        return 1.0
    return 1 - min(joins_s) / max(sum(phase.time_s for phase in own.phases) for own in results)


def difference(before: RunResult, after: RunResult, metric: str) -> Difference:
    """Compare the headlines of one of `METRICS`. The interval includes the model's error."""
    old, new = before.headline(metric), after.headline(metric)
    if reason := why_incomparable(before, after):
        return Difference(None, doubt=reason)
    if is_size := metric in SIZE_METRICS:  # A run that has failed knows its image too.
        old, new = (own_size(own.run.info.provenance, metric) for own in (before, after))
    if not old or new is None:
        return Difference(None, doubt="a figure is missing")
    if is_size:
        return judged(new / old - 1, around(new / old - 1, 0.0), "", 0.0)
    values = before.values(metric), after.values(metric)
    change, doubt = (new - old) / abs(old), "the baseline could be zero"
    if min(map(len, values)) >= MIN_COUNT:
        interval = change_interval(*values, METRICS[metric].by_mean)
    elif needs_no_repeats(before) and needs_no_repeats(after):
        margins = (simulated_margin(result, metric) for result in (before, after))
        interval = around(change, math.hypot(*margins))
    else:
        interval, doubt = None, TOO_FEW
    # The model's error cancels for the same setup, and does not apply to an exact count.
    exact = METRICS[metric].exact or before.run.info.setup == after.run.info.setup
    error = 0.0 if exact else resolution_between(before, after, metric)
    return judged(change, interval, doubt, error)


def around(change: float, margin: float) -> Interval:
    """Return the interval of a change whose ratio is uncertain by this share."""
    return Interval(*sorted(((1 + change) / (1 + margin) - 1, (1 + change) * (1 + margin) - 1)))


def judged(change: float, interval: Interval | None, doubt: str, model_error: float) -> Difference:
    """Widen a change's interval by the model's error. `doubt` says why it has none, if so."""
    if (factor := 1 + model_error) > 1:
        low, high = (interval.low, interval.high) if interval else (change, change)
        widened = Interval((1 + low) / factor - 1, (1 + high) * factor - 1)
        if widened.low <= 0 <= widened.high:
            return Difference(change, widened, too_close=True)
        interval = widened if interval else None
    return Difference(change, interval, "" if interval else doubt)
