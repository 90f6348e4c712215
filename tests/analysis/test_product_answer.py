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
from cipherwatt.analysis.product.description import Product, stored_product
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

KEPT = {"sleep": "light", "keep_alive": True}
CONNECTED = RANGES | {"resting_current_a": 6e-4, "radio_sleep_low": 0.5, "radio_sleep_high": 5.0}


def run(mark="s/a", time_s=0.2, facts=(), heap=40_000, traffic=5000, **settings):
    setup = catalog().resolve(SENSOR | settings)
    asleep = {} if "resting_current_a" in dict(facts) else {"sleep_current_a": SLEEP_A}
    provenance = {"sweep": mark, **asleep, **dict(facts)}
    info = {"setup": setup, "security": catalog().security(setup), "provenance": provenance}
    counters = Counters(heap_peak_bytes=heap, bytes_sent=traffic, bytes_received=0)
    made = make_run(time_s, count=2, jitter=0, noise_a=0, phases=WAKE, counters=counters, info=info)
    return catalog().analyse(made)


def answer(*results, **tables):
    return answer_for(results, Product.of({"battery": IDEAL, **tables}))


def change(name, time_s=0.2, facts=(), **more):
    return run(f"s/{name}", time_s, {CHANGE: name, OF: "s/a", **dict(facts)}, **more)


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
        "1st change", "80 MHz", "160 MHz", "update, for 80 MHz", "update, for 160 MHz",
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
    quick = run(
        "s/q", 0.05, {CHANGE: "no-delay", OF: "s/a", "sleep_current_a": 1e-3}, sleep="light"
    )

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


def test_another_reading_of_the_same_rest_is_no_gain():
    lucky = change("optimise", facts={"resting_current_a": 5e-4}, optimisation="O2", **KEPT)
    chip = change("esp32c6", facts={"resting_current_a": 4e-4}, board="virtual-esp32c6", **KEPT)
    found = answer(run(facts=CONNECTED, **KEPT), lucky, chip)
    assert (found.best.life.rest.current_a, found.best.life.rest.source) == (6e-4, "simulated")
    assert [(own.key, own.life.rest.current_a) for own in found.changes] == [("esp32c6", 4e-4)]


@pytest.mark.parametrize(
    ("given_ua", "kept_ua", "deep_ua"), [(430, 430, 10), (700, 700, 110), (20, 600, 20)]
)
def test_a_measured_rest_applies_to_a_kept_connection_if_it_can_be_one(given_ua, kept_ua, deep_ua):
    results = run(facts=CONNECTED, **KEPT), change("deep-sleep")
    found = answer(*results, battery={"sleep_ua": given_ua})
    assert found.best.life.rest.current_a == pytest.approx(kept_ua / 1e6)
    [deep] = (own for own in found.changes if own.key == "deep-sleep")
    assert deep.life.rest.current_a == pytest.approx(deep_ua / 1e6)


@pytest.mark.parametrize(
    ("settings", "heap"), [({"workload": "https-client"}, 73_000), ({"payload_bytes": 9}, 45_000)]
)
def test_a_kept_connection_holds_its_heap_while_an_event_connects(settings, heap):
    event = UPDATE | {"set": settings}
    key = Product.of({"events": [event]}).events[0].key
    full = run("s/f", 1.0, {OF: "s/a"}, heap=45_000, sleep="light")
    update = run("s/u", 2.0, {EVENT: key, OF: "s/a"}, heap=43_000)
    found = answer(run(heap=30_000, **KEPT), full, update, events=[event])
    assert found.best.value("heap_bytes") == heap


def test_the_change_that_gives_the_security_is_named_though_it_saves_nothing():
    weak = run(client_certificate=True, client_key="rsa2048")
    strong = change("curve-key", client_certificate=True, client_key="secp256r1")
    page = summary_of(answer(weak, strong, targets={"security_bits": 128}))
    assert page.remedies == ["Use a P-256 client key to get a security level of 128 bits."]
    assert page.changes.texts()[1][-1] == "0 %, 128 bits"


def explored():
    return [
        run(time_s=2.0, facts=RANGES),
        change("static-address", 1.2, RANGES, static_address=True),
        change("quiet-boot", 1.8, RANGES, app_log=False),
        change("static-address+quiet-boot", 1.0, RANGES, static_address=True, app_log=False),
    ]


@pytest.mark.parametrize(
    ("life_days", "first"),
    [
        (250, "Use a static IP address to get about 278 days at the same period."),
        (300, "Change the firmware (static address, no boot logs) to get about 329 days at the"),
        (400, "For 400 days, change the firmware (static address, no boot logs) and report every"),
    ],
)  # fmt: skip
def test_the_advice_leads_with_the_least_that_meets_the_target(life_days, first):
    page = summary_of(answer(*explored(), targets={"life_days": life_days}))
    assert page.remedies[0].startswith(first)
    assert page.remedies[1].startswith("Otherwise, report every")
    assert page.changes.texts()[-1][1] == "Static address and no boot logs"


def test_only_a_target_that_brings_another_change_asks_for_a_new_run():
    page = summary_of(answer(*explored(), targets={"heap_bytes": 9000, "latency_s": 0.1}))
    assert page.remedies == [
        "Run the plan again with this heap target, to try buffers on demand.",
        "No change that was run meets the latency target.",
    ]


def test_pings_are_named_when_they_break_the_data_limit():
    kept = run(facts={"longest_silence_s": 60}, traffic=300, payload_bytes=200, **KEPT)
    # 4320 reports of 300 bytes, each with 9 pings of 100. With 3 pings it is 2.6 MB.
    [text] = summary_of(answer(kept, targets={"monthly_bytes": 2_700_000})).remedies
    assert text.startswith("Pings are 75 % of the data.")
    assert text.endswith("ping only every 3 min (ping_s).")


def test_setups_that_another_period_makes_equal_keep_their_changes_and_say_one_period():
    other = run("s/b", 1.999, RANGES, period_s=60)
    found = answer(*explored(), other, battery=IDEAL | {"period_s": 86400})
    assert found.together is not None
    assert summary_of(found).setup.endswith("every 24.0 h, deep sleep between.")
    elsewhere = summary_of(answer(*explored(), run("s/b", 0.5, RANGES, clock_mhz=80)))
    assert elsewhere.changes.notes[0].startswith("Changes were run on another setup.")


@pytest.mark.parametrize("finished", [True, False])
def test_the_page_of_an_unfinished_sweep_says_so(finished):
    sweep = {"id": "s", "plan": {"targets": {"life_days": 1}}, "finished": finished}
    found = answer_for([run()], stored_product([sweep])[1].overlaid({"cell": "lipo"}, {}))
    assert as_json(found)["finished"] is finished
    page = summary_of(found)
    assert page.headline.startswith("Meets" if finished else "The sweep is unfinished. Meets")
    assert bool(page.changes.notes) is finished


def test_a_device_that_never_sleeps_gets_a_factor_and_no_absurd_battery():
    awake = run(facts={"resting_current_a": 0.04}, sleep="none")
    page = summary_of(answer(awake, change("deep-sleep"), targets={"life_days": 730}))
    assert page.changes.texts()[1][-1] == f"×{days(0.2 * BUSY_A, 0.2) / (1000 / 40.01 / 24):,.0f}"
    assert "mAh" not in " ".join(page.remedies)


def test_more_of_a_cell_that_cannot_supply_the_peak_is_not_advised():
    def advice(cell):
        battery = {"cell": cell, "capacity_mah": 3000, "self_discharge_percent": 0}
        return summary_of(answer(run(time_s=9.0), battery=battery, targets={"life_days": 700}))

    assert "mAh" in advice("aa-lithium").remedies[-1]
    assert "mAh" not in advice("cr2032").remedies[-1]


def test_the_page_stays_short_when_every_target_is_missed():
    small = {
        "optimise": {"optimisation": "O2"}, "fast-arithmetic": {"fixed_point": True},
        "no-delay": {"tcp_nodelay": True}, "one-root": {"certificate_bundle": "none"},
    }  # fmt: skip
    results = explored() + [change(key, 1.9, RANGES, **own) for key, own in small.items()]
    results += [
        run(f"s/{kind}", 1.0, {QUANTUM: kind, OF: "s/a"}) for kind in ("classical", "post-quantum")
    ]
    missed = {
        "life_days": 500, "heap_bytes": 9000, "security_bits": 192, "latency_s": 0.1,
        "monthly_bytes": 1000, "flash_bytes": 100_000,
    }  # fmt: skip
    found = answer(*results, targets=missed)
    page = summary_of(found)
    assert len(" ".join(page.texts()).split()) <= 370
    keys = [own.key for own in page.changes.rows]
    assert "static-address" in keys and "longer-period" not in keys
    assert len(found.changes) == 7


@pytest.mark.slow
def test_the_pdf_warns_of_characters_that_its_font_lacks():
    from cipherwatt.report.answer_pdf import font_warning

    page = summary_of(answer(run()))
    assert font_warning("Ünï\nДатчик", page) == ""
    assert ".html" in font_warning("温度", page)
    reading = summary_of(answer(run(), events=[READING | {"name": "温度"}]))
    assert ".html" in font_warning("Sensor", reading)


@pytest.mark.parametrize(("given_ua", "kept_ua"), [(5, 600), (500, 1090), (900, 1490)])
def test_a_board_that_leaks_in_deep_sleep_also_does_while_connected(given_ua, kept_ua):
    results = run(time_s=20.0), change("stay-connected", facts=CONNECTED, **KEPT)
    found = answer(*results, battery={"sleep_ua": given_ua})
    [kept] = (own for own in found.changes if own.key == "stay-connected")
    assert kept.life.rest.current_a == pytest.approx(kept_ua / 1e6)
    planned = results[0], run("s/k", facts=CONNECTED, **KEPT)
    best = answer(*planned, battery={"sleep_ua": given_ua}).best
    assert best.life.rest.current_a == pytest.approx(kept_ua / 1e6)


def test_the_best_change_is_mentioned_if_only_the_heap_rules_it_out():
    results = run(time_s=2.0), change("static-address", 1.0, heap=52_000, static_address=True)
    [note] = summary_of(answer(*results, targets={"heap_bytes": 60_000})).changes.notes
    assert note == "Use a static IP address: 329 days, but it may need 62.4 kB of heap."
    assert not summary_of(answer(*results, targets={"heap_bytes": 200_000})).changes.notes


def test_deep_sleep_in_another_sweep_does_not_change_what_the_sleep_current_means():
    kept, question = run(facts=CONNECTED, **KEPT), Product(battery={"sleep_ua": 900}).question()
    rests = {own.device.result: own.rest for own in lives([kept, run("other/a")], question)}
    assert (rests[kept].current_a, rests[kept].source) == (pytest.approx(9e-4), "user")


@pytest.mark.parametrize(
    ("target", "verdict"), [(150_000, "pass"), (100_000, "marginal"), (70_000, "fail")]
)
def test_the_flash_target_counts_the_build_and_its_certificate_bundle(target, verdict):
    build = {"build_digest": "cd", "flash_bytes": 80_000, "certificate_bundle_flash_bytes": 20_000}
    found = as_json(answer(run(facts=build), targets={"flash_bytes": target}))["targets"]
    assert found["flash_bytes"] == {
        "target": target, "value": 100_000, "range": [80_000, 120_000], "verdict": verdict,
    }  # fmt: skip


def test_the_image_with_everything_in_it_leaves_the_flash_target_unknown():
    whole = {"firmware_digest": "ab", "flash_bytes": 330_784}
    summary = summary_of(answer(run(facts=whole), targets={"flash_bytes": 100_000}))
    assert summary.targets.texts()[1] == ["Flash", "100 kB", "unknown", "Marginal"]
    assert "sdk=minimal" in summary.remedies[0]


def test_a_change_that_adds_code_stays_while_it_meets_the_flash_target():
    def build(size):
        return {"build_digest": "cd", "flash_bytes": size, "library_flash_bytes": 50_000}

    results = [run(facts=build(94_000))]
    results.append(change("static-address", 0.1, build(98_000), static_address=True))
    kept, dropped = (answer(*results, targets={"flash_bytes": n}) for n in (100_000, 96_000))
    assert "static-address" in [own.key for own in kept.changes]
    assert "static-address" not in [own.key for own in dropped.changes]
    assert "the library takes 50.0 kB" in summary_of(kept).basis
