"""Serves a device's MQTT connections on threads, so that it is answered between transactions."""

import select
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from cipherwatt.plugin import Job, Outcome, Stopped, TransactionError, Values
from cipherwatt_plugins.net.broker import LEFT_EARLY, Broker
from cipherwatt_plugins.net.keep_alive import RECONNECTED
from cipherwatt_plugins.net.network import Listener
from cipherwatt_plugins.net.stream import POLL_S, Stream
from cipherwatt_plugins.workloads.external.timing import PhaseTimer, TimedStream, silent, with_fix

if TYPE_CHECKING:
    from cipherwatt_plugins.net.tls.endpoint import TlsEndpoint

_SEEN_LATE = (
    "The broker sees a message only once it has been sent. Without a marker wire, its time and "
    "energy leave out the device's work on it."
)
_STAYS = TransactionError(
    "The device stays connected, so there is no new connection.", "Turn keep_alive on."
)
_TRUST = "The device refused the broker's certificate. The device must trust its CA"
_TRUST_AND_NAME = f"{_TRUST}. It must also connect by a name or address in the certificate."
_FIXES_BY_CODE = {
    "certificate-untrusted": "Set ca to the CA that signed the device's certificate.",
    "handshake-closed": "Check that the device trusts the CA of the broker's certificate.",
}
_FIXES_BY_REASON = {
    "did not return a certificate": "Install a certificate on the device, or leave ca empty.",
    "unknown ca": f"{_TRUST}.",
    "certificate expired": "Check the device's clock. It sees the certificate as expired.",
    "alert bad certificate": _TRUST_AND_NAME,
    "alert certificate unknown": _TRUST_AND_NAME,
    "no shared": "Choose a suite, group and broker key that the device supports.",
    "unsupported protocol": "Choose a suite of a TLS version that the device supports.",
    "wrong version number": "The device does not use TLS. Turn TLS on there, or choose suite none.",
}


class _Connection(threading.Thread):
    """One connection. It is served until the device leaves, or `is_over` is set."""

    def __init__(
        self, server: "DeviceBroker", accepted: socket.socket, earlier: "_Connection | None"
    ) -> None:
        super().__init__(name="broker", daemon=True)
        self.is_over = self.has_reported = self.stays_connected = False
        self.has_published: bool = earlier is not None and earlier.has_published
        """On this connection or any before it."""
        self._server, self._earlier = server, earlier
        self._timer = PhaseTimer(server.shows_handshake)
        self._socket = accepted
        self._stream: Stream = TimedStream(accepted, self._watch, self._timer)
        self._broker: Broker | None = None
        self._negotiated: Values = {}

    def run(self) -> None:
        try:
            self._serve_and_report()
        except Exception as error:
            self._server.outcomes.put(error)
        finally:
            with suppress(TransactionError):
                self._stream.close()
            self._await_earlier()

    def _serve_and_report(self) -> None:
        error = TransactionError(LEFT_EARLY, code="closed-early")
        try:
            self._serve(self._handshake())
        except TransactionError as failure:
            error = with_fix(failure, _FIXES_BY_CODE, _FIXES_BY_REASON)
        if self._broker is not None and self._broker.published:
            self._report_connection(self._broker)
        else:
            self._report(self._timer.outcome(time.perf_counter(), error, {}))

    def _handshake(self) -> Broker:
        while not select.select([self._socket], [], [], POLL_S)[0]:
            self._watch()
        self._timer.end("connect")
        if self._server.endpoint is not None:
            self._stream = secured = self._server.endpoint.secure(self._stream)
            self._negotiated = secured.negotiated
            self._timer.end("handshake")
        self._broker = Broker(self._stream)
        return self._broker

    def _serve(self, broker: Broker) -> None:
        counted, starts_s = 0, list[float]()
        while broker.step():
            if broker.published > counted:
                counted = broker.published
                self.stays_connected = self.has_reported
                if self._server.quiet_s is None:
                    starts_s.append(broker.published_s)
            if starts_s and broker.is_settled:
                for start_s in starts_s:
                    self._report_message(start_s, broker.worked_s)
                starts_s.clear()
            self._notice_sleep()

    def _watch(self) -> None:
        if self.is_over:
            raise TransactionError(
                "The device connected again before it had published a message.", code="closed-early"
            )
        self._notice_sleep()
        now_s = time.perf_counter()
        if not self.has_reported and now_s - self._timer.start_s > self._server.timeout_s:
            self._report(self._timer.outcome(now_s, silent(), {}))
            raise silent()

    def _notice_sleep(self) -> None:
        broker, quiet_s = self._broker, self._server.quiet_s
        if broker and broker.published and quiet_s:
            heard_s = max(broker.worked_s, broker.published_s)
            if time.perf_counter() - heard_s > quiet_s:
                self._report_connection(broker)

    def _report_connection(self, broker: Broker) -> None:
        if self._server.quiet_s is not None:
            self._report(self._timer.outcome(broker.worked_s, None, self._negotiated))

    def _report_message(self, start_s: float, end_s: float) -> None:
        self._await_earlier()
        is_again = self.has_published and not self.has_reported
        self.has_published = self.has_reported = True
        outcome = Outcome(
            start_s, end_s, negotiated=self._negotiated, warning=_SEEN_LATE, unprompted=True
        )
        outcome = self._timer.detailed(outcome)
        self._server.outcomes.put(outcome.failed(RECONNECTED) if is_again else outcome)

    def _report(self, outcome: Outcome) -> None:
        if not self.has_reported:
            self.has_reported = True
            self._await_earlier()
            self._server.outcomes.put(outcome)

    def _await_earlier(self) -> None:
        earlier, self._earlier = self._earlier, None
        if earlier is not None:
            earlier.join()
            self.has_published |= earlier.has_published


@dataclass
class DeviceBroker:
    """Takes one device at a time: a new connection ends the one before.

    Each connection is a transaction, which ends with its last packet once the device has left or
    been silent for `quiet_s`. Without `quiet_s`, each message is one.
    """

    listener: Listener
    endpoint: "TlsEndpoint | None"
    timeout_s: float
    quiet_s: float | None
    shows_handshake: bool = False

    def __post_init__(self) -> None:
        self.outcomes: SimpleQueue[Outcome | Exception] = SimpleQueue()
        self._own = Job()
        self._connection: _Connection | None = None
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def next(self, job: Job) -> Outcome:
        """Wait for the next transaction, which may have ended already."""
        start_s = time.perf_counter()
        while True:
            job.check()
            with suppress(Empty):
                found = self.outcomes.get(timeout=POLL_S)
                if isinstance(found, Exception):
                    raise found
                return found
            last, now_s = self._connection, time.perf_counter()
            current = last if last is not None and last.is_alive() else None
            is_busy = current is not None and not current.has_reported
            if now_s - start_s > self.timeout_s and not is_busy:
                stays = current is not None and current.stays_connected and self.quiet_s
                failure = _STAYS if stays else silent()
                return Outcome(start_s, now_s, unprompted=True).failed(failure)

    def close(self) -> None:
        """End the connection, and take no more."""
        self._own.stop()
        self._thread.join()
        if self._connection is not None:
            self._connection.is_over = True
            self._connection.join()

    def _accept(self) -> None:
        try:
            while True:
                self._own.check()
                accepted, earlier = self.listener.accept(self._own.check), self._connection
                if earlier is not None:
                    earlier.is_over = True
                connection = _Connection(self, accepted, earlier)
                connection.start()
                self._connection = connection
        except Stopped:
            pass
        except OSError as error:
            self.outcomes.put(error)
