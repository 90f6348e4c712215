"""The parts of a report that look inside runs: messages, modules, builds and kept ranges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from cipherwatt.analysis.fit import footprint, run_verdict
from cipherwatt.analysis.footprint import CONFIGURATION, footprint_table
from cipherwatt.analysis.function_table import function_table
from cipherwatt.analysis.functions import breakdown
from cipherwatt.analysis.kept_ranges import range_table
from cipherwatt.analysis.ladder import Ladder, Step, ladder_of
from cipherwatt.analysis.ladder_table import (
    ARROWS,
    COLOURS,
    LEGEND,
    differences,
    is_alike,
    ladder_table,
    totals,
)
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.short_names import short_names
from cipherwatt.analysis.table import Table

_MOST = 4
_MOST_PROFILES, _MOST_MODULES = 2, 8


@dataclass(frozen=True)
class Drawn:
    """One ladder, with the words around it."""

    title: str
    totals: str
    table: Table[Step]
    differences: str


@dataclass(frozen=True)
class Ladders:
    """All bars share one scale, which `full_bar_j` fills."""

    drawn: list[Drawn]
    full_bar_j: float
    notes: list[str]


def ladders(results: Sequence[RunResult]) -> Ladders:
    """Return the first run's ladder, and those of a few runs whose messages differ from it."""
    chosen: list[tuple[Ladder, str]] = []
    has_more = False
    for result, name in _named(results):
        if (ladder := ladder_of(result)) is None:
            continue
        if len(chosen) == _MOST or any(is_alike(ladder, other) for other, _ in chosen):
            has_more = True
        else:
            chosen.append((ladder, name))
        if len(chosen) == _MOST and has_more:
            break
    drawn = []
    for ladder, name in chosen:
        base = None if ladder is chosen[0][0] else chosen[0][0]
        said = differences(base, ladder) if base else ""
        drawn.append(Drawn(name, totals(ladder), ladder_table(ladder, base), said))
    notes = [COLOURS if len(chosen) > 1 else ARROWS, LEGEND]
    if has_more:
        notes.append("View > Messages of the transaction in the window shows the other runs.")
    energies_j = (step.energy_j or 0.0 for ladder, _ in chosen for step in ladder.steps)
    return Ladders(drawn, max(energies_j, default=0.0), notes)


def module_tables(results: Sequence[RunResult]) -> list[tuple[str, Table[Any]]]:
    """Return the largest modules of the first simulated run, and how the next one differs."""
    profiled = ((own, name) for result, name in _named(results) if (own := breakdown(result.run)))
    tables, base = [], None
    for own, name in islice(profiled, _MOST_PROFILES):
        table = function_table(own, "module", base)
        tables.append((name, replace(table, rows=table.rows[:_MOST_MODULES])))
        base = base or own
    return tables


def builds(results: Sequence[RunResult]) -> list[tuple[str, str, Table[Any], str]]:
    """Return each configuration once, after the name, verdict and modules of a run that has it."""
    found: dict[str, tuple[str, str, Table[Any], str]] = {}
    for result, name in sorted(_named(results), key=lambda pair: not pair[0].ok):
        text = str(result.run.info.provenance.get(CONFIGURATION, ""))
        if text and text not in found and (own := footprint(result)):
            found[text] = name, run_verdict(result, own), footprint_table(own), text
    return list(found.values())


def range_tables(results: Sequence[RunResult]) -> list[tuple[str, Table[Any]]]:
    """Return the figures of each run's kept ranges."""
    tables = ((name, range_table(result.run)) for result, name in _named(results))
    return [(name, table) for name, table in tables if table.rows]


def _named(results: Sequence[RunResult]) -> list[tuple[RunResult, str]]:
    return list(zip(results, short_names([own.run for own in results]), strict=True))
