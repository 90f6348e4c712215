"""Charts of the runs side by side, and the recommendation."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox

from cipherwatt.analysis.comparison import leading_metric
from cipherwatt.analysis.effects import effects
from cipherwatt.analysis.labels import run_label
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.setting_table import SettingTable
from cipherwatt.analysis.studies import studies_of
from cipherwatt.gui.advice_panel import AdvicePanel
from cipherwatt.gui.chart_view import PIXELS_PER_INCH, ChartView
from cipherwatt.gui.document import Document
from cipherwatt.gui.pages import CHART, PictureFile
from cipherwatt.gui.widgets import ComboBox, ToolButton, column, frame, label, row, scrolled, tip
from cipherwatt.model.run import Run
from cipherwatt.report import comparison_charts
from cipherwatt.report.frame import Look
from cipherwatt.report.page import Report
from cipherwatt.report.study_chart import draw_study
from cipherwatt.storage.session import Session, open_session

_STUDY = "study"
_MOST_ROWS, _PAGE_ROWS = 60, 20
"""A row takes about 20 ms to draw, so a chart with more than the first number has pages."""


class CompareView(ChartView):
    """The document's runs, and those of any other sessions that were added."""

    picked = Signal()
    """A bar was clicked, and its run is now the document's chosen one."""
    picked_elsewhere = Signal(object)
    """The path of the other session whose run was clicked."""

    def __init__(self, document: Document) -> None:
        titles = [title for title, _ in comparison_charts.KINDS.values()]
        super().__init__(document, [*titles, "Published"])
        self.others: list[Session] = []
        self._other_results: list[RunResult] = []
        self.targets: list[tuple[Any, RunResult]] = []
        self.kinds.setProperty("role", "tight")
        self.metrics, self.across = ComboBox("Metric"), [ComboBox("Rows"), ComboBox("Columns")]
        self.metrics.setFixedWidth(150)
        self.parts = ComboBox("Runs in the chart")
        for box in (*self.across, self.parts):
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.advice, self.finding = AdvicePanel(), label(role="strong", wrap=True)
        self._finding_bar = frame(row(self.finding, margins=(12, 4, 10, 0)), "canvas")
        rows, columns = (label(text, "muted") for text in ("Rows", "Columns"))
        self._across_bar = frame(
            row(rows, self.across[0], columns, self.across[1], None, margins=(12, 4, 10, 0)),
            "canvas",
        )
        self._parts_bar = frame(row(self.parts, None, margins=(12, 4, 10, 0)), "canvas")
        self.canvas.mpl_connect("button_press_event", self._clicked)
        self.canvas.mpl_connect("motion_notify_event", self._hovered)
        self._tools = row(self.kinds, None, self.metrics, margins=(4, 0, 8, 0))
        bars = (self.advice, frame(self._tools, "canvas"), self._finding_bar, self._across_bar)
        self.setLayout(column(*bars, self._parts_bar, scrolled(column(self.canvas)), spacing=0))
        self.canvas.mpl_connect("resize_event", self._resized)
        for box in (self.metrics, self.parts, *self.across):
            box.activated.connect(self.redraw)

    def add_tool(self, glyph: str, text: str, action: QAction) -> None:
        """Offer a command beside the charts' tabs."""
        self._tools.addWidget(tool := ToolButton(glyph, text, action))
        tool.setMinimumWidth(tool.sizeHint().width())

    @property
    def results(self) -> list[RunResult]:
        """The results of all compared runs."""
        return self._document.compared + self._other_results

    @property
    def shown_runs(self) -> list[Run]:
        return [result.run for result in self.results]

    def picture_file(self) -> PictureFile:
        kind, metric, across = self.choice
        report = Report(self.results, metric, across=across)
        return PictureFile(f"{kind}.pdf", CHART, lambda path: report.write_chart(kind, path, True))

    @property
    def choice(self) -> tuple[str, str, list[str]]:
        """The kind of chart, its metric, and the two settings of a heat map."""
        kind = [*comparison_charts.KINDS, _STUDY][self.kinds.currentIndex()]
        across = [box.currentData() for box in self.across if box.count() and kind == "heat-map"]
        return kind, self.metrics.currentData() or "energy_j", across

    def load(self, path: Path) -> tuple[Session, list[RunResult]]:
        """Read another session, on any thread."""
        session = open_session(path)
        runs = [run for run in session.runs if not run.info.hidden]
        return session, list(map(self._document.analyse, runs))

    def add(self, loaded: tuple[Session, list[RunResult]]) -> None:
        """Add what `load` returned to the comparison."""
        self.others.append(loaded[0])
        self._other_results += loaded[1]
        self.redraw()

    def drop_others(self) -> None:
        """Go back to the document's runs alone."""
        others, self.others, self._other_results = self.others, [], []
        self.redraw()
        for session in others:
            session.close()

    def _draw(self, look: Look) -> None:
        results = self.results
        study = next((study for study in studies_of(results) if study.compared), None)
        self.kinds.setTabVisible(len(comparison_charts.KINDS), study is not None)
        self._offer(results)
        kind, metric, across = self.choice
        self.metrics.setEnabled(kind not in ("overlay", _STUDY))  # Their metric is fixed.
        self._across_bar.setVisible(bool(across))
        self.finding.setText(_finding(results, metric) if kind == "effects" else "")
        self._finding_bar.setVisible(bool(self.finding.text()))
        # A chart with a row for each run scrolls. The others take the room that there is.
        part = self._part(kind, sum(metric in result.stats for result in results))
        height_in = comparison_charts.height_in(kind, results, metric, across=across, part=part)
        is_long = height_in > comparison_charts.height_in("overlay", results, metric)
        self.canvas.setMinimumHeight(int(height_in * PIXELS_PER_INCH) - 60 if is_long else 200)
        self.targets, figure = [], self.canvas.figure
        if kind != _STUDY:
            self.targets = comparison_charts.draw(figure, kind, results, metric, look, across, part)
        elif study is not None:
            draw_study(study, figure, look)
        document = self._document
        self.advice.recommend(results, len(document.visible_results) - len(document.compared))

    def _part(self, kind: str, count: int) -> slice:
        """Offer the pages of a long chart, and return the rows of the chosen one."""
        is_paged = kind in comparison_charts.BY_ROWS and count > _MOST_ROWS
        self._parts_bar.setVisible(is_paged)
        if not is_paged:
            return slice(None)
        titles = {
            first: f"Runs {first + 1} to {min(first + _PAGE_ROWS, count)} of {count}"
            for first in range(0, count, _PAGE_ROWS)
        }
        chosen = self.parts.currentData()
        self.parts.fill(titles, chosen if chosen in titles else 0)
        first = int(self.parts.currentData())
        return slice(first, first + _PAGE_ROWS)

    def _offer(self, results: list[RunResult]) -> None:
        """List the metrics that the runs have, and the settings that they sweep."""
        names = [name for name in METRICS if any(name in result.stats for result in results)]
        titles = {name: METRICS[name].title for name in names or ["energy_j"]}
        self.metrics.offer(titles, leading_metric(results))
        table = SettingTable.of(result.run for result in results)
        swept = {name: table.title(name) for name in table.swept()}
        for index, box in enumerate(self.across):
            box.offer(swept if len(swept) > 1 else {}, [*swept, "", ""][index])
        first, second = self.across
        if first.count() and first.currentIndex() == second.currentIndex():
            other = first if self.sender() is second else second
            other.setCurrentIndex((other.currentIndex() + 1) % other.count())

    def _resized(self, event: Any) -> None:
        # The names under grouped bars are wrapped to the width.
        if self.choice[0] == "bars" and self._parts_bar.isHidden():
            self._due.start()

    def _under(self, event: Any) -> RunResult | None:
        return next((result for artist, result in self.targets if artist.contains(event)[0]), None)

    def _hovered(self, event: Any) -> None:
        shapes, result = Qt.CursorShape, self._under(event)
        self.canvas.setCursor(shapes.PointingHandCursor if result else shapes.ArrowCursor)
        self.canvas.setToolTip(tip(run_label(result.run)) if result else "")

    def _clicked(self, event: Any) -> None:
        if (result := self._under(event)) is None:
            return
        if owner := next((session for session in self.others if result.run in session.runs), None):
            self.picked_elsewhere.emit(owner.path)
        else:
            self._document.show(result.run.id)
            self.picked.emit()


def _finding(results: list[RunResult], metric: str) -> str:
    """Name the setting that matters most, and say whether the confidence intervals prove that."""
    found = effects(results, metric)
    if len(found) < 2:
        return ""
    first, second = (effect.difference.interval for effect in found[:2])
    one, other = (effect.subject for effect in found[:2])
    if first and second and first.low > second.high:
        return f"The {one} matters most, then the {other}."
    why = "the confidence intervals overlap" if first and second else "more transactions are needed"
    return f"The {one} seems to matter more than the {other}, but {why}."
