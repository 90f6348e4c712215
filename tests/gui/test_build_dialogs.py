"""Building firmware in the window, with a builder that compiles nothing."""

import threading

import pytest
from PySide6.QtWidgets import QLabel

from cipherwatt.gui.form import Form
from support.builder import COMPILER_ERROR, fake_builder


@pytest.fixture
def builder(tmp_path, monkeypatch):
    return fake_builder(monkeypatch, tmp_path)


def build(desk, name):
    desk.menu("Build firmware…")
    desk.answer(kind="mbedtls_config", file="config.h", name=name)


def test_a_build_shows_its_answer_saves_its_files_and_is_removed(desk, builder, tmp_path):
    build(desk, "mine")
    desk.settle()
    assert "60 KiB" in desk.texts()[0] and "SIMULATED" in desk.texts()
    assert threading.main_thread() not in builder.threads
    (tmp_path / "mbedtls_config.h").write_text("edited")
    desk.answer("Save the files…")
    desk.name_file(tmp_path)
    assert (tmp_path / "mbedtls_config.h").read_text() == "edited"
    desk.dialogs[-1].buttons["Replace"].click()
    assert "AES" in (tmp_path / "mbedtls_config.h").read_text()
    for dialog in desk.dialogs:
        dialog.reject()
    desk.menu("Build firmware…")
    assert desk.dialogs[0].findChild(Form).values["force"] is False
    desk.answer("Cancel")
    desk.menu("Remove a build…")
    desk.answer("Remove")
    assert not builder(None).builds()


def test_a_failed_build_returns_to_its_dialog_with_the_compilers_error(desk, builder):
    build(desk, "broken")
    desk.settle()
    (dialog,) = desk.dialogs
    assert any(COMPILER_ERROR in own.text() for own in dialog.findChildren(QLabel))
    assert dialog.findChild(Form).values["file"] == "config.h"


def test_a_minimal_build_is_for_the_setup_in_the_panel(desk, builder):
    desk.window.panel.setup_form.choose(board="virtual-esp32c3", workload="mqtt", server="aws-iot")
    shown = desk.window.panel.setup()
    desk.menu("Build firmware…")
    desk.answer(kind="minimal")
    desk.settle()
    ((board, request),) = builder.asked
    assert (board, request.minimal.suite, request.minimal.key) == (
        shown.board,
        shown.suite,
        shown.key,
    )
    assert request.minimal.options.items() >= {"sdk": "minimal", "server": "aws-iot"}.items()


def test_stop_ends_a_build(desk, builder):
    build(desk, "slow")
    desk.until(lambda: desk.window.worker.status == ("Compiling", 0.5))
    desk.menu("Stop")
    desk.settle()
    assert not desk.dialogs and not builder(None).builds()
