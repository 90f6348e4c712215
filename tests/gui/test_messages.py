"""The ladder beside the plot, and in the presenter."""

import pytest
from PySide6.QtCore import QPointF

from support.desk import LEFT
from support.ladders import messages, record


@pytest.fixture
def tab(desk):
    writer = desk.window.document.writer()
    record(writer, messages(200), messages(210), messages(220))
    record(writer, messages(1384))
    desk.settle()
    desk.window.document.show(1)
    desk.menu("Messages of the transaction")
    desk.settle()
    return desk.window.inspector.messages.view


def click_row(desk, view, row):
    at = view.visualRect(view.model().index(row, 0)).center()
    desk.qtbot.mouseClick(view.viewport(), LEFT, pos=at)
    desk.settle()


def click_plot(desk, time_s):
    canvas = desk.window.trace_view.canvas
    at = canvas.mapFromScene(canvas.top.mapViewToScene(QPointF(time_s, 0.02)))
    desk.qtbot.mouseClick(canvas.viewport(), LEFT, pos=at)
    desk.settle()


def test_the_inspector_is_closed_at_first_and_gives_the_setup_panel_back(desk):
    window = desk.window
    assert not window.inspector.isVisible()
    desk.menu("Messages of the transaction")
    assert (window.inspector.isVisible(), window.panel.isVisible()) == (True, False)
    desk.page(window.compare)
    assert (window.inspector.isVisible(), window.panel.isVisible()) == (False, True)
    window.trace.show()
    window.inspector.put_away()
    assert (window.inspector.isVisible(), window.panel.isVisible()) == (False, True)


def test_selecting_a_message_marks_its_stretch_in_the_plot(desk, tab):
    scene = desk.window.trace_view.scene
    assert tab.own.totals.text().startswith("Simulated transaction 2: 1,170")
    click_row(desk, tab.own.view, 3)
    assert scene.highlight_s == pytest.approx((3.4, 3.7))
    assert 2.5 < scene.start_s < 3
    assert 4 < scene.end_s < 4.5
    desk.window.inspector.put_away()
    assert scene.highlight_s is None


def test_a_click_in_the_plot_selects_the_transaction_and_its_message(desk, tab):
    click_plot(desk, 5.55)
    assert tab.own.totals.text().startswith("Simulated transaction 3: 1,180")
    assert tab.own.view.step.name == "Certificate"
    assert desk.window.trace_view.scene.highlight_s == pytest.approx((5.4, 5.7))


def test_the_ladder_follows_the_next_transaction_button_and_the_run(desk, tab):
    desk.window.trace_view.tools["next"].trigger()
    desk.settle()
    assert tab.own.view.ladder.index == 0
    click_row(desk, tab.own.view, 1)
    desk.window.document.show(2)
    desk.settle()
    assert tab.own.view.cells[1][1].text == "1,384"
    assert desk.window.trace_view.scene.highlight_s is None


def test_two_runs_stand_side_by_side(desk, tab):
    desk.choose(tab.beside, 1)
    desk.settle()
    assert tab.other.isVisible()
    assert "ClientHello −1,174" in tab.summary.text()
    sizes = [row[1] for row in tab.other.view.cells if row[1].text]
    assert [cell.tone for cell in sizes] == ["accent", "text", "text"]
    click_row(desk, tab.other.view, 3)
    assert tab.own.view.step.name == "Certificate"
    desk.window.document.delete([2])
    desk.settle()
    assert not tab.other.isVisible()


def test_the_presenter_shows_the_messages_as_the_race_reaches_them(desk, tab, monkeypatch):
    monkeypatch.setattr("cipherwatt.gui.workshop.presenter._RACE_S", 0.3)
    desk.window.workshop.present()
    presenter = desk.window.workshop.presenter
    desk.until(presenter.messages_button.isVisible)
    presenter.messages_button.click()
    ladder = presenter.sides[1].ladder
    desk.until(ladder.isVisible)
    assert ladder.cells[1][1].text == "1,384"
    assert all(map(ladder.isRowHidden, range(6)))
    presenter.race()
    desk.until(lambda: not any(map(ladder.isRowHidden, range(6))))


def test_a_selected_message_is_marked_again_after_another_tab(desk, tab):
    click_row(desk, tab.own.view, 3)
    for item in ("Time by function", "Messages of the transaction"):
        desk.menu(item)
        desk.settle()
    assert desk.window.trace_view.scene.highlight_s == pytest.approx((3.4, 3.7))


def test_stop_and_the_setup_panel_are_within_reach_beside_the_inspector(desk, tab):
    window = desk.window
    assert not window.view.setup_panel.isChecked()
    window.worker.start("Waiting", lambda job: job.sleep(60), lambda _: None)
    desk.until(window.stop_button.isVisible)
    window.stop_button.click()
    desk.until(lambda: not window.worker.busy and not window.stop_button.isVisible())
    window.resize(1900, 740)
    desk.until(window.panel.isVisible)
    window.resize(1366, 740)
    desk.until(window.panel.isHidden)
    window.view.setup_panel.trigger()
    assert (window.inspector.isVisible(), window.panel.isVisible()) == (False, True)
