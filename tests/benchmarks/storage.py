"""Long sessions beside pyjls and the last release, a large import, many runs, kills and damage."""

import itertools
import os
import random
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.measuring import apart, median_ms, memory_mb, seconds
from cipherwatt.model.events import Counters
from cipherwatt.model.samples import Samples
from cipherwatt.storage.session import open_session
from cipherwatt.storage.writer import SessionWriter
from support.flips import flip_outcomes
from support.kills import kill_once
from support.sessions import DIGITAL_INFO, INFO, save
from support.synthetic import make_run

RATE_HZ, BLOCK, BINS, ROUNDS = 100_000, 100_000, 1000, 5
CURRENT = np.random.default_rng(0).normal(0.05, 0.01, BLOCK).astype(np.float32)
RELEASE = "78a5142"
VOLTAGE = np.full(BLOCK, 3.3, np.float32)
BUSY = sum((np.arange(BLOCK) // 4**n % 2 << n).astype(np.uint8) for n in range(8))
"""Input n changes every 4ⁿ samples, so that every zoom has single edges and dense ones."""


def sizes(folder):
    """The programs take turns, since a shared computer's speed changes by the minute."""
    programs = {"CipherWatt": _ours, "pyjls": _pyjls, "drive": _drive}
    for count in (10**7, 10**8):
        rounds = {name: [] for name in programs}
        for _, (name, measure) in itertools.product(range(ROUNDS), programs.items()):
            rounds[name].append(apart(measure, folder / name, count))
            (folder / name).unlink(missing_ok=True)
        for name, found in rounds.items():
            figures = {key: statistics.median(result[key] for result in found) for key in found[0]}
            print(f"{count:.0e} {name}:", ", ".join(f"{k} {v:.3g}" for k, v in figures.items()))


def _flush(path):
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _drive(path, count):
    """How fast a session's 17 bytes a sample can reach the drive, with nothing else to do."""

    def write():
        with path.open("wb") as file:
            file.writelines([np.random.default_rng(0).bytes(17 * BLOCK)] * (count // BLOCK))
        _flush(path)

    return {"write MS/s": count / seconds(write) / 1e6}


def seeded_ranges(count, cases=200):
    """Starts and ends in samples, of every width from a thousand up."""
    chance = random.Random(0)
    widths = [int(1000 * (count / 1000) ** chance.random()) for _ in range(cases)]
    return [(start := chance.randrange(count - width), start + width) for width in widths]


def write_session(path, count, levels=None):
    with SessionWriter.create(path) as writer:
        run_id = writer.begin_run(INFO if levels is None else DIGITAL_INFO)
        for first in range(0, count, BLOCK):
            times = np.arange(first, first + BLOCK) / RATE_HZ
            writer.add_samples(run_id, Samples.of(times, CURRENT, VOLTAGE, 0, levels))


def input_sizes(folder):
    """A PPK2's run with its eight inputs, beside the same run without them."""
    for count in (BLOCK, 10 * BLOCK, 100 * BLOCK):
        paths = folder / f"{count}.h5", folder / f"{count} with inputs.h5"
        write_session(paths[0], count)
        write_session(paths[1], count, BUSY)
        plain, digital = (path.stat().st_size for path in paths)
        print(f"{count / RATE_HZ:g} s: {plain:,} and {digital:,} bytes, {digital / plain - 1:+.1%}")


def _ours(path, count):
    def first_plot():
        with open_session(path) as session:
            session.runs[0].trace.envelope(0, count / RATE_HZ, BINS)

    figures = {
        "write MS/s": count / seconds(write_session, path, count) / 1e6,
        "open ms": median_ms(first_plot, [()] * 9),
    }
    ranges = [(start / RATE_HZ, end / RATE_HZ) for start, end in seeded_ranges(count)]
    with open_session(path) as session:
        figures["range ms"] = median_ms(session.runs[0].trace.stats, ranges)
    return figures | {"peak MB": memory_mb()}


def _pyjls(path, count):
    import pyjls

    def write():
        with pyjls.Writer(str(path)) as writer:
            writer.source_def(1, "meter")
            for signal, unit in ((1, "A"), (2, "V")):
                writer.signal_def(signal, 1, sample_rate=RATE_HZ, name=unit, units=unit)
            for first in range(0, count, BLOCK):
                writer.fsr_f32(1, first, CURRENT)
                writer.fsr_f32(2, first, VOLTAGE)

    def first_plot():
        with pyjls.Reader(str(path)) as reader:
            reader.fsr_statistics(1, 0, count // BINS, BINS)

    def stats(start, end):
        return [reader.fsr_statistics(signal, start, end - start, 1) for signal in (1, 2)]

    write_s = seconds(write)
    figures = {
        "write MS/s": count / write_s / 1e6,
        "flushed MS/s": count / (write_s + seconds(_flush, path)) / 1e6,
        "open ms": median_ms(first_plot, [()] * 9),
    }
    with pyjls.Reader(str(path)) as reader:
        return figures | {
            "range ms": median_ms(stats, seeded_ranges(count)),
            "peak MB": memory_mb(),
        }


def importing(folder):
    with (folder / "log.csv").open("w") as file:
        file.write("Timestamp(ms),Current(uA)\n")
        cells = [f"{value * 1e6:.3f}" for value in CURRENT]
        file.writelines(f"{row / 100:.2f},{cells[row % BLOCK]}\n" for row in range(10**7))
    rounds = {"CipherWatt": (_import, []), "pandas.read_csv alone": (_read_csv, [])}
    for _, (measure, found) in itertools.product(range(3), rounds.values()):
        found.append(apart(measure, folder / "log.csv"))
    for name, (_, found) in rounds.items():
        print("{}: {:.2f} s, {:.2f} s of CPU, {:.0f} MB".format(name, *np.median(found, axis=0)))


def _costs(function, *arguments, **options):
    start_s = time.process_time()
    took_s = seconds(lambda: function(*arguments, **options))
    return took_s, time.process_time() - start_s, memory_mb()


def _import(path):
    from cipherwatt import import_log

    return _costs(import_log, path, path.with_suffix(".h5"), {"voltage_v": 3.3}, overwrite=True)


def _read_csv(path):
    import pandas

    return _costs(pandas.read_csv, path)


_WRITING = """
import sys, time, numpy as np
sys.path.insert(0, sys.argv[1])
from cipherwatt.model.run import RunInfo
from cipherwatt.model.samples import Samples
from cipherwatt.model.setup import Setup
from cipherwatt.storage import writer as module
assert module.__file__.startswith(sys.argv[1])
current, voltage = np.random.default_rng(0).normal(0.05, 0.01, (2, 100_000)).astype(np.float32)
start_s, start_cpu_s = time.perf_counter(), time.process_time()
with module.SessionWriter.create(sys.argv[2], overwrite=True) as writer:
    run_id = writer.begin_run(RunInfo(Setup(), "simulated"))
    for first in range(0, 30_000_000, 100_000):
        times = np.arange(first, first + 100_000) / 100_000
        writer.add_samples(run_id, Samples.of(times, current, voltage))
print(time.perf_counter() - start_s, time.process_time() - start_cpu_s)
"""


def writing(folder):
    """30 million samples, by this checkout and by the last release in turns."""
    root = Path(__file__).parents[2]
    archive = subprocess.check_output(["git", "archive", RELEASE, "app"], cwd=root)
    subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
    rounds = {"now": (root, []), RELEASE: (folder, [])}
    for _, (tree, found) in itertools.product(range(ROUNDS), rounds.values()):
        words = [sys.executable, "-c", _WRITING, tree / "app", folder / "s.h5"]
        found.append(list(map(float, subprocess.check_output(words).split())))
        (folder / "s.h5").unlink()
    for name, (_, found) in rounds.items():
        print("{}: {:.2f} s, {:.2f} s of CPU".format(name, *np.median(found, axis=0)))


def many_runs_session(path):
    """210 setups of 30 transactions, each with five phases and the board's counters."""
    suites = [f"ECDHE-ECDSA-{cipher}" for cipher in ("AES128-GCM-SHA256", "AES256-GCM-SHA384")]
    suites += [
        f"ECDHE-ECDSA-{cipher}" for cipher in ("CHACHA20-POLY1305", "AES128-CCM", "AES128-CCM8")
    ]
    keys = [f"secp{bits}r1" for bits in (192, 224, 256, 384, 521)] + ["secp192k1", "secp256k1"]
    runs = []
    for seed, (suite, key, clock_mhz, payload) in enumerate(
        itertools.product(suites, keys, (80, 160, 240), (64, 1024))
    ):
        run = make_run(
            (size := int(key[4:7])) / 4 / clock_mhz, count=30, seed=seed, bits=size // 2,
            counters=Counters(1, 0.2, 0.1, 10**7, 900, 800, 40_000, 6000),
            board="virtual-esp32", workload="https", suite=suite, key=key, clock_mhz=clock_mhz,
            payload_bytes=payload,
        )  # fmt: skip
        runs.append(run)
    return save(path, *runs)


def many_runs(folder):
    """Each command in a process of its own, from its start to its end."""
    path = many_runs_session(folder / "s.h5")
    for words in (["show", path], ["report", path, "--out", folder / "r.html", "--force"]):
        command, found = [sys.executable, "-m", "cipherwatt", *words], []
        for _ in range(3):
            before_s = sum(os.times()[2:4])
            took_s = seconds(subprocess.check_output, command)
            found.append((took_s, sum(os.times()[2:4]) - before_s))
        print("{}: {:.1f} s, {:.1f} s of CPU".format(words[0], *np.median(found, axis=0)))


def flips(folder):
    runs = [make_run(count=3, rate_hz=4000), make_run(count=2, seed=1, key="rsa2048")]
    print(dict(Counter(flip_outcomes(save(folder / "s.h5", *runs), 1000, seed=1))))


def kills(folder):
    chance = random.Random(0)
    lost = [kill_once(folder / f"{index}.h5", chance.uniform(0, 1.5)) for index in range(200)]
    print(f"{len(lost)} kills, every file readable, at most {max(lost):.2f} s lost")
