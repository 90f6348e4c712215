"""A reader becomes a writer without reading its runs again, but only if they are current."""

import os

import pytest

from cipherwatt.storage.session import open_session
from cipherwatt.storage.writer import SessionWriter
from support.sessions import save
from support.synthetic import make_run


def test_the_writer_keeps_the_runs_and_its_edits_are_stored(tmp_path):
    reader = open_session(path := save(tmp_path / "a.h5", make_run(count=2), make_run(count=3)))
    with SessionWriter.taking_over(reader) as writer:
        assert writer.run(2) is reader.run(2)
        writer.update_run(1, name="mine")
        writer.commit()
        charge_c = writer.run(2).trace.stats().charge_c
    with open_session(path) as again:
        assert again.run(1).info.name == "mine" and again.verify(1) == again.verify(2) == []
        assert again.run(2).trace.stats().charge_c == charge_c > 0


@pytest.mark.parametrize("keeps_time", [False, True])
def test_a_file_that_has_changed_is_not_taken_over(tmp_path, keeps_time):
    with SessionWriter.append(path := save(tmp_path / "a.h5", make_run(count=1))) as other:
        other.set_notes("ours")
    with open_session(path) as reader:
        before = path.stat()
        with SessionWriter.append(path) as other:
            other.set_notes("them")
        if keeps_time:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert SessionWriter.taking_over(reader) is None
