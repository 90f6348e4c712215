"""Separates the options in a user_settings.h that choose wolfSSL's code from its platform's."""

import re
import tempfile
from pathlib import Path

from cipherwatt_plugins.building.headers import (
    Options,
    header_text,
    is_data,
    macros,
    name_of,
    with_references,
)
from cipherwatt_plugins.building.zig import ToolFailed, Zig

_FIPS = r"(HAVE|WOLFSSL|WOLFCRYPT)_FIPS\w* | HAVE_SELFTEST"
_PLATFORM = re.compile(
    rf"""
    # Operating systems, SDKs and chips
    \w*(ESP(IDF|32|8266|WROOM|_)|RTOS|STM32|FREESCALE|RENESAS|PIC32)\w* | PLATFORMIO
    | (WOLFSSL_)?(ARDUINO|MICRIUM|EBSNET|MBED|EMBOS|ZEPHYR|RIOT_OS|CONTIKI|CHIBIOS|NUCLEUS|VXWORKS
        |DEOS|UTASKER|APACHE_MYNEWT|FROSTED|KEIL|IAR_ARM|ROWLEY_ARM|MDK|LINUXKM|SGX|NRF5|NXP|IMX
        |XILINX|SIFIVE|PICOTCP|RPIPICO|PSOC|TI_|SILABS|MICROCHIP|ATMEL|MAX3266|uITRON|uTKERNEL)\w*
    # Drivers, and code that is not in the public source
    | \w*(ATECC|CRYPTOCELL|IOTSAFE|SE050|STSAFE|MAXQ|CAAM|KCAPI|AFALG|DEVCRYPTO|PKCS11|_PSA
        |CRYPTO_CB|CRYPTO_DEV|ASYNC_CRYPT|HW_METRICS|HW_MUTEX|USE_DEVID)\w*
    | WOLFSSL_SCE | HAVE_PK_CALLBACKS | HAVE_LIBZ | {_FIPS}
    # Sockets, files and threads
    | \w*(LWIP|SOCK|NETX|WRITEV|USER_IO|IO_TIMEOUT|WINDOWS_API|FILESYSTEM|CURRDIR|FILE_WARN
        |SYS_CA_CERTS|CRL_MONITOR|CRL_IO|THREAD|GETPID|ATOMICS|AUTOFORK)\w*
    | NO_WOLFSSL_DIR | USE_WOLFSSL_IO | HAVE_HTTP_CLIENT | WOLFSSL_IP(4|6|V6)
    # Entropy
    | CUSTOM_RAND_\w+ | \w*(DEV_RANDOM|GENSEED|GETRANDOM|RDSEED|RDRAND|ENTROPY|SEED_CB)\w*
    # Allocators and the C library
    | X[A-Z_]+ | (STRING|CTYPE)_USER | WOLFMEM_\w+ | WOLFSSL_NO_MALLOC | WOLFSSL_HAVE_M(IN|AX)
    | \w*(WOLFSSL_MEMORY|STATIC_MEM|TRACK_MEMORY|MALLOC_CHECK|NO_FORCE_ZERO)\w* | HAVE_\w+_H
    # Time
    | USER_TI(ME|CKS) | TIME_OVERRIDES | \w*(GMTIME|CURRTIME)\w* | HAVE_(TM|TIME_T)_TYPE
    | USE_WOLF_(TM|TIME_T|TIMEVAL_T|SUSECONDS_T)
    # Logging
    | \w*(DEBUG|PRINTF|USER_LOG)\w*
    # Other processors. cw_wolfssl_platform.h turns off what only some virtual boards can run.
    | SIZEOF_\w+ | \w+_ENDIAN_ORDER | WC_16BIT_CPU | HAVE___UINT128_T | WOLFSSL_SP_(ARM32_)?ASM
    | \w*(X86|AARCH64|ARM64|RISCV64|RISCV_|PPC|MIPS|S390|INTEL|AESNI)\w*
    """,
    re.VERBOSE,
)
_NOT_AN_OPTION = re.compile(
    r"""(?!WOLFSSL_)\w*[a-z]\w* | _\w* | (CONFIG|WC_CFG|WOLF_CONF|MDK_CONF|CTX)_\w+
    | \w*(USER_SETTINGS|OPTIONS_H)\w*""",
    re.VERBOSE,
)
"""Include guards, and the switches from which a header works out its options."""
_PORTABLE = re.compile(
    r"""(?!NO_(MAIN_DRIVER|OLD_\w+NAMES?|STDLIB_\w+|\w+_H)$)
    (NO|HAVE|WC|ECC|TFM|ALT|GCM|RSA|FP|SP|OPENSSL)_\w+
    | WOLFSSL_(SMALL_STACK|(HAVE|SP|AES)_\w+|SHA\d+|STATIC_PSK|DTLS|LEANPSK|ALT_CERT_CHAINS)""",
    re.VERBOSE,
)
"""The options that a platform may imply, and that mean the same on any other."""
_INCLUDES_AND_ERRORS = re.compile(r"^[ \t]*#[ \t]*(include|error)\b(.*\\\n)*.*", re.MULTILINE)
_ASSEMBLY = {
    r"WOLFSSL_SP_ARM_CORTEX_M(_ASM)?|WOLFSSL_SP_ARM32|WOLFSSL_ARMASM|TFM_ARM": "Cortex-M3 and M4",
    r"WOLFSSL_SP_ARM_THUMB(_ASM)?": "Cortex-M",
    r"WOLFSSL_SP_RISCV32": "RISC-V",
}
_ARMASM_WITH_CLANG = ["WOLFSSL_ARMASM_INLINE", "WOLFSSL_ARMASM_AES_BLOCK_INLINE"]
"""As a function of its own, the AES block returns a word in r7, which clang saves and restores."""
_OTHER_HEAPS = re.compile(r"\w*STATIC_MEM\w*|WOLFSSL_NO_MALLOC")
_DRIVERS = re.compile(
    r"WOLFSSL_(ESP32|ESPWROOM32\w*|STM32[A-Z]\w*|RENESAS\w+|SILABS\w+|ATECC\w+|SE050|CRYPTOCELL)"
)


def is_option(key: str) -> bool:
    """Whether a macro may mean something to wolfSSL."""
    return not _NOT_AN_OPTION.fullmatch(name_of(key))


def _is_platform(key: str, value: str, options: Options) -> bool:
    if key.startswith("WOLFSSL_ARMASM") and "WOLFSSL_ARMASM_THUMB2" not in options:
        return True  # The rest of it is for Cortex-A.
    if key == "SP_WORD_SIZE":
        return value.strip("() ") != "32"
    return "(" in key or bool(_PLATFORM.fullmatch(key))


def implied_options(options: Options, source: Path, toolchain: Zig) -> Options:
    """Return what settings.h defines only because of the platform, such as WC_RSA_BLINDING."""
    text = (source / "wolfssl" / "wolfcrypt" / "settings.h").read_text("utf-8", "replace")
    theirs = {key: value for key, value in options.items() if not re.fullmatch(_FIPS, key, re.X)}
    ours = {key: value for key, value in theirs.items() if not _is_platform(key, value, theirs)}
    # ST's headers define this where there is a clock, and a virtual board has one.
    flags = ("-dM", "-DWOLFSSL_USER_SETTINGS", "-DHAL_RTC_MODULE_ENABLED")
    with tempfile.TemporaryDirectory() as folder:

        def settled(given: Options) -> Options:
            path = Path(folder, "settings.h")
            path.write_text(header_text(given) + _INCLUDES_AND_ERRORS.sub("", text), "utf-8")
            return macros(toolchain.preprocess(flags, path))

        try:
            with_platform, without = settled(theirs), settled(ours)
        except ToolFailed:
            return {}  # The build meets the same error, and reports it with the user's line.
    return {
        name: value
        for name, value in with_platform.items()
        if name not in without and _PORTABLE.fullmatch(name) and not _PLATFORM.fullmatch(name)
    }


def adapted(options: Options) -> tuple[Options, list[str], list[str]]:
    """Return the options to compile, the platform's that were replaced, and notes."""
    own = {key: value for key, value in options.items() if is_option(key)}
    replaced = [name_of(key) for key, value in own.items() if _is_platform(key, value, own)]
    usable = {
        key: value
        for key, value in options.items()
        if name_of(key) not in replaced and not is_data(value)
    }
    kept = with_references({key: value for key, value in usable.items() if key in own}, usable)
    if "CUSTOM_RAND_GENERATE_BLOCK" in options:  # It takes the place of the Hash_DRBG.
        kept["WC_NO_HASHDRBG"] = ""
    changes = _complete(kept)
    return kept, replaced, [*changes, *_differences(kept, replaced)]


def _complete(kept: Options) -> list[str]:
    """Change what our platform cannot do without, and say so."""
    notes = []
    if kept.pop("NO_SHA256", None) is not None:
        notes.append("Removed for the firmware's random numbers: NO_SHA256.")
    has_dh = "NO_DH" not in kept and not _is_tiny(kept)
    needs = {
        "OpenSSL 3 on the host": _needed_by_openssl(kept),
        "a C library without pow() and log()": ["WOLFSSL_DH_CONST"] if has_dh else [],
        "clang's assembler": _ARMASM_WITH_CLANG if "WOLFSSL_ARMASM" in kept else [],
    }
    for reason, names in needs.items():
        if added := [name for name in names if name not in kept]:
            kept |= dict.fromkeys(added, "")
            notes.append(f"Added for {reason}: {', '.join(added)}.")
    return notes


def _is_tiny(kept: Options) -> bool:
    """Whether settings.h chooses the options, for its smallest profile of TLS 1.3."""
    return any(name.startswith("WOLFSSL_TINY_TLS13") for name in kept)


def _needed_by_openssl(kept: Options) -> list[str]:
    """It shares no curve with a client that lists none, and refuses a server without RFC 5746."""
    if kept.keys() & {"WOLFCRYPT_ONLY", "NO_TLS"} or _is_tiny(kept):
        return []
    needed = ["HAVE_SUPPORTED_CURVES"] if kept.keys() & {"HAVE_ECC", "HAVE_CURVE25519"} else []
    # wolfSSL cannot compile that extension with NO_ASN, and such a server is not offered.
    without = {"NO_WOLFSSL_SERVER", "WOLFSSL_NO_TLS12", "HAVE_SECURE_RENEGOTIATION", "NO_ASN"}
    if not kept.keys() & without:
        needed.append("HAVE_SERVER_RENEGOTIATION_INFO")
    return ["HAVE_TLS_EXTENSIONS", *needed] if needed else []


def _differences(kept: Options, replaced: list[str]) -> list[str]:
    notes = []
    for pattern, cores in _ASSEMBLY.items():
        if names := ", ".join(name for name in kept if re.fullmatch(pattern, name)):
            notes.append(f"The assembly of {names} runs on {cores}. Other boards run portable C.")
    if any(map(_DRIVERS.fullmatch, replaced)):
        notes.append("No hardware accelerator is used: wolfSSL computes everything in software.")
    if any(map(_OTHER_HEAPS.fullmatch, replaced)):
        notes.append("Memory comes from the firmware's heap, and not from a static pool.")
    if "NO_ASN_TIME" in kept and not kept.keys() & {"NO_CERTS", "WOLFCRYPT_ONLY"}:
        notes.append("NO_ASN_TIME is defined, so the dates of certificates are not checked.")
    return notes
