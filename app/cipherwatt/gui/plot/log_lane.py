"""The lane of the device's log: a tick for each line, and its text where there is room."""

from collections.abc import Iterator

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QFontMetrics

from cipherwatt.gui import theme
from cipherwatt.gui.plot.items import Box, Text, upright
from cipherwatt.gui.plot.log_index import TONES
from cipherwatt.gui.plot.scene import Scene

_LEAST_ROOM_PX, _LONGEST_TEXT = 48, 200


class LogLane(Box):
    """Lines in one pixel share a tick, so the cost depends on the width and not on the lines."""

    def __init__(self) -> None:
        super().__init__()
        self.axis.setTicks([[(0.5, "Device log")]])
        self.ticks = {level: self.add(pg.PlotCurveItem(), n) for n, level in enumerate(TONES)}

    def apply_theme(self) -> None:
        """Take the theme's colours."""
        for level, ticks in self.ticks.items():
            ticks.setPen(getattr(theme.current(), TONES[level]))

    def draw(self, scene: Scene, font: QFont) -> None:
        """Show the scene."""
        self.look_at((scene.start_s, scene.end_s), (0, 1))
        edges_s = np.linspace(scene.start_s, scene.end_s, max(int(self.width()), 1) + 1)
        edges_s = np.minimum(edges_s, scene.horizon_s)
        for level, times_s in scene.log.levels_s.items():
            upright(self.ticks[level], times_s[_last_in_each(times_s, edges_s)], (0, 1))
        shown = _last_in_each(scene.log.times_s, edges_s)
        self.write(self._words(scene, shown, QFontMetrics(font)), font)

    def _words(
        self, scene: Scene, shown: NDArray[np.intp], metrics: QFontMetrics
    ) -> Iterator[Text]:
        lefts = (scene.log.times_s[shown] - scene.start_s) * self.width() / scene.width_s
        rooms, top = np.diff(lefts, append=self.width()), (self.height() - metrics.height()) / 2
        for place in np.flatnonzero(rooms >= _LEAST_ROOM_PX):
            line, room = scene.log.lines[shown[place]], int(rooms[place]) - 8
            text = " ".join(line.text[:_LONGEST_TEXT].split())
            text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, room)
            colour = getattr(theme.current(), TONES.get(line.level, "muted"))
            yield text, lefts[place] + 4, top, colour, False


def _last_in_each(times_s: NDArray[np.float64], edges_s: NDArray[np.float64]) -> NDArray[np.intp]:
    before = times_s.searchsorted(edges_s)
    return before[1:][np.diff(before) > 0] - 1
