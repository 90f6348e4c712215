"""One self-contained HTML page for a set of runs, and single charts as files."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from matplotlib.figure import Figure

from cipherwatt.analysis import run_columns as columns
from cipherwatt.analysis.advice import advise
from cipherwatt.analysis.battery import best, life
from cipherwatt.analysis.battery.supply import Question
from cipherwatt.analysis.comparison import (
    baseline_of,
    in_order,
    leading_metric,
    planned,
    ranking_notes,
)
from cipherwatt.analysis.contrast import changes
from cipherwatt.analysis.effects import effects
from cipherwatt.analysis.fit import fit_section
from cipherwatt.analysis.lives_table import lives_table
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.product.answer import Answer, answer_for, why_unanswered
from cipherwatt.analysis.product.description import Product
from cipherwatt.analysis.product.summary import summary_of
from cipherwatt.analysis.quantum import quantum_section
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.score import score_section
from cipherwatt.analysis.section import Section
from cipherwatt.analysis.setting_table import SettingTable
from cipherwatt.analysis.short_names import shared_text
from cipherwatt.analysis.studies import studies_of
from cipherwatt.analysis.table import Table
from cipherwatt.files.access import PathLike, check_results, real_path, replacing
from cipherwatt.model.errors import InputError, suggestion
from cipherwatt.model.folders import data_folder
from cipherwatt.model.job import Job
from cipherwatt.model.version import VERSION
from cipherwatt.report import battery_charts, comparison_charts, inside
from cipherwatt.report.frame import FORMATS, Look, rendered
from cipherwatt.report.kinds import BATTERY, BY_ROWS, CHARTS, COMPARISONS
from cipherwatt.report.run_facts import run_facts
from cipherwatt.report.study_chart import draw_study
from cipherwatt.storage.session import Session

_MAX_ROWS, _SOME_ROWS = 60, 20
"""A chart with more rows would fill pages, so it shows some runs. The table has them all."""
_METRICS_PER_TABLE = 7
_PRODUCT_CHARTS = ("phases", "battery")
"""A product's answer compares its setups, so its report has only the charts that add to that."""


@dataclass(frozen=True)
class Report:
    """Runs, and what is asked about them. The recommendation is for `bits` of security."""

    results: Sequence[RunResult]
    metric: str = ""
    """What charts and effects show: by default, energy or time."""
    bits: int = 128
    quantum_safe: str = ""
    product: Product = field(default_factory=Product)
    across: Sequence[str] = ()
    """The two settings of a single heat map."""
    sweep_id: str = ""
    """The sweep that has `product`. The answer is from its runs alone."""

    @cached_property
    def answer(self) -> Answer | None:
        """Whether the product meets its targets; None if no run has a battery life.

        Quantum safety is no target of a product, so a report that requires it has no answer.
        """
        if self.quantum_safe:
            return None
        return answer_for(self.results, self.product, self.sweep_id)

    @property
    def leads_with_answer(self) -> bool:
        """Whether the runs are of a product, and not only a comparison of settings."""
        setups = (result.run.info.setup for result in self.results)
        is_product = self.sweep_id or self.product.targets
        return bool(is_product or (life.asks_for_life(setups) and not _compared(self.results)))

    def write_answer(self, path: PathLike, sessions: Sequence[Session], overwrite: bool) -> str:
        """Save the answer as one page of HTML or PDF, by the file's suffix. Return any warning."""
        target = real_path(path)
        if (suffix := target.suffix.lower()) not in (".html", ".htm", ".pdf"):
            fix = "End the name in .html or .pdf."
            raise InputError(f"The one page cannot be saved as {target.name}.", fix)
        if self.quantum_safe:
            fix = "Leave out --quantum-safe. The page says what post-quantum TLS would add."
            raise InputError("The one page cannot require quantum safety.", fix)
        if self.answer is None:
            raise why_unanswered(self.results, self.product)
        check_results(target, (result.run for result in self.results))
        title, summary = (
            _provenance(sessions, self.results, self.sweep_id)["title"],
            summary_of(self.answer),
        )
        if suffix == ".pdf":
            # reportlab is slow to load.
            from cipherwatt.report.answer_pdf import answer_pdf, font_warning

            content, warning = answer_pdf(str(title), summary), font_warning(str(title), summary)
        else:
            page = _template("answer_page.html").render(title=title, summary=summary)
            content, warning = page.encode("utf-8", "replace"), ""
        with replacing(target, overwrite) as draft:
            draft.write_bytes(content)
        return warning

    def write_chart(self, kind: str, path: PathLike, overwrite: bool) -> None:
        """Save one of `CHARTS` as PNG, SVG or PDF, by the file's suffix."""
        target, results = real_path(path), self.results
        if (file_format := target.suffix.lower()[1:]) not in FORMATS:
            fix = "End the name in .png, .svg or .pdf."
            raise InputError(f"A chart cannot be saved as {target.name}.", fix)
        varied = SettingTable.of(result.run for result in planned(results)).varying()
        if name := next((name for name in self.across if name not in varied), None):
            raise InputError(f"The runs do not differ in '{name}'.", suggestion(name, varied))
        if kind in COMPARISONS:
            metric = self.metric or leading_metric(results)
            content = comparison_charts.picture(kind, results, metric, file_format, self.across)
        elif kind in BATTERY:
            question = self.product.question()
            if not (lives := life.lives(results, question)):
                raise InputError("No run has a charge per transaction.", "Record one with a meter.")
            if not battery_charts.has_chart(lives):
                raise InputError(" ".join(life.grouped_warnings(lives)))
            content = rendered(partial(battery_charts.PAINTERS[kind], lives, question), file_format)
        elif study := next((study for study in studies_of(results) if study.compared), None):
            content = rendered(partial(draw_study, study), file_format)
        else:
            raise InputError("No run matches a published figure.", "Sweep a study's plan first.")
        check_results(target, (result.run for result in results))
        with replacing(target, overwrite) as draft:
            draft.write_bytes(content)

    def write_page(
        self, path: PathLike, sessions: list[Session], offers: list[str], job: Job, overwrite: bool
    ) -> None:
        """Save the HTML page. `offers` suggest runs that would make a comparison fair."""
        if not (results := in_order(self.results)):
            raise InputError("There is no run to report on.", "Record or import one first.")
        if (target := real_path(path)).suffix.lower() not in ("", ".html", ".htm"):
            fix = "End the name in .html."
            raise InputError(f"A report cannot be saved as {target.name}.", fix)
        check_results(target, (result.run for result in results))
        question, metric = self.product.question(), self.metric or leading_metric(results)
        answer = self.answer if self.leads_with_answer else None
        own = planned(results) or results
        is_product = answer is not None and len(own) < len(results)
        base = baseline_of(results)
        base_first = sorted(own, key=lambda result: result is not base)
        looked_into = [answer.best.result] if answer and is_product else base_first
        kinds = _PRODUCT_CHARTS if is_product else CHARTS
        with replacing(target, overwrite) as draft:
            page = _template("report.html").render(
                _provenance(sessions, results, self.sweep_id) | _tables(results, is_product),
                summary=summary_of(answer) if answer else None,
                is_product=is_product,
                advice=advise(results, self.bits, self.quantum_safe),
                sections=sections(results),
                next_runs=offers,
                metric=METRICS[metric],
                effects=effects(results, metric),
                studies=list(studies_of(results)),
                study_chart=lambda study: _embedded(partial(draw_study, study)),
                battery=_battery(results, question, kinds),
                ladders=inside.ladders(looked_into),
                modules=inside.module_tables(looked_into),
                builds=inside.builds(results),
                ranges=inside.range_tables(results),
                charts=_charts(own, metric, kinds, job),
            )
            draft.write_text(page, "utf-8", errors="replace")


def _template(name: str) -> Template:
    loader = FileSystemLoader(data_folder("resources"))
    options: dict[str, Any] = {"undefined": StrictUndefined, "trim_blocks": True}
    return Environment(loader=loader, autoescape=True, **options).get_template(name)


def _battery(
    results: Sequence[RunResult], question: Question, kinds: Sequence[str]
) -> dict[str, Any]:
    lives = life.lives(results, question)
    return {
        # For runs that sleep, battery life is the main result, so it comes first.
        "leads": life.asks_for_life(result.run.info.setup for result in results),
        "supply": question.supply,
        "table": lives_table(lives, detailed=True),
        "headline": best.headline(lives),
        "basis": best.basis(lives),
        "crossovers": best.crossovers_text(best.best_ranges([answer.device for answer in lives])),
        "warnings": life.grouped_warnings(lives),
        "charts": [
            (BATTERY[kind], _embedded(partial(paint, lives, question)))
            for kind, paint in battery_charts.PAINTERS.items()
            if kind in kinds and battery_charts.has_chart(lives)
        ],
    }


def sections(results: Sequence[RunResult]) -> list[Section]:
    """Return the parts of the report that only some sets of runs have."""
    return [*filter(None, [fit_section(results)]), *_compared(results)]


def _compared(results: Sequence[RunResult]) -> list[Section]:
    own = planned(results)
    return list(filter(None, (quantum_section(own), score_section(own))))


def _embedded(paint: Callable[[Figure, Look], object]) -> str:
    return base64.b64encode(rendered(paint, "svg")).decode()


def _spread_over(results: Sequence[RunResult], metric: str) -> list[RunResult]:
    known = (result for result in results if metric in result.stats)
    ranked = sorted(known, key=lambda result: result.stats[metric].headline)
    places = {round(n * (len(ranked) - 1) / (_SOME_ROWS - 1)) for n in range(_SOME_ROWS)}
    return [result for place, result in enumerate(ranked) if place in places]


def _charts(
    results: Sequence[RunResult], metric: str, kinds: Sequence[str], job: Job
) -> list[tuple[str, str]]:
    swept = len(SettingTable.of(result.run for result in results).swept())
    unfit = {
        "effects": swept < 1,
        "heat-map": swept < 2,
        "phases": not any(len(result.phases) > 1 for result in results),
        "overlay": not any(result.samples for result in results),
        "trade-offs": not any(result.run.info.security for result in results),
    }
    found = []
    for index, (kind, title) in enumerate(COMPARISONS.items()):
        job.check()
        job.progress("Drawing", index / len(COMPARISONS))
        if kind in kinds and not unfit.get(kind):
            shown = results
            if kind in BY_ROWS and len(results) > _MAX_ROWS:
                shown = _spread_over(results, metric)
                title += f": {len(shown)} of {len(results)} runs, from the lowest to the highest"
            drawn = comparison_charts.picture(kind, shown, metric, "svg")
            found.append((title, base64.b64encode(drawn).decode()))
    return found


def _tables(everything: Sequence[RunResult], is_product: bool) -> dict[str, Any]:
    """A product's further runs have one short table, and are in no other."""
    results, base = planned(everything) or everything, baseline_of(everything)
    runs, count = [result.run for result in results], len(results)
    all_rows = columns.shown_rows(everything, base)
    columns.with_own_baselines(all_rows)
    in_advice = () if is_product else ranking_notes(results)
    all_marked, warnings = columns.marked_rows(all_rows, in_advice)
    rows, marked = all_rows[:count], all_marked[:count]
    usual = [
        columns.SETUP, columns.SOURCE, columns.SECURITY, columns.COUNT, columns.TIME,
        columns.ENERGY, columns.UNCERTAINTY, *columns.first_if_higher(results), columns.VOLTAGE,
        columns.METER_ERROR,
    ]  # fmt: skip
    usual[1:1] = columns.unnamed_columns(runs)
    notes = [*columns.run_notes(results), columns.METER_ERROR.help]
    others = list(map(columns.metric_column, columns.other_metrics(results)))
    # A printed page has no tooltips, so the cell says why a verdict is missing.
    change = replace(columns.CHANGE, value=partial(columns.change_cell, in_full=True))
    differing = columns.result_column(
        "Settings that differ",
        lambda result: "; ".join(map(str, changes(base, result))),
        align="left",
    )
    further = [
        columns.SETUP, columns.SOURCE, columns.TIME, columns.ENERGY,
        replace(columns.CHANGE, title="Change"),
    ]  # fmt: skip
    return {
        "recordings": columns.recordings_table(marked),
        "results": Table(usual, marked, [" ".join(notes)]),
        "further": Table(further, all_marked[count:]),
        "other_metrics": [
            Table([columns.SETUP, *others[first : first + _METRICS_PER_TABLE]], rows)
            for first in range(0, len(others), _METRICS_PER_TABLE)
        ],
        "differences": Table([columns.SETUP, columns.SOURCE, change, differing], rows),
        "warnings": warnings,
        "shared": shared_text([result.run for result in everything]),
        "facts": run_facts(all_rows),
    }


def _provenance(
    sessions: Sequence[Session], results: Sequence[RunResult], sweep_id: str
) -> dict[str, Any]:
    sweeps = [sweep for session in sessions for sweep in session.sweeps]
    sweeps.sort(key=lambda sweep: sweep.get("id") != sweep_id)  # The answer's plan gives the title.
    plans = [sweep["plan"] for sweep in sweeps if isinstance(sweep.get("plan"), dict)]
    return {
        "title": next(
            (plan["title"] for plan in plans if plan.get("title")), sessions[0].path.stem
        ),
        "sessions": sessions,
        "plans": plans,
        "dropped": [setup for sweep in sweeps for setup in sweep.get("dropped", ())],
        "changes": [change for sweep in sweeps for change in sweep.get("changes", ())],
        "origins": {result.run.info.origin for result in results},
        "version": VERSION,
        "made": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    }
