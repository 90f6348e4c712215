"""Reads the rows of a table: a block at a time where they are clean, else cell by cell."""

import warnings
from collections.abc import Iterable, Iterator

import numpy as np

from cipherwatt.model.errors import InputError
from cipherwatt.model.units import CURRENT_UNITS, TIME_UNITS, VOLTAGE_UNITS
from cipherwatt.storage.importing import cells
from cipherwatt.storage.importing.facts import Block, Floats, Traits
from cipherwatt.storage.importing.layout import Layout, is_comment, split

_UNITS = {"time": TIME_UNITS, "current": CURRENT_UNITS, "voltage": VOLTAGE_UNITS}
_SLOW_PIECE = 2000
_MOST_ODD_ROWS = 20


class TableReader:
    """A row without a value is passed over and counted. A wrong value is an error."""

    def __init__(self, layout: Layout, traits: Traits) -> None:
        self._layout, self._traits = layout, traits
        self._stamps = cells.Stamps(layout.without_hours)
        self._empty: list[int] = []
        self._odd: list[int] = []
        self._voltage_v = np.nan

    def blocks(self, pieces: Iterable[tuple[list[str], bool, float]]) -> Iterator[Block]:
        """Take the file's lines from its first."""
        number, before = 1, ""
        for lines, unended, done in pieces:
            skip = max(self._layout.first_row - number + 1, 0)
            if unended and self._is_cut(lines[-1], lines[-2] if len(lines) > 1 else before):
                self._traits.warnings.append("The last line is cut short, and was left out.")
                lines = lines[:-1]
            for values, numbers in self._parse(lines[skip:], number + skip):
                yield Block(dict(zip(self._layout.columns, values.T, strict=True)), numbers, done)
            number, before = number + len(lines), lines[-1] if lines else before
        for rows, what in ((self._empty, "no current"), (self._odd, "text in place of numbers")):
            if rows:
                self._traits.warnings.append(
                    f"Rows with {what} were left out, from row {rows[0]} on."
                )

    def _is_cut(self, line: str, before: str) -> bool:
        """A file may simply lack its last line end. A cut shows in a missing or shorter cell."""
        layout = self._layout
        row, whole = split(line, layout.separator), split(before, layout.separator)
        if not any(row) or len(row) != len(whole):
            return any(row) and len(row) < len(whole)
        if len(row) - 1 not in layout.columns.values():
            return False
        last, usual = row[-1], whole[-1]
        if not cells.is_value(last) or ("e" in usual.lower()) != ("e" in last.lower()):
            return True
        return layout.fixed_width and len(last.partition(layout.decimal)[2]) < len(
            usual.partition(layout.decimal)[2]
        )

    def _parse(self, lines: list[str], number: int) -> Iterator[tuple[Floats, np.ndarray]]:
        if not lines:
            return
        if (values := self._at_once(lines)) is not None:
            yield values, np.arange(number, number + len(lines))
        elif len(lines) > _SLOW_PIECE:
            for start in range(0, len(lines), _SLOW_PIECE):
                yield from self._parse(lines[start : start + _SLOW_PIECE], number + start)
        else:
            found = [
                (at, row) for at, line in enumerate(lines, number) if (row := self._row(line, at))
            ]
            if found:
                yield np.array([row for _, row in found]), np.array([at for at, _ in found])

    def _at_once(self, lines: list[str]) -> Floats | None:
        layout = self._layout
        text = "\n".join(lines)
        ragged = layout.separator != " " and text.count(layout.separator) != (
            layout.width - 1
        ) * len(lines)
        if (
            layout.stamps
            or ragged
            or (layout.decimal == "," and ("." in text or layout.separator == ","))
        ):
            return None
        try:
            with warnings.catch_warnings(action="error"):
                values = np.loadtxt(
                    text.replace(",", ".").split("\n") if layout.decimal == "," else lines,
                    delimiter=layout.separator.strip(" ") or None,
                    usecols=list(layout.columns.values()),
                    comments=None,
                    quotechar='"',
                    ndmin=2,
                )
        except (ValueError, UserWarning):
            return None
        return values * list(layout.scales.values()) if len(values) == len(lines) else None

    def _row(self, line: str, number: int) -> list[float] | None:
        layout = self._layout
        row = [] if is_comment(line) else split(line, layout.separator)
        if not any(row) or row == layout.header:
            return None
        if any(row[max(layout.width, len(layout.header)) :]) and cells.is_value(row[0]):
            raise InputError(f"Row {number} has more cells than the others. Correct or delete it.")
        given = {
            role: row[index] if index < len(row) else "" for role, index in layout.columns.items()
        }
        first = next(cell for cell in row if cell)
        # Such as a total, a footer, or a message from a board that has restarted.
        lead = given.get("time", first)
        if not cells.is_value(lead) and not lead[:1].isdigit():
            self._odd.append(number)
            if len(self._odd) > _MOST_ODD_ROWS:
                raise InputError(
                    f"Row {self._odd[0]} and many others hold no numbers. Delete them."
                )
            return None
        if given.get("voltage"):
            self._voltage_v = self._value("voltage", given["voltage"], number)
        if not given["current"]:
            self._empty = self._empty or [number]
            return None if "time" in given else [np.nan] * len(given)
        return [
            self._voltage_v if role == "voltage" else self._value(role, cell, number)
            for role, cell in given.items()
        ]

    def _value(self, role: str, cell: str, number: int) -> float:
        try:
            if role == "time" and self._layout.stamps:
                return self._stamps.seconds(cell)
            value, unit = cells.number(cell, self._layout.decimal)
            known = _UNITS.get(role, {})
            if unit and role == "current" and unit in VOLTAGE_UNITS and self._layout.shunt_ohm:
                return value * VOLTAGE_UNITS[unit] / self._layout.shunt_ohm
            return value * (known[unit] if unit else self._layout.scales[role])
        except (ValueError, KeyError, OverflowError):
            if role == "marker" and cell in ("X", "-", ""):
                return 0.0
            raise InputError(
                f"Row {number} has {cell[:40]!r} as its {role}. Correct or delete it."
            ) from None
