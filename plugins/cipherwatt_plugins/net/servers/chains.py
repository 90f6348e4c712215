"""Takes the shape of a real certificate chain. No key, signature or address of it is kept."""

import re
from collections.abc import Sequence

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, padding
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtensionOID

from cipherwatt.plugin import InputError, decode_text, guard
from cipherwatt_plugins.net import chain_rules, pki, user_files
from cipherwatt_plugins.net.chain_security import has_issued
from cipherwatt_plugins.net.servers.profile import (
    CERTIFIABLE,
    HASHES,
    MOST_CERTIFICATE_BYTES,
    MOST_CERTIFICATES,
    Certificate,
)

Shape = tuple[tuple[Certificate, ...], Certificate]
"""The certificates that are sent, and the root that the device trusts."""

_SIGNERS = {
    "1.3.101.112": "ed25519",
    "2.16.840.1.101.3.4.3.17": "ml-dsa-44",
    "2.16.840.1.101.3.4.3.18": "ml-dsa-65",
    "2.16.840.1.101.3.4.3.19": "ml-dsa-87",
}
_WHOLE_CHAIN = "Use fullchain.pem, or the output of openssl s_client -showcerts."
_NAME_LETTERS = 64


def _refusal(cause: str, fix: str = _WHOLE_CHAIN) -> InputError:
    return InputError(cause, fix, code="invalid-chain")


def _wrong_root(title: str) -> InputError:
    fix = "Check the root. Another one may have the same name, but not the same key."
    return _refusal(f"The chain of {title} does not lead to that root.", fix)


def chain_in(name: str) -> Shape:
    """Return the shape of the chain in a file, whose certificates may be in any order."""
    title, found = guard.source_of(name) or name, user_files.certificates(name)
    text = decode_text(user_files.read(name))
    # Without -showcerts, s_client lists the whole chain and prints only its first certificate.
    listed = len(set(re.findall(r"^ *(\d) s:", text, re.MULTILINE)))
    if (count := max(listed, text.count("-BEGIN CERTIFICATE-"))) > len(found):
        raise _refusal(f"{title} lists {count} certificates, and holds only {len(found)} in full.")
    return shape_of(title, found)


def shape_of(
    title: str, found: Sequence[bytes], trusted: Sequence[bytes] = (), as_sent: bool = False
) -> Shape:
    """Describe certificates in DER. `as_sent` says that a server sent exactly these.

    The device trusts the first issuer that is in `trusted` or is self-signed, or else the last.
    """
    if len(set(found)) > MOST_CERTIFICATES:
        raise InputError(
            f"{title} has {len(found)} certificates, and a chain can have {MOST_CERTIFICATES}.",
            "Use the chain of one server, not a bundle of roots.",
            code="limit-exceeded",
        )
    try:
        links = [x509.load_der_x509_certificate(der) for der in dict.fromkeys(found)]
        issuers = [ca for ca in trusted if any(has_issued(ca, der) for der in found)]
        roots = [x509.load_der_x509_certificate(der) for der in issuers]
        if trusted and not roots:
            raise _wrong_root(title)
        return _shape(title, links, roots, as_sent)
    except (
        ValueError,
        UnsupportedAlgorithm,
        x509.DuplicateExtension,
        x509.InvalidVersion,
    ) as error:
        raise _refusal(f"{title} has a certificate that cannot be read.") from error


def _shape(
    title: str, links: list[x509.Certificate], roots: list[x509.Certificate], as_sent: bool
) -> Shape:
    path = _path(links[0] if as_sent else _leaf(title, links), links)
    others = [link for link in links if link not in path]
    if roots and not any(root.subject == link.issuer for root in roots for link in path):
        raise _wrong_root(title)
    if not as_sent:
        # A root beside its cross-signed copy is the device's, and is not sent.
        names = [link.subject for link in path]
        roots = [link for link in others if link.issuer == link.subject and link.subject in names]
        others = [link for link in others if link not in roots]
    roots += [link for link in path if link.issuer == link.subject]
    count, root = len(path), None
    for place, link in enumerate(path):
        if root := next((root for root in roots if root.subject == link.issuer), None):
            count = place if link.issuer == link.subject else place + 1
            break
    if (
        len(links) == 1
        and not as_sent
        and _has(path[0], ExtensionOID.PRECERT_SIGNED_CERTIFICATE_TIMESTAMPS)
    ):
        raise _refusal(f"{title} has the certificate of a public CA without its intermediates.")
    sent = [_link(title, link, place < count) for place, link in enumerate((*path, *others))]
    if root is None:
        return tuple(sent), Certificate(
            _known(title, _signer(path[-1])), name=_name(path[-1].issuer)
        )
    known = _link(title, root, verified=False)
    return tuple(sent), Certificate(known.key, bytes=known.bytes, name=known.name)


def _leaf(title: str, links: Sequence[x509.Certificate]) -> x509.Certificate:
    def is_leaf(link: x509.Certificate) -> bool:
        if any(other.issuer == link.subject for other in links if other != link):
            return False
        # A self-signed certificate for a server usually calls itself a CA.
        return not chain_rules.is_ca(link) or (len(links) == 1 and link.issuer == link.subject)

    if len(links) == 1 and _is_root(links[0]):
        raise _refusal(
            f"{title} holds only the root certificate '{_name(links[0].subject)}', and "
            "server_chain needs the certificates that the server sends.",
            f"{_WHOLE_CHAIN} Or leave server_chain empty, and set server, such as server=aws-iot.",
        )
    leaves = list(filter(is_leaf, links))
    if len(leaves) != 1:
        raise _refusal(f"{title} has {len(leaves) or 'no'} server certificates, and needs one.")
    return leaves[0]


def _path(leaf: x509.Certificate, links: Sequence[x509.Certificate]) -> list[x509.Certificate]:
    path = [leaf]
    while path[-1].issuer != path[-1].subject:
        above = [link for link in links if link.subject == path[-1].issuer and link not in path]
        if not above:
            break
        path.append(min(above, key=lambda link: link.issuer == link.subject))
    return path


def _has(link: x509.Certificate, oid: x509.ObjectIdentifier) -> bool:
    return any(extension.oid == oid for extension in link.extensions)


def _is_root(link: x509.Certificate) -> bool:
    """`openssl req -x509` states no key usage, and a server's names are in subjectAltName."""
    values = (extension.value for extension in link.extensions)
    signs = any(isinstance(value, x509.KeyUsage) and value.key_cert_sign for value in values)
    is_named = _has(link, ExtensionOID.SUBJECT_ALTERNATIVE_NAME)
    return link.issuer == link.subject and signs and not is_named


def _link(title: str, link: x509.Certificate, verified: bool) -> Certificate:
    der, digest = link.public_bytes(Encoding.DER), link.signature_hash_algorithm
    if len(der) > MOST_CERTIFICATE_BYTES:
        cause = f"{title} has a certificate of more than {MOST_CERTIFICATE_BYTES} bytes."
        raise InputError(cause, "No TLS record holds it.", code="limit-exceeded")
    if verified and digest and digest.name not in HASHES:
        cause = f"{title} has a signature with {digest.name.upper()}, which mbedTLS refuses."
        raise _refusal(cause, "Issue the certificate again with SHA-256.")
    hash_name = digest.name if digest and verified else ""
    return Certificate(
        _known(title, pki.key_name(der)), hash_name, len(der), verified, _name(link.subject)
    )


def _known(title: str, key: str) -> str:
    if key not in CERTIFIABLE:
        fix = f"A chain may have these keys: {', '.join(CERTIFIABLE)}."
        raise _refusal(f"{title} has a key of the kind {key}, which no board supports.", fix)
    return key


def _signer(link: x509.Certificate) -> str:
    """Tell the issuer's key from its signature. An elliptic curve is taken to be NIST's."""
    scheme, oid = link.signature_algorithm_parameters, link.signature_algorithm_oid.dotted_string
    if isinstance(scheme, ec.ECDSA):
        bits = max(decode_dss_signature(link.signature)).bit_length()
        return f"secp{next((size for size in (256, 384) if bits <= size), 521)}r1"
    if isinstance(scheme, padding.PKCS1v15 | padding.PSS):
        return f"rsa{8 * len(link.signature)}"
    return _SIGNERS.get(oid, oid)


def _name(name: x509.Name) -> str:
    parts = name.get_attributes_for_oid(x509.OID_COMMON_NAME) or list(name)[-1:]
    text = str(parts[0].value)[:_NAME_LETTERS] if parts else ""
    return "".join(filter(str.isprintable, text))
