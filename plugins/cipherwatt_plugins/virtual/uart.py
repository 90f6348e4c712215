"""The board's UART, and with it the model of the host at the other end.

While the marker pin is high, nothing that the real host does shows in board time. Its bytes are
taken to start `host_delay_s` after the board's last transmission and to follow each other at the
baud rate, however late and in whatever pieces they really come.
"""

from collections.abc import Callable

from cipherwatt_plugins.virtual.timeline import Timeline

_BITS_PER_BYTE = 10
_PATIENCE_S = 4.0
"""How long board time stands still for a host. After that it is taken to be gone, and time runs
again so that the firmware's timeouts expire."""


class Uart:
    """Transfers block the core, which idles meanwhile."""

    def __init__(
        self, timeline: Timeline, send: Callable[[bytes], None], baud: int, host_delay_s: float
    ) -> None:
        self.inbox = bytearray()
        self._timeline = timeline
        self._send = send
        self._byte_s = _BITS_PER_BYTE / baud
        self._host_delay_s = host_delay_s
        self._next_byte_s = 0.0
        """The earliest time at which the host's next byte can start."""
        self._patience_s = _PATIENCE_S

    def transmit(self, data: bytes) -> None:
        """Put bytes on the line."""
        timeline = self._timeline
        timeline.idle_until(timeline.now_s + len(data) * self._byte_s)
        self._send(data)
        delay_s = self._host_delay_s if timeline.marker else 0.0
        self._next_byte_s = max(self._next_byte_s, timeline.now_s + delay_s)
        self._patience_s = _PATIENCE_S

    def receive(self, size: int, timeout_s: float) -> bytes:
        """Return `size` bytes, or those that have come when the time is up."""
        timeline = self._timeline
        end_s = timeline.now_s + timeout_s

        def arrived() -> bool:
            return len(self.inbox) >= size

        if timeline.marker and timeout_s > 0:
            self._patience_s = timeline.hold(arrived, self._patience_s)
        if not (timeline.marker and arrived()):
            timeline.drift(arrived, end_s)
            self._next_byte_s = max(self._next_byte_s, timeline.now_s)
        data = bytes(self.inbox[:size])
        del self.inbox[:size]
        if data:
            self._patience_s = _PATIENCE_S
            self._next_byte_s += len(data) * self._byte_s
            timeline.idle_until(self._next_byte_s)
        return data
