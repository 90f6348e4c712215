"""What several commands share: where they record, which runs they read, and the summary."""

import argparse
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from cipherwatt.analysis.json_summary import summarise
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.results import RunResult, analyse
from cipherwatt.bench.discovery.catalog import Catalog
from cipherwatt.cli.results_table import print_results
from cipherwatt.files.access import check_target, real_path
from cipherwatt.model.device_log import LogUse
from cipherwatt.model.errors import InputError
from cipherwatt.model.job import Job
from cipherwatt.model.run import Run
from cipherwatt.model.settings import Setting, Value
from cipherwatt.storage import unsaved
from cipherwatt.storage.recording import recording
from cipherwatt.storage.session import Session, open_session
from cipherwatt.storage.writer import SessionWriter


def flag(name: str) -> str:
    """Return the flag of a setting."""
    return "--" + name.replace("_", "-")


def add_settings(parser: argparse.ArgumentParser, settings: Iterable[Setting]) -> None:
    """Add a flag for each setting. One that is not given stays None."""
    for setting in settings:
        text = f"{setting.caption}. {setting.help}"
        if choices := [str(choice.value) for choice in setting.choices if choice.value]:
            text += f" One of: {', '.join(choices)}."
        if setting.default:
            text += f" Default: {setting.default}."
        parser.add_argument(flag(setting.name), metavar="VALUE", help=text.replace("%", "%%"))


def given(args: argparse.Namespace, settings: Iterable[Setting]) -> dict[str, Value]:
    """Return the validated values of those settings whose flags were given."""
    texts = ((setting, getattr(args, setting.name)) for setting in settings)
    return {setting.name: setting.parse(text) for setting, text in texts if text is not None}


def add_output(parser: argparse.ArgumentParser, text: str, required: bool = True) -> None:
    """Add --out and --force."""
    parser.add_argument("--out", metavar="FILE", required=required, help=text)
    parser.add_argument("--force", action="store_true", help="overwrite --out if it exists")


def add_store_log(parser: argparse.ArgumentParser) -> None:
    """Add --store-log. Nothing else agrees to that, not even --yes."""
    text = "store the serial log of --board external in --out, although it may hold secrets"
    parser.add_argument("--store-log", action="store_true", help=text)


@contextmanager
def with_log_use(args: argparse.Namespace, job: Job) -> Iterator[Job]:
    """Yield the job of a recording, which stores the device's log after --store-log."""
    has_log = False

    def store() -> LogUse:
        nonlocal has_log
        has_log = True
        return "store"

    if args.store_log and args.out is None:
        raise InputError("--store-log needs a session to store the log in.", "Add --out FILE.")
    yield replace(job, log_use=store) if args.store_log else job
    if args.store_log and not has_log:
        job.warn("No log was stored. --store-log needs --board external, --port and a meter.")


def add_metric(parser: argparse.ArgumentParser, text: str = "", **options: Any) -> None:
    """Add --metric. Its help is `text`, followed by the names."""
    text += ", ".join(METRICS)
    parser.add_argument("--metric", choices=METRICS, metavar="NAME", help=text, **options)


def check_output(
    args: argparse.Namespace, append: bool = False, inputs: Iterable[str] = ()
) -> None:
    """Refuse a bad --out before any work is done."""
    if args.out is None:
        return
    path = real_path(args.out)
    if path in map(real_path, inputs):
        raise InputError(f"{path} is also the input.", "Choose another name.")
    if path.is_file() and not (args.force or append):
        fix = "Choose another name, or add --force."
        raise InputError(f"{path} already exists.", fix, code="file-exists")
    check_target(path, overwrite=True)


@contextmanager
def output_session(
    args: argparse.Namespace, append: bool = False, job: Job | None = None
) -> Iterator[SessionWriter]:
    """Yield the session of --out; without that flag, one that is thrown away."""
    path = real_path(args.out) if args.out else unsaved.new_path()
    try:
        with recording(path, append, args.force, job) as writer:
            yield writer
    finally:
        if not args.out:
            unsaved.discard(path)


@contextmanager
def input_sessions(
    paths: Sequence[str], job: Job | None = None
) -> Iterator[tuple[list[Session], list[RunResult]]]:
    """Yield sessions, and the results of their runs that are not hidden."""
    with ExitStack() as stack:
        sessions = [stack.enter_context(open_session(path, job)) for path in paths]
        catalog = Catalog.load()
        runs = (run for session in sessions for run in session.runs if not run.info.hidden)
        yield sessions, list(map(catalog.analyse, runs))


def print_json(content: object) -> None:
    """Print one JSON object."""
    print(json.dumps(content, indent=1), flush=True)


def print_written(args: argparse.Namespace, job: Job) -> None:
    """Report that --out was written."""
    if args.json:
        print_json({"file": args.out})
    else:
        job.warn(f"Wrote {args.out}.")


def print_summary(
    runs: Iterable[Run], as_json: bool, metrics: Sequence[str] = (), **more: object
) -> None:
    """Print the results of runs. `more` adds keys to the JSON."""
    results = [analyse(run) for run in runs]
    if as_json:
        print_json(summarise(results) | more)
    else:
        print_results(results, metrics)
