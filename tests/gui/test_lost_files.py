"""The window when its session's file is deleted, replaced or full."""

import errno
import os
import shutil
import sys

import pytest

from cipherwatt.gui.commands import files
from cipherwatt.storage import unsaved
from cipherwatt.storage.session import open_session
from cipherwatt.storage.writing import commits
from support.sessions import INFO, ramp, save
from support.synthetic import make_run

pytestmark = pytest.mark.slow

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows holds an open file fast")
MINE, THEIRS = make_run(count=3), make_run(count=3, seed=1)


@pytest.fixture
def path(desk, tmp_path):
    """A session that the window shows. Its timer is off, so each command must look for itself."""
    desk.window._timers[1].stop()
    desk.window.files.open(path := save(tmp_path / "s.h5", MINE))
    desk.settle()
    return path


def samples_in(path):
    with open_session(path) as session:
        return [len(run.trace) for run in session.runs]


def is_mine(path):
    with open_session(path) as session:
        return (session.run(1).trace.read().current_a == MINE.trace.samples.current_a).all()


@posix_only
@pytest.mark.parametrize(("command", "name"), [("Save", "s.h5"), ("Close", "new.h5")])
def test_a_file_deleted_while_recording_leads_to_save_as(desk, path, command, name):
    writer = desk.window.document.writer()
    writer.add_samples(writer.begin_run(INFO), ramp(0, 1000))
    path.unlink()
    if command == "Save":
        desk.menu("Save")
    else:
        assert not desk.window.close()
        assert "deleted" in desk.texts()[0]
        desk.answer("Save as…")
    desk.name_file(saved := path.with_name(name))
    assert (is_mine(saved), samples_in(saved)[1]) == (True, 1000)
    assert desk.window.isVisible() == (command == "Save")
    assert not list(path.parent.glob("*draft*"))


def test_a_failed_write_leads_to_save_as(desk, path, monkeypatch):
    def full(file, offset, data):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(commits, "write_at", full)
        writer = desk.window.document.writer()
        writer.add_samples(writer.begin_run(INFO), ramp(0, 1000))
        desk.menu("Save")
        desk.window.files.watch()
    assert "disk is full" in desk.window.notice.label.text()
    assert desk.window.windowTitle().startswith("s.h5 (not saved)")
    desk.name_file(saved := path.with_name("new.h5"))
    assert (samples_in(saved)[1], desk.window.document.runs[1].info.status) == (1000, "interrupted")
    assert desk.window.windowTitle().startswith("new.h5 –")


@posix_only
@pytest.mark.parametrize("is_written", [False, True])
@pytest.mark.parametrize("put", [os.replace, shutil.copyfile])
def test_no_command_writes_to_a_file_that_the_user_never_saw(desk, path, put, is_written):
    if is_written:
        desk.window.document.writer()
    desk.menu("Rename…")
    theirs = save(path.with_name("other.h5"), THEIRS).read_bytes()
    put(path.with_name("other.h5"), path)
    desk.window.document.flush()
    desk.window.runs.worker.guarded(desk.window.runs.delete)()
    assert "s.h5" in desk.window.notice.label.text()
    desk.answer(name="mine")
    desk.dialogs[0].reject()
    if put is os.replace:
        for command in ("Hide or show", "Pin or unpin as baseline", "Monitor the meter"):
            desk.menu(command)
        assert not desk.window.worker.busy
    desk.window.quit()
    assert path.read_bytes() == theirs
    assert list(map(is_mine, unsaved.left_behind())) == ([True] if put is os.replace else [])


@posix_only
def test_discarding_leaves_the_file_that_has_taken_the_name(desk, path):
    save(path.with_name("other.h5"), THEIRS, THEIRS).replace(path)
    desk.window.files.open(path)
    desk.answer("Discard")
    desk.settle()
    assert (len(desk.window.document.runs), unsaved.left_behind()) == (2, [])


@pytest.mark.parametrize("quick_bytes", [0, 1 << 30])
def test_closing_erases_a_deleted_run(desk, path, monkeypatch, quick_bytes):
    monkeypatch.setattr(files, "_QUICK_BYTES", quick_bytes)
    desk.menu("Delete")
    desk.window.close()
    desk.until(lambda: not desk.window.isVisible())
    assert MINE.trace.samples.current_a[:8].tobytes() not in path.read_bytes()
    assert samples_in(path) == []
