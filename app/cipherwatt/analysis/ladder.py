"""A transaction step by step: its messages, the waits between them, and what each cost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any, Literal

from cipherwatt.analysis.ranges import stats_of
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.transaction import MAX_LOST, MIN_SAMPLES
from cipherwatt.model.events import Phase, Transaction
from cipherwatt.model.messages import Message, Messages
from cipherwatt.model.samples import RangeStats

_LEAST_SHARE = 0.005
"""Of a transaction: time between two messages that is shorter counts for the one before it."""
_ROUNDING_S = 2e-6
_LEAST_WORK = 0.1
"""Of a step: a phase that is shorter is not named."""


@dataclass(frozen=True)
class Step:
    """A message, a round trip's wait, or other work such as joining. Times are the run's."""

    kind: Literal["message", "round trip", "other"]
    name: str
    start_s: float
    end_s: float
    message: Message | None = None
    phases: tuple[tuple[str, float], ...] = ()
    """The phases that take much of it, with their times, the longest first."""
    energy_j: float | None = None
    is_rough: bool = False
    """Whether it has too few samples for more than an estimate of its energy."""

    @property
    def time_s(self) -> float:
        """How long it took."""
        return self.end_s - self.start_s


@dataclass(frozen=True, eq=False)
class Ladder:
    """The steps cover the transaction, so their times and energies add up to its own."""

    result: RunResult
    index: int
    """The transaction's place in the run."""
    steps: tuple[Step, ...]
    note: str

    @property
    def transaction(self) -> Transaction:
        """The transaction that it shows."""
        return self.result.run.transactions[self.index]

    @property
    def messages(self) -> list[Message]:
        """The messages alone."""
        return [step.message for step in self.steps if step.message]

    @property
    def bytes(self) -> int:
        """Sent and received."""
        return sum(message.bytes for message in self.messages)

    @property
    def round_trips(self) -> int:
        """How often the board waited for a reply to its messages."""
        return sum(step.kind == "round trip" for step in self.steps)

    @property
    def peer(self) -> str:
        """What the board talks to. Whoever speaks first is the client."""
        return "Server" if self.messages[0].direction == "sent" else "Client"

    def step_at(self, time_s: float) -> int | None:
        """Return the place of the step that is under way at a moment."""
        places = (n for n, step in enumerate(self.steps) if step.start_s <= time_s < step.end_s)
        return next(places, None)


def ladder_of(result: RunResult, index: int | None = None) -> Ladder | None:
    """Return a transaction's ladder, by default a typical one's. None without stored messages."""
    run = result.run
    kept = {
        detail.transaction: detail
        for detail in run.attachments.of(Messages)
        if detail.messages and 0 <= detail.transaction < len(run.transactions)
    }
    index = _typical(result, kept) if index is None else index
    if index is None or index not in kept:
        return None
    event = run.transactions[index]
    steps = list(_steps(event, kept[index].messages))
    spans = [(step.start_s, step.end_s) for step in steps]
    readings = stats_of(run.trace, spans) if len(run.trace) else [RangeStats()] * len(steps)
    measured = (_measured(*pair, event.phases) for pair in zip(steps, readings, strict=True))
    return Ladder(result, index, tuple(measured), kept[index].note)


def why_no_ladder(result: RunResult, index: int | None = None) -> str:
    """Say why `ladder_of` has returned None."""
    run = result.run
    if index is not None and run.transactions[index].warmup:
        return "A warm-up's messages are not kept. Click on another transaction."
    if index is not None and run.attachments.of(Messages):
        if not run.transactions[index].ok:
            return f"This transaction failed. {run.transactions[index].error}"
        return f"Only a run's first {Messages.most_per_run:,} transactions keep their messages."
    if run.info.status == "recording":
        return "The messages appear when the first transaction has ended."
    if "wire_bytes" in result.stats:
        return "This run was recorded without its messages. Run its setup again."
    return "This run has no messages. Run a workload with a connection, such as HTTPS or MQTT."


def as_json(ladder: Ladder) -> list[dict[str, Any]]:
    """Return the messages with their figures. `start_s` counts from the transaction's start."""
    return [
        {
            "name": step.name,
            "protocol": step.message.protocol,
            "direction": step.message.direction,
            "bytes": step.message.bytes,
            "encrypted": step.message.encrypted,
            "start_s": step.start_s - ladder.transaction.start_s,
            "time_s": step.time_s,
            "energy_j": step.energy_j,
        }
        for step in ladder.steps
        if step.message
    ]


def _typical(result: RunResult, kept: dict[int, Messages]) -> int | None:
    """Of those with the median size, the one nearest to the median time. Else a failed one."""
    counted = [own for own in result.counted if own.index in kept]
    if not counted:
        return min(kept, default=None)
    sizes = {own.index: sum(x.bytes for x in kept[own.index].messages) for own in counted}
    times = {own.index: own.figures["time_s"] for own in counted}
    size, time_s = median(sizes.values()), median(times.values())
    # Of two that are alike, the later has found more cached.
    return min(sizes, key=lambda n: (abs(sizes[n] - size), round(abs(times[n] - time_s), 6), -n))


def _steps(event: Transaction, messages: Sequence[Message]) -> Iterator[Step]:
    least_s = _LEAST_SHARE * (event.end_s - event.start_s)

    def placed(time_s: float, earliest_s: float) -> float:
        return min(max(event.start_s + time_s, earliest_s), event.end_s)

    at_s, awaits_reply, was_early = event.start_s, False, False
    following_s = [*(message.start_s for message in messages[1:]), event.end_s - event.start_s]
    if (first_s := placed(messages[0].start_s, at_s)) - at_s > least_s:
        yield from _other_work(event, at_s, first_s, least_s)
        at_s = first_s
    for message, next_s in zip(messages, following_s, strict=True):
        end_s = placed(message.end_s, at_s)
        until_s = placed(next_s, end_s)
        end_s = end_s if until_s - end_s > least_s else until_s
        if message.direction == "received" and awaits_reply:
            came_s = _reply_came_s(event, at_s, end_s)
            if came_s > at_s or not message.name.startswith("Alert"):
                yield Step("round trip", "Round trip", at_s, came_s)
            at_s = came_s
        yield Step("message", message.name, at_s, end_s, message)
        yield from _other_work(event, end_s, until_s, least_s)
        # The reply to early data left with the server's first flight, and a ticket gets none.
        is_sent = message.direction == "sent"
        was_early = is_sent and (was_early or message.name == "EndOfEarlyData")
        awaits_reply = is_sent and not was_early and message.name != "NewSessionTicket"
        at_s = until_s


def _reply_came_s(event: Transaction, start_s: float, end_s: float) -> float:
    """Return the end of a stretch's first wait, after any retransmission, or else its start."""
    inside = [phase for phase in event.phases if _overlap_s(phase, start_s, end_s) > _ROUNDING_S]
    sends = [place for place, phase in enumerate(inside) if phase.name == "send"]
    waits = [phase for phase in inside[max(sends, default=0) :] if phase.name == "wait"]
    waits = waits or [phase for phase in inside if phase.name == "wait"]
    return min(waits[0].end_s, end_s) if waits else start_s


def _other_work(event: Transaction, start_s: float, end_s: float, least_s: float) -> list[Step]:
    """Return a step for each phase of a stretch. A short phase counts for a neighbour."""
    starts: list[tuple[str, float]] = []
    for phase in event.phases:
        is_long = _overlap_s(phase, start_s, end_s) > least_s
        name = "wait for the network" if phase.name == "wait" else phase.name
        if is_long and not (starts and starts[-1][0] == name):
            starts.append((name, phase.start_s if starts else start_s))
    if end_s > start_s and not starts:
        starts = [("other work", start_s)]
    ends = [*(from_s for _, from_s in starts[1:]), end_s]
    return [Step("other", *own, to_s) for own, to_s in zip(starts, ends, strict=False)]


def _overlap_s(phase: Phase, start_s: float, end_s: float) -> float:
    return max(min(phase.end_s, end_s) - max(phase.start_s, start_s), 0.0)


def _measured(step: Step, stats: RangeStats, phases: Sequence[Phase]) -> Step:
    times: dict[str, float] = {}
    for phase in phases:
        times[phase.name] = times.get(phase.name, 0.0) + _overlap_s(phase, step.start_s, step.end_s)
    long = [pair for pair in times.items() if pair[1] > _LEAST_WORK * step.time_s]
    step = replace(step, phases=tuple(sorted(long, key=lambda pair: -pair[1])))
    if stats.mean_power_w is None or stats.covered_s < (1 - MAX_LOST) * step.time_s:
        return step
    energy_j = stats.mean_power_w * step.time_s
    return replace(step, energy_j=energy_j, is_rough=stats.samples < MIN_SAMPLES)
