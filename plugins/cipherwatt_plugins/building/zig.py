"""The toolchain of the extra `build`: the clang and lld in Zig, with a part of picolibc."""

import importlib.util
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cipherwatt.plugin import InputError, data_folder
from cipherwatt_plugins.building.compiling import BARE_FLAGS, CORE_FLAGS, Toolchain

COMPILER = "clang 22.1.8"
_ERROR = re.compile(r"^.*\berror: .*$", re.MULTILINE)
_MOST_ERROR_LINES = 8
_TIMEOUT_S = 600


class ToolFailed(Exception):
    """The compiler or the linker has refused its input."""

    def __init__(self, words: Sequence[object], output: str) -> None:
        super().__init__(output)
        self.words = words
        """The arguments of Zig, with which the step can be repeated."""
        errors = list(_ERROR.finditer(output))
        start = errors[0].start() if errors else 0
        end = errors[1].start() if errors[1:] else len(output)
        lines = output[start:end].splitlines() or ["The compiler ended without a message."]
        noise = re.compile(r"In file included from |\d+ errors? generated")
        self.lines = [line for line in lines if not noise.match(line)][:_MOST_ERROR_LINES]
        """The first error, with its notes."""


def zig_folder() -> Path:
    """Return the folder of the package `ziglang`, or say how to install it."""
    found = importlib.util.find_spec("ziglang")
    if found is None or found.origin is None or not importlib.util.find_spec("elftools"):
        raise InputError(
            "Building firmware needs a compiler, which is in the extra 'build'.",
            "Install CipherWatt as a Python package with it, as the manual's page Builds shows.",
            code="missing-extra",
        )
    return Path(found.origin).parent


def zig(*words: object) -> str:
    """Run one of Zig's tools, and return what it prints."""
    try:
        done = subprocess.run(
            [zig_folder() / "zig", *map(str, words)], stdin=subprocess.DEVNULL,
            capture_output=True, encoding="utf-8", errors="replace", timeout=_TIMEOUT_S,
        )  # fmt: skip
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = f"The compiler of the extra 'build' does not run: {error}."
        raise InputError(cause, "Install CipherWatt again.", code="build-failed") from error
    if done.returncode:
        raise ToolFailed(words, done.stderr)
    return done.stdout


@dataclass(frozen=True)
class Zig(Toolchain):
    """Of Zig's C library only the headers are used, which are musl's."""

    @classmethod
    def of(cls, core: str) -> "Zig":
        """Return the toolchain for a virtual board's core."""
        return cls(core, CORE_FLAGS[core])

    @property
    def compile_flags(self) -> tuple[str, ...]:
        library = zig_folder() / "lib"
        # RISC-V's have picolibc's types on every core. Arm's would rename the functions of time.h.
        folders = ("libc/include/riscv32-linux-musl", "libc/include/generic-musl", "include")
        headers = (f"-isystem{library / name}" for name in folders)
        # Other configurations leave some of our functions and parameters unused.
        return (*self.flags, *BARE_FLAGS, "-nostdinc", *headers, "-w", "-fno-caret-diagnostics")

    def compile(self, flags: Sequence[str], source: Path, made: Path) -> None:
        zig("clang", *flags, "-c", source, "-o", made)

    def preprocess(self, flags: Sequence[str], source: Path) -> str:
        """Return a file as the compiler sees it."""
        return zig("clang", *self.compile_flags, *flags, "-E", "-xc", source)

    def run_linker(self, *words: object) -> None:
        # The objects' paths are too long for one command line on Windows.
        arguments = Path(str(words[-1])).with_suffix(".arguments")
        quoted = (str(word).replace("\\", "\\\\").replace('"', '\\"') for word in words)
        arguments.write_text("".join(f'"{word}"\n' for word in quoted), "utf-8")
        zig("ld.lld", "--rsp-quoting=posix", f"@{arguments}")

    def runtime(self) -> list[Path]:
        folder = data_folder("firmware_bundles") / f"runtime-{self.name}"
        return [folder / "libc.a", folder / "libgcc.a"]
