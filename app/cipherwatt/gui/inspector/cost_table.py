"""A sortable, filterable table of functions or modules, with a bar for each one's share."""

from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QResizeEvent
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem, QTreeView

from cipherwatt.analysis.function_table import ENERGY, SHARE, TIME_CHANGE
from cipherwatt.analysis.functions import Change
from cipherwatt.analysis.table import Cell, Column, Table
from cipherwatt.gui import theme
from cipherwatt.gui.table.model import Index
from cipherwatt.gui.widgets import tip

_ROLES, _ALIGN = Qt.ItemDataRole, Qt.AlignmentFlag
_SIDES = {"left": _ALIGN.AlignLeft, "right": _ALIGN.AlignRight}
_PADDING_PX, _BAR_PX, _LEAST_NAME_PX = 18, 72, 150
_IN_VIEW = 5
"""These first columns fit the panel. The others are reached by scrolling."""


class _Model(QAbstractTableModel):
    def __init__(self, parent: QTreeView) -> None:
        super().__init__(parent)
        self.columns: list[Column[Change]] = []
        self.lines: list[list[Cell]] = []
        self.arrows: dict[int, str] = {}

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.lines)

    def columnCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return len(self.columns)

    def data(self, index: Index, role: int = _ROLES.DisplayRole) -> Any:
        cell = self.lines[index.row()][index.column()]
        if role == _ROLES.ForegroundRole:
            return QColor(getattr(theme.current(), cell.tone))
        if role == _ROLES.UserRole:
            return cell.key if self.columns[index.column()].title == SHARE else None
        return self._datum(role, index.column(), cell.text, cell.help)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if section >= len(self.columns):
            return None
        column = self.columns[section]
        return self._datum(role, section, column.title + self.arrows.get(section, ""), column.help)

    def _datum(self, role: int, place: int, text: str, help: str) -> Any:
        if role == _ROLES.TextAlignmentRole:
            return (_SIDES[self.columns[place].align] | _ALIGN.AlignVCenter).value
        if role == _ROLES.ToolTipRole:
            return tip(help) or None
        return text if role == _ROLES.DisplayRole else None


class _Bars(QStyledItemDelegate):
    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return super().sizeHint(option, index) + QSize(0, 6)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        if share := index.data(_ROLES.UserRole):
            bar = option.rect.adjusted(6, 3, 0, -3)
            bar.setWidth(round(bar.width() * share))
            painter.fillRect(bar, theme.tint(theme.current().accent, 0.4))


class CostTable(QTreeView):
    """The order and the filter last from one table to the next."""

    def __init__(self) -> None:
        super().__init__(rootIsDecorated=False, uniformRowHeights=True)
        self.setAccessibleName("Time and energy by function")
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setItemDelegate(_Bars(self))
        self.content = _Model(self)
        self.setModel(self.content)
        self._lines: list[tuple[str, list[Cell]]] = []
        self._words: list[str] = []
        self._order = ENERGY.title, True
        header = self.header()
        header.setStretchLastSection(False)
        header.setSectionsClickable(True)
        header.sectionClicked.connect(self.sort_by)

    def fill(self, table: Table[Change]) -> None:
        """Replace the content."""
        columns = sorted(table.columns, key=lambda column: column.title == TIME_CHANGE)
        self._lines = [
            (f"{row.cost.name} {row.cost.module}".lower(), [own.cell(row) for own in columns])
            for row in table.rows
        ]
        self._arrange(columns)
        advance = self.fontMetrics().horizontalAdvance
        for place, column in enumerate(columns):
            longest = sorted((cells[place].text for _, cells in self._lines), key=len)[-3:]
            width = max([advance(f"{column.title} ↓"), *map(advance, longest)])
            least = _BAR_PX if column.title == SHARE else 0
            self.setColumnWidth(place, max(width + _PADDING_PX, least))
        self._fit_names()

    def set_filter(self, text: str) -> None:
        """List only the rows whose name or module has every word."""
        self._words = text.lower().split()
        self._arrange(self.content.columns)

    def sort_by(self, place: int) -> None:
        """Sort by a column, or reverse its order. Numbers start with the highest."""
        column, (title, falling) = self.content.columns[place], self._order
        self._order = column.title, not falling if column.title == title else column.align != "left"
        self._arrange(self.content.columns)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_names()

    def _fit_names(self) -> None:
        others = sum(self.columnWidth(place) for place in range(1, _IN_VIEW))
        self.setColumnWidth(0, max(self.viewport().width() - others, _LEAST_NAME_PX))

    def _arrange(self, columns: list[Column[Change]]) -> None:
        places = {column.title: place for place, column in enumerate(columns)}
        title, falling = self._order if self._order[0] in places else (ENERGY.title, True)
        place = places.get(title, 0)
        lines = [cells for text, cells in self._lines if all(word in text for word in self._words)]
        lines.sort(key=lambda cells: cells[place].key or _least(columns[place]), reverse=falling)
        self.content.beginResetModel()
        self.content.columns, self.content.lines = columns, lines
        self.content.arrows = {place: " ↓" if falling else " ↑"}
        self.content.endResetModel()


def _least(column: Column[Change]) -> Any:
    return "" if column.align == "left" else 0.0
