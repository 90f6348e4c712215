"""The menus, and with them every command's shortcut."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu

from cipherwatt.gui.dialogs.help import show_about, show_gestures
from cipherwatt.gui.widgets import literal
from cipherwatt.gui.workshop.lessons import lessons

if TYPE_CHECKING:
    from cipherwatt.gui.window import Window

Entry = tuple[str, str, Callable[[], object]] | None
"""Text, shortcut and command; None is a separator."""


def _entries(window: "Window") -> dict[str, list[Entry]]:
    files, bench, runs = window.files, window.bench, window.runs
    exports, hardware = window.exports, window.hardware
    return {
        "&File": [
            ("New session", "Ctrl+N", files.new),
            ("Open…", "Ctrl+O", files.choose),
            ("Open the example", "", files.open_example),
            None,
            ("Save", "Ctrl+S", files.save),
            ("Save as…", "Ctrl+Shift+S", files.save_as),
            ("Session notes…", "", runs.annotate_session),
            None,
            ("Import a log…", "Ctrl+I", window.imports.choose),
            ("Export…", "Ctrl+E", exports.export),
            ("Report…", "Ctrl+P", exports.report),
            ("Save picture…", "", exports.save_picture),
            ("Copy picture", "Ctrl+Shift+P", exports.copy_picture),
            None,
            ("Quit", "Ctrl+Q", window.close),
        ],
        "&Bench": [
            ("Run", "F5", bench.run),
            ("Stop", "Esc", bench.stop),
            ("Monitor only", "F6", bench.monitor),
            ("Run a plan…", "F7", bench.choose_plan),
            ("Resume the sweep", "", bench.resume),
            ("Copy as command", "Ctrl+Shift+C", bench.copy_command),
            None,
            ("Wiring…", "", hardware.wiring),
            ("Find ports", "", hardware.find_ports),
            ("Doctor…", "F8", hardware.doctor),
            ("Calibrate…", "", hardware.calibrate),
            ("Flash…", "", hardware.flash),
            ("Security state…", "", hardware.security),
            ("Disconnect", "", hardware.disconnect),
        ],
        "&Runs": [
            ("Details…", "F4", runs.details),
            ("Pin or unpin", "Ctrl+K", runs.pin),
            ("Rename…", "F2", runs.rename),
            ("Notes…", "F3", runs.annotate),
            ("Hide or show", "Ctrl+Shift+H", runs.hide),
            ("Use its setup", "Ctrl+U", runs.reuse),
            ("Replay", "F9", runs.replay),
            None,
            ("Add a mark…", "Ctrl+Shift+M", runs.mark),
            ("Remove marks in view", "", runs.clear_marks),
        ],
        "&View": [
            ("Trace", "Ctrl+Shift+T", window.show_trace),
            ("Compare", "Ctrl+Shift+K", window.show_comparison),
            ("Compare with a session…", "", files.compare_with),
            ("Drop the other sessions", "", lambda: window.comparison().drop_others()),
            ("Battery life…", "Ctrl+B", runs.battery),
            None,
            ("Hidden runs", "", window.toggle_hidden),
            ("Light or dark", "Ctrl+D", window.toggle_theme),
            None,
            ("Zoom to the range", "Ctrl+Shift+R", runs.zoom_to_range),
        ],
        "&Workshop": [
            ("Presenter mode", "F11", window.present),
            None,
            *((f"Lesson: {each.title}", "", partial(window.teach, each)) for each in lessons()),
        ],
        "&Help": [
            ("Mouse and keys…", "F1", partial(show_gestures, window)),
            ("About CipherWatt", "", partial(show_about, window, window.catalog.problems)),
        ],
    }


def build_menus(window: "Window") -> dict[str, QAction]:
    """Fill the menu bar, and return its actions by their text."""

    def do(command: Callable[[], object]) -> None:
        window.panel.finish_entry()  # A shortcut leaves the focus where it is.
        window.guarded(command)()

    actions: dict[str, QAction] = {}
    menus: dict[str, QMenu] = {}
    for title, entries in _entries(window).items():
        menu = menus[title] = window.menuBar().addMenu(title)
        for entry in entries:
            if entry is None:
                menu.addSeparator()
                continue
            text, keys, command = entry
            action = actions[text] = menu.addAction(literal(text))
            action.setShortcut(QKeySequence(keys))
            action.triggered.connect(lambda checked=False, command=command: do(command))
    actions["Hidden runs"].setCheckable(True)
    menus["&View"].insertActions(
        actions["Zoom to the range"], list(window.trace_view.tools.values())
    )
    window.table.doubleClicked.connect(lambda: actions["Details…"].trigger())
    window.table.addActions(menus["&Runs"].actions()[:7])
    recent = QMenu("Open recent", window)
    menus["&File"].insertMenu(actions["Open the example"], recent)

    def list_recent() -> None:
        recent.clear()
        for path in window.files.recent():
            recent.addAction(literal(str(path)), partial(window.files.open, path))
        recent.menuAction().setEnabled(not recent.isEmpty())

    menus["&File"].aboutToShow.connect(list_recent)
    return actions
