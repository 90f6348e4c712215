"""A ladder as a table and in words, for the window, the report and the terminal."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from cipherwatt.analysis.labels import counted
from cipherwatt.analysis.ladder import Ladder, Step
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.readings import at_voltage
from cipherwatt.analysis.short_names import reference
from cipherwatt.analysis.table import Cell, Column, Table
from cipherwatt.analysis.transaction import MIN_SAMPLES
from cipherwatt.model.units import Scale, si

ROUGH = "~"
ARROWS = "Green arrows are encrypted."
COLOURS = "Green arrows are encrypted, and blue sizes differ between the runs."
_WORK = "A message's energy is the whole board's, radio included, while it makes or checks it."
LEGEND = (
    f"{_WORK} An energy with {ROUGH} has under {MIN_SAMPLES} samples. "
    "The round trips of DNS and TCP are not counted."
)
_NOTABLE_BYTES, _NOTABLE_SHARE = 16, 0.1
_MOST_NAMED = 3


def ladder_table(ladder: Ladder, other: Ladder | None = None) -> Table[Step]:
    """Return a row for each step. Sizes that differ much from those of `other` stand out."""
    changed = _size_changes(other, ladder) if other else {}
    both = (*ladder.steps, *(other.steps if other else ()))
    columns: list[Column[Step]] = [
        Column(f"Board ⇄ {ladder.peer}", _name, align="left"),
        Column("Bytes", partial(_bytes, changed), "With record headers, without TCP/IP headers."),
        _figure("Time", "s", "time_s", both, _WORK),
    ]
    if any(step.energy_j is not None for step in ladder.steps):
        columns.append(_figure("Energy", "J", "energy_j", both, LEGEND))
    return Table(columns, ladder.steps, [ladder.note])


def totals(ladder: Ladder) -> str:
    """Sum a ladder up: "Transaction 3: 1,570 bytes, 2 round trips, 683 ms, 97.8 mJ at 3.3 V"."""
    figures = ladder.result.transactions[ladder.index].figures
    parts = [f"{ladder.bytes:,} bytes", counted(ladder.round_trips, "round trip")]
    parts.append(METRICS["time_s"].format(figures["time_s"]))
    if "energy_j" in figures:
        parts.append(si(figures["energy_j"], "J") + at_voltage([ladder.result.voltage_v]))
    failure = "" if ladder.transaction.ok else " (failed)"
    is_simulated = ladder.result.run.info.origin == "simulated"
    noun = "Simulated transaction" if is_simulated else "Transaction"
    return f"{noun} {ladder.index + 1}{failure}: {', '.join(parts)}"


def is_alike(first: Ladder, second: Ladder) -> bool:
    """Whether two ladders have the same round trips and messages, of about the same sizes."""
    return first.round_trips == second.round_trips and not _size_changes(first, second)


def differences(first: Ladder, second: Ladder) -> str:
    """Say how the second's traffic differs. One transaction is too few to compare energies."""
    names = reference(first.result.run), reference(second.result.run)
    trips, size = second.round_trips - first.round_trips, second.bytes - first.bytes
    changes = _size_changes(first, second)
    if is_alike(first, second):
        return f"{names[0]} and {names[1]} exchange the same messages, of about the same size."
    parts = [_more_or_fewer(size, "byte"), _more_or_fewer(trips, "round trip")]
    said = " and ".join(filter(None, parts)) or "as many bytes and round trips"
    text = f"Compared with {names[0]}, {names[1]} has {said}."
    if largest := sorted(changes, key=lambda name: -abs(changes[name]))[:_MOST_NAMED]:
        listed = (f"{name} {changes[name]:+,}".replace(" -", " −") for name in largest)
        text += f" The largest changes, in bytes: {', '.join(listed)}."
    return text


def _more_or_fewer(change: int, noun: str) -> str:
    words = f"{abs(change):,} {'more' if change > 0 else 'fewer'} {noun}"
    return "" if not change else words if abs(change) == 1 else f"{words}s"


def _sizes(ladder: Ladder) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for message in ladder.messages:
        sizes[message.name] += message.bytes
    return sizes


def _size_changes(first: Ladder, second: Ladder) -> dict[str, int]:
    """By name, for messages that only one has, or whose size differs notably."""
    old, new = _sizes(first), _sizes(second)
    return {
        name: new[name] - old[name]
        for name in {**old, **new}
        if not (old[name] and new[name])
        or abs(new[name] - old[name]) > max(_NOTABLE_BYTES, _NOTABLE_SHARE * old[name])
    }


def _name(step: Step) -> Cell:
    work = ", ".join(f"{name} {si(time_s, 's')}" for name, time_s in step.phases)
    if (message := step.message) is None:
        is_wait = step.kind == "round trip"
        help = "The board waits for the first bytes of the reply." if is_wait else work
        return Cell(step.name, tone="muted", help=help)
    about = f"{step.name}: {message.protocol}, {message.direction} by the board"
    about += ", encrypted." if message.encrypted else ", not encrypted."
    return Cell(step.name, help=f"{about} {work.capitalize()}".strip())


def _bytes(changed: dict[str, int], step: Step) -> Cell:
    if step.message is None:
        return Cell("")
    size = step.message.bytes
    if step.name in changed:
        return Cell(f"{size:,}", size, "accent", "The other run has another size, or lacks this.")
    return Cell(f"{size:,}", size)


def _figure(title: str, unit: str, field: str, steps: Sequence[Step], help: str) -> Column[Step]:
    """One unit and one number of decimals let the eye compare the rows, and keep them narrow."""
    largest = max((abs(getattr(step, field) or 0.0) for step in steps), default=0.0)
    scale = Scale.of([largest], unit)
    decimals = len(scale.number(largest, 4).partition(".")[2])

    def cell(step: Step) -> Cell:
        if (value := getattr(step, field)) is None or step.time_s <= 0:
            return Cell(tone="muted")
        is_rough = field == "energy_j" and step.is_rough
        text = f"{ROUGH if is_rough else ''}{value / scale.size:.{decimals}f}"
        return Cell(text, value, "text" if step.message and not is_rough else "muted")

    return Column(scale.unit, cell, f"{title}. {help}")
