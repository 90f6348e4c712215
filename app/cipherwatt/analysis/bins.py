"""Turns samples into the bins of a plot."""

import numpy as np
from numpy.typing import NDArray

from cipherwatt.model.digital import Seen
from cipherwatt.model.samples import Envelope, Quantity, Samples


def values_of(samples: Samples, quantity: Quantity) -> NDArray[np.float32]:
    """Return one quantity, NaN in a gap."""
    if quantity == "current_a":
        return samples.current_a
    if quantity == "power_w":
        return samples.current_a * samples.voltage_v
    return np.where(np.isnan(samples.current_a), np.float32("nan"), samples.voltage_v)


def seen_between(
    edges_s: NDArray[np.float64], times_s: NDArray[np.float64], end_s: float, seen: Seen
) -> Seen:
    """Join the rows that overlap each bin. They start at `times_s`, and last until `end_s`."""
    nothing = np.zeros(1, np.uint16)
    starts_s = np.append(times_s, end_s)
    rows = np.concatenate([nothing, seen, nothing])
    firsts, lasts = starts_s.searchsorted(edges_s, "right"), starts_s.searchsorted(edges_s[1:])
    return np.asarray(np.bitwise_or.reduceat(rows, firsts)[:-1] | rows[lasts])


def rebin(fine: Envelope, bins: int) -> Envelope:
    """Join neighbours into about `bins` bins. A gap as long as a bin keeps a bin of its own."""
    times = fine.time_s
    if len(times) <= bins:
        return fine
    width_s = (times[-1] - times[0]) / max(bins, 1)
    rows = times.searchsorted(times[0] + width_s * np.arange(max(bins, 1)), "right") - 1
    if len(lost := np.flatnonzero(np.isnan(fine.low[:-1]))):
        lost = lost[times[lost + 1] - times[lost] >= width_s]
        rows = np.sort(np.concatenate([rows, lost, lost + 1]))
    rows = rows[np.concatenate([[True], rows[1:] != rows[:-1]])]
    return Envelope(
        times[rows], np.fmin.reduceat(fine.low, rows), np.fmax.reduceat(fine.high, rows)
    )
