"""The lines that a device has printed on its serial port during a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import ClassVar, Literal
from weakref import WeakKeyDictionary

from cipherwatt.model.attachments import Attachment, Attachments

MOST_LINES, MOST_BYTES = 100_000, 8_000_000
"""Of one run."""
LONGEST_LINE = 1000
"""In characters."""
LogUse = Literal["ignore", "show", "store"]
"""A log that is only shown stays in memory."""


@dataclass(frozen=True)
class LogLine(Attachment):
    """One line, without colour codes and without the secrets that `guard` knows."""

    list_name: ClassVar[str] = "device_log"
    time_s: float
    """When its first byte was sent."""
    text: str
    level: str = ""
    """"error", "warning", or empty."""


_held: WeakKeyDictionary[Attachments, tuple[LogLine, ...]] = WeakKeyDictionary()
"""Apart from the runs, so that no copy or export of a run can take these lines along."""


def hold(run: Attachments, lines: Sequence[LogLine]) -> None:
    """Add lines that must not be stored. They stay in memory for as long as their run does."""
    _held[run] = (*held(run), *lines)


def held(run: Attachments) -> tuple[LogLine, ...]:
    """Return the lines that are only in memory."""
    return _held.get(run, ())


def lines_of(run: Attachments) -> list[LogLine]:
    """Return all of a run's lines in order of time, stored or not."""
    return sorted((*run.of(LogLine), *held(run)), key=attrgetter("time_s"))
