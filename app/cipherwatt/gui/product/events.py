"""The dialog that adds or changes one event of a product."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtWidgets import QWidget

from cipherwatt.analysis.battery.day import Event
from cipherwatt.analysis.product.description import EVENT_KEYS, Product
from cipherwatt.bench.plans.follow_ups import event_setup
from cipherwatt.gui.dialogs.basic import ask_values
from cipherwatt.gui.form import Form, plain
from cipherwatt.gui.product.draft import Draft
from cipherwatt.gui.widgets import column, label, scrolled
from cipherwatt.model.errors import InputError
from cipherwatt.model.settings import Setting, Value, Values

_OF_EVERY_EVENT = ("name", "period_s")
_UNFOLDED = ("workload", "payload_bytes")
_RUN = "Change what differs from a usual transaction. The event is run once for each setup."


def ask_event(parent: QWidget, draft: Draft, old: Event | None, is_run: bool) -> None:
    """Ask for an event that is run or stated. It takes the place of `old`, if there is one."""
    keys = [key for key in EVENT_KEYS if not is_run or key.name in _OF_EVERY_EVENT]
    form = Form(plain(keys), {key.name: getattr(old, key.name) for key in keys} if old else {})
    choices = draft.choices() if is_run else []
    changes = _changes_form(draft, choices[0], old.settings if old else {}) if is_run else None

    def keep(values: Values) -> None:
        if empty := next((key for key in keys if not str(values[key.name]).strip()), None):
            raise InputError(f"{empty.caption} is empty.", "Enter it.")
        if zero := next((key for key in keys if not values[key.name]), None):
            raise InputError(f"{zero.caption} cannot be 0.", "Enter a value above 0.")
        table: dict[str, object] = dict(values)
        if changes is not None:
            changes.finish_entry()
            if changes.error:
                raise changes.error
            if not changes.public:
                raise InputError("The event changes no setting.", "Change at least one.")
            table["set"] = changes.public
        (event,) = Product.of({"events": [table]}).events
        for chosen in choices:
            event_setup(draft.catalog, chosen, event)
        events = [event if other == old else other for other in draft.product.events]
        draft.edit(events=Product(tuple(events if old else [*events, event])).content()["events"])

    below: list[QWidget] = []
    if changes is not None:
        below = [label(_RUN, "muted", wrap=True), scrolled(column(changes, None))]
        below[1].setMinimumHeight(220)
    title = "Event to run" if is_run else "Stated event"
    ask_values(parent, title, form, "Save" if old else "Add", keep, below=below)


def _changes_form(draft: Draft, usual: Values, changed: Values) -> Form:
    """Return a form that shows a setup, and keeps only what the user changes in it."""

    def declare(chosen: Values) -> tuple[Sequence[Setting], Values]:
        form = draft.catalog.form({**usual, **chosen})
        settings = [
            replace(setting, advanced=setting.name not in (*_UNFOLDED, *changed))
            for setting in form.settings
            if setting.name != "board" or "board" in changed
        ]
        # The form counts as changed what differs from a default.
        same = {name: value for name, value in form.values.items() if name not in chosen}
        return [_defaulting(own, same.get(own.name, own.default)) for own in settings], form.values

    return Form(declare, changed)


def _defaulting(setting: Setting, value: Value) -> Setting:
    return setting if value == setting.default else replace(setting, default=value, placeholder="")
