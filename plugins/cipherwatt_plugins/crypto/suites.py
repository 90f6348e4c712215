"""Every cipher suite, key and key exchange group, with its strength and what its name means.

Strengths follow NIST SP 800-57 part 1, table 2: the highest of its levels that a key reaches.
"""

from dataclasses import dataclass, replace
from typing import Literal

from cipherwatt.plugin import Security, Setup, Values

PLAIN = "none"
"""The suite that stands for no TLS at all."""

Authentication = Literal["ecdsa", "rsa", "certificate", "psk"]

_TERMS = {
    "ECDHE": "ECDHE: an ephemeral key exchange, so a key that is stolen later cannot decrypt "
    "recorded traffic.",
    "ECDSA": "ECDSA: the server authenticates with an elliptic-curve signature.",
    "RSA": "RSA: the server authenticates with an RSA signature.",
    "PSK": "PSK: both sides already share a secret key, so there are no certificates.",
    "TLS": "TLS 1.3: a shorter handshake, mostly encrypted. The key and the group are chosen "
    "separately from the suite.",
    "AES128": "AES-128: the cipher that encrypts the data, with a 128-bit key.",
    "AES256": "AES-256: the cipher that encrypts the data, with a 256-bit key.",
    "GCM": "GCM: a mode that also detects tampering, with a 16-byte tag.",
    "CCM": "CCM: a mode that detects tampering with AES alone, so the code is small.",
    "CCM8": "CCM8: CCM with its tag cut to 8 bytes, for small packets. Forgery is easier.",
    "CBC": "CBC: an older mode, with a separate HMAC against tampering.",
    "CHACHA20": "ChaCha20-Poly1305: a 256-bit cipher that is fast without an AES accelerator.",
    "SHA256": "SHA-256: the hash from which the session keys are derived.",
    "SHA384": "SHA-384: the hash from which the session keys are derived.",
}


@dataclass(frozen=True)
class Suite:
    """A cipher suite, by its OpenSSL name and its IANA number."""

    name: str
    number: int

    @property
    def tls13(self) -> bool:
        """Whether it belongs to TLS 1.3. All others belong to TLS 1.2 and DTLS 1.2."""
        return self.name.startswith("TLS_")

    @property
    def authentication(self) -> Authentication:
        """How the server authenticates. "certificate" takes a key of either kind."""
        if self.tls13:
            return "certificate"
        if "PSK" in self.name:
            return "psk"
        return "ecdsa" if "ECDSA" in self.name else "rsa"

    @property
    def has_group(self) -> bool:
        """Whether the handshake has an elliptic-curve key exchange."""
        return self.tls13 or self.name.startswith("ECDHE")

    @property
    def needs(self) -> set[str]:
        """The features that a firmware must have for it."""
        features = {
            "tls13": self.tls13,
            "psk": "PSK" in self.name,
            "chacha20": "CHACHA" in self.name,
        }
        return {name for name, needed in features.items() if needed}

    @property
    def bits(self) -> int:
        """The length of the cipher's key."""
        return 128 if "AES128" in self._words() else 256

    @property
    def help(self) -> str:
        """Each part of the name, explained on a line of its own."""
        return "\n".join(_TERMS[word] for word in self._words() if word in _TERMS)

    def _words(self) -> list[str]:
        name = self.name.replace("AES_", "AES").replace("CCM_8", "CCM8")
        return name.replace("_", "-").split("-")


@dataclass(frozen=True)
class Key:
    """A kind of key. A curve also serves as a key exchange group, with its IANA `number`."""

    name: str
    title: str
    bits: int
    note: str
    number: int = 0
    tls13: bool = False
    quantum_safe: bool = False

    @property
    def rsa_bits(self) -> int:
        """The length of the modulus; 0 for a curve."""
        return int(self.name[3:]) if self.name.startswith("rsa") else 0

    @property
    def curve_bits(self) -> int:
        """The length of a curve's field; 0 for any other kind of key."""
        return 255 if self.name == "x25519" else int(self.name[-5:-2]) if self.is_curve else 0

    @property
    def is_curve(self) -> bool:
        """Whether it signs with ECDSA, so that TLS 1.2 counts it among the groups."""
        return self.name in CURVES

    @property
    def deprecated(self) -> bool:
        """Whether it is too weak for new designs."""
        return Security(self.bits).deprecated

    @property
    def short(self) -> str:
        """Its name in a table. A hybrid is best known by its IANA name."""
        return self.name if self.name in HYBRIDS else self.title

    @property
    def label(self) -> str:
        """Its name in a list, with its security level."""
        remarks = {"deprecated": self.deprecated, "quantum-safe": self.quantum_safe}
        applying = [remark for remark, applies in remarks.items() if applies]
        return ", ".join([self.title, f"{self.bits}-bit security", *applying])

    @property
    def help(self) -> str:
        """What it is, and what its level means."""
        return f"{self.note} Breaking it takes about 2^{self.bits} operations."


SUITES = {
    name: Suite(name, number)
    for name, number in {
        "ECDHE-ECDSA-AES128-GCM-SHA256": 0xC02B,
        "ECDHE-ECDSA-AES256-GCM-SHA384": 0xC02C,
        "ECDHE-ECDSA-CHACHA20-POLY1305": 0xCCA9,
        "ECDHE-ECDSA-AES128-CCM": 0xC0AC,
        "ECDHE-ECDSA-AES256-CCM": 0xC0AD,
        "ECDHE-ECDSA-AES128-CCM8": 0xC0AE,
        "ECDHE-ECDSA-AES256-CCM8": 0xC0AF,
        "ECDHE-RSA-AES128-GCM-SHA256": 0xC02F,
        "ECDHE-RSA-AES256-GCM-SHA384": 0xC030,
        "ECDHE-RSA-CHACHA20-POLY1305": 0xCCA8,
        "TLS_AES_128_GCM_SHA256": 0x1301,
        "TLS_AES_256_GCM_SHA384": 0x1302,
        "TLS_CHACHA20_POLY1305_SHA256": 0x1303,
        "TLS_AES_128_CCM_SHA256": 0x1304,
        "TLS_AES_128_CCM_8_SHA256": 0x1305,
        "PSK-AES128-GCM-SHA256": 0x00A8,
        "PSK-AES256-GCM-SHA384": 0x00A9,
        "PSK-CHACHA20-POLY1305": 0xCCAB,
        "PSK-AES128-CCM": 0xC0A4,
        "PSK-AES256-CCM": 0xC0A5,
        "PSK-AES128-CCM8": 0xC0A8,
        "PSK-AES256-CCM8": 0xC0A9,
        "ECDHE-PSK-CHACHA20-POLY1305": 0xCCAC,
        "ECDHE-PSK-AES128-CBC-SHA256": 0xC037,
    }.items()
}

_RSA = "RSA verifies quickly and signs slowly: twice the length is about 8 times the work."
_NIST = "A NIST curve, whose special prime allows fast modular reduction."
_BRAINPOOL = "A Brainpool curve. Its random prime has no fast modular reduction, so it is slow."
_KOBLITZ = "A Koblitz curve, rare in TLS."

CURVES = {
    key.name: key
    for key in (
        Key("secp160r1", "secp160r1", 80, "A curve too small for today's use.", 16),
        Key("secp192r1", "P-192", 80, _NIST, 19),
        Key("secp224r1", "P-224", 112, _NIST, 21),
        Key("secp256r1", "P-256", 128, f"{_NIST} The usual choice.", 23, tls13=True),
        Key("secp384r1", "P-384", 192, _NIST, 24, tls13=True),
        Key("secp521r1", "P-521", 256, _NIST, 25, tls13=True),
        Key("secp192k1", "secp192k1", 80, _KOBLITZ, 18),
        Key("secp224k1", "secp224k1", 112, _KOBLITZ, 20),
        Key("secp256k1", "secp256k1", 128, _KOBLITZ, 22),
        Key("brainpoolP256r1", "Brainpool P-256", 128, _BRAINPOOL, 26),
        Key("brainpoolP384r1", "Brainpool P-384", 192, _BRAINPOOL, 27),
        Key("brainpoolP512r1", "Brainpool P-512", 256, _BRAINPOOL, 28),
    )
}
RSA_KEYS = {
    f"rsa{length}": Key(f"rsa{length}", f"RSA-{length}", bits, _RSA, tls13=True)
    for length, bits in ((1024, 80), (2048, 112), (3072, 128), (4096, 128))
}
KEYS = CURVES | RSA_KEYS
GROUPS = CURVES | {
    "x25519": Key("x25519", "X25519", 128, "Curve25519, for key exchange only.", 29, tls13=True),
}
NO_GROUP = "none"
"""The group that stands for a pre-shared key without a key exchange."""
SAME_KEY = "same"
"""The client's key that stands for one of the same kind as the server's."""


def _lattice(note: str, *rows: tuple[str, str, int, int]) -> dict[str, Key]:
    return {name: Key(name, title, bits, note, n, True, True) for name, title, bits, n in rows}


ML_KEM = _lattice(
    "Post-quantum key encapsulation (FIPS 203).",
    ("ml-kem-512", "ML-KEM-512", 128, 0x0200),
    ("ml-kem-768", "ML-KEM-768", 192, 0x0201),
    ("ml-kem-1024", "ML-KEM-1024", 256, 0x0202),
)
ML_DSA = _lattice(
    "Post-quantum signatures (FIPS 204).",
    ("ml-dsa-44", "ML-DSA-44", 128, 0),
    ("ml-dsa-65", "ML-DSA-65", 192, 0),
    ("ml-dsa-87", "ML-DSA-87", 256, 0),
)
HYBRIDS = _lattice(
    "A curve and ML-KEM-768 together: secure while either one is. The level is the curve's.",
    ("X25519MLKEM768", "X25519 + ML-KEM-768", 128, 0x11EC),
    ("SecP256r1MLKEM768", "P-256 + ML-KEM-768", 128, 0x11EB),
)
ED25519 = Key(
    "ed25519", "Ed25519", 128, "Signatures on the Edwards form of Curve25519.", tls13=True
)
TLS_KEYS = KEYS | {ED25519.name: ED25519} | ML_DSA
TLS_GROUPS = GROUPS | HYBRIDS | ML_KEM


def shares_key(setup: Setup) -> bool:
    """Whether a pre-shared key takes the place of signatures."""
    suite = SUITES.get(str(setup.suite))
    is_psk_suite = suite is not None and suite.authentication == "psk"
    return is_psk_suite or setup.options.get("authentication") == "psk"


def client_key(values: Values) -> str:
    """Return the kind of key with which the client signs; empty if it has none."""
    if values.get("client_certificate") is not True:
        return ""
    own = values.get("client_key", SAME_KEY)
    return str(values.get("key", "") if own == SAME_KEY else own)


def tls_security(setup: Setup) -> Security:
    """Rate a setup by the weakest of cipher, both sides' keys and group.

    Every session key is derived from the pre-shared key, which a quantum computer cannot find.
    """
    if setup.suite not in SUITES:
        return Security(0)
    keys = [TLS_KEYS[name] for name in (setup.key, client_key(setup.values())) if name in TLS_KEYS]
    group = TLS_GROUPS.get(str(setup.options.get("group")))
    has_safe_keys = bool(keys) and all(key.quantum_safe for key in keys)
    return replace(
        Security(min(part.bits for part in (SUITES[setup.suite], *keys, group) if part)),
        quantum_safe_key_exchange=shares_key(setup) or bool(group and group.quantum_safe),
        quantum_safe_authentication=shares_key(setup) or has_safe_keys,
    )


def group_numbered(number: int) -> str:
    """Return the name of the group with this IANA number."""
    names = {group.number: name for name, group in TLS_GROUPS.items()} | {30: "x448"}
    return names.get(number, f"0x{number:04X}")


def suite_numbered(number: int) -> str:
    """Return the name of the suite with this IANA number."""
    names = {suite.number: name for name, suite in SUITES.items()}
    return names.get(number, f"0x{number:04X}")
