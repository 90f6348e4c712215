"""Battery life for each run. The period and the battery can be changed without a new run."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QSizePolicy

from cipherwatt.analysis.battery import best, life
from cipherwatt.analysis.battery.supply import battery_settings
from cipherwatt.analysis.lives_table import lives_table
from cipherwatt.analysis.table import Table
from cipherwatt.gui.chart_view import ChartView
from cipherwatt.gui.dialogs.basic import Listing
from cipherwatt.gui.document import Document
from cipherwatt.gui.pages import CHART, PictureFile
from cipherwatt.gui.product.draft import Draft
from cipherwatt.gui.product.forms import TableForm
from cipherwatt.gui.widgets import column, frame, label, row, scrolled
from cipherwatt.model.run import Run
from cipherwatt.report.battery_charts import KINDS, has_chart
from cipherwatt.report.frame import Look
from cipherwatt.report.page import Report

_CHART_WIDTH, _SIDE_WIDTH, _SIDE_HEIGHT = 520, 300, 200
_MOST_ROWS = 50
_EMPTY = "To see battery life, record a run with a meter, or run the plan battery-sensor."


class BatteryView(ChartView):
    """The result and its chart, beside the form for the battery and the period."""

    def __init__(self, document: Document, draft: Draft) -> None:
        super().__init__(document, [*(title for title, _ in KINDS.values()), "Table"])
        self._draft = draft
        self.lives: list[life.Life] = []
        self.form = TableForm(draft, "battery", battery_settings)
        self.headline, self.notes = label(role="strong", wrap=True), label("", "muted", wrap=True)
        self.basis, self.listing = label(wrap=True), Listing()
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
        self.canvas.mpl_connect("resize_event", lambda _: self._due.start())  # The legend must fit.
        draft.changed.connect(self.redraw)

    @property
    def shown_runs(self) -> list[Run]:
        return [lifetime.device.result.run for lifetime in self.lives]

    def picture_file(self) -> PictureFile:
        if (index := self.kinds.currentIndex()) >= len(KINDS):
            return super().picture_file()
        report = Report(self._document.compared, product=self._draft.applied)
        kind = list(KINDS)[index]
        return PictureFile(f"{kind}.pdf", CHART, lambda path: report.write_chart(kind, path, True))

    def _draw(self, look: Look) -> None:
        question = self._draft.applied.question()
        lives = life.lives(self._document.compared, question)
        self.lives = sorted(lives, key=lambda lifetime: -(lifetime.life_s or 0.0))
        crossovers = best.crossovers_text(best.best_ranges([lifetime.device for lifetime in lives]))
        self.headline.setText(best.headline(self.lives) or _EMPTY)
        self.basis.setText(best.basis(self.lives))
        self.basis.setVisible(bool(self.basis.text()))
        notes = [crossovers, *life.grouped_warnings(self.lives)]
        painters = [paint for _, paint in KINDS.values()]
        is_chart = self.kinds.currentIndex() < len(painters)
        self.canvas.setVisible(is_chart)
        self.listing.setVisible(not is_chart)
        if not is_chart:
            self._list(table := lives_table(self.lives, detailed=True))
            notes += table.notes
        elif has_chart(self.lives):
            painters[self.kinds.currentIndex()](self.lives, question, self.canvas.figure, look)
        self.notes.setText("\n\n".join(filter(None, notes)))

    def resizeEvent(self, event: QResizeEvent) -> None:
        """On a small screen the form goes below the chart."""
        is_narrow, directions = self.width() < _CHART_WIDTH + _SIDE_WIDTH + 20, QBoxLayout.Direction
        self._halves.setDirection(directions.TopToBottom if is_narrow else directions.LeftToRight)
        self._side.setMinimumSize(_SIDE_WIDTH, _SIDE_HEIGHT)
        self._side.setMaximumWidth(self.width() if is_narrow else _SIDE_WIDTH)

    def _list(self, table: Table[life.Life]) -> None:
        titles, *rows = table.texts()
        head = [label(title, "muted") for title in titles]
        self.listing.fill([head, *([label(text) for text in texts] for texts in rows[:_MOST_ROWS])])
        self.listing.setViewportMargins(12, 12, 12, 12)
