"""What can be read from TLS records without a key."""

from collections.abc import Iterator

from cipherwatt_plugins.crypto.suites import group_numbered

_CHANGE_CIPHER_SPEC, _HANDSHAKE = 20, 22
_CLIENT_HELLO, _SERVER_HELLO, _SERVER_KEY_EXCHANGE = 1, 2, 12
_NAMED_CURVE = 3
_DTLS_MAJOR = 0xFE
_HANDSHAKE_EPOCH = 2
_KEY_SHARE = 51


def split(data: bytes, datagram: bool) -> Iterator[bytes]:
    """Yield the records. The last may be incomplete."""
    at = 0
    while at < len(data):
        first, header = data[at], 13 if datagram else 5
        if datagram and first >> 5 == 1:  # The short header of DTLS 1.3, whose bits give its form.
            header = 4 + (first >> 3 & 1) if first & 4 else len(data)
        end = at + header + int.from_bytes(data[at + header - 2 : at + header])
        yield data[at:end]
        at = end


def datagrams(data: bytes, max_bytes: int) -> list[bytes]:
    """Pack a flight of DTLS records into as few datagrams as will hold them."""
    packed: list[bytes] = []
    for record in split(data, datagram=True):
        if packed and len(packed[-1]) + len(record) <= max_bytes:
            packed[-1] += record
        else:
            packed.append(record)
    return packed


def is_handshake(datagram: bytes) -> bool:
    """Whether a DTLS datagram begins with part of a handshake, which is sent under a timer."""
    first = datagram[0]
    if first >> 5 == 1:
        return first & 3 == _HANDSHAKE_EPOCH
    return first in (_CHANGE_CIPHER_SPEC, _HANDSHAKE)


def is_cut_hello(data: bytes) -> bool:
    """Whether this is only the start of a DTLS record with a ClientHello."""
    is_hello = data[:2] + data[13:14] == bytes([_HANDSHAKE, _DTLS_MAJOR, _CLIENT_HELLO])
    return is_hello and len(data) < 13 + int.from_bytes(data[11:13])


class ClientFlights:
    """Tells a DTLS client's new datagrams from those that its timer makes it send again."""

    def __init__(self) -> None:
        self._seen: set[bytes] = set()
        self._is_repeating = False

    def note_wait(self, lapsed: bool) -> None:
        """Note that the client has waited for a datagram, and whether the wait timed out."""
        self._is_repeating = lapsed

    def is_repeat(self, datagram: bytes) -> bool:
        """Judge the client's next datagram. A timer may also run out while the client computes."""
        if datagram[0] == _HANDSHAKE:
            message = next(split(datagram, datagram=True))[13:]
            self._is_repeating |= message in self._seen
            self._seen.add(message)
        return self._is_repeating


class Repeats:
    """Drops the DTLS flights that a server repeats only because its timer ran out.

    OpenSSL's timer goes by this computer's clock, and a slow or emulated board outlasts it. A
    client that has really lost the flight says its hello again.
    """

    def __init__(self) -> None:
        self._heard = self._answered = self._flight = b""

    def hear(self, datagram: bytes) -> None:
        """Note what came from the client: the number of its hello, if it is one."""
        is_hello = datagram[:1] + datagram[13:14] == bytes([_HANDSHAKE, _CLIENT_HELLO])
        self._heard = datagram[17:19] if is_hello else b""

    def sift(self, data: bytes) -> bytes:
        """Return what of the server's records is to be sent."""
        # After the headers and the version stands the server's random.
        if self._flight and data[13:59] == self._flight[13:59] and self._heard != self._answered:
            data = data[len(self._flight) :]
        if data[:1] + data[13:14] == bytes([_HANDSHAKE, _SERVER_HELLO]):
            self._flight, self._answered = data, self._heard
        return data


def _messages(flights: bytes, datagram: bool) -> Iterator[tuple[int, bytes]]:
    """Yield the type and the start of each handshake message that is in the clear."""
    messages = b""
    for record in split(flights, datagram):
        if record[0] == _CHANGE_CIPHER_SPEC:
            break
        if record[0] == _HANDSHAKE:
            messages += record[13 if datagram else 5 :]
    header = 12 if datagram else 4
    while len(messages) >= header:
        # The last three bytes of either header give the length of what follows it.
        end = header + int.from_bytes(messages[header - 3 : header])
        if not (datagram and any(messages[6:9])):
            yield messages[0], messages[header:end]
        messages = messages[end:]


def _key_share(hello: bytes) -> bytes:
    # Version and random, the session's id, then suite, compression and the extensions' length.
    rest = hello[35 + int.from_bytes(hello[34:35]) + 5 :]
    while len(rest) >= 6 and int.from_bytes(rest[:2]) != _KEY_SHARE:
        rest = rest[4 + int.from_bytes(rest[2:4]) :]
    return rest[4:6]


def key_exchange_group(from_server: bytes, datagram: bool, psk: bool) -> str:
    """Return the group that a server chose; empty if it chose none. `psk` is for TLS 1.2."""
    for kind, body in _messages(from_server, datagram):
        number = _key_share(body) if kind == _SERVER_HELLO else b""
        if kind == _SERVER_KEY_EXCHANGE:
            share = body[2 + int.from_bytes(body[:2]) :] if psk else body
            number = share[1:3] if share[:1] == bytes([_NAMED_CURVE]) else b""
        if len(number) == 2:
            return group_numbered(int.from_bytes(number))
    return ""
