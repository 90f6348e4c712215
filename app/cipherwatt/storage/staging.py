"""A file with changes laid over it in memory. HDF5 writes to this, never to the disk."""

import io
from collections.abc import Iterable
from io import FileIO

Patch = tuple[int, bytes]


def read_at(file: FileIO, offset: int, count: int) -> bytes:
    """Read `count` bytes, or fewer at the end of the file."""
    file.seek(offset)
    return file.read(count)


def write_at(file: FileIO, offset: int, data: bytes | bytearray) -> None:
    """Write all of `data`. A disk that is filling up takes part of it before it reports."""
    file.seek(offset)
    with memoryview(data) as view:
        done = 0
        while done < len(view):
            done += file.write(view[done:])


class Staged:
    """The first `size` bytes of `base`, with `patches` over them and `tail` after them."""

    def __init__(self, base: FileIO | None, size: int, patches: Iterable[Patch] = ()) -> None:
        self._base = base
        self._position = 0
        self.base_size = size
        self.patches = list(patches)
        self.tail = bytearray()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Move to a position."""
        self._position = offset + (0, self._position, self.base_size + len(self.tail))[whence]
        return self._position

    def tell(self) -> int:
        """Return the position."""
        return self._position

    def read(self, count: int) -> bytes:
        """Return the next bytes, with zeros past the end."""
        start, end = self._position, self._position + count
        self._position = end
        data = bytearray(count)
        if self._base is not None and start < self.base_size:
            stored = read_at(self._base, start, min(end, self.base_size) - start)
            data[: len(stored)] = stored
        for offset, patch in (*self.patches, (self.base_size, self.tail)):
            low, high = max(start, offset), min(end, offset + len(patch))
            if low < high:
                data[low - start : high - start] = patch[low - offset : high - offset]
        return bytes(data)

    def write(self, data: bytes) -> int:
        """Note a change. Later patches win over earlier ones."""
        view = memoryview(data).cast("B")
        inside = min(max(self.base_size - self._position, 0), len(view))
        if inside:
            self.patches.append((self._position, bytes(view[:inside])))
        if inside < len(view):
            start = self._position + inside - self.base_size
            if start >= len(self.tail):
                self.tail += bytes(start - len(self.tail))
                self.tail += view[inside:]
            else:
                self.tail[start : start + len(view) - inside] = view[inside:]
        self._position += len(view)
        return len(view)

    def truncate(self, size: int) -> int:
        """Set the length. The stored part stays, since HDF5 ignores what follows its own end."""
        wanted = max(size - self.base_size, 0)
        del self.tail[wanted:]
        self.tail += bytes(wanted - len(self.tail))
        return size

    def flush(self) -> None:
        """Do nothing: only a commit reaches the disk."""

    def merged_patches(self) -> list[Patch]:
        """Return the patches in order and without overlaps, each with its final bytes."""
        spans: list[list[int]] = []
        for start, end in sorted((at, at + len(patch)) for at, patch in self.patches):
            if spans and start <= spans[-1][1]:
                spans[-1][1] = max(spans[-1][1], end)
            else:
                spans.append([start, end])
        merged = []
        for start, end in spans:
            self.seek(start)
            merged.append((start, self.read(end - start)))
        return merged
