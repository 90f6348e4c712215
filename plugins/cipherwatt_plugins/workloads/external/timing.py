"""A transaction's phases: as the host saw them, or as the device's log tells them."""

import math
import socket
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from cipherwatt.plugin import Board, Job, Messages, Outcome, Phase, Setup, TransactionError, Values
from cipherwatt_plugins.net.stream import SocketStream

if TYPE_CHECKING:
    from cipherwatt_plugins.net.dissection.tap import Tap

_UNREPORTED = TransactionError(
    "The device's log has no line for this transaction.",
    "Check the log's port and baud rate, and that the firmware calls cw_phases_finish. "
    "Without the phase library, turn off the connection setting phase_library.",
    code="log-line-missing",
)
_SEEN_HERE = (
    "The phases change where this computer saw them change. On the device that may be one round "
    "trip sooner or later, which took under {:g} ms."
)
_LOG_TIMEOUT_S = 10.0
_BRIEF_S = 1.0


def silent() -> TransactionError:
    """Return the error for a device that has not finished in time."""
    return TransactionError(
        "The device is silent, or does not finish.",
        "Check the device, any firewall, and timeout_s.",
        code="peer-silent",
    )


def with_fix(
    error: TransactionError, by_code: Mapping[str, str], by_reason: Mapping[str, str]
) -> TransactionError:
    """Add a workload's fix: by the error's code, or else by OpenSSL's reason, which has none."""
    fix = by_code.get(error.code, error.fix)
    if not fix and error.code == "tls-failed":
        fix = next((text for reason, text in by_reason.items() if reason in error.cause), "")
    return TransactionError(error.cause, fix, code=error.code)


class PhaseTimer:
    """Notes where each phase ends. What is left of a transaction is its data."""

    def __init__(self, shows_handshake: bool = False) -> None:
        self.shows_handshake = shows_handshake
        self._trip_s, self._caution = math.inf, ""
        self.tap: Tap | None = None
        """What listens to the latest connection."""
        self.restart()

    def restart(self) -> None:
        """Begin a transaction now."""
        self.start_s = time.perf_counter()
        self._ends: list[tuple[str, float]] = []

    def end(self, name: str) -> float:
        """End a phase now, and return how long the transaction has lasted."""
        self._ends.append((name, time.perf_counter() - self.start_s))
        return self._ends[-1][1]

    def note_trip(self, length_s: float) -> None:
        """Note how soon the device answered something, which a round trip cannot exceed."""
        self._trip_s = min(self._trip_s, length_s)

    def outcome(self, end_s: float, error: TransactionError | None, negotiated: Values) -> Outcome:
        """Return the transaction. On a connection that was there already it has no phases."""
        whole = Outcome(self.start_s, end_s, negotiated=negotiated, unprompted=True)
        whole = self.detailed(whole, dict(self._ends).get("connect", 0.0))
        if error:
            return whole.failed(error)
        if not self._ends:
            return whole
        ends = [*self._ends, ("data", max(end_s - self.start_s, self._ends[-1][1]))]
        starts_s = [0.0, *(at_s for _, at_s in ends)]
        phases = (
            Phase(name, start, end) for (name, end), start in zip(ends, starts_s, strict=False)
        )
        return replace(whole, phases=tuple(phases), warning=self._how_exact())

    def detailed(self, outcome: Outcome, connected_s: float = 0.0) -> Outcome:
        """Add the messages that have passed since the last transaction."""
        return self.tap.by_host(outcome, connected_s) if self.tap else outcome

    def _how_exact(self) -> str:
        """The first figure stays, in round numbers, so that a run stores it once."""
        if not self._caution and self._trip_s < math.inf:
            steps = (digit * 10**power for power in range(9) for digit in (1, 2, 5))
            self._caution = _SEEN_HERE.format(next(ms for ms in steps if ms > 1e3 * self._trip_s))
        return self._caution


class TimedStream(SocketStream):
    """Tells `timer` how soon the device answers."""

    def __init__(
        self, connected: socket.socket, watch: Callable[[], None], timer: PhaseTimer
    ) -> None:
        from cipherwatt_plugins.net.dissection.tap import Tap

        super().__init__(connected, watch)
        self.tap = timer.tap = Tap(shows_handshake=timer.shows_handshake)
        self._timer = timer
        self._sent_s: float | None = None
        self._has_answered = False

    def send(self, data: bytes) -> None:
        self._sent_s = self._sent_s or time.perf_counter()
        super().send(data)

    def poll(self, wait_s: float) -> bytes | None:
        data = super().poll(wait_s)
        # Later on, what comes may have been sent before our bytes arrived.
        if data and self._sent_s and not self._has_answered:
            self._has_answered = True
            self._timer.note_trip(self.heard_s - self._sent_s)
        return data


class DeviceLog:
    """Replaces the host's timing with the device's own, if the board has a log.

    `late_s` is how long before the host saw anything the device may have finished.
    """

    def __init__(self, board: Board, setup: Setup, job: Job, late_s: float = 0.0) -> None:
        self._log, self._job, self._late_s = board.phase_log(), job, late_s
        self._timeout_s = min(float(setup.options["timeout_s"]), _LOG_TIMEOUT_S)
        self._reports: deque[Outcome] = deque()

    def merge(self, seen: Outcome) -> Outcome:
        """Wait for the line of a transaction that the host has `seen`."""
        if self._log is None:
            return seen
        reports = self._reports
        until_s = time.perf_counter() + (_BRIEF_S if seen.error else self._timeout_s)
        while True:
            reports += self._log.take()
            while reports and reports[0].host_end_s < seen.host_start_s - self._late_s:
                reports.popleft()
            if reports or time.perf_counter() > until_s:
                break
            self._job.sleep(0.005)
        untimed = replace(seen, phases=(), warning="")
        if not reports or (reports[0].host_start_s > seen.host_end_s + _BRIEF_S):
            return untimed.failed(seen.failure or _UNREPORTED)
        own = reports.popleft()
        shift_s, length_s = seen.host_start_s - own.host_start_s, own.duration_s or 0.0
        details = tuple(
            detail.moved(1.0, shift_s, length_s) if isinstance(detail, Messages) else detail
            for detail in seen.details
        )
        timed = replace(own, negotiated=seen.negotiated, security=seen.security, details=details)
        merged = untimed if own.duration_s is None else timed
        failure = seen.failure or own.failure
        return merged.failed(failure) if failure else merged
