"""A setting is declared once; the form, the flag and the validation all follow from that."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from urllib.parse import urlsplit

from cipherwatt.model import guard
from cipherwatt.model.errors import InputError, suggestion

Value = bool | int | float | str
Values = Mapping[str, Value]

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_KIND_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


class Trait(StrEnum):
    """How labels, comparisons and forms treat a setting, or one of its choices."""

    IN_NAME = "in name"
    """The value is part of a setup's full name."""
    SUBJECT = "subject"
    """The value says what is computed, so a short name can leave out the workload."""
    NOTABLE = "notable"
    """The value is not the usual one, so even the short name of a single run states it."""
    SELF_EXPLAINING = "self-explaining"
    """The value is clear without the setting's label."""
    LEADING = "leading"
    """Other options follow from it. When several change together, it names the change."""
    ALGORITHM = "algorithm"
    """It decides whether a connection is quantum-safe."""
    RADIO = "radio"
    """It changes what the radio does, so the radio model's error enters a difference."""
    BETWEEN_TRANSACTIONS = "between transactions"
    """It changes what the board does at rest, so runs are compared by the whole period."""
    RANDOM_DELAY = "random delay"
    """When on, it delays transactions at random."""
    PACKET_LOSS = "packet loss"
    """The value is the share of packets that are lost."""
    SELF_PACED = "self-paced"
    """The device, and not CipherWatt, decides when a transaction begins."""
    IMPLIED = "implied"
    """A setup without the setting had this choice, or this setting's own default."""
    FOLLOWS = "follows"
    """The value comes with another choice, such as the SDK, so only that choice names a run."""
    GIVES_DEFAULTS = "gives defaults"
    """It names a file that other settings follow from. `compare` pairs runs whatever its name."""
    SCALES_READINGS = "scales readings"
    """A wrong value scales every figure, so Connect hardware always shows it."""
    LEGIBLE = "legible"
    """A secret that may be read while it is typed."""
    ONE_DEVICE = "one device"
    """It holds for the device on the port now, so it is never remembered or passed on."""


class Reason(str):
    """Why a choice is unavailable. As text, it is the cause followed by the fix."""

    cause: str
    fix: str

    def __new__(cls, cause: str, fix: str = "") -> "Reason":
        reason = super().__new__(cls, f"{cause} {fix}".strip())
        reason.cause, reason.fix = cause, fix
        return reason


@dataclass(frozen=True)
class Choice:
    """One value of a setting. `unavailable` is a `Reason`, or plain text, why it cannot be used.

    `parts` are titles with values, the most general first, by which the window lets users narrow a
    long list. `aliases` are other names that are taken for the value. `own_image` says that the
    board must be flashed again for it, so that a sweep keeps such setups together. `short` is
    how tables and run names write it, if not as the value.
    """

    value: Value
    label: str = ""
    help: str = ""
    unavailable: str = ""
    parts: tuple[tuple[str, str], ...] = ()
    aliases: tuple[str, ...] = ()
    own_image: bool = False
    short: str = ""
    traits: tuple[Trait, ...] = ()

    def error(self) -> InputError:
        """Return the error for choosing it while it is unavailable."""
        why = self.unavailable if isinstance(self.unavailable, Reason) else Reason(self.unavailable)
        return InputError(why.cause, why.fix, code="unavailable-choice")


@dataclass(frozen=True, slots=True)
class Description:
    """What a run stores of a setting's declaration, so that it is shown without its plugin."""

    label: str
    unit: str = ""
    traits: tuple[str, ...] = ()
    short: str = ""
    """How the run's value is written, if not as it is stored."""


@dataclass(frozen=True)
class Setting:
    """Something the user can set. Its type is that of `default`; the name ends in its unit.

    `secret` values are never stored or logged. `advanced` ones start folded away in the window.
    `picker` asks the window for a list of serial ports ("port") or a file dialog ("file",
    "folder"). An `address` is a URL or HOST:PORT. It is stored, so it may hold no login.
    `placeholder` says what an empty or zero default stands for. `check` raises `InputError` for a
    text that cannot be used, such as the name of a file of the wrong kind.
    """

    name: str
    label: str
    default: Value
    help: str = ""
    choices: tuple[Choice, ...] = ()
    minimum: float | None = None
    maximum: float | None = None
    secret: bool = False
    advanced: bool = False
    picker: str = ""
    multiple_of: int = 0
    address: bool = False
    unit: str = ""
    traits: tuple[Trait, ...] = ()
    placeholder: str = ""
    check: Callable[[str], object] | None = field(default=None, compare=False)
    implied: Value | None = None
    """What a setup that was stored without this setting had. It follows from `Trait.IMPLIED`."""

    def __post_init__(self) -> None:
        if self.implied is None:
            values = [choice.value for choice in self.choices if Trait.IMPLIED in choice.traits]
            values += [self.default] if Trait.IMPLIED in self.traits else []
            object.__setattr__(self, "implied", next(iter(values), None))

    @property
    def caption(self) -> str:
        """The label with its unit, for a field that takes a bare number: "Period (s)"."""
        has_own_labels = any(choice.label for choice in self.choices)
        return f"{self.label} ({self.unit})" if self.unit and not has_own_labels else self.label

    def describe(self, value: Value) -> Description:
        """Return what a run stores of this setting when it has this value."""
        choice = next((choice for choice in self.choices if choice.value == value), Choice(value))
        holds = {Trait.IMPLIED: value == self.implied, Trait.FOLLOWS: value == self.default}
        traits = (trait for trait in self.traits if holds.get(trait, True))
        return Description(self.label, self.unit, (*traits, *choice.traits), choice.short)

    def parse(self, given: object) -> Value:
        """Return `given`, typed or as text, as a valid value, or raise `InputError`.

        Free text from `env:VARIABLE` stays a reference. A number or a choice is resolved.
        """
        if self.secret:
            guard.hide(str(given))
            return self._check(given, "that value")
        real = guard.revealed(given)
        source = guard.source_of(real)
        is_free_text = isinstance(self.default, str) and not self.choices
        is_file_content = self.picker == "file" and real is not given
        if isinstance(real, str) and not is_file_content:
            refuse_key_text(self.name, real)
        value = self._check(real, f"the value of {source}" if source else "")
        if self.check and str(value).strip():
            self.check(str(value))
        if source and not is_free_text:
            guard.allow(str(real))
        if is_free_text and real is not given:
            return str(given) if str(value).strip() else ""
        return guard.admitted(value) if is_free_text and isinstance(value, str) else value

    def _check(self, given: object, redacted: str) -> Value:
        """`redacted` replaces the value in an error message."""
        value = self._convert(given, redacted)
        if self.choices:
            return self._choose(value, redacted)
        shown = redacted or value
        if self.address and _has_login(str(value).strip()):
            cause = f"{self.name} is stored in the session."
            raise InputError(cause, "Write it without a user or password.", code="invalid-value")
        low = -math.inf if self.minimum is None else self.minimum
        high = math.inf if self.maximum is None else self.maximum
        if not isinstance(value, str) and not low <= value <= high:
            raise self._invalid(shown, f"Enter a value from {low:.10g} to {high:.10g}.")
        if self.multiple_of and int(value) % self.multiple_of:
            raise self._invalid(shown, f"Enter a multiple of {self.multiple_of}.")
        return value

    def _convert(self, given: object, redacted: str) -> Value:
        kind = type(self.default)
        value = _from_text(given.strip(), kind) if isinstance(given, str) else given
        if kind is str and isinstance(given, str):
            return given
        if kind is str and self.choices and isinstance(value, int | float) and abs(value) < 1e300:
            return str(value)
        if kind is bool and value in (0, 1):
            return bool(value)
        if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300:
            if kind is float:
                return float(value)
            if kind is int and value == int(value):
                return int(value)
        is_huge = isinstance(given, int) and abs(given) >= 1e300
        shown = redacted or ("so large" if is_huge else repr(given))
        raise self._invalid(shown, f"Enter {_KIND_NAMES[kind]}.")

    def _invalid(self, shown: Value, fix: str) -> InputError:
        return InputError(f"{self.name} cannot be {shown}.", fix, code="invalid-value")

    def _choose(self, value: Value, redacted: str) -> Value:
        for choice in self.choices:
            if str(value).strip().lower() in map(str.lower, (str(choice.value), *choice.aliases)):
                guard.allow(str(choice.value))
                if choice.unavailable:
                    raise choice.error()
                return choice.value
        usable = [str(choice.value) for choice in self.choices if not choice.unavailable]
        misspelt = value if isinstance(value, str) and not redacted else ""
        raise self._invalid(redacted or repr(value), suggestion(misspelt, usable))


def value_text(value: Value) -> str:
    """Write a value as a command line or a plan does."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def refuse_key_text(name: str, text: str) -> None:
    """Refuse the content of a key file as a setting's value, without quoting it."""
    if guard.is_key_text(text):
        cause = f"{name} cannot be the text of a key or certificate."
        raise InputError(cause, "Save that as a file, and enter its name.", code="invalid-value")


def refuse_unknown(names: Iterable[str], known: Collection[str], cause: str) -> None:
    """Refuse the first name that is not a known setting's. The name completes `cause`."""
    for name in names:
        if name not in known:
            raise InputError(f"{cause} '{name}'.", suggestion(name, known), code="unknown-setting")


def _has_login(address: str) -> bool:
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        parts.port  # noqa: B018 (a password with a slash in it is taken for a wrong port)
    except ValueError:
        return "@" in address
    return "@" in parts.netloc


def _from_text(text: str, kind: type) -> object:
    if kind is bool and text.lower() in _TRUTH:
        return _TRUTH[text.lower()]
    try:
        return int(text, 16) if text.lower().startswith("0x") else float(text)
    except ValueError:
        return text


def parse_all(
    settings: Iterable[Setting], given: Mapping[str, object], owner: str
) -> dict[str, Value]:
    """Validate `given` and fill in the defaults. `owner` names whose settings these are."""
    known = {setting.name: setting for setting in settings}
    values = {name: known[name].parse(given.get(name, known[name].default)) for name in known}
    refuse_unknown(given, known, f"{owner} has no setting")
    return values
