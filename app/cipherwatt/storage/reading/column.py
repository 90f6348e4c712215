"""One growing table, read straight from its chunks in the file and from the rows not yet there."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cipherwatt.storage.format.schema import Chunks, Table
from cipherwatt.storage.reading.session_file import SessionFile

_LISTED_PER_LOOKUP = 200


class Column:
    """Stored rows never change or move, so reading needs HDF5 only to learn where the chunks are.

    One thread at a time appends and marks rows as stored. Any thread reads.
    """

    def __init__(self, file: SessionFile, group: str, table: Table, stored: int = 0) -> None:
        self.table = table
        self._file, self._group = file, group
        self._state: tuple[int, int, tuple[NDArray[Any], ...]] = (stored, stored, ())
        """All rows, the stored ones, and the blocks of the rest. It is replaced as a whole."""
        self._chunks: Chunks = (table.chunk_rows, {})
        self._lookups = 0
        self._row_bytes = table.dtype.itemsize * math.prod(table.width)

    def __len__(self) -> int:
        return self._state[0]

    def append(self, rows: NDArray[Any]) -> None:
        """Add rows, which the caller no longer changes."""
        count, stored, pending = self._state
        self._state = (count + len(rows), stored, (*pending, rows))

    def pending(self) -> tuple[int, tuple[NDArray[Any], ...]]:
        """Return the number of stored rows, and the blocks that follow them."""
        return self._state[1:]

    def mark_stored(self, blocks: int, chunks: Chunks) -> None:
        """Drop the first pending blocks, which a commit has stored in these chunks."""
        self._cache(chunks)
        count, stored, pending = self._state
        self._state = (count, stored + sum(map(len, pending[:blocks])), pending[blocks:])

    def read(self, first: int, last: int) -> NDArray[Any]:
        """Return rows that exist."""
        rows = np.empty((last - first if last > first else 0, *self.table.width), self.table.dtype)
        self.read_into(rows, first, last)
        return rows

    def read_into(self, rows: NDArray[Any], first: int, last: int) -> None:
        """Fill an array of that length with rows that exist."""
        _, stored, pending = self._state
        row, end = first, last if last < stored else stored
        while row < end:
            size, offsets = self._chunks
            if not size:
                row += self._unpack(rows[row - first : end - first], row, stored)
                continue
            inside = row % size
            if (place := offsets.get(row - inside)) is None:
                self._locate(row)
                continue
            stop = end if end <= row - inside + size else row - inside + size
            piece = rows if stop - row == last - first else rows[row - first : stop - first]
            self._file.read_into(place + inside * self._row_bytes, piece.data)
            row = stop
        if last <= stored:
            return
        for block in pending:
            low, high = max(first, stored), min(last, stored + len(block))
            if low < high:
                rows[low - first : high - first] = block[low - stored : high - stored]
            stored += len(block)

    def read_two(self, first: int, last: int, next_first: int, next_last: int) -> NDArray[Any]:
        """Return two stretches of rows, end to end."""
        count = last - first
        rows = np.empty((count + next_last - next_first, *self.table.width), self.table.dtype)
        self.read_into(rows[:count], first, last)
        self.read_into(rows[count:], next_first, next_last)
        return rows

    @staticmethod
    def locate_all(file: SessionFile, columns: Sequence["Column"]) -> None:
        """Find all chunks of some tables in one look at their file, before reading them whole."""
        stored = [column for column in columns if column._state[1]]
        found = file.inspect(lambda hdf5: [hdf5.chunks(x._group, x.table) for x in stored])
        for column, chunks in zip(stored, found, strict=True):
            column._cache(chunks)

    def _unpack(self, rows: NDArray[Any], row: int, stored: int) -> int:
        """Fill the first rows from a compressed or converted table, and return how many."""
        start = row - row % self.table.chunk_rows
        stop = min(start + self.table.chunk_rows, stored)
        piece = self._file.unpacked(self._group, self.table, start, stop)[row - start :]
        rows[: len(piece)] = piece[: len(rows)]
        return min(len(piece), len(rows))

    def _locate(self, row: int) -> None:
        """Look chunks up one by one, until that has cost about as much as listing them all."""
        self._lookups += 1
        if self._lookups > self._state[1] // (self.table.chunk_rows * _LISTED_PER_LOOKUP):
            self._lookups = 0
            self._cache(self._file.inspect(lambda hdf5: hdf5.chunks(self._group, self.table)))
        size, offsets = self._chunks
        if size and row - row % size not in offsets:
            self._cache(self._file.inspect(lambda hdf5: hdf5.chunk(self._group, self.table, row)))

    def _cache(self, chunks: Chunks) -> None:
        if chunks[0] == self._chunks[0]:
            self._chunks[1].update(chunks[1])
        else:
            self._chunks = chunks
