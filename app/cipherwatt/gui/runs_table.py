"""The runs side by side, each against the pinned one."""

from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from cipherwatt.analysis.comparison import difference, leading_metric
from cipherwatt.analysis.labels import run_labels, setting_label
from cipherwatt.analysis.metrics import METRICS, percent
from cipherwatt.analysis.results import RunResult
from cipherwatt.gui import theme
from cipherwatt.gui.document import Document
from cipherwatt.gui.widgets import tip
from cipherwatt.model.run import Run
from cipherwatt.model.units import MISSING

Index = QModelIndex | QPersistentModelIndex
_Cell = tuple[str, str, str]
"""Text, the theme's name for its colour, and a tooltip."""

_COLUMNS = {
    "Run": "Right-click a run to pin, rename or hide it.",
    "Origin": "Whether it is measured, simulated or imported.",
    "Security": "The weakest of key, group and cipher.",
    "OK": "Transactions that succeeded. Those that failed are in brackets.",
    "Time": "The median per transaction.",
    "Energy": "The median per transaction, with the board's idle draw.",
    "±": "The 95 % interval of the median. It takes ten transactions.",
    "Above idle": "The energy less what the board draws at rest.",
    "Against": "The change from the pinned run, or else from the first, with its interval.",
}
_LEFT = (0, 1, 8)


def _name_cell(run: Run, label: str, result: RunResult | None, pinned: bool) -> _Cell:
    info = run.info
    problems = [
        *([info.error] if info.error else []),
        *(result.warnings if result else info.warnings),
    ]
    state = "" if info.status == "complete" else f" ({info.status})"
    settings = ", ".join(setting_label(n, v) for n, v in info.setup.values().items() if v != "")
    agreed = " ".join(
        str(info.negotiated[n]) for n in ("version", "suite", "group") if n in info.negotiated
    )
    details = filter(
        None, (label, info.notes, *problems, agreed and f"Negotiated: {agreed}", settings)
    )
    colour = "disabled" if info.hidden else "danger" if info.status == "failed" else "text"
    return f"{'◆ ' * pinned}{label}{state}{' ⚠' * bool(problems)}", colour, "\n\n".join(details)


def _change_cell(result: RunResult, base: RunResult | None) -> _Cell:
    if base is None or base is result:
        return "baseline" if base else MISSING, "muted", ""
    found = difference(base, result, leading_metric([base, result]))
    colour = "muted" if not found.is_clear else "good" if (found.change or 0) < 0 else "danger"
    return str(found), colour, str(found)


def _figure_cells(result: RunResult | None, base: RunResult | None) -> list[_Cell]:
    if result is None:
        return [("", "text", "")] * 6
    time, energy, above = (
        METRICS[n].format(result.median(n)) for n in ("time_s", "energy_j", "energy_above_idle_j")
    )
    error = (
        f"The meter's own error is up to {percent(result.meter_error)}."
        if result.meter_error
        else ""
    )
    return [
        (
            f"{result.ok}" + f" ({result.failed})" * bool(result.failed),
            "danger" if result.failed else "text",
            "",
        ),
        (time, "text", ""),
        (energy, "text", error),
        (percent(result.margin), "muted", ""),
        (above, "text", ""),
        _change_cell(result, base),
    ]


class _Model(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.rows: list[tuple[int, list[_Cell]]] = []
        self.against = "Against first"

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return len(_COLUMNS)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        text, colour, details = self.rows[index.row()][1][index.column()]
        if role == Qt.ItemDataRole.ForegroundRole:
            return QColor(getattr(theme.current(), colour))
        return _datum(role, index.column(), text, details)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        if orientation == Qt.Orientation.Vertical:
            return None
        title, details = list(_COLUMNS.items())[section]
        return _datum(role, section, self.against if title == "Against" else title, details)


def _datum(role: int, column: int, text: str, details: str) -> Any:
    if role == Qt.ItemDataRole.TextAlignmentRole:
        flags = Qt.AlignmentFlag
        return (flags.AlignLeft if column in _LEFT else flags.AlignRight) | flags.AlignVCenter
    if role == Qt.ItemDataRole.DisplayRole and column in _LEFT:
        return "  " + text
    if role == Qt.ItemDataRole.ToolTipRole:
        return tip(details) or None
    return text if role == Qt.ItemDataRole.DisplayRole else None


class RunsTable(QTableView):
    """Choosing a row shows its run."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.shows_hidden = False
        self._model = _Model(self)
        self.setModel(self._model)
        self.setAccessibleName("Runs")
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(25)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for column, width in enumerate((92, 76, 44, 68, 72, 62, 86, 244), 1):
            header.resizeSection(column, width)
        self.selectionModel().currentRowChanged.connect(self._chosen)
        document.changed.connect(self.refresh)
        document.chosen.connect(self._select)

    def refresh(self) -> None:
        """Show the runs as they are now."""
        document, model = self._document, self._model
        runs = [run for run in document.runs if self.shows_hidden or not run.info.hidden]
        pinned = document.results.get(document.pinned_id or 0)
        base = pinned or next((each for each in document.visible_results if each.ok), None)
        rows = []
        for run, label in zip(runs, run_labels(runs), strict=True):
            result, security = document.results.get(run.id), run.info.security
            simulated, weak = run.info.origin == "simulated", security and security.deprecated
            level = f"{security.bits} bit{', weak' if weak else ''}" if security else MISSING
            cells = [
                _name_cell(run, label, result, run.id == document.pinned_id),
                ("SIMULATED", "warning", "") if simulated else (run.info.origin, "muted", ""),
                (level, "warning" if weak else "text", "Deprecated." if weak else ""),
            ]
            rows.append((run.id, cells + _figure_cells(result, base)))
        model.against = "Against pinned" if pinned else "Against first"
        if [each for each, _ in rows] == [each for each, _ in model.rows]:
            model.rows = rows
            self.viewport().update()
            self.horizontalHeader().viewport().update()
        else:
            model.beginResetModel()
            model.rows = rows
            model.endResetModel()
            self._select()

    def text(self, row: int) -> list[str]:
        """Return a row as it is shown."""
        return [text for text, _, _ in self._model.rows[row][1]]

    def _chosen(self, index: QModelIndex) -> None:
        if index.isValid():
            self._document.show(self._model.rows[index.row()][0])

    def _select(self) -> None:
        for row, (run_id, _) in enumerate(self._model.rows):
            if run_id == self._document.shown_id:
                self.selectRow(row)
