"""Reads a session file that a writer may be changing, without ever changing it."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import NDArray

from cipherwatt.files import journal, locks
from cipherwatt.files.access import open_input, unreadable
from cipherwatt.files.overlay import COPY_BYTES, Overlay, Patch, read_into
from cipherwatt.model.errors import InputError
from cipherwatt.model.job import Job
from cipherwatt.storage.format.schema import Table
from cipherwatt.storage.reading.untrusted_hdf5 import HDF5_ERRORS, UntrustedHdf5

T = TypeVar("T")

_TRIES = 50
_PIECES_KEPT = 64


class Damaged(InputError):
    """What a file holds is not what was written, or makes no sense."""

    def __init__(self, path: Path, why: object) -> None:
        cause = f"{path} is damaged ({why})."
        super().__init__(cause, "Use a backup. The file was left as it is.", code="file-damaged")
        self.why = str(why)


class SessionFile:
    """Read-only access to the file's last commit. Any thread may use it."""

    def __init__(self, path: Path, job: Job | None = None) -> None:
        self.path = path
        self.job = job or Job()
        """Stops the long checks that reading a damaged run begins."""
        self._file = open_input(path)
        self._lock = threading.RLock()
        self._journal = journal.path_of(path)
        self._patches: list[Patch] = []
        self._hdf5: UntrustedHdf5 | None = None
        """Kept open between calls of `inspect`, until the next commit."""
        self._opened_at: object = None
        self._seen, self._edits = self.stamp(), 0
        self.unpacked = functools.lru_cache(_PIECES_KEPT)(self._unpack)

    @property
    def size(self) -> int:
        """The file's length."""
        return os.fstat(self._file.fileno()).st_size

    @property
    def is_displaced(self) -> bool:
        """Whether its name leads to another file by now, or to none."""
        with self._lock:
            return not self._file.closed and not locks.is_at(self._file, self.path)

    def edits(self) -> int:
        """Return a count that rises when a program other than CipherWatt has changed the file."""
        with self._lock:
            if (stamp := self.stamp()) != self._seen:
                if not self._journal.exists():
                    self._edits += 1
                self._seen = stamp
                self.unpacked.cache_clear()
            return self._edits

    def inspect(self, read: Callable[[UntrustedHdf5], T]) -> T:
        """Call `read` with the HDF5 file as one commit left it, again if another came between."""
        with self._lock:
            for _ in range(_TRIES):
                is_fresh = self._hdf5 is None
                try:
                    found = read(self._hdf5 or self._open_hdf5())
                except (InputError, *HDF5_ERRORS) as error:
                    self._close_hdf5()
                    if not is_fresh or self._commit() != self._opened_at:
                        continue
                    if isinstance(error, InputError):
                        raise
                    raise Damaged(self.path, str(error).partition("\n")[0][:120]) from error
                if self._commit() == self._opened_at:
                    return found
                self._close_hdf5()
        raise InputError(f"{self.path} changes too fast to read.", "Try again.", code="file-busy")

    def read_into(self, offset: int, buffer: memoryview) -> None:
        """Fill `buffer` with bytes that no later commit changes."""
        with self._lock:
            try:
                if self._patches:
                    overlay = Overlay(self._file, self.size, self._patches)
                    buffer.cast("B")[:] = overlay.read_at(offset, buffer.nbytes)
                elif read_into(self._file, offset, buffer) != buffer.nbytes:
                    raise Damaged(self.path, "it is cut short")
            except OverflowError as error:
                raise Damaged(self.path, "a chunk lies past its end") from error
            except (OSError, ValueError) as error:
                raise self._unreadable(error) from error

    def drop_patches(self) -> None:
        """Drop the journal's patches after a complete commit, which may have reused their space."""
        with self._lock:
            if self._patches:
                self._close_hdf5()
                self._patches = []

    def forget_structure(self) -> None:
        """Make the next `inspect` start from the drive."""
        with self._lock:
            self._close_hdf5()

    def content(self) -> Iterator[bytes]:
        """Yield the file in pieces, as its last commit left it."""
        commit, size = self.inspect(lambda _: (self._opened_at, self.size))
        for start in range(0, size, COPY_BYTES):
            piece = bytearray(min(COPY_BYTES, size - start))
            self.read_into(start, memoryview(piece))
            yield bytes(piece)
        if self._commit() != commit:
            raise InputError(
                f"{self.path} changed during the copy.", "Try again.", code="file-busy"
            )

    def move_to(self, path: Path) -> None:
        """Continue with a copy of the file."""
        with self._lock:
            self._close_hdf5()
            old, self._file, self.path, self._patches = self._file, open_input(path), path, []
            self._journal = journal.path_of(path)
        with contextlib.suppress(OSError):
            old.close()

    def follow(self, rename: Callable[[], Path]) -> None:
        """Close the file while it is renamed, as Windows demands."""
        with self._lock:
            self.close()
            path = self.path
            try:
                path = rename()
            finally:
                self.move_to(path)

    def close(self) -> None:
        """Release the file."""
        with self._lock:
            self._close_hdf5()
            self._file.close()

    def _unpack(self, group: str, table: Table, first: int, last: int) -> NDArray[Any]:
        return self.inspect(lambda hdf5: hdf5.rows(group, table, first, last))

    def _commit(self) -> object:
        """Return something that differs from one commit to the next."""
        header = journal.header(self._journal)
        if header and self.is_displaced:  # The journal is another file's.
            header = b""
        return header, self.stamp()

    def stamp(self) -> tuple[int, int]:
        """Return the file's size, and when it last changed."""
        try:
            with self._lock:
                status = os.fstat(self._file.fileno())
        except (OSError, ValueError) as error:
            raise self._unreadable(error) from error
        return status.st_size, status.st_mtime_ns

    def _open_hdf5(self) -> UntrustedHdf5:
        self._opened_at, size = self._commit(), self.size
        self._patches = journal.outstanding(self._journal, self._file)
        stream = Overlay(self._file, size, self._patches) if self._patches else self._file
        self._hdf5 = UntrustedHdf5(stream, size)
        return self._hdf5

    def _close_hdf5(self) -> None:
        if self._hdf5 is not None:
            self._hdf5.close()
            self._hdf5 = None

    def _unreadable(self, error: OSError | ValueError) -> InputError:
        if isinstance(error, OSError):
            return unreadable(self.path, error)
        return self.closed_error()

    def closed_error(self) -> InputError:
        """Return the error for using a session after it was closed."""
        return InputError(f"{self.path} has been closed.", "Open it again.", code="file-closed")
