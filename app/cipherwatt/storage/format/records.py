"""Transactions as rows of the file's tables, and back. Columns are matched by name."""

import math
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from cipherwatt.model.events import Alignment, Counters, Phase, Transaction
from cipherwatt.storage.format.schema import COUNTERS, CRC, PHASES, TRANSACTIONS


def fitted(rows: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Convert rows to another set of columns. A missing number becomes NaN."""
    if rows.dtype == dtype:
        return rows
    result = np.zeros(len(rows), dtype)
    for name in dtype.names or ():
        if name in (rows.dtype.names or ()):
            result[name] = rows[name]
        elif dtype[name].kind == "f":
            result[name] = math.nan
    return result


def sealed(rows: NDArray[Any]) -> NDArray[Any]:
    """Return a copy in which each row has the CRC-32 of its other columns, if it has one."""
    result, names = rows.copy(), rows.dtype.names or ()
    if CRC in names:
        others = fitted(rows, np.dtype([(name, rows.dtype[name]) for name in names if name != CRC]))
        result[CRC] = [zlib.crc32(row) for row in others.view(f"V{others.itemsize}").tolist()]
    return result


def changed(rows: NDArray[Any]) -> NDArray[np.bool_]:
    """Return which rows do not match their CRC."""
    if CRC not in (rows.dtype.names or ()):
        return np.zeros(len(rows), bool)
    return np.asarray(sealed(rows)[CRC] != rows[CRC])


def decode_intact(rows: NDArray[Any], phase_rows: NDArray[Any]) -> tuple[Transaction, ...]:
    """As `decode`. A corrupt transaction counts as failed, and a corrupt phase drops all."""
    wrong, rows = changed(rows), fitted(rows, TRANSACTIONS.dtype).copy()
    phase_rows = phase_rows[:0] if changed(phase_rows).any() else phase_rows
    # It covers all the time between its neighbours, so that none of it counts as idle.
    for row in np.flatnonzero(wrong):
        before_s = rows["end_s"][row - 1] if row else 0.0
        following = row + int(wrong[row:].argmin())
        after_s = before_s if wrong[following] else max(rows["start_s"][following], before_s)
        error = "The transaction's record has changed since it was written."
        rows[row] = encode(0, [Transaction(before_s, after_s, error)])[0][0]
    return decode(rows, phase_rows)


def encode(first: int, transactions: Sequence[Transaction]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the rows of transactions numbered from `first`, and of their phases."""
    rows = [vars(event) | vars(event.counters) for event in transactions]
    phases = [
        vars(phase) | {"transaction": index}
        for index, event in enumerate(transactions, first)
        for phase in event.phases
    ]
    return _table(rows, TRANSACTIONS.dtype), _table(phases, PHASES.dtype)


def _table(rows: list[dict[str, Any]], dtype: np.dtype[Any]) -> NDArray[Any]:
    table = np.zeros(len(rows), dtype)
    for name in set(dtype.names or ()) - {CRC}:
        values, is_text = [row[name] for row in rows], dtype[name].kind == "S"
        table[name] = [text.encode(errors="replace") for text in values] if is_text else values
    return table


def decode(rows: NDArray[Any], phase_rows: NDArray[Any]) -> tuple[Transaction, ...]:
    """Undo `encode`, or raise `ValueError`."""
    rows, phase_rows = fitted(rows, TRANSACTIONS.dtype), fitted(phase_rows, PHASES.dtype)
    for table in (rows, phase_rows):
        if not (np.isfinite(table["start_s"]) & np.isfinite(table["end_s"])).all():
            raise ValueError("a transaction has no time")
    phases: dict[int, list[Phase]] = {}
    for index, name, start_s, end_s, waiting, _ in phase_rows.tolist():
        phase = Phase(name.decode(errors="ignore"), start_s, end_s, bool(waiting))
        phases.setdefault(index, []).append(phase)
    alignments = [text.decode() for text in rows["alignment"].tolist()]
    if not set(alignments) <= set(get_args(Alignment)):
        raise ValueError("a transaction has an unknown alignment")
    return tuple(
        map(
            Transaction,
            rows["start_s"].tolist(),
            rows["end_s"].tolist(),
            [text.decode(errors="ignore") for text in rows["error"].tolist()],
            rows["warmup"].astype(bool).tolist(),
            [tuple(phases.get(index, ())) for index in range(len(rows))],
            _counters(rows),
            alignments,
            rows["uncertainty_s"].tolist(),
        )
    )


def _counters(rows: NDArray[Any]) -> Iterator[Counters]:
    """An unknown value becomes the field's default."""
    columns = (
        [kind(x) if math.isfinite(x) else getattr(Counters, name) for x in rows[name].tolist()]
        for name, kind in COUNTERS.items()
    )
    return map(Counters, *columns)
