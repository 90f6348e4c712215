"""The commands on sessions: open, save, import, export and report."""

import math
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QPlainTextEdit

from cipherwatt.bench.sweep import stored_plan
from cipherwatt.gui.dialogs.basic import ask, ask_file, ask_values
from cipherwatt.gui.part import Part
from cipherwatt.gui.widgets import label
from cipherwatt.model.errors import CipherWattError, InputError, MissingFact
from cipherwatt.model.folders import data_folder
from cipherwatt.model.job import Job
from cipherwatt.model.settings import Choice, Setting, Values
from cipherwatt.storage import unsaved
from cipherwatt.storage.exporting import Selection, export
from cipherwatt.storage.importing import facts, text
from cipherwatt.storage.importing.importer import add_import
from cipherwatt.storage.session import Session, is_hdf5

SESSIONS = "CipherWatt sessions (*.h5 *.hdf5);;All files (*)"
_LOGS = "Current logs (*.csv *.tsv *.txt *.log *.ppk2 *.jls *.h5);;All files (*)"
_RECENT = 8
_EXPORTS = {
    "results": ("Results per transaction (CSV)", ".csv"),
    "samples": ("Samples (CSV)", ".csv"),
    "session": ("A smaller session (HDF5)", ".h5"),
    "json": ("Results (JSON)", ".json"),
}


class FileCommands(Part):
    """A session is always on disk, so saving only gives it a name."""

    def recent(self) -> list[Path]:
        """Return the sessions last used that are still there."""
        kept: list[object] = self.memory.get("recent", [])
        return [path for each in kept if isinstance(each, str) and (path := Path(each)).is_file()]

    def leave(self, then: Callable[[], object]) -> None:
        """Go on to something else, once a session without a name is saved or given up."""
        session = self.document.session
        if self.worker.busy:
            raise InputError("A job is running. Stop it first.")
        if session is None or not self.document.is_unsaved:
            then()
            return

        def discard() -> None:
            self.document.replace(None)
            unsaved.discard(session.path)
            then()

        guarded = self.window.guarded
        ask(
            self.window,
            "This session has no name yet. Save it?",
            {"Discard": guarded(discard), "Save…": lambda: self.save_as(guarded(then))},
        )

    def new(self) -> None:
        """Start an empty session."""
        self.leave(lambda: self.document.replace(None))

    def choose(self) -> None:
        """Ask for a session to open."""
        ask_file(self.window, "Open", SESSIONS, self.open)

    def open(self, path: Path) -> None:
        """Open a session, or import a log."""

        def load() -> None:
            self.document.open(path)
            self.notice.hide()
            self._note_recent()
            if self.document.session and stored_plan(self.document.session):
                self.notice.tell(
                    "This session's sweep is unfinished.",
                    Resume=self.window.guarded(self.window.bench.resume),
                )

        def route() -> None:
            is_session = is_hdf5(path) or path.suffix.lower() in (".h5", ".hdf5")
            self.leave(load) if is_session else self.import_log(path)

        self.window.guarded(route)()

    def open_example(self) -> None:
        """Open a copy of the bundled session."""

        def load() -> None:
            copy = unsaved.new_path()
            shutil.copyfile(data_folder("resources") / "example.h5", copy)
            self.document.open(copy)

        self.leave(load)

    def offer_unsaved(self) -> None:
        """Tell of a session that an earlier start left without a name, or of a broken plugin."""

        def discard() -> None:
            unsaved.discard(left[0])
            self.offer_unsaved()

        if left := unsaved.left_behind():
            self.notice.tell(
                f"The session of {left[0].stem[:16].replace('.', ':')} was never saved.",
                Open_it=lambda: self.open(left[0]),
                Discard=discard,
            )
        elif problems := self.window.catalog.problems:
            self.notice.tell(
                f"{len(problems)} of the plugins and profiles did not load. {problems[0]}",
                "warning",
            )

    def save(self) -> None:
        """Name the session, if it has no name."""
        if self.document.is_unsaved:
            self.save_as()
        else:
            self.notice.tell(f"{self._session().path.name} is saved as it changes.")

    def save_as(self, then: Callable[[], object] = lambda: None) -> None:
        """Ask for a name, and go on under it."""
        self._session()

        def saved(path: Path) -> None:
            self.document.open(path)
            self.document.replaced.emit()
            self._note_recent()
            then()

        def write(path: Path) -> None:
            if self.worker.busy:  # A recording goes on, into the new file.
                self.document.save_as(path)
                saved(path)
            else:
                self.worker.start(
                    "Saving",
                    lambda job: self.document.save_as(path),
                    self.window.guarded(lambda _: saved(path)),
                )

        ask_file(self.window, "Save as", SESSIONS, self.window.guarded(write), "session.h5")

    def choose_log(self) -> None:
        """Ask for a log to import."""
        ask_file(self.window, "Import", _LOGS, self.window.guarded(self.import_log))

    def import_log(self, path: Path, given: Values | None = None) -> None:
        """Add a log to the session, asking for each fact that it lacks."""
        writer, known = self.document.writer(), dict(given or {})

        def failed(error: CipherWattError) -> None:
            if not isinstance(error, MissingFact):
                self.worker.failed.emit(error)
                return
            wanted = [s for s in facts.SETTINGS if s.name in (error.setting, "voltage_v", *known)]
            again = self.window.guarded(partial(self.import_log, path))
            ask_values(
                self.window,
                "Import",
                wanted,
                again,
                known,
                [label(error.why, "strong", True), _preview(path)],
            )

        self.worker.start(
            "Importing", lambda job: add_import(path, writer, known, job), failed=failed
        )

    def export(self) -> None:
        """Ask what to export, and where to."""
        session, scene = self._session(), self.window.trace_view.scene
        no_range = "" if scene.range_s else "Select a range in the plot first."
        settings = (
            Setting(
                "kind",
                "As",
                "results",
                choices=tuple(Choice(n, title) for n, (title, _) in _EXPORTS.items()),
            ),
            Setting(
                "part",
                "Of",
                "all",
                choices=(
                    Choice("all", "All runs not hidden"),
                    Choice("run", "The run in the plot"),
                    Choice("range", "The selected range", unavailable=no_range),
                ),
            ),
        )

        def where(values: Values) -> None:
            kind, (title, suffix) = str(values["kind"]), _EXPORTS[str(values["kind"])]
            runs = [
                r
                for r in self.document.runs
                if (not r.info.hidden if values["part"] == "all" else r is scene.run)
            ]
            span = (
                scene.range_s
                if values["part"] == "range" and scene.range_s
                else (-math.inf, math.inf)
            )
            self.write(
                "Export",
                f"{title} (*{suffix})",
                kind + suffix,
                lambda path, job: export(session, Selection(runs, *span, job), path, kind, True),
            )

        ask_values(self.window, "Export", settings, where)

    def report(self) -> None:
        """Write the HTML report on all that is compared."""
        from cipherwatt.report.page import write_report

        view, battery = self.window.comparison(), self.memory.values("battery")
        sessions, results, bits = [self._session(), *view.others], view.results, view.bits
        self.write(
            "Report",
            "HTML (*.html)",
            "report.html",
            lambda path, job: write_report(
                path, sessions, results, job, bits=bits, battery=battery, overwrite=True
            ),
        )

    def save_chart(self) -> None:
        """Write the comparison's chart as a picture."""
        from cipherwatt.report.page import write_chart

        self._session()
        view = self.window.comparison()
        (kind, metric), results = view.choice, view.results
        self.write(
            "Save chart",
            "Pictures (*.png *.svg)",
            f"{kind}.png",
            lambda path, job: write_chart(path, kind, results, metric, True),
        )

    def compare_with(self) -> None:
        """Add another session's runs to the comparison."""
        view = self.window.show_comparison()
        ask_file(
            self.window,
            "Compare with",
            SESSIONS,
            lambda path: self.worker.start("Reading", lambda job: view.load(path), view.add),
        )

    def write(self, title: str, kinds: str, name: str, work: Callable[[Path, Job], object]) -> None:
        """Ask for a file, write it as a job, and say how that ended."""

        def begin(path: Path) -> None:
            self.worker.start(
                "Writing",
                partial(work, path),
                lambda _: self.notice.tell(f"Wrote {path}."),
                lambda error: self.notice.tell(f"{error} {path.name} was not written.", "problem"),
            )

        ask_file(self.window, title, kinds, begin, name)

    def _session(self) -> Session:
        if self.document.session is None or not self.document.runs:
            raise InputError("There is no run yet. Press Run, or open a session.")
        return self.document.session

    def _note_recent(self) -> None:
        session = self.document.session
        if session is not None and not unsaved.is_unsaved(session.path):
            paths = dict.fromkeys(map(str, (session.path, *self.recent())))
            self.memory.keep(recent=list(paths)[:_RECENT])


def _preview(path: Path) -> QPlainTextEdit:
    view = QPlainTextEdit(readOnly=True)
    view.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
    view.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
    view.setTabChangesFocus(True)
    try:
        view.setPlainText(text.preview(path))
    except CipherWattError:
        view.setPlainText("It is no text.")
    return view
