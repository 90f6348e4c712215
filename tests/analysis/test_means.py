"""A battery pays the mean, so that is the energy that every table and verdict gives."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from cipherwatt.analysis.advice import advise
from cipherwatt.analysis.comparison import difference
from cipherwatt.analysis.readings import voltage_text
from cipherwatt.analysis.results import analyse
from cipherwatt.analysis.stability import more_needed
from cipherwatt.analysis.statistics import change_interval, describe
from cipherwatt.analysis.summary_rows import summary_rows
from cipherwatt.exporting.table_formats import SUMMARIES
from cipherwatt.model.events import Counters
from cipherwatt.report import comparison_charts
from cipherwatt.report.frame import Look
from support.benches import cli, cli_json
from support.sessions import save
from support.synthetic import correlated, make_run

PACKETS = Counters(packets_sent=6, packets_received=6)


def lossy(count=60, loss=0.02, **more):
    """Every fifth transaction waits 1 s for a lost packet. The median is 0.1 s, the mean 0.3 s."""
    lengths_s = [1.1 if index % 5 == 4 else 0.1 for index in range(count)]
    return make_run(lengths_s=lengths_s, noise_a=0, loss=loss, counters=PACKETS, **more)


def steady(time_s=0.1, count=60, **more):
    return make_run(time_s, count=count, jitter=0, noise_a=0, counters=PACKETS, **more)


def test_tables_charts_and_verdicts_give_the_mean():
    results = [analyse(steady(loss=0.0)), analyse(lossy())]
    assert difference(*results, "energy_j").change == pytest.approx(2.0, rel=0.001)
    assert difference(*results, "energy_j").is_clear
    assert difference(*results, "time_s").change == pytest.approx(0.0, abs=1e-9)
    row = next(row for row in summary_rows(results) if row["loss"])
    assert (row["energy_j"], row["charge_c"]) == pytest.approx((0.105, 0.021), rel=0.001)
    assert row["low_energy_j"] < 0.105 < row["high_energy_j"] and row["voltage_v"] == 5
    for suffix, cell in ((".md", "105 mJ"), (".tex", "& 105 &")):
        assert cell in (text := SUMMARIES[suffix](results)) and "Energy is given at 5 V" in text
    bars = comparison_charts.draw(figure := Figure(), "bars", results, "energy_j", Look())
    assert sorted(bar.get_width() for bar, _ in bars) == pytest.approx([0.035, 0.105], rel=0.001)
    assert figure.axes[0].get_xlabel() == "Energy per transaction at 5 V"


def test_the_command_prints_the_mean_and_json_keeps_both(tmp_path):
    session = save(tmp_path / "s.h5", lossy())
    assert "105 mJ" in (out := cli("show", session)[1]) and "Energy is given at 5 V" in out
    [found] = cli_json("show", session)["runs"]
    energy = found["energy_j"]
    assert (energy["median"], energy["mean"]) == pytest.approx((0.035, 0.105), rel=0.001)
    assert energy["headline"] == energy["mean"] and found["voltage_v"] == 5


def test_the_recommendation_goes_by_the_mean():
    runs = lossy(bits=128, key="spiky"), steady(0.2, bits=128, key="even", loss=0.02)
    [found] = advise([analyse(run) for run in runs], 128).recommendations
    assert found.best.run is runs[1] and "70.0 mJ at 5 V" in found.reasons[0]


def test_a_run_with_random_delays_goes_on_until_its_mean_is_stable():
    assert more_needed(steady(count=3)) == 0
    # It has met no loss yet. Five are to be expected in 5 / (0.02 × 12) transactions.
    assert more_needed(steady(count=10, loss=0.02)) == 11
    assert more_needed(steady(count=3, wifi_power_save=True)) == 7
    unstable = lossy(60)
    assert more_needed(unstable) == 15 and "not yet stable" in " ".join(analyse(unstable).warnings)
    assert more_needed(unstable, most=65) == 5 and more_needed(unstable, most=60) == 0
    stable = lossy(400, rate_hz=100.0)
    assert more_needed(stable) == 0 and analyse(stable).margin < 0.15


@pytest.mark.parametrize("rho", [0.0, 0.5])
def test_intervals_of_means_cover_the_truth(rho):
    generator = np.random.default_rng(1)
    runs = [10 + correlated(generator, 30, rho) for _ in range(600)]
    intervals = (describe(values, by_mean=True).headline_interval for values in runs)
    covered = np.mean([found.low <= 10 <= found.high for found in intervals])
    changes = [change_interval(*runs[n : n + 2], by_mean=True) for n in range(0, 600, 2)]
    assert 0.92 <= covered <= 0.99
    assert np.mean([not found.low <= 0 <= found.high for found in changes]) <= 0.06


def test_a_supply_keeps_its_name_under_load():
    texts = map(voltage_text, (4.93, 4.95, 3.28, 4.8, 3.75))
    assert list(texts) == ["5 V", "5 V", "3.3 V", "4.8 V", "3.75 V"]
