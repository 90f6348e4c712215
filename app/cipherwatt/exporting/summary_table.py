"""The short table of runs that Markdown and LaTeX show."""

from collections.abc import Callable, Sequence

from cipherwatt.analysis import run_columns as columns
from cipherwatt.analysis.comparison import in_order, planned
from cipherwatt.analysis.labels import coupled_settings
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.setting_table import SettingTable
from cipherwatt.analysis.table import Column, Table


def summary_table(results: Sequence[RunResult]) -> Table[columns.RunRow]:
    """Choose the columns for a paper, and leave out those that say the same for all runs."""
    results = in_order(results)
    runs = [result.run for result in results]
    if len(planned(results)) < len(results):  # A product's further runs refer to their setups.
        rows, shown = columns.shown_rows(results), [columns.SETUP, *columns.unnamed_columns(runs)]
    else:
        rows = columns.rows_of(results)
        shown = _settings(rows)
    shown += columns.if_varying(columns.SOURCE, rows)
    if any(result.is_recording for result in results):
        shown += columns.RECORDING
    shown += [columns.SECURITY, columns.TIME]
    if any(result.energy_j for result in results):
        shown.append(columns.ENERGY)
    shown += [columns.UNCERTAINTY, *columns.first_if_higher(results)]
    with_energy = (row for row in rows if row.result and row.result.energy_j)
    shown += columns.if_varying(columns.VOLTAGE, with_energy)
    others = (name for name in columns.other_metrics(results) if not METRICS[name].detail)
    shown += map(columns.metric_column, others)
    if any(map(marks := note_marks(results), rows)):
        shown.append(Column("Notes", marks))
    return Table(shown, rows, [*columns.run_notes(results), *setup_notes(results)])


def setup_notes(results: Sequence[RunResult]) -> list[str]:
    """Return what the columns of settings do not say about how the runs were set up."""
    coupled = coupled_settings([result.run for result in results])
    numbers = _numbers(results).items()
    notes = (f"Note {number}: {text}" if number else text for text, number in numbers)
    return [*notes, *(f"With {text}." for text in coupled)]


def note_marks(results: Sequence[RunResult]) -> Callable[[columns.RunRow], str]:
    """Return what gives a row's numbers in `setup_notes`, such as "1, 2"."""
    numbers = _numbers(results)
    return lambda row: ", ".join(str(n) for n in map(numbers.get, row.run.info.board_notes) if n)


def _numbers(results: Sequence[RunResult]) -> dict[str, int | None]:
    return columns.note_numbers([result.run.info.board_notes for result in results])


def _settings(rows: Sequence[columns.RunRow]) -> list[columns.RunColumn]:
    settings = SettingTable.of(row.run for row in rows)
    shown = [columns.setting_column(name, settings) for name in settings.swept()]
    combinations = {tuple(column.cell(row).text for column in shown) for row in rows}
    if not shown or len(combinations) < len(rows) or any(row.run.info.name for row in rows):
        shown.insert(0, columns.SETUP)
    return shown
