"""Sessions of every format open whole, and the layout may grow."""

import dataclasses
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.lib import recfunctions

from cipherwatt.analysis.results import analyse
from cipherwatt.exporting.selection import Selection, copy_runs
from cipherwatt.model.events import Counters, Mark, Transaction
from cipherwatt.storage.format import schema
from cipherwatt.storage.session import open_session
from cipherwatt.storage.writer import SessionWriter
from support.sessions import as_format_1, save
from support.synthetic import make_run

FIXTURES = Path(__file__).parents[1] / "fixtures"
COUNTED = Counters(
    **{name: kind(n + 1.5) for n, (name, kind) in enumerate(schema.COUNTERS.items())}
)


def assert_is_the_fixture(session, version):
    result = analyse(run := session.runs[0])
    assert (session.notes, run.info.marks) == (f"Format {version}", (Mark(0.25, "first"),))
    assert (result.ok, run.info.setup.key, len(run.transactions[0].phases)) == (3, "secp256r1", 5)
    assert result.energy_j.median == pytest.approx(5 * 0.07 * 0.2, rel=0.01)


def version_of(path):
    with h5py.File(path) as file:
        return file.attrs["format_version"]


@pytest.mark.parametrize("version", [1, 2])
def test_the_session_of_each_format_opens_whole(version):
    path = FIXTURES / f"format-{version}.h5"
    assert version_of(path) == version
    with open_session(path) as session:
        assert_is_the_fixture(session, version)
        assert session.verify(1) == []


def test_format_1_rises_only_when_a_run_is_added(tmp_path):
    path, added = shutil.copy(FIXTURES / "format-1.h5", tmp_path), make_run(counters=COUNTED)
    with SessionWriter.append(path) as writer:
        writer.update_run(1, name="renamed")
    assert version_of(path) == 1
    with SessionWriter.append(path) as writer:
        copy_runs(Selection([added]), writer)
    assert version_of(path) == schema.VERSION
    with open_session(path) as session:
        assert_is_the_fixture(session, 1)
        assert session.run(2).transactions == added.transactions


def test_columns_are_read_by_name_and_unknown_ones_are_passed_over(tmp_path):
    path = as_format_1(save(tmp_path / "s.h5", run := make_run(counters=COUNTED)))
    with h5py.File(path, "r+") as file:
        group = file["runs/0001"]
        rows, info = group.pop("transactions")[:], json.loads(group.pop("info")[()])
        rows = recfunctions.append_fields(rows, "moons", np.ones(len(rows)), usemask=False)
        rows = recfunctions.repack_fields(
            rows[[n for n in rows.dtype.names if n != "cycles"][::-1]]
        )
        group.create_dataset("transactions", data=rows, maxshape=(None,))
        group["info"] = np.bytes_(json.dumps(info | {"tide": 1, "meter": info["meter"] | {"x": 2}}))
    with SessionWriter.append(path) as writer:
        writer.add_transactions(1, last := Transaction(9, 10, counters=COUNTED))
    fewer = dataclasses.replace(COUNTED, cycles=None)
    with open_session(path) as session:
        assert session.runs[0].info == run.info
        assert session.runs[0].transactions == tuple(
            dataclasses.replace(event, counters=fewer) for event in (*run.transactions, last)
        )
