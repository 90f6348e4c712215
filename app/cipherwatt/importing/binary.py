"""Reads Nordic's .ppk2 and Joulescope's JLS."""

import importlib
import json
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cipherwatt.importing.contents import Block, Column, Contents, Floats, ReadPlan
from cipherwatt.importing.facts import LogError
from cipherwatt.importing.instruments import Instrument
from cipherwatt.importing.logic import MARKER_LEVELS
from cipherwatt.model.digital import LOW, States
from cipherwatt.model.errors import InputError
from cipherwatt.model.units import unit_key

_ROWS = 1 << 18
_PPK2_SAMPLE = np.dtype([("current_ua", "<f4"), ("logic", ">u2")])
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError, RuntimeError)
_PPK2_LOST_UA, _PPK2_ALL_LOW = np.float32(0.2), 0x5555
"""Nordic's app stores a lost sample as exactly this current, with every logic input low."""


@contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (*_ZIP_ERRORS, KeyError, TypeError, ValueError, OverflowError) as error:
        raise LogError(f"The ZIP or .ppk2 file is damaged ({error}).", "Save it again.") from error


def zip_members(path: Path) -> list[str]:
    """Return the names in a ZIP file."""
    with _archive(path) as archive:
        return archive.namelist()


class Ppk2Reader:
    """Its columns are the current and the logic inputs D0 to D7."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with _archive(path) as archive, archive.open("metadata.json") as file:
            rate_hz = float(json.loads(file.read(1 << 20))["metadata"]["samplesPerSecond"])
            if not 0 < rate_hz < math.inf:
                raise ValueError(f"a rate of {rate_hz}")
        inputs = [Column(channel + 2, f"D{channel}", "logic") for channel in range(8)]
        columns = [Column(1, "Current", "ua"), *inputs]
        self.contents = Contents(Instrument("Nordic .ppk2"), columns, rate_hz, inputs=inputs)

    def blocks(self, plan: ReadPlan) -> Iterator[Block]:
        """Yield the planned columns."""
        with _archive(self._path) as archive, archive.open("session.raw") as file:
            total, done = archive.getinfo("session.raw").file_size // 6, 0
            while len(data := file.read(6 * _ROWS)) >= 6:
                rows = np.frombuffer(data, _PPK2_SAMPLE, len(data) // 6)
                logic = rows["logic"].astype(np.uint16)
                lost = (rows["current_ua"] == _PPK2_LOST_UA) & (logic == _PPK2_ALL_LOW)
                columns: dict[str, NDArray[Any]] = {
                    role: _ppk2_states(logic, column) for role, column in plan.inputs.items()
                }
                for role, use in plan.uses.items():
                    if use.column.number == 1:
                        values = rows["current_ua"].astype(np.float64)
                    else:
                        values = MARKER_LEVELS[_ppk2_states(logic, use.column)]
                    values[lost] = np.nan
                    columns[role] = values * use.scale
                yield Block(columns, np.arange(done, done + len(rows)), done / total)
                done += len(rows)


def _ppk2_states(logic: NDArray[np.uint16], column: Column) -> States:
    """An input's two bits have the values of our own states."""
    return (logic >> 2 * (column.number - 2) & 3).astype(np.uint8)


@contextmanager
def _recording(path: Path) -> Iterator[Any]:
    try:
        pyjls = importlib.import_module("pyjls")
    except ImportError as error:
        cause = "Reading JLS needs the library pyjls."
        raise InputError(cause, "Install cipherwatt[jls].", code="missing-library") from error
    try:
        with pyjls.Reader(str(path)) as reader:
            yield reader
    except (RuntimeError, ValueError, OSError) as error:
        fix = "Open it in Joulescope's UI."
        raise LogError(f"The JLS file is damaged ({error}).", fix) from error


class JlsReader:
    """Its columns are the signals, numbered by their ids."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with _recording(path) as reader:
            self._signals = {
                number: signal
                for number, signal in reader.signals.items()
                if signal.length and signal.sample_rate
            }
        if not self._signals:
            fix = "An .anno.jls file has only annotations: choose the recording beside it."
            raise LogError("The file holds no samples.", fix)
        has_several_sources = len({signal.source_id for signal in self._signals.values()}) > 1
        columns = [
            Column(
                number,
                f"source {signal.source_id} {signal.name}" if has_several_sources else signal.name,
                unit_key(signal.units or "") or ("logic" if _bits(signal) == 1 else ""),
                aliases=(signal.name,),
                rate_hz=float(signal.sample_rate),
                source=signal.source_id,
            )
            for number, signal in self._signals.items()
        ]
        inputs = [column for column in columns if _bits(self._signals[column.number]) == 1]
        instrument = Instrument("Joulescope JLS")
        self.contents = Contents(instrument, columns, columns[0].rate_hz, inputs=inputs)

    def blocks(self, plan: ReadPlan) -> Iterator[Block]:
        """Yield the planned columns, each at the times of the current's samples."""
        signals = {role: self._signals[use.column.number] for role, use in plan.uses.items()}
        current = signals["current"]
        if any(signal.source_id != current.source_id for signal in signals.values()):
            raise LogError("The signals are from two instruments.", "Choose signals from one.")
        inputs = {role: self._signals[column.number] for role, column in plan.inputs.items()}
        fastest_hz = max(signal.sample_rate for signal in (signals | inputs).values())
        step = max(_ROWS * current.sample_rate // fastest_hz, 1)
        with _recording(self._path) as reader:
            for start in range(0, current.length, step):
                rows = np.arange(start, min(start + step, current.length))
                columns = {
                    role: _aligned(reader, signal, current, rows) * plan.uses[role].scale
                    for role, signal in signals.items()
                }
                states = {role: _states(reader, own, current, rows) for role, own in inputs.items()}
                yield Block({**columns, **states}, rows, start / current.length)


def _bits(signal: Any) -> int:
    return int(signal.data_type >> 8 & 0xFF)


def _states(reader: Any, signal: Any, current: Any, rows: np.ndarray) -> States:
    """Return the levels that a signal of one bit had during these rows of the current."""
    ratio = signal.sample_rate / current.sample_rate

    def place(row: Any) -> Any:
        ids = np.floor((row + current.sample_id_offset) * ratio).astype(np.int64)
        return ids - signal.sample_id_offset

    first = int(place(rows[0]))
    end = max(int(place(rows[-1] + 1)), int(place(rows[-1])) + 1)
    states = np.zeros(end - first, np.uint8)
    if (low := max(first, 0)) < (high := min(end, signal.length)):
        data = reader.fsr(signal.signal_id, low // 8 * 8, high - low // 8 * 8)
        bits = np.unpackbits(data, bitorder="little")[low % 8 :][: high - low]
        states[low - first : high - first] = bits + LOW  # One more than low is high.
    if not ratio.is_integer():
        return np.bitwise_or.reduceat(states, place(rows) - first)
    # The order of Fortran makes the short axis quick to reduce.
    return np.asarray(np.bitwise_or.reduce(np.asfortranarray(states.reshape(len(rows), -1)), 1))


def _aligned(reader: Any, signal: Any, current: Any, rows: np.ndarray) -> Floats:
    """Return a signal at these rows of the current, and NaN where it has no sample."""
    ratio = signal.sample_rate / current.sample_rate
    if ratio == 1:
        wanted = rows + (current.sample_id_offset - signal.sample_id_offset)
    else:
        ids = np.floor((rows + current.sample_id_offset) * ratio).astype(np.int64)
        wanted = ids - signal.sample_id_offset
    values = np.full(len(rows), np.nan)
    inside = slice(*np.searchsorted(wanted, (0, signal.length)))
    if len(wanted := wanted[inside]):
        first = int(wanted[0]) // 8 * 8  # Narrow samples are packed into bytes.
        data = reader.fsr(signal.signal_id, first, int(wanted[-1]) + 1 - first)
        if _bits(signal) == 1:
            data = np.unpackbits(data, bitorder="little")
        elif _bits(signal) == 4:
            data = np.stack((data & 15, data >> 4), axis=1).ravel()
        values[inside] = data[wanted - first]
    return values
