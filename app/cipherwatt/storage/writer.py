"""Records into a session. Changes show at once, and a thread commits them a few times a second."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

from cipherwatt.model.errors import InputError
from cipherwatt.model.events import Transaction
from cipherwatt.model.integrity import CHANGES, REBUILD_FIX, Integrity
from cipherwatt.model.job import Job
from cipherwatt.model.run import Run, RunInfo
from cipherwatt.model.samples import Samples
from cipherwatt.storage.format import records, schema
from cipherwatt.storage.integrity import run_loader
from cipherwatt.storage.integrity.checksums import CheckedColumn
from cipherwatt.storage.integrity.run_loader import FOUND_ON_OPENING
from cipherwatt.storage.integrity.verified_trace import VerifiedTrace
from cipherwatt.storage.reading.attachments import StoredAttachments
from cipherwatt.storage.reading.trace import StoredTrace
from cipherwatt.storage.writable_session import WritableSession

_MAX_PENDING = 4_000_000
"""With more samples than this in memory, adding waits for the disk: 40 s of them at 100 kS/s."""


class SessionWriter(WritableSession):
    """The one writer of a file. Any thread may use it."""

    def begin_run(self, info: RunInfo) -> int:
        """Add a run, and return its id."""
        with self._changing():
            run_id = self._last_id() + 1
            info = replace(info, integrity=run_loader.codes_for_copy(info.integrity))
            self._update_about(tallied=(*self._about.tallied, run_id))
            column = partial(CheckedColumn, self._file, schema.run_path(run_id))
            self._growing[run_id] = StoredTrace(self._file, column, 0, bool(info.digital_inputs))
            attachments = StoredAttachments(self._file, schema.run_path(run_id), is_new=True)
            self._put(Run(run_id, info, (), self._growing[run_id], attachments))
        return run_id

    def add_samples(self, run_id: int, samples: Samples) -> None:
        """Add samples later than the run's last. The caller must leave their arrays unchanged."""
        if not len(samples):
            return
        with self._changing():
            run = self._appendable(run_id)
        if (trace := self._growing.get(run_id)) is None:
            trace = cast(VerifiedTrace, run.trace).for_appending()
        leaves = trace.summarise(samples)  # Outside the lock, so that a commit can proceed.
        with self._changing():
            while self._pending > _MAX_PENDING and self.failure is None:
                self._changed.wait()
            trace.append(samples, leaves)
            self._growing[run_id] = trace
            self._pending += len(samples)
            if self._pending > _MAX_PENDING // 2:  # One half is written while the other fills.
                self._due.set()
            self._dirty.add(run_id)

    def add_transactions(self, run_id: int, *transactions: Transaction) -> None:
        """Add transactions later than the run's last."""
        sums = [event.start_s + event.end_s for event in transactions]
        sums += [phase.start_s + phase.end_s for event in transactions for phase in event.phases]
        if not all(map(math.isfinite, sums)):
            raise ValueError("A transaction or phase has no time, so it cannot be stored.")
        with self._changing():
            run = self._appendable(run_id)
            self._put(replace(run, transactions=run.transactions + transactions))

    def attach(self, run_id: int, list_name: str, items: Sequence[object]) -> None:
        """Add to one of a run's lists: objects of an `Attachment` class, or their plain data."""
        if not items:
            return
        with self._changing():
            attachments = cast(StoredAttachments, self._appendable(run_id).attachments)
        attachments.add(list_name, items)  # Outside the lock, since a reader may hold it up.
        with self._changing():
            self._dirty.add(run_id)

    def update_run(self, run_id: int, **fields: Any) -> None:
        """Change fields of a run's `RunInfo`."""
        with self._changing():
            run = self._readable(run_id)
            old, new = run.info, replace(run.info, **fields)
            keeps_texts = old.name in new.name and old.notes in new.notes
            if not keeps_texts or {*old.marks, *old.ranges} - {*new.marks, *new.ranges}:
                self._note_removed_text()
            self._put(replace(run, info=new))

    def set_notes(self, notes: str) -> None:
        """Replace the notes."""
        with self._changing():
            if self.notes not in notes:
                self._note_removed_text()
            self._update_about(notes=notes)

    def set_meta(self, name: str, value: object) -> None:
        """Store JSON data about the whole session."""
        with self._changing():
            self._update_about(meta=self.meta | {name: value})

    def store_sweep(self, sweep: dict[str, Any]) -> None:
        """Make a sweep the latest of `sweeps`, in place of any with its id."""
        with self._changing():
            if others := [other for other in self.sweeps if other.get("id") != sweep.get("id")]:
                self.set_meta("earlier_sweeps", others)
            self.set_meta("sweep", sweep)

    def pin(self, run_id: int | None) -> None:
        """Store the baseline run, with which others are compared."""
        with self._changing():
            self._update_about(pinned=run_id)

    def delete_runs(self, *run_ids: int) -> None:
        """Take runs out. `restore_runs` undoes that until the session is closed.

        Their names, notes, marks and ranges leave the file at once, and the rest when it is closed.
        """
        with self._changing():
            for run in map(self.run, run_ids):
                if run.info.status == "recording":
                    raise InputError(
                        f"Run {run.id} is being recorded.", "Stop it first.", code="busy"
                    )
            self._trash |= {run_id: self._runs.pop(run_id) for run_id in set(run_ids)}
            self._update_about(deleted=tuple(sorted({*self._about.deleted, *run_ids})))
            self._dirty |= set(run_ids) - set(self._unreadable)
            self._removes_text = True

    def restore_runs(self, *run_ids: int) -> None:
        """Put deleted runs back, with their ids and in their places."""
        with self._changing():
            if gone := set(run_ids) - set(self._trash):
                raise InputError(f"Run {min(gone)} cannot be restored.", "Open a copy that has it.")
            restored = {run_id: self._trash.pop(run_id) for run_id in set(run_ids)}
            self._runs = dict(sorted((self._runs | restored).items()))
            self._update_about(deleted=tuple(sorted(set(self._about.deleted) - set(run_ids))))
            self._dirty |= set(run_ids) - set(self._unreadable)

    def accept_missing_runs(self) -> None:
        """Count the runs that another program has removed as deleted."""
        with self._changing():
            if ids := self._unaccounted_ids():
                deleted = tuple(sorted({*self._about.deleted, *ids}))
                self._update_about(deleted=deleted, leftovers="some")

    def rebuild(self, run_id: int, job: Job | None = None) -> None:
        """Accept a changed run: recompute its summaries and checksums, and mark it as edited."""
        run, job = self._readable(run_id), job or self._file.job
        self.verify(run_id, job)
        if not isinstance(run.trace, VerifiedTrace) or not self.is_changed(run_id):
            return
        trace = run.trace.rebuilt(job)
        events = self._file.inspect(
            lambda hdf5: records.decode(*run_loader.event_rows(hdf5, run_id))
        )
        is_edited = run.trace.changed_times() or run_loader.OWN_CHANGES & {*run.info.integrity}
        with self._committing, self._changing():
            info = self.run(run_id).info
            codes = tuple(code for code in info.integrity if code not in CHANGES)
            if is_edited:
                codes = tuple(dict.fromkeys((*codes, Integrity.EDITED)))
                self._checks[run_id] = "all"
                self._update_about(tallied=tuple(sorted({*self._about.tallied, run_id})))
            if self._about.changed:
                self.accept_missing_runs()
                self._update_about(changed=False)
            self._stored[run_id] = replace(run, transactions=events)
            self._growing[run_id] = trace
            self._tallies.pop(run_id, None)
            self._rebuilt.add(run_id)
            self._put(Run(run_id, replace(info, integrity=codes), events, trace, run.attachments))
        self.commit()

    def _note_removed_text(self) -> None:
        """A commit erases the text that it replaces, but an earlier release left older copies."""
        self._removes_text = True
        if self._about.leftovers == "unknown":
            self._update_about(leftovers="some")

    def _update_about(self, **fields: Any) -> None:
        self._about, self._about_dirty = replace(self._about, **fields), True

    def _readable(self, run_id: int) -> Run:
        if run_id in self._unreadable:
            raise self._unreadable[run_id]
        return self.run(run_id)

    def _appendable(self, run_id: int) -> Run:
        """Return a run that can be added to."""
        run = self._readable(run_id)
        if found := [code for code in run.info.integrity if code in FOUND_ON_OPENING]:
            cause = f"Run {run_id} cannot be continued. {CHANGES[found[0]]}"
            raise InputError(cause, REBUILD_FIX, code="run-changed")
        return run

    @contextlib.contextmanager
    def _changing(self) -> Iterator[None]:
        with self._changed:
            if self._closed:
                raise self._file.closed_error()
            if self.failure is not None:
                raise self.failure
            yield
