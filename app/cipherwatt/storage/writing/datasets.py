"""Writes texts and tables into an HDF5 file that is open on an `Overlay`.

The file must have no chunk cache: HDF5 then writes only the new rows of a chunk, uncopied.
"""

import json
import zlib
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import h5py
import msgspec
import numpy as np
from h5py import h5d, h5o, h5s
from numpy.typing import NDArray

from cipherwatt.analysis import sample_summaries
from cipherwatt.files.overlay import Overlay
from cipherwatt.model.errors import StorageError
from cipherwatt.storage.format import schema
from cipherwatt.storage.format.records import fitted, sealed
from cipherwatt.storage.format.schema import CRC, PHASES, TRANSACTIONS, Chunks, Table
from cipherwatt.storage.reading.untrusted_hdf5 import file_type


def write_json(group: Any, name: str, value: object) -> None:
    """Store data as JSON, in place of what was there, which is erased."""
    if (link := group.get(name, getlink=True)) is not None:
        if isinstance(link, h5py.HardLink):
            _erase_text(group[name])
        del group[name]
    # `json` writes the text, since msgspec would turn NaN into null.
    text = json.dumps(msgspec.to_builtins(value, enc_hook=_plain), separators=(",", ":")).encode()
    group[name] = np.bytes_(text)
    group[name].attrs[CRC] = np.uint32(zlib.crc32(text))


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"A session cannot hold a {type(value).__name__}.")


def _erase_text(text: Any) -> None:
    """HDF5 leaves the bytes of what is deleted where they are."""
    is_text = isinstance(text, h5py.Dataset) and text.shape == () and text.dtype.kind == "S"
    if is_text and text.id.get_offset() is not None and h5o.get_info(text.id).rc == 1:
        text[()] = np.zeros((), text.dtype)


def reset_checksums(group: Any, seals_all: bool) -> None:
    """Drop a run's summaries and checksums, and seal its transactions as they are.

    With `seals_all`, a table that has no column for checksums gets one. A phase whose
    transaction is gone goes too.
    """
    for name in [name for name in group if name.startswith(("summary_", schema.CHECKSUMS))]:
        del group[name]
    for name in {*schema.TAIL_ORDERS, schema.TALLY} & set(group.attrs):
        del group.attrs[name]
    for table in (TRANSACTIONS, PHASES):
        rows = found = group[table.name][:]
        if table is PHASES and "transaction" in rows.dtype.names:
            rows = rows[np.isin(rows["transaction"], np.arange(len(group[TRANSACTIONS.name])))]
        if seals_all and CRC not in rows.dtype.names:
            columns = [(name, rows.dtype[name]) for name in rows.dtype.names]
            rows = fitted(rows, np.dtype([*columns, (CRC, table.dtype[CRC])]))
        rows = sealed(rows)
        if rows.dtype != found.dtype or rows.tobytes() != found.tobytes():
            del group[table.name]
            shapes = {"maxshape": (None,), "chunks": (table.chunk_rows,)}
            group.create_dataset(table.name, data=rows, **shapes)


def create_table(group: Any, table: Table) -> None:
    """Make a table without rows, unless it is there."""
    if table.name in group:
        return
    shapes = {"shape": 0, "maxshape": None, "chunks": table.chunk_rows}
    sizes = {name: (size, *table.width) for name, size in shapes.items()}
    made = group.create_dataset(table.name, dtype=table.dtype, fill_time="never", **sizes)
    if table.unit:
        made.attrs["unit"] = np.bytes_(table.unit)
    if table.width:
        made.attrs["columns"] = np.bytes_(",".join(sample_summaries.COLUMNS))


def write_rows(
    overlay: Overlay, group: Any, table: Table, first: int, blocks: Sequence[NDArray[Any]]
) -> Chunks:
    """Put blocks of rows at a place in a table, which then ends with them."""
    dataset = h5d.open(group.id, table.name.encode())
    size, count = dataset.get_create_plist().get_chunk()[0], sum(map(len, blocks))
    committed, places = dataset.shape[0], {}
    dataset.set_extent((first + count, *table.width))
    space = dataset.get_space()
    for block in [np.concatenate(blocks)] if count < size * len(blocks) else blocks:
        rows = np.ascontiguousarray(block)
        if rows.dtype.names:  # An older run keeps the columns that it began with.
            rows = sealed(fitted(rows, dataset.dtype))
        row_bytes = rows.nbytes // len(rows)
        space.select_hyperslab((first, *[0] * len(table.width)), rows.shape)
        with overlay.watching(rows) as pieces:
            dataset.write(h5s.create_simple(rows.shape), space, rows, file_type(rows.dtype))
        for offset, start, data in pieces:
            row = first + start // row_bytes
            places[row - row % size] = offset - row % size * row_bytes
            overlay.write_rows(offset, data, row - row % size < committed <= row)
        first += len(rows)
    return size, places


@cache
def check_h5py() -> None:
    """`write_rows` knows a chunk's place by the buffer that h5py writes from. Test that."""
    overlay, table, rows = Overlay(None, 0), Table("trial", np.dtype("<f8"), 4), np.arange(6.0)
    with h5py.File(overlay, "w", libver=schema.LIBRARY_VERSIONS, rdcc_nbytes=0) as file:
        create_table(file, table)
        places = write_rows(overlay, file, table, 0, [rows])[1]
        truth = {row: file["trial"].id.get_chunk_info(row // 4).byte_offset for row in (0, 4)}
    if places != truth:
        cause = f"CipherWatt cannot write sessions with h5py {h5py.__version__}."
        raise StorageError(cause, "Install h5py 3.16.", code="unsupported-library")
