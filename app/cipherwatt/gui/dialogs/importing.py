"""The import's dialog: a log's first lines, what was understood of it, and what is missing."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from cipherwatt.gui.dialogs.basic import Dialog, Listing
from cipherwatt.gui.form import Form, plain
from cipherwatt.gui.widgets import column, file_viewer, label, row, set_role
from cipherwatt.gui.worker import Worker
from cipherwatt.importing import text
from cipherwatt.importing.facts import SETTINGS, Facts, understood_rows
from cipherwatt.importing.importer import understand
from cipherwatt.model.errors import CipherWattError
from cipherwatt.model.settings import Choice, Setting, Values

_SUPPLY = "voltage_v"
_LABELS = {setting.name: setting.label for setting in SETTINGS}
_PLACEHOLDERS = {"marker_column": "None: detect bursts", "min_gap_s": "Automatic"}
_UNSET = Choice("", "Not specified")
_PREVIEW_LINES = 7
_UNDERSTOOD_HEIGHT = 215


class ImportDialog(Dialog):
    """After each change in the form, a worker thread reads the start of the log again."""

    def __init__(
        self,
        parent: QWidget,
        path: Path,
        first: Facts,
        given: Values,
        done: Callable[[Values], object],
    ) -> None:
        self._path, self._done = path, done
        self._unfolded = {_SUPPLY, *(name for name, value in given.items() if value)}
        self._unfolded |= {name for question in first.questions for name in question.settings}
        if "digital_inputs" in first.understood:
            self._unfolded.add("marker_column")
        self._understood = Listing(width=430)
        self._understood.setMinimumHeight(_UNDERSTOOD_HEIGHT)
        self._problem = label(role="problem", wrap=True)
        self._form = Form(plain(self._settings), given)
        self._form.setMinimumWidth(300)
        sides = row(
            column(label("How the log is read", "strong"), self._understood),
            column(label("Import settings", "strong"), self._form, None),
            spacing=24,
        )
        name = label(path.name, "strong", wrap=True)
        super().__init__(parent, "Import", name, *_preview(path), sides, self._problem, width=800)
        self.add_button("Cancel")
        self.add_button("Import", self._finish, primary=True, closes=False)
        self._reader = Worker(self)
        self.finished.connect(self._reader.abandon)
        self._read_with = self._form.values
        self._form.changed.connect(self._read_again)
        self._show(first)
        self._form.reveal(first.questions[0].settings[0] if first.questions else _SUPPLY)

    def _settings(self, chosen: Values) -> list[Setting]:
        return [
            replace(
                setting,
                advanced=setting.name not in self._unfolded,
                placeholder=_PLACEHOLDERS.get(setting.name, _UNSET.label),
                choices=tuple(choice if choice.value else _UNSET for choice in setting.choices),
            )
            for setting in SETTINGS
        ]

    def _read_again(self) -> None:
        """A change that comes during a reading is taken up when that has ended."""
        if not self._reader.busy and self._form.values != self._read_with:
            self._read_with = self._form.values
            work = partial(understand, self._path, self._read_with)
            self._reader.start("Reading", work, self._show, self._show_error)

    def _show(self, facts: Facts) -> None:
        self._understood.fill(
            (label(name, "muted"), label(value[:60]), label(source, "muted"))
            for name, value, source in understood_rows(facts.provenance())
        )
        asked = [question.text(lambda name: f"'{_LABELS[name]}'") for question in facts.questions]
        asked += filter(None, [facts.problem])
        self._tell("\n".join(asked or facts.warnings), "problem" if asked else "muted")
        needed = {name for question in facts.questions for name in question.settings}
        if not needed <= self._unfolded:
            self._unfolded |= needed
            self._form.refresh()
        self._read_again()

    def _show_error(self, error: CipherWattError) -> None:
        self._understood.fill(())
        self._tell(str(error), "problem")
        self._read_again()

    def _tell(self, message: str, role: str) -> None:
        self._problem.setText(message)
        set_role(self._problem, role)
        self._problem.setVisible(bool(message))

    def _finish(self) -> None:
        self._form.finish_entry()
        is_blocked = self._problem.property("role") == "problem" and not self._reader.busy
        if not (self._form.error or is_blocked):
            values = self._form.values
            self.accept()
            self._done(values)


def _preview(path: Path) -> list[QWidget]:
    """Return the first lines of a log, if it is text."""
    try:
        view = file_viewer(text.preview(path))
    except CipherWattError:
        return []
    view.setMaximumHeight(view.fontMetrics().lineSpacing() * (_PREVIEW_LINES + 1))
    return [view]
