"""Finds which of a run's samples are not those that were recorded."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cipherwatt.analysis import sample_summaries
from cipherwatt.model.job import Job
from cipherwatt.model.samples import Samples
from cipherwatt.storage.format.schema import BLOCK, FAN_OUT, LEAF
from cipherwatt.storage.integrity.checksums import CheckedColumn
from cipherwatt.storage.reading.column import Column
from cipherwatt.storage.reading.session_file import Damaged
from cipherwatt.storage.reading.trace import StoredTrace

PIECE = 16
"""The number of blocks that are checked together."""
_LARGEST = 1e12
_Wrong = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Damage:
    """For each block of samples, whether it has changed, and whether its times are known to."""

    blocks: _Wrong
    times: _Wrong
    summaries: bool

    def __bool__(self) -> bool:
        return self.summaries or bool(self.blocks.any())

    def stretches(self, count: int) -> list[tuple[int, int]]:
        """Return the first row and the end of each changed range, in a trace of `count` samples."""
        edges = np.flatnonzero(np.diff(self.blocks, prepend=False, append=False))
        return [(low, min(high, count)) for low, high in (edges * BLOCK).reshape(-1, 2).tolist()]


def find_damage(trace: StoredTrace, job: Job, max_pieces: int | None = None) -> Damage:
    """Check a trace's tables: completely, or `max_pieces` pieces spread evenly over each."""
    columns, samples, levels = trace.columns, trace.sample_columns, trace.levels
    with np.errstate(all="ignore"):
        if isinstance(columns[0], CheckedColumn):
            found = [
                _scan(column, column.changed, job, max_pieces)
                for column in columns
                if isinstance(column, CheckedColumn)
            ]
            blocks = np.logical_or.reduce(found[: len(samples)])
            return Damage(blocks, found[0], any(level.any() for level in found[len(samples) :]))
        blocks = _scan(samples[0], partial(_summary_mismatch, samples, levels), job, max_pieces)
        above = (
            _scan(upper, partial(_level_mismatch, lower, upper), job, max_pieces).any()
            for lower, upper in itertools.pairwise(levels)
        )
        return Damage(blocks, np.zeros_like(blocks), any(above))


def are_plausible(samples: Samples) -> bool:
    """Whether the times never fall, and every number is one that a meter could give."""
    times, values = samples.time_s, (samples.current_a, samples.voltage_v)
    return bool((np.abs(times) < _LARGEST).all() and (np.diff(times) >= 0).all()) and not any(
        (np.abs(column) >= _LARGEST).any() for column in values
    )


def _scan(
    column: Column, check: Callable[[int, int], _Wrong], job: Job, max_pieces: int | None
) -> _Wrong:
    wrong = np.zeros(-(-len(column) // column.table.block_rows), bool)
    starts = np.arange(0, len(wrong), PIECE)
    if max_pieces is not None and len(starts) > max_pieces:
        starts = starts[np.linspace(0, len(starts) - 1, max_pieces).astype(int)]
    for low in starts.tolist():
        job.check()
        try:
            wrong[low : low + PIECE] = check(low, min(low + PIECE, len(wrong)))
        except Damaged:
            wrong[low : low + PIECE] = True
    return wrong


def _summary_mismatch(
    columns: Sequence[Column], levels: Sequence[Column], low: int, high: int
) -> _Wrong:
    """Format 1 has no checksums. Its last samples have no summary, and go with the one before."""
    count = len(columns[0])
    first, last = max(low * BLOCK - LEAF, 0), min(high * BLOCK + 1, count)
    samples = Samples(*(column.read(first, last) for column in columns))
    whole = (last - first - 1) // LEAF
    leaves = np.zeros(whole + 1, bool)
    if whole:
        held_s = np.diff(samples.time_s[: whole * LEAF + 1])
        rows = sample_summaries.summarise(samples[: whole * LEAF], held_s, LEAF)
        leaves[:-1] = _differ(rows, levels[0].read(first // LEAF, first // LEAF + whole))
    if high * BLOCK >= count:
        leaves[-1] = leaves[-2:].any() or not are_plausible(samples[whole * LEAF :])
    return _in_blocks(leaves[1:] if low else leaves, BLOCK // LEAF)[: high - low]


def _level_mismatch(lower: Column, upper: Column, low: int, high: int) -> _Wrong:
    size = upper.table.block_rows
    first, last = low * size, min(high * size, len(upper))
    rows = sample_summaries.combine(lower.read(first * FAN_OUT, last * FAN_OUT), FAN_OUT)
    return _in_blocks(_differ(rows, upper.read(first, last)), size)


def _differ(rows: NDArray[Any], stored: NDArray[Any]) -> _Wrong:
    """Another processor may add in another order."""
    return np.asarray(~np.isclose(rows, stored, 1e-9, 1e-15, equal_nan=True).all(axis=1))


def _in_blocks(wrong: _Wrong, size: int) -> _Wrong:
    return np.logical_or.reduceat(wrong, np.arange(0, len(wrong), size))
