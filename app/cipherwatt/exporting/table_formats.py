"""Tables as CSV, Markdown, LaTeX and for the clipboard. Users' text stays text in each."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence

from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.summary_rows import summary_rows
from cipherwatt.analysis.table import RowT, Table
from cipherwatt.exporting.paper_table import paper_table
from cipherwatt.exporting.summary_table import summary_table

_FORMULA_STARTS = tuple("=+-@\t\r\n＝＋－＠")


def as_csv(rows: Sequence[Mapping[str, object]], delimiter: str = ",") -> str:
    """Write rows under their keys. No text in them becomes a formula in a spreadsheet."""

    def as_text(value: object) -> object:
        is_formula = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
        return f"'{value}" if is_formula else value

    text = io.StringIO()
    # Quoting all text keeps a semicolon inside it from starting a cell in some locales.
    table = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    table.writerow(map(as_text, rows[0]))
    table.writerows(map(as_text, row.values()) for row in rows)
    return text.getvalue()


def as_markdown(table: Table[RowT]) -> str:
    """Render a table as GitHub's Markdown."""

    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|~&$!#:@]", r"\\\g<0>", " ".join(text.split()))

    rows = [list(map(escaped, row)) for row in table.texts()]
    caption = escaped(" ".join(table.notes))
    rows.insert(1, ["---" if column.align == "left" else "---:" for column in table.columns])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{caption}\n"


SUMMARIES: dict[str, Callable[[Sequence[RunResult]], str]] = {
    ".csv": lambda results: as_csv(summary_rows(results)),
    ".tsv": lambda results: as_csv(summary_rows(results), "\t"),
    ".md": lambda results: as_markdown(summary_table(results)),
    ".tex": paper_table,
}
"""The summary table, by a file's suffix. The clipboard takes ".tsv"."""
