"""The product that the window is editing, and the session's sweep that answers for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from cipherwatt.analysis.battery.supply import battery_settings
from cipherwatt.analysis.labels import listed
from cipherwatt.analysis.product.description import Product, stored_product
from cipherwatt.bench.discovery.catalog import Catalog
from cipherwatt.bench.plans.overrides import Axes
from cipherwatt.bench.plans.plan import Plan
from cipherwatt.gui.document import Document
from cipherwatt.gui.form import plain
from cipherwatt.gui.memory import Memory
from cipherwatt.gui.setup_panel import SetupPanel
from cipherwatt.model.errors import InputError
from cipherwatt.model.settings import Values
from cipherwatt.model.setup import Setup

_AMOUNTS = {n: getattr(Plan(), n) for n in ("count", "warmup", "gap_s", "precision_percent")}
"""The keys of a plan that the setup panel has fields for, with their defaults."""
_UNFINISHED = "The sweep is unfinished, so runs are missing. Choose Bench > Resume the sweep."


class Draft(QObject):
    """`base` is the plan as it was opened, with the edits to its product.

    The setup panel holds its settings, unless the panel cannot show them.
    """

    changed = Signal()
    found = Signal()
    """The session has another sweep with a product."""

    def __init__(
        self, catalog: Catalog, document: Document, panel: SetupPanel, memory: Memory
    ) -> None:
        super().__init__(document)
        self.catalog, self.panel = catalog, panel
        self._document, self._memory = document, memory
        remembered = _without_period(memory.values("battery"))
        _, valid = plain(battery_settings)(remembered)
        self.base = Plan(product=Product(battery={n: valid[n] for n in valid if n in remembered}))
        self.uses_panel = True
        self._saved = self.base
        """The plan as it was last opened, saved or run."""
        self.sweep_id = ""
        """The sweep that answers; empty if this product has not been run in this session."""
        self.is_finished = False
        self.problem = ""
        """Why the session's product cannot be read."""
        self._latest_id = ""
        self._ran = self._sent = Plan()
        self._loaded: Axes | None = None
        self._is_loading, self._period = False, self._panel_period()
        panel.setup_form.changed.connect(self._follow_period)
        for signal in (document.closed, document.changed):
            signal.connect(self.follow)

    @property
    def product(self) -> Product:
        """The product as it is edited."""
        return self.base.product

    @property
    def applied(self) -> Product:
        """What every page assumes. Until the product has been run, only its battery applies."""
        return self.product if self.sweep_id else Product(battery=self.product.battery)

    @property
    def reported(self) -> Product:
        """What a saved page assumes. It must say if runs are missing."""
        return replace(self.applied, is_unfinished=bool(self.sweep_id) and not self.is_finished)

    @property
    def has_unsaved_edits(self) -> bool:
        """Whether leaving would lose something. A battery alone is remembered anyway."""
        is_product = self.sweep_id or self.base.title or replace(self.product, battery={})
        return _entries(self.base) != _entries(self._saved) and bool(is_product)

    def mark_saved(self) -> None:
        """Note that a plan file or the session now holds the edits."""
        self._saved = self.base

    def discard(self) -> None:
        """Undo the edits."""
        self.base = replace(self.base, **_entries(self._saved))
        self._remember_battery()
        self.changed.emit()

    def rename(self, title: str, description: str) -> None:
        """Replace the plan's texts."""
        self.base = replace(self.base, title=title, description=description)

    def remember(self) -> None:
        """Keep the panel's choices for the next start, and whether they were the plan's."""
        self.panel.remember()
        is_plans = self.sweep_id and _tables(self.plan()) == _tables(self._ran)
        self._memory.keep(panel_shows_plan=bool(is_plans))

    def recall(self) -> None:
        """After the last session has reopened, put back a setup that the user had chosen since."""
        if self.sweep_id and not self._memory.get("panel_shows_plan", True):
            with self._loading():
                self.panel.recall()

    def edit(self, **tables: Any) -> None:
        """Replace some tables of the product, or raise the reason why they are invalid."""
        product = Product.of(self.product.content() | tables)
        self.base = replace(self.base, product=product)
        if "battery" in tables:
            self._remember_battery()
        self.changed.emit()

    def open(self, plan: Plan) -> None:
        """Take over a plan. The answer stays only if the plan has the setups that were run."""
        self._setups(plan)  # This raises the reason why it cannot run.
        self._load(plan)
        self.sweep_id = self._latest_id if self._have_same_setups(plan, self._ran) else ""
        self.changed.emit()

    def use_panel(self) -> None:
        """Give up the plan's own setups for those of the setup panel."""
        self.base = replace(self.base, setups=(), overrides=())
        self.uses_panel, self._loaded = True, None
        self.changed.emit()

    def plan(self) -> Plan:
        """Return the whole plan. It has a count only if the user or the opened plan gave one."""
        stated = self.panel.amount_form.stated
        amounts: dict[str, Any] = {n: stated.get(n, usual) for n, usual in _AMOUNTS.items()}
        amounts["count"] = amounts["count"] or None
        plan = replace(self.base, **amounts)
        if self.uses_panel and (settings := self._panel_settings()) != self._loaded:
            plan = replace(plan, settings=settings, path="")
        return plan

    def plan_to_run(self) -> Plan:
        """Return the plan, with at least a cell, so that its sweep is that of a product."""
        if not self.product:
            self.edit(battery={"cell": plain(battery_settings)({})[1]["cell"]})
        self._sent = self.plan()
        return self._sent

    def choices(self) -> list[Values]:
        """Return what the plan states for each of its setups."""
        return list(replace(self.plan(), product=Product()).expand(self.catalog).chosen.values())

    def find_lacking(self, asker: QObject, done: Callable[[str], object]) -> None:
        """Pass on why the answer is not that of the product as it now is; nothing if it is."""
        ran, plan = self._ran, self.plan()
        known = {event.name: event.settings for event in ran.product.events}
        events = (event for event in self.product.events if event.settings)
        changes = [f"the event '{e.name}'" for e in events if known.get(e.name) != e.settings]
        is_run, is_finished = bool(self.sweep_id), self.is_finished

        def work() -> str:
            if not is_run:
                return ""
            setups = [] if self._have_same_setups(plan, ran) else ["the setups"]
            if names := listed([*setups, *changes]):
                return f"Your change to {names} needs a new run. Press Run the product."
            return "" if is_finished else _UNFINISHED

        self.panel.planning.request(asker, work, done)

    def follow(self) -> None:
        """Notice the session's latest sweep with a product, and take over its plan."""
        session = self._document.session
        sweeps = {str(sweep.get("id")): sweep for sweep in (session.sweeps if session else ())}
        try:
            sweep_id, _ = stored_product(sweeps.values())
            self.is_finished = bool(sweep_id and sweeps[sweep_id].get("finished"))
            is_new = sweep_id not in ("", self._latest_id)
            ran = Plan.from_stored(sweeps[sweep_id]["plan"]) if is_new else Plan()
            self.problem = ""
        except InputError as error:
            self.problem, sweep_id, ran = f"The session's plan cannot be read. {error}", "", Plan()
        if sweep_id == self._latest_id:
            return
        self._ran = ran
        self.sweep_id = self._latest_id = sweep_id
        if sweep_id:
            sent, self._sent = self._sent, Plan()
            if (ran.product, _tables(ran)) != (sent.product, _tables(sent)):
                self._load(ran)
            self._saved = ran
        self.changed.emit()
        if sweep_id:
            self.found.emit()

    def _remember_battery(self) -> None:
        """A period that was tried once must not replace that of later runs."""
        self._memory.keep(battery=_without_period(self.product.battery))

    def _panel_period(self) -> object:
        form = self.panel.setup_form
        return form.several.get("period_s") or form.stated.get("period_s")

    def _follow_period(self) -> None:
        """The period that was entered last counts, whether in the panel or with the battery."""
        before, self._period = self._period, self._panel_period()
        is_entered = self._period not in (None, before) and not self._is_loading
        if is_entered and "period_s" in self.product.battery:
            self.edit(battery=_without_period(self.product.battery))

    @contextmanager
    def _loading(self) -> Iterator[None]:
        self._is_loading = True
        try:
            yield
        finally:
            self._is_loading = False

    def _setups(self, plan: Plan) -> set[Setup]:
        return set(replace(plan, product=Product()).expand(self.catalog).setups)

    def _have_same_setups(self, plan: Plan, other: Plan) -> bool:
        """Any thread may ask. Expanding a large plan takes seconds, so equal tables are enough."""
        if (_tables(plan), list(plan.moved_from)) == (_tables(other), list(other.moved_from)):
            return True
        with suppress(InputError):  # A board or plugin may be missing on this computer.
            return self._setups(plan) == self._setups(other)
        return False

    def _panel_settings(self) -> Axes:
        # The board is stated even if it is the default, since a plan needs some setting.
        return {"board": [self.panel.board], **self.panel.plan().settings}

    def _load(self, plan: Plan) -> None:
        self.base, self._saved, self.uses_panel = plan, plan, False
        amounts = {
            n: getattr(plan, n) for n, usual in _AMOUNTS.items() if getattr(plan, n) != usual
        }
        self.panel.amount_form.load(amounts)
        with suppress(InputError), self._loading():
            if plan.moved_from:  # A file has no key for that, so list the adapted setups.
                found = plan.expand(self.catalog).chosen.values()
                own = [{name: [value] for name, value in chosen.items()} for chosen in found]
                plan = replace(plan, settings={}, setups=own, overrides=(), moved_from=(), held=())
                self.base = plan
            self.uses_panel = bool(plan.settings) and self._show_in_panel(plan)

    def _show_in_panel(self, plan: Plan) -> bool:
        """Load a plan's settings. If the panel then gives other setups, put back what it had."""
        form = self.panel.setup_form
        before = form.chosen, form.several
        form.chosen = {name: values[0] for name, values in plan.settings.items()}
        form.several = {name: list(own) for name, own in plan.settings.items() if len(own) > 1}
        form.refresh()
        self._loaded = self._panel_settings()
        if self._have_same_setups(replace(plan, settings=self._loaded), plan):
            return True
        form.chosen, form.several = before
        form.refresh()
        return False


def _entries(plan: Plan) -> dict[str, Any]:
    """Return what the Product page's own form edits."""
    return {name: getattr(plan, name) for name in ("title", "description", "product")}


def _without_period(battery: Values) -> Values:
    return {name: value for name, value in battery.items() if name != "period_s"}


def _tables(plan: Plan) -> tuple[object, ...]:
    return plan.settings, list(plan.setups), list(plan.overrides)
