"""What mbedTLS requires of each certificate in a chain, the root included: see its x509_crt.c.

A certificate bundle keeps only a root's name and key, so the board cannot check the rest.
"""

import datetime
import warnings
from collections.abc import Sequence

from cryptography import x509
from cryptography.x509.oid import ExtensionOID

from cipherwatt_plugins.net import pki

_UNDERSTOOD = (
    ExtensionOID.BASIC_CONSTRAINTS, ExtensionOID.KEY_USAGE, ExtensionOID.EXTENDED_KEY_USAGE,
    ExtensionOID.SUBJECT_ALTERNATIVE_NAME, ExtensionOID.CERTIFICATE_POLICIES,
    ExtensionOID.SUBJECT_KEY_IDENTIFIER, ExtensionOID.AUTHORITY_KEY_IDENTIFIER,
)  # fmt: skip


def accept_old_roots() -> None:
    """Some have a serial number of 0. mbedTLS takes that, and `cryptography` warns at each use."""
    warnings.filterwarnings("ignore", "Parsed a serial number")


def flaw(der: bytes, below: Sequence[bytes], deprecated: bool) -> str:
    """Return a sentence on why a certificate is refused above these others; empty if it is not.

    `below` starts with the server's own. A `deprecated` setup takes RSA keys from 1024 bits.
    """
    link, now = x509.load_der_x509_certificate(der), datetime.datetime.now(datetime.UTC)
    title, key = f"The certificate '{link.subject.rfc4514_string()}'", pki.key_name(der)
    least_bits = 1024 if deprecated else 2048
    if now > link.not_valid_after_utc:
        return f"{title} expired on {link.not_valid_after_utc:%Y-%m-%d}."
    if now < link.not_valid_before_utc:
        return f"{title} is not valid before {link.not_valid_before_utc:%Y-%m-%d %H:%M} UTC."
    if key.startswith("rsa") and int(key.removeprefix("rsa")) < least_bits:
        return f"{title} has an RSA key of less than {least_bits} bits."
    if any(own.critical and own.oid not in _UNDERSTOOD for own in _extensions(link)):
        return f"{title} has a critical extension that mbedTLS does not support."
    if below and not _may_issue(link):
        return f"{title} is not a CA, so it may not sign others."
    intermediates = map(x509.load_der_x509_certificate, below[1:])
    count = sum(other.issuer != other.subject for other in intermediates)
    if (most := _path_length(link)) is not None and count > most:
        return f"{title} allows {most} intermediate certificates, and the chain has {count}."
    return ""


def is_restricted(der: bytes) -> bool:
    """Whether a root's `flaw` depends on what is below it."""
    root = x509.load_der_x509_certificate(der)
    return not _may_issue(root) or _path_length(root) is not None


def _extensions(link: x509.Certificate) -> "list[x509.Extension[x509.ExtensionType]]":
    try:
        return list(link.extensions)
    except (ValueError, x509.DuplicateExtension, x509.UnsupportedGeneralNameType):
        return []  # Then nothing shows that it is a CA.


def is_ca(link: x509.Certificate) -> bool:
    """Whether a certificate's basic constraints call it a CA."""
    values = (own.value for own in _extensions(link))
    return any(isinstance(value, x509.BasicConstraints) and value.ca for value in values)


def _may_issue(link: x509.Certificate) -> bool:
    if link.version is x509.Version.v1:  # An old root has no extensions.
        return True
    usages = (own.value for own in _extensions(link) if isinstance(own.value, x509.KeyUsage))
    return is_ca(link) and all(usage.key_cert_sign for usage in usages)


def _path_length(link: x509.Certificate) -> int | None:
    values = (own.value for own in _extensions(link))
    return next((own.path_length for own in values if isinstance(own, x509.BasicConstraints)), None)
