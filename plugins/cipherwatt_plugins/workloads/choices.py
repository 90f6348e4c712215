"""The settings that several workloads share."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from cipherwatt.plugin import Capabilities, Choice, Purpose, Reason, Setting, Setup, Trait, Values
from cipherwatt_plugins.crypto.libraries import MBEDTLS, TITLES, WOLFSSL, WOLFSSL_BUILD
from cipherwatt_plugins.crypto.suites import Key
from cipherwatt_plugins.firmware.sdk.recipe import MINIMAL

_LIBRARY = Setting(
    "library", "Library", MBEDTLS,
    "The TLS and cryptography library. Each has its own image, so a change reflashes the board.",
    advanced=True, traits=(Trait.SELF_EXPLAINING, Trait.LEADING),
)  # fmt: skip
_NO_WOLFSSL = Reason(
    "This board has no image with wolfSSL.", "Choose library mbedtls, or another board."
)


def unsupported(name: str, capabilities: Capabilities) -> str:
    """Return the reason for a choice that the board does not declare."""
    if (build := capabilities.get("build")) == (MINIMAL,):
        cause = f"A minimal build is of mbedTLS alone, which has no {name}."
        return Reason(cause, "Choose another, or another sdk.")
    if build:
        return Reason(f"The build {build[0]} has no {name}.", "Choose another, or another sdk.")
    return Reason(f"This board does not support {name}.", "Choose another, or another board.")


def key_setting(default: str, text: str, choices: tuple[Choice, ...]) -> Setting:
    """Declare the setting `key`."""
    return Setting("key", "Key", default, text, choices, traits=(Trait.IN_NAME, Trait.ALGORITHM))


def suite_setting(default: str, text: str, choices: tuple[Choice, ...]) -> Setting:
    """Declare the setting `suite`."""
    return Setting("suite", "Cipher suite", default, text, choices, traits=(Trait.IN_NAME,))


def group_setting(default: str, text: str, choices: tuple[Choice, ...]) -> Setting:
    """Declare the setting `group`."""
    traits = (Trait.ALGORITHM, Trait.LEADING)
    return Setting("group", "Key exchange", default, text, choices, advanced=True, traits=traits)


def file_setting(name: str, label: str, text: str, advanced: bool = True) -> Setting:
    """Declare a setting that names a file."""
    return Setting(name, label, "", text, advanced=advanced, picker="file")


def key_choices(
    keys: Mapping[str, Key], refusal: Callable[[Key], str] = lambda key: ""
) -> tuple[Choice, ...]:
    """Offer keys with their security levels."""
    return tuple(
        Choice(key.name, key.label, key.help, refusal(key), short=key.short)
        for key in keys.values()
    )


def library_setting(capabilities: Capabilities, default: str = MBEDTLS) -> list[Setting]:
    """Offer the libraries, on a board that has our firmware."""
    if "libraries" not in capabilities:
        return []
    text = "mbedTLS can use the chip's hardware accelerators."
    mbedtls = Choice(MBEDTLS, TITLES[MBEDTLS], text, short=TITLES[MBEDTLS], traits=(Trait.IMPLIED,))
    text = "wolfSSL adds post-quantum TLS, DTLS 1.3, raw keys and early data, but no accelerators."
    text += f" {WOLFSSL_BUILD}"
    refusal = "" if WOLFSSL in capabilities["libraries"] else _NO_WOLFSSL
    wolfssl = Choice(WOLFSSL, TITLES[WOLFSSL], text, refusal, own_image=True, short=TITLES[WOLFSSL])
    if "build" in capabilities:
        (default,) = capabilities["libraries"]
        cause = f"The build {capabilities['build'][0]} is of {TITLES[default]}."
        only = Reason(cause, "Leave library unset, or choose another sdk.")
        mbedtls, wolfssl = (
            replace(
                own,
                help="",
                unavailable="" if own.value == default else only,
            )
            for own in (mbedtls, wolfssl)
        )
    return [replace(_LIBRARY, default=default, choices=(mbedtls, wolfssl))]


def chosen_library(capabilities: Capabilities, chosen: Values, default: str = MBEDTLS) -> str:
    """Return the library that the form will settle on."""
    if "build" in capabilities:
        return capabilities["libraries"][0]
    name = str(chosen.get("library", default)).strip().lower()
    return name if name in capabilities.get("libraries", ()) else MBEDTLS


def with_retained_state(purpose: Purpose, setup: Setup) -> Purpose:
    """Add what a connection needs the board to keep between transactions."""
    if setup.options.get("keep_alive"):
        return replace(purpose, strategy="Staying connected", holds="its connection")
    if setup.options.get("resumption"):
        fallback = {"resumption": False}
        return replace(purpose, strategy="Resumption", holds="its session", fallback=fallback)
    return purpose
