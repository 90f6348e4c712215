"""The table of runs."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QPushButton

from cipherwatt.exporting.selection import Selection, copy_runs
from cipherwatt.gui.compare_content import offers_for
from cipherwatt.gui.form import Form
from cipherwatt.model.setup import Security
from cipherwatt.model.units import si
from support.desk import LEFT
from support.product_runs import product_runs
from support.synthetic import make_run

pytestmark = pytest.mark.slow


def in_view(table):
    """The titles of the columns that can be read whole without scrolling."""
    grid = table.grid
    return [
        title
        for place, title in enumerate(table.titles)
        if not grid.isColumnHidden(place)
        if grid.columnViewportPosition(place) + grid.columnWidth(place) <= grid.viewport().width()
    ]


def pick_column(desk, text):
    menu = desk.window.table.column_menu
    menu.aboutToShow.emit()
    [action] = [action for action in menu.findChildren(QAction) if action.text() == text]
    action.trigger()
    desk.drain()


@pytest.mark.parametrize("name", ["", "W" * 80])
def test_time_and_energy_stay_in_view_however_many_settings_vary(desk, name):
    usual = {"workload": "https", "suite": "ECDHE-ECDSA-AES128-GCM-SHA256", "clock_mhz": 80}
    usual |= {f"long_option_{n}": "usual" for n in range(10)}
    setups = [usual | {key: 160 if key == "clock_mhz" else "other"} for key in usual]
    runs = [make_run(count=1, **setup) for setup in setups]
    runs.append(make_run(count=1, info={"name": name}, **usual))
    copy_runs(Selection(runs), desk.window.document.writer())
    desk.settle()
    table = desk.window.table
    assert {"Data source", "Time", "Energy"} <= set(in_view(table))
    assert len(table.titles) > len(usual) + 10
    assert any("160 MHz" in text for text in desk.column("Run"))


def test_a_product_s_change_is_compared_with_its_own_setup_under_one_name(desk):
    window = desk.window
    copy_runs(Selection(product_runs()), window.document.writer())
    desk.settle()
    table, figures = window.table, window.trace.show().figures
    assert [name[0] for name in desk.column("Run")] == list("CFBEADG")
    changes = desk.column("Change from baseline")
    assert changes[0] == "baseline" and changes[4] == "–"
    assert changes[5].startswith("from B: −10 %")
    assert "Change from baseline" in table.grid.model().titles
    assert table.titles.index("Change from baseline") < table.titles.index("Clock")
    assert list(offers_for(window.document.compared).swept) == ["clock_mhz", "qos"]
    window.document.show(4)
    desk.settle()
    assert figures.headline.change.figure.value.text() == "−10 %"
    names = "D · Send without delay  —  baseline (simulated): B · 160 MHz, quality of service 0"
    assert figures.about.text().endswith(names)
    window.document.pin(3)
    desk.settle()
    assert desk.column("Change from baseline")[5].startswith("−55 %")
    assert figures.headline.change.figure.value.text() == "−55 %"


def test_the_chosen_columns_are_remembered(desk):
    desk.example()
    assert "Heap peak" not in in_view(desk.window.table)
    for title in ("Heap peak", "Bytes transferred", "Uncertainty"):
        pick_column(desk, title)
    desk.close()
    desk.open()
    desk.example()
    table = desk.window.table
    table.filter.setText("rsa")
    shown = in_view(table)
    assert shown[shown.index("Energy") :][:3] == ["Energy", "Bytes transferred", "Heap peak"]
    pick_column(desk, "Reset columns")
    assert "Uncertainty" in in_view(table) and "Heap peak" not in in_view(table)


@pytest.mark.parametrize("width", [1366, 1920])
def test_the_table_s_columns_fit_their_texts(desk, width):
    document, table = desk.example(), desk.window.table
    document.writer().update_run(1, security=Security(80, True))
    desk.window.resize(width, 740)
    desk.settle()
    assert (desk.column("Key")[0], desk.column("Security")[0]) == ("RSA-3072", "80 bit, weak")
    for place, title in enumerate(table.titles):
        needed = max(map(table.fontMetrics().horizontalAdvance, desk.column(title)))
        assert table.grid.isColumnHidden(place) or table.grid.columnWidth(place) > needed
    assert table.grid.columnWidth(0) < 300
    assert "Energy" in in_view(table)


def test_the_table_has_every_metric_of_its_runs_and_explains_its_mark(desk):
    document, table = desk.example(), desk.window.table
    heaps = [result.median("heap_peak_bytes") for result in document.results.values()]
    assert desk.column("Heap peak") == [si(heap, "B") for heap in heaps]
    assert "Bytes transferred" in table.titles and "Packets sent" not in table.titles
    assert table.count.text().endswith("* Not validated")
    table.filter.setText(f"heap<{max(heaps) / 1000 - 0.001:.3f}kB")
    assert len(table.texts()) == len(heaps) - heaps.count(max(heaps))


def test_a_hidden_run_is_no_baseline_and_gives_way_to_the_next(desk):
    document = desk.example()
    document.show(3)
    desk.menu("Pin or unpin as baseline")
    desk.menu("Hide or show")
    assert (document.pinned_id, document.shown_id) == (None, 4)


def test_the_table_sorts_filters_and_groups(desk, swept):
    table = desk.window.table
    after = table.titles.index("Change from baseline") + 1
    assert table.titles[after : after + 2] == ["Key", "Clock"]
    assert desk.column("Uncertainty")[::3] == ["140 to 160 mJ", "360 to 440 mJ"]
    assert desk.column("First transaction") == ["300 mJ", "200 mJ", "1.20 J", "800 mJ"]
    table.sort(energy := table.titles.index("Energy"))
    table.sort(energy)
    assert desk.column("Energy") == ["600 mJ", "400 mJ", "150 mJ", "100 mJ"]
    for text, runs in {
        "p-256": ["A", "B"],
        "-rsa 160": ["B"],
        "600": [],
        "security >= 128 bit energy<0.12": ["B"],
        "energy>300mJ": ["C", "D"],
        "clock=80": ["C", "A"],
        "<b>(*": [],
    }.items():
        table.filter.setText(text)
        assert [name.partition(" · ")[0] for name in desk.column("Run")] == runs
        assert {"ABCD"[result.run.id - 1] for result in swept.compared} == set(runs)
    table.filter.setText("enrgy<1")
    assert table.count.text().startswith("There is no column 'enrgy'.")
    table.filter.clear()
    table.grouping.setCurrentText("Group by clock")
    table.grouping.activated.emit(0)
    assert desk.column("Run")[::3] == ["Clock: 80 MHz  (2 runs)", "Clock: 160 MHz  (2 runs)"]
    assert desk.column("Energy") == ["", "600 mJ", "150 mJ", "", "400 mJ", "100 mJ"]


def test_selected_runs_are_deleted_and_come_back(desk, swept):
    grid = desk.window.table.grid
    swept.pin(2)
    desk.drain()
    for row, keys in ((1, Qt.KeyboardModifier.NoModifier), (2, Qt.KeyboardModifier.ShiftModifier)):
        at = grid.visualRect(grid.model().index(row, 1)).center()
        desk.qtbot.mouseClick(grid.viewport(), LEFT, keys, at)
    before = desk.window.table.texts()
    desk.menu("Delete")
    assert ([run.id for run in swept.runs], swept.pinned_id, swept.shown_id) == ([1, 4], None, 4)
    assert (len(desk.window.table.texts()), swept.selected_ids) == (2, [4])
    desk.window.notice.findChild(QPushButton).click()
    assert swept.selected_ids in ([], [swept.shown_id])
    desk.settle()
    assert (desk.window.table.texts(), swept.pinned_id) == (before, 2)
    desk.menu("Undo delete")
    assert desk.window.notice.label.text().startswith("No run has been deleted")
    desk.menu("New session")
    desk.answer("Discard")
    assert desk.window.notice.isHidden()


def test_the_pin_is_remembered_and_another_session_s_runs_are_added(desk, swept, tmp_path):
    swept.pin(3)
    swept.save_as(tmp_path / "one.h5")
    desk.menu("New session")
    desk.menu("Add another session's runs…")
    desk.name_file(tmp_path / "one.h5")
    assert desk.column("Energy") == ["150 mJ", "100 mJ", "600 mJ", "400 mJ"]
    desk.window.files.open(tmp_path / "one.h5")
    desk.answer("Discard")
    desk.settle()
    assert swept.pinned_id == 3


def test_the_filtered_table_is_copied_and_exported(desk, swept, tmp_path):
    desk.window.table.filter.setText("rsa")
    desk.menu("Copy the table as LaTeX")
    text = QApplication.clipboard().text()
    assert "160 & 112 & 10 & 4.00 & 400 " in text and "& 128" not in text and "SIMULATED" in text
    desk.menu("Export…")
    desk.answer(kind=".tex")
    desk.name_file(tmp_path / "t.tex")
    assert (tmp_path / "t.tex").read_text("utf-8") == text
    desk.window.table.filter.clear()
    desk.menu("Export…")
    desk.answer(kind=".tex", rows="key")
    desk.name_file(tmp_path / "across.tex")
    assert "RSA-2048 & 600 & 400 & 6.00 & 4.00 " in (tmp_path / "across.tex").read_text("utf-8")


def test_the_export_lays_the_rows_against_a_setting_that_is_swept(desk):
    runs = [
        make_run(count=1, workload="https", key=key, clock_mhz=mhz, window=len(key))
        for key in ("secp256r1", "rsa2048")
        for mhz in (80, 160)
    ]
    copy_runs(Selection(runs), desk.window.document.writer())
    desk.settle()
    desk.menu("Export…")
    (form := desk.dialogs[0].findChild(Form)).choose(kind=".tex", rows="key")
    assert form.values["columns"] == "clock_mhz"
    desk.answer("Cancel")


def test_the_baseline_is_named_though_the_filter_hides_it(desk, swept):
    table = desk.window.table
    swept.pin(3)
    table.filter.setText("p-256")
    desk.drain()
    assert "Change from baseline (C)" in table.grid.model().titles
