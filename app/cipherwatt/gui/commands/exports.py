"""The commands that write something other than the session: tables, reports and pictures."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QApplication

from cipherwatt.analysis.labels import counted, without_follow_ups
from cipherwatt.analysis.setting_table import SettingTable
from cipherwatt.bench.plans.isolation import next_runs
from cipherwatt.exporting.exporter import export
from cipherwatt.exporting.selection import Selection
from cipherwatt.exporting.table_formats import SUMMARIES
from cipherwatt.gui.commands.part import Part, Shared
from cipherwatt.gui.commands.view import ViewCommands
from cipherwatt.gui.dialogs.basic import ask_file, ask_values
from cipherwatt.gui.form import Form, plain
from cipherwatt.gui.pages import Pages
from cipherwatt.gui.product.draft import Draft
from cipherwatt.model.errors import InputError
from cipherwatt.model.job import Job
from cipherwatt.model.settings import Choice, Setting, Values

_TABLES = {".tex": "LaTeX", ".md": "Markdown", ".csv": "CSV"}
_EXPORTS = {
    **{end: (f"Summary table ({name})", end) for end, name in _TABLES.items()},
    "results": ("Results per transaction (CSV)", ".csv"),
    "samples": ("Samples (CSV)", ".csv"),
    "session": ("Session file (HDF5)", ".h5"),
    "json": ("Results (JSON)", ".json"),
    "capture": ("Capture for Wireshark (pcapng)", ".pcapng"),
    "profile": ("Flame graph for speedscope or Perfetto (JSON)", ".json"),
}


class ExportCommands(Part):
    """Each asks for a file, and writes it as a job."""

    def __init__(self, shared: Shared, pages: Pages, view: ViewCommands, draft: Draft) -> None:
        super().__init__(shared)
        self._draft = draft
        self._pages, self._trace, self._compare = pages, view.trace, view.compare
        self.copy_cells = partial(self.copy_table, ".tsv")
        self.copy_markdown = partial(self.copy_table, ".md")
        self.copy_latex = partial(self.copy_table, ".tex")

    def export(self) -> None:
        """Ask what to export, and where to."""
        session, scene = self._session(), self._trace.view.scene
        no_range = "" if scene.range_s else "Select a range in the plot first."
        formats = tuple(Choice(name, title) for name, (title, _) in _EXPORTS.items())
        parts = (
            Choice("all", "All runs in the table"),
            Choice("run", "The run in the plot"),
            Choice("view", "The visible part of the plot"),
            Choice("range", "The selected range", unavailable=no_range),
        )
        listed = [run for run in self.document.runs if not run.info.hidden]
        listed = [run for run in listed if run.id not in self.document.filtered_ids]
        table = SettingTable.of(without_follow_ups(listed))
        varied = [Choice(name, table.heading(name)) for name in table.varying()]

        def settings(chosen: Values) -> Iterator[Setting]:
            yield Setting("kind", "Format", ".csv", choices=formats)
            yield Setting("part", "Data", "all", choices=parts)
            if chosen.get("kind") == ".tex" and chosen.get("part", "all") == "all" and varied[1:]:
                yield Setting("rows", "Rows", "", choices=(Choice("", "One per run"), *varied))
                if chosen.get("rows"):
                    rest = tuple(choice for choice in varied if choice.value != chosen["rows"])
                    swept = table.swept([str(chosen["rows"])])[1:] or [str(rest[0].value)]
                    yield Setting("columns", "Columns", swept[0], choices=rest)

        def where(values: Values) -> None:
            kind, (title, suffix) = str(values["kind"]), _EXPORTS[str(values["kind"])]
            kind = "summary" if kind in _TABLES else kind
            if values["part"] == "all":
                runs = listed
            else:
                runs = [run for run in self.document.runs if run.id == self.document.shown_id]
            spans = {"range": scene.range_s, "view": (scene.start_s, scene.end_s)}
            span = spans.get(str(values["part"])) or (-math.inf, math.inf)
            across = [str(values["rows"]), str(values["columns"])] if values.get("rows") else []

            def write(path: Path, job: Job) -> None:
                export(session, Selection(runs, *span, job), path, kind, True, across)

            self._write("Export", f"{title} (*{suffix})", kind + suffix, write)

        ask_values(self.owner, "Export", Form(plain(settings)), "Export…", where)

    def report(self) -> None:
        """Write the HTML report on all that is compared."""
        from cipherwatt.report.page import Report

        view, product, sweep_id = self._compare.view, self._draft.reported, self._draft.sweep_id
        sessions, results = [self._session(), *view.others], view.results
        bits = int(product.target("security_bits")) or view.advice.bits
        report = Report(results, "", bits, view.advice.quantum_safe, product, sweep_id=sweep_id)

        def write(path: Path, job: Job) -> None:
            report.write_page(path, sessions, next_runs(self.catalog, results), job, overwrite=True)

        self._write("Report", "HTML (*.html)", "report.html", write)

    def copy_table(self, suffix: str) -> None:
        """Put the summary of the compared runs on the clipboard, in one of `SUMMARIES`."""
        self._session()
        made = self._compare.made
        if not (results := made.results if made else self.document.compared):
            raise InputError("The table has no run to copy.", "Clear its filter.", code="no-run")
        QApplication.clipboard().setText(SUMMARIES[suffix](results))
        kind = _TABLES.get(suffix, "spreadsheet cells")
        self.notice.tell(f"Copied {counted(len(results), 'run')} as {kind}.")

    def copy_picture(self) -> None:
        """Put the plot or the chart on the clipboard, whichever is in view."""
        self._session()
        QApplication.clipboard().setImage(self._pages.view.picture())
        self.notice.tell("Copied the picture.")

    def save_picture(self) -> None:
        """Write the plot or the chart, whichever is in view."""
        self._session()
        file = self._pages.view.picture_file()
        self._write("Save picture", file.kinds, file.name, lambda path, job: file.write(path))

    def _write(
        self, title: str, kinds: str, name: str, work: Callable[[Path, Job], object]
    ) -> None:
        """Ask for a file, write it as a job, and say how that ended."""

        def begin(path: Path) -> None:
            self.worker.start(
                "Writing",
                partial(work, path),
                lambda _: self.notice.tell(f"Saved {path}."),
                lambda error: self.notice.tell(f"{error} {path.name} was not saved.", "problem"),
            )

        ask_file(self.owner, title, kinds, begin, name)
