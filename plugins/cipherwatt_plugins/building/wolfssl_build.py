"""A user's own build of wolfSSL: its files, and what it then offers."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from cipherwatt.plugin import InputError
from cipherwatt_plugins.building.compiling import SOURCES, own_flags
from cipherwatt_plugins.building.crates import WOLFSSL_CRATE
from cipherwatt_plugins.building.headers import (
    Configuration,
    Options,
    header_text,
    read_header,
)
from cipherwatt_plugins.building.library import Library, Offers, Preprocessor, Sources, Target
from cipherwatt_plugins.building.wolfssl_options import adapted, implied_options
from cipherwatt_plugins.building.zig import Zig
from cipherwatt_plugins.crypto.libraries import WOLFSSL
from cipherwatt_plugins.crypto.primitives import PRIMITIVES
from cipherwatt_plugins.crypto.suites import ML_DSA, ML_KEM, SUITES, TLS_GROUPS, Suite
from cipherwatt_plugins.firmware.sdk.recipe import Recipe

OWN = SOURCES / "wolfssl"
_OLDEST = (5, 6, 6)
_TYPICAL_OPTION = re.compile(r"WOLF|WC_|HAVE_|NO_|USE_\w+_MATH|OPENSSL_")

# The files of each folder, by a macro that makes the settings need them. The slowest come first,
# so that all processor cores finish together. Those that a release does not have are passed over.
_FILES = {
    "src": {
        "CW_WITH_TLS": "internal ssl tls tls13 keys wolfio",
        "WOLFSSL_DTLS": "dtls dtls13",
        "HAVE_CRL": "crl",
        "HAVE_OCSP": "ocsp",
        "WOLFSSL_QUIC": "quic",
    },
    "wolfcrypt/src": {
        "WOLFSSL_SP_ARM_CORTEX_M_ASM": "sp_cortexm",
        "WOLFSSL_SP_ARM_THUMB_ASM": "sp_armthumb",
        "CW_OWN_BUILD": """asn sp_c32 sp_int aes rsa sha256 sha md5 md4 des3 arc4 dh dsa hash hmac
            kdf random coding pwdbased wc_encrypt signature memory wc_port wolfmath logging
            error""",
        "USE_FAST_MATH": "tfm",
        "USE_INTEGER_HEAP_MATH": "integer",
        "HAVE_ECC": "ecc",
        "HAVE_CURVE25519": "curve25519 fe_operations fe_low_mem",
        "HAVE_ED25519": "ed25519 fe_operations fe_low_mem ge_operations ge_low_mem",
        "WOLFSSL_CURVE25519_USE_ED25519": "ge_operations ge_low_mem",
        "HAVE_CURVE448": "curve448 fe_448",
        "HAVE_ED448": "ed448 fe_448 ge_448",
        "WOLFSSL_HAVE_MLKEM": "wc_mlkem wc_mlkem_poly wc_kyber wc_kyber_poly",
        "HAVE_DILITHIUM": "wc_mldsa dilithium",
        "WOLFSSL_HAVE_MLDSA": "wc_mldsa",
        "WOLFSSL_HAVE_SLHDSA": "wc_slhdsa",
        "WOLFSSL_HAVE_LMS": "wc_lms wc_lms_impl",
        "WOLFSSL_HAVE_XMSS": "wc_xmss wc_xmss_impl",
        "HAVE_FALCON": "falcon",
        "WOLFSSL_SHA384": "sha512",
        "WOLFSSL_SHA512": "sha512",
        "WOLFSSL_SHA3": "sha3",
        "HAVE_CHACHA": "chacha chacha20_poly1305",
        "HAVE_POLY1305": "poly1305",
        "HAVE_CAMELLIA": "camellia",
        "HAVE_BLAKE2": "blake2b",
        "HAVE_BLAKE2B": "blake2b",
        "HAVE_BLAKE2S": "blake2s",
        "WOLFSSL_RIPEMD": "ripemd",
        "WOLFSSL_MD2": "md2",
        "WC_RC2": "rc2",
        "WOLFSSL_CMAC": "cmac",
        "WOLFSSL_SIPHASH": "siphash",
        "WOLFCRYPT_HAVE_SRP": "srp",
        "HAVE_HPKE": "hpke",
        "HAVE_PKCS7": "pkcs7",
        "HAVE_PKCS12": "pkcs12",
    },
    "wolfcrypt/src/port/arm": {
        "WOLFSSL_ARMASM": """thumb2-curve25519_c thumb2-aes-asm_c thumb2-sha256-asm_c
            thumb2-sha512-asm_c thumb2-sha3-asm_c thumb2-chacha-asm_c thumb2-poly1305-asm_c
            thumb2-mlkem-asm_c thumb2-chacha thumb2-poly1305 armv8-aes armv8-sha256 armv8-sha512""",
    },
}
_WITH_ARM_ASSEMBLY = re.compile(r"WOLFSSL_SP_ARM\w+|WOLFSSL_ARMASM|TFM_ARM")
_ONE_REGISTER = re.compile(r'"(LD|ST)M\s+([%\w\[\]]+)(!?),\s*\{([%\w\[\]]+)\}', re.IGNORECASE)
_AS_XTENSA = ("-DCURVE25519_SMALL", "-DED25519_SMALL", "-DCURVE448_SMALL", "-DED448_SMALL")
"""What settings.h selects on Xtensa, for which a virtual ESP32 or S3 has a RISC-V core."""

# The tables below hold conditions for the preprocessor, in which [NAME] is defined(NAME).
_ANY_SIZE = "![WOLFSSL_SP_MATH]"
_CURVE = "[HAVE_ECC] && ECC_MIN_KEY_SZ <= {0} && ({1}) && (" + _ANY_SIZE + " || {2})"
_P256 = _CURVE.format(256, "![NO_ECC256] || [HAVE_ALL_CURVES]", "![WOLFSSL_SP_NO_256]")
_P384 = _CURVE.format(384, "[HAVE_ECC384] || [HAVE_ALL_CURVES]", "[WOLFSSL_SP_384]")
_CERTIFICATES = "[CW_WITH_TLS] && ![NO_CERTS]"
_RSA = (
    f"{_CERTIFICATES} && ![NO_RSA] && RSA_MIN_SIZE <= {{0}} && RSA_MAX_SIZE >= {{0}} "
    f"&& ({_ANY_SIZE} || [WOLFSSL_HAVE_SP_RSA] && {{1}})"
)
_HYBRID = "[CW_WITH_ML_KEM] && [WOLFSSL_PQC_HYBRIDS] && [WOLFSSL_WC_ML_KEM_768]"
_KEYS = {
    "secp256r1": _P256,
    # A certificate on this curve is signed with SHA-384.
    "secp384r1": f"{_P384} && ([WOLFSSL_SHA384] || !({_CERTIFICATES}))",
    "x25519": "[CW_WITH_TLS] && [HAVE_CURVE25519_SHARED_SECRET] && [HAVE_SUPPORTED_CURVES]",
    "ed25519": f"{_CERTIFICATES} && [HAVE_ED25519_VERIFY]",
    "rsa2048": _RSA.format(2048, "![WOLFSSL_SP_NO_2048]"),
    "rsa3072": _RSA.format(3072, "![WOLFSSL_SP_NO_3072]"),
    "rsa4096": _RSA.format(4096, "[WOLFSSL_SP_4096]"),
    "X25519MLKEM768": f"{_HYBRID} && [HAVE_CURVE25519]",
    "SecP256r1MLKEM768": f"{_HYBRID} && {_P256}",
    **{
        name: f"[CW_WITH_ML_KEM] && [WOLFSSL_WC_ML_KEM_{name.rpartition('-')[2]}] "
        "&& ![WOLFSSL_TLS_NO_MLKEM_STANDALONE]"
        for name in ML_KEM
    },
    **{name: f"[CW_WITH_ML_DSA] && ![WOLFSSL_NO_ML_DSA_{name[-2:]}]" for name in ML_DSA},
}
_TLS13_GROUP = "[HAVE_SUPPORTED_CURVES] && ({})".format(
    " || ".join(condition for name, condition in _KEYS.items() if name in TLS_GROUPS)
)
_TLS13_CERTIFICATES = f"{_CERTIFICATES} && {_TLS13_GROUP}"
_SIGNS = (
    "(![HAVE_ECC] || [HAVE_ECC_SIGN]) && (![HAVE_ED25519] || [HAVE_ED25519_SIGN]) "
    "&& ([NO_RSA] || ![WOLFSSL_RSA_PUBLIC_ONLY] && ![WOLFSSL_RSA_VERIFY_ONLY]) "
    "&& (![CW_WITH_ML_DSA] || [CW_WITH_ML_DSA_SIGN])"
)
_TCP_CLIENT = "[CW_WITH_CLIENT] && ![WOLFSSL_DTLS_ONLY]"
_WORKLOADS = {
    "https": f"[CW_WITH_SERVER] && ![WOLFSSL_DTLS_ONLY] && ([NO_CERTS] || {_SIGNS}) "
    "&& ([WOLFSSL_NO_TLS12] || [HAVE_SERVER_RENEGOTIATION_INFO])",
    "https-client": _TCP_CLIENT,
    "mqtt": _TCP_CLIENT,
    "dtls": "[CW_WITH_CLIENT] && [CW_WITH_DTLS] && (![WOLFSSL_NO_TLS12] || [WOLFSSL_DTLS13])",
    "primitive": "1",
}
_OPTIONS = {
    "second curve": "[HAVE_SUPPORTED_CURVES]",
    "client resumption": "[CW_WITH_RESUMPTION]",
    "server resumption": "[CW_WITH_RESUMPTION] && ![WOLFSSL_NO_DEF_TICKET_ENC_CB]",
    "tls13 psk": "[WOLFSSL_TLS13] && ![NO_PSK]",
    "dtls13": "[CW_WITH_DTLS] && [WOLFSSL_DTLS13]",
    "raw keys": "[CW_WITH_RAW_KEYS]",
    "early data": "[CW_WITH_EARLY_DATA] && ![NO_PSK]",
    "no tls13 certificates": f"!({_TLS13_CERTIFICATES})",
    "no tls13 psk with group": f"!({_TLS13_GROUP})",
    "no client certificate": f"[WOLFSSL_NO_CLIENT_AUTH] || !({_SIGNS})",
}
_FEATURES = {"max-fragment": "[HAVE_MAX_FRAGMENT]"}
_PROBE = """
#include "cw_wolfssl.h"
#include "wolfssl/wolfcrypt/rsa.h"
#ifdef CW_WITH_TLS
#include "wolfssl/internal.h"
#endif
"""


class Wolfssl(Library):
    """Version 5. Raw public keys and post-quantum keys need the pinned release or a later one."""

    name, crate, header = WOLFSSL, WOLFSSL_CRATE, "user_settings.h"
    files = re.compile(
        r"(src|wolfcrypt/src(/port/arm)?|wolfssl[\w/]*|examples/configs)/[\w.-]+\.[chi]"
        r"|IDE/Espressif/[\w/-]+/user_settings\.h"
    )
    landmark = "wolfcrypt/src/wc_port.c"

    def version(self, source: Path) -> str:
        path = source / "wolfssl" / "version.h"
        text = path.read_text("utf-8", "replace") if path.is_file() else ""
        found = re.search(r'define LIBWOLFSSL_VERSION_STRING +"(\d+\.\d+\.\d+)', text)
        if not found or not _OLDEST <= tuple(map(int, found[1].split("."))) < (6,):
            raise self.wrong_version(
                source, found[1] if found else "", f"{'.'.join(map(str, _OLDEST))} or a later 5"
            )
        return found[1]

    def read(
        self, path: Path, source: Path, folders: Sequence[Path], toolchain: Zig, kind: str
    ) -> tuple[Configuration, str]:
        found = read_header(path, toolchain, folders)
        if not any(map(_TYPICAL_OPTION.match, found.lines)):
            raise InputError(
                f"{path} is not a configuration of wolfSSL: it has no line such as #define "
                "HAVE_ECC.",
                "Choose your project's user_settings.h.",
                code="build-failed",
            )
        if implied := implied_options(found.options, source, toolchain):
            found.options |= implied
            names = ", ".join(sorted(implied))
            found.notes.append(f"Kept, since wolfSSL defines them for your platform: {names}.")
        return found, "settings"

    def adapt(self, options: Options) -> tuple[Options, list[str], list[str]]:
        return adapted(options)

    def configure(self, options: Options, source: Path, work: Path) -> list[str]:
        text = header_text(options) + '#include "cw_wolfssl_platform.h"\n'
        (work / self.header).write_text(text, "utf-8")
        # Our own settings have the same name, so `work` comes first.
        return ["-DWOLFSSL_USER_SETTINGS", f"-I{work}", f"-I{OWN}", f"-isystem{source}"]

    def offers(self, recipe: Recipe, source: Path, preprocess: Preprocessor) -> Offers:
        found = _holding(preprocess, {
            "suites": {name: _suite_condition(suite) for name, suite in SUITES.items()},
            "keys": _KEYS, "workloads": _WORKLOADS, "options": _OPTIONS, "features": _FEATURES,
        })  # fmt: skip
        tables = (OWN / f"cw_wolfssl_{name}.c" for name in ("classical", "post_quantum"))
        names = set(re.findall(r'\{\s*"([\w-]+)",', "".join(map(preprocess, tables))))
        if not found["suites"]:
            found["workloads"] = ("primitive",)
        return found | {"primitives": tuple(name for name in PRIMITIVES if name in names)}

    def sources(self, recipe: Recipe, source: Path, work: Path, target: Target) -> Sources:
        flags = _AS_XTENSA if target.real_core == "xtensa" else ()
        selecting = [*self.configure(recipe.options, source, work), *own_flags(), "-DCW_OWN_BUILD"]
        text = Zig.of(target.core).preprocess(
            [*selecting, *flags, "-dD"], OWN / "cw_wolfssl_phases.c"
        )
        defined = _defined_at_end(text)
        paths = dict.fromkeys(
            source / folder / f"{name}.c"
            for folder, files in _FILES.items()
            for macro, names in files.items()
            if macro in defined
            for name in names.split()
        )
        # The assembly uses r7, which would hold the frame pointer.
        own = ("-fomit-frame-pointer",) if any(map(_WITH_ARM_ASSEMBLY.fullmatch, defined)) else ()
        wrapped = dict.fromkeys(re.findall(r"\bint __wrap_(\w+)", text))
        return Sources(
            [(_assemblable(path, work), own) for path in paths if path.is_file()],
            sorted(OWN.glob("*.c")), flags, [f"--wrap={name}" for name in wrapped],
        )  # fmt: skip


def _assemblable(path: Path, work: Path) -> Path:
    """Return the file, or a copy in which LDM and STM of one register are LDR and STR.

    GNU's assembler makes that change itself. clang keeps an encoding that the architecture calls
    unpredictable, and that the emulator refuses.
    """
    if not path.name.startswith(("sp_cortexm", "thumb2-")):
        return path

    def single(found: re.Match[str]) -> str:
        kind, base, write_back, register = found.groups()
        return f'"{kind}R {register}, [{base}]{", #4" if write_back else ""}'

    copy = work / path.name
    copy.write_text(_ONE_REGISTER.sub(single, path.read_text("utf-8", "replace")), "utf-8")
    return copy


def _defined_at_end(text: str) -> set[str]:
    """Return the macros that stay defined in the output of the preprocessor's -dD."""
    last = {name: action for action, name in re.findall(r"^#(define|undef) (\w+)", text, re.M)}
    return {name for name, action in last.items() if action == "define"}


def _suite_condition(suite: Suite) -> str:
    if suite.tls13:
        return f"[BUILD_{suite.name}] && ({_TLS13_CERTIFICATES} || ![NO_PSK])"
    name = re.sub(r"-(?=AES|CHACHA)", "_WITH_", suite.name).replace("-", "_")
    name = name.replace("AES", "AES_").replace("CCM8", "CCM_8").replace("1305", "1305_SHA256")
    # wolfSSL also builds these suites for keys that are not offered, such as Ed448.
    keys = {
        "ecdsa": f"{_CERTIFICATES} && ({_P256} || {_P384})",
        "rsa": " || ".join(condition for key, condition in _KEYS.items() if key.startswith("rsa")),
    }
    return f"[BUILD_TLS_{name}] && ![WOLFSSL_NO_TLS12] && ({keys.get(suite.authentication, 1)})"


def _holding(preprocess: Preprocessor, tables: Mapping[str, Mapping[str, str]]) -> Offers:
    """Return the names in each table whose condition holds for a build."""
    text = _PROBE + "".join(
        f'#if {condition}\n"{kind}: {name}"\n#endif\n'
        for kind, table in tables.items()
        for name, condition in table.items()
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "offers.c")
        path.write_text(re.sub(r"\[(\w+)\]", r"defined(\1)", text), "utf-8")
        output = preprocess(path)
    return {
        kind: tuple(name for name in table if f'"{kind}: {name}"' in output)
        for kind, table in tables.items()
    }
