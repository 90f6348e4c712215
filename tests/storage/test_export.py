"""Our own data out, and in again."""

import csv
import json
from dataclasses import replace

import pytest

from cipherwatt import open_session
from cipherwatt.exporting.exporter import KINDS, export
from cipherwatt.exporting.selection import Selection
from cipherwatt.model.errors import Stopped
from cipherwatt.model.events import Counters
from cipherwatt.model.job import Job
from support.benches import cli, cli_json
from support.sessions import imported, save
from support.synthetic import make_run


@pytest.fixture
def session_path(tmp_path):
    runs = (
        make_run(key="secp256r1", info={"name": "=cmd|' /C calc'!A0"}),
        make_run(0.4, key="rsa2048", seed=1),
    )
    return save(tmp_path / "s.h5", *runs)


@pytest.mark.parametrize("name", ["out.csv", "out.h5"])
def test_an_export_imports_again_with_the_same_energy(session_path, name):
    out = session_path.with_name(name)
    assert cli("export", session_path, "--out", out)[0] == 0
    before, after = cli_json("show", session_path)["runs"], cli_json("import", out)["runs"]
    for old, new in zip(before, after, strict=True):
        assert (new["origin"], new["ok"], new["samples"]) == ("simulated", 12, old["samples"])
        assert new["mean_current_a"] == pytest.approx(old["mean_current_a"], rel=1e-9)
        assert new["energy_j"]["mean"] == pytest.approx(old["energy_j"]["mean"], rel=0.003)


def test_a_stretch_of_one_run(session_path):
    out = session_path.with_name("part.h5")
    assert cli("export", session_path, "--run", 2, "--start", 1, "--end", 2.5, "--out", out)[0] == 0
    with open_session(session_path) as whole, open_session(out) as part:
        [run] = part.runs
        assert (run.info.setup.key, len(run.transactions)) == ("rsa2048", 3)
        assert run.trace.stats(1, 2.5).energy_j == pytest.approx(
            whole.run(2).trace.stats(1, 2.5).energy_j
        )


@pytest.mark.parametrize("name", ["part.h5", "part.json", "part.csv"])
def test_transactions_that_a_stretch_cuts_or_leaves_out_are_not_idle_time(session_path, name):
    out = session_path.with_name(name)
    cli_json("export", session_path, "--run", 1, "--start", 1.3, "--end", 1.85, "--out", out)
    [run] = (json.loads(out.read_text()) if ".json" in name else cli_json("import", out))["runs"]
    assert (run["ok"], run["idle_current_a"]) == (1, pytest.approx(0.04, rel=0.01))
    assert run["energy_above_idle_j"]["median"] == pytest.approx(0.03, rel=0.03)
    assert (run["samples"], run["duration_s"]) == pytest.approx((550, 0.55), rel=0.005)


def test_a_warm_up_in_a_csv_is_not_idle_time(tmp_path):
    run = make_run()
    events = [replace(event, warmup=not n % 4) for n, event in enumerate(run.transactions)]
    session = save(tmp_path / "s.h5", replace(run, transactions=tuple(events)))
    cli_json("export", session, "--out", tmp_path / "a.csv")
    found = imported(tmp_path / "a.csv")[1].values("energy_above_idle_j")
    assert found.tolist() == pytest.approx([0.03] * 9, rel=0.04)


def test_a_looped_operation_comes_back_from_a_csv_per_operation(tmp_path):
    session = save(tmp_path / "s.h5", make_run(counters=Counters(operations=100)))
    cli_json("export", session, "--out", tmp_path / "a.csv")
    assert imported(tmp_path / "a.csv")[1].energy_j.median == pytest.approx(0.0007, rel=0.02)


def test_results_as_csv_and_json_and_text_is_no_formula(session_path):
    sheet, data = session_path.with_name("r.csv"), session_path.with_name("r.json")
    cli_json("export", session_path, "--kind", "results", "--out", sheet)
    cli_json("export", session_path, "--out", data)
    rows = list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))
    assert (len(rows), rows[0]["label"], rows[0]["origin"]) == (
        24,
        "'=cmd|' /C calc'!A0",
        "simulated",
    )
    assert (
        float(rows[0]["energy_j"])
        == json.loads(data.read_text())["transactions"][0]["energy_j"]
        == pytest.approx(0.07, rel=0.03)
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_cancelled_export_leaves_no_file(session_path, kind):
    job = Job()
    job.stop()
    with open_session(session_path) as session, pytest.raises(Stopped):
        export(session, Selection(session.runs, job=job), session_path.with_name("out"), kind)
    assert list(session_path.parent.iterdir()) == [session_path]
