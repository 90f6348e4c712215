"""What a run says of the user's SDK: the options that it used, lacks, or could not model."""

from collections.abc import Iterator

from cipherwatt.plugin import Profile, Setup, Value, Values, value_text
from cipherwatt_plugins.crypto.libraries import MBEDTLS
from cipherwatt_plugins.crypto.suites import GROUPS, SUITES, Suite
from cipherwatt_plugins.firmware.sdk.choice import chip_of, chosen_sdkconfig, stock_sdk
from cipherwatt_plugins.firmware.sdk.options import not_modelled, sdk_of, uses
from cipherwatt_plugins.firmware.sdk.recipe import is_own_build
from cipherwatt_plugins.firmware.sdk.sdkconfig import Sdkconfig
from cipherwatt_plugins.firmware.sdk.stock import SDK, STOCK_LACKS, stock_values
from cipherwatt_plugins.firmware.settings import SETTINGS

_STOCK_MHZ = 160
_TLS_13 = "MBEDTLS_SSL_PROTO_TLS1_3"
_MAY_BE_TLS_13 = (
    "Your sdkconfig has TLS 1.3 on, so your device may use that. This run is of TLS 1.2. For "
    "TLS 1.3, choose a suite that starts with TLS_."
)
_BUILD_HOLDS = (
    "The build decides the library's options and optimisation, and the sdkconfig only the rest. To "
    "compile an sdkconfig, use cipherwatt build --sdkconfig."
)
_CURVE_NAMES = {"X25519": "CURVE25519", "BRAINPOOLP": "BP"}


def sdk_provenance(profile: Profile, setup: Setup) -> Values:
    """Return the notes for a run, and the digest of its sdkconfig."""
    config, is_built = chosen_sdkconfig(profile, setup.options), is_own_build(setup.options)
    sdk = stock_sdk(profile, setup.options, config)
    # A build offers only what it has.
    found = {} if is_built else {"sdk_lacks_note": _lacks_note(setup, sdk, config)}
    if config:
        found["sdkconfig_sha256"] = config.sha256
        found["sdkconfig_note"] = " ".join(_origin(config, sdk, profile))
        found["sdkconfig_used_note"] = " ".join(_used(config, sdk, setup))
        if is_built:
            found["sdkconfig_build_note"] = _BUILD_HOLDS
        elif config.options.get(_TLS_13) == "y" and (suite := _suite(setup)) and not suite.tls13:
            found["sdkconfig_tls_note"] = _MAY_BE_TLS_13
        found["sdkconfig_not_modelled_note"] = _sentence(
            "Not modelled from the sdkconfig", not_modelled(config)
        )
    return {name: text for name, text in found.items() if text}


def _sentence(start: str, items: list[str]) -> str:
    return f"{start}: {', '.join(dict.fromkeys(items))}." if items else ""


def _origin(config: Sdkconfig, sdk: str, profile: Profile) -> Iterator[str]:
    titles, chip = {choice.value: choice.label for choice in SDK.choices}, chip_of(profile)
    yield f"The sdkconfig is applied to {titles[sdk]} on an {_title(chip)}."
    if config.target not in ("", chip):
        yield f"It was made for an {_title(config.target)}, whose figures will differ."
    if sdk_of(config) not in ("", sdk):
        yield f"It was made by {titles[sdk_of(config)]}, so check the setting sdk."
    if 0 < config.major < 5:
        yield "It is from before ESP-IDF 5. Its mbedTLS 2 is slower than the one that runs here."


def _title(chip: str) -> str:
    return chip.upper().replace("ESP32", "ESP32-").removesuffix("-")


def _used(config: Sdkconfig, sdk: str, setup: Setup) -> Iterator[str]:
    """Options for a setting that the setup does not have are of no concern to it."""
    values, stock = setup.values(), {"clock_mhz": _STOCK_MHZ} | stock_values(sdk)
    changed, unchanged, replaced = [], [], []
    for name, use in uses(config, sdk).items():
        if name not in values:
            continue
        if values[name] != use.value:
            replaced.append(f"{use.option} ({name} is {value_text(values[name])})")
        elif use.value == stock.get(name, _own_default(name)):
            unchanged.append(use.option)
        else:
            changed.append(use.option)
    if not (changed or unchanged or replaced):
        yield "The sdkconfig sets no option that applies to this setup."
    sentences = (
        _sentence("Used from the sdkconfig", changed),
        _sentence("Used from the sdkconfig, with their stock values", unchanged),
        _sentence("Replaced by the setup or the board", replaced),
    )
    yield from filter(None, sentences)


def _own_default(name: str) -> Value | None:
    return SETTINGS[name].setting.default if name in SETTINGS and SETTINGS[name].option else None


def _lacks_note(setup: Setup, sdk: str, config: Sdkconfig | None) -> str:
    """Our firmware has everything, so say what the user's build must turn on to do the same."""

    def is_off(option: str) -> bool:
        if config and (config.is_whole or option in config.options):
            return config.options.get(option) != "y"
        return option in STOCK_LACKS.get(sdk, ())

    off = [f"CONFIG_{option}" for option in _needed(setup) if is_off(option)]
    if config:  # Older files lack some of these, which are then on.
        off += [f"CONFIG_{name}" for name in _usual(setup) if config.options.get(name) == "n"]
    where = "your sdkconfig" if config else "a stock build of this SDK"
    return _sentence(f"This setup needs options that are off in {where}", off)


def _suite(setup: Setup) -> Suite | None:
    """Return the suite of a setup that uses the SDK's mbedTLS."""
    is_mbedtls = setup.options.get("library", MBEDTLS) == MBEDTLS
    return SUITES.get(str(setup.suite)) if is_mbedtls else None


def _usual(setup: Setup) -> Iterator[str]:
    """Name what a setup needs of the options that every stock build has on."""
    if (suite := _suite(setup)) is None:
        return
    yield from (f"MBEDTLS_{mode}_C" for mode in ("GCM", "CCM") if mode in suite.name)
    if not suite.tls13:
        yield "MBEDTLS_SSL_PROTO_TLS1_2"
        if suite.authentication != "psk":
            yield f"MBEDTLS_KEY_EXCHANGE_ECDHE_{suite.authentication.upper()}"


def _needed(setup: Setup) -> Iterator[str]:
    if (suite := _suite(setup)) is None:
        return
    options = setup.options
    if suite.tls13:
        yield _TLS_13
    if "psk" in suite.needs:
        yield "MBEDTLS_PSK_MODES"
    if "chacha20" in suite.needs:
        yield "MBEDTLS_CHACHAPOLY_C"
    if setup.workload == "dtls":
        yield "MBEDTLS_SSL_PROTO_DTLS"
    elif options.get("resumption") and setup.workload != "https":
        yield "ESP_TLS_CLIENT_SESSION_TICKETS"
    for curve in (setup.key, options.get("client_key"), options.get("group")):
        if curve in GROUPS:
            yield curve_option(str(curve))


def curve_option(curve: str) -> str:
    """Return the option of mbedTLS that turns a curve on."""
    name = curve.upper()
    for ours, theirs in _CURVE_NAMES.items():
        name = name.replace(ours, theirs)
    return f"MBEDTLS_ECP_DP_{name}_ENABLED"
