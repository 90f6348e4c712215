"""The TLS, HTTP and MQTT messages of a transaction."""

import builtins
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

from cipherwatt.model.attachments import Detail

Direction = Literal["sent", "received"]
"""As the board sees it."""
_SMALL_CAPTURE_BYTES = 6 << 10


@dataclass(frozen=True)
class Message:
    """One message. The stretches from `start_s` to `end_s` follow each other and do not overlap."""

    name: str
    """As the standard has it: "ClientHello", "GET /", "200 OK", "PUBLISH"."""
    protocol: str
    """"TLS", "DTLS", "HTTP" or "MQTT". Plain text of an unknown kind is "TCP" or "UDP"."""
    direction: Direction
    bytes: int
    """Its size on the connection, with its share of the record headers and tags."""
    start_s: float
    end_s: float
    """The stretch in which the board made and sent it, or awaited, read and checked it."""
    encrypted: bool = False


@dataclass(frozen=True, kw_only=True)
class Messages(Detail):
    """A transaction's messages in the board's order. Their bytes sum to its `wire_bytes`."""

    list_name: ClassVar[str] = "messages"
    most_per_run: ClassVar[int] = 1000
    messages: tuple[Message, ...]
    note: str = ""
    """What limits their names or times, as a sentence for the reader."""

    def moved(self, scale: float, shift_s: float, length_s: float) -> "Messages":
        """Return them on another clock, within a transaction of this length."""

        def time_s(old_s: float) -> float:
            return round(min(max(old_s * scale + shift_s, 0.0), length_s), 6)

        moved = (
            replace(message, start_s=time_s(message.start_s), end_s=time_s(message.end_s))
            for message in self.messages
        )
        return replace(self, messages=tuple(moved))


@dataclass(frozen=True)
class Packet:
    """A TLS record, a datagram, or a piece of plain text."""

    direction: Direction
    bytes: int
    data: builtins.bytes = field(repr=False)
    """Shorter than `bytes` where the rest could hold something private."""


@dataclass(frozen=True, kw_only=True)
class Capture(Detail):
    """A connection's bytes from its start, which decryption needs, to a transaction's end."""

    list_name: ClassVar[str] = "capture"
    most_per_run: ClassVar[int] = 2
    most_bytes: ClassVar[int] = 64 << 10
    packets: tuple[Packet, ...]
    layer: str = ""
    """"TLS" or "DTLS"; empty for plain text."""
    application: str = ""
    """"HTTP" or "MQTT", where that is known."""
    datagram: bool = False
    earlier_sent: int = 0
    earlier_received: int = 0
    """How many of the bytes belong to earlier transactions on a kept connection."""
    key_log: str = field(default="", repr=False)
    """The TLS secrets, in the format of SSLKEYLOGFILE. Always empty if it is private."""
    is_private: bool = True
    """The connection may hold something of the user's: a server, a key, a password or a name."""
    is_cut: bool = False
    """The connection has carried more than `most_bytes`."""

    def is_wanted(self, kept: int) -> bool:
        """A run keeps only one that is large."""
        is_small = sum(len(packet.data) for packet in self.packets) <= _SMALL_CAPTURE_BYTES
        return super().is_wanted(kept) and (is_small or not kept)
