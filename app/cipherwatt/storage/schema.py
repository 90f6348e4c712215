"""The layout of a session file, which `docs/sessions.md` describes, and its guarded reading."""

import json
import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, NamedTuple, cast, get_args

import h5py
import numpy as np
from numpy.typing import NDArray

from cipherwatt.analysis.summaries import COLUMNS
from cipherwatt.model.events import Alignment, Counters, Phase, Transaction
from cipherwatt.storage.codec import to_json

FORMAT = "cipherwatt-session"
VERSION = 1
LIBRARY_VERSIONS = ("v108", "v108")
"""The oldest format with checksummed metadata."""
LEAF, FAN_OUT = 256, 16
"""A summary of level 1 covers so many samples, and one of each next level so many summaries."""

_MAX_TEXT_BYTES = 64 << 20
_ERROR_BYTES, _NAME_BYTES = 400, 32


class Table(NamedTuple):
    """A dataset that only grows."""

    name: str
    dtype: np.dtype[Any]
    chunk_rows: int
    unit: str = ""
    width: tuple[int, ...] = ()


SAMPLE_TABLES = (
    Table("time_s", np.dtype("<f8"), 16384, "s"),
    Table("current_a", np.dtype("<f4"), 16384, "A"),
    Table("voltage_v", np.dtype("<f4"), 16384, "V"),
    Table("flags", np.dtype("u1"), 16384),
)
_COUNTERS = [field.name for field in fields(Counters)]
_FRACTIONAL = ("compute_s", "wait_s", "cpu_share")
TRANSACTIONS = Table(
    "transactions",
    np.dtype(
        [
            *((name, "<f8") for name in ("start_s", "end_s", "uncertainty_s", *_COUNTERS)),
            ("warmup", "u1"),
            ("alignment", "S12"),
            ("error", f"S{_ERROR_BYTES}"),
        ]
    ),
    32,
)
PHASES = Table(
    "phases",
    np.dtype(
        [
            ("transaction", "<u4"),
            ("name", f"S{_NAME_BYTES}"),
            ("start_s", "<f8"),
            ("end_s", "<f8"),
            ("waiting", "u1"),
        ]
    ),
    256,
)


def summary_table(level: int) -> Table:
    """Return the table of one level of summaries, from 1."""
    return Table(f"summary_{level}", np.dtype("<f8"), 256, "", (len(COLUMNS),))


def run_path(run_id: int) -> str:
    """Return where a run's group is."""
    return f"runs/{run_id:04d}"


def member(group: Any, path: str) -> Any:
    """Return what lies in this very file under `path`. A link elsewhere is never followed."""
    for name in path.split("/"):
        if not isinstance(group.get(name, getlink=True), h5py.HardLink):
            raise ValueError(f"{name} is missing, or is a link")
        group = group[name]
    if isinstance(group, h5py.Dataset) and (group.external or group.is_virtual):
        raise ValueError(f"{path} keeps its data in another file")
    return group


def dataset(group: Any, table: Table, most_bytes: int) -> Any:
    """Return a table's dataset, if it has the right type and its rows can fit in the file."""
    found = member(group, table.name)
    is_table = isinstance(found, h5py.Dataset) and found.dtype == table.dtype and found.shape
    if not is_table or found.shape[1:] != table.width:
        raise ValueError(f"{table.name} has another type")
    if found.id.get_create_plist().get_nfilters():
        raise ValueError("it was compressed, which `h5repack -f NONE` undoes")
    if max(found.size, math.prod(found.chunks or ())) * table.dtype.itemsize > most_bytes:
        raise ValueError(f"{table.name} claims more rows than the file holds")
    return found


def write_rows(group: Any, table: Table, first: int, rows: NDArray[Any]) -> Any:
    """Put rows at a place in a table, which is made if need be. Return its dataset."""
    if table.name in group:
        found = group[table.name]
    else:
        shapes = {"shape": 0, "maxshape": None, "chunks": table.chunk_rows}
        sizes = {name: (size, *table.width) for name, size in shapes.items()}
        found = group.create_dataset(table.name, dtype=table.dtype, **sizes)
        if table.unit:
            found.attrs["unit"] = np.bytes_(table.unit)
        if table.width:
            found.attrs["columns"] = np.bytes_(",".join(COLUMNS))
    if len(rows):
        found.resize(first + len(rows), axis=0)
        found[first:] = rows
    return found


def read_json(group: Any, name: str) -> Any:
    """Return the JSON that a dataset of text holds."""
    found = member(group, name)
    is_text = isinstance(found, h5py.Dataset) and found.shape == () and found.dtype.kind == "S"
    if not is_text or found.dtype.itemsize > _MAX_TEXT_BYTES:
        raise ValueError(f"{name} is no text")
    return json.loads(found[()])


def write_json(group: Any, name: str, value: object) -> None:
    """Store data as JSON, in place of what was there."""
    if name in group:
        del group[name]
    group[name] = np.bytes_(to_json(value))


def encode_transactions(
    first: int, transactions: Sequence[Transaction]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the rows of transactions numbered from `first`, and of their phases."""
    rows = [
        (
            each.start_s,
            each.end_s,
            each.uncertainty_s,
            *(math.nan if value is None else value for value in vars(each.counters).values()),
            each.warmup,
            each.alignment,
            each.error.encode(errors="replace")[:_ERROR_BYTES],
        )
        for each in transactions
    ]
    phases = [
        (index, phase.name.encode()[:_NAME_BYTES], phase.start_s, phase.end_s, phase.waiting)
        for index, each in enumerate(transactions, first)
        for phase in each.phases
    ]
    return np.array(rows, TRANSACTIONS.dtype), np.array(phases, PHASES.dtype)


def decode_transactions(rows: NDArray[Any], phase_rows: NDArray[Any]) -> tuple[Transaction, ...]:
    """Undo `encode_transactions`, or raise `ValueError`."""
    phases: dict[int, list[Phase]] = {}
    for table in (rows, phase_rows):
        if not (np.isfinite(table["start_s"]) & np.isfinite(table["end_s"])).all():
            raise ValueError("a transaction has no time")
    for index, name, start_s, end_s, waiting in phase_rows.tolist():
        phase = Phase(name.decode(errors="ignore"), start_s, end_s, bool(waiting))
        phases.setdefault(index, []).append(phase)
    transactions = []
    for index, row in enumerate(rows.tolist()):
        start_s, end_s, uncertainty_s, *counts, warmup, alignment, error = row
        if alignment.decode() not in get_args(Alignment):
            raise ValueError("a transaction has an unknown alignment")
        known: dict[str, Any] = {
            name: value if name in _FRACTIONAL else int(value)
            for name, value in zip(_COUNTERS, counts, strict=True)
            if math.isfinite(value)
        }
        transactions.append(
            Transaction(
                start_s,
                end_s,
                error.decode(errors="ignore"),
                bool(warmup),
                tuple(phases.get(index, ())),
                Counters(**known),
                cast(Alignment, alignment.decode()),
                uncertainty_s,
            )
        )
    return tuple(transactions)
