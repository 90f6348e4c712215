"""Splits plain text into messages. Every name comes from a table here, so none holds a secret."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http import HTTPMethod, HTTPStatus

from cipherwatt.plugin import Direction

HANDSHAKE_NAMES = {
    0: "HelloRequest", 1: "ClientHello", 2: "ServerHello", 3: "HelloVerifyRequest",
    4: "NewSessionTicket", 5: "EndOfEarlyData", 8: "EncryptedExtensions", 11: "Certificate",
    12: "ServerKeyExchange", 13: "CertificateRequest", 14: "ServerHelloDone",
    15: "CertificateVerify", 16: "ClientKeyExchange", 20: "Finished", 22: "CertificateStatus",
    24: "KeyUpdate", 25: "CompressedCertificate",
}  # fmt: skip
_ALERTS = {
    0: "close_notify", 10: "unexpected_message", 20: "bad_record_mac", 22: "record_overflow",
    40: "handshake_failure", 42: "bad_certificate", 43: "unsupported_certificate",
    45: "certificate_expired", 46: "certificate_unknown", 47: "illegal_parameter",
    48: "unknown_ca", 49: "access_denied", 50: "decode_error", 51: "decrypt_error",
    70: "protocol_version", 71: "insufficient_security", 80: "internal_error",
    109: "missing_extension", 112: "unrecognized_name", 115: "unknown_psk_identity",
    116: "certificate_required", 120: "no_application_protocol",
}  # fmt: skip
_MQTT_NAMES = (
    "Reserved", "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP",
    "SUBSCRIBE", "SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH",
)  # fmt: skip
_STATUSES = {status.value: f"{status.value} {status.phrase}" for status in HTTPStatus}
_HEAD_BYTES = 400
"""How much of a message is looked at. A hello's first suite lies within it."""


@dataclass(eq=False)
class Row:
    """A message, which grows as its bytes pass."""

    name: str
    protocol: str
    direction: Direction
    encrypted: bool = False
    size: int = 0
    """Its bytes on the connection that no transaction has taken yet."""
    seen_s: float = 0.0
    """On `time.perf_counter`: when its last bytes passed the host."""
    head: bytes = b""
    """The start of its plain text."""


Pieces = Iterator[tuple[Row, int]]
"""Messages, each with how much of a text belongs to it."""


def alert_name(text: bytes) -> str:
    """Name an alert by its description."""
    known = len(text) == 2 and _ALERTS.get(text[1])
    return f"Alert: {known}" if known else "Alert"


def handshake_header(head: bytes) -> tuple[str, int | None]:
    """Return a TLS handshake message's name, and its size once its header is whole."""
    name = HANDSHAKE_NAMES.get(head[0], "Handshake message")
    return name, 4 + int.from_bytes(head[1:4]) if len(head) >= 4 else None


def mqtt_header(head: bytes) -> tuple[str, int | None]:
    """Return an MQTT packet's name, and its size once its header is whole."""
    name, size = _MQTT_NAMES[head[0] >> 4], 0
    for index, byte in enumerate(head[1:5]):
        size |= (byte & 0x7F) << 7 * index
        if byte < 0x80 or index == 3:
            return name, 2 + index + size
    return name, None


class Sized:
    """One direction of a stream in which each message begins with its type and length."""

    def __init__(
        self, protocol: str, direction: Direction, read: Callable[[bytes], tuple[str, int | None]]
    ) -> None:
        self._read, self._passed = read, 0
        self._row = Row("", protocol, direction)

    def split(self, text: bytes) -> Pieces:
        """Yield the messages that the next bytes belong to."""
        at = 0
        while at < len(text):
            row = self._row
            head = (row.head + text[at : at + _HEAD_BYTES])[:_HEAD_BYTES]
            row.name, size = self._read(head)
            count = len(text) - at if size is None else min(len(text) - at, size - self._passed)
            at, self._passed = at + count, self._passed + count
            row.head = head[: self._passed]
            if self._passed == size:
                self._row, self._passed = Row("", row.protocol, row.direction), 0
            yield row, count


class Http:
    """Requests and responses take turns, so a message lasts until the other side speaks."""

    def __init__(self) -> None:
        self._row: Row | None = None

    def split(self, direction: Direction, text: bytes) -> Pieces:
        """Yield the message that the next bytes belong to."""
        if self._row is None or self._row.direction != direction:
            self._row = Row("", "HTTP", direction)
        row = self._row
        row.head = (row.head + text[:_HEAD_BYTES])[:_HEAD_BYTES]
        method, _, rest = row.head.decode("latin-1").partition(" ")
        if status := re.match(rb"HTTP/1\.\d (\d{3})", row.head):
            row.name = _STATUSES.get(int(status[1]), status[1].decode())
        elif method in HTTPMethod.__members__:  # Any other path may be private.
            row.name = f"{method} /" if rest.startswith("/ ") else method
        else:
            row.name = "HTTP data"
        yield row, len(text)
