"""Short names for runs and setups. All are plain text."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from cipherwatt.analysis.setting_table import SettingTable
from cipherwatt.model.defaults import DEFAULTS
from cipherwatt.model.run import EVENT, Run
from cipherwatt.model.settings import Trait
from cipherwatt.model.setup import MAIN_SETTINGS, Setup

SEPARATOR = " · "

_SERIES = (5, 6, 2, 3, 0, 4, 1)


def phase_series(names: Iterable[str]) -> dict[str, int]:
    """Return which colour of a series each computing phase has, in every plot and chart.

    Those that a device names itself take the colours that are left, in order.
    """
    known, listed = DEFAULTS["phase_colours"], list(dict.fromkeys(names))
    fixed = {name: int(known[name]) for name in listed if name in known}
    left = itertools.cycle([n for n in _SERIES if n not in fixed.values()] or _SERIES)
    return {name: fixed[name] if name in fixed else next(left) for name in listed}


def setup_label(setup: Setup) -> str:
    """Name a setup by its main settings and what it computes."""
    table, values = SettingTable([setup]), setup.values()
    names = [name for name in table.names() if table.has(name, Trait.IN_NAME)]
    return SEPARATOR.join(table.text(name, values[name]) for name in names)


def setup_labels(setups: Sequence[Setup]) -> list[str]:
    """Name setups in full, and add the options that set them apart."""
    table, labels = SettingTable(setups), []
    for setup, parts in zip(setups, label_parts(table), strict=True):
        options = (text for name, text in parts.items() if not table.has(name, Trait.IN_NAME))
        labels.append(SEPARATOR.join([setup_label(setup), *options]))
    return labels


def run_label(run: Run) -> str:
    """Name a run that is shown alone."""
    return run.info.name or setup_label(run.info.setup) or f"Run {run.id}"


def run_labels(runs: Sequence[Run]) -> list[str]:
    """Name runs shown together by what sets them apart. No two labels are the same."""
    own = without_follow_ups(runs)
    labels = {
        run: run.info.name or SEPARATOR.join(parts.values()) or _fallback(run)
        for run, parts in zip(own, label_parts(SettingTable.of(own)), strict=True)
    }
    return numbered(with_follow_ups(runs, labels, lambda run: labels.get(run) or run.info.name))


def without_follow_ups(runs: Sequence[Run]) -> list[Run]:
    """Leave out a product's further runs. They have names, and would only lengthen the others'."""
    return [run for run in runs if not (run.info.follows_up and run.info.name)]


def followed_runs(runs: Sequence[Run]) -> dict[Run, Run]:
    """Return for each of a product's further runs the run that it adds to, if that is there."""
    marked = {run.info.provenance.get("sweep"): run for run in runs}
    return {run: marked[run.info.follows_up] for run in runs if run.info.follows_up in marked}


def with_follow_ups(
    runs: Sequence[Run], labels: Mapping[Run, str], refer: Callable[[Run], str]
) -> list[str]:
    """Return a label for every run. Further runs that share a name `refer` to their setup."""
    followed, names = followed_runs(runs), Counter(run.info.name for run in runs)

    def further(run: Run) -> str:
        if names[run.info.name] < 2 or run not in followed:
            return run.info.name
        link = "for" if EVENT in run.info.provenance else "from"
        return f"{run.info.name}, {link} {refer(followed[run])}"

    return [labels.get(run) or further(run) for run in runs]


def listed(words: Sequence[str]) -> str:
    """Write "a, b and c"."""
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def counted(count: float, noun: str) -> str:
    """Write "1 run" or "2 runs"."""
    return f"{count:g} {noun}" if count == 1 else f"{count:g} {noun}s"


def numbered(labels: Sequence[str]) -> list[str]:
    """Add "#1", "#2" to labels that occur more than once."""
    totals, seen, taken = Counter(labels), Counter[str](), set(labels)
    result = []
    for label in labels:
        unique = label
        while totals[label] > 1 and unique in taken:
            seen[label] += 1
            unique = f"{label} #{seen[label]}"
        taken.add(unique)
        result.append(unique)
    return result


def label_parts(table: SettingTable) -> list[dict[str, str]]:
    """Return for each row the words that set it apart, by setting."""
    axes = table.swept()
    parts: list[dict[str, str]] = [{} for _ in table.rows]
    for name in table.varying():
        for row in _rows_to_name(name, table, name in axes):
            parts[row][name] = table.label(name, table.rows[row][name])
    return parts


def coupled_settings(runs: Sequence[Run]) -> list[str]:
    """Return the settings tied to one swept value: "RSA-3072: bignum accelerator off".

    A table or chart by the swept settings alone would attribute their effect to that value.
    """
    table = SettingTable.of(without_follow_ups(runs))
    axes, parts = table.swept(), label_parts(table)
    rows_of: dict[tuple[str, str], list[int]] = {}
    for row, own in enumerate(parts):
        for part in own.items():
            rows_of.setdefault(part, []).append(row)
    found: dict[str, list[str]] = {}
    owners = {tuple(rows): text for (name, text), rows in reversed(rows_of.items()) if name in axes}
    for (name, text), rows in rows_of.items():
        if name not in axes and (owner := owners.get(tuple(rows))):
            found.setdefault(owner, []).append(text)
    return [f"{owner}: {', '.join(texts)}" for owner, texts in found.items()]


def _rows_to_name(name: str, table: SettingTable, is_axis: bool) -> list[int]:
    """Choose the runs whose label shows a setting. A dependent setting is mostly left out."""
    own = {row: values[name] for row, values in enumerate(table.rows) if name in values}
    if name == "suite" and not is_axis:
        kinds = {re.sub("ECDSA|RSA", "", str(value)) for value in own.values()}
        return list(own) if len(kinds) > 1 else []
    if name == "key" or table.has(name, Trait.SUBJECT):
        return list(own)
    if table.has(name, Trait.ALGORITHM):
        if is_axis:
            return list(own)
        own = {row: value for row, value in own.items() if value != table.rows[row].get("key")}
    if len(set(own.values())) < 2:
        return []
    if name in MAIN_SETTINGS or table.has(name, Trait.IN_NAME, Trait.SELF_EXPLAINING):
        return list(own)
    # The usual value is left out, if it is over `lead` times as common as all others together.
    lead = 2 if is_axis else 1
    usual, count = Counter(own.values()).most_common(1)[0]
    if count <= lead * (len(own) - count):
        return list(own)
    return [row for row, value in own.items() if value != usual]


def _fallback(run: Run) -> str:
    setup = run.info.setup
    table, values = SettingTable([setup]), setup.values()
    names = [*(setup.having(Trait.SUBJECT) or ["workload"]), "key", "clock_mhz"]
    names = [name for name in table.names() if name in names or table.has(name, Trait.NOTABLE)]
    words = (table.label(name, values[name]) for name in names if name in values)
    return SEPARATOR.join(words) or run_label(run)


def natural_key(label: str) -> str:
    """Return a key that sorts 80 MHz before 160 MHz."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), label)
