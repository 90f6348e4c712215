"""About how many bytes our certificates and keys take, known before any is made."""

from cipherwatt_plugins.crypto.suites import ED25519, TLS_KEYS

_NAMES_AND_EXTENSIONS = 320
_FIXED = {
    ED25519.name: (44, 64, 48),
    "ml-dsa-44": (1334, 2420, 54),
    "ml-dsa-65": (1974, 3309, 54),
    "ml-dsa-87": (2614, 4627, 54),
}


def _parts(key: str) -> tuple[int, int, int]:
    """Return the bytes of the public key, of a signature and of the private key, in DER."""
    if key in _FIXED:
        return _FIXED[key]
    if size := TLS_KEYS[key].rsa_bits // 8:
        return size + 38, size, 9 * size // 2 + 48
    size = (TLS_KEYS[key].curve_bits + 7) // 8
    return 2 * size + 30, 2 * size + 8, 3 * size + 30


def public_bytes(key: str) -> int:
    """Return the size of a raw public key."""
    return _parts(key)[0]


def private_bytes(key: str) -> int:
    """Return the size of a private key."""
    return _parts(key)[2]


def certificate_bytes(key: str) -> int:
    """Return the most that one certificate takes, when its issuer has the same kind of key."""
    public, signature, _ = _parts(key)
    return _NAMES_AND_EXTENSIONS + public + signature
