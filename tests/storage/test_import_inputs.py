"""The digital inputs of other tools' logs."""

import json
import zipfile

import numpy as np
import pytest

from cipherwatt import import_log, open_session
from cipherwatt.model.errors import InputError

COUNT = 200
NAMES = tuple(f"D{n}" for n in range(8))
LETTERS = [
    ["1" if 10 * (n + 1) <= row < 11 * (n + 1) else "0" for n in range(8)] for row in range(COUNT)
]
"""Input n is high for n + 1 samples. Later, D3 has a pulse within a sample, and D4 no data."""
LETTERS[150][3], LETTERS[160][4] = "X", "-"
LEVELS = [sum(1 << n for n, letter in enumerate(row) if letter in "1X") for row in LETTERS]


def read(path, **facts):
    import_log(path, out := path.with_name("out.h5"), facts, overwrite=True)
    with open_session(out) as session:
        run = session.runs[0]
        digital = run.trace.read().digital
    pulses = [(round(1e3 * t.start_s, 6), round(1e3 * t.end_s, 6)) for t in run.transactions]
    return run.info, None if digital is None else digital.tolist(), pulses


def table(path, *lines):
    path.write_text("\n".join([*lines, ""]))
    return path


def ppk2_csv(heading, cells, footer=()):
    rows = [f"{n},5000.000,{cells(row)}" for n, row in enumerate(LETTERS)]
    return lambda path: table(path, f"Timestamp(ms),Current(uA),{heading}", *rows, *footer)


def ppk2(path):
    words = [sum("-01X".index(letter) * 4**n for n, letter in enumerate(row)) for row in LETTERS]
    current = np.float32(5000).tobytes()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("metadata.json", json.dumps({"metadata": {"samplesPerSecond": 1000}}))
        archive.writestr("session.raw", b"".join(current + word.to_bytes(2) for word in words))
    return path


PPK2_FILES = {
    ".ppk2": ppk2,
    "one column": ppk2_csv("D0-D7", "".join),
    "eight columns": ppk2_csv(",".join(NAMES), ",".join),
    "both": ppk2_csv(",".join(("D0-D7", *NAMES)), lambda row: ",".join(("".join(row), *row))),
    "without leading zeros": ppk2_csv("D0-D7", lambda row: "".join(row).lstrip("0") or "0"),
    "one column, read by cells": ppk2_csv("D0-D7", "".join, ["End of log"]),
    "eight columns, read by cells": ppk2_csv(",".join(NAMES), ",".join, ["End of log"]),
    "quoted": ppk2_csv("D0-D7", lambda row: f'"{"".join(row)}"'),
}


@pytest.mark.parametrize("marker", [0, 3, 7])
@pytest.mark.parametrize("kind", PPK2_FILES)
def test_a_ppk2s_inputs_are_kept_and_any_is_the_marker(tmp_path, kind, marker):
    info, levels, pulses = read(PPK2_FILES[kind](tmp_path / "log"), marker_column=f"D{marker}")
    assert (info.digital_inputs, info.marker_input, levels) == (NAMES, f"D{marker}", LEVELS)
    assert pulses == [(10 * (marker + 1), 11 * (marker + 1))]


@pytest.mark.parametrize(
    ("head", "row", "names"),
    [
        (["; Samplerate: 1 kHz", "A,logic,logic"], "0.1,{a},{b}", ("Column 2", "Column 3")),
        (["t (s),I (A),GPIO4,DIO 1"], "{s},0.1,{a},{b}", ("GPIO4", "DIO 1")),
        (["t_s I_mA D0 D1"], "{s} 100 {a} {b}", ("D0", "D1")),
        (["t (s);I (A);tx (logic);rx (logic)"], "{s};0.1;{a}.0;{b}.0", ("tx", "rx")),
        (["Time,Channel A,D0,D9", "(s),(mA),(Binary),(Binary)"], "{s},9,{a},{b}", ("D0", "D9")),
        (["Time [s],I (A),Channel 0-Digital,Channel 1-Digital"], "{s},0.1,{a},{b}",
         ("Channel 0-Digital", "Channel 1-Digital")),
    ],
)  # fmt: skip
def test_the_logic_columns_of_other_tables(tmp_path, head, row, names):
    rows = (row.format(s=n / 1000, a=n % 2, b=int(20 <= n < 30)) for n in range(50))
    info, levels, pulses = read(table(tmp_path / "a.csv", *head, *rows), marker_column=names[1])
    assert (info.digital_inputs, info.marker_input, pulses) == (names, names[1], [(20, 30)])
    assert levels == [n % 2 + 2 * (20 <= n < 30) for n in range(50)]


def test_a_column_of_other_numbers_is_no_input(tmp_path):
    rows = (f"{n},0.1,{n % 3}" for n in range(50))
    info, levels, _ = read(table(tmp_path / "a.csv", "t (s),I (A),D1", *rows))
    assert (info.digital_inputs, levels) == ((), None)


def test_of_more_than_eight_inputs_the_marker_is_kept(tmp_path):
    head = "t (s),I (A)," + ",".join(f"D{n}" for n in range(10))
    rows = (f"{n},0.1,1{',0' * 8},{int(n == 5)}" for n in range(9))
    info, levels, _ = read(table(tmp_path / "a.csv", head, *rows), marker_column="D9")
    assert (info.digital_inputs, levels) == ((*NAMES[:7], "D9"), [1] * 5 + [129] + [1] * 3)
    assert info.warnings == ("A run keeps 8 digital inputs. Left out: D7, D8.",)


def test_a_wrong_cell_stops_the_import_only_in_the_marker(tmp_path):
    rows = (f"{n},0.1,{'?' if n == 20 else 1}" for n in range(30))
    path = table(tmp_path / "a.csv", "t (s),I (A),tx (logic)", *rows)
    assert read(path)[1] == [1] * 30
    with pytest.raises(InputError, match=r"Row 22 has '\?' as its marker"):
        read(path, marker_column="tx")


@pytest.mark.parametrize(
    ("rate_hz", "rows"), [(1000, [77]), (8000, [77]), (2500, [77]), (500, [76, 77])]
)
def test_a_jls_inputs_shortest_pulse_shows_at_any_rate(tmp_path, rate_hz, rows):
    import pyjls

    pulse = np.arange(rate_hz // 5 * 2) == int(0.0775 * rate_hz)
    with pyjls.Writer(str(tmp_path / "a.jls")) as writer:
        writer.source_def(1, "js220")
        writer.signal_def(1, 1, sample_rate=1000, name="current", units="A")
        writer.fsr_f32(1, 0, np.full(400, 0.1, np.float32))
        for number, bits in ((2, pulse), (3, ~pulse)):
            name, kind = f"gpi[{number - 2}]", pyjls.DataType.U1
            writer.signal_def(number, 1, data_type=kind, sample_rate=rate_hz, name=name, units="")
            writer.fsr(number, 0, np.packbits(bits, bitorder="little"))
    info, levels, _ = read(tmp_path / "a.jls", marker_column="gpi[1]")
    assert (info.digital_inputs, info.marker_input) == (("gpi[0]", "gpi[1]"), "gpi[1]")
    assert levels == [1 if row in rows else 2 for row in range(400)]
