"""The ladder of the transaction in the plot, alone or beside another run's."""

import re
from bisect import bisect_right
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from cipherwatt.analysis.ladder import Ladder, Step, ladder_of, why_no_ladder
from cipherwatt.analysis.ladder_table import ARROWS, COLOURS, LEGEND, differences, totals
from cipherwatt.analysis.results import RunResult
from cipherwatt.gui.commands.part import Shared
from cipherwatt.gui.inspector.tab import Tab
from cipherwatt.gui.ladder_view import LadderView
from cipherwatt.gui.plot.view import TraceView
from cipherwatt.gui.widgets import ComboBox, ElidedLabel, column, label, row

_NO_RUN = "Run a setup to see its messages."
_Found = tuple[Ladder | None, Ladder | None]


class _Side(QWidget):
    """One run's name, totals and ladder."""

    def __init__(self) -> None:
        super().__init__()
        self.title, self.totals = ElidedLabel("strong"), label(role="muted", wrap=True)
        self.view = LadderView()
        words = column(self.title, self.totals, margins=(10, 0, 10, 4), spacing=2)
        self.setLayout(column(words, self.view, spacing=0, grow=[self.view]))


class MessagesTab(Tab):
    """The transaction is the one that was clicked or framed last, and at first a typical one."""

    paired = Signal(bool)
    """Whether two ladders stand side by side."""

    def __init__(self, shared: Shared, plot: TraceView) -> None:
        super().__init__(shared, plot)
        self.own, self.other = _Side(), _Side()
        self.beside = ComboBox("Run to show beside this one")
        self.beside.setSizeAdjustPolicy(
            ComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.summary, self.note = label(wrap=True), label(role="muted", wrap=True)
        self._run: object = None
        self._index: int | None = None
        self._clicked_s: float | None = None
        """The moment whose step is selected once the ladder is there."""
        self._view_s: object = None
        self._asked: object = None
        self._wanted_id: int | None = None
        choice = row(label("Side by side with", "muted"), self.beside, grow=[self.beside])
        sides = row(self.own, self.other, spacing=1, grow=[self.own, self.other])
        top = column(choice, self.summary, margins=(10, 8, 10, 0))
        below = column(self.note, margins=(10, 0, 10, 8))
        self.setLayout(column(top, sides, below, grow=[sides]))
        self.other.hide()
        self.beside.activated.connect(lambda: self.show_beside(self.beside.currentData()))
        self.own.view.picked.connect(self._picked)
        self.other.view.picked.connect(self._picked_other)
        plot.canvas.clicked.connect(self._clicked)
        self.document.closed.connect(partial(self.show_beside, None))

    def show_beside(self, run_id: int | None) -> None:
        """Choose the run whose typical transaction stands beside this one."""
        self._wanted_id = run_id
        self.refresh_soon()

    def refresh(self) -> None:
        document, run = self.document, self.plot.scene.run
        if (shown := (document.openings, run.id if run else None)) != self._run:
            self._run, self._index, self._clicked_s = shown, None, None
        self._follow_view()
        others = {own.id: own for own in document.listed if not own.info.hidden and own is not run}
        titles: dict[int | None, str] = {None: "No other run"}
        titles |= {run_id: document.name(own) for run_id, own in others.items()}
        beside_id = self._wanted_id if self._wanted_id in others else None
        self.beside.offer(titles, beside_id)
        self.beside.setCurrentIndex(list(titles).index(beside_id))
        result = document.results.get(run.id) if run else None
        beside = document.results.get(beside_id) if beside_id is not None else None
        for side, own in ((self.own, result), (self.other, beside)):
            side.title.setText(document.name(own.run) if own else "")
        index = self._index if result and (self._index or 0) < len(result.transactions) else None
        if (asked := (result, index, beside)) != self._asked:
            self._asked = asked
            work = partial(_find, result, index, beside)
            document.background.request(self, work, partial(self._show, result, index, beside))

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._asked = None  # Its highlight was removed meanwhile.

    def _follow_view(self) -> None:
        """Once the view has moved, a transaction that fills most of it is the selected one."""
        scene = self.plot.scene
        before, self._view_s = self._view_s, (self._run, scene.start_s, scene.end_s)
        if before != self._view_s and not scene.following:
            first, shown = scene.in_view()
            for index, event in enumerate(shown[:3], first):
                seen_s = min(event.end_s, scene.end_s) - max(event.start_s, scene.start_s)
                if seen_s > scene.width_s / 2 and index != self._index:
                    self._index, self._clicked_s = index, None

    def _show(
        self, result: RunResult | None, index: int | None, beside: RunResult | None, found: _Found
    ) -> None:
        (own, other), view = found, self.own.view
        is_same = view.ladder and own and view.ladder.transaction is own.transaction
        kept = view.step if is_same else None
        view.show_ladder(own, other)
        self.other.view.show_ladder(other, own)
        reason = why_no_ladder(result, index) if result and not own else _NO_RUN
        self.own.totals.setText(_unbroken(totals(own)) if own else reason)
        if beside is not None:
            self.other.totals.setText(_unbroken(totals(other)) if other else why_no_ladder(beside))
        if (beside is not None) != self.other.isVisibleTo(self):
            self.other.setVisible(beside is not None)
            self.paired.emit(beside is not None)
        if own and other:
            self.summary.setText(differences(other, own))
        self.summary.setVisible(bool(own and other))
        notes = dict.fromkeys(ladder.note for ladder in found if ladder and ladder.note)
        colours = COLOURS if own and other else ARROWS
        self.note.setText(" ".join([colours, LEGEND, *notes]) if own or other else "")
        if own and kept:
            view.select(next((n for n, x in enumerate(own.steps) if x == kept), None))
        self._select_clicked()

    def _clicked(self, time_s: float) -> None:
        if not self.isVisible() or (run := self.plot.scene.run) is None:
            return
        index = bisect_right(run.transactions, time_s, key=lambda event: event.end_s)
        if index < len(run.transactions) and run.transactions[index].start_s <= time_s:
            self._index = index
        self._clicked_s = time_s
        self._select_clicked()
        self.refresh_soon()

    def _select_clicked(self) -> None:
        view = self.own.view
        if view.ladder and self._clicked_s is not None:
            view.select(view.ladder.step_at(self._clicked_s))
        if self.isVisible():
            self.plot.highlight((step.start_s, step.end_s) if (step := view.step) else None)

    def _picked(self, step: Step) -> None:
        """The plot moves only if the step is out of view, or its transaction is small in it."""
        scene, ladder = self.plot.scene, self.own.view.ladder
        assert ladder is not None
        event, self._index, self._clicked_s = ladder.transaction, ladder.index, None
        self.other.view.select(None)
        is_seen = scene.start_s <= step.end_s and step.start_s <= scene.end_s
        if scene.following or not is_seen or event.end_s - event.start_s < scene.width_s / 2:
            self.plot.frame(event)
        self.plot.highlight((step.start_s, step.end_s))

    def _picked_other(self, step: Step) -> None:
        """The other run is not in the plot, so the same message of this run is marked, if any."""
        own, other = self.own.view, self.other.view
        assert other.ladder is not None
        place = other.ladder.steps.index(step)
        turn = sum(before.name == step.name for before in other.ladder.steps[:place])
        steps = own.ladder.steps if own.ladder else ()
        if same := [n for n, found in enumerate(steps) if found.name == step.name][turn:]:
            own.select(same[0])
            self._picked(steps[same[0]])
            other.select(place)
        else:
            own.select(None)
            self.plot.highlight(None)


def _find(result: RunResult | None, index: int | None, beside: RunResult | None) -> _Found:
    return ladder_of(result, index) if result else None, ladder_of(beside) if beside else None


def _unbroken(text: str) -> str:
    """Keep each number on one line with its unit."""
    return re.sub(r"(?<=\d) ", "\N{NO-BREAK SPACE}", text)
