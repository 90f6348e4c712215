"""The trace of a run that was found in a file. It never mixes old summaries with new samples."""

import logging
import operator
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from cipherwatt.model.digital import Seen
from cipherwatt.model.errors import InputError
from cipherwatt.model.job import Job
from cipherwatt.model.samples import Envelope, Quantity, RangeStats, Samples
from cipherwatt.storage.format.schema import Table, sample_tables
from cipherwatt.storage.integrity.checksums import CheckedColumn
from cipherwatt.storage.integrity.damage_scan import Damage, are_plausible, find_damage
from cipherwatt.storage.integrity.masked_column import masked
from cipherwatt.storage.reading.column import Column
from cipherwatt.storage.reading.session_file import Damaged, SessionFile
from cipherwatt.storage.reading.trace import StoredTrace

T = TypeVar("T")
log = logging.getLogger(__name__)

CHECKED_WHOLE = 1 << 24
"""A run of up to this many samples is checked completely before its first figure."""
_SPOT_CHECKS = 64
_RESUMMARISED_UP_TO = 1 << 17
"""Up to this many samples, summarising is faster than finding the stored summaries."""


class VerifiedTrace:
    """A `Trace`. Once anything is found changed, it continues with gaps there and new summaries.

    `tails` are the checksums of the unfinished blocks, or None for a run of format 1.
    """

    changes: Damage | None
    """What has been found changed so far."""
    _stored: StoredTrace
    """As it is in the file."""
    _trace: StoredTrace
    """The one that queries go to."""

    def __init__(
        self,
        file: SessionFile,
        group: str,
        count: int,
        tails: Mapping[str, int] | None,
        has_digital: bool = False,
    ) -> None:
        self._has_digital, self._tables = has_digital, sample_tables(has_digital)
        self._file, self._group, self._count, self._tails = file, group, count, tails
        self._plain, self._new = partial(Column, file, group), partial(CheckedColumn, file, group)
        self._lock = threading.RLock()
        self._reset()

    @property
    def has_checksums(self) -> bool:
        """Without them, samples can only be compared with their summaries."""
        return self._tails is not None

    def may_continue(self, earlier: "VerifiedTrace") -> bool:
        """Whether it is longer than another, or else ends with the same samples."""
        if self._count != earlier._count:
            return self._count > earlier._count
        return self._tails == earlier._tails

    def __len__(self) -> int:
        return len(self._trace)

    @property
    def start_s(self) -> float:
        """When the first sample begins; 0 with no samples."""
        return self._query(lambda trace: trace.start_s)

    @property
    def end_s(self) -> float:
        """When the last sample ends; 0 with no samples."""
        return self._query(lambda trace: trace.end_s)

    def read(self, start_s: float = -np.inf, end_s: float = np.inf) -> Samples:
        """Return every sample that overlaps the range."""
        return self._query(lambda trace: trace.read(start_s, end_s))

    def blocks(self, start_s: float = -np.inf, end_s: float = np.inf) -> Iterator[Samples]:
        """Yield what `read` returns, in pieces of bounded size."""
        for piece in self._query(lambda trace: trace.pieces(start_s, end_s)):
            yield self._query(operator.methodcaller("rows", *piece))

    def stats(self, start_s: float = -np.inf, end_s: float = np.inf) -> RangeStats:
        """Return exact figures for the range."""
        return self._query(lambda trace: trace.stats(start_s, end_s), is_figure=True)

    def envelope(
        self, start_s: float, end_s: float, bins: int, quantity: Quantity = "current_a"
    ) -> Envelope:
        """Return about `bins` bins for a plot, or the samples themselves if they are fewer."""
        return self._query(lambda trace: trace.envelope(start_s, end_s, bins, quantity))

    def gaps(self, start_s: float, end_s: float, bins: int) -> NDArray[np.float64]:
        """Return where samples were lost, however few, to within one of `bins` bins."""
        return self._query(lambda trace: trace.gaps(start_s, end_s, bins))

    def digital(self, start_s: float, end_s: float, bins: int) -> Seen:
        """Return the levels that the digital inputs had in each of `bins` equal parts."""
        return self._query(lambda trace: trace.digital(start_s, end_s, bins))

    def check(self, job: Job) -> Damage:
        """Check the whole trace, and mask what has changed."""
        with self._lock:
            found = self.changes or find_damage(self._stored, job)
            if found and not self.changes:
                log.info("%s of %s has changed", self._group, self._file.path)
                columns = masked(self._file, self._group, self._tables, self._count, found, job)
                self._trace, self.changes = self._summarised(columns, job), found
            self._is_scanned = True
            return found

    def changed_times(self) -> list[tuple[float, float]]:
        """Return the start and end of each stretch that was found changed."""
        trace, stretches = self._trace, self.changes.stretches(self._count) if self.changes else []
        rows = [row for pair in stretches for row in pair if row < self._count]
        times = [*(float(trace.rows(row, row + 1).time_s[0]) for row in rows), trace.end_s]
        return list(zip(times[::2], times[1::2], strict=False))

    def for_appending(self) -> StoredTrace:
        """Return the trace to which samples can be added."""
        if self.check(self._file.job):
            cause = f"A run of {self._file.path} has changed, so it cannot be continued."
            raise InputError(cause, "Check it with `cipherwatt verify`.", code="run-changed")
        self._trace = self._stored
        return self._stored

    def rebuilt(self, job: Job) -> StoredTrace:
        """Return the samples as they now are, with summaries and checksums yet to be stored."""
        columns = [self._new(table, self._count) for table in self._tables]
        trace = StoredTrace(self._file, self._new, 0, self._has_digital, columns)
        last = Samples.of()
        for samples in trace.catch_up():
            job.check()
            job.progress("Rebuilding", len(trace) / self._count)
            if not are_plausible(Samples.join([last, samples])):
                raise InputError(
                    f"{self._group} of {self._file.path} has a time that runs backwards, or an "
                    "impossible reading.",
                    "Correct that, or use a backup.",
                    code="file-damaged",
                )
            for column, values in zip(columns, samples.columns(self._has_digital), strict=True):
                column.add_to_checksums(values)
            last = samples[-1:]
        return trace

    def _reset(self) -> None:
        self.changes = None
        self._edits, self._is_scanned = self._file.edits(), False
        self._trace = self._stored = StoredTrace(
            self._file, self._found, self._count, self._has_digital
        )

    def _query(self, query: Callable[[StoredTrace], T], is_figure: bool = False) -> T:
        if is_figure and self._edits != self._file.edits() and len(self) == self._count:
            with self._lock:
                self._reset()
        try:
            if not self._is_scanned and (is_figure or not self.has_checksums):
                self._scan_once()
            return query(self._trace)
        except Damaged:
            self.check(self._file.job)
            return query(self._trace)

    def _scan_once(self) -> None:
        with self._lock:
            if self._is_scanned:
                return
            most, job = None if self._count <= CHECKED_WHOLE else _SPOT_CHECKS, self._file.job
            if self.has_checksums and self._count <= _RESUMMARISED_UP_TO:
                samples = self._stored.sample_columns
                sums = [column.sums for column in samples if isinstance(column, CheckedColumn)]
                Column.locate_all(self._file, [*samples, *sums])
                self._trace = self._summarised(samples, Job())
            elif find_damage(self._stored, job, most):
                self.check(job)
            self._is_scanned = True

    def _summarised(self, samples: list[Column], job: Job) -> StoredTrace:
        """Return a trace whose summaries are recomputed, and kept in memory."""
        trace = StoredTrace(self._file, self._plain, 0, self._has_digital, samples)
        for _ in trace.catch_up():
            job.check()
        return trace

    def _found(self, table: Table, stored: int) -> Column:
        if self._tails is None:
            return self._plain(table, stored)
        return CheckedColumn(self._file, self._group, table, stored, self._tails[table.name])
