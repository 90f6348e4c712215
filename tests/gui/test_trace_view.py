"""The plot under the user's hands: mouse, y range, replay and the readout."""

import itertools
from types import SimpleNamespace

import numpy as np
import pyqtgraph as pg
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QApplication

from cipherwatt.model.events import Transaction
from cipherwatt.model.run import RunInfo
from cipherwatt.model.samples import Samples
from cipherwatt.model.setup import Setup
from support.desk import LEFT
from support.sessions import INFO

pytestmark = pytest.mark.slow

NONE = Qt.KeyboardModifier.NoModifier


@pytest.fixture
def view(desk, monkeypatch):
    """Ten seconds of 36 mA at 5 V."""
    monkeypatch.setitem(pg.CONFIG_OPTIONS, "mouseRateLimit", 0)  # Else quick moves are dropped.
    writer = desk.window.document.writer()
    run_id = writer.begin_run(INFO)
    writer.add_samples(run_id, Samples.of(np.arange(1000) / 100, 0.036, 5.0))
    writer.add_transactions(run_id, Transaction(4, 5))
    writer.update_run(run_id, status="complete")
    desk.settle()
    return desk.window.trace_view


def place(view, time_s, value=0.02):
    return view.canvas.top.mapViewToScene(QPointF(time_s, value)).toPoint()


def drag(desk, start, end, keys=NONE):
    port = desk.window.trace_view.canvas.viewport()
    desk.qtbot.mouseMove(port, start)
    desk.qtbot.mousePress(port, LEFT, keys, start)
    for at in ((start + end) / 2, end):
        move = QMouseEvent(QMouseEvent.Type.MouseMove, at, at, Qt.MouseButton.NoButton, LEFT, keys)
        QApplication.sendEvent(port, move)
    desk.qtbot.mouseRelease(port, LEFT, keys, end)
    desk.drain()


def wheel(desk, at):
    rest = Qt.MouseButton.NoButton, NONE, Qt.ScrollPhase.NoScrollPhase, False
    port = desk.window.trace_view.canvas.viewport()
    event = QWheelEvent(QPointF(at), QPointF(port.mapToGlobal(at)), QPoint(), QPoint(0, 120), *rest)
    QApplication.sendEvent(port, event)
    desk.drain()


def test_the_mouse_zooms_pans_selects_and_frames(desk, view):
    scene = view.scene
    wheel(desk, place(view, 5))
    assert (scene.start_s, scene.end_s) == pytest.approx((1, 9), abs=0.02)
    drag(desk, place(view, 5), place(view, 4))
    assert (scene.start_s, scene.end_s) == pytest.approx((2, 10), abs=0.04)
    drag(desk, place(view, 7), place(view, 6), Qt.KeyboardModifier.ShiftModifier)
    assert scene.range_s == pytest.approx((6, 7), abs=0.02)
    drag(desk, place(view, 6.5), place(view, 7.5))
    assert scene.range_s == pytest.approx((7, 8), abs=0.03)
    scene.range_s = (7, 8)
    view.redraw()
    assert view.figures.charge.value.text() == "36.0 mC = 10.0 µAh"
    desk.qtbot.mouseDClick(view.canvas.viewport(), LEFT, pos=place(view, 4.5))
    assert (scene.start_s, scene.end_s) == pytest.approx((3.88, 5.12))
    assert not scene.locked


def test_a_click_on_the_overview_goes_there(desk, view):
    view.scene.look_at(0, 2)
    at = view.canvas.overview.mapViewToScene(QPointF(7, 0.036)).toPoint()
    desk.qtbot.mouseClick(view.canvas.viewport(), LEFT, pos=at)
    assert (view.scene.start_s, view.scene.end_s) == pytest.approx((6, 8), abs=0.03)


def test_the_y_range_is_zoomed_typed_and_freed(desk, view):
    lane, axis = view.canvas.top, QPoint(60, place(view, 0).y())
    assert lane.limits == (0, 0.04)
    wheel(desk, axis)
    assert lane.limits == pytest.approx((0.004, 0.036), abs=0.0005)
    assert view.tools["lock"].isChecked() and view.scene.width_s == pytest.approx(10)
    desk.menu("Y range…")
    desk.answer(current_a_from=50.0, current_a_to=30.0)
    assert "The current range is empty. Set its end above its start." in desk.texts()
    desk.answer(current_a_from=-10.0)
    desk.menu("Fit")
    assert lane.viewRange()[1] == [-0.01, 0.03]
    desk.menu("Lock y")
    assert lane.limits == (0, 0.04)


def test_a_replay_is_paused_sped_up_and_scrubbed(desk, view, monkeypatch):
    clock = SimpleNamespace(monotonic=itertools.count(1, 0.03).__next__)
    monkeypatch.setattr("cipherwatt.gui.plot.replay.time", clock)
    replay, scene = view.replay, view.scene
    desk.menu("Replay")
    desk.until(lambda: scene.horizon_s > 0)
    replay.play.click()
    paused_s = scene.horizon_s
    view.tick()
    assert scene.horizon_s == paused_s
    desk.qtbot.keyClick(replay.scrubber, Qt.Key.Key_Home)
    for _ in range(6):
        desk.qtbot.keyClick(replay.scrubber, Qt.Key.Key_PageUp)
    assert (scene.horizon_s, scene.end_s) == pytest.approx((6, 6))
    replay.speed.setCurrentText("100 ×")
    replay.play.click()
    desk.until(lambda: replay.play.accessibleName() == "Play")
    assert scene.horizon_s == pytest.approx(10)
    desk.menu("Stop")
    assert not scene.is_replayed and replay.isHidden()


def test_monitoring_has_a_large_readout(desk):
    writer = desk.window.document.writer()
    run_id = writer.begin_run(INFO)
    writer.add_samples(run_id, Samples.of(np.arange(200) / 100, np.repeat([0.06, 0.012], 100), 5.0))
    desk.settle()
    readout = desk.window.trace_view.readout
    desk.until(readout.isVisible)  # The figures follow a few times a second.
    texts = ["12.00 mA", "5.000 V", "60.00 mW", "20.0 µAh"]
    desk.until(lambda: [figure.value.text() for figure in readout.figures] == texts)
    writer.update_run(run_id, status="complete")
    desk.until(readout.isHidden)


def test_the_view_is_saved_as_a_drawing(desk, view, tmp_path):
    desk.menu("Save picture…")
    desk.name_file(tmp_path / "view.svg")
    text = (tmp_path / "view.svg").read_text("utf-8")
    assert "simulated" in text and ">40 mA<" in text and "<image" not in text


def test_the_largest_figures_are_those_of_a_transaction_unless_a_range_is_selected(desk, swept):
    figures = desk.window.trace_view.figures
    headline = figures.headline

    def largest():
        answers = headline.energy, headline.time, headline.change
        return [answer.figure.value.text() for answer in answers if answer.isVisible()]

    swept.show(1)
    assert largest() == ["150 mJ", "1.50 s", "–"] and not figures.energy.isVisible()
    assert headline.energy.detail.text() == "Simulated: expect 140 to 160 mJ"
    swept.show(3)
    assert largest() == ["600 mJ", "6.00 s", "+300 %"]
    assert figures.about.text().endswith("baseline (simulated): A · P-256, 80 MHz")
    swept.pin(4)
    desk.settle()
    assert largest()[2] == "+50 %" and desk.column("Change from baseline")[2].startswith("+50 %")
    desk.menu("Range")
    assert not largest() and figures.energy.isVisible()
    assert figures.energy.value.text() == "8.00 J"  # A third of 240 s at 0.1 W.


@pytest.mark.parametrize(("origin", "bursts"), [("imported", 0), ("measured", 2)])
def test_a_log_and_a_monitor_recording_show_the_figures_of_the_view(desk, origin, bursts):
    writer, figures = desk.window.document.writer(), desk.window.trace_view.figures
    run_id = writer.begin_run(RunInfo(Setup(), origin))
    writer.add_samples(run_id, Samples.of(np.arange(1000) / 100, 0.036, 5.0))
    writer.add_transactions(run_id, *(Transaction(2 * n + 1, 2 * n + 2) for n in range(bursts)))
    writer.update_run(run_id, status="complete")
    desk.settle()
    assert figures.energy.isVisible() and figures.energy.value.text() == "1.80 J"
