"""Sockets whose every wait can be stopped."""

import errno
import os
import select
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from cipherwatt_plugins.workloads.stream import POLL_S

Address = tuple[str, int]
Watch = Callable[[], None]

_UNDER_WAY = {0, errno.EINPROGRESS, errno.EWOULDBLOCK}


def _resolve(address: Address, kind: int, watch: Watch) -> list[Any]:
    # A name lookup cannot be interrupted, so it is left behind in a thread on Stop.
    found: Future[list[Any]] = Future()

    def look_up() -> None:
        try:
            found.set_result(socket.getaddrinfo(*address, type=kind))
        except OSError as error:
            found.set_exception(error)
        except UnicodeError:
            found.set_exception(OSError("not a valid host name"))

    threading.Thread(target=look_up, name="name lookup", daemon=True).start()
    while not wait([found], POLL_S).done:
        watch()
    return sorted(found.result(), key=lambda entry: entry[0] != socket.AF_INET)


def resolve(address: Address, watch: Watch) -> Address:
    """Return the numeric form of `address`, IPv4 where there is a choice, or raise `OSError`."""
    return str(_resolve(address, socket.SOCK_STREAM, watch)[0][4][0]), address[1]


def dial(address: Address, timeout_s: float, watch: Watch, datagram: bool = False) -> socket.socket:
    """Connect to a numeric address, or raise `OSError`."""
    kind = socket.SOCK_DGRAM if datagram else socket.SOCK_STREAM
    sock = socket.socket(_family(address[0]), kind)
    try:
        sock.setblocking(False)
        deadline = time.monotonic() + timeout_s
        code = sock.connect_ex(address)
        if code in _UNDER_WAY:
            while not any(select.select([], [sock], [sock], POLL_S)):
                watch()
                if time.monotonic() > deadline:
                    raise TimeoutError(errno.ETIMEDOUT, "no answer")
            code = sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        if code:
            raise OSError(code, os.strerror(code))
    except BaseException:
        sock.close()
        raise
    return sock


def facing(address: str) -> str:
    """Return this computer's address on the interface that leads to `address`. Sends nothing."""
    with socket.socket(_family(address), socket.SOCK_DGRAM) as probe:
        probe.connect((address, 9))
        return str(probe.getsockname()[0])


def _family(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


class Listener:
    """Takes connections on one address; with `peer`, from that address alone."""

    def __init__(self, address: Address, peer: str = "", datagram: bool = False) -> None:
        self._peer = peer
        self._datagram = datagram
        if datagram:
            self._socket = socket.socket(_family(address[0]), socket.SOCK_DGRAM)
            self._socket.bind(address)
        else:
            self._socket = socket.create_server(address, family=_family(address[0]))
        self._socket.setblocking(False)
        self.address: Address = self._socket.getsockname()[:2]

    def accept(self, watch: Watch) -> socket.socket:
        """Wait for a connection. A datagram listener hands itself over, and is spent."""
        while True:
            if not select.select([self._socket], [], [], POLL_S)[0]:
                watch()
            elif connected := self._take():
                return connected
            else:
                watch()

    def _take(self) -> socket.socket | None:
        try:
            if self._datagram:
                origin = self._socket.recvfrom(65536, socket.MSG_PEEK)[1]
                if self._peer in ("", origin[0]):
                    self._socket.connect(origin)
                    return self._socket
                self._socket.recv(65536)
                return None
            connected, origin = self._socket.accept()
        except (BlockingIOError, ConnectionError):
            return None
        if self._peer in ("", origin[0]):
            return connected
        connected.close()
        return None

    def close(self) -> None:
        """Stop listening."""
        self._socket.close()
