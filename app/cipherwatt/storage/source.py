"""Reads a session file that a writer may be changing, without ever changing it."""

import contextlib
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import h5py

from cipherwatt.model.errors import InputError
from cipherwatt.storage import journal
from cipherwatt.storage.files import open_input, reason
from cipherwatt.storage.staging import Patch, Staged

T = TypeVar("T")

_HDF5_ERRORS = (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError, MemoryError)
_TRIES = 50


class Source:
    """Any thread may use it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = open_input(path)
        self._lock = threading.RLock()
        self._patches: list[Patch] = []

    @property
    def size(self) -> int:
        """The file's length."""
        return os.fstat(self._file.fileno()).st_size

    def damaged(self, why: object) -> InputError:
        """Return the error for a file that cannot be read as a session."""
        return InputError(f"{self.path} is damaged ({why}). It was left as it is: use a backup.")

    def inspect(self, look: Callable[[Any], T]) -> T:
        """Call `look` with the HDF5 file as one commit left it, again if another came between."""
        beside = journal.path_of(self.path)
        with self._lock:
            for _ in range(_TRIES):
                token = journal.header(beside)
                try:
                    self._patches = journal.outstanding(beside, self._file)
                    with h5py.File(Staged(self._file, self.size, self._patches), "r") as file:
                        found = look(file)
                except (InputError, *_HDF5_ERRORS) as error:
                    if journal.header(beside) != token:
                        continue
                    if isinstance(error, InputError):
                        raise
                    raise self.damaged(str(error).partition("\n")[0][:120]) from error
                if journal.header(beside) == token:
                    return found
        raise InputError(f"{self.path} changes too fast to be read. Try again.")

    def read_into(self, offset: int, buffer: memoryview) -> None:
        """Fill `buffer` with bytes that no later commit changes."""
        with self._lock:
            try:
                if self._patches:
                    staged = Staged(self._file, self.size, self._patches)
                    staged.seek(offset)
                    buffer[:] = staged.read(len(buffer))
                    return
                self._file.seek(offset)
                if self._file.readinto(buffer) != len(buffer):
                    raise self.damaged("it is cut short")
            except OSError as error:
                raise InputError(
                    f"Cannot read {self.path}: {reason(error)}. Check its drive."
                ) from error
            except ValueError as error:
                raise InputError(f"{self.path} has been closed. Open it again.") from error

    def move_to(self, path: Path) -> None:
        """Go on with a copy of the file."""
        with self._lock:
            old, self._file, self.path, self._patches = self._file, open_input(path), path, []
        with contextlib.suppress(OSError):
            old.close()

    def close(self) -> None:
        """Release the file."""
        with self._lock:
            self._file.close()
