"""Compiles a recipe for a virtual board, once, and says what went wrong in the user's terms."""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from cipherwatt.plugin import InputError, Job
from cipherwatt_plugins.building import modules
from cipherwatt_plugins.building.compiling import (
    LINKER_SCRIPT,
    SOURCES,
    bare_port,
    own_flags,
    stamp,
    virtual_image,
)
from cipherwatt_plugins.building.headers import Configuration, name_of
from cipherwatt_plugins.building.library import Library, Offers, Target
from cipherwatt_plugins.building.mbedtls_build import Mbedtls
from cipherwatt_plugins.building.origins import own_source, pinned_source
from cipherwatt_plugins.building.patches import calls_mbedtls
from cipherwatt_plugins.building.symbol_table import symbols_of
from cipherwatt_plugins.building.waiting import holding
from cipherwatt_plugins.building.wolfssl_build import Wolfssl
from cipherwatt_plugins.building.zig import COMPILER, ToolFailed, Zig, zig, zig_folder
from cipherwatt_plugins.crypto.libraries import TITLES, WOLFSSL
from cipherwatt_plugins.firmware import symbols
from cipherwatt_plugins.firmware.bundle import Bundle, Image, own_bundles, write_bundle
from cipherwatt_plugins.firmware.sdk.recipe import Recipe

LIBRARIES: dict[str, Library] = {library.name: library for library in (Mbedtls(), Wolfssl())}
_FOLDERS = re.compile(r"(?:[A-Za-z]:)?(?:[/\\][^/\\:\n]+)+[/\\](?=[\w.+-]+\.[cho]\b)")


@cache
def _firmware_digest() -> bytes:
    """Hash our sources and this package, so that a new release compiles anew."""
    paths = [*SOURCES.rglob("*.[ch]"), *Path(__file__).parent.glob("*.py")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).digest()


def _place(recipe: Recipe, target: Target) -> Path:
    if recipe.library != WOLFSSL:  # Only wolfSSL has other code for the real core.
        target = replace(target, real_core="")
    key = hashlib.sha256(_firmware_digest() + f"{recipe.digest} {target}".encode())
    return own_bundles() / key.hexdigest()[:16]


def compiled(recipe: Recipe, target: Target) -> Bundle | None:
    """Return the image, if it has been compiled and is intact."""
    with suppress(InputError):
        bundle = Bundle(_place(recipe, target))
        bundle.images()
        return bundle
    return None


def image_of(
    recipe: Recipe, target: Target, job: Job, users: Configuration | None = None
) -> Bundle:
    """Return the image, and compile it if need be. `users` says where the options came from."""
    if bundle := compiled(recipe, target):
        return bundle
    folder = _place(recipe, target)
    with holding(folder.with_suffix(".lock"), job):
        if not compiled(recipe, target):
            with _workshop(recipe, target, job, users) as workshop:
                workshop.build(folder)
    return Bundle(folder)


def offers_of(recipe: Recipe, target: Target, job: Job, users: Configuration | None) -> Offers:
    """List what a build contains. This needs only the preprocessor."""
    with _workshop(recipe, target, job, users) as workshop:
        flags = workshop.flags()
        return workshop.library.offers(
            recipe, workshop.source,
            lambda path, *more: workshop.toolchain.preprocess([*flags, *more], path),
        )  # fmt: skip


def source_of(recipe: Recipe, job: Job) -> Path:
    """Return the folder of the source that a recipe was made with."""
    library = LIBRARIES[recipe.library]
    if not recipe.source:
        return pinned_source(library, job)
    with suppress(InputError):
        folder, digest = own_source(library, recipe.source)
        if digest == recipe.source_digest:
            return folder
    cause = f"The library in {recipe.source} has changed or moved since this build was made."
    raise InputError(cause, "Run `cipherwatt build` for it again.", code="build-failed")


@dataclass(frozen=True)
class _Workshop:
    """One compilation, in the temporary folder `work`."""

    recipe: Recipe
    target: Target
    source: Path
    work: Path
    job: Job

    @property
    def library(self) -> Library:
        return LIBRARIES[self.recipe.library]

    @property
    def toolchain(self) -> Zig:
        return Zig.of(self.target.core)

    def flags(self) -> list[str]:
        # The library's come first, since our folders have a configuration too.
        selecting = self.library.configure(self.recipe.options, self.source, self.work)
        return [*selecting, *own_flags(), "-DCW_OWN_BUILD"]

    def build(self, folder: Path) -> None:
        def report(fraction: float) -> None:
            self.job.check()
            self.job.progress(
                f"Compiling {TITLES[self.recipe.library]} for {self.target.core}", fraction
            )

        report(0)
        files = self.library.sources(self.recipe, self.source, self.work, self.target)
        core = [path for path in sorted(SOURCES.glob("core/*.c")) if not calls_mbedtls(path)]
        port = [path for path in bare_port("virtual") if path.stem != "accelerators"]
        own = [*core, *files.own, *port, stamp(self.work, folder.name)]
        units = [(path, (f"-{self.recipe.optimisation}", *flags)) for path, flags in files.library]
        units += [(path, ()) for path in own]
        # Assertions and debug messages hold the names of their files.
        roots = (self.work, self.source, SOURCES)
        flags = [*self.flags(), *files.flags, *(f"-ffile-prefix-map={root}=." for root in roots)]
        objects = self.toolchain.objects(flags, units, self.work / "objects", progress=report)
        elf = self.work / "firmware.elf"
        # The bundled images have little static data, but wolfSSL's usual session cache is 40 kB.
        script = self.work / LINKER_SCRIPT.name
        script.write_text(LINKER_SCRIPT.read_text("utf-8").replace("= 16K", "= 16M"), "utf-8")
        code, entry = self.toolchain.link(elf, objects, *files.link_flags, script=script)
        sizes = modules.sizes(elf.with_suffix(".map"))
        library = (own for name, own in sizes.items() if name not in modules.OUTSIDE_LIBRARY)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        symbols.write(folder / symbols.file_name(code), symbols_of(elf))
        write_bundle(
            folder, [Image("firmware.bin", 0, virtual_image(code, entry))],
            source_digest=folder.name, compiler=COMPILER, features=(),
            library_bytes=sum(flash for flash, _ in library),
            sizes={
                "flash_bytes": len(code),
                "static_ram_bytes": sum(ram for _, ram in sizes.values()),
                "build_modules": json.dumps(sizes),
            },
        )  # fmt: skip

    def culprit(self, error: ToolFailed, users: Configuration) -> str:
        """Return the user's line without which the error goes away."""
        if error.words[0] != "clang":
            return ""
        words = [word for word in error.words if word != "-dM"]
        if "-c" in words:
            words = [*words[: words.index("-c")], "-fsyntax-only", words[words.index("-c") + 1]]
        named = set(re.findall(r"\w+", " ".join(error.lines)))
        # What was turned off comes first: the options that need it are not at fault.
        suspects = sorted(
            users.lines,
            key=lambda name: (name in users.options or name not in users.before, name not in named),
        )
        self.job.progress("Looking for the line that causes the error", None)
        for name in suspects:
            self.job.check()
            options = {
                key: value for key, value in self.recipe.options.items() if name_of(key) != name
            }
            options |= {name: users.before[name]} if name in users.before else {}
            if options != self.recipe.options:
                self.library.configure(options, self.source, self.work)
                try:
                    zig(*words)
                except ToolFailed as other:
                    if _message(error) in str(other):
                        continue
                return users.lines[name]
        return ""


def _message(error: ToolFailed) -> str:
    return error.lines[0].partition("error: ")[2]


@contextmanager
def _workshop(
    recipe: Recipe, target: Target, job: Job, users: Configuration | None
) -> Iterator[_Workshop]:
    zig_folder()  # Without the compiler, nothing is downloaded.
    source = source_of(recipe, job)
    with tempfile.TemporaryDirectory(prefix="cipherwatt-") as name:
        workshop = _Workshop(recipe, target, source, Path(name), job)
        try:
            yield workshop
        except ToolFailed as error:
            said = _FOLDERS.sub("", error.lines[0]).rstrip(".")
            step = "compile" if error.words[0] == "clang" else "link"
            cause = f"The configuration does not {step}: {said}."
            fix = "Correct the configuration, and build again."
            if line := workshop.culprit(error, users) if users else "":
                cause += f" It is caused by {line}."
            raise InputError(cause, fix, code="build-failed") from error
