"""What a board with our firmware offers, from its bundle and its profile's [firmware] table."""

from dataclasses import dataclass, replace

from cipherwatt.plugin import (
    Capabilities,
    Choice,
    InputError,
    Profile,
    Reason,
    Setting,
    Values,
    parse_table,
)
from cipherwatt_plugins.crypto.libraries import MBEDTLS, WOLFSSL
from cipherwatt_plugins.crypto.primitives import PRIMITIVES
from cipherwatt_plugins.crypto.suites import GROUPS, RSA_KEYS, SUITES, client_key
from cipherwatt_plugins.firmware.builds import build_settings, bundle_ending
from cipherwatt_plugins.firmware.bundle import Bundle, is_bundled
from cipherwatt_plugins.firmware.declaration import Given
from cipherwatt_plugins.firmware.memory_offer import MemoryOffer
from cipherwatt_plugins.firmware.network_offer import RadioOffer
from cipherwatt_plugins.firmware.sdk.choice import (
    check_defaults,
    chip_of,
    sdk_defaults,
    sdk_settings,
)
from cipherwatt_plugins.firmware.sdk.own import build_features, runs_build
from cipherwatt_plugins.firmware.settings import BOARD, SETTINGS, off_or_on, offered_options, option

FIRST_BAUD = int(SETTINGS["baud"].default)
_ACCELERATORS = {
    declared.offer.feature: name
    for name, declared in SETTINGS.items()
    if declared.offer and name.endswith("_accelerator")
}
"""The setting for each accelerator that a profile may name."""
_TABLE = (
    Setting("accelerators", "", ""),
    Setting("secure_element", "", False),
    Setting("baud", "", 921600, minimum=FIRST_BAUD),
    Setting("features", "", ""),
)
_NOT_ACCELERATED = Reason(
    "wolfSSL uses no accelerator here.", "To compare the libraries, turn them off for both."
)
_NO_WIFI = Reason(
    "wolfSSL's licence does not allow linking it with Espressif's Wi-Fi libraries.",
    "Choose the serial link, library mbedtls, or a virtual board.",
)
_ELEMENT_PRIMITIVES = ("ecdsa-sign", "ecdsa-verify", "ecdhe")


@dataclass(frozen=True)
class Firmware:
    """`features` are those of the manifest, or of the profile for a board without a bundle."""

    profile: Profile
    accelerators: tuple[str, ...]
    secure_element: bool
    baud: int
    features: tuple[str, ...]
    library: str = MBEDTLS
    build: Values | None = None
    """The options that choose its image. None stands for the profile's defaults."""

    @classmethod
    def of(cls, profile: Profile) -> "Firmware":
        """Read and check the profile."""
        return profile.parsed(cls._parse)

    @classmethod
    def _parse(cls, profile: Profile) -> "Firmware":
        table = parse_table(profile, "firmware", _TABLE)
        accelerators = tuple(str(table["accelerators"]).lower().replace(",", " ").split())
        if unknown := set(accelerators) - set(_ACCELERATORS):
            raise InputError(
                f"{profile.path}: there is no accelerator '{unknown.pop()}'.",
                f"Choose from: {', '.join(_ACCELERATORS)}.",
            )
        features = tuple(str(table["features"]).split())
        if profile.bundle:
            features = Bundle(profile.bundle).features
        else:
            accelerators = ()  # A vendor's library always uses them, so they cannot be switched.
        return cls(
            profile, accelerators, bool(table["secure_element"]), int(table["baud"]), features
        )

    def for_options(self, options: Values) -> "Firmware":
        """Return the image that a setup needs. The one with wolfSSL computes in software alone."""
        if runs_build(self.profile, options):
            own = replace(self, secure_element=False, features=build_features(options))
            if options.get("library") == WOLFSSL:
                return replace(own, library=WOLFSSL, accelerators=())
            return own
        if options.get("library") != WOLFSSL:
            return replace(self, build=options)
        second = replace(self, library=WOLFSSL, accelerators=(), secure_element=False)
        return replace(second, features=second.bundle().features)

    @property
    def radio(self) -> RadioOffer:
        """What it offers of Wi-Fi and sleep."""
        return RadioOffer.of(self.profile)

    @property
    def memory(self) -> MemoryOffer:
        """What it offers to change and limit the memory that TLS takes."""
        return MemoryOffer(self.profile.bundle, self.features)

    @property
    def real_core(self) -> str:
        """The core of the chip that a virtual board stands for, if that is not its own."""
        return str(parse_table(self.profile, "stands_for", [Setting("core", "", "")])["core"])

    def bundle(self) -> Bundle:
        """Return the bundled images."""
        if self.library != WOLFSSL:
            if not self._has_sdk_builds:
                return Bundle(self.profile.bundle)
            build = sdk_defaults(self.profile, {}) if self.build is None else self.build
            return Bundle(self.profile.bundle + bundle_ending(build))
        # wolfSSL selects other code on some cores, and a virtual board must run that code too.
        for_real_core = f"{self.profile.bundle}-{self.real_core}-{WOLFSSL}"
        if is_bundled(for_real_core):
            return Bundle(for_real_core)
        return Bundle(f"{self.profile.bundle}-{WOLFSSL}")

    def capabilities(self) -> Capabilities:
        """List what it can do. The catalogue asks once, when it loads the profile."""
        check_defaults(self.profile)
        has = {"", *self.features}
        has_wolfssl = is_bundled(f"{self.profile.bundle}-{WOLFSSL}")
        schemes, options = ("rsa-oaep", "elgamal"), ("resumption", "second curve")
        return {
            "libraries": (MBEDTLS, WOLFSSL) if has_wolfssl else (MBEDTLS,),
            "suites": tuple(name for name, suite in SUITES.items() if suite.needs <= has),
            "keys": (*RSA_KEYS, *(name for name in GROUPS if name != "secp160r1")),
            "primitives": tuple(name for name in PRIMITIVES if PRIMITIVES[name].needs in has),
            "schemes": ("ecies", *schemes) if "hkdf" in has else schemes,
            "options": (*options, "tls13 psk") if {"tls13", "psk"} <= has else options,
        }

    def settings(self, chosen: Values, *more_features: str) -> tuple[Setting, ...]:
        """Declare the board's options in a setup."""
        workload, is_wolfssl = chosen.get("workload"), chosen.get("library") == WOLFSSL
        settings = sdk_settings(self.profile, chosen)
        image = self.for_options(chosen) if self.profile.bundle else self
        if self._has_sdk_builds and not is_wolfssl and not runs_build(self.profile, chosen):
            settings += build_settings({**sdk_defaults(self.profile, chosen), **chosen})
        if workload != "primitive":
            settings += self.radio.settings(chosen)
        if workload != "primitive" and chosen.get("link") != "wifi":
            rates = [rate for rate in (FIRST_BAUD, 230400, 460800, 921600) if rate <= self.baud]
            choices = tuple(map(Choice, rates))
            settings.append(replace(option("baud"), default=rates[-1], choices=choices))
        features = self.accelerators if is_wolfssl else image._all_features
        settings += offered_options(BOARD, workload, chosen, (*features, *more_features))
        settings += image.memory.settings(chosen)
        return tuple(self._restricted(setting, chosen) for setting in settings)

    def board_values(self, options: Values) -> dict[str, Given]:
        """Return every board option, since the board keeps those of the previous setup."""
        values: dict[str, Given] = {}
        for name, declared in SETTINGS.items():
            if declared.scope is BOARD and declared.offer:
                has_it = declared.offer.feature in ("", *self._all_features)
                value = options.get(name, declared.setting.default if has_it else None)
                values[name] = declared.wire_default if value is None else declared.encode(value)
        for name, value in self.memory.board_values(options).items():
            values[name] = SETTINGS[name].encode(value)
        return values

    @property
    def _has_sdk_builds(self) -> bool:
        return bool(chip_of(self.profile)) and is_bundled(f"{self.profile.bundle}-og")

    @property
    def _all_features(self) -> tuple[str, ...]:
        features = (*self.features, *self.accelerators)
        if "bignum" in self.accelerators:
            features += ("rsa-drivers",)
        return (*features, "secure-element") if self.secure_element else features

    def _restricted(self, setting: Setting, chosen: Values) -> Setting:
        """Give the reason for each choice that the rest of the setup rules out."""
        if setting.name == "secure_element":
            return off_or_on(setting, _no_element(chosen))
        if chosen.get("library") != WOLFSSL:
            return setting
        if setting.name in _ACCELERATORS.values():
            return off_or_on(replace(setting, default=False), _NOT_ACCELERATED)
        if setting.name == "link" and not self.profile.simulated:
            serial, wifi = setting.choices
            return replace(setting, choices=(serial, replace(wifi, unavailable=_NO_WIFI)))
        return setting


def _no_element(chosen: Values) -> str:
    is_primitive = chosen.get("workload") == "primitive"
    if is_primitive:
        fits = chosen.get("primitive") in _ELEMENT_PRIMITIVES
    else:
        fits = "ECDHE" in str(chosen.get("suite")) and "scheme" not in chosen
    own = "" if chosen.get("workload") == "https" else client_key(chosen)
    if fits and (own or chosen.get("key")) == "secp256r1":
        if is_primitive or chosen.get("group") == "secp256r1":
            return ""
        return Reason(
            f"The ATECC608 exchanges keys only on P-256, and the group is {chosen.get('group')}.",
            "Set group to secp256r1, or turn secure_element off.",
        )
    return Reason(
        "The ATECC608 supports ecdsa-sign, ecdsa-verify, ecdhe and TLS 1.2, with the board's key "
        "and the group on P-256.",
        "Choose one of those, or turn secure_element off.",
    )
