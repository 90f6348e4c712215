"""Battery life for each run. The period and the battery can be changed without a new run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QSizePolicy

from cipherwatt.analysis.battery import best, life
from cipherwatt.analysis.battery.supply import Question, battery_settings
from cipherwatt.analysis.lives_table import lives_table
from cipherwatt.analysis.results import RunResult
from cipherwatt.gui.chart_view import ChartView, chart_file
from cipherwatt.gui.document import Document
from cipherwatt.gui.pages import ANALYSING, PictureFile
from cipherwatt.gui.product.draft import Draft
from cipherwatt.gui.product.forms import TableForm
from cipherwatt.gui.text_table import TextTable
from cipherwatt.gui.widgets import column, frame, label, row, scrolled
from cipherwatt.model.run import Run
from cipherwatt.report.kinds import BATTERY

_CHART_WIDTH, _SIDE_WIDTH, _SIDE_HEIGHT = 520, 300, 200
_EMPTY = "To see battery life, record a run with a meter, or run the plan battery-sensor."


@dataclass(frozen=True)
class _Content:
    """`kind` is that of a chart. Without one, `rows` has the table, its titles first."""

    question: Question
    lives: list[life.Life]
    headline: str
    basis: str
    notes: list[str]
    kind: str
    rows: list[list[str]]

    def paint(self, figure: Any, look: Any) -> None:
        """Draw its chart."""
        from cipherwatt.report import battery_charts  # matplotlib is slow to load.

        if battery_charts.has_chart(self.lives):
            battery_charts.PAINTERS[self.kind](self.lives, self.question, figure, look)


def _content(results: Sequence[RunResult], question: Question, kind: str) -> _Content:
    found = life.lives(results, question)
    lives = sorted(found, key=lambda lifetime: -(lifetime.life_s or 0.0))
    crossovers = best.crossovers_text(best.best_ranges([lifetime.device for lifetime in found]))
    notes, rows = [crossovers, *life.grouped_warnings(lives)], []
    if not kind:
        table = lives_table(lives, detailed=True)
        notes, rows = [*notes, *table.notes], table.texts()
    return _Content(question, lives, best.headline(lives), best.basis(lives), notes, kind, rows)


class BatteryView(ChartView):
    """The result and its chart, beside the form for the battery and the period."""

    def __init__(self, document: Document, draft: Draft) -> None:
        super().__init__(document, [*BATTERY.values(), "Table"])
        self._draft = draft
        self.lives: list[life.Life] = []
        self.form = TableForm(draft, "battery", battery_settings)
        self.headline, self.notes = label(role="strong", wrap=True), label("", "muted", wrap=True)
        self.basis, self.listing = label(wrap=True), TextTable("Battery lives")
        self.canvas.setMinimumSize(_CHART_WIDTH, 220)
        self.canvas.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._side = scrolled(column(self.form, self.notes, None, margins=12, spacing=12))
        header = frame(
            column(self.headline, self.basis, margins=(12, 8, 12, 8), spacing=2), "header"
        )
        tabs = frame(row(self.kinds, None, margins=(4, 0, 10, 0)), "canvas")
        bodies = self.canvas, self.listing
        answer = column(header, tabs, *bodies, spacing=0, grow=bodies)
        self._halves = row(answer, self._side, spacing=0, grow=[answer])
        self.setLayout(column(page := scrolled(self._halves)))
        page.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)
        self.listing.hide()
        draft.changed.connect(self.redraw)

    @property
    def shown_runs(self) -> list[Run]:
        return [lifetime.device.result.run for lifetime in self.lives]

    @property
    def _kind(self) -> str:
        return [*BATTERY, ""][self.kinds.currentIndex()]

    def picture_file(self) -> PictureFile:
        if not self._kind:
            return super().picture_file()
        return chart_file(self._kind, results=self._document.compared, product=self._draft.applied)

    def _work(self) -> Callable[[], _Content]:
        question = self._draft.applied.question()
        return partial(_content, self._document.compared, question, self._kind)

    def _show(self, content: _Content) -> None:
        self.lives = content.lives
        self.headline.setText(
            content.headline or (_EMPTY if self._document.is_settled else ANALYSING)
        )
        self.basis.setText(content.basis)
        self.basis.setVisible(bool(content.basis))
        self.notes.setText("\n\n".join(filter(None, content.notes)))
        self.canvas.setVisible(bool(content.kind))
        self.listing.setVisible(not content.kind)
        self.canvas.show_chart(content.paint if content.kind else None)
        if not content.kind:
            self.listing.fill(content.rows[0], content.rows[1:])

    def _clear(self) -> None:
        self._show(_content((), self._draft.applied.question(), self._kind))
        super()._clear()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """On a small screen the form goes below the chart."""
        is_narrow, directions = self.width() < _CHART_WIDTH + _SIDE_WIDTH + 20, QBoxLayout.Direction
        self._halves.setDirection(directions.TopToBottom if is_narrow else directions.LeftToRight)
        self._side.setMinimumSize(_SIDE_WIDTH, _SIDE_HEIGHT)
        self._side.setMaximumWidth(self.width() if is_narrow else _SIDE_WIDTH)
