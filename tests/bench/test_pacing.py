"""How many transactions a sweep gives each setup, and what a few simulated ones can show."""

from dataclasses import replace

import pytest

from cipherwatt.analysis.comparison import difference
from cipherwatt.analysis.results import analyse
from cipherwatt.analysis.stability import is_settled
from cipherwatt.api import recording
from cipherwatt.bench.plans.pacing import Pace, rough_duration_s, size_text
from cipherwatt.bench.plans.plan import Plan, load_plan
from cipherwatt.bench.plans.sweep import Sweep
from cipherwatt.plugin import Bench, Job
from support.benches import catalog
from support.synthetic import make_run

WIFI = {"link": "wifi", "workload": "mqtt"}


@pytest.mark.parametrize(
    ("plan", "settings", "expected"),
    [
        (Plan(), {}, (10, 1, 1, True)),
        (Plan(), WIFI | {"sleep": "deep"}, (10, 0, 1, True)),
        (Plan(warmup=2), WIFI | {"sleep": "deep"}, (10, 2, 1, True)),
        (Plan(count=10), WIFI | {"sleep": "deep"}, (10, 1, 3, False)),
        (Plan(), WIFI | {"loss": 0.02}, (10, 1, 3, False)),
        (Plan(), {"workload": "primitive", "primitive": "ml-dsa-sign"}, (10, 1, 3, False)),
        (Plan(precision_percent=1), {}, (10, 1, 3, False)),
        (Plan(), {"board": "esp32"}, (10, 1, 3, False)),
        (Plan(board_count=100), {"board": "esp32"}, (100, 1, 5, False)),
        (Plan(count=4, board_count=100), {"board": "esp32"}, (4, 1, 2, False)),
    ],
)
def test_only_a_repeatable_simulation_without_a_count_stops_early(plan, settings, expected):
    pace = Pace.of(plan, catalog().resolve(settings), catalog())
    assert (pace.count, pace.warmup, pace.rounds, pace.stops_early) == expected


def test_the_study_keeps_its_count_for_a_real_board():
    plan = load_plan("clock-frequency")
    virtual, real = (catalog().resolve({"board": name}) for name in ("virtual-esp32", "esp32"))
    assert size_text(plan, [real], catalog()) == "1 setup, 100 transactions each"
    assert size_text(plan, [virtual], catalog()) == "1 setup, each until its mean is stable"


def test_the_rough_duration_includes_the_further_runs_of_a_product():
    plan, setups = load_plan("field-sensor"), [catalog().resolve({})]
    alone = replace(plan, product=Plan().product)
    assert rough_duration_s(plan, setups, catalog()) > 10 * rough_duration_s(
        alone, setups, catalog()
    )


def test_a_stored_plan_keeps_its_count_or_its_lack_of_one():
    today = Plan({"clock_mhz": [80]}, board_count=100).stored()
    earlier = {"settings": {"clock_mhz": [80]}, "count": 10, "warmup": 1}
    found = [
        (own.count, own.board_count, own.warmup) for own in map(Plan.from_stored, (today, earlier))
    ]
    assert found == [(None, 100, None), (10, 10, 1)]


@pytest.mark.parametrize(
    ("warmups", "lengths_s", "settled"),
    [
        (0, [1.0], False),
        (0, [3.1], True),
        (0, [1.0, 1.004], True),
        (0, [1.0, 1.007], False),
        (0, [1.0, 1.007, 1.003, 1.004], True),
        (1, [1.0, 1.002], True),
        (1, [1.8, 1.0], False),
        (1, [1.8, 1.0, 1.002], True),
    ],
)
def test_a_run_is_settled_once_its_transactions_agree(warmups, lengths_s, settled):
    run = make_run(lengths_s=lengths_s, noise_a=0)
    marked = (replace(own, warmup=n < warmups) for n, own in enumerate(run.transactions))
    assert is_settled(replace(run, transactions=tuple(marked))) == settled


@pytest.mark.parametrize(
    ("lengths_s", "more", "expected"),
    [
        ([0.3], {}, "+50 % (+49 to +51 %)"),
        ([0.2004], {}, "no clear difference"),
        ([0.2, 0.3], {}, "no clear difference"),
        ([0.3], {"key": "ml-dsa-44"}, "+50 %, no verdict: fewer than 10 transactions"),
    ],
)
def test_a_simulated_run_needs_no_ten_repeats_for_a_verdict(lengths_s, more, expected):
    before, after = (analyse(make_run(lengths_s=own, **more)) for own in ([0.2], lengths_s))
    assert str(difference(before, after, "time_s")) == expected


@pytest.mark.slow
def test_a_sweep_without_a_count_stops_early_and_leaves_out_the_cold_transaction(tmp_path):
    fractions = []
    with Bench(catalog()) as bench, recording(tmp_path / "s.h5") as writer:
        job = Job(progress=lambda text, fraction: fractions.append(fraction or 0))
        Sweep(bench, Plan({"key": ["rsa1024", "secp256r1"]}), writer).run(job)
        results = list(map(analyse, writer.runs))
    for result in results:
        assert (result.run.info.status, len(result.run.info.takes)) == ("complete", 1)
        assert result.ok < 10
        assert result.time_s.maximum < 1.05 * result.time_s.minimum
    assert 0.5 <= max(fractions) <= 1
