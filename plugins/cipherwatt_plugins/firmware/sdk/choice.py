"""The settings `sdk` and `sdkconfig`, and the defaults that follow from them and from a profile."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from cipherwatt.plugin import (
    CLOCK,
    VIRTUAL,
    InputError,
    Profile,
    Setting,
    Trait,
    Value,
    Values,
    guard,
    parse_table,
)
from cipherwatt_plugins.firmware.sdk.options import sdk_of, uses
from cipherwatt_plugins.firmware.sdk.own import build_choices, build_defaults, can_build
from cipherwatt_plugins.firmware.sdk.recipe import chosen_recipe, is_minimal
from cipherwatt_plugins.firmware.sdk.sdkconfig import Sdkconfig, read_sdkconfig
from cipherwatt_plugins.firmware.sdk.stock import ARDUINO, IDF_5, IDF_6, OWN, SDK, stock_values
from cipherwatt_plugins.firmware.settings import option

SDKCONFIG = Setting(
    "sdkconfig", "sdkconfig", "",
    "Your project's sdkconfig or sdkconfig.defaults. Its options replace those of the stock SDK.",
    advanced=True, picker="file", traits=(Trait.IMPLIED, Trait.LEADING, Trait.GIVES_DEFAULTS),
    placeholder="None: a stock build",
)  # fmt: skip
_NEAREST = {"esp32s2": "esp32s3", "esp32c2": "esp32c3"} | dict.fromkeys(
    ("esp32c5", "esp32c61", "esp32h2", "esp32p4"), "esp32c6"
)
"""For a chip without a virtual board, the one that has the same kind of core and accelerators."""


def chip_of(profile: Profile) -> str:
    """Return the chip of the ESP32 family that a board has or stands for; empty for any other."""
    if "wifi" not in profile.links or not profile.chip.startswith("esp32"):
        return ""
    stands_for = {virtual: real for real, virtual in VIRTUAL.items()}
    return stands_for.get(profile.based_on or profile.name, profile.chip)


@cache
def _profile_keys() -> dict[str, Setting]:
    """A profile's [defaults] may hold what an SDK sets, or what a log shows."""
    declared = [SDK, *(Setting(name, "", value) for name, value in stock_values(OWN).items())]
    declared += [CLOCK, option("remember_network"), option("static_address")]
    return {setting.name: setting for setting in declared}


def check_defaults(profile: Profile) -> None:
    """Refuse a profile whose [defaults] table has an unknown key or a value of the wrong type."""
    parse_table(profile, "defaults", _profile_keys().values())


def _profile_defaults(profile: Profile) -> dict[str, Value]:
    given = profile.tables.get("defaults", {})
    return {name: _profile_keys()[name].parse(value) for name, value in given.items()}


def chosen_sdkconfig(profile: Profile, chosen: Values) -> Sdkconfig | None:
    """Return the user's file. None without one, or if the form is going to refuse it."""
    if name := str(guard.revealed(chosen.get(SDKCONFIG.name, ""))).strip():
        with suppress(InputError):
            return read_sdkconfig(name, chip_of(profile))
    return None


def sdk_settings(profile: Profile, chosen: Values) -> list[Setting]:
    """Declare the choice of SDK and of its configuration."""
    builds = build_choices(profile)
    if not (chip := chip_of(profile)):
        # An ESP32's SDK does not apply here, so a plan for both kinds of board may name one.
        is_for_esp32 = str(chosen.get(SDK.name)).strip().lower() in (IDF_5, IDF_6, ARDUINO)
        own = (*(choice for choice in SDK.choices if choice.value == OWN), *builds)
        is_offered = can_build(profile) and not is_for_esp32
        return [replace(SDK, choices=own, advanced=True)] if is_offered else []
    default = _default_sdk(profile, chosen_sdkconfig(profile, chosen))
    sdk = replace(SDK, default=default, choices=(*SDK.choices, *builds))
    return [sdk, replace(SDKCONFIG, check=partial(read_sdkconfig, chip=chip))]


def stock_sdk(profile: Profile, chosen: Values, config: Sdkconfig | None) -> str:
    """Return a setup's SDK. For a build, it is the one that gives what is not compiled."""
    usual = str(_default_sdk(profile, config))
    if recipe := chosen_recipe(chosen):
        return recipe.sdk or usual
    return usual if is_minimal(chosen) else str(chosen.get(SDK.name, usual))


def sdk_defaults(profile: Profile, chosen: Values) -> Values:
    """Return the defaults of a setup. What a profile says was measured, so it has the last word."""
    of_build = build_defaults(chosen) if can_build(profile) else {}
    if not chip_of(profile):
        return of_build
    config = chosen_sdkconfig(profile, chosen)
    sdk = stock_sdk(profile, chosen, config)
    defaults = stock_values(sdk)
    if config:
        defaults |= {name: use.value for name, use in uses(config, sdk).items()}
        defaults |= board_for(config) if profile.simulated else {}
    defaults |= of_build
    return defaults | {
        name: value for name, value in _profile_defaults(profile).items() if name != SDK.name
    }


def board_for(config: Sdkconfig) -> dict[str, Value]:
    """Return the virtual board for an sdkconfig's chip as a default, if it names one."""
    twin = VIRTUAL.get(_NEAREST.get(config.target, config.target))
    return {"board": twin} if twin else {}


def _default_sdk(profile: Profile, config: Sdkconfig | None) -> Value:
    own = _profile_defaults(profile).get(SDK.name, OWN)
    if config is None:
        return own
    return sdk_of(config) or (IDF_5 if own in (OWN, ARDUINO) else own)


def twin_choices(profile: Profile) -> Values:
    """Name the SDK that a real board's firmware is built with. Without a bundle it is Arduino."""
    if profile.simulated or not chip_of(profile):
        return {}
    if profile.bundle:
        return {SDK.name: OWN, SDKCONFIG.name: ""}
    # The sketch keeps the network's settings in RAM, and connects by address.
    return {SDK.name: ARDUINO, SDKCONFIG.name: "", "stored_wifi_key": False, "dns": False}
