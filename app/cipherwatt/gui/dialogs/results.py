"""One run in full, and battery life."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QWidget

from cipherwatt.analysis.comparison import BATTERY, battery_life_s
from cipherwatt.analysis.labels import run_label, run_labels, run_values, setting_label
from cipherwatt.analysis.metrics import METRICS, percent
from cipherwatt.analysis.results import RunResult
from cipherwatt.gui.dialogs.basic import Dialog, Listing, show
from cipherwatt.gui.form import Form, fixed
from cipherwatt.gui.widgets import label
from cipherwatt.model.run import Run
from cipherwatt.model.settings import Values
from cipherwatt.model.units import duration


def problems(run: Run, result: RunResult | None) -> list[str]:
    """Return a run's error and warnings."""
    return list(filter(None, (run.info.error, *(result.warnings if result else run.info.warnings))))


def facts(run: Run) -> list[tuple[str, str]]:
    """Return what is known of how a run was made, each under a heading."""
    info = run.info
    agreed = (str(info.negotiated.get(name, "")) for name in ("version", "suite", "group"))
    found = {
        "Notes": info.notes,
        "Settings": ", ".join(setting_label(n, v) for n, v in run_values(run).items() if v != ""),
        "Negotiated": ", ".join(filter(None, agreed)),
        "Meter": info.meter.name if info.meter else "",
        "Started": info.started_utc.replace("T", " ").replace("+00:00", " UTC"),
    }
    return [(name, text) for name, text in found.items() if text]


def show_details(parent: QWidget, run: Run, result: RunResult | None) -> None:
    """List a run's warnings, all its medians and its settings."""
    rows = [("Origin", f"{run.info.origin}, {run.info.status}")]
    mark = " (simulated)" * (run.info.origin == "simulated")
    if result is not None:
        rows += [
            (metric.title, metric.format(result.median(name)) + mark)
            for name, metric in METRICS.items()
            if name in result.stats
        ]
        if result.meter_error:
            rows.append(("Meter's error", f"up to {percent(result.meter_error)}{mark}"))
    listing = Listing(
        [
            *((label("Warning", "warning"), label(each)) for each in problems(run, result)),
            *((label(name, "muted"), label(text)) for name, text in rows + facts(run)),
        ],
        640,
    )
    note = label("Figures are medians per transaction.", "muted")
    show(parent, "Details", label(run_label(run), "strong", wrap=True), listing, note)


def show_battery(
    parent: QWidget, results: Sequence[RunResult], chosen: Values, keep: Callable[[Values], object]
) -> None:
    """Show how long a battery lasts with each run's transactions."""
    form, listing = Form(fixed(BATTERY), chosen), Listing(width=480)
    names = run_labels([each.run for each in results])

    def work_out() -> None:
        rows = []
        for name, result in zip(names, results, strict=True):
            life_s = battery_life_s(result, *(float(form.values[each.name]) for each in BATTERY))
            mark = " (simulated)" * (result.run.info.origin == "simulated")
            life = label(duration(life_s) if life_s else "not known", "strong")
            rows.append((life, label(name + mark)))
        listing.fill(rows)
        keep(form.values)

    form.changed.connect(work_out)
    work_out()
    note = label("Waking, joining a network and self-discharge are not counted.", "muted")
    # With no default button, Enter takes a value and leaves the dialog open.
    dialog = Dialog(parent, "Battery life", form, listing, note)
    dialog.add_button("Close")
    dialog.open()
