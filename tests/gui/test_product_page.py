"""The Product page: the answer, the form, and the plan behind both."""

from dataclasses import replace

import pytest
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel

from cipherwatt.analysis.battery.day import Event
from cipherwatt.analysis.product.summary import summary_of
from cipherwatt.bench.plans.plan import load_plan
from cipherwatt.gui.form import Form
from cipherwatt.storage.writer import SessionWriter
from support.sessions import save
from support.synthetic import make_run

pytestmark = pytest.mark.slow

# It has no TLS and does not sleep, so that few changes are tried.
SMALL = """
[settings]
board = "virtual-esp32c3"
workload = "mqtt"
suite = "none"

[battery]
cell = "aa-lithium"
period_s = 600
sleep_ua = 10

[targets]
life_days = 30
"""
TABLES = """
title = "Two keys"
count = 3
seed = 7

[settings]
board = "virtual-esp32c3"
clock_mhz = [80, 160]

[[setups]]
key = "rsa2048"

[[setups]]
key = "secp256r1"

[[override]]
when = { key = "rsa2048" }
set = { payload_bytes = 64 }
"""
# The panel shows the first workload, which has no QoS.
BEYOND_THE_PANEL = """
[settings]
board = "virtual-esp32c3"
workload = ["https", "mqtt"]
qos = 0
"""


def shown(page):
    return [label.text() for label in page.body.findChildren(QLabel) if label.isVisible()]


def press(desk, name):
    desk.drain()
    buttons = desk.window.product.view.findChildren(QAbstractButton)
    next(own for own in buttons if own.accessibleName() == name and own.isVisible()).click()
    desk.drain()


def open_plan(desk, path, text):
    path.write_text(text, "utf-8")
    desk.menu("Open a plan…")
    desk.name_file(path)
    plan = load_plan(path)
    path.unlink()  # The dialog for saving would select it, and ask before it is replaced.
    return plan


def saved(desk, path, like):
    desk.menu("Save the plan…")
    desk.name_file(path)
    return replace(load_plan(path), name=like.name, path=like.path)


def test_a_product_is_run_answered_again_without_a_run_and_reopened(desk, tmp_path):
    window = desk.window
    open_plan(desk, tmp_path / "small.toml", SMALL)
    page = window.product.view
    assert page.answer is None and window.panel.run_button.text() == "Run the product"
    window.panel.run_button.click()
    window.trace.show()
    desk.settle()
    desk.until(lambda: page.answer)
    assert window.pages.view is page and window.badge.isVisible()
    assert window.document.session.sweeps[0]["plan"]["count"] is None
    assert shown(page)[0] == summary_of(page.answer).headline
    assert page.answer.verdict == "pass" and not page.needs_run.isVisible()
    runs, before = window.document.runs, page.answer.best.life

    desk.type(page.form.targets, "life_days", "36000")
    page.form.add_stated.click()
    desk.answer(name="<b>LED</b>", period_s=100.0, current_a=0.01, duration_s=1.0)
    desk.drain()
    life = page.answer.best.life
    assert life.mean_current_a - before.mean_current_a == pytest.approx(1e-4, rel=0.002)
    assert shown(page)[0].startswith("Misses the target for battery life.")
    assert "<b>LED</b>" in shown(page) and not page.needs_run.isVisible()

    battery = desk.page(window.battery)
    assert {own.device.result: own.life_s for own in battery.lives}[
        life.device.result
    ] == life.life_s
    desk.type(battery.form, "period_s", "1200")
    desk.page(window.product)
    assert page.answer.best.life.period_s == page.form.battery.values["period_s"] == 1200
    headline = summary_of(page.answer).headline
    for command, name in (("Save the answer as one page…", "a"), ("Save HTML report…", "b")):
        desk.menu(command)
        desk.drain()
        desk.name_file(path := tmp_path / f"{name}.html")
        assert headline in path.read_text("utf-8")
    assert window.document.runs == runs

    for clock_mhz, is_needed in ((80, True), (160, False)):
        window.panel.setup_form.choose(clock_mhz=clock_mhz)
        desk.until(lambda is_needed=is_needed: page.needs_run.isVisible() == is_needed)
    page.form.add_run.click()
    desk.dialogs[0].findChildren(Form)[1].choose(payload_bytes=5000)
    desk.answer(name="update", period_s=86400.0)
    desk.drain()
    assert page.answer is None and "the event 'update' needs a new run" in page.needs_run.text()

    # Another product is not answered from this one's runs.
    window.draft.open(load_plan("field-sensor"))
    assert page.answer is None and not window.draft.applied.events

    desk.menu("Save as…")
    desk.name_file(tmp_path / "small.h5")
    desk.close()
    desk.open()
    desk.window.files.open(tmp_path / "small.h5")
    desk.until(lambda: desk.window.product.made and desk.window.product.made.answer)
    assert desk.window.pages.view.answer.best.life.life_s == pytest.approx(before.life_s)
    assert desk.window.panel.setup().workload == "mqtt"


def test_a_starting_point_fills_the_forms_and_is_saved_with_the_edits(desk, tmp_path):
    window, plan = desk.window, load_plan("field-sensor")
    page = desk.page(window.product)
    desk.menu("Save the answer as one page…")
    assert window.notice.label.text().startswith("There is no answer yet.")
    press(desk, plan.title)
    assert window.panel.setup_form.several["board"] == ["virtual-esp32c3", "virtual-esp32s3"]
    assert page.form.targets.values["life_days"] == 730
    assert saved(desk, tmp_path / "same.toml", plan) == plan

    window.panel.setup_form.choose(board="virtual-esp32c3")
    desk.type(window.panel.amount_form, "count", "10")
    desk.type(page.form.battery, "capacity_mah", "1")
    page.form.battery.choose(cell="cr123a")
    desk.type(page.form.targets, "heap_bytes", " ")
    desk.type(page.form.failed_joins, "percent", "5")
    press(desk, "Remove firmware update")
    press(desk, "Edit sensor reading")
    desk.answer(duration_s=61.0)
    assert any("lasts longer than its period" in text for text in desk.texts())
    desk.answer(duration_s=0.1)
    press(desk, load_plan("door-sensor").title)
    desk.answer("Cancel")
    edited = saved(desk, tmp_path / "edited.toml", plan)
    assert edited.settings == {**plan.settings, "board": ["virtual-esp32c3"]}
    assert (edited.title, edited.count) == (plan.title, 10)
    assert edited.product.events == (Event("sensor reading", 60, {}, 0.012, 0.1),)
    assert edited.product.battery == {"cell": "cr123a"}
    assert edited.product.targets == {"life_days": 730, "security_bits": 112}
    assert edited.product.failed_joins == {"percent": 5}


def test_what_the_setup_panel_cannot_show_is_kept_and_said(desk, tmp_path):
    window = desk.window
    plan = open_plan(desk, tmp_path / "tables.toml", TABLES)
    page = window.product.view
    assert "[[setups]] and [[override]]" in page.kept.text()
    window.panel.setup_form.choose(clock_mhz=80)
    settings = {**plan.settings, "clock_mhz": [80]}
    assert saved(desk, tmp_path / "a.toml", plan) == replace(plan, settings=settings)

    before = window.panel.setup()
    plan = open_plan(desk, tmp_path / "beyond.toml", BEYOND_THE_PANEL)
    assert "cannot show" in page.kept.text() and window.panel.setup() == before
    assert saved(desk, tmp_path / "b.toml", plan) == plan
    page.use_panel.click()
    assert window.draft.plan().expand(window.catalog).setups == (before,)

    (tmp_path / "bad.toml").write_text(f"{TABLES}[targets]\nlife = 1")
    desk.menu("Open a plan…")
    desk.name_file(tmp_path / "bad.toml")
    assert "[targets] has no setting 'life'" in window.notice.label.text()


def test_a_session_whose_product_cannot_be_read_says_why(desk, swept):
    swept.writer().store_sweep({"id": "a", "plan": {"targets": {"life_days": -1}}})
    page = desk.page(desk.window.product)
    desk.drain()
    assert shown(page)[0].startswith("The session's plan cannot be read. life_days cannot be -1")


def product_session(path):
    with SessionWriter.append(save(path, make_run(count=1))) as writer:
        plan = load_plan("door-sensor").stored()
        writer.store_sweep({"id": "a", "plan": plan, "finished": True})
    return path


def test_the_period_that_was_entered_last_counts(desk, tmp_path):
    window = desk.window
    text = SMALL.replace("[battery]", 'link = "wifi"\nsleep = "deep"\nperiod_s = 900\n[battery]')
    (tmp_path / "dropped.toml").write_text(text, "utf-8")
    window.files.open(tmp_path / "dropped.toml")
    window.panel.setup_form.choose(payload_bytes=64)
    assert window.draft.product.battery["period_s"] == 600
    window.panel.setup_form.choose(period_s=300)
    assert window.draft.product.battery == {"cell": "aa-lithium", "sleep_ua": 10}
    desk.menu("Copy as command")
    copied = QApplication.clipboard().text()
    assert "life_days = 30" in copied and "period_s = 300" in copied and "count" not in copied


def test_edits_to_a_product_are_not_lost_unasked(desk, tmp_path):
    window = desk.window
    desk.load(product_session(tmp_path / "a.h5"))
    desk.type(window.product.view.form.naming, "title", "Mine")
    desk.menu("Save")
    assert "your changes to the product are not" in window.notice.label.text()
    assert not window.close()
    desk.answer("Cancel")
    desk.type(window.product.view.form.targets, "life_days", "1")
    window.product.view.form.battery.choose(cell="cr2032")
    window.files.open(tmp_path / "a.h5")
    desk.answer("Discard")
    desk.settle()
    assert window.draft.base.product == load_plan("door-sensor").product
    assert window.memory.values("battery")["cell"] == "cr123a"
    desk.type(window.product.view.form.naming, "title", "Mine")
    window.files.open(product_session(tmp_path / "b.h5"))
    desk.answer("Save plan…")
    desk.name_file(tmp_path / "mine.toml")
    assert (load_plan(tmp_path / "mine.toml").title, window.document.title) == ("Mine", "b.h5")


def test_reopening_a_product_s_session_keeps_a_setup_that_was_chosen_since(desk, tmp_path):
    desk.load(product_session(tmp_path / "a.h5"))
    assert not desk.restart().product.view.needs_run.text()
    desk.window.panel.setup_form.choose(payload_bytes=77)
    assert desk.restart().panel.setup().options["payload_bytes"] == 77
    desk.menu("Save the answer as one page…")
    desk.drain()
    assert desk.texts()[0].startswith("Your change to the setups needs a new run.")
