"""The Arduino port, built for this computer against stand-ins for its core and ESP-IDF."""

import time
import types

import pytest

from cipherwatt.analysis.contrast import changes
from cipherwatt.bench.checks.self_test import self_test
from cipherwatt.bench.checks.trials import Trial
from cipherwatt.plugin import DeviceError, InputError, Rig
from cipherwatt.storage.session import open_session
from cipherwatt_plugins.boards.espressif.xtensa import XtensaBoard
from cipherwatt_plugins.firmware import board as firmware_board
from cipherwatt_plugins.firmware.peers import NOT_RESUMED
from support.arduino_port import WIFI
from support.arduino_port import arduino_port as run_sketch
from support.benches import (
    agreeing,
    bench_on,
    catalog,
    cli,
    outcomes,
    succeed,
    until,
)
from support.messages import assert_adds_up, names
from support.own_broker import own_broker

pytestmark = pytest.mark.tools
CHEAP = {"board": "esp32", "link": "wifi", "workload": "mqtt", "suite": "PSK-AES128-GCM-SHA256"}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with run_sketch(tmp_path_factory.mktemp("sketch")) as port_and_lines:
        yield port_and_lines


@pytest.fixture
def arduino_port(running):
    return running[0]


@pytest.fixture
def seen(running):
    """What the stand-ins print during the test."""
    running[1].clear()
    return running[1]


@pytest.mark.parametrize("link", ["wire", "wifi"])
@pytest.mark.parametrize("workload", ["https", "https-client", "mqtt", "dtls"])
def test_the_arduino_port_does_the_main_job(arduino_port, workload, link):
    with bench_on(arduino_port, **WIFI) as bench:
        board = {"board": "esp32", "firmware": "arduino", "clock_mhz": 240}
        outcome = succeed(bench, 2, **board, workload=workload, link=link)
    assert outcome.negotiated["group"] == "secp256r1"
    assert_adds_up(outcome)
    assert {"ServerKeyExchange", "Alert: close_notify"} <= names(outcome)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"wifi_password": "hunter2!"}, "refused the password"),
        ({"wifi_ssid": "x"}, "no network has"),
        ({"wifi_ssid": "enterprise"}, "must allow WPA2-Personal"),
    ],
)
def test_a_wrong_network_is_named_and_the_next_try_works(arduino_port, wrong, message):
    with bench_on(arduino_port, **WIFI | wrong) as bench:
        with pytest.raises(DeviceError, match=message) as raised:
            outcomes(bench, board="esp32", link="wifi")
        assert "hunter2" not in str(raised.value)
        bench.use(Rig({"port": arduino_port, **WIFI}, "none"))
        succeed(bench, board="esp32", link="wifi")


def test_wifi_needs_a_network_and_stores_no_password(arduino_port, tmp_path):
    with bench_on(arduino_port) as bench, pytest.raises(InputError, match="wifi_ssid"):
        outcomes(bench, board="esp32", link="wifi")
    words = [f"--connection={name}={value}" for name, value in WIFI.items()]
    out = tmp_path / "s.h5"
    status, printed, err = cli(
        "run",
        "--board",
        "esp32",
        "--port",
        arduino_port,
        "--set",
        "link=wifi",
        *words,
        "--out",
        out,
        "--json",
    )
    assert status == 0, err
    assert b"correct horse" not in out.read_bytes() + (printed + err).encode()


def test_joining_is_tried_three_times(arduino_port):
    with bench_on(arduino_port, **WIFI | {"wifi_ssid": "flaky"}) as bench:
        succeed(bench, **CHEAP)


def test_another_clock_leaves_the_network_and_joins_again(arduino_port, seen):
    with bench_on(arduino_port, **WIFI) as bench:
        for clock_mhz in (160, 160, 240):
            succeed(bench, **CHEAP, clock_mhz=clock_mhz)
    until(lambda: seen.count("pin 4 low") == 3)
    assert [line.split()[:2] for line in seen if "join" in line] == [["join", "dbm=20"]] * 2


def test_the_marker_stays_high_until_the_peer_has_acknowledged(arduino_port, seen):
    with bench_on(arduino_port, **WIFI) as bench:
        succeed(bench, **CHEAP, keep_alive=True)
    until(lambda: "pin 4 low" in seen)
    assert seen[seen.index("pin 4 high") :][:3] == ["pin 4 high", "acknowledged", "pin 4 low"]


@pytest.mark.parametrize("years", [-30, 60])
def test_a_certificate_out_of_its_dates_is_refused(arduino_port, monkeypatch, years):
    then = types.SimpleNamespace(time=lambda: time.time() + years * 365 * 86400)
    monkeypatch.setattr(firmware_board, "time", then)
    with bench_on(arduino_port, **WIFI) as bench:
        [outcome] = outcomes(bench, board="esp32", link="wifi", workload="https-client")
    assert "the board refused the peer's certificate" in outcome.error


@pytest.mark.parametrize(("ssid", "uses_key"), [("bench", 1), ("wpa3", 0)])
def test_from_deep_sleep_it_joins_what_it_remembers_and_resumes(arduino_port, seen, ssid, uses_key):
    savings = {"remember_network": True, "static_address": True, "resumption": True}
    with bench_on(arduino_port, **WIFI | {"wifi_ssid": ssid}, marker_pin=25) as bench:
        outcome = succeed(bench, **CHEAP, sleep="deep", wifi_tx_dbm=11, **savings)
    until(lambda: "pin 25 low" in seen)
    joined = f"join dbm=11 saving=0 beacons=1 channel=6 bssid=1 key={uses_key} static=1"
    assert seen[-4:] == ["sleep deep held=25", "pin 25 high", joined, "pin 25 low"]
    assert (outcome.negotiated["resumed"], outcome.phases[0].name) == (True, "boot")
    assert outcome.lead_s > 0.03  # The stand-in's boot.


def test_from_light_sleep_it_scans_and_asks_for_an_address(arduino_port, seen):
    with bench_on(arduino_port, **WIFI) as bench:
        outcome = succeed(bench, **CHEAP, sleep="light")
    until(lambda: "pin 4 low" in seen)
    joined = "join dbm=20 saving=0 beacons=1 channel=0 bssid=0 key=0 static=0"
    assert seen[-4:] == ["sleep light held=4", "pin 4 high", joined, "pin 4 low"]
    assert [phase.name for phase in outcome.phases[:2]] == ["join", "address"]


@pytest.mark.parametrize(("dtim", "mode"), [(1, 1), (3, 2)])
def test_in_modem_sleep_it_stays_joined_and_saves_power_between(arduino_port, seen, dtim, mode):
    with bench_on(arduino_port, **WIFI) as bench:
        succeed(bench, **CHEAP, sleep="modem", wifi_dtim=dtim)
    until(lambda: "pin 4 low" in seen)
    assert [line.split()[3] for line in seen if "join" in line] == [f"beacons={dtim}"]
    assert [line for line in seen if line.startswith("saving")] == [
        f"saving {number}" for number in (mode, 0, mode)
    ]


def test_rsa_2048_with_resumption_fits_the_retained_memory_and_more_is_refused(arduino_port):
    rsa = CHEAP | {"suite": "ECDHE-RSA-AES128-GCM-SHA256", "sleep": "deep", "resumption": True}
    with bench_on(arduino_port, **WIFI) as bench:
        assert succeed(bench, 2, **rsa, key="rsa2048", chain_length=2).negotiated["resumed"]
    with pytest.raises(InputError, match="RTC memory holds 7 KiB"):
        catalog().resolve(rsa | {"key": "rsa4096"})


@pytest.mark.parametrize("resumes", [True, False])
def test_a_failed_resumption_is_not_stored_as_resumed(arduino_port, tmp_path, resumes):
    with (
        own_broker(tmp_path, "ECDHE-ECDSA-AES128-GCM-SHA256", resumes) as own,
        bench_on(arduino_port) as bench,
    ):
        board = {"board": "esp32", "firmware": "arduino"}
        [found] = outcomes(bench, **board, workload="mqtt", resumption=True, **own)
    assert found.error == ("" if resumes else str(NOT_RESUMED))


def test_the_supplicants_memory_is_not_in_the_heap_peak(arduino_port):
    peaks = []
    for ssid in ("bench", "wpa3", "bench"):  # On the second, it holds a megabyte.
        with bench_on(arduino_port, **WIFI | {"wifi_ssid": ssid}) as bench:
            peaks.append(succeed(bench, **CHEAP).counters.heap_peak_bytes)
    assert peaks == pytest.approx([peaks[0]] * 3, rel=0.01)


def test_cycles_are_counted_across_several_wraps(arduino_port):
    primitive = {"workload": "primitive", "primitive": "ecdsa-verify", "loop_s": 0}
    with bench_on(arduino_port, marker_pin=33) as bench:  # The stand-in takes a minute with it.
        found = succeed(bench, board="esp32", firmware="arduino", clock_mhz=240, **primitive)
    assert found.duration_s > 60
    assert found.counters.cycles / found.duration_s == pytest.approx(0.99 * 240e6, rel=0.002)


@pytest.mark.parametrize(
    ("fault", "code", "what"),
    [
        ("null-pointer", "crash", 'panicked at 0x400d1234, accessing 0x00000024: "LoadProhibited"'),
        ("stack-overflow", "crash", 'panicked at 0x400d1234: "Unhandled debug exception"'),
        ("assertion", "crash", 'panicked: "assert failed: tcp_close tcp.c:486 (invalid pcb)"'),
        ("task-watchdog", "crash", "a watchdog expired at 0x400d1234"),
        ("brownout", "brownout", "caused a brownout"),
    ],
)
def test_a_reset_is_explained_and_writes_no_core_dump(arduino_port, seen, fault, code, what):
    with (
        bench_on(arduino_port, **WIFI | {"wifi_ssid": fault}) as bench,
        pytest.raises(DeviceError) as raised,
    ):
        outcomes(bench, **CHEAP)
    assert raised.value.code == f"board-{code}"
    assert f"{what} (reset code 0xc" in raised.value.cause
    assert "core dump" not in seen


def test_a_run_stores_the_built_in_options_and_a_comparison_names_them(arduino_port, tmp_path):
    words = ("--workload", "primitive", "--set", "primitive=ecdsa-sign", "--count", 2)
    words += ("--meter", "none", "--clock", 80)
    runs = {
        "virtual-esp32": ("--set", "sdk=cipherwatt"),
        "esp32": ("--port", arduino_port, "--set", "firmware=arduino"),
    }
    results = []
    for board, more in runs.items():
        out = tmp_path / f"{board}.h5"
        status, _, err = cli("run", "--board", board, *words, *more, "--out", out)
        assert status == 0, err
        with open_session(out) as session:
            results += map(catalog().analyse, session.runs)
    info = results[1].run.info
    assert info.conditions == {
        "link": "wire", "nist_optimisation": True, "fixed_point": False, "window_size": 4
    }  # fmt: skip
    assert info.setup.descriptions["fixed_point"].label == "Precomputed base point"
    assert info.provenance["core_voltage_v"] == 1.25
    assert [str(change) for change in changes(*results)][1:] == ["precomputed base point on to off"]


def test_the_self_test_predicts_with_the_built_in_options(arduino_port, virtual, monkeypatch):
    monkeypatch.setattr(XtensaBoard, "security_state", lambda board, job: {})  # It has no ROM.
    chosen = {"workload": "https", "link": "wifi"}
    setup = catalog().resolve({"board": "esp32", "firmware": "arduino"})
    with bench_on(arduino_port, **WIFI) as bench:
        [timing] = self_test(bench, setup, agreeing(), [Trial("Wi-Fi", chosen)]).timings
    with_table_s = succeed(virtual, **chosen, fixed_point=True).counters.compute_s
    assert timing.predicted_s > 1.2 * with_table_s
