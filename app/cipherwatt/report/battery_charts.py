"""Battery life against the reporting period, and where the day's charge goes."""

import textwrap
from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from cipherwatt.analysis.battery.best import best_ranges
from cipherwatt.analysis.battery.device import PERIODS_S
from cipherwatt.analysis.battery.life import Life, life_s
from cipherwatt.analysis.battery.supply import DAY_S, YEAR_S, Question
from cipherwatt.analysis.model_error import expected_text, validation_text
from cipherwatt.model.units import duration, si
from cipherwatt.report.frame import Chart, Look, short_label

MAX_SHOWN = 8
_PERIODS = {1: "1 s", 10: "10 s", 60: "1 min", 900: "15 min", 3600: "1 h", DAY_S: "1 day"}
_LIVES = {
    3600: "1 h", DAY_S: "1 day", 7 * DAY_S: "1 week", YEAR_S / 12: "1 month",
    YEAR_S / 4: "3 months", YEAR_S: "1 year", 3 * YEAR_S: "3 years", 10 * YEAR_S: "10 years",
}  # fmt: skip
_MAX_PARTS = 9
_LINE_IN, _ENTRY_GAP_IN, _MARGINS_IN, _LEGEND_BELOW_IN = 0.15, 0.06, 0.85, 0.5


def _longest(found: Sequence[Life]) -> list[Life]:
    known = (life for life in found if life.device.is_known)
    return sorted(known, key=lambda life: -(life.life_s or 0.0))[:MAX_SHOWN]


def _entry(life: Life) -> str:
    return textwrap.fill(short_label(life.device.label), 28)


def _fitting(found: list[Life], height_in: float) -> list[Life]:
    """Return as many as a legend beside the plot has room for. A taller one squashes the plot."""
    needs_in = np.cumsum(
        [_LINE_IN * (_entry(life).count("\n") + 1) + _ENTRY_GAP_IN for life in found]
    )
    return found[: max(int((needs_in <= height_in - _MARGINS_IN).sum()), 2)]


def _some(shown: Sequence[Life], found: Sequence[Life]) -> str:
    return f" (best {len(shown)} of {len(found)} runs)" if len(shown) < len(found) else ""


def _life_ticks(low_s: float, high_s: float) -> dict[float, str]:
    """Lives that lie close together need finer steps than `_LIVES` has."""
    if sum(low_s <= tick_s <= high_s for tick_s in _LIVES) >= 3:
        return dict(_LIVES)
    unit_s, name = (3600.0, "h") if high_s < 3 * DAY_S else (DAY_S, "days")
    steps = MaxNLocator(5, steps=[1, 2, 5]).tick_values(low_s / unit_s, high_s / unit_s)
    return {n * unit_s: f"{n:,g} {name}" for n in map(float, steps) if n > 0}


def has_chart(found: Sequence[Life]) -> bool:
    """Whether any run's whole period is known."""
    return bool(_longest(found))


def draw_lives(found: Sequence[Life], question: Question, figure: Figure, look: Look) -> None:
    """Draw a line for each of the runs that last longest, and mark where the best one changes."""
    shown = _longest(found) if look.narrow else _fitting(_longest(found), figure.get_figheight())
    lines = {
        life.device: [life_s(life.device, period_s, question) or np.nan for period_s in PERIODS_S]
        for life in shown
    }
    with look.drawing(figure):
        chart = Chart(figure, [life.device.result for life in shown], "charge_c", look)
        ranges = [life.factors for life in shown if life.factors]
        chart.mark(expected_text(ranges, "the life") + validation_text(chart.estimates))
        axes, handles = chart.axes, []
        axes.set(xscale="log", yscale="log")
        for index, (device, line) in enumerate(lines.items()):
            dashes = ("-", "--", "-.")[index % 3] if look.narrow else "-"
            dashes, colour = (dashes, look.colour(index)) if device.is_fit else (":", look.muted)
            handles += axes.plot(PERIODS_S, line, dashes, color=colour, linewidth=1.6)
        for span in best_ranges([life.device for life in found])[1:]:
            period_s = span.start_s
            lasts_s = life_s(span.devices[0], period_s, question) or np.nan
            axes.plot(period_s, lasts_s, "o", color=look.text, markersize=5)
            side = 1 if period_s < 8 else -1  # At the left edge it would cover the axis.
            axes.annotate(
                f"Crossover\nat {duration(period_s)}", (period_s, lasts_s), (6 * side, 6),
                textcoords="offset points", ha="left" if side > 0 else "right",
            )  # fmt: skip
        for period_s in {life.period_s for life in shown}:
            axes.axvline(period_s, color=look.muted, linewidth=0.8)
        low, high = axes.get_ylim()
        low, high = low / 1.3, high * 1.3
        for axis, ticks in ((axes.xaxis, _PERIODS), (axes.yaxis, _life_ticks(low, high))):
            axis.set_ticks(list(ticks), list(ticks.values()))
            axis.set_minor_locator(NullLocator())
        axes.set(
            xlim=(PERIODS_S[0], PERIODS_S[-1]), ylim=(low, high),
            xlabel=f"Time between transactions{_some(shown, found)}",
            ylabel=f"Life on {question.supply.title}",
        )  # fmt: skip
        axes.grid(True)
        chart.legend(handles, list(map(_entry, shown)))


def draw_parts(found: Sequence[Life], question: Question, figure: Figure, look: Look) -> None:
    """Draw each run's day as shares of the charge that leaves the cell."""
    shown = [life for life in _longest(found) if life.parts_a]
    width = 26 if look.narrow else 48
    labels = [textwrap.fill(short_label(life.device.label), width) for life in shown]
    lines = max((label.count("\n") for label in labels), default=0) + 2
    around_in = _MARGINS_IN + (_LEGEND_BELOW_IN if look.narrow else 0)
    room = int((figure.get_figheight() - around_in) * 72 / (1.25 * look.points * lines))
    shown = shown[: max(room, 2)]
    drains = [
        {name: x for name, x in (life.parts_a | life.losses_a).items() if x > 0} for life in shown
    ]
    shares = [{name: x / sum(drain.values()) for name, x in drain.items()} for drain in drains]
    weights = sum(map(Counter, shares), Counter[str]())
    largest = dict(weights.most_common(_MAX_PARTS))
    names = [name for name in weights if name in largest]
    names.sort(key=lambda name: any(name in life.losses_a for life in shown))
    with look.drawing(figure):
        chart = Chart(figure, [life.device.result for life in shown], "charge_c", look)
        chart.mark_relative()
        axes, handles = chart.axes, []
        rows, starts = range(len(shown)), np.zeros(len(shown))
        for index, name in enumerate(names):
            widths = np.array([share.get(name, 0.0) for share in shares])
            handles.append(
                axes.barh(
                    rows, widths, 0.7, starts, color=look.colour(index), linewidth=0,
                    hatch="////" if index >= len(look.series) else "", edgecolor=look.background,
                )
            )  # fmt: skip
            starts = starts + widths
        if (starts < 0.995).any():
            handles.append(axes.barh(rows, 1 - starts, 0.7, starts, color=look.muted, alpha=0.3))
            names.append("other")
        chart.labels = [
            f"{label}\n{si(sum(drain.values()) * DAY_S / 3600, 'Ah')} a day"
            for label, drain in zip(labels, drains, strict=False)
        ]
        chart.rows()
        axes.set(xlim=(0, 1), xlabel=f"Share of the daily charge{_some(shown, found)}")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        chart.legend(handles, names)


PAINTERS = {"battery": draw_lives, "battery-parts": draw_parts}
"""For each of `kinds.BATTERY`."""
