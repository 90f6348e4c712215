"""Says which library module each part of a linked image comes from, by its object file."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

# The first match counts. mbedTLS and wolfSSL share the names, so that their runs can be compared.
_SOURCES = {
    "Accelerator drivers": "accelerators cw_accelerators",
    "Secure element driver": "cw_element",
    "CipherWatt firmware": "cw_* port radio start digest*",
    "Bignum": "bignum* constant_time sp_* wolfmath tfm integer",
    "ECP": "ecp* ecc",
    "ECDSA and ECDH": "ecdsa ecdh",
    "Curve25519": "monocypher* curve25519 ed25519 fe_* ge_*",
    "micro-ecc": "uECC",
    "RSA": "rsa*",
    "Diffie-Hellman": "dhm dh ecjpake",
    "ML-KEM": "mlkem* wc_mlkem*",
    "ML-DSA": "mldsa* wc_mldsa",
    "AES": "aes",
    "Other ciphers": "aria camellia des des3 arc4",
    "Cipher modes": "gcm ccm cmac cipher* block_cipher nist_kw",
    "ChaCha20-Poly1305": "chacha* poly1305",
    "MD5": "md5",
    "RIPEMD-160": "ripemd*",
    "SHA-1": "sha1 sha",
    "SHA-256": "sha256",
    "SHA-512": "sha512",
    "SHA-3": "sha3",
    "HMAC and key derivation": "md hash hmac hkdf kdf",
    "Random numbers": "ctr_drbg hmac_drbg entropy* random",
    "X.509": "x509* asn* oid pem base64 coding",
    "Key handling": "pk pk_* pkparse pkwrite pkcs* pwdbased psa_*",
    "TLS": "ssl* mps_* tls* dtls* internal keys wolfio",
    "Library utilities": "platform* memory wc_port version* debug error logging",
}
_STRINGS = "Strings and constants"
"""The linker merges those of all files."""
_ARCHIVES = {"libc.a": "C library", "libgcc.a": "Compiler runtime"}
_ROW = re.compile(r"^ *(\w+) +\w+ +(\w+) +\d+ +(.+\.o\)?|<internal>):\((\.[^)]+)\)$", re.MULTILINE)
_KINDS = re.compile(r"\.(?:(?P<constant>text|s?rodata)|s?data|(?P<zeros>s?bss))\b")
OUTSIDE_LIBRARY = ("Accelerator drivers", "CipherWatt firmware", _STRINGS, *_ARCHIVES.values())


class Section(NamedTuple):
    """One of an object file's sections, such as `.text.memcpy` or `.rodata`, in the image."""

    address: int
    size: int
    name: str
    module: str


def module_of(made: str) -> str:
    """Name the module of an object file, or of "archive(member)". Unknown ones keep their name."""
    if made == "<internal>":
        return _STRINGS
    if made.endswith(")"):
        archive = Path(made.rpartition("(")[0]).name
        return _ARCHIVES.get(archive, archive)
    source = Path(made).stem.rpartition("-")[0]
    for module, patterns in _SOURCES.items():
        if any(fnmatchcase(source, pattern) for pattern in patterns.split()):
            return module
    return f"{source}.c"


def sizes(link_map: Path) -> dict[str, tuple[int, int]]:
    """Return the flash and the static RAM of each module. Initialised data takes both."""
    found: dict[str, tuple[int, int]] = {}
    for section in sections(link_map):
        if section.size and (kind := _KINDS.match(section.name)):
            flash, ram = found.get(section.module, (0, 0))
            flash += 0 if kind["zeros"] else section.size
            ram += 0 if kind["constant"] else section.size
            found[section.module] = flash, ram
    return found


def sections(link_map: Path) -> list[Section]:
    """Return the sections that a link map of lld lists."""
    return [
        Section(int(address, 16), int(size, 16), name, module_of(made))
        for address, size, made, name in _ROW.findall(link_map.read_text("utf-8", "replace"))
    ]
