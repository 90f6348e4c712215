"""A stored profile by function: its figures, the terminal's table and the flame graph."""

import json
from dataclasses import replace
from itertools import pairwise

import pytest

import cipherwatt
from cipherwatt.analysis.functions import breakdown
from cipherwatt.report.inside import module_tables
from cipherwatt.storage.writer import SessionWriter
from support.benches import cli, cli_json
from support.profiles import OTHER, PROFILE, Function, Stack, add_run


@pytest.fixture
def path(tmp_path):
    with SessionWriter.create(tmp_path / "runs.h5") as writer:
        add_run(writer, PROFILE)
        add_run(writer, OTHER, times_s=(0.75, 0.75))
        add_run(writer, origin="measured")
        add_run(writer, PROFILE, operations=10)
    return tmp_path / "runs.h5"


def column(items, key):
    return {item["name"]: pytest.approx(item[key]) for item in items if key in item}


def test_time_and_energy_by_function_and_by_module(path):
    (run,) = cli_json("show", path, "--functions", "--run", 1)["runs"]
    assert (run["simulated"], run["compute_s"], run["energy_j"]) == pytest.approx((True, 1, 0.075))
    assert column(run["modules"], "energy_j") == {"SHA": 0.03, "Chip": 0.025, "App": 0.02}
    assert column(run["functions"], "time_s")["(shorter: App)"] == 0.01
    assert column(run["functions"], "total_time_s")["sign"] == 0.6
    assert column(run["functions"], "total_energy_j")["sign"] == 0.035


def test_a_looped_primitive_is_shown_for_one_operation(path):
    (run,) = cli_json("show", path, "--functions", "--run", 4)["runs"]
    assert run["compute_s"] == pytest.approx(0.1)
    assert column(run["functions"], "calls")["<b>hash"] == 4


def test_the_difference_has_what_only_the_baseline_calls(path):
    words = "show", path, "--run", 2, "--baseline", 1, "--functions"
    (run,) = cli_json(*words)["runs"]
    assert column(run["modules"], "time_change_s") == {"SHA": -0.3, "App": 0.05, "Chip": 0}
    lines = cli(*words, "--by", "function")[1].splitlines()
    assert lines[2].split()[0] == "<b>hash"
    assert "+50.0 ms" in lines[3]
    assert lines[-1].startswith("SIMULATED: Transaction 1 computes for 750 ms")


def test_the_table_for_a_report(path):
    with cipherwatt.open_session(path) as session:
        (_, first), (_, second) = module_tables([*map(cipherwatt.analyse, session.runs)])
    assert first.texts()[1] == ["SHA", "300 ms", "30.0 mJ", "40.0 %"]
    assert second.texts()[0][-1] == "Energy change"


@pytest.mark.parametrize("command", [("show", "--functions"), ("export", "--kind", "profile")])
def test_a_run_without_a_profile_is_left_out_or_refused(path, command):
    out = ("--out", path.with_suffix(".json")) if command[0] == "export" else ()
    status, _, err = cli(command[0], path, *command[1:], *out, "--run", 3)
    assert (status, path.with_suffix(".json").exists()) == (2, False)
    assert "Only a virtual board can record one" in err
    status, _, err = cli(command[0], path, *command[1:], *out)
    assert (status, "left out: 3" in err) == (0, True)


def test_the_flame_graph_nests_its_stacks(path):
    out = path.with_suffix(".json")
    assert cli("export", path, "--kind", "profile", "--run", 1, "--out", out)[0] == 0
    events, stack, found = json.loads(out.read_text())["traceEvents"], [], {}
    assert ["simulated" in event["args"]["name"] for event in events[:2]] == [True, True]
    for event in events[2:]:
        if event["ph"] == "B":
            stack.append(event)
        else:
            names, begun = tuple(own["name"] for own in stack[1:]), stack.pop()
            assert begun["name"] == event["name"]
            found[names] = round((event["ts"] - begun["ts"]) / 1000, 3)
    assert all(one["ts"] < other["ts"] for one, other in pairwise(events[2:]))
    assert found == {
        (): 1000,
        ("main",): 1000,
        ("main", "sign"): 600,
        ("main", "sign", "[Chip]"): 500,
        ("main", "<b>hash"): 300,
        ("main", "(shorter calls)"): 10,
    }


@pytest.mark.parametrize(
    "odd",
    [
        {"tick_s": 0},
        {"tick_s": 1e308},
        {"transaction": 7},
        {"transaction": -1},
        {"modules": ()},
        {"functions": (Function("f", -1, 0, 5, 0),), "stacks": ()},
        {"functions": (Function("f", 0, 0, 10**400, 0),), "stacks": ()},
        {"stacks": (Stack(0, 99, 1, 1),)},
        {"stacks": "text"},
    ],
)
def test_a_damaged_profile_counts_as_none(tmp_path, odd):
    with SessionWriter.create(tmp_path / "odd.h5") as writer:
        assert breakdown(writer.run(add_run(writer, replace(PROFILE, **odd)))) is None


def test_the_radio_is_a_row_of_its_own_and_other_voltages_are_compared_only_in_time(tmp_path):
    with SessionWriter.create(tmp_path / "a.h5") as writer:
        for changes in ({}, {"radio_j": 0.2}, {"voltage_v": 5.0}):
            add_run(writer, replace(PROFILE, **changes))
    words = "show", "--functions", tmp_path / "a.h5", "--baseline", 1
    with_radio, at_5_v = cli_json(*words)["runs"]
    changes = column(with_radio["modules"], "energy_change_j")
    assert changes == {"Radio": 0.2, "App": 0, "SHA": 0, "Chip": 0}
    assert (at_5_v["voltage_v"], "energy_change_j" in at_5_v["modules"][0]) == (5, False)
    assert "Its energy is at 3.3 V, and is not compared" in cli(*words)[1]
