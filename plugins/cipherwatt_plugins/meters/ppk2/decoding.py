"""Turns the PPK2's words into samples and edges, a stretch at a time."""

import numpy as np
from numpy.typing import NDArray

from cipherwatt.plugin import Flag, Reading, Samples
from cipherwatt_plugins.meters.marker import Levels
from cipherwatt_plugins.meters.ppk2 import protocol
from cipherwatt_plugins.meters.ppk2.protocol import RATE_HZ, Calibration, Floats
from cipherwatt_plugins.meters.ppk2.stream import Stretch

FULL_SCALE_A = 1.0
_LOST = "Samples were lost on the PPK2's USB link. Connect it without a hub."
_SPIKE_SAMPLES, _INVALID_SAMPLES, _TOP = 3, 2, protocol.RANGES - 1
_TAPS = 512
"""After this many samples, a sample's weight in the slower average is below 10^-13."""
_FAST, _SLOW = (weight * (1 - weight) ** np.arange(_TAPS) for weight in (0.18, 0.06))


class SpikeFilter:
    """Replaces the three samples after a change of range by a running average, as Nordic does.

    The top range takes the slower average, and its first two samples enter neither.
    """

    def __init__(self, current_a: float, first_range: int) -> None:
        self._past = np.full(_TAPS, current_a)
        self._ranges = np.full(_SPIKE_SAMPLES, first_range, np.intp)

    def __call__(self, current_a: Floats, ranges: NDArray[np.intp]) -> Floats:
        """Return the filtered currents."""
        known = np.concatenate([self._ranges, ranges])
        self._ranges = known[-_SPIKE_SAMPLES:]
        changed = known[1:] != known[:-1]
        invalid = changed[_INVALID_SAMPLES:] | changed[1:-1]
        spiked, top = invalid | changed[:-_INVALID_SAMPLES], ranges == _TOP
        enters = ~(invalid & top)
        series = np.concatenate([self._past, current_a[enters]])
        self._past = series[-_TAPS:]
        if not spiked.any():
            return current_a
        newest = np.cumsum(enters)
        fast, slow = (np.convolve(series, taps, "valid")[newest] for taps in (_FAST, _SLOW))
        return np.where(spiked, np.where(top, slow, fast), current_a)


class Decoder:
    """`marker` is the number of a logic input."""

    def __init__(self, calibration: Calibration, supply_v: float, marker: int | None) -> None:
        self._calibration, self._supply_v, self._marker = calibration, supply_v, marker
        self._levels = Levels()
        self._filter: SpikeFilter | None = None
        self._end = 0

    def decode(self, stretches: list[Stretch]) -> Reading:
        """Return what the stretches hold, with a gap wherever one does not follow the last."""
        parts = []
        for stretch in stretches:
            if self._filter is not None and stretch.first != self._end:
                gap = Samples.of([self._end / RATE_HZ], np.nan, self._supply_v, Flag.GAP)
                parts.append(Reading(gap, (), (_LOST,)))
                self._filter = None
            self._end = stretch.end
            parts.append(Reading(self._samples(stretch)))
            if self._marker is not None:
                levels = stretch.words & 1 << protocol.LOGIC + self._marker != 0
                parts.append(self._levels.feed(stretch.first / RATE_HZ, 1 / RATE_HZ, levels))
        return Reading.join(parts)

    def _samples(self, stretch: Stretch) -> Samples:
        ranges = (stretch.words >> protocol.RANGE & 7).astype(np.intp)
        adc = (stretch.words & protocol.ADC_MASK).astype(np.float64)
        current_a = self._calibration.amperes(ranges, adc, self._supply_v)
        self._filter = self._filter or SpikeFilter(current_a[0], ranges[0])
        current_a = self._filter(current_a, ranges)
        time_s = np.arange(stretch.first, stretch.end) / RATE_HZ
        flags = (current_a >= FULL_SCALE_A) * int(Flag.CLIPPED)
        return Samples.of(time_s, current_a, self._supply_v, flags, stretch.words >> protocol.LOGIC)
