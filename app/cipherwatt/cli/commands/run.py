"""Measure one setup, and print the time and energy per transaction."""

import argparse
from typing import Any

from cipherwatt.bench.arguments import add_rig_arguments, add_setup_arguments, rig_from, setup_from
from cipherwatt.bench.discovery.catalog import Catalog
from cipherwatt.bench.running.bench import Bench
from cipherwatt.bench.running.runner import COUNT, GAP, WARMUP, record_run
from cipherwatt.cli import common
from cipherwatt.model.job import Job

_SETTINGS = (COUNT, WARMUP, GAP)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    add_setup_arguments(parser)
    add_rig_arguments(parser)
    common.add_settings(parser, _SETTINGS)
    parser.add_argument("--name", default="", help="a name for the run")
    common.add_output(parser, "the session file; without it, nothing is saved", required=False)
    parser.add_argument("--append", action="store_true", help="add to --out if it exists")
    common.add_store_log(parser)


def run(args: argparse.Namespace, job: Job) -> None:
    """Run the command."""
    catalog = Catalog.load()
    setup = setup_from(args, catalog)
    given: dict[str, Any] = common.given(args, _SETTINGS)
    count = given.pop(COUNT.name, COUNT.default)
    common.check_output(args, args.append)
    with (
        common.with_log_use(args, job) as job,
        Bench(catalog, rig_from(args)) as bench,
        common.output_session(args, args.append, job) as writer,
    ):
        run_id = record_run(bench, setup, writer, job, count, name=args.name, **given)
        common.print_summary([writer.run(run_id)], args.json)
