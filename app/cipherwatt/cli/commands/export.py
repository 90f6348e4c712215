"""Export runs, or a time range of them, as a session, a table, JSON, a capture or a profile."""

import argparse
import math

from cipherwatt.cli import common
from cipherwatt.cli.results_table import shown_runs
from cipherwatt.exporting.exporter import KINDS, export
from cipherwatt.exporting.selection import Selection
from cipherwatt.model.job import Job
from cipherwatt.storage.session import open_session


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    parser.add_argument("session", help="the session file to read")
    common.add_output(parser, "the file to write: .h5, .csv, .json, .md, .tex or .pcapng")
    text = "what to write: results has one row per transaction, summary one per run"
    parser.add_argument("--kind", choices=KINDS, default="", help=text)
    text = "the settings of a LaTeX table's rows and columns, such as key clock_mhz"
    parser.add_argument("--across", nargs=2, default=(), metavar="SETTING", help=text)
    text = "export only this run, even if it is hidden; can be repeated"
    parser.add_argument("--run", type=int, action="append", metavar="ID", help=text)
    parser.add_argument("--start", type=float, default=-math.inf, metavar="S", help="from second S")
    parser.add_argument("--end", type=float, default=math.inf, metavar="S", help="to second S")


def run(args: argparse.Namespace, job: Job) -> None:
    """Run the command."""
    common.check_output(args, inputs=[args.session])
    with open_session(args.session, job) as session:
        runs = [session.run(run_id) for run_id in dict.fromkeys(args.run or ())]
        runs = runs or shown_runs(session.runs, job)
        selection = Selection(runs, args.start, args.end, job)
        export(session, selection, args.out, args.kind, args.force, args.across)
        for run_id in filter(session.is_changed, (exported.id for exported in runs)):
            job.warn(f"Run {run_id} has changed since it was recorded. See `cipherwatt verify`.")
    common.print_written(args, job)
