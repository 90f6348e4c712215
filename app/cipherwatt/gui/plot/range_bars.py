"""The kept ranges in a lane: the edges of each, and in the first lane a bar with its name."""

import itertools

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QFontMetrics

from cipherwatt.analysis.kept_ranges import LONGEST_NAME
from cipherwatt.gui import theme
from cipherwatt.gui.plot.axes import Limits
from cipherwatt.gui.plot.items import Box, Text, upright
from cipherwatt.gui.plot.scene import Scene

_WIDEST_NAME_PX = 160
"""Of a name that is wider than its range."""


class RangeBars:
    """Ranges whose bars or names would overlap stand in rows, below the names of the marks."""

    def __init__(self, box: Box) -> None:
        self._box = box
        self.edges = box.add(pg.PlotCurveItem(), 3)
        self._bars = box.add(pg.BarGraphItem(x0=[], x1=[], y0=[], y1=[], pen=None), 3)
        self.places: dict[int, QRectF] = {}
        """By a range's index: where its bar and name are, in the lane's pixels."""

    def at(self, point: QPointF) -> int | None:
        """Return the index of the range whose bar or name is at a point."""
        return next((index for index, place in self.places.items() if place.contains(point)), None)

    def draw(self, scene: Scene, limits: Limits, metrics: QFontMetrics, named: bool) -> list[Text]:
        """Show the ranges in view, and return the texts for the lane to write."""
        look, line, per_s = theme.current(), metrics.height(), self._box.width() / scene.width_s
        self.places, texts, bars, edges_s = {}, [], [], []
        for index, kept in enumerate(scene.kept_ranges):
            start_s, end_s = max(kept.start_s, scene.start_s), min(kept.end_s, scene.end_s)
            if start_s >= end_s:
                continue
            edges_s += [at_s for at_s in (kept.start_s, kept.end_s) if start_s <= at_s <= end_s]
            if named:
                left, width = (start_s - scene.start_s) * per_s, (end_s - start_s) * per_s
                name, room = " ".join(kept.name[:LONGEST_NAME].split()), max(width, _WIDEST_NAME_PX)
                name = metrics.elidedText(name, Qt.TextElideMode.ElideRight, int(room) - 8)
                place = QRectF(left, 0, max(width, metrics.horizontalAdvance(name) + 8), line + 2)
                self.places[index] = place = self._free(place)
                texts.append((name, left + 4, place.top() + 1, look.text, False))
                bars.append((start_s, end_s, place.top(), place.bottom()))
        upright(self.edges, np.array(edges_s) - scene.zero_s, limits)
        self._bars.setVisible(bool(bars))
        if edges_s:
            self.edges.setPen(theme.tint(look.good, 0.7))
        if bars:
            times_s, pixels = np.split(np.array(bars).T, 2)
            x0, x1 = times_s - scene.zero_s
            y1, y0 = limits[1] - pixels * (limits[1] - limits[0]) / max(self._box.height(), 1)
            self._bars.setOpts(x0=x0, x1=x1, y0=y0, y1=y1, brush=theme.tint(look.good, 0.35))
        return texts

    def _free(self, place: QRectF) -> QRectF:
        """Return a place in the first row with room, or else in the lowest that the lane has."""
        step = place.height() + 2
        for row in itertools.count(1):
            place.moveTop(row * step)
            is_lowest = place.bottom() + 2 * step > self._box.height()
            if is_lowest or not any(map(place.intersects, self.places.values())):
                break
        return place
