"""Decrypts the records of one direction, from the secrets that the host's library gives."""

import hmac
from collections.abc import Mapping

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, aead, algorithms, modes

from cipherwatt_plugins.crypto.suites import Suite

Opened = tuple[int, bytes] | None
"""A record's content type and text; None if no key fits."""

_MAC_BYTES, _BLOCK_BYTES = 32, 16
_CLIENT_STAGES = (
    "CLIENT_EARLY_TRAFFIC_SECRET",
    "CLIENT_HANDSHAKE_TRAFFIC_SECRET",
    "CLIENT_TRAFFIC_SECRET_0",
)
_SERVER_STAGES = ("SERVER_HANDSHAKE_TRAFFIC_SECRET", "SERVER_TRAFFIC_SECRET_0")


def _hash(suite: Suite) -> str:
    return "sha384" if suite.name.endswith("384") else "sha256"


def _tag_bytes(suite: Suite) -> int:
    return 8 if "CCM8" in suite.name.replace("_", "") else 16


def _decrypt(suite: Suite, key: bytes, nonce: bytes, data: bytes, header: bytes) -> bytes | None:
    cipher: aead.AESCCM | aead.AESGCM | aead.ChaCha20Poly1305
    if "CCM" in suite.name:
        cipher = aead.AESCCM(key, _tag_bytes(suite))
    else:
        cipher = aead.AESGCM(key) if "GCM" in suite.name else aead.ChaCha20Poly1305(key)
    try:
        return cipher.decrypt(nonce, data, header)
    except (InvalidTag, ValueError):
        return None


def _xor(data: bytes, number: int) -> bytes:
    return (int.from_bytes(data) ^ number).to_bytes(len(data))


class Keys12:
    """TLS 1.2 and DTLS 1.2 (RFC 5246, section 6.3). `seed` is both randoms, the server's first."""

    def __init__(self, suite: Suite, master: bytes, seed: bytes, of_client: bool) -> None:
        self._suite, self._count = suite, 0
        seed = link = b"key expansion" + seed
        block = b""
        while len(block) < 128:
            link = hmac.digest(master, link, _hash(suite))
            block += hmac.digest(master, link + seed, _hash(suite))
        mac_bytes = _MAC_BYTES if "CBC" in suite.name else 0
        parts = []
        for size in (mac_bytes, suite.bits // 8, 12 if "CHACHA" in suite.name else 4):
            parts.append(block[:size] if of_client else block[size : 2 * size])
            block = block[2 * size :]
        self._mac_key, self._key, self._iv = parts

    def open(self, record: bytes, datagram: bool) -> Opened:
        """Decrypt the next record."""
        number = record[3:11] if datagram else self._count.to_bytes(8)
        body, header = record[13 if datagram else 5 :], number + record[:3]
        self._count += 1
        if self._mac_key:
            text = self._open_cbc(body, header)
        else:
            if "CHACHA" in self._suite.name:
                nonce = _xor(self._iv, int.from_bytes(number))
            else:
                nonce, body = self._iv + body[:8], body[8:]
            header += max(len(body) - _tag_bytes(self._suite), 0).to_bytes(2)
            text = _decrypt(self._suite, self._key, nonce, body, header)
        return None if text is None else (record[0], text)

    def _open_cbc(self, body: bytes, header: bytes) -> bytes | None:
        """The MAC follows the encrypted part (RFC 7366), or else lies inside it."""

        def verified(data: bytes) -> bytes:
            text, mac = data[:-_MAC_BYTES], data[-_MAC_BYTES:]
            signed = header + len(text).to_bytes(2) + text
            return text if hmac.digest(self._mac_key, signed, "sha256") == mac else b""

        if len(body) % _BLOCK_BYTES or len(body) <= _MAC_BYTES + _BLOCK_BYTES:
            return None
        outer = verified(body)
        cipher = Cipher(algorithms.AES(self._key), modes.CBC(body[:_BLOCK_BYTES]))
        padded = cipher.decryptor().update((outer or body)[_BLOCK_BYTES:])
        text = padded[: -padded[-1] - 1]
        return text if outer else verified(text) or None


class Keys13:
    """TLS 1.3 and DTLS 1.3 (RFC 8446, section 7.3). It tries the key of each stage in turn."""

    def __init__(self, suite: Suite, secrets: Mapping[str, bytes], of_client: bool) -> None:
        self._suite, self._secrets = suite, secrets
        self._counts = dict.fromkeys(_CLIENT_STAGES if of_client else _SERVER_STAGES, 0)

    def open(self, record: bytes, datagram: bool) -> Opened:
        """Decrypt the next record."""
        for stage in filter(self._secrets.__contains__, reversed(self._counts)):
            secret, number = self._secrets[stage], self._counts[stage]
            prefix, header = b"dtls13" if datagram else b"tls13 ", record[:5]
            if datagram:
                header, number = self._unmasked(record, secret, number)
            key = self._expand(secret, prefix + b"key", self._suite.bits // 8)
            nonce = _xor(self._expand(secret, prefix + b"iv", 12), number)
            padded = _decrypt(self._suite, key, nonce, record[len(header) :], header)
            if padded and (text := padded.rstrip(b"\0")):
                self._counts[stage] = number + 1
                return text[-1], text[:-1]
        return None

    def _expand(self, secret: bytes, label: bytes, size: int) -> bytes:
        info = size.to_bytes(2) + bytes([len(label)]) + label + b"\0"
        return hmac.digest(secret, info + b"\1", _hash(self._suite))[:size]

    def _unmasked(self, record: bytes, secret: bytes, expected: int) -> tuple[bytes, int]:
        """Return the header and number of a DTLS 1.3 record (RFC 9147, section 4.2.3)."""
        digits = 2 if record[0] & 8 else 1
        end = 1 + digits + (2 if record[0] & 4 else 0)
        key = self._expand(secret, b"dtls13sn", self._suite.bits // 8)
        sample = record[end : end + _BLOCK_BYTES].ljust(_BLOCK_BYTES)
        if "CHACHA" in self._suite.name:
            mask = Cipher(algorithms.ChaCha20(key, sample), None).encryptor().update(bytes(2))
        else:
            mask = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(sample)
        low = _xor(record[1 : 1 + digits].ljust(digits), int.from_bytes(mask[:digits]))
        span = 256**digits
        laps = max(round((expected - int.from_bytes(low)) / span), 0)
        return record[:1] + low + record[1 + digits : end], laps * span + int.from_bytes(low)
