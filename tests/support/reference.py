"""A trace that computes everything directly from its samples, to check the stored one against."""

import numpy as np

from cipherwatt.analysis.bins import rebin, values_of
from cipherwatt.model.samples import Envelope, Flag, RangeStats


class ArrayTrace:
    def __init__(self, samples):
        self.samples, times = samples, samples.time_s
        self.ends = np.append(times[1:], 2 * times[-1] - times[-2]) if len(times) > 1 else times
        self.start_s, self.end_s = (times[0], self.ends[-1]) if len(times) else (0.0, 0.0)

    def __len__(self):
        return len(self.samples)

    def _rows(self, start_s, end_s):
        first = self.ends.searchsorted(start_s, "right")
        return slice(first, self.samples.time_s.searchsorted(end_s) if end_s > start_s else first)

    def read(self, start_s=-np.inf, end_s=np.inf):
        return self.samples[self._rows(start_s, end_s)]

    def blocks(self, start_s=-np.inf, end_s=np.inf):
        if len(found := self.read(start_s, end_s)):
            yield found

    def envelope(self, start_s, end_s, bins, quantity="current_a"):
        found = self.read(start_s, end_s)
        return rebin(Envelope(found.time_s, *[values_of(found, quantity)] * 2), bins)

    def gaps(self, start_s, end_s, bins):
        found = self.read(start_s, end_s)
        return found.time_s[np.isnan(found.current_a) & (found.flags & Flag.PAUSE.value == 0)]

    def digital(self, start_s, end_s, bins):
        edges_s, seen = np.linspace(start_s, end_s, bins + 1), []
        for part in map(self.read, edges_s[:-1], edges_s[1:]):
            levels = part.columns(with_digital=True)[-1][~np.isnan(part.current_a)]
            seen.append(
                int(np.bitwise_or.reduce(levels)) + 256 * int(np.bitwise_or.reduce(~levels))
            )
        return np.array(seen, np.uint16)

    def stats(self, start_s=-np.inf, end_s=np.inf):
        found = self.read(start_s, end_s)
        held = self.ends[self._rows(start_s, end_s)].clip(None, end_s) - found.time_s.clip(start_s)
        known = ~np.isnan(found.current_a)
        flags = int(np.bitwise_or.reduce(found.flags, initial=0))
        if (~known & (found.flags & Flag.PAUSE == 0)).any():
            flags |= Flag.GAP
        current, voltage, held = found.current_a[known], found.voltage_v[known], held[known]
        if not held.sum() > 0:
            return RangeStats(samples=len(current), flags=flags)
        figures = [held.sum(), (current * held).sum(), (current * held * voltage).sum()]
        figures += [current.min(), current.max(), np.fmin.reduce(voltage), np.fmax.reduce(voltage)]
        return RangeStats(
            len(current), *(None if np.isnan(x) else float(x) for x in figures), flags
        )
