"""What passes between a format's reader and the rest of the importer.

A reader lists its columns. `roles` chooses among them, in the same way for every format, and the
reader then yields blocks of the chosen ones.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from cipherwatt.importing.instruments import Instrument

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Column:
    """A table's column, a serial log's label, or a binary file's signal."""

    number: int
    """Counted from 1."""
    name: str
    unit: str = ""
    """As the file states it, in the spelling of `unit_key`."""
    kind: Literal["number", "stamp", "date", "text", "empty"] = "number"
    aliases: tuple[str, ...] = ()
    has_own_units: bool = False
    """Whether each reading comes with its unit."""
    first_cells: tuple[str, ...] = ()
    rate_hz: float = 0.0
    """Where each signal has its own."""
    source: int = 0
    """Its instrument, in a file of several."""

    @property
    def label(self) -> str:
        """Its number and its name."""
        return f"{self.number} '{self.name}'" if self.name else str(self.number)

    @property
    def first_numbers(self) -> list[float]:
        """Those of its first cells that are plain numbers. A comma is taken for a decimal mark."""
        numbers = []
        for cell in self.first_cells:
            with suppress(ValueError):
                numbers.append(float(cell.replace(",", ".")))
        return list(filter(math.isfinite, numbers))


@dataclass(frozen=True)
class Contents:
    """What a file states about itself."""

    instrument: Instrument
    columns: Sequence[Column]
    rate_hz: float = 0.0
    clock: Column | None = None
    """The time, where the format defines which column that is."""
    inputs: Sequence[Column] = ()
    """The columns that are digital inputs."""


@dataclass(frozen=True)
class ColumnUse:
    """A column, and the factors that make SI values of it."""

    column: Column
    scale: float = 1.0
    """For a reading without a unit."""
    scales: dict[str, float] = field(default_factory=dict)
    """By the unit that a reading may come with."""


@dataclass
class ReadPlan:
    """How a file is to be read."""

    instrument: Instrument
    uses: dict[str, ColumnUse] = field(default_factory=dict)
    """By role: "current", "time", "fraction", "voltage", "marker" and an instrument's extras."""
    inputs: dict[str, Column] = field(default_factory=dict)
    """The digital inputs, each under a role of its own."""
    quantity: Literal["current", "power", "energy"] = "current"
    """What the role "current" holds. Energy is a running total."""
    rate_hz: float = 0.0
    """For a plan without a time."""
    ticks_per_sample: float = 0.0
    """For a time in whole ticks."""
    date: Column | None = None
    without_hours: bool = False
    """Whether a stamp such as 12:30 is minutes and seconds."""
    voltage_v: float = 0.0
    min_gap_s: float = 0.0

    @property
    def marker_role(self) -> str:
        """The role of the digital input that is also the marker, if one is."""
        marker = self.uses["marker"].column if "marker" in self.uses else None
        return next((role for role, column in self.inputs.items() if column is marker), "")

    @property
    def is_clock(self) -> bool:
        """Whether the times are times of day, which a computer adds as the lines reach it."""
        return "time" in self.uses and self.uses["time"].column.kind == "stamp"


@dataclass
class Block:
    """Rows in SI units, by role. A marker that is NaN keeps its level.

    A digital input has the states of `model.digital`.
    """

    columns: dict[str, NDArray[Any]]
    lines: NDArray[np.int64]
    """Each row's number in the file."""
    done: float
    """The fraction of the file read so far."""

    def __getitem__(self, rows: slice) -> "Block":
        columns = {role: values[rows] for role, values in self.columns.items()}
        return Block(columns, self.lines[rows], self.done)

    def having(self, role: str, values: Floats) -> "Block":
        """Return the block with other values in one role."""
        return Block(self.columns | {role: values}, self.lines, self.done)

    @classmethod
    def join(cls, blocks: Sequence["Block"]) -> "Block":
        """Put blocks end to end."""
        if len(blocks) == 1:
            return blocks[0]
        columns = {
            role: np.concatenate([block.columns[role] for block in blocks])
            for role in blocks[0].columns
        }
        return cls(columns, np.concatenate([block.lines for block in blocks]), blocks[-1].done)


class Reader(Protocol):
    """One format."""

    contents: Contents

    def blocks(self, plan: ReadPlan) -> Iterator[Block]:
        """Return the planned columns. The reader adds its questions before it returns."""
