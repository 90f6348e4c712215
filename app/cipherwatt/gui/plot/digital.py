"""The lanes of a run's digital inputs, and the menu that shows or hides each."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetrics, QImage, QPixmap
from PySide6.QtWidgets import QGraphicsPixmapItem, QMenu, QWidget

from cipherwatt.gui import theme
from cipherwatt.gui.plot.items import Box
from cipherwatt.gui.plot.scene import Scene
from cipherwatt.model.digital import BOTH, HIGH, LOW, States, states_in
from cipherwatt.model.run import Run

_TEXT_SIZE = 0.8
"""Of the names, as a share of the plot's font."""
_MARGIN_PX = 2
_LONGEST_NAME = 24


def _name(run: Run, number: int) -> str:
    return run.info.digital_inputs[number][:_LONGEST_NAME]


def _is_marker(run: Run, number: int) -> bool:
    return run.info.digital_inputs[number] == run.info.marker_input


def _with_edges(states: States) -> States:
    """An edge that falls exactly between two pixels is drawn in the second."""
    states[1:][states[1:] * states[:-1] == LOW * HIGH] = BOTH
    return states


class InputMenu(QMenu):
    """An input has a lane once it has changed, unless the user has chosen otherwise."""

    chosen = Signal()

    def __init__(self, parent: QWidget, scene: Scene) -> None:
        super().__init__("Digital inputs", parent)
        self._scene = scene
        self._choices: dict[str, bool] = {}
        self._changing: list[bool] = []
        self._found_for: object = None
        self.aboutToShow.connect(self._fill)

    def shown_inputs(self) -> list[int]:
        """Return the numbers of the run's inputs that have a lane."""
        run = self._scene.run
        if run is None or not (names := run.info.digital_inputs):
            return []
        if (wanted := (run.trace, len(run.trace))) != self._found_for:
            seen = run.trace.digital(run.trace.start_s, run.trace.end_s, 1)
            self._changing = [states_in(seen, n)[0] == BOTH for n in range(len(names))]
            self._found_for = wanted
        return [n for n, name in enumerate(names) if self._choices.get(name, self._changing[n])]

    def _fill(self) -> None:
        run, shown = self._scene.run, self.shown_inputs()
        self.clear()
        if run is None:
            return
        for number, name in enumerate(run.info.digital_inputs):
            text = _name(run, number).replace("&", "&&")
            if _is_marker(run, number):
                text += " (marker)"
            action = self.addAction(text if self._changing[number] else f"{text}: no change")
            action.setCheckable(True)
            action.setChecked(number in shown)
            action.toggled.connect(partial(self._choose, name))

    def _choose(self, name: str, is_shown: bool) -> None:
        self._choices[name] = is_shown
        self.chosen.emit()


class DigitalLanes(Box):
    """A thin lane for each input. A column of pixels that has both levels is filled.

    They are one picture, whose cost does not depend on the number of edges.
    """

    def __init__(self) -> None:
        super().__init__()
        self.picture = QGraphicsPixmapItem(self)
        self.names: list[str] = []
        self._inputs: list[int] = []
        self._lane_px = 0

    def apply_theme(self) -> None:
        """Each frame takes the theme's colours."""

    def arrange(self, run: Run, inputs: list[int], font: QFont) -> None:
        """Make room for these inputs, and name them."""
        small = QFont(font)
        small.setPixelSize(round(_TEXT_SIZE * QFontMetrics(font).ascent()))
        metrics = QFontMetrics(small)
        self._inputs, self._lane_px, self.names = inputs, metrics.height(), []
        for number in inputs:
            role = " (marker)" if _is_marker(run, number) else ""
            room = int(self.axis.maximumWidth()) - metrics.horizontalAdvance(role) - 8
            name = metrics.elidedText(_name(run, number), Qt.TextElideMode.ElideMiddle, room)
            self.names.append(name + role)
        self.axis.setTickFont(small)
        self.axis.setTicks([[(-row - 0.5, name) for row, name in enumerate(self.names)]])
        self.setFixedHeight(len(inputs) * self._lane_px)
        self.axis.setHeight(len(inputs) * self._lane_px)

    def draw(self, scene: Scene, scale: float) -> None:
        """Show the scene, with `scale` pixels of the screen to each of the plot."""
        assert scene.run is not None
        run, look, width = scene.run, theme.current(), max(round(self.width() * scale), 1)
        self.look_at((scene.start_s, scene.end_s), (-len(self._inputs), 0))
        seen = run.trace.digital(scene.start_s, scene.end_s, width)
        pixel_s = scene.width_s / width
        seen[scene.start_s + pixel_s * np.arange(width) >= scene.horizon_s] = 0
        lanes = [
            self._columns(look.accent if _is_marker(run, number) else look.trace, scale).take(
                _with_edges(states_in(seen, number)), axis=1
            )
            for number in self._inputs
        ]
        pixels = np.concatenate(lanes)
        image = QImage(pixels.data, width, len(pixels), QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(scale)
        self.picture.setPixmap(QPixmap.fromImage(image.copy()))

    def _columns(self, colour: str, scale: float) -> NDArray[np.uint32]:
        """Return a column of a lane's pixels for each state."""
        base, ink = QColor(theme.current().base), QColor(colour)
        margin, line = round(_MARGIN_PX * scale), max(round(scale), 1)
        columns = np.full((round(self._lane_px * scale), BOTH + 1), base.rgb(), np.uint32)
        inside = columns[margin:-margin]
        channels = zip(bytes.fromhex(ink.name()[1:]), bytes.fromhex(base.name()[1:]), strict=True)
        inside[:, HIGH] = QColor(*((over + 3 * under) // 4 for over, under in channels)).rgb()
        inside[:line, HIGH] = inside[-line:, LOW] = inside[:, BOTH] = ink.rgb()
        return columns

    def readout(self, scene: Scene, time_s: float) -> str:
        """Return a line with the inputs that are high at a moment, or nothing."""
        assert scene.run is not None
        seen = scene.run.trace.digital(time_s, time_s + 1e-9, 1)
        if time_s > scene.horizon_s or not seen[0]:
            return ""
        high = [_name(scene.run, n) for n in self._inputs if states_in(seen, n)[0] != LOW]
        return f"High: {', '.join(high) or 'none'}"
