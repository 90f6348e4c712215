"""What becomes of a configuration before anything is compiled."""

import hashlib
import importlib.util
from dataclasses import replace

import msgspec
import pytest

from cipherwatt.plugin import CipherWattError, InputError, Job
from cipherwatt_plugins.building import crates, modules
from cipherwatt_plugins.building.esp_idf_config import configuration_of, sdkconfig_lines
from cipherwatt_plugins.building.mbedtls_build import Mbedtls
from cipherwatt_plugins.building.minimal import minimal_options
from cipherwatt_plugins.firmware.sdk.recipe import Recipe, builds_folder
from cipherwatt_plugins.firmware.sdk.sdkconfig import read_sdkconfig
from support.benches import catalog, cli

STORED = """{
  "library": "mbedtls", "options": {"MBEDTLS_AES_C": ""}, "optimisation": "Os", "parts": ["tls"],
  "source_digest": "00", "version": "3.6.5", "origin": "the overlay my.h", "format": 1,
  "offers": {
    "workloads": ["mqtt"], "suites": ["ECDHE-RSA-AES128-GCM-SHA256"],
    "keys": ["rsa2048", "rsa4096", "secp384r1"], "primitives": [], "options": ["second curve"]
  }
}"""
"""A build as users store it. Every later release must read this."""


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CIPHERWATT_HOME", str(tmp_path))
    for name, text in (("mine", STORED), ("damaged", STORED[:50])):
        (builds_folder() / name).mkdir(parents=True)
        (builds_folder() / name / "build.json").write_text(text)


def minimal(**chosen):
    options = minimal_options(catalog().resolve({"sdk": "minimal", **chosen}))
    return {name.removeprefix("MBEDTLS_"): value for name, value in options.items()}


def from_sdkconfig(tmp_path, lines):
    (path := tmp_path / "sdkconfig.defaults").write_text("\n".join(lines))
    config = read_sdkconfig(str(path), "esp32")
    return configuration_of(config, path.name, {"MBEDTLS_DEBUG_C": ""}, (16384, 4096)).options


@pytest.mark.parametrize("board", ["virtual-esp32", "virtual-nucleo-f103"])
def test_a_setup_of_a_stored_build_defaults_to_what_it_has(home, board):
    setup = catalog().resolve({"board": board, "sdk": "mine"})
    assert (setup.workload, setup.suite) == ("mqtt", "ECDHE-RSA-AES128-GCM-SHA256")
    assert (setup.key, setup.options["group"]) == ("rsa2048", "secp384r1")
    compiled_in = {"tls_in_bytes", "window_size", "optimisation", "secure_element"}
    assert not compiled_in & setup.options.keys()


@pytest.mark.parametrize(
    ("chosen", "said"),
    [
        ({"suite": "TLS_AES_128_GCM_SHA256"}, "The build mine has no TLS_AES_128_GCM_SHA256"),
        ({"key": "rsa3072"}, "The build mine has no rsa3072"),
        ({"resumption": True}, "The build mine has no session tickets"),
        ({"library": "wolfssl"}, "The build mine is of mbedTLS"),
        ({"workload": "https"}, "cannot run the workload https with the build mine"),
        ({"tls_in_bytes": 4096}, "no setting 'tls_in_bytes': that is compiled in"),
        ({"sdk": "damaged"}, "sdk cannot be 'damaged'"),
        ({"sdk": "minimal", "key": "ml-dsa-44"}, "mbedTLS alone"),
    ],
)
def test_a_build_refuses_what_it_lacks(home, chosen, said):
    with pytest.raises(InputError, match=said):
        catalog().resolve({"sdk": "mine", **chosen})


def test_a_real_server_gets_a_suite_that_the_build_has(home):
    setup = catalog().resolve({"sdk": "mine", "server": "azure-iot"})
    assert setup.suite == "ECDHE-RSA-AES128-GCM-SHA256"


def test_esp_idf_6_has_sha384_without_sha512(tmp_path):
    head = "# Espressif IoT Development Framework (ESP-IDF) 6.0.2 Project Configuration"
    options = from_sdkconfig(tmp_path, [head, "CONFIG_MBEDTLS_SHA512_C=n"])
    assert ("MBEDTLS_SHA384_C" in options, "MBEDTLS_SHA512_C" in options) == (True, False)


def test_a_cortex_m_ignores_the_sdk_of_an_esp32():
    assert "sdk" not in catalog().form({"board": "virtual-lpc1768", "sdk": "esp-idf-5"}).values


def test_the_digest_follows_what_is_compiled_and_nothing_else():
    first = Recipe("mbedtls", {"A": "", "B": "1"})
    assert Recipe("mbedtls", {"B": "1", "A": ""}, origin="another").digest == first.digest
    changes = {"options": {"A": ""}}, {"optimisation": "O2"}, {"source_digest": "1"}, {"parts": ()}
    assert (
        len({first.digest, *(msgspec.structs.replace(first, **own).digest for own in changes)}) == 5
    )


def test_the_platforms_options_are_replaced_and_secrets_left_out():
    kept, replaced, notes = Mbedtls().adapt({
        "MBEDTLS_AES_C": "", "MBEDTLS_AES_ALT": "", "MBEDTLS_PK_RSA_ALT_SUPPORT": "",
        "MBEDTLS_PLATFORM_STD_CALLOC": "my_calloc", "MBEDTLS_NET_C": "",
        "MBEDTLS_SSL_IN_CONTENT_LEN": "(2 * MY_SIZE)", "MY_SIZE": "1024", "MY_PIN": "1234",
        "MBEDTLS_MY_KEY": '"correct horse"',
    })  # fmt: skip
    assert replaced == ["MBEDTLS_AES_ALT", "MBEDTLS_PLATFORM_STD_CALLOC", "MBEDTLS_NET_C"]
    assert set(kept) == {
        "MBEDTLS_AES_C", "MBEDTLS_PK_RSA_ALT_SUPPORT", "MBEDTLS_SSL_IN_CONTENT_LEN", "MY_SIZE",
        "MBEDTLS_CTR_DRBG_C",
    }  # fmt: skip
    assert notes == ["Added for the firmware's random numbers: MBEDTLS_CTR_DRBG_C."]


def test_a_minimal_configuration_has_only_its_setup():
    psk = minimal(workload="mqtt", suite="PSK-AES128-CCM8")
    assert psk["SSL_CIPHERSUITES"] == "MBEDTLS_TLS_PSK_WITH_AES_128_CCM_8"
    assert not {"BIGNUM_C", "X509_USE_C", "GCM_C", "SSL_SRV_C", "PSA_CRYPTO_C"} & psk.keys()
    rsa = minimal(suite="TLS_AES_256_GCM_SHA384", key="rsa3072", group="x25519")
    assert {"PKCS1_V21", "SHA384_C", "ECP_DP_CURVE25519_ENABLED", "SSL_SRV_C"} <= rsa.keys()
    assert not {"ECDSA_C", "SSL_PROTO_TLS1_2", "ECP_DP_SECP256R1_ENABLED"} & rsa.keys()
    assert rsa["MPI_MAX_SIZE"] == "384"


@pytest.mark.parametrize(
    ("chosen", "sizes"),
    [
        ({"suite": "PSK-AES128-CCM8"}, ("1024", "1024")),
        ({"key": "rsa2048", "chain_length": 3}, ("2816", "1024")),
        ({"payload_bytes": 100_000}, ("16384", "1024")),
        ({"payload_bytes": 100_000, "max_fragment_bytes": 2048}, ("2048", "2048")),
        ({"server": "aws-iot"}, ("16384", "1024")),
        ({"tls_in_bytes": 5000}, ("5000", "1024")),
    ],
)
def test_minimal_buffers_hold_the_peers_largest_record(chosen, sizes):
    options = minimal(workload="https-client", **chosen)
    assert (options["SSL_IN_CONTENT_LEN"], options["SSL_OUT_CONTENT_LEN"]) == sizes


def test_an_sdkconfig_follows_kconfigs_dependencies(tmp_path):
    lines = ["# CONFIG_MBEDTLS_ECDH_C is not set", "CONFIG_MBEDTLS_KEY_EXCHANGE_PSK=y"]
    options = from_sdkconfig(tmp_path, [*lines, "CONFIG_MBEDTLS_SSL_PROTO_TLS1_3=y"])
    assert {"MBEDTLS_HKDF_C", "MBEDTLS_KEY_EXCHANGE_RSA_ENABLED"} <= options.keys()
    off = "DEBUG_C", "ECDSA_C", "KEY_EXCHANGE_ECDHE_RSA_ENABLED", "KEY_EXCHANGE_PSK_ENABLED"
    assert not {f"MBEDTLS_{name}" for name in off} & options.keys()


@pytest.mark.parametrize(
    "chosen",
    [
        {"workload": "dtls", "suite": "PSK-CHACHA20-POLY1305"},
        {"workload": "mqtt", "suite": "TLS_AES_256_GCM_SHA384", "key": "secp384r1"},
        {"workload": "https", "key": "rsa2048", "resumption": True},
    ],
)
def test_the_sdkconfig_lines_select_the_same_handshake(tmp_path, chosen):
    wanted = minimal_options(catalog().resolve({"sdk": "minimal", **chosen}))
    found = from_sdkconfig(tmp_path, sdkconfig_lines(wanted))
    words = "KEY_EXCHANGE", "ECP_DP_", "SSL_PROTO", "_CLI_", "_SRV_", "CM_C", "CHACHA", "TICKET"

    def decisive(options):
        return {name for name in options if any(word in name for word in words)}

    assert decisive(found) == decisive(wanted)


def test_initialised_data_takes_both_flash_and_ram(tmp_path):
    (link_map := tmp_path / "image.map").write_text(
        " 8000000  8000000       2a     2         /a/aes-0123456789ab.o:(.text.set_key)\n"
        " 800002a  800002a       10     1         <internal>:(.rodata.str1.1)\n"
        "20000000  8000040        4     4         /a/aes-0123456789ab.o:(.sdata.ready)\n"
        "20000004 20000004      100     4         /a/aes-0123456789ab.o:(.bss.box)\n"
        "       0        0       99     1         /a/aes-0123456789ab.o:(.comment)\n"
    )
    assert modules.sizes(link_map) == {"AES": (46, 260), "Strings and constants": (16, 0)}


def test_a_download_is_kept_only_with_the_right_hash(tmp_path, monkeypatch):
    (served := tmp_path / "registry" / "lib" / "lib-1.crate").parent.mkdir(parents=True)
    served.write_bytes(b"source")
    monkeypatch.setattr(crates, "_REGISTRY", (tmp_path / "registry").as_uri())
    crate, cache = (
        crates.Crate("lib", "1", hashlib.sha256(b"source").hexdigest(), ""),
        tmp_path / "c",
    )
    with pytest.raises(CipherWattError, match="expected SHA-256"):
        replace(crate, sha256="00").fetch(cache, Job())
    assert not cache.exists()
    assert crate.fetch(cache, Job()).read_bytes() == b"source"
    served.unlink()
    assert crate.fetch(cache, Job()).read_bytes() == b"source"
    with pytest.raises(CipherWattError, match=r"cannot be downloaded.*--source"):
        crate.fetch(tmp_path / "other", Job())


def test_without_the_extra_nothing_is_downloaded(home, tmp_path, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda name, *more: None if name == "ziglang" else find(name, *more),
    )
    status, _, errors = cli("build", "--name", "x", "--minimal")
    assert (status, "the extra 'build'" in errors) == (2, True), errors
    assert not (tmp_path / "cache" / "libraries").exists()
