"""The lanes of the plot: one for each quantity, one for the marker, and the overview."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QFont, QFontMetrics

from cipherwatt.analysis.labels import phase_series
from cipherwatt.gui import theme
from cipherwatt.gui.plot.axes import Limits, limits_for
from cipherwatt.gui.plot.items import Box, Text, envelope_of, feed, scaled, upright
from cipherwatt.gui.plot.range_bars import RangeBars
from cipherwatt.gui.plot.scene import QUANTITIES, Scene
from cipherwatt.model.events import Phase, Transaction
from cipherwatt.model.samples import Quantity

Band = tuple[float, float, str, str]
"""Start, end, colour and name."""

_PHASES_FROM_PX, _TRANSACTIONS_FROM_PX = 24, 3
_SOURCES = {"marker": "Marker", "detected": "Detected"}
_GROWTH = 1.05
"""A live run's strip is this much longer than the run, and is drawn again once that is used up."""


def bands_of(scene: Scene, width_px: float) -> list[Band]:
    """Return the phases in view, or whole transactions where those would be too narrow."""
    look, pixel_s, transactions = theme.current(), scene.width_s / width_px, scene.in_view()[1]
    if len(transactions) * _TRANSACTIONS_FROM_PX > width_px:
        return []
    bands: list[Band] = []

    def add(span: Phase | Transaction, colour: str, name: str = "") -> None:
        start_s, end_s = max(span.start_s, scene.start_s), min(span.end_s, scene.end_s)
        if start_s < end_s:
            bands.append((start_s, end_s, colour, name))

    for event in transactions:
        if event.ok and event.phases and event.end_s - event.start_s >= _PHASES_FROM_PX * pixel_s:
            series = phase_series(phase.name for phase in event.phases if not phase.waiting)
            for phase in event.phases:
                if phase.end_s - phase.start_s > pixel_s / 2:
                    colour = look.disabled if phase.waiting else look.series[series[phase.name]]
                    add(phase, colour, phase.name)
        else:
            add(event, look.accent if event.ok else look.danger)
    return bands


@cache
def _brush(colour: str, base: str) -> QBrush:
    """Return a fifth of a colour over the background. Blending at every frame is far slower."""
    channels = zip(bytes.fromhex(colour[1:]), bytes.fromhex(base[1:]), strict=True)
    return QBrush(QColor(*((over + 4 * under) // 5 for over, under in channels)))


class Lane(Box):
    """One quantity, over the phases, with the pinned run, the marks and the ranges."""

    def __init__(self, quantity: Quantity, pen_px: int) -> None:
        super().__init__(QUANTITIES[quantity][1])
        self.quantity, self._pen_px = quantity, pen_px
        self.limits: Limits = (0.0, 0.05)
        self.axis.setGrid(255)
        self.axis.setZValue(0)
        self._bands = self.add(pg.BarGraphItem(x0=[], x1=[], y0=[], y1=[], pen=None), -1)
        self._pinned, self.curve, self._marks = (self.add(pg.PlotCurveItem(), n) for n in (1, 2, 3))
        self.gaps = self.add(pg.PlotCurveItem(), 3)
        self._trigger = self.add(pg.InfiniteLine(angle=0), 3)
        self.highlight = self.add(pg.LinearRegionItem(movable=False), 0)
        self.kept = RangeBars(self)
        self.range = self.add(pg.LinearRegionItem(), 4)
        self.cursors = [self.add(pg.InfiniteLine(angle=angle), 5) for angle in (90, 0)]
        for cursor in self.cursors:
            cursor.hide()

    def apply_theme(self) -> None:
        """Take the theme's colours."""
        look = theme.current()
        self.curve.setPen(look.trace, width=self._pen_px)
        self._pinned.setPen(look.series[6])
        self._marks.setPen(look.warning, width=2)
        self.gaps.setPen(look.danger, width=3)
        self._trigger.setPen(look.warning, style=Qt.PenStyle.DashLine)
        self.range.setBrush(theme.tint(look.text, 0.1))
        self.range.setHoverBrush(theme.tint(look.text, 0.14))
        self.highlight.setBrush(theme.tint(look.text, 0.22))
        for edge in self.highlight.lines:
            edge.setPen(look.text, width=1)
        for edge in self.range.lines:
            edge.setPen(look.accent, width=2)
            edge.setHoverPen(look.accent, width=4)
        for cursor in self.cursors:
            cursor.setPen(look.muted, style=Qt.PenStyle.DotLine)

    def draw(
        self, scene: Scene, bands: list[Band], gaps_s: NDArray[np.float64], bins: float, font: QFont
    ) -> None:
        """Show the scene. A gap is flagged at the top, since it may be narrower than a pixel."""
        assert scene.run is not None
        quantity, times, zero_s = self.quantity, (scene.start_s, scene.end_s), scene.zero_s
        curves = {self.curve: envelope_of(scene.run, quantity, times, bins, scene.horizon_s)}
        if scene.pinned and scene.pinned.id != scene.run.id:
            shift_s = scene.pinned_shift_s()
            curves[self._pinned] = envelope_of(
                scene.pinned, quantity, times, bins, math.inf, shift_s
            )
        self._pinned.setVisible(self._pinned in curves)
        is_current, from_zero = quantity == "current_a", quantity != "voltage_v"
        log = scene.logarithmic and from_zero
        self.limits = scene.locked.get(quantity) or limits_for(
            list(curves.values()), from_zero, log, scene.least_top_a if is_current else 0.0
        )
        limits = scaled(self.limits, log)
        if log != self.axis.logMode:
            self.look_at((0, 1), (0, 1))  # Exponents and values have other bounds.
            self.axis.setLogMode(log)
        self.look_at((times[0] - zero_s, times[1] - zero_s), limits)
        for curve, found in curves.items():
            feed(curve, found, limits, log, zero_s)
        self._draw_bands(bands, zero_s, limits)
        marks_s = np.array([mark.time_s for mark in scene.marks_in_view()])
        upright(self._marks, marks_s - zero_s, limits)
        flag = limits[1] - (limits[1] - limits[0]) * 8 / max(self.height(), 8), limits[1]
        upright(self.gaps, gaps_s - zero_s, flag)
        self._trigger.setVisible(is_current and scene.trigger_a is not None)
        if scene.trigger_a is not None:
            self._trigger.setValue(
                math.log10(max(scene.trigger_a, 1e-12)) if log else scene.trigger_a
            )
        self.highlight.setVisible(scene.highlight_s is not None)
        if scene.highlight_s is not None:
            self.highlight.setRegion([time_s - zero_s for time_s in scene.highlight_s])
        self.range.setVisible(scene.range_s is not None)
        if scene.range_s is not None:
            with QSignalBlocker(self.range):
                self.range.setRegion(scene.range_s)
            # One that fills the view lets a drag through, to pan.
            self.range.movable = scene.range_s[1] - scene.range_s[0] < scene.width_s
        metrics = QFontMetrics(font)
        kept = self.kept.draw(scene, limits, metrics, quantity == scene.quantities[0])
        self.write([*self._names(scene, bands, metrics), *kept], font)

    def _draw_bands(self, bands: list[Band], zero_s: float, limits: Limits) -> None:
        """Each is a pale column, and a phase has a foot in its full colour."""
        (low, high), base = limits, theme.current().base
        foot = low + (high - low) * 4 / max(self.height(), 4)
        bars = [(start, end, high, _brush(colour, base)) for start, end, colour, _ in bands]
        bars += [(start, end, foot, _brush(hue, hue)) for start, end, hue, name in bands if name]
        self._bands.setVisible(bool(bars))
        if bars:
            starts, ends, tops, brushes = zip(*bars, strict=True)
            x0, x1 = np.array(starts) - zero_s, np.array(ends) - zero_s
            self._bands.setOpts(x0=x0, x1=x1, y0=low, y1=np.array(tops), brushes=brushes)

    def _names(self, scene: Scene, bands: list[Band], metrics: QFontMetrics) -> Iterator[Text]:
        look, line, height = theme.current(), metrics.height(), self.height()
        per_s = self.width() / scene.width_s
        if scene.run is None or self.quantity != scene.quantities[0]:
            return
        for start_s, end_s, _, name in bands:
            if name and (room := (end_s - start_s) * per_s) >= line - 3:
                middle = (start_s - scene.start_s) * per_s + room / 2
                if (length := metrics.horizontalAdvance(name)) + 6 < room:
                    yield name, middle - length / 2, height - 8 - line, look.text, False
                elif length + 6 < height / 2:
                    yield name, middle - line / 2, height - 10, look.text, True
        for mark in scene.marks_in_view():
            yield mark.text, (mark.time_s - scene.start_s) * per_s + 5, 2, look.warning, False


class MarkerLane(Box):
    """High during each transaction, which it numbers. Its title says how they were placed."""

    def __init__(self) -> None:
        super().__init__()
        self.curve = self.add(pg.PlotCurveItem())
        self._title = ""

    def apply_theme(self) -> None:
        """Take the theme's colours."""
        self.curve.setPen(theme.current().accent)

    def draw(self, scene: Scene, font: QFont) -> None:
        """Show the scene."""
        first, shown = scene.in_view()
        every = scene.run.transactions if scene.run else ()
        title = _SOURCES.get(every[0].alignment, "Host clock") if every else "Marker"
        if title != self._title:
            self._title = title
            self.axis.setTicks([[(0.5, title)]])
        self.look_at((scene.start_s, scene.end_s), (-0.1, 1.1))
        some = shown[:: len(shown) // max(int(self.width()), 1) + 1]
        edges = np.array([(event.start_s, event.end_s) for event in some]).ravel()
        # A transaction that is still under way is not known yet, so a live line ends at the last.
        known_s = min(scene.extent_s, scene.end_s)
        if (scene.is_live and first + len(shown) >= len(every)) or scene.horizon_s < scene.end_s:
            known_s = shown[-1].end_s if shown else scene.start_s
        xs = np.concatenate([[max(scene.start_s, 0)], edges.repeat(2), [known_s]])
        ys = np.concatenate([[0], np.tile([0, 1, 1, 0], len(some)), [0]])
        margin_s = scene.width_s / 100
        self.curve.setData(xs.clip(scene.start_s - margin_s, scene.end_s + margin_s), ys)
        self.write(self._numbers(scene, QFontMetrics(font)), font)

    def _numbers(self, scene: Scene, metrics: QFontMetrics) -> Iterator[Text]:
        look, (first, shown) = theme.current(), scene.in_view()
        per_s, line = self.width() / scene.width_s, metrics.height()
        if len(shown) * line >= self.width():
            return
        for number, event in enumerate(shown, first + 1):
            left = max(event.start_s - scene.start_s, 0) * per_s
            text = f"#{number} warm-up" if event.warmup else f"#{number}"
            if not event.ok:
                text += " failed"
            if left + metrics.horizontalAdvance(text) + 6 < (event.end_s - scene.start_s) * per_s:
                colour = look.muted if event.ok else look.danger
                yield text, left + 4, (self.height() - line) / 2, colour, False


class Overview(Box):
    """Shows the whole run, and where the view stands in it. The curve is kept between frames."""

    pointed = Signal(float)
    """The moment that was clicked, or dragged to."""

    def __init__(self) -> None:
        super().__init__()
        self.setMouseEnabled(False, False)
        self.axis.setTicks([[(0.5, "Overview")]])
        self.axis.unlinkFromView()
        self.curve = self.add(pg.PlotCurveItem())
        self._view = self.add(pg.LinearRegionItem(movable=False), 1)
        self._made_for: object = None
        self._until_s = 0.0

    def apply_theme(self) -> None:
        """Take the theme's colours."""
        look = theme.current()
        self.setBackgroundColor(look.panel)
        self.curve.setPen(look.disabled)
        self._view.setBrush(theme.tint(look.accent, 0.15))
        for edge in self._view.lines:
            edge.setPen(look.accent)

    def draw(self, scene: Scene, bins: float) -> None:
        """Show the scene's run."""
        assert scene.run is not None
        wanted, end_s = (scene.run.trace, bins, scene.is_live), max(scene.extent_s, 1e-9)
        slack = _GROWTH if scene.is_live else 1.0
        if wanted != self._made_for or not self._until_s <= end_s <= slack * self._until_s:
            self._made_for, self._until_s = wanted, end_s
            times: Limits = (0.0, slack * end_s)
            found = envelope_of(scene.run, "current_a", times, bins, scene.horizon_s)
            limits = limits_for([found], from_zero=False)
            self.look_at(times, limits)
            feed(self.curve, found, limits, log=False)
        self._view.setRegion((scene.start_s, scene.end_s))

    def mouseClickEvent(self, event: Any) -> None:
        event.accept()
        self.pointed.emit(self.mapSceneToView(event.scenePos()).x())

    def mouseDragEvent(self, event: Any, axis: int = 0) -> None:
        self.mouseClickEvent(event)
