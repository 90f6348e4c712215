"""How long a session of 500 runs blocks the window, beside a session of five."""

import itertools
import time
from dataclasses import replace

from benchmarks.measuring import apart, seconds, spin, spin_for, window
from cipherwatt.analysis.product.answer import answer_for
from cipherwatt.analysis.product.description import Product
from cipherwatt.analysis.product.summary import summary_of
from cipherwatt.bench.discovery.catalog import Catalog
from cipherwatt.bench.plans.plan import load_plan
from cipherwatt.model.folders import data_folder
from cipherwatt.storage.session import open_session
from support.sessions import save
from support.synthetic import make_run


def sensor_session(path, count):
    """The setups of battery-sensor at several clocks and sizes, with synthetic traces."""
    catalog, plan = Catalog.load(), load_plan("battery-sensor")
    axes = {"clock_mhz": [80, 160, 240], "payload_bytes": list(range(40, 1000, 40))}
    setups = replace(plan, settings={**plan.settings, **axes}).expand(catalog).setups
    with open_session(data_folder("resources") / "example.h5") as example:
        facts = {**example.runs[0].info.provenance, "sweep": ""}
    runs = []
    for seed, setup in enumerate(setups[:count]):
        security = catalog.security(setup)
        asleep = {"sleep_current_a": 1e-5 if setup.options["sleep"] == "deep" else 8e-4}
        info = {"setup": setup, "security": security, "provenance": facts | asleep}
        time_s = (8 + security.bits / 8) / setup.clock_mhz + setup.options["payload_bytes"] / 1e4
        runs.append(make_run(time_s, count=10, seed=seed, info=info))
    assert len(runs) == count
    return save(path, *runs)


def stalls(folder):
    for count in (5, 500):
        path = sensor_session(folder / f"{count}.h5", count)
        for name, (stall_s, whole_s) in apart(_steps, path).items():
            print(f"{count} runs, {name}: blocks {1e3 * stall_s:.0f} ms, takes {whole_s:.2f} s")


def _timed(act, is_done):
    """Return the longest gap between the ticks of a timer, and the time until all is painted."""
    from PySide6.QtCore import QTimer
    from PySide6.QtWidgets import QApplication

    ticks_s, timer = [time.perf_counter()], QTimer(interval=1)
    timer.timeout.connect(lambda: ticks_s.append(time.perf_counter()))
    timer.start()
    act()
    if not is_done():
        spin(is_done)
    for _ in range(2):  # A canvas is drawn in one turn of the loop, and painted in the next.
        QApplication.processEvents()
    whole_s = time.perf_counter() - ticks_s[0]
    spin_for(1.5)  # A resized chart is drawn again later.
    return max(after - before for before, after in itertools.pairwise(ticks_s)), whole_s


def _steps(path):
    made = window()
    document = made.document
    made.draft.edit(battery={})  # With the last window's cell remembered, nothing would change.
    steps = {
        "opening": lambda: made.files.open(path),
        "Compare": made.compare.show,
        "Battery": made.battery.show,
        "another cell": lambda: made.battery.view.form.choose(cell="cr123a"),
        "another period": lambda: made.battery.view.form.choose(period_s=60.0),
    }
    found = {name: _timed(act, lambda: document.is_settled) for name, act in steps.items()}
    answer_s = seconds(lambda: summary_of(answer_for(document.compared, Product())))
    made.quit()
    return found | {"a product's answer": (answer_s, answer_s)}
