"""Does it fit? The runs of builds against the flash and RAM of their boards."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from cipherwatt.analysis.comparison import leading_metric, planned
from cipherwatt.analysis.footprint import (
    OWN_SIZE,
    SCOPE_LINES,
    SIZE_METRICS,
    Footprint,
    footprint_of,
    footprint_table,
    is_whole_image,
    kib,
    verdict,
)
from cipherwatt.analysis.labels import listed, numbered
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.readings import at_voltage
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.section import Section
from cipherwatt.analysis.short_names import chip_name, reference, short_words
from cipherwatt.analysis.table import Cell, Column, Table

TITLE = "Does it fit?"
_OF_THE_BOARD = ("board", "clock_mhz", "baud")


def footprint(result: RunResult) -> Footprint | None:
    """Return a build's sizes with the run's highest peaks; None for a run of no build."""
    events = [own for own in result.run.transactions if own.ok or result.is_out_of_memory]

    def peak(name: str) -> int | None:
        return max(filter(None, (getattr(own.counters, name) for own in events)), default=None)

    peaks = peak("heap_peak_bytes"), peak("stack_peak_bytes")
    limit = int(result.run.info.setup.options.get("heap_limit_bytes", 0))
    is_over_limit = 0 < limit < (peaks[0] or 0)  # That is the user's limit, and not the board's.
    lacks_ram = result.is_out_of_memory and not is_over_limit
    return footprint_of(result.run.info.provenance, *peaks, lacks_ram)


def size_note(results: Iterable[RunResult], metrics: Iterable[str]) -> str:
    """Say why a size that the user asked for is missing; empty if none is."""
    is_asked = any(name in SIZE_METRICS for name in metrics)
    if is_asked and any(is_whole_image(result.run.info.provenance) for result in results):
        return f"The bundled image holds every algorithm, so its size is not a setup's. {OWN_SIZE}"
    return ""


def run_verdict(result: RunResult, own: Footprint) -> str:
    """Say whether one run fits its board."""
    return verdict(own, _board(result) or "the board")


@dataclass(frozen=True)
class _Row:
    """One setup on each of its boards. `shown` is the run that gives the figures."""

    label: str
    shown: RunResult
    boards: dict[str, Footprint]

    @property
    def sizes(self) -> Footprint:
        return self.boards[_board(self.shown)]


def fit_section(results: Sequence[RunResult]) -> Section | None:
    """Return the modules of one build, or a row for each setup of several. None without builds."""
    built = {result: own for result in planned(results) if (own := footprint(result))}
    if not built:
        return None
    if len(built) == 1:
        ((result, own),) = built.items()
        lead = f"Run {reference(result.run)}. " if len(results) > 1 else ""
        return Section(TITLE, [lead + run_verdict(result, own)], footprint_table(own))
    boards = {_board(result): own for result, own in built.items()}
    boards = dict(sorted(boards.items(), key=lambda item: (item[1].board_ram_bytes or 0, item[0])))
    rows, names = _rows(built, list(boards)), _board_names(list(boards))
    return Section(TITLE, list(_findings(rows, names)), _table(rows, boards, names))


def _board(result: RunResult) -> str:
    return result.run.info.setup.board or ""


def _board_names(boards: Sequence[str]) -> dict[str, str]:
    """Write virtual-nucleo-f091 as F091, so that six boards fit a terminal."""
    chips = map(chip_name, boards)
    short = [chip if chip.isupper() else chip.rpartition("-")[2].upper() for chip in chips]
    return dict(zip(boards, short if len(set(short)) == len(short) else boards, strict=True))


def _groups(results: Sequence[RunResult]) -> list[dict[str, RunResult]]:
    """Gather each setup's runs by board. A setup that a board ran again starts another group."""
    groups: dict[Hashable, dict[str, RunResult]] = {}
    seen = Counter[Hashable]()
    offered: dict[str, set[str]] = {}
    for result in results:
        offered.setdefault(_board(result), set()).update(result.run.info.setup.values())
    names = set.intersection(*offered.values()).difference(_OF_THE_BOARD)
    for result in results:
        values = result.run.info.setup.values()
        shared = frozenset(item for item in values.items() if item[0] in names)
        seen[shared, _board(result)] += 1
        groups.setdefault((shared, seen[shared, _board(result)]), {})[_board(result)] = result
    return list(groups.values())


def _rows(built: dict[RunResult, Footprint], boards: Sequence[str]) -> list[_Row]:
    """The figures come from the board with the most RAM on which the setup ran."""
    groups = _groups(sorted(built, key=lambda result: result.run.info.setup.clock_mhz or 0))
    ranked = [[group[board] for board in reversed(boards) if board in group] for group in groups]
    labels = numbered(short_words([runs[0].run for runs in ranked]))
    rows = [
        _Row(
            label,
            next((result for result in runs if result.ok), runs[0]),
            {_board(result): built[result] for result in reversed(runs)},
        )
        for label, runs in zip(labels, ranked, strict=True)
    ]
    return sorted(rows, key=lambda row: (row.sizes.flash_bytes, row.label))


def _findings(rows: Sequence[_Row], names: dict[str, str]) -> Iterator[str]:
    outcomes: dict[str, list[str]] = {}
    for row in rows:
        fitting = [names[board] for board, own in row.boards.items() if own.fits]
        if len(fitting) == len(names) > 2:
            outcome = f"Fits all {len(names)} boards"
        elif fitting:
            outcome = f"Fits {listed(fitting)}"
        elif all(own.lacks for own in row.boards.values()):
            outcome = "Does not fit"
        else:
            outcome = "Unknown, since the run did not complete"
        outcomes.setdefault(outcome, []).append(row.label)
    for outcome, labels in outcomes.items():
        is_all = len(labels) == len(rows) > 1
        yield f"{outcome}: {'every setup' if is_all else '; '.join(labels)}."


def _fits_cell(own: Footprint | None) -> Cell:
    if own is None:
        return Cell(tone="muted")
    if own.lacks:
        return Cell("both" if own.lacks[1:] else own.lacks[0], 0, "danger", verdict(own))
    return Cell("yes", 1, "good", verdict(own)) if own.fits else Cell("?", None, "muted")


def _table(
    rows: Sequence[_Row], boards: dict[str, Footprint], names: dict[str, str]
) -> Table[_Row]:
    def board_column(board: str) -> Column[_Row]:
        return Column(names[board], lambda row: _fits_cell(row.boards.get(board)), board, "left")

    shown = [row.shown for row in rows]
    metric = METRICS[leading_metric(shown)]
    columns: list[Column[_Row]] = [
        Column("Setup", lambda row: row.label, align="left"),
        Column("Flash", lambda row: kib(row.sizes.flash_bytes)),
        Column("RAM", lambda row: kib(row.sizes.ram_bytes)),
        Column(metric.title, lambda row: metric.format(row.shown.headline(metric.name))),
    ]
    source = names[_board(shown[0])]
    if len(set(map(_board, shown))) > 1:
        source = "board in the column “On”"
        columns.append(Column("On", lambda row: names[_board(row.shown)], align="left"))
    voltage = at_voltage(result.voltage_v for result in shown if result.energy_j)
    simulated = "SIMULATED. " if any(result.estimate for result in shown) else ""
    flash = (f"{names[name]} {_in_kib(own.board_flash_bytes)}" for name, own in boards.items())
    ram = (f"{names[name]} {_in_kib(own.board_ram_bytes)}" for name, own in boards.items())
    notes = [
        f"{simulated}The figures are from the {source}, for one transaction{voltage}.",
        "A board's column says yes, or what the board lacks, from its own build and run.",
        f"The boards' flash in KiB: {', '.join(flash)}.",
        f"The boards' RAM in KiB: {', '.join(ram)}.",
        "RAM is static RAM with the heap and stack peaks. The allocator needs about 1 KiB more.",
        *SCOPE_LINES,
    ]
    return Table([*columns, *map(board_column, boards)], rows, notes)


def _in_kib(size_bytes: int | None) -> str:
    return kib(size_bytes).removesuffix(" KiB")
