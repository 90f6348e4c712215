"""The service by which a board's firmware is built with the user's own library configuration."""

from dataclasses import dataclass, field
from pathlib import Path

from cipherwatt.bench.interfaces.services import Service
from cipherwatt.model.job import Job
from cipherwatt.model.profile import Capabilities
from cipherwatt.model.settings import Values
from cipherwatt.model.setup import Setup

LEVELS = ("Os", "Oz", "O1", "O2", "O3", "Og", "O0")
"""The optimisation levels."""
CONFIG_KINDS = ("whole", "overlay")


@dataclass(frozen=True)
class BuildRequest:
    """Exactly one of `mbedtls_config`, `wolfssl_settings`, `sdkconfig` and `minimal` is given."""

    name: str
    mbedtls_config: str = ""
    wolfssl_settings: str = ""
    sdkconfig: str = ""
    minimal: Setup | None = None
    """A setup of this board, resolved with `sdk` set to "minimal"."""
    optimisation: str = ""
    """One of `LEVELS`. The default is that of the sdkconfig, or else Os."""
    config_kind: str = ""
    """One of `CONFIG_KINDS`, for `mbedtls_config`. By default its content decides."""
    source: str = ""
    """The library's folder. The default is the pinned version, which is downloaded once."""
    include: tuple[str, ...] = ()
    """Folders with headers that the configuration includes, beside its own folder."""
    force: bool = False
    """Whether it may replace a build of this name that was made from something else."""


@dataclass(frozen=True)
class Build:
    """A stored build, which the setting `sdk` offers by its name."""

    name: str
    library: str
    """With its version, such as "mbedTLS 3.6.5"."""
    origin: str
    """What it was made from, such as "the overlay config.h"."""
    optimisation: str
    digest: str
    offers: Capabilities
    """The "workloads", "suites", "keys" and "primitives" that it contains."""
    replaced: tuple[str, ...] = ()
    """The options of the user's platform that were replaced by ours."""
    notes: tuple[str, ...] = ()
    """Sentences on what else differs from the user's own build."""
    files: tuple[Path, ...] = ()
    """What the user may take into their project: the header, and perhaps sdkconfig lines."""
    sizes: Values = field(default_factory=dict)
    """What a run on this board will store of the image, as provenance. Only `build` gives it."""
    unchanged: bool = False
    """Whether `build` had nothing to compile."""


class Builder(Service):
    """The board object need not be open. A board with another core compiles at its first run."""

    title = "firmware that can be built on this computer"

    def build(self, request: BuildRequest, job: Job) -> Build:
        """Compile for this board, and store the build. After an error nothing has changed."""
        raise NotImplementedError

    def builds(self) -> list[Build]:
        """Return the stored builds, by name."""
        raise NotImplementedError

    def remove(self, name: str) -> None:
        """Delete a stored build. Runs keep their own copy of its configuration."""
        raise NotImplementedError
