"""Figures, bursts, intervals and verdicts, on seeded data whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

from cipherwatt.analysis import statistics
from cipherwatt.analysis.bursts import detect
from cipherwatt.analysis.comparison import (
    Difference,
    difference,
)
from cipherwatt.analysis.labels import run_labels
from cipherwatt.analysis.results import analyse
from cipherwatt.model.events import Counters
from cipherwatt.model.samples import Flag, Samples
from support.reference import ArrayTrace
from support.synthetic import burst_trace, correlated, make_run


def test_figures_of_rectangular_transactions():
    result = analyse(
        make_run(jitter=0, counters=Counters(bytes_sent=100, bytes_received=20, heap_peak_bytes=5))
    )
    expected = {
        "time_s": 0.2,
        "energy_j": 0.07,
        "energy_above_idle_j": 0.03,
        "charge_c": 0.014,
        "wire_bytes": 120,
        "heap_peak_bytes": 5,
    }
    assert {name: result.median(name) for name in expected} == pytest.approx(expected, rel=0.005)
    phases = {phase.name: phase for phase in result.phases}
    assert phases["key exchange"].energy_j == pytest.approx(0.035, rel=0.005)
    assert (phases["hello"].time_s, phases["hello"].energy_j) == (pytest.approx(0.0008), None)
    assert (result.meter_error, result.warnings) == (0.01, ())


def test_a_looped_operation_is_given_per_operation():
    assert analyse(make_run(counters=Counters(operations=100))).energy_j.median == pytest.approx(
        0.0007, rel=0.02
    )


def test_failures_and_warm_ups_are_left_out_and_few_transactions_give_no_interval():
    run = make_run(lengths_s=[1.0, 2.0, *[0.2] * 9])
    first, second, *rest = run.transactions
    result = analyse(
        replace(run, transactions=(replace(first, warmup=True), replace(second, error="no"), *rest))
    )
    assert (result.ok, result.failed, result.time_s.interval) == (9, 1, None)
    assert result.time_s.maximum == pytest.approx(0.2)
    few, many = (analyse(make_run(count=n, info={"origin": "measured"})) for n in (9, 10))
    assert "no verdict: fewer than 10 transactions" in str(difference(few, many, "energy_j"))


def test_outliers_are_flagged_and_kept():
    run = make_run()
    columns = {name: np.array(values) for name, values in vars(run.trace.samples).items()}
    del columns["digital"]
    rows = [int(1000 * event.start_s) + 50 for event in run.transactions]
    columns["current_a"][rows[1]], columns["flags"][rows[1]] = np.nan, Flag.GAP
    columns["flags"][rows[2]] = Flag.CLIPPED
    columns["voltage_v"][rows[3]] = 4.5
    columns["current_a"][rows[4] : rows[4] + 20] += 0.1
    result = analyse(replace(run, trace=ArrayTrace(Samples(**columns))))
    assert [measured.flags for measured in result.transactions[:6]] == [
        (),
        ("gap",),
        ("clipping",),
        ("supply jump",),
        ("stray burst",),
        (),
    ]
    assert (result.ok, len(result.warnings)) == (12, 5)
    assert "sags to 4.50 V" in result.warnings[-1]


def test_two_peaks_and_short_operations_draw_warnings():
    lengths = np.tile([0.1, 0.15], 20) * (1 + 0.01 * np.random.default_rng(0).normal(size=40))
    assert analyse(make_run(lengths_s=lengths)).energy_j.peaks == pytest.approx(
        (0.035, 0.0525), rel=0.02
    )
    assert analyse(make_run(count=60, jitter=0.05)).energy_j.peaks is None
    assert "under 10 samples" in analyse(make_run(0.004)).warnings[0]


@pytest.mark.slow
@pytest.mark.parametrize("rho", [0.0, 0.3])
def test_bursts_five_times_the_noise_are_found_despite_drift(rho):
    errors, total, found = [], 0, 0
    for seed in range(10):
        trace, truth = burst_trace(seed, rho=rho)
        bursts = detect(trace)
        total, found = total + len(truth), found + len(bursts)
        for start_s, end_s, energy_j in truth:
            own = [event for event in bursts if event.start_s < end_s and event.end_s > start_s]
            if len(own) == 1:
                errors.append(trace.stats(own[0].start_s, own[0].end_s).energy_j / energy_j - 1)
    assert len(errors) >= 0.99 * total >= 0.98 * found
    assert abs(np.mean(errors)) < 0.005
    assert np.quantile(np.abs(errors), 0.9) < 0.02


def test_noise_alone_has_no_bursts():
    assert sum(len(detect(burst_trace(seed, step=0)[0])) for seed in range(5)) == 0


@pytest.mark.parametrize("rho", [0.0, 0.3, 0.5])
def test_intervals_cover_the_truth_and_like_runs_are_seldom_called_different(rho):
    generator = np.random.default_rng(7)
    runs = [10 + correlated(generator, 30, rho) for _ in range(1200)]
    covered = np.mean(
        [(found := statistics.interval(values)).low <= 10 <= found.high for values in runs]
    )
    changes = map(statistics.change_interval, runs[::2], runs[1::2])
    assert 0.92 <= covered <= 0.98
    assert np.mean([not change.low <= 0 <= change.high for change in changes]) <= 0.07


@pytest.mark.parametrize(
    ("figures", "text"),
    [
        ((0.2, 0.15, 0.25), "+20 % (+15 to +25 %)"),
        ((-0.606, -0.607, -0.6056), "−60.6 % (−60.7 to −60.6 %)"),
        ((-0.9952, -0.997, -0.994), "−99.5 % (−99.7 to −99.4 %)"),
    ],
)
def test_a_difference_shows_enough_digits(figures, text):
    assert str(Difference(figures[0], statistics.Interval(*figures[1:]))) == text


def test_a_difference_has_its_interval_and_origins_are_never_mixed():
    base, same, double = (
        analyse(make_run()),
        analyse(make_run(seed=1)),
        analyse(make_run(0.4, seed=2)),
    )
    assert str(difference(base, same, "energy_j")) == "no clear difference"
    found = difference(base, double, "energy_j")
    assert 0.95 < found.interval.low < found.change < found.interval.high < 1.05
    measured = analyse(make_run(0.4, info={"origin": "measured"}))
    assert str(difference(base, measured, "energy_j")) == "no verdict: only one is simulated"


def test_runs_are_named_by_what_sets_them_apart():
    runs = [
        make_run(count=1, board="b", key=key, clock_mhz=mhz)
        for key, mhz in (("rsa2048", 80), ("secp256r1", 80), ("secp256r1", 160), ("secp256r1", 160))
    ]
    assert run_labels(runs) == [
        "RSA-2048 · 80 MHz",
        "P-256 · 80 MHz",
        "P-256 · 160 MHz #1",
        "P-256 · 160 MHz #2",
    ]
