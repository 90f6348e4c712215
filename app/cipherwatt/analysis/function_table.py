"""The table of a run's functions or modules, and the same as JSON."""

import math
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from cipherwatt.analysis.functions import VIEWS, Breakdown, By, Change, usual_computing_s
from cipherwatt.analysis.readings import at_voltage
from cipherwatt.analysis.short_names import reference
from cipherwatt.analysis.table import Cell, Column, Table
from cipherwatt.model.units import si

_Figure = Callable[[Change], float | None]
_NOISE = 0.001
"""A change under this share of the run's whole is not marked as better or worse."""
_ROUNDING = 1e-6
"""One under this share comes from the rounding of stored times."""


def _amount(title: str, unit: str, figure: _Figure, help: str) -> Column[Change]:
    return Column(title, lambda row: Cell(si(figure(row), unit), figure(row)), help, unit=unit)


def _change(title: str, unit: str, figure: _Figure, whole: float) -> Column[Change]:
    def cell(row: Change) -> Cell:
        change = figure(row) or 0.0
        if abs(change) < _ROUNDING * whole:
            change = 0.0
        if abs(change) < _NOISE * whole:
            return Cell(_signed(change, unit), change, "muted")
        return Cell(_signed(change, unit), change, "danger" if change > 0 else "good")

    return Column(title, cell, "This run minus the baseline.", unit=unit)


def _signed(change: float, unit: str) -> str:
    return f"+{si(change, unit)}" if change > 0 else si(change, unit).replace("-", "\N{MINUS SIGN}")


def _name(row: Change) -> Cell:
    cost = row.cost
    return Cell(cost.name, cost.name.lower(), help=f"{cost.name}\nModule: {cost.module}")


def _calls(row: Change) -> Cell:
    calls = row.cost.calls
    if calls is None:
        return Cell()
    return Cell(f"{calls:,.0f}" if calls >= 100 else f"{calls:.3g}", calls)


MODULE: Column[Change] = Column(
    "Module", lambda row: Cell(row.cost.module, row.cost.module.lower()), align="left"
)
FUNCTION = Column("Function", _name, "A name in square brackets is hardware.", "left")
TIME = _amount("Time", "s", lambda row: row.cost.time_s, "In its own code, without its calls.")
ENERGY = _amount("Energy", "J", lambda row: row.cost.energy_j, "The board's, without the radio.")
TOTAL_TIME = _amount("Total time", "s", lambda row: row.cost.total_time_s, "With all its calls.")
TOTAL_ENERGY = _amount(
    "Total energy", "J", lambda row: row.cost.total_energy_j, "With all its calls."
)
CALLS = Column("Calls", _calls, "From other functions.")
SHARE, TIME_CHANGE, ENERGY_CHANGE = "Share", "Time change", "Energy change"
"""The titles of the columns that depend on the run."""


def function_table(
    own: Breakdown, by: By, base: Breakdown | None = None, base_name: str = ""
) -> Table[Change]:
    """The rows have the highest energy first, or with a baseline the largest change."""

    def share(row: Change) -> Cell:
        part = row.cost.energy_j / own.energy_j if own.energy_j else 0.0
        return Cell(f"{100 * part:.1f} %", part)

    columns = [TIME, ENERGY, Column(SHARE, share, "Of the energy while computing.")]
    if base:
        columns.append(_change(TIME_CHANGE, "s", lambda row: row.time_s, own.time_s))
    if base and own.has_voltage_of(base):
        columns.append(_change(ENERGY_CHANGE, "J", lambda row: row.energy_j, own.energy_j))
    if by == "function":
        columns = [FUNCTION, *columns, TOTAL_TIME, TOTAL_ENERGY, CALLS, MODULE]
    else:
        columns = [MODULE, *columns]
    return Table(columns, own.changes(by, base), [f"SIMULATED: {describe(own, base, base_name)}"])


def describe(own: Breakdown, base: Breakdown | None = None, base_name: str = "") -> str:
    """Say what the rows add up to, and which transaction they are of."""
    what = f"transaction {own.profile.transaction + 1}"
    if own.operations > 1:
        what = f"One operation of {what}"
    text = f"{what.capitalize()} computes for {si(own.time_s, 's')}, with {si(own.energy_j, 'J')}"
    text += f"{at_voltage([own.profile.voltage_v])}."
    usual_s = usual_computing_s(own.run)
    if not math.isclose(own.time_s, usual_s, rel_tol=own.profile.ALIKE):
        text += f" The run's median is {si(usual_s, 's')}."
    elif len(own.run.transactions) == 1:
        text += " It is the run's only one, and later ones can be faster."
    if base:
        time_s, energy_j = own.time_s - base.time_s, own.energy_j - base.energy_j
        text += f" Change from {base_name or reference(base.run)}: {_signed(time_s, 's')}"
        if own.has_voltage_of(base):
            text += f", {_signed(energy_j, 'J')}."
        else:
            text += f". Its energy is{at_voltage([base.profile.voltage_v])}, and is not compared."
    return f"{text} Waiting is left out."


def function_json(own: Breakdown, base: Breakdown | None = None) -> dict[str, Any]:
    """Return both views of a run, as `show --functions --json` prints them."""

    def item(row: Change) -> dict[str, Any]:
        changes = {"time_change_s": row.time_s, "energy_change_j": row.energy_j}
        return {key: part for key, part in (asdict(row.cost) | changes).items() if part is not None}

    return {
        "id": own.run.id,
        "simulated": True,
        "baseline": base.run.id if base else None,
        "transaction": own.profile.transaction + 1,
        "compute_s": own.time_s,
        "energy_j": own.energy_j,
        "voltage_v": own.profile.voltage_v,
        **{f"{by}s": [*map(item, own.changes(by, base))] for by in VIEWS},
    }
