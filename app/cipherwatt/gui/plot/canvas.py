"""The widget that shows a scene, with the overview strip, the range, marks and the crosshair."""

import time
from dataclasses import replace

from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from cipherwatt.gui.plot import painting
from cipherwatt.gui.plot.ink import Ink, colour, hairline
from cipherwatt.gui.plot.lane import Lane
from cipherwatt.gui.plot.overview import Overview
from cipherwatt.gui.plot.scene import QUANTITIES, Scene
from cipherwatt.model.errors import CipherWattError
from cipherwatt.model.units import si

_STRIP_PX, _GRIP_PX = 30, 6


class Canvas(QWidget):
    """Drag to pan, wheel to zoom, Shift-drag for a range. The arrow keys, + and − do the same."""

    moved = Signal()
    """The user has changed the view or the range."""

    def __init__(self, scene: Scene, strip: bool = True) -> None:
        super().__init__()
        self.scene = scene
        self.empty_text = ""
        self.pointer: QPointF | None = None
        self.frame_s = 0.0
        """How long recent frames took."""
        self._strip_px = _STRIP_PX * strip
        self._overview = Overview()
        self._drag: tuple[str, float] | None = None
        """What is held, and the moment or distance by which."""
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAccessibleName("Plot")
        self.setMinimumHeight(150)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def time_at(self, x: float) -> float:
        """Return the moment under a place."""
        return self._whole().time_at(x)

    def _whole(self) -> Lane:
        scene, line = self.scene, self.fontMetrics().height()
        width = max(self.width() - 5 * line - 14, 1)
        height = max(self.height() - line - 20 - self._strip_px, 1)
        return Lane(5 * line, 6, width, height, scene.start_s, scene.end_s)

    def _strip(self, whole: Lane) -> Lane:
        top, end_s = self.height() - self._strip_px - 4, max(self.scene.extent_s, 1e-9)
        return Lane(whole.left, top, whole.width, self._strip_px, 0.0, end_s)

    def paintEvent(self, event: QPaintEvent) -> None:
        start_s = time.perf_counter()
        with QPainter(self) as painter:
            ink, run, text = Ink(painter), self.scene.run, self.empty_text
            painter.fillRect(self.rect(), colour(ink.look.base))
            try:
                if run is not None:
                    self._paint(ink)
                    has_samples = len(run.trace) or self.scene.is_live
                    text = "" if has_samples else "This run has no samples."
            except CipherWattError as error:
                text = str(error)
            if text:
                ink.use(ink.look.muted)
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(40, 0, -40, 0), flags, text)
        self.frame_s += (time.perf_counter() - start_s - self.frame_s) / 8

    def _paint(self, ink: Ink) -> None:
        scene, whole = self.scene, self._whole()
        pitch = (whole.height + 8) / len(scene.quantities)
        for index, quantity in enumerate(scene.quantities):
            lane = replace(whole, top=whole.top + index * pitch, height=pitch - 8)
            painting.paint_lane(ink, scene, lane, quantity, not index)
        painting.paint_time_axis(ink, whole, scene.zero_s)
        self._paint_overlays(ink, whole)
        if self._strip_px:
            self._overview.paint(ink, scene, self._strip(whole))
        if self.pointer is not None and whole.box.contains(self.pointer) and not self._drag:
            self._paint_crosshair(ink, whole.box, self.pointer)

    def _paint_overlays(self, ink: Ink, whole: Lane) -> None:
        scene, look = self.scene, ink.look
        assert scene.run is not None
        lines = [(mark.time_s, look.warning, mark.text) for mark in scene.run.info.marks]
        if scene.range_s:
            ink.painter.fillRect(whole.span(*scene.range_s), colour(look.text, 0.1))
            lines += [(each, look.accent, "") for each in scene.range_s]
        for time_s, name, text in lines:
            if scene.start_s <= time_s <= scene.end_s:
                ink.fill((x := whole.x(time_s)) - 1, whole.top, 2, whole.height, name)
                if text:
                    ink.use(name)
                    ink.text(x + 5, whole.top + ink.line_px + 4, text)
                else:
                    ink.fill(x - 4, whole.top + whole.height / 2 - 12, 8, 24, name)

    def _paint_crosshair(self, ink: Ink, box: QRectF, at: QPointF) -> None:
        painter, lines = ink.painter, self.readout(self.time_at(at.x()))
        painter.setPen(hairline(ink.look.muted, Qt.PenStyle.DotLine))
        painter.drawLines(
            [
                QLineF(at.x(), box.top(), at.x(), box.bottom()),
                QLineF(box.left(), at.y(), box.right(), at.y()),
            ]
        )
        note = painter.boundingRect(QRectF(0, 0, 600, 300), 0, lines).adjusted(-6, -4, 6, 4)
        note.moveTopLeft(at + QPointF(12, 12))
        if note.right() > box.right():
            note.moveRight(at.x() - 12)
        note.moveBottom(min(note.bottom(), box.bottom()))
        painter.fillRect(note, colour(ink.look.raised))
        ink.use(ink.look.text)
        painter.drawText(note.adjusted(6, 4, 0, 0), 0, lines)

    def readout(self, time_s: float) -> str:
        """Say what is at a moment: the sample, and the phase."""
        scene, lines = self.scene, [si(time_s - self.scene.zero_s, "s", 5)]
        assert scene.run is not None
        if time_s <= scene.horizon_s and len(sample := scene.run.trace.read(time_s, time_s + 1e-9)):
            current_a, voltage_v = float(sample.current_a[0]), float(sample.voltage_v[0])
            values = zip(
                (current_a, voltage_v, current_a * voltage_v), QUANTITIES.values(), strict=True
            )
            lines.append("   ".join(si(value, unit) for value, (_, unit) in values))
        for transaction in scene.in_view()[1]:
            if transaction.start_s <= time_s < transaction.end_s:
                here = [each for each in transaction.phases if each.start_s <= time_s < each.end_s]
                lines += [f"{each.name}: {si(each.end_s - each.start_s, 's')}" for each in here]
                lines += [transaction.error[:80]] * (not transaction.ok)
        return "\n".join(lines)

    def _grip(self, at: QPointF) -> tuple[str, float]:
        scene, time_s = self.scene, self.time_at(at.x())
        if self._strip_px and at.y() >= self._strip(self._whole()).top:
            return "strip", 0.0
        if scene.range_s:
            for held_s, other_s in (scene.range_s, scene.range_s[::-1]):
                if abs(held_s - time_s) / scene.width_s * self._whole().width <= _GRIP_PX:
                    return "edge", other_s
            if (
                scene.range_s[0] < time_s < scene.range_s[1]
                and scene.range_s[1] - scene.range_s[0] < scene.width_s
            ):
                return "range", time_s - scene.range_s[0]
        return "view", time_s

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            fresh = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            self._drag = (
                ("edge", self.time_at(event.position().x()))
                if fresh
                else self._grip(event.position())
            )
            if self._drag[0] == "strip":
                self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.pointer = at = event.position()
        if self._drag is None:
            shapes = {"edge": Qt.CursorShape.SizeHorCursor, "view": Qt.CursorShape.CrossCursor}
            self.setCursor(shapes.get(self._grip(at)[0], Qt.CursorShape.OpenHandCursor))
            self.update()
            return
        scene, (held, anchor_s), time_s = self.scene, self._drag, self.time_at(at.x())
        if held == "edge":
            scene.range_s = (min(anchor_s, time_s), max(anchor_s, time_s))
        elif held == "range" and scene.range_s:
            scene.range_s = (
                time_s - anchor_s,
                time_s - anchor_s + scene.range_s[1] - scene.range_s[0],
            )
        elif held == "strip":
            middle_s = self._strip(self._whole()).time_at(at.x())
            scene.pan((middle_s - scene.start_s) / scene.width_s - 0.5)
        else:
            scene.pan((anchor_s - time_s) / scene.width_s)
        self._moved()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._drag = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        time_s = self.time_at(event.position().x())
        under = [each for each in self.scene.in_view()[1] if each.start_s <= time_s <= each.end_s]
        self.scene.frame(under[0]) if under else self.scene.fit()
        self._moved()

    def wheelEvent(self, event: QWheelEvent) -> None:
        turn = event.angleDelta()
        if abs(turn.x()) > abs(turn.y()):
            self.scene.pan(-turn.x() / 1200)
        else:
            self.scene.zoom(0.8 ** (turn.y() / 120), self.time_at(event.position().x()))
        self._moved()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        scene, keys = self.scene, Qt.Key
        pans = {keys.Key_Left.value: -0.1, keys.Key_Right.value: 0.1}
        zooms = {key.value: 0.7 for key in (keys.Key_Plus, keys.Key_Equal, keys.Key_Up)}
        zooms |= {key.value: 1 / 0.7 for key in (keys.Key_Minus, keys.Key_Down)}
        if event.key() in pans:
            scene.pan(pans[event.key()])
        elif event.key() in zooms:
            scene.zoom(zooms[event.key()], (scene.start_s + scene.end_s) / 2)
        else:
            super().keyPressEvent(event)
            return
        self._moved()

    def leaveEvent(self, event: QEvent) -> None:
        self.pointer = None
        self.update()

    def _moved(self) -> None:
        self.moved.emit()
        self.update()
