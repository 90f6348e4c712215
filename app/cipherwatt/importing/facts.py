"""The settings of an import: what the user specified, what the file says, and what is missing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from cipherwatt.model.errors import InputError, MissingFact
from cipherwatt.model.serial_text import TEXT_SETTINGS
from cipherwatt.model.settings import Choice, Setting, Value, Values, parse_all
from cipherwatt.model.units import TIME_UNITS, si

_FROM_FILE = Choice("", "From the file")


def _units(*names: str) -> tuple[Choice, ...]:
    known = (Choice(name, aliases=(name.replace("u", "µ"),)) for name in names)
    return (_FROM_FILE, *known)


_TEXT = {setting.name: setting for setting in TEXT_SETTINGS}
_BY_NAME_OR_NUMBER = "The column's name, or its number counted from 1."
SETTINGS = (
    Setting("column", "Current column", "", _BY_NAME_OR_NUMBER),
    Setting(
        "current_unit", "Unit of readings", "",
        "The unit of the current column, which may also hold a shunt voltage or power.",
        _units("A", "mA", "uA", "nA", "V", "mV", "uV", "W", "mW", "uW"),
    ),
    replace(
        _TEXT["shunt_ohm"],
        help="Needed if the readings are a shunt voltage. Readings without a unit are then volts.",
    ),
    _TEXT["count_mv"],
    Setting("time_column", "Time column", "", _BY_NAME_OR_NUMBER),
    Setting("time_unit", "Time unit", "", "The unit of the time column.", _units(*TIME_UNITS)),
    Setting(
        "rate_hz", "Sample rate", 0.0, "Replaces the log's own times or sample rate.",
        minimum=0, maximum=1e9, unit="S/s",
    ),
    replace(_TEXT["voltage_v"], help="Replaces the log's voltage. The energy needs one of them."),
    Setting("voltage_column", "Voltage column", "", "The column that holds the supply voltage."),
    Setting("voltage_unit", "Voltage unit", "", "The voltage column's unit.", _units("V", "mV")),
    Setting(
        "decimal", "Decimal mark", "", "Needed if a number such as 1,234 can be read both ways.",
        (_FROM_FILE, Choice("point"), Choice("comma")),
    ),
    Setting(
        "long_steps", "Long time steps", "", "What a long time without a row means.",
        (_FROM_FILE, Choice("gap", "Missing data"), Choice("hold", "No change")),
    ),
    Setting("marker_column", "Marker column", "", "A column that is high during each transaction."),
    Setting(
        "min_gap_s", "Minimum gap", 0.0,
        "Bursts closer than this count as one transaction. 0 chooses the gap automatically.",
        minimum=0, maximum=1e6, unit="s",
    ),
)  # fmt: skip

Source = Literal["user", "file", "shunt"]
_LABELS = {"format": "Format"} | {setting.name: setting.label for setting in SETTINGS}
_LABELS |= {"digital_inputs": "Digital inputs"}
_SYMBOLS = {setting.name: setting.unit for setting in SETTINGS if setting.unit}
_SOURCES = {"user": "from you", "file": "from the file", "shunt": "assumed for a shunt voltage"}


class LogError(InputError):
    """The content of a log cannot be imported."""

    code = "invalid-log"


@dataclass(frozen=True)
class Question:
    """A request to specify any one of `settings`, or with `is_refusal` to remove one."""

    why: str
    settings: tuple[str, ...]
    is_refusal: bool = False

    def fix(self, spell: Callable[[str], str] = str) -> str:
        """`spell` turns a setting's name into its flag or label."""
        verb = "Remove" if self.is_refusal else "Specify"
        return f"{verb} {' or '.join(map(spell, self.settings))}."

    def text(self, spell: Callable[[str], str] = str) -> str:
        """Return the cause and the fix."""
        return f"{self.why} {self.fix(spell)}"


class MissingFacts(MissingFact):
    """All the questions that block an import. `setting` and `why` are those of the first."""

    def __init__(
        self, questions: Sequence[Question], file_name: str = "", spell: Callable[[str], str] = str
    ) -> None:
        super().__init__(questions[0].settings[0], questions[0].why)
        self.questions, self.file_name = tuple(questions), file_name
        causes = " ".join(question.why for question in questions)
        self.cause = f"{file_name}: {causes}" if file_name else causes
        self.fix = " ".join(question.fix(spell) for question in questions)


class Facts:
    """The record of one import.

    A stated value counts as used only once it is in `understood`, which the user gets to see.
    `finish` refuses every other, so that no reader can ignore one.
    """

    def __init__(self, given: Mapping[str, object]) -> None:
        values = parse_all(SETTINGS, given, "An import")
        self._given = {name: value for name, value in values.items() if value}
        self.understood: dict[str, tuple[Value, Source]] = {}
        self.questions: list[Question] = []
        self.warnings: list[str] = []
        self.problem = ""
        """Why the log's start cannot be read as it is understood."""

    def stated(self, name: str) -> Value:
        """Return what the user stated, or "". This does not mark it as used."""
        return self._given.get(name, "")

    def use(self, name: str, from_file: Value = "") -> Value:
        """Return the user's value, or else the file's, and record it."""
        if value := self.stated(name) or from_file:
            self.note(name, value)
        return value

    def note(self, name: str, value: Value, source: Source | None = None) -> None:
        """Record a value in the form in which it was understood."""
        self.understood[name] = (value, source or ("user" if self.stated(name) else "file"))

    def ask(self, why: str, *settings: str) -> None:
        """Add a question, unless there is one for that setting already."""
        if not self.is_asked(settings[0]):
            self.questions.append(Question(why, settings))

    def is_asked(self, name: str) -> bool:
        """Whether a setting is the subject of a question."""
        return any(question.settings[0] == name for question in self.questions)

    def refuse(self, name: str, why: str) -> None:
        """Say why a setting cannot be used, if the user stated it."""
        if self.stated(name) and not self.is_asked(name):
            self.understood.pop(name, None)
            self.questions.append(Question(why, (name,), is_refusal=True))

    def finish(self) -> None:
        """Raise `MissingFacts`, unless all is known and all that the user stated was used."""
        if not self.questions:
            for name in self._given:
                if name not in self.understood:
                    self.refuse(name, f"'{_LABELS[name]}' does not apply to this kind of file.")
        if self.questions:
            raise MissingFacts(self.questions)

    def provenance(self) -> dict[str, Value]:
        """Return what was understood, in the form in which a run stores it."""
        stored: dict[str, Value] = {}
        for name, (value, source) in self.understood.items():
            stored |= {f"import_{name}": value, f"import_{name}_from": source}
        return stored


def understood_in(provenance: Values) -> dict[str, dict[str, Value]]:
    """Return, by setting, the `value` that an import used and where it came `from`."""
    return {
        name: {"value": provenance[f"import_{name}"], "from": provenance[f"import_{name}_from"]}
        for name in _LABELS
        if f"import_{name}_from" in provenance
    }


def understood_rows(provenance: Values) -> list[tuple[str, str, str]]:
    """Return the same for a person to read: a label, a value and its source in each row."""
    understood, rows = understood_in(provenance), []
    for name, label in _LABELS.items():
        if name in understood:
            value, source = understood[name]["value"], _SOURCES[str(understood[name]["from"])]
            rows.append((label, _shown(name, value), source))
        elif name == "voltage_v" and "voltage_unit" not in understood:
            rows.append((label, "not known", "so the energy is unknown"))
    return rows


def _shown(name: str, value: Value) -> str:
    if name not in _SYMBOLS:
        return str(value)
    if 1e-3 <= float(value) < 1:
        return f"{value:.4g} {_SYMBOLS[name]}"
    number, unit = si(float(value), _SYMBOLS[name], 4).split()
    return f"{float(number):g} {unit}"
