"""Listens to one connection, and gives each transaction its messages and its capture."""

import time
from collections import Counter
from dataclasses import replace

from cipherwatt.plugin import Capture, Detail, Direction, Message, Messages, Outcome, Packet
from cipherwatt_plugins.net.dissection.contents import Row
from cipherwatt_plugins.net.dissection.dissector import Dissector, Unit
from cipherwatt_plugins.net.dissection.stretches import stretches, summed_phases, without_retries

UNSEEN = "Not seen by the host"

_WAYS: tuple[Direction, ...] = ("sent", "received")
_MOST_QUEUED_BYTES = 256 << 10
_MOST_ROWS = 200
_HANDSHAKE_RECORDS = (20, 21, 22)
"""The content types of ChangeCipherSpec, of alerts and of handshake messages."""
_OPAQUE = "This computer has no key for the connection, so encrypted messages have general names."
_MISSED = (
    "The board counted bytes that did not reach this computer, such as retransmissions, or all "
    "that it exchanges directly with a broker. They have no time of their own."
)
_OPENED_LATE = "The first wait includes the round trip that opens the TCP connection."
_BY_FLIGHT = (
    "The board times the handshake flight by flight, so each flight's computing is shown at one of "
    "the messages that the board sends."
)
_BY_SIZE = "The board timed only the start of the transfer. The rest is shared out by size."
_BY_HOST = (
    "The times are when this computer saw the messages. All the device's work and waiting is shown "
    "at the next message that it sends."
)


class Tap:
    """Bytes are only queued while the board waits, unless there are very many."""

    def __init__(
        self, datagram: bool = False, is_public: bool = False, shows_handshake: bool = False
    ) -> None:
        """`is_public` vouches that the connection carries nothing of the user's, not even a key.

        `shows_handshake` vouches only that its host names and certificates are not private.
        """
        self._shows_handshake = shows_handshake
        self.opens_late = False
        """Whether the delay of TCP's handshake is added to the first answer."""
        self.secrets: dict[str, bytes] | None = None
        """By their labels in a key log. The host's TLS fills them in; None is plain text."""
        self._datagram, self._is_public = datagram, is_public
        self._dissector: Dissector | None = None
        self._queue: list[tuple[Direction, bytes, float]] = []
        self._queued = self._kept = 0
        self._packets: list[Packet] = []
        self._taken = Counter[Direction]()
        """How much of the connection earlier transactions have had."""
        self._owed = Counter[Direction]()
        """How much of that had not passed the host yet."""

    def add(self, direction: Direction, data: bytes) -> None:
        """Note bytes, or one datagram, that the board has sent or is given."""
        if data:
            self._queue.append((direction, data, time.perf_counter()))
            self._queued += len(data)
        if self._queued > _MOST_QUEUED_BYTES:
            self._dissect()

    def by_board(self, outcome: Outcome) -> Outcome:
        """Add the details of a transaction whose bytes and phases the board has reported."""
        counters = outcome.counters
        counts = {"sent": counters.bytes_sent or 0, "received": counters.bytes_received or 0}
        dissector, before = self._dissect(), self._taken.copy()
        rows = _in_board_order(self._take(dissector, {way: counts[way] for way in _WAYS}))
        unseen: list[Row] = []
        for way in _WAYS:
            if missing := counts[way] - sum(row.size for row in rows if row.direction == way):
                self._owed[way] += 0 if self._datagram else missing
                row = self._missing(dissector, way, missing, outcome)
                (unseen if row.name == UNSEEN else rows).append(row)
        has_retries = self._datagram and any(row.direction == "sent" for row in unseen)
        times = stretches(rows, without_retries(outcome.phases) if has_retries else outcome.phases)
        end_s = times[-1][1] if times else 0.0
        notes = {
            _OPENED_LATE: self.opens_late and not before,
            _MISSED: bool(unseen),
            _BY_FLIGHT: any(phase.name == "handshake" for phase in outcome.phases),
            _BY_SIZE: bool(summed_phases(outcome.phases)),
        }
        times += [(end_s, end_s)] * len(unseen)
        return self._detailed(outcome, rows + unseen, times, notes, before)

    def by_host(self, outcome: Outcome, connected_s: float = 0.0) -> Outcome:
        """Add the details of a transaction of a device that reports neither."""
        dissector, before = self._dissect(), self._taken.copy()
        counts = {way: sum(r.size for r in dissector.rows if r.direction == way) for way in _WAYS}
        rows, times, at_s = self._take(dissector, counts), [], connected_s
        for row in rows:
            seen_s = min(row.seen_s, outcome.host_end_s) - outcome.host_start_s
            times.append((at_s, at_s := max(at_s, seen_s)))
        return self._detailed(outcome, rows, times, {_BY_HOST: True}, before)

    def _dissect(self) -> Dissector:
        self._dissector = self._dissector or Dissector(self.secrets, self._datagram)
        queue, self._queue, self._queued = self._queue, [], 0
        for direction, data, seen_s in queue:
            for unit in self._dissector.feed(direction, data, seen_s):
                self._keep(direction, unit)
        return self._dissector

    def _keep(self, direction: Direction, unit: Unit) -> None:
        """Of a private connection, keep only what is encrypted, the handshake, and headers."""
        data, is_sealed = unit
        is_shown = is_sealed or (self._shows_handshake and data[0] in _HANDSHAKE_RECORDS)
        self._kept += len(data)
        if self._kept <= Capture.most_bytes and (self._is_public or self.secrets is not None):
            shown = data if self._is_public or is_shown else data[:5]
            self._packets.append(Packet(direction, len(data), shown))

    def _take(self, dissector: Dissector, counts: dict[Direction, int]) -> list[Row]:
        """Return the next so many bytes of each direction. The board has not read the rest."""
        self._taken.update(counts)
        taken = []
        for row in dissector.rows:
            way = row.direction
            late = min(row.size, self._owed[way])
            size = min(row.size - late, counts[way])
            self._owed[way] -= late
            row.size -= late + size
            counts[way] -= size
            if size:
                taken.append(replace(row, size=size))
        dissector.rows = [row for row in dissector.rows if row.size]
        return _folded(taken)

    def _missing(self, dissector: Dissector, way: Direction, size: int, outcome: Outcome) -> Row:
        """On Wi-Fi the host may have hung up when the board's close_notify arrives."""
        side, is_plain = dissector.sides[way], self.secrets is None
        has_closed = not outcome.error and any(phase.name == "close" for phase in outcome.phases)
        if side.pending:
            return Row("Incomplete record", dissector.layer, way, size=size)
        if way == "sent" and has_closed and side.keys and size == side.overhead + 2:
            return Row("Alert: close_notify", dissector.layer, way, True, size)
        plain = "UDP" if self._datagram else "TCP"
        return Row(UNSEEN, plain if is_plain else dissector.layer, way, size=size)

    def _detailed(
        self,
        outcome: Outcome,
        rows: list[Row],
        times: list[tuple[float, float]],
        notes: dict[str, bool],
        before: Counter[Direction],
    ) -> Outcome:
        if not rows:
            return outcome
        dissector = self._dissect()
        messages = tuple(
            Message(row.name, row.protocol, row.direction, row.size, *stretch, row.encrypted)
            for row, stretch in zip(rows, times, strict=True)
        )
        notes = {_OPAQUE: dissector.is_opaque, **notes}
        note = " ".join(text for text, applies in notes.items() if applies)
        details: tuple[Detail, ...] = (
            Messages(messages=messages, note=note),
            self._capture(dissector, before),
        )
        return replace(outcome, details=(*outcome.details, *details))

    def _capture(self, dissector: Dissector, before: Counter[Direction]) -> Capture:
        packets, passed = [], Counter[Direction]()
        for packet in self._packets:
            if passed[packet.direction] < self._taken[packet.direction]:
                packets.append(packet)
            passed[packet.direction] += packet.bytes
        secrets = self.secrets if self._is_public and self.secrets else {}
        random = dissector.client_random.hex()
        return Capture(
            packets=tuple(packets),
            layer="" if self.secrets is None else dissector.layer,
            application=dissector.application,
            datagram=self._datagram,
            earlier_sent=before["sent"],
            earlier_received=before["received"],
            key_log="".join(f"{name} {random} {key.hex()}\n" for name, key in secrets.items()),
            is_private=not self._is_public,
            is_cut=self._kept > Capture.most_bytes,
        )


def _in_board_order(rows: list[Row]) -> list[Row]:
    """A TLS 1.3 ticket crosses the client's first data. Each side sends before it reads."""
    for index in range(len(rows) - 1):
        first, second = rows[index : index + 2]
        if (first.direction, second.direction) == ("received", "sent"):
            for ticket, data in ((first, second), (second, first)):
                is_ticket = ticket.name == "NewSessionTicket" and ticket.encrypted
                if is_ticket and data.protocol in ("HTTP", "MQTT"):
                    rows[index : index + 2] = second, first
                    return _in_board_order(rows)
    return rows


def _folded(rows: list[Row]) -> list[Row]:
    """Sum up what lies beyond the limit, in one row for each direction."""
    if len(rows) <= _MOST_ROWS:
        return rows
    rest: dict[Direction, Row] = {}
    for row in rows[_MOST_ROWS - 2 :]:
        total = rest.setdefault(row.direction, replace(row, name="Further messages", size=0))
        total.size, total.seen_s = total.size + row.size, row.seen_s
    return [*rows[: _MOST_ROWS - 2], *rest.values()]
