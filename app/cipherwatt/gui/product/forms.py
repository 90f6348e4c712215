"""The forms that edit a product: its name, targets, battery, events and failed joins."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from PySide6.QtWidgets import QLineEdit, QWidget

from cipherwatt.analysis.battery.day import Event
from cipherwatt.analysis.battery.supply import battery_settings
from cipherwatt.analysis.product.description import FAILED_JOINS, TARGETS, Product
from cipherwatt.bench.plans.plan import PLAN_KEYS
from cipherwatt.gui.form import Form, plain
from cipherwatt.gui.product.draft import Draft
from cipherwatt.gui.product.events import ask_event
from cipherwatt.gui.widgets import button, clear, column, frame, icon_button, label, row
from cipherwatt.gui.worker import Worker
from cipherwatt.model.settings import Setting, Values
from cipherwatt.model.units import duration, si

_NAMING = [key for key in PLAN_KEYS if key.name in ("title", "description")]


class TableForm(Form):
    """Edits one table of the product, and follows what other forms do to it."""

    def __init__(
        self,
        draft: Draft,
        table: str,
        settings: Sequence[Setting] | Callable[[Values], Iterable[Setting]],
    ) -> None:
        super().__init__(plain(settings), getattr(draft.product, table))
        self._draft, self._table = draft, table
        self.changed.connect(self._give)
        draft.changed.connect(self._take)

    @property
    def _kept(self) -> Values:
        kept: Values = getattr(self._draft.product, self._table)
        return kept

    def _give(self) -> None:
        edits = {n: self.values[n] for n, x in self.public.items() if self._kept.get(n) != x}
        if not edits:
            return
        if self._table == "battery":
            table = self._draft.product.overlaid(edits, {}).battery
        else:
            table = {**self._kept, **edits}
        blank = {own.name: own.default for own in self.settings if own.placeholder}
        self._draft.edit(**{self._table: {n: x for n, x in table.items() if blank.get(n) != x}})

    def _take(self) -> None:
        if self.chosen != self._kept:
            self.load(self._kept)


class ProductForm(QWidget):
    """All of a product but its setups, which are in the setup panel."""

    def __init__(self, draft: Draft, worker: Worker) -> None:
        super().__init__()
        self._draft, self._ask = draft, worker.guarded(partial(ask_event, self, draft))
        self.targets = TableForm(draft, "targets", TARGETS)
        self.battery = TableForm(draft, "battery", battery_settings)
        self.failed_joins = TableForm(draft, "failed_joins", FAILED_JOINS)
        self.naming = Form(plain(_NAMING))
        self.forms = self.targets, self.battery, self.failed_joins, self.naming
        self._events = column(spacing=4)
        self._shown: tuple[Event, ...] = ()
        stated = "An event whose current and duration you know, such as a sensor reading."
        run = "An event that is run with changed settings, such as a firmware update."
        self.add_stated = button("Add current…", partial(self._ask, None, False), help=stated)
        self.add_run = button("Add transfer…", partial(self._ask, None, True), help=run)
        parts = (
            label("TARGETS", "section"), self.targets,
            label("BATTERY", "section"), self.battery,
            label("OTHER EVENTS", "section"), self._events, row(self.add_stated, self.add_run),
            label("WI-FI", "section"), self.failed_joins,
            label("PLAN", "section"), self.naming,
        )  # fmt: skip
        self.setLayout(column(*parts, spacing=5))
        self._follow()
        draft.changed.connect(self._follow)
        self.naming.changed.connect(self._rename)

    def _rename(self) -> None:
        self._draft.rename(*(str(self.naming.values[key.name]) for key in _NAMING))

    def _follow(self) -> None:
        names = {key.name: getattr(self._draft.base, key.name) for key in _NAMING}
        if names != self.naming.values:
            self.naming.load(names)
            for line in self.naming.findChildren(QLineEdit):
                line.setCursorPosition(0)  # Show the start of a long text.
        if (events := self._draft.product.events) != self._shown:
            self._shown = events
            clear(self._events)
            for event in events:
                self._events.addWidget(self._line(event))

    def _line(self, event: Event) -> QWidget:
        cost = f"{si(event.current_a, 'A')} for {si(event.duration_s, 's')}"
        about = f"{'Run' if event.settings else cost}, every {duration(event.period_s)}"
        texts = column(label(event.name, wrap=True), label(about, "muted", wrap=True), spacing=0)
        edit = button("Edit…", partial(self._ask, event, bool(event.settings)))
        edit.setAccessibleName(f"Edit {event.name}")
        remove = icon_button("close", f"Remove {event.name}", partial(self._remove, event))
        return frame(row(texts, edit, remove, spacing=2, grow=[texts]))

    def _remove(self, event: Event) -> None:
        others = tuple(other for other in self._draft.product.events if other != event)
        self._draft.edit(events=Product(others).content().get("events", []))
