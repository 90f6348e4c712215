"""Creates, commits, saves and closes a session that is open for writing."""

import contextlib
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from io import FileIO
from pathlib import Path
from typing import Self

import h5py
import numpy as np

from cipherwatt.files import drafts, journal, locks
from cipherwatt.files.access import (
    PathLike,
    check_results,
    check_target,
    has_result,
    real_path,
    reason,
    unwritable,
)
from cipherwatt.files.overlay import Overlay
from cipherwatt.model.errors import CipherWattError, StorageError
from cipherwatt.model.job import Job
from cipherwatt.model.run import Run
from cipherwatt.storage import unsaved
from cipherwatt.storage.format import schema
from cipherwatt.storage.integrity.checksums import CheckedColumn
from cipherwatt.storage.integrity.run_loader import About
from cipherwatt.storage.reading.attachments import StoredAttachments
from cipherwatt.storage.reading.column import Column
from cipherwatt.storage.reading.trace import StoredTrace
from cipherwatt.storage.reading.untrusted_hdf5 import HDF5_ERRORS
from cipherwatt.storage.session import Session
from cipherwatt.storage.writing import datasets
from cipherwatt.storage.writing.commits import Displaced, JournaledFile, Overwritten, lock_session
from cipherwatt.storage.writing.erasing import erase_deleted
from cipherwatt.storage.writing.run_change import RunChange

COMMIT_S = 0.3
"""From the start of one commit to that of the next."""


def _empty_file() -> Iterator[bytes]:
    overlay = Overlay(None, 0)
    with h5py.File(overlay, "w", libver=schema.LIBRARY_VERSIONS) as file:
        file.attrs["format"] = np.bytes_(schema.FORMAT)
        file.attrs["format_version"] = schema.VERSION
        file.create_group("runs")
        datasets.write_json(file, "about", About(leftovers="none"))
    yield overlay.read_at(0, overlay.size)


def _release_name(lock: locks.LockFile) -> None:
    """Release the name of a file that was not replaced. A journal that it came with stays."""
    lock.release(remove=not journal.header(lock.path))


class WritableSession(Session):
    """A session that holds its file's write lock. `SessionWriter` adds the edits.

    After a failed commit each change raises `StorageError`, and `save_as` can still rescue all.
    """

    def __init__(
        self, journaled: JournaledFile, job: Job | None = None, reader: Session | None = None
    ) -> None:
        try:
            datasets.check_h5py()
            if reader is None:
                super().__init__(journaled.path, job)
            else:
                vars(self).update(vars(reader), _runs=dict(reader._runs))
        except BaseException:
            journaled.close()
            raise
        self._journaled = journaled
        self._stored = dict(self._runs)
        """The runs as of the last commit."""
        self._growing: dict[int, StoredTrace] = {}
        """The traces that may have rows to store."""
        self._rebuilt: set[int] = set()
        self._trash: dict[int, Run] = {}
        """Deleted runs, which stay in the file until it is closed."""
        self._tallies: dict[int, schema.Tally] = {}
        self._dirty: set[int] = set()
        self._removes_text = False
        """Whether the next commit overwrites a text that the user has removed."""
        self._target: tuple[Path, locks.LockFile] | None = None
        """The file that this one replaces once it has a result, and that name's lock."""
        self.replace_error: CipherWattError | None = None
        """Why the target was not replaced, although there is a result."""
        self._is_overwritten = False
        self._about_dirty = False
        self._pending = 0
        self._closed = False
        self.failure: StorageError | None = None
        self._changed = threading.Condition()
        self._committing = threading.RLock()
        self._saving = threading.Lock()
        self._due = threading.Event()
        for run in self.runs:
            if run.info.status == "interrupted":
                self._stored[run.id] = replace(run, info=replace(run.info))
                self._dirty.add(run.id)
        self._thread = threading.Thread(target=self._keep_committing, name="session", daemon=True)
        self._thread.start()

    @classmethod
    def create(cls, path: PathLike, overwrite: bool = False, job: Job | None = None) -> Self:
        """Start a new session. `overwrite` replaces a file at once, so it is only for drafts."""
        return cls(JournaledFile(real_path(path), _empty_file(), overwrite), job)

    @classmethod
    def replacing(cls, path: PathLike, job: Job | None = None) -> Self:
        """Start a session beside a file. The commit of its first result puts it in that place."""
        check_target(target := real_path(path), overwrite=True)
        lock = lock_session(target)
        try:
            writer = cls.create(drafts.recording_for(target), job=job)
        except BaseException:
            _release_name(lock)
            raise
        writer._target = target, lock
        return writer

    @classmethod
    def append(cls, path: PathLike, job: Job | None = None) -> Self:
        """Open a session to add to it. One that cannot be read is not touched."""
        Session(path, job).close()
        journaled = JournaledFile(real_path(path))
        with contextlib.suppress(OSError):  # The next commit tries again, and reports.
            journaled.recover()
        return cls(journaled, job)

    @classmethod
    def taking_over(cls, reader: Session) -> Self | None:
        """Write to a file without reading its runs again. Closing the writer closes `reader`.

        Return None if the file may have changed since it was read.
        """
        if reader._had_writer or reader.needs_cleanup or not reader._is_current():
            return None
        journaled = JournaledFile(reader.path)
        with contextlib.ExitStack() as undo:
            undo.callback(journaled.close)
            if not reader._is_current():  # Only now can no other writer come between.
                return None
            undo.pop_all()
        return cls(journaled, reader=reader)

    @staticmethod
    def copy(session: Session, path: PathLike, job: Job | None = None) -> None:
        """Save a session that is only being read under another name, in place of any file there."""
        if (target := real_path(path)) != session.path or session.is_displaced:
            check_results(target, session.runs)
            copy = JournaledFile(target, session.content(job), overwrite=True)
            with contextlib.closing(copy):
                erase_deleted(copy, job or Job())

    @property
    def is_waiting(self) -> bool:
        """Whether it has yet to take the place of the file that it is `replacing`."""
        return self._target is not None

    @property
    def is_outdated(self) -> bool:
        """Whether another program has overwritten the file, and with it these runs."""
        return self._is_overwritten

    @property
    def bytes_to_erase_in(self) -> int:
        """The size of the file if closing has to rewrite it, and otherwise 0."""
        has_work = self._trash or self._holds_deleted or self._about.has_leftovers
        return self._file.size if has_work and self.failure is None else 0

    @property
    def runs(self) -> tuple[Run, ...]:
        """The runs as they stand now."""
        with self._changed:
            return tuple(self._runs.values())

    def commit(self) -> None:
        """Put all changes on the drive now."""
        with self._committing:
            if self.failure is None:
                # The commit then holds at least this much.
                is_ready = self.is_waiting and any(map(has_result, self.runs))
                try:
                    self._commit()
                except HDF5_ERRORS as error:
                    self._fail(error)
                else:
                    if is_ready:
                        self._replace_target()
            if self.failure is not None:
                raise self.failure

    def save_as(self, path: PathLike, overwrite: bool = False, job: Job | None = None) -> Path:
        """Continue in a copy of the file. Return the old file's path."""
        with self._saving:
            old, target, job = self._journaled, real_path(path), job or Job()
            self._commit_before_copy()
            if target == old.path and not self.is_displaced:
                with self._committing:
                    self.failure = None
                    self.commit()
                return old.path
            check_target(target, overwrite)
            check_results(target, self.runs)
            if self.failure is None:
                self._continue_in(target, overwrite, job)
            else:
                self._recover_into(target, job)
        return old.path

    def close(self, job: Job | None = None, erases: bool = True) -> None:
        """Commit, erase what was deleted, and release the file."""
        if self._closed:
            return
        self._closed = True
        self._due.set()
        self._thread.join()
        with self._saving, contextlib.closing(self._journaled):
            try:
                self.commit()
                has_work = self.bytes_to_erase_in
            finally:
                super().close()
                if self._target is not None:
                    _release_name(self._target[1])
            if has_work and erases:
                erase_deleted(self._journaled, job or self._file.job)

    def _commit_before_copy(self) -> None:
        """A copy can recover from any failure, except that the file was overwritten."""
        with contextlib.suppress(StorageError):
            self.commit()
        if self._is_overwritten:
            raise self._storage_error(Overwritten())

    def _continue_in(self, path: Path, overwrite: bool, job: Job) -> None:
        old = self._journaled
        with contextlib.ExitStack() as afterwards, contextlib.ExitStack() as held:

            def fill(copy: FileIO) -> None:
                with old.copying(copy, self._committing, job):  # Commits continue meanwhile.
                    held.enter_context(self._committing)
                    self._commit_before_copy()

            self._journaled = JournaledFile(path, fill, overwrite)
            afterwards.callback(old.close)
            if self.bytes_to_erase_in and not unsaved.is_unsaved(old.path):
                afterwards.callback(erase_deleted, old, job)
            self._file.move_to(path)
            self.failure = None
            self.commit()

    def _recover_into(self, target: Path, job: Job) -> None:
        """Save after a failed commit. The copy is a draft until the pending changes are in it."""
        with contextlib.ExitStack() as undo:
            if self._target is not None:
                _release_name(self._target[1])
            lock = self._target = None
            if target != self.path:  # Its own name is free only once the old file is closed.
                undo.callback(_release_name, lock := lock_session(target))
            self._continue_in(drafts.recording_for(target), False, job)
            self._target = target, lock or lock_session(target)
            undo.pop_all()
        with self._committing:
            if self.is_waiting:
                self._replace_target()
        if self.replace_error is not None:
            raise self.replace_error

    def _replace_target(self) -> None:
        """If this fails, recording continues in the draft, and the next commit tries again."""
        assert self._target is not None
        target, lock = self._target

        def rename() -> Path:
            self._journaled.rename_over(target, lock)
            return target

        try:
            self._file.follow(rename)
            self._target = self.replace_error = None
        except OSError as error:
            self.replace_error = unwritable(target, error)

    def _fail(self, error: Exception) -> None:
        with self._changed:
            self._is_overwritten = isinstance(error, Overwritten)
            self.failure = self._storage_error(error)
            for run in self.runs:
                if run.info.status == "recording":
                    self._put(replace(run, info=replace(run.info, status="interrupted")))
            self._changed.notify_all()

    def _is_being_recorded(self) -> bool:
        return False  # This process holds the lock, so any earlier writer has ended.

    def _storage_error(self, error: Exception) -> StorageError:
        if isinstance(error, Overwritten):
            cause = f"Another program has overwritten {self.path}."
            return StorageError(cause, "Open it again.", code="file-overwritten")
        if isinstance(error, Displaced):
            cause = f"{self.path} was moved, deleted or replaced, or its drive is gone."
            return StorageError(cause, "Save the session elsewhere.", code="file-gone")
        if isinstance(error, OSError) and self._target is not None:
            failure = unwritable(self._target[0], error)
            return StorageError(failure.cause, failure.fix, code=failure.code)
        if isinstance(error, OSError):
            cause = f"Cannot write {self.path}: {reason(error)}. Only the latest data are unsaved."
            return StorageError(cause, "Free some space, or save the session elsewhere.")
        cause = f"Another program has rearranged or damaged {self.path} ({error})."
        return StorageError(cause, "Export its runs to a new session.", code="file-damaged")

    def _put(self, run: Run) -> None:
        self._runs[run.id] = run
        self._dirty.add(run.id)

    def _keep_committing(self) -> None:
        start_s = time.monotonic()
        while not self._closed:
            # The short rest lets others have the lock when the drive is slow.
            self._due.wait(max(start_s + COMMIT_S - time.monotonic(), 0.02))
            self._due.clear()
            start_s = time.monotonic()
            with contextlib.suppress(CipherWattError):
                self.commit()

    def _commit(self) -> None:
        with self._changed:
            changes = [self._change(run_id) for run_id in sorted(self._dirty)]
            removes_text, self._removes_text = self._removes_text, False
            about = self._about if self._about_dirty else None
            samples, self._dirty, self._about_dirty = self._pending, set(), False
        if not changes and not about:
            self._journaled.check()
            return
        written: list[tuple[Column, int, schema.Chunks]] = []
        try:
            with self._journaled.editing() as (overlay, file):
                if about:
                    datasets.write_json(file, "about", about)
                if about and about.deleted:
                    file.attrs.modify("format_version", schema.VERSION)
                for change in changes:
                    written += change.write(overlay, file)
        except HDF5_ERRORS:
            with self._changed:
                self._dirty |= {change.run.id for change in changes}
                self._about_dirty |= bool(about)
            raise
        self._file.drop_patches()
        if removes_text:
            with contextlib.suppress(OSError):
                self._journaled.empty_journal()
        with self._changed:
            self._stored |= {change.run.id: change.run for change in changes}
            self._tallies |= {change.run.id: change.tally for change in changes if change.tally}
            self._rebuilt -= {change.run.id for change in changes}
            for column, blocks, chunks in written:
                column.mark_stored(blocks, chunks)
            self._pending -= samples
            self._changed.notify_all()

    def _change(self, run_id: int) -> RunChange:
        if (run := self._runs.get(run_id)) is None:
            run = self._trash[run_id]
            run = replace(run, info=replace(run.info, name="", notes="", marks=(), ranges=()))
        columns = self._growing[run_id].columns if run_id in self._growing else []
        checked = [column for column in columns if isinstance(column, CheckedColumn)]
        columns += [column.sums for column in checked if len(column.sums)]
        attached = run.attachments.columns if isinstance(run.attachments, StoredAttachments) else []
        attached = [column for column in attached if column.pending()[1]]
        pending = [(column, *column.pending()) for column in (*columns, *attached)]
        tails = {column.table.name: column.tail for column in checked}
        before, tally = self._stored.get(run_id), None
        has_grown = columns or before is None or before.transactions is not run.transactions
        if has_grown and run_id in self._about.tallied:
            counted = self._tallies.get(run_id, schema.Tally(run_id))
            tally = counted.grown(len(run.trace), run.transactions)
        return RunChange(run, before, pending, tails, run_id in self._rebuilt, tally)
