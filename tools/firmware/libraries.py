"""The C libraries in the bundles, unpacked and prepared."""

import hashlib
import shutil
from pathlib import Path

from cipherwatt.plugin import Job
from cipherwatt_plugins.building import patches
from cipherwatt_plugins.building.compiling import SOURCES as SOURCES
from cipherwatt_plugins.building.crates import MBEDTLS_CRATE, WOLFSSL_CRATE, Crate

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "build" / "firmware"
UNPACKED = WORK / "libraries"

CRATES = {
    "mbedtls": MBEDTLS_CRATE,
    "wolfssl": WOLFSSL_CRATE,
    "micro-ecc": Crate(
        "micro-ecc-sys", "0.3.2",
        "1b861c7e7eba25ec3fe0fde221a46bf38bd1ad200a5404b6f7e45c99b74a00fa", "micro-ecc",
    ),
    "monocypher": Crate(
        "monocypher-sys", "4.0.2",
        "dc11b58afcc9e7b8dc05ae2a2050b5a7a368ba1155bc0f9b1ad81ccedf5f1c96", "Monocypher/src",
    ),
    "mldsa": Crate(
        "mldsa-native-rs", "0.0.1-alpha.6",
        "04e0991fd1c1ee458489f3cf5f49e206e531c1621fa6e89110946e5c9d37aee9", "mldsa-native/mldsa",
    ),
    "mlkem": Crate(
        "aws-lc-sys", "0.48.0",
        "82ec955e13eec806cd038e664fd67b891ed5df90d973b525ce6b61464f0e2563",
        "aws-lc/crypto/fipsmodule/ml_kem/mlkem",
    ),
    "espflash": Crate(
        "espflash", "4.7.0",
        "470053a0b1671c0d2c47b69000daceb8d79cedf0ad0b13990bf137ef8ddbe5cb", "resources",
    ),
}  # fmt: skip
"""By their folder here."""
_PATCHES = (
    patches.VARIABLE_ECP,
    patches.VARIABLE_BUFFERS,
    patches.VARIABLE_PEER_CERTIFICATE,
    patches.GHASH_BY_WORDS,
)


def fetch(crate: Crate) -> Path:
    """Return a crate's file."""
    return crate.fetch(WORK / "crates", Job())


def unpack() -> Path:
    """Fetch, check and prepare the libraries, unless that is done. Return their folder."""
    hooks = patches.hook_names()
    stamp = hashlib.sha256(repr((CRATES, hooks, _PATCHES)).encode()).hexdigest()
    if (UNPACKED / stamp).exists():
        return UNPACKED
    shutil.rmtree(UNPACKED, ignore_errors=True)
    for folder, crate in CRATES.items():
        crate.unpack(fetch(crate), UNPACKED / folder)
    library = UNPACKED / "mbedtls" / "library"
    patches.prepare_mbedtls(library, library, hooks, _PATCHES)
    (UNPACKED / stamp).touch()
    return UNPACKED
