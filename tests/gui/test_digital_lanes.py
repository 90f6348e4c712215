"""The lanes of digital inputs under the plot."""

import dataclasses

import numpy as np
import pytest
from PySide6.QtCore import QPointF

from cipherwatt.gui import theme
from support.sessions import DIGITAL_INFO, INFO, counting, ramp


@pytest.fixture
def canvas(desk):
    """In 100 s, D0 changes at every sample, D2 at 50 s, and D5 is high for one sample at 75 s."""
    samples = counting(0, 1_000_000)
    samples.digital[:] &= 1
    samples.digital[500_000:] |= 4
    samples.digital[750_000] |= 32
    writer = desk.window.document.writer()
    for info, own in ((DIGITAL_INFO, samples), (INFO, ramp(0, 1000))):
        writer.add_samples(writer.begin_run(dataclasses.replace(info, status="complete")), own)
    desk.settle()
    desk.window.document.show(1)
    desk.settle()
    return desk.window.trace_view.canvas


def inked(canvas, lane, height, colour):
    """Return the times of the pixels that have a colour, in one row of a lane."""
    image, scene = canvas.digital.picture.pixmap().toImage(), canvas.shown
    lane_px = image.height() // len(canvas.digital.names)
    y = lane * lane_px + {"high": 2, "middle": lane_px // 2, "low": lane_px - 3}[height]
    found = [x for x in range(image.width()) if image.pixelColor(x, y).name() == colour]
    return scene.start_s + (np.array(found) + 0.5) * scene.width_s / image.width()


def test_inputs_that_change_have_lanes_that_show_the_shortest_pulse(canvas):
    look = theme.current()
    assert canvas.digital.names == ["D0", "D2 (marker)", "D5"]
    assert inked(canvas, 0, "middle", look.trace)[[0, -1]] == pytest.approx([0, 100], abs=0.3)
    assert inked(canvas, 1, "low", look.accent)[[0, -1]] == pytest.approx([0, 50], abs=0.3)
    assert inked(canvas, 1, "high", look.accent)[[0, -1]] == pytest.approx([50, 100], abs=0.3)
    assert inked(canvas, 2, "high", look.trace)[[0, -1]] == pytest.approx([75, 75], abs=0.3)


def test_an_edge_between_two_pixels_is_drawn(canvas):
    width = round(canvas.digital.width())
    canvas.shown.look_at(50 - 100 / 1024, 50 + (width - 100) / 1024)
    canvas.draw()
    assert inked(canvas, 1, "middle", theme.current().accent) == pytest.approx([50], abs=1e-3)


def test_a_replay_hides_what_is_to_come(canvas):
    canvas.shown.horizon_s = 60
    canvas.draw()
    assert inked(canvas, 0, "middle", theme.current().trace)[-1] == pytest.approx(60, abs=0.3)


def test_the_menu_shows_and_hides_each_input_and_only_where_there_are_any(desk, canvas):
    menu = canvas.input_menu
    assert menu.menuAction() in canvas.actions()
    menu.aboutToShow.emit()
    texts = [action.text() for action in menu.actions()[:3]]
    assert texts == ["D0", "D1: no change", "D2 (marker)"]
    for action in menu.actions()[:2]:
        action.trigger()
    desk.settle()
    assert canvas.digital.names == ["D1", "D2 (marker)", "D5"]
    desk.window.document.show(2)
    desk.settle()
    assert menu.menuAction() not in canvas.actions()
    assert canvas.digital not in canvas.ci.items


def test_the_pointer_reads_the_levels(canvas):
    canvas.shown.look_at(74.9995, 75.0005)
    canvas.draw()
    canvas.pointer = canvas.top.mapViewToScene(QPointF(75.00005, 0.5))
    canvas.draw()
    assert canvas._readout.toPlainText().endswith("\nHigh: D2, D5")
