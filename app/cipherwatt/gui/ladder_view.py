"""A ladder diagram: a table whose first column draws each message as an arrow."""

import math

from PySide6.QtCore import QEvent, QModelIndex, QPersistentModelIndex, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPen, QResizeEvent
from PySide6.QtWidgets import (
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableWidget,
    QTableWidgetItem,
)

from cipherwatt.analysis.ladder import Ladder, Step
from cipherwatt.analysis.ladder_table import ladder_table
from cipherwatt.analysis.table import Cell
from cipherwatt.gui import theme
from cipherwatt.gui.widgets import tip

_MARGIN = 8
_ENERGY = 3
_MIDDLE = Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | _MIDDLE


class LadderView(QTableWidget):
    """The board is the line on the left. An encrypted message's arrow has the theme's green."""

    picked = Signal(object)
    """The user has selected a `Step`."""

    def __init__(self) -> None:
        super().__init__()
        self.ladder: Ladder | None = None
        self.cells: list[list[Cell]] = []
        self.full_bar_j = 0.0
        """The energy that fills a cell with its bar."""
        self._shown = 0
        self.setAccessibleName("Messages")
        self.setItemDelegate(_Painter(self))
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QTableWidget.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setSectionsClickable(False)
        self.itemSelectionChanged.connect(self._selected)

    @property
    def step(self) -> Step | None:
        """The one that is selected."""
        rows = self.selectionModel().selectedRows()
        return self.ladder.steps[rows[0].row()] if self.ladder and rows else None

    def show_ladder(self, ladder: Ladder | None, other: Ladder | None = None) -> None:
        """Show a ladder. Its bars share their scale with `other`, and differing sizes stand out."""
        self.blockSignals(True)
        self.setRowCount(0)
        self.ladder, self.cells = ladder, []
        if ladder is not None:
            table = ladder_table(ladder, other)
            self.cells = [[column.cell(step) for column in table.columns] for step in table.rows]
            steps = (*ladder.steps, *(other.steps if other else ()))
            self.full_bar_j = max(step.energy_j or 0.0 for step in steps)
            self.setColumnCount(len(table.columns))
            self.setRowCount(len(self.cells))
            for place, column in enumerate(table.columns):
                title = QTableWidgetItem(column.title)
                title.setTextAlignment(_RIGHT if place else Qt.AlignmentFlag.AlignCenter)
                title.setToolTip(tip(column.help))
                self.setHorizontalHeaderItem(place, title)
            for row, cells in enumerate(self.cells):
                for place, cell in enumerate(cells):
                    self.setItem(row, place, item := QTableWidgetItem(cell.text))
                    item.setToolTip(tip(cell.help or cells[0].help))
        self.horizontalHeader().setVisible(ladder is not None)
        self._shown = len(self.cells)
        self.blockSignals(False)
        self._fit()

    def select(self, place: int | None) -> None:
        """Select a step, or none, without `picked`."""
        self.blockSignals(True)
        if place is None:
            self.clearSelection()
        else:
            self.selectRow(place)
        self.blockSignals(False)

    def reveal(self, until_s: float = math.inf) -> None:
        """Show only the steps that have ended by a moment of the run, and scroll to the last."""
        count = sum(step.end_s <= until_s for step in self.ladder.steps) if self.ladder else 0
        if count != self._shown:
            self._shown = count
            for row in range(self.rowCount()):
                self.setRowHidden(row, row >= count)
            self.scrollToBottom()

    def _selected(self) -> None:
        if step := self.step:
            self.picked.emit(step)

    def _fit(self) -> None:
        """Rows get tighter before the ladder has to scroll."""
        metrics, header = self.fontMetrics(), self.horizontalHeader()
        room = self.viewport().height() // max(self.rowCount(), 1)
        line = metrics.height()
        self.verticalHeader().setDefaultSectionSize(min(max(room, line), round(1.8 * line)))
        if self.cells:
            header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
            header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
            for place in range(1, self.columnCount()):
                widest = max(metrics.horizontalAdvance(cells[place].text) for cells in self.cells)
                self.setColumnWidth(place, max(widest + _MARGIN + 4, header.sectionSizeHint(place)))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.FontChange:
            self._fit()


class _Painter(QStyledItemDelegate):
    def __init__(self, view: LadderView) -> None:
        super().__init__(view)
        self._view = view

    def paint(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: QModelIndex | QPersistentModelIndex,
    ) -> None:
        view, look, box = self._view, theme.current(), QRectF(option.rect)
        if view.ladder is None:
            return
        step, cell = view.ladder.steps[index.row()], view.cells[index.row()][index.column()]
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(box, QColor(look.selection))
        if index.column() == _ENERGY and step.energy_j and view.full_bar_j > 0:
            empty = (1 - max(step.energy_j, 0) / view.full_bar_j) * (box.width() - 4)
            painter.fillRect(box.adjusted(empty + 2, 2, -2, -2), theme.tint(look.series[1], 0.35))
        painter.setFont(view.font())
        painter.setPen(QColor(getattr(look, cell.tone)))
        if index.column():
            painter.drawText(box.adjusted(0, 0, -_MARGIN, 0), _RIGHT, cell.text)
        else:
            self._draw_rung(painter, box.adjusted(_MARGIN, 0, -_MARGIN, 0), step)
        painter.restore()

    def _draw_rung(self, painter: QPainter, box: QRectF, step: Step) -> None:
        """The name interrupts the arrow. Other work stands beside the board's line."""
        look, metrics = theme.current(), painter.fontMetrics()
        head = metrics.height() / 2
        text = metrics.elidedText(
            step.name, Qt.TextElideMode.ElideRight, int(box.width() - 2 * head)
        )
        if step.kind == "other":
            painter.drawText(box.adjusted(head, 0, 0, 0), _MIDDLE, text)
        else:
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
        painter.setPen(QPen(QColor(look.disabled), 2))
        painter.drawLine(box.topLeft(), box.bottomLeft())
        painter.drawLine(box.topRight(), box.bottomRight())
        if step.kind == "other":
            return
        y, half = round(box.center().y()), metrics.horizontalAdvance(text) / 2 + 4
        if (message := step.message) is None:
            painter.setPen(QPen(QColor(look.disabled), 1, Qt.PenStyle.DotLine))
        else:
            colour = QColor(look.good if message.encrypted else look.muted)
            is_sent = message.direction == "sent"
            x, back = (box.right(), -head) if is_sent else (box.left(), head)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(colour)
            corners = (x, y), (x + back, y - head / 2), (x + back, y + head / 2)
            painter.drawPolygon([QPointF(*corner) for corner in corners])
            painter.setPen(QPen(colour, 2 if message.encrypted else 1))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.drawLine(QPointF(box.left() + 3, y), QPointF(box.center().x() - half, y))
        painter.drawLine(QPointF(box.center().x() + half, y), QPointF(box.right() - 3, y))
