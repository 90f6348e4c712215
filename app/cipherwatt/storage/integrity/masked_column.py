"""Tables of samples in which some stretches read as a gap, whatever the file holds there."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cipherwatt.model.job import Job
from cipherwatt.model.samples import Flag, Samples
from cipherwatt.storage.format.schema import BLOCK, SAMPLE_TABLES, Table
from cipherwatt.storage.integrity.damage_scan import PIECE, Damage, are_plausible
from cipherwatt.storage.reading.column import Column
from cipherwatt.storage.reading.session_file import Damaged, SessionFile

_Mask = tuple[int, int, float, float]
"""The first row and the end of a stretch, the value of its first row, and the step to the next."""


class _MaskedColumn(Column):
    def __init__(
        self, file: SessionFile, group: str, table: Table, stored: int, masks: Sequence[_Mask]
    ) -> None:
        super().__init__(file, group, table, stored)
        self._masks = masks

    def read_into(self, rows: NDArray[Any], first: int, last: int) -> None:
        row = first
        for low, high, value, step in self._masks:
            if low < last and row < high:
                start, stop = max(low, row), min(high, last)
                super().read_into(rows[row - first : start - first], row, start)
                steps = np.arange(start - low, stop - low)
                rows[start - first : stop - first] = value + step * steps
                row = stop
        super().read_into(rows[row - first :], row, last)


def masked(
    file: SessionFile, group: str, tables: Sequence[Table], count: int, found: Damage, job: Job
) -> list[Column]:
    """Return the tables with a gap for each changed stretch. Intact times are kept."""
    times = Column(file, group, SAMPLE_TABLES[0], count)
    stretches = found.stretches(count)
    ramps = []
    for low, high in stretches:
        job.check()
        are_wrong = found.times[low // BLOCK : -(-high // BLOCK)].any()
        if are_wrong or not _times_rise(times, low, high, job):
            ramps.append((low, high, *_time_ramp(times, low, high)))
    fills = (np.nan, np.nan, float(Flag.GAP | Flag.CHANGED), 0.0)
    masks = [ramps, *([(low, high, fill, 0.0) for low, high in stretches] for fill in fills)]
    return [
        _MaskedColumn(file, group, table, count, own)
        for table, own in zip(tables, masks, strict=False)
    ]


def _times_rise(times: Column, low: int, high: int, job: Job) -> bool:
    size, end = PIECE * BLOCK, min(high + 1, len(times))
    try:
        for row in range(max(low - 1, 0), end, size):
            job.check()
            if not are_plausible(Samples.of(times.read(row, min(row + size + 1, end)))):
                return False
    except Damaged:
        return False
    return True


def _time_ramp(times: Column, low: int, high: int) -> tuple[float, float]:
    """Return a first time and a step, at the usual rate, that fit between the intact neighbours."""
    step_s = 1e-3
    for first, last in ((low, min(low + BLOCK, high)), (max(low - BLOCK, 0), low)):
        with contextlib.suppress(Damaged), np.errstate(all="ignore"):
            steps = np.diff(times.read(first, last))
            if len(steps := steps[(steps > 0) & (steps < 1e6)]):
                step_s = float(np.median(steps))
    before_s = float(times.read(low - 1, low)[0]) if low else None
    after_s = float(times.read(high, high + 1)[0]) if high < len(times) else None
    if before_s is None:
        return (0.0 if after_s is None else after_s - (high - low) * step_s), step_s
    if after_s is not None:
        step_s = min(step_s, (after_s - before_s) / (high - low + 1))
    return before_s + step_s, step_s
