"""Choosing a plan to run."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from cipherwatt.analysis.statistics import MIN_COUNT
from cipherwatt.bench.discovery.catalog import Catalog
from cipherwatt.bench.plans.pacing import paces, rough_duration_s, size_text
from cipherwatt.bench.plans.plan import Plan, bundled_plans, load_plan
from cipherwatt.bench.running.runner import COUNT
from cipherwatt.gui.dialogs.basic import ask_values
from cipherwatt.gui.form import Form, plain
from cipherwatt.gui.widgets import label
from cipherwatt.model.errors import InputError
from cipherwatt.model.settings import Choice, Setting, Values
from cipherwatt.model.units import duration


def choose_plan(
    parent: QWidget, catalog: Catalog, board: str, run: Callable[[Plan], object]
) -> None:
    """Let the user pick a bundled plan or a file, and say what it would do."""
    plans = {name: load_plan(path) for name, path in bundled_plans().items()}
    choices = tuple(Choice(name, plan.title, plan.description) for name, plan in plans.items())
    boards = (Choice("", "As in the plan"), Choice(board, catalog.profile(board).title))
    settings = (
        Setting("plan", "Built-in plan", "tls-today", choices=choices),
        Setting("file", "Or a plan file", "", picker="file", placeholder="None"),
        Setting("board", "Board", "", "The plan's board, or the one in the setup panel.", boards),
        replace(COUNT, default=0, minimum=0, help="For each setup.", placeholder="As in the plan"),
    )
    form = Form(plain(settings))
    preview = label(role="muted", wrap=True)
    preview.setAlignment(Qt.AlignmentFlag.AlignTop)
    preview.setMinimumHeight(4 * preview.fontMetrics().lineSpacing())

    def chosen(values: Values) -> Plan:
        plan = load_plan(str(values["file"])) if values["file"] else plans[str(values["plan"])]
        plan = plan.with_settings({"board": board}) if values["board"] else plan
        return replace(plan, count=int(values["count"]) or plan.count)

    def describe() -> None:
        preview.setHidden(False)
        form.fields["plan"].setEnabled(not form.values["file"])
        try:
            plan = chosen(form.values)
            found = plan.expand(catalog)
        except InputError as error:
            preview.setText(str(error))
            return
        size = f"{size_text(plan, found.setups, catalog)}."
        size += f" Takes about {duration(rough_duration_s(plan, found.setups, catalog))}."
        if not all(pace.gives_verdict for pace in paces(plan, found.setups, catalog)):
            size += f" A reliable comparison needs at least {MIN_COUNT} transactions."
        lines = (plan.description, size, *found.changes)
        preview.setText("\n".join(lines).strip())

    def begin(values: Values) -> None:
        preview.hide()  # A refusal takes its place.
        run(chosen(values))

    form.changed.connect(describe)
    ask_values(parent, "Run a plan", form, "Run", begin, below=[preview])
    describe()
