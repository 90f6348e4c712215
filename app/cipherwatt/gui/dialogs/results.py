"""One run in full."""

from functools import partial

from PySide6.QtWidgets import QWidget

from cipherwatt.analysis.fit import TITLE, footprint, run_verdict, size_note
from cipherwatt.analysis.labels import run_label
from cipherwatt.analysis.metrics import HEADLINES, METRICS, percent
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.setting_table import SettingTable
from cipherwatt.gui.dialogs.basic import Dialog, Listing
from cipherwatt.gui.dialogs.footprint import show_footprint
from cipherwatt.gui.widgets import label
from cipherwatt.model.run import Run
from cipherwatt.model.setup import Security
from cipherwatt.model.units import ampere_hours


def problems(run: Run, result: RunResult | None) -> list[str]:
    """Return a run's error and warnings."""
    warnings = result.warnings if result else run.info.all_warnings
    return list(filter(None, (run.info.error, *warnings)))


def quantum_safety(security: Security) -> str:
    """Say what of a setup resists a quantum computer; empty if nothing does."""
    if security.quantum_safe_key_exchange and security.quantum_safe_authentication:
        return "quantum-safe"
    if security.quantum_safe_key_exchange:
        return "quantum-safe key exchange"
    return "quantum-safe authentication" if security.quantum_safe_authentication else ""


def facts(run: Run) -> list[tuple[str, str]]:
    """Return what is known of how a run was made, each under a heading."""
    info, table = run.info, SettingTable.of([run])
    agreed = (str(info.negotiated.get(name, "")) for name in ("version", "suite", "group"))
    settings = (table.label(name, value) for name, value in table.rows[0].items() if value != "")
    found = {
        "Notes": info.notes,
        "Settings": ", ".join(settings),
        "Negotiated": ", ".join(filter(None, agreed)),
        "Server's chain": str(info.negotiated.get("server_chain", "")),
        "Meter": info.meter.name if info.meter else "",
        "Started": info.started_utc.replace("T", " ").replace("+00:00", " UTC"),
    }
    return [(name, text) for name, text in found.items() if text]


def show_details(parent: QWidget, run: Run, result: RunResult | None) -> None:
    """List a run's warnings, all its figures and its settings."""
    rows = [("Data source", f"{run.info.origin}, {run.info.status}")]
    sizes = footprint(result) if result else None
    if result and sizes:
        rows.insert(0, (TITLE, run_verdict(result, sizes)))
    mark = " (simulated)" if run.info.origin == "simulated" else ""
    if result is not None:
        if result.estimate:
            rows.append(("Uncertainty", f"{result.uncertainty}. {result.estimate.note}"))
        for name in [name for name in METRICS if name in result.stats]:
            metric = METRICS[name]
            text = result.headline_text(name)
            if name == "charge_c":
                text += f" = {ampere_hours(result.headline(name))}"
            # The energy's range is in the row above.
            if name == "time_s" and result.energy_j and (time_range := result.range_text(name)):
                text += f" (simulated, range {time_range})"
            else:
                text += mark
            if result.first_is_higher(name):
                text += f"; first transaction {metric.format(result.cold(name))}"
            rows.append((metric.title, text))
        if unknown := size_note([result], ["flash_bytes"]):
            rows.append((METRICS["flash_bytes"].title, unknown))
        if result.meter_error:
            rows.append(("Meter error", f"up to {percent(result.meter_error)}{mark}"))
    lines = [(label("Warning", "warning"), label(text)) for text in problems(run, result)]
    lines += [(label("Note", "muted"), label(text)) for text in run.info.board_notes]
    lines += [(label(name, "muted"), label(text)) for name, text in rows + facts(run)]
    note = label(f"{HEADLINES} The first transaction runs with nothing cached.", "muted", wrap=True)
    heading = label(run_label(run), "strong", wrap=True)
    dialog = Dialog(parent, "Details", heading, Listing(lines, 640), note)
    if result and sizes:
        dialog.add_button("Flash and RAM…", partial(show_footprint, parent, result, sizes))
    dialog.add_button("Close", primary=True)
    dialog.open()
