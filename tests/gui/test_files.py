"""Opening, saving, importing and exporting."""

import threading

import pytest
from PySide6.QtGui import QImage
from PySide6.QtWidgets import (
    QApplication,
    QPushButton,
)

from cipherwatt.gui.commands import files
from cipherwatt.storage import unsaved
from cipherwatt.storage.writer import SessionWriter
from support.benches import cli_json
from support.sessions import save
from support.synthetic import make_run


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
    desk.settle()
    assert "no.h5" in desk.window.notice.label.text()


@pytest.mark.slow
def test_the_window_goes_on_while_a_recording_is_saved(desk, tmp_path, monkeypatch):
    threads, save_as = [], SessionWriter.save_as

    def watched(writer, *words, **options):
        threads.append(threading.current_thread())
        return save_as(writer, *words, **options)

    monkeypatch.setattr(SessionWriter, "save_as", watched)
    monkeypatch.setattr(files, "ask_file", lambda *words: words[3](tmp_path / "s.h5"))
    window = desk.window
    window.bench.monitor()
    desk.until(lambda: window.document.runs and len(window.document.runs[0].trace))
    window.files.save_as()
    desk.until(lambda: window.windowTitle().startswith("s.h5"))
    assert window.worker.busy and len(threads) == 1 and threads != [threading.main_thread()]
    window.bench.stop()
    desk.settle()
    assert window.document.runs[0].info.status == "complete"


@pytest.mark.slow
def test_the_example_is_worth_saving_only_once_it_has_changed(desk):
    desk.example()
    assert desk.window.windowTitle() == "Example – CipherWatt"
    desk.menu("New session")
    assert not desk.dialogs and not unsaved.left_behind()
    desk.example()
    desk.menu("Rename…")
    desk.answer(name="mine")
    desk.menu("New session")
    assert "Save it?" in desk.texts()[0]
    assert desk.dialogs[0].focusWidget().text() == "Save…"


@pytest.mark.slow
def test_a_log_without_a_voltage_can_be_given_one(desk, tmp_path):
    rows = "".join(f"{i / 100},20\n" for i in range(101))
    (tmp_path / "log.csv").write_text("time (s),current (mA)\n" + rows)
    desk.window.files.open(tmp_path / "log.csv")
    desk.settle()
    desk.answer()
    desk.settle()
    desk.window.notice.findChild(QPushButton).click()
    desk.settle()
    desk.answer(voltage_v=3.0)
    desk.settle()
    desk.menu("Import a log…")
    desk.name_file(tmp_path / "log.csv")
    desk.answer(voltage_v=5.0)
    desk.settle()
    energies = [
        result.run.trace.stats(0, 1).energy_j for result in desk.window.document.visible_results
    ]
    assert energies == pytest.approx([0.06, 0.1])


def test_the_run_in_the_plot_is_exported(desk, tmp_path):
    desk.example().show(2)
    desk.menu("Export…")
    desk.answer(kind="session", part="run")
    desk.name_file(tmp_path / "one.h5")
    (run,) = cli_json("show", "one.h5")["runs"]
    assert (run["setup"]["key"], run["ok"]) == ("secp256r1", 10)


@pytest.mark.slow
def test_a_range_fills_the_view_and_the_picture_is_of_what_is_in_view(desk, tmp_path):
    desk.example()
    view = desk.window.trace_view
    view.scene.range_s = (1.0, 1.5)
    desk.menu("Zoom to the selected range")
    assert (view.scene.start_s, view.scene.end_s) == (1.0, 1.5)
    size = view.width(), view.height() - view.canvas.y()
    desk.menu("Save picture…")
    desk.name_file(tmp_path / "trace.png")
    saved = QImage(str(tmp_path / "trace.png"))
    assert (saved.width(), saved.height()) == size
    chart = desk.window.compare.show().canvas
    desk.drain()
    desk.menu("Copy picture")
    assert QApplication.clipboard().image().width() == chart.width()
    desk.menu("Save picture…")
    desk.name_file(tmp_path / "chart.svg")
    assert "SIMULATED" in (tmp_path / "chart.svg").read_text("utf-8")


@pytest.mark.slow
def test_the_last_session_reopens_unless_it_is_gone_and_after_unsaved_work(desk, tmp_path):
    for name in ("older.h5", "last.h5"):
        desk.load(save(tmp_path / name, make_run(count=1)))
    assert desk.restart().document.title == "last.h5"
    assert desk.window.notice.label.text() == "Reopened last.h5. New runs are added to it."
    save(unsaved.new_path(), make_run(count=1))
    assert (
        desk.restart().document.session is None and "never saved" in desk.window.notice.label.text()
    )
    desk.window.notice.findChildren(QPushButton)[-1].click()  # Discard
    desk.settle()
    assert desk.window.document.title == "last.h5"
    desk.menu("New session")
    (tmp_path / "last.h5").unlink()
    assert desk.restart().document.session is None and desk.window.notice.isHidden()


@pytest.mark.slow
def test_a_stop_just_as_a_session_has_been_read_leaves_it_closed(desk, tmp_path):
    desk.window.files.open(path := save(tmp_path / "a.h5", make_run(count=1)))
    desk.window.worker._thread.join()
    desk.window.worker.stop()
    desk.settle()
    assert desk.window.document.session is None and desk.load(path).results
