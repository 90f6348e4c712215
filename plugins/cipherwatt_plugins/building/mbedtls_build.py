"""A user's own build of mbedTLS: its options, its files, and what it then offers."""

import re
from collections.abc import Sequence
from pathlib import Path

from cipherwatt.plugin import InputError
from cipherwatt_plugins.building import patches
from cipherwatt_plugins.building.compiling import SOURCES
from cipherwatt_plugins.building.crates import MBEDTLS_CRATE
from cipherwatt_plugins.building.headers import (
    Configuration,
    Options,
    header_text,
    is_data,
    macros,
    name_of,
    read_header,
    with_references,
)
from cipherwatt_plugins.building.library import Library, Offers, Preprocessor, Sources, Target
from cipherwatt_plugins.building.zig import Zig
from cipherwatt_plugins.crypto.libraries import MBEDTLS
from cipherwatt_plugins.crypto.primitives import PRIMITIVES as ALL_PRIMITIVES
from cipherwatt_plugins.crypto.suites import GROUPS, KEYS, RSA_KEYS, SUITES, Key
from cipherwatt_plugins.firmware.sdk.notes import curve_option
from cipherwatt_plugins.firmware.sdk.recipe import (
    CARRIES_OF_4,
    CERTIFICATE_BUNDLE,
    DYNAMIC_BUFFERS,
    PRIMITIVES,
    TLS,
    Recipe,
)

_OPTION = re.compile(r"MBEDTLS_|PSA_WANT_")
_PLATFORM = re.compile(
    r"""MBEDTLS_(
        (?!PK_RSA_ALT_SUPPORT)\w+_ALT(_\w+)?                                        # drivers
        | AESNI_C | AESCE_C | PADLOCK_C | AES_USE_HARDWARE_ONLY | HAVE_SSE2
        | SHA\d+_USE_(A64|ARMV8)\w+ | PSA_ACCEL_\w+ | PSA_CRYPTO_(DRIVERS|SE_C|SPM|BUILTIN_KEYS)
        | PLATFORM_\w+ | MEMORY_\w+ | THREADING_\w+ | NET_C | TIMING_C | FS_IO      # the system
        | PSA_ITS_FILE_C | PSA_CRYPTO_STORAGE_C
        | ENTROPY_\w+ | NO_PLATFORM_ENTROPY | NO_DEFAULT_ENTROPY_SOURCES            # entropy
        | PSA_INJECT_ENTROPY | PSA_CRYPTO_EXTERNAL_RNG
    )""",
    re.VERBOSE,
)
_OTHER_LIBRARIES = ("MBEDTLS_ECDH_VARIANT_EVEREST_ENABLED", "MBEDTLS_PSA_P256M_DRIVER_ENABLED")
_FURTHER_FILES = """
#ifdef MBEDTLS_USER_CONFIG_FILE
#include MBEDTLS_USER_CONFIG_FILE
#endif
#ifdef MBEDTLS_PSA_CRYPTO_CONFIG
#if defined(MBEDTLS_PSA_CRYPTO_CONFIG_FILE)
#include MBEDTLS_PSA_CRYPTO_CONFIG_FILE
#elif defined(MBEDTLS_PSA_CRYPTO_USER_CONFIG_FILE)
#include "psa/crypto_config.h"
#endif
#ifdef MBEDTLS_PSA_CRYPTO_USER_CONFIG_FILE
#include MBEDTLS_PSA_CRYPTO_USER_CONFIG_FILE
#endif
#endif
"""
"""What the library reads after a configuration."""
_LEAST_MODULES = 3
_MAY_BE_OVERLAY = (
    "It has no TLS. If it only changes the defaults, build with --config-kind overlay."
)
_FINAL_CHECKS = ("mbedtls/check_config.h", "mbedtls/build_info.h", "check_config.h")
"""Configurations for older versions end with these. The library includes them itself."""
_HEADER = "cw_own_config.h"
_NO_DATES = "MBEDTLS_HAVE_TIME_DATE is off, so the dates of certificates are not checked."
_SHORT_PSK = "MBEDTLS_PSK_MAX_LEN allows only 128-bit keys, so no 256-bit PSK suite is offered."
_NOT_IN_OWN_BUILDS = ("mbedtls_ecdsa_", "mbedtls_ecdh_", "mbedtls_ecp_group_load")
_DYNAMIC = ("setup", "handshake_step", "read", "write", "fetch_input")


def default_options(source: Path, toolchain: Zig) -> Options:
    """Return the configuration that the library comes with."""
    header = source / "include" / "mbedtls" / "mbedtls_config.h"
    return read_header(header, toolchain, ()).options


class Mbedtls(Library):
    """Version 3.6."""

    name, crate, header = MBEDTLS, MBEDTLS_CRATE, "mbedtls_config.h"
    files = re.compile(r"(library|include/\w+)/[\w.]+\.[ch]|configs/[\w/.-]+")
    landmark = "library/ssl_tls.c"

    def version(self, source: Path) -> str:
        paths = source.glob("include/mbedtls/*.h")
        texts = (
            path.read_text("utf-8", "replace")
            for path in paths
            if path.stem in ("build_info", "version")
        )
        found = re.search(r'define MBEDTLS_VERSION_STRING +"([\d.]+)"', "".join(texts))
        if not found or not re.fullmatch(r"3\.6\.(?!0$)\d+", found[1]):
            raise self.wrong_version(source, found[1] if found else "", "3.6.1 or a later 3.6")
        return found[1]

    def read(
        self, path: Path, source: Path, folders: Sequence[Path], toolchain: Zig, kind: str
    ) -> tuple[Configuration, str]:
        def read_after(before: Options) -> Configuration:
            places = (*folders, source / "include")
            return read_header(path, toolchain, places, before, _FURTHER_FILES, _FINAL_CHECKS)

        found, usual = read_after({}), default_options(source, toolchain)
        # An overlay has no reason to turn on a module that is on already.
        turned_on = sum(name in found.options and name.endswith("_C") for name in usual)
        turned_off = sum(name in found.lines and name not in found.options for name in usual)
        is_overlay = kind == "overlay" if kind else turned_on <= max(turned_off, _LEAST_MODULES - 1)
        if is_overlay:
            found = read_after(usual)
        elif not kind and "MBEDTLS_SSL_TLS_C" not in found.options:
            found.notes.append(_MAY_BE_OVERLAY)
        if not any(map(_OPTION.match, found.lines)):
            raise InputError(
                f"{path} is not a configuration of mbedTLS: it has no line such as #define "
                "MBEDTLS_AES_C.",
                "Choose the file that your project gives as MBEDTLS_CONFIG_FILE or "
                "MBEDTLS_USER_CONFIG_FILE.",
                code="build-failed",
            )
        return found, "overlay" if is_overlay else "whole configuration"

    def adapt(self, options: Options) -> tuple[Options, list[str], list[str]]:
        if other := next((name for name in _OTHER_LIBRARIES if name in options), ""):
            cause = f"{other} needs a library from 3rdparty, which a build does not compile."
            raise InputError(cause, "Turn it off.", code="build-failed")
        usable = {key: value for key, value in options.items() if not is_data(value)}
        replaced = [name_of(key) for key in options if _PLATFORM.fullmatch(name_of(key))]
        usable = {key: value for key, value in usable.items() if name_of(key) not in replaced}
        kept = with_references({key: usable[key] for key in usable if _OPTION.match(key)}, usable)
        notes = []
        has_hmac = {"MBEDTLS_HMAC_DRBG_C", "MBEDTLS_SHA256_C"} <= kept.keys()
        if "MBEDTLS_CTR_DRBG_C" not in kept and not has_hmac:
            needed = ("CTR_DRBG",) if "MBEDTLS_AES_C" in kept else ("HMAC_DRBG", "MD", "SHA256")
            added = [name for own in needed if (name := f"MBEDTLS_{own}_C") not in kept]
            kept |= dict.fromkeys(added, "")
            notes.append(f"Added for the firmware's random numbers: {', '.join(added)}.")
        if "MBEDTLS_X509_CRT_PARSE_C" in kept and "MBEDTLS_HAVE_TIME_DATE" not in kept:
            notes.append(_NO_DATES)
        if 16 <= _number(kept, "MBEDTLS_PSK_MAX_LEN", 32) < 32:
            notes.append(_SHORT_PSK)
        return kept, replaced, notes

    def configure(self, options: Options, source: Path, work: Path) -> list[str]:
        text = header_text(options) + '#include "cw_mbedtls_platform.h"\n'
        if any(name.startswith("PSA_WANT_") for name in options):
            # They take the place of the library's own list. This file has a guard, so adds nothing.
            text += '#define MBEDTLS_PSA_CRYPTO_CONFIG_FILE "cw_mbedtls_platform.h"\n'
        (work / _HEADER).write_text(text, "utf-8")
        return [f'-DMBEDTLS_CONFIG_FILE="{_HEADER}"', f"-I{work}", f"-isystem{source / 'include'}"]

    def offers(self, recipe: Recipe, source: Path, preprocess: Preprocessor) -> Offers:
        suite_file = source / "library" / "ssl_ciphersuites.c"
        found = macros(preprocess(source / "include" / "mbedtls" / "ssl.h", "-dM"))
        has = {name.removeprefix("MBEDTLS_") for name in found}
        has_tls = TLS in recipe.parts and "SSL_TLS_C" in has
        psk_bytes = _number(found, "MBEDTLS_PSK_MAX_LEN", 32)
        suites = _suites(preprocess(suite_file), psk_bytes) if has_tls else ()
        if "AES_ONLY_128_BIT_KEY_LENGTH" in has:
            suites = tuple(name for name in suites if not re.search("AES_?256", name))
        tables = (SOURCES / "core" / f"cw_{name}.c" for name in ("symmetric", "public_key"))
        text = "".join(map(preprocess, tables)) if PRIMITIVES in recipe.parts else ""
        names = set(re.findall(r'\{\s*"([\w-]+)",', re.sub(r'"\s+"', "", text)))
        primitives = tuple(name for name in ALL_PRIMITIVES if name in names)
        is_client, tickets = suites and "SSL_CLI_C" in has, "SSL_SESSION_TICKETS" in has
        is_plain = not recipe.parts  # A minimal build for plain text.
        modes = "SSL_TLS1_3_KEY_EXCHANGE_MODE_{}_ENABLED".format
        return {
            "suites": suites,
            "keys": tuple(key.name for key in (RSA_KEYS | GROUPS).values() if _has(key, found)),
            "primitives": primitives,
            "workloads": _those({
                "https": (suites and "SSL_SRV_C" in has) or is_plain,
                "https-client": is_client or is_plain,
                "mqtt": is_client or is_plain,
                "dtls": (is_client and "SSL_PROTO_DTLS" in has) or is_plain,
                "primitive": primitives,
            }),
            "options": _those({
                "second curve": True,
                "client resumption": tickets,
                "server resumption": tickets and "SSL_TICKET_C" in has,
                "tls13 psk": psk_bytes >= 16 and has & {modes("PSK"), modes("PSK_EPHEMERAL")},
                "no tls13 certificates": modes("EPHEMERAL") not in has,
                "no tls13 psk alone": modes("PSK") not in has,
                "no tls13 psk with group": modes("PSK_EPHEMERAL") not in has,
                "no tls13 resumption": modes("PSK_EPHEMERAL") not in has,
                "short psk": psk_bytes < 32,
                **{f"no certificate {key.name}": not _verifies(key, has) for key in KEYS.values()},
            }),
            "features": _those({"max-fragment": "SSL_MAX_FRAGMENT_LENGTH" in has}),
        }  # fmt: skip

    def sources(self, recipe: Recipe, source: Path, work: Path, target: Target) -> Sources:
        parts, options = recipe.parts, recipe.options
        own = ["own/cw_absent", "core/cw_mbedtls", "core/cw_random", "bundled/cw_library"]
        every = [name for name in patches.hook_names() if not name.startswith(_NOT_IN_OWN_BUILDS)]
        hooks = [name for name in every if name.startswith("mbedtls_pk_")]
        changes = [patches.CARRIES_OF_4] if CARRIES_OF_4 in parts else []
        flags = ["-DMBEDTLS_TEST_SW_INET_PTON"]  # The headers declare a function that is not there.
        if TLS in parts and "MBEDTLS_SSL_TLS_C" in options:
            own.append("core/cw_tls")
        if PRIMITIVES in parts:
            own += ["core/cw_keys", "core/cw_public_key", "core/cw_symmetric"]
        if CERTIFICATE_BUNDLE in parts:
            own.append("bundled/cw_certificate_bundle")
            flags.append("-DCW_WITH_CERTIFICATE_BUNDLE")
        if target.has_accelerators:
            own += ["bundled/cw_accelerators", "ports/virtual/accelerators"]
            hooks = [name for name in every if not name.startswith("mbedtls_ssl_")]
            changes.append(patches.GHASH_BY_WORDS)
        if DYNAMIC_BUFFERS in parts:
            own.append("bundled/cw_tls_memory")
            hooks += [f"mbedtls_ssl_{name}" for name in _DYNAMIC]
            changes.append(patches.VARIABLE_BUFFERS)
            flags += ["-DCW_WITH_DYNAMIC_BUFFERS", f"-I{work / 'library'}"]
        patches.prepare_mbedtls(source / "library", work / "library", hooks, changes)
        library = [(path, ()) for path in sorted((work / "library").glob("*.c"))]
        return Sources(library, [SOURCES / f"{name}.c" for name in own], flags)


def _those(conditions: dict[str, object]) -> tuple[str, ...]:
    return tuple(name for name, holds in conditions.items() if holds)


def _number(options: Options, name: str, default: int) -> int:
    found = re.fullmatch(r"\(?\s*(\d{1,9})[uU]?\s*\)?", options.get(name, ""))
    return int(found[1]) if found else default


def _has(key: Key, found: Options) -> bool:
    if not key.rsa_bits:
        return "MBEDTLS_ECP_C" in found and curve_option(key.name) in found
    most_bits = 8 * _number(found, "MBEDTLS_MPI_MAX_SIZE", 1024)
    return "MBEDTLS_RSA_C" in found and key.rsa_bits <= most_bits


def _verifies(key: Key, has: set[str]) -> bool:
    """Whether it has the signature and the hash of the host's certificates with this key."""
    digest = 512 if key.curve_bits > 384 else 384 if key.curve_bits > 256 else 256
    return f"MD_CAN_SHA{digest}" in has and ("PKCS1_V15" if key.rsa_bits else "ECDSA_C") in has


def _suites(text: str, psk_bytes: int) -> tuple[str, ...]:
    """Return those that ssl_ciphersuites.c both defines and has in its list of preferences."""
    preferred = text.partition("ciphersuite_preference[]")[2].partition("}")[0]
    defined = re.findall(r'\{\s*(0x\w+),\s*"TLS', text)
    numbers = {int(own, 16) for own in defined} & {
        int(own, 16) for own in re.findall(r"0x\w+", preferred)
    }
    return tuple(
        suite.name
        for suite in SUITES.values()
        if suite.number in numbers
        and (suite.authentication != "psk" or suite.bits <= 8 * psk_bytes)
    )
