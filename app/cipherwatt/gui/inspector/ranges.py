"""The run's kept ranges, each with its figures."""

from functools import partial

from PySide6.QtCore import QEvent, QSignalBlocker, Qt
from PySide6.QtGui import QAction, QColor, QKeyEvent
from PySide6.QtWidgets import QApplication

from cipherwatt.analysis.kept_ranges import Measured, range_rows, range_table
from cipherwatt.analysis.table import Table
from cipherwatt.exporting.table_formats import as_csv
from cipherwatt.gui import theme
from cipherwatt.gui.commands.part import Shared
from cipherwatt.gui.inspector.tab import Tab
from cipherwatt.gui.plot.view import TraceView
from cipherwatt.gui.text_table import TextTable
from cipherwatt.gui.widgets import button, column, label, row, tip
from cipherwatt.model.run import Run

_EMPTY = (
    "This run has no kept ranges. Hold Shift and drag across the plot, then press Keep range "
    "(Ctrl+Shift+A). Each range is listed here with its figures, and is stored in the session."
)
_WIDEST_NAME_PX, _MOST_NOTES = 130, 8


class _List(TextTable):
    """Here, Del and F2 are for the range. Elsewhere they are for the run."""

    def __init__(self, rename: QAction, remove: QAction) -> None:
        super().__init__("Kept ranges")
        self._keys = {Qt.Key.Key_F2.value: rename, Qt.Key.Key_Delete.value: remove}
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.addActions([rename, remove])
        self.doubleClicked.connect(lambda: rename.trigger())

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.key() in self._keys:
            if event.type() == QEvent.Type.KeyPress and not event.isAutoRepeat():
                self._keys[event.key()].trigger()
            event.accept()
            return True
        return super().event(event)


class RangesTab(Tab):
    """The selected row is the range that is selected in the plot."""

    def __init__(self, shared: Shared, plot: TraceView) -> None:
        super().__init__(shared, plot)
        tools, self._asked = plot.ranges, object()
        self.list, self.note = _List(tools.rename, tools.remove), label(role="muted", wrap=True)
        self.rename = button("Rename…", tools.rename.trigger)
        self.remove = button("Remove", tools.remove.trigger)
        self.copy = button("Copy table", self._copy, help="For a spreadsheet, in SI units.")
        buttons = row(self.rename, self.remove, None, self.copy)
        above, below = column(buttons, margins=(10, 8, 10, 0)), column(self.note, margins=10)
        self.setLayout(column(above, self.list, below, grow=[self.list]))
        self.list.itemSelectionChanged.connect(self._picked)

    def refresh(self) -> None:
        run, ranges = self.plot.scene.run, self.plot.scene.kept_ranges
        if (asked := (run and run.trace, ranges, theme.current().name)) != self._asked:
            self._asked = asked
            self.document.background.request(self, partial(_table, run), self._show)
        self.copy.setEnabled(bool(ranges))
        self._follow_selection()

    def _show(self, table: Table[Measured]) -> None:
        titles, *texts = table.texts()
        with QSignalBlocker(self.list):
            self.list.fill(titles, texts)
        self.list.hideColumn(1)  # The plot shows the start, and the figures need the room.
        self.list.setHeaderHidden(not table.rows)
        self.list.setColumnWidth(0, min(self.list.columnWidth(0), _WIDEST_NAME_PX))
        for index, measured in enumerate(table.rows):
            name, item = table.columns[0].cell(measured), self.list.topLevelItem(index)
            assert item is not None
            item.setForeground(0, QColor(getattr(theme.current(), name.tone)))
            item.setToolTip(0, tip(name.text))
        notes = [*table.notes[:_MOST_NOTES], "…"][: len(table.notes)]
        self.note.setText(" ".join(notes) if table.rows else _EMPTY)
        self._follow_selection()

    def _follow_selection(self) -> None:
        index = self.plot.scene.kept_index
        with QSignalBlocker(self.list):
            if index is None or (item := self.list.topLevelItem(index)) is None:
                self.list.clearSelection()
            elif not item.isSelected():
                self.list.setCurrentItem(item)
        self.rename.setEnabled(index is not None)
        self.remove.setEnabled(index is not None)

    def _picked(self) -> None:
        scene, chosen = self.plot.scene, self.list.selectedIndexes()
        scene.select_range(chosen[0].row() if chosen else None)
        if scene.range_s:
            scene.reveal(*scene.range_s)
        self.plot.redraw()

    def _copy(self) -> None:
        if (run := self.plot.scene.run) and (rows := range_rows(run)):
            QApplication.clipboard().setText(as_csv(rows, "\t"))

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self.refresh_soon()


def _table(run: Run | None) -> Table[Measured]:
    return range_table(run) if run else Table([], [])
