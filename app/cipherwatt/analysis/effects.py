"""Which setting matters most: how much each changes a figure, and what else changes with it."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from cipherwatt.analysis.comparison import Difference, planned
from cipherwatt.analysis.contrast import contrast, rough_change
from cipherwatt.analysis.labels import listed
from cipherwatt.analysis.metrics import percent
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.setting_table import SettingTable, run_values
from cipherwatt.analysis.statistics import Interval
from cipherwatt.model.settings import Value

_Pair = tuple[RunResult, RunResult]


@dataclass(frozen=True)
class Effect:
    """The change from a setting's best value to its worst, with the other swept settings fixed."""

    name: str
    table: SettingTable
    best: Value | None
    worst: Value | None
    difference: Difference
    """The geometric mean over those pairs of runs."""
    spread: Interval
    """The least and the greatest change among them, which says how much the rest matters."""
    companions: tuple[str, ...] = ()
    """The settings that change along with it, so that the effect is theirs too."""
    by_period: bool = False
    """Whole periods are compared, since it changes what the board does between transactions."""

    @property
    def subject(self) -> str:
        """Such as "clock", or "group with library"."""
        title, *others = map(self.table.title, (self.name, *self.companions))
        return f"{title} with {listed(others)}" if others else title

    def title(self, separator: str = ": ") -> str:
        """Such as "Clock: 160 MHz to 80 MHz"."""
        best, worst = (self.table.text(self.name, value) for value in (self.best, self.worst))
        scope = ", whole period" if self.by_period else ""
        return f"{self.subject[0].upper()}{self.subject[1:]}{separator}{best} to {worst}{scope}"

    def __str__(self) -> str:
        low, high = percent(self.spread.low, True), percent(self.spread.high, True)
        across = f"; from {low} to {high} across the other settings" if low != high else ""
        return f"{self.title()}, {self.difference}{across}."


def effects(results: Sequence[RunResult], metric: str) -> list[Effect]:
    """Return the effect of each swept setting, the largest first."""
    known = [result for result in planned(results) if (result.headline(metric) or 0.0) > 0]
    table = SettingTable.of(result.run for result in known)
    names = table.swept()
    found = [_effect(name, names, table, known, metric) for name in names]
    return sorted(filter(None, found), key=lambda effect: -(effect.difference.change or 0.0))


def _effect(
    name: str, names: list[str], table: SettingTable, results: list[RunResult], metric: str
) -> Effect | None:
    alike: dict[tuple[object, ...], dict[Value | None, RunResult]] = {}
    for result in results:
        values = run_values(result.run)
        rest = (result.run.info.origin, *(values.get(other) for other in names if other != name))
        alike.setdefault(rest, {})[values.get(name)] = result
    matched: dict[tuple[Value | None, Value | None], dict[_Pair, float]] = {}
    for group in alike.values():
        for one, other in itertools.permutations(group, 2):
            pair = group[one], group[other]
            if (change := rough_change(*pair, metric)) is not None:
                matched.setdefault((one, other), {})[pair] = change
    if not matched:
        return None
    ends, rises = max(matched.items(), key=lambda item: _mean(list(item[1].values())))
    contrasts, changes = [contrast(*pair, metric) for pair in rises], list(rises.values())
    changed = dict.fromkeys(change.name for found in contrasts for change in found.changes)
    return Effect(
        name,
        table,
        *ends,
        _pooled(_mean(changes), [found.difference for found in contrasts]),
        Interval(min(changes), max(changes)),
        tuple(other for other in changed if other != name),
        any(found.by_period for found in contrasts),
    )


def _mean(changes: Sequence[float]) -> float:
    return math.expm1(fmean(math.log1p(max(change, -1 + 1e-12)) for change in changes))


def _pooled(change: float, differences: list[Difference]) -> Difference:
    """Average the ends of the intervals. Pairs share their errors, so more do not narrow it."""
    intervals = [found.interval for found in differences if found.interval]
    if len(intervals) < len(differences):
        return Difference(change, doubt=next(found.doubt for found in differences if found.doubt))
    interval = Interval(_mean([i.low for i in intervals]), _mean([i.high for i in intervals]))
    too_close = interval.low <= 0 and any(found.too_close for found in differences)
    return Difference(change, interval, too_close=too_close)
