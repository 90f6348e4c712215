"""The plot with its tools and its figures."""

import time
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QBuffer, QPoint, QRect, Qt, Signal
from PySide6.QtGui import QAction, QImage, QKeySequence, QPainter, QRegion
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QDoubleSpinBox, QWidget

from cipherwatt.gui.dialogs.basic import ask_values
from cipherwatt.gui.document import Document
from cipherwatt.gui.form import Form, plain
from cipherwatt.gui.pages import DRAWING, PictureFile, View, write_picture
from cipherwatt.gui.plot.canvas import Canvas
from cipherwatt.gui.plot.figures import Figures, Readout
from cipherwatt.gui.plot.log_index import LogIndex
from cipherwatt.gui.plot.range_tools import RangeTools
from cipherwatt.gui.plot.replay import ReplayBar
from cipherwatt.gui.plot.scene import QUANTITIES, Scene
from cipherwatt.gui.widgets import ToolBar, ToolButton, column, explain_action
from cipherwatt.model.errors import InputError
from cipherwatt.model.events import Transaction
from cipherwatt.model.run import Run
from cipherwatt.model.samples import Quantity
from cipherwatt.model.settings import Setting, Values

TICK_MS = 30
_WELCOME = (
    "Press Run to measure the setup on the left.\n"
    "To learn whether your product's battery will last, open the Product tab.\n"
    "To compare several setups, choose Bench > Run a plan.\n"
    "To open a session, a plan or a meter's log, drop the file here."
)
_FIGURES_EVERY_S = 0.3
_LIMIT_UNITS = {"current_a": ("mA", 1e3), "voltage_v": ("V", 1.0), "power_w": ("mW", 1e3)}
_ENDS = ("from", "to")


class TraceView(View):
    """Shows the document's chosen run. `tick` keeps it moving while that grows."""

    updated = Signal()
    """The run, the view or the range may have changed. A live run says so a few times a second."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.scene = Scene()
        self.canvas = Canvas(self.scene)
        self.canvas.empty_text = _WELCOME
        self.ranges = RangeTools(self.canvas)
        self.tools: dict[str, QAction] = {}
        self._log_for: object = None
        self.figures, self.readout, self.replay = Figures(), Readout(), ReplayBar(self.scene)
        self._figures_s = 0.0
        self._drawn: object = None
        self._was_live = False
        self._level = QDoubleSpinBox(suffix=" mA", value=40, minimum=-1e5, maximum=1e5, decimals=1)
        self._level.setAccessibleName("Trigger level")
        self._level.valueChanged.connect(self._apply_tools)
        bar = ToolBar(*self._make_tools(), role="canvas", margins=(8, 4, 8, 4))
        self.setLayout(column(self.readout, bar, self.canvas, self.replay, self.figures, spacing=0))
        self.canvas.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.canvas.addActions([self.tools[name] for name in ("fit", "lock", "limits", "log")])
        self.canvas.addActions([self.ranges.keep, self.ranges.rename, self.ranges.remove])
        self.tools["keep"] = self.ranges.keep
        self.ranges.selected.connect(self.redraw)
        self.canvas.moved.connect(self._show_state)
        self.replay.jumped.connect(self._jumped)
        document.chosen.connect(self._take_run)
        document.changed.connect(self._take_run)
        document.named.connect(self._show_state)
        self.tools["current_a"].setChecked(True)
        self._apply_tools()

    def _make_tools(self) -> list[QWidget | None]:
        scene = self.scene

        def tool(
            name: str, text: str, keys: str, help: str, act: Callable[[], object] | None = None
        ) -> ToolButton:
            """Without `help`, the button has no text, and `text` is its tooltip."""
            action = self.tools[name] = QAction(text, self, checkable=act is None)
            action.setShortcut(QKeySequence(keys))
            explain_action(action, help or text)
            action.triggered.connect(lambda: self._use(act))
            glyph = "" if name in (*QUANTITIES, "log") else name
            return ToolButton(glyph, text if help else "", action)

        return [
            *(
                tool(quantity, title, f"Ctrl+{n}", f"Plot the {title.lower()}")
                for n, (quantity, (title, _)) in enumerate(QUANTITIES.items(), 1)
            ),
            tool("log", "Log scale", "Ctrl+L", "Show small and large currents together"),
            tool(
                "lock", "Lock y", "Ctrl+Shift+L", "Stop autoscaling the y axis", self._toggle_lock
            ),
            tool("limits", "Y range…", "Ctrl+Shift+Y", "Enter the y axis limits", self._ask_limits),
            None,
            tool("trigger", "Trigger", "Ctrl+T", "Hold the view when the current exceeds a level"),
            self._level,
            tool("range", "Range", "Ctrl+R", "Select a time range to measure", scene.toggle_range),
            self.ranges.button,
            tool("fit", "Fit", "Ctrl+0", "Show the whole run", scene.fit),
            tool("follow", "Follow", "Ctrl+End", "Scroll while recording", self._toggle_following),
            tool("previous", "Previous transaction", "Ctrl+[", "", partial(scene.step, -1)),
            tool("next", "Next transaction", "Ctrl+]", "", partial(scene.step, 1)),
        ]

    @property
    def shown_runs(self) -> list[Run]:
        return [self.scene.run] if self.scene.run else []

    def picture(self) -> QImage:
        """The plot comes with the figures below it, whose caption says if they are simulated."""
        return self.grab(self._pictured()).toImage()

    def picture_file(self) -> PictureFile:
        write = partial(write_picture, self.picture(), self._svg())
        return PictureFile("trace.png", DRAWING, write)

    def _svg(self) -> bytes:
        area, data, drawing = self._pictured(), QBuffer(), QSvgGenerator()
        drawing.setOutputDevice(data)
        drawing.setSize(area.size())
        drawing.setViewBox(QRect(QPoint(), area.size()))
        drawing.setResolution(self.logicalDpiX())
        with QPainter(drawing) as painter:
            self.render(painter, QPoint(), QRegion(area))
        return bytes(data.data().data())

    def _pictured(self) -> QRect:
        self.canvas.pointer = None
        self.canvas.draw()
        return self.rect().adjusted(0, self.canvas.y(), 0, 0)

    def frame(self, transaction: Transaction) -> None:
        """Fill the view with a transaction of its run."""
        self.scene.frame(transaction)
        self.redraw()

    def highlight(self, stretch_s: tuple[float, float] | None) -> None:
        """Mark a stretch of the run, such as a message's, or none."""
        self.scene.highlight_s = stretch_s
        self.canvas.draw()

    def tick(self) -> None:
        """Advance a live or replayed run."""
        scene = self.scene
        self.replay.tick()
        if self._was_live and not scene.is_live:
            if scene.following and scene.trigger_a is None:
                scene.fit()
            self.redraw()
        self._was_live = scene.is_live
        if scene.is_live and self.isVisible():
            if scene.following and scene.trigger_a is not None:
                scene.seek_trigger(scene.trigger_a)
            elif scene.following:
                scene.follow()
            if (now := (scene.start_s, scene.extent_s)) != self._drawn:
                self._drawn = now
                self.canvas.draw()
            if time.monotonic() - self._figures_s > _FIGURES_EVERY_S:
                self._show_state()

    def redraw(self) -> None:
        """Bring tools, figures and plot up to date."""
        self._show_state()
        self.canvas.draw()

    def _show_state(self) -> None:
        scene = self.scene
        for name, state in (
            ("range", scene.range_s is not None),
            ("follow", scene.following and scene.is_live),
            ("lock", bool(scene.locked)),
        ):
            self.tools[name].setCheckable(True)
            self.tools[name].setChecked(state)
        self.tools["follow"].setEnabled(scene.is_live)
        self.ranges.refresh()
        self._load_log()
        self._figures_s = time.monotonic()
        result = self._document.results.get(scene.run.id) if scene.run else None
        base = self._document.baseline_for(result)
        self.figures.show_scene(scene, result, base, self._document.name)
        self.readout.show_scene(scene)
        self.updated.emit()

    def _load_log(self) -> None:
        """Fetch the device's log once for each run, and again and again while that grows."""
        run, before = self.scene.run, self.scene.log
        asked, self._log_for = self._log_for, run and (run.attachments, run.info.status)
        if run is None or (asked == self._log_for and run.info.status != "recording"):
            return

        def take(log: LogIndex) -> None:
            shown = self.scene.run
            if shown and shown.attachments is run.attachments and log is not self.scene.log:
                self.scene.log = log
                self.canvas.draw()
                self.updated.emit()

        self._document.background.request(self, partial(before.updated, run.attachments), take)

    def _use(self, act: Callable[[], object] | None) -> None:
        if act is None:
            self._apply_tools()
        elif self.scene.run is not None:
            act()
        self.redraw()

    def _apply_tools(self) -> None:
        scene, on = self.scene, {name: action.isChecked() for name, action in self.tools.items()}
        scene.quantities = [quantity for quantity in QUANTITIES if on[quantity]] or ["current_a"]
        self.tools["current_a"].setChecked("current_a" in scene.quantities)
        scene.logarithmic = on["log"]
        before, level_a = scene.trigger_a, self._level.value() / 1000
        scene.trigger_a = level_a if on["trigger"] else None
        self._level.setVisible(on["trigger"])
        if scene.trigger_a not in (None, before) and scene.run is not None:
            scene.searched_s = scene.extent_s if scene.is_live else max(scene.start_s, 0.0)
            scene.following = scene.is_live
            scene.seek_trigger(level_a)
        self.redraw()

    def _toggle_following(self) -> None:
        self.scene.following = not self.scene.following

    def _limits(self) -> dict[Quantity, tuple[float, float]]:
        return {quantity: self.canvas.lanes[quantity].limits for quantity in self.scene.quantities}

    def _toggle_lock(self) -> None:
        self.scene.locked = {} if self.scene.locked else self._limits()

    def _ask_limits(self) -> None:
        now, settings = self._limits(), []
        for quantity, limits in now.items():
            title, (unit, scale) = QUANTITIES[quantity][0], _LIMIT_UNITS[quantity]
            for end, value in zip(_ENDS, limits, strict=True):
                name, text = f"{quantity}_{end}", f"{title} {end}"
                shown = float(f"{value * scale:.5g}")
                settings.append(Setting(name, text, shown, minimum=-1e9, maximum=1e9, unit=unit))

        def lock(values: Values) -> None:
            typed = {}
            for quantity in now:
                title, scale = QUANTITIES[quantity][0].lower(), _LIMIT_UNITS[quantity][1]
                low, high = (float(values[f"{quantity}_{end}"]) / scale for end in _ENDS)
                if not high - low > 1e-12:
                    raise InputError(f"The {title} range is empty.", "Set its end above its start.")
                if self.scene.logarithmic and quantity != "voltage_v" and low <= 0:
                    fix = f"Start the {title} above 0."
                    raise InputError("A log scale cannot show 0 or less.", fix)
                typed[quantity] = low, high
            self.scene.locked |= typed
            self.redraw()

        ask_values(self, "Y range", Form(plain(settings)), "Lock", lock)

    def _jumped(self) -> None:
        scene = self.scene
        scene.searched_s = scene.extent_s
        if scene.following and scene.is_live:
            scene.follow(at_once=True)
        self.redraw()

    def _take_run(self) -> None:
        document, scene = self._document, self.scene
        before, scene.run = scene.run, document.run(document.shown_id)
        scene.pinned = document.run(document.pinned_id)
        ids = {run.id if run else None for run in (before, scene.run)}
        if len(ids) > 1 or not document.results:
            self.replay.end()
            if before is None or scene.run is None or before.trace is not scene.run.trace:
                scene.begin()
                self._log_for = None
        self._drawn = None
        if not scene.is_live:  # Else the next tick draws it.
            self.redraw()
        self.drawn.emit()
