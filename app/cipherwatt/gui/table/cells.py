"""The columns that the window shows, and the cells of each run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from cipherwatt.analysis import run_columns as columns
from cipherwatt.analysis.comparison import leading_metric
from cipherwatt.analysis.contrast import rough_change
from cipherwatt.analysis.labels import natural_key, without_follow_ups
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.run_columns import RunColumn, RunRow
from cipherwatt.analysis.setting_table import SettingTable, run_values
from cipherwatt.analysis.short_names import named_settings, short_names
from cipherwatt.analysis.table import Cell, Tone
from cipherwatt.gui.dialogs.results import facts, problems
from cipherwatt.model.run import Run
from cipherwatt.model.settings import Trait

_RUN_HELP = (
    "◆ is the pinned baseline, ⚠ has warnings, and † has notes. Double-click a run for its details."
)
_LEADING_CHARACTERS = 60
"""The room for the name and the settings before time and energy, on a screen 1366 px wide."""
_GAP_CHARACTERS = 3


@dataclass(eq=False)
class Row(RunRow):
    """`cells` has only the sort key of the change from baseline, whose text is slow to compute."""

    cells: Sequence[Cell] = ()
    words: str = ""
    """What a filter's words are matched with. It has no figures: "80" must not match 80 mJ."""

    @property
    def details(self) -> str:
        """The tooltip of its name."""
        known = (f"{name}: {text}" for name, text in facts(self.run))
        remarks = (*problems(self.run, self.result), *self.run.info.board_notes)
        return "\n\n".join((self.label, *remarks, *known))


def tabulate(
    runs: Sequence[Run],
    results: dict[int, RunResult],
    base: RunResult | None,
    pinned_id: int | None,
    shows: Callable[[RunColumn], bool],
) -> tuple[list[RunColumn], list[Row]]:
    """Return the columns that these runs need, and a row for each.

    The columns include those that `shows` rejects, since a filter may still name them.
    """
    with_setup = [run for run in runs if run.info.setup.workload]
    settings, own = SettingTable.of(with_setup), without_follow_ups(with_setup)
    planned = settings if len(own) == len(with_setup) else SettingTable.of(own)
    axes, named = planned.swept(), named_settings(runs)
    main = [name for name in planned.varying() if name in axes or _is_notable(name, planned)]
    leading = [name for name in main if name not in named]
    known = [results[run.id] for run in runs if run.id in results]
    metric = leading_metric(known)
    rows = []
    for run, label in zip(runs, short_names(runs), strict=True):
        rows.append(row := Row(run, results.get(run.id), label, base))
        row.cells = [_name(row, run.id == pinned_id)]
    if pinned_id is None:
        columns.with_own_baselines(rows)
    before, after = _split(
        [columns.setting_column(name, settings) for name in leading], rows, shows
    )
    shown = [
        columns.RUN_ID, *before, columns.SOURCE, columns.TIME, columns.ENERGY, columns.UNCERTAINTY,
        *map(columns.metric_column, columns.other_metrics(known)), *after, columns.CHANGE,
        *(columns.setting_column(name, settings) for name in main if name in named),
        columns.VOLTAGE, columns.SECURITY, columns.first_column(metric),
    ]  # fmt: skip
    # Failed transactions must be in view.
    has_failed = any(result.failed for result in known)
    shown.insert(shown.index(columns.UNCERTAINTY) if has_failed else len(shown), columns.COUNT)
    shown += [
        columns.setting_column(name, settings) for name in settings.varying() if name not in main
    ]
    for row in rows:
        row.cells = [*row.cells] + [
            _change_key(row, metric) if column is columns.CHANGE else column.cell(row)
            for column in shown[1:]
        ]
        texts = (cell.text for cell, column in zip(row.cells, shown, strict=True) if column.groups)
        values = map(str, run_values(row.run).values())
        words = row.cells[0].text, row.label, row.run.info.notes, *texts, *values
        row.words = "\n".join(words).lower()
    return [replace(columns.RUN_ID, help=_RUN_HELP), *shown[1:]], rows


def _split(
    settings: Sequence[RunColumn], rows: Sequence[Row], shows: Callable[[RunColumn], bool]
) -> tuple[list[RunColumn], list[RunColumn]]:
    """Return the settings that fit before time and energy, and those that must follow them."""
    room = _LEADING_CHARACTERS - max((len(row.cells[0].text) for row in rows), default=0)
    before, after = [], []
    for column in settings:
        texts = column.title, *(column.cell(row).text for row in rows)
        needed = max(map(len, texts)) + _GAP_CHARACTERS
        if shows(column) and needed <= room:
            before.append(column)
            room -= needed
        else:
            after.append(column)
    return before, after


def _is_notable(name: str, table: SettingTable) -> bool:
    """A library or a link that changes along with another setting must be in view too."""
    values = {row[name] for row in table.rows if name in row}
    return table.has(name, Trait.SELF_EXPLAINING) and len(values) > 1


def _name(row: Row, is_pinned: bool) -> Cell:
    info = row.run.info
    name = row.label
    text = f"◆ {name}" if is_pinned else name
    if info.status != "complete":
        text += f" ({info.status})"
    if problems(row.run, row.result):
        text += " ⚠"
    elif info.board_notes:
        text += " †"
    tone: Tone = "danger" if info.status == "failed" else "text"
    # Letters are in the order of the ids, in which AA follows Z.
    key = natural_key(name.lower() if info.name and not info.follows_up else str(row.run.id))
    return Cell(text, key, "disabled" if info.hidden else tone)


def _change_key(row: Row, metric: str) -> Cell:
    if row.base and row.result and row.result is not row.base:
        return Cell(key=rough_change(row.base, row.result, metric))
    return columns.CHANGE.cell(row)
