"""Pairs marker pulses with transactions whose moment the device chose."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cipherwatt.bench.interfaces.meter import Edge
from cipherwatt.bench.interfaces.outcome import Outcome
from cipherwatt.bench.running.alignment import ClockMap, Span, by_clock, pulses
from cipherwatt.model.events import Phase

LOG_TIMEOUT_S = 3.0
"""How long after its pulse a transaction may be reported."""
NO_LIBRARY = "Without the phase library, turn off the connection setting phase_library."
UNREPORTED = (
    "The marker pulse has no line in the log. The device reset or slept before "
    f"cw_phases_finish, or the log's port or baud rate is wrong. {NO_LIBRARY}"
)
_NEAR_S = 0.5
_GLITCH_S = 1e-3
"""Pins glitch while a chip boots, so a shorter unreported pulse is not a transaction."""


def _fitting(outcome: Outcome, spans: Sequence[Span]) -> list[Span]:
    """Return the pulses of a report's length. A chip in light sleep keeps time less well."""
    if outcome.duration_s is None:
        return list(spans)
    high_s = outcome.duration_s - outcome.lead_s
    for share, slack_s in ((0.01, 0.001), (0.05, 0.005)):
        most_s = share * high_s + slack_s
        if found := [span for span in spans if abs(span.end_s - span.start_s - high_s) <= most_s]:
            return found
    return []


def pulse_of(outcome: Outcome, seen: Span, edges: Sequence[Edge]) -> Span | None:
    """Return the pulse around what the host has `seen`, or else the nearest within half a second.

    Where the device gave no length, all pulses within `seen` are joined.
    """

    def apart_s(span: Span) -> float:
        return max(span.start_s - seen.end_s, seen.start_s - span.end_s)

    near = [span for span in _fitting(outcome, pulses(edges)) if apart_s(span) < _NEAR_S]
    if not near:
        return None
    within = [span for span in near if apart_s(span) < 0]
    if within and outcome.duration_s is None:
        return replace(within[0], end_s=within[-1].end_s)
    best = min(near, key=apart_s)
    return replace(best, start_s=best.start_s - outcome.lead_s)


def inside(outcome: Outcome, seen: Span, pulse: Span) -> Outcome:
    """Count phases that the host timed from the start of the pulse, and name the rest of that."""
    if outcome.duration_s is not None or not outcome.phases:
        return outcome
    early_s, length_s = seen.start_s - pulse.start_s, pulse.end_s - pulse.start_s
    named = [
        Phase("before connecting", -math.inf, outcome.phases[0].start_s),
        *outcome.phases,
        Phase("after data", outcome.phases[-1].end_s, math.inf),
    ]
    phases = []
    for phase in named:
        start_s, end_s = max(phase.start_s + early_s, 0.0), min(phase.end_s + early_s, length_s)
        if end_s > start_s:
            phases.append(replace(phase, start_s=start_s, end_s=end_s))
    return replace(outcome, phases=tuple(phases))


class Pairing:
    """Takes edges and reports as they come, and gives transactions in order, on the meter's clock.

    A report takes the oldest recent pulse of its length. Without one, its arrival places it.
    """

    def __init__(self, clock: ClockMap, has_marker: bool) -> None:
        self.has_marker = has_marker
        self.is_silent = True
        self._clock = clock
        self._last: list[Edge] = []
        self._pulses: deque[Span] = deque()
        self._reports: deque[tuple[Outcome, Span, float]] = deque()
        self._end_s = -math.inf

    @property
    def is_waiting(self) -> bool:
        """Whether a pulse or a report has yet to meet the other."""
        return bool(self._pulses or self._reports)

    def advance(
        self, edges: Sequence[Edge], reports: Sequence[Outcome], now_s: float
    ) -> Iterator[tuple[Outcome, Span]]:
        """Yield what is settled, now that the meter has got to `now_s`."""
        known = [*self._last, *edges]
        self._last = known[-1:]
        self._pulses += pulses(known)
        for report in reports:
            seen = by_clock(report, self._clock)
            self._reports.append((report, seen, min(seen.end_s, now_s) - LOG_TIMEOUT_S))
            self.is_silent = False
        for outcome, span in self._settled(now_s):
            late_s = max(self._end_s - span.start_s, 0.0)  # Transactions never overlap.
            start_s = span.start_s + late_s
            end_s = span.end_s if span.alignment == "marker" else span.end_s + late_s
            self._end_s = max(end_s, start_s)
            yield outcome, replace(span, start_s=start_s, end_s=self._end_s)

    def _settled(self, now_s: float) -> Iterator[tuple[Outcome, Span]]:
        while self._reports:
            report, seen, oldest_s = self._reports[0]
            slack_s = 0 if report.duration_s is None else _NEAR_S
            latest_s = seen.end_s + seen.uncertainty_s + slack_s
            recent = [span for span in self._pulses if oldest_s <= span.end_s <= latest_s]
            if found := _fitting(report, recent):
                yield from self._unreported(found[0].start_s)
                pulse = self._pulses.popleft()
                yield report, replace(pulse, start_s=pulse.start_s - report.lead_s)
            elif now_s > seen.end_s + (_NEAR_S if self.has_marker else 0):
                yield from self._unreported(seen.start_s)
                yield report, seen
            else:
                return
            self._reports.popleft()
        yield from self._unreported(now_s - LOG_TIMEOUT_S)

    def _unreported(self, before_s: float) -> Iterator[tuple[Outcome, Span]]:
        while self._pulses and self._pulses[0].end_s <= before_s:
            pulse = self._pulses.popleft()
            if pulse.end_s - pulse.start_s >= _GLITCH_S:
                yield Outcome(0.0, 0.0, error=UNREPORTED), pulse
