"""Each setting's effect, on sweeps whose true effects are known."""

import pytest

from cipherwatt.analysis.effects import effects
from cipherwatt.analysis.results import analyse
from support.synthetic import make_run

KEYS, CLOCKS = {"a": 1, "b": 4, "c": 2}, {80: 1.5, 160: 1.0}


def sweep(missing=(), **more):
    return [
        analyse(make_run(0.1 * cost * pace, key=key, clock_mhz=mhz, seed=cost + mhz, **more))
        for key, cost in KEYS.items()
        for mhz, pace in CLOCKS.items()
        if (key, mhz) not in missing
    ]


@pytest.mark.parametrize("missing", [(), [("b", 80)], [("a", 80), ("c", 160)]])
def test_effects_are_ranked_and_a_missing_setup_biases_none(missing):
    key, clock = effects(sweep(missing), "energy_j")
    assert (key.title(), clock.title()) == ("Key: a to b", "Clock: 160 MHz to 80 MHz")
    for effect, truth in ((key, 3.0), (clock, 0.5)):
        assert effect.difference.change == pytest.approx(truth, rel=0.03)
        assert effect.difference.interval.low < truth < effect.difference.interval.high


def test_an_effect_within_the_models_error_or_of_few_transactions_gets_no_verdict():
    rough = {"provenance": {"model_error": 0.9, "model_ratio_error": 0.6}}
    key, clock = effects(sweep(info=rough), "energy_j")
    assert key.difference.is_clear and "within the model's error" in str(clock)
    few = sweep(count=3, info={"origin": "measured"})
    assert "fewer than 10 transactions" in str(effects(few, "energy_j")[0])
