"""The TLS, HTTP and MQTT messages of a transaction."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from cipherwatt.model.attachments import Detail

Direction = Literal["sent", "received"]
"""As the board sees it."""


@dataclass(frozen=True)
class Message:
    """One message. The stretches from `start_s` to `end_s` follow each other and do not overlap."""

    name: str
    """As the standard has it: "ClientHello", "GET /", "200 OK", "PUBLISH"."""
    protocol: str
    """"TLS", "DTLS", "HTTP" or "MQTT"."""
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
