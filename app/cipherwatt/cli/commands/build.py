"""Build a virtual board's firmware with your library configuration, and print its flash and RAM.

The setting sdk=NAME then runs the build. Compiling needs the extra cipherwatt[build].
"""

import argparse
from dataclasses import replace

from cipherwatt.analysis.footprint import footprint_json, footprint_of, footprint_table
from cipherwatt.bench import builds
from cipherwatt.bench.arguments import add_setup_arguments, chosen_from, command_for
from cipherwatt.bench.discovery.catalog import DEFAULT_BOARD, Catalog
from cipherwatt.bench.interfaces.building import CONFIG_KINDS, LEVELS, Build, BuildRequest
from cipherwatt.bench.running.bench import Rig
from cipherwatt.bench.running.runner import COUNT
from cipherwatt.cli import common
from cipherwatt.cli.results_table import print_with_notes
from cipherwatt.cli.terminal import print_table, printable
from cipherwatt.files.access import real_path
from cipherwatt.model.errors import InputError
from cipherwatt.model.job import Job
from cipherwatt.model.profile import Profile
from cipherwatt.model.setup import Setup

_FILES = {
    "mbedtls_config": "an mbedTLS header: a whole configuration, or an overlay",
    "wolfssl_settings": "wolfSSL's user_settings.h",
    "sdkconfig": "ESP-IDF's sdkconfig, for its mbedTLS options and optimisation level",
}
_OPTIONS = ("name", "optimisation", "config_kind", "source", "include", "out", "force")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    add = (
        parser.add_argument_group("one of").add_mutually_exclusive_group(required=True).add_argument
    )
    for name, text in _FILES.items():
        add(common.flag(name), metavar="FILE", help=text)
    add("--minimal", action="store_true", help="the smallest configuration that does the setup")
    add("--list", action="store_true", help="list the stored builds")
    add("--remove", metavar="NAME", help="delete a stored build")
    add = parser.add_argument
    add("--name", help="the build's name, for --set sdk=NAME")
    text = f"one of {', '.join(LEVELS)} (default: the sdkconfig's, or Os)"
    add("--optimisation", "--optimization", metavar="LEVEL", help=text)
    text = "how to read --mbedtls-config (default: by its content)"
    add("--config-kind", choices=CONFIG_KINDS, help=text)
    add("--source", metavar="FOLDER", help="the library's source (default: the pinned version)")
    text = "a folder with headers that the configuration includes; can be repeated"
    add("--include", action="append", default=[], metavar="FOLDER", help=text)
    add("--out", metavar="FOLDER", help="copy the configuration there, for your own project")
    add("--force", action="store_true", help="replace a build of this name, and files in --out")
    add_setup_arguments(parser)


def run(args: argparse.Namespace, job: Job) -> None:
    """Run the command."""
    chosen = chosen_from(args)
    if chosen.keys() - {"board"} and not args.minimal:
        cause = "Only --minimal takes a setup. Other builds follow their file."
        raise InputError(cause, "Give the setup's flags to `cipherwatt run` instead.")
    catalog = Catalog.load()
    if args.list or args.remove is not None:
        _manage(args, catalog, str(chosen.get("board", DEFAULT_BOARD)))
        return
    if args.name is None:
        raise InputError("The build needs a name.", "Add --name NAME.")
    if args.config_kind and args.mbedtls_config is None:
        raise InputError("--config-kind applies only to --mbedtls-config.", "Leave it out.")
    files = {name: file for name in _FILES if (file := getattr(args, name)) is not None}
    if empty := [name for name, file in files.items() if not file.strip()]:
        raise InputError(f"{common.flag(empty[0])} is empty.", "Give the name of a file.")
    folder = None if args.out is None else real_path(args.out)
    if folder and folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder.", "Give --out a folder.")
    level = str(builds.OPTIMISATION.parse(args.optimisation or ""))
    sdkconfig = args.sdkconfig or str(chosen.get("sdkconfig", ""))
    board = catalog.profile(str(chosen.get("board") or builds.board_for(catalog, sdkconfig))).name
    builder = builds.builder_of(catalog, board)
    if "sdk" in chosen:
        raise InputError("--minimal is an SDK of its own.", "Leave out --set sdk.")
    setup = builds.minimal_setup(catalog, chosen | {"board": board}) if args.minimal else None
    request = BuildRequest(
        args.name, **files, minimal=setup, optimisation=level, config_kind=args.config_kind or "",
        source=args.source or "", include=tuple(args.include), force=args.force,
    )  # fmt: skip
    build = builder.build(request, job)
    paths = builds.copy_files(build, folder, args.force) if folder else list(build.files)
    build, command = replace(build, files=tuple(paths)), _command(catalog, build, board, setup)
    if args.json:
        own = footprint_of(build.sizes)
        common.print_json(_described(build) | {
            "board": board, "simulated": True, "unchanged": build.unchanged,
            "footprint": footprint_json(own) if own else None, "command": command,
        })  # fmt: skip
    else:
        _print_build(build, catalog.profile(board), command)


def _command(catalog: Catalog, build: Build, board: str, minimal: Setup | None) -> str:
    if minimal is None:
        return f"cipherwatt run --board {board} --set sdk={build.name}"
    setup = builds.setup_on(catalog, build, minimal)
    count = int(COUNT.default)
    return command_for(catalog, setup, Rig(), count).removesuffix(f" --count {count}")


def _manage(args: argparse.Namespace, catalog: Catalog, board: str) -> None:
    if given := [name for name in _OPTIONS if getattr(args, name)]:
        cause = f"{common.flag(given[0])} is for making a build."
        raise InputError(cause, "Leave it out with --list and --remove.")
    builder = builds.builder_of(catalog, board)
    if args.remove is not None:
        builder.remove(args.remove)
        if args.json:
            common.print_json({"removed": args.remove})
        else:
            print(printable(f"Removed the build {args.remove}."))
    elif args.json:
        common.print_json({"builds": [_described(build) for build in builder.builds()]})
    elif stored := builder.builds():
        rows = ((build.name, build.library, build.optimisation, build.origin) for build in stored)
        print_table([("Name", "Library", "Optimisation", "Made from"), *rows])
    else:
        print("There are no builds yet.")


def _described(build: Build) -> dict[str, object]:
    keys = ("name", "library", "origin", "optimisation", "digest", "replaced", "notes")
    files = list(map(str, build.files))
    return {key: getattr(build, key) for key in keys} | {
        "offers": dict(build.offers),
        "files": files,
    }


def _print_build(build: Build, board: Profile, command: str) -> None:
    state = "is unchanged" if build.unchanged else "was built"
    print(printable(f"{builds.answer(build, board)} SIMULATED"))
    print(printable(f"{build.name} {state}: {builds.about(build)}."), end="\n\n")
    if own := footprint_of(build.sizes):
        print_with_notes(footprint_table(own))
        print()
    lines = [f"{title}: {text}" for title, text in builds.contents(build)]
    lines += dict.fromkeys(build.notes)
    lines += ["", *(f"File: {path}" for path in build.files), f"Run it: {command}"]
    print(*map(printable, lines), sep="\n")
