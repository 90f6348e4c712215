"""Assigns a role to the columns of any format, and asks for whatever is missing."""

import re
from collections.abc import Sequence

from cipherwatt.importing.choosing import (
    QUANTITIES,
    listed,
    named_columns,
    quantity_in,
    quantity_of,
    settled_unit,
)
from cipherwatt.importing.contents import Column, ColumnUse, Contents, ReadPlan
from cipherwatt.importing.facts import Facts, LogError
from cipherwatt.importing.headings import ENERGY_UNITS
from cipherwatt.importing.instruments import is_named
from cipherwatt.importing.supply import plan_supply, shares_time
from cipherwatt.importing.timing import is_time, plan_time
from cipherwatt.model.units import POWER_UNITS, VOLTAGE_UNITS, unit_key

_NOT_THE_MEAN = re.compile(
    r"(?<![a-z])[iuvp]?(min|max|std|peak|range|lim|limit|set|setpoint|threshold)(?![a-z]|[)\]])"
)
_MAX_SHUNT_V = 10.0


def make_plan(contents: Contents, facts: Facts) -> ReadPlan:
    """The plan is complete only if `facts` has no questions afterwards."""
    plan = ReadPlan(contents.instrument)
    facts.note("format", contents.instrument.name)
    named = named_columns(contents.columns, facts)
    for column in contents.columns:
        if column.name.lower() in contents.instrument.extras:
            plan.uses[column.name.lower()] = ColumnUse(column)
    _plan_current(plan, contents, facts, named)
    plan_time(plan, contents, facts, named.get("time"))
    plan_supply(plan, contents, facts, named)
    _plan_transactions(plan, facts, named.get("marker"))
    for role in ("voltage", "marker"):
        if role in named and not shares_time(named[role], plan, contents):
            facts.refuse(f"{role}_column", f"Column {named[role].label} has its own time stamps.")
    _plan_inputs(plan, contents)
    return plan


def _plan_inputs(plan: ReadPlan, contents: Contents) -> None:
    taken = [use.column for role, use in plan.uses.items() if role != "marker"]
    source = plan.uses["current"].column.source if "current" in plan.uses else 0
    for column in contents.inputs:
        if column not in taken and column.source == source and shares_time(column, plan, contents):
            plan.inputs[f"input {column.number}"] = column


def _stated_quantity(facts: Facts) -> str:
    if unit := facts.stated("current_unit"):
        return quantity_in(unit_key(str(unit)))
    return "voltage" if facts.stated("shunt_ohm") or facts.stated("count_mv") else ""


def _current_candidates(contents: Contents, facts: Facts, taken: Sequence[Column]) -> list[Column]:
    free = [
        column
        for column in contents.columns
        if column.kind in ("number", "empty")
        and column not in taken
        and not is_time(column, contents)
        and not _NOT_THE_MEAN.search(column.name.lower())
    ]
    stated = _stated_quantity(facts)
    counters = [column for column in free if is_named(column.name, contents.instrument.counter)]
    if counters and not stated:
        return counters
    by_quantity = {
        name: [column for column in free if quantity_of(column) == name]
        for name in ("current", "power")
    }
    by_quantity["voltage"] = [
        column
        for column in free
        if "shunt" in column.name.lower() and quantity_of(column) in ("voltage", "")
    ]
    for quantity in (stated, "current", "power", "voltage"):
        if found := by_quantity.get(quantity):
            return [column for column in found if column.unit] or found
    filled = [column for column in free if column.kind == "number"]
    return [column for column in filled if quantity_of(column) != "other"] or filled


def _plan_current(
    plan: ReadPlan, contents: Contents, facts: Facts, named: dict[str, Column]
) -> None:
    if "current" in named:
        candidates = [named["current"]]
    else:
        candidates = _current_candidates(contents, facts, list(named.values()))
    if len(candidates) == 1 and not facts.is_asked("column"):
        facts.note("column", candidates[0].label)
        _plan_scale(plan, candidates[0], facts)
        return
    shown = listed(candidates or contents.columns)
    facts.ask(f"The file does not say which column is the current: {shown}.", "column")
    # What every candidate would need is asked now, and not in a second message.
    if not _stated_quantity(facts) and not any(column.unit for column in candidates):
        facts.ask("The readings have no unit.", "current_unit", "shunt_ohm")
    quantities = {quantity_in(unit_key(str(facts.stated("current_unit"))))} - {""}
    quantities = quantities or {quantity_of(column) for column in candidates if column.unit}
    if quantities == {"count"} and not facts.stated("count_mv"):
        facts.ask("The readings are ADC counts.", "count_mv")
    if quantities and quantities <= {"voltage", "count"} and not facts.stated("shunt_ohm"):
        facts.ask("The readings are voltages, not currents.", "shunt_ohm")


def _binding_quantity(column: Column, facts: Facts) -> str:
    """A column and unit from the user override the column's heading, but not its own unit."""
    quantity, stated = quantity_of(column), _stated_quantity(facts)
    if column.unit or not (facts.stated("column") and facts.stated("current_unit")):
        return quantity
    if quantity in ("power", "other") and quantity != stated:
        facts.warnings.append(f"Column {column.label} was read as {stated}, as you specified.")
    return ""


def _plan_scale(plan: ReadPlan, column: Column, facts: Facts) -> None:
    plan.uses["current"] = ColumnUse(column)
    quantity, stated = _binding_quantity(column, facts), _stated_quantity(facts)
    if is_named(column.name, plan.instrument.counter) and column.unit in ENERGY_UNITS:
        plan.quantity = "energy"
        plan.uses["current"] = ColumnUse(column, ENERGY_UNITS[column.unit])
        facts.refuse("current_unit", f"Column {column.label} is a running total of energy.")
        settled_unit("current_unit", column, facts)
        return
    if quantity == "other" or column.kind in ("stamp", "date"):
        cause = f"Column {column.label} holds no current, power or shunt voltage."
        raise LogError(cause, "Choose another column or file.")
    if plan.instrument.counter:
        facts.warnings.append(
            "This instrument's current is a delayed mean, so bursts look too long. Its energy "
            "column has their true shape."
        )
    # A scope may say volts for a current probe, but no instrument calls a current power.
    if quantity and stated and (quantity == "power") != (stated == "power"):
        for setting in ("current_unit", "shunt_ohm", "count_mv"):
            facts.refuse(setting, f"Column {column.label} holds {quantity}, not {stated}.")
        return
    if facts.stated("count_mv") or (quantity == "count" and not facts.stated("current_unit")):
        _plan_counts(plan, column, facts)
        return
    unit = settled_unit("current_unit", column, facts)
    if not unit and facts.stated("shunt_ohm"):
        if why := _why_not_volts(column):
            facts.ask(f"{why} With a shunt, its unit must be V, mV or uV.", "current_unit")
            return
        unit = "v"
        facts.note("current_unit", "V", "shunt")
    if not unit:
        could_be_volts = quantity in ("", "voltage")
        settings = ("current_unit", "shunt_ohm") if could_be_volts else ("current_unit",)
        facts.ask(f"The readings in column {column.label} have no unit.", *settings)
        plan.quantity = "power" if quantity == "power" else "current"
        return
    scales = QUANTITIES[quantity_in(unit)]
    if unit in VOLTAGE_UNITS:
        shunt_ohm = _shunt_ohm(column, facts)
        scales = {name: volts / shunt_ohm for name, volts in scales.items()}
    else:
        facts.refuse("shunt_ohm", f"Column {column.label} holds {quantity_in(unit)}, not voltage.")
        plan.quantity = "power" if unit in POWER_UNITS else "current"
    plan.uses["current"] = ColumnUse(column, scales[unit], scales)


def _why_not_volts(column: Column) -> str:
    """Return why a column without a unit is unlikely to be volts across a shunt, or ""."""
    if quantity_of(column) == "current":
        return f"Column {column.label} is named as a current, but has no unit."
    if any(abs(value) > _MAX_SHUNT_V for value in column.first_numbers):
        return f"Column {column.label} has no unit, and is too large to be volts across a shunt."
    return ""


def _plan_counts(plan: ReadPlan, column: Column, facts: Facts) -> None:
    if column.unit not in ("", "count"):
        facts.refuse("count_mv", f"Column {column.label} has a unit, so it is not ADC counts.")
        return
    facts.refuse("current_unit", "ADC counts have no unit.")
    if not (count_mv := facts.use("count_mv")):
        facts.ask(f"Column {column.label} holds ADC counts.", "count_mv")
    count_v = float(count_mv or 0) / 1000
    plan.uses["current"] = ColumnUse(column, count_v / _shunt_ohm(column, facts))


def _shunt_ohm(column: Column, facts: Facts) -> float:
    if not (shunt_ohm := facts.use("shunt_ohm")):
        why = f"Column {column.label} holds voltages, so the current needs a shunt resistance."
        facts.ask(why, "shunt_ohm")
    return float(shunt_ohm or "nan")


def _plan_transactions(plan: ReadPlan, facts: Facts, marker: Column | None) -> None:
    if marker:
        plan.uses["marker"] = ColumnUse(marker, VOLTAGE_UNITS.get(marker.unit, 1.0), VOLTAGE_UNITS)
    if "marker" in plan.uses:
        facts.note("marker_column", plan.uses["marker"].column.label)
        facts.refuse("min_gap_s", "The marker defines the transactions, so no bursts are joined.")
    else:
        plan.min_gap_s = float(facts.use("min_gap_s") or 0)
