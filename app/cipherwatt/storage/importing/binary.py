"""Reads Nordic's .ppk2 and Joulescope's JLS."""

import importlib
import json
import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cipherwatt.model.errors import InputError, MissingFact
from cipherwatt.model.settings import Values
from cipherwatt.storage.importing.facts import Block, Traits

_ROWS = 1 << 18
_PPK2_SAMPLE = np.dtype([("current_ua", "<f4"), ("logic", ">u2")])
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError, RuntimeError)
_LOGIC_HIGH = 2


def ppk2_blocks(path: Path, facts: Values, traits: Traits) -> Iterator[Block]:
    """Yield a .ppk2 file's samples, and a logic channel as the marker if one is named."""
    marker = str(facts["marker_column"]).strip().lower()
    if marker and not re.fullmatch("d[0-7]", marker):
        raise MissingFact("marker_column", "A PPK2's logic channels are D0 to D7.")
    try:
        with zipfile.ZipFile(path) as archive:
            if "session.raw" not in archive.namelist():
                raise InputError("It is a ZIP file, but no .ppk2. Save a spreadsheet as CSV first.")
            with archive.open("metadata.json") as file:
                rate_hz = float(json.loads(file.read(1 << 20))["metadata"]["samplesPerSecond"])
            if not 0 < rate_hz < math.inf:
                raise ValueError(f"a rate of {rate_hz}")
            traits.format, traits.rate_hz = "Nordic .ppk2", rate_hz
            total, done = archive.getinfo("session.raw").file_size // 6, 0
            with archive.open("session.raw") as file:
                while len(data := file.read(6 * _ROWS)) >= 6:
                    rows = np.frombuffer(data, _PPK2_SAMPLE, len(data) // 6)
                    columns = {"current": rows["current_ua"].astype(np.float64) * 1e-6}
                    if marker:
                        columns["marker"] = 1.0 * (
                            rows["logic"] >> 2 * int(marker[1]) & 3 == _LOGIC_HIGH
                        )
                    yield Block(columns, np.arange(done, done + len(rows)), done / total)
                    done += len(rows)
    except (*_ZIP_ERRORS, KeyError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"It is a damaged .ppk2 file ({error}). Save it again.") from error


def jls_blocks(path: Path, facts: Values, traits: Traits) -> Iterator[Block]:
    """Yield a JLS file's current, with the voltage of the same instrument."""
    try:
        pyjls = importlib.import_module("pyjls")
    except ImportError as error:
        raise InputError("Reading JLS needs a library. Install cipherwatt[jls].") from error
    try:
        with pyjls.Reader(str(path)) as reader:
            signals = [each for each in reader.signals.values() if each.length]
            wanted = str(facts["column"]).strip()
            found = [
                s for s in signals if s.units == "A" and wanted in ("", s.name, str(s.signal_id))
            ]
            if len(found) != 1:
                names = ", ".join(f"{each.signal_id} ({each.name})" for each in signals)
                raise MissingFact(
                    "column", f"It is not clear which signal is the current: {names}."
                )
            current = found[0]
            like = (current.source_id, current.sample_rate, "V")
            voltage = [s for s in signals if (s.source_id, s.sample_rate, s.units) == like][:1]
            traits.format, traits.rate_hz = "Joulescope JLS", float(current.sample_rate)
            length = min(each.length for each in (current, *voltage))
            for start in range(0, length, _ROWS):
                count = min(_ROWS, length - start)
                values = (
                    reader.fsr(s.signal_id, start, count).astype(float) for s in (current, *voltage)
                )
                columns = dict(zip(("current", "voltage"), values, strict=False))
                yield Block(columns, np.arange(start, start + count), start / length)
    except (RuntimeError, ValueError, OSError) as error:
        raise InputError(
            f"It is a damaged JLS file ({error}). Open it in Joulescope's UI."
        ) from error
