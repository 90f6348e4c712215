"""A simulated figure shows how wrong it may be, and a cold start is not hidden."""

import re
from dataclasses import replace

import pytest

from cipherwatt.analysis.advice import advise
from cipherwatt.analysis.comparison import TOO_CLOSE, difference
from cipherwatt.analysis.json_summary import summarise
from cipherwatt.analysis.model_error import estimate_of, resolution, simulated_text
from cipherwatt.analysis.regression import check
from cipherwatt.analysis.results import analyse
from cipherwatt.cli.results_table import print_results
from cipherwatt.model.events import Counters
from cipherwatt_plugins.virtual import accuracy
from cipherwatt_plugins.virtual.model import Model
from support.benches import catalog
from support.synthetic import make_run


def estimated(time_s, key, kind="curves", checked=True, **more):
    facts = {
        "model_error": 0.2,
        "model_ratio_error": 0.1,
        "model_kind": kind,
        "model_checked": checked,
    }
    return analyse(make_run(time_s, bits=128, key=key, info={"provenance": facts}, **more))


def test_the_models_error_takes_the_place_of_the_emulators_repeatability(capsys):
    measured = analyse(make_run(info={"origin": "measured"}))
    results = [estimated(0.2, "a"), estimated(0.2, "b", checked=False), measured]
    assert [result["model_error"] for result in summarise(results)["runs"]] == [0.2, 0.2, None]
    assert [result.uncertainty for result in results[:2]] == [
        "58 to 84 mJ",
        "58 to 84 mJ, not validated for this chip",
    ]
    print_results(results)
    out = capsys.readouterr().out
    assert "58 to 84 mJ *" in out and "* Not validated for this chip" in out
    # During a transaction, and not with the idle time around it.
    assert list(map(float, re.findall(r"([\d.]+) mA", out)[-3:])) == pytest.approx(
        [70] * 3, abs=0.2
    )


@pytest.mark.parametrize(
    ("time_s", "kind", "too_close"),
    [(0.21, "curves", True), (0.19, "curves", True), (0.24, "curves", False),
     (0.24, "RSA", True), (0.27, "RSA", False), (0.15, "RSA", False)],
)  # fmt: skip
def test_a_difference_that_the_model_cannot_resolve_is_too_close(time_s, kind, too_close):
    found = difference(estimated(0.2, "a"), estimated(time_s, "b", kind), "energy_j")
    assert str(found).endswith(f" %, {TOO_CLOSE}") == too_close != found.is_clear
    assert found.interval.high - found.interval.low > 0.14


def test_counts_and_one_setup_twice_need_no_model():
    few, many = (
        estimated(0.2, key, counters=Counters(bytes_sent=n)) for key, n in (("a", 100), ("b", 101))
    )
    assert difference(few, many, "wire_bytes").is_clear
    before = [estimated(0.2, "a")]
    assert check(before, [estimated(0.215, "a")], "energy_j", 0.05)[0].outcome == "regressed"
    assert check(before, [estimated(0.215, "b")], "energy_j", 0.05)[0].outcome == "unknown"
    assert check(before, [estimated(0.204, "b")], "energy_j", 0.05)[0].outcome == "passed"


def test_a_close_second_is_named_in_the_recommendation():
    results = [estimated(time_s, key) for time_s, key in ((0.2, "a"), (0.21, "b"), (0.4, "c"))]
    [found] = advise(results, 128).recommendations
    assert found.headline == "At 128-bit security or more, the lowest-energy setup may be A · a."
    energy = f"{1000 * results[0].energy_j.mean:.1f} mJ at 5 V"
    assert found.reasons[:2] == (
        f"Energy per transaction: {energy}, simulated, range 58 to 84 mJ.",
        "The difference from A · b is within the model's error, so measure it on hardware.",
    )


def test_the_cold_first_transaction_is_shown_though_it_is_a_warm_up(capsys):
    run = make_run(lengths_s=[0.3, *[0.2] * 5], workload="https")
    first, *rest = run.transactions
    result = analyse(replace(run, transactions=(replace(first, warmup=True), *rest)))
    [found] = summarise([result])["runs"]
    assert (found["cold"]["energy_j"], found["energy_j"]["median"]) == pytest.approx(
        (0.105, 0.07), rel=0.005
    )
    print_results([result])
    assert "105 mJ" in capsys.readouterr().out
    assert not analyse(make_run(workload="https", jitter=0)).first_is_higher("energy_j")


def test_a_shared_radio_hides_no_difference():
    def on_wifi(time_s, key):
        facts = {"model_error": 0.2, "model_kind": key, "model_checked": True, "radio_error": 1.0}
        return analyse(make_run(time_s, key=key, info={"provenance": facts}))

    low, high = on_wifi(0.2, "a"), on_wifi(0.3, "b")
    assert (low.model_error, low.uncertainty) == (1.0, "35 to 140 mJ")
    assert simulated_text([low.estimate]) == ": expect 0.5 to 2.0 times the energy"
    assert difference(low, high, "energy_j").is_clear


def test_a_difference_in_what_the_radio_does_has_the_radios_error():
    facts = {"model_error": 0.2, "model_ratio_error": 0.1, "radio_error": 1.0}
    scanning, remembering = (
        analyse(make_run(time_s, remember_network=keeps, info={"provenance": facts}))
        for time_s, keeps in ((0.3, False), (0.2, True))
    )
    assert difference(scanning, remembering, "energy_j").too_close


def test_a_baseline_from_an_earlier_model_gives_no_verdict():
    [found] = check([analyse(make_run(key="a"))], [estimated(0.4, "a")], "energy_j", 0.05)
    assert (found.outcome, "different models" in found.difference.doubt) == ("unknown", True)


def test_two_keys_in_wolfssl_are_different_kinds_of_work():
    model = Model.of(catalog().profile("virtual-esp32c3"))
    shared = {"board": "virtual-esp32c3", "library": "wolfssl"}
    facts = [
        accuracy.provenance(catalog().resolve(shared | {"key": key}), model)
        for key in ("secp256r1", "rsa2048")
    ]
    one, other = (estimate_of(make_run(info={"provenance": own})) for own in facts)
    assert resolution(one, other) == pytest.approx(2**0.5 * one.error)
