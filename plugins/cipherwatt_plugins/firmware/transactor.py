"""Runs transactions on a board that speaks the firmware protocol, and reads its reports."""

import ipaddress
import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

from cipherwatt.plugin import (
    Board,
    CipherWattError,
    Counters,
    DeviceError,
    InputError,
    Job,
    Outcome,
    Phase,
    TransactionError,
    Value,
    Values,
)
from cipherwatt_plugins.crypto.suites import suite_numbered
from cipherwatt_plugins.firmware.board_errors import NOISE_FIX, explain
from cipherwatt_plugins.firmware.datagrams import SimulatedDatagrams
from cipherwatt_plugins.firmware.declaration import Given
from cipherwatt_plugins.firmware.link import ANSWER_S, BUSY_S, Link, Refused, Reply
from cipherwatt_plugins.firmware.network import Network
from cipherwatt_plugins.firmware.results import COUNTER_RESULTS
from cipherwatt_plugins.firmware.wire_stream import SimulatedStream, WireStream
from cipherwatt_plugins.net import network
from cipherwatt_plugins.net.delays import DelayedStream, Delays
from cipherwatt_plugins.net.stream import SocketStream, Stream, socket_errors

if TYPE_CHECKING:
    from cipherwatt_plugins.net.dissection.tap import Tap

Talk = Callable[[], Values]
"""The host's part in one transaction. It returns what was negotiated."""

_WAITING = ("send", "wait", "join", "address", "sntp", "dns", "connect")
_DIAL_S = 10.0
_ERROR_REPORT_S = 0.5
_REHEARSAL_SLEEP_S = 0.05
_WAKING_S = 30.0
_USUAL_MHZ = 160
_EMULATION_FACTOR = 10
_MOST_TRAFFIC_BYTES = 256 << 10
_SLOWEST_BYTES_PER_S = 5000
"""A poor Wi-Fi link, or one that loses a fifth of its packets."""
_NOISE = ("A frame was damaged on the board's serial line.", NOISE_FIX)
_NONE_IF_ZERO = ("bytes_sent", "bytes_received", "round_trips")
"""A workload without a connection reports these as 0."""


@runtime_checkable
class Linked(Protocol):
    """What a transaction uses of a `FirmwareBoard`."""

    network: Network
    element_key: bytes
    clock_mhz: int

    @property
    def link(self) -> Link:
        """The link of an open board."""


class Transactor:
    """One workload on a prepared board. Leaving it ends whatever the board is doing."""

    def __init__(self, board: Board, job: Job) -> None:
        if not isinstance(board, Linked):
            raise InputError(
                f"{board.profile.title} does not run CipherWatt's firmware.",
                "Choose another workload.",
            )
        self.element_key = board.element_key
        self.link, self.job = board.link, job
        self.network = board.network
        self.silence_s = _silence_limit_s(board)
        self.report = self.link.reply
        """What the board said of the last transaction."""
        self.tap: Tap | None = None
        """What listens to the latest connection."""
        self._longest_s = 0.0
        self._is_noisy = False
        self._listener: network.Listener | None = None
        self._port = self._sleep_ms = 0
        self._datagram = self._board_dials = False
        self._ended_s: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._listener is not None:
            self._listener.close()
        if not self.link.reply.done:
            with suppress(CipherWattError):
                self.link.begin("X")

    def load(self, settings: Mapping[str, Given]) -> None:
        """Send a workload's settings, and have the board get ready."""
        if self.network.address:  # On Wi-Fi, the serial line is silent during the transfer.
            size = int(settings.get("payload_bytes", 0))
            self.silence_s += size / _SLOWEST_BYTES_PER_S + self.network.path.passage_s(2 * size)
        try:
            self.link.set({**settings, **self.network.workload_settings()}, self.job)
            self._port = self.link.command("P", self.job, silence_s=BUSY_S).number("port") or 0
        except Refused as refusal:
            raise InputError(refusal.cause, refusal.fix, code=refusal.code) from refusal

    def listen(self, datagram: bool = False) -> dict[str, Given]:
        """Get ready for the board to connect, and return the settings that tell it where."""
        self._datagram, self._board_dials = datagram, True
        if not self.network.address:
            return {}
        cause = f"This computer has no route to the board at {self.network.address}"
        with socket_errors(InputError, cause, "Join the same network."):
            place = (network.facing(self.network.address), 0)
            self._listener = network.Listener(place, self.network.address, datagram)
        return peer_settings(self._listener.address)

    def connection(self) -> Stream:
        """Return the host's end of the connection that the board opens or awaits."""
        path, stream = self.network.path, self._stream()
        stream.tap = self.tap
        if self.network.simulated or path.is_ideal:
            return stream
        delayed = DelayedStream(stream, self._delays(self._board_dials or self.network.wifi))
        delayed.tap = self.tap  # Only so that TLS finds it. The inner stream notes the bytes.
        return delayed

    def _delays(self, handshake: bool) -> Delays:
        delays = Delays(self.network.path, self._datagram, handshake)
        if self.tap is not None:
            self.tap.opens_late = delays.opens_late
        return delays

    def _stream(self) -> Stream:
        if not self.network.simulated:
            return self._socket_stream() if self.network.address else WireStream(self)
        # On Wi-Fi the bench makes the delays itself.
        path = self.network.path
        delays = None if self.network.wifi else self._delays(self._board_dials)
        if self._datagram:
            return SimulatedDatagrams(self, delays, path)
        return SimulatedStream(self, delays)

    def _socket_stream(self) -> Stream:
        if self._listener is not None:
            return SocketStream(self._listener.accept(self.watch), self.watch)
        cause = f"The board at {self.network.address} cannot be reached"
        fix = "Check for a firewall, or client isolation on the network."
        with socket_errors(TransactionError, cause, fix):
            dialled = network.dial((self.network.address, self._port), _DIAL_S, self.watch)
        return SocketStream(dialled, self.watch)

    def watch(self) -> None:
        """Raise on Stop, or if there is no reason to wait for the board any longer."""
        self.job.check()
        self.link.pump(0)
        reply, now_s = self.link.reply, time.monotonic()
        if reply.damaged:
            raise TransactionError(*_NOISE, code="line-noise")
        if now_s - self.link.heard_s > self.silence_s:
            if self._is_noisy:  # The noise has swallowed a whole command.
                raise TransactionError(*_NOISE, code="line-noise")
            raise TransactionError(
                "The board has stopped answering.", "Reset it, and run again.", code="board-silent"
            )
        # A board that only finds its RAM too small keeps its connection, so its data must be read.
        if reply.done and not reply.events:
            # On Wi-Fi the board's last packets may come after its report.
            self._ended_s = self._ended_s or now_s
            if reply.error or now_s - self._ended_s > _DIAL_S:
                raise TransactionError(
                    "The board ended the transaction early.", "Run again.", code="closed-early"
                )

    def transact(self, talk: Talk = dict, quiet: bool = False) -> Outcome:
        """Do one transaction. With `quiet` the marker pin stays low."""
        sleep_s = min(self.network.sleep_s, _REHEARSAL_SLEEP_S if quiet else math.inf)
        sleep_ms = round(1000 * (sleep_s + (0.0 if quiet else self.network.stagger_s())))
        if sleep_ms != self._sleep_ms:
            self.link.set({"sleep_ms": sleep_ms}, self.job)
            self._sleep_ms = sleep_ms
        start_s = time.perf_counter()
        host_error: TransactionError | None = None
        negotiated: Values = {}
        with self.link.watching_for_reset(self.job):
            self.report, self._ended_s = self.link.begin("R", b"quiet" if quiet else b""), None
            try:
                self._await_waking()
                negotiated = talk()
                self.link.finish(self.job, self.silence_s)
            except TransactionError as error:
                host_error = error
                self._abort()
        if self.report.woke_s is not None:
            start_s = self.report.woke_s - (self.report.number("lead_us") or 0) / 1e6
        # Writing the report takes the board a moment, which is not part of the transaction.
        end_s = self.report.began_s or time.perf_counter()
        outcome = Outcome(start_s, end_s)
        if self.report.damaged:
            return outcome.failed(TransactionError(*_NOISE, code="line-noise"))
        outcome = _with_report(outcome, self.report, negotiated, sleep_s)
        if self.tap is not None:
            outcome = self.tap.by_board(outcome)
        if failure := _failure(self.report, host_error, negotiated):
            return outcome.failed(failure)
        self._longest_s = max(self._longest_s, end_s - start_s)
        return outcome

    def rehearse(self, talk: Talk = dict) -> Outcome:
        """Do a transaction that is not measured and must succeed."""
        outcome = self.transact(talk, quiet=True)
        if failure := outcome.failure:
            cause = f"The setup does not work on this board. {failure.cause}"
            raise InputError(cause, failure.fix, code=failure.code)
        return outcome

    def _await_waking(self) -> None:
        # The timer of a sleeping chip may be off by some percent.
        limit_s = self._sleep_ms / 1000 * 1.1 + _WAKING_S
        while self._sleep_ms and self.report.woke_s is None and not self.report.done:
            self.job.check()
            self.link.pump()
            if time.monotonic() - self.link.heard_s > limit_s:
                raise DeviceError(
                    "The board has not woken from its sleep.",
                    "Reset it, and run again.",
                    code="board-silent",
                )

    def _abort(self) -> None:
        """Give the board time to report its own error, then make sure that it has ended."""
        end_s = time.monotonic() + _ERROR_REPORT_S
        while not self.report.done and time.monotonic() < end_s:
            self.job.check()
            self.link.pump()
        self._is_noisy |= self.report.damaged
        if self._is_noisy and self._longest_s:
            # Noise can swallow a whole command, so silence need not mean work any more.
            self.silence_s = min(self.silence_s, ANSWER_S + 10 * self._longest_s)
        self.link.begin("X").damaged = self._is_noisy
        self.link.finish(self.job, 30.0)


def _silence_limit_s(board: Linked) -> float:
    """Return how long a board may be silent: longer on a slow clock, an emulator or a slow link."""
    busy_s = BUSY_S * max(_USUAL_MHZ / (board.clock_mhz or _USUAL_MHZ), 1)
    if board.network.simulated:
        busy_s *= _EMULATION_FACTOR
    return busy_s + board.network.path.passage_s(_MOST_TRAFFIC_BYTES)


def peer_settings(address: network.Address) -> dict[str, Given]:
    """Return the settings that send a board on Wi-Fi to a numeric address."""
    return {"address": ipaddress.ip_address(address[0]).packed, "port": address[1]}


def _failure(
    report: Reply, host_error: TransactionError | None, negotiated: Values
) -> TransactionError | None:
    """Return what went wrong. The board's error comes first, unless the host's has caused it."""
    if report.error and not (host_error and report.error_code in ("stopped", "closed")):
        error = explain(report.error, report.info, TransactionError)
        if host_error and report.error_code == "tls":
            cause = f"{error.cause} {host_error.cause}"
            return TransactionError(cause, host_error.fix, code=error.code)
        return error
    resumed = report.number("resumed")
    if host_error is None and resumed is not None and resumed != negotiated.get("resumed", resumed):
        cause = "The board and the host disagree about whether the session was resumed."
        return TransactionError(cause, "Send us a problem report.", code="wrong-result")
    return host_error


def _counters(report: Reply, duration_us: int, sleep_s: float) -> Counters:
    """Fill each counter from the result of its name, and work out those that have none."""
    values: dict[str, Any] = {"wait_s": 0.0}
    for result, name in COUNTER_RESULTS.items():
        number = report.number(result)
        if number is not None and (number or name not in _NONE_IF_ZERO):
            values[name] = number if result == name else number / 1e6
    values["compute_s"] = (duration_us - (report.number("wait_us") or 0)) / 1e6
    if (cpu_us := report.number("cpu_us")) is not None:
        values["cpu_share"] = cpu_us / max(duration_us, 1)
    if "sleep_s" in values:  # The stagger is not pure rest.
        values["sleep_s"] = min(values["sleep_s"], sleep_s)
    return Counters(**values)


def _with_report(seen: Outcome, report: Reply, negotiated: Values, sleep_s: float) -> Outcome:
    if (duration_us := report.number("duration_us")) is None:
        return seen
    starts = [entry.rpartition(",") for entry in report.text("phases").split(";") if entry]
    edges = [int(start) / 1e6 for _, _, start in starts] + [duration_us / 1e6]
    phases = tuple(
        Phase(name, edges[index], edges[index + 1], name in _WAITING)
        for index, (name, _, _) in enumerate(starts)
    )
    settled: dict[str, Value] = {}
    if suite := report.number("suite"):
        settled = {"version": report.text("version"), "suite": suite_numbered(suite)}
        settled["resumed"] = bool(report.number("resumed"))
    return replace(
        seen,
        duration_s=duration_us / 1e6,
        lead_s=(report.number("lead_us") or 0) / 1e6,
        phases=phases,
        counters=_counters(report, duration_us, sleep_s),
        negotiated={**settled, **negotiated},
    )
