"""Compares two runs by transaction or by whole period, and lists the settings that differ."""

import math
from dataclasses import dataclass, field, replace

from cipherwatt.analysis.battery.cycle import USUAL_PERIOD_S, cycle_of
from cipherwatt.analysis.battery.device import Device, is_fallback
from cipherwatt.analysis.comparison import (
    TOO_FEW,
    Difference,
    around,
    difference,
    judged,
    resolution_between,
    why_incomparable,
)
from cipherwatt.analysis.footprint import DIGEST
from cipherwatt.analysis.readings import voltage_text
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.setting_table import SettingTable
from cipherwatt.analysis.stability import needs_no_repeats
from cipherwatt.analysis.statistics import MIN_COUNT
from cipherwatt.model.settings import Trait, Value
from cipherwatt.model.setup import Setup

_BATTERY_METRICS = ("energy_j", "charge_c")
_SAME_VOLTAGE = 0.05


@dataclass(frozen=True)
class Change:
    """A setting that two runs both have, with different values."""

    name: str
    before: Value
    after: Value
    table: SettingTable = field(compare=False, repr=False)

    @property
    def title(self) -> str:
        """The setting's label, for use inside a sentence."""
        return self.table.title(self.name)

    def __str__(self) -> str:
        ends = (self.table.text(self.name, value) or "none" for value in (self.before, self.after))
        return f"{self.title} {' to '.join(ends)}"


@dataclass(frozen=True)
class Contrast:
    """`by_period` says that whole periods are compared, and not transactions."""

    difference: Difference
    changes: tuple[Change, ...]
    by_period: bool

    @property
    def changes_text(self) -> str:
        """Name each setting that differs, with both values."""
        return "; ".join(map(str, self.changes))

    def __str__(self) -> str:
        return f"{self.difference} (whole period)" if self.by_period else str(self.difference)


def changed_settings(before: Setup, after: Setup) -> list[Change]:
    """Return the settings that differ. One that applies to only one setup follows from another."""
    return _changed(SettingTable([before, after]))


def _changed(table: SettingTable) -> list[Change]:
    old, new = table.rows
    changed = (name for name in old if name in new and old[name] != new[name])
    stated = (name for name in changed if not table.follows(name))
    return [Change(name, old[name], new[name], table) for name in stated]


def changes(before: RunResult, after: RunResult) -> tuple[Change, ...]:
    """Return the settings in which two runs differ, and their voltage if that does."""
    # One run's option may be built into the other's firmware, which makes it a condition there.
    chosen = before.run.info.setup.values() | after.run.info.setup.values()
    differing = _changed(SettingTable.of([before.run, after.run]))
    found = [change for change in differing if change.name in chosen]
    digests = [own.run.info.provenance.get(DIGEST) for own in (before, after)]
    # A name can be built again. A minimal build follows from the other settings.
    names = {own.run.info.setup.options.get("sdk") for own in (before, after)}
    if len(names) == 1 and digests[0] != digests[1] and not (found and "minimal" in names):
        found.append(Change("configuration", str(digests[0]), str(digests[1]), SettingTable([])))
    low_v, high_v = sorted((before.voltage_v or math.nan, after.voltage_v or math.nan))
    if high_v > low_v * (1 + _SAME_VOLTAGE) and not any(
        change.name.endswith("_v") for change in found
    ):
        old, new = voltage_text(before.voltage_v), voltage_text(after.voltage_v)
        found.append(Change("voltage", old, new, SettingTable([])))
    return tuple(found)


def is_by_period(before: RunResult, after: RunResult, metric: str) -> bool:
    """Whether the runs differ between transactions, so that transactions alone would mislead."""
    old, new = before.run.info.setup.options, after.run.info.setup.options
    resting = before.run.info.setup.having(Trait.BETWEEN_TRANSACTIONS)
    shared = (name for name in resting if name in old and name in new)
    # A device that sleeps may find its ticket expired, which no transaction of its run shows.
    sleeps = old.get("sleep", "none") != "none"
    renews = sleeps and bool(old.get("resumption")) != bool(new.get("resumption"))
    differs = renews or any(old[name] != new[name] for name in shared)
    return metric in _BATTERY_METRICS and differs


def contrast(before: RunResult, after: RunResult, metric: str) -> Contrast:
    """Compare two runs by one of `METRICS`."""
    by_period = is_by_period(before, after, metric)
    found = _of_periods(before, after, metric) if by_period else difference(before, after, metric)
    return Contrast(found, changes(before, after), by_period)


def rough_change(before: RunResult, after: RunResult, metric: str) -> float | None:
    """Return the change that `contrast` gives, without the slow interval."""
    if is_by_period(before, after, metric):
        return _of_periods(before, after, metric).change
    old, new = before.headline(metric), after.headline(metric)
    return new / old - 1 if new is not None and old else None


def _device(result: RunResult, other: RunResult) -> Device | None:
    """An expired ticket costs a full handshake. It counts if the other run is one."""
    if (cycle := cycle_of(result)) is None:
        return None
    if is_fallback(other, result):
        return Device(result, "", cycle, cycle_of(other))
    return Device(result, "", replace(cycle, lifetime_s=math.inf))


def _of_periods(before: RunResult, after: RunResult, metric: str) -> Difference:
    """Compare the mean currents that the Battery page gives, or the mean powers."""
    if reason := why_incomparable(before, after):
        return Difference(None, doubt=reason)
    # A run that stays awake may state no period. It then takes the other's.
    stated = [result.run.info.setup.options.get("period_s") for result in (before, after)]
    shared_s = next(filter(None, stated), USUAL_PERIOD_S)
    costs, scatters = [], []
    for result, other, own_s in zip((before, after), (after, before), stated, strict=True):
        device, period_s = _device(result, other), float(own_s or shared_s)
        if not device or not (mean_a := device.mean_a(period_s)) or metric not in result.stats:
            return Difference(None, doubt="the energy of a whole period is unknown")
        costs.append(mean_a * (result.voltage_v or 1.0) if metric == "energy_j" else mean_a)
        scatters.append(device.scatter(period_s))
    change = costs[1] / costs[0] - 1
    is_enough = all(own.ok >= MIN_COUNT or needs_no_repeats(own) for own in (before, after))
    interval = around(change, math.hypot(*scatters)) if is_enough else None
    return judged(change, interval, TOO_FEW, resolution_between(before, after))
