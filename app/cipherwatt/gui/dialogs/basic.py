"""Dialogs that report by callback, so that the window's loop never nests."""

from collections.abc import Callable, Iterable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QLayout, QPlainTextEdit, QPushButton, QWidget

from cipherwatt.gui.form import Form, plain
from cipherwatt.gui.widgets import button, column, label, row
from cipherwatt.model.settings import Setting, Values


class Dialog(QDialog):
    """Parts one below the other, above a row of buttons that `add_button` fills."""

    def __init__(
        self, parent: QWidget, title: str, *parts: QWidget | QLayout, width: int = 460
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(width)
        self.buttons: dict[str, QPushButton] = {}
        self._row = row(None)
        self.setLayout(column(*parts, self._row, margins=16, spacing=12))

    def add_button(
        self,
        text: str,
        act: Callable[[], object] | None = None,
        primary: bool = False,
        closes: bool = True,
    ) -> None:
        """Add a button. Without `act` it cancels."""

        def pressed() -> None:
            if closes:
                self.accept() if act else self.reject()
            if act:
                act()

        made = self.buttons[text] = button(text, pressed, "primary" * primary)
        made.setDefault(primary)
        self._row.addWidget(made)


def ask(
    parent: QWidget, text: str, choices: dict[str, Callable[[], object]], cancel: str = "Cancel"
) -> Dialog:
    """Ask a question. The last choice is the suggested one."""
    dialog = Dialog(parent, "CipherWatt", label(text, wrap=True))
    dialog.add_button(cancel)
    for index, (name, act) in enumerate(choices.items(), 1):
        dialog.add_button(name, act, primary=index == len(choices))
    dialog.open()
    return dialog


def ask_values(
    parent: QWidget,
    title: str,
    settings: Iterable[Setting],
    done: Callable[[Values], object],
    chosen: Values | None = None,
    above: Iterable[QWidget] = (),
) -> Form:
    """Ask for the values of some settings, and return the form."""
    declared = list(settings)
    form = Form(plain(lambda _: declared), chosen, folds=False)
    dialog = Dialog(parent, title, *above, form)

    def finish() -> None:
        if focused := dialog.focusWidget():
            focused.clearFocus()  # This ends an entry that is still being typed.
        if not form.refusal:
            dialog.accept()
            done(form.values)

    dialog.add_button("Cancel")
    dialog.add_button("OK", finish, primary=True, closes=False)
    dialog.open()
    return form


def ask_text(parent: QWidget, title: str, text: str, done: Callable[[str], object]) -> None:
    """Let the user edit some lines."""
    editor = QPlainTextEdit()
    editor.setPlainText(text)
    editor.setTabChangesFocus(True)
    dialog = Dialog(parent, title, editor)
    dialog.add_button("Cancel")
    dialog.add_button("Save", lambda: done(editor.toPlainText()), primary=True)
    dialog.open()


def ask_file(
    parent: QWidget, title: str, kinds: str, done: Callable[[Path], object], save_as: str = ""
) -> None:
    """Ask for a file to open or, with a suggested name, for one to write."""
    dialog = QFileDialog(parent, title, "", kinds)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setFileMode(
        QFileDialog.FileMode.AnyFile if save_as else QFileDialog.FileMode.ExistingFile
    )
    if save_as:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(Path(save_as).suffix)
        dialog.selectFile(save_as)
    dialog.fileSelected.connect(lambda name: done(Path(name)))
    dialog.open()
