"""A profile: what is known of one board, read from its TOML file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")

Capabilities = Mapping[str, tuple[str, ...]]
"""What a board can do, by kind: "workloads", "suites", "keys", "groups", "primitives"…"""


@dataclass(frozen=True)
class Profile:
    """One board. `name` is its file's stem; `tables` holds the TOML tables, for its plugin."""

    name: str
    title: str
    plugin: str
    description: str = ""
    simulated: bool = False
    clocks_mhz: tuple[int, ...] = ()
    default_clock_mhz: int | None = None
    links: tuple[str, ...] = ()
    usb_ids: tuple[str, ...] = ()
    chip: str = ""
    bundle: str = ""
    sources: tuple[str, ...] = ()
    tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    path: str = ""
    based_on: str = ""
    """The profile that gave what this one leaves out. In a chain, the one that has no base."""
    _parsed: dict[object, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def parsed(self, parse: Callable[["Profile"], T]) -> T:
        """Return what `parse` makes of this profile. Each form asks, so it is worked out once."""
        if parse not in self._parsed:
            self._parsed[parse] = parse(self)
        found: T = self._parsed[parse]
        return found
