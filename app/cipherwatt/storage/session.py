"""Opens a session for reading: finished, cut short by a crash, or still being recorded."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from cipherwatt.files import journal
from cipherwatt.files.access import PathLike, open_input, real_path
from cipherwatt.model.errors import CipherWattError, InputError
from cipherwatt.model.events import Transaction
from cipherwatt.model.integrity import CHANGES, Integrity, warning_for
from cipherwatt.model.job import Job
from cipherwatt.model.run import Run, RunInfo
from cipherwatt.model.samples import Flag
from cipherwatt.storage.integrity import run_loader
from cipherwatt.storage.integrity.verified_trace import VerifiedTrace
from cipherwatt.storage.reading.session_file import Damaged, SessionFile
from cipherwatt.storage.writing.commits import JournaledFile
from cipherwatt.storage.writing.erasing import erase_deleted

_HDF5 = b"\x89HDF\r\n\x1a\n"
_MAX_MISSING = 10_000
_SAMPLES_LEFT_OUT = (
    "Some samples had changed before the run was copied here, and are a gap. "
    "Use a backup of the original."
)


def is_hdf5(path: Path) -> bool:
    """Whether a file starts as a session does."""
    with open_input(path) as file:
        return file.read(len(_HDF5)) == _HDF5


class Session:
    """The runs of a file as they stood when it was opened. Samples are read as they are needed."""

    def __init__(self, path: PathLike, job: Job | None = None) -> None:
        real = real_path(path)
        if not is_hdf5(real):
            cause = f"{real} is not a CipherWatt session."
            raise InputError(cause, "If it is a log, import it.", code="not-a-session")
        self._file = SessionFile(real, job)
        self._had_writer = journal.has_writer(real)
        try:
            self._stamp = self._file.stamp()
            self._about, ids = self._file.inspect(partial(run_loader.read_contents, self._file))
            self._holds_deleted = bool(set(self._about.deleted) & set(ids))
            self._checks: dict[int, run_loader.Checks] = {}
            self._unreadable: dict[int, Damaged] = {}
            kept_ids = (run_id for run_id in ids if run_id not in self._about.deleted)
            self._runs = {run_id: self._load(run_id) for run_id in kept_ids}
            if self._runs and len(self._unreadable) == len(self._runs):
                raise next(iter(self._unreadable.values()))
        except BaseException:
            self._file.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def path(self) -> Path:
        """Where the file is."""
        return self._file.path

    @property
    def runs(self) -> tuple[Run, ...]:
        """The runs, in the order in which they began."""
        return tuple(self._runs.values())

    @property
    def notes(self) -> str:
        """The user's notes."""
        return self._about.notes

    @property
    def meta(self) -> dict[str, Any]:
        """Facts about the whole session, such as the plan of a sweep."""
        return dict(self._about.meta)

    @property
    def sweeps(self) -> list[dict[str, Any]]:
        """What is stored of each sweep, the oldest first: `id`, `plan`, `dropped`, `finished`."""
        earlier = self._about.meta.get("earlier_sweeps")
        stored = [*(earlier if isinstance(earlier, list) else ()), self._about.meta.get("sweep")]
        return [sweep for sweep in stored if isinstance(sweep, dict)]

    @property
    def pinned_id(self) -> int | None:
        """The baseline run, with which others are compared."""
        return self._about.pinned if self._about.pinned in self._runs else None

    @property
    def missing_ids(self) -> list[int]:
        """The runs that another program has removed from the file."""
        return [] if self._about.changed else self._unaccounted_ids()

    @property
    def has_changed_contents(self) -> bool:
        """Whether its notes, its plans or its list of runs have changed since they were written."""
        return self._about.changed

    @property
    def is_displaced(self) -> bool:
        """Whether the file was deleted, moved or replaced. Its runs can still be read and saved."""
        return self._file.is_displaced

    @property
    def is_outdated(self) -> bool:
        """Whether another program has written into the file since it was read."""
        return self._file.stamp() != self._stamp

    @property
    def needs_cleanup(self) -> bool:
        """Whether a writer left a commit or an erasure unfinished."""
        must_erase = self._holds_deleted or self._about.leftovers == "some"
        return must_erase or journal.path_of(self.path).exists()

    def continues(self, earlier: "Session") -> bool:
        """Whether this has all that an earlier reading of the file had, with at most more added."""
        return self.notes == earlier.notes and all(
            run.id in self._runs and _continues(self._runs[run.id], run) for run in earlier.runs
        )

    def run(self, run_id: int) -> Run:
        """Return a run by its id."""
        if run_id not in self._runs:
            known = ", ".join(map(str, self._runs)) or "none"
            cause = f"{self.path} has no run {run_id}."
            raise InputError(cause, f"Its runs are: {known}.", code="unknown-run")
        return self._runs[run_id]

    def is_changed(self, run_id: int) -> bool:
        """Whether a run has been found changed since it was recorded. Its analysis finds out."""
        run = self.run(run_id)
        has_changed_samples = isinstance(run.trace, VerifiedTrace) and bool(run.trace.changes)
        return has_changed_samples or any(code in CHANGES for code in run.info.integrity)

    def may_hold_data(self, run_id: int) -> bool:
        """Whether a run has samples or a successful transaction, or is too damaged to tell."""
        run = self.run(run_id)
        is_measured = len(run.trace) or any(event.ok for event in run.transactions)
        return bool(is_measured or run_id in self._unreadable or self.is_changed(run_id))

    def verify(self, run_id: int, job: Job | None = None) -> list[str]:
        """Read all of a run, and return a sentence for each thing that has changed in it."""
        run, job = self.run(run_id), job or self._file.job
        job.check()
        if run_id in self._unreadable:
            return [run.info.error, *run.info.all_warnings]
        found = [CHANGES[code] for code in run.info.integrity if code in CHANGES]
        if isinstance(run.trace, VerifiedTrace) and run.trace.check(job):
            found += [
                f"The samples from {start_s:.3f} to {end_s:.3f} s have changed, and are left out."
                for start_s, end_s in run.trace.changed_times()
            ] or ["The run's summaries have changed. They are recomputed at each opening."]
        elif run.trace.stats().flags & Flag.CHANGED:
            found.append(_SAMPLES_LEFT_OUT)
        found += [
            f"Its list `{name}` has changed, and is read only up to the change. That cannot be "
            "rebuilt."
            for name in run.attachments.damaged()
        ]
        if Integrity.COPIED in run.info.integrity:
            found.append(warning_for(Integrity.COPIED))
        return found

    def checks(self, run_id: int) -> run_loader.Checks:
        """Return how much of a run `verify` can check. Earlier releases stored less for that."""
        return self._checks.get(run_id, "all")

    def content(self, job: Job | None = None) -> Iterator[bytes]:
        """Yield the file in pieces, unless another program is recording into it."""
        if not self.is_displaced and journal.has_writer(self.path):
            cause = f"{self.path} is still being recorded."
            raise InputError(cause, "Export it, or wait.", code="file-busy")
        job, done = job or self._file.job, 0
        for piece in self._file.content():
            job.check()
            job.progress("Saving", done / self._file.size)
            done += len(piece)
            yield piece

    def close(self) -> None:
        """Release the file. Its traces can then no longer be read."""
        self._file.close()

    def _is_current(self) -> bool:
        """Some drives keep times in steps of two seconds, so the contents are compared too."""
        if self.is_displaced or self.is_outdated:
            return False
        self._file.forget_structure()
        about, ids = self._file.inspect(partial(run_loader.read_contents, self._file))
        return about == self._about and set(ids) == set(self._runs)

    def _unaccounted_ids(self) -> list[int]:
        """Ids are given in order from 1, and those of deleted runs are kept."""
        known = {*self._runs, *self._about.deleted}
        unknown = (run_id for run_id in range(1, self._last_id() + 1) if run_id not in known)
        return list(itertools.islice(unknown, _MAX_MISSING))

    def _last_id(self) -> int:
        about = self._about
        return max((*self._runs, *about.deleted, *about.tallied, about.pinned or 0))

    def _load(self, run_id: int) -> Run:
        self._file.job.check()
        try:
            run, self._checks[run_id] = run_loader.read_run(self._file, run_id, self._about)
        except Damaged as error:
            self._unreadable[run_id] = error
            return run_loader.unreadable_run(self._file, run_id, error)
        if run.info.status == "recording" and not self._is_being_recorded():
            return replace(run, info=replace(run.info, status="interrupted"))
        return run

    def _is_being_recorded(self) -> bool:
        """A writer that has closed meanwhile did not crash, though its run was read too early."""
        return self._had_writer or journal.has_writer(self.path)


def _continues(run: Run, earlier: Run) -> bool:
    def identity(info: RunInfo) -> object:
        texts = info.name, info.notes, info.marks, info.ranges
        return info.setup, info.origin, info.started_utc, texts

    def times(events: tuple[Transaction, ...]) -> object:
        return [(event.start_s, event.end_s) for event in events[: len(earlier.transactions)]]

    return (
        identity(run.info) == identity(earlier.info)
        and times(run.transactions) == times(earlier.transactions)
        and isinstance(run.trace, VerifiedTrace)
        and isinstance(earlier.trace, VerifiedTrace)
        and run.trace.may_continue(earlier.trace)
    )


def open_session(path: PathLike, job: Job | None = None) -> Session:
    """Open a session. `job` can stop the reading of it.

    What a killed writer left undone is finished first: its last commit, and erasing deleted runs.
    """
    session = Session(path, job)
    if not session.needs_cleanup or journal.has_writer(session.path):
        return session
    try:
        journaled = JournaledFile(session.path)
    except CipherWattError:  # A read-only file can be read completely without the cleanup.
        return session
    with contextlib.closing(journaled):
        session.close()
        erase_deleted(journaled, job or Job())
    return Session(path, job)
