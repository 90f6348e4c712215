"""A user's own build as it is stored: all that its images are compiled from."""

import hashlib
import re
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

import msgspec

from cipherwatt.plugin import Value, Values, user_folder

MINIMAL = "minimal"
"""The choice of `sdk` that builds the smallest configuration for each setup."""
NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")
FILE = "build.json"
TLS, PRIMITIVES = "tls", "primitives"
CERTIFICATE_BUNDLE, DYNAMIC_BUFFERS = "certificate-bundle", "dynamic-buffers"
CARRIES_OF_4 = "mbedtls-4"


class Recipe(msgspec.Struct, frozen=True, dict=True):
    """The fields up to `source_digest` decide the images. The others describe them."""

    library: str
    options: dict[str, str]
    """The macros of the configuration and their values, without those of the user's platform."""
    optimisation: str = "Os"
    parts: tuple[str, ...] = (TLS, PRIMITIVES)
    """What our firmware adds to the library, by the names above."""
    source_digest: str = ""
    source: str = ""
    """The library's folder; empty for the pinned version."""
    version: str = ""
    origin: str = ""
    origin_path: str = ""
    offers: dict[str, tuple[str, ...]] = {}
    defaults: dict[str, Value] = {}
    """The settings that it brings, as an sdkconfig does."""
    sdk: str = ""
    """The stock SDK whose other defaults apply; empty for the board's usual one."""
    replaced: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    format: int = 1

    @cached_property
    def digest(self) -> str:
        """Identify the configuration, with the library's source and the level."""
        decisive = self.library, self.options, self.optimisation, self.parts, self.source_digest
        return hashlib.sha256(msgspec.json.encode(decisive, order="sorted")).hexdigest()[:16]


def builds_folder() -> Path:
    """Return the folder that has a folder for each build."""
    return user_folder("data") / "builds"


def stored_recipes() -> dict[str, Recipe]:
    """Return the builds by name. One that cannot be read is left out."""
    found = {path.parent.name: _read(path) for path in sorted(builds_folder().glob(f"*/{FILE}"))}
    return {name: recipe for name, recipe in found.items() if recipe and NAME.fullmatch(name)}


def chosen_recipe(chosen: Values) -> Recipe | None:
    """Return the stored build that a setup's `sdk` names."""
    name = str(chosen.get("sdk", "")).strip().lower()
    return _read(builds_folder() / name / FILE) if NAME.fullmatch(name) else None


def is_minimal(chosen: Values) -> bool:
    """Whether a setup is to get its own smallest configuration."""
    return str(chosen.get("sdk", "")).strip().lower() == MINIMAL


def is_own_build(chosen: Values) -> bool:
    """Whether a setup runs an image that is compiled on this computer."""
    return is_minimal(chosen) or chosen_recipe(chosen) is not None


def _read(path: Path) -> Recipe | None:
    with suppress(OSError, ValueError, msgspec.DecodeError):
        return _decode(path.read_bytes())
    return None


@lru_cache(64)
def _decode(data: bytes) -> Recipe:
    """A form is filled in many times for one plan, so the result is kept."""
    return msgspec.json.decode(data, type=Recipe)
