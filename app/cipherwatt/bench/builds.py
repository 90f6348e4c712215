"""What the command line and the window need to build firmware, and to describe a build."""

from collections.abc import Mapping
from pathlib import Path

from cipherwatt.analysis.footprint import footprint_of, kib, verdict
from cipherwatt.analysis.labels import counted, listed
from cipherwatt.bench.discovery.catalog import DEFAULT_BOARD, Catalog
from cipherwatt.bench.interfaces.building import LEVELS, Build, Builder
from cipherwatt.files.access import read_file, replacing, unwritable
from cipherwatt.model.defaults import VIRTUAL
from cipherwatt.model.errors import InputError
from cipherwatt.model.profile import Profile
from cipherwatt.model.settings import Choice, Setting, parse_all
from cipherwatt.model.setup import Setup

OPTIMISATION = Setting(
    "optimisation", "Optimisation", "",
    "The compiler's level. The default is that of the sdkconfig, or else Os.",
    (
        Choice("", "Automatic"),
        *(Choice(level, aliases=(level[1:], f"-{level}")) for level in LEVELS),
    ),
)  # fmt: skip
_MOST_NAMED = 4


def can_build(catalog: Catalog, board: str) -> bool:
    """Whether a board offers the service."""
    profile = catalog.profile(board)
    services = catalog.boards[profile.plugin].services(profile)
    return any(issubclass(service, Builder) for service in services)


def twin_of(catalog: Catalog, board: str) -> str | None:
    """Return the virtual board that stands for a real one."""
    profile = catalog.profile(board)
    return VIRTUAL.get(profile.based_on or profile.name)


def builder_of(catalog: Catalog, board: str) -> Builder:
    """Return a board's service, or raise an error that names a board that has it."""
    profile = catalog.profile(board)
    if not can_build(catalog, board):
        cause = f"Firmware is built only for virtual boards, and {profile.name} is not one."
        twin = twin_of(catalog, board)
        fix = (
            f"Choose {twin}, which stands for it."
            if twin
            else f"Choose one, such as {DEFAULT_BOARD}."
        )
        raise InputError(cause, fix, code="not-buildable")
    connection = parse_all(catalog.connection_settings(board), {}, profile.name)
    return catalog.boards[profile.plugin](profile, connection).service(Builder)


def board_for(catalog: Catalog, sdkconfig: str) -> str:
    """Return the virtual board nearest to an sdkconfig's chip, or else the default board."""
    return str(catalog.form({"sdkconfig": sdkconfig}).values["board"])


def minimal_setup(catalog: Catalog, chosen: Mapping[str, object]) -> Setup:
    """Return the setup that a minimal build is for."""
    return catalog.resolve({**chosen, "sdk": "minimal"})


def setup_on(catalog: Catalog, build: Build, minimal: Setup) -> Setup:
    """Return the setup that a minimal build was made for, with that build as its SDK."""
    return catalog.form({**minimal.values(), "sdk": build.name}).setup


def answer(build: Build, board: Profile) -> str:
    """Say what a build takes of the board's flash and RAM."""
    if (own := footprint_of(build.sizes)) is None:
        return f"Built for {board.title}."
    if own.lacks or not (own.board_flash_bytes and own.board_ram_bytes):
        return verdict(own, board.title)
    return (
        f"The image fits {board.title}: flash {kib(own.flash_bytes)} of "
        f"{kib(own.board_flash_bytes)}, static RAM {kib(own.static_ram_bytes)} of "
        f"{kib(own.board_ram_bytes)}. A run adds heap and stack."
    )


def about(build: Build) -> str:
    """Say what a build was made from."""
    return f"{build.library} at -{build.optimisation}, from {build.origin}"


def contents(build: Build) -> list[tuple[str, str]]:
    """Return titles with texts: what a build offers, and the options that were replaced."""
    rows = [
        (kind.capitalize(), _some(names, kind.removesuffix("s")))
        for kind in ("workloads", "suites", "keys", "primitives")
        if (names := build.offers.get(kind))
    ]
    return [*rows, ("Replaced", ", ".join(build.replaced))] if build.replaced else rows


def _some(names: tuple[str, ...], noun: str) -> str:
    if len(names) <= _MOST_NAMED:
        return ", ".join(names)
    named = _MOST_NAMED - 1
    return listed([*names[:named], counted(len(names) - named, f"other {noun}")])


def copy_files(build: Build, folder: Path, overwrite: bool) -> list[Path]:
    """Copy the build's files to a folder. If one would be replaced unasked, none is copied."""
    files = {folder / path.name: read_file(path, 16) for path in build.files}
    changed = [path for path, data in files.items() if not _holds(path, data)]
    if not overwrite and (taken := [str(path) for path in changed if path.exists()]):
        cause = f"The build is stored, but its files would replace {listed(taken)}."
        raise InputError(cause, "Choose another folder, or add --force.", code="file-exists")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise unwritable(folder, error) from error
    for path in changed:
        with replacing(path, overwrite) as draft:
            draft.write_bytes(files[path])
    return list(files)


def _holds(path: Path, data: bytes) -> bool:
    try:
        return read_file(path, 16) == data
    except InputError:
        return False
