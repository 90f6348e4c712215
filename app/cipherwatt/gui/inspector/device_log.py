"""The device's serial log: its lines with their times, to search and to find in the plot."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QAction, QColor, QKeySequence
from PySide6.QtWidgets import QApplication, QCheckBox, QHeaderView, QLineEdit, QTableView

from cipherwatt.gui import theme
from cipherwatt.gui.commands.part import Shared
from cipherwatt.gui.inspector.tab import Tab
from cipherwatt.gui.plot.log_index import TONES, LogIndex, nearest
from cipherwatt.gui.plot.view import TraceView
from cipherwatt.gui.widgets import button, column, label, row, tip
from cipherwatt.model.device_log import LONGEST_LINE, LogLine

_EMPTY = (
    "This run has no device log.\n\nTo see what your firmware prints on the time axis, choose the "
    "board “Your own device”, a meter and the device's Log port. Turn off Phase library unless "
    "the firmware uses it. Then press Monitor or Run."
)
_DAMAGED = "The stored log is damaged. Only the lines before the damage are listed."
_Role = Qt.ItemDataRole
_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()


class _Lines(QAbstractTableModel):
    """The view asks only for the rows that it shows."""

    lines: Sequence[LogLine] = ()

    def show(self, lines: Sequence[LogLine]) -> None:
        """Take other lines. If they only add to the present ones, the selection stays."""
        had = len(self.lines)
        if not had or self.lines != lines[:had]:
            self.beginResetModel()
            self.lines = lines
            self.endResetModel()
        elif len(lines) > had:
            self.beginInsertRows(_ROOT, had, len(lines) - 1)
            self.lines = lines
            self.endInsertRows()

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return len(self.lines)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return 2

    def data(self, index: _Index, role: int = _Role.DisplayRole) -> Any:
        line, is_time = self.lines[index.row()], index.column() == 0
        if role == _Role.DisplayRole:
            return f"{line.time_s:.3f} s" if is_time else line.text[:LONGEST_LINE]
        if role == _Role.ToolTipRole:
            return tip(line.text[:LONGEST_LINE])
        if role == _Role.ForegroundRole and (is_time or line.level):
            return QColor(getattr(theme.current(), TONES.get(line.level, "muted")))
        if role == _Role.TextAlignmentRole and is_time:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        return None


class LogTab(Tab):
    """While the list is scrolled to its end, it follows a log that grows."""

    def __init__(self, shared: Shared, plot: TraceView) -> None:
        super().__init__(shared, plot)
        self._asked: object = None
        self._times_s = np.empty(0)
        self.model, self.list = _Lines(self), QTableView(showGrid=False, wordWrap=False)
        self.search = QLineEdit(placeholderText="Search the log", clearButtonEnabled=True)
        self.search.setAccessibleName("Search the log")
        self.copy = button("Copy", self._copy, help="Copy the selected lines, or else all listed.")
        self.state = label(role="muted", wrap=True)
        self.stores = QCheckBox("Store the log of new recordings in the session")
        self.stores.setToolTip(tip("A log can contain secrets. This applies until you quit."))
        self._make_list()
        above = row(self.search, self.copy, margins=(10, 8, 10, 0), grow=[self.search])
        below = column(self.state, self.stores, margins=(10, 0, 10, 8))
        self.setLayout(column(above, self.list, below, grow=[self.list]))
        self.search.textChanged.connect(self.refresh_soon)
        self.stores.clicked.connect(self._choose_storing)
        plot.canvas.clicked.connect(self._clicked)

    def _make_list(self) -> None:
        view, rows, metrics = self.list, self.list.verticalHeader(), self.fontMetrics()
        view.setModel(self.model)
        view.setAccessibleName("Device log")
        view.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        view.setTabKeyNavigation(False)
        view.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        view.setColumnWidth(0, metrics.horizontalAdvance("00000.000 s") + 12)
        view.horizontalHeader().setStretchLastSection(True)
        view.horizontalHeader().hide()
        rows.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        rows.setMinimumSectionSize(1)
        rows.setDefaultSectionSize(metrics.height() + 4)
        rows.hide()
        copy = QAction("Copy", view, shortcutContext=Qt.ShortcutContext.WidgetShortcut)
        copy.setShortcut(QKeySequence.StandardKey.Copy)
        copy.triggered.connect(self._copy)
        view.addAction(copy)
        view.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        view.clicked.connect(self._picked)
        view.selectionModel().selectionChanged.connect(self._picked)

    def refresh(self) -> None:
        self.stores.setChecked(bool(self.shared.worker.stores_log))
        log, wanted = self.plot.scene.log, self.search.text()
        if (log, wanted) != self._asked:
            self._asked = log, wanted
            work = partial(_matching, log, wanted)
            self.document.background.request(self, work, partial(self._show, log))

    def _show(self, log: LogIndex, found: LogIndex) -> None:
        bar = self.list.verticalScrollBar()
        is_at_end = bar.value() == bar.maximum()
        self.model.show(found.lines)
        self._times_s = found.times_s
        self.list.setColumnWidth(1, round(1.1 * self.fontMetrics().horizontalAdvance(log.longest)))
        if is_at_end and (self.plot.scene.is_live or bar.value()):
            self.list.scrollToBottom()
        self.copy.setEnabled(bool(found.lines))
        run = self.plot.scene.run
        if run and run.attachments.is_damaged(LogLine):
            self.state.setText(_DAMAGED)
        else:
            self.state.setText(_state(log, found) if log.lines else _EMPTY)

    def _picked(self) -> None:
        if (index := self.list.currentIndex()).isValid():
            time_s = min(max(self.model.lines[index.row()].time_s, 0.0), self.plot.scene.length_s)
            self.plot.scene.highlight_s = time_s, time_s
            self.plot.scene.reveal(time_s, time_s)
            self.plot.redraw()

    def _clicked(self, time_s: float) -> None:
        if self.isVisible() and len(self._times_s):
            index = self.model.index(nearest(self._times_s, time_s), 0)
            selection = self.list.selectionModel()
            flags = selection.SelectionFlag.ClearAndSelect | selection.SelectionFlag.Rows
            selection.setCurrentIndex(index, flags)
            self.list.scrollTo(index, QTableView.ScrollHint.PositionAtCenter)

    def _copy(self) -> None:
        lines, selection = self.model.lines, self.list.selectionModel().selection()
        spans = sorted((span.top(), span.bottom() + 1) for span in selection.toList())
        chosen = [line for first, end in spans for line in lines[first:end]] or lines
        text = "".join(f"{line.time_s:.3f} s  {line.text}\n" for line in chosen)
        QApplication.clipboard().setText(text)

    def _choose_storing(self, stores: bool) -> None:
        self.shared.worker.stores_log = stores


def _matching(log: LogIndex, wanted: str) -> LogIndex:
    if not (wanted := wanted.casefold()):
        return log
    return LogIndex([line for line in log.lines if wanted in line.text.casefold()])


def _state(log: LogIndex, found: LogIndex) -> str:
    count = f"{len(log.lines):,} line{'s' if len(log.lines) > 1 else ''}"
    if found is not log:
        count = f"{len(found.lines):,} of {count}"
    if log.unstored == len(log.lines):
        return f"{count}. The log is not stored, and is lost when you close the session."
    if log.unstored:
        return f"{count}. The log is stored in the session, except for {log.unstored:,} lines."
    return f"{count}. The log is stored in the session."
