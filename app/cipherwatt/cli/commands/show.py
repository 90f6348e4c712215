"""Print the results of a session's runs."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from cipherwatt.analysis.footprint import CONFIGURATION, OWN_SIZE
from cipherwatt.analysis.function_table import function_json, function_table
from cipherwatt.analysis.functions import VIEWS, Breakdown, profiled
from cipherwatt.analysis.labels import run_labels
from cipherwatt.analysis.ladder import Step, ladder_of, why_no_ladder
from cipherwatt.analysis.ladder_table import differences, ladder_table, totals
from cipherwatt.analysis.results import analyse
from cipherwatt.analysis.table import Column, Table
from cipherwatt.cli import common
from cipherwatt.cli.results_table import print_with_notes, shown_runs
from cipherwatt.cli.terminal import printable
from cipherwatt.model.errors import InputError
from cipherwatt.model.job import Job
from cipherwatt.model.run import Run
from cipherwatt.storage.session import open_session

_DIRECTION: Column[Step] = Column(
    "By the board", lambda step: step.message.direction if step.message else "", align="left"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    parser.add_argument("session", help="the session file to read")
    text = "add a column to the table; can be repeated: "
    common.add_metric(parser, text, action="append", default=[])
    text = "show only this run, even if it is hidden; can be repeated"
    parser.add_argument("--run", type=int, action="append", metavar="ID", help=text)
    views = parser.add_mutually_exclusive_group()
    text = "show the messages of a typical transaction, with their bytes, time and energy"
    views.add_argument("--messages", action="store_true", help=text)
    text = "show where a virtual board's computing time goes"
    views.add_argument("--functions", action="store_true", help=text)
    text = "print the library configuration that a run's build was compiled with"
    views.add_argument("--configuration", action="store_true", help=text)
    text = "with --functions: what the rows are (default: module)"
    parser.add_argument("--by", choices=VIEWS, help=text)
    text = "with --functions or --messages: add the change from this run"
    parser.add_argument("--baseline", type=int, metavar="ID", help=text)


def run(args: argparse.Namespace, job: Job) -> None:
    """Run the command."""
    looks_inside = args.functions or args.messages
    if args.baseline is not None and not looks_inside:
        fix = "Add one, or use `cipherwatt compare`."
        raise InputError("--baseline needs --functions or --messages.", fix)
    if args.by and not args.functions:
        raise InputError("--by needs --functions.", "Add it.")
    if args.metric and looks_inside:
        raise InputError("--functions and --messages take no --metric.", "Leave it out.")
    with open_session(args.session, job) as session:
        runs = [session.run(run_id) for run_id in dict.fromkeys(args.run or ())]
        runs = runs or shown_runs(session.runs, job)
        if args.configuration:
            _print_configuration(runs, args.json)
        elif args.messages and not args.json:
            _print_messages(runs, None if args.baseline is None else session.run(args.baseline))
        elif not args.functions:
            common.print_summary(runs, args.json, args.metric, notes=session.notes)
        elif args.baseline is None:
            _print_functions(profiled(runs, job), None, args)
        else:
            (base,) = profiled([session.run(args.baseline)], job)
            others = [run for run in runs if run.id != args.baseline]
            _print_functions(profiled(others or runs, job), base, args)


def _print_configuration(runs: Sequence[Run], as_json: bool) -> None:
    """The text alone is printed, so that it can be saved as a header."""
    texts = {str(run.info.provenance.get(CONFIGURATION, "")) for run in runs} - {""}
    if not texts:
        raise InputError("No run used a build, so none has a configuration.", OWN_SIZE)
    if len(texts) > 1:
        raise InputError(f"The runs have {len(texts)} configurations.", "Choose one with --run.")
    if as_json:
        common.print_json({"configuration": texts.pop()})
    else:
        print(*map(printable, texts.pop().splitlines()), sep="\n")


def _print_functions(
    found: list[Breakdown], base: Breakdown | None, args: argparse.Namespace
) -> None:
    if args.json:
        common.print_json({"runs": [function_json(own, base) for own in found]})
        return
    headings = _headings([own.run for own in found], base.run if base else None)
    for own in found:
        print(headings[own.run])
        is_base = base is not None and base.run is own.run
        by, name = args.by or VIEWS[0], f"run {base.run.id}" if base else ""
        print_with_notes(function_table(own, by, None if is_base else base, name))


def _print_messages(runs: Sequence[Run], baseline: Run | None) -> None:
    base = ladder_of(analyse(baseline)) if baseline else None
    if baseline and base is None:
        cause = f"Run {baseline.id} cannot be the baseline."
        raise InputError(cause, why_no_ladder(analyse(baseline)), code="no-messages")
    headings = _headings(runs, baseline)
    for result in map(analyse, runs):
        print(headings[result.run])
        if (ladder := ladder_of(result)) is None:
            print(why_no_ladder(result))
            continue
        table = ladder_table(ladder)
        columns = [replace(table.columns[0], title="Message"), _DIRECTION, *table.columns[1:]]
        said = differences(base, ladder) if base and base.result.run is not result.run else ""
        print_with_notes(Table(columns, table.rows, [f"{totals(ladder)}.", said, *table.notes]))


def _headings(runs: Sequence[Run], baseline: Run | None) -> dict[Run, str]:
    """Each names what sets its run apart. All but the first follow an empty line."""
    every = list(dict.fromkeys([*runs, *filter(None, [baseline])]))
    return {
        run: ("" if run is every[0] else "\n") + printable(f"Run {run.id}: {label}")
        for run, label in zip(every, run_labels(every), strict=True)
    }
