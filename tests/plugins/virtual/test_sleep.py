"""Sleep and the wake cycle, on the virtual ESP32 family."""

from collections import Counter
from itertools import pairwise
from statistics import median

import pytest

import cipherwatt
from cipherwatt.plugin import InputError, Job
from support.benches import bench_on, catalog, outcomes, succeed, virtual_bench

PLAIN = {"sdk": "cipherwatt", "workload": "mqtt", "suite": "none", "echo": False, "link": "wifi"}
DEEP = PLAIN | {"sleep": "deep"}


def spent(found):
    totals = Counter()
    for phase in found.phases:
        totals[phase.name] += phase.end_s - phase.start_s
    return totals


def drawn(board, **settings):
    """Return the true mean current in the sleep before a transaction, and the highest ever."""
    steps, rises = [], []
    with virtual_bench(board) as inside, bench_on(inside.board_line.url) as bench:
        inside.draw = lambda until_s, current_a: steps.append((until_s, current_a))
        inside.mark = lambda time_s, high: rises.append(time_s) if high else None
        found = outcomes(bench, 4, board=board, **settings)
    assert [outcome.error for outcome in found] == [""] * 4
    means_a = []
    for outcome, rise_s in zip(found[-3:], rises[-3:], strict=True):
        start_s = rise_s - outcome.lead_s - outcome.counters.sleep_s
        end_s = rise_s - outcome.lead_s - 0.001
        charge_c = sum(
            current_a * max(min(until_s, end_s) - max(from_s, start_s), 0)
            for (from_s, _), (until_s, current_a) in pairwise(steps)
        )
        means_a.append(charge_c / (end_s - start_s))
    # Now and then the end of a sleep cuts a beacon, so the battery page takes the median too.
    return median(means_a), max(current_a for _, current_a in steps)


def test_a_wake_cycle_is_one_transaction_with_a_phase_for_each_step(virtual):
    found = succeed(virtual, 2, **DEEP | {"suite": "PSK-AES128-GCM-SHA256"})
    steps = ["boot", "load keys", "join", "address", "connect", "finished", "transfer", "close"]
    names = list(spent(found))
    assert sorted(steps, key=names.index) == steps
    assert found.lead_s == pytest.approx(0.452, abs=0.002)
    assert spent(found).total() == pytest.approx(found.duration_s)


def test_each_saving_shortens_its_own_phase(virtual):
    cold, remembered, static = (
        spent(succeed(virtual, **DEEP, **saving, clock_mhz=240))
        for saving in ({}, {"remember_network": True}, {"static_address": True})
    )
    assert cold["join"] - remembered["join"] == pytest.approx(0.6 + 0.7, abs=0.01)
    assert cold["address"] - static["address"] == pytest.approx(0.07, abs=0.002)
    assert remembered["address"] == pytest.approx(cold["address"], abs=0.001)
    assert static["join"] == pytest.approx(cold["join"], abs=0.001)


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["ECDHE-ECDSA-AES128-GCM-SHA256", "TLS_AES_128_GCM_SHA256"])
def test_a_session_survives_deep_sleep(virtual, suite):
    for found in outcomes(virtual, 2, **DEEP | {"suite": suite, "resumption": True}):
        assert (found.error, found.negotiated["resumed"]) == ("", True)
        assert "boot" in spent(found) and "verification" not in spent(found)


def test_deep_sleep_keeps_clock_and_baud_rate_on_the_wire(virtual):
    setup = PLAIN | {"link": "wire", "clock_mhz": 80, "baud": 230400}
    awake, woken = succeed(virtual, **setup), succeed(virtual, 2, **setup, sleep="deep")
    for phase in ("transfer", "send"):
        assert spent(woken)[phase] == pytest.approx(spent(awake)[phase], rel=0.2)


@pytest.mark.slow
def test_the_largest_keys_and_their_session_survive_deep_sleep(virtual):
    setup = DEEP | {"suite": "TLS_AES_128_GCM_SHA256", "key": "ml-dsa-87", "chain_length": 3}
    assert succeed(virtual, **setup, resumption=True).negotiated["resumed"]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"sleep": "deep", "keep_alive": True}, "No connection survives deep sleep"),
        ({"sleep": "light", "workload": "https"}, "A server must listen for its clients"),
        ({"sleep": "modem", "link": "wire"}, "Set link to wifi"),
    ],
)
def test_what_cannot_survive_a_sleep_is_refused_with_the_reason(settings, reason):
    with pytest.raises(InputError, match=reason):
        catalog().resolve({"workload": "mqtt", "link": "wifi"} | settings)


@pytest.mark.parametrize(
    ("board", "settings", "published_ma"),
    [
        ("virtual-esp32", {"sleep": "none"}, 100),
        ("virtual-esp32", {"sleep": "modem"}, 31.12),
        ("virtual-esp32c3", {"sleep": "light", "keep_alive": True}, 1.4),
        ("virtual-esp32c3", {"sleep": "light", "wifi_dtim": 3}, 0.62),
        ("virtual-esp32c3", {"sleep": "deep"}, 0.0048),
        ("virtual-esp32", {"sleep": "deep"}, 0.010),  # The datasheet's, with RTC memory.
        ("virtual-esp32", {"sleep": "deep", "sleep_current_ua": 17000}, 17),
    ],
)
def test_the_sleep_before_a_transaction_draws_what_espressif_says(board, settings, published_ma):
    assert 1000 * drawn(board, **PLAIN, **settings)[0] == pytest.approx(published_ma, rel=0.12)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"sleep": "none", "clock_mhz": 80},
        {"sleep": "none", "wifi_power_save": True},
        {"sleep": "modem", "clock_mhz": 80, "wifi_dtim": 3},
        {"sleep": "light", "wifi_dtim": 3},
        {"sleep": "light", "sleep_current_ua": 900, "clock_mhz": 80},
    ],
)
def test_a_board_on_the_network_states_the_resting_current_that_it_draws(settings):
    board = "virtual-esp32c3"
    with virtual_bench(board) as inside, bench_on(inside.board_line.url) as bench:
        state = bench.make_ready(catalog().resolve(PLAIN | settings | {"board": board}), Job())
    drawn_a = drawn(board, **PLAIN, **settings)[0]
    assert state.provenance["resting_current_a"] == pytest.approx(drawn_a, rel=0.02)


@pytest.mark.parametrize(("dbm", "datasheet_ma"), [(20, 240), (16, 190), (14, 180)])
def test_bursts_follow_the_transmit_power(dbm, datasheet_ma):
    setup = DEEP | {"remember_network": True, "wifi_tx_dbm": dbm}
    running_above_idle_ma = 17
    peak_ma = 1000 * drawn("virtual-esp32", **setup)[1]
    assert 0.95 * datasheet_ma < peak_ma < 1.05 * datasheet_ma + running_above_idle_ma


@pytest.mark.slow
def test_a_recorded_cycle_begins_with_its_boot_and_follows_its_sleep(tmp_path):
    cipherwatt.run(tmp_path / "s.h5", 2, **DEEP, remember_network=True, sleep_current_ua=20)
    with cipherwatt.open_session(tmp_path / "s.h5") as session:
        run = session.runs[0]
        assert run.info.provenance["sleep_current_a"] == pytest.approx(20e-6)
        assert run.info.provenance["sleep_current_source"] == "user"
        for transaction in run.transactions:
            start_s = transaction.start_s
            asleep = run.trace.stats(
                start_s - transaction.counters.sleep_s + 0.005, start_s - 0.005
            )
            booting = run.trace.stats(start_s + 0.005, start_s + 0.26)
            assert transaction.alignment == "marker"
            assert asleep.mean_current_a == pytest.approx(0, abs=2e-4)
            assert booting.mean_current_a == pytest.approx(0.05, rel=0.1)


@pytest.mark.slow
def test_stop_during_a_sleep_leaves_the_board_usable(virtual):
    succeed(virtual, **DEEP)
    link = virtual.board("virtual-esp32", Job()).link
    link.set({"sleep_ms": 3000}, Job())
    link.begin("R")
    assert succeed(virtual, **PLAIN).counters.round_trips == 4
