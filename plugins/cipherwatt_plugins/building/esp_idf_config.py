"""Between an sdkconfig and mbedTLS's options, as in Kconfig and esp_config.h of ESP-IDF 5.5.

Names are without CONFIG_MBEDTLS_ and MBEDTLS_.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from cipherwatt_plugins.building.headers import Configuration, Options
from cipherwatt_plugins.firmware.sdk.sdkconfig import Sdkconfig


@dataclass(frozen=True)
class _Switch:
    """An option of Kconfig. It is off unless all of `needs` are on, and it turns on `macros`."""

    name: str
    default: bool
    needs: str = ""
    macros: str | None = None
    """By default, the one of the same name."""

    @property
    def macro_names(self) -> list[str]:
        return [
            f"MBEDTLS_{own}" for own in (self.name if self.macros is None else self.macros).split()
        ]


def _switches(default: bool, names: str, needs: str = "") -> list[_Switch]:
    return [_Switch(name, default, needs) for name in names.split()]


def _exchange(name: str, default: bool, needs: str = "") -> _Switch:
    return _Switch(
        f"KEY_EXCHANGE_{name}", default, f"TLS_ENABLED {needs}", f"KEY_EXCHANGE_{name}_ENABLED"
    )


def _mode(name: str) -> _Switch:
    macro = f"SSL_TLS1_3_KEY_EXCHANGE_MODE_{name}_ENABLED"
    return _Switch(f"SSL_TLS1_3_KEXM_{name}", True, "SSL_PROTO_TLS1_3", macro)


_CURVES = """
    SECP192R1 SECP224R1 SECP256R1 SECP384R1 SECP521R1 SECP192K1 SECP224K1 SECP256K1 BP256R1 BP384R1
    BP512R1 CURVE25519
"""
_BY_CURVE = "KEY_EXCHANGE_ELLIPTIC_CURVE ECDH_C"
_SWITCHES = (
    *_switches(True, "HAVE_TIME AES_C ECP_C SHA1_C ECDSA_DETERMINISTIC SSL_KEEP_PEER_CERTIFICATE"),
    *_switches(True, "PEM_PARSE_C PEM_WRITE_C X509_CRL_PARSE_C X509_CSR_PARSE_C"),
    *_switches(False, "CAMELLIA_C DES_C DHM_C CHACHA20_C POLY1305_C HKDF_C RIPEMD160_C SHA3_C"),
    *_switches(False, "CMAC_C NIST_KW_C SSL_CONTEXT_SERIALIZATION SSL_VARIABLE_BUFFER_LENGTH"),
    _Switch("HAVE_TIME_DATE", False, "HAVE_TIME"),
    _Switch("SHA512_C", True, macros="SHA384_C SHA512_C"),
    _Switch("ERROR_STRINGS", True, macros="ERROR_C"),
    _Switch("DEBUG", False, macros="DEBUG_C"),
    _Switch("X509_TRUSTED_CERT_CALLBACK", False, macros="X509_TRUSTED_CERTIFICATE_CALLBACK"),
    _Switch("PKCS7_C", True, "X509_CRL_PARSE_C"),
    *_switches(True, "CCM_C GCM_C", "AES_C"),
    _Switch("CHACHAPOLY_C", False, "CHACHA20_C POLY1305_C"),
    *_switches(True, "ECDH_C ECP_NIST_OPTIM PK_PARSE_EC_EXTENDED PK_PARSE_EC_COMPRESSED", "ECP_C"),
    *(_Switch(f"ECP_DP_{curve}_ENABLED", True, "ECP_C") for curve in _CURVES.split()),
    _Switch("ECJPAKE_C", False, "ECP_C"),
    _Switch("ECP_RESTARTABLE", False, "ECP_C", "ECP_RESTARTABLE ECDH_LEGACY_CONTEXT"),
    _Switch("ECDSA_C", True, "ECDH_C"),
    *_switches(True, "SSL_PROTO_TLS1_2 SSL_ALPN", "TLS_ENABLED"),
    _Switch("SSL_KEYING_MATERIAL_EXPORT", False, "TLS_ENABLED"),
    _Switch("SSL_RENEGOTIATION", True, "SSL_PROTO_TLS1_2"),
    _Switch("CLIENT_SSL_SESSION_TICKETS", True, "TLS_ENABLED", "SSL_SESSION_TICKETS"),
    _Switch("SERVER_SSL_SESSION_TICKETS", True, "TLS_ENABLED", "SSL_TICKET_C"),
    _Switch(
        "SSL_PROTO_DTLS", False, "SSL_PROTO_TLS1_2",
        "SSL_PROTO_DTLS SSL_DTLS_ANTI_REPLAY SSL_DTLS_HELLO_VERIFY SSL_DTLS_SRTP "
        "SSL_DTLS_CLIENT_PORT_REUSE",
    ),
    _Switch("SSL_DTLS_CONNECTION_ID", False, "SSL_PROTO_DTLS"),
    _Switch("SSL_PROTO_TLS1_3", False, "TLS_ENABLED SSL_KEEP_PEER_CERTIFICATE"),
    _Switch("SSL_TLS1_3_COMPATIBILITY_MODE", True, "SSL_PROTO_TLS1_3"),
    *map(_mode, ("PSK", "EPHEMERAL", "PSK_EPHEMERAL")),
    _Switch("PSK_MODES", False, "TLS_ENABLED", ""),
    _Switch("KEY_EXCHANGE_ELLIPTIC_CURVE", True, "TLS_ENABLED ECP_C", ""),
    _exchange("PSK", False, "PSK_MODES"),
    _exchange("DHE_PSK", True, "PSK_MODES DHM_C"),
    _exchange("ECDHE_PSK", True, "PSK_MODES ECDH_C"),
    _exchange("RSA_PSK", True, "PSK_MODES"),
    _exchange("RSA", True),
    _exchange("DHE_RSA", True, "DHM_C"),
    _exchange("ECDHE_RSA", True, _BY_CURVE),
    _exchange("ECDH_RSA", True, _BY_CURVE),
    _exchange("ECDHE_ECDSA", True, f"{_BY_CURVE} ECDSA_C"),
    _exchange("ECDH_ECDSA", True, f"{_BY_CURVE} ECDSA_C"),
    _exchange("ECJPAKE", False, "ECJPAKE_C ECP_DP_SECP256R1_ENABLED"),
)  # fmt: skip
"""Each comes after those that it needs."""
_ROLES = {
    "TLS_SERVER_AND_CLIENT": ("SSL_SRV_C", "SSL_CLI_C"),
    "TLS_SERVER_ONLY": ("SSL_SRV_C",),
    "TLS_CLIENT_ONLY": ("SSL_CLI_C",),
    "TLS_DISABLED": (),
}
_WITH_TLS = ("SSL_TLS_C", "SSL_ENCRYPT_THEN_MAC", "SSL_EXTENDED_MASTER_SECRET")
_ALWAYS = ("AES_ROM_TABLES", "DEPRECATED_REMOVED")
_NEVER = ("ECP_DP_CURVE448_ENABLED", "SSL_DTLS_CONNECTION_ID_COMPAT", "NET_C", "TIMING_C")
_DRIVERS = ("AES", "SHA", "MPI", "ECC")
_OFF_IN_6 = (
    "SSL_KEEP_PEER_CERTIFICATE", "ECP_DP_SECP192R1_ENABLED", "ECP_DP_SECP224R1_ENABLED",
    "ECP_DP_SECP192K1_ENABLED", "ECP_DP_SECP224K1_ENABLED", "KEY_EXCHANGE_RSA",
    "KEY_EXCHANGE_RSA_PSK", "KEY_EXCHANGE_ECDH_RSA", "KEY_EXCHANGE_ECDH_ECDSA",
)  # fmt: skip
_SWITCHED_IN_6 = {"SHA384_C": "y", "ARIA_C": "n"}
"""With their defaults."""
_IN_BYTES, _OUT_BYTES = "MBEDTLS_SSL_IN_CONTENT_LEN", "MBEDTLS_SSL_OUT_CONTENT_LEN"


def configuration_of(
    config: Sdkconfig, title: str, usual: Options, sizes: tuple[int, int]
) -> Configuration:
    """Apply an sdkconfig to the library's `usual` options. `sizes` are those of the TLS buffers."""
    given = {
        name.removeprefix("MBEDTLS_"): state
        for name, state in config.options.items()
        if name.startswith("MBEDTLS_")
    }
    stock = _options({}, usual, config.major >= 6)
    found = Configuration(_options(given, usual, config.major >= 6), before=stock)
    found.options |= {_IN_BYTES: str(sizes[0]), _OUT_BYTES: str(sizes[1])}
    for switch in _SWITCHES:
        if switch.name in given:
            line = f"{title}: CONFIG_MBEDTLS_{switch.name}={given[switch.name]}"
            found.lines |= dict.fromkeys(switch.macro_names, line)
    return found


def _options(given: dict[str, str], usual: Options, is_version_6: bool) -> Options:
    chosen = [name for name, state in given.items() if name in _ROLES and state == "y"]
    roles = _ROLES[chosen[-1] if chosen else "TLS_SERVER_AND_CLIENT"]
    on = {"TLS_ENABLED"} if roles else set()
    for switch in _SWITCHES:
        default = switch.default and not (is_version_6 and switch.name in _OFF_IN_6)
        is_wanted = given[switch.name] == "y" if switch.name in given else default
        # mbedTLS 4 has TLS 1.3 without the peer's certificate, and 3.6 does not.
        is_needed = (
            switch.name == "SSL_KEEP_PEER_CERTIFICATE"
            and is_version_6
            and given.get("SSL_PROTO_TLS1_3") == "y"
        )
        if (is_wanted or is_needed) and set(switch.needs.split()) <= on:
            on.add(switch.name)
    if "SSL_PROTO_TLS1_3" in on:
        on |= (
            {"HKDF_C", "CLIENT_SSL_SESSION_TICKETS"}
            if given.get("DYNAMIC_BUFFER") == "y"
            else {"HKDF_C"}
        )
    if not on & {"GCM_C", "CCM_C", "CHACHAPOLY_C"}:
        on.discard("SERVER_SSL_SESSION_TICKETS")
    decided = {
        f"MBEDTLS_{name}" for name in (*_NEVER, *_WITH_TLS, *_ROLES["TLS_SERVER_AND_CLIENT"])
    }
    decided.update(name for switch in _SWITCHES for name in switch.macro_names)
    options = {name: value for name, value in usual.items() if name not in decided}
    options |= {name: "" for own in _SWITCHES if own.name in on for name in own.macro_names}
    options |= {f"MBEDTLS_{name}": "" for name in (*_ALWAYS, *roles, *(_WITH_TLS if roles else ()))}
    for name in _SWITCHED_IN_6 if is_version_6 else ():
        options.pop(f"MBEDTLS_{name}", None)
        options |= {f"MBEDTLS_{name}": ""} if given.get(name, _SWITCHED_IN_6[name]) == "y" else {}
    return options


def drivers(config: Sdkconfig) -> list[str]:
    """Name the options that put ESP-IDF's drivers in, where the virtual board has ours."""
    absent = "n" if config.is_whole else "y"
    names = (f"MBEDTLS_HARDWARE_{name}" for name in _DRIVERS)
    return [f"CONFIG_{name}" for name in names if config.options.get(name, absent) == "y"]


def sdkconfig_lines(options: Options) -> Iterator[str]:
    """Yield the lines that bring ESP-IDF as close to these options as it can come."""
    has = {name.removeprefix("MBEDTLS_") for name in options}
    role = next(
        name for name, own in _ROLES.items() if set(own) == has & {"SSL_SRV_C", "SSL_CLI_C"}
    )
    yield f"CONFIG_MBEDTLS_{role}=y"
    on = {own.name for own in _SWITCHES if set(own.macro_names) & options.keys()}
    on |= {"TLS_ENABLED"} if _ROLES[role] else set()
    # ESP-IDF always has CTR_DRBG, and so needs AES. Its Wi-Fi needs SHA-1.
    on |= {"AES_C", "SHA1_C"}
    for switch in reversed(_SWITCHES):
        on |= set(switch.needs.split()) if switch.name in on else set()
    for switch in _SWITCHES:
        if set(switch.needs.split()) <= on and (switch.name in on) != switch.default:
            yield f"CONFIG_MBEDTLS_{switch.name}={'y' if switch.name in on else 'n'}"
    yield from (
        f"CONFIG_{name}={options[name]}" for name in (_IN_BYTES, _OUT_BYTES) if name in options
    )
    yield "CONFIG_MBEDTLS_CERTIFICATE_BUNDLE=n"
