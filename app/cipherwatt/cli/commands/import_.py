"""Import a current log: PPK2, Joulescope, Otii, sigrok, a serial log or any table."""

import argparse

from cipherwatt.api import import_log
from cipherwatt.cli import common
from cipherwatt.model.errors import InputError, MissingFact
from cipherwatt.model.job import Job
from cipherwatt.storage.importing.facts import SETTINGS
from cipherwatt.storage.importing.importer import add_import, import_into
from cipherwatt.storage.session import open_session


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    parser.add_argument("file")
    common.add_settings(parser, SETTINGS)
    common.add_output(parser, "the session to write; without it, nothing is kept", required=False)
    parser.add_argument("--append", action="store_true", help="add to it if it exists")


def run(args: argparse.Namespace, job: Job) -> None:
    """Run the command."""
    facts = common.given(args, SETTINGS)
    common.check_output(args, args.append, [args.file])
    try:
        if args.out and not args.append:
            import_log(args.file, args.out, facts, job=job, overwrite=args.force)
            with open_session(args.out) as session:
                common.print_summary(session.runs, args.json)
            return
        with common.output_session(args, args.append) as writer:
            ids = (add_import if args.out else import_into)(args.file, writer, facts, job)
            common.print_summary(map(writer.run, ids), args.json)
    except MissingFact as missing:
        raise InputError(f"{missing.why} Give {common.flag(missing.setting)}.") from missing
