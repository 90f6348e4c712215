"""Wiring, the doctor's findings, and choosing a plan."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QByteArray
from PySide6.QtSvgWidgets import QSvgWidget
from PySide6.QtWidgets import QGridLayout, QWidget

from cipherwatt.bench.catalog import Catalog
from cipherwatt.bench.doctor import Checkup
from cipherwatt.bench.plan import Plan, bundled_plans, load_plan
from cipherwatt.bench.runner import COUNT
from cipherwatt.bench.sweep import rough_duration_s
from cipherwatt.gui.dialogs.basic import Dialog, ask_file, ask_values
from cipherwatt.gui.form import Form, plain
from cipherwatt.gui.widgets import label, scrolled
from cipherwatt.model.errors import InputError
from cipherwatt.model.settings import Choice, Setting, Values
from cipherwatt.model.units import duration
from cipherwatt.report import wiring

_SIGNS = {"ok": "✓", "warning": "!", "problem": "✗"}


def show_wiring(parent: QWidget, catalog: Catalog, board: str, meter: str) -> None:
    """Show the picture for a choice of board, sensor and bridge."""
    wired = [each for each in catalog.profiles.values() if "wiring" in each.tables]
    bridges = [Choice(p.name, p.title) for p in wired if "power" in p.tables["wiring"]]
    boards = [Choice(p.name, p.title) for p in wired if "power" not in p.tables["wiring"]]
    settings = (
        Setting("board", "Board", "esp32c3", choices=tuple(boards)),
        Setting("sensor", "Sensor", wiring.SENSORS[0], choices=tuple(map(Choice, wiring.SENSORS))),
        Setting("bridge", "Bridge", "bridge-uno", choices=tuple(bridges)),
    )
    form = Form(plain(lambda _: settings), {"board": board, "sensor": meter})
    view, notes = QSvgWidget(), label(wrap=True)
    view.setFixedSize(722, 380)

    def draw() -> None:
        own, bridge = (catalog.profile(str(form.values[name])) for name in ("board", "bridge"))
        view.load(QByteArray(wiring.picture(own, str(form.values["sensor"]), bridge).encode()))
        notes.setText(" ".join(wiring.advice(str(form.values["sensor"]), bridge)))

    notes.setMinimumHeight(72)
    form.changed.connect(draw)
    draw()
    dialog = Dialog(parent, "Wiring", form, view, notes)
    dialog.add_button("Close")
    dialog.open()


def show_checkup(parent: QWidget, checkup: Checkup, save: Callable[[Path], object] | None) -> None:
    """List the findings with their cures, and the chip's security state."""
    grid = QGridLayout()
    grid.setColumnStretch(2, 1)
    grid.setHorizontalSpacing(12)
    rows: list[tuple[str, str, str, str]] = [
        (_SIGNS[f.level], f.level, f.check, f"{f.text} {f.cure}") for f in checkup.findings
    ]
    rows += [("", "", name, str(state)) for name, state in checkup.security.items()]
    for index, (sign, level, check, text) in enumerate(rows):
        for place, made in enumerate(
            (label(sign, level), label(check, "strong"), label(text, wrap=True))
        ):
            grid.addWidget(made, index, place)
    grid.setRowStretch(len(rows), 1)
    verdict = "All is well." if checkup.healthy else "Something needs mending."
    verdict = verdict if checkup.findings else "Read from the chip. Nothing is ever burnt."
    area = scrolled(grid)
    area.setMinimumHeight(min(40 + 34 * len(rows), 440))
    dialog = Dialog(
        parent,
        "Doctor" if checkup.findings else "Security state",
        label(verdict, "title"),
        area,
        width=660,
    )
    if save is not None:
        dialog.add_button(
            "Save self-test report…",
            lambda: ask_file(parent, "Self-test report", "JSON (*.json)", save, "self-test.json"),
        )
    dialog.add_button("Close")
    dialog.open()


def choose_plan(
    parent: QWidget, catalog: Catalog, board: str, run: Callable[[Plan], object]
) -> None:
    """Let the user pick a bundled plan or a file, and say what it would do."""
    plans = {name: load_plan(path) for name, path in bundled_plans().items()}
    choices = tuple(Choice(name, plan.title, plan.description) for name, plan in plans.items())
    settings = (
        Setting("plan", "Bundled plan", "tls-today", choices=choices),
        Setting("file", "Or a plan file", "", picker="file"),
        replace(COUNT, default=0, minimum=0, help="Transactions per setup. 0 keeps the plan's."),
        Setting(
            "own_board",
            f"On {catalog.profile(board).title}",
            False,
            "In place of the plan's board.",
        ),
    )
    outlook = label(role="muted", wrap=True)
    outlook.setMinimumHeight(56)

    def chosen(values: Values) -> Plan:
        plan = load_plan(str(values["file"])) if values["file"] else plans[str(values["plan"])]
        plan = plan.with_settings({"board": board}) if values["own_board"] else plan
        return replace(plan, count=int(values["count"]) or plan.count)

    def describe() -> None:
        try:
            plan = chosen(form.values)
            found = plan.expand(catalog)
            rough = duration(rough_duration_s(plan, len(found.setups)))
            outlook.setText(
                f"{plan.description}\n"
                f"{len(found.setups)} setups, {plan.count} transactions each: roughly {rough}."
            )
        except InputError as error:
            outlook.setText(str(error))

    form = ask_values(
        parent, "Run a plan", settings, lambda values: run(chosen(values)), above=[outlook]
    )
    form.changed.connect(describe)
    describe()
