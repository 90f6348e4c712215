"""What a user's own build needs to know of a TLS library."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from cipherwatt.plugin import InputError
from cipherwatt_plugins.building.compiling import Unit
from cipherwatt_plugins.building.crates import Crate
from cipherwatt_plugins.building.headers import Configuration, Options
from cipherwatt_plugins.building.zig import Zig
from cipherwatt_plugins.crypto.libraries import TITLES
from cipherwatt_plugins.firmware.sdk.recipe import Recipe

Preprocessor = Callable[..., str]
"""Takes a source file and more flags, and returns the preprocessor's output for this build."""
Offers = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class Target:
    """A virtual board, as far as its image depends on it."""

    core: str
    has_accelerators: bool = False
    real_core: str = ""
    """The core of the chip that it stands for, if the emulator runs another."""


@dataclass(frozen=True)
class Sources:
    """The files of one image. `library` is compiled at the user's level, and `own` is ours."""

    library: Sequence[Unit]
    own: Sequence[Path]
    flags: Sequence[str] = ()
    link_flags: Sequence[str] = ()


class Library(ABC):
    """`source` is always the library's top folder."""

    name: ClassVar[str]
    crate: ClassVar[Crate]
    header: ClassVar[str]
    """The usual name of its configuration."""
    files: ClassVar[re.Pattern[str]]
    """Matches the paths in `source` that a build may read."""
    landmark: ClassVar[str]
    """A file by which `source` is recognised."""

    @abstractmethod
    def version(self, source: Path) -> str:
        """Return the library's version, or refuse one that our firmware does not work with."""

    def wrong_version(self, source: Path, found: str, needed: str) -> InputError:
        """Return the error with which `version` refuses a source."""
        return InputError(
            f"{source} has {TITLES[self.name]} {found or 'of an unknown version'}, and the "
            f"firmware needs {needed}.",
            "Leave out --source to use the pinned version.",
            code="build-failed",
        )

    @abstractmethod
    def read(
        self, path: Path, source: Path, folders: Sequence[Path], toolchain: Zig, kind: str
    ) -> tuple[Configuration, str]:
        """Read the user's file. Return its options, and what it is, such as "overlay"."""

    @abstractmethod
    def adapt(self, options: Options) -> tuple[Options, list[str], list[str]]:
        """Return the options to compile, the platform's that were replaced, and notes."""

    @abstractmethod
    def configure(self, options: Options, source: Path, work: Path) -> list[str]:
        """Write the header, with our platform, into `work`. Return the flags that select it."""

    @abstractmethod
    def offers(self, recipe: Recipe, source: Path, preprocess: Preprocessor) -> Offers:
        """List the "workloads", "suites", "keys", "primitives", "options" and "features".

        Beside the options of the bundles there are "client resumption" and "server resumption",
        and the limits that `tls_choices.py` asks for, such as "no tls13 resumption". The one
        feature is "max-fragment".
        """

    @abstractmethod
    def sources(self, recipe: Recipe, source: Path, work: Path, target: Target) -> Sources:
        """Return the files, without the port's. What must be patched is copied into `work`."""
