"""A product's answer, on runs whose charges are known."""

import re
from dataclasses import replace

import pytest

from cipherwatt.analysis.advice import advise, best_trade_offs
from cipherwatt.analysis.battery.life import lives
from cipherwatt.analysis.comparison import baseline_of
from cipherwatt.analysis.labels import run_labels
from cipherwatt.analysis.product import remedies
from cipherwatt.analysis.product.answer import answer_for, as_json, why_unanswered
from cipherwatt.analysis.product.checks import Check
from cipherwatt.analysis.product.description import Product
from cipherwatt.analysis.product.summary import summary_of
from cipherwatt.model.errors import InputError
from cipherwatt.model.events import Counters
from cipherwatt.model.run import CHANGE, EVENT, OF, QUANTUM
from support.benches import catalog
from support.synthetic import make_run

IDEAL = {
    "capacity_mah": 1000, "usable_percent": 100, "self_discharge_percent": 0, "regulator": "none",
}  # fmt: skip
CAPACITY_C, BUSY_A, SLEEP_A = 3600, 0.07, 1e-5
SENSOR = {"workload": "mqtt", "link": "wifi", "sleep": "deep", "period_s": 600, "echo": False}
WAKE = (("join", 0.5, True), ("key exchange", 0.5, False))
RANGES = {
    "model_error": 0.2, "model_time_low": 0.5, "model_time_high": 2.0, "radio_time_low": 0.5,
    "radio_time_high": 4.0, "radio_connection_low": 0.5, "radio_connection_high": 2.0,
}  # fmt: skip
READING = {"name": "reading", "period_s": 60, "current_a": 0.012, "duration_s": 0.05}
UPDATE = {"name": "update", "period_s": 86400, "set": {"payload_bytes": 50_000}}
UPDATE_KEY = Product.of({"events": [UPDATE]}).events[0].key


def run(mark="s/a", time_s=0.2, facts=(), heap=40_000, traffic=5000, **settings):
    setup = catalog().resolve(SENSOR | settings)
    provenance = {"sweep": mark, "sleep_current_a": SLEEP_A, **dict(facts)}
    info = {"setup": setup, "security": catalog().security(setup), "provenance": provenance}
    counters = Counters(heap_peak_bytes=heap, bytes_sent=traffic, bytes_received=0)
    made = make_run(time_s, count=2, jitter=0, noise_a=0, phases=WAKE, counters=counters, info=info)
    return catalog().analyse(made)


def answer(*results, **tables):
    return answer_for(results, Product.of({"battery": IDEAL, **tables}))


def days(charge_c, busy_s, period_s=600):
    return CAPACITY_C / ((charge_c + SLEEP_A * (period_s - busy_s)) / period_s) / 86400


def test_events_and_failed_joins_add_their_charge_and_take_the_place_of_sleep():
    update = run("s/u", 2.0, {EVENT: UPDATE_KEY, OF: "s/a"}, heap=55_000, traffic=60_000)
    joins = {"percent": 50, "retries": 1, "duration_s": 2}
    found = answer(run(), update, events=[READING, UPDATE], failed_joins=joins).best
    failing_s, updating_s = (0.5 + 0.25) * 2, 2.0 * 600 / 86400
    charge_c = BUSY_A * (0.2 + failing_s + updating_s) + 10 * 0.012 * 0.05
    assert found.days == pytest.approx(days(charge_c, 0.7 + failing_s + updating_s), rel=0.005)
    assert found.value("heap_bytes") == 55_000
    assert found.value("monthly_bytes") == pytest.approx(4320 * 5000 + 30 * 60_000)


def test_an_event_without_its_run_gives_no_life_and_says_why():
    product, results = Product.of({"events": [UPDATE]}), [run()]
    assert answer_for(results, product) is None
    assert "The event 'update' has no successful run" in why_unanswered(results, product).fix


def test_the_run_of_an_event_does_not_count_once_its_settings_have_changed():
    results = run(), run("s/u", 2.0, {EVENT: UPDATE_KEY, OF: "s/a"})
    assert answer(*results, events=[UPDATE | {"period_s": 3600}]) is not None
    assert answer(*results, events=[UPDATE | {"set": {"payload_bytes": 60_000}}]) is None


def test_a_stated_event_is_outside_the_models_range():
    large = READING | {"current_a": 1, "duration_s": 1}
    _, low, high = answer(run(facts=RANGES), events=[large]).best.checks["life_days"].figure
    assert 1 < high / low < 1.02


def test_pings_count_towards_the_data_without_a_payload():
    kept = {"sleep": "light", "keep_alive": True, "payload_bytes": 200}
    found = answer(run(facts={"longest_silence_s": 200}, traffic=300, **kept))
    assert found.best.value("monthly_bytes") == pytest.approx(4320 * (300 + 2 * 100))


@pytest.mark.parametrize(
    ("name", "target", "verdict"),
    [
        ("life_days", 80, "pass"), ("life_days", 81, "marginal"), ("life_days", 150, "marginal"),
        ("life_days", 151, "fail"), ("latency_s", 150, "pass"), ("latency_s", 80, "marginal"),
        ("latency_s", 79, "fail"), ("heap_bytes", 0, None),
    ],
)  # fmt: skip
def test_a_verdict_is_that_of_the_whole_range(name, target, verdict):
    assert Check(name, target, (100, 80, 150)).verdict == verdict


def test_the_best_setup_has_the_security_and_fits_before_it_lasts():
    weak = run("s/w", 0.1, suite="ECDHE-RSA-AES128-GCM-SHA256", key="rsa2048")
    large, fitting = run("s/l", 0.15, heap=90_000, payload_bytes=600), run()
    assert answer(weak, large, fitting).best.result is weak
    assert answer(weak, large, fitting, targets={"security_bits": 128}).best.result is large
    both = answer(weak, large, fitting, targets={"security_bits": 128, "heap_bytes": 60_000})
    assert (both.best.result, both.verdict) == (fitting, "pass")
    none = answer(weak, fitting, targets={"security_bits": 192})
    assert (none.best.result, none.verdict) == (fitting, "fail")


def test_changes_are_ranked_and_none_costs_security_or_a_target():
    def change(name, time_s, **more):
        return run(f"s/{name}", time_s, {CHANGE: name, OF: "s/a"}, **more)

    results = [
        run(),
        change("static-address", 0.12, static_address=True),
        change("quiet-boot", 0.18, app_log=False),
        change("no-delay", 0.199, tcp_nodelay=True),
        change("fast-arithmetic", 0.05, fixed_point=True, heap=90_000),
        change("curve-key", 0.05, key="secp224r1"),
    ]
    found = as_json(answer(*results, targets={"security_bits": 128, "heap_bytes": 60_000}))
    gains = {own["key"]: own["gain"] for own in found["changes"]}
    assert list(gains) == ["longer-period", "static-address", "quiet-boot"]
    expected = days(0.12 * BUSY_A, 0.12) / days(0.2 * BUSY_A, 0.2) - 1
    assert gains["static-address"] == pytest.approx(expected, rel=0.02)


def test_the_period_and_the_cell_that_it_gives_do_meet_the_target():
    tables = {"battery": {"cell": "lipo", "self_discharge_percent": 3}}
    results, product = [run(time_s=1.0)], Product.of(tables | {"targets": {"life_days": 730}})
    found = answer_for(results, product)
    assert found.verdict == "fail"
    minutes = int(re.search(r"report every (\d+) min", summary_of(found).remedies[0])[1])

    def days_with(**battery):
        return answer_for(results, product.overlaid(battery, {})).best.days

    assert days_with(period_s=60 * minutes) >= 730 > days_with(period_s=40 * minutes)
    assert days_with(cell=remedies.smallest_cell(found.best.life, product)[0]) >= 730
    size_mah = remedies.capacity_c(found.best.life, 730) / 3.6
    assert days_with(capacity_mah=size_mah) == pytest.approx(730)
    assert remedies.capacity_c(found.best.life, 30 * 365) is None


def test_post_quantum_tls_is_the_difference_of_two_runs_with_one_library():
    def wolfssl(kind, time_s, **more):
        return run(f"s/{kind}", time_s, {QUANTUM: kind, OF: "s/a"}, library="wolfssl", **more)

    safe = wolfssl("post-quantum", 0.15, heap=47_000, traffic=7300, group="SecP256r1MLKEM768")
    found = answer(run(), wolfssl("classical", 0.05), safe)
    assert found.best.result.run.info.setup.options["library"] == "mbedtls"
    text = dict(summary_of(found).closing)["Post-quantum TLS"]
    change = days(0.3 * BUSY_A, 0.2) / days(0.2 * BUSY_A, 0.2) - 1
    assert "2.30 kB to each full handshake and 7.00 kB of heap" in text
    assert f"−{-100 * change:.0f} %" in text


def test_the_next_measurement_is_that_of_the_largest_doubt():
    def kind(**facts):
        return remedies.best_measurement(answer(run(facts=RANGES | facts)).best.life).kind

    assert kind() == "log"
    assert kind(calibrated_join="a log", calibrated_phases="join") == "computing"
    assert kind(sleep_current_a=0.01, radio_sleep_low=0.5, radio_sleep_high=5.0) == "sleep"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"targets": {"life_years": 2}}, "life_years"),
        ({"targets": {"life_days": -1}}, "life_days cannot be -1"),
        ({"battery": "aa"}, r"\[battery\] must be a table"),
        ({"battery": {"cell": "aaa"}}, "cell cannot be"),
        ({"events": [{"period_s": 1}]}, "needs a name"),
        ({"events": [{"name": "a", "set": {"qos": 0}}]}, "has no period_s"),
        ({"events": [READING | UPDATE]}, "either run or stated"),
        ({"events": [READING | {"current_a": 0}]}, "either run or stated"),
        ({"events": [READING | {"duration_s": 61}]}, "longer than its period"),
        ({"events": [UPDATE | {"set": {"qos": [0, 1]}}]}, "one value for each"),
        ({"events": [READING, READING]}, "same name"),
        ({"events": [READING] * 21}, "the limit is 20"),
    ],
)
def test_a_mistake_in_a_product_is_refused_with_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        Product.of(content)


def test_another_cell_brings_its_own_capacity():
    product = Product.of({"battery": {"cell": "lipo", "capacity_mah": 50, "sleep_ua": 9}})
    assert product.overlaid({"cell": "18650"}, {}).battery == {"cell": "18650", "sleep_ua": 9}


def test_a_products_further_runs_leave_the_names_and_the_advice_to_its_setups():
    def further(name, facts, **settings):
        result = run(f"s/{name}{facts}", 0.01, facts, **settings)
        return replace(result, run=replace(result.run, info=replace(result.run.info, name=name)))

    slow, fast = run(clock_mhz=80), run("s/b", 0.1, clock_mhz=160)
    updates = [further("update", {EVENT: UPDATE_KEY, OF: of}, qos=0) for of in ("s/a", "s/b")]
    results = [further("1st change", {CHANGE: "x", OF: "s/b"}, dns=False), slow, fast, *updates]
    assert run_labels([result.run for result in results]) == [
        "1st change", "80 MHz", "160 MHz", "update · 80 MHz", "update · 160 MHz",
    ]  # fmt: skip
    assert baseline_of(results) is slow
    assert [found.best for found in advise(results, 128).recommendations] == [fast]
    assert best_trade_offs(results, "energy_j") == [fast]


def test_a_resumed_setup_has_the_heap_and_the_latency_of_its_full_handshake():
    resumed = run(facts={"ticket_lifetime_s": 7200}, heap=30_000, resumption=True)
    full = run("s/f", 1.0, {OF: "s/a"}, heap=45_000)
    found = answer(resumed, full).best
    assert (found.value("heap_bytes"), found.value("latency_s")) == (45_000, pytest.approx(1.0))
    listed = lives([resumed, full], Product().question())
    assert [life.device.result for life in listed] == [resumed]


def test_a_kept_connection_has_the_heap_of_its_handshake_or_none():
    kept = run(heap=30_000, sleep="light", keep_alive=True)
    full = run("s/f", 1.0, {OF: "s/a"}, heap=45_000, sleep="light")
    found = answer(kept, full).best
    assert (found.value("heap_bytes"), found.value("latency_s")) == (45_000, pytest.approx(0.2))
    assert answer(kept, targets={"heap_bytes": 40_000}).verdict == "marginal"


def test_an_event_without_security_fails_the_security_target():
    update = run("s/u", 2.0, {EVENT: UPDATE_KEY, OF: "s/a"}, suite="none")
    assert answer(run(), update, events=[UPDATE], targets={"security_bits": 128}).verdict == "fail"


def test_a_cell_that_cannot_supply_the_peak_fails():
    found = answer(run(), battery={"cell": "cr2032"}, targets={"life_days": 1})
    assert summary_of(found).headline.startswith("Misses the target for peak current.")


def test_a_change_that_shortens_a_life_that_is_too_short_is_not_offered():
    quick = run("s/q", 0.05, {CHANGE: "no-delay", OF: "s/a", "sleep_current_a": 1e-3}, dns=False)

    def keys(life_days):
        found = answer(run(), quick, targets={"life_days": life_days, "latency_s": 0.1})
        return [change.key for change in found.changes]

    assert keys(1) == ["no-delay", "longer-period"]
    assert keys(3000) == ["longer-period"]


def test_the_capacity_on_the_page_is_rounded_up():
    results = [run(time_s=9.0)]
    product = Product.of({"battery": {"cell": "aa-lithium"}, "targets": {"life_days": 730}})
    text = summary_of(answer_for(results, product)).remedies[0]
    size_mah = int(re.search(r"at least ([\d,]+) mAh", text)[1].replace(",", ""))
    days = answer_for(results, product.overlaid({"capacity_mah": size_mah}, {})).best.days
    assert 730 <= days < 800
