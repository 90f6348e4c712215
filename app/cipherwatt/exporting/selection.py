"""Runs or a stretch of them, and their copy into another session."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cipherwatt.analysis.labels import listed
from cipherwatt.model.errors import CipherWattError
from cipherwatt.model.events import Range, Transaction
from cipherwatt.model.integrity import Integrity
from cipherwatt.model.job import Job
from cipherwatt.model.run import Run, RunInfo
from cipherwatt.model.samples import Samples
from cipherwatt.storage.writer import SessionWriter


@dataclass(frozen=True)
class Selection:
    """Runs, and the stretch of each. Only transactions that lie wholly inside it are taken."""

    runs: Sequence[Run]
    start_s: float = -math.inf
    end_s: float = math.inf
    job: Job = field(default_factory=Job)

    def holds(self, stretch: Transaction | Range) -> bool:
        """Whether a transaction or a kept range is taken."""
        return self.start_s <= stretch.start_s and stretch.end_s <= self.end_s

    def ranges(self, run: Run) -> tuple[Range, ...]:
        """Return the kept ranges that are taken."""
        return tuple(filter(self.holds, run.info.ranges))

    def blocks(self, run: Run) -> Iterator[Samples]:
        """Yield a run's samples, and stop if the job is stopped."""
        trace = run.trace
        first_s, last_s = max(self.start_s, trace.start_s), min(self.end_s, trace.end_s)
        for block in trace.blocks(self.start_s, self.end_s):
            self.job.check()
            done = (float(block.time_s[0]) - first_s) / max(last_s - first_s, 1e-9)
            self.job.progress(f"Writing run {run.id}", max(done, 0.0))
            yield block


def copy_runs(selection: Selection, writer: SessionWriter) -> list[int]:
    """Add the selection to a session, or else nothing. Return the ids that its runs have there."""
    ids: list[int] = []
    try:
        for run in selection.runs:
            ids.append(writer.begin_run(_cut_info(run, selection)))
            for block in selection.blocks(run):
                writer.add_samples(ids[-1], block)
            writer.add_transactions(ids[-1], *filter(selection.holds, run.transactions))
            for name, items in _cut_attachments(run, selection):
                writer.attach(ids[-1], name, items)
            writer.update_run(ids[-1], status=run.info.status.replace("recording", "stopped"))
    except BaseException:
        with contextlib.suppress(CipherWattError):
            if ids:
                writer.update_run(ids[-1], status="stopped")
                writer.delete_runs(*ids)
        raise
    return ids


def _cut_info(run: Run, selection: Selection) -> RunInfo:
    low, high = selection.start_s, selection.end_s
    takes = tuple(
        replace(take, start_s=max(take.start_s, low), end_s=min(take.end_s, high))
        for take in run.info.takes
        if take.end_s > low and take.start_s < high
    )
    marks = tuple(mark for mark in run.info.marks if low <= mark.time_s <= high)
    # Cut ends are no longer known to be idle, so the idle level is then found again.
    cut = {"excerpt": True} if low > run.trace.start_s or high < run.trace.end_s else {}
    info = replace(run.info, takes=takes, marks=marks, ranges=selection.ranges(run))
    if damaged := run.attachments.damaged():
        selection.job.warn(f"Run {run.id} is copied only up to the damage in {listed(damaged)}.")
        info = replace(info, integrity=(*info.integrity, Integrity.COPIED))
    return replace(info, status="recording", provenance={**info.provenance, **cut})


def _cut_attachments(run: Run, selection: Selection) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Transactions are numbered again, as the copy has them."""
    taken = [index for index, event in enumerate(run.transactions) if selection.holds(event)]
    numbers = {old: new for new, old in enumerate(taken)}
    for name, items in run.attachments.plain():
        kept = []
        for item in items:
            if isinstance(old := item.get("transaction"), int):
                if old in numbers:
                    kept.append(item | {"transaction": numbers[old]})
            elif isinstance(time_s := item.get("time_s"), int | float):
                if selection.start_s <= time_s <= selection.end_s:
                    kept.append(item)
            else:
                kept.append(item)
        yield name, kept
