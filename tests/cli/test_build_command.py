"""`cipherwatt build`, with a builder that compiles nothing."""

import pytest

from support.benches import cli, cli_json
from support.builder import fake_builder

BUILD = ("build", "--name", "mine", "--mbedtls-config", "config.h")


@pytest.fixture(autouse=True)
def builder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return fake_builder(monkeypatch, tmp_path)


def test_the_output_opens_with_the_answer_and_ends_with_the_command(builder):
    status, out, _ = cli(*BUILD, "--optimization", "2", "--include", "a", "--include", "b")
    first, *_, last = out.splitlines()
    assert status == 0 and all(word in first for word in ("fits", "60 KiB", "3 KiB", "SIMULATED"))
    assert last.endswith("cipherwatt run --board virtual-esp32 --set sdk=mine")
    assert out.count("One note.") == 1 and "40,000" in out and "A, B, C and 3 other suites" in out
    ((_, request),) = builder.asked
    assert (request.optimisation, request.include) == ("O2", ("a", "b"))


def test_builds_are_listed_and_removed():
    built = cli_json(*BUILD)
    assert built["simulated"] and built["footprint"]["flash_bytes"] == 61_440
    assert [build["name"] for build in cli_json("build", "--list")["builds"]] == ["mine"]
    assert "the overlay config.h" in cli("build", "--list")[1]
    assert cli_json("build", "--remove", "mine") == {"removed": "mine"}
    assert cli("build", "--list")[1] == "There are no builds yet.\n"


def test_an_sdkconfig_chooses_the_board(tmp_path):
    (tmp_path / "sdkconfig").write_text('CONFIG_IDF_TARGET="esp32c3"\n')
    words = ("build", "--name", "mine", "--sdkconfig", "sdkconfig")
    assert cli_json(*words)["board"] == "virtual-esp32c3"
    assert cli_json(*words, "--board", "virtual-esp32")["board"] == "virtual-esp32"


def test_minimal_takes_a_setup(builder):
    cli_json("build", "--name", "small", "--minimal", "--suite", "PSK-AES128-CCM8")
    ((_, request),) = builder.asked
    assert (request.minimal.suite, request.minimal.options["sdk"]) == ("PSK-AES128-CCM8", "minimal")


def test_out_replaces_another_file_only_with_force(tmp_path):
    copy = tmp_path / "project" / "mbedtls_config.h"
    for _ in range(2):
        assert cli_json(*BUILD, "--out", "project")["files"] == [str(copy)]
    copy.write_text("edited")
    assert cli(*BUILD, "--out", "project")[0] == 2 and copy.read_text() == "edited"
    assert cli(*BUILD, "--out", "project", "--force")[0] == 0 and "AES" in copy.read_text()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ((*BUILD, "--board", "esp32c3"), "virtual-esp32c3"),
        ((*BUILD, "--key", "rsa2048"), "--minimal"),
        ((*BUILD, "--optimisation", "fast"), "O2"),
        (("build", "--minimal"), "--name"),
        (("build", "--minimal", "--name", "a", "--config-kind", "whole"), "--mbedtls-config"),
        (("build", "--list", "--out", "there"), "--out"),
    ],
)
def test_bad_flags_are_refused_before_any_work(builder, words, said):
    status, _, err = cli(*words)
    assert status == 2 and said in err and not builder.asked
