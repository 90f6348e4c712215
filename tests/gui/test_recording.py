"""Running, sweeping and stopping from the window."""

import shlex

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QApplication,
    QLabel,
)

from cipherwatt.bench.plans.plan import Plan
from support.benches import cli_json


@pytest.mark.slow
def test_a_click_gives_a_result_that_is_saved_and_opens_again(desk, tmp_path):
    desk.run(3)
    (result,) = desk.window.document.visible_results
    assert (result.ok, result.run.info.origin) == (3, "simulated")
    assert desk.window.badge.isVisible()
    desk.menu("Rename…")
    desk.answer(name="<b>first</b>")
    desk.menu("Save")
    desk.name_file(tmp_path / "my séance.h5")
    row = desk.window.table.texts()[0]
    assert "<b>first</b>" in row[0]
    assert all(
        label.textFormat() == Qt.TextFormat.PlainText
        for label in desk.window.findChildren(QLabel)
        if label.text()
    )
    desk.close()
    desk.open()
    assert desk.window.panel.amount_form.values["count"] == 3
    desk.menu("Open…")
    desk.name_file(tmp_path / "my séance.h5")
    assert desk.window.table.texts()[0] == row
    assert desk.window.document.visible_results[0].energy_j == result.energy_j


@pytest.mark.slow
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
    desk.window.files.start()
    assert "never saved" in desk.window.notice.label.text()


@pytest.mark.slow
def test_ticked_values_are_swept_compared_and_reported(desk, tmp_path):
    desk.window.panel.setup_form.sweep("clock_mhz", [80, 240])
    desk.drain()
    assert desk.window.panel.run_button.text() == "Run 2 setups"
    desk.run()
    slow, fast = sorted(
        desk.window.compare.view.results, key=lambda result: result.run.info.setup.clock_mhz
    )
    assert slow.median("time_s") > 2 * fast.median("time_s")
    desk.menu("Save HTML report…")
    desk.name_file(tmp_path / "r.html")
    assert "SIMULATED" in (tmp_path / "r.html").read_text("utf-8").upper()


@pytest.mark.slow
def test_the_copied_command_runs_the_same_setup(desk, tmp_path):
    desk.window.panel.setup_form.choose(workload="mqtt", clock_mhz=240)
    amount = desk.window.panel.amount_form
    amount.choose(warmup=1, gap_s=0.05)
    desk.type(amount, "count", "1", enter=False)
    desk.menu("Copy as command")
    assert QApplication.clipboard().text().endswith(" --count 1 --warmup 1 --gap-s 0.05")
    cli_json(*shlex.split(QApplication.clipboard().text())[1:], "--out", "s.h5")
    assert desk.load(tmp_path / "s.h5").runs[0].info.setup == desk.window.panel.setup()


@pytest.mark.slow
def test_a_sweep_is_listed_in_order_and_uses_the_chosen_meter(desk):
    desk.window.panel.meter_form.choose(meter="none")
    settings = {
        "board": ["virtual-esp32c3"],
        "suite": ["none"],
        "payload_bytes": [8, 64, 512, 1024],
    }
    desk.window.bench.sweep(Plan(settings, count=1, warmup=0, seed=1))
    desk.settle()
    runs = desk.window.document.runs
    assert [run.info.setup.options["payload_bytes"] for run in runs] != settings["payload_bytes"]
    assert desk.column("Payload") == ["8 bytes", "64 bytes", "512 bytes", "1024 bytes"]
    assert (desk.column("Security")[0], desk.column("Change from baseline")[0]) == (
        "none",
        "baseline",
    )
    assert {run.info.meter for run in runs} == {None}


def test_an_error_after_a_job_is_a_notice(desk):
    desk.window.worker.start("", lambda job: None, lambda _: desk.window.files.save())
    desk.settle()
    assert desk.window.notice.label.text().startswith("There is no run yet.")


@pytest.mark.slow
def test_window_and_command_measure_at_the_board_s_own_point(desk):
    desk.run(1, board="virtual-nucleo-f401re")
    desk.menu("Copy as command")
    (theirs,) = cli_json(*shlex.split(QApplication.clipboard().text())[1:], "--out", "s.h5")["runs"]
    (ours,) = desk.window.document.visible_results
    assert ours.run.info.conditions["measuring_point"] == "3.3 V"
    assert theirs["energy_j"]["median"] == pytest.approx(ours.median("energy_j"), rel=0.05)
