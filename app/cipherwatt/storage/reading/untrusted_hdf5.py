"""Reads an HDF5 file that anybody may have made: no link is followed, and every size is checked.

It uses h5py's low-level calls, which open a session several times faster than its classes do.
"""

import json
import math
import weakref
import zlib
from functools import cache
from io import FileIO
from typing import Any, NamedTuple

import h5py
import numpy as np
from h5py import h5a, h5d, h5f, h5fd, h5g, h5l, h5o, h5p, h5s, h5t, h5z
from numpy.typing import NDArray

from cipherwatt.files.overlay import Overlay
from cipherwatt.storage.format.schema import CRC, TAIL_ORDERS, TAILS, TALLY, Chunks, Table, Tally

HDF5_ERRORS = (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError, MemoryError)
"""What h5py raises for a damaged file."""

_MAX_TEXT_BYTES = 64 << 20
_MAX_PACKED_BYTES = 256 << 20
"""The limit on what is unpacked at once: a compressed chunk, or a table of transactions."""
_MAX_COMPRESSION = 1100
_BUILT_IN_FILTERS = {*range(h5z.FILTER_DEFLATE, h5z.FILTER_SCALEOFFSET + 1), h5z.FILTER_LZF}
"""For any other, HDF5 would look for a program to load."""


class Stored(NamedTuple):
    """A table in the file."""

    dataset: Any
    rows: int
    chunk_rows: int
    """0 if it is stored in one piece."""
    is_plain: bool
    """Whether its rows lie in the file as they do in memory. If not, HDF5 has to read them."""
    dtype: np.dtype[Any]


@cache
def file_type(dtype: np.dtype[Any]) -> Any:
    """Return HDF5's type for numpy's."""
    return h5t.py_create(dtype)


class UntrustedHdf5:
    """An open file, for one thread at a time. Any call may raise one of `HDF5_ERRORS`."""

    def __init__(self, stream: FileIO | Overlay, size: int) -> None:
        access = h5p.create(h5p.FILE_ACCESS)
        access.set_fileobj_driver(h5fd.fileobj_driver, stream)
        access.set_cache(0, 1, 0, 1.0)  # No chunk cache: rows are not read through HDF5.
        self._stream, self._max_bytes = stream, max(size, 1 << 20)
        self._members: dict[str, Any] = {"": h5f.open(b"session", h5f.ACC_RDONLY, access)}
        self._tables: dict[str, Stored] = {}
        # HDF5 would call into `stream` after Python has ended, if a file were left open.
        self.close = weakref.finalize(self, _release, self._tables, self._members)

    def attribute(self, name: str, kind: str, group: str = "") -> Any:
        """Return an attribute of a group if it is one value of numpy's `kind`, or else None."""
        if not h5a.exists(self._group(group), name.encode()):
            return None
        found = h5a.open(self._group(group), name.encode())
        if found.shape != () or (dtype := found.dtype).kind != kind:
            return None
        found.read(value := np.empty((), dtype), file_type(dtype))
        return value.item()

    def tally(self, path: str) -> Tally | None:
        """Return a run's tally, if it has one."""
        if not h5a.exists(self._group(path), TALLY.encode()):
            return None
        found = h5a.open(self._group(path), TALLY.encode())
        if found.shape != (len(Tally._fields),) or found.dtype.kind not in "iu":
            return None
        found.read(values := np.empty(found.shape, "<u8"))
        return Tally(*values.tolist())

    def names(self, path: str) -> list[bytes]:
        """Return what a group holds."""
        names: list[bytes] = []
        self._group(path).links.iterate(names.append)
        return names

    def tails(self, path: str, name: str = TAILS) -> dict[str, int] | None:
        """Return the checksum of each table's unfinished block. None for a run without any."""
        if not h5a.exists(self._group(path), name.encode()):
            return None
        order = TAIL_ORDERS[name]
        return dict(zip(order, _checksums(self._group(path), name, len(order)), strict=True))

    def json(self, path: str) -> tuple[Any, bool | None]:
        """Return the JSON in a dataset of text, and whether it has changed: None with no CRC."""
        found = self._dataset(path)[0]
        kind = found.get_type()
        is_text = isinstance(kind, h5t.TypeStringID) and not kind.is_variable_str()
        if not is_text or found.shape != () or kind.get_size() > _MAX_TEXT_BYTES:
            raise ValueError(f"{path} is not text")
        found.read(h5s.ALL, h5s.ALL, text := np.empty((), f"S{kind.get_size()}"), kind)
        is_changed = None
        if h5a.exists(found, CRC.encode()):
            is_changed = _checksums(found, CRC) != [zlib.crc32(text.item())]
        return json.loads(text.item()), is_changed

    def table(self, group: str, table: Table) -> Stored:
        """Return a table, if it has the right type and its rows can fit in the file."""
        path = f"{group}/{table.name}"
        if path not in self._tables:
            found, layout = self._dataset(path)
            shape, dtype = found.shape, _dtype(found, table.dtype)
            if not shape or shape[1:] != table.width or not _fits(dtype, table.dtype):
                raise ValueError(f"{table.name} has another type")
            filters = _filters(layout)
            chunk = layout.get_chunk() if layout.get_layout() == h5d.CHUNKED else (0, *table.width)
            size = max(dtype.itemsize, table.dtype.itemsize)
            at_once = math.prod(shape if table.dtype.names else chunk) * size
            most = self._max_bytes * (_MAX_COMPRESSION if filters else 1)
            if max(math.prod(shape), math.prod(chunk)) * dtype.itemsize > most or (
                filters and at_once > _MAX_PACKED_BYTES
            ):
                raise ValueError(f"{table.name} claims more rows than the file holds")
            is_plain = (dtype, chunk[1:], filters) == (table.dtype, table.width, set())
            is_plain &= layout.get_layout() != h5d.COMPACT
            self._tables[path] = Stored(found, shape[0], chunk[0], is_plain, dtype)
        return self._tables[path]

    def rows(self, group: str, table: Table, first: int = 0, last: int = -1) -> NDArray[Any]:
        """Return rows by way of HDF5, by default all. Named columns are those of the file."""
        dataset, count, _, _, dtype = self.table(group, table)
        last = count if last < 0 else last
        if last > count:
            raise ValueError(f"{table.name} has lost rows")
        dtype = dtype if table.dtype.names else table.dtype
        rows = np.zeros((last - first, *table.width), dtype)
        if len(rows) == count:
            dataset.read(h5s.ALL, h5s.ALL, rows, file_type(dtype))
            self._let_go(group, table)
        elif len(rows):
            space = dataset.get_space()
            space.select_hyperslab((first, *[0] * len(table.width)), rows.shape)
            dataset.read(h5s.create_simple(rows.shape), space, rows, file_type(dtype))
        return rows

    def chunk(self, group: str, table: Table, row: int) -> Chunks:
        """Return the chunk that holds a row. A table that is not plain has a size of 0."""
        dataset, rows, size, is_plain, _ = self.table(group, table)
        if not is_plain:
            return 0, {}
        if row >= rows:
            raise ValueError(f"{table.name} has lost rows")
        if not size:
            return rows, {0: int(dataset.get_offset())}
        # Asking HDF5 for the place walks all chunks before it. Reading the chunk does not, and
        # leaves the stream at its end. h5py does not promise that, so the bytes are compared.
        corner = (row - row % size, *[0] * len(table.width))
        content = dataset.read_direct_chunk(corner)[1]
        place = self._stream.seek(max(self._stream.tell() - len(content), 0))
        if self._stream.read(len(content)) != content:
            raise ValueError(f"{table.name} is not where h5py {h5py.__version__} read it")
        return size, {corner[0]: place}

    def chunks(self, group: str, table: Table) -> Chunks:
        """Return all chunks of a table."""
        dataset, _, size, is_plain, _ = self.table(group, table)
        if not size or not is_plain:
            return self.chunk(group, table, 0)
        found: list[Any] = []
        dataset.chunk_iter(found.append)
        self._let_go(group, table)
        return size, {chunk.chunk_offset[0]: chunk.byte_offset for chunk in found}

    def _let_go(self, group: str, table: Table) -> None:
        """Close a table that has told all it knows. Thousands of open ones make HDF5 slow."""
        del self._tables[f"{group}/{table.name}"]

    def _group(self, path: str) -> Any:
        if path not in self._members:
            if not isinstance(found := self._member(path), h5g.GroupID):
                raise ValueError(f"{path} is not a group")
            self._members[path] = found
        return self._members[path]

    def _dataset(self, path: str) -> tuple[Any, Any]:
        if not isinstance(found := self._member(path), h5d.DatasetID):
            raise ValueError(f"{path} is not a dataset")
        return found, _own_layout(found, path)

    def _member(self, path: str) -> Any:
        above, _, name = path.rpartition("/")
        group, link = self._group(above), name.encode()
        if not group.links.exists(link) or group.links.get_info(link).type != h5l.TYPE_HARD:
            raise ValueError(f"{name} is missing, or is a link")
        return h5o.open(group, link)


def check_readable(dataset: Any, file_bytes: int) -> None:
    """Raise `ValueError` unless all of a dataset can be read from this file alone."""
    filters = _filters(_own_layout(dataset, "a dataset"))
    most = max(file_bytes, 1 << 20) * (_MAX_COMPRESSION if filters else 1)
    if math.prod(dataset.shape or ()) * dataset.dtype.itemsize > most:
        raise ValueError("a dataset claims more rows than the file holds")


def _own_layout(dataset: Any, name: str) -> Any:
    layout = dataset.get_create_plist()
    if layout.get_external_count() or layout.get_layout() == h5d.VIRTUAL:
        raise ValueError(f"{name} keeps its data in another file")
    return layout


def _filters(layout: Any) -> set[int]:
    filters = {layout.get_filter(n)[0] for n in range(layout.get_nfilters())}
    if filters - _BUILT_IN_FILTERS:
        raise ValueError("it uses an unsupported compression, which `h5repack -f NONE` removes")
    return filters


def _dtype(dataset: Any, usual: np.dtype[Any]) -> np.dtype[Any]:
    """h5py is slow to describe a type, and quick to compare two."""
    return usual if dataset.get_type() == file_type(usual) else np.dtype(dataset.dtype)


def _fits(dtype: np.dtype[Any], usual: np.dtype[Any]) -> bool:
    """A table with named columns may have any, of fixed size."""
    return bool(dtype.names) and not dtype.hasobject if usual.names else dtype.kind in "fiu"


def _checksums(owner: Any, name: str, count: int = 1) -> list[int]:
    found = h5a.open(owner, name.encode())
    if found.shape not in ((), (count,)) or found.dtype.kind not in "iu":
        raise ValueError(f"{name} is not a checksum")
    found.read(values := np.empty(found.shape, "<u4"))
    return list(map(int, values.ravel()))


def _release(tables: dict[str, Stored], members: dict[str, Any]) -> None:
    """HDF5 closes the file with the last reference to anything in it."""
    tables.clear()
    members.clear()
