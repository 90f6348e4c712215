"""What a plan says of a product: its events, failed joins, battery and targets."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from cipherwatt.analysis.battery.day import Day, Event
from cipherwatt.analysis.battery.supply import YEAR_S, Question, battery_settings
from cipherwatt.model.errors import InputError
from cipherwatt.model.settings import Setting, Value, Values, parse_all

PRODUCT_KEYS = ("events", "failed_joins", "battery", "targets")
MAX_EVENTS, MAX_EVENT_NAME = 20, 40
_NONE = "No target"
TARGETS = (
    Setting(
        "life_days", "Battery life", 0.0, "The battery must last at least this long.",
        minimum=0, maximum=36_525, unit="days", placeholder=_NONE,
    ),
    Setting(
        "heap_bytes", "Heap", 0, "The most heap that a connection may take.",
        minimum=0, maximum=1 << 30, unit="bytes", placeholder=_NONE,
    ),
    Setting(
        "flash_bytes", "Flash", 0, "The most flash that a build may take, as with sdk=minimal.",
        minimum=0, maximum=1 << 30, unit="bytes", placeholder=_NONE,
    ),
    Setting(
        "security_bits", "Security level", 0, "The lowest security level that may be suggested.",
        minimum=0, maximum=256, unit="bits", placeholder=_NONE,
    ),
    Setting(
        "latency_s", "Latency", 0.0, "The longest time for a transaction, waking included.",
        minimum=0, maximum=86_400, unit="s", placeholder=_NONE,
    ),
    Setting(
        "monthly_bytes", "Data per month", 0,
        "The most data in 30 days, sent and received, with headers, pings and events.",
        minimum=0, maximum=1 << 50, unit="bytes", placeholder=_NONE,
    ),
)  # fmt: skip
FAILED_JOINS = (
    Setting(
        "percent", "Failed joins", 0.0, "The share of the attempts to join Wi-Fi that fail.",
        minimum=0, maximum=100, unit="%", placeholder="None",
    ),
    Setting(
        "retries", "Retries", 2, "How often the device tries again in one wake.",
        minimum=0, maximum=100,
    ),
    Setting(
        "duration_s", "Time per attempt", 2.4,
        "How long a failing attempt lasts. The default is one scan of all channels.",
        minimum=0, maximum=3600, unit="s",
    ),
)  # fmt: skip
EVENT_KEYS = (
    Setting("name", "Name", "", "Shown in the answer."),
    Setting(
        "period_s", "Every", 0.0, "The time between two of these events.",
        minimum=0, maximum=10 * YEAR_S, unit="s",
    ),
    Setting(
        "current_a", "Current", 0.0, "Of the whole device, during a stated event.",
        minimum=0, maximum=10, unit="A",
    ),
    Setting(
        "duration_s", "Duration", 0.0, "Of a stated event.", minimum=0, maximum=YEAR_S, unit="s"
    ),
)  # fmt: skip
_OF_THE_CELL = ("capacity_mah", "usable_percent", "self_discharge_percent", "regulator")


@dataclass(frozen=True)
class Product:
    """Each table holds only what the user has stated."""

    events: tuple[Event, ...] = ()
    failed_joins: Values = field(default_factory=dict)
    battery: Values = field(default_factory=dict)
    targets: Values = field(default_factory=dict)
    is_unfinished: bool = field(default=False, compare=False)
    """Whether the sweep that ran it has runs left to do."""

    def __bool__(self) -> bool:
        return bool(self.content())

    @classmethod
    def of(cls, content: Mapping[str, Any]) -> "Product":
        """Check the `PRODUCT_KEYS` of a plan."""
        given = content.get("events", [])
        tables = given if isinstance(given, list) else [given]
        if len(tables) > MAX_EVENTS:
            cause = f"The plan has {len(tables):,} events, and the limit is {MAX_EVENTS}."
            raise InputError(cause, "Combine the small ones.", code="limit-exceeded")
        events = tuple(_event(_table(table, "[[events]]")) for table in tables)
        if len({event.name for event in events}) < len(events):
            raise InputError("Two events have the same name.", "Rename one of them.")
        battery = _table(content.get("battery", {}), "[battery]")
        return cls(
            events,
            _stated(FAILED_JOINS, content.get("failed_joins", {}), "[failed_joins]"),
            _stated(battery_settings(battery), battery, "[battery]"),
            _stated(TARGETS, content.get("targets", {}), "[targets]"),
        )

    def content(self) -> dict[str, Any]:
        """Undo `of`."""
        events = [_event_table(event) for event in self.events]
        tables = (events, dict(self.failed_joins), dict(self.battery), dict(self.targets))
        return {key: table for key, table in zip(PRODUCT_KEYS, tables, strict=True) if table}

    def overlaid(self, battery: Values, targets: Values) -> "Product":
        """Return it with some values replaced. Another cell brings its own figures."""
        kept = dict(self.battery)
        if "cell" in battery and battery["cell"] != kept.get("cell"):
            kept = {name: value for name, value in kept.items() if name not in _OF_THE_CELL}
        return replace(self, battery={**kept, **battery}, targets={**self.targets, **targets})

    def target(self, name: str) -> float:
        """Return one of `TARGETS`; 0 if there is none."""
        return float(self.targets.get(name, 0))

    def question(self) -> Question:
        """Return what the battery's life depends on."""
        joins = parse_all(FAILED_JOINS, self.failed_joins, "[failed_joins]")
        share, retries = float(joins["percent"]) / 100, int(joins["retries"])
        day = Day(self.events, share, retries, float(joins["duration_s"]))
        return replace(Question.of(self.battery), day=day)


def stored_product(sweeps: Iterable[Mapping[str, Any]]) -> tuple[str, Product]:
    """Return the id and the product of the latest sweep that has one, else empty ones."""
    for sweep in reversed(list(sweeps)):
        if isinstance(plan := sweep.get("plan"), dict) and (product := Product.of(plan)):
            return str(sweep.get("id")), replace(product, is_unfinished=not sweep.get("finished"))
    return "", Product()


def _table(given: object, owner: str) -> Mapping[str, Any]:
    if not isinstance(given, dict):
        raise InputError(f"{owner} must be a table.", f"Start it with the line {owner}.")
    return given


def _stated(settings: Iterable[Setting], given: object, owner: str) -> dict[str, Value]:
    table = _table(given, owner)
    return {
        name: value for name, value in parse_all(settings, table, owner).items() if name in table
    }


def _event(table: Mapping[str, Any]) -> Event:
    own = parse_all(EVENT_KEYS, {key: table[key] for key in table if key != "set"}, "[[events]]")
    name, period_s = " ".join(str(own["name"]).split()), float(own["period_s"])
    current_a, duration_s = float(own["current_a"]), float(own["duration_s"])
    if not 0 < len(name) <= MAX_EVENT_NAME:
        cause = f"An event needs a name of 1 to {MAX_EVENT_NAME} characters."
        raise InputError(cause, 'Add one, such as name = "sensor reading".')
    if not period_s:
        raise InputError(f"The event '{name}' has no period_s.", "Say how often it happens.")
    settings = table.get("set", {})
    if not isinstance(settings, dict) or not all(isinstance(x, Value) for x in settings.values()):
        cause = f"'set' of the event '{name}' must have one value for each setting."
        raise InputError(cause, "Write it as set = { payload_bytes = 1200000 }.")
    is_run, is_stated = bool(settings), bool(current_a and duration_s)
    if is_run == is_stated or (is_run and (current_a or duration_s)):
        cause = f"The event '{name}' must be either run or stated."
        raise InputError(cause, "Give it either set, or both current_a and duration_s.")
    if duration_s > period_s:
        cause = f"The event '{name}' lasts longer than its period."
        raise InputError(cause, "Correct duration_s or period_s.")
    return Event(name, period_s, settings, current_a, duration_s)


def _event_table(event: Event) -> dict[str, Any]:
    table: dict[str, Any] = {"name": event.name, "period_s": event.period_s}
    if event.settings:
        return table | {"set": dict(event.settings)}
    return table | {"current_a": event.current_a, "duration_s": event.duration_s}
