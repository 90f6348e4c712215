"""One model of a table, which the window, the terminal, HTML, Markdown and LaTeX all render.

All text in it is plain text. Each renderer escapes it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeVar

from cipherwatt.model.units import MISSING

Tone = Literal["text", "muted", "disabled", "accent", "good", "warning", "danger"]
Align = Literal["left", "right"]
RowT = TypeVar("RowT")


class Cell(NamedTuple):
    """`key` is for sorting and filtering, and is None where the row has no value."""

    text: str = MISSING
    key: float | str | None = None
    tone: Tone = "text"
    help: str = ""


@dataclass(frozen=True)
class Column(Generic[RowT]):
    """`value` gives a row's cell, or only its text."""

    title: str
    value: Callable[[RowT], Cell | str]
    help: str = ""
    align: Align = "right"
    groups: bool = False
    """Rows often share a value, so the window offers to group by it."""
    unit: str = ""
    """That of the cells' keys, for an output that writes it once, in the heading."""

    def cell(self, row: RowT) -> Cell:
        """Return the cell of one row."""
        value = self.value(row)
        return Cell(value) if isinstance(value, str) else value


@dataclass(frozen=True)
class Table(Generic[RowT]):
    """`notes` are sentences that go below the table."""

    columns: Sequence[Column[RowT]]
    rows: Sequence[RowT]
    notes: Sequence[str] = ()

    def texts(self) -> list[list[str]]:
        """Return the titles, followed by the text of each row."""
        body = ([column.cell(row).text for column in self.columns] for row in self.rows)
        return [[column.title for column in self.columns], *body]
