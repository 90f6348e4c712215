"""A table's columns of logic levels: which they are, and the states that their cells give."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cipherwatt.importing import cells
from cipherwatt.importing.contents import Column, Floats
from cipherwatt.model.digital import BOTH, HIGH, LOW, UNKNOWN, States

MARKER_LEVELS = np.array([np.nan, 0.0, 1.0, 0.0])
"""By an input's state. With both levels in a sample, the marker counts as low."""
_LETTERS = {"": UNKNOWN, "-": UNKNOWN, "0": LOW, "1": HIGH, "X": BOTH}
_OTHER = 255
_BY_BYTE = np.array([_LETTERS.get(chr(byte), _OTHER) for byte in range(256)], np.uint8)
_PACKED, _PACKED_COUNT = "d0-d7", 8
_INPUT = re.compile(r"(.* )?(d|dio|gpi|gpio)[ _]?\d+", re.I)


class Place(NamedTuple):
    """Where an input is in a row."""

    cell: int
    letter: int | None = None
    """Which of the cell's letters, if it has one for each of eight inputs."""


def find_inputs(columns: Sequence[Column]) -> dict[Column, Place]:
    """Return the digital inputs. Those that share a cell are new columns, after all others."""
    found = {column: Place(column.number - 1) for column in columns if _is_input(column)}
    packed = [column for column in columns if column.name.lower() == _PACKED and column.first_cells]
    if found or not packed:
        return found
    return {
        Column(len(columns) + 1 + n, f"D{n}", "logic", "text"): Place(packed[0].number - 1, n)
        for n in range(_PACKED_COUNT)
    }


def _is_input(column: Column) -> bool:
    if column.unit:
        return column.unit in ("logic", "binary")
    given = set(column.first_cells)
    return bool(_INPUT.fullmatch(column.name) and given and given <= _LETTERS.keys())


def states_of(values: Floats) -> States:
    """Return the states that numbers stand for."""
    return ((values <= 0.5) * LOW + (values > 0.5) * HIGH).astype(np.uint8)


def state_in(row: Sequence[str], place: Place, decimal: str) -> int:
    """Return an input's state in a row of tidy cells, or raise `ValueError`."""
    cell = row[place.cell]
    if cell and place.letter is not None:  # A spreadsheet drops the leading zeros.
        cell = cell.zfill(_PACKED_COUNT)[place.letter]
    if cell in _LETTERS:
        return _LETTERS[cell]
    return int(states_of(np.array(cells.number(cell, decimal)[0])))


def states_in_bytes(
    data: NDArray[np.uint8], ends: NDArray[np.intp], widths: NDArray[np.intp], letter: int | None
) -> States | None:
    """As `state_in`, for the cells that end at these places. None if any is not just letters."""
    size, back = (1, 1) if letter is None else (_PACKED_COUNT, _PACKED_COUNT - letter)
    if widths.max() > size:
        return None
    states = _BY_BYTE.take(data.take(ends - back, mode="clip"))
    if widths.min() < back:
        states[widths < back] = LOW
        states[widths == 0] = UNKNOWN
    return None if states.max() == _OTHER else states
