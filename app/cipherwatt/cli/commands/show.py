"""Print the results of a session's runs."""

import argparse

from cipherwatt.analysis.function_table import function_json, function_table
from cipherwatt.analysis.functions import VIEWS, Breakdown, profiled
from cipherwatt.analysis.labels import run_label
from cipherwatt.cli import common
from cipherwatt.cli.results_table import print_with_notes, shown_runs
from cipherwatt.cli.terminal import printable
from cipherwatt.model.errors import InputError
from cipherwatt.model.job import Job
from cipherwatt.storage.session import open_session


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    parser.add_argument("session", help="the session file to read")
    text = "add a column to the table; can be repeated: "
    common.add_metric(parser, text, action="append", default=[])
    text = "show only this run, even if it is hidden; can be repeated"
    parser.add_argument("--run", type=int, action="append", metavar="ID", help=text)
    text = "show where a virtual board's computing time goes, by module (the default) or function"
    parser.add_argument("--functions", nargs="?", const=VIEWS[0], choices=VIEWS, help=text)
    text = "with --functions: add the change from this run"
    parser.add_argument("--baseline", type=int, metavar="ID", help=text)


def run(args: argparse.Namespace, job: Job) -> None:
    """Run the command."""
    if args.baseline is not None and not args.functions:
        raise InputError("--baseline needs --functions.", "Add it, or use `cipherwatt compare`.")
    if args.metric and args.functions:
        raise InputError("The table of --functions takes no --metric.", "Leave out one of them.")
    with open_session(args.session, job) as session:
        runs = [session.run(run_id) for run_id in dict.fromkeys(args.run or ())]
        runs = runs or shown_runs(session.runs, job)
        if not args.functions:
            common.print_summary(runs, args.json, args.metric, notes=session.notes)
        elif args.baseline is None:
            _print_functions(profiled(runs, job), None, args)
        else:
            (base,) = profiled([session.run(args.baseline)], job)
            others = [run for run in runs if run.id != args.baseline]
            _print_functions(profiled(others or runs, job), base, args)


def _print_functions(
    found: list[Breakdown], base: Breakdown | None, args: argparse.Namespace
) -> None:
    if args.json:
        common.print_json({"runs": [function_json(own, base) for own in found]})
        return
    for index, own in enumerate(found):
        if index:
            print()
        print(printable(f"Run {own.run.id}: {run_label(own.run)}"))
        print_with_notes(function_table(own, args.functions, base))
