"""Shows a matplotlib chart that another thread has drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QPointF, QSize, Qt, QTimer
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from cipherwatt.analysis.results import RunResult
from cipherwatt.gui import theme
from cipherwatt.gui.background import Background

if TYPE_CHECKING:  # matplotlib is slow to load, so only the other thread imports it.
    from matplotlib.figure import Figure

    from cipherwatt.report.frame import Look

PIXELS_PER_INCH = 100
Targets = Sequence[tuple[Any, RunResult]]
Paint = Callable[["Figure", "Look"], Targets | None]
"""Draws on an empty figure, and may return what can be clicked."""


@dataclass(frozen=True)
class Drawing:
    """A finished chart. Nothing changes its figure any more."""

    figure: "Figure"
    image: QImage
    targets: Targets


class ChartCanvas(QWidget):
    """The last chart stays in view until the next is ready."""

    def __init__(self, background: Background) -> None:
        super().__init__()
        self.drawing: Drawing | None = None
        self._background = background
        self._paint: Paint | None = None
        # The texts beside a chart change with it, and its size is known after the next layout.
        self._due = QTimer(self, singleShot=True, interval=0)
        self._due.timeout.connect(self._request)

    def show_chart(self, paint: Paint | None) -> None:
        """Show what `paint` draws, now and at any later size. None empties the canvas."""
        self._paint = paint
        if paint is None:
            self.drawing = None
        self._due.start()
        self.update()

    def result_at(self, point: QPointF) -> RunResult | None:
        """Return the run whose bar, line or dot is at a point."""
        if self.drawing is None:
            return None
        from matplotlib.backend_bases import MouseEvent

        image, canvas = self.drawing.image, self.drawing.figure.canvas
        x, y = (round(own * image.devicePixelRatio()) for own in (point.x(), point.y()))
        event = MouseEvent("motion_notify_event", canvas, x, image.height() - y)
        return next(
            (own for artist, own in self.drawing.targets if artist.contains(event)[0]), None
        )

    def _request(self) -> None:
        if self._paint is not None and self.isVisible():
            work = partial(
                _draw, self._paint, self.size(), self.devicePixelRatio(), theme.current()
            )
            self._background.request(self, work, self._take)

    def _take(self, drawing: Drawing) -> None:
        if self._paint is not None:
            self.drawing = drawing
            self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._due.start()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.current().base))
            if self.drawing is not None:
                painter.drawImage(0, 0, self.drawing.image)
            elif self._paint is not None:
                painter.setPen(QColor(theme.current().muted))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, "Drawing…")


def _draw(paint: Paint, size: QSize, scale: float, colours: theme.Theme) -> Drawing:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    from cipherwatt.report.frame import Look

    look = Look(
        colours.base, colours.text, colours.muted, colours.grid, colours.warning, colours.series
    )
    size_in = size.width() / PIXELS_PER_INCH, size.height() / PIXELS_PER_INCH
    figure = Figure(size_in, PIXELS_PER_INCH * scale, facecolor=look.background)
    canvas, targets = FigureCanvasAgg(figure), paint(figure, look)
    with look.applied():
        pixels, (width, height) = canvas.print_to_buffer()
    image = QImage(pixels, width, height, QImage.Format.Format_RGBA8888).copy()
    image.setDevicePixelRatio(scale)
    return Drawing(figure, image, targets or ())
