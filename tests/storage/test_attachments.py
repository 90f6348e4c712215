"""Lists that a run keeps beside its samples."""

import gzip
import json
from dataclasses import dataclass, replace
from typing import ClassVar

import h5py
import numpy as np
import pytest

from cipherwatt import open_session
from cipherwatt.bench.running.recorder import Recorder
from cipherwatt.exporting.exporter import export
from cipherwatt.exporting.selection import Selection
from cipherwatt.model.attachments import Attachment, Detail
from cipherwatt.model.events import Transaction
from cipherwatt.model.samples import Samples
from cipherwatt.storage.writer import SessionWriter
from support.benches import cli
from support.sessions import INFO

LIST = "runs/0001/said.jsonl.gz"


@dataclass(frozen=True)
class Said(Attachment):
    list_name: ClassVar[str] = "said"
    time_s: float
    text: str


@dataclass(frozen=True, kw_only=True)
class Seen(Detail):
    list_name: ClassVar[str] = "seen"
    most_per_run: ClassVar[int] = 2
    text: str


SAID = tuple(Said(n / 2, np.random.default_rng(n).bytes(900).hex() + "\n°") for n in range(20))


@pytest.fixture
def path(tmp_path):
    with SessionWriter.create(tmp_path / "a.h5") as writer:
        recorder = Recorder.begin(writer, INFO)
        writer.add_samples(1, Samples.of(np.arange(100) / 10, 0.02, 3.3))
        for n in range(4):
            recorder.add(Transaction(2 * n, 2 * n + 1, warmup=not n), [Seen(text=f"no. {n}")])
        for n, item in enumerate(SAID):
            writer.attach(1, "said", [item])
            assert writer.run(1).attachments.of(Said) == SAID[: n + 1]
            if n % 3 == 0:
                writer.commit()
        writer.update_run(1, status="complete")
    return writer.path


def test_a_list_reads_back_with_and_without_cipherwatt(path):
    with open_session(path) as session:
        assert session.run(1).attachments.of(Said) == SAID
        assert session.verify(1) == []
    with h5py.File(path) as file:
        lines = gzip.decompress(file[LIST][:]).splitlines()
    assert [json.loads(line) for line in lines] == [vars(item) for item in SAID]


def test_details_are_kept_of_the_first_transactions_after_the_warm_up(path):
    with open_session(path) as session:
        kept = session.run(1).attachments
        assert [(seen.transaction, seen.text) for seen in kept.of(Seen)] == [
            (1, "no. 1"),
            (2, "no. 2"),
        ]
        assert kept.detail(Seen, 3) is None


def test_a_resumed_run_continues_its_lists(path):
    with SessionWriter.append(path) as writer:
        writer.attach(1, "said", [Said(11, "later")])
        Recorder(writer, 1).add(Transaction(8, 9), [Seen(text="one too many")])
    with open_session(path) as session:
        assert session.run(1).attachments.of(Said) == (*SAID, Said(11, "later"))
        assert len(session.run(1).attachments.of(Seen)) == 2
        assert session.verify(1) == []


def test_an_excerpt_has_its_own_items_and_numbers(path):
    with open_session(path) as session:
        export(session, Selection(session.runs, 3.5, 7.2), path.with_name("b.h5"))
        second = session.run(1).attachments.of(Seen)[1]
    with open_session(path.with_name("b.h5")) as session:
        assert session.run(1).attachments.of(Said) == SAID[7:15]
        assert session.run(1).attachments.of(Seen) == (replace(second, transaction=0),)


def test_a_changed_list_is_read_up_to_the_change_and_verify_says_so(path):
    with h5py.File(path, "r+") as file:
        file[LIST][len(file[LIST]) // 2 + 200] ^= 1
    with open_session(path) as session:
        assert session.run(1).attachments.of(Said) == SAID[:10]
        assert len(session.run(1).attachments.of(Seen)) == 2
        assert ["`said`" in text for text in session.verify(1)] == [True]


@pytest.mark.parametrize(
    "content",
    [
        np.arange(6.0).reshape(2, 3),
        np.frombuffer(gzip.compress(b"[1]\n"), np.uint8),
        np.frombuffer(gzip.compress(b" " * (70 << 20), 1), np.uint8),
    ],
    ids=["another type", "another item", "too large"],
)
def test_a_list_that_makes_no_sense_leaves_the_run_readable(path, content):
    with h5py.File(path, "r+") as file:
        del file[LIST]
        file[LIST] = content
    with open_session(path) as session:
        assert session.run(1).attachments.of(Said) == ()
        assert len(session.run(1).transactions) == 4
        assert len(session.verify(1)) == 1


def test_deleting_a_run_erases_its_lists(path):
    with h5py.File(path) as file:
        packed = file[LIST][100:140].tobytes()
    assert packed in path.read_bytes()
    with SessionWriter.append(path) as writer:
        writer.delete_runs(1)
    assert packed not in path.read_bytes()


def test_a_copy_of_a_damaged_list_says_so(path):
    with h5py.File(path, "r+") as file:
        file[LIST][len(file[LIST]) // 2 + 200] ^= 1
    status, _, err = cli("export", path, "--out", path.with_name("b.h5"))
    assert (status, "only up to the damage in said" in err) == (0, True)
    assert cli("verify", path.with_name("b.h5"))[0] == 1
