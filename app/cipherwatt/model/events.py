"""What happened on a run's timeline: transactions, their phases, takes and marks."""

from dataclasses import dataclass, field
from typing import Any, Literal

Alignment = Literal["marker", "host clock", "board clock", "detected"]


@dataclass(frozen=True)
class Phase:
    """A named part of a transaction. A name may occur more than once in one transaction."""

    name: str
    start_s: float
    end_s: float
    waiting: bool = False
    """The board was waiting for the link or the host, not computing."""


def metric(title: str, unit: str, help: str, **traits: bool) -> Any:
    """Declare a field of `Counters` as a metric. `analysis.metrics.Metric` explains the traits."""
    return field(default=None, metadata={"title": title, "unit": unit, "help": help, **traits})


@dataclass(frozen=True)
class Counters:
    """What the board counted during one transaction. None where it cannot tell.

    Each field is a column of the session file. One that is declared with `metric` also appears in
    statistics, JSON, tables and charts. Add new fields at the end, and never rename one.
    """

    operations: int = 1
    """How often a short operation was looped. Results divide time and energy by this."""
    compute_s: float | None = metric(
        "Computing time", "s", "Time spent computing.", per_operation=True, detail=True
    )
    wait_s: float | None = metric(
        "Waiting time", "s", "Time spent waiting for the link.", per_operation=True, detail=True
    )
    cycles: int | None = metric("Cycles", "", "CPU clock cycles.", per_operation=True, detail=True)
    bytes_sent: int | None = None
    bytes_received: int | None = None
    heap_peak_bytes: int | None = metric("Heap peak", "B", "The highest heap usage.", exact=True)
    stack_peak_bytes: int | None = metric(
        "Stack peak", "B", "The highest stack usage.", exact=True, detail=True
    )
    cpu_share: float | None = metric("CPU share", "%", "CPU time over elapsed time.", detail=True)
    round_trips: int | None = metric(
        "Round trips", "", "Waits for a reply, with TCP's open and close.", exact=True, detail=True
    )
    packets_sent: int | None = metric("Packets sent", "", "IP packets.", exact=True, detail=True)
    packets_received: int | None = metric(
        "Packets received", "", "IP packets.", exact=True, detail=True
    )
    ip_bytes_sent: int | None = metric(
        "IP bytes sent", "B", "Includes headers and retransmissions.", exact=True, detail=True
    )
    ip_bytes_received: int | None = metric(
        "IP bytes received", "B", "Includes headers and retransmissions.", exact=True, detail=True
    )
    sleep_s: float | None = None
    """How long the board slept, without any other activity, before the transaction."""


@dataclass(frozen=True)
class Transaction:
    """One request, message or operation. All times are on the run's timeline."""

    start_s: float
    end_s: float
    error: str = ""
    """Why it failed. A failed transaction is stored, and left out of statistics."""
    warmup: bool = False
    """A warm-up is stored, and left out of statistics and counts."""
    phases: tuple[Phase, ...] = ()
    counters: Counters = field(default_factory=Counters)
    alignment: Alignment = "marker"
    uncertainty_s: float = 0.0
    """How far the start may be from its true place among the samples."""

    @property
    def ok(self) -> bool:
        """Whether it succeeded."""
        return not self.error


@dataclass(frozen=True)
class Take:
    """An unbroken stretch of recording: idle, some transactions, idle again.

    A sweep that interleaves setups gives each run several takes, with a pause between them.
    """

    start_s: float
    end_s: float
    started_utc: str


@dataclass(frozen=True)
class Mark:
    """A named moment on a run's timeline."""

    time_s: float
    text: str


@dataclass(frozen=True)
class Range:
    """A named stretch of a run's timeline, which the user measures."""

    start_s: float
    end_s: float
    name: str
