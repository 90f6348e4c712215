"""The widget that shows a scene: pyqtgraph's view boxes, stacked on one time axis."""

from functools import partial
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QGraphicsView, QSizePolicy

from cipherwatt.gui import theme
from cipherwatt.gui.plot.axes import Axis
from cipherwatt.gui.plot.digital import DigitalLanes, InputMenu
from cipherwatt.gui.plot.items import Box
from cipherwatt.gui.plot.lane import Lane, MarkerLane, Overview, bands_of
from cipherwatt.gui.plot.log_lane import LogLane
from cipherwatt.gui.plot.scene import QUANTITIES, Scene
from cipherwatt.gui.widgets import label
from cipherwatt.model.errors import CipherWattError

_KEYS = Qt.Key
_PANS = {_KEYS.Key_Left.value: -0.1, _KEYS.Key_Right.value: 0.1}
_ZOOMS = {key.value: 0.7 for key in (_KEYS.Key_Plus, _KEYS.Key_Equal, _KEYS.Key_Up)} | {
    key.value: 1 / 0.7 for key in (_KEYS.Key_Minus, _KEYS.Key_Down)
}


class Canvas(pg.GraphicsLayoutWidget):  # type: ignore[misc]
    """Drag to pan, wheel to zoom, Shift-drag for a range. The arrow keys, + and − do the same.

    `shown` holds the state, and `draw` brings the picture up to it. A `bare` canvas is for an
    audience: it has a bold curve alone, and takes no input.
    """

    moved = Signal()
    """The user has changed the view or the range."""
    clicked = Signal(float)
    """The user has clicked on a moment, without dragging."""

    def __init__(self, shown: Scene, bare: bool = False) -> None:
        self._soon: QTimer | None = None  # pyqtgraph sends events from within its constructor.
        super().__init__()
        self._arranged_for: object = None
        self.shown, self._bare = shown, bare
        self.empty_text = ""
        self.pointer: QPointF | None = None
        self.lanes = {quantity: Lane(quantity, 2 if bare else 1) for quantity in QUANTITIES}
        self.marker, self.overview, self._time = MarkerLane(), Overview(), Axis("bottom", "s")
        self.log = LogLane()
        self.digital, self.input_menu = DigitalLanes(), InputMenu(self, shown)
        self.input_menu.chosen.connect(self._draw_soon)
        self._inputs: list[int] = []
        self._readout = pg.TextItem()
        self._readout.setZValue(10)
        self.scene().addItem(self._readout)
        self._message = label(role="muted", wrap=True)
        self._message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._message.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._message.setParent(self)
        self._message.setContentsMargins(60, 0, 60, 0)
        for box in (*self.lanes.values(), self.marker, self.digital, self.log):
            box.handled.connect(partial(self._dragged, box))
            box.selected.connect(self._select)
        for lane in self.lanes.values():
            lane.range.sigRegionChanged.connect(lambda region: self._select(*region.getRegion()))
        self.overview.pointed.connect(self._centre)
        self.scene().sigMouseClicked.connect(self._clicked)
        self._soon = QTimer(self, singleShot=True)
        self._soon.timeout.connect(lambda: None if self.closed else self.draw())
        self.ci.setContentsMargins(2, 8, 16, 4)
        self.ci.layout.setHorizontalSpacing(0)
        self.ci.layout.setVerticalSpacing(8)
        self.setInteractive(not bare)
        self.setViewportUpdateMode(QGraphicsView.ViewportUpdateMode.BoundingRectViewportUpdate)
        self.setCacheMode(QGraphicsView.CacheModeFlag.CacheNone)
        self.setRenderHint(QPainter.RenderHint.TextAntialiasing)
        self.setAccessibleName("Plot")
        self.setMinimumHeight(150)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.draw()

    @property
    def top(self) -> Lane:
        """The first lane in view."""
        return self.lanes[self.shown.quantities[0]]

    def time_at(self, x: float) -> float:
        """Return the moment under a place."""
        return float(self.top.mapSceneToView(QPointF(x, 0)).x() + self.shown.zero_s)

    def draw(self) -> None:
        """Fetch the summaries that the view needs, and hand them to the lanes."""
        scene, text = self.shown, self.empty_text
        self.ci.setVisible(scene.run is not None)
        if self.backgroundBrush().color().name() != (base := theme.current().base):
            self.setBackground(base)
        try:
            if scene.run is not None:
                self._arrange()
                self._draw_lanes()
                text = "" if len(scene.run.trace) or scene.is_live else "This run has no samples."
        except CipherWattError as error:
            text = str(error)
        self._message.setText(text)
        self._message.setGeometry(self.rect())
        self._message.setVisible(bool(text))
        self._point()

    def _draw_lanes(self) -> None:
        scene, width, font = self.shown, max(self.top.width(), 1), self.font()
        bands, bins = bands_of(scene, width), width * self.devicePixelRatioF()
        assert scene.run is not None
        gaps_s = scene.run.trace.gaps(scene.start_s, min(scene.end_s, scene.horizon_s), int(width))
        for quantity in scene.quantities:
            self.lanes[quantity].draw(scene, bands, gaps_s, bins, font)
        if not self._bare:
            self.marker.draw(scene, font)
            self.overview.draw(scene, bins)
        if scene.log.lines:
            self.log.draw(scene, font)
        if self._inputs:
            self.digital.draw(scene, self.devicePixelRatioF())

    def _arrange(self) -> None:
        """Stack the lanes that are wanted, in the theme's colours and the widget's font."""
        look, line = theme.current(), self.fontMetrics().height()
        scene, run = self.shown, self.shown.run
        assert run is not None
        marked = not self._bare and bool(run.transactions or run.info.setup.workload)
        names = () if self._bare else run.info.digital_inputs
        inputs = self.input_menu.shown_inputs() if names else []
        digital = names, inputs, run.info.marker_input
        wanted = tuple(scene.quantities), marked, digital, bool(scene.log.lines), look.name, line
        if wanted == self._arranged_for:
            return
        self._arranged_for, self._inputs = wanted, inputs
        (self.addAction if names else self.removeAction)(self.input_menu.menuAction())
        self.ci.clear()
        boxes: list[Box] = [self.lanes[quantity] for quantity in scene.quantities]
        if marked:
            boxes.append(self.marker)
        if inputs:
            boxes.append(self.digital)
        if scene.log.lines:
            boxes.append(self.log)
        rows = dict(enumerate(boxes))
        self.ci.addItem(self._time, len(boxes), 1)
        if not self._bare:
            rows[len(boxes) + 1] = self.overview
        for row, box in rows.items():
            self.ci.addItem(box.axis, row, 0)
            self.ci.addItem(box, row, 1)
            box.axis.setWidth(6 * line)
            box.axis.apply_theme(self.font())
            box.apply_theme()
        for quantity, lane in self.lanes.items():
            lane.axis.setLabel(QUANTITIES[quantity][0], color=look.muted)
            lane.axis.label.setFont(self.font())
        for box, height in ((self.marker, line + 8), (self.log, line + 8), (self.overview, 28)):
            box.setFixedHeight(height)
            box.axis.setHeight(height)
        self.digital.arrange(run, inputs, self.font())
        self._time.linkToView(self.top)
        self._time.setHeight(line + 6)
        self._time.apply_theme(self.font())
        self._readout.setColor(look.text)
        self._readout.fill = pg.mkBrush(look.raised)
        self.ci.layout.activate()
        self.ci.setGeometry(self.rect())  # It has shrunk to its first item meanwhile.

    def _point(self) -> None:
        """Put the crosshair and its figures at the pointer."""
        scene, at = self.shown, self.pointer
        lanes = [self.lanes[quantity] for quantity in scene.quantities]
        under = [lane for lane in lanes if at and scene.run and lane.geometry().contains(at)]
        for lane in lanes:
            for line, shows in zip(lane.cursors, (bool(under), lane in under), strict=True):
                line.setVisible(shows)
                if shows:
                    line.setPos(lane.mapSceneToView(at))
        self._readout.setVisible(bool(under))
        if under and at:
            time_s = self.time_at(at.x())
            levels = self.digital.readout(scene, time_s) if self._inputs else ""
            self._readout.setText(f"{scene.readout(time_s)}\n{levels}".rstrip())
            left, above = at.x() > self.width() * 0.65, at.y() > self.height() * 0.6
            self._readout.setAnchor((left, above))
            self._readout.setPos(at + QPointF(-12 if left else 12, -12 if above else 12))

    def _dragged(self, box: Any, axis: int) -> None:
        scene, ((start_s, end_s), values) = self.shown, box.viewRange()
        if axis:
            low, high = (10 ** min(value, 30) if box.axis.logMode else value for value in values)
            if max(1e-12, 1e-7 * abs(high)) < high - low < 1e12:
                scene.locked[box.quantity] = low, high
        elif abs((end_s - start_s) / scene.width_s - 1) < 1e-3:
            scene.pan((start_s - scene.start_s) / scene.width_s)
        else:
            scene.following = scene.following and scene.is_live
            scene.look_at(start_s, end_s)
        self._moved()

    def _select(self, start_s: float, end_s: float) -> None:
        self.shown.range_s = (start_s, end_s)
        self._moved()

    def _clicked(self, event: Any) -> None:
        at, is_left = event.scenePos(), event.button() == Qt.MouseButton.LeftButton
        is_in_lanes = self.top.geometry().left() <= at.x() and at.y() < self._time.geometry().top()
        if is_left and is_in_lanes and self.shown.run is not None:
            self.clicked.emit(self.time_at(at.x()))

    def _centre(self, time_s: float) -> None:
        self.shown.pan((time_s - self.shown.start_s) / self.shown.width_s - 0.5)
        self._moved()

    def _moved(self) -> None:
        self._draw_soon()
        self.moved.emit()

    def _draw_soon(self) -> None:
        """One frame serves all the events that have queued up."""
        if self._soon:
            self._soon.start(0)

    def sizeHint(self) -> QSize:
        return QSize(400, 150)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        is_free = event.buttons() == Qt.MouseButton.NoButton and not self._bare
        self.pointer = event.position() if is_free else None
        self._point()

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self.pointer = None
        self._point()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        scene, at = self.shown, event.position()
        time_s = self.time_at(at.x())
        under = [event for event in scene.in_view()[1] if event.start_s <= time_s <= event.end_s]
        if self._bare:
            return
        if at.x() < self.top.geometry().left():
            scene.locked.clear()
        elif under:
            scene.frame(under[0])
        else:
            scene.fit()
        self._moved()

    def wheelEvent(self, event: QWheelEvent) -> None:
        turn = event.angleDelta()
        if abs(turn.x()) > abs(turn.y()) and not self._bare:
            self.shown.pan(-turn.x() / 1200)
            self._moved()
        else:
            super().wheelEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        scene = self.shown
        if self._bare or event.key() not in _PANS | _ZOOMS:
            event.ignore()
            return
        if event.key() in _PANS:
            scene.pan(_PANS[event.key()])
        else:
            scene.zoom(_ZOOMS[event.key()], (scene.start_s + scene.end_s) / 2)
        self._moved()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._draw_soon()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.FontChange):
            self._draw_soon()
