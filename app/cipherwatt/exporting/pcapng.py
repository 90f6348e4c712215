"""The blocks of a pcapng file, and made-up IP, TCP and UDP headers for its packets."""

import struct
from dataclasses import dataclass, field

_SECTION, _INTERFACE, _PACKET, _SECRETS = 0x0A0D0D0A, 1, 6, 10
_COMMENT, _APPLICATION = 1, 4
_RAW_IP, _TLS_KEY_LOG = 101, 0x544C534B
_TCP, _UDP = 6, 17
_SYN, _PUSH, _ACK = 0x02, 0x08, 0x10
MOST_PAYLOAD_BYTES = 65000
_SYN_OPTIONS = struct.pack("!BBH4B", 2, 4, MOST_PAYLOAD_BYTES, 1, 3, 3, 7)
"""The largest segment, and a scaled window, since nothing acknowledges a long transfer."""

End = tuple[bytes, int]
"""An IPv4 address and a port."""


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _block(kind: int, body: bytes, options: dict[int, str] | None = None) -> bytes:
    body = _padded(body)
    for code, text in (options or {}).items():
        value = text.encode(errors="replace")[:4096]
        body += struct.pack("<HH", code, len(value)) + _padded(value)
    body += bytes(4 if options else 0)
    return struct.pack("<II", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)


def opening(application: str, comment: str, key_log: str) -> bytes:
    """Return what precedes the packets. Wireshark needs the secrets before their packets."""
    section = struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1)
    blocks = _block(_SECTION, section, {_COMMENT: comment, _APPLICATION: application})
    blocks += _block(_INTERFACE, struct.pack("<HHI", _RAW_IP, 0, 0))
    if secrets := key_log.encode(errors="replace"):
        blocks += _block(_SECRETS, struct.pack("<II", _TLS_KEY_LOG, len(secrets)) + secrets)
    return blocks


def _checksum(data: bytes) -> bytes:
    """The ones' complement sum of 16-bit words is the remainder by 0xFFFF."""
    return (0xFFFF - int.from_bytes(_padded(data)) % 0xFFFF).to_bytes(2)


@dataclass
class Conversation:
    """One connection. Each call returns packet blocks."""

    client: End
    server: End
    datagram: bool
    _next: dict[bool, int] = field(default_factory=lambda: {True: 0, False: 0})
    """The next sequence number of the client, and of the server."""

    def connect(self, time_s: float, comment: str) -> bytes:
        """Return TCP's handshake."""
        steps = () if self.datagram else ((True, _SYN), (False, _SYN | _ACK), (True, _ACK))
        return b"".join(self.send(side, b"", 0, time_s, comment, flags) for side, flags in steps)

    def send(
        self,
        by_client: bool,
        data: bytes,
        size: int,
        time_s: float,
        comment: str,
        flags: int = _PUSH | _ACK,
    ) -> bytes:
        """Return a packet with `size` bytes of payload, of which `data` was captured."""
        source, target = (self.client, self.server) if by_client else (self.server, self.client)
        header, addresses = struct.pack("!HH", source[1], target[1]), source[0] + target[0]
        if self.datagram:
            protocol, header, tail = _UDP, header + (8 + size).to_bytes(2), b""
        else:
            numbers = self._next[by_client], self._next[not by_client]
            protocol, tail = _TCP, bytes(2) + (_SYN_OPTIONS if flags & _SYN else b"")
            header += struct.pack("!IIBBH", *numbers, 18 + len(tail) << 2, flags, 0xFFFF)
            self._next[by_client] += 1 if flags & _SYN else size
        length = len(header) + 2 + len(tail) + size
        pseudo = addresses + struct.pack("!HH", protocol, length)
        header += _checksum(pseudo + header + tail + data) + tail
        ip = struct.pack("!BBHHHBB", 0x45, 0, 20 + length, 0, 0x4000, 64, protocol)
        packet = ip + _checksum(ip + addresses) + addresses + header + data
        high, low = divmod(round(time_s * 1e6), 1 << 32)
        body = struct.pack("<5I", 0, high, low, len(packet), 20 + length)
        return _block(_PACKET, body + packet, {_COMMENT: comment})
