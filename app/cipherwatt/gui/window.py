"""The main window: it makes the parts, hands each what it uses, and connects their signals."""

from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QResizeEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QProgressBar, QSplitter

from cipherwatt.analysis.battery.life import asks_for_life
from cipherwatt.analysis.model_error import estimate_of, simulated_text
from cipherwatt.bench.discovery.catalog import Catalog
from cipherwatt.gui import theme
from cipherwatt.gui.battery_view import BatteryView
from cipherwatt.gui.commands.bench import BenchCommands
from cipherwatt.gui.commands.builds import BuildCommands
from cipherwatt.gui.commands.connect import ConnectCommands
from cipherwatt.gui.commands.exports import ExportCommands
from cipherwatt.gui.commands.files import FileCommands
from cipherwatt.gui.commands.hardware import HardwareCommands
from cipherwatt.gui.commands.help import HelpCommands
from cipherwatt.gui.commands.imports import ImportCommands
from cipherwatt.gui.commands.part import Shared
from cipherwatt.gui.commands.product import ProductCommands
from cipherwatt.gui.commands.runs import RunCommands
from cipherwatt.gui.commands.view import ViewCommands
from cipherwatt.gui.compare_view import CompareView
from cipherwatt.gui.dialogs.basic import ask
from cipherwatt.gui.document import Document
from cipherwatt.gui.inspector.panel import WIDTH, Inspector
from cipherwatt.gui.memory import Memory
from cipherwatt.gui.menus import Command, build_menus, entries
from cipherwatt.gui.pages import Pages
from cipherwatt.gui.plot.view import TICK_MS, TraceView
from cipherwatt.gui.product.draft import Draft
from cipherwatt.gui.product.view import ProductView
from cipherwatt.gui.setup_panel import SetupPanel
from cipherwatt.gui.table.view import RunsTable
from cipherwatt.gui.threads import Collector
from cipherwatt.gui.widgets import (
    FRAME,
    ElidedLabel,
    Notice,
    ToolBar,
    ToolButton,
    column,
    every,
    explain_action,
    frame,
    label,
    row,
    set_role,
    simulated_badge,
    tip,
)
from cipherwatt.gui.worker import Worker
from cipherwatt.gui.workshop.commands import WorkshopCommands
from cipherwatt.model.crashes import crash_text, log_crash
from cipherwatt.model.errors import CipherWattError
from cipherwatt.model.setup import Setup

_REREAD_MS = 1000
_WIDE = 1750
"""From this width, the setup panel, the plot and the inspector fit side by side."""


class Window(QMainWindow):
    """Only this thread touches widgets. Timers fetch what the other threads have done."""

    def __init__(self) -> None:
        super().__init__()
        self.memory, self.catalog = Memory(), Catalog.load()
        remembered = self.memory.get("theme", "")
        theme.apply(remembered if remembered in theme.NAMES else theme.NAMES[0])
        self.document = Document(self, self.catalog.analyse)
        self.worker, self.notice = Worker(self), Notice()
        self.panel = SetupPanel(self.catalog, self.memory)
        self.trace_view = TraceView(self.document)
        self.table = RunsTable(self.document, self.memory)
        self.pages = Pages()
        self.trace = self.pages.add("Trace", lambda: self.trace_view)
        self.compare = self.pages.add("Compare", self._make_comparison)
        self.battery = self.pages.add("Battery", lambda: BatteryView(self.document, self.draft))
        self.product = self.pages.add("Product", self._make_product)
        self.draft = Draft(self.catalog, self.document, self.panel, self.memory)
        shared = Shared(self, self.catalog, self.document, self.worker, self.notice, self.memory)
        self.bench = BenchCommands(shared, self.panel)
        self.products = ProductCommands(shared, self.draft, self.bench, self.product)
        self.files = FileCommands(shared, self.draft, self.products)
        self.imports = ImportCommands(shared)
        self.connecting = ConnectCommands(shared, self.bench)
        self.runs = RunCommands(shared, self.trace)
        self.view = ViewCommands(shared, self.trace, self.compare, self.battery)
        self.inspector = Inspector(shared, self.trace)
        self.exports = ExportCommands(shared, self.pages, self.view, self.draft)
        self.workshop = WorkshopCommands(shared, self.bench, self.trace)
        menus = entries(
            self.files,
            self.imports,
            self.exports,
            self.bench,
            BuildCommands(shared, self.panel),
            self.products,
            self.connecting,
            HardwareCommands(shared, self.bench),
            self.runs,
            self.view,
            self.inspector,
            self.workshop,
            HelpCommands(shared, self.panel),
        )
        self.commands = build_menus(self.menuBar(), menus, self._do)
        self.badge = simulated_badge()
        self._may_close = self._shows_crash = False
        self._inspector_width, self._has_replaced_panel = 0, False
        self._lay_out()
        self._connect()
        self.setAcceptDrops(True)
        self._show_state()
        self.panel.run_button.setFocus()
        self._collector = Collector(self.document)

    def _tool(self, glyph: str, text: str, command: Command, help: str) -> ToolButton:
        explain_action(self.commands[command], help)
        return ToolButton(glyph, text, self.commands[command])

    def _lay_out(self) -> None:
        room, tool, bench = self.screen().availableSize() - FRAME, self._tool, self.bench
        copy = self.products.copy_command
        tools = (
            tool("folder", "Open", self.files.choose, "Open a session"),
            tool("save", "Save", self.files.save, "Save the session under a name"),
            tool("monitor", "Monitor", bench.monitor, "Record the current without a workload"),
            tool("copy", "Copy as command", copy, "Copy this setup's command line"),
            tool("present", "Present", self.workshop.present, "Compare two runs in full screen"),
        )
        set_role(self.pages.tabs, "tight")
        parts = self.pages.tabs, self.badge, None, *tools
        header = ToolBar(*parts, role="header", margins=(4, 0, 8, 0), spacing=6)
        rows, columns = QSplitter(Qt.Orientation.Vertical), QSplitter()
        top = column(header, self.notice, self.workshop.lesson_bar, self.pages, spacing=0)
        rows.addWidget(frame(top))
        rows.addWidget(self.table)
        columns.addWidget(self.panel)
        columns.addWidget(rows)
        columns.addWidget(self.inspector)
        self._splitters = {"rows": rows, "columns": columns}
        rows.setStretchFactor(0, 1)
        rows.setSizes([500, 200 if room.height() > 600 else 110])
        columns.setStretchFactor(1, 1)
        columns.setSizes([390, 950, WIDTH])
        for name, splitter in self._splitters.items():
            splitter.setChildrenCollapsible(False)
            splitter.setHandleWidth(1)
            splitter.restoreState(QByteArray.fromBase64(self.memory.get(name, "").encode()))
        self.setCentralWidget(columns)
        self._status, self._progress = ElidedLabel("muted"), QProgressBar(textVisible=False)
        self._progress.setFixedWidth(220)
        self._status.setContentsMargins(10, 0, 0, 0)
        self.statusBar().setSizeGripEnabled(False)
        self.statusBar().addWidget(self._status, 1)
        self.statusBar().addPermanentWidget(self._progress)
        self.stop_button = ToolButton("close", "Stop", self.commands[bench.stop])
        self.statusBar().addPermanentWidget(self.stop_button)
        self.stop_button.hide()
        self._error = label(role="warning")
        self.statusBar().addPermanentWidget(frame(row(self._error, margins=(8, 0, 10, 0))))
        self.resize(room.boundedTo(QSize(1500, 900)))
        self.restoreGeometry(QByteArray.fromBase64(self.memory.get("geometry", "").encode()))
        self.resize(self.size().boundedTo(room))  # It may have been on a larger screen.

    def _connect(self) -> None:
        guarded = self.worker.guarded
        self.panel.pressed.connect(guarded(self.products.run_or_stop))
        self.panel.connect_wanted.connect(guarded(self.connecting.assist))
        self.bench.swept.connect(self._show_outcome)
        self.bench.product_swept.connect(self.product.show)
        self.draft.found.connect(self.product.show)
        self.bench.stopped.connect(self.trace_view.replay.end)
        self.files.log_chosen.connect(guarded(self.imports.add))
        self.files.resume_wanted.connect(guarded(self.bench.resume))
        self.workshop.lesson_bar.messages_wanted.connect(
            lambda run_id: self.inspector.open_tab(self.inspector.messages).show_beside(run_id)
        )
        self.runs.setup_wanted.connect(guarded(self.panel.load))
        self.runs.setup_wanted.connect(lambda: self.view.setup_panel.setChecked(True))
        self.view.setup_panel.toggled.connect(self._show_panel)
        self.inspector.changed.connect(self._fit_to_page)
        self.view.table.toggled.connect(self._fit_to_page)
        self.pages.changed.connect(self._fit_to_page)
        self.view.hidden_runs.toggled.connect(self.document.list_hidden)
        runs, exports, actions = self.runs, self.exports, self.commands
        self.table.grid.doubleClicked.connect(lambda: actions[runs.details].trigger())
        edits = runs.details, runs.pin, runs.rename, runs.annotate, runs.hide
        for command in (*edits, runs.reuse, runs.replay, runs.delete):
            self.table.grid.addAction(actions[command])
        inspector = self.inspector
        tabs = inspector.show_messages, inspector.show_functions, inspector.show_log
        self.trace_view.canvas.addActions([actions[tab] for tab in (*tabs, inspector.show_ranges)])
        copies = exports.copy_cells, exports.copy_markdown, exports.copy_latex
        self.table.add_menu("copy", "Copy table", [actions[command] for command in copies])
        self.table.add_tool("table", "Export…", actions[exports.export])
        for signal in (self.panel.setup_form.changed, self.pages.changed, self.document.replaced):
            signal.connect(self._show_state)
        self.document.changed.connect(self._show_state)
        self.worker.busy_changed.connect(self.panel.show_busy)
        self.worker.busy_changed.connect(self._tick)
        self.worker.asked.connect(self._asked)
        for worker in (self.worker, self.files.saver):
            worker.warned.connect(self._warned)
            worker.failed.connect(self.files.show_error)
            worker.crashed.connect(self._crashed)
        self.document.warned.connect(self._warned)
        self._timers = [every(TICK_MS, self, self._tick), every(_REREAD_MS, self, self.files.watch)]
        self._timers[0].setTimerType(Qt.TimerType.PreciseTimer)
        self._timers[0].start()  # The type applies from the next start.

    def _make_comparison(self) -> CompareView:
        view = CompareView(self.document)

        def follow_target() -> None:
            view.advice.require(int(self.draft.applied.target("security_bits")))

        follow_target()
        self.draft.changed.connect(follow_target)
        view.picked.connect(lambda: self.trace.show())
        view.add_tool("save", "Save…", self.commands[self.exports.save_picture])
        view.picked_elsewhere.connect(self.files.offer)
        return view

    def _make_product(self) -> ProductView:
        products, actions = self.products, self.commands
        tools = (
            ToolButton("folder", "Open plan", actions[products.open_plan]),
            ToolButton("save", "Save plan", actions[products.save_plan]),
            ToolButton("save", "Save as PDF or HTML", actions[products.save_answer]),
        )
        view = ProductView(self.draft, self.document, self.worker, *tools)
        view.start_chosen.connect(self.worker.guarded(products.take))
        return view

    def _fit_to_page(self) -> None:
        """On the Product page, Run is for the product, and its answer gets the whole height."""
        is_product = self.pages.view is self.product.made
        self.panel.show_product(is_product)
        self.view.table.setEnabled(not is_product)
        self.table.setVisible(self.view.table.isChecked() and not is_product)
        self._fit_inspector()

    def _fit_inspector(self) -> None:
        """The inspector stands beside the plot. In a narrow window, it replaces the setup panel."""
        is_shown = self.inspector.is_open and self.pages.view is self.trace_view
        width = self.inspector.wanted_width if is_shown else 0
        self.inspector.setVisible(is_shown)
        needs_room = is_shown and self.width() < _WIDE
        if needs_room and self.view.setup_panel.isChecked():
            self._has_replaced_panel = True
            self.view.setup_panel.setChecked(False)
        elif self._has_replaced_panel and not needs_room:
            self._has_replaced_panel = False
            self.view.setup_panel.setChecked(True)
        if width and width != self._inspector_width:
            columns = self._splitters["columns"]
            left = columns.sizes()[0]
            columns.setSizes([left, columns.width() - left - width, width])
        self._inspector_width = width

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self._inspector_width:
            self._fit_inspector()

    def _show_panel(self, is_wanted: bool) -> None:
        if is_wanted and self.inspector.isVisibleTo(self) and self.width() < _WIDE:
            self.inspector.put_away()
        self.panel.setVisible(is_wanted)

    def _show_outcome(self, setups: list[Setup]) -> None:
        """After a sweep in which the board sleeps, battery life is the result of interest."""
        page = self.battery if asks_for_life(setups) else self.compare
        page.show()

    def _do(self, command: Command) -> None:
        self.panel.finish_entry()  # A shortcut leaves the focus where it is.
        self.worker.guarded(command)()

    def quit(self) -> None:
        """Close without a question. An unsaved session is offered at the next start."""
        self._may_close = True
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        self.document.flush()
        has_work = (
            self.document.is_unsaved
            or self.document.save_error
            or self.files.is_slow_to_close
            or self.draft.has_unsaved_edits
        )
        if not self._may_close and (self.worker.busy or self.files.saver.busy or has_work):
            event.ignore()
            if self.worker.busy:
                text = "A task is still running. If you quit, the data recorded so far is kept."
                ask(self, text, {"Stop and quit": self.quit})
            else:
                self.worker.guarded(self.files.leave)(self.quit)
            return
        for timer in self._timers:
            timer.stop()
        self.worker.abandon()
        self.connecting.scanner.abandon()
        self.files.saver.abandon()
        self.draft.remember()
        states = {name: splitter.saveState() for name, splitter in self._splitters.items()}
        states["geometry"] = self.saveGeometry()
        self.memory.keep(**{name: state.toBase64().toStdString() for name, state in states.items()})
        with suppress(CipherWattError):
            self.bench.bench.close()
        if self.workshop.presenter is not None:
            self.workshop.presenter.close()
        if self.compare.made is not None:
            self.compare.made.drop_others()
        if self.files.is_slow_to_close:  # Only after `quit`, which must not wait. It is done later.
            self.document.close_unerased()
        self.document.poll()
        self.document.replace(None)
        for helper in (self.document.background, self.panel.planning, self._collector):
            helper.close()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if files := [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]:
            self.files.open(Path(files[0]))

    def _tick(self) -> None:
        self.worker.guarded(self.document.poll)()
        self.trace_view.tick()
        text, fraction = self.worker.status
        self._status.setText(text or "Ready")
        self._progress.setVisible(self.worker.busy)
        self.stop_button.setVisible(self.worker.busy and self.panel.isHidden())
        # A bar without a fraction animates, which would cost more than the plot.
        self._progress.setValue(round(100 * (fraction or 0)))

    def _show_state(self) -> None:
        shown = self.pages.view.shown_runs
        self.badge.setVisible(self.panel.is_simulated(shown))
        estimates = [estimate for run in shown if (estimate := estimate_of(run))]
        self._error.setText(f"Simulated{simulated_text(estimates)}" if estimates else "")
        notes = list(dict.fromkeys(estimate.note for estimate in estimates))
        self._error.setToolTip(tip("\n".join(notes[:4])))
        name = self.document.title
        self.setWindowTitle(" – ".join(filter(None, (name.replace("[*]", "*"), "CipherWatt"))))

    def _warned(self, text: str) -> None:
        self.notice.tell(text, "warning")

    def _asked(self, question: str, answer: Future[bool]) -> None:
        # A job asks before what cannot be undone, such as flashing.
        front = QApplication.activeModalWidget() or self.workshop.front
        dialog = ask(front, question, {"Yes": lambda: None}, "No", cautious=True)
        dialog.finished.connect(lambda code: answer.set_result(bool(code)))

    def _crashed(self, error: BaseException) -> None:
        text = (
            f"An unexpected error occurred: {crash_text(error)}\n\nYour session is safe. "
            f"Please report this error, and attach {log_crash(error)}."
        )
        if not self._shows_crash:  # One dialog is enough for an error that repeats.
            self._shows_crash = True
            ask(self, text, {}, "Close").finished.connect(self._crash_dismissed)

    def _crash_dismissed(self) -> None:
        self._shows_crash = False
