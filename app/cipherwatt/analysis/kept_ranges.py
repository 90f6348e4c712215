"""The figures of the ranges that a user keeps in a run."""

from dataclasses import dataclass

from cipherwatt.analysis.readings import at_voltage, current_text, mean_voltage_v
from cipherwatt.analysis.table import Cell, Column, Table
from cipherwatt.model.errors import CipherWattError
from cipherwatt.model.events import Range
from cipherwatt.model.run import Run
from cipherwatt.model.samples import Flag, RangeStats
from cipherwatt.model.units import si

MOST_RANGES = 50
"""Of one run."""
LONGEST_NAME = 100


@dataclass(frozen=True)
class Measured:
    """A kept range and its figures."""

    range: Range
    duration_s: float
    stats: RangeStats


def ranges_of(run: Run) -> list[Range]:
    """Return a run's ranges, without any that another program has made impossible."""
    return [kept for kept in run.info.ranges if 0 <= kept.start_s < kept.end_s < 1e12][:MOST_RANGES]


def stats_between(run: Run, start_s: float, end_s: float) -> RangeStats:
    """Return the figures of a stretch, or none if its samples cannot be read."""
    try:
        return run.trace.stats(start_s, end_s)
    except CipherWattError:  # The plot and the run's warnings give the reason.
        return RangeStats()


def faults(stats: RangeStats) -> list[str]:
    """Name what makes the figures of a stretch too low."""
    words = {Flag.GAP: "samples lost", Flag.CLIPPED: "meter range exceeded"}
    words[Flag.PAUSE] = "includes a pause in the recording"
    return [text for flag, text in words.items() if stats.flags & flag]


def measured_ranges(run: Run) -> list[Measured]:
    """Return each kept range with its figures."""
    return [
        Measured(kept, kept.end_s - kept.start_s, stats_between(run, kept.start_s, kept.end_s))
        for kept in ranges_of(run)
    ]


def range_rows(run: Run) -> list[dict[str, object]]:
    """Return the kept ranges as plain data in SI units, for JSON and spreadsheets."""
    return [
        {
            "name": row.range.name,
            "start_s": row.range.start_s,
            "end_s": row.range.end_s,
            "duration_s": row.duration_s,
            "mean_current_a": row.stats.mean_current_a,
            "peak_current_a": row.stats.max_current_a,
            "charge_c": row.stats.charge_c,
            "energy_j": row.stats.energy_j,
            "voltage_v": mean_voltage_v(row.stats),
            "samples_lost": bool(row.stats.flags & Flag.GAP),
            "paused": bool(row.stats.flags & Flag.PAUSE),
            "clipped": bool(row.stats.flags & Flag.CLIPPED),
            "simulated": run.info.origin == "simulated",
        }
        for row in measured_ranges(run)
    ]


def range_table(run: Run) -> Table[Measured]:
    """Return the kept ranges for a reader. The table has no rows if there are none."""
    rows, meter = measured_ranges(run), run.info.meter

    def name(row: Measured) -> Cell:
        return Cell(row.range.name[:LONGEST_NAME], tone="warning" if faults(row.stats) else "text")

    def current(row: Measured, current_a: float | None) -> str:
        return current_text(current_a, meter, row.stats.flags)

    columns: list[Column[Measured]] = [
        Column("Range", name, align="left"),
        Column("Start", lambda row: si(row.range.start_s, "s", 4)),
        Column("Duration", lambda row: si(row.duration_s, "s")),
        Column("Mean", lambda row: current(row, row.stats.mean_current_a), "The mean current."),
        Column("Peak", lambda row: current(row, row.stats.max_current_a), "The highest current."),
        Column("Charge", lambda row: si(row.stats.charge_c, "C")),
        Column("Energy", lambda row: si(row.stats.energy_j, "J")),
    ]
    notes = ["These figures are simulated."] if run.info.origin == "simulated" else []
    if voltage := at_voltage(mean_voltage_v(row.stats) for row in rows):
        notes.append(f"Energy is{voltage}.")
    notes += [
        f"{name(row).text}: {', '.join(found)}." for row in rows if (found := faults(row.stats))
    ]
    return Table(columns, rows, notes)
