"""The charts of a comparison, drawn once for the window, the report and picture files."""

import math
import re
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from cipherwatt.analysis.advice import best_trade_offs
from cipherwatt.analysis.comparison import in_order
from cipherwatt.analysis.labels import SEPARATOR, label_parts, natural_key, phase_series
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.model_error import expected_text, simulated_text, validation_text
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.setting_table import SettingTable
from cipherwatt.analysis.transaction import PHASE_AMOUNTS
from cipherwatt.report.effect_charts import (
    MAX_HEAT_ROWS,
    effect_bars,
    effect_lines,
    heat_grid,
    heat_map,
)
from cipherwatt.report.frame import (
    Chart,
    Look,
    chart_labels,
    look_for,
    origin_marks,
    rendered,
    short_label,
)
from cipherwatt.report.kinds import BY_ROWS

MAX_OVERLAID = 7
_MAX_LABELLED = 9
_SHAPES = "Ds^vP*X"
_HATCHES = ("", "////", "....", "xxxx", "||||", "----", "++++")
"""For a colour that recurs."""


def _grid(results: Sequence[RunResult]) -> tuple[list[str], list[str]] | None:
    """Return each run's group and clock, if bars can stand in groups with one for each clock."""
    if any(result.run.info.follows_up for result in results):  # These go by their names.
        return None
    parts = label_parts(SettingTable.of(result.run for result in results))
    clocks = [words.pop("clock_mhz", "") for words in parts]
    marked = zip(parts, origin_marks(results), strict=True)
    rests = [short_label(SEPARATOR.join(words.values())) + mark for words, mark in marked]
    groups = set(rests)
    is_grid = len(set(zip(rests, clocks, strict=True))) == len(parts) > len(groups) > 1
    fits = is_grid and all(clocks) and len(groups) <= 10 and max(map(len, groups)) < 40
    return (rests, clocks) if fits else None


def _bars(chart: Chart) -> None:
    if (grid := _grid(chart.results)) is None:
        _ranked_bars(chart)
        return
    rests, clocks = grid
    groups, series = list(dict.fromkeys(rests)), sorted(set(clocks), key=natural_key)
    width, handles, look = 0.8 / len(series), [], chart.look
    slots: dict[int, float] = {}
    for group in groups:  # A group's bars are centred on its label.
        rows = [row for row, rest in enumerate(rests) if rest == group]
        rows.sort(key=lambda row: series.index(clocks[row]))
        slots |= {row: place - (len(rows) - 1) / 2 for place, row in enumerate(rows)}
    for index, clock in enumerate(series):
        rows = [row for row, own in enumerate(clocks) if own == clock]
        places = [groups.index(rests[row]) + width * slots[row] for row in rows]
        heights = [chart.headlines[row] for row in rows]
        style = {"yerr": chart.arms(rows), "color": look.colour(index), "ecolor": look.text}
        bars = chart.axes.bar(places, heights, width * 0.92, **style)
        chart.targets += zip(bars, (chart.results[row] for row in rows), strict=True)
        handles.append(bars)
        if len(groups) * len(series) <= _MAX_LABELLED and not look.narrow:
            chart.axes.bar_label(bars, list(map(METRICS[chart.metric].format, heights)), padding=3)
    chart.axes.margins(y=0.1)
    is_crowded = (chart.figure.get_figwidth() - 2) / len(groups) < 0.7 and not chart.look.narrow
    fill = textwrap.TextWrapper(7 if is_crowded else 14, break_long_words=not is_crowded).fill
    names = ["\n".join(map(fill, group.split(SEPARATOR))) for group in groups]
    if is_crowded:
        names = [re.sub(r"(?<=\w{3})-(?=\d{4})", "-\n", name) for name in names]
    chart.axes.set_xticks(range(len(groups)), names)
    if chart.look.narrow and len(groups) > 4:
        names = [textwrap.fill(group, 20) for group in groups]
        chart.axes.set_xticks(
            range(len(groups)), names, rotation=60, ha="right", va="center", rotation_mode="anchor"
        )
    chart.scale(chart.axes.yaxis, chart.metric, chart.headlines)
    chart.legend(handles, series)


def _ranked_bars(chart: Chart) -> None:
    rows, look = range(len(chart.results)), chart.look
    bars = chart.axes.barh(
        rows, chart.headlines, 0.7, xerr=chart.arms(rows), color=look.colour(0), ecolor=look.text
    )
    chart.targets += zip(bars, chart.results, strict=True)
    chart.scale(chart.axes.xaxis, chart.metric, chart.headlines)
    for row, headline in enumerate(chart.headlines):
        place = (np.fmax(chart.reach(row)[1], headline), row)
        text = METRICS[chart.metric].format(headline)
        # The text stands at the end of the range, so alone it would read as that end.
        if range_text := chart.results[row].range_text(chart.metric):
            text += f" ({range_text})"
        chart.axes.annotate(text, place, (5, 0), textcoords="offset points", va="center")
    chart.axes.margins(x=0.4 if any(result.estimate for result in chart.results) else 0.12)
    chart.rows()


def _boxes(chart: Chart) -> None:
    line, look = {"color": chart.look.muted}, chart.look
    drawn = chart.axes.boxplot(
        [result.values(chart.metric) for result in chart.results],
        positions=range(len(chart.results)),
        orientation="horizontal",
        widths=0.6,
        patch_artist=True,
        boxprops={"facecolor": look.colour(0), "edgecolor": look.colour(0)},
        medianprops={"color": look.text},
        showmeans=METRICS[chart.metric].by_mean,
        meanprops={"marker": "D", "markerfacecolor": look.colour(1), "markeredgewidth": 0},
        whiskerprops=line,
        capprops=line,
        flierprops={"markeredgecolor": look.muted, "markersize": 4},
    )
    chart.targets += zip(drawn["boxes"], chart.results, strict=True)
    if drawn["means"]:
        chart.legend([drawn["means"][0], drawn["medians"][0]], ["Mean", "Median"])
    chart.scale(chart.axes.xaxis, chart.metric, chart.headlines)
    chart.rows()


def _histograms(chart: Chart) -> None:
    """Runs lie far apart and are narrow, so each is drawn about its own median."""
    chart.mark_relative()
    shares = [
        100 * (result.values(chart.metric) / (result.median(chart.metric) or 1.0) - 1)
        for result in chart.results
    ]
    reach = max(float(np.abs(np.concatenate(shares)).max()), 0.01)
    edges = np.linspace(-reach, reach, 42)
    for row, (result, values) in enumerate(zip(chart.results, shares, strict=True)):
        counts = np.histogram(values, edges)[0]
        colour = chart.look.colour(0)
        if result.stats[chart.metric].peaks:
            colour = chart.look.colour(1)
            chart.labels[row] += " (two peaks)"
        heights = row + 0.4 - 0.8 * counts / counts.max()
        steps = chart.axes.stairs(heights, edges, baseline=row + 0.4, fill=True, color=colour)
        chart.targets.append((steps, result))
    chart.axes.set_xlabel(f"{METRICS[chart.metric].title}: % from each run's median")
    chart.axes.xaxis.grid(True)
    chart.rows()


def _phases(chart: Chart) -> None:
    metric = chart.metric if chart.metric in PHASE_AMOUNTS else "time_s"
    chart.mark(simulated_text(chart.estimates, metric))
    amounts = [
        {phase.name: value for phase in result.phases if (value := getattr(phase, metric))}
        for result in chart.results
    ]
    names = list(dict.fromkeys(name for amount in amounts for name in amount))
    starts, rows, handles = np.zeros(len(amounts)), range(len(amounts)), []
    phases = [phase for result in chart.results for phase in result.phases]
    waiting = {phase.name for phase in phases if phase.waiting}
    names.sort(key=waiting.__contains__)
    series = phase_series(phase.name for phase in phases if not phase.waiting)
    colours: list[str] = []
    for name in names:
        widths, look = np.array([amount.get(name, 0.0) for amount in amounts]), chart.look
        colour = look.muted if name in waiting else look.colour(series[name])
        hatch = _HATCHES[colours.count(colour) % len(_HATCHES)]
        if look.narrow:
            hatch = ("", "", "////", "....", "xxxx", "||||", "\\\\\\\\")[len(colours) % 7]
        colours.append(colour)
        style = {"color": colour, "hatch": hatch, "edgecolor": look.background, "linewidth": 0}
        handles.append(chart.axes.barh(rows, widths, 0.7, starts, **style))
        chart.targets += zip(handles[-1], chart.results, strict=True)
        starts = starts + widths
    totals = np.array(
        [result.stats[metric].mean if metric in result.stats else 0.0 for result in chart.results]
    )
    if ((rest := (totals - starts).clip(0)) > 0.002 * totals).any():
        handles.append(chart.axes.barh(rows, rest, 0.7, starts, color=chart.look.muted, alpha=0.3))
        names.append("too short for the meter")
    chart.scale(chart.axes.xaxis, metric)
    chart.axes.set_xlabel(f"{chart.title_of(metric)} (mean)")
    chart.rows()
    chart.legend(handles, names)


def _overlay(chart: Chart) -> None:
    ranges = [estimate.time for estimate in chart.estimates if estimate.time]
    chart.mark(expected_text(ranges, "the duration") + validation_text(chart.estimates))
    traced = [row for row, result in enumerate(chart.results) if result.samples]
    shown = traced[:: math.ceil(len(traced) / (4 if chart.look.narrow else MAX_OVERLAID)) or 1]
    handles = []
    for index, row in enumerate(shown):
        result = chart.results[row]
        typical = result.typical
        margin_s = 0.04 * (typical.end_s - typical.start_s)
        found = result.run.trace.envelope(typical.start_s - margin_s, typical.end_s + margin_s, 500)
        times = (found.time_s - typical.start_s).repeat(2)
        values = np.column_stack([found.low, found.high]).ravel()
        dashes = ("-", "--", ":", "-.")[index % 4] if chart.look.narrow else "-"
        handles += chart.axes.plot(times, values, dashes, color=chart.look.colour(index), lw=0.9)
        chart.targets.append((handles[-1], result))
    some = f" ({len(shown)} of {len(traced)} runs)" if len(shown) < len(traced) else ""
    chart.axes.set(xlabel=f"Time from the start of the median transaction{some}", ylabel="Current")
    chart.axes.xaxis.set_major_formatter(EngFormatter("s"))
    chart.axes.yaxis.set_major_formatter(EngFormatter("A"))
    chart.axes.grid(True)
    chart.legend(handles, [chart.labels[row] for row in shown])


def _trade_offs(chart: Chart) -> None:
    best, axes, look = best_trade_offs(chart.results, chart.metric), chart.axes, chart.look
    infos = [result.run.info for result in chart.results]
    securities = [None if info.follows_up else info.security for info in infos]
    rated = [(row, security.bits) for row, security in enumerate(securities) if security]
    levels = sorted({bits for _, bits in rated})
    named: dict[str, Any] = {}
    others: dict[str, Any] = {}
    for row, bits in rated:
        result, place = chart.results[row], (levels.index(bits), chart.headlines[row])
        # The legend has the names, since points of one level may lie on top of each other.
        if result not in best:
            [dot] = axes.plot(*place, "o", color=look.muted, alpha=0.5)
            others["Other setups"] = dot
        elif len(best) <= len(_SHAPES):
            shape, colour = _SHAPES[len(named)], look.colour(len(named))
            [dot] = axes.plot(*place, shape, color=colour, markersize=8, zorder=3)
            named[chart.labels[row]] = dot
        else:
            [dot] = axes.plot(*place, "D", color=look.colour(1), zorder=3)
            named["Best trade-off"] = dot
        chart.targets.append((dot, result))
    axes.set_xticks(range(len(levels)), [f"{bits} bit" for bits in levels])
    axes.set_xlabel("Security level (best trade-offs in colour)")
    axes.margins(x=0.15, y=0.15)
    chart.scale(axes.yaxis, chart.metric, [chart.headlines[row] for row, _ in rated])
    axes.set_ylabel(textwrap.fill(axes.get_ylabel(), 26))
    chart.legend([*named.values(), *others.values()], [*named, *others])


_PAINTERS: dict[str, Callable[[Chart], None]] = {
    "bars": _bars,
    "effects": effect_bars,
    "heat-map": heat_map,
    "boxes": _boxes,
    "histograms": _histograms,
    "phases": _phases,
    "overlay": _overlay,
    "trade-offs": _trade_offs,
}


def height_in(
    kind: str,
    results: Sequence[RunResult],
    metric: str,
    look: Look | None = None,
    across: Sequence[str] = (),
    part: slice = slice(None),
) -> float:
    """Return the height that a chart needs, in inches. `part` is as for `draw`."""
    look = look or Look()
    usual, line = (2.6, 0.13) if look.narrow else (3.8, 0.2)
    if kind == "heat-map":
        rows = heat_grid(results, metric, across).rows[:MAX_HEAT_ROWS]
        lines = 1 + max(map(len, rows), default=0) // (26 if look.narrow else 60)
        return max(usual, 1.3 + line * (0.3 + 0.8 * lines) * len(rows))
    if kind == "effects":
        needs = effect_lines(results, metric, look.narrow)
        return max(usual, 1.7 + line * 0.9 * max(needs, default=0) * len(needs))
    if kind not in BY_ROWS or (kind == "bars" and not part.stop and _grid(results)):
        return usual
    lines = max((label.count("\n") for label in chart_labels(results, look)), default=0)
    legend = 0.5 if look.narrow and kind == "phases" else 0.0
    return max(usual - 0.4, 0.9 + legend + line * (1 + 0.7 * lines) * len(results[part]))


def draw(
    figure: Figure,
    kind: str,
    results: Sequence[RunResult],
    metric: str,
    look: Look,
    across: Sequence[str] = (),
    part: slice = slice(None),
) -> list[tuple[Any, RunResult]]:
    """Draw one of `COMPARISONS` on an empty figure, and return what can be clicked.

    With `part`, only those rows are drawn. They keep the names that they have among all runs.
    """
    known = in_order([result for result in results if metric in result.stats])
    with look.drawing(figure):
        if not known:
            text = f"No run has a figure for {METRICS[metric].title.lower()}."
            figure.text(0.5, 0.5, text, ha="center", color=look.muted)
            return []
        chart = Chart(figure, known[part], metric, look, across)
        if len(chart.results) < len(known):
            chart.labels = chart_labels(known, look)[part]
        (_ranked_bars if kind == "bars" and part.stop else _PAINTERS[kind])(chart)
    return chart.targets


def picture(
    kind: str,
    results: Sequence[RunResult],
    metric: str,
    file_format: str,
    across: Sequence[str] = (),
) -> bytes:
    """Return one of `COMPARISONS` as a file's content."""
    return rendered(
        lambda figure, look: draw(figure, kind, results, metric, look, across),
        file_format,
        height_in(kind, results, metric, look_for(file_format), across),
    )
