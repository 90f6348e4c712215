"""Rebuild the firmware bundles whose sources have changed, or those named."""

import argparse
import sys

from tools.firmware import licences
from tools.firmware.bundles import BUNDLES
from tools.firmware.lint import lint


def main() -> int:
    """Run the command."""
    parser = argparse.ArgumentParser("python -m tools.firmware", description=__doc__)
    parser.add_argument("bundles", nargs="*", metavar="BUNDLE", help=", ".join(BUNDLES))
    parser.add_argument("--check", action="store_true", help="only list the stale ones")
    parser.add_argument("--lint", action="store_true", help="run clang-tidy and clippy")
    parser.add_argument("--licences", action="store_true", help="collect the licence texts")
    args = parser.parse_args()
    if unknown := set(args.bundles) - set(BUNDLES):
        parser.error(f"there is no bundle {unknown.pop()}")
    if args.licences:
        licences.write()
        return 0
    if args.lint:
        lint()
        return 0
    names = args.bundles or [name for name, bundle in BUNDLES.items() if not bundle.is_current()]
    for name in names:
        print(
            f"{name} does not match its sources" if args.check else f"Building {name}", flush=True
        )
        if not args.check:
            BUNDLES[name].write()
    return 1 if args.check and names else 0


sys.exit(main())
