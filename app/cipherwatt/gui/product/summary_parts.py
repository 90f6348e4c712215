"""A product's `Summary` as widgets. Long texts wrap, so that nothing is cut."""

from collections.abc import Iterator, Sequence
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QLabel, QProgressBar, QWidget

from cipherwatt.analysis.metrics import percent
from cipherwatt.analysis.product.summary import Summary
from cipherwatt.analysis.table import Table
from cipherwatt.gui.widgets import column, frame, label, row

_ROLES = {"good": "ok", "warning": "warning", "danger": "problem", "muted": "muted"}
_LONGEST_UNWRAPPED = 16
_BAR_STEPS = 1000


def text(words: str, role: str = "") -> QLabel:
    """Return a paragraph."""
    return label(words, role, wrap=True, selectable=True)


def summary_parts(summary: Summary) -> Iterator[QWidget]:
    """Yield the parts of the one page. What to change comes before the reasons."""
    headline = text(summary.headline, "title")
    headline.setProperty("tone", summary.tone)
    marks = [text(summary.SIMULATED, "muted")] if summary.is_simulated else []
    yield frame(column(headline, *marks, spacing=2))
    yield _table(summary.targets)
    if summary.remedies:
        first, *others = summary.remedies
        rest = [text(" ".join(others))] if others else []
        yield frame(column(text(first, "strong"), *rest, spacing=2))
    yield _section("Best setup", text(summary.setup))
    if summary.changes.rows or summary.changes.notes:
        yield _section("What would help most", _table(summary.changes))
    yield _section("Where the charge goes", _bars(summary.parts))
    for title, words in summary.closing:
        yield _section(title, text(words))
    yield text(summary.basis, "muted")


def _section(title: str, body: QWidget) -> QWidget:
    return frame(column(label(title.upper(), "section"), body, spacing=3))


def _grid() -> QGridLayout:
    grid = QGridLayout()
    grid.setHorizontalSpacing(16)
    grid.setVerticalSpacing(4)
    return grid


def _table(table: Table[Any]) -> QWidget:
    grid, wraps = _grid(), False
    for place, own in enumerate(table.columns if table.rows else ()):
        cells = [own.cell(line) for line in table.rows]
        longest = max(len(cell.text) for cell in cells)
        is_long = own.align == "left" and longest > _LONGEST_UNWRAPPED
        labels = [label(cell.text, _ROLES.get(cell.tone, ""), is_long, True) for cell in cells]
        side = Qt.AlignmentFlag.AlignLeft if own.align == "left" else Qt.AlignmentFlag.AlignRight
        for line, made in enumerate([label(own.title, "muted"), *labels]):
            made.setAlignment(side | Qt.AlignmentFlag.AlignTop)
            grid.addWidget(made, line, place)
        grid.setColumnStretch(place, longest if is_long else 0)
        wraps |= is_long
    notes = [text(note, "muted") for note in table.notes]
    return frame(column(grid if wraps else row(grid, None), *notes, spacing=4))


def _bars(parts: Sequence[tuple[str, float]]) -> QWidget:
    grid = _grid()
    for line, (title, share) in enumerate(parts):
        bar = QProgressBar(textVisible=False, maximum=_BAR_STEPS)
        bar.setValue(round(_BAR_STEPS * share))
        grid.addWidget(text(title), line, 0)
        grid.addWidget(label(percent(share)), line, 1, Qt.AlignmentFlag.AlignRight)
        grid.addWidget(bar, line, 2)
    grid.setColumnStretch(0, 2)
    grid.setColumnStretch(2, 3)
    return frame(column(grid))
