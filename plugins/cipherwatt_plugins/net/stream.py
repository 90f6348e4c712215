"""A connection as the workloads see it, whatever carries it."""

import select
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from cipherwatt.plugin import CipherWattError, Direction, TransactionError

POLL_S = 0.05
"""The longest time between two checks of Stop and of the board."""
_BUSY_WATCH_S = 0.2
"""A peer that never pauses must not hide Stop or a deadline either."""


class Observer(Protocol):
    """What a stream uses of a `Tap`."""

    secrets: dict[str, bytes] | None

    def add(self, direction: Direction, data: bytes) -> None:
        """Note what the board has sent, or is given."""


class Stream(ABC):
    """Bytes in both directions. Where datagrams carry it, one call moves one datagram."""

    tap: Observer | None = None
    """What listens to it, if the board is at its other end."""

    def _note(self, direction: Direction, data: bytes) -> None:
        if self.tap is not None:
            self.tap.add(direction, data)

    @abstractmethod
    def send(self, data: bytes) -> None:
        """Send all of `data`."""

    @abstractmethod
    def poll(self, wait_s: float) -> bytes | None:
        """Return what has come within `wait_s`, else None; empty once the peer has closed.

        Raises when Stop is pressed, or when the peer is lost or has been silent for too long.
        """

    @abstractmethod
    def close(self) -> None:
        """End the connection. Harmless when it has ended."""

    def flush(self) -> None:  # noqa: B027
        """Make sure that all sent data reaches the peer, even without another `poll`."""

    def receive(self) -> bytes:
        """Wait for what comes next; empty once the peer has closed."""
        while (data := self.poll(POLL_S)) is None:
            pass
        return data


class SocketStream(Stream):
    """A connected TCP or UDP socket. `watch` is called now and then, and may raise."""

    def __init__(self, connected: socket.socket, watch: Callable[[], None]) -> None:
        self._socket = connected
        self._watch = watch
        self.heard_s = time.perf_counter()
        """When something last came."""
        self._watched_s = self.heard_s
        # Otherwise 40 ms of delayed acknowledgement would count as a cost of the cipher.
        with suppress(OSError):  # UDP has no such option, nor has a broken connection on macOS.
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connected.setblocking(False)

    def send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[self._socket.send(rest) :]
            except BlockingIOError:
                select.select([], [self._socket], [], POLL_S)
                self._watch()
            except OSError as error:
                cause = f"The connection was lost ({reason(error)})."
                raise TransactionError(cause, code="connection-lost") from error
        self._note("received", data)

    def poll(self, wait_s: float) -> bytes | None:
        readable = select.select([self._socket], [], [], wait_s)[0]
        if not readable or self.heard_s - self._watched_s > _BUSY_WATCH_S:
            self._watched_s = time.perf_counter()
            self._watch()
        if not readable:
            return None
        try:
            data = self._socket.recv(65536)
        except BlockingIOError:
            return None
        except OSError:
            return b""
        self.heard_s = time.perf_counter()
        self._note("sent", data)
        return data

    def close(self) -> None:
        self._socket.close()


def reason(error: OSError) -> str:
    """Return the system's message for `error`, without its number."""
    return (error.strerror or str(error)).lower()


@contextmanager
def socket_errors(
    kind: type[CipherWattError], cause: str, fix: str, code: str = "unreachable"
) -> Iterator[None]:
    """Raise an `OSError` as a `kind`, with the system's reason after `cause`."""
    try:
        yield
    except OSError as error:
        raise kind(f"{cause} ({reason(error)}).", fix, code=code) from error


def relay(one: Stream, other: Stream, done: Callable[[], bool] = lambda: False) -> None:
    """Copy both ways until either side closes, or all is quiet and `done` says so."""
    wait_s = 0.0
    while True:
        moved = False
        for source, sink in ((one, other), (other, one)):
            data = source.poll(wait_s)
            if data == b"":
                return
            if data:
                sink.send(data)
                moved = True
        if not moved and done():
            return
        wait_s = 0.0 if moved else 0.001
