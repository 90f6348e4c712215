"""Lowers a Joulescope's rate to the chosen one, and finds the marker's edges.

The vendor's own filter (downsample.c) would delay a JS220's current against its marker, by 11 ms
at 1 kS/s, and would spread a pulse beyond its edges. A plain mean does neither.
"""

import numpy as np

from cipherwatt.plugin import Flag, LevelPacker, Reading, Samples
from cipherwatt_plugins.meters.joulescope.streams import Stretch
from cipherwatt_plugins.meters.marker import Levels

_CURRENT, _VOLTAGE, _INPUTS = range(3)
"""The rows of a stretch. Each digital input has one, from the last of these on."""
_EDGES_PER_SAMPLE = 4
"""More edges than this are taken for noise, which must not multiply the rate."""
_LOST = "Samples were lost on the Joulescope's USB link. Connect it without a hub."


class Averager:
    """The boundary between samples that is nearest to a marker edge moves to that edge.

    Other edges near it add boundaries. So no sample mixes the current of a pulse with the current
    around it. `marker` is the marker's place among the digital inputs.
    """

    def __init__(self, full_rate_hz: int, rate_hz: int, marker: int | None) -> None:
        self._full_rate_hz, self._factor = full_rate_hz, full_rate_hz // rate_hz
        self._marker_row = None if marker is None else _INPUTS + marker
        self._levels, self._packer = Levels(), LevelPacker()
        self._rest: Stretch | None = None
        self._origin = self._next_cut = 0

    def feed(self, stretch: Stretch) -> Reading:
        """Return the samples that are now complete, after a gap if the stretch does not follow."""
        rest, gap = self._rest, Reading(Samples.of())
        if rest is not None and rest.end == stretch.first:
            return self._average(Stretch(rest.first, np.hstack([rest.values, stretch.values])))
        # A JS110 starts with missing samples (js110_sample_processor.c).
        if not len(known := np.flatnonzero(np.isfinite(stretch.values[_CURRENT]))):
            return gap
        first = stretch.first + int(known[0])
        if rest is None:
            self._origin = first
        else:
            lost_s = (rest.first - self._origin) / self._full_rate_hz
            gap = Reading(Samples.of([lost_s], np.nan, np.nan, Flag.GAP), (), (_LOST,))
        self._next_cut = first + self._factor
        rest = Stretch(first, stretch.between(first, stretch.end))
        return Reading.join([gap, self._average(rest)])

    def _average(self, stretch: Stretch) -> Reading:
        first, values = stretch
        half, marker = self._factor // 2, self._marker_row
        cuts = np.arange(self._next_cut, stretch.end - half, self._factor)
        self._next_cut += len(cuts) * self._factor
        if marker is not None and len(cuts):
            if (missing := np.isnan(values[_CURRENT])).any():  # A JS110's inputs then read low.
                last_known = np.maximum.accumulate(np.arange(len(missing)) * ~missing)
                values[marker] = values[marker, last_known]
            edges = first + 1 + np.flatnonzero(np.diff(values[marker]))
            nearest = (edges - cuts[0] + half) // self._factor
            is_here = (nearest >= 0) & (nearest < len(cuts))
            edges, nearest = edges[is_here], nearest[is_here]
            cuts[nearest] = edges
            cuts = np.union1d(cuts, edges[np.bincount(nearest)[nearest] <= _EDGES_PER_SAMPLE])
        bounds = np.insert(cuts, 0, first)
        end = int(bounds[-1])
        self._rest = Stretch(end, stretch.between(end, stretch.end))
        if not len(cuts):
            return Reading(Samples.of())
        done = stretch.between(first, end)
        sums = np.add.reduceat(done[:_INPUTS], bounds[:-1] - first, axis=1, dtype=np.float64)
        current_a, voltage_v = sums / np.diff(bounds)
        lost = ~np.isfinite(current_a + voltage_v)
        times_s = (bounds[:-1] - self._origin) / self._full_rate_hz
        current_a[lost] = np.nan
        states = done[_INPUTS:].astype(np.uint8) + 1  # Low is 1 and high 2, so both are 3.
        digital = self._packer.pack(
            np.bitwise_or.reduceat(states, bounds[:-1] - first, 1), len(cuts)
        )
        parts = [Reading(Samples.of(times_s, current_a, voltage_v, lost * int(Flag.GAP), digital))]
        if marker is not None:
            start_s, period_s = float(times_s[0]), 1 / self._full_rate_hz
            parts.append(self._levels.feed(start_s, period_s, done[marker] != 0))
        return Reading.join(parts)
