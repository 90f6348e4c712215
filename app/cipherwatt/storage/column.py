"""One growing table, read straight from its chunks in the file and from the rows not yet there."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cipherwatt.storage.schema import Table, member
from cipherwatt.storage.source import Source


class Column:
    """Stored rows never change or move, so reading needs HDF5 only to learn where the chunks are.

    One thread at a time appends and settles. Any thread reads.
    """

    def __init__(self, source: Source, group: str, table: Table, stored: int = 0) -> None:
        self.table = table
        self._source, self._path = source, f"{group}/{table.name}"
        self._state: tuple[int, int, tuple[NDArray[Any], ...]] = (stored, stored, ())
        """All rows, the stored ones, and the blocks of the rest. It is replaced as a whole."""
        self._chunks: tuple[int, dict[int, int]] = (table.chunk_rows, {})
        """The rows per chunk, and each chunk's place in the file by its first row."""

    def __len__(self) -> int:
        return self._state[0]

    def append(self, rows: NDArray[Any]) -> None:
        """Add rows, which the caller no longer changes."""
        count, stored, pending = self._state
        self._state = (count + len(rows), stored, (*pending, rows))

    def pending(self) -> tuple[int, tuple[NDArray[Any], ...]]:
        """Return the number of stored rows, and the blocks that follow them."""
        return self._state[1:]

    def settle(self, blocks: int) -> None:
        """Let go of so many blocks, which are now in the file."""
        count, stored, pending = self._state
        self._state = (count, stored + sum(map(len, pending[:blocks])), pending[blocks:])

    def read(self, first: int, last: int) -> NDArray[Any]:
        """Return rows that exist."""
        _, stored, pending = self._state
        rows = np.empty((max(last - first, 0), *self.table.width), self.table.dtype)
        row, end = first, min(last, stored)
        while row < end:
            size, offsets = self._chunks
            start = row - row % size
            if start not in offsets:
                self._locate(row)
                continue
            piece = rows[row - first : min(start + size, end) - first]
            self._source.read_into(
                offsets[start] + (row - start) * rows.strides[0], piece.data.cast("B")
            )
            row += len(piece)
        for block in pending if last > stored else ():
            low, high = max(first, stored), min(last, stored + len(block))
            if low < high:
                rows[low - first : high - first] = block[low - stored : high - stored]
            stored += len(block)
        return rows

    def _locate(self, row: int) -> None:
        def look(file: Any) -> tuple[int, dict[int, int]]:
            found, offsets = member(file, self._path), {}
            if found.chunks is None:
                return len(found), {0: int(found.id.get_offset())}
            if found.chunks[1:] != self.table.width:
                raise ValueError(f"{self._path} has foreign chunks")
            found.id.chunk_iter(
                lambda chunk: offsets.update({chunk.chunk_offset[0]: chunk.byte_offset})
            )
            return found.chunks[0], offsets

        size, offsets = self._source.inspect(look)
        if row - row % size not in offsets:
            raise self._source.damaged(f"{self._path} has a hole")
        self._chunks = (size, offsets)
