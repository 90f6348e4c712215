"""Charts of the runs side by side, and the recommendation."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QAction, QMouseEvent
from PySide6.QtWidgets import QComboBox

from cipherwatt.analysis.labels import run_label
from cipherwatt.analysis.results import RunResult
from cipherwatt.gui.advice_panel import AdvicePanel
from cipherwatt.gui.chart_canvas import PIXELS_PER_INCH
from cipherwatt.gui.chart_view import ChartView, chart_file
from cipherwatt.gui.compare_content import Layout, Offers, layout_for, offers_for
from cipherwatt.gui.document import Document
from cipherwatt.gui.pages import ANALYSING, PictureFile
from cipherwatt.gui.widgets import ComboBox, ToolButton, column, frame, label, row, scrolled, tip
from cipherwatt.model.run import Run
from cipherwatt.report.kinds import COMPARISONS, STUDY
from cipherwatt.storage.session import Session, open_session


class CompareView(ChartView):
    """The document's runs, and those of any other sessions that were added."""

    picked = Signal()
    """A bar was clicked, and its run is now the document's chosen one."""
    picked_elsewhere = Signal(object)
    """The path of the other session whose run was clicked."""

    def __init__(self, document: Document) -> None:
        super().__init__(document, [*COMPARISONS.values(), "Published"])
        self.kinds.setTabVisible(len(COMPARISONS), False)
        self.others: list[Session] = []
        self._other_results: list[RunResult] = []
        self.kinds.setProperty("role", "tight")
        self.metrics, self.across = ComboBox("Metric"), [ComboBox("Rows"), ComboBox("Columns")]
        self.metrics.setFixedWidth(150)
        self.parts = ComboBox("Runs in the chart")
        for box in (*self.across, self.parts):
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.advice, self.finding = (
            AdvicePanel(document.background),
            label(role="strong", wrap=True),
        )
        self._finding_bar = frame(row(self.finding, margins=(12, 4, 10, 0)), "canvas")
        rows, columns = (label(text, "muted") for text in ("Rows", "Columns"))
        self._across_bar = frame(
            row(rows, self.across[0], columns, self.across[1], None, margins=(12, 4, 10, 0)),
            "canvas",
        )
        self._parts_bar = frame(row(self.parts, None, margins=(12, 4, 10, 0)), "canvas")
        for bar in (self._finding_bar, self._across_bar, self._parts_bar):
            bar.hide()
        self.canvas.setMouseTracking(True)
        self.canvas.installEventFilter(self)
        self._tools = row(self.kinds, None, self.metrics, margins=(4, 0, 8, 0))
        bars = (self.advice, frame(self._tools, "canvas"), self._finding_bar, self._across_bar)
        chart = scrolled(column(self.canvas))
        self.setLayout(column(*bars, self._parts_bar, chart, spacing=0, grow=[chart]))
        for box, other in (self.across, self.across[::-1]):
            box.activated.connect(lambda _, moved=other: self._keep_apart(moved))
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
        return chart_file(kind, results=self.results, metric=metric, across=across)

    @property
    def choice(self) -> tuple[str, str, list[str]]:
        """The kind of chart, its metric, and the two settings of a heat map."""
        kind = [*COMPARISONS, STUDY][self.kinds.currentIndex()]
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
        self.canvas.show_chart(None)
        self._document.background.forget(self, self.kinds, self.canvas)
        self.redraw()
        for session in others:
            session.close()

    def redraw(self) -> None:
        if self.isVisible():
            document = self._document
            filtered_out = len(document.visible_results) - len(document.compared)
            if self.results or document.is_settled:
                self.advice.recommend(self.results, filtered_out)
            else:
                self.advice.tell(ANALYSING)
        super().redraw()

    def _clear(self) -> None:
        self.advice.tell("")
        self._lay_out(Layout("", {}, None, None))

    def _work(self) -> Callable[[], Offers]:
        return partial(offers_for, self.results)

    def _show(self, offers: Offers) -> None:
        """Update the choices, and then ask for the chart that is chosen among them."""
        self.kinds.setTabVisible(len(COMPARISONS), offers.has_study)
        self.metrics.offer(offers.metrics, offers.usual_metric)
        for index, box in enumerate(self.across):
            box.offer(offers.swept if len(offers.swept) > 1 else {}, [*offers.swept, "", ""][index])
        self._keep_apart(self.across[1])
        kind, metric, across = self.choice
        self.metrics.setEnabled(kind not in ("overlay", STUDY))  # Their metric is fixed.
        self._across_bar.setVisible(bool(across))
        work = partial(layout_for, self.results, kind, metric, across, self.parts.currentData())
        self._document.background.request(self.kinds, work, self._lay_out)

    def _lay_out(self, layout: Layout) -> None:
        self.finding.setText(layout.finding)
        self._finding_bar.setVisible(bool(layout.finding))
        self.parts.offer(layout.pages, 0)
        self._parts_bar.setVisible(bool(layout.pages))
        height_in = layout.height_in
        self.canvas.setMinimumHeight(int(height_in * PIXELS_PER_INCH) - 60 if height_in else 230)
        self.canvas.show_chart(layout.paint)

    def _keep_apart(self, moved: ComboBox) -> None:
        first, second = self.across
        if first.count() and first.currentIndex() == second.currentIndex():
            moved.setCurrentIndex((moved.currentIndex() + 1) % moved.count())

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QMouseEvent):
            shapes, result = Qt.CursorShape, self.canvas.result_at(event.position())
            self.canvas.setCursor(shapes.PointingHandCursor if result else shapes.ArrowCursor)
            self.canvas.setToolTip(tip(run_label(result.run)) if result else "")
            if result and event.type() == QEvent.Type.MouseButtonPress:
                self._pick(result.run)
        return False

    def _pick(self, run: Run) -> None:
        if owner := next((session for session in self.others if run in session.runs), None):
            self.picked_elsewhere.emit(owner.path)
        else:
            self._document.show(run.id)
            self.picked.emit()
