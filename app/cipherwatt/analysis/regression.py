"""Compares one session's runs with another's, for continuous integration."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

from cipherwatt.analysis.comparison import Difference, difference, labelled, ranking_notes
from cipherwatt.analysis.contrast import contrast
from cipherwatt.analysis.labels import listed
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.statistics import describe
from cipherwatt.model.settings import Trait, Value, Values
from cipherwatt.model.setup import Setup

Verdict = Literal["passed", "regressed", "unknown"]
_Identity = frozenset[tuple[str, Value]]
_Runs = Mapping[_Identity, RunResult]
_MOST_NAMED = 3


@dataclass(frozen=True)
class PhaseCheck:
    """One phase of a run, against its counterpart."""

    name: str
    metric: str
    """Time stands in where a phase has no such figure, or is too short for the meter."""
    before: float | None
    """The headline per transaction; None where the run has no such phase."""
    after: float | None
    difference: Difference
    outcome: Verdict


@dataclass(frozen=True)
class Check:
    """One run of the baseline, against its counterpart."""

    label: str
    difference: Difference
    outcome: Verdict
    phases: tuple[PhaseCheck, ...] = ()
    changes: str = ""
    """The settings that differ, in the two runs."""
    notes: tuple[str, ...] = ()
    """What limits a ranking of the two runs."""


def check(
    before: Sequence[RunResult],
    after: Sequence[RunResult],
    metric: str,
    limit: float,
    phase_limit: float | None = None,
    defaults: Callable[[Values], Setup] = lambda chosen: Setup(),
) -> list[Check]:
    """Pair runs by setup, or a single run with a single run, taking the last of any repeats.

    A run has regressed if its figure rose by more than `limit`, and the rise is clear. So has
    a phase, by `phase_limit` if there is one. `defaults` gives the settings that a setup has
    today, some of which an older session does not have.
    """
    old, new = ({_identity(run, defaults): run for run in side} for side in (before, after))
    pairs = _paired(old, new)
    phase_limit = limit if phase_limit is None else phase_limit
    checks = []
    for key, (result, label) in zip(old, labelled(list(old.values())), strict=True):
        phases: tuple[PhaseCheck, ...] = ()
        changes, notes = "", []
        if (other := pairs.get(key)) is None:
            found = Difference(None, doubt=_why_unpaired(key, new))
        elif _conflict(result.run.info.conditions, other.run.info.conditions):
            found = Difference(None, doubt="link or measuring point differ")
        else:
            compared = contrast(result, other, metric)
            found, changes = compared.difference, compared.changes_text
            if compared.by_period:
                changes += ", so whole periods are compared"
            phases = _phases(result, other, metric, phase_limit)
            notes = ranking_notes([result, other])
        checks.append(Check(label, found, _verdict(found, limit), phases, changes, tuple(notes)))
    return checks


def _verdict(found: Difference, limit: float) -> Verdict:
    over = (found.change or 0.0) > limit
    if found.doubt or (over and found.too_close):
        return "unknown"
    return "regressed" if over and found.is_clear else "passed"


def _phases(old: RunResult, new: RunResult, metric: str, limit: float) -> tuple[PhaseCheck, ...]:
    if not (old.phases and new.phases):
        return ()
    checks, phases = [], (*old.phases, *new.phases)
    for name in dict.fromkeys(phase.name for phase in phases):
        figures = [getattr(phase, metric, None) for phase in phases if phase.name == name]
        used = "time_s" if None in figures else metric
        sides = _only(old, name, used), _only(new, name, used)
        before, after = (side.headline(used) for side in sides)
        if before is None or after is None:
            found = Difference(None, doubt=f"the phase is {'new' if before is None else 'missing'}")
        else:
            found = difference(*sides, used)
        outcome = "passed" if after is None else _verdict(found, limit)
        checks.append(PhaseCheck(name, used, before, after, found, outcome))
    return tuple(checks)


def _only(result: RunResult, name: str, metric: str) -> RunResult:
    """Return a run as if the transactions that have a phase were that phase alone."""
    transactions = []
    for measured in result.counted:
        values = [getattr(phase, metric) for phase in measured.phases if phase.name == name]
        if values and None not in values:
            total = max(values) if metric == "peak_current_a" else sum(values)
            transactions.append(replace(measured, figures={metric: total}))
    alone = replace(result, transactions=tuple(transactions), phases=())
    found = describe(alone.values(metric), by_mean=METRICS[metric].by_mean)
    return replace(alone, stats={metric: found} if found else {})


def _conflict(old: Values, new: Values) -> bool:
    """An older session has fewer conditions, but always has link and measuring point."""
    names = old.keys() & new.keys() | {"link", "measuring_point"}
    return any(old.get(name) != new.get(name) for name in names)


def _identity(result: RunResult, defaults: Callable[[Values], Setup]) -> _Identity:
    info = result.run.info
    if not info.setup.workload:
        return frozenset({("name", info.name)})
    today = defaults(info.setup.values())
    return frozenset((today.stated_values() | info.setup.stated_values()).items())


def _paired(old: _Runs, new: _Runs) -> _Runs:
    """Return the counterpart of each old run that has one.

    An edit of a file, such as an sdkconfig, changes the settings that follow from it. That edit is
    what is compared, so runs that differ only in those settings pair too, the nearest first.
    """
    if len(old) == len(new) == 1:
        return dict(zip(old, new.values(), strict=True))
    pairs = {key: new[key] for key in old.keys() & new.keys()}
    lone_old, lone_new = (
        {key: _from_file(result) for key, result in side.items() if key not in pairs}
        for side in (old, new)
    )
    near = [
        (key, other)
        for key, other in product(lone_old, lone_new)
        if _differing(key, other) <= lone_old[key] | lone_new[other]
    ]
    taken: set[_Identity] = set()
    for key, other in sorted(near, key=lambda pair: len(_differing(*pair))):
        if key not in pairs and other not in taken:
            pairs[key] = new[other]
            taken.add(other)
    return pairs


def _from_file(result: RunResult) -> set[str]:
    """Name the settings that choose a file of defaults, and those that may follow from it."""
    setup = result.run.info.setup
    files = {name for name in setup.having(Trait.GIVES_DEFAULTS) if setup.options.get(name)}
    return files | set(setup.having(Trait.FOLLOWS)) if files else set()


def _differing(one: _Identity, other: _Identity) -> set[str]:
    return {name for name, _ in one ^ other}


def _why_unpaired(key: _Identity, others: Iterable[_Identity]) -> str:
    why = "the second session does not have this setup"
    names = sorted(min((_differing(key, other) for other in others), key=len, default=()))
    if 0 < len(names) <= _MOST_NAMED:
        return f"{why}, and the nearest differs in {listed(names)}"
    return why
