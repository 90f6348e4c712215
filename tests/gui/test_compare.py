"""From a sweep to a decision and a figure."""

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QPushButton

from cipherwatt.gui.workshop.presenter import outcome
from cipherwatt.model.setup import Security
from support.desk import LEFT
from support.sessions import save
from support.synthetic import make_run

pytestmark = pytest.mark.slow


def test_the_advice_has_a_headline_reasons_and_what_it_left_out(desk, swept):
    advice = desk.page(desk.window.compare).advice
    assert (
        advice.headline.text()
        == "At 128-bit security or more, the lowest-energy setup is B · P-256, 160 MHz."
    )
    assert (
        "100 mJ at 5 V, simulated, range 91 to 110 mJ" in advice.reasons.text()
        and "200 mJ" in advice.reasons.text()
    )
    assert (
        "expect 0.9 to 1.1 times the energy"
        in [label.text() for label in desk.window.statusBar().findChildren(type(advice.headline))][
            -1
        ]
    )
    assert advice.more.text() == "2 excluded…"
    advice.more.click()
    assert "Excluded: 2 runs. Reason for each: it has less than 128-bit security." in desk.texts()


def test_the_setting_that_matters_most_is_named_and_its_chart_saved(desk, swept, tmp_path):
    view = desk.page(desk.window.compare)
    desk.choose(view.kinds, 1)
    assert view.finding.text() == "The key matters most, then the clock."
    desk.choose(view.kinds, 2)
    assert view.choice == ("heat-map", "energy_j", ["key", "clock_mhz"])
    desk.choose(view.across[0], 1)
    assert view.choice[2] == ["clock_mhz", "key"]
    desk.menu("Save picture…")
    desk.name_file(tmp_path / "map")
    assert (tmp_path / "map.pdf").read_bytes().startswith(b"%PDF")


def test_a_race_within_the_model_s_error_has_no_winner(swept):
    one, two = swept.visible_results[:2]
    assert (
        outcome([one, two], "AB") == "B gets about 1.5 times as many transactions from a battery."
    )
    rough = {"model_error": 0.5, "model_checked": True}
    for run_id in (1, 2):
        swept.writer().update_run(run_id, provenance=rough)
    results = list(map(swept.analyse, swept.session.runs[:2]))
    said = outcome(results, "AB")
    assert said.startswith("Too close to call: +")
    assert said.endswith(" %, within the model's error, so measure it on hardware.")


def test_quantum_safety_can_be_asked_for_once_a_run_has_it(desk, swept):
    view = desk.page(desk.window.compare)
    assert not view.advice.quantum.isVisible()
    swept.writer().update_run(1, security=Security(128, quantum_safe_key_exchange=True))
    desk.settle()
    view.redraw()
    assert (
        view.advice.quantum.isVisible() and desk.column("Security")[0] == "128 bit, PQ key exchange"
    )
    desk.choose(view.advice.quantum, 1)
    assert "150 mJ" in view.advice.reasons.text()


def test_a_group_that_brings_its_library_offers_the_run_that_isolates_it(desk):
    notice = desk.window.notice
    desk.run(1, suite="TLS_AES_128_GCM_SHA256")
    desk.run(1, library="wolfssl", group="X25519MLKEM768")
    assert "; library, key exchange, bignum accelerator" in desk.column("Change from baseline")[1]
    assert "X25519MLKEM768" in desk.column("Run")[1]
    assert "wolfSSL" in desk.column("Run")[1]
    assert "not the cost of the key exchange alone" in notice.label.text()
    [offer] = [button for button in notice.findChildren(QPushButton) if button.isVisible()]
    offer.click()
    desk.until(lambda: notice.label.text().startswith("With only the key exchange P-256 to X25519"))
    fair, hybrid = (desk.window.document.run(number).info.setup for number in (3, 2))
    assert fair.values() == hybrid.values() | {"group": "secp256r1"}


def test_the_choices_of_quantum_safety_are_in_words(desk):
    box = desk.page(desk.window.compare).advice.quantum
    assert [box.itemText(index) for index in (1, 2, 3)] == [
        "Quantum-safe key exchange",
        "Quantum-safe authentication",
        "Fully quantum-safe",
    ]


def test_a_long_chart_has_pages_whose_runs_keep_their_whole_names(desk, tmp_path):
    runs = [
        make_run(count=1, workload="https", clock_mhz=clock, size=size)
        for clock in (80, 160)
        for size in range(1, 32)
    ]
    desk.window.document.open(save(tmp_path / "many.h5", *runs))
    desk.settle()
    view = desk.page(desk.window.compare)
    assert [result.run.id for _, result in view.canvas.drawing.targets] == list(range(1, 21))
    desk.choose(view.parts, 3)
    assert view.parts.currentText() == "Runs 61 to 62 of 62"
    assert [result.run.id for _, result in view.canvas.drawing.targets] == [61, 62]
    names = [name.get_text() for name in view.canvas.drawing.figure.axes[0].get_yticklabels()]
    assert names == ["BI · 160 MHz, size 30", "BJ · 160 MHz, size 31"]
    desk.window.document.filter_out({1, 2})
    view.redraw()
    desk.drain()
    assert len(view.canvas.drawing.targets) == 60
    assert not view.parts.isVisible()


def test_a_click_on_a_bar_shows_its_run(desk, swept):
    canvas = desk.page(desk.window.compare).canvas
    bar, result = canvas.drawing.targets[2]
    x, y = bar.get_window_extent().corners().mean(axis=0) / canvas.devicePixelRatio()
    assert canvas.result_at(QPoint(1, 1).toPointF()) is None
    desk.qtbot.mouseClick(canvas, LEFT, pos=QPoint(int(x), canvas.height() - int(y)))
    assert swept.shown_id == result.run.id != 1
    assert desk.window.pages.view is desk.window.trace_view


def test_the_required_level_follows_the_product_s_target(desk, swept):
    advice, draft = desk.page(desk.window.compare).advice, desk.window.draft
    plan = {"settings": {"board": ["virtual-esp32"]}, "targets": {"security_bits": 112}}
    swept.writer().store_sweep({"id": "a", "plan": plan})
    draft.follow()
    desk.drain()
    desk.page(desk.window.compare)
    assert advice.bits == 112 and advice.headline.text().startswith("At 112-bit")
    swept.replace(None)
    assert advice.bits == 128 and "At 1" not in advice.headline.text()
