"""Finds the command that a command line names, runs it, and reports how it ended."""

import argparse
import gc
import importlib
import io
import json
import logging
import os
import re
import sys
import threading
from importlib.metadata import entry_points
from itertools import groupby
from pathlib import Path
from typing import Any

from cipherwatt.cli.terminal import Terminal, guarded_streams, printable
from cipherwatt.model import guard, logs
from cipherwatt.model.crashes import crash_text, log_crash
from cipherwatt.model.errors import CipherWattError, InputError, Stopped, suggestion
from cipherwatt.model.job import Job
from cipherwatt.model.timers import sharpen_timers
from cipherwatt.model.version import VERSION

_log = logging.getLogger(__name__)
_COLLECT_AFTER_OBJECTS = 50_000
"""A large session is many objects and no garbage. Python would search them after every 700."""
_USAGE = """\
usage: cipherwatt [SESSION.h5]      open the window
       cipherwatt run               measure a TLS connection on a virtual board
       cipherwatt COMMAND --help    list a command's options"""
_GROUPS = {
    "Measure": ("run", "sweep", "monitor", "build"),
    "Results": ("show", "report", "compare", "import", "export", "verify"),
    "Hardware": ("boards", "doctor", "flash", "calibrate", "problem-report"),
}
_MODULES = {"import": "import_", "problem-report": "problem_report"}


def commands() -> dict[str, str]:
    """Return each command's module, by name."""
    names = (name for group in _GROUPS.values() for name in group)
    own = {name: f"cipherwatt.cli.commands.{_MODULES.get(name, name)}" for name in names}
    added = {point.name: point.value for point in entry_points(group="cipherwatt.commands")}
    return own | {name: module for name, module in added.items() if name not in own}


def command_parser(name: str) -> tuple[argparse.ArgumentParser, Any]:
    """Return a command's parser and its module."""
    if name not in (known := commands()):
        cause = f"There is no command or file '{name}'."
        raise InputError(cause, suggestion(name, known), code="unknown-command")
    module = importlib.import_module(known[name])
    parser = _Parser(f"cipherwatt {name}", description=module.__doc__, allow_abbrev=False)
    module.add_arguments(parser)
    verbose = "log each step; -vv also logs each serial frame and I2C transfer"
    try:
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
        parser.add_argument(
            "--yes",
            action="store_true",
            help="answer Yes to every question, such as before flashing",
        )
        parser.add_argument("-v", "--verbose", action="count", default=0, help=verbose)
    except argparse.ArgumentError as error:
        cause = f"The command '{name}' declares {error.argument_name}, which is reserved."
        raise InputError(cause, "Rename the flag in its plugin.", code="plugin-failed") from error
    return parser, module


class _Parser(argparse.ArgumentParser):
    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Name only the flags among unknown words. The others may be passwords."""
        known, unknown = self.parse_known_args(args, namespace)
        flags = [word.partition("=")[0] for word in unknown if re.match(r"--?[a-z]", word)]
        if flags:
            self.error(f"unrecognized arguments: {flags[0]}")
        if unknown:
            self.error("unexpected argument. Put quotes around a value that has spaces.")
        return known


def execute(words: list[str], stopping: threading.Event) -> int:
    """Run a command line, and turn whatever goes wrong into a sentence and an exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    with guarded_streams():
        try:
            return _dispatch(words, stopping)
        except CipherWattError as error:
            return _fail(error, words)
        except KeyboardInterrupt:
            return _fail(Stopped(), words)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        except Exception as error:
            fix = f"Please report it, and attach {log_crash(error)}."
            if stopping.is_set():  # A library may turn the interrupt into an error of its own.
                return _fail(Stopped(), words)
            cause = f"An unexpected error occurred: {crash_text(error)}."
            return _fail(CipherWattError(cause, fix, code="internal"), words)


def _dispatch(words: list[str], stopping: threading.Event) -> int:
    verbosity = 0
    while words[:1] in (["-v"], ["-vv"], ["--verbose"]):
        verbosity += words.pop(0).count("v")
    if words[:1] in (["-h"], ["--help"]):
        print(_overview())
        return 0
    if words == ["--version"]:
        print(f"cipherwatt {VERSION}")
        return 0
    if not words or (len(words) == 1 and Path(words[0]).suffix and words[0] not in commands()):
        from cipherwatt.gui.app import open_window

        if stopping.is_set():
            raise Stopped
        logs.start(verbosity)
        return open_window(Path(words[0]) if words else None)
    thresholds = gc.get_threshold()
    gc.set_threshold(_COLLECT_AFTER_OBJECTS)
    try:
        return _run_command(words, verbosity, stopping)
    finally:
        gc.set_threshold(*thresholds)


def _run_command(words: list[str], verbosity: int, stopping: threading.Event) -> int:
    parser, module = command_parser(words[0])
    args = parser.parse_args(words[1:])
    verbosity += args.verbose
    logs.start(verbosity)
    _log.debug("CipherWatt %s: %s", VERSION, words[0])
    sharpen_timers()
    terminal = Terminal(args.yes, logging=bool(verbosity))
    job = Job(terminal.progress, terminal.warn, terminal.confirm, stopping)
    try:
        job.check()
        return int(module.run(args, job) or 0)
    finally:
        terminal.clear()


def _fail(error: CipherWattError, words: list[str]) -> int:
    _log.error("%s", str(error))
    print(printable(str(error)), file=sys.stderr)
    if "--json" in words:
        cause, fix = guard.shown(error.cause), guard.shown(error.fix)
        print(json.dumps({"error": str(error), "code": error.code, "cause": cause, "fix": fix}))
    return 2 if isinstance(error, InputError) else 1


def _overview() -> str:
    lines = [_USAGE]
    headings = {name: heading for heading, names in _GROUPS.items() for name in names}
    known = commands()
    for heading, names in groupby(known, lambda name: headings.get(name, "Other")):
        lines.append(f"\n{heading}:")
        for name in names:
            try:
                about = (importlib.import_module(known[name]).__doc__ or "").partition("\n")[0]
            except Exception as error:
                about = f"Failed to load: {crash_text(error)}"
            lines.append(f"  {name:<15} {about}")
    return "\n".join(lines)
