"""How the firmware gets between the parts of a library: changes to mbedTLS, and wolfSSL's wraps."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from cipherwatt.plugin import InputError
from cipherwatt_plugins.building.compiling import SOURCES

Patch = tuple[str, dict[str, str]]
"""A file of mbedTLS, and what replaces each of some texts in it."""

VARIABLE_ECP: Patch = "ecp.c", {
    "p_eq_g = (MPI_ECP_CMP(&P->Y": "p_eq_g = (cw_fixed_point() && MPI_ECP_CMP(&P->Y",
    "#if (MBEDTLS_ECP_WINDOW_SIZE < 6)": "#if 1",
    "w > MBEDTLS_ECP_WINDOW_SIZE)": "w > cw_window_size())",
    "w = MBEDTLS_ECP_WINDOW_SIZE;": "w = cw_window_size();",
    '#include "bn_mul.h"': '#include "bn_mul.h"\n'
    "int cw_fixed_point(void);\nunsigned char cw_window_size(void);",
}  # fmt: skip
VARIABLE_BUFFERS: Patch = "ssl_misc.h", {
    "  (MBEDTLS_SSL_IN_CONTENT_LEN))": "  cw_in_room_bytes)",
    "  (MBEDTLS_SSL_OUT_CONTENT_LEN))": "  cw_out_room_bytes)",
}  # fmt: skip
VARIABLE_PEER_CERTIFICATE: Patch = "ssl_tls.c", {
    "_parse_der(chain, ssl->in_msg + i, n);": "_parse_der_with_ext_cb(chain, ssl->in_msg + i, "
    "n, cw_keep_peer_certificate(), NULL, NULL);",
}  # fmt: skip
GHASH_BY_WORDS: Patch = "gcm.c", {
    f"mbedtls_xor_no_simd(u8z, u8z, (uint8_t *) H[{half}], 16);":
    f"(void) u8z; u64z[0] ^= H[{half}][0]; u64z[1] ^= H[{half}][1];"
    for half in ("lo", "hi")
}  # fmt: skip
"""On a core without unaligned access, mbedTLS 3.6 does these byte by byte, which makes GHASH three
times slower than in its earlier versions and in ESP-IDF's driver. The operands are whole words."""
CARRIES_OF_4: Patch = "bignum_core.c", {
    '#include "constant_time_internal.h"\n\nsize_t': '#include "constant_time_internal.h"\n'
    "#define CARRY(x, y) mbedtls_ct_mpi_uint_if(mbedtls_ct_uint_lt(x, y), 1, 0)\nsize_t",
    "z = (A[i] < c);": "z = CARRY(A[i], c);",
    "c = (t < B[i]) + z;": "c = CARRY(t, B[i]) + z;",
    "c = (*d < c);": "c = CARRY(*d, c);",
}  # fmt: skip
"""mbedTLS 4 finds these carries in constant time (commits 4b4869a15 and 77bd4798). With 3.6's lines
put back it is within 0.5 % of 3.6's time, by smolbase in resources/model/sources.csv."""


def hook_names() -> list[str]:
    """Return the functions of mbedTLS that our firmware can take over."""
    header = (SOURCES / "bundled" / "cw_hooks.h").read_text("utf-8")
    return re.findall(r"^CW_HOOKED\((\w+)\)", header, re.MULTILINE)


def patched(text: str, changes: dict[str, str]) -> str:
    """Return the text of a file with the changes of a `Patch`."""
    for old, new in changes.items():
        if old not in text:
            raise _cannot_hook([old.strip()])
        text = text.replace(old, new)
    return text


def prepare_mbedtls(
    library: Path, target: Path, hooks: Collection[str], patches: Iterable[Patch]
) -> None:
    """Copy the folder `library`, with the definition of each hook renamed to soft_NAME."""
    pattern = re.compile(rf"^int ({'|'.join(hooks)})(_c)?\(", re.MULTILINE)
    missing, changes = set(hooks), dict(patches)
    target.mkdir(parents=True, exist_ok=True)
    for path in sorted(library.glob("*.[ch]")):
        text = path.read_text("utf-8", "replace")
        if path.suffix == ".c":
            missing -= {name for name, _ in pattern.findall(text)}
            text = pattern.sub(r"int soft_\1(", text)
        (target / path.name).write_text(patched(text, changes.get(path.name, {})), "utf-8")
    if missing:
        raise _cannot_hook(sorted(missing))


def _cannot_hook(places: list[str]) -> InputError:
    cause = f"The firmware cannot attach to this mbedTLS at: {', '.join(places)}"
    return InputError(cause, "Leave out --source to use the pinned version.", code="build-failed")


def wolfssl_wraps() -> list[str]:
    """Return the flags that make the linker send the calls that begin a phase through ours."""
    text = (SOURCES / "wolfssl" / "cw_wolfssl_phases.c").read_text("utf-8")
    return [f"--wrap={name}" for name in re.findall(r"^WRAPPED\w*\((\w+)", text, re.MULTILINE)]


def calls_mbedtls(path: Path) -> bool:
    """Whether this is one of the core's files whose place wolfSSL's files take."""
    is_core = path.parent == SOURCES / "core"
    return is_core and bool(re.search(r'#include "(mbedtls/|cw_keys\.h)', path.read_text("utf-8")))
