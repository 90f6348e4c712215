"""The images in which the libraries are built as an SDK builds them, and the choice among them."""

from dataclasses import replace

from cipherwatt.plugin import Choice, Reason, Setting, Trait, Values
from cipherwatt_plugins.crypto.libraries import WOLFSSL, WOLFSSL_BUILD
from cipherwatt_plugins.firmware.sdk.recipe import is_own_build

OWN_LEVEL, _OWN_VERSION, _VERSION_4 = "clang-Os", "3.6", "4"
_LEVELS = {
    "Os": "Optimised for size. ESP-IDF 6 and the Arduino core build mbedTLS like this.",
    "Og": "A debug build. ESP-IDF 5 builds mbedTLS like this, unless you change it.",
    "O2": "Optimised for speed.",
}
OPTIMISATION = Setting(
    "optimisation", "Optimisation", OWN_LEVEL,
    "How the cryptography libraries are compiled. Each level has its own image.",
    (
        Choice(OWN_LEVEL, "clang -Os", "As in CipherWatt's firmware.", short="clang -Os"),
        *(
            Choice(level, f"GCC -{level}", text, own_image=True, short=f"-{level}")
            for level, text in _LEVELS.items()
        ),
    ),
    advanced=True, traits=(Trait.IMPLIED,),
)  # fmt: skip
ABOUT_4 = (
    "mbedTLS 4 is estimated by running 3.6 with version 4's constant-time big-number code, which "
    "is what makes it slower. Its heap, flash size and handshake messages are those of 3.6."
)
MBEDTLS_VERSION = Setting(
    "mbedtls_version", "mbedTLS version", _OWN_VERSION,
    "ESP-IDF 6 has mbedTLS 4, which takes about a third longer on elliptic curves in software.",
    (Choice(_OWN_VERSION), Choice(_VERSION_4, help=ABOUT_4, own_image=True)),
    advanced=True, traits=(Trait.IMPLIED,),
)  # fmt: skip
_ONLY_GCC = Reason("mbedTLS 4 is only built with GCC.", "Choose optimisation Os, Og or O2.")


def build_settings(chosen: Values) -> list[Setting]:
    """Declare the choice of build."""
    if not _is_version_4(chosen):
        return [MBEDTLS_VERSION, OPTIMISATION]
    own, *others = OPTIMISATION.choices
    choices = (replace(own, unavailable=_ONLY_GCC), *others)
    return [MBEDTLS_VERSION, replace(OPTIMISATION, default=others[0].value, choices=choices)]


def bundle_ending(options: Values) -> str:
    """Return what the name of a setup's bundle has after the profile's."""
    level = str(options.get(OPTIMISATION.name, OWN_LEVEL))
    if level not in _LEVELS:
        return ""
    return f"-{level.lower()}-mbedtls4" if _is_version_4(options) else f"-{level.lower()}"


def build_notes(options: Values) -> Values:
    """Return, as provenance, how the image may differ from a product with the same library."""
    if options.get("library") == WOLFSSL and not is_own_build(options):
        return {"ranking_note": WOLFSSL_BUILD}
    return {"mbedtls_note": ABOUT_4} if _is_version_4(options) else {}


def _is_version_4(values: Values) -> bool:
    return str(values.get(MBEDTLS_VERSION.name)) == _VERSION_4
