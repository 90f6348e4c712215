"""Progress, warnings and questions on standard error, and tables on standard output."""

import shutil
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

_LOGGED_EVERY_S = 2.0


def printable(text: str) -> str:
    """Keep text from a file or a device from steering the terminal."""
    return "".join(each if each.isprintable() else " " for each in text)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print rows in aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(printable("  ".join(map(str.ljust, row, widths))).rstrip())


class Terminal:
    """Progress is one line that rewrites itself, or a line now and then in a log."""

    def __init__(self, agree: bool) -> None:
        self._agree = agree
        self._live = sys.stderr.isatty()
        self._shown = 0
        self._logged_s = -_LOGGED_EVERY_S

    def progress(self, text: str, fraction: float | None) -> None:
        """Show how far the work is."""
        line = printable(text if fraction is None else f"{100 * fraction:3.0f} %  {text}")
        if self._live:
            line = line[: shutil.get_terminal_size().columns - 1]
            # The cursor goes back, so that whatever is printed next covers the line.
            print(line.ljust(self._shown), end="\r", file=sys.stderr, flush=True)
            self._shown = len(line)
            if fraction == 1:
                self.clear()
        elif fraction is None or time.monotonic() - self._logged_s >= _LOGGED_EVERY_S:
            self._logged_s = time.monotonic()
            print(line, file=sys.stderr, flush=True)

    def clear(self) -> None:
        """Take the progress line away."""
        if self._shown:
            print(" " * self._shown, end="\r", file=sys.stderr, flush=True)
        self._shown = 0

    def warn(self, text: str) -> None:
        """Print a line that stays."""
        self.clear()
        print(printable(text), file=sys.stderr, flush=True)

    def confirm(self, question: str) -> bool:
        """Ask, if somebody is there to answer."""
        if self._agree or not (sys.stdin and sys.stdin.isatty()):
            return self._agree
        self.clear()
        print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
        with _interruptible():
            return sys.stdin.readline().strip().lower() in ("y", "yes")


@contextmanager
def _interruptible() -> Iterator[None]:
    """Let the first Ctrl+C end a wait for input. Elsewhere it only asks the job to stop."""
    with ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGINT, signal.default_int_handler)
            undo.callback(signal.signal, signal.SIGINT, before)
        yield
