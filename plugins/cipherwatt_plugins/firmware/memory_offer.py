"""The options that decide how much memory a TLS connection takes, and where each applies."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from cipherwatt.plugin import Choice, Reason, Setting, Value, Values
from cipherwatt_plugins.crypto.suites import SUITES
from cipherwatt_plugins.firmware.sdk.own import BUFFER_SIZES, OWN_MBEDTLS
from cipherwatt_plugins.firmware.sdk.recipe import CERTIFICATE_BUNDLE
from cipherwatt_plugins.firmware.settings import option

_BUNDLE_FLASH_BYTES = {"common": 17_924, "full": 68_983}
"""What gen_crt_bundle.py of ESP-IDF 5.5.5 makes of its 43 common roots, and of all 150."""
_CORTEX_M_BUNDLES = ("virtual-cortex-", "nucleo-")
_CORTEX_M_IN_BYTES = 4608
"""A Cortex-M cannot spare the 16 KiB that a record may have."""
_LEAST_DTLS_BYTES = 1024
"""A buffer must hold a whole datagram."""
_OF_MBEDTLS = ("tls_in_bytes", "tls_out_bytes", "dynamic_buffers", "keep_peer_certificate")
_NOT_IN_DTLS = Reason("ESP-IDF has no dynamic buffers for DTLS.", "Turn dynamic_buffers off.")
_KEPT_IN_TLS13 = Reason(
    "mbedTLS always keeps the peer's certificate in TLS 1.3.",
    "Turn keep_peer_certificate on, or choose a TLS 1.2 suite.",
)
_NOT_IN_TLS13 = Reason(
    "mbedTLS asks for a maximum fragment length only in TLS 1.2.",
    "Set max_fragment_bytes to 0, or choose a TLS 1.2 suite.",
)


@dataclass(frozen=True)
class MemoryOffer:
    """`features` are those of the image that the setup runs, and `bundle` is the profile's."""

    bundle: str
    features: Collection[str]

    def settings(self, chosen: Values) -> list[Setting]:
        """Declare them for a setup. Without a TLS suite there are none."""
        if (suite := SUITES.get(str(chosen.get("suite")))) is None:
            return []
        is_client, datagram = chosen.get("workload") != "https", chosen.get("workload") == "dtls"
        settings = []
        is_variable = "tls-options" in self.features
        if is_variable or BUFFER_SIZES in self.features:
            for name in ("tls_in_bytes", "tls_out_bytes"):
                size = self._option(name)
                settings.append(replace(size, minimum=_LEAST_DTLS_BYTES) if datagram else size)
        if is_variable:
            settings.append(_ruled_out(option("dynamic_buffers"), _NOT_IN_DTLS if datagram else ""))
            if chosen.get("key") and (is_client or chosen.get("client_certificate") is True):
                why = _KEPT_IN_TLS13 if suite.tls13 else ""
                settings.append(_ruled_out(option("keep_peer_certificate"), why))
        if (is_variable or CERTIFICATE_BUNDLE in self.features) and chosen.get("key") and is_client:
            settings.append(option("certificate_bundle"))
        # A datagram is small already.
        if "max-fragment" in self.features and is_client and not datagram:
            settings.append(self._fragment_setting(chosen, suite.tls13))
        return [*settings, option("heap_limit_bytes")]

    def board_values(self, options: Values) -> dict[str, Value]:
        """Return all that are board settings, since the board keeps those of the previous setup."""
        names = ("heap_limit_bytes", *(_OF_MBEDTLS if "tls-options" in self.features else ()))
        return {name: options.get(name, self._option(name).default) for name in names}

    def _option(self, name: str) -> Setting:
        if name == "tls_in_bytes" and self.bundle.startswith(_CORTEX_M_BUNDLES):
            return replace(option(name), default=_CORTEX_M_IN_BYTES, implied=_CORTEX_M_IN_BYTES)
        return option(name)

    def _fragment_setting(self, chosen: Values, tls13: bool) -> Setting:
        setting = option("max_fragment_bytes")
        if not {"tls-options", OWN_MBEDTLS} & set(self.features):
            return setting
        if tls13:
            return _ruled_out(setting, _NOT_IN_TLS13)
        choices = list(setting.choices)
        for name in ("tls_out_bytes", "tls_in_bytes"):
            size = chosen.get(name)
            why = Reason(
                f"mbedTLS asks for no fragment that is larger than {name}, which is {size}.",
                f"Lower max_fragment_bytes, or raise {name}.",
            )
            for index, choice in enumerate(choices):
                if isinstance(size, int) and int(choice.value) > size:
                    choices[index] = replace(choice, unavailable=why)
        return replace(setting, choices=tuple(choices))


def bundle_provenance(options: Values) -> Values:
    """Return the flash that a setup's certificate bundle takes, if it has one."""
    size = _BUNDLE_FLASH_BYTES.get(str(options.get("certificate_bundle")))
    return {"certificate_bundle_flash_bytes": size} if size else {}


def _ruled_out(setting: Setting, why: str) -> Setting:
    """Leave a setting only its default, if there is a reason to."""
    if not why:
        return setting
    choices = setting.choices or (Choice(False, "Off"), Choice(True, "On"))
    return replace(
        setting,
        choices=tuple(
            choice if choice.value == setting.default else replace(choice, unavailable=why)
            for choice in choices
        ),
    )
