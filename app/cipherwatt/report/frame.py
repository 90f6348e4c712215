"""What all charts share: colours, axes, labels, legend and the mark on simulated results."""

import io
import math
import textwrap
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator, NullFormatter

from cipherwatt.analysis.labels import numbered
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.model_error import simulated_text, validation_text
from cipherwatt.analysis.readings import at_voltage
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.short_names import short_names

_LABEL_WIDTH, _NARROW_LABEL_WIDTH, _LONGEST_LABEL = 48, 26, 140
_BOLD_LETTER_EM = 0.63
_ROWS_IN_VIEW = 14
_OKABE_ITO = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#b5a800", "#56b4e9", "#d55e00")
_drawing = threading.Lock()
"""matplotlib has one set of parameters, and the window draws while a thread writes a report."""


@dataclass(frozen=True)
class Look:
    """Colours. The default series is Okabe and Ito's, which suits any common colour blindness."""

    background: str = "#ffffff"
    text: str = "#1a202a"
    muted: str = "#566170"
    grid: str = "#e9ecf0"
    warning: str = "#8a5a00"
    series: Sequence[str] = _OKABE_ITO
    narrow: bool = False
    """For one column of a paper: small type, and the legend below."""

    def colour(self, index: int) -> str:
        """Return the colour of a series."""
        return self.series[index % len(self.series)]

    @property
    def points(self) -> int:
        """The size of the type."""
        return 7 if self.narrow else 9

    @contextmanager
    def drawing(self, figure: Figure) -> Iterator[None]:
        """Draw on an empty figure in this look."""
        with self.applied():
            figure.set_facecolor(self.background)
            pad = 0.03 if self.narrow else 0.12
            figure.set_layout_engine("constrained", w_pad=pad, h_pad=pad / 2)
            yield
            for axes in figure.axes:  # Ticks are made late, and would miss the parameters.
                axes.tick_params(
                    which="both", colors=self.muted, labelcolor=self.text, labelsize=self.points,
                    grid_color=self.grid,
                )  # fmt: skip

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Set matplotlib's parameters temporarily. Users' text is never taken as mathematics."""
        style: dict[Any, Any] = {
            "text.parse_math": False, "svg.fonttype": "path", "svg.hashsalt": "cipherwatt",
            "font.size": self.points, "pdf.fonttype": 42,
            "text.color": self.text, "axes.labelcolor": self.muted,
            "axes.facecolor": self.background, "axes.edgecolor": self.muted, "axes.axisbelow": True,
            "axes.spines.top": False, "axes.spines.right": False, "grid.color": self.grid,
            "xtick.color": self.muted, "ytick.color": self.muted, "legend.frameon": False,
            "xtick.labelcolor": self.text, "ytick.labelcolor": self.text,
        }  # fmt: skip
        with _drawing, matplotlib.rc_context(style):
            yield


PRINT = Look(
    series=("#08415c", "#e69f00", "#a9d3ee", "#007a59", "#f0e442", "#8fb8d4", "#7a2e00"),
    narrow=True,
)
"""Neighbours in its series differ in lightness, so that they stay apart in grey."""


FORMATS = ("png", "svg", "pdf")


def look_for(file_format: str) -> Look:
    """A PDF is for a paper, and the others are for a screen."""
    return PRINT if file_format == "pdf" else Look()


def rendered(
    paint: Callable[[Figure, Look], object], file_format: str, height_in: float | None = None
) -> bytes:
    """Return what `paint` draws, in one of `FORMATS`. A PDF is as wide as a column, 88 mm."""
    look, data = look_for(file_format), io.BytesIO()
    width_in, usual_in = (3.46, 3.0) if look.narrow else (9, 3.8)
    paint(figure := Figure((width_in, height_in or usual_in)), look)
    undated: Any = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(file_format)
    with look.applied():
        figure.savefig(data, format=file_format, dpi=160, metadata=undated)
    return data.getvalue()


@dataclass
class Chart:
    """One chart while it is drawn. `targets` pairs what can be clicked with its run."""

    figure: Figure
    results: list[RunResult]
    metric: str
    look: Look
    across: Sequence[str] = ()
    """The two settings of a heat map, if they were chosen."""
    targets: list[tuple[Any, RunResult]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.axes: Any = self.figure.add_subplot()
        self.labels = chart_labels(self.results, self.look)
        self.headlines = [result.headline(self.metric) or 0.0 for result in self.results]
        self.estimates = [result.estimate for result in self.results if result.estimate]
        self.mark(simulated_text(self.estimates, self.metric))

    def mark(self, text: str) -> None:
        """Head a simulated chart. One that does not plot `metric` says here what holds for it."""
        if self.estimates:
            word = "SIMULATED" if len(self.estimates) == len(self.results) else "PARTLY SIMULATED"
            mark_simulated(self.figure, word + text, self.look)

    def mark_relative(self) -> None:
        """Head a chart of shares or changes, to which the range of a figure does not apply."""
        self.mark(validation_text(self.estimates))

    def title_of(self, metric: str) -> str:
        """Name a figure for an axis: "Energy per transaction at 3.3 V"."""
        about = METRICS[metric]
        voltages_v = [result.voltage_v for result in self.results if about.needs_voltage]
        return f"{about.title} per transaction{at_voltage(voltages_v)}"

    def scale(self, axis: Any, metric: str, values: Sequence[float] = ()) -> None:
        """Label an axis, which turns logarithmic if `values` lie far apart."""
        about = METRICS[metric]
        is_log = bool(values) and min(values) > 0 and max(values) > 60 * min(values)
        if is_log:
            (self.axes.set_xscale if axis is self.axes.xaxis else self.axes.set_yscale)("log")
            axis.set_minor_formatter(NullFormatter())
        shares = FuncFormatter(lambda value, _: about.format(value))
        axis.set_major_formatter(shares if about.unit == "%" else EngFormatter(about.unit))
        axis.set_label_text(self.title_of(metric) + (" (log scale)" if is_log else ""))
        axis.grid(True)
        if self.look.narrow and not is_log:
            axis.set_major_locator(MaxNLocator(4))

    def rows(self) -> None:
        """Give each run a row, from the top."""
        self.axes.set_yticks(range(len(self.labels)), self.labels)
        self.axes.set_ylim(max(len(self.labels), 3) - 0.4, -0.6)
        if len(self.labels) > _ROWS_IN_VIEW and not self.look.narrow:
            self.axes.xaxis.set_label_position("top")  # The bottom needs scrolling.
            self.axes.tick_params(axis="x", top=True, labeltop=True)

    def legend(self, handles: Sequence[Any], labels: Sequence[str]) -> None:
        """Name the series beside the plot, or below a narrow one."""
        if self.look.narrow:
            columns = max(min(56 // (max(map(len, labels), default=0) + 6), 4), 1)
            self.figure.legend(handles, labels, loc="outside lower center", ncols=columns)
        else:
            self.axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1))

    def arms(self, rows: Sequence[int]) -> Any:
        """Return the two arms of each run's interval, for error bars."""
        pairs = [np.subtract(self.reach(row), self.headlines[row]) * (-1, 1) for row in rows]
        return np.array(pairs).T.clip(0)

    def reach(self, row: int) -> tuple[float, float]:
        """Return how low and high a figure may be: by the model's range, if it is simulated."""
        result = self.results[row]
        if bounds := result.model_bounds(self.metric):
            return bounds
        interval = result.stats[self.metric].headline_interval
        return (interval.low, interval.high) if interval else (math.nan, math.nan)


def short_label(label: str) -> str:
    """Cut a label to fit. Undecodable bytes of a file name cannot be drawn."""
    label = label.encode(errors="replace").decode()
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"


def chart_labels(results: Sequence[RunResult], look: Look) -> list[str]:
    """Name runs by what sets them apart. A long name is wrapped, since its end may differ."""
    names, marks = short_names([result.run for result in results]), origin_marks(results)
    whole = numbered([short_label(name) + mark for name, mark in zip(names, marks, strict=True)])
    return [textwrap.fill(n, _NARROW_LABEL_WIDTH if look.narrow else _LABEL_WIDTH) for n in whole]


def mark_simulated(figure: Figure, text: str, look: Look) -> None:
    """Say above a chart that it is simulated."""
    letters = 72 * figure.get_figwidth() / (_BOLD_LETTER_EM * look.points)
    text = textwrap.fill(text, max(int(letters), 40))
    figure.suptitle(text, x=0.985, ha="right", color=look.warning, weight="bold", size=look.points)


def origin_marks(results: Sequence[RunResult]) -> list[str]:
    """Return what to add to each run's label, where only some runs are simulated."""
    is_mixed = not all(result.estimate for result in results)
    return [" (simulated)" if is_mixed and result.estimate else "" for result in results]
