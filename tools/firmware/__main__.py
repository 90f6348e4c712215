"""Generate the settings' files, and rebuild the bundles that are stale or named."""

import argparse
import sys

from tools.firmware import licences, symbols
from tools.firmware.bundles import BUNDLES
from tools.firmware.generated import stale_files
from tools.firmware.libraries import ROOT
from tools.firmware.lint import lint


def main() -> int:
    """Run the command."""
    parser = argparse.ArgumentParser("python -m tools.firmware", description=__doc__)
    parser.add_argument("bundles", nargs="*", metavar="BUNDLE", help=", ".join(BUNDLES))
    parser.add_argument("--check", action="store_true", help="only list what is stale")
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
    if args.check:
        stale = [*(path.relative_to(ROOT) for path in stale_files()), *_stale_bundles()]
        for name in stale:
            print(f"{name} does not match its sources. Run `python -m tools.firmware`.")
        return 1 if stale else 0
    for path, content in stale_files().items():
        print(f"Writing {path.relative_to(ROOT)}")
        path.write_bytes(content)
    for name in args.bundles or _stale_bundles():
        print(f"Building {name}", flush=True)
        BUNDLES[name].write()
        symbols.write(BUNDLES[name].manifest.parent)
    return 0


def _stale_bundles() -> list[str]:
    return [
        name
        for name, bundle in BUNDLES.items()
        if not (bundle.is_current() and symbols.is_current(bundle.manifest.parent))
    ]


sys.exit(main())
