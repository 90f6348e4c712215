"""The Wi-Fi library of a virtual board: it answers the calls of `ports/virtual/radio.c`."""

import math
import struct
from collections import deque
from collections.abc import Callable
from dataclasses import astuple

from cipherwatt_plugins.firmware.network_offer import BEACON_S
from cipherwatt_plugins.net.path import SEGMENT_BYTES, TCP_HEADER_BYTES
from cipherwatt_plugins.net.tls.records import ClientFlights, is_handshake
from cipherwatt_plugins.transport.frames import MAX_BODY, Frame
from cipherwatt_plugins.virtual.cpu import Cpu
from cipherwatt_plugins.virtual.joining import NO_LOOKUP, Joining
from cipherwatt_plugins.virtual.radio import Radio
from cipherwatt_plugins.virtual.tcp import Connection, Traffic
from cipherwatt_plugins.virtual.timeline import Timeline
from cipherwatt_plugins.virtual.uart import HOST_TIMEOUT_S, Uart

AGAIN, CLOSED, FAILED = -1, -2, -3
_OPTIONS = struct.Struct("<BB B6x 4s8x c")
_ADDRESS = bytes((192, 0, 2, 2))
_PLACE = bytes((6, 2, 0, 0, 0, 0, 1)) + _ADDRESS + bytes((255, 255, 255, 0, 192, 0, 2, 1))


class Station:
    """The data goes to the host and comes from it at once. Only its times are modelled."""

    def __init__(
        self,
        radio: Radio,
        cpu: Cpu,
        timeline: Timeline,
        uart: Uart,
        compute: Callable[[float], None],
    ) -> None:
        self._radio, self._cpu = radio, cpu
        self._timeline, self._uart, self._compute = timeline, uart, compute
        self.tag = 0
        self.news_s: float | None = None
        """When the last call that said AGAIN will say more; None if only the host can tell."""
        self.runs_timer = False
        """Whether the board's last data was part of a DTLS handshake."""
        self.awaits_host = False
        """Whether the host has been asked for the peer's next write, and has not answered."""
        self._associated_s = self._addressed_s = self._open_s = math.inf
        self._traffic = Traffic()
        self._joining = Joining(radio, uart.host, self._traffic)
        self._lookups: list[tuple[int, float]] | None = None
        self._connection: Connection | None = None
        self._arriving: deque[tuple[float, bytes]] = deque()
        self._closing = self._has_syn = False
        self._flights = ClientFlights()
        self.calls: tuple[Callable[[int, int], int | None], ...] = (
            self._set_options,
            self._start,
            self._status,
            lambda *_: self._timeline.now_s >= self._associated_s,
            lambda address, _: cpu.store(address, _PLACE),
            self._save_power,
            lambda *_: self.stop(),
            self._accept,
            self._connect,
            self._send,
            self._receive,
            self._flush,
            lambda *_: self._close(),
            lambda address, _: cpu.store(address, self._counts()),
        )
        """In the order of the port's `Function`."""

    @property
    def is_on(self) -> bool:
        """Whether the Wi-Fi stack runs."""
        return self._radio.on_from_s < math.inf

    def stop(self) -> None:
        """Switch the radio off."""
        self._radio.stop()
        self._connection = self._lookups = None
        self._associated_s = self._addressed_s = math.inf

    def look_up(self, *_: int) -> int:
        """Return what a client still waits for before it can dial."""
        now_s = self._timeline.now_s
        if self._lookups is None:
            self._lookups = self._joining.look_up(now_s, self._uart.host_delay_s)
        return next((kind for kind, end_s in self._lookups if self._by(end_s)), NO_LOOKUP)

    def _set_options(self, address: int, _: int) -> None:
        dbm, beacons, channel, own, key = _OPTIONS.unpack(self._cpu.memory(address, _OPTIONS.size))
        self._radio.tx_dbm, self._radio.interval_s = dbm, max(beacons, 1) * BEACON_S
        joining = self._joining
        joining.has_channel, joining.has_address = channel > 0, any(own)
        joining.has_key = key != b"\0"

    def _start(self, secured: int, saving: int) -> None:
        self._radio.on_from_s = self._timeline.now_s
        if secured:
            self._compute(self._joining.key_cycles())
        self._associated_s = self._joining.associate(self._timeline.now_s, bool(secured))
        self._addressed_s = self._joining.get_address(self._associated_s)
        self._save_power(saving, 0)

    def _status(self, address: int, _: int) -> int:
        if not self.is_on:
            return FAILED
        self._cpu.store(address, _ADDRESS)
        return self._by(self._associated_s) or self._by(self._addressed_s)

    def _save_power(self, on: int, _: int) -> None:
        start_s = max(self._timeline.now_s, self._addressed_s)
        self._radio.saving_from_s = min(start_s, self._radio.saving_from_s) if on else math.inf

    def _accept(self, *_: int) -> int:
        """The connection is reported at its SYN, so that the transaction holds TCP's handshake."""
        if self._connection is None:
            self._open(b"accept")
            self._open_s = self._radio.receive(self._timeline.now_s, TCP_HEADER_BYTES)
            self._has_syn = True
        return self._by(self._open_s)

    def _connect(self, datagram: int, _: int) -> int:
        if self._connection is None:
            connection = self._open(b"datagram" if datagram else b"connect")
            self._open_s = connection.dial(self._timeline.now_s)
        return self._by(self._open_s)

    def _open(self, how: bytes) -> Connection:
        host = self._uart.host
        host.writes.clear()
        self._arriving.clear()
        self._flights = ClientFlights()
        self.awaits_host = self._closing = self._has_syn = False
        self._connection = Connection(
            self._radio,
            host.path,
            self._traffic,
            self._uart.host_delay_s,
            datagram=how == b"datagram",
            nagle=not host.options["tcp_nodelay"],
        )
        self._tell("O", how)
        return self._connection

    def _send(self, address: int, size: int) -> int:
        if self._connection is None:
            return FAILED
        size = min(size, SEGMENT_BYTES)
        room, more_s = self._connection.room(self._timeline.now_s)
        if room < size:
            return self._by(more_s)
        data = bytes(self._cpu.memory(address, size))
        if self._connection.datagram and self._flights.is_repeat(data):
            self._connection.repeat(self._timeline.now_s, size)
            return size
        self.runs_timer = self._connection.datagram and is_handshake(data)
        self._connection.send(self._timeline.now_s, size, self.runs_timer)
        for at in range(0, size, MAX_BODY):
            self._tell("D", data[at : at + MAX_BODY])
        return size

    def _receive(self, address: int, size: int) -> int:
        if self._connection is None:
            return FAILED
        if self._has_syn:
            self._has_syn = False
            self._connection.accept(self._timeline.now_s)
        if not self._arriving and not self._ask_host(self._connection):
            return AGAIN
        due_s, data = self._arriving[0]
        self._flights.note_wait(lapsed=self._timeline.now_s < due_s)
        if self._by(due_s):
            return AGAIN
        if not data:
            return CLOSED
        self._arriving.popleft()
        if data[size:]:
            self._arriving.appendleft((due_s, data[size:]))
        self._cpu.store(address, data[:size])
        return len(data[:size])

    def _ask_host(self, connection: Connection) -> bool:
        """Stand still until the peer's next write, so that a busy computer changes nothing."""
        uart, now_s = self._uart, self._timeline.now_s
        writes = uart.host.writes
        if not self.awaits_host:
            self.awaits_host = True
            self._tell("G")
            self._timeline.hold(lambda: bool(writes) or uart.has_frame(), HOST_TIMEOUT_S)
        if not writes:
            return False
        self.awaits_host = False
        (late_s, has_crossed), data = writes.popleft()
        self._arriving += connection.answer(now_s, late_s, data, has_crossed) or [(now_s, b"")]
        return True

    def _flush(self, closing: int, _: int) -> int:
        if self._connection is None:
            return 0
        if closing and not self._closing:
            self._closing = True
            self._connection.close(self._timeline.now_s)
        self._connection.release()
        return self._by(self._connection.settled_s)

    def _close(self) -> None:
        if self._connection is not None:
            self._tell("C")
        self._connection = self._lookups = None
        self.awaits_host = False

    def _counts(self) -> bytes:
        return struct.pack("<4I", *(count % (1 << 32) for count in astuple(self._traffic)))

    def _by(self, due_s: float) -> int:
        if self._timeline.now_s >= due_s:
            return 0
        self.news_s = due_s
        return AGAIN

    def _tell(self, kind: str, body: bytes = b"") -> None:
        self._uart.send(Frame(kind, self.tag, body).encode())
