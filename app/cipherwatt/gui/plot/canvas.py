"""The widget that shows a scene, with the overview strip, the range, marks and the crosshair."""

from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from cipherwatt.gui import theme
from cipherwatt.gui.plot import painting
from cipherwatt.gui.plot.painting import Lane, hairline
from cipherwatt.gui.plot.scene import QUANTITIES, Scene
from cipherwatt.model.errors import CipherWattError
from cipherwatt.model.units import si

_STRIP_PX, _GRIP_PX = 30, 6
_Align = Qt.AlignmentFlag


class Canvas(QWidget):
    """Drag to pan, wheel to zoom, Shift-drag for a range. The arrow keys, + and − do the same."""

    moved = Signal()
    """The user has changed the view or the range."""

    def __init__(self, scene: Scene, strip: bool = True) -> None:
        super().__init__()
        self.scene = scene
        self.empty_text = ""
        self.pointer: QPointF | None = None
        self._strip_px = _STRIP_PX * strip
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
        box = self._whole().box
        return self.scene.start_s + (x - box.left()) / box.width() * self.scene.width_s

    def _whole(self) -> Lane:
        line = self.fontMetrics().height()
        box = QRectF(self.rect()).adjusted(5 * line, 6, -14, -(line + 14 + self._strip_px))
        return Lane(box, self.scene.start_s, self.scene.end_s)

    def _strip(self) -> Lane:
        box = self._whole().box
        place = QRectF(box.left(), self.height() - self._strip_px - 4, box.width(), self._strip_px)
        return Lane(place, 0.0, max(self.scene.extent_s, 1e-9))

    def paintEvent(self, event: QPaintEvent) -> None:
        look = theme.current()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(look.base))
            text = self.empty_text
            try:
                if self.scene.run is not None:
                    self._paint(painter)
                    text = (
                        ""
                        if len(self.scene.run.trace) or self.scene.is_live
                        else "This run has no samples."
                    )
            except CipherWattError as error:
                text = str(error)
            painter.setPen(QColor(look.muted))
            painter.drawText(
                self.rect().adjusted(40, 0, -40, 0),
                _Align.AlignCenter | Qt.TextFlag.TextWordWrap,
                text,
            )

    def _paint(self, painter: QPainter) -> None:
        scene, whole = self.scene, self._whole()
        height = (whole.box.height() + 8) / len(scene.quantities)
        for index, quantity in enumerate(scene.quantities):
            box = QRectF(
                whole.box.left(), whole.box.top() + index * height, whole.box.width(), height - 8
            )
            painting.paint_lane(
                painter, scene, Lane(box, scene.start_s, scene.end_s), quantity, not index
            )
        painting.paint_time_axis(painter, whole, scene.zero_s)
        self._paint_overlays(painter, whole)
        if self._strip_px:
            self._paint_strip(painter)
        if self.pointer is not None and whole.box.contains(self.pointer) and not self._drag:
            self._paint_crosshair(painter, whole.box, self.pointer)

    def _paint_overlays(self, painter: QPainter, whole: Lane) -> None:
        scene, look, box = self.scene, theme.current(), whole.box
        assert scene.run is not None
        lines = [(mark.time_s, look.warning, mark.text) for mark in scene.run.info.marks]
        if scene.range_s:
            painter.fillRect(whole.span(*scene.range_s), theme.tint(look.text, 0.1))
            lines += [(each, look.accent, "") for each in scene.range_s]
        for time_s, colour, text in lines:
            if scene.start_s <= time_s <= scene.end_s:
                x = float(whole.x(time_s))
                painter.fillRect(QRectF(x - 1, box.top(), 2, box.height()), QColor(colour))
                painter.setPen(QColor(colour))
                painter.drawText(QPointF(x + 5, box.top() + 32), text)
                if not text:
                    painter.fillRect(QRectF(x - 4, box.center().y() - 12, 8, 24), QColor(colour))

    def _paint_strip(self, painter: QPainter) -> None:
        scene, look, strip = self.scene, theme.current(), self._strip()
        assert scene.run is not None
        painter.fillRect(strip.box, QColor(look.panel))
        found = painting.envelope_of(scene.run, strip, "current_a", scene.horizon_s, thinning=3)
        strip.scale_to([found], from_zero=False, room_px=2)
        painting.paint_trace(painter, strip, found, look.disabled)
        view = strip.span(scene.start_s, scene.end_s)
        painter.fillRect(view, theme.tint(look.accent, 0.15))
        painter.setPen(hairline(look.accent))
        painter.drawRect(view)
        painter.setPen(QColor(look.muted))
        painter.drawText(
            QRectF(0, strip.box.top(), strip.box.left() - 7, self._strip_px),
            _Align.AlignRight | _Align.AlignVCenter,
            "Overview",
        )

    def _paint_crosshair(self, painter: QPainter, box: QRectF, at: QPointF) -> None:
        look, lines = theme.current(), self.readout(self.time_at(at.x()))
        painter.setPen(hairline(look.muted, Qt.PenStyle.DotLine))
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
        painter.fillRect(note, QColor(look.raised))
        painter.setPen(QColor(look.text))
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
        if self._strip_px and at.y() >= self._strip().box.top():
            return "strip", 0.0
        if scene.range_s:
            for held_s, other_s in (scene.range_s, scene.range_s[::-1]):
                if abs(float(self._whole().x(held_s)) - at.x()) <= _GRIP_PX:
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
            box = self._strip().box
            middle_s = (at.x() - box.left()) / box.width() * scene.extent_s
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
