"""The commands on the run in the plot."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import Signal

from cipherwatt.analysis.kept_ranges import LONGEST_NAME, MOST_RANGES, ranges_of
from cipherwatt.analysis.labels import counted
from cipherwatt.gui.commands.part import Part, Shared
from cipherwatt.gui.dialogs.basic import ask, ask_text, ask_values
from cipherwatt.gui.dialogs.results import show_details
from cipherwatt.gui.form import Form, plain
from cipherwatt.gui.pages import Page
from cipherwatt.gui.plot.view import TraceView
from cipherwatt.model.errors import InputError
from cipherwatt.model.events import Mark, Range
from cipherwatt.model.integrity import Integrity
from cipherwatt.model.run import Run
from cipherwatt.model.settings import Setting, Values
from cipherwatt.storage.integrity.run_loader import UNCHECKED


class RunCommands(Part):
    """Changes go straight into the session."""

    setup_wanted = Signal(object)

    def __init__(self, shared: Shared, trace: Page[TraceView]) -> None:
        super().__init__(shared)
        self._trace = trace
        tools, guarded = trace.view.ranges, self.worker.guarded
        tools.keep.triggered.connect(lambda: guarded(self._keep_range)())
        tools.rename.triggered.connect(lambda: guarded(self._rename_range)())
        tools.remove.triggered.connect(lambda: guarded(self._remove_range)())
        tools.dragged.connect(guarded(self._move_range))

    def pin(self) -> None:
        """Make this run the baseline, or unpin it."""
        run = self._run()
        self.document.pin(None if self.document.pinned_id == run.id else run.id)

    def rename(self) -> None:
        """Ask for the run's name."""
        run = self._run()
        name = Setting("name", "Name", "", placeholder="Automatic, from the setup")
        save = self._later(lambda values: self._change(run, name=str(values["name"]).strip()))
        form = Form(plain([name]), {"name": run.info.name})
        ask_values(self.owner, "Rename", form, "Rename", save)

    def details(self) -> None:
        """Show all that is known of the run."""
        run = self._run()
        show_details(self.owner, run, self.document.results.get(run.id))

    def annotate(self) -> None:
        """Edit the run's notes."""
        run = self._run()
        save = self._later(lambda text: self._change(run, notes=text))
        ask_text(self.owner, "Notes on this run", run.info.notes, self.worker.guarded(save))

    def annotate_session(self) -> None:
        """Edit the session's notes."""
        notes = self.document.session.notes if self.document.session else ""
        save = self._later(lambda text: self.document.writer().set_notes(text))
        ask_text(self.owner, "Notes on the session", notes, self.worker.guarded(save))

    def hide(self) -> None:
        """Take the selected runs out of table, charts and report, or bring them back."""
        ids, hides, document = self._selection(), not self._run().info.hidden, self.document
        for run_id in ids:
            document.writer().update_run(run_id, hidden=hides)
        if hides and document.pinned_id in ids:
            document.pin(None)
        document.move_off(ids if hides and not document.lists_hidden else [])

    def delete(self) -> None:
        """Delete the selected runs. That can be undone, so nothing is asked."""
        ids = self._selection()
        self.worker.require_idle()
        self.document.delete(ids)
        self.notice.tell(
            f"Deleted {counted(len(ids), 'run')}. You can undo this until the session is closed.",
            offers={"Undo": self.worker.guarded(self.undo_delete)},
        )

    def undo_delete(self) -> None:
        """Bring back the runs that were deleted last."""
        if not self.document.deleted:
            raise InputError("No run has been deleted since the session was opened.")
        self.document.undo_delete()
        self.notice.hide()

    def verify(self) -> None:
        """Check the run against its checksums, and offer to accept what has changed."""
        session, run = self._session(), self._run()

        def rebuild() -> None:
            self.worker.start("Rebuilding", partial(self.document.writer().rebuild, run.id))

        def tell(changes: list[str]) -> None:
            if session.is_changed(run.id):
                question = "Accept the data as it is now? Do this only if you edited it on purpose."
                choices = {"Accept and rebuild": self.worker.guarded(later)}
                ask(self.owner, f"{' '.join(changes[:5])}\n\n{question}", choices, cautious=True)
            elif changes:
                self.notice.tell(" ".join(changes), "warning")
            elif missing := session.missing_ids:
                text = f"This run is unchanged, but run {missing[0]} is missing from the file."
                self.notice.tell(text, "warning")
            elif Integrity.EDITED in run.info.integrity:
                self.notice.tell("This run was edited, and has not changed since it was rebuilt.")
            elif limit := UNCHECKED.get(session.checks(run.id)):
                self.notice.tell(f"No change was found in this run. {limit}")
            else:
                self.notice.tell("This run has not changed since it was recorded.")

        later = self._later(rebuild)
        self.worker.start("Verifying", partial(session.verify, run.id), tell)

    def _later(self, change: Callable[..., object]) -> Callable[..., None]:
        """Wrap a dialog's change, so that it is refused if the session was replaced meanwhile."""
        openings = self.document.openings

        def attempt(*arguments: Any) -> None:
            if self.document.openings != openings:
                raise InputError("The session has changed.", "Choose the command again.")
            change(*arguments)

        return attempt

    def _selection(self) -> list[int]:
        run = self._run()
        return list(self.document.selected_ids) or [run.id]

    def mark(self) -> None:
        """Name the moment under the pointer, or else the middle of the view."""
        run, view = self._run(), self._trace.view
        pointer, scene = view.canvas.pointer, view.scene
        time_s = view.canvas.time_at(pointer.x()) if pointer else (scene.start_s + scene.end_s) / 2
        settings = (
            Setting("text", "Name", "Mark"),
            Setting("time_s", "Time", 0.0, minimum=0, unit="s"),
        )

        def add(values: Values) -> None:
            mark = Mark(float(values["time_s"]), str(values["text"]))
            self._change(run, marks=(*run.info.marks, mark))

        form = Form(plain(settings), {"time_s": round(max(time_s, 0.0), 6)})
        ask_values(self.owner, "Add a mark", form, "Add", self._later(add))

    def clear_marks(self) -> None:
        """Remove the marks in view."""
        run, shown = self._run(), self._trace.view.scene.marks_in_view()
        self._change(run, marks=tuple(mark for mark in run.info.marks if mark not in shown))

    def _keep_range(self) -> None:
        run = self._run()
        if len(kept := ranges_of(run)) >= MOST_RANGES:
            raise InputError(f"A run keeps at most {MOST_RANGES} ranges.", "Remove one first.")
        names = (f"Range {number}" for number in itertools.count(len(kept) + 1))
        name = next(name for name in names if all(name != other.name for other in kept))
        self._change(run, ranges=(*kept, Range(*self._selected_stretch(), name)))
        self._trace.view.ranges.select(len(kept))

    def _move_range(self) -> None:
        run, index, kept = self._selected_range()
        try:
            self._replace_range(run, index, Range(*self._selected_stretch(), kept.name))
        finally:  # If the session refuses the change, the range goes back.
            self._trace.view.ranges.select(index)

    def _rename_range(self) -> None:
        run, index, kept = self._selected_range()

        def save(values: Values) -> None:
            if not 0 < len(name := str(values["name"]).strip()) <= LONGEST_NAME:
                raise InputError(f"A range needs a name of 1 to {LONGEST_NAME} characters.")
            self._replace_range(run, index, replace(kept, name=name))

        form = Form(plain([Setting("name", "Name", "")]), {"name": kept.name})
        ask_values(self.owner, "Rename the range", form, "Rename", self._later(save))

    def _remove_range(self) -> None:
        self._replace_range(*self._selected_range()[:2])
        self._trace.view.ranges.select(None)

    def _replace_range(self, run: Run, index: int, *new: Range) -> None:
        kept = ranges_of(run)
        self._change(run, ranges=(*kept[:index], *new, *kept[index + 1 :]))

    def _selected_range(self) -> tuple[Run, int, Range]:
        run, scene = self._run(), self._trace.view.scene
        if scene.kept_index is None or (kept := scene.selected_range) is None:
            raise InputError("No kept range is selected.", "Click its name in the plot.")
        return run, scene.kept_index, kept

    def _selected_stretch(self) -> tuple[float, float]:
        """Return the part of the selected range that has been recorded."""
        scene = self._trace.view.scene
        start_s, end_s = scene.range_s or (0.0, 0.0)
        start_s, end_s = max(float(start_s), 0.0), min(float(end_s), scene.extent_s)
        if start_s >= end_s:
            raise InputError("The range is outside the recording.", "Select a part of the trace.")
        return start_s, end_s

    def reuse(self) -> None:
        """Put the run's setup into the panel."""
        setup = self._run().info.setup
        if setup.workload is None:
            raise InputError("This run has no setup.", "Select a run that CipherWatt recorded.")
        self.setup_wanted.emit(setup)

    def replay(self) -> None:
        """Play the run as if it were live."""
        self._run()
        self._trace.show().replay.begin()

    def _change(self, run: Run, **fields: object) -> None:
        self.document.writer().update_run(run.id, **fields)
        self.document.poll()
