"""The window, and a user's hands."""

import os
import time

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import (
    QApplication,
    QComboBox,
    QDialog,
    QLabel,
    QLineEdit,
    QMenu,
)

from cipherwatt.gui.form import Form
from cipherwatt.gui.window import Window

LEFT = Qt.MouseButton.LeftButton


class Desk:
    """A window, and a user's hands."""

    def __init__(self, qtbot):
        self.qtbot, self.crashes = qtbot, []
        self.open()

    def open(self):
        self.window = Window()
        self.window.worker.crashed.connect(self.crashes.append)
        self.window.resize(1366, 740)
        self.window.show()

    def close(self):
        for dialog in self.dialogs:
            dialog.reject()
        self.window.quit()
        self.drain()
        self.window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def restart(self):
        self.close()
        self.open()
        self.window.files.start()
        self.settle()
        return self.window

    def wait(self, seconds):
        """Qt's own wait would keep the other threads from running."""
        end_s = time.monotonic() + seconds
        while time.monotonic() < end_s:
            self.qtbot.wait(0)
            QApplication.processEvents()
            time.sleep(0.001)

    def until(self, condition):
        end_s = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < end_s and not self.crashes, self.window.notice.label.text()
            self.wait(0.01)

    def drain(self):
        """Handle what is queued, and what that queues in turn: layouts and zero-delay timers.

        The views get what they have asked of the other thread, too.
        """
        quiet = 0
        while quiet < 5:
            self.qtbot.wait(0)
            QApplication.processEvents()
            quiet += 1
            if not (self.window.document.background.is_idle and self.window.panel.planning.is_idle):
                quiet = 0
                time.sleep(0.001)

    def settle(self):
        self.until(lambda: not (self.window.worker.busy or self.window.files.saver.busy))
        self.window.document.poll()
        self.until(lambda: self.window.document.is_settled)
        self.drain()

    def load(self, path):
        self.window.files.open(path)
        self.settle()
        return self.window.document

    def choose(self, box, index):
        """Choose a tab, or an item of a list."""
        box.setCurrentIndex(index)
        if isinstance(box, QComboBox):
            box.activated.emit(index)
        self.drain()

    def page(self, page):
        view = page.show()
        self.drain()
        return view

    @property
    def dialogs(self):
        return [dialog for dialog in self.window.findChildren(QDialog) if dialog.isVisible()]

    @property
    def menu_items(self):
        menus = self.window.menuBar().findChildren(QMenu)
        actions = [action for menu in menus for action in menu.actions()]
        return {item.text(): item for item in actions if item.text()}

    def menu(self, text):
        self.menu_items[text].trigger()

    def answer(self, button=None, **values):
        (dialog,) = self.dialogs
        if values:
            dialog.findChild(Form).choose(**values)
        (dialog.buttons[button] if button else list(dialog.buttons.values())[-1]).click()

    def type(self, form, name, text, enter=True):
        line = form.fields[name].control
        line.selectAll()
        self.qtbot.keyClicks(line, text)
        if enter:
            self.qtbot.keyClick(line, Qt.Key.Key_Return)
            self.drain()

    def texts(self):
        """What the dialog in front says."""
        return [
            label.text() for label in self.dialogs[-1].findChildren(QLabel) if label.isVisible()
        ]

    def example(self):
        self.menu("Open the example")
        self.settle()
        return self.window.document

    def column(self, title):
        self.drain()
        table = self.window.table
        return [line[table.titles.index(title)] for line in table.texts()]

    def name_file(self, path):
        dialog = self.dialogs[-1]
        # Qt starts in an earlier test's folder, and would select a file of this name there too.
        dialog.setDirectory(os.path.dirname(path))  # noqa: PTH120 (it may be text)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()
        self.settle()

    def run(self, count=2, **setup):
        self.window.panel.setup_form.choose(**setup)
        self.window.panel.amount_form.choose(count=count)
        self.qtbot.mouseClick(self.window.panel.run_button, LEFT)
        self.settle()
