"""Pan and zoom frames with a full device log, or with ten kept ranges, beside those without."""

import time
from dataclasses import replace

import numpy as np

from benchmarks.measuring import apart, spin, window
from benchmarks.storage import RATE_HZ, seeded_ranges, write_session
from cipherwatt.model.device_log import MOST_LINES, LogLine
from cipherwatt.model.events import Range

SAMPLES, ROUNDS = 10**7, 3


def log_frames(folder):
    write_session(path := folder / "long.h5", SAMPLES)
    for name, cpu_ms in apart(_frames, path).items():
        print(
            "{}: {:.1f} ms of CPU time, p95 {:.1f}".format(name, *np.percentile(cpu_ms, [50, 95]))
        )


def _frames(path):
    from PySide6.QtWidgets import QApplication

    from cipherwatt.gui.plot.log_index import LogIndex

    made, length_s = window(), SAMPLES / RATE_HZ
    made.document.open(path)
    spin(lambda: made.document.is_settled and made.document.background.is_idle)
    view, run = made.trace_view, made.trace_view.scene.run
    times_s = np.sort(np.random.default_rng(0).uniform(0, length_s, MOST_LINES))
    levels = ["error", "warning", *[""] * 18]
    lines = [LogLine(at_s, f"I ({n}) wifi: run", levels[n % 20]) for n, at_s in enumerate(times_s)]
    ranges = tuple(Range(n * length_s / 11, (n + 2) * length_s / 11, f"R{n}") for n in range(10))
    cases = {
        "plain": (LogIndex(), run),
        f"{MOST_LINES:,} lines": (LogIndex(lines), run),
        "10 ranges": (LogIndex(), replace(run, info=replace(run.info, ranges=ranges))),
    }
    found = {name: [] for name in cases}
    for name in [*cases] * ROUNDS:
        view.scene.log, view.scene.run = cases[name]
        for start, end in seeded_ranges(SAMPLES):
            before_s = time.thread_time()
            view.scene.look_at(start / RATE_HZ, end / RATE_HZ)
            view.redraw()
            for _ in range(3):
                QApplication.processEvents()
            found[name].append(1e3 * (time.thread_time() - before_s))
    made.quit()
    return found
