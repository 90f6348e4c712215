"""Selecting and dragging kept ranges in the plot, and the actions that change them."""

from typing import Any

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QAction, QKeySequence

from cipherwatt.gui.plot.canvas import Canvas
from cipherwatt.gui.widgets import ToolButton, explain_action


class RangeTools(QObject):
    """A selected kept range is the plot's selected range. `RunCommands` changes the session."""

    dragged = Signal()
    """The selected kept range was dropped at the scene's `range_s`."""
    selected = Signal()

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._canvas, self._scene = canvas, canvas.shown
        self.keep = QAction("Keep the selected range", self)
        self.keep.setShortcut(QKeySequence("Ctrl+Shift+A"))
        explain_action(self.keep, "Keep this range and its figures in the session")
        self.rename = QAction("Rename the range…", self)
        self.remove = QAction("Remove the range", self)
        self.button = ToolButton("", "Keep range", self.keep)
        canvas.scene().sigMouseClicked.connect(self._clicked)
        for lane in canvas.lanes.values():
            lane.range.sigRegionChangeFinished.connect(self._dropped)

    def select(self, index: int | None) -> None:
        """Select a kept range, or nothing."""
        self._scene.select_range(index)
        self.selected.emit()

    def refresh(self) -> None:
        """Let go of a kept range once another stretch is selected, and offer what fits."""
        scene, regions = self._scene, [lane.range for lane in self._canvas.lanes.values()]
        is_dragged = any(part.moving for region in regions for part in (region, *region.lines))
        kept = scene.selected_range
        if not kept or not (is_dragged or scene.range_s == (kept.start_s, kept.end_s)):
            scene.kept_index = kept = None
        self.keep.setEnabled(scene.range_s is not None and kept is None)
        self.button.setVisible(self.keep.isEnabled())
        for action in (self.rename, self.remove):
            action.setVisible(kept is not None)

    def _clicked(self, event: Any) -> None:
        lane = self._canvas.top
        if (index := lane.kept.at(lane.mapFromScene(event.scenePos()))) is not None:
            self.select(index)
        elif event.button() == Qt.MouseButton.LeftButton and self._scene.selected_range:
            self.select(None)

    def _dropped(self, region: Any) -> None:
        if self._scene.selected_range:
            self._scene.range_s = region.getRegion()
            self.dragged.emit()
