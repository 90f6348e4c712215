"""What a device does besides its transaction: other events, and joins that fail."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from cipherwatt.analysis.results import RunResult
from cipherwatt.model.run import EVENT, OF
from cipherwatt.model.settings import Values

FAILED_JOINS = "failed joins"
_PEER = ("workload", "server", "broker")
_JOINING = ("join", "address")


@dataclass(frozen=True)
class Event:
    """It is run with `settings` changed in each setup. Without any, the user states its cost."""

    name: str
    period_s: float
    settings: Values = field(default_factory=dict, hash=False)
    current_a: float = 0.0
    duration_s: float = 0.0

    @property
    def is_elsewhere(self) -> bool:
        """Whether it has another protocol or server, with no connection or session to continue."""
        return any(name in self.settings for name in _PEER)

    @property
    def key(self) -> str:
        """What marks its runs. After a change of its settings, they no longer count."""
        text = json.dumps(dict(self.settings), sort_keys=True)
        return f"{self.name}/{hashlib.sha256(text.encode()).hexdigest()[:12]}"


@dataclass(frozen=True)
class Day:
    """A failed attempt to join lasts `attempt_s`, and is tried again `retries` times."""

    events: tuple[Event, ...] = ()
    failing_share: float = 0.0
    retries: int = 0
    attempt_s: float = 0.0

    @property
    def failures(self) -> float:
        """The mean number of failed attempts in one wake."""
        return sum(self.failing_share**attempt for attempt in range(1, self.retries + 2))


@dataclass(frozen=True)
class Extra:
    """A cost beside the transaction. Without a period, it comes with each transaction."""

    name: str
    charge_c: float | None
    """None for an event that has no successful run."""
    duration_s: float = 0.0
    period_s: float | None = None
    is_stated: bool = False
    result: RunResult | None = None
    connects: bool = False
    """Whether it makes a connection of its own, even if the device keeps one."""

    def times_in(self, period_s: float) -> float:
        """Return how often it happens for each transaction."""
        return period_s / self.period_s if self.period_s else 1.0


def role(result: RunResult, kind: str) -> str:
    """Return one of the entries by which a product's sweep marks its runs; empty without it."""
    return str(result.run.info.provenance.get(kind, ""))


def mark(result: RunResult) -> str:
    """Return what `OF` holds in the runs that follow this one up."""
    return role(result, "sweep")


def extras_of(result: RunResult, day: Day, event_runs: Sequence[RunResult]) -> Iterator[Extra]:
    """Yield what a day adds to a run."""
    for event in day.events:
        if not event.settings:
            charge_c = event.current_a * event.duration_s
            yield Extra(event.name, charge_c, event.duration_s, event.period_s, is_stated=True)
        elif (run := _event_run(result, event, event_runs)) and "charge_c" in run.stats:
            charge_c, time_s = run.stats["charge_c"].mean, run.stats["time_s"].mean
            connects = event.is_elsewhere or not event.settings.get("keep_alive", True)
            yield Extra(event.name, charge_c, time_s, event.period_s, result=run, connects=connects)
        else:
            yield Extra(event.name, None)
    joining = [phase for phase in result.phases if phase.name in _JOINING and phase.charge_c]
    if joining and day.failures:
        # A failing attempt has the radio on throughout, as the busiest part of a good one has.
        current_a = max((phase.charge_c or 0.0) / phase.time_s for phase in joining)
        failing_s = day.failures * day.attempt_s
        yield Extra(FAILED_JOINS, current_a * failing_s, failing_s)


def _event_run(result: RunResult, event: Event, runs: Sequence[RunResult]) -> RunResult | None:
    """A run with a change has the event of the setup that it changes, unless it has its own."""
    by_owner = {role(run, OF): run for run in runs if role(run, EVENT) == event.key}
    return by_owner.get(mark(result)) or by_owner.get(role(result, OF))
