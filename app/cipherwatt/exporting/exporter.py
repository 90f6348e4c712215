"""Writes runs, or a stretch of them, in each kind of export."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cipherwatt.analysis.json_summary import summarise
from cipherwatt.analysis.labels import run_labels
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.analysis.results import RunResult, analyse
from cipherwatt.analysis.setting_table import SettingTable, run_values
from cipherwatt.analysis.summary_rows import model_cells
from cipherwatt.exporting.capture import write_capture
from cipherwatt.exporting.flame_graph import write_flame_graph
from cipherwatt.exporting.paper_table import paper_table
from cipherwatt.exporting.samples_csv import write_samples
from cipherwatt.exporting.selection import Selection, copy_runs
from cipherwatt.exporting.table_formats import SUMMARIES, as_csv
from cipherwatt.files.access import PathLike, check_results, real_path, replacing
from cipherwatt.model.errors import InputError, suggestion
from cipherwatt.model.run import Run
from cipherwatt.model.setup import MAIN_SETTINGS
from cipherwatt.storage.session import Session
from cipherwatt.storage.writer import SessionWriter


def _session(session: Session, selection: Selection, path: Path) -> None:
    with SessionWriter.create(path, overwrite=True) as writer:
        writer.set_notes(session.notes)
        for name, value in session.meta.items():
            writer.set_meta(name, value)
        ids = zip(selection.runs, copy_runs(selection, writer), strict=True)
        writer.pin(next((new for run, new in ids if run.id == session.pinned_id), None))


def _transaction_rows(selection: Selection) -> Iterator[dict[str, Any]]:
    varied = SettingTable.of(selection.runs).varying()
    for run, label in zip(selection.runs, run_labels(selection.runs), strict=True):
        selection.job.check()
        setup = run.info.setup
        shared = {"run": run.id, "label": label, "origin": run.info.origin}
        shared |= {name: getattr(setup, name) for name in MAIN_SETTINGS}
        figures, values = analyse(run), run_values(run)
        later = {name: values.get(name) for name in varied if name not in shared}
        for result in figures.transactions:
            event = result.transaction
            if selection.holds(event):
                yield shared | {
                    "transaction": result.index + 1,
                    "start_s": event.start_s,
                    "counted": result.counted,
                    **{name: result.figures.get(name) for name in METRICS},
                    "flags": " ".join(result.flags),
                    "error": event.error,
                    "model_error": figures.model_error,
                    "voltage_v": figures.voltage_v,
                    **model_cells(figures, result.figures),
                    **later,
                }


def _results(session: Session, selection: Selection, path: Path) -> None:
    rows = list(_transaction_rows(selection))
    if not rows:
        raise InputError(
            "The selection has no complete transaction.", "Select more, or export samples."
        )
    _write(path, as_csv(rows), ".csv")


def _summary(session: Session, selection: Selection, path: Path, suffix: str = ".csv") -> None:
    results = [_summarised(run, selection) for run in selection.runs]
    _write(path, SUMMARIES[suffix](results), suffix)


def _crossed(session: Session, selection: Selection, path: Path, across: Sequence[str]) -> None:
    results = [_summarised(run, selection) for run in selection.runs]
    _write(path, paper_table(results, across), ".tex")


def _write(path: Path, text: str, suffix: str) -> None:
    """A spreadsheet needs the byte order mark to take a file for UTF-8."""
    path.write_bytes(text.encode("utf-8-sig" if suffix == ".csv" else "utf-8", "replace"))


def _summarised(run: Run, selection: Selection) -> RunResult:
    """Leave out transactions as warm-ups are. Dropped ones would count as idle time."""
    events = (
        event if selection.holds(event) else replace(event, warmup=True)
        for event in run.transactions
    )
    info = replace(run.info, ranges=selection.ranges(run))
    result, trace = analyse(replace(run, info=info, transactions=tuple(events))), run.trace
    first_s, last_s = max(selection.start_s, trace.start_s), min(selection.end_s, trace.end_s)
    if (first_s, last_s) == (trace.start_s, trace.end_s):
        return result
    part = trace.stats(selection.start_s, selection.end_s)
    return replace(
        result,
        samples=part.samples,
        duration_s=max(last_s - first_s, 0.0),
        mean_current_a=part.mean_current_a,
        recording=part,
    )


def _json(session: Session, selection: Selection, path: Path) -> None:
    results = [_summarised(run, selection) for run in selection.runs]
    content = summarise(results) | {"transactions": list(_transaction_rows(selection))}
    path.write_text(json.dumps(content | {"notes": session.notes}, indent=1), "utf-8")


KINDS: dict[str, Callable[[Session, Selection, Path], None]] = {
    "session": _session,
    "samples": write_samples,
    "results": _results,
    "json": _json,
    "summary": _summary,
    "capture": write_capture,
    "profile": write_flame_graph,
}
_BY_SUFFIX = dict.fromkeys(SUMMARIES, "summary")
_BY_SUFFIX |= {".h5": "session", ".hdf5": "session", ".csv": "samples", ".json": "json"}
_BY_SUFFIX |= {".pcapng": "capture"}


def export(
    session: Session,
    selection: Selection,
    path: PathLike,
    kind: str = "",
    overwrite: bool = False,
    across: Sequence[str] = (),
) -> None:
    """Write one of `KINDS`, by default the one that the suffix suggests. It appears only whole.

    `across` names the settings of a LaTeX table's rows and of its columns.
    """
    target = real_path(path)
    kind = kind or _BY_SUFFIX.get(target.suffix.lower(), "")
    if kind not in KINDS:
        raise InputError(
            f"The name {target.name} does not determine the kind of export.",
            suggestion(kind, KINDS),
        )
    if target == session.path:
        raise InputError(f"{target} is the session itself.", "Choose another name.")
    whole = (selection.start_s, selection.end_s) == (-math.inf, math.inf)
    has_data = selection.start_s < selection.end_s and any(
        run.trace.stats(selection.start_s, selection.end_s).samples for run in selection.runs
    )
    if not selection.runs or not (has_data or (whole and kind != "samples")):
        raise InputError("There are no samples to export.", "Choose other runs, or another range.")
    check_results(target, selection.runs)
    write = KINDS[kind]
    if kind == "summary" and target.suffix.lower() in SUMMARIES:
        write = partial(_summary, suffix=target.suffix.lower())
    if across:
        if (kind, target.suffix.lower()) != ("summary", ".tex"):
            cause = "Only a LaTeX summary can be laid out as one setting against another."
            raise InputError(cause, "Export a summary to a .tex file.", code="unknown-format")
        write = partial(_crossed, across=across)
    with replacing(target, overwrite) as draft:
        write(session, selection, draft)
        selection.job.check()
