"""Charts of what the settings do: each one's effect, and a heat map of any two."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.colors import LogNorm

from cipherwatt.analysis.comparison import planned
from cipherwatt.analysis.effects import Effect, effects
from cipherwatt.analysis.labels import SEPARATOR, coupled_settings, natural_key, numbered
from cipherwatt.analysis.metrics import METRICS, percent
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.setting_table import SettingTable, run_values
from cipherwatt.model.units import MISSING
from cipherwatt.report.frame import Chart, origin_marks, short_label

MAX_HEAT_ROWS = 40
_MAX_WRITTEN_COLUMNS = 12
_LONGEST_ROW = 120


def _show_message(chart: Chart, text: str) -> None:
    chart.axes.set_axis_off()
    chart.axes.text(0.5, 0.5, text, ha="center", color=chart.look.muted, wrap=True)


def _effect_label(effect: Effect, narrow: bool) -> str:
    lines = short_label(effect.title("\n")).splitlines()
    return "\n".join(textwrap.fill(line, 26 if narrow else 56) for line in lines)


def effect_lines(results: Sequence[RunResult], metric: str, narrow: bool) -> list[int]:
    """Return how many lines the label of each effect takes."""
    return [_effect_label(effect, narrow).count("\n") + 1 for effect in effects(results, metric)]


def effect_bars(chart: Chart) -> None:
    """Draw a bar for each swept setting, from its best value to its worst."""
    chart.mark_relative()
    if not (found := effects(chart.results, chart.metric)):
        _show_message(
            chart, "No two runs differ in one setting alone. Sweep a setting to see its effect."
        )
        return
    look = chart.look
    for row, effect in enumerate(found):
        change, interval = effect.difference.change or 0.0, effect.difference.interval
        ends = (interval.low, interval.high) if interval else (change, change)
        colour = look.colour(0) if effect.difference.is_clear else look.muted
        chart.axes.barh(row, 100 * change, 0.6, color=colour)
        chart.axes.plot(100 * np.array(ends), (row, row), color=look.text, linewidth=1.2)
        text = percent(change, True)
        if effect.difference.too_close:
            text = effect.difference.brief
        elif interval and not effect.difference.is_clear:
            text += f", {effect.difference.brief}"
        place = (100 * max(change, ends[1]), row)
        chart.axes.annotate(
            textwrap.fill(text, 24 if look.narrow else 40),
            place,
            (5, 0),
            textcoords="offset points",
            va="center",
        )
    chart.labels = [_effect_label(effect, look.narrow) for effect in found]
    chart.rows()
    chart.axes.margins(x=0.25 if look.narrow else 0.12)
    chart.axes.xaxis.grid(True)
    chart.axes.set_xlabel(f"{METRICS[chart.metric].title}: % increase, with other settings fixed")


@dataclass(frozen=True)
class HeatGrid:
    """Each cell is one run. Settings beyond the two that are drawn get rows of their own."""

    names: list[str]
    rows: list[str]
    columns: list[str]
    cells: dict[tuple[str, str], RunResult]


def heat_grid(results: Sequence[RunResult], metric: str, across: Sequence[str] = ()) -> HeatGrid:
    """Lay runs out by two settings: the chosen ones, else those that matter most."""
    known = [result for result in planned(results) if (result.headline(metric) or 0.0) > 0]
    table = SettingTable.of(result.run for result in known)
    swept = table.swept()
    ranked = [effect.name for effect in effects(known, metric)] if len(across) < 2 else []
    names = list(dict.fromkeys([*across, *ranked, *swept]))[:2]
    if len(names) < 2:
        return HeatGrid(names, [], [], {})
    cells, shortened = {}, {}
    usual = {n: Counter(own.get(n) for own in table.rows).most_common(1)[0][0] for n in swept}
    for result, mark in zip(known, origin_marks(known), strict=True):
        values = run_values(result.run)
        others = {n: table.label(n, values[n]) for n in swept if n not in names and n in values}
        row, column = (table.label(n, values[n]) if n in values else MISSING for n in names)
        whole = SEPARATOR.join([*others.values(), row]) + mark
        unusual = (text for n, text in others.items() if values[n] != usual[n])
        shortened[whole] = SEPARATOR.join([row, *unusual]) + mark
        cells[whole, column] = result
    if max(map(len, shortened)) > _LONGEST_ROW:  # Then a row says only what is unusual in it.
        short = dict(zip(shortened, numbered(list(shortened.values())), strict=True))
        cells = {(short[row], column): result for (row, column), result in cells.items()}
    rows, columns = (sorted({key[side] for key in cells}, key=natural_key) for side in (0, 1))
    return HeatGrid(names, rows, columns, cells)


def heat_map(chart: Chart) -> None:
    """Draw two settings against each other."""
    found = heat_grid(chart.results, chart.metric, chart.across)
    if not found.cells:
        _show_message(chart, "A heat map needs two swept settings.")
        return
    axes, look = chart.axes, chart.look
    rows, columns = found.rows[:MAX_HEAT_ROWS], found.columns
    grid = np.full((len(rows), len(columns)), np.nan)
    for row, column in np.ndindex(grid.shape):
        if result := found.cells.get((rows[row], columns[column])):
            grid[row, column] = result.headline(chart.metric)
    scale = LogNorm(np.nanmin(grid) * 0.9, np.nanmax(grid))
    axes.pcolormesh(grid, cmap="Blues", norm=scale, edgecolors=look.background, linewidth=1)
    for (row, column), value in np.ndenumerate(grid):
        if len(columns) <= _MAX_WRITTEN_COLUMNS and np.isfinite(value):
            axes.text(
                column + 0.5, row + 0.5, METRICS[chart.metric].format(value), ha="center",
                va="center", color="white" if scale(value) > 0.6 else "black",
            )  # fmt: skip
    sides = (axes.yaxis, rows, 26 if look.narrow else 60), (axes.xaxis, columns, 14)
    for axis, names, width in sides:
        labels = [textwrap.fill(short_label(name), width) for name in names]
        axis.set_ticks(np.arange(len(names)) + 0.5, labels)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    table = SettingTable.of(result.run for result in chart.results)
    title = f"{chart.title_of(chart.metric)}, by {' and '.join(map(table.title, found.names))}"
    if len(rows) < len(found.rows):
        title += f". The first {len(rows)} of {len(found.rows)} rows"
    coupled = "; ".join(coupled_settings([result.run for result in chart.results]))
    texts = [title, short_label(f"With {coupled}")] if coupled else [title]
    axes.set_xlabel("\n".join(textwrap.fill(text, 48 if look.narrow else 110) for text in texts))
