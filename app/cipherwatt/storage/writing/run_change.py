"""What one commit writes for one run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cipherwatt.files.overlay import Overlay
from cipherwatt.model.run import Run
from cipherwatt.storage.format import records, schema
from cipherwatt.storage.integrity.run_loader import FOUND_ON_OPENING
from cipherwatt.storage.reading.column import Column
from cipherwatt.storage.writing import datasets


@dataclass
class RunChange:
    """A snapshot, so that the run can keep changing while the commit is written."""

    run: Run
    before: Run | None
    """The run as of the last commit, if it was in that."""
    columns: list[tuple[Column, int, tuple[NDArray[Any], ...]]]
    """Each with its number of stored rows, and the blocks that follow them."""
    tails: dict[str, int]
    """The checksums of the blocks that are then unfinished."""
    is_rebuilt: bool
    tally: schema.Tally | None
    """None where the stored one stays, or there is none."""

    def write(self, overlay: Overlay, hdf5: Any) -> Iterator[tuple[Column, int, schema.Chunks]]:
        """Rows go to fixed places, so a change can be written again after a failed commit."""
        run, before = self.run, self.before
        group = hdf5.require_group(schema.run_path(run.id))
        if before is None or before.info is not run.info:
            codes = tuple(code for code in run.info.integrity if code not in FOUND_ON_OPENING)
            datasets.write_json(group, "info", replace(run.info, integrity=codes))
            group.attrs["origin"] = np.bytes_(run.info.origin)
        if before is None or self.is_rebuilt:
            hdf5.attrs.modify("format_version", schema.VERSION)
            for table in (schema.TRANSACTIONS, schema.PHASES):
                datasets.create_table(group, table)
        if self.is_rebuilt:
            datasets.reset_checksums(group, seals_all=self.tally is not None)
        self._write_checks(group)
        for column, stored, blocks in self.columns:
            if not stored:
                datasets.create_table(group, column.table)
            if blocks:
                chunks = datasets.write_rows(overlay, group, column.table, stored, blocks)
                yield column, len(blocks), chunks
        old = before.transactions if before else ()
        if len(old) < len(run.transactions):
            rows, phases = records.encode(len(old), run.transactions[len(old) :])
            datasets.write_rows(overlay, group, schema.TRANSACTIONS, len(old), [rows])
            if len(phases):
                first = sum(len(event.phases) for event in old)
                datasets.write_rows(overlay, group, schema.PHASES, first, [phases])

    def _write_checks(self, group: Any) -> None:
        if self.tally:
            group.attrs.modify(schema.TALLY, np.array(self.tally, "<u8"))
        for attribute, order in schema.TAIL_ORDERS.items():
            if order[0] in self.tails:
                tails = [self.tails.get(name, 0) for name in order]
                group.attrs.modify(attribute, np.array(tails, "<u4"))
