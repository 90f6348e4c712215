"""The base of the pages that show a chart."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QEvent, QTimer
from PySide6.QtGui import QImage, QShowEvent
from PySide6.QtWidgets import QTabBar

from cipherwatt.gui.chart_canvas import ChartCanvas
from cipherwatt.gui.document import Document
from cipherwatt.gui.pages import CHART, PictureFile, View

_REDRAW_MS = 600


class ChartView(View):
    """A canvas, and a tab for each kind of chart. Drawing is slow, so redraws are batched."""

    def __init__(self, document: Document, titles: list[str]) -> None:
        super().__init__()
        self._document = document
        self.kinds = QTabBar(expanding=False)
        for title in titles:
            self.kinds.addTab(title)
        self.canvas = ChartCanvas(document.background)
        self._due = QTimer(self, singleShot=True, interval=_REDRAW_MS)
        for signal in (self._due.timeout, self.kinds.currentChanged, document.replaced):
            signal.connect(self.redraw)
        for signal in (document.changed, document.filtered):
            signal.connect(self._redraw_soon)
        document.closed.connect(self._clear)

    def redraw(self) -> None:
        """Work out the page's texts and then its chart, if it is visible."""
        if self.isVisible():
            self._document.background.request(self, self._work(), self._take)

    def _work(self) -> Callable[[], Any]:
        """Return what works out the page's content, on another thread, as things are now."""
        raise NotImplementedError

    def _show(self, content: Any) -> None:
        raise NotImplementedError

    def _clear(self) -> None:
        """Show nothing of a session that has been closed."""
        self.canvas.show_chart(None)

    def _take(self, content: Any) -> None:
        self._show(content)
        self.drawn.emit()

    def _redraw_soon(self) -> None:
        if not self._due.isActive():
            self._due.start()

    def picture(self) -> QImage:
        image: QImage = (self.canvas if self.canvas.isVisible() else self).grab().toImage()
        return image

    def showEvent(self, event: QShowEvent) -> None:
        self.redraw()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self._due.start()


def chart_file(kind: str, **question: Any) -> PictureFile:
    """Return how to save a chart of the `Report` that has these fields."""

    def write(path: Path) -> None:
        from cipherwatt.report.page import Report  # matplotlib is slow to load.

        Report(**question).write_chart(kind, path, True)

    return PictureFile(f"{kind}.pdf", CHART, write)
