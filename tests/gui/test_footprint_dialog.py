"""Whether a run's build fits, in its details."""

from PySide6.QtWidgets import QPlainTextEdit

from cipherwatt.exporting.selection import Selection, copy_runs
from cipherwatt.gui.text_table import TextTable
from support.built_runs import CONFIGURATION, WHOLE_IMAGE, built_run
from support.synthetic import make_run


def open_details(desk, run):
    copy_runs(Selection([run]), desk.window.document.writer())
    desk.settle()
    desk.window.document.show(1)
    desk.menu("Details…")


def test_details_give_the_verdict_and_lead_to_modules_and_configuration(desk):
    open_details(desk, built_run("virtual-nucleo-f103", heap_kib=20))
    verdict = (
        "Too little RAM on virtual-nucleo-f103: flash 40 KiB of 128 KiB, RAM 23 KiB of 20 KiB."
    )
    assert verdict in desk.texts()
    desk.answer("Flash and RAM…")
    (dialog,) = desk.dialogs
    assert dialog.findChild(TextTable).topLevelItem(0).text(1) == "20,000"
    assert dialog.findChild(QPlainTextEdit).toPlainText() == CONFIGURATION


def test_details_of_the_bundled_image_say_how_to_get_a_size(desk):
    open_details(desk, make_run(info={"provenance": WHOLE_IMAGE}))
    texts = desk.texts()
    assert "sdk=minimal" in texts[texts.index("Flash size") + 1]
    assert list(desk.dialogs[0].buttons) == ["Close"]


def test_compare_gives_the_table_of_setups_and_boards(desk):
    boards = ("virtual-nucleo-f103", "virtual-nucleo-f091")
    runs = [built_run(board, heap_kib=20, run_id=n) for n, board in enumerate(boards, 1)]
    copy_runs(Selection(runs), desk.window.document.writer())
    desk.settle()
    button = desk.page(desk.window.compare).advice.fit
    assert button.isVisible()
    button.click()
    row = desk.dialogs[0].findChild(TextTable).topLevelItem(0)
    assert [row.text(place) for place in (1, 4, 5)] == ["40 KiB", "RAM", "yes"]
