"""Follows both directions of one connection, and counts each byte towards a message."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from cipherwatt.plugin import Direction
from cipherwatt_plugins.crypto.suites import SUITES, Suite
from cipherwatt_plugins.net.dissection import contents
from cipherwatt_plugins.net.dissection.contents import Http, Pieces, Row, Sized
from cipherwatt_plugins.net.dissection.protection import Keys12, Keys13, Opened
from cipherwatt_plugins.net.tls import records

DATA, SEALED_HANDSHAKE, UNKNOWN = "Application data", "Encrypted handshake", "Unrecognised data"
REPEATED = " (retransmitted)"

_CHANGE_CIPHER_SPEC, _ALERT, _HANDSHAKE, _DATA, _ACK = 20, 21, 22, 23, 26
_RETRY_RANDOM = hashlib.sha256(b"HelloRetryRequest").digest()
_SUITES = {suite.number.to_bytes(2): suite for suite in SUITES.values()}
_FINISHED_RECORDS = {5 + text + tag for text in (37, 53, 48, 64) for tag in (8, 16)}
"""The sizes of a TLS 1.3 record with only Finished: for either hash, and as mbedTLS pads it."""

Unit = tuple[bytes, bool]
"""A record, a datagram or a piece of plain text, and whether all its content is encrypted."""


@dataclass
class _Side:
    """What is known of one direction."""

    direction: Direction
    handshake: Sized
    mqtt: Sized
    pending: bytes = b""
    """The start of a record."""
    is_lost: bool = False
    """It has sent something that is not TLS."""
    has_changed_cipher: bool = False
    has_finished: bool = False
    keys: Keys12 | Keys13 | None = None
    overhead: int = 0
    """What encryption added to its last record."""
    reached: tuple[int, int] = (-1, 0)
    """In DTLS: the number of its latest handshake message, and how much of it has come."""
    fragmented: dict[tuple[int, bool], Row] = field(default_factory=dict)


class Dissector:
    """`rows` are the messages so far. Those that `secrets` cannot decrypt get general names."""

    def __init__(self, secrets: Mapping[str, bytes] | None, datagram: bool) -> None:
        """Without `secrets`, not even empty ones, the connection has no TLS."""
        self.rows: list[Row] = []
        self.layer = "DTLS" if datagram else "TLS"
        self.application = ""
        """ "HTTP" or "MQTT", once that is seen."""
        self.client_random = b""
        self.is_opaque = False
        """A record could not be decrypted."""
        self._secrets, self._datagram = secrets, datagram
        self.sides = {
            way: _Side(
                way,
                Sized(self.layer, way, contents.handshake_header),
                Sized("MQTT", way, contents.mqtt_header),
            )
            for way in ("sent", "received")
        }
        self._client: _Side | None = None
        self._suite: Suite | None = None
        self._server_random = b""
        self._is_13 = self._has_data = False
        self._http = Http()

    def feed(self, direction: Direction, data: bytes, seen_s: float = 0.0) -> list[Unit]:
        """Take the next bytes, or one datagram. Return the units that are now whole."""
        side = self.sides[direction]
        if self._secrets is None:
            self._count(side, self._application(side, data), len(data), False, seen_s)
            return [(data, False)]
        if self._datagram:
            parts = filter(None, records.split(data, datagram=True))
            sealed = [self._record(side, record, seen_s) for record in parts]
            return [(data, all(sealed))]
        units, data, at = [], side.pending + data, 0
        while not side.is_lost and len(data) - at >= 5:
            side.is_lost = not _CHANGE_CIPHER_SPEC <= data[at] <= _DATA or data[at + 1] != 3
            end = at + 5 + int.from_bytes(data[at + 3 : at + 5])
            if side.is_lost or end > len(data):
                break
            units.append((data[at:end], self._record(side, data[at:end], seen_s)))
            at = end
        side.pending = data[at:]
        if side.is_lost:
            self._count(side, self._whole(side, UNKNOWN), len(side.pending), False, seen_s)
            side.pending = b""
        return units

    def _record(self, side: _Side, record: bytes, seen_s: float) -> bool:
        """Count a record, and return whether it is encrypted."""
        kind, text = record[0], record[13 if self._datagram else 5 :]
        if self._datagram:
            sealed = kind >> 5 == 1 or any(record[3:5])
        elif self._is_13 or not self._server_random:
            sealed = kind == _DATA
        else:
            sealed = side.has_changed_cipher
        if opened := self._open(side, record) if sealed else (kind, text):
            pieces = self._contents(side, *opened)
            side.overhead = len(record) - len(opened[1])
        else:
            pieces, self.is_opaque = self._whole(side, self._sealed_name(side, record)), True
        self._count(side, pieces, len(record), sealed, seen_s)
        return sealed and bool(self._server_random)

    def _count(self, side: _Side, pieces: Pieces, size: int, sealed: bool, seen_s: float) -> None:
        """A record's header and tag count towards the first message in it."""
        found = list(pieces) or list(self._whole(side, DATA if sealed else UNKNOWN))
        extra = size - sum(count for _, count in found)
        for row, count in found:
            if not row.size:
                self.rows.append(row)
            row.size, row.encrypted, row.seen_s = row.size + count + extra, sealed, seen_s
            extra = 0

    def _whole(self, side: _Side, name: str) -> Pieces:
        """Give a whole record to one message. A series of nameless ones is one row."""
        last = self.rows[-1] if self.rows else None
        is_nameless = name in (DATA, SEALED_HANDSHAKE, UNKNOWN)
        if last and is_nameless and (last.name, last.direction) == (name, side.direction):
            yield last, 0
        else:
            plain = "UDP" if self._datagram else "TCP"
            yield Row(name, plain if self._secrets is None else self.layer, side.direction), 0

    def _open(self, side: _Side, record: bytes) -> Opened:
        suite, secrets, of_client = self._suite, self._secrets or {}, side is self._client
        if side.keys is None and suite and suite.tls13:
            side.keys = Keys13(suite, secrets, of_client)
        elif side.keys is None and suite and (master := secrets.get("CLIENT_RANDOM")):
            side.keys = Keys12(suite, master, self._server_random + self.client_random, of_client)
        return side.keys.open(record, self._datagram) if side.keys else None

    def _sealed_name(self, side: _Side, record: bytes) -> str:
        """Name a record by its header and its place."""
        if not self._is_13:
            return {_ALERT: "Alert", _HANDSHAKE: "Finished"}.get(record[0], DATA)
        if self._datagram:
            return SEALED_HANDSHAKE if records.is_handshake(record) else DATA
        name = DATA if side.has_finished else SEALED_HANDSHAKE
        if side is self._client:  # It answers only the server's whole flight.
            has_finished = side.has_finished or len(record) in _FINISHED_RECORDS
            for either in self.sides.values():
                either.has_finished = either is not side or has_finished
        elif side.has_finished and self._client:  # The server has had the client's whole flight.
            self._client.has_finished = True
        return name

    def _contents(self, side: _Side, kind: int, text: bytes) -> Pieces:
        if kind == _DATA:
            yield from self._application(side, text)
        elif kind == _HANDSHAKE:
            pieces = self._fragments(side, text) if self._datagram else side.handshake.split(text)
            for row, count in pieces:
                self._read_hello(side, row)
                side.has_finished |= row.name == "Finished"
                yield row, count
        elif kind == _CHANGE_CIPHER_SPEC:
            again = REPEATED if self._datagram and side.has_changed_cipher else ""
            side.has_changed_cipher = True
            yield from self._whole(side, "ChangeCipherSpec" + again)
        else:
            names = {_ALERT: contents.alert_name(text), _ACK: "ACK"}
            yield from self._whole(side, names.get(kind, UNKNOWN))

    def _fragments(self, side: _Side, text: bytes) -> Pieces:
        while len(text) >= 12:
            number, offset = int.from_bytes(text[4:6]), int.from_bytes(text[6:9])
            body = text[12 : 12 + int.from_bytes(text[9:12])]
            is_repeat = (number, offset + len(body)) <= side.reached
            side.reached = max(side.reached, (number, offset + len(body)))
            if not offset or (number, is_repeat) not in side.fragmented:
                name = contents.handshake_header(text)[0] + (REPEATED if is_repeat else "")
                head = b"" if offset else text[:4] + body
                side.fragmented[number, is_repeat] = Row(name, "DTLS", side.direction, head=head)
            yield side.fragmented[number, is_repeat], 12 + len(body)
            text = text[12 + len(body) :]

    def _read_hello(self, side: _Side, row: Row) -> None:
        """Note the randoms and the suite. Early data uses the first suite that is offered."""
        random, rest = row.head[6:38], row.head[38:]
        rest = rest[1 + int.from_bytes(rest[:1]) :]
        if row.name == "ClientHello":
            self._client, self.client_random, self._suite = side, random, _SUITES.get(rest[2:4])
        elif row.name.startswith("ServerHello") and random == _RETRY_RANDOM:
            row.name, self._is_13 = row.name.replace("ServerHello", "HelloRetryRequest"), True
        elif row.name == "ServerHello" and len(rest) >= 2:
            self._server_random, self._suite = random, _SUITES.get(rest[:2])
            self._is_13 = rest[0] == 0x13

    def _application(self, side: _Side, text: bytes) -> Pieces:
        """The first byte tells the protocol: MQTT's CONNECT, or the capital of an HTTP method."""
        if text and not self._has_data and not self._datagram:
            self.application = "MQTT" if text[0] == 0x10 else "HTTP" if text[:1].isupper() else ""
            self._has_data = True
        if self.application == "MQTT":
            return side.mqtt.split(text)
        if self.application == "HTTP":
            return self._http.split(side.direction, text)
        return self._whole(side, DATA)
