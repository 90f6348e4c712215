"""The runs side by side, each compared with the baseline."""

from functools import partial

from PySide6.QtCore import QItemSelectionModel, QModelIndex, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QLineEdit, QTableView, QWidget

from cipherwatt.analysis.labels import SEPARATOR, counted
from cipherwatt.analysis.run_columns import CHANGE, RunColumn, mark_note
from cipherwatt.analysis.short_names import run_letter
from cipherwatt.gui.document import Document
from cipherwatt.gui.memory import Memory
from cipherwatt.gui.table import arranging
from cipherwatt.gui.table.cells import Row, tabulate
from cipherwatt.gui.table.choosing import ColumnMenu
from cipherwatt.gui.table.model import RunsModel
from cipherwatt.gui.widgets import (
    ComboBox,
    ElidedLabel,
    ToolButton,
    column,
    frame,
    row,
    set_role,
    tip,
)
from cipherwatt.model.errors import InputError

_PADDING_PX, _MAX_WIDTH_PX = 18, 420
_MIN_WIDTH_PX = {"left": 54, "right": 68}
"""Wide enough that a column seldom moves while a run is recorded."""


class RunsTable(QWidget):
    """Choosing a row shows its run, and a click on a title sorts. Charts follow the filter."""

    def __init__(self, document: Document, memory: Memory) -> None:
        super().__init__()
        self._document = document
        self._rows: list[Row] = []
        self._columns: list[RunColumn] = []
        self._sorted_by: tuple[str, bool] | None = None
        """A column's title, and whether it descends."""
        self._model, self.grid = RunsModel(self), _make_grid()
        self.grid.setModel(self._model)
        self.filter = QLineEdit(
            placeholderText="Filter: words, or security>=128", clearButtonEnabled=True
        )
        self.filter.setAccessibleName("Filter")
        self.filter.setToolTip(tip(arranging.HELP))
        self.filter.setMaximumWidth(250)
        self.grouping, self.count = ComboBox("Group by"), ElidedLabel("muted")
        self.grouping.setFixedWidth(150)
        self.column_menu, chooser = ColumnMenu(self, memory), ToolButton("several", " Columns")
        chooser.setMenu(self.column_menu)
        chooser.setPopupMode(ToolButton.ToolButtonPopupMode.InstantPopup)
        self._tools = row(self.filter, self.grouping, self.count, chooser, margins=(8, 3, 8, 3))
        self._tools.setStretch(0, 3)
        self._tools.setStretch(2, 1)
        self._bar = frame(self._tools, "panel")
        self.setLayout(column(self._bar, self.grid, spacing=0))
        self.filter.textChanged.connect(self._arrange)
        self.column_menu.changed.connect(self.refresh)
        self.grouping.activated.connect(self._arrange)
        self.grid.horizontalHeader().sectionClicked.connect(self.sort)
        self.grid.selectionModel().currentRowChanged.connect(self._chosen)
        self.grid.selectionModel().selectionChanged.connect(self._selected)
        document.changed.connect(self.refresh)
        document.chosen.connect(self._select)
        document.closed.connect(self._reset)
        self._reset()

    def add_tool(self, glyph: str, text: str, action: QAction) -> None:
        """Offer a command beside the filter."""
        self._tools.addWidget(ToolButton(glyph, text, action))

    def add_menu(self, glyph: str, text: str, actions: list[QAction]) -> None:
        """Offer several commands under one button."""
        self._tools.addWidget(opener := ToolButton(glyph, f" {text}"))
        opener.addActions(actions)
        opener.setPopupMode(ToolButton.ToolButtonPopupMode.InstantPopup)

    @property
    def titles(self) -> list[str]:
        """The columns, including those that are hidden."""
        return [shown.title for shown in self._columns]

    def texts(self) -> list[list[str]]:
        """Return the lines as they are shown."""
        model = self._model
        return [
            [model.cell(line, place).text for place in range(len(model.columns))]
            for line in range(len(model.lines))
        ]

    def refresh(self) -> None:
        """Show the runs as they are now."""
        document = self._document
        runs = [run for run in document.listed if document.lists_hidden or not run.info.hidden]
        ids = {run.id for run in runs}
        if any(line.run.id not in ids for line in self._rows):  # They must not stay selected.
            self._rows = [line for line in self._rows if line.run.id in ids]
            self._arrange()
        facts = dict(document.results), document.baseline, document.pinned_id
        work = partial(tabulate, runs, *facts, self.column_menu.shows)
        document.background.request(self, work, self._take)

    def _take(self, table: tuple[list[RunColumn], list[Row]]) -> None:
        self._columns, self._rows = table
        self.column_menu.offered = self._columns[1:]
        titles = [shown.title for shown in self._columns if shown.groups]
        groups = {title: f"Group by {title.lower()}" for title in titles}
        self.grouping.offer({"": "No groups"} | groups, "")
        self._bar.setVisible(bool(self._rows))
        self._document.name_runs({line.run.id: line.label for line in self._rows})
        self._arrange()
        self._fit_columns()

    def sort(self, place: int) -> None:
        """Sort by a column: ascending, then descending, then unsorted."""
        title = self.titles[place]
        following = {(title, False): (title, True), (title, True): None}
        self._sorted_by = following.get(self._sorted_by or ("", False), (title, False))
        self._arrange()
        self._fit_columns()
        self.grid.scrollToTop()

    def _reset(self) -> None:
        """The ids of the old rows mean other runs now, so the rows go at once."""
        self._model.forget()
        self._take(tabulate([], {}, None, None, self.column_menu.shows))
        self.filter.clear()

    def _arrange(self) -> None:
        rows, titles, problem = self._rows, self.titles, ""
        try:
            rows = arranging.filtered(rows, self._columns, self.filter.text())
        except InputError as error:
            problem = str(error)
        count = counted(len(self._rows), "run")
        if len(rows) < len(self._rows):
            count = f"{len(rows)} of {count}"
        # The bar has no room for the whole note, which the cells' tooltips give.
        note = "* Not validated" if mark_note([own.result for own in rows if own.result]) else ""
        self.count.setText(problem or f"{count}    {note}".strip())
        set_role(self.count, "problem" if problem else "muted")
        if self._sorted_by and self._sorted_by[0] in titles:
            rows = arranging.ordered(rows, titles.index(self._sorted_by[0]), self._sorted_by[1])
        if (group := self.grouping.currentData()) in titles:
            self._show(arranging.grouped(rows, self._columns, titles.index(group)))
        else:
            self._show(list(rows))
        self._document.filter_out({line.run.id for line in set(self._rows) - set(rows)})

    def _baseline(self) -> str:
        """Name it by its letter if it has one, since sorting and filtering move it."""
        for line in self._rows:
            if (
                line.result
                and line.result is line.base
                and line.label.startswith((letter := run_letter(line.run)) + SEPARATOR)
            ):
                return letter
        return "first run" if self._document.pinned_id is None else "pinned run"

    def _show(self, lines: list[Row | str]) -> None:
        model, grid, titles = self._model, self.grid, self.titles
        if not any(line.has_own_base and line.base for line in self._rows):
            titles[self._columns.index(CHANGE)] += f" ({self._baseline()})"
        if self._sorted_by and self._sorted_by[0] in self.titles:
            titles[self.titles.index(self._sorted_by[0])] += " ▾" if self._sorted_by[1] else " ▴"
        same_lines = list(map(_identity, lines)) == list(map(_identity, model.lines))
        if same_lines and len(titles) == len(model.titles):
            model.columns, model.lines, model.titles = self._columns, lines, titles
            grid.viewport().update()
            grid.horizontalHeader().viewport().update()
            return
        model.beginResetModel()
        model.columns, model.lines, model.titles = self._columns, lines, titles
        model.endResetModel()
        grid.clearSpans()
        for index, line in enumerate(lines):
            if isinstance(line, str):
                grid.setSpan(index, 0, 1, len(titles))
        self._select()
        self._selected()

    def _fit_columns(self) -> None:
        """Give each column what its texts need, so that none is cut."""
        first = range(min(len(self._model.lines), 8))
        advance = self.fontMetrics().horizontalAdvance
        for place, shown in enumerate(self._columns):
            self.grid.setColumnHidden(place, not self.column_menu.shows(shown))
            if self.grid.isColumnHidden(place):
                continue
            texts = sorted({line.cells[place].text for line in self._rows}, key=len)[-5:]
            if shown is CHANGE:
                texts += [self._model.cell(n, place).text for n in first]
            needed = max(map(advance, (self._model.titles[place], *texts))) + _PADDING_PX
            width = needed if shown is CHANGE else min(needed, _MAX_WIDTH_PX)
            self.grid.setColumnWidth(place, max(_MIN_WIDTH_PX[shown.align], width))

    def _chosen(self, index: QModelIndex) -> None:
        if index.isValid() and isinstance(line := self._model.lines[index.row()], Row):
            self._document.show(line.run.id)

    def _selected(self) -> None:
        selection = self.grid.selectionModel().selection()
        spans = map(selection.at, range(selection.count()))
        lines = [
            line for span in spans for line in self._model.lines[span.top() : span.bottom() + 1]
        ]
        self._document.selected_ids = [line.run.id for line in lines if isinstance(line, Row)]

    def _select(self) -> None:
        flags, current = QItemSelectionModel.SelectionFlag, self.grid.currentIndex()
        if all(line.run.id != self._document.shown_id for line in self._rows):
            self.grid.selectionModel().clear()  # Its row is still to come.
        for index, line in enumerate(self._model.lines):
            if _identity(line) == self._document.shown_id and index != current.row():
                place = self._model.index(index, max(self.grid.columnAt(0), 0))
                self.grid.selectionModel().setCurrentIndex(place, flags.ClearAndSelect | flags.Rows)


def _identity(line: Row | str) -> int | str:
    return line if isinstance(line, str) else line.run.id


def _make_grid() -> QTableView:
    grid = QTableView(showGrid=False, wordWrap=False)
    grid.setAccessibleName("Runs")
    grid.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
    grid.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
    grid.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
    grid.setTabKeyNavigation(False)
    grid.verticalHeader().hide()
    grid.verticalHeader().setDefaultSectionSize(24)
    grid.horizontalHeader().setHighlightSections(False)
    grid.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
    return grid
