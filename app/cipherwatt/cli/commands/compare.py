"""Compare two sessions setup by setup and phase by phase, and fail on a real regression."""

import argparse
from collections.abc import Sequence
from dataclasses import asdict, replace

from cipherwatt.analysis.comparison import leading_metric
from cipherwatt.analysis.fit import size_note
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.regression import Check, check
from cipherwatt.bench.discovery.catalog import Catalog
from cipherwatt.cli import common
from cipherwatt.cli.terminal import print_table, printable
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
        help="such as 5%%. Exits with 1 for a significant increase above this, or 2 for no verdict",
    )  # fmt: skip
    parser.add_argument("--max-phase-increase", metavar="PERCENT", help="the same, for each phase")
    common.add_metric(parser)


def run(args: argparse.Namespace, job: Job) -> int:
    """Run the command."""
    limit = _limit("--max-increase", args.max_increase)
    phase_limit = _limit("--max-phase-increase", args.max_phase_increase)
    gate, phase_gate = limit is not None, phase_limit is not None
    with (
        common.input_sessions([args.before], job) as (_, old),
        common.input_sessions([args.after], job) as (_, new),
    ):
        if not old or not new:
            raise InputError(
                "One of the sessions has no run to compare.", "Choose another session."
            )
        metric = args.metric or leading_metric(old)
        if note := size_note([*old, *new], [metric]):
            job.warn(note)
        checks = check(old, new, metric, limit or 0.0, phase_limit, Catalog.load().today)
        simulated = any(result.run.info.origin == "simulated" for result in (*old, *new))
    if args.json:
        common.print_json(
            {"metric": metric, "simulated": simulated, "checks": list(map(asdict, checks))}
        )
    else:
        head = ("Setup", METRICS[metric].title + (" (SIMULATED)" if simulated else ""), "")
        print_table([head, *(row for found in checks for row in _rows(found, gate, phase_gate))])
        for changes in dict.fromkeys(filter(None, (found.changes for found in checks))):
            print(printable(f"The runs differ in: {changes}."))
        for note in dict.fromkeys(note for found in checks for note in found.notes):
            print(printable(note))
    outcomes = {found.outcome for found in checks if gate}
    if phase_gate:
        outcomes |= {phase.outcome for found in checks for phase in found.phases}
        if not all(found.phases for found in checks):
            job.warn("No verdict on phases: a setup has no phases that can be compared.")
            outcomes.add("unknown")
    return 1 if "regressed" in outcomes else 2 if "unknown" in outcomes else 0


def _limit(flag: str, text: str | None) -> float | None:
    if text is None:
        return None
    return float(replace(_LIMIT, name=flag).parse(text.removesuffix("%"))) / 100


def _rows(found: Check, gate: bool, phase_gate: bool) -> Sequence[tuple[str, str, str]]:
    rows = [(found.label, str(found.difference), found.outcome if gate else "")]
    if len(found.phases) < 2 and not phase_gate:
        return rows
    for phase in found.phases:
        before, after = map(METRICS[phase.metric].format, (phase.before, phase.after))
        text = f"{before} to {after}: {phase.difference}"
        rows.append((f"  {phase.name}", text, phase.outcome if phase_gate else ""))
    return rows
