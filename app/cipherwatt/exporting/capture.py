"""Not built yet."""

from pathlib import Path

from cipherwatt.exporting.selection import Selection
from cipherwatt.storage.session import Session


def write_capture(session: Session, selection: Selection, path: Path) -> None:
    """Not built yet."""
    path.touch()
