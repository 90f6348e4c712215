"""Compare two sessions setup by setup, and fail on a real regression."""

import argparse
from dataclasses import asdict

from cipherwatt.analysis.comparison import leading_metric
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.regression import check
from cipherwatt.cli import common
from cipherwatt.cli.terminal import print_table
from cipherwatt.model.errors import InputError
from cipherwatt.model.job import Job
from cipherwatt.model.settings import Setting

_LIMIT = Setting("--max-increase", "", 0.0, minimum=0, maximum=1e6)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    parser.add_argument("before")
    parser.add_argument("after")
    parser.add_argument(
        "--max-increase", metavar="PERCENT",
        help="such as 5%%. Exit with 1 on a clear rise above it, and with 2 if there is no verdict",
    )  # fmt: skip
    parser.add_argument("--metric", choices=METRICS, metavar="NAME", help=", ".join(METRICS))


def run(args: argparse.Namespace, job: Job) -> int:
    """Run the command."""
    gate = args.max_increase is not None
    limit = float(_LIMIT.parse(args.max_increase.removesuffix("%"))) / 100 if gate else 0.0
    with (
        common.input_sessions([args.before]) as (_, old),
        common.input_sessions([args.after]) as (_, new),
    ):
        if not old or not new:
            raise InputError("A session has no run to compare. Choose another.")
        metric = args.metric or leading_metric(old)
        checks = check(old, new, metric, limit)
        simulated = any(each.run.info.origin == "simulated" for each in (*old, *new))
    if args.json:
        common.print_json(
            {"metric": metric, "simulated": simulated, "checks": list(map(asdict, checks))}
        )
    else:
        head = ("Setup", METRICS[metric].title + " (SIMULATED)" * simulated, "")
        print_table([head, *((c.label, str(c.difference), c.outcome * gate) for c in checks)])
    outcomes = {each.outcome for each in checks if gate}
    return 1 if "regressed" in outcomes else 2 if "unknown" in outcomes else 0
