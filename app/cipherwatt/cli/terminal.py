"""Progress, warnings and questions on standard error, and tables on standard output."""

import itertools
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn
from rich.table import Table
from rich.text import Text

from cipherwatt.model import guard

_LOGGED_EVERY_S = 2.0
_GAP = 2


def printable(text: str) -> str:
    """Remove secrets, and the control characters that text from a file or a device may hold."""
    if (text := guard.stored(text)).isprintable():
        return text
    return "".join(letter if letter.isprintable() else " " for letter in text)


class _GuardedStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(guard.stored(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Keep every secret out of standard output and error during the block, whoever prints it."""
    with ExitStack() as stack:
        for stream, redirect in ((sys.stdout, redirect_stdout), (sys.stderr, redirect_stderr)):
            if stream is not None:  # A program without a console has none.
                stack.enter_context(redirect(cast(TextIO, _GuardedStream(stream))))
        yield


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print rows in aligned columns. A pipe gets each row whole, on one line."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in itertools.zip_longest(*cells, fillvalue="")]
    console = Console()
    if sys.stdout.isatty() and sum(widths) + _GAP * (len(widths) - 1) > console.width:
        lines = _folded(cells, console)
    else:  # Rich takes a millisecond for each row.
        lines = [(" " * _GAP).join(map(set_cell_size, row, widths)) for row in cells]
    print(*map(str.rstrip, lines), sep="\n")


def _folded(rows: Sequence[Sequence[str]], console: Console) -> list[str]:
    table = Table.grid(padding=(0, _GAP))
    for row in rows:
        table.add_row(*map(Text, row))
    for column in table.columns:
        column.overflow = "fold"
    with console.capture() as captured:
        console.print(table)
    return captured.get().splitlines()


class Terminal:
    """Progress is a bar on a terminal, and a line now and then in a log."""

    def __init__(self, agree: bool, logging: bool = False) -> None:
        self._agree = agree
        self._live = sys.stderr.isatty() and not logging
        self._bar: Progress | None = None
        self._logged_s = -_LOGGED_EVERY_S

    def progress(self, text: str, fraction: float | None) -> None:
        """Show how far the work is."""
        if self._live and fraction != 1:
            bar = self._bar = self._bar or _new_bar()
            bar.update(bar.task_ids[0], description=printable(text), completed=fraction or 0)
        elif self._live:
            self.clear()
        elif fraction is None or time.monotonic() - self._logged_s >= _LOGGED_EVERY_S:
            self._logged_s = time.monotonic()
            self.warn(text if fraction is None else f"{100 * fraction:3.0f} %  {text}")

    def clear(self) -> None:
        """Remove the progress bar."""
        bar, self._bar = self._bar, None
        if bar is not None:
            bar.stop()

    def warn(self, text: str) -> None:
        """Print a line that stays."""
        print(printable(text), file=sys.stderr, flush=True)

    def confirm(self, question: str) -> bool:
        """Ask, if somebody is there to answer."""
        if self._agree or not (sys.stdin and sys.stdin.isatty()):
            return self._agree
        self.clear()
        text = " ".join(printable(line) for line in question.splitlines() if line)
        print(f"{text} [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")


def _new_bar() -> Progress:
    columns = (SpinnerColumn(), BarColumn(20), TextColumn("{task.description}", markup=False))
    bar = Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),
    )  # fmt: skip
    bar.add_task("", total=1)
    bar.start()
    return bar
