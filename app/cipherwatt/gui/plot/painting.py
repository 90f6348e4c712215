"""Paints a scene. Its cost follows the pixels, whatever the length of the run."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from cipherwatt.analysis.labels import phase_series
from cipherwatt.gui import theme
from cipherwatt.gui.plot.axes import linear_ticks, log_ticks, tick_labels
from cipherwatt.gui.plot.scene import QUANTITIES, Scene
from cipherwatt.model.events import Transaction
from cipherwatt.model.run import Run
from cipherwatt.model.samples import Envelope, Quantity

_Align = Qt.AlignmentFlag
_PHASES_FROM_PX = 24


@cache
def _shade(colour: str, base: str) -> QColor:
    """Return a fifth of a colour over the background. Blending at every frame is far slower."""
    over, under = (bytes.fromhex(each[1:]) for each in (colour, base))
    return QColor(*((a + 4 * b) // 5 for a, b in zip(over, under, strict=True)))


def hairline(colour: str | QColor, style: Qt.PenStyle = Qt.PenStyle.SolidLine) -> QPen:
    """Return a pen one pixel of the screen wide. Any wider one is many times slower."""
    return QPen(QColor(colour), 0, style)


@dataclass
class Lane:
    """One quantity's part of the plot, with its scale. On a log scale the limits are exponents."""

    box: QRectF
    start_s: float
    end_s: float
    low: float = 0.0
    high: float = 1.0
    logarithmic: bool = False

    def x(self, time_s: ArrayLike) -> NDArray[np.float64]:
        """Place times, kept near enough to the box for Qt to draw them."""
        share = (np.asarray(time_s, np.float64) - self.start_s) / (self.end_s - self.start_s)
        return np.asarray(self.box.left() + self.box.width() * share.clip(-1, 2))

    def y(self, values: ArrayLike) -> NDArray[np.float64]:
        """Place values."""
        levels = np.asarray(values, np.float64)
        if self.logarithmic:
            levels = np.log10(np.maximum(levels, 10**self.low))
        share = (levels - self.low) / (self.high - self.low)
        return np.asarray(self.box.bottom() - self.box.height() * share.clip(-1, 2))

    def span(self, start_s: float, end_s: float) -> QRectF:
        """Return the part of the box between two times."""
        x, y, width, height = self.box.x(), self.box.y(), self.box.width(), self.box.height()
        scale = width / (self.end_s - self.start_s)
        left = min(max((start_s - self.start_s) * scale, 0.0), width)
        right = min(max((end_s - self.start_s) * scale, 0.0), width)
        return QRectF(x + left, y, right - left, height)

    def scale_to(self, envelopes: list[Envelope], from_zero: bool, room_px: int = 26) -> None:
        """Choose limits that hold the values, with room above for names."""
        values = np.concatenate([part for each in envelopes for part in (each.low, each.high)])
        values = values[np.isfinite(values) & ((values > 0) | (not self.logarithmic))]
        if not len(values):
            self.low, self.high = (-3.0, -1.0) if self.logarithmic else (0.0, 0.05)
            return
        low, high = float(values.min()), float(values.max())
        if self.logarithmic:
            low, high = math.log10(max(low, high * 1e-7)) - 0.1, math.log10(high)
        elif from_zero:
            low = min(low, 0.0)
        else:
            low -= max(0.2 * (high - low), 0.005 * abs(high))
        room = max(high - low, 1e-9) * max(
            0.12, room_px / max(self.box.height() - room_px, room_px)
        )
        self.low, self.high = low, high + room
        if from_zero and not self.logarithmic:  # In steps, so that a live plot keeps still.
            step = 10 ** math.floor(math.log10(self.high - low)) / 2
            self.high = math.ceil(self.high / step) * step


def envelope_of(
    run: Run,
    lane: Lane,
    quantity: Quantity,
    until_s: float,
    shift_s: float = 0.0,
    thinning: int = 1,
) -> Envelope:
    """Return a run's values in a lane, ending with a point at which the last sample ends."""
    end_s = min(lane.end_s, until_s, run.trace.end_s + shift_s)
    pixels = lane.box.width() * (end_s - lane.start_s) / (lane.end_s - lane.start_s)
    found = run.trace.envelope(
        lane.start_s - shift_s, end_s - shift_s, max(int(pixels / thinning), 1), quantity
    )
    if not len(found.time_s):
        return found
    return Envelope(
        np.append(found.time_s + shift_s, end_s),
        *(np.append(each, each[-1]) for each in (found.low, found.high)),
    )


def paint_trace(painter: QPainter, lane: Lane, found: Envelope, colour: str | QColor) -> None:
    """Draw each bin from its lowest value to its highest, and hold it until the next."""
    from pyqtgraph.functions import arrayToQPath  # Slow to load, and an empty window needs none.

    if len(found.time_s) < 2:
        return
    x = lane.x(found.time_s)
    low, high = lane.y(found.low[:-1]), lane.y(found.high[:-1])
    if len(x) > lane.box.width() / 4 and float(np.diff(x).max()) < 8:
        xs, ys = x[:-1].repeat(2), np.column_stack([low, high])
        ys[1::2] = ys[1::2, ::-1]  # Each stroke starts where the last one ended.
    else:
        xs, ys = (
            np.column_stack([x[:-1], x[:-1], x[1:]]).ravel(),
            np.column_stack([low, high, high]),
        )
    painter.setPen(hairline(colour))
    painter.drawPath(arrayToQPath(xs, ys.ravel(), "finite"))


def paint_lane(
    painter: QPainter, scene: Scene, lane: Lane, quantity: Quantity, is_top: bool
) -> None:
    """Draw one quantity with its grid, its transactions and the pinned run."""
    look, run = theme.current(), scene.run
    assert run is not None
    traces = [(envelope_of(run, lane, quantity, scene.horizon_s), QColor(look.trace))]
    first, transactions = scene.in_view()
    if (
        scene.pinned
        and scene.pinned is not run
        and (shift_s := _pinned_shift_s(scene, first)) is not None
    ):
        traces.insert(
            0,
            (
                envelope_of(scene.pinned, lane, quantity, math.inf, shift_s),
                theme.tint(look.series[6], 0.8),
            ),
        )
    lane.logarithmic = scene.logarithmic and quantity != "voltage_v"
    lane.scale_to([each for each, _ in traces], from_zero=quantity != "voltage_v")
    for number, transaction in _spaced(lane, first, transactions):
        _paint_transaction(painter, lane, transaction, number if is_top else 0)
    _paint_values(painter, lane, quantity)
    painter.setClipRect(lane.box)
    for found, colour in traces:
        paint_trace(painter, lane, found, colour)
    if quantity == "current_a" and scene.trigger_a is not None:
        y = float(lane.y(scene.trigger_a))
        painter.setPen(hairline(look.warning, Qt.PenStyle.DashLine))
        painter.drawLine(QLineF(lane.box.left(), y, lane.box.right(), y))
    painter.setClipping(False)


def _pinned_shift_s(scene: Scene, index: int) -> float | None:
    """Line up the first transaction in view with its counterpart in the pinned run."""
    assert scene.run and scene.pinned
    own, theirs = scene.run.transactions, scene.pinned.transactions
    if not own or not theirs:
        return 0.0
    index = min(index + (index < len(own) - 1 and own[index].start_s < scene.start_s), len(own) - 1)
    return own[index].start_s - theirs[min(index, len(theirs) - 1)].start_s


def _spaced(
    lane: Lane, first: int, transactions: tuple[Transaction, ...]
) -> list[tuple[int, Transaction]]:
    """Leave transactions out once they are too many to be told apart."""
    return (
        [] if len(transactions) > lane.box.width() / 3 else list(enumerate(transactions, first + 1))
    )


def _paint_values(painter: QPainter, lane: Lane, quantity: Quantity) -> None:
    look, box, (title, unit) = theme.current(), lane.box, QUANTITIES[quantity]
    most = max(int(box.height() / 38), 2)
    ticks = (log_ticks if lane.logarithmic else linear_ticks)(lane.low, lane.high, most)
    for y, text in zip(lane.y(ticks).tolist(), tick_labels(ticks, unit), strict=True):
        painter.setPen(hairline(theme.tint(look.muted, 0.2)))
        painter.drawLine(QLineF(box.left(), y, box.right(), y))
        painter.setPen(QColor(look.muted))
        if y > box.top() + 22:
            painter.drawText(
                QRectF(0, y - 12, box.left() - 7, 22), _Align.AlignRight | _Align.AlignVCenter, text
            )
    painter.drawText(QRectF(0, box.top(), box.left() - 7, 18), _Align.AlignRight, title)


def _paint_transaction(
    painter: QPainter, lane: Lane, transaction: Transaction, number: int
) -> None:
    look, whole = theme.current(), lane.span(transaction.start_s, transaction.end_s)
    has_phases = transaction.ok and bool(transaction.phases) and whole.width() >= _PHASES_FROM_PX
    if not has_phases:
        painter.fillRect(whole, _shade(look.accent if transaction.ok else look.danger, look.base))
    metrics = painter.fontMetrics()
    for phase in transaction.phases if has_phases else ():
        if (box := lane.span(phase.start_s, phase.end_s)).width() < 0.3:
            continue
        colour = look.disabled if phase.waiting else look.series[phase_series(phase.name)]
        painter.fillRect(box, _shade(colour, look.base))
        painter.fillRect(QRectF(box.left(), box.bottom() - 4, box.width(), 4), QColor(colour))
        painter.setPen(QColor(look.text))
        length = metrics.horizontalAdvance(phase.name) + 6
        if number and length < box.width():
            painter.drawText(
                box.adjusted(0, 0, 0, -8), _Align.AlignHCenter | _Align.AlignBottom, phase.name
            )
        elif number and box.width() >= metrics.height() - 3 and length < box.height() / 2:
            painter.save()
            painter.translate(box.center().x() + metrics.ascent() / 2 - 2, box.bottom() - 10)
            painter.rotate(-90)
            painter.drawText(QPointF(0, 0), phase.name)
            painter.restore()
    text = f"#{number}" + " warm-up" * transaction.warmup + " failed" * (not transaction.ok)
    if number and metrics.horizontalAdvance(text) + 4 < whole.width():
        painter.setPen(QColor(look.muted if transaction.ok else look.danger))
        painter.drawText(whole.adjusted(3, 2, 0, 0), _Align.AlignLeft | _Align.AlignTop, text)


def paint_time_axis(painter: QPainter, whole: Lane, zero_s: float) -> None:
    """Label the time below a lane, counting from `zero_s`."""
    box = whole.box
    lane = Lane(box, whole.start_s - zero_s, whole.end_s - zero_s)
    ticks = linear_ticks(
        lane.start_s, lane.end_s, int(box.width() / (9 * painter.fontMetrics().height()))
    )
    painter.setPen(hairline(theme.current().muted))
    for x, text in zip(lane.x(ticks).tolist(), tick_labels(ticks, "s"), strict=True):
        painter.drawLine(QLineF(x, box.bottom(), x, box.bottom() + 4))
        if x + painter.fontMetrics().horizontalAdvance(text) / 2 < box.right() + 10:
            painter.drawText(QRectF(x - 80, box.bottom() + 4, 160, 30), _Align.AlignHCenter, text)
