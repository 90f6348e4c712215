"""The short table of runs that Markdown and LaTeX show."""

from collections.abc import Sequence

from cipherwatt.analysis import run_columns as columns
from cipherwatt.analysis.comparison import in_order
from cipherwatt.analysis.labels import coupled_settings
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.setting_table import SettingTable
from cipherwatt.analysis.table import Table


def summary_table(results: Sequence[RunResult]) -> Table[columns.RunRow]:
    """Choose the columns for a paper, and leave out those that say the same for all runs."""
    results = in_order(results)
    runs, rows = [result.run for result in results], columns.rows_of(results)
    settings = SettingTable.of(runs)
    shown = [columns.setting_column(name, settings) for name in settings.swept()]
    combinations = {tuple(column.cell(row).text for column in shown) for row in rows}
    if not shown or len(combinations) < len(rows) or any(run.info.name for run in runs):
        shown.insert(0, columns.SETUP)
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
    return Table(shown, rows, [*columns.run_notes(results), *setup_notes(results)])


def setup_notes(results: Sequence[RunResult]) -> list[str]:
    """Return what the columns of settings do not say about how the runs were set up."""
    coupled = coupled_settings([result.run for result in results])
    return [*columns.board_notes(results), *(f"With {text}." for text in coupled)]
