"""What the Compare page shows. It is worked out on another thread, which loads matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from cipherwatt.analysis.comparison import leading_metric, planned
from cipherwatt.analysis.effects import effects
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.setting_table import SettingTable
from cipherwatt.analysis.studies import studies_of
from cipherwatt.gui.chart_canvas import Paint
from cipherwatt.report.kinds import BY_ROWS, STUDY

_MOST_ROWS, _PAGE_ROWS = 60, 20
"""A row takes about 20 ms to draw, so a chart with more than the first number has pages."""


@dataclass(frozen=True)
class Offers:
    """What can be chosen for some runs: their metrics and their swept settings, with titles."""

    metrics: dict[str, str]
    usual_metric: str
    swept: dict[str, str]
    has_study: bool


@dataclass(frozen=True)
class Layout:
    """One chart. `pages` has a title for the first row of each, if it has several."""

    finding: str
    pages: dict[int, str]
    height_in: float | None
    """A chart with a row for each run may need this much. The others take the room there is."""
    paint: Paint | None


def offers_for(results: Sequence[RunResult]) -> Offers:
    """Return the choices that these runs give."""
    names = [name for name in METRICS if any(name in result.stats for result in results)]
    table = SettingTable.of(result.run for result in planned(results))
    return Offers(
        {name: METRICS[name].title for name in names or ["energy_j"]},
        leading_metric(results),
        {name: table.title(name) for name in table.swept()},
        any(study.compared for study in studies_of(results)),
    )


def layout_for(
    results: Sequence[RunResult], kind: str, metric: str, across: Sequence[str], first_row: int
) -> Layout:
    """Return a chart, on the page that begins with `first_row` if it still has that."""
    from cipherwatt.report import comparison_charts
    from cipherwatt.report.study_chart import draw_study

    if kind == STUDY:
        study = next((study for study in studies_of(results) if study.compared), None)
        return Layout("", {}, None, partial(draw_study, study) if study else None)
    count, part = sum(metric in result.stats for result in results), slice(None)
    firsts = range(0, count, _PAGE_ROWS) if kind in BY_ROWS and count > _MOST_ROWS else ()
    pages = {n: f"Runs {n + 1} to {min(n + _PAGE_ROWS, count)} of {count}" for n in firsts}
    if pages:
        first = first_row if first_row in pages else 0
        part = slice(first, first + _PAGE_ROWS)
    height_in = comparison_charts.height_in(kind, results, metric, across=across, part=part)
    is_long = height_in > comparison_charts.height_in("overlay", results, metric)
    return Layout(
        _finding(results, metric) if kind == "effects" else "",
        pages,
        height_in if is_long else None,
        lambda figure, look: comparison_charts.draw(
            figure, kind, results, metric, look, across, part
        ),
    )


def _finding(results: Sequence[RunResult], metric: str) -> str:
    """Name the setting that matters most, and say whether the confidence intervals prove that."""
    found = effects(results, metric)
    if len(found) < 2:
        return ""
    first, second = (effect.difference.interval for effect in found[:2])
    one, other = (effect.subject for effect in found[:2])
    if first and second and first.low > second.high:
        return f"The {one} matters most, then the {other}."
    why = "the confidence intervals overlap" if first and second else "more transactions are needed"
    return f"The {one} seems to matter more than the {other}, but {why}."
