"""Turns a reader's blocks into one run: its timeline from 0, its gaps, and its transactions."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cipherwatt.importing.contents import Block, Floats, ReadPlan
from cipherwatt.importing.facts import LogError, MissingFacts, Question
from cipherwatt.importing.input_levels import InputLevels
from cipherwatt.importing.instruments import USUAL_GAP_STEPS
from cipherwatt.model.events import Counters, Transaction
from cipherwatt.model.samples import Flag, Samples, Trace

_LARGEST = 1e9
_ALIKE = 1.5
"""Steps within this factor of each other are one rate."""


class RunAssembler:
    """Takes one run's blocks in order. `pulses` then holds its transactions, if it has a marker."""

    def __init__(self, plan: ReadPlan, first: Block) -> None:
        self.inputs = InputLevels(plan, first)
        self._plan, self._instrument = plan, plan.instrument
        self.step_s = 0.0
        """The usual step."""
        self._gap_steps = plan.instrument.gap_steps
        self._count = self._hole_count = 0
        self._holes_s = 0.0
        self._has_repeats = False
        """Whether any reading equals the one before it."""
        self._first_s = 0.0
        self._last_s: float | None = None
        self._last_steps = np.full(2, np.nan)
        self._last = Samples.of()
        self._voltage_v = np.nan
        self._volts_sum, self._volts_count = 0.0, 0
        self._edges: list[float] = []
        self._loops: list[int] = []
        self._marker = False
        self._counts_loops = plan.instrument.is_own and plan.uses["marker"].column.name == "marker"

    @property
    def pulses(self) -> list[Transaction]:
        """The marker's pulses that begin and end inside the log."""
        pulses = zip(self._edges[::2], self._edges[1::2], self._loops, strict=False)
        return [
            Transaction(start_s, end_s, counters=Counters(loops), uncertainty_s=self.step_s)
            for start_s, end_s, loops in pulses
            if start_s > 0
        ]

    @property
    def mean_voltage_v(self) -> float | None:
        """The mean of the supply's column, if it has numbers."""
        return self._volts_sum / self._volts_count if self._volts_count else None

    @property
    def may_log_changes_only(self) -> bool:
        """Whether it looks like a log that has a row only when the value changes."""
        is_sparse = self._hole_count >= 3 and self._holes_s > 0.1 * (self._last_s or 0.0)
        return is_sparse and not self._has_repeats

    def missing(self, trace: Trace) -> list[str]:
        """Return a warning if samples are missing. Our own CSV has flags that say why."""
        total_s = trace.end_s - trace.start_s
        missing_s = total_s - trace.stats().covered_s
        if self._instrument.is_own or missing_s < self.step_s / 2:
            return []
        missing, total = (
            np.format_float_positional(seconds, 4, fractional=False, trim="-")
            for seconds in (missing_s, total_s)
        )
        hint = " If the log has a row only when the value changes, use --long-steps hold."
        return [
            f"{missing} of the {total} s are missing from the log. Charge and energy leave that "
            "time out, and the means are those of the rest." + (hint if self._hole_count else "")
        ]

    def samples(self, block: Block) -> Samples:
        """Return the next block's samples."""
        columns = block.columns
        before_s = self._last_s
        times, steps = self._times(block)
        voltage = self._voltage(columns.get("voltage"), len(times))
        with np.errstate(all="ignore"):
            is_current = self._plan.quantity == "current"
            amperes = columns["current"] if is_current else columns["current"] / voltage
            current = amperes.astype(np.float32)
            lost = ~(np.abs(current) < _LARGEST)
        current[lost] = np.nan
        self._has_repeats = self._has_repeats or bool((current[1:] == current[:-1]).any())
        flags, digital = lost.view(np.uint8), self.inputs.levels(block)
        if "flags" in columns:
            given = np.nan_to_num(columns["flags"]).clip(0, 15).astype(np.uint8)
            flags = given | (lost & (given & Flag.PAUSE == 0))
        if "marker" in columns:
            self._follow_marker(columns["marker"], times)
        if self._instrument.stamped_at_end and "time" in columns:
            times = np.append(
                0 if before_s is None else before_s + self.step_s, times[:-1] + self.step_s
            )
        elif self.step_s and len(holes := self._holes(steps)):
            self._hole_count += len(holes)
            self._holes_s += float(steps[holes].sum())
            times = np.insert(times, holes, times[holes] - steps[holes] + self.step_s)
            current, voltage = (np.insert(values, holes, np.nan) for values in (current, voltage))
            flags = np.insert(flags, holes, Flag.GAP)
            digital = None if digital is None else np.insert(digital, holes, 0)
        self._last_steps = np.append(self._last_steps, steps[-2:])[-2:]
        self._last = Samples.of(times, current, voltage, flags, digital)
        return self._last

    def ending(self) -> Samples:
        """A trace's last sample lasts as long as the one before. After a long step, end it here."""
        is_long = self._last_steps[-1] > max(2 * self.step_s, _ALIKE * self._last_steps[-2])
        if not is_long or self._instrument.is_own or self._instrument.stamped_at_end:
            return Samples.of()
        last = self._last[-1:]
        return replace(last, time_s=last.time_s + self.step_s / 2)

    def _holes(self, steps: Floats) -> NDArray[np.intp]:
        """Three similar steps in a row, however long, are a slower rate and not gaps."""
        holes = np.flatnonzero(steps > self._gap_steps * self.step_s)
        holes = holes[np.isfinite(steps[holes])]
        if not len(holes) or self._gap_steps != USUAL_GAP_STEPS:
            return holes
        around = np.concatenate((self._last_steps, steps, np.full(2, np.nan)))
        ratios = around[holes[:, None] + np.array([0, 1, 3, 4])] / steps[holes, None]
        alike = (ratios < _ALIKE) & (ratios > 1 / _ALIKE)
        return np.delete(holes, (alike[:, :-1] & alike[:, 1:]).any(axis=1))

    def _follow_marker(self, levels: Floats, times: Floats) -> None:
        if not (known := ~np.isnan(levels)).all():
            levels, times = levels[known], times[known]
        high = np.append(self._marker, levels > 0.5)
        changes = high[1:] != high[:-1]
        self._edges += times[changes].tolist()
        heights = levels[changes & high[1:]].clip(1, _LARGEST)
        self._loops += [int(height) if self._counts_loops else 1 for height in heights]
        self._marker = bool(high[-1])

    def _voltage(self, column: Floats | None, count: int) -> NDArray[np.float32]:
        """A cell without a voltage has the last one, or at the start the first."""
        if column is None:
            return np.full(count, self._plan.voltage_v or np.nan, np.float32)
        known, values = np.abs(column) < _LARGEST, column
        if not known.all():
            values = column[known]
            first_v = values[0] if np.isnan(self._voltage_v) and len(values) else self._voltage_v
            column = np.append(first_v, values)[np.cumsum(known)]
        self._volts_sum += float(values.sum())
        self._volts_count += len(values)
        self._voltage_v = float(column[-1])
        return column.astype(np.float32)

    def _times(self, block: Block) -> tuple[Floats, Floats]:
        """Return the times from 0, and the step to each."""
        count, first = len(block.lines), self._count
        self._count += count
        if "time" not in block.columns:
            rate_hz = self._plan.rate_hz
            if not 1e-9 < rate_hz <= _LARGEST:
                raise MissingFacts([Question(f"{rate_hz:g} S/s is out of range.", ("rate_hz",))])
            self.step_s, self._last_s = 1 / rate_hz, (self._count - 1) / rate_hz
            return np.arange(first, self._count) / rate_hz, np.zeros(1)
        if self._last_s is None:
            self._first_s = float(block.columns["time"][0])
        with np.errstate(invalid="ignore", over="ignore"):
            times = block.columns["time"] - self._first_s
            steps = np.diff(times, prepend=-np.inf if self._last_s is None else self._last_s)
        if not (usable := (steps > 0) & (times < _LARGEST)).all():
            # Equal times are left as they are where others run backwards, which is the cause.
            wrong = np.flatnonzero(~usable & (steps != 0))
            if not len(wrong):
                why = f"The time stamps are all equal from row {block.lines[~usable][0]} on."
                raise MissingFacts([Question(why, ("rate_hz",))])
            what = "runs backwards" if steps[wrong[0]] < 0 else "is not usable"
            cause = f"Time {what} at row {block.lines[wrong[0]]}."
            raise LogError(cause, "Sort the rows, or split the file there.")
        if not self.step_s and len(known := steps[np.isfinite(steps)]):
            self.step_s = float(np.median(known))
            # Another logger may write an instrument's headings, without its steady clock.
            if np.mean(np.abs(known / self.step_s - 1) > 0.25) > 0.1:
                self._gap_steps = max(self._gap_steps, USUAL_GAP_STEPS)
        self._last_s = float(times[-1])
        return times, steps
