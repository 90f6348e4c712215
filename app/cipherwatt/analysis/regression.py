"""Compares one session's runs with another's, for continuous integration."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from cipherwatt.analysis.comparison import (
    TOO_FEW,
    Difference,
    difference,
    labelled,
    planned,
    ranking_notes,
)
from cipherwatt.analysis.contrast import contrast
from cipherwatt.analysis.footprint import SIZE_METRICS, own_size
from cipherwatt.analysis.labels import listed
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.setting_table import SettingTable, bench_conditions
from cipherwatt.analysis.statistics import MIN_COUNT, describe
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
        # Which further runs a product has depends on its results, so a missing one says nothing.
        if key not in pairs and not result.run.info.follows_up:
            found = Difference(None, doubt=_why_unpaired(key, result, new))
            checks.append(Check(label, found, "unknown"))
        for other in pairs.get(key, ()):
            checks.append(_checked(label, result, other, metric, limit, phase_limit))
    return checks


def _checked(
    label: str, old: RunResult, new: RunResult, metric: str, limit: float, phase_limit: float
) -> Check:
    if _conflict(bench_conditions(old.run), bench_conditions(new.run)):
        return Check(label, Difference(None, doubt="link or measuring point differ"), "unknown")
    compared = contrast(old, new, metric)
    found, changes = compared.difference, compared.changes_text
    if compared.by_period:
        changes += ", so whole periods are compared"
    if metric in SIZE_METRICS:
        before, after = (own_size(own.run.info.provenance, metric) for own in (old, new))
        sizes = (f"{label}: {before:,} to {after:,} bytes.",) if before and after else ()
        return Check(label, found, _verdict(found, limit), (), changes, sizes)
    phases, notes = _phases(old, new, metric, phase_limit), tuple(ranking_notes([old, new]))
    return Check(label, found, _verdict(found, limit), phases, changes, notes)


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
        elif min(old.ok, new.ok) < MIN_COUNT:
            # Even in a simulation, a short phase varies by tens of percent.
            found = Difference(after / before - 1 if before else None, doubt=TOO_FEW)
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
    alone = replace(result, transactions=tuple(transactions))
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


def _paired(old: _Runs, new: _Runs) -> dict[_Identity, list[RunResult]]:
    """Return the counterparts of each old run that has any.

    An edit of a file, such as an sdkconfig, changes the settings that follow from it. That edit is
    what is compared, so a new run also pairs with the nearest old one that differs only by it.
    """
    before, after = planned(list(old.values())), planned(list(new.values()))
    if len(before) == len(after) == 1:
        alike = {key: [new[key]] for key in old if key in new}
        return alike | {key: after for key, result in old.items() if result in before}
    old_sources, new_sources = _sources(old), _sources(new)
    pairs: dict[_Identity, list[RunResult]] = {}
    for key, result in new.items():
        edited = (
            other
            for other, source in old_sources.items()
            if source.leads_to(new_sources[key], _differing(key, other))
        )
        found = key if key in old else min(edited, key=lambda own: len(own ^ key), default=None)
        if found is not None:
            pairs.setdefault(found, []).append(result)
    return pairs


class _Source(NamedTuple):
    """Where a run's settings come from."""

    from_file: set[str]
    """Those that name a file of defaults, and those that may follow from it."""
    swept: set[str]
    """The others that vary in its session."""

    def leads_to(self, other: "_Source", changed: set[str]) -> bool:
        """Whether an edit of a file can explain these changes."""
        return changed <= (self.from_file | other.from_file) - self.swept - other.swept


def _sources(runs: _Runs) -> dict[_Identity, _Source]:
    varying = set(SettingTable.of(result.run for result in planned(list(runs.values()))).varying())
    sources = {}
    for key, result in runs.items():
        setup = result.run.info.setup
        files = {name for name in setup.having(Trait.GIVES_DEFAULTS) if setup.options.get(name)}
        following = set(setup.having(Trait.FOLLOWS)) if files else set()
        sources[key] = _Source(files | following, varying - following)
    return sources


def _differing(one: _Identity, other: _Identity) -> set[str]:
    return {name for name, _ in one ^ other}


def _why_unpaired(key: _Identity, result: RunResult, others: Iterable[_Identity]) -> str:
    why = "the second session does not have this setup"
    names = min((_differing(key, other) for other in others), key=len, default=set())
    names = names.difference(result.run.info.setup.having(Trait.FOLLOWS)) or names
    if 0 < len(names) <= _MOST_NAMED:
        return f"{why}, and the nearest differs in {listed(sorted(names))}"
    return why
