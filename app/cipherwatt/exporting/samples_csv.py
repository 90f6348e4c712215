"""Writes samples as CSV."""

from pathlib import Path

import numpy as np

from cipherwatt.exporting.selection import Selection
from cipherwatt.storage.session import Session


def write_samples(session: Session, selection: Selection, path: Path) -> None:
    """Write a row for each sample."""
    with path.open("w", encoding="ascii", newline="") as file:
        file.write("run,time_s,current_a,voltage_v,flags,marker,simulated\n")
        for run in selection.runs:
            taken = filter(selection.holds, run.transactions)
            counted = [event for event in taken if event.ok and not event.warmup]
            edges = np.array([(event.start_s, event.end_s) for event in counted])
            # During a transaction, the marker says how often its operation was looped.
            levels = np.array(
                [0, *(n for event in counted for n in (event.counters.operations, 0))]
            )
            row = f"{run.id},%r,%.9g,%.9g,%d,%d,{int(run.info.origin == 'simulated')}\n"
            for block in selection.blocks(run):
                step_s = float(np.median(np.diff(block.time_s))) if len(block) > 1 else 0.0
                marker = levels[np.searchsorted(edges.ravel(), block.time_s + step_s / 2)]
                columns = (column.tolist() for column in (*vars(block).values(), marker))
                file.writelines(row % values for values in zip(*columns, strict=True))
