"""The battery page: another period or cell, with no new run."""

from dataclasses import replace

import pytest
from matplotlib.figure import Figure

from cipherwatt.analysis.battery.supply import Question
from cipherwatt.report.battery_charts import _life_ticks, draw_lives
from cipherwatt.report.frame import Look


@pytest.mark.slow
def test_period_and_cell_change_the_answer_and_the_cell_is_remembered(desk):
    desk.example()
    desk.menu("Battery life")
    page = desk.window.battery.view
    page.form.choose(capacity_mah=450.0, usable_percent=100.0, self_discharge_percent=0.0)
    desk.type(page.form, "period_s", "600")
    assert "never sleeps" in page.basis.text()
    desk.type(page.form, "sleep_ua", "10")
    best = page.lives[0]
    found = best.device.result.stats
    mean_a = (found["charge_c"].mean + 10e-6 * (600 - found["time_s"].mean)) / 600
    assert best.life_s == pytest.approx(450 * 3.6 / (mean_a + 2e-6), rel=0.02)
    assert f"{best} (simulated" in page.headline.text() and desk.window.badge.isVisible()
    assert "waking, joining" in page.notes.text()
    page.form.choose(cell="cr2032")
    desk.drain()
    assert "brown out" in page.notes.text()
    desk.choose(page.kinds, 2)
    assert page.listing.topLevelItem(0).text(2) == str(page.lives[0])
    remembered = desk.window.memory.values("battery")
    assert remembered["cell"] == "cr2032" and "period_s" not in remembered


@pytest.mark.slow
@pytest.mark.parametrize(("sleep", "page"), [("none", "compare"), ("deep", "battery")])
def test_only_a_sweep_that_sleeps_ends_on_the_battery_page(desk, sleep, page):
    setup = desk.window.catalog.resolve({"workload": "mqtt", "link": "wifi", "sleep": sleep})
    desk.window.bench.swept.emit([setup])
    assert desk.window.pages.view is getattr(desk.window, page).made


@pytest.mark.slow
def test_a_run_that_never_sleeps_or_has_no_radio_says_so(desk):
    desk.run(1, workload="mqtt", suite="none", link="wifi")
    page = desk.page(desk.window.battery)
    assert page.basis.text().startswith("The board never sleeps, and draws 28 mA")
    desk.run(1, suite="PSK-AES128-GCM-SHA256", link="wire")
    desk.until(lambda: "draws 27 mA" in page.basis.text())
    assert "radio energy is not included" in page.basis.text()


@pytest.mark.slow
def test_the_default_run_idles_at_27_ma_and_lasts_days(desk):
    desk.run(2)
    page = desk.page(desk.window.battery)
    usable_mah, self_discharge_ma = 2500 * 0.85, 2500 * 0.24 / 8766
    hours = usable_mah / (27.0 + self_discharge_ma)
    assert page.lives[0].life_s == pytest.approx(3600 * hours, rel=0.01)
    assert "lasts 3.3 days" in page.headline.text()


@pytest.mark.slow
def test_long_names_leave_the_plot_its_height_and_close_lives_get_a_scale(desk, swept):
    page = desk.page(desk.window.battery)
    named = [
        replace(lifetime, device=replace(lifetime.device, label="a long name " * 9))
        for lifetime in page.lives * 2
    ]
    draw_lives(named, Question.of({}), figure := Figure((7, 3)), Look())
    figure.draw_without_rendering()
    assert figure.axes[0].get_position().height > 0.65
    assert {"20 h", "25 h"} <= set(_life_ticks(15 * 3600, 30 * 3600).values())


@pytest.mark.slow
def test_on_a_small_screen_the_form_goes_below_the_chart(desk, swept):
    page = desk.page(desk.window.battery)
    for width, is_below in ((952, True), (1366, False)):
        desk.window.resize(width, 500)
        desk.drain()
        form, chart = (
            label.mapTo(page, label.rect().topLeft()) for label in (page.form, page.canvas)
        )
        assert (form.y() > chart.y()) == is_below
        assert chart.x() + page.canvas.width() <= page.width()
    desk.window.resize(1366, 728)
    desk.drain()
    assert page.canvas.mapTo(page, page.canvas.rect().bottomLeft()).y() <= page.height()


@pytest.mark.slow
def test_a_closed_session_s_life_goes_at_once(desk, swept):
    page = desk.page(desk.window.battery)
    assert "lasts" in page.headline.text()
    swept.replace(None)
    assert not page.lives and page.headline.text().startswith("To see battery life")
