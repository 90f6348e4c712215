"""The commands that change what is in view, and no data."""

from PySide6.QtGui import QAction, QKeySequence

from cipherwatt.gui import theme
from cipherwatt.gui.battery_view import BatteryView
from cipherwatt.gui.commands.files import SESSIONS
from cipherwatt.gui.commands.part import Part, Shared
from cipherwatt.gui.compare_view import CompareView
from cipherwatt.gui.dialogs.basic import ask_file
from cipherwatt.gui.pages import Page
from cipherwatt.gui.plot.view import TraceView
from cipherwatt.model.errors import InputError


class ViewCommands(Part):
    """The View menu."""

    def __init__(
        self,
        shared: Shared,
        trace: Page[TraceView],
        compare: Page[CompareView],
        battery: Page[BatteryView],
    ) -> None:
        super().__init__(shared)
        self.trace, self.compare, self.battery = trace, compare, battery
        self.setup_panel = QAction("Show the setup panel", self, checkable=True, checked=True)
        self.setup_panel.setShortcut(QKeySequence("Ctrl+Shift+B"))
        self.table = QAction("Show the table of runs", self, checkable=True, checked=True)
        self.table.setShortcut(QKeySequence("Ctrl+J"))
        self.hidden_runs = QAction("Show hidden runs", self, checkable=True)

    def toggle_theme(self) -> None:
        """Change between light and dark."""
        theme.apply("light" if theme.current().name == "dark" else "dark")
        self.memory.keep(theme=theme.current().name)

    def zoom_to_range(self) -> None:
        """Fill the view with the selected range."""
        view = self.trace.view
        if view.scene.range_s is None:
            raise InputError("No range is selected.", "Hold Shift and drag across the plot first.")
        view.scene.following = False
        view.scene.look_at(*view.scene.range_s)
        view.redraw()
        self.trace.show()

    def compare_with(self) -> None:
        """Add another session's runs to the comparison."""
        view = self.compare.show()
        ask_file(
            self.owner,
            "Compare with",
            SESSIONS,
            lambda path: self.worker.start("Reading", lambda job: view.load(path), view.add),
        )

    def drop_others(self) -> None:
        """Compare this session's runs alone."""
        if self.compare.made:
            self.compare.made.drop_others()
