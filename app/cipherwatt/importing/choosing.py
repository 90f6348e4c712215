"""Identifies a column, its unit and its quantity. The user's choice wins over the file's."""

import re
from collections.abc import Sequence

from cipherwatt.importing.contents import Column
from cipherwatt.importing.facts import Facts
from cipherwatt.importing.headings import CURRENT, POWER, VOLTAGE, display_unit, without_unit
from cipherwatt.model.errors import suggestion
from cipherwatt.model.units import CURRENT_UNITS, POWER_UNITS, VOLTAGE_UNITS, unit_key

QUANTITIES = {"current": CURRENT_UNITS, "voltage": VOLTAGE_UNITS, "power": POWER_UNITS}
_TOTAL = re.compile(r"energy|(?<!dis)charge|capacity")
_ROLES = {
    "column": "current", "time_column": "time", "voltage_column": "voltage",
    "marker_column": "marker",
}  # fmt: skip


def named_columns(columns: Sequence[Column], facts: Facts) -> dict[str, Column]:
    """Return the columns that the user named, by role."""
    named: dict[str, Column] = {}
    for setting, role in _ROLES.items():
        if not (text := str(facts.stated(setting)).strip()):
            continue
        found = matches(text, columns)
        if not found:
            names = [column.name for column in columns if column.name]
            hint = suggestion(text, names) if names else f"The columns are 1 to {len(columns)}."
            facts.ask(f"The file has no column '{text}'. {hint}", setting)
        elif len(found) > 1:
            facts.ask(f"Several columns are called '{text}': {listed(found)}.", setting)
        elif found[0] in named.values():
            facts.ask(f"Column {found[0].label} cannot be the {role} as well.", setting)
        elif found[0].kind == "text" and role != "marker":
            others = listed([column for column in columns if column.kind in ("number", "stamp")])
            facts.ask(f"Column {found[0].label} cannot be the {role}. Try: {others}.", setting)
        else:
            named[role] = found[0]
    return named


def matches(text: str, columns: Sequence[Column]) -> list[Column]:
    """Return the columns that a name or a number from the user could mean."""
    text = text.strip().lower()
    return (
        [column for column in columns if text == column.name.lower()]
        or [column for column in columns if text == str(column.number)]
        or [column for column in columns if text in map(str.lower, column.aliases)]
        or [column for column in columns if text == without_unit(column.name)]
        or [column for column in columns if text == f"column {column.number}"]
    )


def listed(columns: Sequence[Column]) -> str:
    """Name columns as the user can name them: by number too, where a name is not enough."""
    names = [column.name for column in columns[:16]]
    has_numbers = any(not name or re.search(r"\d\b", name) for name in names)
    are_plain = len(set(names)) == len(names) and not has_numbers
    return ", ".join(names if are_plain else (column.label for column in columns[:16]))


def settled_unit(setting: str, column: Column, facts: Facts, from_file: str = "") -> str:
    """Return a column's unit, or "". The user's wins, and a warning says so if the file differs."""
    from_file = column.unit or from_file
    unit = unit_key(str(facts.use(setting, display_unit(from_file))))
    if from_file and unit != from_file:
        if column.has_own_units:
            facts.refuse(setting, f"Each reading of column {column.label} has its own unit.")
            return from_file
        facts.warnings.append(
            f"Column {column.label} was read in {display_unit(unit)}, as you specified. "
            f"The file says {display_unit(from_file)}."
        )
    return unit


def quantity_in(unit: str) -> str:
    """Return what is measured in a unit: one of `QUANTITIES`, "other", or "" for no unit."""
    found = (name for name, units in QUANTITIES.items() if unit in units)
    return next(found, "other") if unit else ""


def quantity_of(column: Column) -> str:
    """Return what a column's unit, or else its heading, says that it holds. That may be ""."""
    if column.unit:
        return "count" if column.unit == "count" else quantity_in(column.unit)
    names = (("current", CURRENT), ("power", POWER), ("other", _TOTAL), ("voltage", VOLTAGE))
    return next((name for name, pattern in names if pattern.search(column.name.lower())), "")
