"""The menu in which users choose the table's columns."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QWidget

from cipherwatt.analysis import run_columns as columns
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.run_columns import RunColumn
from cipherwatt.gui.memory import Memory
from cipherwatt.gui.widgets import literal

_ALWAYS = (columns.SOURCE, columns.TIME, columns.ENERGY)
_METRIC_TITLES = {metric.title for metric in METRICS.values()}


class ColumnMenu(QMenu):
    """Choices are remembered by title, so they also hold for other sessions."""

    changed = Signal()

    def __init__(self, parent: QWidget, memory: Memory) -> None:
        super().__init__(parent)
        self._memory, self._chosen = memory, memory.values("table_columns")
        self.offered: Sequence[RunColumn] = ()
        self._settings, self._others = QMenu("Settings", self), QMenu("Other columns", self)
        self.aboutToShow.connect(self._fill)

    def shows(self, column: RunColumn) -> bool:
        """Whether a column is in the table. Further metrics are not, until they are ticked."""
        return column in _ALWAYS or bool(self._chosen.get(column.title, not _is_metric(column)))

    def _fill(self) -> None:
        for menu in (self, self._settings, self._others):
            menu.clear()
        for column in self.offered:
            if column in _ALWAYS:
                continue
            if _is_metric(column):
                menu = self
            elif column.groups and column is not columns.SECURITY:
                menu = self._settings
            else:
                menu = self._others
            action = menu.addAction(literal(column.title))
            action.setCheckable(True)
            action.setChecked(self.shows(column))
            action.toggled.connect(partial(self._choose, column.title))
        self.addSeparator()
        for menu in (self._settings, self._others):
            self.addMenu(menu).setEnabled(not menu.isEmpty())
        self.addAction("Reset columns").triggered.connect(self._reset)

    def _choose(self, title: str, is_shown: bool) -> None:
        self._chosen[title] = is_shown
        self._keep()

    def _reset(self) -> None:
        self._chosen.clear()
        self._keep()

    def _keep(self) -> None:
        self._memory.keep(table_columns=self._chosen)
        self.changed.emit()


def _is_metric(column: RunColumn) -> bool:
    return column.title in _METRIC_TITLES and not column.groups
