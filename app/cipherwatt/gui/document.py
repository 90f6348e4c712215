"""The session in the window, the runs chosen in it, and their results."""

import contextlib
import operator
import shutil
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from cipherwatt.analysis.comparison import in_order, own_baselines
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.short_names import reference
from cipherwatt.files.access import real_path, unwritable
from cipherwatt.gui.background import Background
from cipherwatt.model.errors import CipherWattError, InputError, StorageError
from cipherwatt.model.job import Job
from cipherwatt.model.run import Run
from cipherwatt.storage import unsaved
from cipherwatt.storage.session import Session, open_session
from cipherwatt.storage.writer import SessionWriter

_ANALYSING_SHARE, _LONGEST_PAUSE_S = 0.01, 10.0
_Analysed = tuple[dict[int, RunResult], dict[int, int]]
"""By a run's id: its result, and its place in its sweep."""


class Document(QObject):
    """A file is only read until something changes it. `poll` finds what recording has added."""

    changed = Signal()
    """Runs or results have changed."""
    chosen = Signal()
    """Another run is shown, or pinned."""
    replaced = Signal()
    """The session was replaced or renamed."""
    closed = Signal()
    """The session is no longer in the window."""
    filtered = Signal()
    """Other runs are compared."""
    named = Signal()
    """Runs have other short names."""
    warned = Signal(str)

    def __init__(self, parent: QObject, analyse: Callable[[Run], RunResult]) -> None:
        super().__init__(parent)
        self.analyse = analyse
        self.background = Background(self)
        self.session: Session | None = None
        self.runs: tuple[Run, ...] = ()
        self.listed: list[Run] = []
        """The runs in recording order, except that a sweep's shuffled runs are sorted."""
        self.lists_hidden = False
        self.shown_id: int | None = None
        self.pinned_id: int | None = None
        self.selected_ids: list[int] = []
        self.filtered_ids: set[int] = set()
        """The runs that the table's filter hides."""
        self._names: dict[int, str] = {}
        self.deleted: list[list[int]] = []
        """The ids of each deletion that can be undone."""
        self.results: dict[int, RunResult] = {}
        self._places: dict[int, int] = {}
        self._retired: list[Session] = []
        """Readers that a writer has replaced. Views may still hold their traces."""
        self._executor = ThreadPoolExecutor(1, "analysis")
        self._analysis: Future[_Analysed] | None = None
        self._next_analysis_s = 0.0
        """Until then, runs that are being recorded are not analysed again."""
        self.openings = 0
        """Counts changes of session. After one, a run's id means another run."""
        self._as_copied: tuple[tuple[Run, ...], str] | None = None

    @property
    def is_unsaved(self) -> bool:
        """Whether it has runs of the user's, but no name."""
        session = self.session
        return (
            session is not None
            and bool(self.runs)
            and unsaved.is_unsaved(session.path)
            and self._as_copied != (session.runs, session.notes)
        )

    @property
    def is_written(self) -> bool:
        """Whether the window holds the file for writing."""
        return isinstance(self.session, SessionWriter)

    @property
    def save_error(self) -> CipherWattError | None:
        """Why the file does not hold the session's runs. Save as can still keep them."""
        session = self.session
        if session is None or not session.runs:
            return None
        if isinstance(session, SessionWriter) and session.is_outdated:
            return None
        if session.is_displaced:
            cause = f"{session.path.name} was moved, deleted or replaced, so its runs are unsaved."
            return StorageError(cause, "Choose File > Save as.", code="file-missing")
        return session.failure if isinstance(session, SessionWriter) else None

    @property
    def title(self) -> str:
        """What to call the session."""
        if self.session is None:
            return ""
        if not unsaved.is_unsaved(self.session.path):
            name = self.session.path.name
            return f"{name} (not saved)" if self.save_error else name
        if self.is_unsaved:
            return "Unsaved session"
        return "Example" if self.runs else ""

    @property
    def visible_results(self) -> list[RunResult]:
        """The results so far of the runs that are not hidden."""
        runs = [run for run in self.listed if not run.info.hidden]
        return [self.results[run.id] for run in runs if run.id in self.results]

    @property
    def baseline(self) -> RunResult | None:
        """The pinned run, or else the first with a transaction that is no follow-up."""
        pinned = self.results.get(self.pinned_id or 0)
        found = [result for result in self.visible_results if result.ok]
        return pinned or min(found, key=lambda own: bool(own.run.info.follows_up), default=None)

    def baseline_for(self, result: RunResult | None) -> RunResult | None:
        """Return what a run is compared with. Without a pin, a product's changes have their own."""
        if result and result.run.info.follows_up and self.pinned_id is None:
            return own_baselines(self.visible_results).get(result)
        return self.baseline

    def name(self, run: Run) -> str:
        """Return the short name that the table has for a run, or until then its letter."""
        return self._names.get(run.id) or reference(run)

    def name_runs(self, names: dict[int, str]) -> None:
        """Take the table's names, by id. They depend on all runs, so they are slow to find."""
        if names != self._names:
            self._names = names
            self.named.emit()

    @property
    def compared(self) -> list[RunResult]:
        """Those of `visible_results` that pass the table's filter."""
        return [result for result in self.visible_results if result.run.id not in self.filtered_ids]

    def filter_out(self, run_ids: set[int]) -> None:
        """Choose the runs that are not compared."""
        if run_ids != self.filtered_ids:
            self.filtered_ids = run_ids
            self.filtered.emit()

    def run(self, run_id: int | None) -> Run | None:
        """Return a run, if it is there."""
        return next((run for run in self.runs if run.id == run_id), None)

    def show(self, run_id: int | None) -> None:
        """Choose the run in the plot."""
        if run_id != self.shown_id:
            self.shown_id = run_id
            self.chosen.emit()

    def pin(self, run_id: int | None) -> None:
        """Choose the baseline run. The session stores the choice, if it is writable."""
        self.pinned_id = run_id
        with contextlib.suppress(CipherWattError):
            self.writer().pin(run_id)
        self.chosen.emit()
        self.changed.emit()

    def list_hidden(self, listed: bool) -> None:
        """Choose whether the table has the hidden runs too."""
        self.lists_hidden = listed
        self.changed.emit()

    def delete(self, run_ids: list[int]) -> None:
        """Take runs out, until `undo_delete`."""
        self.writer().delete_runs(*run_ids)
        self.deleted.append(run_ids)
        self.move_off(run_ids)

    def undo_delete(self) -> None:
        """Bring back the runs that were deleted last."""
        writer = self.writer()
        writer.restore_runs(*self.deleted.pop())
        self.pinned_id = writer.pinned_id
        self.poll()
        self.chosen.emit()

    def move_off(self, run_ids: list[int]) -> None:
        """Stop showing or pinning any of these runs, and show the next one instead."""
        ids = [run.id for run in self.listed if not run.info.hidden or run.id == self.shown_id]
        if self.shown_id in run_ids:
            index = ids.index(self.shown_id)
            others = (run_id for run_id in ids[index:] + ids[:index][::-1] if run_id not in run_ids)
            self.shown_id = next(others, None)
        if self.pinned_id in run_ids:
            self.pinned_id = None
        self.poll()
        self.chosen.emit()

    def writer(self) -> SessionWriter:
        """Return the session for changing, or raise the reason why it cannot be.

        The writer never opens a file other than the one that the window has shown.
        """
        if error := self.save_error:
            raise error
        if self.session is not None and self.session.is_displaced:  # It has no run to lose.
            self.replace(None)
        self.catch_up()
        reader = self.session
        if isinstance(reader, SessionWriter):
            return reader
        if reader is None:
            writer = SessionWriter.create(unsaved.new_path())
        elif unchanged := SessionWriter.taking_over(reader):
            writer = unchanged
        else:
            writer = SessionWriter.append(reader.path)
            if reader.is_displaced or (reader.is_outdated and not writer.continues(reader)):
                writer.close(erases=False)
                cause = f"Another program has just changed {reader.path.name}."
                raise InputError(cause, "Try again.", code="file-changed")
            self._retired.append(reader)
        self.session = writer
        self.replaced.emit()
        return writer

    def flush(self) -> None:
        """Put all changes on the drive, so that `save_error` is up to date."""
        if isinstance(self.session, SessionWriter):
            with contextlib.suppress(StorageError):
                self.session.commit()

    def replace(self, session: Session | None, keeps: bool = True) -> None:
        """Close the session, and take over another. Runs that have no file stay as unsaved ones.

        Without `keeps`, they are discarded.
        """
        self.flush()
        if keeps and self.save_error:
            try:
                self.save_as(unsaved.new_path())
            except CipherWattError as error:
                self.warned.emit(str(error))
        is_kept = keeps and self.is_unsaved
        if (old := self.exchange(session)) is None:
            return
        is_discarded = unsaved.is_unsaved(old.path) and not is_kept
        with contextlib.suppress(CipherWattError):  # A failure to write has been shown already.
            if isinstance(old, SessionWriter):
                old.close(Job(warn=self.warned.emit), erases=not is_discarded)
            else:
                old.close()
        if is_discarded:
            unsaved.discard(old.path)

    def close_unerased(self) -> None:
        """Close the session at once. What was deleted is erased when it is next opened."""
        if isinstance(old := self.exchange(None), SessionWriter):
            with contextlib.suppress(CipherWattError):
                old.close(erases=False)

    def exchange(self, session: Session | None) -> Session | None:
        """Take over another session, and return the one before for the caller to close."""
        if self._analysis is not None:
            self._analysis.exception()
        self.background.forget()
        old, self.session = self.session, session
        self.openings += 1
        self.runs, self.results, self._analysis = (), {}, None
        self.listed, self._places, self._as_copied = [], {}, None
        self.shown_id, self.pinned_id = None, session.pinned_id if session else None
        self.deleted = []
        self.closed.emit()
        self.poll(analyses=False)  # Meanwhile the window has much to do, and is quicker alone.
        self.chosen.emit()
        if not self.runs:  # Otherwise `poll` has said so, and the table is slow to fill.
            self.changed.emit()
        self.replaced.emit()
        for reader in self._retired:
            reader.close()
        self._retired = []
        return old

    def open(self, path: Path) -> None:
        """Open a file, unless it is the one in the window."""
        if session := self.read(path, Job()):
            self.replace(session)

    def read(self, path: Path, job: Job) -> Session | None:
        """Open a file for `replace`, on any thread. Return None if it is the one in the window.

        An unsaved session is held, so that no other window offers it.
        """
        real, session = real_path(path), self.session
        if session is not None and real == session.path and not session.is_displaced:
            return None
        opener = SessionWriter.append if unsaved.is_unsaved(real) else open_session
        # The session keeps its job for later checks, which have no place in the status bar.
        return opener(real, Job(warn=self.warned.emit, stopping=job.stopping))

    def open_copy(self, example: Path) -> None:
        """Open a copy of a session. It is only worth saving once it has changed."""
        copy = unsaved.new_path()
        try:
            shutil.copyfile(example, copy)
        except OSError as error:
            unsaved.discard(copy)
            raise unwritable(copy, error) from error
        session = SessionWriter.append(copy)
        self.replace(session)
        self._as_copied = session.runs, session.notes
        self.replaced.emit()

    def save_as(self, path: Path, job: Job | None = None) -> None:
        """Give the session a name. Any thread may call this."""
        session = self.session
        if not isinstance(session, SessionWriter):
            assert session is not None
            SessionWriter.copy(session, path, job)
            return
        old = session.save_as(path, overwrite=True, job=job)
        if unsaved.is_unsaved(old) and old != session.path:
            unsaved.discard(old)

    def catch_up(self) -> None:
        """Load what another program has added to the file.

        If it has changed what was there, show the file as it now is, and raise `InputError`.
        """
        session = self.session
        if session is None:
            return
        if isinstance(session, SessionWriter):
            if not session.is_outdated:
                return
            self.replace(None)
            self.open(session.path)
        else:
            is_recorded = any(run.info.status == "recording" for run in session.runs)
            if session.is_displaced or not (is_recorded or session.is_outdated):
                return
            fresh = Session(session.path)
            if not session.is_displaced and fresh.continues(session):
                self.session = fresh
                self._retired.append(session)
                if len(self._retired) > 10 and self._analysis is None:
                    self._retired.pop(0).close()
                return
            self.replace(fresh)
        raise InputError(
            f"Another program has changed {session.path.name}, so the window has reloaded it and "
            "written nothing to it.",
            code="file-changed",
        )

    def poll(self, analyses: bool = True) -> None:
        """Notice new runs, and keep the results up to date."""
        runs = self.session.runs if self.session else ()
        has_changed = len(runs) != len(self.runs) or any(map(operator.is_not, runs, self.runs))
        had, self.runs = {run.id for run in self.runs}, runs
        if fresh := [run for run in runs if run.id not in had and not run.info.hidden]:
            self.show(fresh[-1].id if had else fresh[0].id)
        if self._analysis is not None and self._analysis.done():
            finished, self._analysis = self._analysis, None
            self.results, self._places = finished.result()
            has_changed = True
        stale = self._stale() if analyses else []
        can_wait = all(run.info.status == "recording" and run.id in self.results for run in stale)
        if (
            stale
            and self._analysis is None
            and not (can_wait and time.monotonic() < self._next_analysis_s)
        ):
            self._analysis = self._executor.submit(self._analyse, stale, self.results)
        if has_changed:
            self.results = {run.id: self.results[run.id] for run in runs if run.id in self.results}
            self.listed = self._sweeps_sorted()
            self.changed.emit()

    @property
    def is_settled(self) -> bool:
        """Whether every result is up to date."""
        return self._analysis is None and not self._stale()

    def _stale(self) -> list[Run]:
        known = self.results
        return [run for run in self.runs if run.id not in known or known[run.id].run is not run]

    def _analyse(self, runs: list[Run], known: dict[int, RunResult]) -> _Analysed:
        start_s = time.monotonic()
        results = known | {run.id: self.analyse(run) for run in runs}
        places = {
            result.run.id: place
            for group in _by_sweep(result.run for result in results.values())
            if len(group) > 1
            for place, result in enumerate(in_order([results[run.id] for run in group]))
        }
        end_s = time.monotonic()
        self._next_analysis_s = end_s + min((end_s - start_s) / _ANALYSING_SHARE, _LONGEST_PAUSE_S)
        return results, places

    def _sweeps_sorted(self) -> list[Run]:
        return [
            run
            for group in _by_sweep(self.runs)
            for run in sorted(group, key=lambda run: self._places.get(run.id, len(self._places)))
        ]


def _by_sweep(runs: Iterable[Run]) -> list[list[Run]]:
    """A run that belongs to no sweep is a group of its own."""
    groups: dict[str | int, list[Run]] = {}
    for run in runs:
        sweep = str(run.info.provenance.get("sweep", "")).partition("/")[0]
        groups.setdefault(sweep or run.id, []).append(run)
    return list(groups.values())
