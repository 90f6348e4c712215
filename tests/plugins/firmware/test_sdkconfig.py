"""The user's sdkconfig: what it sets, what a run says of it, and what is refused."""

import pytest

from cipherwatt.analysis.contrast import changed_settings
from cipherwatt.analysis.labels import setup_labels
from cipherwatt.plugin import InputError
from cipherwatt_plugins.firmware.sdk.notes import sdk_provenance
from support.benches import catalog, cli

WAKE = {"workload": "https-client", "link": "wifi", "sleep": "deep"}
WHOLE = """\
#
# Espressif IoT Development Framework (ESP-IDF) {version}Project Configuration
#
CONFIG_IDF_TARGET="{chip}"
CONFIG_IDF_INIT_VERSION="5.2.0"
CONFIG_EXAMPLE_WIFI_PASSWORD="hunter2hunter2"
CONFIG_MBEDTLS_ECP_DP_SECP256R1_ENABLED=y
"""
FIXED_POINT = "CONFIG_MBEDTLS_ECP_FIXED_POINT_OPTIM"
PRODUCT = (
    WHOLE.format(version="5.3.1 ", chip="esp32s3")
    + """\
# CONFIG_COMPILER_OPTIMIZATION_DEBUG is not set
CONFIG_COMPILER_OPTIMIZATION_PERF=y
CONFIG_ESP_DEFAULT_CPU_FREQ_MHZ_240=y
CONFIG_ESP_DEFAULT_CPU_FREQ_MHZ=240
CONFIG_ESP_PHY_MAX_WIFI_TX_POWER=14
CONFIG_PM_ENABLE=y
# CONFIG_LWIP_DHCP_DOES_ARP_CHECK is not set
CONFIG_LWIP_TCP_WND_DEFAULT=5760
CONFIG_MBEDTLS_ASYMMETRIC_CONTENT_LEN=y
CONFIG_MBEDTLS_SSL_IN_CONTENT_LEN=8192
CONFIG_MBEDTLS_SSL_OUT_CONTENT_LEN=2048
CONFIG_MBEDTLS_HARDWARE_AES=y
# CONFIG_MBEDTLS_HARDWARE_MPI is not set
CONFIG_MBEDTLS_ECP_FIXED_POINT_OPTIM=y
CONFIG_MBEDTLS_CERTIFICATE_BUNDLE_DEFAULT_CMN=y

# Deprecated options for backward compatibility
CONFIG_OPTIMIZATION_LEVEL_RELEASE=y
"""
)
EXPECTED = {
    "board": "virtual-esp32s3",
    "sdk": "esp-idf-5",
    "clock_mhz": 240,
    "optimisation": "O2",
    "wifi_tx_dbm": 14,
    "dhcp_arp_check": False,
    "tls_in_bytes": 8192,
    "tls_out_bytes": 2048,
    "aes_accelerator": True,
    "bignum_accelerator": False,
    "fixed_point": True,
    "certificate_bundle": "common",
}


@pytest.fixture
def resolve(tmp_path):
    def resolve(text, encoding="utf-8", **chosen):
        path = tmp_path / "sdkconfig"
        path.write_bytes(text.encode(encoding))
        return catalog().resolve({**WAKE, "sdkconfig": str(path), **chosen})

    return resolve


def notes(setup):
    return sdk_provenance(catalog().profile(setup.board), setup)


def picked(setup, names):
    return {name: setup.values()[name] for name in names}


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_a_whole_file_gives_board_sdk_and_options(resolve, encoding, line_end):
    assert picked(resolve(PRODUCT.replace("\n", line_end), encoding), EXPECTED) == EXPECTED


@pytest.mark.parametrize(
    ("version", "lines", "expected"),
    [
        ("6.0.1 ", "", {"sdk": "esp-idf-6", "rsa_driver": "idf-6.0"}),
        ("5.5.1 ", "", {"sdk": "esp-idf-5", "rsa_driver": "idf-5.5.4"}),
        ("5.5.5 ", "", {"rsa_driver": "idf-5.5.5"}),
        (
            "5.5.5 ",
            "CONFIG_BOOTLOADER_SKIP_VALIDATE_IN_DEEP_SLEEP=y\nCONFIG_LOG_DEFAULT_LEVEL_WARN=y",
            {"check_image": False, "app_log": False, "bootloader_log": True},
        ),
        ("5.5.1 ", "CONFIG_ARDUINO_RUNNING_CORE=1", {"sdk": "arduino"}),
        # Only mbedTLS's own level counts in ESP-IDF 6, unless that leaves it to the project.
        ("6.0.1 ", "CONFIG_COMPILER_OPTIMIZATION_DEBUG=y", {"optimisation": "Os"}),
        (
            "6.0.1 ",
            "CONFIG_COMPILER_OPTIMIZATION_DEBUG=y\nCONFIG_MBEDTLS_COMPILER_OPTIMIZATION_NONE=y",
            {"optimisation": "Og"},
        ),
        # ESP-IDF 5.0 had the table and no option for it. mbedTLS 2 had no table.
        ("", "CONFIG_ESP_DEFAULT_CPU_FREQ_MHZ=160", {"fixed_point": True}),
        ("", "CONFIG_ESP32_DEFAULT_CPU_FREQ_80=y", {"fixed_point": False, "clock_mhz": 80}),
        ("", "CONFIG_OPTIMIZATION_LEVEL_RELEASE=y", {"optimisation": "Os"}),
        ("", "CONFIG_MBEDTLS_HARDWARE_SHA=", {"sha_accelerator": False}),
        (
            "5.5.1 ",
            "# CONFIG_MBEDTLS_ASYMMETRIC_CONTENT_LEN is not set\n"
            "CONFIG_MBEDTLS_SSL_MAX_CONTENT_LEN=6000",
            {"tls_in_bytes": 6000, "tls_out_bytes": 6000},
        ),
    ],
)
def test_each_version_is_read_as_it_means_its_options(resolve, version, lines, expected):
    setup = resolve(WHOLE.format(version=version, chip="esp32") + lines)
    assert picked(setup, expected) == expected


def test_defaults_change_a_stock_build_and_take_the_file_for_the_chip(resolve, tmp_path):
    (tmp_path / "sdkconfig.esp32c3").write_text("CONFIG_ESP_DEFAULT_CPU_FREQ_MHZ_80=y")
    text = "CONFIG_MBEDTLS_DYNAMIC_BUFFER=y  # saves heap\n#CONFIG_MBEDTLS_HARDWARE_AES=n"
    names = ("clock_mhz", "dynamic_buffers", "aes_accelerator", "optimisation")
    assert list(picked(resolve(text), names).values()) == [160, True, True, "Og"]
    assert resolve(text, board="virtual-esp32c3").clock_mhz == 80


def test_the_file_for_a_chip_replaces_a_choice_and_may_be_named_itself(resolve, tmp_path):
    for_chip = tmp_path / "sdkconfig.esp32c3"
    for_chip.write_text("CONFIG_ESP_DEFAULT_CPU_FREQ_MHZ_80=y\nCONFIG_COMPILER_OPTIMIZATION_SIZE=y")
    shared = "CONFIG_ESP_DEFAULT_CPU_FREQ_MHZ_240=y\nCONFIG_COMPILER_OPTIMIZATION_PERF=y\n"
    shared += "CONFIG_ESP_CONSOLE_NONE=y\nCONFIG_LOG_DEFAULT_LEVEL_INFO=y"
    expected = {"board": "virtual-esp32c3", "clock_mhz": 80, "optimisation": "Os", "app_log": False}
    assert picked(resolve(shared, board="virtual-esp32c3"), expected) == expected
    assert picked(resolve(shared, sdkconfig=str(for_chip)), expected) == expected


def test_runs_before_and_after_an_edit_are_told_apart_by_what_changed(resolve):
    before, after = resolve(PRODUCT), resolve(PRODUCT.replace("POINT_OPTIM=y", "POINT_OPTIM=n"))
    assert [change.name for change in changed_settings(before, after)] == ["fixed_point"]
    assert setup_labels([before, after])[1].endswith("precomputed base point off")


def test_a_run_says_that_the_sdk_is_not_the_files(resolve):
    note = notes(resolve(PRODUCT, sdk="esp-idf-6"))["sdkconfig_note"]
    assert note.startswith("The sdkconfig is applied to ESP-IDF 6 on an ESP32-S3. It was made by")


def test_unsetting_the_arp_check_in_defaults_does_not_turn_it_off(resolve):
    assert resolve("CONFIG_LWIP_DHCP_DOES_ARP_CHECK=n").options["dhcp_arp_check"] is True
    unchecked = resolve("CONFIG_LWIP_DHCP_DOES_NOT_CHECK_OFFERED_IP=y")
    assert unchecked.options["dhcp_arp_check"] is False


def test_a_real_board_is_never_replaced_by_a_virtual_one(resolve):
    setup = resolve(PRODUCT, board="esp32c3")
    assert picked(setup, ("board", "sdk", "bignum_accelerator")) == {
        "board": "esp32c3",
        "sdk": "esp-idf-5",
        "bignum_accelerator": False,
    }


def test_a_clock_that_esp_idf_would_ignore_is_listed_with_the_line_that_works(resolve):
    setup = resolve("CONFIG_ESP_DEFAULT_CPU_FREQ_MHZ=240")
    assert setup.clock_mhz == 160
    assert "CONFIG_ESP_DEFAULT_CPU_FREQ_MHZ_240=y" in notes(setup)["sdkconfig_not_modelled_note"]


def test_a_run_lists_what_it_used_replaced_and_could_not_model(resolve):
    found = notes(resolve(PRODUCT, board="virtual-esp32c3", fixed_point=False))
    changed, unchanged, replaced = found["sdkconfig_used_note"].split(". ")
    assert "CONFIG_MBEDTLS_SSL_IN_CONTENT_LEN=8192" in changed
    assert "CONFIG_MBEDTLS_HARDWARE_AES=y" in unchanged
    assert "CONFIG_MBEDTLS_ECP_FIXED_POINT_OPTIM=y (fixed_point is false)" in replaced
    assert "CONFIG_ESP_DEFAULT_CPU_FREQ_MHZ_240=y (clock_mhz is 160)" in replaced
    assert found["sdkconfig_not_modelled_note"].endswith(
        ": CONFIG_PM_ENABLE=y (less current while waiting)."
    )
    assert "ESP32-S3" in found["sdkconfig_note"]
    assert "sdk_lacks_note" not in found


def test_a_run_says_what_the_file_must_turn_on(resolve):
    note = notes(resolve(PRODUCT, suite="TLS_AES_128_GCM_SHA256", group="x25519"))["sdk_lacks_note"]
    assert note.endswith(
        ": CONFIG_MBEDTLS_SSL_PROTO_TLS1_3, CONFIG_MBEDTLS_ECP_DP_CURVE25519_ENABLED."
    )
    note = notes(resolve("CONFIG_MBEDTLS_GCM_C=n\nCONFIG_MBEDTLS_CCM_C=n"))["sdk_lacks_note"]
    assert note.endswith(": CONFIG_MBEDTLS_GCM_C.")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is not an sdkconfig"),
        ("#define CONFIG_MBEDTLS_HARDWARE_AES 1", "is not an sdkconfig"),
        ('CONFIG_IDF_TARGET="esp8266"', "not for a chip of the ESP32 family"),
        ("CONFIG_MBEDTLS_SSL_IN_CONTENT_LEN=99999", "tls_in_bytes cannot be 99999"),
        ("CONFIG_A=y\n" * 100_000, "over the limit"),
    ],
    ids=["empty", "header", "esp8266", "range", "large"],
)
def test_a_file_that_cannot_be_used_is_refused(resolve, text, cause):
    with pytest.raises(InputError, match=cause):
        resolve(text)


def test_a_missing_file_is_refused():
    status, _, err = cli("run", "--set", "sdkconfig=nowhere")
    assert (status, "There is no file" in err) == (2, True)


def _compared(folder, swept, before, after, names=("sdkconfig", "sdkconfig")):
    """Return what `compare` says of a plan that ran before and after an edit of the file."""
    plan = folder / "plan.toml"
    plan.write_text(f"count = 1\nwarmup = 0\n[settings]\n{swept}")
    for name, text, file in zip(("before.h5", "after.h5"), (before, after), names, strict=True):
        (path := folder / file).write_text(f"CONFIG_MBEDTLS_HARDWARE_MPI=y\n{text}")
        words = ("--set", f"sdkconfig={path}", "--meter", "none", "--out", folder / name)
        assert cli("sweep", plan, *words)[0] == 0
    return cli("compare", folder / "before.h5", folder / "after.h5")[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        (f"{FIXED_POINT}=y", f"{FIXED_POINT}=n", "precomputed base point"),
        ("", "CONFIG_MBEDTLS_HARDWARE_SHA=n", "SHA accelerator"),
    ],
)
def test_compare_pairs_the_runs_of_a_plan_before_and_after_an_edit(tmp_path, before, after, change):
    out = _compared(tmp_path, "payload_bytes = [100, 200]", before, after)
    assert out.count(f"The runs differ in: {change} on to off.") == 1
    assert "does not have this setup" not in out


@pytest.mark.slow
def test_compare_pairs_by_a_swept_value_that_the_file_also_has(tmp_path):
    lines = (f"CONFIG_ESP_DEFAULT_CPU_FREQ_MHZ_{clock}=y" for clock in (160, 240))
    out = _compared(tmp_path, "clock_mhz = [160, 240]", *lines)
    assert "does not have this setup" not in out
    assert "differ in" not in out


@pytest.mark.slow
def test_compare_pairs_across_file_names_where_one_setup_states_what_the_file_changes(tmp_path):
    setups = "payload_bytes = 100\n[[setups]]\n[[setups]]\ntls_in_bytes = 4096"
    edit = "CONFIG_MBEDTLS_SSL_IN_CONTENT_LEN=8192"
    out = _compared(tmp_path, setups, "", edit, ("sdkconfig.old", "sdkconfig"))
    assert "does not have this setup" not in out
    assert out.count("The runs differ in") >= 1


@pytest.mark.slow
def test_compare_pairs_a_board_whose_clock_the_file_changes(tmp_path):
    lines = (f"CONFIG_ESP_DEFAULT_CPU_FREQ_MHZ_{clock}=y" for clock in (160, 240))
    out = _compared(tmp_path, 'board = ["virtual-esp32", "virtual-esp32c3"]', *lines)
    assert "does not have this setup" not in out
    assert "160 MHz to 240 MHz" in out


@pytest.mark.slow
def test_the_command_prints_the_lists_and_stores_no_other_option(tmp_path):
    (path := tmp_path / "sdkconfig").write_text(PRODUCT)
    session = tmp_path / "run.h5"
    status, out, err = cli("run", "--count", 1, "--set", f"sdkconfig={path}", "--out", session)
    assert status == 0, err
    assert "Used from the sdkconfig: " in out
    assert "CONFIG_PM_ENABLE=y" in out
    assert b"hunter2" not in session.read_bytes()
