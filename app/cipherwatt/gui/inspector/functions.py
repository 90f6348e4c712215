"""The tab that shows where a virtual board's computing time and energy go."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QLineEdit

from cipherwatt.analysis import function_table as columns
from cipherwatt.analysis.functions import VIEWS, By, Change, breakdown, why_missing
from cipherwatt.analysis.table import Table
from cipherwatt.gui.commands.part import Shared
from cipherwatt.gui.inspector.cost_table import CostTable
from cipherwatt.gui.inspector.tab import Tab
from cipherwatt.gui.plot.view import TraceView
from cipherwatt.gui.widgets import ComboBox, column, frame, label, row, simulated_badge, tip
from cipherwatt.model.run import Run

_NO_RUN = "Run a setup on a virtual board to see its time and energy by function."


class _Content(NamedTuple):
    """Without a table, the text says why there is none."""

    text: str
    table: Table[Change] | None = None
    run: Run | None = None
    has_baseline: bool = False


def _content(run: Run | None, base: Run | None, name: str, by: By, compares: bool) -> _Content:
    if run is None:
        return _Content(_NO_RUN)
    if (own := breakdown(run)) is None:
        return _Content(f"This run has no profile by function. {why_missing(run)}")
    before = breakdown(base) if base and base.id != run.id else None
    shown = before if compares else None
    table = columns.function_table(own, by, shown)
    return _Content(columns.describe(own, shown, name), table, run, before is not None)


class FunctionsTab(Tab):
    """Follows the run in the plot, and compares it with the baseline."""

    def __init__(self, shared: Shared, plot: TraceView) -> None:
        super().__init__(shared, plot)
        self._asked: object = None
        self._shown = _Content(_NO_RUN)
        self.by = ComboBox("Rows")
        self.by.fill({by: f"By {by}" for by in VIEWS}, VIEWS[0])
        self.by.currentIndexChanged.connect(self.refresh_soon)
        self.filter = QLineEdit(placeholderText="Filter", clearButtonEnabled=True)
        self.filter.setAccessibleName("Filter by function or module")
        self.compares = QCheckBox("Change from baseline")
        self.compares.setChecked(True)
        self.compares.setToolTip(tip("Pin a run in the table to make it the baseline."))
        self.compares.toggled.connect(self.refresh_soon)
        self.table = CostTable()
        self.filter.textChanged.connect(self.table.set_filter)
        self.summary, self.empty = label(role="muted", wrap=True), label(_NO_RUN, "muted", True)
        self.empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.empty.setMargin(32)
        tools = row(self.by, self.filter, self.compares, simulated_badge(), grow=[self.filter])
        header = column(tools, self.summary, margins=(10, 8, 10, 6), spacing=6)
        self._body = frame(column(header, self.table, spacing=0, grow=[self.table]))
        self._body.hide()
        self.setLayout(column(self._body, self.empty))

    @property
    def shown_runs(self) -> Sequence[Run]:
        return [self._shown.run] if self._shown.run else []

    def refresh(self) -> None:
        document, run = self.document, self.plot.scene.run
        result = document.baseline_for(document.results.get(run.id)) if run else None
        base = result.run if result else None
        name = document.name(base) if base else ""
        asked = run, base, name, self.by.currentData(), self.compares.isChecked()
        # A recording run changes with each sample, but its profile only with a transaction.
        keys = [own and (own.id, len(own.transactions), own.info.status) for own in (run, base)]
        if (key := (document.openings, keys, asked[2:])) != self._asked:
            self._asked = key
            document.background.request(self, partial(_content, *asked), self._show)

    def _show(self, content: _Content) -> None:
        self._shown = content
        self._body.setVisible(content.table is not None)
        self.empty.setVisible(content.table is None)
        self.compares.setVisible(content.has_baseline)
        (self.summary if content.table else self.empty).setText(content.text)
        if content.table:
            self.table.fill(content.table)
        self.drawn.emit()
