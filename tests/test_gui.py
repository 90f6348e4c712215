"""The window, driven as a user would."""

import random
import shlex
import time

import psutil
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QDialog,
    QFileDialog,
    QLabel,
    QLineEdit,
    QMenu,
)

from cipherwatt.gui.form import Form
from cipherwatt.gui.window import Window
from cipherwatt.gui.workshop.lessons import lessons
from support.benches import cli_json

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
        self.window.deleteLater()
        self.wait(0.001)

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

    def settle(self):
        self.until(lambda: not self.window.worker.busy)
        self.wait(0.1)
        self.until(lambda: self.window.document.is_settled)

    @property
    def dialogs(self):
        return [each for each in self.window.findChildren(QDialog) if each.isVisible()]

    def menu(self, text):
        self.window.commands[text].trigger()

    def answer(self, button="OK", **values):
        (dialog,) = self.dialogs
        if values:
            dialog.findChild(Form).choose(**values)
        dialog.buttons[button].click()

    def name_file(self, path):
        dialog = self.dialogs[-1]
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()
        self.settle()

    def run(self, count=2, **setup):
        self.window.panel.setup_form.choose(**setup)
        self.window.panel.amount_form.choose(count=count)
        self.qtbot.mouseClick(self.window.panel.run_button, LEFT)
        self.settle()


@pytest.fixture
def desk(qtbot, tmp_path, monkeypatch):
    monkeypatch.setenv("CIPHERWATT_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    before = set(psutil.Process().children(recursive=True))
    made = Desk(qtbot)
    yield made
    made.close()
    if made.crashes:
        raise made.crashes[0]
    assert set(psutil.Process().children(recursive=True)) <= before


def test_a_click_gives_a_result_that_is_saved_and_opens_again(desk, tmp_path):
    desk.run(3)
    (result,) = desk.window.document.visible_results
    assert (result.ok, result.run.info.origin) == (3, "simulated")
    assert desk.window.badge.isVisible()
    desk.menu("Rename…")
    desk.answer(name="<b>first</b>")
    desk.menu("Save")
    desk.name_file(tmp_path / "my séance.h5")
    row = desk.window.table.text(0)
    assert "<b>first</b>" in row[0]
    assert all(
        each.textFormat() == Qt.TextFormat.PlainText
        for each in desk.window.findChildren(QLabel)
        if each.text()
    )
    desk.close()
    desk.open()
    assert desk.window.panel.amount_form.values["count"] == 3
    desk.menu("Open…")
    desk.name_file(tmp_path / "my séance.h5")
    assert desk.window.table.text(0) == row
    assert desk.window.document.visible_results[0].energy_j == result.energy_j


def test_stop_keeps_the_run_and_the_next_start_offers_it(desk):
    desk.window.panel.amount_form.choose(count=1000)
    desk.menu("Run")
    desk.until(lambda: any(run.transactions for run in desk.window.document.runs))
    assert desk.window.panel.run_button.text() == "Stop"
    desk.window.panel.run_button.click()
    desk.settle()
    assert desk.window.document.runs[0].info.status == "stopped"
    desk.close()
    desk.open()
    desk.window.files.offer_unsaved()
    assert "never saved" in desk.window.notice.label.text()


def test_ticked_values_are_swept_compared_and_reported(desk, tmp_path):
    desk.window.panel.setup_form.sweep("clock_mhz", [80, 240])
    assert desk.window.panel.run_button.text() == "Run 2 setups"
    desk.run()
    slow, fast = sorted(desk.window.comparison().results, key=lambda r: r.run.info.setup.clock_mhz)
    assert slow.median("time_s") > 2 * fast.median("time_s")
    desk.menu("Report…")
    desk.name_file(tmp_path / "r.html")
    assert "SIMULATED" in (tmp_path / "r.html").read_text("utf-8").upper()


def test_the_copied_command_runs_the_same_setup(desk, tmp_path):
    desk.window.panel.setup_form.choose(workload="mqtt", clock_mhz=240)
    desk.window.panel.amount_form.choose(count=1)
    desk.menu("Copy as command")
    cli_json(*shlex.split(QApplication.clipboard().text())[1:], "--out", "s.h5")
    desk.window.files.open(tmp_path / "s.h5")
    assert desk.window.document.runs[0].info.setup == desk.window.panel.setup()


def test_an_import_asks_for_the_unit_and_a_foreign_file_is_named(desk, tmp_path):
    (tmp_path / "log.csv").write_text(
        "time (s),current\n" + "".join(f"{i / 100},20\n" for i in range(101))
    )
    desk.window.files.open(tmp_path / "log.csv")
    desk.until(lambda: desk.dialogs)
    desk.answer(current_unit="mA")
    desk.settle()
    assert desk.window.document.runs[0].trace.stats(0, 1).charge_c == pytest.approx(0.02)
    (tmp_path / "no.h5").write_text("hello")
    desk.window.files.open(tmp_path / "no.h5")
    desk.answer("Discard")
    assert "no.h5" in desk.window.notice.label.text()


@pytest.mark.parametrize("lesson", lessons(), ids=lambda each: each.title)
def test_a_lesson_ends_with_its_own_figures(desk, lesson):
    desk.window.teach(lesson)
    bar = desk.window.lesson_bar
    for _ in lesson.steps[:-1]:
        bar.button.click()
        desk.settle()
    assert bar.button.text() == "Done"
    first, *_, last = desk.window.document.visible_results
    assert last.median("energy_j") < first.median("energy_j")
    assert "%" in bar.text.text()


def test_the_presenter_races_two_runs_of_the_example(desk):
    desk.menu("Open the example")
    desk.settle()
    assert {run.info.origin for run in desk.window.document.runs} == {"simulated"}
    desk.menu("Presenter mode")
    desk.window.presenter.race()
    desk.window.toggle_theme()
    desk.wait(0.1)
    assert desk.window.presenter.verdict.font().pixelSize() > 1.5 * desk.window.font().pixelSize()
    desk.until(lambda: "times as many transactions" in desk.window.presenter.verdict.text())


class Walk:
    """Random actions. Only the virtual boards and the test's own folder are ever touched."""

    TYPED = ("", "0", "3", "-1", "1e99", "abc", "<b>&", "é", "64")
    FILES = ("a.h5", "b.h5", "a.csv", "a.html", "a.png", "a.json")
    ELSEWHERE = ("Find ports", "Flash…", "Quit")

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
        self.desk.menu(
            self.random.choice([n for n in self.desk.window.commands if n not in self.ELSEWHERE])
        )

    def tool(self):
        window = self.desk.window
        buttons = [each for each in window.findChildren(QAbstractButton) if each.isVisible()]
        self.random.choice(
            [each for each in buttons if not window.panel.isAncestorOf(each)]
        ).click()
        boxes = [b for b in window.findChildren(QComboBox) if not window.panel.isAncestorOf(b)]
        for box in self.random.sample(boxes, min(len(boxes), 1)):
            box.setCurrentIndex(self.random.randrange(max(box.count(), 1)))
        for menu in window.findChildren(QMenu):
            menu.close()

    def choose(self, inside=None):
        forms = (inside or self.desk.window.panel).findChildren(Form)
        fields = [
            each for form in forms for each in form.fields.values() if not each.setting.picker
        ]
        if not fields:
            return
        field = self.random.choice(fields)
        values = [each.value for each in field.setting.choices if not each.unavailable]
        allowed = {
            "board": [each for each in values if str(each).startswith("virtual")],
            "meter": ["ina219", "ina226", "ads1115", "none"],
            "bus": ["bridge"],
            **dict.fromkeys(("broker", "url", "host", "listen"), ()),
        }.get(field.setting.name, values or self.TYPED)
        if allowed and field.setting.name == "clock_mhz" and self.random.random() < 0.3:
            field.swept.emit(allowed)
        elif allowed:
            field.edited.emit(self.random.choice(allowed))

    def point(self):
        canvas, qtbot = self.desk.window.trace_view.canvas, self.desk.qtbot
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
        table = self.desk.window.table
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
        self.desk.window.files.offer_unsaved()


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("steps", [100, pytest.param(2000, marks=pytest.mark.tools)])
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
