"""The layout of a session file, which `docs/sessions.md` describes."""

import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, NamedTuple, cast, get_args

import numpy as np
from numpy.typing import NDArray

from cipherwatt.analysis.summaries import COLUMNS
from cipherwatt.model.events import Alignment, Counters, Phase, Transaction

FORMAT = "cipherwatt-session"
VERSION = 1
LIBRARY_VERSIONS = ("v108", "v108")
"""The oldest format with checksummed metadata."""
LEAF, FAN_OUT = 256, 16
"""A summary of level 1 covers so many samples, and one of each next level so many summaries."""

_ERROR_BYTES, _NAME_BYTES = 400, 32

Chunks = tuple[int, dict[int, int]]
"""The rows per chunk, and the places of chunks in the file by their first rows."""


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
