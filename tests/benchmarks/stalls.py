"""How long a session of 500 runs blocks the window, beside a session of five."""

import itertools
import time
from dataclasses import replace

from benchmarks.measuring import apart, spin, spin_for, window
from cipherwatt.analysis.product.description import Product
from cipherwatt.bench.discovery.catalog import Catalog
from cipherwatt.bench.plans.plan import load_plan
from cipherwatt.model.folders import data_folder
from cipherwatt.report.kinds import COMPARISONS
from cipherwatt.storage.session import open_session
from cipherwatt.storage.writer import SessionWriter
from support.sessions import save
from support.synthetic import make_run


def sensor_session(path, count):
    """One product's sweep: battery-sensor at several clocks and sizes, with synthetic traces."""
    catalog, plan = Catalog.load(), load_plan("battery-sensor")
    axes = {"clock_mhz": [80, 160, 240], "payload_bytes": list(range(40, 1000, 40))}
    plan = replace(plan, settings={**plan.settings, **axes})
    setups = plan.expand(catalog).setups
    with open_session(data_folder("resources") / "example.h5") as example:
        facts = example.runs[0].info.provenance
    runs = []
    for seed, setup in enumerate(setups[:count]):
        security = catalog.security(setup)
        asleep = {"sleep_current_a": 1e-5 if setup.options["sleep"] == "deep" else 8e-4}
        provenance = {**facts, **asleep, "sweep": f"sensor/{seed}"}
        info = {"setup": setup, "security": security, "provenance": provenance}
        time_s = (8 + security.bits / 8) / setup.clock_mhz + setup.options["payload_bytes"] / 1e4
        runs.append(make_run(time_s, count=10, seed=seed, info=info))
    assert len(runs) == count
    plan = replace(plan, product=Product(targets={"life_days": 730}))
    with SessionWriter.append(save(path, *runs)) as writer:
        writer.store_sweep({"id": "sensor", "plan": plan.stored(), "finished": True})
    return path


def stalls(folder):
    for count in (5, 500):
        path = sensor_session(folder / f"{count}.h5", count)
        for name, found in apart(_steps, path).items():
            text = "blocks {:.0f} ms, answers in {:.0f} ms, complete in {:.0f} ms"
            print(f"{count} runs, {name}:", text.format(*(1e3 * own_s for own_s in found)))


def _timed(made, act):
    """Return the longest gap between a timer's ticks, and the times to the answer and the end.

    The answer is the page's text, which comes before its chart.
    """
    from PySide6.QtCore import QTimer

    document, answered_s = made.document, []
    ticks_s, timer = [time.perf_counter()], QTimer(interval=1)
    busy_s = list(ticks_s)

    def tick():
        ticks_s.append(time.perf_counter())
        is_idle = document.background.is_idle and made.panel.planning.is_idle
        if made.worker.busy or not (document.is_settled and is_idle):
            busy_s.append(ticks_s[-1])

    timer.timeout.connect(tick)
    timer.start()
    act()
    busy_s.append(time.perf_counter())
    # Connected now, since `act` may make the page. The first tick after it finds the text painted.
    noted = made.pages.view.drawn.connect(lambda: answered_s.append(len(ticks_s)))
    spin(lambda: ticks_s[-1] > busy_s[-1] + 1)  # Some redraws are put off.
    made.pages.view.drawn.disconnect(noted)
    end_s = next(tick_s for tick_s in ticks_s if tick_s > busy_s[-1])
    answer_s = ticks_s[answered_s[0] + 1] if answered_s else end_s
    longest_s = max(after - before for before, after in itertools.pairwise(ticks_s))
    return longest_s, answer_s - ticks_s[0], end_s - ticks_s[0]


def _changes(form, name, values):
    return {f"{name}={x}": lambda x=x: form().choose(**{name: x}) for x in values}


def _steps(path):
    made = window()
    made.draft.edit(battery={})  # With the last window's cell remembered, nothing would change.
    spin_for(1)
    compare, battery, product = made.compare, made.battery, made.product
    steps = {
        "opening": lambda: made.files.open(path),
        **_changes(lambda: product.view.form.targets, "life_days", [400, 500, 900]),
        "Trace": made.trace.show,
        "another run": lambda: made.document.show(3),
        "sorting": lambda: made.table.sort(made.table.titles.index("Energy")),
        "Compare": compare.show,
        **{
            title: lambda index=index: compare.view.kinds.setCurrentIndex(index)
            for index, title in list(enumerate(COMPARISONS.values()))[1:]
        },
        "Battery": battery.show,
        **_changes(lambda: battery.view.form, "cell", ["cr123a", "aa-lithium", "cr2032"]),
        **_changes(lambda: battery.view.form, "period_s", [60.0, 300.0, 3600.0]),
        "Charge breakdown": lambda: battery.view.kinds.setCurrentIndex(1),
        "Table": lambda: battery.view.kinds.setCurrentIndex(2),
        "pinning": made.runs.pin,
    }
    found = {name: _timed(made, act) for name, act in steps.items()}
    assert product.view.answer
    made.quit()
    return found
