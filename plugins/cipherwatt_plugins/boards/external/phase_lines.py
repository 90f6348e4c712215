"""Finds the phase library's lines in a serial log. `cw_phases.c` describes them."""

import binascii
import itertools
import re
from dataclasses import replace

from cipherwatt.plugin import Outcome, Phase, TransactionError

MOST_LINE_BYTES = 65536
DAMAGED = TransactionError(
    "The transaction's line in the log was damaged or lost.",
    "Check the baud rate, and that no other task prints at the same time.",
    code="log-line-damaged",
)
_BACKWARDS = TransactionError(
    "The transaction's phases run backwards.", "End each transaction within 71 minutes."
)
_START = b"@cw1|"
_LINE = re.compile(
    rb"(@cw1((?:\|\d{1,10}=[^|]*)+)\|(\d{1,10}),(\d{1,10}),(\d{1,10}),(\d{1,10}),([^|]*))\|(\d{1,5})"
)
_ADAPTER_S = 0.016
"""How long a USB adapter may sit on a few bytes: the default of FTDI's latency timer."""
_MOST_LOST = 1000
_BOOT_UNSEEN = (
    "The device restarts for each transaction, and its boot is left out of the figures. Call "
    "cw_phases_boot first."
)
_BOOT_IN_PART = (
    "The phase 'boot' reaches back to the start of the device's clock. What its ROM and boot "
    "loader draw before that is in the plot, and not in the figures."
)


def _text(raw: bytes) -> str:
    """The library cuts a name by bytes, which may split its last character."""
    text = raw.decode(errors="ignore")
    return "".join(char if char.isprintable() else " " for char in text).strip()


class PhaseLines:
    """Takes the log as it arrives. All other output is passed over."""

    def __init__(self, baud: int) -> None:
        self._byte_s = 10 / baud
        self._unread = b""
        self._began: tuple[float, float] | None = None
        """The earliest and latest moment at which the line in `_unread` can have begun."""
        self._next: int | None = None

    def feed(self, data: bytes, now_s: float) -> list[Outcome]:
        """Return the transactions whose lines `data` completes. It arrived at `now_s`."""
        self._unread += data
        found: list[Outcome] = []
        while True:
            if self._began is None:
                if (start := self._unread.find(_START)) < 0:
                    self._unread = self._unread[1 - len(_START) :]
                    return found
                self._unread = self._unread[start:]
                self._began = (now_s - len(self._unread) * self._byte_s - _ADAPTER_S, now_s)
            line, ended, _ = self._unread.partition(b"\n")
            if not ended and len(line) <= MOST_LINE_BYTES:
                return found
            whole = _LINE.match(line[:MOST_LINE_BYTES])
            if whole and binascii.crc_hqx(whole[1], 0) == int(whole[8]):
                found += self._transactions(whole, *self._began)
                self._unread = self._unread[whole.end() :]
            else:
                found.append(Outcome(*self._began, unprompted=True).failed(DAMAGED))
                self._next = None if self._next is None else self._next + 1
                # A reset may have cut it short, so a whole one may follow on the same line.
                self._unread = self._unread[len(_START) :]
            self._began = None

    def _transactions(self, line: re.Match[bytes], from_s: float, to_s: float) -> list[Outcome]:
        duration_s, lead_s, lag_s = (int(us) / 1e6 for us in line.group(3, 4, 5))
        number, why = int(line[6]), _text(line[7])
        changes = [part.partition(b"=") for part in line[2].split(b"|")[1:]]
        edges_s = [*(int(at) / 1e6 for at, _, _ in changes), duration_s]
        spans = list(itertools.pairwise(edges_s))
        timed = Outcome(from_s - lag_s - duration_s, to_s - lag_s, duration_s, unprompted=True)
        if lead_s > duration_s or any(end_s < start_s for start_s, end_s in spans):
            timed = timed.failed(_BACKWARDS)
        else:
            phases = tuple(
                Phase(_text(name) or "unnamed", *span)
                for (_, _, name), span in zip(changes, spans, strict=True)
            )
            timed = replace(timed, phases=phases, lead_s=lead_s)
            if lead_s:
                timed = replace(timed, warning=_BOOT_IN_PART)
            elif self._next == 1 and number == 0:
                timed = replace(timed, warning=_BOOT_UNSEEN)
            if why:
                timed = timed.failed(TransactionError(f"The device reports a failure: {why}."))
        lost = 0 if self._next is None else min(max(number - self._next, 0), _MOST_LOST)
        self._next = number + 1
        at_s = timed.host_start_s
        return [*[Outcome(at_s, at_s, unprompted=True).failed(DAMAGED)] * lost, timed]
