"""A product's events and changes are no swept settings, and are named after their setups."""

import re

import pytest

from cipherwatt.analysis.comparison import in_order
from cipherwatt.analysis.effects import effects
from cipherwatt.analysis.regression import check
from cipherwatt.analysis.results import analyse
from cipherwatt.analysis.short_names import shared_text, short_names
from cipherwatt.model.run import CHANGE, OF
from cipherwatt.report.effect_charts import heat_grid
from support.benches import cli
from support.product_runs import product_run, product_runs
from support.sessions import save


@pytest.fixture(scope="module")
def results():
    return list(map(analyse, product_runs()))


def test_the_setups_come_first_and_the_rest_as_recorded(results):
    assert [result.run.id for result in in_order(results[::-1])] == [3, 6, 2, 5, 1, 4, 7]


def test_effects_and_the_heat_map_have_only_the_setups(results):
    found = {effect.name: effect.difference.change for effect in effects(results, "energy_j")}
    assert found == pytest.approx({"clock_mhz": 1.0, "qos": 0.1}, abs=0.005)
    cells = heat_grid(results, "energy_j").cells
    assert sorted(result.run.id for result in cells.values()) == [2, 3, 5, 6]


def test_a_name_does_not_take_the_settings_of_the_run_that_it_changes():
    runs = [
        product_run(1, 0.2),
        product_run(2, 0.1, "All together", {CHANGE: "x", OF: "s/1"}, static_address=True),
        product_run(3, 0.1, static_address=True),
        product_run(4, 0.1, "All together", {CHANGE: "y", OF: "s/3"}, static_address=True),
    ]
    assert short_names(runs)[1::2] == ["B · All together, from A", "D · All together, from C"]
    assert short_names(runs[:2]) == ["A · as planned", "B · All together"]
    assert shared_text(runs[:2]).startswith("As planned: ESP32, mqtt, P-256")


def test_a_change_that_only_the_older_session_tried_leaves_no_open_verdict(results):
    later = [result for result in results if result.run.id != 4]
    assert [found.outcome for found in check(results, later, "energy_j", 0.05)] == ["passed"] * 6
    [found] = check([results[1], results[3]], [results[2], results[6]], "energy_j", 0.05)
    assert (found.outcome, found.difference.change) == ("regressed", pytest.approx(1, abs=0.005))


@pytest.mark.slow
def test_the_report_has_further_runs_in_one_table_and_shared_facts_once(tmp_path):
    session, page = save(tmp_path / "s.h5", *product_runs()), tmp_path / "r.html"
    assert cli("report", session, "--out", page)[0] == 0
    html = page.read_text("utf-8")
    shown, _, facts = re.sub("<[^>]+>", " ", html.partition("<body>")[2]).partition("Provenance")
    assert shown.count("D · Send without delay") == 1 and "from B: −10 %" in shown
    assert html.count("<img") == 2 and len(shown.split()) < 1200
    assert facts.count("period_s") == 1 and facts.count("tcp_nodelay") == 2
