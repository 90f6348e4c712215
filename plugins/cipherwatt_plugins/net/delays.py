"""Applies a `Path` to a connection with the board, by delaying what the host sends."""

import time
from collections import deque
from collections.abc import Callable

from cipherwatt_plugins.net.path import SEGMENT_BYTES, TCP_HEADER_BYTES, UDP_HEADER_BYTES, Path
from cipherwatt_plugins.net.stream import POLL_S, Stream


class Delays:
    """Works out how long after the board's last data each answer may reach it.

    The host's own TCP answers a SYN at once, so that round trip is added to the first answer.
    """

    def __init__(self, path: Path, datagram: bool, handshake: bool) -> None:
        self._path, self._datagram = path, datagram
        self._answering = False
        self._owed_s = self._due_s = 0.0
        self._filled = 0
        """The bytes in the board's last packet. The serial link splits data differently."""
        self.opens_late = handshake and not datagram and path.rtt_s > 0
        if handshake and not datagram:
            self._owed_s = path.rtt_s + path.tries_s(True)[-1] + path.tries_s(True)[-1]

    def heard(self, size: int) -> None:
        """Note data from the board."""
        self._answering = True
        room = 0 if self._datagram else -self._filled % SEGMENT_BYTES
        self._filled += size
        self._owed_s += self._path.passage_s(min(size, room)) + self._carry_s(size - room, True)

    def answer_s(self, size: int) -> float:
        """Return the delay of data for the board."""
        if self._answering:
            self._due_s, self._answering, self._filled = self._path.rtt_s, False, 0
        self._due_s += self._owed_s + self._carry_s(size, False)
        self._owed_s = 0.0
        return self._due_s

    def _carry_s(self, size: int, from_board: bool) -> float:
        header = UDP_HEADER_BYTES if self._datagram else TCP_HEADER_BYTES
        return sum(
            self._path.passage_s(header + min(size - at, SEGMENT_BYTES))
            + self._path.tries_s(from_board, self._datagram)[-1]
            for at in range(0, size, SEGMENT_BYTES)
        )


class DelayedStream(Stream):
    """For a real board. It continues to receive while it delays data, as a network does."""

    def __init__(
        self, stream: Stream, delays: Delays, clock: Callable[[], float] = time.perf_counter
    ) -> None:
        self._stream, self._delays, self._clock = stream, delays, clock
        self._held: deque[tuple[float, bytes]] = deque()
        self._received: deque[bytes] = deque()
        self._ended = False

    def send(self, data: bytes) -> None:
        # The peer's own time since it last heard the board comes on top.
        self._held.append((self._clock() + self._delays.answer_s(len(data)), data))
        self._release()

    def poll(self, wait_s: float) -> bytes | None:
        if not self._received:
            self._listen(wait_s)
        if self._received:
            return self._received.popleft()
        return b"" if self._ended else None

    def flush(self) -> None:
        while self._held and not self._ended:
            self._listen(POLL_S)
        self._stream.flush()

    def close(self) -> None:
        """The board waits for our FIN, which is an answer like any other."""
        try:
            self._held.append((self._clock() + self._delays.answer_s(0), b""))
            while self._held:
                self._listen(POLL_S)
        finally:
            self._stream.close()

    def _release(self) -> None:
        while self._held and self._held[0][0] <= self._clock():
            if (data := self._held.popleft()[1]) and not self._ended:
                self._stream.send(data)

    def _listen(self, wait_s: float) -> None:
        if self._held:
            wait_s = min(wait_s, max(self._held[0][0] - self._clock(), 0.0))
        if self._ended:
            time.sleep(wait_s if self._held else 0.0)
        elif (data := self._stream.poll(wait_s)) is not None:
            self._delays.heard(len(data))
            self._ended = not data
            if data:
                self._received.append(data)
        self._release()
