"""The SDKs, and the defaults that a stock build of each brings."""

from functools import cache
from typing import Any

from cipherwatt.plugin import Choice, Setting, Trait, Value, data_folder, read_toml

OWN, IDF_5, IDF_6, ARDUINO = "cipherwatt", "esp-idf-5", "esp-idf-6", "arduino"
SDK = Setting(
    "sdk", "SDK", OWN,
    "What your product is built with. This sets the defaults of the build and network options. "
    "A virtual board also offers the builds that you have made.",
    (
        Choice(IDF_5, "ESP-IDF 5", "A stock build of ESP-IDF 5.5.", short="ESP-IDF 5"),
        Choice(IDF_6, "ESP-IDF 6", "A stock build of ESP-IDF 6.0.", short="ESP-IDF 6"),
        Choice(ARDUINO, "Arduino", "The Arduino core 3.3 for the ESP32.", short="Arduino"),
        Choice(
            OWN, "CipherWatt's firmware", "Our own firmware as it is, tuned for speed.",
            short="CipherWatt's firmware", traits=(Trait.IMPLIED,),
        ),
    ),
    traits=(Trait.SELF_EXPLAINING, Trait.LEADING),
)  # fmt: skip

_OFF_IN_IDF = (
    "MBEDTLS_SSL_PROTO_TLS1_3",
    "MBEDTLS_CHACHAPOLY_C",
    "ESP_TLS_CLIENT_SESSION_TICKETS",
)
_ON_IN_ARDUINO = ("MBEDTLS_PSK_MODES", "MBEDTLS_SSL_PROTO_DTLS")
_GONE_IN_6 = tuple(f"MBEDTLS_ECP_DP_SECP{size}_ENABLED" for size in ("192R1", "224R1"))
STOCK_LACKS = {
    IDF_5: (*_OFF_IN_IDF, *_ON_IN_ARDUINO),
    IDF_6: (*_OFF_IN_IDF, *_ON_IN_ARDUINO, *_GONE_IN_6),
    ARDUINO: _OFF_IN_IDF,
}
"""The options that a setup may need, and that a stock build has off."""


@cache
def stock_table() -> dict[str, dict[str, Any]]:
    """Return, by setting, its `source` and its value with each SDK."""
    return read_toml(data_folder("resources") / "sdks.toml")


def stock_values(sdk: str) -> dict[str, Value]:
    """Return the defaults that an SDK brings."""
    return {name: values[sdk] for name, values in stock_table().items() if sdk in values}
