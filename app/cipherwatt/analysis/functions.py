"""A simulated run's computing time and energy, by function and by module."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from cipherwatt.analysis.labels import listed
from cipherwatt.model.errors import InputError
from cipherwatt.model.functions import FunctionProfile
from cipherwatt.model.job import Job
from cipherwatt.model.run import Run

By = Literal["module", "function"]
VIEWS: tuple[By, ...] = ("module", "function")
_LARGEST = 1e18
"""A stored number beyond this is damaged."""


@dataclass(frozen=True)
class Cost:
    """What a function or a module takes in one transaction, or in one operation of a primitive.

    The totals include all that a function calls. A module has none, and hardware has no calls.
    """

    name: str
    module: str
    time_s: float = 0.0
    energy_j: float = 0.0
    total_time_s: float | None = None
    total_energy_j: float | None = None
    calls: float | None = None


class Change(NamedTuple):
    """A cost beside the baseline's. One that a run does not list counts as zero there."""

    cost: Cost
    time_s: float | None
    energy_j: float | None


@dataclass(frozen=True, eq=False)
class Breakdown:
    """The profile that stands for a run."""

    run: Run
    profile: FunctionProfile

    @property
    def operations(self) -> int:
        """How often the transaction looped its operation."""
        return max(self.run.transactions[self.profile.transaction].counters.operations, 1)

    @property
    def tick_s(self) -> float:
        """The time that one of the profile's ticks stands for, in one operation."""
        return self.profile.tick_s / self.operations

    @cached_property
    def time_s(self) -> float:
        """The sum over all functions."""
        return sum(cost.time_s for cost in self.costs["module"])

    @cached_property
    def energy_j(self) -> float:
        """The sum over all functions."""
        return sum(cost.energy_j for cost in self.costs["module"])

    @cached_property
    def costs(self) -> Mapping[By, Sequence[Cost]]:
        """The functions and the modules, each with the highest energy first."""
        functions = [*map(self._function, self.profile.functions)]
        for name, power_w, rest_ticks in self.profile.modules:
            if rest_s := rest_ticks * self.tick_s:
                functions.append(Cost(f"(shorter: {name})", name, rest_s, rest_s * power_w))
        if radio_j := self.profile.radio_j / self.operations:
            functions.append(Cost("[Radio, while computing]", "Radio", 0.0, radio_j))
        modules: dict[str, Cost] = {}
        for own in functions:
            sums = modules.get(own.module) or Cost(own.module, own.module)
            time_s, energy_j = sums.time_s + own.time_s, sums.energy_j + own.energy_j
            modules[own.module] = replace(sums, time_s=time_s, energy_j=energy_j)
        return {"function": _ranked(functions), "module": _ranked(modules.values())}

    def has_voltage_of(self, other: "Breakdown") -> bool:
        """Whether their energies can be compared."""
        return math.isclose(self.profile.voltage_v, other.profile.voltage_v, rel_tol=0.05)

    def changes(self, by: By, base: "Breakdown | None") -> list[Change]:
        """Return the costs. With a baseline, add those that only it has, and rank by change."""
        if base is None:
            return [Change(cost, None, None) for cost in self.costs[by]]
        own, before = ({(c.name, c.module): c for c in one.costs[by]} for one in (self, base))
        changes = []
        for key in own | before:
            new, old = own.get(key, Cost(*key)), before.get(key, Cost(*key))
            energy_j = new.energy_j - old.energy_j if self.has_voltage_of(base) else None
            changes.append(Change(new, new.time_s - old.time_s, energy_j))
        return sorted(changes, key=lambda own: (-abs(own.energy_j or 0), -abs(own.time_s or 0)))

    def _function(self, function: FunctionProfile.Function) -> Cost:
        module, power_w, _ = self.profile.modules[function.module]
        time_s, callees_s = function.self_ticks * self.tick_s, function.callee_ticks * self.tick_s
        energy_j, callees_j = time_s * power_w, callees_s * (function.callee_power_w or power_w)
        calls = function.calls / self.operations or None
        totals = time_s + callees_s, energy_j + callees_j
        return Cost(function.name, module, time_s, energy_j, *totals, calls)


def breakdown(run: Run) -> Breakdown | None:
    """Return the profile that is nearest to the run's median computing time, if it has any."""
    found = [own for own in run.attachments.of(FunctionProfile) if _is_sound(own, run)]
    if not found:
        return None
    usual_s = usual_computing_s(run)
    return min((Breakdown(run, own) for own in found), key=lambda own: abs(own.time_s - usual_s))


def usual_computing_s(run: Run) -> float:
    """Return the median for one operation, or 0."""
    counters = [event.counters for event in run.transactions if event.ok and not event.warmup]
    times_s = [(own.compute_s or 0.0) / max(own.operations, 1) for own in counters]
    return float(np.median(times_s)) if times_s else 0.0


def profiled(runs: Sequence[Run], job: Job) -> list[Breakdown]:
    """Return the breakdowns of those runs that have one. It is an error if none has."""
    found = {}
    for run in runs:
        job.check()
        found[run.id] = breakdown(run)
    if not any(found.values()):
        cause = "None of these runs has" if len(runs) != 1 else f"Run {runs[0].id} does not have"
        fix = why_missing(runs[0] if runs else None)
        raise InputError(f"{cause} a profile by function.", fix, code="no-profile")
    if missing := [str(run_id) for run_id, own in found.items() if own is None]:
        job.warn(f"Runs without a profile by function are left out: {listed(missing)}.")
    return [own for own in found.values() if own]


def why_missing(run: Run | None) -> str:
    """Say how to get a profile, for a run that has none."""
    if run is None or run.info.origin != "simulated":
        return "Only a virtual board can record one. Run the setup on a virtual board."
    if run.info.status == "recording":
        return "It appears after the first successful transaction on a virtual board."
    if run.info.provenance.get("excerpt"):
        return "This excerpt lacks the run's first transactions. Use the whole session."
    return (
        "Run the setup again. Earlier versions of CipherWatt stored none, and it needs "
        "CipherWatt's firmware on a virtual board whose Port is empty."
    )


def _ranked(costs: Iterable[Cost]) -> list[Cost]:
    return sorted(costs, key=lambda cost: -cost.energy_j)


def _is_sound(profile: FunctionProfile, run: Run) -> bool:
    """A file may hold anything."""
    rows = (*profile.modules, *profile.functions, *profile.stacks)
    numbers = [profile.tick_s, profile.voltage_v, profile.radio_j]
    numbers += [part for row in rows for part in row if not isinstance(part, str)]
    return (
        0 <= profile.transaction < len(run.transactions)
        and all(number == 0 or 1 / _LARGEST < number < _LARGEST for number in numbers)
        and all(function.module < len(profile.modules) for function in profile.functions)
        and all(stack.function < len(profile.functions) for stack in profile.stacks)
        and profile.time_s > 0
    )
