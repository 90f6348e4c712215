"""The smallest configuration of mbedTLS that does one setup. Names are without MBEDTLS_.

It leaves out what the setup does not use, and takes the library's smaller and slower code. It keeps
the AES tables in flash, to spare RAM, and the fast reduction of the NIST curves, which is small.
"""

import re
from collections.abc import Iterator

from cipherwatt.plugin import InputError, Setup
from cipherwatt_plugins.building.headers import Options
from cipherwatt_plugins.crypto.primitives import PRIMITIVES
from cipherwatt_plugins.crypto.suite_names import iana_name
from cipherwatt_plugins.crypto.suites import GROUPS, KEYS, SUITES, Key, Suite, client_key
from cipherwatt_plugins.firmware.sdk.notes import curve_option
from cipherwatt_plugins.firmware.sdk.own import IN_MBEDTLS
from cipherwatt_plugins.net.servers.catalogue import server_of

_RANDOM = "ENTROPY_C CTR_DRBG_C AES_C AES_ROM_TABLES AES_FEWER_TABLES SHA256_C SHA256_SMALLER MD_C"
_KEY_FILES = "ASN1_PARSE_C OID_C PK_C PK_PARSE_C"
_CERTIFICATES = (
    f"{_KEY_FILES} X509_USE_C X509_CRT_PARSE_C X509_REMOVE_INFO HAVE_TIME HAVE_TIME_DATE"
)
_TLS_13 = (
    "SSL_PROTO_TLS1_3 SSL_TLS1_3_COMPATIBILITY_MODE SSL_KEEP_PEER_CERTIFICATE HKDF_C PSA_CRYPTO_C "
    "PSA_KEY_STORE_DYNAMIC PSA_ASSUME_EXCLUSIVE_BUFFERS"
)
_BY_WORD = {
    "GCM": "CIPHER_C GCM_C",
    "CCM": "CIPHER_C CCM_C",
    "CBC": "CIPHER_C CIPHER_MODE_CBC",
    "CTR": "CIPHER_MODE_CTR",
    "CHACHA20": "CIPHER_C CHACHA20_C POLY1305_C CHACHAPOLY_C",
    "SHA3": "SHA3_C",
    **{name: f"{name}_C" for name in ("MD5", "SHA1", "SHA224", "SHA384", "SHA512")},
}
"""What a word in the name of a suite or a primitive needs."""


def minimal_options(setup: Setup) -> Options:
    """Return the options for a setup of one of the TLS workloads, or of a primitive."""
    suite, keys = SUITES.get(str(setup.suite)), _keys(setup)
    if setup.workload == "primitive":
        names = [*_for_primitive(str(setup.options["primitive"]))]
    else:
        names = [*_for_connection(setup, suite, keys)] if suite else []
    group = GROUPS.get(str(setup.options.get("group")))
    everything = [*keys, *filter(None, [group])]
    names += [_RANDOM, *(own for key in everything for own in _for_key(key))]
    options = dict.fromkeys(sorted({f"MBEDTLS_{name}" for name in " ".join(names).split()}), "")
    if {"MBEDTLS_SHA384_C", "MBEDTLS_SHA512_C"} & options.keys():
        options["MBEDTLS_SHA512_SMALLER"] = ""
    if "MBEDTLS_CIPHER_MODE_CBC" not in options and "ecb" not in str(
        setup.options.get("primitive")
    ):
        options["MBEDTLS_BLOCK_CIPHER_NO_DECRYPT"] = ""
    if everything:
        options["MBEDTLS_MPI_MAX_SIZE"] = str(max(map(_bytes, everything)))
    if "MBEDTLS_ECP_C" in options:
        options |= {"MBEDTLS_ECP_FIXED_POINT_OPTIM": "0", "MBEDTLS_ECP_WINDOW_SIZE": "2"}
    if suite:
        prefix = "MBEDTLS_TLS1_3_" if suite.tls13 else "MBEDTLS_TLS_"
        options["MBEDTLS_SSL_CIPHERSUITES"] = prefix + iana_name(suite).removeprefix("TLS_")
        options["MBEDTLS_SSL_IN_CONTENT_LEN"] = str(setup.options["tls_in_bytes"])
        options["MBEDTLS_SSL_OUT_CONTENT_LEN"] = str(setup.options["tls_out_bytes"])
    return options


def _keys(setup: Setup) -> list[Key]:
    server = server_of(setup.values())
    names = {setup.key, client_key(setup.values()), *(server.keys if server else ())}
    return [key for name, key in (KEYS | GROUPS).items() if name in names]


def _bytes(key: Key) -> int:
    return ((key.rsa_bits or key.curve_bits) + 7) // 8


def _for_key(key: Key) -> Iterator[str]:
    yield "BIGNUM_C HAVE_ASM"
    if key.rsa_bits:
        yield f"RSA_C PKCS1_V15 ASN1_WRITE_C {_KEY_FILES}"
    else:
        yield f"ECP_C {curve_option(key.name).removeprefix('MBEDTLS_')}"
    if re.fullmatch(r"secp\d+r1", key.name):
        yield "ECP_NIST_OPTIM"


def _for_words(name: str) -> Iterator[str]:
    return (_BY_WORD[word] for word in re.split("[-_]", name.upper()) if word in _BY_WORD)


def _for_primitive(name: str) -> Iterator[str]:
    primitive = PRIMITIVES[name]
    if primitive.needs not in IN_MBEDTLS:
        raise InputError(f"mbedTLS does not have {name}.", "Choose another primitive or sdk.")
    yield from _for_words(name)
    if primitive.family == "rsa":
        yield {"keygen": "GENPRIME", "sign": "", "verify": ""}.get(primitive.action, "PKCS1_V21")
    if primitive.family == "curve":
        yield "ECDSA_C ASN1_PARSE_C ASN1_WRITE_C" if name.startswith("ecdsa") else "ECDH_C"


def _for_connection(setup: Setup, suite: Suite, keys: list[Key]) -> Iterator[str]:
    options, is_server = setup.options, setup.workload == "https"
    has_group = options.get("group") in GROUPS
    yield "SSL_TLS_C SSL_SRV_C" if is_server else "SSL_TLS_C SSL_CLI_C"
    yield from _for_words(iana_name(suite))
    if has_group:
        yield "ECDH_C"
    if keys:
        yield from _for_certificates(setup, suite, keys)
    if suite.tls13:
        mode = "EPHEMERAL" if keys else "PSK_EPHEMERAL" if has_group else "PSK"
        yield f"{_TLS_13} SSL_TLS1_3_KEY_EXCHANGE_MODE_{mode}_ENABLED"
    else:
        exchange = iana_name(suite).removeprefix("TLS_").partition("_WITH")[0]
        yield f"SSL_PROTO_TLS1_2 SSL_EXTENDED_MASTER_SECRET KEY_EXCHANGE_{exchange}_ENABLED"
    if "CBC" in suite.name:
        yield "SSL_ENCRYPT_THEN_MAC"
    if setup.workload == "dtls":
        yield "SSL_PROTO_DTLS SSL_DTLS_ANTI_REPLAY"
    if options.get("resumption"):
        yield "SSL_SESSION_TICKETS HAVE_TIME"
        yield "SSL_TLS1_3_KEY_EXCHANGE_MODE_PSK_EPHEMERAL_ENABLED" if suite.tls13 else ""
        yield f"SSL_TICKET_C {'CCM_C' if 'CBC' in suite.name else ''}" if is_server else ""
    if options.get("alpn"):
        yield "SSL_ALPN"
    if options.get("max_fragment_bytes"):
        yield "SSL_MAX_FRAGMENT_LENGTH"


def _for_certificates(setup: Setup, suite: Suite, keys: list[Key]) -> Iterator[str]:
    yield _CERTIFICATES
    if setup.workload != "https":
        yield "SSL_SERVER_NAME_INDICATION"
    if server_of(setup.values()) or setup.options.get("broker"):
        yield "SHA384_C"  # Public authorities sign with it too.
    for key in keys:
        if key.rsa_bits:
            yield "PKCS1_V21 X509_RSASSA_PSS_SUPPORT" if suite.tls13 else ""
        else:
            yield "ECDSA_C ASN1_WRITE_C"
            yield "SHA512_C" if _bytes(key) > 48 else "SHA384_C" if _bytes(key) > 32 else ""
