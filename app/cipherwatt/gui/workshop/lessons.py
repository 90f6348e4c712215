"""Guided lessons. Each step runs something on the virtual bench, and quotes what came out."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from PySide6.QtCore import Signal

from cipherwatt.analysis.battery import life
from cipherwatt.analysis.battery.supply import Question
from cipherwatt.analysis.comparison import difference
from cipherwatt.analysis.labels import counted
from cipherwatt.analysis.ladder import ladder_of
from cipherwatt.analysis.results import RunResult
from cipherwatt.bench.running.bench import Rig
from cipherwatt.gui.commands.bench import BenchCommands
from cipherwatt.gui.widgets import Surface, button, column, icon_button, label, row
from cipherwatt.model.folders import resource_toml

_COUNT = 10


@dataclass(frozen=True)
class Lesson:
    """A step has a `text`, and all but the last a `button` and the `setup` that it runs."""

    title: str
    steps: list[dict[str, Any]]
    shows_messages: bool = False


@cache
def lessons() -> list[Lesson]:
    """Return the bundled lessons."""
    return [Lesson(**lesson) for lesson in resource_toml("lessons.toml")["lesson"]]


class LessonBar(Surface):
    """A strip above the plot. `resources/lessons.toml` lists the figures that texts may quote."""

    ran = Signal(object)
    """A step's last `Transaction`, extended to the first step's length so that both are visible."""
    messages_wanted = Signal(object)
    """Show the run's ladder, beside that of the run with this id, or alone after None."""

    def __init__(self, bench: BenchCommands) -> None:
        super().__init__("notice")
        self._document, self._bench = bench.document, bench
        self._lesson = Lesson("", [])
        self._results: list[RunResult] = []
        """One for each step done. They outlast a change of session."""
        self._title, self.text = label(role="strong"), label(wrap=True)
        self.button = button("", bench.worker.guarded(self._go), "primary")
        words = column(self._title, self.text, spacing=2)
        leave = icon_button("close", "Close the lesson", self.hide)
        self.setLayout(row(words, self.button, leave, margins=(14, 8, 8, 8), grow=[words]))
        self.hide()
        bench.worker.busy_changed.connect(self.button.setDisabled)

    def begin(self, lesson: Lesson) -> None:
        """Show a lesson's first step."""
        self._lesson, self._results = lesson, []
        self._show_step({})
        self.show()

    def _show_step(self, figures: dict[str, str]) -> None:
        index, steps = len(self._results), self._lesson.steps
        self._title.setText(f"{self._lesson.title} (step {index + 1} of {len(steps)})")
        self.text.setText(steps[index]["text"].format(**figures))
        self.button.setText(steps[index].get("button", "Done"))

    def _go(self) -> None:
        lesson, bench = self._lesson, self._bench
        if (chosen := lesson.steps[len(self._results)].get("setup")) is None:
            self.hide()
            return
        bench.panel.setup_form.load(chosen)
        setups = [bench.catalog.resolve(chosen)]
        bench.record(setups, _COUNT, lambda ids: self._ran(lesson, ids[0]), Rig(), warmup=1)

    def _ran(self, lesson: Lesson, run_id: int) -> None:
        document = self._document
        document.poll()
        if lesson is not self._lesson or (last := document.run(run_id)) is None:
            return
        self._results.append(result := document.analyse(last))
        first = self._results[0]
        figures = {
            "time": result.headline_text("time_s"),
            "energy": result.headline_text("energy_j"),
        }
        lives = life.lives([result], Question.of({}))
        figures["life"] = str(lives[0]) if lives else "an unknown time"
        if result.estimate:
            figures["energy"] += f" (range {result.uncertainty})"
        if ladder := ladder_of(result, len(last.transactions) - 1):
            figures["bytes"] = f"{ladder.bytes:,} bytes"
            figures["round_trips"] = counted(ladder.round_trips, "round trip")
        self._show_step(figures | {"change": str(difference(first, result, "energy_j"))})
        kept = document.run(first.run.id)
        if kept and kept.info.started_utc == first.run.info.started_utc:
            document.pin(kept.id)
        if lesson.shows_messages:
            runs = [own.run for own in self._results[-2:-1]]
            before = document.run(runs[0].id) if runs else None
            is_same = before and before.info.started_utc == runs[0].info.started_utc
            self.messages_wanted.emit(before.id if before and is_same else None)
        shown = last.transactions[-1]
        first_length_s = first.headline("time_s") or 0.0
        self.ran.emit(replace(shown, end_s=max(shown.end_s, shown.start_s + first_length_s)))
