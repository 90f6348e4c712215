"""A product's answer on standard output."""

from cipherwatt.analysis.metrics import percent
from cipherwatt.analysis.product.summary import Summary
from cipherwatt.cli.results_table import print_with_notes
from cipherwatt.cli.terminal import printable


def print_answer(summary: Summary) -> None:
    """Print what the one page has, in its order."""
    _say(summary.headline, f"SIMULATED. {summary.SIMULATED}" if summary.is_simulated else "")
    print()
    print_with_notes(summary.targets)
    _say(*summary.remedies)
    print()
    parts = ", ".join(f"{title} {percent(share)}" for title, share in summary.parts)
    _say(f"Best setup: {summary.setup}", f"Where the charge goes: {parts}.")
    if summary.changes.rows:
        print()
        print_with_notes(summary.changes)
    print()
    _say(*(f"{title}: {text}" for title, text in summary.closing), summary.basis)


def _say(*lines: str) -> None:
    for line in filter(None, lines):
        print(printable(line))
