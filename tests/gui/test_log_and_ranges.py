"""The device's log and the kept ranges, in the plot and in the inspector."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QApplication, QGraphicsSimpleTextItem

import cipherwatt
from cipherwatt.analysis.kept_ranges import MOST_RANGES
from cipherwatt.model.device_log import LogLine
from cipherwatt.model.errors import InputError
from cipherwatt.model.events import Range
from cipherwatt.model.samples import Samples
from support.desk import LEFT
from support.leaks import files_in
from support.sessions import INFO
from support.talking import talking

NONE, SHIFT = Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ShiftModifier
LINES = [
    LogLine(1.0, "I (1) <b>boot"),
    LogLine(4.0, "W (2) Wi-Fi: weak", "warning"),
    LogLine(7.0, "E (3) wi-fi: lost", "error"),
]


def recorded(desk, lines=(), ranges=(), status="complete"):
    """Ten seconds of 20 mA at 5 V."""
    writer = desk.window.document.writer()
    run_id = writer.begin_run(replace(INFO, ranges=tuple(ranges)))
    writer.add_samples(run_id, Samples.of(np.arange(1000) / 100, 0.02, 5.0))
    writer.attach(run_id, LogLine.list_name, lines)
    writer.update_run(run_id, status=status)
    desk.settle()
    return desk.window.trace_view


def place(view, time_s):
    return view.canvas.top.mapViewToScene(QPointF(time_s, 0.005)).toPoint()


def drag(desk, start_s, end_s, keys=NONE):
    view = desk.window.trace_view
    port, start, end = view.canvas.viewport(), place(view, start_s), place(view, end_s)
    desk.wait(0.02)
    QApplication.sendEvent(port, moved(start, Qt.MouseButton.NoButton, keys))
    desk.qtbot.mousePress(port, LEFT, keys, start)
    for at in ((start + end) / 2, end):
        desk.wait(0.02)  # pyqtgraph drops moves that come faster.
        QApplication.sendEvent(port, moved(at, LEFT, keys))
    desk.qtbot.mouseRelease(port, LEFT, keys, end)
    desk.settle()


def moved(at, held, keys):
    return QMouseEvent(QMouseEvent.Type.MouseMove, at, at, Qt.MouseButton.NoButton, held, keys)


def written(lane):
    items = lane.childItems()
    return [x.text() for x in items if isinstance(x, QGraphicsSimpleTextItem) and x.isVisible()]


def opened(desk, show):
    tab = show()
    desk.drain()
    return tab


def spans(view):
    return [(round(x.start_s, 1), round(x.end_s, 1), x.name) for x in view.scene.run.info.ranges]


def test_lines_are_ticks_with_text_and_lead_to_the_plot_and_back(desk):
    view = recorded(desk, LINES[::-1])
    tab, lane = opened(desk, desk.window.inspector.show_log), view.canvas.log
    assert written(lane) == [line.text for line in LINES]
    ticks = {level: list(curve.xData[::2]) for level, curve in lane.ticks.items()}
    assert ticks == {"": [1, 4, 7], "warning": [4], "error": [7]}
    desk.qtbot.mouseClick(view.canvas.viewport(), LEFT, pos=place(view, 5.2))
    assert (tab.list.currentIndex().row(), view.scene.highlight_s) == (1, (4, 4))
    view.scene.look_at(0, 2)
    tab.search.setText("WI-FI")
    desk.drain()
    assert tab.state.text().startswith("2 of 3 lines. The log is stored")
    tab.copy.click()
    assert QApplication.clipboard().text() == (
        "4.000 s  W (2) Wi-Fi: weak\n7.000 s  E (3) wi-fi: lost\n"
    )
    at = tab.list.visualRect(tab.model.index(1, 1)).center()
    desk.qtbot.mouseClick(tab.list.viewport(), LEFT, pos=at)
    assert (view.scene.start_s, view.scene.end_s, view.scene.highlight_s) == (6, 8, (7, 7))
    tab.copy.click()
    assert QApplication.clipboard().text() == "7.000 s  E (3) wi-fi: lost\n"
    recorded(desk)
    assert (tab.model.rowCount(), "Log port" in tab.state.text()) == (0, True)
    assert lane.scene() is None


@pytest.mark.slow
def test_a_dense_log_has_a_tick_for_each_pixel_and_odd_lines_do_no_harm(desk):
    odd = [LogLine(1e308, "far"), LogLine(-1e308, "a\nb" * 10**5, "unknown")]
    view = recorded(desk, [*(LogLine(n / 10_000, "spin") for n in range(100_000)), *odd])
    tab, lane = opened(desk, desk.window.inspector.show_log), view.canvas.log
    assert len(lane.ticks[""].xData) // 2 == int(lane.width())
    for row in (0, 100_001):
        tab.list.selectRow(row)
        desk.drain()
        assert -10 < view.scene.start_s < view.scene.end_s < 20


@pytest.mark.slow
@pytest.mark.parametrize("answer", ["Yes", "No"])
def test_the_window_asks_once_and_shows_the_log_live(desk, monkeypatch, tmp_path, answer):
    window = desk.window
    with talking(monkeypatch) as device:
        window.panel.setup_form.choose(board="external")
        window.panel.connection_form.choose(port=device.url, phase_library=False)
        tab = opened(desk, window.inspector.show_log)
        desk.menu("Monitor the meter")
        desk.until(lambda: desk.dialogs)
        assert "passwords" in desk.texts()[0]
        assert not window.document.session.runs
        desk.answer(answer)
        desk.until(lambda: device.port)
        for count in (100, 200):
            device.say(b"printed-by-the-device\n" * 100)
            desk.until(lambda count=count: tab.model.rowCount() == count)
        bar = tab.list.verticalScrollBar()
        assert bar.value() == bar.maximum() > 0
        for run_count in (1, 2):
            desk.until(lambda count=run_count: len(window.document.runs) == count)
            desk.menu("Stop")
            desk.settle()
            if run_count == 1:
                window.document.save_as(tmp_path / "kept.h5")
                desk.menu("Details…")
                assert any("serial log" in text for text in desk.texts()) == (answer == "Yes")
                desk.answer()
                assert ("not stored" in tab.state.text()) == (answer == "No")
                desk.menu("Monitor the meter")
        assert desk.restart().worker.stores_log is None
    with cipherwatt.open_session(tmp_path / "kept.h5") as session:
        assert len(session.runs[0].attachments.of(LogLine)) == (200 if answer == "Yes" else 0)
    assert (b"device_log" in (tmp_path / "kept.h5").read_bytes()) == (answer == "Yes")
    assert not any(b"printed-by" in data for data in files_in(tmp_path / "home").values())


@pytest.mark.slow
def test_ranges_are_kept_moved_renamed_copied_and_removed(desk, tmp_path):
    view = recorded(desk)
    tab = opened(desk, desk.window.inspector.show_ranges)
    assert not view.ranges.button.isVisible()
    assert "Shift" in tab.note.text()
    for start_s, end_s in ((1, 3), (6, 7)):
        drag(desk, start_s, end_s, SHIFT)
        assert view.ranges.button.isVisible()
        view.ranges.button.click()
        desk.settle()
    assert spans(view) == [(1, 3, "Range 1"), (6, 7, "Range 2")]
    assert written(view.canvas.top) == ["Range 1", "Range 2"]
    lane = view.canvas.top
    name = lane.mapToScene(lane.kept.places[0].center()).toPoint()
    desk.qtbot.mouseClick(view.canvas.viewport(), LEFT, pos=name)
    desk.drain()
    assert tab.list.selectedItems()[0].text(0) == "Range 1"
    drag(desk, 2, 3)
    assert spans(view)[0] == (2, 4, "Range 1")
    drag(desk, 4, 5)
    assert spans(view) == [(2, 5, "Range 1"), (6, 7, "Range 2")]
    desk.qtbot.keyClick(tab.list, Qt.Key.Key_F2)
    desk.answer(name="=1+1")
    desk.settle()
    tab.copy.click()
    first, _ = csv.DictReader(QApplication.clipboard().text().splitlines(), delimiter="\t")
    assert (first["name"], first["simulated"]) == ("'=1+1", "True")
    assert float(first["energy_j"]) == pytest.approx(0.3, rel=0.02)
    tab.list.setCurrentItem(tab.list.topLevelItem(1))
    desk.qtbot.keyClick(tab.list, Qt.Key.Key_Delete)
    desk.settle()
    desk.window.document.save_as(tmp_path / "kept.h5")
    desk.restart()
    desk.load(tmp_path / "kept.h5")
    assert spans(desk.window.trace_view) == [(2, 5, "=1+1")]


def test_a_range_of_a_live_run_ends_with_what_is_recorded(desk):
    view = recorded(desk, status="recording")
    for selected_s in ((8, 12), (11, 12)):
        view.scene.range_s = selected_s
        view.redraw()
        desk.menu("Keep the selected range")
    assert spans(view) == [(8, 10, "Range 1")]
    assert "outside the recording" in desk.window.notice.label.text()


def test_the_number_of_ranges_is_limited(desk):
    view = recorded(desk, ranges=[Range(1, 2, str(n)) for n in range(MOST_RANGES)])
    lane = view.canvas.top
    assert max(at.bottom() for at in lane.kept.places.values()) < lane.height()
    desk.menu("Range")
    desk.menu("Keep the selected range")
    assert "at most 50" in desk.window.notice.label.text()
    assert len(spans(view)) == MOST_RANGES


def test_a_range_goes_back_if_the_session_cannot_be_changed(desk, monkeypatch):
    def refuse():
        raise InputError("The file is read-only.")

    view = recorded(desk, ranges=[Range(1, 3, "Join")])
    monkeypatch.setattr(desk.window.document, "writer", refuse)
    view.ranges.select(0)
    drag(desk, 2, 4)
    assert (view.scene.range_s, spans(view)) == ((1, 3), [(1, 3, "Join")])
    assert "read-only" in desk.window.notice.label.text()
