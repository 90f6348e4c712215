"""The strip below the plot, which shows the whole run and where the view stands in it."""

from dataclasses import replace

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPixmap

from cipherwatt.gui.plot.curve import paint_curve
from cipherwatt.gui.plot.ink import RIGHT, Ink, colour
from cipherwatt.gui.plot.lane import Lane
from cipherwatt.gui.plot.scene import Scene

_GROWTH = 1.05
"""A live run's picture is only squeezed, until the run is so much longer."""


class Overview:
    """Keeps the run's picture from one frame to the next."""

    def __init__(self) -> None:
        self._picture = QPixmap()
        self._made_for: object = None
        self._until_s = 0.0

    def paint(self, ink: Ink, scene: Scene, strip: Lane) -> None:
        """Draw it in a lane that spans the run."""
        assert scene.run is not None
        painter, look = ink.painter, ink.look
        wanted = (scene.run.trace, strip.width, ink.ratio, look.name)
        slack = _GROWTH if scene.is_live else 1.0
        if wanted != self._made_for or not self._until_s <= strip.end_s <= slack * self._until_s:
            self._draw(ink, scene, replace(strip, left=0, top=0))
            self._made_for, self._until_s = wanted, strip.end_s
        ink.fill(strip.left, strip.top, strip.width, strip.height, look.panel)
        painter.drawPixmap(
            strip.span(0, self._until_s), self._picture, QRectF(self._picture.rect())
        )
        view = strip.span(scene.start_s, scene.end_s)
        painter.fillRect(view, colour(look.accent, 0.15))
        ink.use(look.accent)
        painter.drawRect(view)
        ink.use(look.muted)
        ink.text(strip.left - 7, strip.top + (strip.height - ink.line_px) / 2, "Overview", RIGHT)

    def _draw(self, ink: Ink, scene: Scene, lane: Lane) -> None:
        assert scene.run is not None
        found = lane.envelope(scene.run, "current_a", scene.horizon_s)
        lane.scale_to([found], from_zero=False, room_px=2)
        self._picture = QPixmap(round(lane.width * ink.ratio), round(lane.height * ink.ratio))
        self._picture.setDevicePixelRatio(ink.ratio)
        self._picture.fill(colour(ink.look.panel))
        with QPainter(self._picture) as painter:
            paint_curve(Ink(painter), lane, found, ink.look.disabled)
