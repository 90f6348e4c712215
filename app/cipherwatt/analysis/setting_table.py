"""The settings of some runs side by side: which of them vary, and how each is written."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from cipherwatt.analysis.footprint import DIGEST
from cipherwatt.model.run import Run
from cipherwatt.model.settings import Description, Trait, Value, Values
from cipherwatt.model.setup import Setup
from cipherwatt.model.units import MISSING

_MAIN_ORDER = {"board": 0, "workload": 1, "key": 4, "suite": 5, "clock_mhz": 6}
_TRAIT_ORDER = {Trait.SUBJECT: 2, Trait.IN_NAME: 3, Trait.LEADING: 7}
_LAST = 8


def bench_conditions(run: Run) -> dict[str, Value]:
    """Leave out a build's digest. A build is what is compared, and `sdk` names it."""
    return {name: value for name, value in run.info.conditions.items() if name != DIGEST}


def run_values(run: Run) -> dict[str, Value]:
    """Return a run's settings and the conditions that it ran under."""
    return {**bench_conditions(run), **run.info.setup.values()}


class SettingTable:
    """`rows` has the values of each setup. A name without a description is written as it is."""

    def __init__(self, setups: Sequence[Setup], rows: Sequence[Values] | None = None) -> None:
        self.rows = [setup.values() for setup in setups] if rows is None else rows
        self._descriptions: dict[str, Description] = {}
        self._shorts: dict[tuple[str, Value], str] = {}
        self._stated: set[str] = set()
        self._traits: dict[str, set[str]] = {}
        for setup, row in zip(setups, self.rows, strict=True):
            self._stated |= row.keys() - setup.having(Trait.FOLLOWS)
            for name, description in setup.descriptions.items():
                known = self._descriptions.get(name)
                if known is None or known.traits != description.traits:
                    self._traits.setdefault(name, set()).update(description.traits)
                self._descriptions[name] = description
                if description.short and name in row:
                    self._shorts[name, row[name]] = description.short

    @classmethod
    def of(cls, runs: Iterable[Run]) -> "SettingTable":
        """Tabulate the settings and conditions of runs."""
        listed = list(runs)
        return cls([run.info.setup for run in listed], [run_values(run) for run in listed])

    def has(self, name: str, *traits: Trait) -> bool:
        """Whether a setting has any of these traits, in any row."""
        return name in self._traits and not self._traits[name].isdisjoint(traits)

    def heading(self, name: str) -> str:
        """Return a setting's label: "Window size"."""
        return self._describe(name).label

    def unit(self, name: str) -> str:
        """Return a setting's unit; empty if it has none."""
        return self._describe(name).unit

    def title(self, name: str) -> str:
        """Return its label for use inside a sentence: "window size", but "SHA accelerator"."""
        label = self.heading(name)
        return label[:1].lower() + label[1:] if label.partition(" ")[0][1:].islower() else label

    def text(self, name: str, value: Value | None) -> str:
        """Write a value alone: "160 MHz", "P-256", "off"."""
        if value is None:
            return MISSING
        if isinstance(value, bool):
            return "on" if value else "off"
        if short := self._shorts.get((name, value)):
            return short
        if isinstance(value, str):
            return value
        return f"{value:.10g} {self.unit(name)}".strip()

    def label(self, name: str, value: Value) -> str:
        """Write a value so that it is clear without its column: "160 MHz", "window size 4"."""
        if self.has(name, Trait.IN_NAME, Trait.SELF_EXPLAINING):
            return self.text(name, value)
        return f"{self.title(name)} {self.text(name, value)}"

    def names(self) -> list[str]:
        """Return all settings, in the order in which they name a run."""
        return sorted(set[str]().union(*self.rows), key=self._place)

    def differing(self) -> list[str]:
        """Return the settings that are not the same in all rows."""
        return list(self._differing)

    @cached_property
    def _differing(self) -> list[str]:
        names = {name for row in self.rows[1:] for name, _ in row.items() ^ self.rows[0].items()}
        return sorted(names, key=self._place)

    def varying(self) -> list[str]:
        """Return those of `differing` that do not merely follow another choice in every row."""
        return [name for name in self.differing() if not self.follows(name)]

    def follows(self, name: str) -> bool:
        """Whether an option has, in every row, the value that another choice brings.

        If it differs where those choices are the same, a file has been edited between two runs.
        """
        if name in self._stated or name == "clock_mhz":
            return False
        leaders = [own for own in self._stated if self.has(own, Trait.LEADING, Trait.IN_NAME)]
        return not self._differs_beyond(name, leaders)

    def shared(self) -> dict[str, Value]:
        """Return the settings that all rows have in common."""
        differing = self.differing()
        return {name: self.rows[0][name] for name in self.names() if name not in differing}

    def swept(self, first: Sequence[str] = ()) -> list[str]:
        """Return the settings that tell rows apart, without those that follow from earlier ones."""
        axes = list(first)
        for name in self.varying():
            if self._differs_beyond(name, axes):
                axes.append(name)
        return axes

    def _differs_beyond(self, name: str, others: Sequence[str]) -> bool:
        """Whether a setting differs between rows that agree in some others."""
        seen: dict[tuple[Value | None, ...], set[Value]] = {}
        for row in self.rows:
            if name in row:
                seen.setdefault(tuple(map(row.get, others)), set()).add(row[name])
        return any(len(values) > 1 for values in seen.values())

    def _describe(self, name: str) -> Description:
        return self._descriptions.get(name) or Description(name)

    def _place(self, name: str) -> tuple[int, str]:
        places = (place for trait, place in _TRAIT_ORDER.items() if self.has(name, trait))
        return _MAIN_ORDER.get(name, min(places, default=_LAST)), name
