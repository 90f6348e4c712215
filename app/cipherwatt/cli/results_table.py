"""The tables of runs that the commands print."""

import itertools
from collections.abc import Sequence

from cipherwatt.analysis import run_columns as columns
from cipherwatt.analysis.fit import fit_section, footprint, size_note
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.short_names import shared_text
from cipherwatt.analysis.table import RowT, Table
from cipherwatt.cli.terminal import print_table, printable
from cipherwatt.model.job import Job
from cipherwatt.model.run import Run


def shown_runs(runs: Sequence[Run], job: Job) -> list[Run]:
    """Return the runs that are not hidden, and say which are."""
    if hidden := sorted(run.id for run in runs if run.info.hidden):
        ids = f"{'id' if len(hidden) == 1 else 'ids'} {_id_ranges(hidden)}"
        job.warn(f"Hidden runs are left out: {len(hidden)} of {len(runs)} ({ids}).")
    return [run for run in runs if not run.info.hidden]


def _id_ranges(ids: Sequence[int]) -> str:
    """Write rising ids as "5-12, 14"."""
    parts = []
    for _, group in itertools.groupby(enumerate(ids), lambda pair: pair[1] - pair[0]):
        first, *others = (run_id for _, run_id in group)
        parts.append(f"{first}-{others[-1]}" if others else str(first))
    return ", ".join(parts)


def print_with_notes(table: Table[RowT]) -> None:
    """Render a table on standard output."""
    print_table(table.texts())
    for note in filter(None, table.notes):
        print(printable(note))


def print_results(results: Sequence[RunResult], metrics: Sequence[str] = ()) -> None:
    """Print whether builds fit, recordings, figures with any further `metrics`, and warnings."""
    if fit := fit_section(results):
        print(*map(printable, (fit.title, *fit.findings)), "", sep="\n")
        print_with_notes(fit.table)
        print()
        # The answer covers these, and each would add an empty row and a long warning.
        unfit = {one for one in results if (own := footprint(one)) and own.is_out_of_memory}
        results = [result for result in results if result not in unfit] or results
    marked, warnings = columns.marked_rows(columns.shown_rows(results))
    recordings = columns.recordings_table(marked)
    transacted = [
        result for result in results if result.run.transactions or not result.is_recording
    ]
    if recordings.rows:
        print_with_notes(recordings)
    if recordings.rows and transacted:
        print("\nPer transaction:")
    if transacted or not recordings.rows:
        wanted = set(transacted)
        rows = [row for row in marked if row.result in wanted]
        print_with_notes(_transaction_table(transacted, rows, metrics))
    for text in warnings:
        print(printable(text))


def _transaction_table(
    results: Sequence[RunResult], rows: Sequence[columns.RunRow], metrics: Sequence[str]
) -> Table[columns.RunRow]:
    if any("charge_c" in result.stats and not result.energy_j for result in results):
        metrics = ["charge_c", *metrics]
    runs = [result.run for result in results]
    shown = [
        columns.RUN_ID, columns.SETUP, *columns.unnamed_columns(runs), columns.SOURCE,
        columns.COUNT, columns.TIME, columns.ENERGY,
        columns.UNCERTAINTY, columns.CURRENT, *columns.first_if_higher(results),
    ]  # fmt: skip
    added = (name for name in dict.fromkeys(metrics) if name not in columns.USUAL_METRICS)
    shown += map(columns.metric_column, added)
    notes = columns.run_notes(results) if results else []
    # What all runs share takes no column, which keeps the table narrow.
    metered = [row for row in rows if row.result and row.result.samples]
    shown += columns.if_varying(columns.VOLTAGE, metered)
    if len(rates := {columns.SAMPLE_RATE.cell(row).text for row in metered}) > 1:
        shown.append(columns.SAMPLE_RATE)
    elif rates:
        notes.insert(1, f"The meter's sample rate is {rates.pop()}.")
    return Table(shown, rows, [shared_text(runs), *notes, size_note(results, metrics)])
