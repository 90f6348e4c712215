"""Pan and zoom frames of a long session, beside plain pyqtgraph on the same envelope."""

import os
import statistics
import time

import numpy as np

from benchmarks.measuring import apart, memory_mb, seconds, spin, window
from benchmarks.storage import BUSY, RATE_HZ, seeded_ranges, write_session
from cipherwatt.storage.session import open_session

SAMPLES, ROUNDS = 10**8, 3
_FIGURES = "{:.1f} ms, p95 {:.1f}; of CPU time {:.1f} ms, p95 {:.1f}; peak {:.0f} MB"


def frames(folder):
    write_session(path := folder / "long.h5", SAMPLES)
    write_session(busy := folder / "busy.h5", SAMPLES, BUSY)
    for scale in ("1", "2"):
        os.environ["QT_SCALE_FACTOR"] = scale
        rounds = {
            "CipherWatt": [],
            "with three lanes": [],
            "with eight inputs": [],
            "pyqtgraph": [],
        }
        for _ in range(ROUNDS):
            size, figures = apart(_ours, path, False)
            rounds["CipherWatt"].append(figures)
            rounds["with three lanes"].append(apart(_ours, path, True)[1])
            rounds["with eight inputs"].append(apart(_ours, busy, False)[1])
            rounds["pyqtgraph"].append(apart(_peer, path, size))
        for name, found in rounds.items():
            figures = map(statistics.median, zip(*found, strict=True))
            print(f"{scale}00 % {name}:", _FIGURES.format(*figures))
    del os.environ["QT_SCALE_FACTOR"]


def _timed(look_at):
    """A frame runs from the new range until Qt has nothing more to paint."""
    from PySide6.QtWidgets import QApplication

    def frame(start, end):
        look_at(start / RATE_HZ, end / RATE_HZ)
        for _ in range(3):  # The scene tells the view, which asks for a paint, which is made.
            QApplication.processEvents()

    wall_ms, cpu_ms = [], []
    for span in seeded_ranges(SAMPLES):
        before_s = time.thread_time()
        wall_ms.append(1e3 * seconds(frame, *span))
        cpu_ms.append(1e3 * (time.thread_time() - before_s))
    return *np.percentile(wall_ms, [50, 95]), *np.percentile(cpu_ms, [50, 95]), memory_mb()


def _ours(path, stacked):
    def look_at(start_s, end_s):
        view.scene.look_at(start_s, end_s)
        view.redraw()  # With the figures below the plot, as after a turn of the wheel.

    made = window()
    view = made.trace_view
    made.document.open(path)
    if stacked:
        view.tools["voltage_v"].trigger()
        view.tools["power_w"].trigger()
    spin(lambda: made.document.is_settled)
    assert len(view.canvas.digital.names) == len(view.scene.run.info.digital_inputs)
    found = (view.canvas.width(), view.canvas.height()), _timed(look_at)
    made.quit()
    return found


def _peer(path, size):
    import pyqtgraph

    def look_at(start_s, end_s):
        bins = int(plot.getViewBox().width() * plot.devicePixelRatioF())
        found = trace.envelope(start_s, end_s, bins)
        curve.setData(found.time_s.repeat(2), np.column_stack([found.low, found.high]).ravel())
        plot.setXRange(start_s, end_s, padding=0)

    plot = pyqtgraph.plot()
    plot.resize(*size)
    curve = plot.plot(connect="finite")
    pyqtgraph.mkQApp().processEvents()
    with open_session(path) as session:
        trace = session.runs[0].trace
        return _timed(look_at)
