"""The menus, and with them every command's shortcut."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar

from cipherwatt.gui.commands.bench import BenchCommands
from cipherwatt.gui.commands.builds import BuildCommands
from cipherwatt.gui.commands.connect import COMMAND, ConnectCommands
from cipherwatt.gui.commands.exports import ExportCommands
from cipherwatt.gui.commands.files import FileCommands
from cipherwatt.gui.commands.hardware import HardwareCommands
from cipherwatt.gui.commands.help import HelpCommands
from cipherwatt.gui.commands.imports import ImportCommands
from cipherwatt.gui.commands.product import ProductCommands
from cipherwatt.gui.commands.runs import RunCommands
from cipherwatt.gui.commands.view import ViewCommands
from cipherwatt.gui.inspector.panel import Inspector
from cipherwatt.gui.widgets import literal
from cipherwatt.gui.workshop.commands import WorkshopCommands
from cipherwatt.gui.workshop.lessons import lessons

Command = Callable[[], object]
Entry = tuple[str, str, Command] | QAction | QMenu | None
"""Text, shortcut and command, or a finished action or submenu. None is a separator."""


def entries(
    files: FileCommands,
    imports: ImportCommands,
    exports: ExportCommands,
    bench: BenchCommands,
    builds: BuildCommands,
    products: ProductCommands,
    connecting: ConnectCommands,
    hardware: HardwareCommands,
    runs: RunCommands,
    view: ViewCommands,
    inspector: Inspector,
    workshop: WorkshopCommands,
    help: HelpCommands,
) -> dict[str, list[Entry]]:
    """Return each menu's entries."""
    return {
        "&File": [
            ("New session", "Ctrl+N", files.new),
            ("Open…", "Ctrl+O", files.choose),
            _recent(files),
            ("Open the example", "", files.open_example),
            None,
            ("Save", "Ctrl+S", files.save),
            ("Save as…", "Ctrl+Shift+S", files.save_as),
            ("Session notes…", "", runs.annotate_session),
            None,
            ("Add another session's runs…", "", imports.add_session),
            ("Import a log…", "Ctrl+I", imports.choose),
            ("Export…", "Ctrl+E", exports.export),
            ("Save HTML report…", "Ctrl+P", exports.report),
            ("Save picture…", "", exports.save_picture),
            ("Copy picture", "Ctrl+Shift+P", exports.copy_picture),
            ("Copy the table", "Ctrl+Shift+X", exports.copy_cells),
            ("Copy the table as Markdown", "", exports.copy_markdown),
            ("Copy the table as LaTeX", "", exports.copy_latex),
            None,
            ("Quit", "Ctrl+Q", files.owner.close),
        ],
        "&Bench": [
            ("Run", "F5", products.run_in_view),
            ("Stop", "Esc", bench.stop),
            ("Monitor the meter", "F6", bench.monitor),
            ("Run a plan…", "F7", bench.choose_plan),
            ("Resume the sweep", "", bench.resume),
            ("Copy as command", "Ctrl+Shift+C", products.copy_command),
            None,
            ("Build firmware…", "", builds.build),
            ("Remove a build…", "", builds.remove),
            None,
            (COMMAND, "", connecting.assist),
            ("Wiring diagram…", "", hardware.wiring),
            ("Find ports", "", hardware.find_ports),
            ("Doctor: check the hardware…", "F8", hardware.doctor),
            ("Calibrate the meter…", "", hardware.calibrate),
            ("Flash firmware…", "", hardware.flash),
            ("Restore my firmware…", "", hardware.restore),
            ("Security state of the chip…", "", hardware.security),
            ("Disconnect from the ports", "", hardware.release),
        ],
        "&Product": [
            ("Run the product", "", products.run),
            ("Open a plan…", "", products.open_plan),
            ("Save the plan…", "", products.save_plan),
            ("Save the answer as one page…", "", products.save_answer),
        ],
        "&Runs": [
            ("Details…", "F4", runs.details),
            ("Pin or unpin as baseline", "Ctrl+K", runs.pin),
            ("Rename…", "F2", runs.rename),
            ("Notes…", "F3", runs.annotate),
            ("Hide or show", "Ctrl+Shift+H", runs.hide),
            ("Reuse this setup", "Ctrl+U", runs.reuse),
            ("Replay", "F9", runs.replay),
            ("Verify checksums", "", runs.verify),
            None,
            ("Delete", "Del", runs.delete),
            ("Undo delete", "Ctrl+Z", runs.undo_delete),
            None,
            ("Add a mark…", "Ctrl+Shift+M", runs.mark),
            ("Remove marks in view", "", runs.clear_marks),
        ],
        "&View": [
            ("Trace", "Ctrl+Shift+T", view.trace.show),
            ("Compare", "Ctrl+Shift+K", view.compare.show),
            ("Battery life", "Ctrl+B", view.battery.show),
            ("Product", "", products.page.show),
            ("Compare with a session…", "", view.compare_with),
            ("Stop comparing with other sessions", "", view.drop_others),
            None,
            ("Messages of the transaction", "Ctrl+M", inspector.show_messages),
            ("Time by function", "", inspector.show_functions),
            ("Device log", "", inspector.show_log),
            ("Kept ranges", "", inspector.show_ranges),
            None,
            view.setup_panel,
            view.table,
            view.hidden_runs,
            ("Switch light or dark theme", "Ctrl+D", view.toggle_theme),
            None,
            *view.trace.view.tools.values(),
            ("Zoom to the selected range", "Ctrl+Shift+R", view.zoom_to_range),
        ],
        "&Workshop": [
            ("Presenter mode", "F11", workshop.present),
            ("Practise with the virtual bench…", "", partial(connecting.assist, is_practice=True)),
            None,
            *(
                (f"Lesson: {lesson.title}", "", partial(workshop.teach, lesson))
                for lesson in lessons()
            ),
        ],
        "&Help": [
            ("Manual", "F1", help.manual),
            ("Mouse and keyboard…", "", help.gestures),
            None,
            ("Show the log…", "", help.log),
            help.tracing,
            ("Save a problem report…", "", help.report_problem),
            None,
            ("About CipherWatt", "", help.about),
        ],
    }


def build_menus(
    bar: QMenuBar, menus: Mapping[str, list[Entry]], do: Callable[[Command], object]
) -> dict[Command, QAction]:
    """Fill the menu bar, and return the action of each command."""
    actions: dict[Command, QAction] = {}
    for title, listed in menus.items():
        menu = bar.addMenu(title)
        for entry in listed:
            if entry is None:
                menu.addSeparator()
            elif isinstance(entry, QMenu):
                menu.addMenu(entry)
            elif isinstance(entry, QAction):
                menu.addAction(entry)
            else:
                text, keys, command = entry
                action = actions[command] = menu.addAction(literal(text))
                action.setShortcut(QKeySequence(keys))
                action.triggered.connect(lambda checked=False, command=command: do(command))
    return actions


def _recent(files: FileCommands) -> QMenu:
    menu = QMenu("Open recent", files.owner)

    def fill() -> None:
        menu.clear()
        for path in files.recent():
            menu.addAction(literal(str(path)), partial(files.open, path))
        if menu.isEmpty():
            menu.addAction("No recent sessions").setEnabled(False)

    menu.aboutToShow.connect(fill)
    return menu
