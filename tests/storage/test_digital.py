"""The levels of digital inputs in a session."""

import dataclasses
import shutil
import subprocess

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cipherwatt.model.digital import BOTH, HIGH, LOW, UNKNOWN, LevelPacker, states_in
from cipherwatt.model.samples import Flag, Samples
from cipherwatt.storage.session import open_session
from cipherwatt.storage.writer import SessionWriter
from support.benches import cli
from support.reference import ArrayTrace
from support.sessions import DIGITAL_INFO, INFO, INPUTS, RATE_HZ, counting, ramp, rough_samples


def written(path, samples, info=DIGITAL_INFO, piece=70_001):
    with SessionWriter.create(path) as writer:
        run_id = writer.begin_run(dataclasses.replace(info, status="complete"))
        for first in range(0, len(samples), piece):
            writer.add_samples(run_id, samples[first : first + piece])
    return path


def assert_holds(path, samples):
    with open_session(path) as session:
        run = session.runs[-1]
        assert (run.info.digital_inputs, run.info.marker_input) == (INPUTS, "D2")
        assert np.array_equal(run.trace.read().digital, samples.digital)
        span = run.trace.start_s, run.trace.end_s, 1
        assert run.trace.digital(*span) == ArrayTrace(samples).digital(*span)
        assert session.verify(run.id) == []


@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=9), min_size=1, max_size=4))
def test_a_sample_with_both_levels_always_shows_a_change(blocks):
    packer, expected, level = LevelPacker(), [], 0
    for state in (state for block in blocks for state in block):
        level = {UNKNOWN: level, LOW: 0, HIGH: 1, BOTH: 1 - level}[state]
        expected.append(2 * level + 1)
    inputs = ([np.full(len(block), HIGH, np.uint8), np.array(block, np.uint8)] for block in blocks)
    assert np.concatenate([packer.pack(x, len(x[0])) for x in inputs]).tolist() == expected


def test_a_bin_has_the_levels_of_its_samples_and_of_none_far_from_it(tmp_path):
    generator, samples = np.random.default_rng(0), rough_samples(300_000)
    flips = sum((generator.random(len(samples)) < 5.0**-n) << n for n in range(8))
    samples = dataclasses.replace(samples, digital=np.bitwise_xor.accumulate(np.uint8(flips)))
    direct = ArrayTrace(samples)
    with open_session(written(tmp_path / "s.h5", samples)) as session:
        for width_s in 10 ** generator.uniform(-3, 2.6, 40):
            start_s = generator.uniform(-width_s / 2, direct.end_s - width_s / 2)
            ours = session.runs[0].trace.digital(start_s, start_s + width_s, 20)
            span = start_s - width_s / 10, start_s + 1.1 * width_s
            wider = direct.digital(*span, 24)
            near = np.bitwise_or.reduce([wider[n : n + 20] for n in range(5)])
            assert not (wider[2:-2] & ~ours).any() and not (ours & ~near).any()
            assert width_s > 4 or np.array_equal(ours, wider[2:-2])


def test_one_samples_pulse_shows_in_a_long_run_that_is_not_read(tmp_path, monkeypatch):
    samples = counting(0, 2_000_000)
    samples.digital[:] &= 1
    samples.digital[1_234_567] |= 0x80
    with open_session(written(tmp_path / "s.h5", samples)) as session:
        read, sizes = session._file.read_into, []
        monkeypatch.setattr(
            session._file, "read_into", lambda at, to: (sizes.append(to.nbytes), read(at, to))
        )
        seen = session.runs[0].trace.digital(0, 200, 100)
    assert states_in(seen, 0).tolist() == [BOTH] * 100
    assert states_in(seen, 7).tolist() == [LOW] * 61 + [BOTH] + [LOW] * 38
    assert sum(sizes) < 200_000


def test_a_pause_has_no_level(tmp_path):
    pause = Samples.of([30.0], flags=Flag.PAUSE)
    samples = Samples.join([counting(0, 300_000), pause, counting(600_000, 900_000)])
    with open_session(written(tmp_path / "s.h5", samples)) as session:
        assert (
            session.runs[0].trace.digital(0, 90, 9).tolist() == [65535] * 3 + [0] * 3 + [65535] * 3
        )


def test_the_levels_are_one_plain_byte_and_only_where_there_are_inputs(tmp_path):
    for count in (3000, 100_000):
        samples = counting(0, count)
        plain = written(tmp_path / f"plain{count}.h5", samples, INFO)
        digital = written(tmp_path / f"digital{count}.h5", samples)
        assert digital.stat().st_size < 1.1 * plain.stat().st_size
    with h5py.File(plain) as without, h5py.File(digital) as file:
        assert not any("digital" in name for name in without["runs/0001"])
        assert file.attrs["format_version"] == 2
        assert file["runs/0001/digital"][:].tobytes() == samples.digital.tobytes()
    with open_session(plain) as session:
        assert session.runs[0].trace.read().digital is None


def test_a_run_is_resumed_and_saved_elsewhere(tmp_path):
    with SessionWriter.append(written(tmp_path / "s.h5", counting(0, 5000))) as writer:
        writer.add_samples(1, counting(5000, 9000))
        writer.save_as(tmp_path / "other.h5")
        writer.add_samples(1, counting(9000, 300_000))
    assert_holds(tmp_path / "s.h5", counting(0, 9000))
    assert_holds(tmp_path / "other.h5", counting(0, 300_000))


def test_a_run_from_before_the_inputs_were_kept_is_resumed_without_them(tmp_path):
    with SessionWriter.append(written(tmp_path / "s.h5", ramp(0, 5000), INFO)) as writer:
        writer.add_samples(1, counting(5000, 9000))
    with open_session(tmp_path / "s.h5") as session:
        assert (len(session.runs[0].trace), session.verify(1)) == (9000, [])


def test_excerpts_added_runs_and_the_csv_keep_the_levels(tmp_path):
    path, part = written(tmp_path / "s.h5", counting(0, 9000)), tmp_path / "part.h5"
    assert cli("export", path, "--start", 0.25, "--end", 0.5, "--out", part)[0] == 0
    assert_holds(part, counting(RATE_HZ // 4, RATE_HZ // 2))
    other = dataclasses.replace(INFO, log_inputs=("IN0", "=a,b"))
    mixed = written(tmp_path / "mixed.h5", counting(0, 600), other)
    for added in (written(tmp_path / "plain.h5", ramp(0, 600), INFO), path):
        assert cli("import", added, "--out", mixed, "--append")[0] == 0
    assert_holds(mixed, counting(0, 9000))
    assert cli("export", mixed, "--kind", "samples", "--out", tmp_path / "a.csv")[0] == 0
    head, _, second = (tmp_path / "a.csv").read_text().splitlines()[:3]
    assert head.split(",")[7:10] == ["IN0 (logic)", "_a_b (logic)", "D0 (logic)"]
    assert second.endswith(",1,0,,,,,,,,")
    assert cli("import", tmp_path / "a.csv", "--out", tmp_path / "again.h5")[0] == 0
    with open_session(tmp_path / "again.h5") as session:
        assert [run.info.digital_inputs for run in session.runs] == [("IN0", "_a_b"), (), INPUTS]
        assert np.array_equal(session.run(1).trace.read().digital, counting(0, 600).digital & 3)
        assert np.array_equal(session.run(3).trace.read().digital, counting(0, 9000).digital)


@pytest.mark.parametrize(("row", "stretch"), [(2000, "0.102 to 0.205"), (8999, "0.819 to 0.900")])
def test_a_changed_level_is_a_gap_until_the_run_is_rebuilt(tmp_path, row, stretch):
    path = written(tmp_path / "s.h5", samples := counting(0, 9000))
    samples.digital[row] ^= 4
    with h5py.File(path, "r+") as file:
        file["runs/0001/digital"][row] = samples.digital[row]
    with SessionWriter.append(path) as writer:
        assert writer.run(1).trace.digital(row / RATE_HZ, (row + 1) / RATE_HZ, 1) == 0
        assert writer.verify(1) == [f"The samples from {stretch} s have changed, and are left out."]
        writer.rebuild(1)
    assert_holds(path, samples)


def test_a_changed_summary_is_computed_again(tmp_path):
    path = written(tmp_path / "s.h5", counting(0, 300_000))
    with h5py.File(path, "r+") as file:
        file["runs/0001/summary_digital_1"][:] = 0
    with open_session(path) as session:
        assert session.runs[0].trace.digital(0, 30, 500).tolist() == [65535] * 500
        assert "summaries have changed" in session.verify(1)[0]


def test_missing_checksums_of_the_levels_are_reported(tmp_path):
    path = written(tmp_path / "s.h5", counting(0, 9000))
    with h5py.File(path, "r+") as file:
        del file["runs/0001"].attrs["digital_tail_crc32"]
    with SessionWriter.append(path) as writer:
        assert "checksums" in writer.verify(1)[0]
        writer.rebuild(1)
    assert_holds(path, counting(0, 9000))


@pytest.mark.tools
@pytest.mark.skipif(not shutil.which("h5repack"), reason="needs Debian's hdf5-tools")
def test_the_levels_survive_h5repack(tmp_path):
    path, packed = written(tmp_path / "s.h5", counting(0, 9000)), tmp_path / "packed.h5"
    subprocess.run(["h5repack", "-f", "GZIP=6", path, packed], check=True)
    with SessionWriter.append(packed) as writer:
        writer.add_samples(1, counting(9000, 20_000))
    assert_holds(packed, counting(0, 20_000))
