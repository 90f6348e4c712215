"""Write an HTML report on sessions, the one page with a product's answer, or one chart."""

import argparse

from cipherwatt.analysis.advice import QUANTUM_SAFE, USUAL_BITS, advise
from cipherwatt.analysis.battery import best, life
from cipherwatt.analysis.battery.supply import DAY_S, Question, battery_settings
from cipherwatt.analysis.fit import size_note
from cipherwatt.analysis.lives_table import lives_table
from cipherwatt.analysis.product.answer import as_json
from cipherwatt.analysis.product.description import TARGETS, stored_product
from cipherwatt.analysis.product.summary import summary_of
from cipherwatt.analysis.score import scores
from cipherwatt.analysis.studies import studies_of
from cipherwatt.bench.discovery.catalog import Catalog
from cipherwatt.bench.plans.isolation import next_runs
from cipherwatt.cli import common
from cipherwatt.cli.answer_text import print_answer
from cipherwatt.cli.results_table import print_with_notes
from cipherwatt.cli.terminal import printable
from cipherwatt.model.errors import InputError
from cipherwatt.model.job import Job
from cipherwatt.model.settings import Setting, Values
from cipherwatt.report.kinds import CHARTS
from cipherwatt.report.page import Report, sections

_SECURITY = next(target for target in TARGETS if target.name == "security_bits")
_TARGETS = tuple(target for target in TARGETS if target is not _SECURITY)
_PER_DAY = Setting(
    "per_day", "Transactions per day", 0.0, "Replaces the period.", minimum=0, maximum=1e9
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    parser.add_argument("sessions", nargs="+", metavar="SESSION")
    common.add_output(parser, "a name that ends in .html, or in .png, .svg or .pdf for a chart")
    parser.add_argument(
        "--one-page", action="store_true", help="write only the answer, as .html or .pdf"
    )
    text = f"the required security level (default: the plan's target, or {USUAL_BITS})"
    parser.add_argument("--bits", type=int, help=text)
    parser.add_argument(
        "--quantum-safe", choices=QUANTUM_SAFE, default="", metavar="PART",
        help=f"the part that must be quantum-safe: {', '.join(QUANTUM_SAFE)}",
    )  # fmt: skip
    parser.add_argument("--chart", choices=CHARTS, help="the chart to save (default: bars)")
    common.add_metric(parser, "the metric to chart: ", default="")
    parser.add_argument(
        "--across", nargs=2, default=(), metavar="SETTING", help="the two settings of a heat map"
    )
    common.add_settings(parser, (*battery_settings({}), _PER_DAY, *_TARGETS))


def run(args: argparse.Namespace, job: Job) -> None:
    """Run the command."""
    common.check_output(args, inputs=args.sessions)
    if args.one_page and args.chart:
        raise InputError("--one-page and --chart write different files.", "Leave one of them out.")
    battery, targets = _given(args)
    with common.input_sessions(args.sessions, job) as (sessions, results):
        sweep_id, stored = stored_product(sweep for own in sessions for sweep in own.sweeps)
        product = stored.overlaid(battery, targets)
        question = product.question()
        bits = int(product.targets.get(_SECURITY.name, USUAL_BITS))
        report = Report(
            results, args.metric, bits, args.quantum_safe, product, args.across, sweep_id
        )
        if note := size_note(results, [args.metric]):
            job.warn(note)
        offers = next_runs(Catalog.load(), results)
        if args.one_page:
            if warning := report.write_answer(args.out, sessions, args.force):
                job.warn(warning)
        elif args.chart or args.out.lower().endswith((".png", ".svg", ".pdf")):
            report.write_chart(args.chart or "bars", args.out, args.force)
        else:
            report.write_page(args.out, sessions, offers, job, args.force)
        answer = report.answer
        advice = advise(results, bits, args.quantum_safe)
        findings = [text for section in sections(results) for text in section.findings]
        ranking = [
            {
                "name": score.name,
                "per_second": score.per("time_s"),
                "per_joule": score.per("energy_j"),
            }
            for score in scores(results)
        ]
        lives = life.lives(results, question)
        studies = {
            study.name: {"agreement": study.agreement(), "findings": dict(study.findings)}
            for study in studies_of(results)
        }
    if args.json:
        common.print_json(
            {
                "file": args.out,
                "answer": as_json(answer) if answer else None,
                "recommendations": advice.sentences(),
                "left_out": [
                    {"run": omitted.result.run.id, "reason": omitted.reason}
                    for omitted in advice.left_out
                ],
                "next_runs": offers,
                "studies": studies,
                "findings": findings,
                "scores": ranking,
                "battery": list(map(life.as_json, lives)),
            }
        )
    elif answer and (args.one_page or sweep_id or set(targets) - {_SECURITY.name}):
        common.print_written(args, job)
        print_answer(summary_of(answer))
    else:
        common.print_written(args, job)
        print(*map(printable, (*findings, *advice.sentences(), *offers)), sep="\n")
        is_cycle = life.asks_for_life(result.run.info.setup for result in results)
        if (is_cycle and not findings) or battery:
            _print_lives(lives, question)


def _given(args: argparse.Namespace) -> tuple[Values, Values]:
    """Return what the flags say of the battery, and of the targets."""
    battery, targets = common.given(args, battery_settings({})), common.given(args, _TARGETS)
    if args.per_day is not None:
        battery["period_s"] = DAY_S / max(float(_PER_DAY.parse(args.per_day)), 1 / 365)
    if args.bits is not None:
        targets[_SECURITY.name] = _SECURITY.parse(args.bits)
    return battery, targets


def _print_lives(lives: list[life.Life], question: Question) -> None:
    print(f"\n{question.supply}:")
    print_with_notes(lives_table(lives))
    sentences = (best.headline(lives), best.basis(lives), *life.grouped_warnings(lives))
    print(*map(printable, filter(None, sentences)), sep="\n")
