"""Where a library's source is: in a folder of the user's, or unpacked from the pinned crate."""

import hashlib
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from cipherwatt.plugin import InputError, Job, real_path, user_folder
from cipherwatt_plugins.building.library import Library
from cipherwatt_plugins.building.waiting import holding

_USUAL_PLACES = (".", "mbedtls", "components/mbedtls/mbedtls", "wolfssl", "components/wolfssl")
"""Where a library is in the folder that a user may name, such as ESP-IDF's."""
_NO_OPTIONS = re.compile(r"^(configs|examples|IDE)/|/port/(?!arm/thumb2)|/sp_(x86|c64|arm\d|dsp)")
"""Examples, and code that no build compiles."""
_BEFORE_OPTION = re.compile(rb"\s*#\s*(ifn?def\s+|define\s+|(el)?if\b[^/]*\W)|[^/*]*defined[ (]+")


def pinned_source(library: Library, job: Job) -> Path:
    """Return the folder of the pinned version, which is downloaded once."""
    crate, cache = library.crate, user_folder("cache") / "libraries"
    folder = cache / f"{crate.name}-{crate.version}"
    if not (done := folder / crate.sha256).exists():
        with holding(cache / f"{folder.name}.lock", job):
            if not done.exists():
                file = crate.fetch(cache, job)
                job.progress(f"Unpacking {crate.name}", None)
                shutil.rmtree(folder, ignore_errors=True)
                crate.unpack(file, folder, lambda name: bool(library.files.fullmatch(name)))
                done.touch()
    return folder


def known_names(library: Library, source: Path, names: Iterable[str]) -> set[str]:
    """Return those of some macros' names that the library tests or defines."""
    unknown, found = set(names), set()
    for path in sorted(source.rglob("*.[ch]"), key=lambda path: path.suffix != ".h"):
        inside = path.relative_to(source).as_posix()
        if unknown and library.files.fullmatch(inside) and not _NO_OPTIONS.search(inside):
            data = path.read_bytes()
            found |= {name for name in unknown if _is_tested(name.encode(), data)}
            unknown -= found
    return found


def _is_tested(name: bytes, code: bytes) -> bool:
    return any(
        _BEFORE_OPTION.fullmatch(code, code.rfind(b"\n", 0, found.start()) + 1, found.start())
        for found in re.finditer(re.escape(name) + rb"\b", code)
    )


def own_source(library: Library, name: str) -> tuple[Path, str]:
    """Return the library's folder in the one that the user has named, and its content's digest."""
    named = real_path(name)
    found = (
        named / place for place in _USUAL_PLACES if (named / place / library.landmark).is_file()
    )
    if (folder := next(found, None)) is None:
        raise InputError(
            f"{named} is not the library's source: it has no {library.landmark}.",
            "Choose the library's top folder, or leave out --source to use the pinned version.",
            code="build-failed",
        )
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*.[ch]")):
        if library.files.fullmatch(inside := path.relative_to(folder).as_posix()):
            digest.update(inside.encode() + hashlib.sha256(path.read_bytes()).digest())
    return folder, digest.hexdigest()
