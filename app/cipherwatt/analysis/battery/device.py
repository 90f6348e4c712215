"""A run as a device that repeats it for ever, and its mean current at any period."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from cipherwatt.analysis.battery.cycle import Cycle, cycle_of
from cipherwatt.analysis.battery.day import Day, Extra, extras_of, mark, role
from cipherwatt.analysis.battery.rest import sleeper_among
from cipherwatt.analysis.battery.supply import DAY_S
from cipherwatt.analysis.comparison import in_order, planned, why_incomparable
from cipherwatt.analysis.labels import numbered, run_labels
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.setting_table import run_values
from cipherwatt.analysis.short_names import lettered, short_words
from cipherwatt.analysis.stability import needs_no_repeats, simulated_margin
from cipherwatt.model.run import EVENT, OF, QUANTUM
from cipherwatt.model.settings import Value, Values

PERIODS_S: list[float] = np.geomspace(1, DAY_S, 400).tolist()


@dataclass(frozen=True, eq=False)
class Device:
    """A run, its name among the others, and one period of it."""

    result: RunResult
    label: str
    cycle: Cycle
    renewal: Cycle | None = None
    """The transaction that it falls back on, if a run has that."""
    renewing: RunResult | None = None
    """That run."""
    extras: tuple[Extra, ...] = ()

    @property
    def is_fit(self) -> bool:
        """Whether it may be called the best."""
        security, purpose = self.result.run.info.security, self.result.purpose
        weak = security is not None and (security.deprecated or not security.bits)
        return not (weak or (purpose and purpose.unfit))

    @property
    def lacks_renewal(self) -> bool:
        """Whether its ticket expires, and no run gives the charge of the full handshake."""
        return self.renewal is None and self.cycle.lifetime_s < math.inf

    @property
    def is_known(self) -> bool:
        """Whether its whole day's charge is known."""
        is_complete = not (self.lacks_renewal or self.missing_events)
        return self.cycle.rest.current_a is not None and is_complete

    @property
    def missing_events(self) -> list[str]:
        """The events whose charge no run gives."""
        return [extra.name for extra in self.extras if extra.charge_c is None]

    def pings(self, period_s: float) -> int:
        """Return how many a kept connection needs in one period."""
        return max(math.ceil(period_s / self.cycle.silence_s) - 1, 0)

    def renewal_share(self, period_s: float) -> float:
        """Return the share of its transactions that find their ticket expired."""
        return 1 / max(math.ceil(self.cycle.lifetime_s / period_s), 1)

    def parts_a(self, period_s: float) -> dict[str, float] | None:
        """Return each part of its mean current; None if unknown, or if the period is too short."""
        cycle, rest = self.cycle, self.cycle.rest
        charges = defaultdict(float, cycle.charges_c)  # A device may give a phase any name.
        pings = self.pings(period_s)
        busy_s = (1 + pings) * cycle.time_s
        if pings:  # A ping is taken to cost what a message does.
            charges["pings"] += pings * cycle.charge_c
        if cycle.lifetime_s < math.inf:
            if self.renewal is None:
                return None
            share = self.renewal_share(period_s)
            charges["full handshakes"] += share * (self.renewal.charge_c - cycle.charge_c)
            busy_s += share * (self.renewal.time_s - cycle.time_s)
        for extra in self.extras:
            if extra.charge_c is None:
                return None
            charges[extra.name] += extra.times_in(period_s) * extra.charge_c
            busy_s += extra.times_in(period_s) * extra.duration_s
        if busy_s > period_s or rest.current_a is None:
            return None
        charges[rest.name] += rest.current_a * (period_s - busy_s)
        return {name: charge_c / period_s for name, charge_c in charges.items()}

    def mean_a(self, period_s: float) -> float | None:
        """Return what a meter would see over a long time."""
        parts = self.parts_a(period_s)
        return None if parts is None else sum(parts.values())

    @cached_property
    def curve_a(self) -> list[float | None]:
        """`mean_a` at each of `PERIODS_S`."""
        return list(map(self.mean_a, PERIODS_S))

    def scatter(self, period_s: float) -> float:
        """Return the share of its mean current that the transactions' scatter leaves open."""
        if not self.cycle.charges_c:
            return 0.0
        if not (parts := self.parts_a(period_s)) or (mean_a := sum(parts.values())) <= 0:
            return 0.0
        busy_share = 1 - parts[self.cycle.rest.name] / mean_a
        margin = self.result.stats["charge_c"].margin
        if margin is None and needs_no_repeats(self.result):
            margin = simulated_margin(self.result, "charge_c")
        return (margin or 0.0) * busy_share


def devices_of(
    results: Sequence[RunResult], sleep_a: float | None = None, day: Day | None = None
) -> list[Device]:
    """Return the runs whose charge is known, named by their strategies.

    The run of an event is part of another's day, and a post-quantum pair only shows a difference.
    """
    return list(_devices(tuple(results), sleep_a, day))


@lru_cache(maxsize=2)
def _devices(
    results: tuple[RunResult, ...], sleep_a: float | None, day: Day | None
) -> list[Device]:
    """Another cell, period or target leaves the devices as they are, so the last ones are kept."""
    event_runs = [result for result in results if role(result, EVENT)]
    own = [result for result in results if not (role(result, EVENT) or role(result, QUANTUM))]
    parents = {mark(result): result for result in own if mark(result)}
    # Each sweep on its own, since a product's answer sees only its own.
    sweeps: dict[str, list[RunResult]] = {}
    for result in planned(own):
        sweeps.setdefault(_sweep_id(result), []).append(result)
    sleepers = {sweep_id: sleeper_among(group) for sweep_id, group in sweeps.items()}

    def cycle_for(result: RunResult) -> Cycle | None:
        parent = parents.get(role(result, OF))
        return cycle_of(result, sleep_a, parent, sleepers.get(_sweep_id(result)))

    cycles = {result: cycle for result in in_order(own) if (cycle := cycle_for(result))}
    devices, index = [], SettingIndex(cycles)
    for (result, cycle), label in zip(cycles.items(), _labels(list(cycles)), strict=True):
        full = next(iter(index.fallbacks(result)), None)
        extras = tuple(extras_of(result, day, event_runs)) if day else ()
        devices.append(Device(result, label, cycle, cycles[full] if full else None, full, extras))
    return devices


class SettingIndex:
    """Finds runs by their settings, without comparing each run with every other."""

    def __init__(self, results: Iterable[RunResult], ignored: Sequence[str] = ()) -> None:
        self._results = list(results)
        self._places: dict[tuple[str, ...], dict[tuple[Value | None, ...], list[int]]] = {}
        for place, result in enumerate(self._results):
            values = run_values(result.run)
            names = tuple(sorted(values.keys() - {"period_s", *ignored}))
            by_values = self._places.setdefault(names, {})
            by_values.setdefault(tuple(map(values.get, names)), []).append(place)

    def within(self, result: RunResult, changes: Values) -> list[RunResult]:
        """Return the runs, measured alike, that have no setting but those of a changed `result`."""
        wanted = run_values(result.run) | dict(changes)
        places = (
            place
            for names, by_values in self._places.items()
            for place in by_values.get(tuple(map(wanted.get, names)), ())
        )
        found = (self._results[place] for place in sorted(places))
        return [other for other in found if not why_incomparable(other, result)]

    def fallbacks(self, result: RunResult) -> list[RunResult]:
        """Return what a run falls back on: its full handshake, once a ticket expires."""
        if not (result.purpose and result.purpose.fallback):
            return []
        return self.within(result, result.purpose.fallback)


def is_fallback(other: RunResult, result: RunResult) -> bool:
    """Whether `other` is what `result` falls back on."""
    return bool(SettingIndex([other]).fallbacks(result))


def _sweep_id(result: RunResult) -> str:
    return mark(result).partition("/")[0]


def _labels(results: list[RunResult]) -> list[str]:
    groups: dict[str, list[RunResult]] = {}
    for result in results:
        groups.setdefault(result.purpose.strategy if result.purpose else "", []).append(result)
    labels = {}
    for strategy, group in groups.items():
        for result, own in zip(group, short_words([one.run for one in group]), strict=True):
            words = [strategy if len(groups) > 1 else "", own if len(group) > 1 else ""]
            text = own if result.run.info.name else ", ".join(filter(None, words)) or own
            labels[result] = lettered(result.run, text)
    if len(results) == 1:
        return run_labels([results[0].run])
    return numbered([labels[result] for result in results])
