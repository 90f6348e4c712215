"""Lines, boxes and short texts, drawn with as few calls into Qt as they allow."""

from collections.abc import Callable
from functools import cache, lru_cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPen, QStaticText, QTransform

from cipherwatt.gui import theme

LEFT, CENTRE, RIGHT = 0.0, 0.5, 1.0


@cache
def colour(name: str, opacity: float = 1.0) -> QColor:
    """Return a theme's colour, which the caller must not change."""
    return theme.tint(name, opacity)


@cache
def shade(name: str, base: str) -> str:
    """Return a fifth of a colour over the background. Blending at every frame is far slower."""
    over, under = (bytes.fromhex(each[1:]) for each in (name, base))
    return "#" + bytes((a + 4 * b) // 5 for a, b in zip(over, under, strict=True)).hex()


@cache
def hairline(name: str, style: Qt.PenStyle = Qt.PenStyle.SolidLine, opacity: float = 1.0) -> QPen:
    """Return a pen one pixel of the screen wide. Any wider one is many times slower."""
    return QPen(colour(name, opacity), 0, style)


@lru_cache(maxsize=8)
def _texts(font: QFont) -> Callable[[str], tuple[QStaticText, float]]:
    """Return what lays texts out in a font, and keeps them with their widths."""

    @lru_cache(maxsize=512)
    def laid_out(text: str) -> tuple[QStaticText, float]:
        made = QStaticText(text)
        made.setTextFormat(Qt.TextFormat.PlainText)
        made.prepare(QTransform(), font)
        return made, made.size().width()

    return laid_out


class Ink:
    """A painter for one frame, with what it would otherwise ask Qt again and again."""

    def __init__(self, painter: QPainter) -> None:
        self.painter, self.look = painter, theme.current()
        self.line_px = painter.fontMetrics().height()
        self.ratio = painter.device().devicePixelRatioF()
        self._laid_out = _texts(QFont(painter.font()))

    def fill(self, x: float, y: float, width: float, height: float, name: str) -> None:
        """Fill a box."""
        self.painter.fillRect(QRectF(x, y, width, height), colour(name))

    def use(self, name: str) -> None:
        """Choose the colour of texts and lines."""
        self.painter.setPen(hairline(name))

    def width(self, text: str) -> float:
        """Measure a text."""
        return self._laid_out(text)[1]

    def text(self, x: float, top: float, text: str, anchor: float = LEFT) -> None:
        """Write a line whose left end, centre or right end is at `x`."""
        made, width = self._laid_out(text)
        self.painter.drawStaticText(QPointF(round(x - anchor * width), round(top)), made)

    def upright_text(self, centre_x: float, bottom: float, text: str) -> None:
        """Write a line upwards."""
        self.painter.setTransform(QTransform(0, -1, 1, 0, round(centre_x), round(bottom)))
        self.painter.drawText(0, self.line_px // 4, text)
        self.painter.resetTransform()
