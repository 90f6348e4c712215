"""Reads the record of a session and of each run, and says what in it has changed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec
from numpy.typing import NDArray

from cipherwatt.model import guard
from cipherwatt.model.errors import InputError
from cipherwatt.model.events import Transaction
from cipherwatt.model.integrity import CHANGES, Integrity
from cipherwatt.model.run import Run, RunInfo
from cipherwatt.model.setup import Setup
from cipherwatt.storage.format import records, schema
from cipherwatt.storage.format.migration import migrated
from cipherwatt.storage.integrity.verified_trace import VerifiedTrace
from cipherwatt.storage.reading.attachments import StoredAttachments
from cipherwatt.storage.reading.session_file import Damaged, SessionFile
from cipherwatt.storage.reading.untrusted_hdf5 import HDF5_ERRORS, UntrustedHdf5

FOUND_ON_OPENING = (Integrity.EVENTS_CHANGED, Integrity.ROWS_CHANGED, Integrity.CHECKSUMS_MISSING)
"""These are not stored. The other codes are, since rewriting a text gives it a valid checksum."""
OWN_CHANGES = frozenset((Integrity.INFO_CHANGED, *FOUND_ON_OPENING))
"""The changes to a run itself, as opposed to its session."""

Checks = Literal["all", "rows", "samples"]
"""How much of a run can be checked: all, all but whether rows are missing, or its samples."""
UNCHECKED: dict[Checks, str] = {
    "rows": "An earlier release stored no counts, so removed transactions or a removed last run "
    "may go unnoticed.",
    "samples": "Format 1 has no checksums: the samples match their summaries, but descriptions, "
    "transactions and the last 256 samples cannot be checked.",
}


@dataclass(frozen=True)
class About:
    """A session's own record, apart from its runs."""

    notes: str = ""
    meta: dict[str, Any] = field(default_factory=dict)
    pinned: int | None = None
    deleted: tuple[int, ...] = ()
    """Ids are never reused, so this also lists runs that have been erased."""
    tallied: tuple[int, ...] = ()
    """The runs that were given a tally. A missing tally or run means that the file has changed."""
    leftovers: Literal["none", "unknown", "some"] = "unknown"
    """Whether the file's unused bytes hold texts that the user has removed."""
    changed: bool = False
    """Whether it was found changed. This stays set under a new checksum, until a rebuild."""

    @property
    def has_leftovers(self) -> bool:
        """Whether there are any. An earlier release erased nothing of the runs that it deleted."""
        return self.leftovers == "some" or (self.leftovers == "unknown" and bool(self.deleted))


def read_contents(file: SessionFile, hdf5: UntrustedHdf5) -> tuple[About, list[int]]:
    """Return a session's own record, and the ids of the runs in the file."""
    if hdf5.attribute("format", "S") != schema.FORMAT.encode():
        cause = f"{file.path} is an HDF5 file, but not a CipherWatt session."
        raise InputError(cause, "Choose a session.", code="not-a-session")
    if (version := hdf5.attribute("format_version", "i")) is None:
        raise ValueError("it has no format version")
    if version > schema.VERSION:
        cause = f"{file.path} has format {version}. This CipherWatt reads up to {schema.VERSION}."
        raise InputError(cause, "Upgrade CipherWatt.", code="newer-format")
    ids = sorted(map(int, hdf5.names("runs")))
    try:
        plain, is_changed = hdf5.json("about")
        about = msgspec.convert(plain, About)
        about = replace(about, meta=_without_secrets(about.meta))
        if is_changed is None:  # Adding a run to a session of format 1 did not always seal this.
            is_changed = version > 1 and all(_has_sealed_rows(hdf5, run_id) for run_id in ids)
    except HDF5_ERRORS:
        about, is_changed = About(), True
    if is_changed:  # A damaged list must not cause a run to be erased.
        about = replace(about, deleted=(), leftovers="unknown", changed=True)
    return about, ids


def _without_secrets(data: Any) -> Any:
    """Earlier releases stored a key's text and a URL's token, which must go into no new file."""
    if isinstance(data, str):
        text = guard.without_keys(data)
        words = text.split()
        is_prose = len(words) > 1 and "://" not in words[0]
        return text if is_prose else guard.admitted(text)
    if isinstance(data, dict):
        return {name: _without_secrets(value) for name, value in data.items()}
    return list(map(_without_secrets, data)) if isinstance(data, list) else data


def _run_info(plain: object, transactions: Sequence[Transaction] = ()) -> RunInfo:
    info = migrated(msgspec.convert(plain, RunInfo), transactions)
    setup = replace(info.setup, options=_without_secrets(dict(info.setup.options)))
    warnings = tuple(map(guard.without_keys, info.warnings))
    return replace(info, setup=setup, error=guard.without_keys(info.error), warnings=warnings)


def _has_sealed_rows(hdf5: UntrustedHdf5, run_id: int) -> bool:
    stored = hdf5.table(schema.run_path(run_id), schema.TRANSACTIONS)
    return schema.CRC in (stored.dtype.names or ())


def read_run(file: SessionFile, run_id: int, about: About) -> tuple[Run, Checks]:
    """Return a run with its integrity codes, and how much can be checked, or raise `Damaged`."""
    path, is_tallied = schema.run_path(run_id), run_id in about.tallied

    def read(hdf5: UntrustedHdf5) -> tuple[Run, Checks]:
        count, *others = {hdf5.table(path, table).rows for table in schema.SAMPLE_TABLES}
        if others:
            raise ValueError("its columns differ in length")
        plain, is_changed = hdf5.json(f"{path}/info")
        rows, tails = event_rows(hdf5, run_id), hdf5.tails(path)
        has_changed_events = any(records.changed(table).any() for table in rows)
        events = records.decode_intact(*rows) if has_changed_events else records.decode(*rows)
        info = _run_info(plain, events)
        if info.digital_inputs:
            if hdf5.table(path, schema.DIGITAL).rows != count:
                raise ValueError("its columns differ in length")
            own_tails = hdf5.tails(path, schema.DIGITAL_TAILS)
            tails = tails | own_tails if tails and own_tails else None
        are_sealed = [schema.CRC in (table.dtype.names or ()) for table in rows]
        must_be_sealed = is_tallied or any(are_sealed)
        found = []
        if (
            is_changed
            or (is_changed is None and (must_be_sealed or tails is not None))
            or hdf5.attribute("origin", "S", path) != info.origin.encode()
        ):
            found.append(Integrity.INFO_CHANGED)
        if must_be_sealed and (tails is None or not all(are_sealed)):
            found.append(Integrity.CHECKSUMS_MISSING)
        if has_changed_events:
            found.append(Integrity.EVENTS_CHANGED)
        else:
            tally, stored = schema.Tally(run_id).grown(count, events), hdf5.tally(path)
            # A checksum of an unfinished block, with no such block: its samples were cut off.
            is_cut = tails and not count % schema.BLOCK and tails[schema.TAIL_ORDER[0]]
            is_miscounted = tally.phases != len(rows[1]) or (is_tallied and tally != stored)
            if is_cut or is_miscounted or (stored and stored.run_id != run_id):
                found.append(Integrity.ROWS_CHANGED)
        if about.changed:
            found.append(Integrity.SESSION_CHANGED)
        # A stored code that the data do not confirm came with a copy of the run.
        kept = (
            Integrity.COPIED if code in FOUND_ON_OPENING and code not in found else code
            for code in info.integrity
        )
        info = replace(info, integrity=tuple(dict.fromkeys((*kept, *found))))
        trace = VerifiedTrace(file, path, count, tails, bool(info.digital_inputs))
        run = Run(run_id, info, events, trace, StoredAttachments(file, path))
        return run, "all" if is_tallied else "rows" if must_be_sealed else "samples"

    return file.inspect(read)


def codes_for_copy(codes: Iterable[str]) -> tuple[str, ...]:
    """Return the integrity codes for a copy of a run. A rebuild cannot restore what it left out."""
    kept = (
        Integrity.COPIED if code in CHANGES or code == Integrity.UNREADABLE else code
        for code in codes
        if code != Integrity.SESSION_CHANGED
    )
    return tuple(dict.fromkeys(kept))


def event_rows(hdf5: UntrustedHdf5, run_id: int) -> list[NDArray[Any]]:
    """Return a run's transactions and phases as they are in the file."""
    path = schema.run_path(run_id)
    return [hdf5.rows(path, schema.TRANSACTIONS), hdf5.rows(path, schema.PHASES)]


def unreadable_run(file: SessionFile, run_id: int, error: Damaged) -> Run:
    """Return a run without figures, in the place of one that cannot be read."""
    path = schema.run_path(run_id)
    try:
        info = file.inspect(lambda hdf5: _run_info(hdf5.json(f"{path}/info")[0]))
    except Damaged:
        info = RunInfo(Setup(), "imported", name="Damaged run")
    info = replace(info, warnings=(), takes=(), integrity=(Integrity.UNREADABLE,))
    cause = f"The file is damaged here ({error.why})."
    info = replace(info, status="failed", error=cause, error_code=error.code)
    return Run(run_id, info, (), VerifiedTrace(file, path, 0, None))
