"""The summary for a paper: bare numbers below one unit, by run or as setting against setting."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from cipherwatt.analysis import run_columns as columns
from cipherwatt.analysis.comparison import in_order, leading_metric, planned
from cipherwatt.analysis.labels import SEPARATOR, listed, natural_key
from cipherwatt.analysis.metrics import METRICS, percent
from cipherwatt.analysis.model_error import simulated_text
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.run_columns import RunColumn, RunRow
from cipherwatt.analysis.setting_table import SettingTable, run_values
from cipherwatt.analysis.short_names import shared_text
from cipherwatt.analysis.table import Column, Table
from cipherwatt.exporting.latex import as_latex, is_too_wide
from cipherwatt.exporting.summary_table import note_marks, setup_notes, summary_table
from cipherwatt.model.errors import InputError, suggestion
from cipherwatt.model.settings import Trait, Value
from cipherwatt.model.units import MISSING, Scale

MOST_ACROSS = 8
_COUNT = replace(columns.COUNT, title="n")
_Line = dict[Value | None, RunRow]
"""The runs in one row of a table of two settings, by their value of the second."""


def paper_table(results: Sequence[RunResult], across: Sequence[str] = ()) -> str:
    """Write a LaTeX table with a row for each run, or with two settings as rows and columns."""
    own = planned(results)
    settings = SettingTable.of(result.run for result in own)
    if across:
        return _crossed(in_order(own), settings, *across)
    table = summary_table(results)
    rows, shown = table.rows, list[RunColumn]()
    for column in table.columns:
        if column is columns.UNCERTAINTY:
            shown += _uncertainties(results)
            continue
        if column is columns.TIME:
            shown.append(_COUNT)
        shown.append(_in_one_unit(column, rows))
    is_product = len(own) < len(results)
    shared = [shared_text([row.run for row in rows])] if is_product else _shared(settings)
    notes = [*shared, "n is the number of transactions.", *table.notes]
    if is_too_wide(Table(shown, rows)):  # One column of names can wrap, and many settings cannot.
        kept = (column for column in shown if column.align == "right" or column is columns.SOURCE)
        shown = [_named_in_full(settings), *kept]
    label = _label("runs", *settings.swept()[:3])
    return as_latex(Table(shown, rows, notes), _caption(results, "", _figures(results)), label)


def _named_in_full(settings: SettingTable) -> RunColumn:
    """The name that a user gave to a run need not say what sets the run apart."""
    swept = settings.swept()

    def name(row: RunRow) -> str:
        if row.run.info.name and not row.run.info.follows_up:
            return f"{row.label} ({_labels(settings, swept, row)})"
        return row.label

    return replace(columns.SETUP, value=name) if swept else columns.SETUP


def _labels(settings: SettingTable, names: Sequence[str], row: RunRow) -> str:
    own = run_values(row.run)
    return SEPARATOR.join(settings.label(name, own[name]) for name in names if name in own)


def _in_one_unit(column: RunColumn, rows: Sequence[RunRow]) -> RunColumn:
    """Move the unit from the cells to the heading."""
    if not (unit := column.unit):
        return column
    if column.groups or unit == "%":  # These take no prefix.
        return replace(column, value=lambda row: column.cell(row).text.replace(f" {unit}", "", 1))
    keys = (column.cell(row).key for row in rows)
    scale = Scale.of([key for key in keys if isinstance(key, int | float)], unit)

    def number(row: RunRow) -> str:
        cell = column.cell(row)
        return scale.number(cell.key) if isinstance(cell.key, int | float) else cell.text

    return replace(column, value=number, unit=scale.unit)


def _scale(results: Sequence[RunResult], metric: str) -> Scale:
    known = (result.headline(metric) for result in results)
    return Scale.of([value for value in known if value is not None], METRICS[metric].unit)


def _uncertainties(results: Sequence[RunResult]) -> list[RunColumn]:
    """A simulated run has a range, and a measured run a percentage, so each gets a column."""
    metric = leading_metric(results)
    scale = _scale(results, metric)

    def bounds(result: RunResult) -> str:
        if not (result.estimate and metric in result.stats):
            return MISSING
        ends = (scale.number(end, 2) for end in result.model_bounds(metric) or ())
        return ("–".join(ends) or "unknown") + ("" if result.estimate.checked else columns.MARK)

    def margin(result: RunResult) -> str:
        if result.estimate or result.margin is None:
            return MISSING
        return f"±{percent(result.margin).removesuffix(' %')}"

    shown, title = [], columns.UNCERTAINTY.title
    if any(result.estimate for result in results):
        shown.append(columns.result_column(title, bounds, unit=scale.unit))
    if not all(result.estimate for result in results):
        shown.append(columns.result_column(title, margin, unit="%"))
    return shown


def _crossed(results: Sequence[RunResult], settings: SettingTable, down: str, along: str) -> str:
    rows = columns.rows_of(results)
    values = _values_along(settings, down, along)
    others = [name for name in settings.swept([down, along]) if name not in (down, along)]
    naming = [_in_one_unit(columns.setting_column(down, settings), rows)]
    if others:
        naming.append(Column("Other settings", partial(_labels, settings, others), align="left"))
    naming += columns.if_varying(columns.SOURCE, rows)
    with_energy = [row for row in rows if row.result and row.result.energy_j]
    naming += [_in_one_unit(own, rows) for own in columns.if_varying(columns.VOLTAGE, with_energy)]
    lines: dict[tuple[tuple[str, ...], int], _Line] = {}
    seen = Counter[tuple[tuple[str, ...], Value | None]]()
    for row in rows:  # A setup that was run twice gets a second row.
        name, value = tuple(own.cell(row).text for own in naming), run_values(row.run).get(along)
        lines.setdefault((name, seen[name, value]), {})[value] = row
        seen[name, value] += 1
    order = sorted(lines, key=lambda line: (*map(natural_key, line[0]), line[1]))
    notes = [*_shared(settings), *_crossed_notes(results), *setup_notes(results)]
    layout = f" by {settings.title(down)} and {settings.title(along)}"

    def written(figures: Sequence[RunColumn], *suffix: str) -> str:
        """Return a table of these figures; empty if it is wider than the page."""
        first, *rest = (_in_one_unit(column, rows) for column in figures)
        shown, spans = [_of_line(column) for column in naming], []
        for figure in (_with_notes(first, note_marks(results)), *rest):
            spans.append((f"{figure.title} ({figure.unit})", len(values)))
            shown += [_at(figure, value, settings.text(along, value)) for value in values]
        table = Table(shown, [lines[line] for line in order], notes)
        caption, label = _caption(results, layout, figures), _label(down, "against", along, *suffix)
        return "" if is_too_wide(table) else as_latex(table, caption, label, spans)

    if whole := written(_figures(results)):
        return whole
    if with_energy and all(parts := (written([columns.ENERGY]), written([columns.TIME], "time"))):
        return "".join(parts)
    cause = f"With '{along}' as its columns, the table is wider than a page."
    raise InputError(cause, "Make it the rows, or export fewer runs.", code="too-wide")


def _figures(results: Sequence[RunResult]) -> list[RunColumn]:
    has_energy = leading_metric(results) == "energy_j"
    return [columns.ENERGY, columns.TIME] if has_energy else [columns.TIME]


def _values_along(settings: SettingTable, down: str, along: str) -> list[Value | None]:
    varied = settings.varying()
    for name in (down, along):
        if name not in varied:
            fix = suggestion(name, varied) if varied else "Export runs of several setups."
            raise InputError(f"The runs do not differ in '{name}'.", fix, code="unknown-setting")
    if down == along:
        cause = f"'{down}' cannot be both the rows and the columns."
        raise InputError(cause, "Name two different settings.", code="same-setting")
    values = dict.fromkeys(row.get(along) for row in settings.rows)
    if len(values) > MOST_ACROSS:
        cause = f"'{along}' has {len(values)} values, and only {MOST_ACROSS} fit across a page."
        raise InputError(cause, "Make it the rows, or export fewer runs.", code="too-wide")

    def place(value: Value | None) -> tuple[float, str]:
        number = value if isinstance(value, int | float) else 0
        return number, natural_key(settings.text(along, value))

    return sorted(values, key=place)


def _of_line(column: RunColumn) -> Column[_Line]:
    """Show what all runs of a row share. The heading has the unit, so no line is needed for it."""
    title = f"{column.title} ({column.unit})" if column.unit else column.title
    return Column(title, lambda line: column.cell(next(iter(line.values()))), align=column.align)


def _with_notes(column: RunColumn, marks: Callable[[RunRow], str]) -> RunColumn:
    def text(row: RunRow) -> str:
        return column.cell(row).text + (f" (note {marks(row)})" if marks(row) else "")

    return replace(column, value=text)


def _at(column: RunColumn, value: Value | None, title: str) -> Column[_Line]:
    return Column(title, lambda line: column.cell(line[value]) if value in line else MISSING)


def _crossed_notes(results: Sequence[RunResult]) -> list[str]:
    """No column has the count or the uncertainty, so the notes give them."""
    counts = [result.ok for result in results]
    count = " to ".join(map(str, sorted({min(counts), max(counts)})))
    notes = [f"Transactions per run: {count}.", columns.statistics_note(results)]
    if failed := sum(result.failed for result in results):
        notes.append(f"Failed transactions, which are left out: {failed}.")
    metric = leading_metric(results)
    if estimates := [result.estimate for result in results if result.estimate]:
        notes.append(f"SIMULATED{simulated_text(estimates, metric)}.")
    margins = [result.margin for result in results if result.ok and not result.estimate]
    if margins and None not in margins:
        widest, title = percent(max(filter(None, margins), default=0)), METRICS[metric].title
        notes.append(f"Measured {title.lower()} is within ±{widest}, at 95 % confidence.")
    return notes


def _shared(settings: SettingTable) -> list[str]:
    shared = settings.shared().items()
    words = [
        settings.text(name, value) for name, value in shared if settings.has(name, Trait.IN_NAME)
    ]
    return [f"All runs: {listed(words)}."] if words else []


def _caption(results: Sequence[RunResult], layout: str, shown: Sequence[RunColumn]) -> str:
    figures = listed([column.title for column in shown]).capitalize()
    simulated = [result.run.info.origin == "simulated" for result in results]
    mark = " (simulated)" if all(simulated) else " (partly simulated)" if any(simulated) else ""
    subject = f"{figures} per transaction" if any(result.ok for result in results) else "Recordings"
    return subject + layout + mark


def _label(*words: str) -> str:
    return "tab:" + re.sub(r"[^a-zA-Z0-9]+", "-", " ".join(words))
