"""The window: its start, its live plot, and a long fast stream."""

import statistics
import subprocess
import sys
import time
from functools import partial

from benchmarks.measuring import apart, memory_mb, seconds, spin, spin_for, window

OURS = "from benchmarks.measuring import window; import os; window(); os._exit(0)"
PEER = "import pyqtgraph as pg, os; w = pg.plot(); pg.mkQApp().processEvents(); os._exit(0)"
STREAM_S, PAINTING_S = 600, 15
FAST_METER = """
import time
import numpy as np
from cipherwatt.plugin import Meter, MeterInfo, Reading, Samples

class Fast(Meter):
    "Like a USB device, it drops what is not fetched within half a second."
    title, inputs = "Fast", ()
    def open(self, job):
        self.start_s, self.count = time.perf_counter(), 0
        return MeterInfo(self.title, simulated=True, rate_hz=1e5, digital_inputs=self.inputs)
    def read(self):
        time.sleep(0.02)
        first, self.count = self.count, int((time.perf_counter() - self.start_s) * 1e5)
        rows = np.arange(max(first, self.count - 50_000), self.count)
        levels = sum((rows >> 2 * n & 1) << n for n in range(8)) if self.inputs else None
        return Reading(Samples.of(rows / 1e5, 0.02 + rows % 70_000 / 1e6, 3.3, 0, levels))
    def close(self):
        pass

class Busy(Fast):
    title, inputs = "Busy", tuple("ABCDEFGH")

PLUGINS = {"fast": Fast, "busy": Busy}
"""


def start(folder):
    for name, code in (("CipherWatt", OURS), ("an empty pyqtgraph window", PEER)):
        times = [seconds(subprocess.check_call, [sys.executable, "-c", code]) for _ in range(5)]
        print(f"start of {name}: {statistics.median(times):.2f} s")
    print(f"click to first transaction, with flashing: {apart(_first_transaction):.2f} s")


def _first_transaction():
    made = window()
    made.panel.run_button.click()
    taken_s = seconds(spin, lambda: any(run.transactions for run in made.document.runs))
    made.quit()
    return taken_s


def emulation(folder):
    from support.benches import bench_on, outcomes

    with bench_on() as bench:
        found = outcomes(bench, 10, key="secp256r1")
    wall_s = statistics.median(outcome.host_end_s - outcome.host_start_s for outcome in found)
    board_s = statistics.median(outcome.duration_s for outcome in found)
    print(f"P-256 request: {wall_s:.3f} s for {board_s:.3f} s of board time")


def painting(folder):
    """A live HTTPS run at 1 kS/s, and a meter alone at 100 kS/s, with no inputs and with eight."""
    _install_fast_meter(folder)
    cases = {"940 S/s": "ina219", "100,000 S/s": "fast", "100,000 S/s and eight inputs": "busy"}
    rounds = [[apart(_painting, meter) for meter in cases.values()] for _ in range(3)]
    for name, found in zip(cases, zip(*rounds, strict=True), strict=True):
        rate, share = sorted(found)[1]
        print(f"{name}: {rate:.1f} paints a second, on {share:.0%} of a core")


def _painting(meter, rate_hz=940):
    from cipherwatt.gui.plot.canvas import Canvas

    views, paint = set(), Canvas.paintEvent

    def counted(canvas, event):
        """Only a paint that shows something new counts."""
        views.add((canvas.shown.start_s, len(canvas.top.curve.xData)))
        paint(canvas, event)

    made = window()
    made.panel.meter_form.choose(meter=meter)
    if meter != "ina219":
        made.bench.monitor()
    else:
        made.panel.meter_form.choose(rate_hz=rate_hz)
        assert made.panel.rig().meter_settings["rate_hz"] == rate_hz
        made.panel.amount_form.choose(count=1000)
        made.panel.run_button.click()
    spin(lambda: made.trace_view.scene.extent_s > 5)
    made.trace_view.canvas.paintEvent = partial(counted, made.trace_view.canvas)
    before_s, start_s = time.process_time(), time.perf_counter()
    spin_for(PAINTING_S)
    taken_s = time.perf_counter() - start_s
    found = len(views) / taken_s, (time.process_time() - before_s) / taken_s
    made.quit()
    return found


def _install_fast_meter(folder):
    (folder / "config" / "plugins").mkdir(parents=True)
    (folder / "config" / "plugins" / "fast.py").write_text(FAST_METER)


def stream(folder):
    _install_fast_meter(folder)
    apart(_stream)


def _stream():
    made = window()
    made.panel.meter_form.choose(meter="fast")
    made.bench.monitor()
    sizes = []
    for tenth in range(10):
        spin_for(STREAM_S / 10)
        sizes.append(round(memory_mb("VmRSS")))
        if tenth == 4:
            time.sleep(5)
    made.bench.stop()
    spin(lambda: not made.worker.busy)
    trace = made.document.runs[0].trace
    lost = round((trace.end_s - trace.start_s) * 1e5) - len(trace)
    print(f"{len(trace):,} samples, {lost} lost. MB after each tenth: {sizes}", flush=True)
    made.quit()
