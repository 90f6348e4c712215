"""The range in a chart's heading is that of what the chart plots."""

from itertools import pairwise

import pytest
from matplotlib.figure import Figure

from cipherwatt.analysis.battery.life import lives
from cipherwatt.analysis.battery.supply import Question
from cipherwatt.analysis.results import analyse
from cipherwatt.model.run import OF
from cipherwatt.report import battery_charts, comparison_charts
from cipherwatt.report.frame import PRINT, Look
from support.synthetic import make_run

pytestmark = pytest.mark.slow
FACTS = {"model_checked": True, "model_time_low": 0.5, "model_time_high": 4.0}


def result_of(time_s=0.2, **settings):
    return analyse(make_run(time_s, bits=128, info={"provenance": FACTS}, **settings))


def test_more_charge_means_less_life():
    question = Question.of({"sleep_ua": 0, "self_discharge_percent": 0, "regulator": "none"})
    found, headings = lives([result_of()], question), []
    for draw in battery_charts.PAINTERS.values():
        draw(found, question, figure := Figure(), Look())
        headings.append(figure.get_suptitle())
    assert headings == ["SIMULATED: expect 0.2 to 2.0 times the life", "SIMULATED"]


@pytest.mark.parametrize(
    ("kind", "metric", "expected"),
    [
        ("bars", "energy_j", ": expect 0.5 to 4.0 times the energy"),
        ("effects", "energy_j", ""),
        ("histograms", "energy_j", ""),
        ("overlay", "time_s", ": expect 0.5 to 4.0 times the duration"),
        ("phases", "mean_power_w", ": expect 0.5 to 4.0 times these figures"),
    ],
)
def test_a_heading_has_the_range_of_the_axis(kind, metric, expected):
    results = [result_of(key="a"), result_of(0.4, key="b")]
    comparison_charts.draw(figure := Figure(), kind, results, metric, Look())
    assert figure.get_suptitle() == f"SIMULATED{expected}"


@pytest.mark.parametrize("look", [Look(), PRINT])
def test_the_best_trade_offs_are_named_in_the_legend(look):
    results = [result_of(key="a"), result_of(20, key="b")]
    change = make_run(0.01, bits=128, info={"provenance": FACTS | {OF: "s/a"}})
    drawn = [*results, analyse(change)]
    dots = comparison_charts.draw(figure := Figure(), "trade-offs", drawn, "energy_j", look)
    assert [result for _, result in dots] == results
    [legend] = figure.legends or [figure.axes[0].get_legend()]
    assert [text.get_text() for text in legend.texts] == ["A · a", "Other setups"]


@pytest.mark.slow
def test_the_rows_of_the_charge_breakdown_do_not_overlap():
    question = Question.of({"sleep_ua": 0})
    results = [result_of(key=f"a long name {n} " * 5) for n in range(8)]
    battery_charts.draw_parts(lives(results, question), question, figure := Figure((7, 3)), Look())
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
    assert len(boxes) > 1 and not any(one.overlaps(two) for one, two in pairwise(boxes))
    assert figure.axes[0].get_xlabel().endswith(f"(best {len(boxes)} of 8 runs)")
