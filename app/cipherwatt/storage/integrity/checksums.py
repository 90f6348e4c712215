"""A table that checksums rows as they are added, and checks stored rows on their first read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from cipherwatt.storage.format.schema import Table, checksum_table
from cipherwatt.storage.reading.column import Column
from cipherwatt.storage.reading.session_file import Damaged, SessionFile


class CheckedColumn(Column):
    """`sums` has the CRC-32 of each whole block, and `tail` that of the rows after them.

    With a `tail` of None, the stored rows are trusted. Pass them to `add_to_checksums`.
    """

    def __init__(
        self,
        file: SessionFile,
        group: str,
        table: Table,
        stored: int = 0,
        tail: int | None = None,
    ) -> None:
        super().__init__(file, group, table, stored)
        self._found = self._summed = 0 if tail is None else stored
        """The rows that were in the file before, and all that have been checksummed."""
        self._found_tail = self.tail = tail or 0
        self.sums = Column(file, group, checksum_table(table), self._found // table.block_rows)
        self._unchecked = bytearray(b"\1" * -(-self._found // table.block_rows))

    def append(self, rows: NDArray[Any]) -> None:
        """Add rows, which the caller no longer changes."""
        rows = np.ascontiguousarray(rows, self.table.dtype)
        self.add_to_checksums(rows)
        super().append(rows)

    def add_to_checksums(self, rows: NDArray[Any]) -> None:
        """Extend the checksums over the next rows."""
        size = self.table.block_rows
        data, step = rows.data.cast("B"), size * self._row_bytes
        sums, start = [], 0
        for end in range((size - self._summed % size) * self._row_bytes, len(data) + 1, step):
            sums.append(zlib_ng.crc32(data[start:end], self.tail))
            start, self.tail = end, 0
        self.tail, self._summed = zlib_ng.crc32(data[start:], self.tail), self._summed + len(rows)
        if sums:
            self.sums.append(np.array(sums, self.sums.table.dtype))

    def read_into(self, rows: NDArray[Any], first: int, last: int) -> None:
        """Fill an array of that length with rows that exist, or raise `Damaged`."""
        low, high = first // self.table.block_rows, -(-last // self.table.block_rows)
        if self._unchecked.find(1, low, high) < 0:
            super().read_into(rows, first, last)
            return
        blocks, wrong = self._read_blocks(low, high)
        if wrong.any():
            raise Damaged(self._file.path, f"{self.table.name} has changed since it was recorded")
        checked = blocks[first - low * self.table.block_rows :][: len(rows)]
        rows[: len(checked)] = checked
        super().read_into(rows[len(checked) :], first + len(checked), last)

    def changed(self, low: int, high: int) -> NDArray[np.bool_]:
        """Check some of the blocks that were in the file before, and return which are wrong."""
        return self._read_blocks(low, high)[1]

    def _read_blocks(self, low: int, high: int) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        size, high = self.table.block_rows, min(high, len(self._unchecked))
        first, last = low * size, min(high * size, self._found)
        rows = np.empty((last - first, *self.table.width), self.table.dtype)
        super().read_into(rows, first, last)
        data, step = rows.data.cast("B"), size * self._row_bytes
        found = [zlib_ng.crc32(data[at : at + step]) for at in range(0, len(data), step)]
        written = [*self.sums.read(low, last // size).tolist(), self._found_tail]
        wrong = np.not_equal(found, written[: len(found)])
        self._unchecked[low:high] = wrong.tobytes()
        return rows, np.asarray(wrong)
