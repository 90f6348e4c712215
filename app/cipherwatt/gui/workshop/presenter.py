"""Presenter mode: two setups race on the whole screen, with the outcome in everyday units."""

import math
import time
from functools import lru_cache

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QCloseEvent, QKeySequence, QResizeEvent, QScreen, QShortcut
from PySide6.QtWidgets import QLabel, QSizePolicy, QWidget

from cipherwatt.analysis.comparison import leading_metric, ranking_notes
from cipherwatt.analysis.contrast import contrast, is_by_period, rough_change
from cipherwatt.analysis.ladder import Ladder, ladder_of
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.model_error import estimate_of, simulated_text
from cipherwatt.analysis.readings import at_voltage, mean_voltage_v
from cipherwatt.analysis.results import RunResult
from cipherwatt.gui.commands.bench import BenchCommands
from cipherwatt.gui.ladder_view import LadderView
from cipherwatt.gui.plot.canvas import Canvas
from cipherwatt.gui.plot.scene import Scene
from cipherwatt.gui.plot.view import TICK_MS
from cipherwatt.gui.search import presets
from cipherwatt.gui.widgets import ComboBox, Surface, button, column, label, row, simulated_badge
from cipherwatt.gui.workshop.coin_cell import CELL_NOTE, PER_CELL, per_coin_cell
from cipherwatt.model.errors import CipherWattError, Stopped
from cipherwatt.model.events import Transaction
from cipherwatt.model.run import Run
from cipherwatt.model.samples import RangeStats
from cipherwatt.model.units import MISSING, si

_RACE_S = 4.0
"""The slower transaction is played for this long."""
_COUNT = 10
_NOTE = f"Energy is the mean for one transaction. {CELL_NOTE}"


def outcome(results: list[RunResult], names: list[str]) -> str:
    """Say who won, if the difference is clear."""
    metric = leading_metric(results)
    first = 1 if (rough_change(results[0], results[1], metric) or 0.0) < 0 else 0
    winner, name = results[first], names[first]
    found = contrast(winner, results[1 - first], metric).difference
    if found.too_close:
        return f"Too close to call: {found}."
    if not found.is_clear:
        return f"No clear result: {found.doubt}." if found.doubt else "No clear difference."
    times = f"{1 + (found.change or 0):.{1 if (found.change or 0) > 0.2 else 2}f}"
    times = f"about {times}" if winner.estimate else times
    if is_by_period(results[0], results[1], metric):
        return f"{name} lasts {times} times as long on a battery, including idle time."
    if metric == "energy_j":
        return f"{name} gets {times} times as many transactions from a battery."
    return f"{name} is {times} times as fast."


@lru_cache(maxsize=2)
def _ladder(result: RunResult) -> Ladder | None:
    """That of the median transaction, if its messages were kept."""
    return ladder_of(result, result.run.transactions.index(result.typical)) or ladder_of(result)


def _played(result: RunResult) -> Transaction:
    return ladder.transaction if (ladder := _ladder(result)) else result.typical


@lru_cache(maxsize=2)
def _peak_a(result: RunResult) -> float:
    event = _played(result)
    return result.run.trace.stats(event.start_s, event.end_s).max_current_a or 0.0


class _Side(Surface):
    """One racer: its choice of run, its figures, and its median transaction."""

    def __init__(self, placeholder: str) -> None:
        super().__init__("card")
        self.choice = ComboBox("Run to compare")
        self.choice.setPlaceholderText(placeholder)
        self.choice.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.canvas = Canvas(Scene(), bare=True)
        self.ladder = LadderView()
        self.ladder.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.ladder.hide()
        self.error = label(role="warning", wrap=True)
        self._drawn: object = None
        self.values = [label(MISSING) for _ in range(3)]
        self.captions = [label(text, "muted") for text in ("Time", "Energy", PER_CELL)]
        for widget in (*self.values, *self.captions):  # So the figures stay in place as they run.
            widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        pairs = [column(*pair, spacing=0) for pair in zip(self.captions, self.values, strict=True)]
        figures = row(*pairs, grow=pairs)
        parts = self.choice, figures, self.error, self.canvas, self.ladder
        self.setLayout(column(*parts, margins=16, spacing=8))

    def play(self, result: RunResult | None, elapsed_s: float, width_s: float) -> None:
        """Show the run's median transaction as far as it has got."""
        scene, texts = self.canvas.shown, [MISSING] * 3
        caption, count = per_coin_cell(result.headline("energy_j") if result else None)
        energy = "Energy" + at_voltage([result.voltage_v if result else None])
        self._caption(result.run if result else None, "Time", energy, caption)
        scene.run = result.run if result else None
        if result is not None:
            event = _played(result)
            scene.zero_s = event.start_s
            scene.start_s = event.start_s - 0.03 * width_s
            scene.end_s = event.start_s + 1.03 * width_s
            scene.horizon_s = min(event.start_s + elapsed_s, event.end_s)
            self.ladder.reveal(scene.horizon_s)
            if scene.horizon_s < event.end_s:
                energy_j = result.run.trace.stats(event.start_s, scene.horizon_s).energy_j
                operations = event.counters.operations
                texts[0] = si(elapsed_s / operations, "s")
                texts[1] = MISSING if energy_j is None else si(energy_j / operations, "J")
            else:
                names = ("time_s", "energy_j")
                texts = [*(METRICS[name].format(result.headline(name)) for name in names), count]
        self._show(texts)

    def watch(self, run: Run | None) -> None:
        """Show a run while it is recorded, with its energy counting up."""
        scene = self.canvas.shown
        stats = run.trace.stats() if run else RangeStats()
        energy = "Total" + at_voltage([mean_voltage_v(stats)])
        self._caption(run, "Elapsed time", energy, "Transactions")
        before, scene.run = scene.run, run
        scene.zero_s, scene.horizon_s, scene.least_top_a = 0.0, math.inf, 0.0
        if run is None:
            self._show([MISSING] * 3)
            return
        if before is None or before.id != run.id:
            scene.begin()
        if scene.is_live:
            scene.follow()
        else:
            scene.fit()
        done = sum(not transaction.warmup for transaction in run.transactions)
        self._show([si(scene.extent_s, "s"), si(stats.energy_j, "J"), f"{done} of {_COUNT}"])

    def _caption(self, run: Run | None, *texts: str) -> None:
        estimate = estimate_of(run) if run else None
        self.error.setText(f"Simulated{simulated_text([estimate])}" if estimate else "")
        for caption, text in zip(self.captions, texts, strict=True):
            caption.setText(text)

    def _show(self, texts: list[str]) -> None:
        for value, text in zip(self.values, texts, strict=True):
            value.setText(text)
        scene = self.canvas.shown
        now = (scene.run, scene.start_s, scene.end_s, scene.extent_s, scene.least_top_a)
        if now != self._drawn:
            self._drawn = now
            self.canvas.draw()


class Presenter(QWidget):
    """Races two runs of the session. With fewer than two, it first records RSA against ECDSA."""

    def __init__(self, bench: BenchCommands) -> None:
        super().__init__(bench.owner, Qt.WindowType.Window)
        self._document, self._worker, self._bench = bench.document, bench.worker, bench
        self._started_s = 0.0
        self._problem = ""
        self._pair: list[int] = []
        self._laddered: list[Ladder | None] = []
        self._known_ids: set[int] | None = None
        """While it records, the runs that were there before."""
        self.sides = [_Side(name) for name in presets()["race"]]
        self.verdict = label(wrap=True)
        self.verdict.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._title, self._badge = label("What does security cost?"), simulated_badge()
        self._note = label(_NOTE, "muted", wrap=True)
        self._race = button("Race", bench.worker.guarded(self.race), "primary", "Space")
        self.stop_button = button("Stop", self.stop, help="Stop the recording or the race")
        self._close = button("Close", self.close, help="Esc")
        self.messages_button = button("Messages", self._race.setFocus, help="Show the messages (M)")
        self.messages_button.setCheckable(True)
        self.messages_button.setShortcut(QKeySequence("M"))
        buttons = self.messages_button, self._race, self.stop_button, self._close
        top = row(self._title, self._badge, None, *buttons, spacing=16)
        sides = row(*self.sides, spacing=20)
        self.setLayout(column(top, sides, self.verdict, self._note, margins=24, spacing=14))
        self.setWindowTitle("CipherWatt")
        for keys in ("Esc", "F11"):
            QShortcut(QKeySequence(keys), self, self.close)
        bench.worker.failed.connect(self._failed)
        self._document.named.connect(self._retitle)
        for side in self.sides:
            side.choice.activated.connect(self._picked)
        self._timer = QTimer(self, interval=TICK_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)

    def begin(self, screen: QScreen) -> None:
        """Go full screen, with the pinned run and the one in the plot."""
        document = self._document
        self._offer([document.pinned_id, document.shown_id])
        self.setGeometry(screen.geometry())
        self.showFullScreen()
        self._timer.start()

    def race(self) -> None:
        """Play both transactions against the same clock."""
        bench, self._problem = self._bench, ""
        if len(self._racers()) == 2:
            self._started_s = time.monotonic()
        elif not self._worker.busy:
            setups = [
                bench.catalog.resolve({"board": bench.panel.board, **setup})
                for setup in presets()["race"].values()
            ]
            self._known_ids = {run.id for run in self._document.runs}
            bench.record(setups, _COUNT, self._recorded, warmup=1)

    def stop(self) -> None:
        """End the recording, or take the race back to its start."""
        self._worker.stop()
        self._rewind()

    def _recorded(self, ids: list[int]) -> None:
        if not self._document.is_settled and self.isVisible():
            QTimer.singleShot(50, self, lambda: self._recorded(ids))
            return
        was_stopped = self._known_ids is None
        self._offer(list(ids))
        if not was_stopped:
            self._started_s = time.monotonic()

    def _offer(self, wanted: list[int | None]) -> None:
        results = [result for result in self._document.visible_results if result.ok]
        ids = [result.run.id for result in results]
        order = list(dict.fromkeys([*(run_id for run_id in wanted if run_id in ids), *ids]))
        self._pair = order[:2] if len(order) > 1 else []
        titles = {result.run.id: self._document.name(result.run) for result in results}
        for index, side in enumerate(self.sides):
            side.choice.fill(titles, self._pair[index] if self._pair else None)
        self._rewind()

    def _retitle(self) -> None:
        runs = {run.id: run for run in self._document.runs}
        for choice in (side.choice for side in self.sides):
            for index in range(choice.count()):
                if run := runs.get(choice.itemData(index)):
                    choice.setItemText(index, self._document.name(run))

    def _picked(self) -> None:
        """Choosing the run of the other side swaps the two."""
        wanted = [own.choice.currentData() for own in self.sides]
        if wanted[0] == wanted[1]:
            wanted = [*reversed(self._pair)]
        self._offer(wanted)

    def _rewind(self) -> None:
        self._started_s, self._problem, self._known_ids = 0.0, "", None
        self._race.setFocus()  # Space then starts the race.

    def _failed(self, error: CipherWattError) -> None:
        self._problem, self._known_ids = "" if isinstance(error, Stopped) else str(error), None

    def _racers(self) -> list[RunResult]:
        known = self._document.results
        return [
            result
            for side in self.sides
            if (result := known.get(side.choice.currentData())) and result.ok
        ]

    def _tick(self) -> None:
        racers = self._racers()
        self._badge.setVisible(self._bench.panel.is_simulated([result.run for result in racers]))
        share = (time.monotonic() - self._started_s) / _RACE_S if self._started_s else 0.0
        self.stop_button.setEnabled(self._worker.busy or (self._started_s > 0 and share < 1))
        self._note.setText(" ".join([_NOTE, *ranking_notes(racers)]))
        self._offer_messages([_ladder(result) for result in racers])
        if len(racers) < 2:
            known = self._known_ids
            fresh = [run for run in self._document.runs if run.id not in (known or ())]
            for side, run in zip(self.sides, [*fresh, None, None], strict=False):
                if known is None:
                    side.play(None, 0, 1)
                else:
                    side.watch(run)
            self.verdict.setText(
                self._worker.status[0]
                or self._problem
                or f"Press Race to compare {' and '.join(presets()['race'])}."
            )
            return
        width_s = max(event.end_s - event.start_s for event in map(_played, racers)) or 1e-6
        top_a = max(_peak_a(result) for result in racers)
        for side, result in zip(self.sides, racers, strict=True):
            side.canvas.shown.least_top_a = top_a
            side.play(result, share * width_s * 1.001, width_s)
        waiting = " " if self._started_s else "Press Race to start."
        names = [side.choice.currentText() for side in self.sides]
        self.verdict.setText(outcome(racers, names) if share >= 1 else waiting)

    def _offer_messages(self, ladders: list[Ladder | None]) -> None:
        """The ladders take the place of the plots, if both runs have one."""
        has_both = len(ladders) == 2 and all(ladders)
        is_shown = has_both and self.messages_button.isChecked()
        self.messages_button.setVisible(has_both)
        for place, side in enumerate(self.sides):
            if is_shown and self._laddered != ladders:
                side.ladder.show_ladder(ladders[place], ladders[1 - place])
            side.canvas.setVisible(not is_shown)
            side.ladder.setVisible(is_shown)
        self._laddered = ladders if is_shown else []

    def resizeEvent(self, event: QResizeEvent) -> None:
        unit = min(self.height() / 768, self.width() / 1366)
        sizes: dict[QWidget, int] = {self._title: 30, self.verdict: 30, self._note: 14}
        sizes |= {self._badge: 20, self._race: 18, self.stop_button: 18, self._close: 18}
        sizes |= {self.messages_button: 18}
        for side in self.sides:
            sizes |= {side.choice: 26, side.canvas: 15, side.ladder: 14, side.error: 16}
            sizes |= dict.fromkeys(side.values, 42) | dict.fromkeys(side.captions, 18)
        for widget, pixels in sizes.items():
            # A style sheet outlasts a change of theme, which resets fonts.
            weight = "font-weight: bold;" if pixels >= 26 and isinstance(widget, QLabel) else ""
            size = max(round(pixels * unit), 9)
            widget.setStyleSheet(f"font-size: {size}px; {weight}")
        self.verdict.setMinimumHeight(round(76 * unit))

    def closeEvent(self, event: QCloseEvent) -> None:
        self._timer.stop()
        for side in self.sides:
            side.play(None, 0, 1)
