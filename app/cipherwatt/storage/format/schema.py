"""The layout of a session file, which `docs/contributing/session-format.md` describes."""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args, get_type_hints

import numpy as np

from cipherwatt.analysis import sample_summaries
from cipherwatt.model.events import Counters, Transaction

FORMAT = "cipherwatt-session"
VERSION = 2
LIBRARY_VERSIONS = ("v108", "v108")
"""The oldest format with checksummed metadata."""
LEAF, FAN_OUT = 256, 16
"""A summary of level 1 covers `LEAF` samples, and a higher one `FAN_OUT` summaries."""
BLOCK = 1024
"""This many samples share a checksum, and become a gap together."""
CRC, CHECKSUMS, TAILS = "crc32", "checksums", "tail_crc32"
"""Checksums: a row's or a text's own, the group of whole blocks', and the unfinished blocks'."""
TALLY = "tally"
"""A run's attribute that holds its `Tally`."""

COUNTERS: dict[str, type] = {
    name: int if int in (hint, *get_args(hint)) else float
    for name, hint in get_type_hints(Counters).items()
}
"""A column for each field of `Counters`. A column that a run does not have reads as unknown."""
Chunks = tuple[int, dict[int, int]]
"""The rows per chunk, and the places of chunks in the file by their first rows."""


class Tally(NamedTuple):
    """The lengths of a run's tables, and a CRC-32 of its events' times, in their order.

    It shows that a run is whole: a row's own checksum cannot tell that the row is gone.
    """

    run_id: int
    samples: int = 0
    transactions: int = 0
    phases: int = 0
    times_crc32: int = 0

    def grown(self, samples: int, transactions: Sequence[Transaction]) -> "Tally":
        """Return the tally for the run with this number of samples, and these transactions."""
        added = transactions[self.transactions :]
        times = []
        for event in added:
            times.append((event.start_s, event.end_s))
            times += [(phase.start_s, phase.end_s) for phase in event.phases]
        return Tally(
            self.run_id,
            samples,
            len(transactions),
            self.phases + len(times) - len(added),
            zlib.crc32(np.array(times, "<f8").tobytes(), self.times_crc32),
        )


class Table(NamedTuple):
    """A dataset that only grows."""

    name: str
    dtype: np.dtype[Any]
    chunk_rows: int
    unit: str = ""
    width: tuple[int, ...] = ()
    block_rows: int = BLOCK
    """This many rows share a checksum."""


SAMPLE_TABLES = (
    Table("time_s", np.dtype("<f8"), 16384, "s"),
    Table("current_a", np.dtype("<f4"), 16384, "A"),
    Table("voltage_v", np.dtype("<f4"), 16384, "V"),
    Table("flags", np.dtype("u1"), 16384),
)
DIGITAL = Table("digital", np.dtype("u1"), 16384)
"""A further table of samples, in a run whose `info` names digital inputs."""
TRANSACTIONS = Table(
    "transactions",
    np.dtype(
        [
            *((name, "<f8") for name in ("start_s", "end_s", "uncertainty_s", *COUNTERS)),
            ("warmup", "u1"),
            ("alignment", "S12"),
            ("error", "S400"),
            (CRC, "<u4"),
        ]
    ),
    32,
)
PHASES = Table(
    "phases",
    np.dtype(
        [
            ("transaction", "<u4"),
            ("name", "S32"),
            ("start_s", "<f8"),
            ("end_s", "<f8"),
            ("waiting", "u1"),
            (CRC, "<u4"),
        ]
    ),
    256,
)


def summary_table(level: int) -> Table:
    """Return the table of one level of summaries, from 1."""
    return Table(f"summary_{level}", np.dtype("<f8"), 256, "", (len(sample_summaries.COLUMNS),), 32)


def digital_summary_table(level: int) -> Table:
    """Return the table of one level of summaries of the digital inputs, from 1."""
    return Table(f"summary_digital_{level}", np.dtype("<u2"), 1024)


def sample_tables(has_digital: bool) -> tuple[Table, ...]:
    """Return the tables that have a row for each sample of a run."""
    return (*SAMPLE_TABLES, DIGITAL) if has_digital else SAMPLE_TABLES


def checksum_table(table: Table) -> Table:
    """Return the table that has a CRC-32 for each whole block of another."""
    return Table(f"{CHECKSUMS}/{table.name}", np.dtype("<u4"), 1024)


ATTACHMENT_SUFFIX = ".jsonl.gz"


def attachment_table(name: str) -> Table:
    """Return the table that holds the bytes of a list of attachments."""
    return Table(name + ATTACHMENT_SUFFIX, np.dtype("u1"), 2048)


TAIL_ORDER = (*(table.name for table in SAMPLE_TABLES), *(f"summary_{n}" for n in range(1, 13)))
DIGITAL_TAILS = "digital_tail_crc32"
DIGITAL_TAIL_ORDER = (DIGITAL.name, *(digital_summary_table(n).name for n in range(1, 13)))
TAIL_ORDERS = {TAILS: TAIL_ORDER, DIGITAL_TAILS: DIGITAL_TAIL_ORDER}
"""A run's attributes with the checksums of unfinished blocks, and the tables that each is for."""


def run_path(run_id: int) -> str:
    """Return where a run's group is."""
    return f"runs/{run_id:04d}"
