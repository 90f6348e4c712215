"""What a workload yields for each transaction."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace
from typing import Protocol

from cipherwatt.model.attachments import Detail
from cipherwatt.model.errors import CipherWattError
from cipherwatt.model.events import Counters, Phase
from cipherwatt.model.settings import Values
from cipherwatt.model.setup import Security


@dataclass(frozen=True)
class Outcome:
    """One transaction as the board and the host saw it, before it is put on the meter's clock."""

    host_start_s: float
    """On `time.perf_counter`: a moment at or just before the start."""
    host_end_s: float
    """On `time.perf_counter`: a moment at or just after the end."""
    duration_s: float | None = None
    """By the board's own clock, if it keeps one."""
    error: str = ""
    phases: tuple[Phase, ...] = ()
    """In seconds from the transaction's start."""
    counters: Counters = field(default_factory=Counters)
    negotiated: Values = field(default_factory=dict)
    warning: str = ""
    """What a reader of the run's figures must know. It is stored with the run, once."""
    lead_s: float = 0.0
    """How much of `duration_s` had passed when the marker rose: a boot comes before any code."""
    unprompted: bool = False
    """The device chose when to raise its marker, so its pulse is sought by the host's times."""
    security: Security | None = None
    """The level of the chain that was verified, where the setup alone does not tell."""
    failure: CipherWattError | None = field(default=None, compare=False)
    """The code, cause and fix behind `error`. `failed` sets both."""
    details: tuple[Detail, ...] = field(default=(), compare=False, repr=False)
    """Its messages, and whatever else a run keeps of its first transactions."""

    def failed(self, failure: CipherWattError) -> "Outcome":
        """Return this outcome with an error."""
        return replace(self, error=str(failure), failure=failure)


Transactions = Generator[Outcome | None, None, None]
"""None once all is ready, then one outcome for each `next`."""


class PhaseLog(Protocol):
    """The transactions that a device reports of its own accord."""

    def take(self) -> list[Outcome]:
        """Return those since the last call, without waiting. A lost one has no `duration_s`."""


LogListener = Callable[[bytes | None, float], None]
"""Takes what a read has brought and its `time.perf_counter`. None means that the port is away."""


class SerialLog(Protocol):
    """All that a device prints."""

    baud: int

    def listen(self, listener: LogListener | None) -> None:
        """Pass on each read, even an empty one, from the start of the next line. None ends that."""
