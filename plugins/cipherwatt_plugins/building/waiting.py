"""Keeps two threads or programs from downloading or compiling the same thing."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from cipherwatt.plugin import Job


@contextmanager
def holding(path: Path, job: Job) -> Iterator[None]:
    """Take the lock of this name. Stop ends the wait for it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    while not lock.is_locked:
        job.check()
        with suppress(Timeout):
            lock.acquire(timeout=0.2)
    try:
        yield
    finally:
        lock.release()
