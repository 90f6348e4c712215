"""A plan: lists of settings whose product is a sweep. `docs/plans.md` has the format."""

import itertools
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from cipherwatt.analysis.product.description import PRODUCT_KEYS, Product
from cipherwatt.bench.discovery.catalog import Catalog
from cipherwatt.bench.plans.adaptation import adapt
from cipherwatt.bench.plans.expansion import Expansion, expand
from cipherwatt.bench.plans.follow_ups import event_setup
from cipherwatt.bench.plans.overrides import Axes, Override
from cipherwatt.bench.running.runner import COUNT, GAP, WARMUP
from cipherwatt.files.toml_files import check_keys, naming, read_toml
from cipherwatt.model import guard
from cipherwatt.model.errors import InputError, suggestion
from cipherwatt.model.folders import data_folder
from cipherwatt.model.settings import Choice, Setting, Value, Values, refuse_key_text

MAX_SETUPS = 1000
MAX_OVERRIDES = 1000
MAX_PAIRS = 20_000
MAX_TOKENS = 100
MAX_NAMES = 100
MAX_TEXT = 4096

PRECISION = Setting(
    "precision_percent", "Precision", 0.0,
    "Measure until the 95 % confidence interval is within this share of the mean. 0 turns it off.",
    minimum=0, maximum=100, unit="%",
)  # fmt: skip
SEED = Setting(
    "seed", "Seed", 0, "Makes the shuffled order repeatable.", minimum=0, maximum=2**32,
    placeholder="Random",
)  # fmt: skip
SWEEP_WARMUP = replace(
    WARMUP, default=1, help="Not counted, each time the sweep switches to a setup."
)
_COUNT = replace(
    COUNT, default=0, placeholder="Automatic",
    help="For each setup. Without it, a simulated run stops when its mean is stable.",
)  # fmt: skip
_BOARD_COUNT = replace(
    COUNT, name="board_count", label="Count on a real board",
    help="Used if the plan has no count. A simulated run may stop earlier.",
)  # fmt: skip
_MAX_COUNT = replace(
    COUNT, name="max_count", label="Maximum count", default=1000,
    help="A setup stops at this many transactions, even if its precision is not reached.",
)  # fmt: skip
_SUPPLIES = (Choice(3.3), Choice(5.0))
PLAN_KEYS = (
    Setting("title", "Title", "", "Shown in the window and the report."),
    Setting("description", "Description", "", "Shown in the window and the report."),
    Setting("study", "Study", "", "The published figures to show beside the results."),
    _COUNT,
    _BOARD_COUNT,
    SWEEP_WARMUP,
    GAP,
    PRECISION,
    _MAX_COUNT,
    SEED,
    Setting("supply_v", "Supply", 3.3, "Where a virtual board is measured.", _SUPPLIES, unit="V"),
)


@dataclass(frozen=True)
class Plan:
    """`settings` holds for all setups. Each entry of `setups` adds its own product to that."""

    settings: Axes = field(default_factory=dict)
    setups: Sequence[Axes] = ()
    overrides: Sequence[Override] = ()
    count: int | None = None
    """With none, a simulated run stops when its mean is stable, and others get `board_count`."""
    board_count: int = int(COUNT.default)
    warmup: int | None = None
    """Per take: loading a key makes the first transaction after it slower."""
    gap_s: float = float(GAP.default)
    precision_percent: float = 0.0
    max_count: int = int(_MAX_COUNT.default)
    seed: int | None = None
    supply_v: float | None = None
    """Where a virtual board is measured. A real board's wiring decides that."""
    name: str = ""
    title: str = ""
    description: str = ""
    study: str = ""
    path: str = ""
    moved_from: Sequence[str] = ()
    """The boards that it was written for, if it was moved to another."""
    held: Sequence[str] = ()
    """The settings that the user has fixed, which never adapt."""
    product: Product = field(default_factory=Product)

    def products(self) -> list[Axes]:
        """Return the lists of values for each product. Refuses a plan that is too large."""
        _limit(len(self.setups), MAX_SETUPS, "[[setups]] tables")
        _limit(len(self.overrides), MAX_OVERRIDES, "[[override]] tables")
        tables = [self.settings, *self.setups, *(override.when for override in self.overrides)]
        names = set().union(*tables, *(override.settings for override in self.overrides))
        _limit(len(names), MAX_NAMES, "different settings")
        products: list[Axes] = [{**self.settings, **own} for own in self.setups or [{}]]
        size = sum(math.prod(map(len, axes.values())) for axes in products)
        _limit(size, MAX_SETUPS, "combinations")
        _limit(size * len(self.overrides), MAX_PAIRS, "combinations times overrides")
        return products

    def with_settings(self, fixed: Values) -> "Plan":
        """Return the plan with some settings held at one value, in all its setups."""

        def without(table: Mapping[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in table.items() if name not in fixed}

        boards = [str(board) for axes in self.products() for board in axes.get("board", ())]
        moved = "board" in fixed and set(boards) != {fixed["board"]}
        return replace(
            self,
            moved_from=self.moved_from or (list(dict.fromkeys(boards)) if moved else ()),
            held=[*self.held, *fixed],
            settings={**self.settings, **{name: [value] for name, value in fixed.items()}},
            setups=[without(own) for own in self.setups],
            overrides=[Override(rule.when, without(rule.settings)) for rule in self.overrides],
        )

    def expand(self, catalog: Catalog) -> Expansion:
        """Return the setups that can run, and the reason for each one dropped."""
        with naming(self.path or "The sweep"):
            products, overrides, changes = self.products(), self.overrides, list[str]()
            if old := [board for board in self.moved_from if board in catalog.profiles]:
                products, overrides, changes = adapt(products, overrides, old, self.held, catalog)
            found = expand(products, overrides, catalog)
            events = [event for event in self.product.events if event.settings]
            _limit(len(found.setups) * len(events), MAX_SETUPS, "setups times events that are run")
            for chosen, event in itertools.product(found.chosen.values(), events):
                event_setup(catalog, chosen, event)
            return replace(found, changes=tuple(changes))

    def stored(self) -> dict[str, Any]:
        """Return the plan as JSON data, for a session."""
        data = asdict(replace(self, path=""))
        del data["product"]
        return dict(json.loads(json.dumps(data | self.product.content())))

    @classmethod
    def from_stored(cls, data: Mapping[str, Any]) -> "Plan":
        """Undo `stored`, checking the data as a file's would be."""
        content = {key: data[key] for key in _KEYS if data.get(key) is not None}
        content["override"] = [
            {"when": table.get("when"), "set": table.get("settings")}
            for table in _tables(data.get("overrides", []), "override")
        ]
        moved = {key: list(map(str, data.get(key) or ())) for key in ("moved_from", "held")}
        plan = _parse(content, str(data.get("name", "")), "")
        return replace(plan, moved_from=moved["moved_from"], held=moved["held"])


_KEYS = (*(key.name for key in PLAN_KEYS), "settings", "setups", "override", *PRODUCT_KEYS)


def _limit(count: int, most: int, what: str) -> None:
    if count > most:
        cause = f"The plan has {count:,} {what}, and the limit is {most:,}."
        raise InputError(cause, "Use fewer, or split the plan.", code="limit-exceeded")


def bundled_plans() -> dict[str, Path]:
    """Return the plans that come with CipherWatt, by name."""
    paths = sorted((data_folder("resources") / "plans").glob("*.toml"))
    return {path.stem: path for path in paths}


def load_plan(source: str | Path) -> Plan:
    """Read a plan from a file, or by the name of a bundled one."""
    path = Path(source)
    if not os.path.isfile(path):  # noqa: PTH113 (it never raises)
        bundled = bundled_plans()
        if str(source) not in bundled:
            cause = f"There is no file or bundled plan '{source}'."
            raise InputError(cause, suggestion(str(source), bundled), code="file-not-found")
        path = bundled[str(source)]
    content = read_toml(path)
    with naming(path):
        return _parse(content, path.stem, str(path))


def _parse(content: Mapping[str, Any], name: str, path: str) -> Plan:
    check_keys(content, _KEYS, "A plan")
    _limit(len(set(filter(guard.has_token, _texts(content)))), MAX_TOKENS, "URLs with a token")
    single: dict[str, Any] = {
        key.name: key.parse(content[key.name]) for key in PLAN_KEYS if key.name in content
    }
    plan = Plan(
        settings=_axes(content.get("settings", {}), "[settings]"),
        setups=[_axes(own, "[[setups]]") for own in _tables(content.get("setups", []), "setups")],
        overrides=list(map(_override, _tables(content.get("override", []), "override"))),
        product=_product(content),
        name=name,
        path=path,
        **single,
    )
    if not any(plan.products()):
        raise InputError("The plan has no settings.", "Add a [settings] table of values to try.")
    return plan


def _product(content: Mapping[str, Any]) -> Product:
    product = Product.of(content)
    events = (
        replace(event, settings={name: _admitted(name, x) for name, x in event.settings.items()})
        for event in product.events
    )
    return replace(product, events=tuple(events))


def _texts(content: object) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, dict | list):
        for part in content.values() if isinstance(content, dict) else content:
            yield from _texts(part)


def _tables(given: object, key: str) -> list[Mapping[str, Any]]:
    tables: list[Any] = given if isinstance(given, list) else [given]
    if not all(isinstance(table, dict) for table in tables):
        raise InputError(f"'{key}' must be a table.", f"Start each with the line [[{key}]].")
    return tables


def _axes(table: object, owner: str) -> dict[str, list[Value]]:
    if not isinstance(table, dict):
        raise InputError(f"{owner} must be a table of settings.", 'Write them as key = "rsa2048".')
    axes = {name: given if isinstance(given, list) else [given] for name, given in table.items()}
    for name, values in axes.items():
        if name in _KEYS:
            raise InputError(f"'{name}' does not belong in {owner}.", "Move it to the top level.")
        if not values or not all(isinstance(value, Value) for value in values):
            raise InputError(f"'{name}' in {owner} is invalid.", "Use a value or a list of values.")
    return {name: [_admitted(name, value) for value in values] for name, values in axes.items()}


def _admitted(name: str, value: Value) -> Value:
    """A plan is stored whole, even values that no setup takes."""
    if isinstance(value, int) and value.bit_length() > 64:
        raise InputError(f"'{name}' has a number of more than 64 bits.", "Enter a smaller one.")
    if not isinstance(value, str):
        return value
    refuse_key_text(name, value)
    _limit(len(value), MAX_TEXT, f"characters in a value of '{name}'")
    return guard.admitted(value)


def _override(table: Mapping[str, Any]) -> Override:
    check_keys(table, ("when", "set"), "[[override]]")
    settings = _axes(table.get("set"), "'set' of [[override]]")
    for name, values in settings.items():
        if len(values) > 1:
            raise InputError(f"'{name}' in 'set' of [[override]] is a list.", "Enter one value.")
    when = _axes(table.get("when"), "'when' of [[override]]")
    return Override(when, {name: values[0] for name, values in settings.items()})
