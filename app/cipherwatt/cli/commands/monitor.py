"""Record the meter without a workload. Each marker pulse counts as a transaction."""

import argparse

from cipherwatt.analysis.readings import at_voltage
from cipherwatt.analysis.results import RunResult, analyse
from cipherwatt.bench.arguments import add_rig_arguments, rig_from
from cipherwatt.bench.discovery.catalog import Catalog
from cipherwatt.bench.running.bench import Bench
from cipherwatt.bench.running.runner import monitor
from cipherwatt.cli import common
from cipherwatt.cli.terminal import print_table
from cipherwatt.model.job import Job
from cipherwatt.model.settings import Setting
from cipherwatt.model.units import si

_DURATION = Setting("duration_s", "Duration", 0.0, "0 records until Ctrl+C.", minimum=0, unit="s")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    text = "the board that is measured; with external, its log is read on --port"
    parser.add_argument("--board", metavar="NAME", help=text)
    add_rig_arguments(parser)
    common.add_settings(parser, [_DURATION])
    parser.add_argument("--name", default="", help="a name for the run")
    common.add_output(parser, "the session file to write")
    parser.add_argument("--append", action="store_true", help="add to --out if it exists")
    common.add_store_log(parser)


def run(args: argparse.Namespace, job: Job) -> None:
    """Run the command."""
    duration_s = float(_DURATION.parse(args.duration_s or 0))
    common.check_output(args, args.append)
    with common.with_log_use(args, job) as job, Bench(Catalog.load(), rig_from(args)) as bench:
        bench.watch(args.board, job)
        if args.port and args.board is None:
            job.warn("The log on --port is not read. For its phases, add --board external.")
        with common.output_session(args, args.append, job) as writer:
            run_id = monitor(bench, writer, job, args.board, duration_s=duration_s, name=args.name)
            common.print_summary([writer.run(run_id)], args.json)
            if not args.json:
                _print_phases(analyse(writer.run(run_id)))


def _print_phases(result: RunResult) -> None:
    energy = f"Mean energy{at_voltage([result.voltage_v])}"
    if result.run.info.origin == "simulated":
        energy += " (SIMULATED)"
    rows = [(phase.name, si(phase.time_s, "s"), si(phase.energy_j, "J")) for phase in result.phases]
    if rows:
        print()
        print_table([("Phase", "Mean time", energy), *rows])
