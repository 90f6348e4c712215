"""What a plot shows, and where the view of it stands."""

import bisect
import math
from dataclasses import dataclass, field

import numpy as np

from cipherwatt.analysis.kept_ranges import ranges_of
from cipherwatt.gui.plot.log_index import LogIndex, nearest
from cipherwatt.model.events import Mark, Range, Transaction
from cipherwatt.model.run import Run
from cipherwatt.model.samples import Quantity
from cipherwatt.model.units import si

QUANTITIES: dict[Quantity, tuple[str, str]] = {
    "current_a": ("Current", "A"),
    "voltage_v": ("Voltage", "V"),
    "power_w": ("Power", "W"),
}
_NARROWEST_S = 1e-6
_LIVE_WIDTH_S = 4.0
_EASING = 0.35


@dataclass
class Scene:
    """`horizon_s` hides what comes after it, which is how a run is replayed."""

    run: Run | None = None
    pinned: Run | None = None
    start_s: float = 0.0
    end_s: float = _LIVE_WIDTH_S
    zero_s: float = 0.0
    """The moment from which the axis counts."""
    following: bool = True
    horizon_s: float = math.inf
    quantities: list[Quantity] = field(default_factory=lambda: ["current_a"])
    logarithmic: bool = False
    range_s: tuple[float, float] | None = None
    kept_index: int | None = None
    """Which of `kept_ranges` is selected. `range_s` then stands for it."""
    log: LogIndex = field(default_factory=LogIndex)
    highlight_s: tuple[float, float] | None = None
    """The stretch of what is selected in the inspector."""
    trigger_a: float | None = None
    least_top_a: float = 0.0
    """A current that the scale reaches in any case, so that two plots can share it."""
    locked: dict[Quantity, tuple[float, float]] = field(default_factory=dict)
    """The y ranges that the user has set. The others follow what is in view."""
    searched_s: float = 0.0
    """How far the trigger has looked."""

    @property
    def width_s(self) -> float:
        """How much time is in view."""
        return self.end_s - self.start_s

    @property
    def length_s(self) -> float:
        """Where the run ends so far."""
        if self.run is None:
            return 0.0
        last = self.run.transactions[-1:]
        return max(self.run.trace.end_s, *(event.end_s for event in last), 0.0)

    @property
    def extent_s(self) -> float:
        """How much of the run may be seen."""
        return min(self.length_s, self.horizon_s)

    @property
    def is_replayed(self) -> bool:
        """Whether some of the run is held back."""
        return self.horizon_s < math.inf

    @property
    def is_live(self) -> bool:
        """Whether the run is still growing, really or in a replay."""
        return self.run is not None and (self.run.info.status == "recording" or self.is_replayed)

    @property
    def kept_ranges(self) -> list[Range]:
        """The ranges that the user keeps in the run."""
        return ranges_of(self.run) if self.run else []

    @property
    def selected_range(self) -> Range | None:
        """The kept range that is selected."""
        return dict[int | None, Range](enumerate(self.kept_ranges)).get(self.kept_index)

    def select_range(self, index: int | None) -> None:
        """Select one of `kept_ranges`, or nothing."""
        self.kept_index = index
        self.range_s = (kept.start_s, kept.end_s) if (kept := self.selected_range) else None

    def reveal(self, start_s: float, end_s: float) -> None:
        """Hold the view, and move or widen it if a stretch is not wholly in it."""
        self.following = False
        if start_s < self.start_s or self.end_s < end_s:
            middle_s, half_s = (start_s + end_s) / 2, max(self.width_s, 1.2 * (end_s - start_s)) / 2
            self.look_at(middle_s - half_s, middle_s + half_s)

    def look_at(self, start_s: float, end_s: float) -> None:
        """Move the view, but never wholly off the run."""
        whole_s = max(self.extent_s, _LIVE_WIDTH_S if self.is_live else _NARROWEST_S)
        width_s = min(max(end_s - start_s, _NARROWEST_S), 1.5 * whole_s)
        self.start_s = min(max(start_s, -width_s / 2), whole_s - width_s / 2)
        self.end_s = self.start_s + width_s

    def pan(self, share: float) -> None:
        """Move by a share of the view."""
        self.following = False
        self.look_at(self.start_s + share * self.width_s, self.end_s + share * self.width_s)

    def zoom(self, factor: float, around_s: float) -> None:
        """Widen the view by a factor, about a moment that stays in place."""
        self.following = self.following and self.is_live
        self.look_at(
            around_s + (self.start_s - around_s) * factor,
            around_s + (self.end_s - around_s) * factor,
        )

    def fit(self) -> None:
        """Show the whole run."""
        self.following = False
        self.look_at(0.0, self.extent_s)

    def begin(self) -> None:
        """Choose the first view of a run."""
        self.range_s, self.following, self.searched_s = None, self.is_live, 0.0
        self.highlight_s, self.kept_index, self.log = None, None, LogIndex()
        self.look_at(0.0, _LIVE_WIDTH_S if self.is_live else self.extent_s)

    def follow(self, at_once: bool = False) -> None:
        """Scroll towards the newest sample. Samples come in batches, which this smooths."""
        start_s = max(self.extent_s - self.width_s, 0.0)
        behind = (start_s - self.start_s) / self.width_s
        if 1e-4 < behind < 0.2 and not at_once:
            start_s -= (1 - _EASING) * behind * self.width_s
        self.look_at(start_s, start_s + self.width_s)

    def toggle_range(self) -> None:
        """Select the middle of the view, or nothing."""
        third_s = self.width_s / 3
        self.range_s = None if self.range_s else (self.start_s + third_s, self.end_s - third_s)

    def seek_trigger(self, level_a: float) -> None:
        """Put the next rise at a fifth of the view. The search resumes once that view is full."""
        if self.run is None:
            return
        for block in self.run.trace.blocks(self.searched_s, self.extent_s):
            above = block.current_a >= level_a
            if len(rises := np.flatnonzero(above[1:] & (block.current_a[:-1] < level_a))):
                start_s = float(block.time_s[rises[0] + 1]) - self.width_s / 5
                self.start_s, self.end_s = start_s, start_s + self.width_s
                self.searched_s = self.end_s
                return
            self.searched_s = max(self.searched_s, float(block.time_s[-1]))
            if not self.is_live and self.searched_s > self.end_s + 100 * self.width_s:
                return

    def pinned_shift_s(self) -> float:
        """Return what lines the pinned run up with the first transaction in view."""
        own, theirs = (run.transactions if run else () for run in (self.run, self.pinned))
        if not own or not theirs:
            return 0.0
        index, last = self.in_view()[0], len(own) - 1
        index = min(index + (index < last and own[index].start_s < self.start_s), last)
        return own[index].start_s - theirs[min(index, len(theirs) - 1)].start_s

    def readout(self, time_s: float) -> str:
        """Say what is at a moment: the sample, the phase, and a line of the log."""
        assert self.run is not None
        lines = [si(time_s - self.zero_s, "s", 5)]
        if time_s <= self.horizon_s and len(sample := self.run.trace.read(time_s, time_s + 1e-9)):
            current_a, voltage_v = float(sample.current_a[0]), float(sample.voltage_v[0])
            power = si(current_a * voltage_v, "W")
            lines.append(f"{si(current_a, 'A')}   {si(voltage_v, 'V')}   {power}")
        for transaction in self.in_view()[1]:
            if transaction.start_s <= time_s < transaction.end_s:
                for phase in transaction.phases:
                    if phase.start_s <= time_s < phase.end_s:
                        lines.append(f"{phase.name}: {si(phase.end_s - phase.start_s, 's')}")
                if not transaction.ok:
                    lines.append(transaction.error[:80])
        if self.log.lines and time_s <= self.horizon_s:
            printed = self.log.lines[nearest(self.log.times_s, time_s)]
            if abs(printed.time_s - time_s) < self.width_s / 200:
                lines.append(printed.text[:80])
        return "\n".join(lines)

    def marks_in_view(self) -> list[Mark]:
        """Return the user's marks that are in view."""
        marks = self.run.info.marks if self.run else ()
        return [mark for mark in marks if self.start_s <= mark.time_s <= self.end_s]

    def in_view(self) -> tuple[int, tuple[Transaction, ...]]:
        """Return the first one's index, and the transactions in view that have ended."""
        every = self.run.transactions if self.run else ()
        first = bisect.bisect_right(every, self.start_s, key=lambda event: event.end_s)
        last = bisect.bisect_left(every, self.end_s, key=lambda event: event.start_s)
        ended = bisect.bisect_right(every, self.horizon_s, key=lambda event: event.end_s)
        return first, every[first : min(last, ended)]

    def step(self, direction: int) -> None:
        """Frame the next or the previous transaction; from a wide view, the first in it."""
        every = self.run.transactions if self.run else ()
        if not every:
            return
        first, shown = self.in_view()
        middle_s = (self.start_s + self.end_s) / 2
        framed = [
            i
            for i, event in enumerate(shown, first)
            if event.start_s <= middle_s <= event.end_s
            and event.end_s - event.start_s > self.width_s / 2
        ]
        index = framed[0] + direction if framed else first - (direction < 0)
        self.frame(every[min(max(index, 0), len(every) - 1)])

    def frame(self, transaction: Transaction) -> None:
        """Fill the view with a transaction."""
        margin_s = 0.12 * (transaction.end_s - transaction.start_s)
        self.following = False
        self.look_at(transaction.start_s - margin_s, transaction.end_s + margin_s)
