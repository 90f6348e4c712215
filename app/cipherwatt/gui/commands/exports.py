"""The commands that write something other than the session: tables, reports and pictures."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtGui import QImage, QImageWriter
from PySide6.QtWidgets import QApplication, QWidget

from cipherwatt.gui.commands.part import Part
from cipherwatt.gui.dialogs.basic import ask_file, ask_values
from cipherwatt.gui.form import Form, fixed
from cipherwatt.model.job import Job
from cipherwatt.model.settings import Choice, Setting, Values
from cipherwatt.storage.exporting import Selection, export
from cipherwatt.storage.files import replacing

_EXPORTS = {
    "results": ("Results per transaction (CSV)", ".csv"),
    "samples": ("Samples (CSV)", ".csv"),
    "session": ("A smaller session (HDF5)", ".h5"),
    "json": ("Results (JSON)", ".json"),
}


class ExportCommands(Part):
    """Each asks for a file, and writes it as a job."""

    def export(self) -> None:
        """Ask what to export, and where to."""
        session, scene = self._session(), self.window.trace_view.scene
        no_range = "" if scene.range_s else "Select a range in the plot first."
        settings = (
            Setting(
                "kind",
                "Format",
                "results",
                choices=tuple(Choice(n, title) for n, (title, _) in _EXPORTS.items()),
            ),
            Setting(
                "part",
                "Part",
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
            self._write(
                "Export",
                f"{title} (*{suffix})",
                kind + suffix,
                lambda path, job: export(session, Selection(runs, *span, job), path, kind, True),
            )

        ask_values(self.window, "Export", Form(fixed(settings)), "Export…", where)

    def report(self) -> None:
        """Write the HTML report on all that is compared."""
        from cipherwatt.report.page import write_report

        view, battery = self.window.comparison(), self.memory.values("battery")
        sessions, results, bits = [self._session(), *view.others], view.results, view.bits
        self._write(
            "Report",
            "HTML (*.html)",
            "report.html",
            lambda path, job: write_report(
                path, sessions, results, job, bits=bits, battery=battery, overwrite=True
            ),
        )

    def copy_picture(self) -> None:
        """Put the plot or the chart on the clipboard, whichever is in view."""
        QApplication.clipboard().setImage(self._picture())
        self.notice.tell("Copied the picture.")

    def save_picture(self) -> None:
        """Write the plot or the chart, whichever is in view."""
        if self.window.is_comparing:
            self._save_chart()
            return
        picture = self._picture()

        def write(path: Path, job: Job) -> None:
            with replacing(path, overwrite=True) as draft:
                if not QImageWriter(str(draft), b"png").write(picture):
                    raise OSError("the picture could not be written")

        self._write("Save picture", "PNG (*.png)", "trace.png", write)

    def _picture(self) -> QImage:
        """The plot comes with the figures below it, whose caption says if they are simulated."""
        self._session()
        if self.window.is_comparing:
            chart: QWidget = self.window.comparison().canvas
            return chart.grab().toImage()
        view = self.window.trace_view
        return view.grab(view.rect().adjusted(0, view.canvas.y(), 0, 0)).toImage()

    def _save_chart(self) -> None:
        from cipherwatt.report.page import write_chart

        self._session()
        view = self.window.comparison()
        (kind, metric), results = view.choice, view.results
        self._write(
            "Save picture",
            "Pictures (*.png *.svg)",
            f"{kind}.png",
            lambda path, job: write_chart(path, kind, results, metric, True),
        )

    def _write(
        self, title: str, kinds: str, name: str, work: Callable[[Path, Job], object]
    ) -> None:
        """Ask for a file, write it as a job, and say how that ended."""

        def begin(path: Path) -> None:
            self.worker.start(
                "Writing",
                partial(work, path),
                lambda _: self.notice.tell(f"Wrote {path}."),
                lambda error: self.notice.tell(f"{error} {path.name} was not written.", "problem"),
            )

        ask_file(self.window, title, kinds, begin, name)
