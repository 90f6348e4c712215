"""Session files with known content, and a writer for tests to kill."""

import dataclasses
import json
import os
import sys
import time
import zlib

import h5py
import numpy as np
from numpy.lib import recfunctions

import cipherwatt
from cipherwatt.analysis.results import analyse
from cipherwatt.exporting.selection import Selection, copy_runs
from cipherwatt.model.events import Transaction
from cipherwatt.model.run import RunInfo
from cipherwatt.model.samples import Flag, Samples
from cipherwatt.model.setup import Setup
from cipherwatt.storage.writer import SessionWriter
from support.reference import ArrayTrace

INFO = RunInfo(Setup(), "simulated")
INPUTS = tuple(f"D{n}" for n in range(8))
DIGITAL_INFO = dataclasses.replace(INFO, log_inputs=INPUTS, log_marker="D2")
RATE_HZ = 10_000
LONG_NOTES = "n" * 200_000


def save(path, *runs):
    with SessionWriter.create(path) as writer:
        copy_runs(Selection(runs), writer)
    return path


def edit_json(group, name, change, seals=False):
    """Replace a text as a user of h5py would, or with `seals` as a release would."""
    text = json.dumps(change(json.loads(group.pop(name)[()]))).encode()
    group[name] = np.bytes_(text)
    if seals:
        group[name].attrs["crc32"] = np.uint32(zlib.crc32(text))


def as_format_1(path):
    with h5py.File(path, "r+") as file:
        file.attrs.modify("format_version", 1)
        edit_json(file, "about", lambda about: {"notes": about["notes"], "meta": about["meta"]})
        for run in file["runs"].values():
            run.pop("checksums", None)
            del run.attrs["tail_crc32"], run.attrs["tally"], run["info"].attrs["crc32"]
            for name in ("transactions", "phases"):
                rows = recfunctions.drop_fields(run.pop(name)[:], "crc32")
                run.create_dataset(name, data=rows, maxshape=(None,))
    return path


def imported(path, facts=None):
    out = path.with_name("out.h5")
    cipherwatt.import_log(path, out, facts, overwrite=True)
    with cipherwatt.open_session(out) as session:
        return session.runs[0], analyse(session.runs[0]), session.runs[0].trace.stats()


def rough_samples(count, seed=0):
    """Uneven times, with gaps, a pause and clipping."""
    generator = np.random.default_rng(seed)
    current = generator.uniform(0.01, 0.2, count).astype(np.float32)
    flags = generator.choice(
        [0, Flag.GAP, Flag.CLIPPED, Flag.PAUSE], count, p=[0.997, *[0.001] * 3]
    )
    current[flags & (Flag.GAP | Flag.PAUSE) != 0] = np.nan
    times = np.cumsum(generator.uniform(0.5e-3, 1.5e-3, count))
    return Samples.of(times, current, generator.uniform(4.8, 5.1, count), flags)


def ramp(first, last):
    rows = np.arange(first, last)
    return Samples.of(rows / RATE_HZ, rows % 1000 / 1000, 5.0)


def counting(first, last):
    """A ramp whose digital inputs count its samples."""
    return dataclasses.replace(ramp(first, last), digital=np.arange(first, last).astype(np.uint8))


def assert_same_figures(trace, samples, seed):
    direct, generator = ArrayTrace(samples), np.random.default_rng(seed)
    assert (len(trace), trace.start_s, trace.end_s) == (len(direct), direct.start_s, direct.end_s)
    starts = [*generator.uniform(-1, direct.end_s + 1, 60), *generator.choice(samples.time_s, 20)]
    ranges = [(start, start + 10 ** generator.uniform(-4, 3)) for start in starts]
    for span in [*ranges, (-np.inf, np.inf), tuple(samples.time_s[[0, 1]]), (2.0, 1.0)]:
        ours, truth = (
            np.array(dataclasses.astuple(one.stats(*span)), float) for one in (trace, direct)
        )
        np.testing.assert_allclose(ours, truth, rtol=1e-9)
        assert np.array_equal(trace.read(*span).time_s, direct.read(*span).time_s)


def record_for_ever(path):
    """Append a ramp in real time, and print how many samples have been handed over."""
    with SessionWriter.append(path) as writer:
        run_id, start_s, count = writer.begin_run(DIGITAL_INFO), time.monotonic(), 0
        while True:
            time.sleep(0.01)
            first, count = count, int((time.monotonic() - start_s) * RATE_HZ)
            writer.add_samples(run_id, counting(first, count))
            writer.add_transactions(run_id, Transaction(first / RATE_HZ, count / RATE_HZ))
            os.write(1, b"%d\n" % count)


if __name__ == "__main__":
    record_for_ever(sys.argv[1])
