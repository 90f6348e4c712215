"""A form for declared settings, which may change as values are chosen."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLabel, QWidget

from cipherwatt.gui.fields import Field, PartsChooser, form_grid
from cipherwatt.gui.widgets import ToolButton, label, set_role, tip
from cipherwatt.model.errors import InputError
from cipherwatt.model.settings import Setting, Trait, Value, Values

Declare = Callable[[Values], tuple[Sequence[Setting], Values]]
"""From the user's choices to the settings that apply, with a working value for each."""

_LABEL_WIDTHS = (96, 148)
"""Controls begin on one of two lines, which all forms share."""
_GAP = 6


def plain(settings: Sequence[Setting] | Callable[[Values], Iterable[Setting]]) -> Declare:
    """Return the `Declare` of settings where an invalid choice falls back to the default.

    Settings that depend on each other are given as a function of the choices.
    """

    def declare(chosen: Values) -> tuple[Sequence[Setting], Values]:
        declared, values = list(settings(chosen) if callable(settings) else settings), {}
        for setting in declared:
            try:
                values[setting.name] = setting.parse(chosen.get(setting.name, setting.default))
            except InputError:
                values[setting.name] = setting.default
        return declared, values

    return declare


class Form(QWidget):
    """Only what the user chose is kept, so that defaults keep following other choices."""

    changed = Signal()

    def __init__(
        self, declare: Declare, chosen: Values | None = None, sweepable: bool = False
    ) -> None:
        super().__init__()
        self.chosen: dict[str, Value] = dict(chosen or {})
        self.several: dict[str, list[Value]] = {}
        self.values: Values = {}
        self.settings: Sequence[Setting] = ()
        self.fields: dict[str, Field] = {}
        self.parts: dict[str, PartsChooser] = {}
        self.error: InputError | None = None
        """Why the last entry was rejected."""
        self._untouched: Values = {}
        """The values before the last choice, without the one that it set."""
        self._declare, self._sweepable = declare, sweepable
        self._labels: dict[str, QLabel] = {}
        self._grid = form_grid(self, _LABEL_WIDTHS[0] + _GAP)
        self._grid.setColumnMinimumWidth(1, _LABEL_WIDTHS[1] - _LABEL_WIDTHS[0])
        self._grid.setColumnStretch(2, 1)
        self._problem = label(role="problem", wrap=True)
        self.fold = ToolButton("next", "More options")
        self.fold.setProperty("role", "fold")
        self.fold.setCheckable(True)
        self.fold.toggled.connect(self._arrange)
        self.refresh()

    @property
    def public(self) -> dict[str, Value]:
        """The choices that may be remembered: those that apply now, and are not secret."""
        return {
            setting.name: self.chosen[setting.name]
            for setting in self.settings
            if setting.name in self.chosen
            if not setting.secret and Trait.ONE_DEVICE not in setting.traits
        }

    @property
    def stated(self) -> dict[str, Value]:
        """The values in effect that the user chose, without the defaults."""
        return {
            name: value for name, value in self.values.items() if self.chosen.get(name) == value
        }

    @property
    def followed(self) -> list[Setting]:
        """The other settings whose values the last choice has changed."""
        return [
            setting
            for setting in self.settings
            if setting.name in self._untouched and setting.name not in self.several
            if self.values[setting.name] != self._untouched[setting.name]
        ]

    def choose(self, **values: Value) -> None:
        """Take values as if the user had entered them."""
        self._untouched = {name: old for name, old in self.values.items() if name not in values}
        self.chosen |= values
        self.several = {name: ticked for name, ticked in self.several.items() if name not in values}
        self.refresh()

    def load(self, values: Mapping[str, Value]) -> None:
        """Replace all choices."""
        self.chosen, self.several, self._untouched = dict(values), {}, {}
        self.refresh()

    def forget_device(self) -> None:
        """Drop the choices that held for one device only. `refresh` shows that."""
        for setting in self.settings:
            if Trait.ONE_DEVICE in setting.traits:
                self.chosen.pop(setting.name, None)

    def reveal(self, name: str) -> None:
        """Unfold a setting's field, and give it the focus."""
        if field := self.fields.get(name):
            self.fold.setChecked(self.fold.isChecked() or field.setting.advanced)
            field.setFocus()

    def sweep(self, name: str, values: Sequence[Value]) -> None:
        """Take several values of one setting."""
        if len(values) > 1:
            self.several[name], self._untouched = list(values), {}
            self.refresh()
        elif values:
            self.choose(**{name: values[0]})

    def finish_entry(self) -> None:
        """Take what is still being typed."""
        for field in list(self.fields.values()):
            field.finish_entry()

    def refresh(self) -> None:
        """Ask again which settings apply."""
        self.error = None
        self.settings, self.values = self._declare(self.chosen)
        self.several = {
            name: ticked for name, ticked in self.several.items() if name in self.values
        }
        kinds = {setting.name: _kind(setting) for setting in self.settings}
        for name, field in list(self.fields.items()):
            if kinds.get(name) == _kind(field.setting):
                continue
            gone = (self.fields.pop(name), self._labels.pop(name), self.parts.pop(name, None))
            for widget in filter(None, gone):
                self._grid.removeWidget(widget)
                widget.hide()
                widget.deleteLater()
        for setting in self.settings:
            field = self.fields.get(setting.name) or self._add(setting)
            field.show_value(setting, self.values[setting.name], self.several.get(setting.name, ()))
            if chooser := self.parts.get(setting.name):
                chooser.show_value(setting, self.values[setting.name])
        self._arrange()
        self.changed.emit()

    def _add(self, setting: Setting) -> Field:
        name = setting.name
        field = self.fields[name] = Field(setting, self._sweepable)
        field.edited.connect(lambda value: self._edited(name, value))
        field.swept.connect(lambda values: self.sweep(name, values))
        self._labels[name] = label(setting.caption, "muted")
        self._labels[name].setContentsMargins(0, 0, _GAP, 0)
        self._labels[name].setToolTip(tip(setting.help))
        if any(choice.parts for choice in setting.choices):
            chooser = self.parts[name] = PartsChooser(_LABEL_WIDTHS[0] + _GAP, field.spare_px)
            chooser.chosen.connect(field.edited)
        return field

    def _edited(self, name: str, given: Value) -> None:
        if (field := self.fields.get(name)) is None:
            return
        try:
            self.choose(**{name: field.parse(given)})
        except InputError as error:
            self.error = error
            set_role(field.control, "invalid")
            self._arrange()
            self.changed.emit()

    def _arrange(self) -> None:
        grid = self._grid
        while grid.takeAt(0):
            pass
        folded = [setting for setting in self.settings if setting.advanced]
        basic = [setting for setting in self.settings if not setting.advanced]
        advance = self.fontMetrics().horizontalAdvance
        long = [setting for setting in basic if advance(setting.caption) > _LABEL_WIDTHS[0]]
        if long and not self._sweepable:  # Controls line up, unless sweep buttons need the room.
            long = basic
        rows = itertools.count(step=2)
        chain: list[QWidget] = []
        for setting in basic:
            chain += self._place(setting, next(rows), setting in long)
        grid.addWidget(self.fold, next(rows), 0, 1, 3)
        chain.append(self.fold)
        for setting in folded:
            chain += self._place(setting, next(rows), True)
        for pair in itertools.pairwise(chain):
            self.setTabOrder(*pair)
        self._show_foot(folded, next(rows))

    def _place(self, setting: Setting, line: int, is_long: bool) -> list[QWidget]:
        """Put a setting's widgets on one or two lines, and return those that take the focus."""
        grid, name = self._grid, setting.name
        caption, field, chooser = self._labels[name], self.fields[name], self.parts.get(name)
        if chooser or _has_long_choices(setting):
            grid.addWidget(caption, line, 0, 1, 3)
            grid.addWidget(field, line + 1, 0, 1, 3)
        else:
            label_columns = 2 if is_long else 1
            grid.addWidget(caption, line, 0, 1, label_columns)
            grid.addWidget(field, line, label_columns, 1, 3 - label_columns)
        is_shown = self.fold.isChecked() or not setting.advanced
        field.setVisible(is_shown)
        # The parts take the label's place, except in a sweep, whose values differ in their parts.
        caption.setVisible(is_shown and (chooser is None or name in self.several))
        if chooser is None:
            return [field]
        grid.addWidget(chooser, line, 0, 1, 3)
        chooser.setVisible(is_shown and name not in self.several)
        return [*chooser.boxes.values(), field]

    def _show_foot(self, folded: Sequence[Setting], line: int) -> None:
        changed = sum(
            self.values[setting.name] != setting.default or setting.name in self.several
            for setting in folded
        )
        self.fold.setVisible(bool(folded))
        self.fold.setText(f"More options ({changed} changed)" if changed else "More options")
        self.fold.set_glyph("down" if self.fold.isChecked() else "next")
        self._grid.addWidget(self._problem, line, 0, 1, 3)
        self._problem.setText(str(self.error or ""))
        self._problem.setVisible(self.error is not None)


def _has_long_choices(setting: Setting) -> bool:
    """Such a list gets a line of its own, below its label."""
    labels = (choice.label for choice in setting.choices)
    return not setting.advanced and any(len(text) > 27 and " " not in text for text in labels)


def _kind(setting: Setting) -> tuple[object, ...]:
    has_parts = any(choice.parts for choice in setting.choices)
    return type(setting.default), bool(setting.choices), has_parts, setting.picker, setting.caption
