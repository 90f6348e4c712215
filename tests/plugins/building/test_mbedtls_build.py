"""Real builds of mbedTLS, from the pinned source, run against the host's OpenSSL."""

import json
import shutil

import pytest

import cipherwatt
from cipherwatt.plugin import BuildRequest, Job
from cipherwatt_plugins.building.headers import header_text
from cipherwatt_plugins.building.images import LIBRARIES, offers_of
from cipherwatt_plugins.building.library import Target
from cipherwatt_plugins.building.origins import pinned_source
from cipherwatt_plugins.building.recipes import draft_of
from support.benches import catalog, cli, cli_json

pytestmark = pytest.mark.tools
F103 = "virtual-nucleo-f103"


@pytest.fixture(autouse=True)
def source(tmp_path_factory, monkeypatch):
    """These tests share a home, so that they download once and other tests see no build."""
    monkeypatch.setenv("CIPHERWATT_HOME", str(tmp_path_factory.getbasetemp() / "mbedtls-home"))
    return pinned_source(LIBRARIES["mbedtls"], Job())


def build(name, *words):
    return cli_json("build", "--name", name, *words)


def run(tmp_path, *words):
    """Return a run's record and its one transaction."""
    path = tmp_path / "run.h5"
    cli_json("run", "--count", 1, "--meter", "none", "--out", path, "--force", *words)
    with cipherwatt.open_session(path) as session:
        (found,) = session.runs
        (transaction,) = found.transactions
        assert not transaction.error
        return found.info, transaction


def refusal(*words):
    status, _, errors = cli(*words)
    assert status == 2, errors
    return errors


def test_the_psk_example_shakes_hands_and_offers_nothing_else(source, tmp_path):
    words = "--mbedtls-config", source / "configs" / "config-ccm-psk-tls1_2.h"
    made = build("psk", *words)
    assert made["offers"]["suites"] == ["PSK-AES128-CCM8"]
    assert made["offers"]["keys"] == []
    assert {"MBEDTLS_NET_C", "MBEDTLS_ENTROPY_C"} <= set(made["replaced"])
    assert (made["unchanged"], build("psk", *words)["unchanged"]) == (False, True)
    info, _ = run(tmp_path, "--set", "sdk=psk")
    assert info.negotiated["suite"] == "PSK-AES128-CCM8"
    assert info.provenance["build_digest"] == info.conditions["build_digest"] == made["digest"]
    assert "#define MBEDTLS_PSK_MAX_LEN 16\n" in info.provenance["build_configuration"]
    modules = json.loads(info.provenance["build_modules"])
    assert not {"RSA", "ECP", "X.509"} & modules.keys()
    assert modules["AES"][0] > 8192  # Its eight tables of 1 KiB are in flash.
    flash = sum(size for size, _ in modules.values())
    assert flash == pytest.approx(info.provenance["flash_bytes"], rel=0.01)
    assert "The build psk has no rsa-sign" in refusal(
        "run", "--set", "sdk=psk", "--workload", "primitive", "--set", "primitive=rsa-sign"
    )
    assert "only on a virtual board" in refusal("run", "--set", "sdk=psk", "--board", "esp32c3")


def test_the_suite_b_example_shakes_hands_in_both_roles(source, tmp_path):
    made = build("b", "--mbedtls-config", source / "configs" / "config-suite-b.h", "--board", F103)
    assert made["offers"]["keys"] == ["secp256r1", "secp384r1"]
    words = "--board", F103, "--set", "sdk=b"
    served, _ = run(tmp_path, *words)
    assert served.negotiated["suite"] == "ECDHE-ECDSA-AES128-GCM-SHA256"
    client = *words, "--workload", "https-client"
    strong = "ECDHE-ECDSA-AES256-GCM-SHA384"
    fetched, _ = run(tmp_path, *client, "--suite", strong, "--key", "secp384r1")
    assert fetched.negotiated["suite"] == strong
    status, _, errors = cli("run", *client, "--set", "payload_bytes=2000", "--meter", "none")
    assert (status, "MBEDTLS_SSL_IN_CONTENT_LEN" in errors) == (1, True), errors


def test_an_sdkconfig_is_compiled_with_dynamic_buffers_from_the_users_source(source, tmp_path):
    lines = ['IDF_TARGET="esp32c3"', "MBEDTLS_DYNAMIC_BUFFER=y", "MBEDTLS_TLS_CLIENT_ONLY=y"]
    lines += ["COMPILER_OPTIMIZATION_SIZE=y", 'WIFI_PASSWORD="correct horse"']
    (config := tmp_path / "sdkconfig.defaults").write_text(
        "".join(f"CONFIG_{x}\r\n" for x in lines)
    )
    own = shutil.copytree(source, tmp_path / "idf" / "components" / "mbedtls" / "mbedtls")
    made = build("idf", "--sdkconfig", config, "--source", tmp_path / "idf")
    assert (made["board"], made["optimisation"]) == ("virtual-esp32c3", "Os")
    assert made["offers"]["workloads"] == ["https-client", "mqtt", "primitive"]
    info, compiled = run(tmp_path, "--set", "sdk=idf", "--workload", "mqtt")
    assert info.setup.board == "virtual-esp32c3"
    assert "horse" not in repr(info) + repr(made)
    _, imitated = run(tmp_path, "--set", f"sdkconfig={config}", "--workload", "mqtt")
    heaps = compiled.counters.heap_peak_bytes, imitated.counters.heap_peak_bytes
    assert 0.75 < heaps[0] / heaps[1] < 0.95  # The bundled image has the state of TLS 1.3 too.
    assert heaps[0] < 16384 + 4096  # The fixed buffers alone would take this.
    (own / "library" / "aes.c").write_text("")
    assert "has changed or moved" in refusal("run", "--set", "sdk=idf", "--board", F103)


def test_a_minimal_header_builds_the_same_as_the_users_own(tmp_path):
    setup = "--board", F103, "--workload", "mqtt", "--suite", "TLS_AES_128_CCM_SHA256"
    setup += "--set", "authentication=psk", "--set", "group=none"
    made = build("least", "--minimal", *setup, "--out", tmp_path)
    info, _ = run(tmp_path, "--board", F103, "--set", "sdk=least")
    assert info.negotiated["suite"] == "TLS_AES_128_CCM_SHA256"
    assert info.provenance["flash_bytes"] < 64 << 10
    assert (
        run(tmp_path, *setup, "--set", "sdk=minimal")[0].conditions["build_digest"]
        == made["digest"]
    )
    again = build("again", "--board", F103, "--mbedtls-config", tmp_path / "mbedtls_config.h")
    assert again["offers"]["suites"] == made["offers"]["suites"] == ["TLS_AES_128_CCM_SHA256"]
    other = run(tmp_path, "--board", F103, "--set", "sdk=again", "--workload", "mqtt")[0]
    assert other.provenance["build_configuration"] == info.provenance["build_configuration"]
    assert (other.setup.options["authentication"], other.setup.options["group"]) == ("psk", "none")
    assert "add --force" in refusal("build", "--name", "least", "--minimal", "--board", F103)


@pytest.mark.parametrize(
    ("text", "said", "line"),
    [
        (
            "#undef MBEDTLS_SSL_ALPN\n#undef MBEDTLS_ECP_C\n",
            "MBEDTLS_ECDH_C defined, but not all prerequisites",
            "réglé h.h, line 2: #undef MBEDTLS_ECP_C",
        ),
        (
            "\ufeff/* µ */\r\n#define MBEDTLS_AES_C\r\n#define MBEDTLS_MD_C\r\n"
            "#define MBEDTLS_ECDSA_C\r\n",
            "MBEDTLS_ECDSA_C defined, but not all prerequisites",
            "line 4: #define MBEDTLS_ECDSA_C",
        ),
        ("#define MBEDTLS_SSL_IN_CONTENT_LEN 4k\n", "invalid suffix 'k'", "line 1: #define"),
        ("\n#if 1\n#define MBEDTLS_AES_C\n", "unterminated conditional", " h.h:2:"),
        ("hello\n", "is not a configuration of mbedTLS", "MBEDTLS_CONFIG_FILE"),
    ],
)
def test_a_bad_configuration_gets_the_first_error_and_its_line(tmp_path, text, said, line):
    (config := tmp_path / "réglé h.h").write_bytes(text.encode())
    errors = refusal("build", "--name", "bad", "--mbedtls-config", config)
    assert (said in errors, line in errors) == (True, True), errors
    assert "bad" not in [own["name"] for own in cli_json("build", "--list")["builds"]]


def drafted(tmp_path, text, flag="mbedtls_config"):
    """Return the recipe of a file, and what it offers, without compiling it."""
    (path := tmp_path / "file").write_text(text)
    target, request = Target("cortex-m3"), BuildRequest("x", **{flag: str(path)})
    recipe = draft_of(request, catalog().profile(F103), target, Job()).recipe
    return recipe, offers_of(recipe, target, Job(), None)


def test_an_overlay_may_turn_on_a_module_that_is_on_already(tmp_path):
    recipe, offers = drafted(tmp_path, "#define MBEDTLS_DEBUG_C\n#define MBEDTLS_AES_ROM_TABLES\n")
    assert (recipe.origin, len(offers["suites"])) == ("the overlay file", 24)


@pytest.mark.parametrize("flag", ["mbedtls_config", "wolfssl_settings"])
def test_values_that_the_library_never_reads_are_not_kept(tmp_path, flag):
    secrets = {"DEVICE_PSK": "26,43,60,77", "WIFI_PASSWORD": "hunter2", "MBEDTLS_SIM_PIN": "4711"}
    secrets |= dict.fromkeys(("KEY", "PIN", "PSK", "SECRET", "AES_KEY", "SEED"), "0x1122334455")
    used = {"MY_BITS": "4096", "MBEDTLS_MPI_MAX_SIZE": "(MY_BITS / 8)", "SP_INT_BITS": "MY_BITS"}
    recipe, _ = drafted(tmp_path, header_text(secrets | used | {"HAVE_ECC": ""}), flag)
    assert (secrets.keys() & recipe.options.keys(), recipe.options["MY_BITS"]) == (set(), "4096")


def test_options_that_only_wolfssls_arithmetic_reads_are_kept(tmp_path):
    options = {"WOLFSSL_SP_SMALL_STACK": "1", "SP_ECC_MAX_SIG_GEN": "32", "HAVE_ECC": ""}
    recipe, _ = drafted(tmp_path, header_text(options), "wolfssl_settings")
    assert options.items() <= recipe.options.items()


def test_a_user_file_for_psa_changes_the_librarys_own_list(tmp_path):
    (tmp_path / "less.h").write_text("#undef PSA_WANT_ALG_CHACHA20_POLY1305\n")
    text = (
        '#define MBEDTLS_PSA_CRYPTO_CONFIG\n#define MBEDTLS_PSA_CRYPTO_USER_CONFIG_FILE "less.h"\n'
    )
    recipe, offers = drafted(tmp_path, text + "#undef MBEDTLS_CHACHAPOLY_C\n")
    assert "PSA_WANT_ALG_GCM" in recipe.options
    assert [name for name in offers["suites"] if "CHACHA" in name] == []


def test_a_curve_without_its_hash_is_no_certificate_key(tmp_path):
    _, offers = drafted(tmp_path, "#undef MBEDTLS_SHA384_C\n")
    lacking = {own.rpartition(" ")[2] for own in offers["options"] if "no certificate " in own}
    assert (lacking, "secp384r1" in offers["keys"]) == ({"secp384r1", "brainpoolP384r1"}, True)


def test_variable_buffers_turn_dynamic_ones_off_as_in_esp_idf(tmp_path):
    text = "CONFIG_MBEDTLS_DYNAMIC_BUFFER=y\nCONFIG_MBEDTLS_SSL_VARIABLE_BUFFER_LENGTH=y\n"
    recipe, _ = drafted(tmp_path, text, "sdkconfig")
    assert "dynamic-buffers" not in recipe.parts
    assert "turns dynamic buffers off" in " ".join(recipe.notes)
