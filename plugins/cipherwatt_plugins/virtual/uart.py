"""The board's UART, and with it the model of the host at the other end.

While the marker pin is high, nothing that the real host does shows in board time. Its frames are
taken to start `host_delay_s` after the board's last transmission, and to come at the baud rate,
however late and in whatever pieces they really come. A delay that is meant, a network's or a real
broker's, is told apart, and counts from the board's last data.
"""

from collections.abc import Callable

from cipherwatt_plugins.virtual.host_end import HostEnd
from cipherwatt_plugins.virtual.timeline import Timeline

_BITS_PER_BYTE = 10
HOST_TIMEOUT_S = 10.0
"""How long board time stands still for a host. After that it is taken to be gone."""


class Uart:
    """Transfers block the core, which idles meanwhile."""

    def __init__(
        self, timeline: Timeline, send: Callable[[bytes], None], host_delay_s: float
    ) -> None:
        self.inbox = bytearray()
        """What the host has really sent, and the board has yet to receive."""
        self.baud = 115200
        self.host = HostEnd()
        self._received = bytearray()
        self._timeline = timeline
        self.send = send
        self.host_delay_s = host_delay_s
        self._next_byte_s = 0.0
        """The earliest time at which the host's next byte can start."""
        self._in_data = False
        self._data_s = self._answered_s = 0.0
        """When the last DATA frame had left, and the last one that the peer has answered."""

    def transmit(self, data: bytes) -> None:
        """Put bytes on the line."""
        timeline = self._timeline
        timeline.idle_until(timeline.now_s + len(data) * _BITS_PER_BYTE / self.baud)
        self.send(data)
        if data[:1] == b"\0":
            self._in_data = data[2:3] == b"D"
        if self._in_data:
            self._data_s = timeline.now_s
        self._next_byte_s = timeline.now_s + (self.host_delay_s if timeline.marker else 0.0)

    def read(self, size: int) -> bytes:
        """Return up to `size` bytes without waiting for the host."""
        if not self._received and self.has_frame():
            self._land()
        data = bytes(self._received[:size])
        del self._received[:size]
        return data

    def sleep(self, limit_s: float) -> None:
        """Idle until there is something to read, or for `limit_s`."""
        timeline = self._timeline
        if self._received:
            return
        if timeline.marker:
            timeline.hold(self.has_frame, HOST_TIMEOUT_S)
        if not (timeline.marker and self.has_frame()):
            timeline.drift(lambda: bool(self.inbox), timeline.now_s + limit_s)
            self._next_byte_s = timeline.now_s
        self._land()

    def forget(self) -> None:
        """Lose what has come, as a chip does that was asleep."""
        self.inbox.clear()
        self._received.clear()

    def has_frame(self) -> bool:
        """Whether the host has sent a whole frame that the board has yet to receive."""
        return len(self.inbox) > 2 and self.inbox[-1] == 0

    def _land(self) -> None:
        self._received += self.inbox
        if self.inbox:
            late_s, has_crossed = self.host.take_lateness()
            self._answered_s = self._answered_s if has_crossed else self._data_s
            if late_s:
                due_s = self._answered_s + self.host_delay_s + late_s
                self._next_byte_s = max(self._next_byte_s, due_s)
        self._next_byte_s += len(self.inbox) * _BITS_PER_BYTE / self.baud
        self.inbox.clear()
        self._timeline.idle_until(self._next_byte_s)
