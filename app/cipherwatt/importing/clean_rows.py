"""Reads many rows of plain numbers at once. Anything else is left to the careful reader."""

import warnings
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from cipherwatt.importing.contents import Floats
from cipherwatt.importing.layout import Layout
from cipherwatt.importing.logic import Place, states_in_bytes, states_of
from cipherwatt.model.digital import States

_NUMBERS = msgspec.json.Decoder(list[float])
_LINE_END = ord("\n")


def read_clean(
    text: str, layout: Layout, places: dict[str, int], inputs: dict[str, Place], decimal: str
) -> dict[str, NDArray[Any]] | None:
    """Return the numbers and the inputs' states, by role and with a row for each line, or None."""
    if decimal == "," and ("." in text or layout.separator == ","):
        return None
    text = text.replace(",", ".") if decimal == "," else text
    try:
        cut = None if layout.separator == " " else _Cells(text, layout)
        found: dict[str, NDArray[Any]] = {**cut.states(inputs)} if cut else {}
        as_numbers = {role: place for role, place in inputs.items() if role not in found}
        if any(place.letter is not None for place in as_numbers.values()):
            return None
        used = sorted({*places.values(), *(place.cell for place in as_numbers.values())})
        values = cut.numbers(used) if cut else _between_spaces(text, layout, used)
    except (ValueError, UserWarning):
        return None
    found |= {role: values[:, used.index(place)] for role, place in places.items()}
    found |= {role: states_of(values[:, used.index(at.cell)]) for role, at in as_numbers.items()}
    return None if np.isnan(found.get("time", 0.0)).any() else found


def _between_spaces(text: str, layout: Layout, used: list[int]) -> Floats:
    values = _by_numpy(text, layout, used)
    is_space = np.frombuffer(f" {text}".encode(), np.uint8) <= ord(" ")
    if np.count_nonzero(is_space[:-1] > is_space[1:]) != len(values) * layout.width:
        raise ValueError("the rows differ in length")
    return values


class _Cells:
    """Where the cells are in the bytes of rows that are all equally long."""

    def __init__(self, text: str, layout: Layout) -> None:
        self._text, self._layout = text, layout
        self._data = data = np.frombuffer(bytearray(f"{text}\n", "utf-8"), np.uint8)
        ends = np.flatnonzero((data == ord(layout.separator)) | (data == _LINE_END))
        is_last = data[ends].reshape(-1, layout.width) == _LINE_END
        if not is_last[:, -1].all() or np.count_nonzero(is_last) != len(is_last):
            raise ValueError("the rows differ in length")
        data[ends] = ord(",")
        self._ends = ends.reshape(-1, layout.width)
        self._sizes = np.diff(ends, prepend=-1).reshape(-1, layout.width)
        """With the separator."""

    def states(self, inputs: dict[str, Place]) -> dict[str, States]:
        """Return those of the inputs that are written as single letters."""
        found = {}
        for role, (cell, letter) in inputs.items():
            if cell >= self._layout.width:
                raise ValueError("the rows are shorter than the headings")
            ends, widths = self._ends[:, cell], self._sizes[:, cell] - 1
            if (states := states_in_bytes(self._data, ends, widths, letter)) is not None:
                found[role] = states
        return found

    def numbers(self, used: list[int]) -> Floats:
        """Pick the cells out, and read them as a JSON list: that is five times as fast as numpy."""
        data, (count, width) = self._data, self._ends.shape
        if len(used) < width:
            is_used = np.tile(np.isin(np.arange(width), used), count)
            data = data[np.repeat(is_used, self._sizes.ravel())]
        try:
            numbers = _NUMBERS.decode(b"".join((b"[", data[:-1].data, b"]")))
        except ValueError:  # Such as .5, +1, nan or "2"
            return _by_numpy(self._text, self._layout, used)
        return np.fromiter(numbers, float, len(numbers)).reshape(count, len(used))


def _by_numpy(text: str, layout: Layout, used: list[int]) -> Floats:
    with warnings.catch_warnings(action="error"):
        values = np.loadtxt(
            lines := text.split("\n"),
            delimiter=layout.separator.strip(" ") or None,
            usecols=used,
            comments=None,
            quotechar='"',
            ndmin=2,
        )
    return values.reshape(len(lines), len(used))
