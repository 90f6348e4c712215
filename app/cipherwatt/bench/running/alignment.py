"""Puts a transaction on the meter's clock: by its marker pulse, or else by the host's clock."""

import itertools
import statistics
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cipherwatt.bench.interfaces.meter import Edge
from cipherwatt.bench.interfaces.outcome import Outcome
from cipherwatt.model.attachments import Detail
from cipherwatt.model.events import Alignment, Transaction
from cipherwatt.model.messages import Messages

EDGE_UNCERTAINTY_S = 1e-4
"""How late a bridge may timestamp an edge: one interrupt held up by another."""
LINK_DELAY_S = 2e-3
"""The least delay of a USB serial link. Arrival times cannot reveal it."""
_MOST_DRIFT = 0.02
_Point = tuple[float, float]


@dataclass(frozen=True)
class Span:
    """Where a transaction lies, and how that is known."""

    start_s: float
    end_s: float
    alignment: Alignment
    uncertainty_s: float


class ClockMap:
    """Maps host time to meter time, from when the meter's readings arrive.

    A reading can only be late, so the true relation is the line under all arrivals that lies
    nearest to them (Moon, Skelly and Towsley, INFOCOM 1999): an edge of their lower hull.
    """

    def __init__(self) -> None:
        self._points: deque[_Point] = deque(maxlen=1000)

    def add(self, host_s: float, meter_s: float) -> None:
        """Note that the sample taken at `meter_s` had arrived by `host_s`."""
        self._points.append((host_s, host_s - meter_s))

    def to_meter(self, host_s: float) -> tuple[float, float]:
        """Return the meter's time at a moment of the host's, and its uncertainty."""
        points = list(self._points)
        drift = _drift(points)
        offsets = [offset + drift * (host_s - at_s) for at_s, offset in points]
        least = min(offsets)
        return host_s - least, statistics.median(offsets) - least + LINK_DELAY_S


def _drift(points: Sequence[_Point]) -> float:
    hull: list[_Point] = []
    for point in points:
        if hull and point[0] <= hull[-1][0]:
            continue
        while len(hull) > 1 and _slope(hull[-2], hull[-1]) >= _slope(hull[-2], point):
            hull.pop()
        hull.append(point)
    middle = statistics.fmean(at_s for at_s, _ in points)
    slopes = (_slope(left, right) for left, right in itertools.pairwise(hull) if right[0] >= middle)
    return min(max(next(slopes, 0.0), -_MOST_DRIFT), _MOST_DRIFT)


def _slope(first: _Point, second: _Point) -> float:
    return (second[1] - first[1]) / (second[0] - first[0])


def pulses(edges: Sequence[Edge]) -> list[Span]:
    """Return the spans in which the marker pin was high."""
    return [
        Span(rise.time_s, fall.time_s, "marker", EDGE_UNCERTAINTY_S)
        for rise, fall in itertools.pairwise(edges)
        if rise.high and not fall.high and not fall.lost
    ]


def by_marker(outcome: Outcome, edges: Sequence[Edge]) -> Span | None:
    """Return the transaction's pulse; None if there is none of its length, as on a loose wire."""
    found = [replace(span, start_s=span.start_s - outcome.lead_s) for span in pulses(edges)]
    expected_s = outcome.duration_s
    if not found:
        return None
    if expected_s is None:
        return replace(found[0], end_s=found[-1].end_s)
    best = min(found, key=lambda span: abs(span.end_s - span.start_s - expected_s))
    fits = abs(best.end_s - best.start_s - expected_s) <= 0.05 * expected_s + 0.005
    return best if fits or outcome.error else None


def by_clock(outcome: Outcome, clock: ClockMap) -> Span:
    """Centre the board's own duration in the time that the host waited for it."""
    start_s, uncertainty_s = clock.to_meter(outcome.host_start_s)
    end_s, _ = clock.to_meter(outcome.host_end_s)
    if outcome.duration_s is None:
        return Span(start_s, end_s, "host clock", uncertainty_s)
    slack_s = (end_s - start_s - outcome.duration_s) / 2
    return Span(start_s + slack_s, end_s - slack_s, "host clock", uncertainty_s + abs(slack_s))


def _scale(outcome: Outcome, length_s: float) -> float:
    return length_s / outcome.duration_s if outcome.duration_s else 1.0


def placed_details(outcome: Outcome, length_s: float) -> list[Detail]:
    """Return a transaction's details, with its messages stretched as `place` does its phases."""
    scale = _scale(outcome, length_s)
    return [
        detail.moved(scale, 0.0, length_s) if isinstance(detail, Messages) else detail
        for detail in outcome.details
    ]


def place(outcome: Outcome, span: Span, shift_s: float, warmup: bool) -> Transaction:
    """Move a span onto a run's timeline, and stretch the board's phases to fit it."""
    start_s, length_s = span.start_s + shift_s, span.end_s - span.start_s
    scale = _scale(outcome, length_s)

    def on_timeline(time_s: float) -> float:
        return start_s + min(time_s * scale, length_s)

    phases = tuple(
        replace(phase, start_s=on_timeline(phase.start_s), end_s=on_timeline(phase.end_s))
        for phase in outcome.phases
    )
    return Transaction(
        start_s=start_s,
        end_s=start_s + length_s,
        error=outcome.error,
        warmup=warmup,
        phases=phases,
        counters=outcome.counters,
        alignment=span.alignment,
        uncertainty_s=span.uncertainty_s,
    )
