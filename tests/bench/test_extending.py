"""Plugins and profiles from the user's folder, and boards that other tools flash."""

import re
import sys
import threading
from pathlib import Path

import pytest

from cipherwatt.bench.discovery.profiles import load_profile
from cipherwatt.plugin import (
    Catalog,
    DeviceError,
    InputError,
    Job,
    Samples,
    Security,
    Setup,
    TlsPeer,
    check_board,
    check_meter,
    data_folder,
)
from cipherwatt_plugins.boards import nucleo
from cipherwatt_plugins.firmware.bundle import Bundle
from support.benches import agreeing, catalog, cli, cli_json, until

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin" / "cipherwatt_toy"
ESP32 = (data_folder("device_profiles") / "virtual-esp32.toml").read_text("utf-8")


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("CIPHERWATT_HOME", str(tmp_path))
    for name in ("plugins", "profiles"):
        (tmp_path / "config" / name).mkdir(parents=True)
    return tmp_path / "config"


@pytest.mark.slow
def test_plugins_load_from_the_users_folder_and_a_broken_one_stops_nothing(config):
    offer = '\nPLUGINS = {"toy-meter": ToyMeter, "toy": ToyBoard, "toy-hash": HashWorkload}\n'
    (config / "plugins" / "toy.py").write_text((EXAMPLE / "__init__.py").read_text() + offer)
    (config / "plugins" / "broken.py").write_text("import no_such_module")
    (config / "profiles" / "toy-board.toml").write_bytes(
        (EXAMPLE / "toy-board.toml").read_text().encode("utf-8-sig")
    )
    [problem] = cli_json("boards")["problems"]
    assert "broken.py" in problem and "no_such_module" in problem
    [run] = cli_json("run", "--board", "toy-board", "--meter", "toy-meter", "--count", 2)["runs"]
    assert run["energy_j"]["mean"] == pytest.approx(0.02 * 3.3 * run["time_s"]["mean"], rel=0.01)
    check_board("toy-board")
    meter = Catalog.load().meters["toy-meter"]
    check_meter(meter)

    class Repeating(meter):
        def read(self):
            return type(super().read())(Samples.of([0.0, 1.0], 0.1, 3.3))

    with pytest.raises(AssertionError, match="Times must rise"):
        check_meter(Repeating)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("clocks_mhz", "clock_mhz", "no key 'clock_mhz'. Did you mean 'clocks_mhz'?"),
        (
            "ram_bytes = 294912",
            'ram_bytes = "lots"',
            "ram_bytes cannot be 'lots'. Enter a whole number.",
        ),
        ("idle_80", "idel_80", "idle_80"),
        ('plugin = "virtual"', 'plugin = "virtaul"', "Did you mean 'virtual'?"),
        ("bignum sha", "bignum shaa", "no accelerator 'shaa'"),
    ],
)
def test_a_mistake_in_a_profile_names_file_key_and_fix(config, old, new, message):
    (config / "profiles" / "mine.toml").write_text(ESP32.replace(old, new), "utf-8")
    status, _, err = cli("run", "--board", "mine")
    assert (status, "mine.toml" in err, message in err) == (2, True, True)


def test_no_other_board_stands_in_for_a_default_that_failed_to_load(monkeypatch):
    monkeypatch.setitem(sys.modules, "cipherwatt_plugins.virtual.board", None)
    status, _, err = cli("run")
    assert status == 2 and "no board 'virtual-esp32'. Fix its loading error" in err


@pytest.mark.slow
def test_a_new_board_of_a_known_family_is_one_file(config):
    (config / "profiles" / "mine.toml").write_text(
        ESP32.replace("running_160 = 44", "running_160 = 88"), "utf-8"
    )
    [run] = cli_json(
        "run", "--board", "mine", "--workload", "primitive", "--set", "primitive=md5", "--count", 1
    )["runs"]
    assert run["peak_current_a"]["median"] == pytest.approx(0.088, rel=0.01)


@pytest.mark.slow
def test_a_plugin_that_prints_spoils_neither_json_nor_the_virtual_bench(config):
    (config / "plugins" / "chatty.py").write_text("print('Loaded.')\nPLUGINS = {}")
    [run] = cli_json("run", "--suite", "none", "--count", 1)["runs"]
    assert run["ok"] == 1


@pytest.fixture
def st_link(tmp_path, monkeypatch):
    monkeypatch.setattr(nucleo, "_SETTLE_S", 0)
    monkeypatch.setattr(nucleo, "_REMOUNT_S", 60)
    monkeypatch.setattr(nucleo, "_mount_points", lambda: [tmp_path])
    return catalog().boards["nucleo"](
        catalog().profile("nucleo-f401re"), {"port": "unused", "drive": "", "no_backup": True}
    )


def test_a_nucleo_is_flashed_through_its_drive(st_link, tmp_path, monkeypatch):
    image, copy = Bundle("nucleo-f401re").images()[0].data, tmp_path / "firmware.bin"
    (tmp_path / "MBED.HTM").write_text(
        '<meta http-equiv="refresh" content="0; url=http://mbed.org/device/?code=07200221"/>'
    )
    programming = threading.Thread(
        target=lambda: (until(lambda: copy.exists() and copy.read_bytes() == image), copy.unlink())
    )
    programming.start()
    st_link.flash(agreeing())
    programming.join()
    assert not copy.exists()
    monkeypatch.setattr(nucleo, "_REMOUNT_S", 1)
    (tmp_path / "FAIL.TXT").write_text("The target is locked.")
    with pytest.raises(DeviceError, match="The target is locked"):
        st_link.flash(agreeing())


@pytest.mark.slow
def test_every_bundle_matches_its_sources():
    from tools.firmware.bundles import BUNDLES
    from tools.firmware.esp_idf import BUILDS

    assert [name for name, bundle in BUNDLES.items() if not bundle.is_current()] == []
    first = {name for name in BUNDLES if not name.endswith("-wolfssl") and name not in BUILDS}
    first = {name for name in first if not name.startswith("runtime-")}
    assert {profile.bundle for profile in catalog().profiles.values()} == {"", *first}


@pytest.mark.slow
def test_a_third_partys_workload_runs_on_every_board_with_the_services_it_needs(config):
    offer = '\nPLUGINS = {"toy-token": TokenWorkload}\n'
    (config / "plugins" / "toy.py").write_text((EXAMPLE / "__init__.py").read_text() + offer)
    able = {board["name"]: board["workloads"] for board in cli_json("boards")["boards"]}
    assert all("toy-token" in able[name] for name in ("esp32c3", "virtual-lpc1768", "local"))
    assert (able["virtual-esp32"][0], able["local"][0]) == ("https", "primitive")
    assert (able["external"], able["bridge-uno"]) == (["https-url", "mqtt-device"], [])
    [run] = cli_json("run", "--workload", "toy-token", "--count", 1)["runs"]
    assert (run["ok"], run["setup"]["board"]) == (1, "virtual-esp32")
    assert 0 < run["time_s"]["median"] < 0.01
    _, _, err = cli("run", "--board", "external", "--workload", "toy-token")
    assert "it does not have primitives in its firmware" in err


def manual_plugins(config):
    page = (EXAMPLE.parents[2] / "docs" / "plugins.md").read_text("utf-8")
    for index, text in enumerate(re.findall(r"```python\n(.*?)```", page, re.S)):
        (config / "plugins" / f"manual{index}.py").write_text(text, "utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("workload", ["image-check", "status-page"])
def test_the_manuals_workloads_run(config, workload):
    manual_plugins(config)
    [run] = cli_json("run", "--workload", workload, "--count", 2)["runs"]
    assert (run["ok"], run["failed"], run["security"]["bits"]) == (2, 0, 128)


@pytest.mark.parametrize(
    ("suite", "key", "message"),
    [
        ("TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "secp256r1", "There is no suite"),
        ("ECDHE-ECDSA-AES128-GCM-SHA256", "rsa2048", "takes a key for ECDSA"),
        ("PSK-AES128-CCM", "secp256r1", "takes no key"),
    ],
)
def test_a_third_partys_wrong_suite_never_runs_as_plain_text(virtual, suite, key, message):
    peer = virtual.board("virtual-esp32", agreeing()).service(TlsPeer)
    with pytest.raises(InputError, match=message):
        next(peer.transactions("https", Setup(suite=suite, key=key), print, Job()))


def test_a_weak_level_is_deprecated_whatever_a_plugin_says():
    assert [Security(bits).deprecated for bits in (0, 80, 112)] == [False, True, False]


def test_a_plugins_crash_names_its_line(config):
    (config / "plugins" / "broken.py").write_text("\nlen(1)")
    assert "broken.py, line 2" in cli_json("boards")["problems"][0]


@pytest.mark.parametrize("name", ["needs", "purpose"])
def test_a_workload_that_misuses_a_reserved_name_is_listed_with_the_reason(config, name):
    own = f'\nHashWorkload.{name} = "a secure element"\nPLUGINS = {{"toy-hash": HashWorkload}}\n'
    (config / "plugins" / "toy.py").write_text((EXAMPLE / "__init__.py").read_text() + own)
    [problem] = cli_json("boards")["problems"]
    assert "toy.py" in problem and f"`{name}`" in problem


def test_a_profile_loads_as_people_write_it(config):
    (config / "mine.toml").write_text(
        'title = "Mine"\nplugin = " virtual "\nsimulated = "Yes"\nclocks_mhz = 160\n'
        'default_clock_mhz = "160"\nusb_ids = "10C4:EA60"\n'
    )
    profile = load_profile(config / "mine.toml")
    assert (profile.plugin, profile.simulated, profile.usb_ids) == ("virtual", True, ("10c4:ea60",))
    assert (profile.clocks_mhz, profile.default_clock_mhz) == ((160,), 160)
