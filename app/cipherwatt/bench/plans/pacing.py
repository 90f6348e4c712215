"""How many transactions, takes and warm-ups each setup of a plan gets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from cipherwatt.analysis.labels import counted
from cipherwatt.analysis.stability import repeats_when_simulated
from cipherwatt.analysis.statistics import MIN_COUNT
from cipherwatt.bench.discovery.catalog import Catalog
from cipherwatt.bench.plans.plan import SWEEP_WARMUP, Plan
from cipherwatt.model.setup import Setup

_MOST_ROUNDS = 5
_FIRST_GUESS_S = 1.5
_SIMULATED_GUESS_S = 0.4
"""Virtual boards run ahead of the wall clock, and several at once."""
USUAL_CHANGES = 12
"""About so many runs with a change follow the setups of a product."""
_CHANGE_S = 1.0
"""Many of them need another board or image."""


@dataclass(frozen=True)
class Pace:
    """`warmup` is for each of the `rounds` in which a setup gets its `count` transactions."""

    count: int
    warmup: int
    rounds: int
    stops_early: bool
    """The run ends once its mean is stable, so `count` is only its limit."""
    simulated: bool
    gives_verdict: bool

    @classmethod
    def of(cls, plan: Plan, setup: Setup, catalog: Catalog) -> "Pace":
        """Work out a setup's pace. What the plan states is kept."""
        simulated = catalog.profile(str(setup.board)).simulated
        repeats = simulated and repeats_when_simulated(setup)
        stops_early = repeats and plan.count is None and not plan.precision_percent
        count = plan.count or plan.board_count
        if plan.precision_percent:
            count = max(count, MIN_COUNT)
        if plan.warmup is not None:
            warmup = plan.warmup
        elif stops_early and setup.options.get("sleep") == "deep":
            warmup = 0  # Each wake starts with empty RAM.
        else:
            warmup = int(SWEEP_WARMUP.default)
        # Takes spread a real bench's drift over all setups. A simulation does not drift.
        rounds = 1 if stops_early else round(math.sqrt(plan.count or plan.board_count))
        gives_verdict = repeats or count >= MIN_COUNT
        return cls(count, warmup, min(rounds, _MOST_ROUNDS), stops_early, simulated, gives_verdict)

    @property
    def expected(self) -> int:
        """How many transactions will probably be counted."""
        return min(self.count, 2) if self.stops_early else self.count


def paces(plan: Plan, setups: Sequence[Setup], catalog: Catalog) -> list[Pace]:
    """Return the pace of each setup."""
    return [Pace.of(plan, setup, catalog) for setup in setups]


def rough_duration_s(plan: Plan, setups: Sequence[Setup], catalog: Catalog) -> float:
    """Guess how long a plan takes, before any of it has been timed."""
    own_s = sum(
        (pace.expected + pace.warmup * pace.rounds)
        * (_SIMULATED_GUESS_S if pace.simulated else _FIRST_GUESS_S + plan.gap_s)
        for pace in paces(plan, setups, catalog)
    )
    if not plan.product or not setups:
        return own_s
    events = sum(bool(event.settings) for event in plan.product.events)
    return own_s * (1 + events) + USUAL_CHANGES * (own_s / len(setups) + _CHANGE_S)


def size_text(plan: Plan, setups: Sequence[Setup], catalog: Catalog) -> str:
    """Say how much a plan runs: "21 setups, 10 transactions each"."""
    found = paces(plan, setups, catalog)
    text, early = counted(len(found), "setup"), sum(pace.stops_early for pace in found)
    if any(setup.options.get("sdk") == "minimal" for setup in setups):
        text += " (compile time not included)"
    if early == len(found):
        return f"{text}, each until its mean is stable"
    each = f"{counted(found[0].count, 'transaction')} each"
    return f"{text}, up to {each}" if early else f"{text}, {each}"
