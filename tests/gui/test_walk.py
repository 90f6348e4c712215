"""Random use of the whole window."""

import random

import psutil
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QFileDialog,
    QMenu,
)

from cipherwatt.gui.form import Form
from support.desk import LEFT


class Walk:
    """Random actions. Only the virtual boards and the test's own folder are ever touched."""

    TYPED = ("", "0", "3", "-1", "1e99", "abc", "<b>&", "é", "64")
    FILES = ("a.h5", "b.h5", "a.csv", "a.html", "a.png", "a.json", "a.zip", "a.svg")
    ELSEWHERE = (
        "Connect hardware…",
        "Practise with the virtual bench…",
        "Build firmware…",
        "Find ports",
        "Flash firmware…",
        "Restore my firmware…",
        "Quit",
        "Log every frame and transfer",
        "Open recent",
    )

    def __init__(self, desk, folder):
        self.desk, self.folder, self.random = desk, folder, random.Random(7)
        self.weights = {self.menu: 30, self.tool: 15, self.choose: 16, self.point: 22, self.run: 5}
        self.weights |= {self.stop: 3, self.linger: 8, self.unplug: 0.6, self.restart: 0.4}

    def step(self):
        if dialogs := self.desk.dialogs:
            self.answer(dialogs[-1])
        else:
            self.random.choices(list(self.weights), list(self.weights.values()))[0]()
        self.desk.wait(0.002)

    def answer(self, dialog):
        if not isinstance(dialog, QFileDialog):
            self.choose(dialog)
            self.random.choice([*dialog.buttons.values()]).click()
            return
        path = self.folder / self.random.choice(self.FILES)
        dialog.fileSelected.emit(str(path))
        dialog.reject()

    def menu(self):
        self.desk.menu(self.random.choice(sorted(self.desk.menu_items.keys() - self.ELSEWHERE)))

    def tool(self):
        window = self.desk.window
        buttons = [button for button in window.findChildren(QAbstractButton) if button.isVisible()]
        self.random.choice(
            [button for button in buttons if not window.panel.isAncestorOf(button)]
        ).click()
        boxes = [
            box for box in window.findChildren(QComboBox) if not window.panel.isAncestorOf(box)
        ]
        for box in self.random.sample(boxes, min(len(boxes), 1)):
            box.setCurrentIndex(self.random.randrange(max(box.count(), 1)))
        for menu in window.findChildren(QMenu):
            menu.close()

    def choose(self, inside=None):
        forms = (inside or self.desk.window.panel).findChildren(Form)
        fields = [
            field for form in forms for field in form.fields.values() if not field.setting.picker
        ]
        if not fields:
            return
        field = self.random.choice(fields)
        values = [choice.value for choice in field.setting.choices if not choice.unavailable]
        allowed = {
            "board": [value for value in values if str(value).startswith("virtual")],
            "meter": ["ina219", "ina226", "ads1115", "none"],
            "bus": ["bridge"],
            **dict.fromkeys(("broker", "url", "host", "listen"), ()),
        }.get(field.setting.name, values or self.TYPED)
        if allowed and field.setting.name == "clock_mhz" and self.random.random() < 0.3:
            field.swept.emit(allowed)
        elif allowed:
            field.edited.emit(self.random.choice(allowed))

    def point(self):
        canvas, qtbot = self.desk.window.trace_view.canvas.viewport(), self.desk.qtbot
        start, end = (
            QPoint(self.random.randrange(1, 900), self.random.randrange(1, 400)) for _ in "ab"
        )
        qtbot.mousePress(canvas, LEFT, pos=start)
        qtbot.mouseMove(canvas, end)
        qtbot.mouseRelease(canvas, LEFT, pos=end)
        turn = QPoint(0, self.random.choice([-2400, -120, 120, 2400]))
        rest = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase
        QApplication.sendEvent(
            canvas, QWheelEvent(QPointF(end), QPointF(end), QPoint(), turn, *rest, False)
        )
        table = self.desk.window.table.grid
        self.desk.window.table.sort(self.random.randrange(table.model().columnCount()))
        self.desk.window.table.filter.setText(self.random.choice(["", "", "", "160", "ok>1", "x<"]))
        table.selectRow(self.random.randrange(table.model().rowCount() + 1))

    def run(self):
        self.desk.window.panel.run_button.click()

    def stop(self):
        self.desk.menu("Stop")
        self.desk.until(lambda: not self.desk.window.worker.busy or self.desk.dialogs)

    def linger(self):
        self.desk.wait(0.25)

    def unplug(self):
        """End the virtual bench that this window started, which takes both its ports away."""
        for child in set(psutil.Process().children()) - self.others:
            child.kill()

    def restart(self):
        self.desk.close()
        self.desk.open()
        self.desk.window.files.start()


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("steps", [100, pytest.param(2000, marks=pytest.mark.tools)])
@pytest.mark.slow
def test_a_random_walk_ends_with_no_error_and_no_process(desk, tmp_path, steps):
    walk = Walk(desk, tmp_path)
    walk.others = set(psutil.Process().children())
    for _ in range(steps):
        walk.step()
        if desk.crashes:
            raise desk.crashes[0]
    desk.close()
    desk.open()
    for form in desk.window.panel.findChildren(Form):
        form.load({})
    desk.run(1)
    assert desk.window.document.visible_results[-1].ok == 1
