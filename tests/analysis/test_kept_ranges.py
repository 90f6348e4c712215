"""The figures of kept ranges."""

from dataclasses import replace

import numpy as np
import pytest

from cipherwatt.analysis.kept_ranges import MOST_RANGES, range_rows, range_table, ranges_of
from cipherwatt.model.events import Range
from cipherwatt.model.run import Run
from cipherwatt.model.samples import Flag, Samples
from support.reference import ArrayTrace
from support.sessions import INFO


def run_with(*ranges):
    """10 mA at 3.3 V, and 50 mA from 1 s to 2 s. A sample is lost at 4 s, and clipped at 6 s."""
    current, flags = np.full(100, 0.01), np.zeros(100, int)
    current[10:20], current[40], flags[40], flags[60] = 0.05, np.nan, Flag.GAP, Flag.CLIPPED
    trace = ArrayTrace(Samples.of(np.arange(100) / 10, current, 3.3, flags))
    return Run(1, replace(INFO, ranges=ranges), (), trace)


def test_a_range_has_its_figures():
    [row] = range_rows(run_with(Range(0.5, 2.5, "Join")))
    assert row == pytest.approx({
        "name": "Join", "start_s": 0.5, "end_s": 2.5, "duration_s": 2, "mean_current_a": 0.03,
        "peak_current_a": 0.05, "charge_c": 0.06, "energy_j": 0.198, "voltage_v": 3.3,
        "samples_lost": False, "paused": False, "clipped": False, "simulated": True,
    })  # fmt: skip


def test_gaps_clipping_and_simulation_are_flagged():
    run = run_with(Range(3.5, 4.5, "A"), Range(5.5, 6.5, "B"))
    table = range_table(run)
    assert table.texts()[1:] == [
        ["A", "3.500 s", "1.00 s", "10.0 mA", "10.0 mA", "9.00 mC", "29.7 mJ"],
        ["B", "5.500 s", "1.00 s", "over 10.0 mA", "over 10.0 mA", "10.0 mC", "33.0 mJ"],
    ]
    assert table.notes == [
        "These figures are simulated.", "Energy is at 3.3 V.", "A: samples lost.",
        "B: meter range exceeded.",
    ]  # fmt: skip
    flags = [(row["samples_lost"], row["clipped"]) for row in range_rows(run)]
    assert flags == [(True, False), (False, True)]


def test_impossible_ranges_of_a_file_are_left_out():
    odd = Range(2, 1, "back"), Range(-1e308, 1e308, "huge"), Range(np.nan, 1, "none")
    beyond = Range(50, 60, "beyond")
    assert ranges_of(run_with(*odd, *[beyond] * 60)) == [beyond] * MOST_RANGES
    assert range_table(run_with(beyond)).texts()[1][3:] == ["–"] * 4


def test_a_pause_in_the_recording_is_flagged():
    samples = Samples.of([0, 1, 2, 3], [0.01, np.nan, 0.01, 0.01], 3.3, [0, Flag.PAUSE, 0, 0])
    run = Run(1, replace(INFO, ranges=(Range(0, 3, "A"),)), (), ArrayTrace(samples))
    assert range_rows(run)[0]["paused"]
    assert range_table(run).notes[-1] == "A: includes a pause in the recording."
