"""Writes the kept bytes of transactions as a capture that Wireshark decrypts by itself."""

import bisect
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from cipherwatt.exporting import pcapng
from cipherwatt.exporting.selection import Selection
from cipherwatt.model.errors import InputError
from cipherwatt.model.events import Transaction
from cipherwatt.model.messages import Capture, Message, Messages, Packet
from cipherwatt.model.run import Run
from cipherwatt.model.version import VERSION
from cipherwatt.storage.session import Session

_BOARD, _PEER = bytes([192, 0, 2, 1]), bytes([192, 0, 2, 2])
"""From the block that RFC 5737 reserves for examples."""
_PORTS = {("", "HTTP"): 80, ("", "MQTT"): 1883, ("TLS", "MQTT"): 8883}
"""Wireshark chooses the dissector by the server's port."""
_TLS_PORT, _OTHER_PORT, _FIRST_CLIENT_PORT, _CLIENT_PORTS = 443, 4433, 49152, 16384
_LATEST_S = 1e9
_MADE_UP = "The IP, TCP and UDP headers are made up. The board is 192.0.2.1."
_EARLIER = "earlier on this connection, for decryption; the time is made up"
_PRIVATE = "may have used a server, key or password of yours, so its capture stays encrypted."
_CUT = f"is cut after the first {Capture.most_bytes >> 10} KiB of a connection."


@dataclass(frozen=True)
class _Timed:
    """A packet, with its place in the ladder and its time from the transaction's start."""

    packet: Packet
    place: int = -1
    time_s: float = 0.0
    comment: str = _EARLIER


def write_capture(session: Session, selection: Selection, path: Path) -> None:
    """Write the runs one after the other. The first keeps the times of its plot."""
    selection.job.check()
    kept = [(run, _captures(run, selection)) for run in selection.runs]
    if not any(captures for _, captures in kept):
        raise InputError(
            "The selection has no captured bytes.",
            "Select the first transaction of a run that has a connection. "
            "Plain text that may be private is not kept, and older sessions have no bytes.",
            code="no-capture",
        )
    key_log = dict.fromkeys(capture.key_log for _, captures in kept for capture in captures)
    writer = _Writer()
    for run, captures in kept:
        selection.job.check()
        writer.add_run(run, captures)
        if not captures:
            selection.job.warn(f"Run {run.id} has no captured bytes in the selection.")
        if any(capture.is_private for capture in captures):
            selection.job.warn(f"Run {run.id} {_PRIVATE}")
        if any(capture.is_cut for capture in captures):
            selection.job.warn(f"Run {run.id} {_CUT}")
    is_simulated = any(captures and run.info.origin == "simulated" for run, captures in kept)
    comment = f"{_MADE_UP} It holds simulated runs." if is_simulated else _MADE_UP
    opening = pcapng.opening(f"CipherWatt {VERSION}", comment, "".join(key_log))
    path.write_bytes(opening + writer.blocks)


def _captures(run: Run, selection: Selection) -> list[Capture]:
    return [
        capture
        for capture in run.attachments.of(Capture)
        if capture.packets
        and 0 <= capture.transaction < len(run.transactions)
        and selection.holds(run.transactions[capture.transaction])
    ]


class _Writer:
    """Gives each connection its own port, and keeps the times in order."""

    def __init__(self) -> None:
        self.blocks = bytearray()
        self._connections = 0
        self._time_s = 0.0

    def add_run(self, run: Run, captures: Sequence[Capture]) -> None:
        shift_s, conversation, previous = math.ceil(self._time_s), None, None
        for capture in captures:
            event = run.transactions[capture.transaction]
            title = f"Run {run.id}, transaction {capture.transaction + 1}"
            title += " (simulated)" if run.info.origin == "simulated" else ""
            messages = run.attachments.detail(Messages, capture.transaction)
            packets = list(_timed(capture, messages.messages if messages else (), event))
            first = capture.packets[0].direction
            if conversation and previous and _continues(capture, previous):
                packets = [timed for timed in packets if timed.place >= 0]
            else:
                conversation = self._conversation(capture, board_dials=first == "sent")
                time_s = self._advance(shift_s + event.start_s)
                self.blocks += conversation.connect(time_s, f"{title}: a made-up TCP handshake")
            for timed in sorted(packets, key=lambda timed: timed.place):
                packet, time_s = timed.packet, self._advance(shift_s + event.start_s + timed.time_s)
                comment = f"{title}: {timed.comment}. The headers are made up."
                size = min(max(packet.bytes, len(packet.data)), Capture.most_bytes)
                for at in range(0, size, most := pcapng.MOST_PAYLOAD_BYTES):
                    piece = packet.data[at : min(at + most, size)], min(size - at, most)
                    by_client = packet.direction == first
                    self.blocks += conversation.send(by_client, *piece, time_s, comment)
            previous = capture

    def _advance(self, time_s: float) -> float:
        self._time_s = min(max(self._time_s, time_s), _LATEST_S)
        return self._time_s

    def _conversation(self, capture: Capture, board_dials: bool) -> pcapng.Conversation:
        usual = _TLS_PORT if capture.layer == "TLS" else _OTHER_PORT
        port = _PORTS.get((capture.layer, capture.application), usual)
        client, server = (_BOARD, _PEER) if board_dials else (_PEER, _BOARD)
        own_port = _FIRST_CLIENT_PORT + self._connections % _CLIENT_PORTS
        self._connections += 1
        return pcapng.Conversation((client, own_port), (server, port), capture.datagram)


def _continues(capture: Capture, previous: Capture) -> bool:
    """Whether a transaction goes on where the one before has left their connection."""
    is_next = capture.transaction == previous.transaction + 1 and capture.earlier_sent > 0
    return is_next and capture.packets[: len(previous.packets)] == previous.packets


def _timed(capture: Capture, messages: Sequence[Message], event: Transaction) -> Iterator[_Timed]:
    """A packet leaves with its last message, and comes when the wait for its first one ends."""
    passed = Counter({"sent": -capture.earlier_sent, "received": -capture.earlier_received})
    places = {way: [i for i, m in enumerate(messages) if m.direction == way] for way in passed}
    ends = {way: list(accumulate(messages[i].bytes for i in places[way])) for way in passed}
    for packet in capture.packets:
        way, start = packet.direction, passed[packet.direction]
        passed[way] += packet.bytes
        first = bisect.bisect_right(ends[way], start)
        own = places[way][first : bisect.bisect_left(ends[way], passed[way]) + 1]
        if start < 0 or not own:
            yield _Timed(packet) if start < 0 else _Timed(packet, len(messages), 0.0, "data")
            continue
        index, at = (first + len(own) - 1, passed[way]) if way == "sent" else (first, start)
        message = messages[places[way][index]]
        from_s = message.start_s if way == "sent" else _arrival_s(message, event)
        left = max(ends[way][index] - at, 0) / max(message.bytes, 1)
        time_s = message.end_s - left * (message.end_s - from_s)
        names = ", ".join(messages[place].name for place in own)
        yield _Timed(packet, places[way][index], time_s, names)


def _arrival_s(message: Message, event: Transaction) -> float:
    ends_s = (phase.end_s - event.start_s for phase in event.phases if phase.name == "wait")
    inside = (end_s for end_s in ends_s if message.start_s + 1e-6 < end_s <= message.end_s + 1e-6)
    return next(inside, message.start_s if event.phases else message.end_s)
