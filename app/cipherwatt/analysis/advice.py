"""Which setup to choose: among comparable runs, the suitable one that uses the least energy."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from cipherwatt.analysis.comparison import (
    TOO_CLOSE,
    difference,
    labelled,
    leading_metric,
    planned,
    ranking_notes,
    short_named,
)
from cipherwatt.analysis.labels import counted, listed
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.setting_table import SettingTable, bench_conditions, run_values
from cipherwatt.model.errors import InputError, suggestion
from cipherwatt.model.settings import Trait
from cipherwatt.model.setup import Purpose

LEVELS = (80, 112, 128, 192, 256)
USUAL_BITS = 128
_PARTS = {
    "quantum_safe_key_exchange": "key exchange",
    "quantum_safe_authentication": "authentication",
}
QUANTUM_SAFE = {
    "key-exchange": ("quantum_safe_key_exchange",),
    "authentication": ("quantum_safe_authentication",),
    "both": tuple(_PARTS),
}
"""The parts of a connection that the user can require to be quantum-safe."""
_NEAR = 0.1
"""With too few transactions for a verdict, a smaller lead may well be chance."""
_Task = dict[str, Hashable]


@dataclass(frozen=True)
class Recommendation:
    """The answer for one group of comparable runs. `task` sets it apart from the other groups."""

    task: str
    headline: str
    reasons: tuple[str, ...] = ()
    best: RunResult | None = None
    candidates: int = 0

    def __str__(self) -> str:
        text = " ".join([self.headline, *self.reasons])
        return f"For {self.task}: {text}" if self.task else text


@dataclass(frozen=True)
class LeftOut:
    """A run that no recommendation considers."""

    result: RunResult
    label: str
    reason: str
    """A clause, such as "it is under 128 bits"."""


@dataclass(frozen=True)
class Advice:
    """Every run is considered in one of the recommendations, or is left out with its reason."""

    recommendations: tuple[Recommendation, ...]
    left_out: tuple[LeftOut, ...]
    notes: tuple[str, ...] = ()
    """What limits any ranking of these runs."""

    def omissions(self) -> list[str]:
        """Return a sentence for each reason for which runs were left out, with their number."""
        counts = Counter(omitted.reason for omitted in self.left_out)
        return [
            f"Excluded: {counted(count, 'run')}. Reason{' for each' if count > 1 else ''}: {why}."
            for why, count in counts.items()
        ]

    def sentences(self) -> list[str]:
        """Return all of it as text."""
        return [*map(str, self.recommendations), *self.notes, *self.omissions()]


def advise(results: Sequence[RunResult], bits: int, quantum_safe: str = "") -> Advice:
    """For each job, find the setup with the lowest energy at this security level or higher.

    `quantum_safe` is empty, or one of `QUANTUM_SAFE`.
    """
    if quantum_safe and quantum_safe not in QUANTUM_SAFE:
        fix = suggestion(quantum_safe, QUANTUM_SAFE)
        raise InputError(f"quantum_safe cannot be '{quantum_safe}'.", fix)
    results = planned(results)
    parts = QUANTUM_SAFE.get(quantum_safe, ())
    demand = f", with quantum-safe {listed([_PARTS[part] for part in parts])}" if parts else ""
    metric = leading_metric(results)
    reasons = {result: why for result in results if (why := _unusable(result, metric))}
    groups = _comparable_groups([result for result in results if result not in reasons], metric)
    shown = [group for group in groups if len(group) > 1] or groups[:1]
    tasks = [_task(group[0]) for group in shown]
    table = SettingTable.of(result.run for result in results)
    for group in groups:
        for result in group:
            if unfit := _purpose(result).unfit:
                reasons[result] = unfit
            elif _bits(result) < bits:
                reasons[result] = f"it has less than {bits}-bit security"
            elif weak := [
                _PARTS[part] for part in parts if not getattr(result.run.info.security, part)
            ]:
                reasons[result] = f"a quantum computer would break its {' and '.join(weak)}"
            elif group not in shown:
                reasons[result] = _why_incomparable(_task(result), tasks, table)
    unrated = [
        result for result in results if metric in result.stats and not result.run.info.security
    ]
    recommendations, places = [], {result: place for place, result in enumerate(results)}
    for group, task in zip(shown, tasks, strict=True):
        if not all(_purpose(result).unfit for result in group):
            # The runs that remain are named by what sets them apart in their whole group.
            # Runs that are alike are numbered in the order of the tables, and not by their rank.
            labels = dict(short_named(sorted(group, key=places.__getitem__)))
            named = {result: labels[result] for result in group if result not in reasons}
            name = _task_name(task, tasks, table)
            if named:
                recommendations.append(_recommend(name, named, unrated, bits, demand, metric))
            else:
                headline = f"No setup here reaches {bits}-bit security{demand}."
                recommendations.append(Recommendation(name, headline, _lower_level(group, parts)))
    # An answer that compares runs comes before one that has a single candidate.
    recommendations.sort(key=lambda choice: choice.candidates < 2)
    left_out = [
        LeftOut(result, f"{label} ({_cost(result, metric)})", reasons[result])
        for result, label in labelled(results)
        if result in reasons
    ]
    return Advice(tuple(recommendations), tuple(left_out), tuple(ranking_notes(results)))


def best_trade_offs(results: Sequence[RunResult], metric: str) -> list[RunResult]:
    """Return the suitable runs for which no comparable run is as secure and has a lower figure."""
    fit = [
        result for result in results if not _unusable(result, metric) and not _purpose(result).unfit
    ]
    fit = planned(fit)
    best = []
    for group in _comparable_groups(fit, metric):
        if len(group) < 2:
            continue
        strongest = -1
        for result in group:
            if _bits(result) > strongest:
                best.append(result)
                strongest = _bits(result)
    return best


def _bits(result: RunResult) -> int:
    return result.run.info.security.bits if result.run.info.security else 0


def _purpose(result: RunResult) -> Purpose:
    setup = result.run.info.setup
    return result.purpose or Purpose(setup.workload or "", tuple(setup.options))


def _unusable(result: RunResult, metric: str) -> str:
    if metric not in result.stats:
        return f"its {METRICS[metric].title.lower()} is unknown"
    return "" if result.run.info.security else "its security level is unknown"


def _task(result: RunResult) -> _Task:
    """What runs must share to be comparable: the job that they do, and how they were measured."""
    info, purpose, values = result.run.info, _purpose(result), run_values(result.run)
    names = (*purpose.same, *info.setup.having(Trait.BETWEEN_TRANSACTIONS))
    same = {name: values[name] for name in names if values.get(name)}
    return {"origin": info.origin, "job": purpose.job, **same, **bench_conditions(result.run)}


def _comparable_groups(results: Sequence[RunResult], metric: str) -> list[list[RunResult]]:
    """Group runs that can stand in for each other, the lowest figure first."""
    groups: dict[frozenset[tuple[str, Hashable]], list[RunResult]] = {}
    for result in results:
        groups.setdefault(frozenset(_task(result).items()), []).append(result)
    return [
        sorted(group, key=lambda run: (run.headline(metric), -_bits(run)))
        for group in groups.values()
    ]


def _task_name(task: _Task, tasks: Sequence[_Task], table: SettingTable) -> str:
    """Name a task by what it does not share with the others of its job."""
    alike = [other for other in tasks if other["job"] == task["job"]]
    words = [str(task[n]) for n in ("origin", "job") if any(other[n] != task[n] for other in tasks)]
    words += [
        table.label(name, value)
        for name, value in list(task.items())[2:]
        if isinstance(value, str | int | float) and any(other.get(name) != value for other in alike)
    ]
    return ", ".join(words)


def _why_incomparable(task: _Task, tasks: Sequence[_Task], table: SettingTable) -> str:
    differences = [
        [name for name in task | other if task.get(name) != other.get(name)]
        for other in tasks
        if other["job"] == task["job"]
    ]
    if not differences:
        return "no other run does the same job"
    fewest = min(differences, key=len)
    names = " and ".join(map(table.title, fewest))
    return f"it differs from the others in {names}"


def _cost(result: RunResult, metric: str) -> str:
    cost = result.headline_text(metric)
    if result.estimate is None or metric not in result.stats:
        return cost
    return f"{cost}, simulated, range {result.uncertainty}"


def _lower_level(group: Sequence[RunResult], parts: Sequence[str]) -> tuple[str, ...]:
    """Say how to get an answer from runs that lack nothing but the required level."""
    reached = [
        _bits(result)
        for result in group
        if not _purpose(result).unfit
        and all(getattr(result.run.info.security, part) for part in parts)
    ]
    if not (levels := [level for level in LEVELS if level <= max(reached, default=0)]):
        return ()
    return (
        f"The highest level that is reached is {levels[-1]}-bit. To compare at that level, add "
        f'--bits {levels[-1]} to cipherwatt report, or choose "At least {levels[-1]}-bit" in the '
        "window.",
    )


def _recommend(
    task: str,
    named: dict[RunResult, str],
    unrated: Sequence[RunResult],
    bits: int,
    demand: str,
    metric: str,
) -> Recommendation:
    strong, labels = list(named), list(named.values())
    best, level = strong[0], f"At {bits}-bit security or more{demand}"
    title = METRICS[metric].title
    reasons = [f"{title} per transaction: {_cost(best, metric)}.", *_cautions(best, metric)]
    alike = [other for other in unrated if _purpose(other).job == _purpose(best).job]
    if lower := sum(other.stats[metric].headline < best.stats[metric].headline for other in alike):
        reasons.append(f"{title} is lower in {counted(lower, 'run')} of unknown security level.")
    if len(strong) == 1:
        headline = f"{level}, the only candidate is {labels[0]}, so there is nothing to compare."
        return Recommendation(task, headline, tuple(reasons), best, 1)
    gaps = {named[other]: difference(best, other, metric) for other in strong[1:]}
    if close := [label for label, gap in gaps.items() if gap.too_close]:
        others = close[0] if len(close) == 1 else counted(len(close), "other run")
        reasons.append(f"The difference from {others} is {TOO_CLOSE}.")
    if runner_up := next((label for label in gaps if label not in close), None):
        reasons.append(f"The next best is {runner_up}: {gaps[runner_up]}.")
    is_open = any(
        not gap.is_clear and (gap.interval or (gap.change or 0) < _NEAR) for gap in gaps.values()
    )
    quality = "the lowest-energy setup" if metric == "energy_j" else "the fastest setup"
    headline = f"{level}, {quality} {'may be' if is_open or lower else 'is'} {labels[0]}."
    return Recommendation(task, headline, tuple(reasons), best, len(strong))


def _cautions(best: RunResult, metric: str) -> Iterator[str]:
    if best.first_is_higher(metric):
        cold = METRICS[metric].format(best.cold(metric))
        yield f"The first transaction takes {cold}. This applies after every deep sleep."
    if (security := best.run.info.security) and (security.deprecated or not security.bits):
        yield "This setup is deprecated, so do not use it in a new design."
    if caveat := _purpose(best).caveat:
        yield caveat
