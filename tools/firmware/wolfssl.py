"""Builds the core with wolfSSL in place of mbedTLS.

wolfSSL is under GPL 3, so no image may hold it together with Espressif's Wi-Fi archives.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cipherwatt_plugins.building.compiling import Unit, stamp
from cipherwatt_plugins.building.patches import calls_mbedtls
from tools.firmware.compiling import RV32, WARNINGS, Core, compile_units, link
from tools.firmware.libraries import SOURCES, UNPACKED, WORK

FEATURES = ("tls13", "dtls", "psk", "chacha20", "max-fragment")
OWN = SOURCES / "wolfssl"
ESPRESSIF_LIBC = OWN / "espressif" / "libc.c"
FLAGS = ("-DWOLFSSL_USER_SETTINGS", f"-I{OWN}", f"-isystem{UNPACKED / 'wolfssl'}")
_TLS = "dtls dtls13 internal keys ssl tls tls13 wolfio"
_CRYPTO = """
    aes asn chacha chacha20_poly1305 coding curve25519 ecc ed25519 fe_operations ge_operations hash
    hmac kdf memory poly1305 random rsa sha256 sha3 sha512 sp_c32 sp_int wc_mldsa wc_mlkem
    wc_mlkem_poly wc_port wolfmath fe_low_mem ge_low_mem
"""
LIBRARY = [
    *(UNPACKED / "wolfssl" / "src" / f"{name}.c" for name in _TLS.split()),
    *(UNPACKED / "wolfssl" / "wolfcrypt" / "src" / f"{name}.c" for name in _CRYPTO.split()),
]
AS_XTENSA = replace(RV32, flags=(*RV32.flags, "-DCURVE25519_SMALL", "-DED25519_SMALL"))
"""RISC-V with what wolfSSL's settings.h selects on Xtensa, for the virtual ESP32 and S3."""


def _compile(core: Core, shared: Sequence[Path], own: Sequence[Path]) -> list[Path]:
    # On Xtensa it takes its small Curve25519, which has constant time there, and says so.
    flags = (*FLAGS, "-Wno-#warnings") if core.name == "xtensa" else FLAGS
    # mbedTLS looks its AES tables up directly, and so does wolfSSL with this.
    aes_flags = (*flags, "-DWC_NO_CACHE_RESISTANT")
    units: list[Unit] = [(path, aes_flags if path.stem == "aes" else flags) for path in LIBRARY]
    units += [(path, (*WARNINGS, *flags)) for path in own]
    units += [(path, WARNINGS) for path in shared]
    configs = b"".join(path.read_bytes() for path in sorted(OWN.glob("*.h")))
    return compile_units(core, units, configs)


def objects(core: Core, extra: Sequence[Path], digest: str) -> list[Path]:
    """Return the objects of the core, wolfSSL and `extra`. Link them with `wolfssl_wraps`."""
    neutral = [path for path in sorted(SOURCES.glob("core/*.c")) if not calls_mbedtls(path)]
    return _compile(
        core, [*neutral, *extra, stamp(WORK / core.name, digest)], sorted(OWN.glob("*.c"))
    )


def refuse_archives(name: str) -> None:
    """End the build if the linker took code from any archive but ours."""
    archives = set(re.findall(r"([\w-]+\.a)\(", (WORK / f"{name}.map").read_text()))
    if others := archives - {"libcipherwatt.a"}:
        raise SystemExit(f"{name} must not hold {', '.join(sorted(others))}: wolfSSL is GPL.")


def link_peer() -> tuple[bytes, int]:
    """Build the host's own wolfSSL, which runs in an emulator. Return its code and entry point."""
    shared = [SOURCES / "core" / f"cw_{name}.c" for name in ("reply", "settings")]
    shared += [SOURCES / "ports" / "peer" / "port.c", SOURCES / "ports" / "bare" / "start.c"]
    own = [OWN / f"cw_wolfssl{name}.c" for name in ("", "_credentials", "_tls")]
    wrapped = ("--wrap=wc_PRF_TLS", "--wrap=wc_Tls13_HKDF_Expand_Label_ex")
    return link(RV32, "peer-wolfssl", _compile(RV32, shared, own), *wrapped)
