"""Reads the rows of a table: a block at a time where they are clean, else cell by cell."""

import operator
import re
from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np

from cipherwatt.importing import cells
from cipherwatt.importing.choosing import matches
from cipherwatt.importing.clean_rows import read_clean
from cipherwatt.importing.contents import Block, Column, Contents, ReadPlan
from cipherwatt.importing.csv_columns import find_columns
from cipherwatt.importing.decimals import DecimalMark
from cipherwatt.importing.facts import Facts, LogError
from cipherwatt.importing.headings import unit_of
from cipherwatt.importing.instruments import is_named, stated_rate_hz
from cipherwatt.importing.layout import find_layout, is_comment, joined, split
from cipherwatt.importing.logic import MARKER_LEVELS, find_inputs, state_in
from cipherwatt.importing.text import TextFile
from cipherwatt.model.digital import UNKNOWN
from cipherwatt.model.units import CURRENT_UNITS

_SLOW_PIECE = 2000
_MAX_TEXT_ROWS = 20
_MAX_SENSORS = 1000
_CHANNEL = re.compile(r"(ch|chan|channel|sensor|device|rail|kanal)[ _]?(id|name|no\.?)?", re.I)


def _interleaved(columns: list[Column]) -> tuple[str, str] | None:
    """If channels take turns from row to row, return the headings of their names and values."""
    for column in columns:
        names = column.first_cells
        turns = sum(map(operator.ne, names, names[1:]))
        if _CHANNEL.fullmatch(column.name) and 2 * len(set(names)) <= len(names) <= 2 * turns:
            currents = [other for other in columns if other.unit in CURRENT_UNITS]
            value = re.escape(currents[0].name) if len(currents) == 1 else "curr.*|value|reading"
            return re.escape(column.name), value
    return None


def _names_whole_column(text: str, columns: list[Column]) -> bool:
    """A channel's name comes before a column's number, since channels are often numbered."""
    channels = (column for column in columns if _CHANNEL.fullmatch(column.name))
    is_channel = any(text in column.first_cells for column in channels)
    return bool(text and not is_channel and matches(text, columns))


class TableReader:
    """A row without a value is skipped with a warning. A wrong value is an error."""

    def __init__(self, file: TextFile, head: list[str], facts: Facts) -> None:
        self._file, self._facts = file, facts
        layout = self._layout = find_layout(
            head, file.path.name, may_have_pairs=facts.stated("decimal") != "point"
        )
        columns, self._unit_places = find_columns(layout)
        self._width = len(columns)
        numeric = (column for column in columns if column.kind in ("number", "stamp"))
        self._lead = next((column.number - 1 for column in numeric), 0)
        self._series: tuple[int, int] | None = None
        """The places of the sensor's name and of its value, if the rows are of several sensors."""
        self._may_be_one = not layout.instrument.series
        """Whether rows that name several channels may all be of one device, as a radio's are."""
        is_named_whole = _names_whole_column(str(facts.stated("column")).strip(), columns)
        if self._may_be_one and not is_named_whole and (series := _interleaved(columns)):
            instrument = msgspec.structs.replace(layout.instrument, series=series)
            layout = self._layout = replace(layout, instrument=instrument)
        if layout.instrument.series:
            columns = self._with_sensors(columns, *layout.instrument.series)
        rate_hz = stated_rate_hz(layout.title, layout.instrument)
        self._input_places = find_inputs(columns)
        inputs = list(self._input_places)
        columns += [column for column in inputs if column not in columns]
        self.contents = Contents(layout.instrument, columns, rate_hz, inputs=inputs)
        self._empty_rows: list[int] = []
        self._text_rows: list[int] = []

    def _with_sensors(self, columns: list[Column], names: str, values: str) -> list[Column]:
        """Where the rows are of several sensors, each sensor is offered as a column."""
        places = [
            column.number - 1
            for pattern in (names, values)
            for column in columns
            if is_named(column.name, pattern)
        ]
        if len(places) != 2:
            cause = "The rows are from several sensors, and the column of their values is unclear."
            raise LogError(cause, "Export one sensor.")
        name_place, value_place = places
        sensors: dict[str, None] = {}
        for piece in self._file.pieces():
            for line in piece.text.split("\n"):
                row = split(line, self._layout.separator)
                if len(row) > max(places) and any(map(cells.is_known, row)):
                    sensors[row[name_place]] = None
            if len(sensors) > _MAX_SENSORS:
                raise LogError(f"The file has over {_MAX_SENSORS:,} sensors.", "Export fewer.")
        if len(sensors) < 2:
            columns[value_place] = replace(columns[value_place], aliases=tuple(sensors))
            return columns
        self._series = name_place, value_place
        unit = columns[value_place].unit
        if not self._may_be_one:
            columns[value_place] = replace(columns[value_place], kind="text")
        numbered = enumerate(sensors, len(columns) + 1)
        return [*columns, *(Column(number, name, unit) for number, name in numbered)]

    def blocks(self, plan: ReadPlan) -> Iterator[Block]:
        """Determine the decimal mark, and return the planned columns."""
        layout, self._plan = self._layout, plan
        self._places = {role: use.column.number - 1 for role, use in plan.uses.items()}
        self._inputs = {role: self._input_places[column] for role, column in plan.inputs.items()}
        self._marker_role = plan.marker_role
        if self._marker_role:
            del self._places["marker"]
        if self._series:
            self._places["current"] = self._series[1]
        used = self._places.values() if "current" in plan.uses else range(self._width)
        self._decimal = DecimalMark(self._file, layout, used, self._facts)
        self._stamps = cells.Stamps(plan.without_hours)
        self._own_units = {
            role: self._unit_places[place]
            for role, place in self._places.items()
            if place in self._unit_places
        }
        self._may_be_clean = not (plan.is_clock or self._own_units or self._series)
        return self._read()

    def _read(self) -> Iterator[Block]:
        layout, number, before = self._layout, 1, ""
        for text, unended, done in self._file.pieces():
            if layout.pairs:
                text = "\n".join(joined(line, layout.pairs) for line in text.split("\n"))
            whole, _, last = text.rpartition("\n")
            if unended and self._is_cut(last, whole.rpartition("\n")[2] or before):
                self._facts.warnings.append("The last line is cut short, and was left out.")
                text = whole
            if (skip := layout.first_row + 1 - number) > 0:
                parts = text.split("\n", skip)
                text, number = "".join(parts[skip:]), number + min(skip, len(parts))
            blocks, count = self._parse(text, number, done) if text else ([], 0)
            if blocks:
                block = Block.join(blocks)
                if "fraction" in block.columns:
                    block.columns["time"] += block.columns.pop("fraction")
                if self._marker_role:
                    states = block.columns[self._marker_role].astype(np.uint8)
                    block.columns["marker"] = MARKER_LEVELS[states]
                yield block
            number, before = number + count, last
        skipped = {"no current": self._empty_rows, "text in place of numbers": self._text_rows}
        for what, rows in skipped.items():
            if rows:
                warning = f"Rows with {what} were left out, from row {rows[0]} on."
                self._facts.warnings.append(warning)

    def _is_cut(self, line: str, before: str) -> bool:
        """A file may just have no final line end. A cut shows in a missing or shorter cell."""
        layout, mark = self._layout, self._decimal.mark
        row, whole = split(line, layout.separator), split(before, layout.separator)
        if not any(row) or len(row) != len(whole):
            return any(row) and (len(row) < len(whole) or bool(layout.pairs))
        if len(row) - 1 in self._own_units.values():
            return not unit_of(row[-1], alone=True)
        if any(place.cell == len(row) - 1 and place.letter for place in self._inputs.values()):
            return len(row[-1]) < min(len(early[-1]) for early in layout.rows[:-1] or [whole])
        if len(row) - 1 not in self._places.values():
            return False
        last, usual = row[-1], whole[-1]
        if not cells.is_value(last) or ("e" in usual.lower()) != ("e" in last.lower()):
            return True
        decimals = {len(early[-1].partition(mark)[2]) for early in layout.rows[:-1]}
        return len(decimals) == 1 and len(last.partition(mark)[2]) < len(usual.partition(mark)[2])

    def _parse(self, text: str, number: int, done: float) -> tuple[list[Block], int]:
        """Return the rows of lines that begin with this number, and how many lines they were."""
        if self._may_be_clean and (
            clean := read_clean(text, self._layout, self._places, self._inputs, self._decimal.mark)
        ):
            uses = self._plan.uses
            columns = clean | {role: clean[role] * uses[role].scale for role in self._places}
            numbers = np.arange(number, number + len(columns["current"]))
            return [Block(columns, numbers, done)], len(numbers)
        lines, blocks = text.split("\n"), []
        if len(lines) > _SLOW_PIECE:
            for start in range(0, len(lines), _SLOW_PIECE):
                part = "\n".join(lines[start : start + _SLOW_PIECE])
                blocks += self._parse(part, number + start, done)[0]
        elif found := {
            at: row for at, line in enumerate(lines, number) if (row := self._row(line, at))
        }:
            roles = (*self._places, *self._inputs)
            columns = dict(zip(roles, np.array(list(found.values())).T, strict=True))
            blocks = [Block(columns, np.array(list(found)), done)]
        return blocks, len(lines)

    def _row(self, line: str, number: int) -> list[float] | None:
        layout, plan = self._layout, self._plan
        row = [] if is_comment(line) else split(line, layout.separator)
        if not row or not cells.is_value(row[0]):
            self._check_rate(line, number)
        if not any(row) or (row[: len(layout.header)] == layout.header and layout.header):
            return None
        row += [""] * (self._width - len(row))
        if self._series and row[self._series[0]] != plan.uses["current"].column.name:
            return None
        if any(row[self._width :]) and cells.is_value(row[self._lead]):
            raise LogError(f"Row {number} has more cells than the others.", "Correct or delete it.")
        given = {role: row[place] for role, place in self._places.items()}
        # Such as a total, a footer, or a message from a board that has restarted.
        lead = given.get("time", row[self._lead] or next(filter(None, row)))
        is_readable = cells.is_known if "time" in given else cells.is_value
        if not is_readable(lead) and (number == layout.first_row + 1 or not lead[:1].isdigit()):
            self._skip_row(row, number)
            return None
        if not given["current"]:
            if not is_readable(lead) and any(separator in lead for separator in ",;\t|"):
                raise LogError(f"Row {number} has another separator.", "Split the file there.")
            self._empty_rows = self._empty_rows or [number]
            return (
                None if "time" in given else [np.nan] * len(given) + [UNKNOWN] * len(self._inputs)
            )
        if plan.date:
            given["time"] = f"{row[plan.date.number - 1]} {given['time']}".strip()
        for role, place in self._own_units.items():
            if cells.is_known(given[role]):
                given[role] += " " + (unit_of(row[place], alone=True) or row[place] or "?")
        values = [self._value(role, cell, number) for role, cell in given.items()]
        return values + [self._state(role, row, number) for role in self._inputs]

    def _state(self, role: str, row: list[str], number: int) -> int:
        """Only the marker decides a result, so another input's wrong cell stops no import."""
        try:
            return state_in(row, place := self._inputs[role], self._decimal.mark)
        except ValueError:
            if role != self._marker_role:
                return UNKNOWN
            cause = f"Row {number} has {row[place.cell][:40]!r} as its marker."
            raise LogError(cause, "Correct or delete it.") from None

    def _check_rate(self, line: str, number: int) -> None:
        """A log that was started again may state another rate further down."""
        if "time" not in self._plan.uses and not self._facts.stated("rate_hz"):
            title = "\t".join(split(line, self._layout.separator))
            if stated_rate_hz(title, self._layout.instrument) not in (0, self._plan.rate_hz):
                raise LogError(f"Row {number} states another sample rate.", "Split the file there.")

    def _skip_row(self, row: list[str], number: int) -> None:
        """New headings may change what the numbers below them mean."""
        header = self._layout.header
        has_numbers = any(map(cells.is_known, row))
        is_header = not has_numbers and sum(map(bool, row)) == sum(map(bool, header))
        if is_header and any(
            unit_of(row[place]) not in ("", self._plan.uses[role].column.unit)
            or (row[place] in header and header.index(row[place]) != place)
            for role, place in self._places.items()
        ):
            raise LogError(f"Row {number} has other headings or units.", "Split the file there.")
        self._text_rows.append(number)
        if len(self._text_rows) > _MAX_TEXT_ROWS:
            cause = f"Row {self._text_rows[0]} and many others have no numbers."
            raise LogError(cause, "Delete them.")

    def _value(self, role: str, cell: str, number: int) -> float:
        use = self._plan.uses[role]
        try:
            if use.column.kind == "stamp":
                return self._stamps.seconds(cell)
            if role in ("voltage", "marker") and not cell:
                return np.nan
            self._decimal.check(cell, self._places[role])
            value, unit = cells.number(cell, self._decimal.mark)
            return value * (use.scales[unit] if unit else use.scale)
        except (ValueError, KeyError, OverflowError):
            if role == "marker" and cell == "X":  # A PPK2 saw both levels within the sample.
                return 0.0
            cause = f"Row {number} has {cell[:40]!r} as its {role}."
            raise LogError(cause, "Correct or delete it.") from None
