"""Builds of wolfSSL from the pinned source, and what becomes of a user's options in them."""

import pytest

from cipherwatt.plugin import Job
from cipherwatt_plugins.building.images import LIBRARIES
from cipherwatt_plugins.building.origins import pinned_source
from cipherwatt_plugins.building.wolfssl_options import adapted
from support.benches import cli, cli_json

C3, F401 = "virtual-esp32c3", "virtual-nucleo-f401re"
PUBLISHED_MS = {
    "ecdsa-sign": 227.333, "ecdsa-verify": 433.25, "sha256": 0.5965, "aes-gcm-encrypt": 23.74,
}  # fmt: skip
"""wolfSSL's benchmark on an ESP32-C3 at 160 MHz: ESP32C3-WOLFSSL_SP_MATH_ALL-160MHz.md."""
AS_PUBLISHED = """
    WOLFSSL_SP_MATH_ALL WOLFSSL_SMALL_STACK HAVE_ECC ECC_TIMING_RESISTANT HAVE_AESGCM NO_DH NO_DSA
    RSA_LOW_MEM WC_RSA_BLINDING SINGLE_THREADED NO_FILESYSTEM
"""


def defined(names):
    return dict.fromkeys(names.split(), "")


def test_the_platforms_options_are_replaced_and_those_that_cost_something_stay():
    platform = defined("""
        WOLFSSL_ESPIDF FREERTOS WOLFSSL_STM32F4 WOLFSSL_LWIP WOLFSSL_ATECC508A DEBUG_WOLFSSL
        XMALLOC(s,h,t) USER_TIME CUSTOM_RAND_GENERATE WOLFSSL_AESNI BIG_ENDIAN_ORDER WOLFSSL_ARMASM
    """)
    own = defined("""
        WOLFCRYPT_ONLY NO_DH WOLFSSL_SMALL_STACK WC_NO_CACHE_RESISTANT NO_ERROR_STRINGS GCM_SMALL
        USE_FAST_MATH WOLFSSL_SP_NO_MALLOC HAVE_X963_KDF WOLFSSL_X509_TINY
    """)
    kept, replaced, _ = adapted(platform | own | {"SP_WORD_SIZE": "64"})
    assert kept == own
    assert replaced == [*(key.partition("(")[0] for key in platform), "SP_WORD_SIZE"]


def test_an_sdkconfigs_values_are_kept_only_where_an_option_uses_them():
    options = {"CONFIG_PIN": "1234", "WIFI_KEY": '"secret"', "CONFIG_BITS": "4096"}
    kept, replaced, _ = adapted(options | defined("NO_TLS NO_DH") | {"FP_MAX_BITS": "CONFIG_BITS"})
    assert (set(kept), replaced) == ({"NO_TLS", "NO_DH", "FP_MAX_BITS", "CONFIG_BITS"}, [])


@pytest.mark.parametrize(
    ("names", "added"),
    [
        ("HAVE_ECC NO_DH NO_WOLFSSL_SERVER", "HAVE_TLS_EXTENSIONS HAVE_SUPPORTED_CURVES"),
        ("NO_DH HAVE_TLS_EXTENSIONS", "HAVE_SERVER_RENEGOTIATION_INFO"),
        ("WOLFCRYPT_ONLY HAVE_ECC", "WOLFSSL_DH_CONST"),
        ("NO_DH NO_ASN", ""),
        ("WOLFSSL_TINY_TLS13", ""),
    ],
)
def test_each_added_option_is_named_in_a_note(names, added):
    kept, _, notes = adapted(defined(names))
    assert kept.keys() - defined(names).keys() == set(added.split())
    assert all(name in " ".join(notes) for name in added.split())


@pytest.fixture
def source(tmp_path_factory, monkeypatch):
    """These tests share a home, so that they download once and other tests see no build."""
    monkeypatch.setenv("CIPHERWATT_HOME", str(tmp_path_factory.getbasetemp() / "wolfssl-home"))
    return pinned_source(LIBRARIES["wolfssl"], Job())


def build(name, board, settings, *words):
    words = "--board", board, "--wolfssl-settings", settings, *words
    return cli_json("build", "--name", name, *words)


def run(name, board, *words):
    words = "--board", board, "--set", f"sdk={name}", "--count", 1, *words
    (found,) = cli_json("run", *words)["runs"]
    assert (found["ok"], found["failed"]) == (1, 0)
    return found


def refusal(*words):
    status, _, errors = cli(*words)
    assert status == 2, errors
    return errors


@pytest.mark.slow
def test_generic_arithmetic_takes_the_published_times(source, tmp_path):
    settings = tmp_path / "user_settings.h"
    settings.write_text("".join(f"#define {name}\n" for name in AS_PUBLISHED.split()))
    build("generic", C3, settings, "--optimisation", "Og")  # ESP-IDF's default
    for primitive, published_ms in PUBLISHED_MS.items():
        words = "--clock", 160, "--workload", "primitive", "--set", f"primitive={primitive}"
        ratio = 1000 * run("generic", C3, *words)["time_s"]["median"] / published_ms
        assert 1 / 1.5 < ratio < 1.5, primitive


@pytest.mark.slow
def test_the_espressif_example_keeps_what_esp_idf_implies(source):
    settings = source / "examples" / "configs" / "user_settings_espressif.h"
    made = build("espressif", C3, settings)
    assert "WOLFSSL_ESPIDF" in made["replaced"]
    notes = " ".join(made["notes"])
    assert all(name in notes for name in ("sdkconfig.h", "WC_NO_CACHE_RESISTANT", "NO_DH"))
    # Its fast arithmetic has room for 2048 bits, and TLS 1.3 is left to the sdkconfig.
    assert [key for key in made["offers"]["keys"] if key.startswith("rsa")] == ["rsa2048"]
    assert not [suite for suite in made["offers"]["suites"] if suite.startswith("TLS_")]
    for workload in ("https", "https-client"):
        found = run("espressif", C3, "--workload", workload)
        assert found["negotiated"]["suite"] == "ECDHE-ECDSA-AES128-GCM-SHA256"
    assert "The build espressif has no" in refusal(
        "run", "--board", C3, "--set", "sdk=espressif", "--suite", "TLS_AES_128_GCM_SHA256"
    )


@pytest.mark.slow
def test_the_stm32_example_shakes_hands_with_its_assembly(source):
    made = build("stm32", F401, source / "examples" / "configs" / "user_settings_stm32.h")
    assert {"WOLFSSL_STM32F4", "FREERTOS"} <= set(made["replaced"])
    words = "--workload", "primitive", "--set", "primitive=ecdsa-verify", "--clock", 84
    assert run("stm32", F401, *words)["time_s"]["median"] < 0.05  # Portable C takes longer.
    for suite, key, group in (
        ("ECDHE-ECDSA-AES128-GCM-SHA256", "secp256r1", "secp256r1"),
        ("TLS_CHACHA20_POLY1305_SHA256", "ed25519", "x25519"),
    ):
        found = run("stm32", F401, "--suite", suite, "--key", key, "--set", f"group={group}")
        assert found["negotiated"]["suite"] == suite


@pytest.mark.slow
def test_another_kind_of_header_is_refused(source, tmp_path):
    (header := tmp_path / "config.h").write_text("#define MBEDTLS_AES_C\n")
    errors = refusal("build", "--name", "other", "--board", C3, "--wolfssl-settings", header)
    assert "is not a configuration of wolfSSL" in errors
