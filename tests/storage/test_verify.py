"""`verify` says "as they were recorded" only when that is so, and advises only what helps."""

import shutil
from pathlib import Path

import h5py
import pytest
from numpy.lib import recfunctions

from cipherwatt.exporting.selection import Selection, copy_runs
from cipherwatt.model.errors import Stopped
from cipherwatt.model.job import Job
from cipherwatt.storage.session import open_session
from cipherwatt.storage.writer import SessionWriter
from support.benches import cli, cli_json
from support.sessions import INFO, edit_json, ramp, save
from support.synthetic import make_run

FIXTURES = Path(__file__).parents[1] / "fixtures"
RUNS = [make_run(count=3, seed=seed) for seed in range(2)]


@pytest.fixture
def path(tmp_path):
    return save(tmp_path / "s.h5", *RUNS)


def edited(path, change):
    with h5py.File(path, "r+") as file:
        change(file["runs/0001"])
    return path


def claim_measured(run):
    edit_json(run, "info", lambda info: info | {"origin": "measured"})


def reword(run):
    edit_json(run, "info", lambda info: info | {"name": "other"})


def cut_last_transaction(run):
    run["transactions"].resize((2,))
    run["phases"].resize((int((run["phases"]["transaction"] < 2).sum()),))


def cut_samples(run):
    for name in ("time_s", "current_a", "voltage_v", "flags"):
        run[name].resize((1024,))


def repeat_a_transaction(run):
    run["transactions"][1] = run["transactions"][0]


def drop_row_checksums(run):
    run["transactions"] = recfunctions.drop_fields(run.pop("transactions")[:], "crc32")


def change_a_transaction(run):
    run["transactions"][0, "end_s"] += 0.01


def lose_the_times(run):
    del run["time_s"]


def change_a_sample(run):
    run["current_a"][5] = 9


IN_ANY_FORMAT_2 = [
    claim_measured,
    reword,
    cut_samples,
    drop_row_checksums,
    lambda run: run.attrs.modify("origin", b"measured"),
    lambda run: run.attrs.__delitem__("tail_crc32"),
    lambda run: run["transactions"].resize((2,)),
]
NEED_A_TALLY = [
    cut_last_transaction,
    repeat_a_transaction,
    lambda run: run["phases"].resize((1,)),
    lambda run: run.attrs.__delitem__("tally"),
]


@pytest.mark.parametrize("change", IN_ANY_FORMAT_2 + NEED_A_TALLY)
@pytest.mark.slow
def test_a_change_outlasts_a_renaming_and_a_rebuild_takes_it_in(path, change):
    with SessionWriter.append(edited(path, change)) as writer:
        assert "changed since" in writer.run(1).info.all_warnings[0]
        writer.update_run(1, name="renamed")
    status, out, _ = cli("verify", path)
    assert (status, "1 of 2 runs are as" in out, "--rebuild" in out) == (1, True, True)
    assert cli("verify", path, "--rebuild")[0] == 0
    status, out, _ = cli("verify", path)
    assert (status, "Run 1: The run was edited" in out, "1 of 2 runs are as" in out) == (
        0,
        True,
        True,
    )


@pytest.mark.parametrize("change", IN_ANY_FORMAT_2)
def test_changes_to_a_released_session_are_found(tmp_path, change):
    path = shutil.copy(FIXTURES / "format-2.h5", tmp_path)
    assert cli("verify", edited(path, change))[0] == 1


@pytest.mark.parametrize(("version", "limit"), [(1, "no checksums"), (2, "no counts")])
def test_of_a_released_session_only_what_can_be_checked_is_said(tmp_path, version, limit):
    path = shutil.copy(FIXTURES / f"format-{version}.h5", tmp_path)
    status, out, _ = cli("verify", path)
    assert (status, limit in out, "as they were recorded" in out) == (0, True, False)
    with SessionWriter.append(path) as writer:
        writer.update_run(1, name="renamed")
        copy_runs(Selection(RUNS[:1]), writer)
    status, out, _ = cli("verify", path)
    assert (status, limit in out, "1 of 2 runs are as" in out) == (0, True, True)
    assert cli("verify", edited(path, claim_measured))[0] == 1


@pytest.mark.parametrize("run_id", [1, 2])
def test_a_removed_run_is_named_and_its_id_is_not_given_again(path, run_id):
    with h5py.File(path, "r+") as file:
        del file[f"runs/{run_id:04d}"]
    with SessionWriter.append(path) as writer:
        assert writer.begin_run(INFO) == 3
    status, out, _ = cli("verify", path)
    assert (status, f"Missing from the file: run {run_id}." in out) == (1, True)
    assert (cli("verify", path, "--rebuild")[0], cli_json("verify", path)["missing"]) == (0, [])


def test_changed_notes_outlast_a_later_write(path):
    with h5py.File(path, "r+") as file:
        edit_json(file, "about", lambda about: about | {"notes": "other"})
    with SessionWriter.append(path) as writer:
        writer.pin(1)
    assert "notes or plans have changed" in cli("verify", path)[1]
    assert cli("verify", path, "--rebuild")[0] == 0
    assert cli("verify", path)[1] == "2 of 2 runs are as they were recorded.\n"


@pytest.mark.parametrize(
    "change",
    [change_a_sample, change_a_transaction, cut_last_transaction, claim_measured, lose_the_times],
)
def test_an_export_of_a_changed_run_says_so_and_advises_no_rebuild(path, change):
    cli_json("export", edited(path, change), "--out", copy := path.with_name("copy.h5"))
    for flags in ((), ("--rebuild",)):
        status, out, _ = cli("verify", copy, *flags)
        assert (status, "copied" in out, "ebuil" in out) == (1, True, False)
    assert "--rebuild" not in str(cli_json("show", copy))


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (reword, "info-changed"),
        (change_a_transaction, "events-changed"),
        (cut_last_transaction, "rows-changed"),
        (drop_row_checksums, "checksums-missing"),
        (lose_the_times, "unreadable"),
    ],
)
def test_each_change_has_a_code_and_a_copy_keeps_a_mark(path, change, code):
    with open_session(edited(path, change)) as session:
        info = session.run(1).info
        assert (info.integrity, info.warnings, len(info.all_warnings)) == ((code,), (), 1)
        copy = save(path.with_name("copy.h5"), *session.runs)
    with open_session(copy) as session:
        assert [run.info.integrity for run in session.runs] == [("copied-from-changed",), ()]


def test_stop_ends_every_long_reading_and_leaves_the_file(tmp_path):
    with SessionWriter.create(path := tmp_path / "s.h5") as writer:
        writer.add_samples(writer.begin_run(INFO), ramp(0, 300_000))
        writer.update_run(1, status="complete")
    before = edited(path, change_a_sample).read_bytes()
    job = Job(progress=lambda text, fraction: job.stop())
    with SessionWriter.append(path, job) as writer, pytest.raises(Stopped):
        writer.rebuild(1)
    for read in (lambda session: session.verify(1), lambda session: session.run(1).trace.stats()):
        with open_session(path, job := Job()) as session, pytest.raises(Stopped):
            job.stop()
            read(session)
    assert path.read_bytes() == before


def test_a_duplicated_run_and_an_emptied_file_fail(path):
    edited(path, lambda run: run.file.copy(run, "runs/0003"))
    status, out, _ = cli("verify", path)
    assert (status, "Run 3: The run has changed" in out) == (1, True)
    with h5py.File(path, "r+") as file:
        for name in ("about", *(f"runs/{name}" for name in file["runs"])):
            del file[name]
    status, out, _ = cli("verify", path)
    assert (status, "as they were recorded" in out) == (1, False)
