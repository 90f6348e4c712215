"""Paints a scene's lanes. The cost follows the pixels, whatever the length of the run."""

import math
from dataclasses import replace

from PySide6.QtCore import QLineF, Qt

from cipherwatt.analysis.labels import phase_series
from cipherwatt.gui.plot.axes import linear_ticks, log_ticks, tick_labels
from cipherwatt.gui.plot.curve import paint_curve
from cipherwatt.gui.plot.ink import CENTRE, RIGHT, Ink, hairline, shade
from cipherwatt.gui.plot.lane import Lane
from cipherwatt.gui.plot.scene import QUANTITIES, Scene
from cipherwatt.model.events import Transaction
from cipherwatt.model.samples import Quantity

_PHASES_FROM_PX = 24
_TRANSACTIONS_FROM_PX = 3


def paint_lane(ink: Ink, scene: Scene, lane: Lane, quantity: Quantity, is_top: bool) -> None:
    """Draw one quantity with its grid, its transactions and the pinned run."""
    look, run = ink.look, scene.run
    assert run is not None
    curves = [(lane.envelope(run, quantity, scene.horizon_s), look.trace, 1.0)]
    first, transactions = scene.in_view()
    if scene.pinned and scene.pinned.id != run.id:
        found = lane.envelope(scene.pinned, quantity, math.inf, _pinned_shift_s(scene, first))
        curves.insert(0, (found, look.series[6], 0.8))
    lane.logarithmic = scene.logarithmic and quantity != "voltage_v"
    least = scene.least_top_a if quantity == "current_a" else 0.0
    lane.scale_to([each[0] for each in curves], quantity != "voltage_v", least_high=least)
    if len(transactions) * _TRANSACTIONS_FROM_PX <= lane.width:
        for number, transaction in enumerate(transactions, first + 1):
            _paint_transaction(ink, lane, transaction, is_top)
            if is_top and scene.numbered:
                _paint_number(ink, lane, transaction, number)
    _paint_values(ink, lane, quantity)
    ink.painter.setClipRect(lane.box)
    for curve in curves:
        paint_curve(ink, lane, *curve)
    if quantity == "current_a" and scene.trigger_a is not None:
        y = float(lane.ys(scene.trigger_a))
        ink.painter.setPen(hairline(look.warning, Qt.PenStyle.DashLine))
        ink.painter.drawLine(QLineF(lane.left, y, lane.right, y))
    ink.painter.setClipping(False)


def paint_time_axis(ink: Ink, whole: Lane, zero_s: float) -> None:
    """Label the time below a lane, counting from `zero_s`."""
    lane = replace(whole, start_s=whole.start_s - zero_s, end_s=whole.end_s - zero_s)
    ticks = linear_ticks(lane.start_s, lane.end_s, int(lane.width / (7 * ink.line_px)))
    ink.use(ink.look.muted)
    for tick, text in zip(ticks, tick_labels(tuple(ticks), "s"), strict=True):
        ink.fill(x := int(lane.x(tick)), lane.bottom, 1, 4, ink.look.muted)
        if x + ink.width(text) / 2 < lane.right + 10:
            ink.text(x, lane.bottom + 4, text, CENTRE)


def _pinned_shift_s(scene: Scene, index: int) -> float:
    """Line up the first transaction in view with its counterpart in the pinned run."""
    assert scene.run and scene.pinned
    own, theirs = scene.run.transactions, scene.pinned.transactions
    if not own or not theirs:
        return 0.0
    index = min(index + (index < len(own) - 1 and own[index].start_s < scene.start_s), len(own) - 1)
    return own[index].start_s - theirs[min(index, len(theirs) - 1)].start_s


def _paint_values(ink: Ink, lane: Lane, quantity: Quantity) -> None:
    look, (title, unit) = ink.look, QUANTITIES[quantity]
    lines = lane.height / ink.line_px
    most = int(max(lines / 2.4, min(lines / 1.3, 5), 2))
    ticks = (log_ticks if lane.logarithmic else linear_ticks)(lane.low, lane.high, most)
    places = lane.ys(ticks).tolist()
    ink.painter.setPen(hairline(look.muted, opacity=0.2))
    ink.painter.drawLines([QLineF(lane.left, y, lane.right, y) for y in places])
    ink.use(look.muted)
    for y, text in zip(places, tick_labels(tuple(ticks), unit), strict=True):
        if y > lane.top + 1.4 * ink.line_px:
            ink.text(lane.left - 7, y - ink.line_px / 2, text, RIGHT)
    ink.text(lane.left - 7, lane.top, title, RIGHT)


def _paint_transaction(ink: Ink, lane: Lane, transaction: Transaction, named: bool) -> None:
    look, left = ink.look, lane.x(transaction.start_s)
    width = lane.x(transaction.end_s) - left
    if transaction.ok and transaction.phases and width >= _PHASES_FROM_PX:
        _paint_phases(ink, lane, transaction, named)
    else:
        name = look.accent if transaction.ok else look.danger
        ink.fill(left, lane.top, width, lane.height, shade(name, look.base))


def _paint_number(ink: Ink, lane: Lane, transaction: Transaction, number: int) -> None:
    left = lane.x(transaction.start_s)
    width = lane.x(transaction.end_s) - left
    text = f"#{number}" + " warm-up" * transaction.warmup + " failed" * (not transaction.ok)
    if width > ink.line_px and ink.width(text) + 4 < width:
        ink.use(ink.look.muted if transaction.ok else ink.look.danger)
        ink.text(left + 3, lane.top + 2, text)


def _paint_phases(ink: Ink, lane: Lane, transaction: Transaction, named: bool) -> None:
    look, bottom = ink.look, lane.bottom
    ink.use(look.text)
    shortest_s = 0.5 * (lane.end_s - lane.start_s) / lane.width
    for phase in [each for each in transaction.phases if each.end_s - each.start_s > shortest_s]:
        left = lane.x(phase.start_s)
        if not (width := lane.x(phase.end_s) - left):
            continue
        name = look.disabled if phase.waiting else look.series[phase_series(phase.name)]
        ink.fill(left, lane.top, width, lane.height - 4, shade(name, look.base))
        ink.fill(left, bottom - 4, width, 4, name)
        if named and width >= ink.line_px - 3:
            if (length := ink.width(phase.name) + 6) < width:
                ink.text(left + width / 2, bottom - 8 - ink.line_px, phase.name, CENTRE)
            elif length < lane.height / 2:
                ink.upright_text(left + width / 2, bottom - 10, phase.name)
