"""Battery life, on runs whose charges are known."""

from dataclasses import replace

import numpy as np
import pytest

import cipherwatt
from cipherwatt.analysis.battery import best, life
from cipherwatt.analysis.battery.supply import YEAR_S, Question
from cipherwatt.model.events import Counters
from cipherwatt.model.setup import Setup
from cipherwatt.model.units import si
from support.benches import catalog, cli, cli_json
from support.sessions import save
from support.synthetic import IDLE_A, make_run

IDEAL = {
    "capacity_mah": 1000,
    "usable_percent": 100,
    "self_discharge_percent": 0,
    "regulator": "none",
}
DEEP = {"sleep_current_a": 1e-5, "sleep_current_source": "datasheet"}
BUSY_A = 0.07


def run_of(time_s=0.2, facts=(), counters=None, **settings):
    setup = catalog().resolve({"workload": "mqtt", **settings})
    info = {"setup": setup, "security": catalog().security(setup), "provenance": dict(facts)}
    return make_run(time_s, jitter=0, noise_a=0, counters=counters, info=info)


def lives(*runs, **chosen):
    results = [catalog().analyse(run) for run in runs]
    found = {
        answer.device.result.run: answer for answer in life.lives(results, Question.of(chosen))
    }
    return [found[run] for run in runs]


@pytest.mark.slow
def test_the_released_flags_give_the_released_figure_for_an_ideal_cell(tmp_path):
    flags = [
        word for name, value in IDEAL.items() for word in (f"--{name.replace('_', '-')}", value)
    ]
    session = save(tmp_path / "s.h5", make_run(jitter=0))
    asked = ("report", session, "--force", "--out", tmp_path / "r.html", *flags, "--sleep-ua", 10)
    [found] = cli_json(*asked, "--per-day", 100)["battery"]
    daily_c = 100 * 0.014 + 10e-6 * (86400 - 20)
    assert (found["run"], found["days"]) == (1, pytest.approx(3600 / daily_c, rel=0.005))
    assert sum(found["parts"].values()) == pytest.approx(found["mean_current_a"])
    assert found["parts"]["key exchange"] == pytest.approx(100 * 0.007 / 86400, rel=0.01)
    [found] = cli_json(*asked, "--per-day", 1e6)["battery"]
    assert found["days"] is None and "is too long" in found["warnings"][0]
    assert cli(*asked, "--cell", "cr2023")[0] == 2


@pytest.mark.parametrize("state", ["keep_alive", "resumption"])
def test_no_life_leaves_out_the_state_that_a_setup_needs(state):
    [found] = lives(run_of(0.01, **{state: True}), **IDEAL, sleep_ua=10)
    assert found.life_s == pytest.approx(3600 / IDLE_A, rel=0.001)
    assert "must keep its" in " ".join(found.warnings)
    [higher] = lives(run_of(0.01, **{state: True}), **IDEAL, sleep_ua=50_000)
    assert (higher.rest.current_a, higher.rest.source) == (pytest.approx(0.05), "user")


def test_a_run_that_never_slept_rests_at_its_idle_current():
    [found] = lives(run_of(), **IDEAL)
    assert found.rest.current_a == pytest.approx(IDLE_A)
    assert found.life_s == pytest.approx(3600 / IDLE_A, rel=0.001)
    assert "The board never sleeps, and draws 40 mA" in best.basis([found])


def log_of(path, rest_ma, period_s, count=4):
    """100 mA for 1 s in each period."""
    times = np.arange(count * period_s * 10) / 10
    is_busy = (times % period_s >= 5) & (times % period_s < 6)
    rows = (f"{x:.1f},{100 if busy else rest_ma}" for x, busy in zip(times, is_busy, strict=True))
    path.write_text("\n".join(["Time (s),Current (mA)", *rows]))
    cipherwatt.import_log(path, path.with_suffix(".h5"), {"voltage_v": 3.3})
    return path.with_suffix(".h5")


@pytest.mark.parametrize(("period_s", "days"), [(900, 40.6), (20, 12.7)])
def test_an_imported_log_keeps_its_rest_current_and_its_period(tmp_path, period_s, days):
    with cipherwatt.open_session(log_of(tmp_path / "log.csv", 2, period_s)) as session:
        [found] = lives(*session.runs, cell="18650")
        assert (found.rest.current_a, found.rest.source) == (pytest.approx(0.002), "measured")
        assert found.period_s == pytest.approx(period_s)
        assert found.life_s / 86400 == pytest.approx(days, abs=0.05)
        [given] = lives(*session.runs, sleep_ua=10, period_s=900)
        assert given.mean_current_a == pytest.approx((0.1 + 899 * 10e-6) / 900, rel=0.001)


def test_a_rest_that_the_meter_cannot_see_is_asked_for(tmp_path):
    with cipherwatt.open_session(log_of(tmp_path / "log.csv", 0, 20)) as session:
        [found] = lives(*session.runs)
        assert found.life_s is None and "--sleep-ua" in found.warnings[0]
        assert best.headline([found]).startswith("No run has a battery life")
        assert lives(*session.runs, sleep_ua=5)[0].life_s


def test_a_run_that_never_slept_says_what_it_leaves_out_and_counts_its_cold_start():
    run = run_of()
    cold = make_run(lengths_s=[0.3, *[0.2] * 9], noise_a=0, info={"setup": run.info.setup})
    [found] = lives(cold, **IDEAL, period_s=100, sleep_ua=0)
    assert found.mean_current_a == pytest.approx(0.3 * BUSY_A / 100, rel=0.005)
    assert "waking, joining" in found.warnings[0]


def test_a_short_sleep_is_scaled_and_a_floor_is_named_for_what_it_is():
    slept, floor = lives(run_of(counters=Counters(sleep_s=0.04)), run_of(facts=DEEP), period_s=900)
    assert (slept.rest.current_a, slept.rest.source) == (pytest.approx(IDLE_A), "simulated")
    assert floor.mean_current_a == pytest.approx((0.2 * BUSY_A + 1e-5 * 899.8) / 900, rel=0.005)
    assert "10 µA is from the datasheet" in floor.warnings[-1]
    assert lives(run_of(facts=DEEP), sleep_ua=500)[0].rest.current_a == pytest.approx(5e-4)


def test_a_life_says_that_it_leaves_out_failed_transactions():
    run = run_of(facts=DEEP)
    first, *others = run.transactions
    [found] = lives(replace(run, transactions=(replace(first, error="Timed out."), *others)))
    assert "does not include their charge" in found.warnings[0]


def test_cell_and_regulator_take_their_parts():
    run = run_of(facts=DEEP)
    [found] = lives(run, cell="aa-alkaline", efficiency_percent=80, quiescent_ua=5)
    drain_a = found.mean_current_a * 3.3 / 2.4 / 0.8 + 5e-6 + 0.03 * 9000 / YEAR_S
    assert found.life_s == pytest.approx(0.75 * 9000 / drain_a)
    assert not any("brown out" in text for text in found.warnings)
    [coin] = lives(run_of(facts=DEEP | {"peak_current_a": 0.24}), cell="cr2032")
    assert "pulses of about 15 mA, but the device needs 240 mA" in coin.warnings[0]


def test_securitys_share_is_against_the_same_setup_in_plain_text():
    secure, plain, other = lives(
        run_of(0.4, DEEP), run_of(0.1, DEEP, suite="none"), run_of(0.4, DEEP, payload_bytes=9),
        sleep_ua=0,
    )  # fmt: skip
    assert secure.security_share == pytest.approx(0.75, rel=0.005)
    assert (plain.security_share, other.security_share) == (0, None)
    assert best.headline([plain, secure]).startswith("A · Full handshake")


@pytest.mark.parametrize(("period_s", "time_s"), [(100, 0.1 + 0.4 / 10), (600, 0.3), (2000, 0.5)])
def test_an_expired_ticket_costs_a_full_handshake(period_s, time_s):
    resumed = run_of(0.1, DEEP | {"ticket_lifetime_s": 1000}, resumption=True)
    found, _ = lives(resumed, run_of(0.5, DEEP), period_s=period_s, sleep_ua=0)
    assert found.mean_current_a == pytest.approx(time_s * BUSY_A / period_s, rel=0.005)
    [alone] = lives(resumed, period_s=period_s)
    assert alone.life_s is None and "with resumption off" in alone.warnings[0]


def test_the_best_strategy_changes_where_the_currents_meet():
    facts = {"sleep_current_a": 1e-3, "longest_silence_s": 300}
    runs = run_of(0.05, facts, keep_alive=True), run_of(1.0, DEEP)
    kept, _ = found = lives(*runs, period_s=900)
    assert kept.parts_a["pings"] == pytest.approx(2 * 0.05 * BUSY_A / 900, rel=0.01)
    steps = best.best_ranges([answer.device for answer in found])
    assert [current.label for current in steps] == ["A · Staying connected", "A · Full handshake"]
    assert steps[1].start_s == pytest.approx(0.95 * BUSY_A / 0.99e-3, rel=0.04)


def test_runs_that_are_too_close_to_call_have_no_crossover():
    rough = {"model_error": 0.3, "model_ratio_error": 0.2}
    quick = run_of(0.20, rough | {"sleep_current_a": 1.1e-5}, clock_mhz=160)
    frugal = run_of(0.22, rough | {"sleep_current_a": 1.0e-5}, clock_mhz=80)
    found = lives(quick, frugal, period_s=600)
    assert best.crossovers_text(best.best_ranges([answer.device for answer in found])) == ""
    assert "longest" not in best.headline(found) and "within the uncertainty" in best.headline(
        found
    )


@pytest.mark.parametrize("period_s", [2, 30, 60, 80, 600, 50_000])
def test_the_headline_names_a_run_that_is_the_best_at_its_period(period_s):
    runs = (
        run_of(0.05, {"sleep_current_a": 1e-3}, keep_alive=True),
        run_of(1.0, {"sleep_current_a": 1.004e-5}, clock_mhz=160),
        run_of(1.004, DEEP, clock_mhz=80),
    )
    found = lives(*runs, period_s=period_s)
    steps = best.best_ranges([answer.device for answer in found])
    current = [span for span in steps if span.start_s <= period_s][-1]
    assert len(steps) == 2
    assert best.headline(found).startswith(
        tuple(f"{device.label}: the battery lasts" for device in current.devices)
    )


def test_the_range_of_a_life_leaves_self_discharge_as_it_is():
    run = run_of(facts=DEEP | {"model_error": 1.0, "model_checked": True})
    [found] = lives(run, **IDEAL | {"self_discharge_percent": 100}, period_s=900)
    # 25.6 µA, halved or doubled, and 114 µA of self-discharge drain 1 Ah.
    assert (str(found), found.uncertainty_text()) == ("298 days", "252 to 328 days")


def test_the_sleep_current_that_the_user_states_has_no_error():
    ranges = {"model_time_low": 0.5, "model_time_high": 2.0, "model_checked": True}
    ranges |= {"model_current_low": 0.8, "model_current_high": 1.25}
    run = run_of(facts=DEEP | ranges, link="wifi", sleep="deep")
    [stated], [assumed] = (
        lives(run, **IDEAL, period_s=1400, **more) for more in ({"sleep_ua": 10}, {})
    )
    # The transactions take 10 µA, times 0.48 to 2.07, and sleep takes 10 µA.
    expected = [1e6 / 24 / (10 * busy + 10) for busy in (2.07, 0.48)]
    assert life.as_json(stated)["days_range"] == pytest.approx(expected, rel=0.01)
    expected = [1e6 / 24 / (10 * busy + rest) for busy, rest in ((2.07, 12.5), (0.48, 8))]
    assert life.as_json(assumed)["days_range"] == pytest.approx(expected, rel=0.01)


def test_a_run_without_a_meter_has_no_life():
    run = replace(make_run(meter=False), info=replace(run_of().info, setup=Setup()))
    assert life.lives([catalog().analyse(run)], Question.of({})) == []


def test_a_phase_that_a_device_names_like_its_rest_still_counts():
    def life_with(name):
        phases = (("send", 0.5, False), (name, 0.5, False))
        return lives(make_run(phases=phases, info={"provenance": DEEP}), **IDEAL)[0]

    plain = life_with("other")
    [rest] = plain.parts_a.keys() - {"send", "other"}
    assert life_with(rest).mean_current_a == pytest.approx(plain.mean_current_a)


def test_a_sleep_that_the_meter_sees_overrules_the_datasheet():
    run = run_of(facts=DEEP, counters=Counters(sleep_s=0.04))
    run = replace(run, info=replace(run.info, origin="measured"))
    [found] = lives(run)
    assert (found.rest.current_a, found.rest.source) == (pytest.approx(IDLE_A), "measured")
    assert "but 10.0 µA was expected" in found.warnings[0]
    assert lives(run, sleep_ua=10)[0].rest.current_a == pytest.approx(1e-5)


@pytest.mark.parametrize(
    ("starts_s", "period_s"), [((1800, 1805, 1810), 1200), ((1800,), 3600), ((), 900)]
)
def test_a_log_that_is_not_periodic_keeps_its_mean_current(tmp_path, starts_s, period_s):
    rows = (f"{tick / 5},{100 if tick // 5 in starts_s else 0.01}\n" for tick in range(18_000))
    (log := tmp_path / "log.csv").write_text("Time (s),Current (mA)\n" + "".join(rows))
    cipherwatt.import_log(log, tmp_path / "log.h5", {"min_gap_s": 1})
    with cipherwatt.open_session(tmp_path / "log.h5") as session:
        [found] = lives(*session.runs)
        assert found.period_s == pytest.approx(period_s)
        assert found.mean_current_a == pytest.approx(10e-6 + len(starts_s) * 0.1 / 3600, rel=0.001)
        assert ("transaction every" in best.headline([found])) == bool(starts_s)
    assert (
        cli("export", tmp_path / "log.h5", "--kind", "summary", "--out", tmp_path / "a.md")[0] == 0
    )
    assert f"| {si(found.mean_current_a, 'A')} |" in (tmp_path / "a.md").read_text("utf-8")
