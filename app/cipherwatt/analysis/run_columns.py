"""The columns and notes of a table of runs. Each output chooses which of them it shows."""

import itertools
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace

from cipherwatt.analysis.comparison import labelled, leading_metric, own_baselines, short_named
from cipherwatt.analysis.contrast import contrast
from cipherwatt.analysis.labels import listed, natural_key
from cipherwatt.analysis.metrics import HEADLINES, METRICS, percent
from cipherwatt.analysis.model_error import NOT_VALIDATED
from cipherwatt.analysis.readings import at_voltage, current_text, voltage_text
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.setting_table import SettingTable, run_values
from cipherwatt.analysis.short_names import reference, unnamed_settings
from cipherwatt.analysis.table import Align, Cell, Column, Table, Tone
from cipherwatt.model.run import Run
from cipherwatt.model.samples import Flag
from cipherwatt.model.units import charge_text, si

FIRST_NOTE = "The first transaction runs with nothing cached, as after a wake-up from deep sleep."
USUAL_METRICS = ("time_s", "energy_j")
"""Every table of runs shows these."""
MARK = " *"
_QUANTUM_SAFE = {
    (True, False): "PQ key exchange",
    (False, True): "PQ authentication",
    (True, True): "fully PQ",
}


@dataclass(eq=False)
class RunRow:
    """A run, and the baseline that it is compared with. `result` is None until it is analysed."""

    run: Run
    result: RunResult | None
    label: str
    base: RunResult | None = None
    has_own_base: bool = False
    """It is a product's further run, which is not compared with the others' baseline."""


RunColumn = Column[RunRow]


def rows_of(results: Sequence[RunResult], base: RunResult | None = None) -> list[RunRow]:
    """Return a row for each run, named by what sets it apart."""
    return [RunRow(result.run, result, label, base) for result, label in labelled(results)]


def shown_rows(results: Sequence[RunResult], base: RunResult | None = None) -> list[RunRow]:
    """Return a row for each run, with its short name."""
    return [RunRow(result.run, result, name, base) for result, name in short_named(results)]


def with_own_baselines(rows: Sequence[RunRow]) -> None:
    """Compare each change of a product with the run that it was tried on."""
    own = own_baselines([row.result for row in rows if row.result])
    for row in rows:
        if row.result in own:
            row.base, row.has_own_base = own[row.result], True


def note_numbers(own: Sequence[Iterable[str]]) -> dict[str, int | None]:
    """Return each note of these rows once. One for only some rows has a number."""
    counts = Counter(text for texts in own for text in dict.fromkeys(texts))
    numbers = itertools.count(1)
    return {text: next(numbers) if count < len(own) else None for text, count in counts.items()}


def marked_rows(
    rows: Sequence[RunRow], said: Container[str] = ()
) -> tuple[list[RunRow], list[str]]:
    """Return each warning and board's note once, unless it is `said`. Numbers mark their rows."""
    warnings = [run_warnings(row.result) if row.result else [] for row in rows]
    own = [
        [text for text in dict.fromkeys([*texts, *row.run.info.board_notes]) if text not in said]
        for row, texts in zip(rows, warnings, strict=True)
    ]
    numbers, warned = note_numbers(own), set[str]().union(*warnings)
    marks = {text: f"[{number}]" for text, number in numbers.items() if number}
    marked = [
        replace(row, label=" ".join([row.label, *filter(None, map(marks.get, texts))]))
        for row, texts in zip(rows, own, strict=True)
    ]
    leads = dict.fromkeys(warned, "Warning:") | marks
    return marked, [f"{leads.get(text, '')} {text}".lstrip() for text in numbers]


def unnamed_columns(runs: Sequence[Run]) -> list[RunColumn]:
    """Return a column for each swept setting that the short names leave out."""
    if not (names := unnamed_settings(runs)):
        return []
    table = SettingTable.of(runs)
    return [setting_column(name, table) for name in names]


def result_column(
    title: str,
    value: Callable[[RunResult], Cell | str],
    help: str = "",
    align: Align = "right",
    unit: str = "",
) -> RunColumn:
    """Return a column that is empty for a run that is not analysed yet."""
    return Column(
        title, lambda row: value(row.result) if row.result else "", help, align, unit=unit
    )


def metric_column(name: str) -> RunColumn:
    """Return the column of one of `METRICS`."""
    metric = METRICS[name]

    def cell(result: RunResult) -> Cell:
        value = result.headline(name)
        return _charge(value) if metric.unit == "C" else Cell(metric.format(value), value)

    statistic = "mean" if metric.by_mean else "median"
    help = f"{metric.help} The {statistic} per transaction."
    return result_column(metric.title, cell, help, unit="Ah" if metric.unit == "C" else metric.unit)


def other_metrics(results: Sequence[RunResult]) -> list[str]:
    """Return the metrics besides time and energy that any of the runs has."""
    known = {name for result in results for name in result.stats}
    return [name for name in METRICS if name in known and name not in USUAL_METRICS]


def setting_column(name: str, table: SettingTable) -> RunColumn:
    """Return the column of a setting or a condition."""

    def cell(row: RunRow) -> Cell:
        if (value := run_values(row.run).get(name)) is None:
            return Cell(tone="muted")
        text = table.text(name, value)
        return Cell(text, natural_key(text.lower()) if isinstance(value, str | bool) else value)

    help = f"The setting {name}."
    return Column(table.heading(name), cell, help, "left", groups=True, unit=table.unit(name))


def first_column(metric: str) -> RunColumn:
    """Return the column of the first transaction."""

    def cell(result: RunResult) -> Cell:
        value = result.cold(metric)
        tone: Tone = "text" if result.first_is_higher(metric) else "muted"
        return Cell(METRICS[metric].format(value), value, tone)

    return result_column("First transaction", cell, FIRST_NOTE, unit=METRICS[metric].unit)


def first_if_higher(results: Sequence[RunResult]) -> list[RunColumn]:
    """Return the column of the first transaction, if it stands out in any run."""
    metric = leading_metric(results)
    stands_out = any(result.first_is_higher(metric) for result in results)
    return [first_column(metric)] if stands_out else []


def if_varying(column: RunColumn, rows: Iterable[RunRow]) -> list[RunColumn]:
    """Return a column unless it says the same for all of these rows."""
    return [column] if len({column.cell(row).text for row in rows}) > 1 else []


def source_cell(run: Run) -> Cell:
    """Say whether a run is measured, simulated or imported."""
    origin = run.info.origin
    if origin == "simulated":
        return Cell("SIMULATED", origin, "warning")
    return Cell(origin, origin, "muted")


def _security(row: RunRow) -> Cell:
    if (security := row.run.info.security) is None:
        return Cell(tone="muted")
    if not (bits := security.bits):
        return Cell("none", 0, "warning", "No security at all.")
    if security.deprecated:
        return Cell(f"{bits} bit, weak", bits, "warning", "Deprecated.")
    safety = security.quantum_safe_key_exchange, security.quantum_safe_authentication
    if any(safety):
        return Cell(f"{bits} bit, {_QUANTUM_SAFE[safety]}", bits, help="PQ is post-quantum.")
    return Cell(f"{bits} bit", bits)


def _count(result: RunResult) -> Cell:
    if result.failed:
        return Cell(f"{result.ok} ({result.failed} failed)", result.ok, "danger")
    return Cell(str(result.ok), result.ok)


def _uncertainty(result: RunResult) -> Cell:
    text = result.uncertainty_text(MARK)
    if estimate := result.estimate:
        width = estimate.energy.spread if estimate.energy else None
        return Cell(text, width, "warning", estimate.note)
    meter = f"The meter's own error is up to {percent(result.meter_error)}."
    return Cell(text, result.margin, "muted", meter if result.meter_error else "")


def _current(result: RunResult) -> str:
    is_clipped = any("clipping" in transaction.flags for transaction in result.counted)
    flags = Flag.CLIPPED if is_clipped else 0
    return current_text(result.transaction_current_a, result.run.info.meter, flags)


def _recording_current(result: RunResult) -> Cell:
    whole = result.recording
    text = current_text(whole.mean_current_a, result.run.info.meter, whole.flags)
    is_bound = text != si(whole.mean_current_a, "A")
    return Cell(text, None if is_bound else whole.mean_current_a)


def _charge(charge_c: float | None) -> Cell:
    """Batteries are rated, and filtered, in Ah."""
    return Cell(charge_text(charge_c), None if charge_c is None else charge_c / 3600)


def _quantity(value: float | None, unit: str) -> Cell:
    return Cell(si(value, unit), value)


def change_cell(row: RunRow, in_full: bool = False) -> Cell:
    """Compare a run with the baseline. This is slow, so the window asks only for rows in view."""
    if not (row.base and row.result):
        return Cell(tone="muted")
    if row.result is row.base:
        return Cell("baseline", 0, "muted")
    compared = contrast(row.base, row.result, leading_metric([row.base, row.result]))
    found, text = compared.difference, compared.difference.brief
    if compared.by_period:
        text += ", whole period"
    if len(compared.changes) > 1 and not row.has_own_base:  # There, the name says what differs.
        text += f"; {listed([change.title for change in compared.changes])} differ"
    help = f"{compared}\nChanged: {compared.changes_text}" if compared.changes else str(compared)
    text = str(compared) if in_full else text
    if row.has_own_base:
        text = f"from {reference(row.base.run)}: {text}"
    if not found.is_clear:
        return Cell(text, found.change, "muted", help)
    return Cell(text, found.change, "good" if (found.change or 0) < 0 else "danger", help)


RUN_ID: RunColumn = Column("Run", lambda row: str(row.run.id), align="left")
SETUP: RunColumn = Column("Setup", lambda row: row.label, align="left")
SOURCE: RunColumn = Column(
    "Data source",
    lambda row: source_cell(row.run),
    "Measured, simulated or imported.",
    "left",
    groups=True,
)
SECURITY = Column(
    "Security", _security, "The weakest of key, group and cipher.", groups=True, unit="bit"
)
COUNT = result_column("Transactions", _count, "The number of transactions that succeeded.")
TIME, ENERGY = map(metric_column, USUAL_METRICS)
UNCERTAINTY = result_column(
    "Uncertainty",
    _uncertainty,
    "Applies to the energy, or to the time if there is no meter. Simulated: the range to expect "
    "on a real board. Measured: the 95 % confidence interval, which needs ten transactions.",
)
VOLTAGE = result_column(
    "Voltage",
    lambda result: Cell(voltage_text(result.voltage_v), result.voltage_v, "muted"),
    "The supply voltage at which the energy applies.",
    unit="V",
)
CURRENT = result_column("Mean current", _current, "During the transactions.")
SAMPLE_RATE = result_column("Sample rate", lambda result: si(result.rate_hz, "Hz"), "Of the meter.")
METER_ERROR = result_column(
    "Meter error",
    lambda result: percent(result.meter_error),
    "The meter error is a worst case, and is not included in the uncertainty.",
)
CHANGE = Column(
    "Change from baseline",
    change_cell,
    "The change in energy (in time, if there is no meter), with its uncertainty in brackets. "
    "Unless a run is pinned, the baseline of a product's change is the run that it was tried on.",
    "left",
)
RECORDING = [
    result_column(title, value, "Of the whole recording.", unit=unit)
    for title, unit, value in (
        ("Duration", "s", lambda result: _quantity(result.duration_s, "s")),
        ("Overall current", "A", _recording_current),
        ("Total charge", "Ah", lambda result: _charge(result.recording.charge_c)),
        ("Total energy", "J", lambda result: _quantity(result.recording.energy_j, "J")),
    )
]


def recordings_table(rows: Sequence[RunRow]) -> Table[RunRow]:
    """Return the totals of imported logs and monitored devices. It may have no rows."""
    rows = [row for row in rows if row.result and row.result.is_recording]
    return Table([RUN_ID, SETUP, SOURCE, *RECORDING, VOLTAGE, SAMPLE_RATE], rows)


def mark_note(results: Sequence[RunResult]) -> str:
    """Explain the mark in the column of uncertainty; empty if no run has it."""
    is_marked = any(
        result.ok and result.estimate and not result.estimate.checked for result in results
    )
    return f"* {NOT_VALIDATED.capitalize()} and workload." if is_marked else ""


def statistics_note(results: Sequence[RunResult]) -> str:
    """Say which figures are means, and at which voltage the energy applies."""
    voltage = at_voltage(result.voltage_v for result in results if result.energy_j)
    return f"{HEADLINES} Energy is given{voltage}." if voltage else HEADLINES


def run_notes(results: Sequence[RunResult]) -> list[str]:
    """Return what a reader needs to know about the figures of these runs."""
    notes = [statistics_note(results)]
    if any(result.estimate for result in results):
        notes.append("SIMULATED: the uncertainty is the range to expect on a real board.")
        estimates = (result.estimate for result in results if result.ok and result.estimate)
        notes += dict.fromkeys(note for estimate in estimates for note in estimate.notes)
    if not all(result.estimate for result in results):
        notes.append("The uncertainty of a measured run is its 95 % confidence interval.")
    if first_if_higher(results):
        notes.append(FIRST_NOTE)
    return list(filter(None, (*notes, mark_note(results))))


def run_warnings(result: RunResult) -> list[str]:
    """Return why a run is incomplete, if it is, followed by its warnings."""
    info = result.run.info
    if info.status == "complete":
        return list(result.warnings)
    return [f"The run's status is {info.status}. {info.error}".strip(), *result.warnings]
