"""Expands a plan into setups, and tells an impossible combination from a mistake."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from cipherwatt.bench.discovery.catalog import Catalog, Form
from cipherwatt.bench.plans.overrides import Axes, Override, Overrides, lenient
from cipherwatt.model.errors import InputError
from cipherwatt.model.settings import Setting, Value, Values, refuse_unknown
from cipherwatt.model.setup import Setup


@dataclass(frozen=True)
class Dropped:
    """A combination that cannot run."""

    chosen: Values
    reason: str


@dataclass(frozen=True)
class Expansion:
    """A plan's setups, each once, in the plan's order."""

    setups: tuple[Setup, ...]
    dropped: tuple[Dropped, ...]
    changes: tuple[str, ...] = ()
    """A sentence for each way in which the plan was adapted to another board."""
    chosen: Mapping[Setup, Values] = field(default_factory=dict)
    """What the plan states for each setup. The rest are defaults, which may follow a change."""


def expand(products: Sequence[Axes], overrides: Sequence[Override], catalog: Catalog) -> Expansion:
    """Resolve each combination. A setting is ignored where it does not apply.

    A name or value that no combination knows is a mistake, and raises `InputError`.
    """
    forms = list(all_forms(products, overrides, catalog))
    declared = declared_in(form for _, form in forms)
    setups = {form.setup: chosen for chosen, form in forms if not form.error}
    dropped = [Dropped(chosen, str(form.error)) for chosen, form in forms if form.error]
    changes: list[Axes] = [
        {name: [value] for name, value in override.settings.items()} for override in overrides
    ]
    conditions = [override.when for override in overrides]
    _check_values((*products, *changes), declared)
    _check_conditions(conditions, declared, catalog)
    # Without a valid setup, an unknown name may only follow from the refused choice.
    named = [*products, *changes, *conditions] if setups else conditions
    refuse_unknown(itertools.chain(*named), declared, "No setup of the plan has a setting")
    if not setups and (error := forms[0][1].error):
        raise InputError(f"No setup of the plan can run. {error.cause}", error.fix, code=error.code)
    return Expansion(tuple(setups), tuple(dropped), chosen=setups)


def declared_in(forms: Iterable[Form]) -> dict[str, list[Setting]]:
    """Return each setting of some forms, in all its variants."""
    declared: dict[str, list[Setting]] = {}
    for setting in dict.fromkeys(setting for form in forms for setting in form.settings):
        declared.setdefault(setting.name, []).append(setting)
    return declared


def is_known(declared: Mapping[str, list[Setting]], name: str, value: Value) -> bool:
    """Whether some variant of a setting has this value, available or not."""
    for setting in declared.get(name, ()):
        with suppress(InputError):
            lenient(setting).parse(value)
            return True
    return False


def all_forms(
    products: Sequence[Axes], overrides: Sequence[Override], catalog: Catalog
) -> Iterator[tuple[Values, Form]]:
    """Yield what each combination chooses, and the form that it fills."""
    rules = Overrides(overrides, catalog)
    for axes in products:
        for board in axes.get("board", ()):
            catalog.profile(str(board))
        for values in itertools.product(*axes.values()):
            yield rules.apply(dict(zip(axes, values, strict=True)))


def _check_values(tables: Iterable[Axes], declared: Mapping[str, list[Setting]]) -> None:
    # The type is in the key, since True equals 1.
    given = {
        (name, value, type(value)): None
        for axes in tables
        for name, values in axes.items()
        for value in values
    }
    for name, value, _ in given:
        if name in declared and not is_known(declared, name, value):
            lenient(declared[name][0]).parse(value)  # This raises the reason.


def _check_conditions(
    conditions: Sequence[Axes], declared: Mapping[str, list[Setting]], catalog: Catalog
) -> None:
    """A condition need never hold, but a word that no board knows is misspelt."""
    unknown = dict.fromkeys(
        (name, value)
        for when in conditions
        for name, values in when.items()
        for value in values
        if isinstance(value, str) and name in declared and not is_known(declared, name, value)
    )
    if unknown:
        workloads = [{"workload": name} for name in catalog.workloads]
        others = [*({"board": board} for board in catalog.profiles), *workloads]
        anywhere = declared_in(map(catalog.form, others))
        for name, value in unknown:
            if not is_known(anywhere, name, value):
                lenient(declared[name][0]).parse(value)  # This raises the reason.
