"""The user's own certificates and keys, as PEM or DER files, or as PEM text from `env:`."""

from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from cipherwatt.plugin import InputError, decode_text, guard, read_file
from cipherwatt_plugins.net.chain_rules import accept_old_roots
from cipherwatt_plugins.net.identity import Identity
from cipherwatt_plugins.net.pki import key_der, key_pem

_SIGNED_DATA = bytes.fromhex("06092a864886f70d010702")
"""The object identifier at the start of a PKCS #7 file in DER."""


def _title(name: str) -> str:
    return guard.source_of(name) or name


def read(name: str) -> bytes:
    """Return a file's DER, or its PEM as UTF-8."""
    source = guard.source_of(name)
    if source and "-----BEGIN" in name:
        return name.replace("\\n", "\n").encode(errors="replace")  # As .env files write lines.
    try:
        data = read_file(name)
    except InputError:
        if source:
            cause = f"{source} holds neither PEM text nor the name of a readable file."
            raise InputError(cause, "Check that variable.") from None
        raise
    text = decode_text(data)
    return text.encode() if "-----BEGIN" in text else data


def certificates(name: str) -> tuple[bytes, ...]:
    """Return the certificates in a file, as DER."""
    data = read(name)
    accept_old_roots()
    try:
        if b"-----BEGIN" in data:
            found = x509.load_pem_x509_certificates(data)
        else:
            found = [x509.load_der_x509_certificate(data)]
    except ValueError as error:
        if b"-----BEGIN PKCS7" in data or _SIGNED_DATA in data[:20]:
            form = "PEM" if b"-----BEGIN" in data else "DER"
            raise InputError(
                f"{_title(name)} is in the PKCS #7 format (.p7b), which CipherWatt does not read.",
                f"Convert it: openssl pkcs7 -print_certs -inform {form} -in FILE -out chain.pem",
            ) from error
        cause = f"{_title(name)} holds no certificate."
        raise InputError(cause, "Specify a certificate in PEM or DER format.") from error
    return tuple(certificate.public_bytes(serialization.Encoding.DER) for certificate in found)


def identity(certificate_name: str, key_name: str) -> Identity | None:
    """Return a chain with its key, which may be in the same file; None without a certificate."""
    if not certificate_name:
        return None
    chain, key_name = certificates(certificate_name), key_name or certificate_name
    data = read(key_name)
    try:
        is_pem = b"-----BEGIN" in data
        load = serialization.load_pem_private_key if is_pem else serialization.load_der_private_key
        key: Any = load(data, None)
        der = key_der(key)
    except (ValueError, TypeError, UnsupportedAlgorithm) as error:
        cause = f"{_title(key_name)} holds no unencrypted RSA or EC key."
        raise InputError(cause, "Specify a private key without a password.") from error
    if key.public_key() != x509.load_der_x509_certificate(chain[0]).public_key():
        cause = f"{_title(key_name)} is not the key of {_title(certificate_name)}."
        raise InputError(cause, "Specify the key that matches the certificate.")
    guard.hide(key_pem(der).decode())
    return Identity(chain, der)
