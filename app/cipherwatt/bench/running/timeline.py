"""One take's stretch of a run's timeline, kept by the meter's clock or, with none, the host's."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from cipherwatt.bench.interfaces.meter import Edge, Reading
from cipherwatt.bench.interfaces.outcome import Outcome, PhaseLog
from cipherwatt.bench.running.acquisition import Acquisition
from cipherwatt.bench.running.alignment import Span, by_clock, by_marker, place, pulses
from cipherwatt.bench.running.unprompted import NO_LIBRARY, Pairing, inside, pulse_of
from cipherwatt.model.events import Transaction
from cipherwatt.model.job import Job
from cipherwatt.model.samples import Flag, Samples

PAUSE_S = 0.05
"""How long the pause between two takes is drawn, however long it was."""
_LEAST_IDLE_SAMPLES = 5
_EDGE_TIMEOUT_S = 0.5
_PULSE_TIMEOUT_S = 30.0
"""How long a device may keep its marker high after the host has seen the last of it."""
_MOST_EDGES = 10_000
_NO_MARKER = (
    "No marker pulse arrived, so transactions are timed by this computer's clock, which is less "
    "exact. Wire the board's marker pin to the meter."
)
_SILENT_LOG = (
    "The device's log reported no transaction. Check its port and baud rate, and that the "
    f"firmware calls cw_phases_finish. {NO_LIBRARY}"
)
LEFT_OUT = "A transaction failed and is left out. "
_LOST_PULSE = "The marker pulse was lost with the meter's data."
_LOST_PULSES = "Transactions were lost with the meter's data. They are counted as failed."


class HostTimeline:
    """With no meter there are no samples, so transactions are laid out by their durations."""

    def __init__(self, after_s: float) -> None:
        self.start_s = self.end_s = after_s + PAUSE_S if after_s else 0.0

    def rest(self, duration_s: float, job: Job) -> None:
        """Wait by the host's clock."""
        job.sleep(duration_s)
        self.end_s += duration_s

    def missed(self, outcome: Outcome, job: Job) -> bool:
        """Without samples, none can be missing."""
        return False

    def settle(self, outcome: Outcome, warmup: bool, job: Job) -> Transaction:
        """Put the transaction after the last one."""
        start_s = self.end_s = self.end_s + (outcome.counters.sleep_s or 0.0)
        if outcome.duration_s is None:
            self.end_s += outcome.host_end_s - outcome.host_start_s
            return place(outcome, Span(start_s, self.end_s, "host clock", 0.0), 0.0, warmup)
        self.end_s += outcome.duration_s
        return place(outcome, Span(start_s, self.end_s, "board clock", 0.0), 0.0, warmup)


class MeterTimeline:
    """Moves a meter's readings onto the run's timeline, after `after_s`, and stores them."""

    def __init__(
        self,
        acquisition: Acquisition,
        after_s: float,
        store: Callable[[Samples], None],
        warn: Callable[[str], None],
    ) -> None:
        self.start_s = self.end_s = after_s + PAUSE_S if after_s else 0.0
        """`end_s` is when the newest sample was taken."""
        self._acquisition = acquisition
        self._after_s = after_s
        self._store, self._warn = store, warn
        self._shift_s = 0.0
        self._rows = 0
        self._edges: list[Edge] = []
        self._passed: deque[Edge] = deque(maxlen=_MOST_EDGES)
        """Those before `_edges`. A device may act of its own accord while the host rests."""
        self._claimed_s = -math.inf
        """On the meter's clock: the end of the last such transaction."""
        self._wired: bool | None = None if acquisition.info.has_marker else False
        """Whether marker pulses arrive; None until the first transaction has shown it."""

    @contextmanager
    def recording(self, job: Job) -> Iterator[None]:
        """Record meanwhile, from the first sample on."""
        with self._acquisition.listening(self._take):
            self._acquisition.wait(lambda: self._rows > 0, job)
            yield

    def time_at(self, host_s: float) -> float:
        """Return where a moment of `time.perf_counter` lies on the timeline."""
        return self._acquisition.clock.to_meter(host_s)[0] + self._shift_s

    def rest(self, duration_s: float, job: Job) -> None:
        """Wait until the meter has seen this much more time, and forget the edges so far."""
        until_s, rows = self.end_s + duration_s, self._rows + _LEAST_IDLE_SAMPLES
        self._acquisition.wait(lambda: self.end_s >= until_s and self._rows >= rows, job)
        passed = self._edges[:]
        del self._edges[: len(passed)]
        self._passed += passed

    def missed(self, outcome: Outcome, job: Job) -> bool:
        """Whether a transaction began before the first sample, or within a pulse that did."""
        if not outcome.unprompted:
            return False
        seen = by_clock(outcome, self._acquisition.clock)
        if seen.start_s + self._shift_s < self.start_s:
            return True
        if self._wired is not None or outcome.error or outcome.duration_s is not None:
            return False
        self._await_own_pulse(outcome, job)
        first = next(iter((*self._passed, *self._edges[:1])), None)
        return first is not None and not first.high and first.time_s > seen.start_s

    def settle(self, outcome: Outcome, warmup: bool, job: Job) -> Transaction:
        """Wait for the transaction's marker pulse, or else time it by the host's clock."""
        if outcome.unprompted:
            outcome, span = self._await_own_pulse(outcome, job)
        else:
            span = self._await_pulse(outcome, job)
        if span is None:
            if self._acquisition.info.has_marker and not outcome.error:
                self._warn(_NO_MARKER)
                self._wired = self._wired or False
            span = by_clock(outcome, self._acquisition.clock)
        else:
            self._wired = True
        self._claimed_s = span.end_s
        end_s = span.end_s + self._shift_s
        self._acquisition.wait(lambda: self.end_s >= end_s, job)
        return place(outcome, span, self._shift_s, warmup)

    def unprompted(self, log: PhaseLog | None, until_s: float, job: Job) -> Iterator[Transaction]:
        """Yield the transactions that a device makes of its own accord."""
        if log is None:
            yield from self._pulses(until_s, job)
            return
        pairing = Pairing(self._acquisition.clock, self._acquisition.info.has_marker)
        while self.end_s < until_s + (_EDGE_TIMEOUT_S if pairing.is_waiting else 0):
            self._acquisition.wait(partial(self._has_more_than, self._rows), job)
            now_s = self.end_s - self._shift_s
            edges = [self._edges.pop(0) for _ in range(len(self._edges))]
            for outcome, span in pairing.advance(edges, log.take(), now_s):
                if span.start_s + self._shift_s < self.start_s:
                    continue
                if pairing.has_marker and span.alignment != "marker" and not outcome.error:
                    self._warn(_NO_MARKER)
                if outcome.warning:
                    self._warn(outcome.warning)
                if outcome.error:
                    self._warn(LEFT_OUT + outcome.error)
                yield place(outcome, span, self._shift_s, warmup=False)
        if pairing.is_silent:
            self._warn(_SILENT_LOG)

    def _has_more_than(self, rows: int) -> bool:
        return self._rows > rows

    def _pulses(self, until_s: float, job: Job) -> Iterator[Transaction]:
        last: Edge | None = None
        while True:
            self._acquisition.wait(lambda: bool(self._edges) or self.end_s >= until_s, job)
            if not self._edges:
                return
            edge = self._edges.pop(0)
            for span in pulses([last, edge] if last else []):
                yield place(Outcome(0.0, 0.0), span, self._shift_s, warmup=False)
            # Two edges the same way show a loss, even where the meter cannot count it.
            repeated = 1 if last is not None and last.high == edge.high else 0
            for _ in range(edge.lost or repeated):
                self._warn(_LOST_PULSES)
                at = Span(edge.time_s, edge.time_s, "marker", 0.0)
                yield place(Outcome(0.0, 0.0, error=_LOST_PULSE), at, self._shift_s, warmup=False)
            last = edge

    def _await_pulse(self, outcome: Outcome, job: Job) -> Span | None:
        if self._wired is not False:
            # The meter's stream may lag behind the board's report, by either clock. A board
            # that fast-forwards its waiting is ahead by all of its sleep and its transaction.
            ahead_s = (outcome.counters.sleep_s or 0.0) + (outcome.duration_s or 0.0)
            until_s = self.end_s + ahead_s + _EDGE_TIMEOUT_S
            deadline_s = time.perf_counter() + _EDGE_TIMEOUT_S

            def done() -> bool:
                overdue = self.end_s >= until_s and time.perf_counter() >= deadline_s
                return overdue or by_marker(outcome, self._edges[:]) is not None

            self._acquisition.wait(done, job)
            if self._edges and self._edges[-1].high:
                length_s = outcome.duration_s or outcome.host_end_s - outcome.host_start_s
                until_s = self._edges[-1].time_s + self._shift_s + length_s * 1.1
                self._acquisition.wait(done, job)
        return by_marker(outcome, self._edges[:])

    def _await_own_pulse(self, outcome: Outcome, job: Job) -> tuple[Outcome, Span | None]:
        if not self._acquisition.info.has_marker:
            return outcome, None
        seen = by_clock(outcome, self._acquisition.clock)
        while self._passed and self._passed[0].time_s <= self._claimed_s:
            self._passed.popleft()

        def edges() -> list[Edge]:
            known = (*self._passed, *self._edges[:])
            return [edge for edge in known if edge.time_s > self._claimed_s]

        def done() -> bool:
            known, past_s = edges(), self.end_s - self._shift_s - seen.end_s
            if known and known[-1].high and known[-1].time_s < seen.end_s + seen.uncertainty_s:
                return past_s > (_EDGE_TIMEOUT_S if outcome.error else _PULSE_TIMEOUT_S)
            is_over = self._wired is False or pulse_of(outcome, seen, known) is not None
            return past_s > (seen.uncertainty_s if is_over else _EDGE_TIMEOUT_S)

        self._acquisition.wait(done, job)
        if (span := pulse_of(outcome, seen, edges())) is None:
            return outcome, None
        return inside(outcome, seen, span), span

    def _take(self, reading: Reading) -> None:
        for warning in reading.warnings:
            self._warn(warning)
        samples = reading.samples
        if len(samples):
            if not self._rows:
                self._shift_s = self.start_s - float(samples.time_s[0])
                if self._after_s:
                    self._store(Samples.of([self._after_s], np.nan, np.nan, Flag.PAUSE))
            self._store(replace(samples, time_s=samples.time_s + self._shift_s))
            self.end_s = float(samples.time_s[-1]) + self._shift_s
            self._rows += len(samples)
        if self._rows:
            self._edges += reading.edges


Timeline = HostTimeline | MeterTimeline
