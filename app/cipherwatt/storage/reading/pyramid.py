"""Levels of summaries, in which each row stands for `FAN_OUT` rows of the level below."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cipherwatt.storage.format.schema import FAN_OUT, LEAF, Table
from cipherwatt.storage.reading.column import Column

SPANS = (1, *(LEAF * FAN_OUT**level for level in range(15)))
"""How many samples a row of each level covers. Level 0 is the samples themselves."""


def _level_lengths(samples: int) -> list[int]:
    """Return the rows of each level from 1. A row needs the sample after it, to know its end."""
    return [(samples - 1) // size for size in SPANS[1:] if size < samples]


class Pyramid:
    """The summaries of `count` samples. `column` opens a table, given the rows that it has."""

    def __init__(
        self,
        column: Callable[[Table, int], Column],
        count: int,
        table: Callable[[int], Table],
        combine: Callable[[NDArray[Any], int], NDArray[Any]],
    ) -> None:
        self._column, self._table, self._combine = column, table, combine
        lengths = enumerate(_level_lengths(count), 1)
        self.levels = [column(table(level), length) for level, length in lengths]

    def completed(self, leaves: NDArray[Any], count: int) -> list[NDArray[Any]]:
        """Return each level's new rows, given those of level 1 at `count` samples."""
        added = [leaves]
        for level in range(len(_level_lengths(count)) - 1):
            if not len(rows := added[level]):
                break
            have = len(self.levels[level]) if level < len(self.levels) else 0
            whole = (have % FAN_OUT + len(rows)) // FAN_OUT * FAN_OUT
            if whole and have % FAN_OUT:
                rows = np.concatenate([self.levels[level].read(have - have % FAN_OUT, have), rows])
            added.append(self._combine(rows[:whole], FAN_OUT) if whole else rows[:0])
        return added

    def append(self, added: list[NDArray[Any]]) -> None:
        """Add what `completed` returned."""
        for level, rows in enumerate(filter(len, added), 1):
            if level > len(self.levels):
                self.levels.append(self._column(self._table(level), 0))
            self.levels[level - 1].append(rows)
