"""The lessons and the presenter."""

import pytest

from cipherwatt.gui.workshop.coin_cell import per_coin_cell
from cipherwatt.gui.workshop.lessons import lessons
from cipherwatt.model.errors import InputError

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("lesson", lessons(), ids=lambda lesson: lesson.title)
def test_a_lesson_ends_with_its_own_figures(desk, lesson):
    desk.window.workshop.teach(lesson)
    bar = desk.window.workshop.lesson_bar
    for _ in lesson.steps[:-1]:
        bar.button.click()
        desk.settle()
    assert bar.button.text() == "Done"
    first, *_, last = desk.window.document.visible_results
    assert last.headline("energy_j") < first.headline("energy_j")
    assert "%" in bar.text.text() and "simulated" in bar.text.text()
    assert desk.window.document.pinned_id == first.run.id


def test_a_lesson_goes_on_in_another_session(desk):
    desk.window.workshop.teach(lessons()[1])
    bar = desk.window.workshop.lesson_bar
    bar.button.click()
    desk.settle()
    desk.menu("New session")
    desk.answer("Discard")
    bar.button.click()
    desk.settle()
    assert "The change in energy is −" in bar.text.text()
    assert desk.window.document.pinned_id is None


def test_the_resumption_lesson_wakes_the_device_and_shows_both_handshakes(desk):
    desk.window.workshop.teach(lessons()[2])
    bar, shown = desk.window.workshop.lesson_bar, []
    bar.ran.connect(shown.append)
    for _ in range(2):
        bar.button.click()
        desk.settle()
    full, resumed = desk.window.document.visible_results
    for result in (full, resumed):
        assert {"boot", "join"} <= {phase.name for phase in result.run.transactions[-1].phases}
    assert 0.15 < 1 - resumed.headline("energy_j") / full.headline("energy_j") < 0.35
    assert shown[-1].end_s - shown[-1].start_s == pytest.approx(full.headline("time_s"))


def test_the_presenter_races_two_runs_of_the_example(desk):
    desk.menu("Open the example")
    desk.settle()
    assert {run.info.origin for run in desk.window.document.runs} == {"simulated"}
    desk.menu("Presenter mode")
    desk.window.workshop.presenter.showNormal()
    desk.window.workshop.presenter.resize(1366, 768)
    desk.window.workshop.presenter.race()
    desk.menu("Switch light or dark theme")
    desk.drain()
    assert desk.window.workshop.presenter.verdict.font().pixelSize() == 30
    desk.until(
        lambda: "times as many transactions" in desk.window.workshop.presenter.verdict.text()
    )


def test_the_presenter_shows_its_own_problems_only(desk):
    desk.menu("Copy as command")
    desk.menu("Presenter mode")
    verdict = desk.window.workshop.presenter.verdict
    desk.until(verdict.text)
    assert verdict.text() == "Press Race to compare RSA-3072 and P-256."
    desk.window.worker.failed.emit(InputError("No port."))
    desk.until(lambda: desk.window.workshop.presenter.verdict.text() == "No port.")


def test_the_presenter_s_figures_fit_a_narrow_projector(desk):
    desk.example()
    desk.menu("Presenter mode")
    presenter = desk.window.workshop.presenter
    presenter.showNormal()
    presenter.resize(1024, 768)
    desk.drain()
    assert presenter.width() == 1024
    for value in presenter.sides[0].values:
        assert value.fontMetrics().horizontalAdvance("740,000") <= value.width()


def test_a_coin_cell_pays_for_no_more_than_its_energy():
    assert per_coin_cell(0.12) == ("Per coin cell", "20,000")  # 225 mAh at 2.9 V are 2.35 kJ.
    assert per_coin_cell(20e-6) == ("Millions per coin cell", "120")
    assert per_coin_cell(None)[1] == "–"


def test_the_presenter_counts_up_while_it_measures(desk):
    desk.menu("Presenter mode")
    presenter = desk.window.workshop.presenter
    presenter.race()
    side = presenter.sides[0]
    desk.until(lambda: side.values[1].text().endswith("J"))
    before = side.values[1].text()
    desk.until(lambda: side.values[1].text() != before)
    assert side.captions[1].text() == "Total at 3.3 V" and len(side.canvas.top.curve.xData)
    assert side.error.text().startswith("Simulated: ")
    presenter.stop_button.click()
    desk.settle()
    assert desk.window.document.runs[-1].info.status == "stopped"
    desk.until(lambda: presenter.verdict.text().startswith("Press Race"))


def test_the_presenter_s_titles_differ_and_stop_ends_a_race(desk, swept):
    desk.menu("Presenter mode")
    presenter = desk.window.workshop.presenter
    left, right = (side.choice for side in presenter.sides)

    def pick(box, run_id):
        box.setCurrentIndex(box.findData(run_id))
        box.activated.emit(box.currentIndex())
        return left.currentText(), right.currentText()

    names = {1: "A · P-256, 80 MHz", 3: "C · RSA-2048, 80 MHz"}
    pick(left, 1)
    assert pick(right, 3) == (names[1], names[3])
    assert pick(right, 1) == (names[3], names[1])
    presenter.race()
    desk.until(lambda: presenter.stop_button.isEnabled() and presenter.verdict.text() == " ")
    presenter.stop_button.click()
    desk.until(lambda: not presenter.stop_button.isEnabled())
    assert presenter.verdict.text() == "Press Race to start."
