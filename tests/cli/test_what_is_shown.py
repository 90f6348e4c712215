"""Hidden runs stay hidden, and a recording's own figures come first."""

import sys

import pytest

import cipherwatt
from cipherwatt.cli.terminal import print_table
from support.benches import cli, cli_json
from support.sessions import save
from support.synthetic import make_run


@pytest.fixture
def session(tmp_path):
    shown = make_run(count=2, info={"name": "Kept"})
    return save(tmp_path / "s.h5", shown, make_run(count=2, info={"name": "Gone", "hidden": True}))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("t.md", ""),
        ("t.tex", ""),
        ("t.tsv", ""),
        ("t.json", ""),
        ("t.h5", ""),
        ("t.csv", "results"),
    ],
)
def test_no_export_has_a_hidden_run_unless_it_is_named(session, tmp_path, name, kind):
    words = (
        "export",
        session,
        "--out",
        tmp_path / name,
        "--force",
        *(["--kind", kind] if kind else []),
    )
    status, _, said = cli(*words)
    content = (tmp_path / name).read_bytes()
    assert (status, b"Kept" in content, b"Gone" in content) == (0, True, False)
    assert "Hidden runs are left out: 1 of 2 (id 2)." in said
    assert cli(*words, "--run", 2)[0] == 0 and b"Gone" in (tmp_path / name).read_bytes()


def test_show_leaves_out_a_hidden_run(session):
    assert "Gone" not in cli("show", session)[1]
    assert [run["name"] for run in cli_json("show", session)["runs"]] == ["Kept"]


def test_show_lists_the_ids_of_hidden_runs(tmp_path):
    runs = [make_run(count=1, info={"hidden": n not in (1, 5)}) for n in range(1, 7)]
    said = cli("show", save(tmp_path / "s.h5", *runs))[2]
    assert "Hidden runs are left out: 4 of 6 (ids 2-4, 6)." in said


@pytest.mark.parametrize(("is_terminal", "columns"), [(False, 10), (True, 13), (True, 12)])
def test_only_a_terminal_that_is_too_narrow_folds_a_table(
    capsys, monkeypatch, is_terminal, columns
):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    monkeypatch.setenv("COLUMNS", str(columns))
    print_table([["Name", "Energy"], ["電池\n", "1 mJ"]])
    lines = capsys.readouterr().out.splitlines()
    if columns == 12:
        assert max(map(len, lines)) <= 12
    else:
        assert lines == ["Name   Energy", "電池   1 mJ"]


def test_an_imported_log_opens_with_its_duration_mean_and_charge(tmp_path):
    # 100 s at 10 µA, with ten bursts of 1 mA for 0.1 s and one of 20 mA for 0.3 s.
    currents_ua = [1000 if tick % 900 in range(100, 110) else 10 for tick in range(9000)]
    currents_ua += [20_000 if 500 <= tick < 530 else 10 for tick in range(1000)]
    rows = (f"{tick / 100:.2f},{current}" for tick, current in enumerate(currents_ua))
    (log := tmp_path / "log.csv").write_text("\n".join(["Time (s),Current (uA)", *rows]))
    cipherwatt.import_log(log, tmp_path / "log.h5", {"voltage_v": 3.3})
    head, first = cli("show", tmp_path / "log.h5")[1].splitlines()[:2]
    assert "Duration Overall current Total charge" in " ".join(head.split())
    assert all(text in first for text in ("100 s", "79.9 µA", "7.99 mC", "26.4 mJ", "3.3 V"))
    [found] = cli_json("show", tmp_path / "log.h5")["runs"]
    assert found["recording"]["charge_c"] == pytest.approx(7.987e-3, rel=1e-4)


def test_the_table_of_a_default_run_fits_110_columns(tmp_path):
    facts = {"provenance": {"model_error": 0.39}}
    run = make_run(workload="https", key="secp256r1", clock_mhz=160, info=facts)
    head, row, *notes = cli("show", save(tmp_path / "s.h5", run))[1].splitlines()
    assert max(len(head), len(row)) <= 110 and "50 to 97 mJ *" in row
    assert "sample rate is 1.00 kHz" in " ".join(notes)
