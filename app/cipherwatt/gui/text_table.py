"""A table of plain texts that stays quick with hundreds of rows."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

_GAP_PX = 18


class TextTable(QTreeWidget):
    """Each column is as wide as its texts, so the table may scroll sideways."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)

    def fill(self, titles: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        """Replace the content."""
        self.clear()
        self.setHeaderLabels(titles)
        self.addTopLevelItems([QTreeWidgetItem(texts) for texts in rows])
        advance = self.fontMetrics().horizontalAdvance
        for place, texts in enumerate(zip(titles, *rows, strict=True)):
            longest = sorted(texts, key=len)[-5:]
            self.setColumnWidth(place, max(map(advance, longest)) + _GAP_PX)

    def align_right(self, *places: int) -> None:
        """Align columns of numbers, after `fill`."""
        right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        rows = map(self.topLevelItem, range(self.topLevelItemCount()))
        for item in filter(None, (self.headerItem(), *rows)):
            for place in places:
                item.setTextAlignment(place, right)
