"""Measure every setup of a plan, interleaved, into one session."""

import argparse
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cipherwatt.analysis.labels import setup_labels
from cipherwatt.analysis.product.answer import answer_for, as_json, why_unanswered
from cipherwatt.analysis.product.description import Product
from cipherwatt.analysis.product.summary import summary_of
from cipherwatt.analysis.results import RunResult
from cipherwatt.bench.arguments import add_rig_arguments, add_setup_arguments, chosen_from, rig_from
from cipherwatt.bench.discovery.catalog import Catalog
from cipherwatt.bench.plans.pacing import rough_duration_s, size_text
from cipherwatt.bench.plans.plan import PLAN_KEYS, Plan, bundled_plans, load_plan
from cipherwatt.bench.plans.sweep import Sweep, stored_plan
from cipherwatt.bench.running.bench import Bench
from cipherwatt.cli import common
from cipherwatt.cli.answer_text import print_answer
from cipherwatt.cli.terminal import printable
from cipherwatt.model.errors import InputError, Stopped
from cipherwatt.model.job import Job
from cipherwatt.model.units import duration
from cipherwatt.storage.session import open_session

_SETTINGS = tuple(
    replace(key, default=0)  # The plan sets the defaults, so the help names none.
    for key in PLAN_KEYS
    if key.name in ("count", "warmup", "precision_percent", "seed")
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    text = f"a TOML file, or a bundled plan: {', '.join(bundled_plans())}"
    parser.add_argument("plan", nargs="?", help=text)
    add_setup_arguments(parser)
    add_rig_arguments(parser)
    common.add_settings(parser, _SETTINGS)
    common.add_output(parser, "the session file; without it, nothing is saved", required=False)
    common.add_store_log(parser)
    parser.add_argument("--resume", action="store_true", help="continue the sweep in --out")
    parser.add_argument("--list", action="store_true", help="list the setups without measuring")


def run(args: argparse.Namespace, job: Job) -> int:
    """Run the command. It fails if no setup succeeded."""
    catalog = Catalog.load()
    sweep_id, plan = _resumed(args) if args.resume else ("", _new(args))
    expansion = plan.expand(catalog)
    dropped = [{"setup": dict(drop.chosen), "reason": drop.reason} for drop in expansion.dropped]
    for reason in dict.fromkeys(drop.reason for drop in expansion.dropped):
        job.warn(f"Dropped: {reason}")
    for change in expansion.changes:
        job.warn(f"Changed: {change}")
    adjustments = {"dropped": dropped, "changes": list(expansion.changes)}
    rough = duration(rough_duration_s(plan, expansion.setups, catalog))
    job.warn(f"{size_text(plan, expansion.setups, catalog)}: roughly {rough}.")
    if args.list:
        if args.json:
            setups = [setup.values() for setup in expansion.setups]
            common.print_json({"setups": setups, **adjustments})
        else:
            print("\n".join(map(printable, setup_labels(expansion.setups))))
        return 0
    common.check_output(args, args.resume, [plan.path] if plan.path else [])
    with common.with_log_use(args, job) as job, Bench(catalog, rig_from(args)) as bench:
        bench.board(str(expansion.setups[0].board), job)
        with common.output_session(args, args.resume, job) as writer:
            sweep = Sweep(bench, plan, writer, sweep_id)
            try:
                sweep.run(job)
            except Stopped:
                writer.commit()  # With --force, the old file stays unless this brings a result.
                if args.out and sweep.run_ids and not writer.is_waiting:
                    raise Stopped(fix="To continue, add --resume to the same command.") from None
                raise
            runs = list(map(writer.run, sweep.run_ids))
            more = {**adjustments, "flashes": sweep.flashes, "seed": sweep.plan.seed}
            if plan.product:
                _print_product(list(map(catalog.analyse, runs)), plan.product, args, more, job)
            else:
                common.print_summary(runs, args.json, (), **more)
    return 1 if all(run.info.status == "failed" for run in runs) else 0


def _print_product(
    results: list[RunResult],
    product: Product,
    args: argparse.Namespace,
    more: dict[str, Any],
    job: Job,
) -> None:
    """The answer takes the place of the table of runs."""
    answer, runs = answer_for(results, product), [result.run for result in results]
    if answer is None:
        job.warn(str(why_unanswered(results, product)))
    if args.json or answer is None:
        common.print_summary(runs, args.json, (), **more, answer=answer and as_json(answer))
    else:
        print_answer(summary_of(answer))


def _new(args: argparse.Namespace) -> Plan:
    if args.plan is None:
        fix = f"Name a file, or one of {', '.join(bundled_plans())}."
        raise InputError("No plan is specified.", fix)
    changes: dict[str, Any] = common.given(args, _SETTINGS)
    return replace(load_plan(args.plan).with_settings(chosen_from(args)), **changes)


def _resumed(args: argparse.Namespace) -> tuple[str, Plan]:
    if args.out is None:
        raise InputError("--resume needs the session of the sweep.", "Specify it with --out.")
    # The stored plan has stand-ins for secrets. The same command gives their values again.
    chosen_from(args)
    if args.plan is not None:
        with suppress(InputError):
            load_plan(args.plan)
    with open_session(args.out) as session:
        if (found := stored_plan(session)) is None:
            raise InputError(f"{session.path} has no unfinished sweep.", "Start a new one.")
    return found
