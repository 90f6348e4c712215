"""File locks and flushes that mean the same on Linux, macOS and Windows."""

import contextlib
import errno
import os
import sys
from io import FileIO
from pathlib import Path

if sys.platform == "win32":
    import msvcrt

    # A Windows lock also bars reading, so it is taken on a byte that no journal reaches.
    _LOCKED_BYTE = 2**31 - 2

    def _take(file: FileIO, shared: bool) -> None:
        file.seek(_LOCKED_BYTE)
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)

    def unlock(file: FileIO) -> None:
        """Give up a lock at once. Windows may otherwise keep it for a while after closing."""
        with contextlib.suppress(OSError):
            file.seek(_LOCKED_BYTE)
            msvcrt.locking(file.fileno(), msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _take(file: FileIO, shared: bool) -> None:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)

    def unlock(file: FileIO) -> None:
        """Give up a lock at once, even if a forked child still has the file open."""
        with contextlib.suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_UN)


def try_lock(file: FileIO, shared: bool = False) -> bool:
    """Take a lock that ends with the process. A file system without locks grants every one."""
    try:
        _take(file, shared)
    except OSError as error:
        return error.errno not in (errno.EAGAIN, errno.EACCES, errno.EDEADLK)
    return True


def sync(file: FileIO) -> None:
    """Return once the drive holds what was written."""
    if sys.platform == "darwin":
        with contextlib.suppress(OSError):  # fsync stops at the drive's cache on macOS.
            fcntl.fcntl(file, fcntl.F_FULLFSYNC)
            return
    os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Make new and renamed files last, on systems that need and allow it."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def still_at(file: FileIO, path: Path) -> bool:
    """Tell whether `path` still names this open file."""
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except OSError:
        return False
