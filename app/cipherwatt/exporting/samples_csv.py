"""Writes samples as CSV."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cipherwatt.exporting.selection import Selection
from cipherwatt.model.digital import MOST_INPUTS
from cipherwatt.storage.session import Session


def write_samples(session: Session, selection: Selection, path: Path) -> None:
    """Write a row for each sample, and a column for each digital input that any run has."""
    names = list(dict.fromkeys(name for run in selection.runs for name in run.info.digital_inputs))
    with path.open("w", encoding="utf-8", newline="") as file:
        headings = "".join(f",{_heading(name)}" for name in names)
        file.write(f"run,time_s,current_a,voltage_v,flags,marker,simulated{headings}\n")
        for run in selection.runs:
            taken = filter(selection.holds, run.transactions)
            counted = [event for event in taken if event.ok and not event.warmup]
            edges = np.array([(event.start_s, event.end_s) for event in counted])
            # During a transaction, the marker says how often its operation was looped.
            levels = np.array(
                [0, *(n for event in counted for n in (event.counters.operations, 0))]
            )
            row = f"{run.id},%r,%.9g,%.9g,%d,%d,{int(run.info.origin == 'simulated')}%s\n"
            endings = _level_cells(names, run.info.digital_inputs)
            for block in selection.blocks(run):
                step_s = float(np.median(np.diff(block.time_s))) if len(block) > 1 else 0.0
                marker = levels[np.searchsorted(edges.ravel(), block.time_s + step_s / 2)]
                *plain, digital = block.columns(with_digital=True)
                columns = (column.tolist() for column in (*plain, marker, endings[digital]))
                file.writelines(row % values for values in zip(*columns, strict=True))


def _heading(name: str) -> str:
    """A name may come from any log. It must stay one cell, and never be a formula."""
    return re.sub(r"[^\w .\[\]-]|^\W", "_", name) + " (logic)"


def _level_cells(names: Sequence[str], own: Sequence[str]) -> NDArray[np.object_]:
    """Return the last cells of a row, for each byte of levels. Another run's inputs are empty."""
    cells = (
        "".join(f",{levels >> own.index(name) & 1}" if name in own else "," for name in names)
        for levels in range(1 << MOST_INPUTS)
    )
    return np.array(list(cells), object)
