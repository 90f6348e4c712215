"""What the options of an sdkconfig mean for a setup: the settings that they give, and the rest."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cipherwatt.plugin import Value
from cipherwatt_plugins.firmware.sdk.sdkconfig import Sdkconfig
from cipherwatt_plugins.firmware.sdk.stock import ARDUINO, IDF_5, IDF_6

_FLAGS = {
    "MBEDTLS_HARDWARE_MPI": "bignum_accelerator",
    "MBEDTLS_HARDWARE_SHA": "sha_accelerator fast_wifi_key",
    "MBEDTLS_HARDWARE_AES": "aes_accelerator",
    "MBEDTLS_HARDWARE_ECC": "ecc_accelerator",
    "MBEDTLS_ECP_NIST_OPTIM": "nist_optimisation",
    "MBEDTLS_ECP_FIXED_POINT_OPTIM": "fixed_point",
    "MBEDTLS_DYNAMIC_BUFFER": "dynamic_buffers",
    "MBEDTLS_SSL_KEEP_PEER_CERTIFICATE": "keep_peer_certificate",
    "LWIP_DHCP_RESTORE_LAST_IP": "dhcp_restore",
    "ESP_WIFI_NVS_ENABLED": "stored_wifi_key",
}
"""The settings that each option turns on or off."""
_NUMBERS = {
    "MBEDTLS_SSL_IN_CONTENT_LEN": "tls_in_bytes",
    "MBEDTLS_SSL_OUT_CONTENT_LEN": "tls_out_bytes",
    "ESP_PHY_MAX_WIFI_TX_POWER": "wifi_tx_dbm",
    "LWIP_SNTP_MAXIMUM_STARTUP_DELAY": "sntp_delay_ms",
}
_IS_TALKATIVE = dict.fromkeys(("NONE", "ERROR", "WARN"), False) | dict.fromkeys(
    ("INFO", "DEBUG", "VERBOSE"), True
)
_ARP_CHECK_UNSET = "LWIP_DHCP_DOES_ARP_CHECK=n"
"""From ESP-IDF 5.4 it is the default of a choice, which stays unless another member is chosen."""
_CHOICES: dict[str, tuple[str, Value]] = {
    "ESP_DEFAULT_CPU_FREQ_MHZ_80=y": ("clock_mhz", 80),
    "ESP_DEFAULT_CPU_FREQ_MHZ_160=y": ("clock_mhz", 160),
    "ESP_DEFAULT_CPU_FREQ_MHZ_240=y": ("clock_mhz", 240),
    "COMPILER_OPTIMIZATION_NONE=y": ("optimisation", "Og"),
    "COMPILER_OPTIMIZATION_DEBUG=y": ("optimisation", "Og"),
    "COMPILER_OPTIMIZATION_SIZE=y": ("optimisation", "Os"),
    "COMPILER_OPTIMIZATION_PERF=y": ("optimisation", "O2"),
    "MBEDTLS_COMPILER_OPTIMIZATION_NONE=y": ("optimisation", "Og"),
    "MBEDTLS_COMPILER_OPTIMIZATION_SIZE=y": ("optimisation", "Os"),
    "MBEDTLS_COMPILER_OPTIMIZATION_PERF=y": ("optimisation", "O2"),
    "MBEDTLS_CERTIFICATE_BUNDLE_DEFAULT_FULL=y": ("certificate_bundle", "full"),
    "MBEDTLS_CERTIFICATE_BUNDLE_DEFAULT_CMN=y": ("certificate_bundle", "common"),
    "MBEDTLS_CERTIFICATE_BUNDLE_DEFAULT_NONE=y": ("certificate_bundle", "none"),
    "MBEDTLS_CERTIFICATE_BUNDLE=n": ("certificate_bundle", "none"),
    "LWIP_DHCP_DOES_ARP_CHECK=y": ("dhcp_arp_check", True),
    _ARP_CHECK_UNSET: ("dhcp_arp_check", False),
    "LWIP_DHCP_DOES_NOT_CHECK_OFFERED_IP=y": ("dhcp_arp_check", False),
    "LWIP_DHCP_DOES_ACD_CHECK=y": ("dhcp_arp_check", True),
    "LWIP_SNTP_STARTUP_DELAY=n": ("sntp_delay_ms", 0),
    "BOOTLOADER_SKIP_VALIDATE_IN_DEEP_SLEEP=n": ("check_image", True),
    "BOOTLOADER_SKIP_VALIDATE_IN_DEEP_SLEEP=y": ("check_image", False),
    "BOOTLOADER_SKIP_VALIDATE_ALWAYS=y": ("check_image", False),
    **{f"BOOTLOADER_LOG_LEVEL_{x}=y": ("bootloader_log", on) for x, on in _IS_TALKATIVE.items()},
    **{f"LOG_DEFAULT_LEVEL_{x}=y": ("app_log", on) for x, on in _IS_TALKATIVE.items()},
    "ESP_CONSOLE_NONE=y": ("bootloader_log app_log", False),
    "EXAMPLE_CONNECT_WIFI=y": ("scan_all_channels", True),
    "EXAMPLE_WIFI_SCAN_METHOD_FAST=y": ("scan_all_channels", False),
    "EXAMPLE_WIFI_SCAN_METHOD_ALL_CHANNEL=y": ("scan_all_channels", True),
}
"""Where two give the same setting, the later one in the file holds, unless they have a rank."""
_RANKS = {
    "MBEDTLS_COMPILER_OPTIMIZATION_NONE=y": -1,
    "EXAMPLE_CONNECT_WIFI=y": -1,
    "MBEDTLS_CERTIFICATE_BUNDLE=n": 1,
    "BOOTLOADER_SKIP_VALIDATE_ALWAYS=y": 1,
    "ESP_CONSOLE_NONE=y": 1,
}
_WHOLE_RECORD = 16384
_LARGE_KEYS = "MBEDTLS_LARGE_KEY_SOFTWARE_MPI"
_NOT_MODELLED = {
    r"ESP_DEFAULT_CPU_FREQ_MHZ_(?!80|160|240)\d+=y": "no board has this clock",
    r"COMPILER_OPTIMIZATION_NONE=y": "slower than Og, which stands in",
    r"COMPILER_STACK_CHECK_MODE_(NORM|STRONG|ALL)=y": "slower",
    r"HEAP_POISONING_COMPREHENSIVE=y": "slower, and more heap",
    r"PM_ENABLE=y": "less current while waiting",
    r"BT_ENABLED=y": "more current and less heap, if Bluetooth is started",
    r"SPIRAM=y": "more current and heap, and a longer boot",
    r"SECURE_(BOOT|FLASH_ENC_ENABLED|SIGNED_ON_BOOT_NO_SECURE_BOOT)=y": "a longer boot",
    r"ESP_PHY_RF_CAL_FULL=y": "the radio starts about 100 ms later after a reset",
    r"ESP_CONSOLE_(UART_BAUDRATE=(?!115200$|0$)\d{1,8}|USB_(SERIAL_JTAG|CDC)=y)": (
        "the logs at a boot take another time than at 115200 baud"
    ),
    r"ESP_WIFI_SLP_DEFAULT_MIN_ACTIVE_TIME=(?!50$)\d{1,4}": "another current with power saving",
    r"ESPTOOLPY_FLASHMODE_Q(IO|OUT)=y|ESP32S3_INSTRUCTION_CACHE_32KB=y": "faster",
    r"(LOG_DEFAULT_LEVEL_(DEBUG|VERBOSE)|MBEDTLS_DEBUG)=y": "logging takes time",
    r"MBEDTLS_EXTERNAL_MEM_ALLOC=y": "slower, with TLS's heap in PSRAM",
    r"MBEDTLS_(SSL_VARIABLE_BUFFER_LENGTH|DYNAMIC_FREE_CONFIG_DATA)=y": "less heap",
    r"MBEDTLS_ECP_RESTARTABLE=y": "more heap",
    r"(MBEDTLS_ATCA_HW_ECDSA_(SIGN|VERIFY)|ESP_TLS_USE_SECURE_ELEMENT)=y": (
        "set secure_element to estimate it"
    ),
    r"ESP_TLS_USING_WOLFSSL=y": "set library to estimate our build of wolfSSL",
    r"ESP_TLS_SKIP_SERVER_CERT_VERIFY=y": "the estimate verifies the server",
    r"LWIP_DHCP_DOES_ACD_CHECK=y": "seconds longer than the ARP check, which stands in",
    r"LWIP_TCP_((WND|SND_BUF)_DEFAULT=(?!57\d\d$)|MSS=(?!14\d\d$))\d{1,8}": (
        "another speed of large transfers"
    ),
}
"""The options that change time, current or heap, and have no setting, with their effect."""
_IS_NOT_MODELLED = re.compile("|".join(_NOT_MODELLED))


class Use(NamedTuple):
    """An option as the file has it, and the value that it gives a setting."""

    option: str
    value: Value


def sdk_of(config: Sdkconfig) -> str:
    """Return the nearest SDK; empty if the file does not say."""
    if config.major >= 6:
        return IDF_6
    # With a file of defaults, Arduino is a component, and the other options are ESP-IDF's.
    if config.is_whole and "ARDUINO_RUNNING_CORE" in config.options:
        return ARDUINO
    return IDF_5 if config.major else ""


def uses(config: Sdkconfig, sdk: str) -> dict[str, Use]:
    """Return, by setting, what the file gives it."""
    return dict(_uses(config, sdk))


def _uses(config: Sdkconfig, sdk: str) -> Iterator[tuple[str, Use]]:
    options = config.options
    if config.is_whole and config.major == 5:
        # The first releases had no such option, and so had mbedTLS's own default.
        yield "fixed_point", Use("its version (fixed_point is always on)", True)
    if config.version and config.version < (5, 5, 5):
        yield "rsa_driver", Use("its version (rsa_driver is idf-5.5.4)", "idf-5.5.4")
    for name, settings in _FLAGS.items():
        for setting in settings.split() if options.get(name) in ("y", "n") else ():
            yield setting, Use(f"CONFIG_{name}={options[name]}", options[name] == "y")
    for name, setting in _NUMBERS.items():
        if size := _number(options.get(name, "")):
            yield setting, Use(f"CONFIG_{name}={size}", size)
    if options.get("MBEDTLS_ASYMMETRIC_CONTENT_LEN") == "n":
        size = _number(options.get("MBEDTLS_SSL_MAX_CONTENT_LEN", "")) or _WHOLE_RECORD
        both = Use(f"CONFIG_MBEDTLS_SSL_MAX_CONTENT_LEN={size}", size)
        yield from (("tls_in_bytes", both), ("tls_out_bytes", both))
    lines = (f"{name}={state}" for name, state in options.items())
    for line in sorted(filter(_CHOICES.__contains__, lines), key=lambda line: _RANKS.get(line, 0)):
        if not _is_without_effect(line, config, sdk):
            settings, value = _CHOICES[line]
            yield from ((name, Use(f"CONFIG_{line}", value)) for name in settings.split())
    if options.get("EXAMPLE_CONNECT_WIFI") == "y":
        # ESP-IDF's example_connect() keeps the network's settings in RAM.
        yield "stored_wifi_key", Use("CONFIG_EXAMPLE_CONNECT_WIFI=y", False)


def _is_without_effect(line: str, config: Sdkconfig, sdk: str) -> bool:
    if line.startswith("COMPILER_"):
        # ESP-IDF 6 compiles mbedTLS for size, unless its own option leaves that to the project.
        return sdk == IDF_6 and config.options.get("MBEDTLS_COMPILER_OPTIMIZATION_NONE") != "y"
    return line == _ARP_CHECK_UNSET and not config.is_whole


def _number(text: str) -> int:
    return int(text) if re.fullmatch(r"\d{1,9}", text) else 0


def not_modelled(config: Sdkconfig) -> list[str]:
    """List the relevant options that no setting stands for, each with its effect."""
    lines = (f"{name}={value}" for name, value in config.options.items())
    found = [
        f"CONFIG_{line} ({effect})"
        for line in filter(_IS_NOT_MODELLED.fullmatch, lines)
        for pattern, effect in _NOT_MODELLED.items()
        if re.fullmatch(pattern, line)
    ]
    clock = config.options.get("ESP_DEFAULT_CPU_FREQ_MHZ")
    chosen = f"ESP_DEFAULT_CPU_FREQ_MHZ_{clock}"
    if f"{chosen}=y" in _CHOICES and config.options.get(chosen) != "y":
        line = f"CONFIG_ESP_DEFAULT_CPU_FREQ_MHZ={clock}"
        found.append(f"{line} (ESP-IDF ignores it, so write CONFIG_{chosen}=y)")
    # It is on by default only for the chips whose accelerator cannot do RSA-4096.
    if config.target in ("esp32c3", "esp32c6") and config.options.get(_LARGE_KEYS) == "n":
        found.append(f"CONFIG_{_LARGE_KEYS}=n (faster RSA verification, and no RSA-4096)")
    return found
