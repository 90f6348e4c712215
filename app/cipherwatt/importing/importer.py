"""Imports a log, or another session, as runs."""

import csv
import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from cipherwatt.analysis.bursts import detect
from cipherwatt.exporting.selection import Selection, copy_runs
from cipherwatt.files.access import PathLike, open_input, real_path, unreadable
from cipherwatt.importing import binary, corrections
from cipherwatt.importing.assembly import RunAssembler
from cipherwatt.importing.clumps import spread_clumps
from cipherwatt.importing.contents import Block, Reader, ReadPlan
from cipherwatt.importing.csv_reader import TableReader
from cipherwatt.importing.facts import Facts, LogError, MissingFacts, Question
from cipherwatt.importing.input_levels import InputLevels
from cipherwatt.importing.instruments import refuse_unreadable
from cipherwatt.importing.roles import make_plan
from cipherwatt.importing.serial_log import SerialReader, is_serial_log
from cipherwatt.importing.text import TextFile
from cipherwatt.model.errors import InputError
from cipherwatt.model.job import Job
from cipherwatt.model.run import RunInfo
from cipherwatt.model.setup import Setup
from cipherwatt.model.units import si
from cipherwatt.model.version import VERSION
from cipherwatt.storage import unsaved
from cipherwatt.storage.session import is_hdf5, open_session
from cipherwatt.storage.writer import SessionWriter

SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".ppk2", ".jls", ".h5")
"""Of the files that can be imported. Their content, not their name, chooses the reader."""
MAX_SAMPLES = 2_000_000_000
_MAX_RUNS = 1000
_HEAD_LINES = 300
_RATE_TOLERANCE = 0.05


def import_into(
    path: PathLike, writer: SessionWriter, given: Mapping[str, object], job: Job
) -> list[int]:
    """Add a file's runs to a session that is thrown away if this fails. Return their ids."""
    source, facts = real_path(path), Facts(given)
    if is_hdf5(source):
        with _naming(source):
            facts.finish()
        return add_session(source, writer, job)
    with _naming(source):
        return _import_log(source, writer, facts, job)


def understand(path: PathLike, given: Mapping[str, object], job: Job) -> Facts:
    """Return what the start of a log says, with all that an import of it would ask."""
    source, facts = real_path(path), Facts(given)
    with _naming(source):
        reader = _open_reader(source, facts, job, is_preview=True)
    try:
        with _naming(source):
            plan, blocks = _begin(reader, facts)
            for _, run in itertools.islice(_runs(blocks, plan, facts), 1):
                assembler = RunAssembler(plan, first := next(run))
                assembler.samples(first)
                _note_measured(assembler, facts)
    except MissingFacts as missing:
        facts.questions = list(missing.questions)
    except InputError as error:  # Another column, or a rate, may get past it.
        facts.problem = str(error)
    return facts


def add_import(
    path: PathLike, writer: SessionWriter, given: Mapping[str, object], job: Job
) -> list[int]:
    """As `import_into`, but by way of a scratch session, so that a bad file adds nothing."""
    if is_hdf5(real_path(path)):
        return import_into(path, writer, given, job)
    scratch = unsaved.new_path().with_suffix(".part")
    try:
        with SessionWriter.create(scratch) as temporary:
            import_into(path, temporary, given, job)
            return copy_runs(Selection(temporary.runs), writer)
    finally:
        unsaved.discard(scratch)


def add_session(path: PathLike, writer: SessionWriter, job: Job) -> list[int]:
    """Add all runs of another session, and its sweeps' plans, or else nothing. Return their ids."""
    if real_path(path) == writer.path:
        raise InputError(f"{writer.path} is the session that is open.", "Choose another.")
    with open_session(path) as other:
        ids = copy_runs(Selection(other.runs, job=job), writer)
        known = [sweep.get("id") for sweep in writer.sweeps]
        for sweep in other.sweeps:
            if sweep.get("id") not in known:
                writer.store_sweep(sweep | {"finished": True})  # It is resumed in its own session.
    return ids


@contextmanager
def _naming(source: Path) -> Iterator[None]:
    """Put the file's name into any error."""
    try:
        yield
    except MissingFacts as missing:
        raise MissingFacts(missing.questions, source.name) from missing
    except InputError as error:
        raise InputError(f"{source.name}: {error.cause}", error.fix, code=error.code) from error
    except csv.Error as error:
        raise LogError(f"{source.name}: {error}.", "Check that it is a CSV file.") from error
    except OSError as error:
        raise unreadable(source, error) from error


def _open_reader(path: Path, facts: Facts, job: Job, is_preview: bool = False) -> Reader:
    """Return the reader for a file. With `is_preview`, its blocks are small."""
    with open_input(path) as file:
        start = file.read(16)
    is_zip = start.startswith(b"PK\x03\x04")
    members = binary.zip_members(path) if is_zip else []
    if "session.raw" in members:
        return binary.Ppk2Reader(path)
    if start.startswith(b"jlsfmt"):
        return binary.JlsReader(path)
    refuse_unreadable(start, members, path.suffix)
    if is_zip:
        raise LogError("This ZIP file is not a .ppk2 file.", "Unpack it, or export the log as CSV.")
    text = TextFile(path, job, is_preview)
    head = text.head(_HEAD_LINES)
    return (SerialReader if is_serial_log(head) else TableReader)(text, head, facts)


def _begin(reader: Reader, facts: Facts) -> tuple[ReadPlan, Iterator[Block]]:
    plan = make_plan(reader.contents, facts)
    blocks = reader.blocks(plan)
    facts.finish()
    return plan, blocks


def _runs(
    blocks: Iterator[Block], plan: ReadPlan, facts: Facts
) -> Iterator[tuple[float, Iterator[Block]]]:
    """Yield each run's number and its corrected blocks. Only our own export has several."""
    for number, group in itertools.groupby(_by_run(blocks), lambda pair: pair[0]):
        run: Iterator[Block] = (block for _, block in group)
        if plan.instrument.lost_reading is not None:
            run = corrections.without_lost(run, plan)
        if plan.ticks_per_sample:
            run = corrections.with_true_period(run, plan)
        if "time" in plan.uses:
            run = spread_clumps(run, plan, facts.warnings)
        if plan.quantity == "energy":
            run = corrections.as_power(run, plan)
        yield number, run


def _by_run(blocks: Iterator[Block]) -> Iterator[tuple[float, Block]]:
    for block in blocks:
        runs = np.nan_to_num(block.columns.get("run", np.zeros(1)))
        cuts = [0, *(np.flatnonzero(np.diff(runs)) + 1).tolist(), len(block.lines)]
        for first, last in itertools.pairwise(cuts):
            yield float(runs[first]), block[first:last]


def _import_log(path: Path, writer: SessionWriter, facts: Facts, job: Job) -> list[int]:
    reader = _open_reader(path, facts, job)
    plan, blocks = _begin(reader, facts)
    assemblers: dict[int, RunAssembler] = {}
    total = 0
    for number, run in _runs(blocks, plan, facts):
        if (first := next(run, None)) is None:
            continue
        assembler = RunAssembler(plan, first)
        run_id = writer.begin_run(_describe(path, number, first, assembler.inputs))
        assemblers[run_id] = assembler
        for block in itertools.chain([first], run):
            job.check()
            job.progress("Reading", block.done)
            if (total := total + len(block.lines)) > MAX_SAMPLES or len(assemblers) > _MAX_RUNS:
                limit = f"The limit is {MAX_SAMPLES:,} samples and {_MAX_RUNS:,} runs."
                raise InputError(limit, "Split the file.", code="limit-exceeded")
            writer.add_samples(run_id, assembler.samples(block))
        if len(ending := assembler.ending()):
            writer.add_samples(run_id, ending)
    if total < 2:
        raise LogError("The file has fewer than two readings.", "Choose a log of time and current.")
    is_sparse = any(assembler.may_log_changes_only for assembler in assemblers.values())
    if is_sparse and not facts.stated("long_steps"):
        why = "The long time steps could mean missing data (gap) or no change (hold)."
        raise MissingFacts([Question(why, ("long_steps",))])
    job.progress("Finding transactions", None)
    for run_id, assembler in assemblers.items():
        stored = writer.run(run_id)
        if "marker" in plan.uses:
            writer.add_transactions(run_id, *assembler.pulses)
        else:
            writer.add_transactions(run_id, *detect(stored.trace, plan.min_gap_s or None, job))
        _note_measured(assembler, facts)
        warnings = (
            *facts.warnings,
            *_rate_conflict(reader.contents.rate_hz, plan, assembler),
            *assembler.missing(stored.trace),
            *assembler.inputs.warnings,
        )
        provenance = {**stored.info.provenance, "format": plan.instrument.name}
        writer.update_run(
            run_id, status="complete", warnings=warnings, provenance=provenance | facts.provenance()
        )
    return list(assemblers)


def _note_measured(assembler: RunAssembler, facts: Facts) -> None:
    """Add the rate, the voltage and the digital inputs that the columns came to."""
    facts.understood.pop("voltage_v", None)
    if voltage_v := facts.stated("voltage_v") or assembler.mean_voltage_v:
        facts.note("voltage_v", float(f"{voltage_v:.6g}"))
    facts.understood.pop("digital_inputs", None)
    if names := assembler.inputs.names.values():
        facts.note("digital_inputs", ", ".join(names))
    if assembler.step_s:
        facts.note("rate_hz", float(f"{1 / assembler.step_s:.9g}"))


def _rate_conflict(stated_hz: float, plan: ReadPlan, assembler: RunAssembler) -> list[str]:
    """A header may give the rate that was asked for, or the one before the data were thinned."""
    if not stated_hz or "time" not in plan.uses or plan.ticks_per_sample or not assembler.step_s:
        return []
    if abs(stated_hz * assembler.step_s - 1) < _RATE_TOLERANCE:
        return []
    return [
        f"The file's header says {si(stated_hz, 'S/s')}, but its time stamps give "
        f"{si(1 / assembler.step_s, 'S/s')}. The time stamps were used."
    ]


def _describe(path: Path, number: float, block: Block, inputs: InputLevels) -> RunInfo:
    return RunInfo(
        setup=Setup(),
        origin="simulated" if block.columns.get("simulated", [0])[0] else "imported",
        name=f"{path.stem} #{number:.0f}" if number else path.stem,
        started_utc=datetime.now(UTC).isoformat(timespec="seconds"),
        provenance={"cipherwatt_version": VERSION, "file": path.name},
        log_inputs=tuple(inputs.names.values()),
        log_marker=inputs.marker,
    )
