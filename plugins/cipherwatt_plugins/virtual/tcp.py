"""One TCP or UDP connection of a virtual board: its packets, and when each leaves and arrives."""

import math
from collections import deque
from dataclasses import dataclass

from cipherwatt_plugins.net.path import SEGMENT_BYTES, TCP_HEADER_BYTES, UDP_HEADER_BYTES, Path
from cipherwatt_plugins.virtual.radio import Radio

WINDOW_SEGMENTS = 4
"""ESP-IDF's send buffer and receive window."""


@dataclass
class Traffic:
    """In the order of the firmware's `CwTraffic`."""

    packets_sent: int = 0
    packets_received: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0


class Connection:
    """It only keeps time. `near_s` is the round trip to a peer on the same network."""

    def __init__(
        self,
        radio: Radio,
        path: Path,
        traffic: Traffic,
        near_s: float,
        datagram: bool,
        nagle: bool = False,
    ) -> None:
        self._radio, self._path, self._traffic = radio, path, traffic
        self.datagram = datagram
        self._nagle, self._held_bytes = nagle and not datagram, 0
        self._one_way_s = (path.rtt_s + near_s) / 2
        self._header = UDP_HEADER_BYTES if datagram else TCP_HEADER_BYTES
        self._free_s = {True: 0.0, False: 0.0}
        """When the narrowest link is free again, from the board and towards it."""
        self._peer_has_s = self._answered_s = self._board_has_s = 0.0
        self._unacknowledged: deque[tuple[float, int]] = deque()
        self._window_s = deque([0.0] * WINDOW_SEGMENTS, maxlen=WINDOW_SEGMENTS)
        self.settled_s = 0.0
        """When all that was sent is acknowledged, or over UDP has left."""

    def dial(self, now_s: float) -> float:
        """Send SYN, and return when the connection stands."""
        if self.datagram:
            return now_s
        open_s = self._down(self._up(now_s, 0), 0, handshake=True)
        self._up(open_s, 0, needed=False)
        return open_s

    def accept(self, now_s: float) -> None:
        """Answer a SYN that has just come."""
        self._traffic.packets_received += 1
        self._traffic.bytes_received += self._header
        self._peer_has_s = self._up(now_s, 0)
        self._down(self._peer_has_s, 0, needed=False)

    def room(self, now_s: float) -> tuple[int, float]:
        """Return how much may be sent now, and when there will be more room."""
        self.release(now_s)
        while self._unacknowledged and self._unacknowledged[0][0] <= now_s:
            self._unacknowledged.popleft()
        used = self._held_bytes + sum(size for _, size in self._unacknowledged)
        more_s = self._unacknowledged[0][0] if self._unacknowledged else now_s
        return WINDOW_SEGMENTS * SEGMENT_BYTES - used, more_s

    def send(self, now_s: float, size: int, is_timed: bool = False) -> None:
        """Send up to one segment of data.

        With `is_timed`, the firmware's own timer makes the further tries of a lost packet.
        """
        if not self._nagle:
            self._transmit(now_s, size, is_timed)
            return
        # Part of a segment waits until all before it is acknowledged (lwIP's tcp_do_output_nagle).
        self.release(now_s)
        whole, self._held_bytes = divmod(self._held_bytes + size, SEGMENT_BYTES)
        if whole:
            self._transmit(now_s, SEGMENT_BYTES)
        if self.settled_s <= now_s:
            self._transmit_held(now_s)

    def release(self, until_s: float = math.inf) -> None:
        """Send what Nagle's algorithm holds back, if its turn comes by then."""
        if self.settled_s <= until_s:
            self._transmit_held(self.settled_s)

    def _transmit_held(self, at_s: float) -> None:
        size, self._held_bytes = self._held_bytes, 0
        if size:
            self._transmit(at_s, size)

    def _transmit(self, now_s: float, size: int, is_timed: bool = False) -> None:
        """The peer acknowledges each packet, as Linux does at first."""
        self._peer_has_s = max(self._peer_has_s, self._up(now_s, size, is_timed=is_timed))
        if not self.datagram:
            self.settled_s = self._down(self._peer_has_s, 0, needed=False)
            self._unacknowledged.append((self.settled_s, size))

    def repeat(self, now_s: float, size: int) -> None:
        """Send a datagram again. It takes the radio and the link, and tells the peer nothing."""
        left_s = self._leave(now_s, size + self._header)
        self.settled_s = max(self.settled_s, left_s)
        self._cross(left_s, size + self._header, True, queues=True)

    def answer(
        self, now_s: float, late_s: float, data: bytes, has_crossed: bool = False
    ) -> list[tuple[float, bytes]]:
        """Cut what the peer wrote `late_s` after it had all our data into timed packets.

        If it `has_crossed` our latest data, the peer had only what it had for its last answer.
        """
        if not has_crossed:
            self.release()
            self._answered_s = self._peer_has_s
        packets = []
        starts = range(0, len(data), SEGMENT_BYTES)
        for index, at in enumerate(starts):
            piece = data[at : at + SEGMENT_BYTES]
            # What came while the core computed is only learnt of now, and so is booked now.
            sent_s = max(self._answered_s + late_s, now_s - self._one_way_s)
            sent_s = sent_s if self.datagram else max(sent_s, self._window_s[0])
            self._board_has_s = max(self._board_has_s, self._down(sent_s, len(piece)))
            self._window_s.append(self._board_has_s + self._one_way_s)
            packets.append((self._board_has_s, piece))
            if not self.datagram and (index % 2 or at == starts[-1]):
                self._up(self._board_has_s, 0, needed=False)
        return packets

    def close(self, now_s: float) -> None:
        """Send FIN. All is settled when the peer's FIN has come and is acknowledged."""
        if not self.datagram:
            self._transmit_held(min(now_s, self.settled_s))
            ended_s = self._down(max(self._peer_has_s, self._up(now_s, 0)), 0)
            self.settled_s = max(self.settled_s, self._leave(ended_s, self._header))

    def _leave(self, at_s: float, size: int) -> float:
        self._traffic.packets_sent += 1
        self._traffic.bytes_sent += size
        return self._radio.send(at_s, size)

    def _cross(self, at_s: float, size: int, from_board: bool, queues: bool) -> float:
        """Bare acknowledgements are booked out of turn, so they hold up no other packet."""
        if not queues:
            return at_s + self._path.passage_s(size) + self._one_way_s
        self._free_s[from_board] = max(self._free_s[from_board], at_s) + self._path.passage_s(size)
        return self._free_s[from_board] + self._one_way_s

    def _up(self, at_s: float, size: int, needed: bool = True, is_timed: bool = False) -> float:
        """A bare acknowledgement is not `needed`: if it is lost, the next one makes up for it."""
        size += self._header
        tries = self._path.tries_s(True, self.datagram) if needed else [0.0]
        left_s = [
            self._leave(at_s + after_s, size) for after_s in (tries[:1] if is_timed else tries)
        ]
        if self.datagram:
            self.settled_s = max(self.settled_s, left_s[-1])
        return self._cross(left_s[0], size, True, needed) + tries[-1]

    def _down(self, at_s: float, size: int, needed: bool = True, handshake: bool = False) -> float:
        size += self._header
        self._traffic.packets_received += 1
        self._traffic.bytes_received += size
        lost_s = self._path.tries_s(handshake, self.datagram)[-1] if needed else 0.0
        return self._radio.receive(self._cross(at_s, size, False, needed) + lost_s, size)
