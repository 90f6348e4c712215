"""The commands that explain the program, and that help others find its faults."""

import logging
from contextlib import suppress
from pathlib import Path

from PySide6.QtGui import QAction

from cipherwatt.bench.checks.problem_report import write_problem_report
from cipherwatt.gui.commands.part import Part, Shared
from cipherwatt.gui.dialogs.basic import Dialog, Listing, ask_file, show
from cipherwatt.gui.dialogs.manual import Manual
from cipherwatt.gui.setup_panel import SetupPanel
from cipherwatt.gui.widgets import every, file_viewer, label
from cipherwatt.model.logs import log_files, set_verbosity
from cipherwatt.model.setup import Setup
from cipherwatt.model.version import VERSION

_GESTURES = {
    "Drag, or ← →": "Pan the plot",
    "Wheel, or + −": "Zoom",
    "Wheel or drag on a y axis": "Zoom or move the y range, and lock it. Double-click to unlock",
    "Shift-drag": "Select a time range. Drag the range or its edges to change it",
    "Ctrl+Shift+A": "Keep the selected range. View > Kept ranges lists the figures of all",
    "Click a range's name": "Select it. Then drag it or its edges, or right-click for its menu",
    "Click a line of the device log": "Mark its time in the plot. Ctrl+C copies the selected lines",
    "Click the plot": "Select the nearest line or the message there, in the panel beside the plot",
    "Double-click": "Zoom to the transaction under the pointer, or to the whole run",
    "Click the overview": "Go to that time",
    "Click a bar in a chart": "Show that run",
    "Right-click a run": "Pin, rename, hide, delete or replay it. Shift and Ctrl select several",
    "Click a column heading": "Sort ascending, then descending, then not at all",
    "Double-click a run": "Show its results, settings and warnings",
}
_LOG_BYTES, _LOG_EVERY_MS = 40_000, 500


class HelpCommands(Part):
    """The Help menu."""

    def __init__(self, shared: Shared, panel: SetupPanel) -> None:
        super().__init__(shared)
        self._panel = panel
        self.tracing = QAction("Log every frame and transfer", self, checkable=True)
        self.tracing.setChecked(logging.getLogger(__name__).isEnabledFor(logging.DEBUG))
        self.tracing.toggled.connect(lambda on: set_verbosity(2 if on else 1))

    def manual(self) -> None:
        """Open the manual beside the window."""
        Manual(self.owner).show()

    def gestures(self) -> None:
        """List what the menus cannot: how plot, charts and table are handled."""
        rows = ((label(how, "strong"), label(what)) for how, what in _GESTURES.items())
        note = label("The menus show all other keyboard shortcuts.", "muted")
        show(self.owner, "Mouse and keyboard", Listing(rows, 620), note)

    def log(self) -> None:
        """Show the newest log. The window stays usable meanwhile."""
        view = file_viewer()
        view.setPlaceholderText("The log is empty.")
        view.setMinimumHeight(320)

        def read() -> None:
            bar = view.verticalScrollBar()
            if bar.value() < bar.maximum() or view.textCursor().hasSelection():
                return  # The user is reading.
            with suppress(OSError, ValueError):
                path = max(log_files(), key=lambda log: log.stat().st_mtime)
                with path.open("rb") as file:
                    file.seek(max(path.stat().st_size - _LOG_BYTES, 0))
                    view.setPlainText(file.read().decode(errors="replace").rstrip())
                bar.setValue(bar.maximum())

        dialog = Dialog(self.owner, "Log", view, width=820)
        dialog.add_button("Close", primary=True)
        every(_LOG_EVERY_MS, dialog, read)
        dialog.show()
        read()

    def report_problem(self) -> None:
        """Write the zip for the maintainers. It needs no worker, which may be what is stuck."""

        def write(path: Path) -> None:
            setup = Setup.from_values(self._panel.setup_form.values)
            write_problem_report(path, self.catalog, setup, self._panel.rig(), overwrite=True)
            self.notice.tell(f"Saved {path}, with the logs, versions, ports and setup.")

        save = self.worker.guarded(write)
        ask_file(self.owner, "Problem report", "Zip (*.zip)", save, "problem-report.zip")

    def about(self) -> None:
        """Say what this is, and what did not load."""
        rows = [
            ("Licence", "GPL 2.0 or later"),
            ("Hardware", "Not yet tested on real boards. See the support table in the manual."),
            *(("Failed to load", str(problem)) for problem in self.catalog.problems),
        ]
        listing = Listing((label(name, "strong"), label(text)) for name, text in rows)
        purpose = "Measures the time and energy that security settings cost on a board."
        title = label(f"CipherWatt {VERSION}", "title")
        show(self.owner, "About CipherWatt", title, label(purpose, "muted"), listing)
