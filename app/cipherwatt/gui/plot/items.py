"""What the lanes are made of: a view box, the curve of an envelope, and short texts."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QFont
from PySide6.QtWidgets import QGraphicsSimpleTextItem

from cipherwatt.gui.plot.axes import Axis, Limits
from cipherwatt.model.run import Run
from cipherwatt.model.samples import Envelope, Quantity

Text = tuple[str, float, float, str, bool]
"""The words, their left and top in pixels, their colour, and whether they stand upright."""


class Box(pg.ViewBox):  # type: ignore[misc]
    """The mouse moves it in time. On its axis it moves the values, and with Shift it selects."""

    handled = Signal(int)
    """The mouse has changed the range of time (0) or of values (1)."""
    selected = Signal(float, float)

    def __init__(self, unit: str = "") -> None:
        super().__init__(enableMenu=False, defaultPadding=0)
        self.disableAutoRange()
        self.setMouseEnabled(y=bool(unit))
        self.state["wheelScaleFactor"] = -0.094  # A notch zooms by a quarter.
        self.axis = Axis("left", unit)
        self.axis.linkToView(self)
        self._texts: list[tuple[QGraphicsSimpleTextItem, tuple[str, str, bool] | None]] = []

    def add(self, item: Any, layer: int = 0) -> Any:
        """Add an item, and return it."""
        self.addItem(item, ignoreBounds=True)
        item.setZValue(layer)
        return item

    def look_at(self, times: Limits, values: Limits) -> None:
        """Set both ranges."""
        self.setRange(xRange=times, yRange=values, padding=0, disableAutoRange=False)
        self.updateMatrix()  # Left until the paint, this would ask for a second one.

    def write(self, texts: Iterable[Text], font: QFont) -> None:
        """Show these texts and no others. pyqtgraph's text items are much slower to move."""
        used = 0
        for used, (words, x, y, colour, turned) in enumerate(texts, 1):
            if used > len(self._texts):
                self._texts.append((QGraphicsSimpleTextItem(self), None))
            item, before = self._texts[used - 1]
            if before != (words, colour, turned):
                self._texts[used - 1] = item, (words, colour, turned)
                item.setText(words)
                item.setBrush(QColor(colour))
                item.setRotation(-90 if turned else 0)
            item.setFont(font)
            item.setPos(round(x), round(y))
            item.show()
        for item, _ in self._texts[used:]:
            item.hide()

    def wheelEvent(self, event: Any, axis: int = 0) -> None:
        super().wheelEvent(event, axis)
        self._report(axis)

    def mouseDragEvent(self, event: Any, axis: int = 0) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            event.accept()
            ends = (event.buttonDownScenePos(), event.scenePos())
            self.selected.emit(*sorted(self.mapSceneToView(end).x() for end in ends))
        else:
            super().mouseDragEvent(event, axis)
            self._report(axis)

    def _report(self, axis: int) -> None:
        if self.state["mouseEnabled"][axis]:
            self.handled.emit(axis)

    def keyPressEvent(self, event: Any) -> None:
        event.ignore()


def envelope_of(
    run: Run, quantity: Quantity, times: Limits, bins: float, until_s: float, shift_s: float = 0.0
) -> Envelope:
    """Return a run's summaries for a view. `time_s` has one more, at which the last bin ends."""
    start_s, end_s = times[0], min(times[1], until_s, run.trace.end_s + shift_s)
    count = max(int(bins * (end_s - start_s) / (times[1] - start_s)), 1)
    found = run.trace.envelope(start_s - shift_s, end_s - shift_s, count, quantity)
    edges = np.append(np.maximum(found.time_s + shift_s, start_s), end_s)
    return Envelope(edges, found.low, found.high)


def feed(
    curve: pg.PlotCurveItem, found: Envelope, limits: Limits, log: bool, zero_s: float = 0.0
) -> None:
    """Have a curve stroke each bin from its lowest value to its highest, held until the next."""
    times, (low, high) = found.time_s - zero_s, limits
    ends = np.column_stack([found.low, found.high]).astype(np.float64)
    ends[1::2] = ends[1::2, ::-1]  # Each stroke starts where the last one ended.
    if log:
        ends = np.log10(np.maximum(ends, 10**low))
    ends = ends.clip(2 * low - high, 2 * high - low)
    xs = np.column_stack([times[:-1], times[:-1], times[1:]])
    curve.setData(xs.ravel(), ends[:, (0, 1, 1)].ravel(), connect="finite")


def upright(lines: pg.PlotCurveItem, times_s: NDArray[np.float64], ends: Limits) -> None:
    """Have a curve draw an upright line at each time."""
    lines.setVisible(bool(len(times_s)))
    if len(times_s):
        lines.setData(times_s.repeat(2), np.tile(ends, len(times_s)), connect="pairs")


def scaled(limits: Limits, log: bool) -> Limits:
    """Return limits as a view box takes them: on a log scale, as exponents."""
    low, high = limits
    if not log:
        return limits
    high = max(high, 1e-12)
    return math.log10(low if 0 < low < high else high * 1e-4), math.log10(high)
