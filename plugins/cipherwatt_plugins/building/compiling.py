"""Compiles and links our firmware for one processor, with whichever toolchain."""

import hashlib
import os
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from operator import xor
from pathlib import Path

from cipherwatt.plugin import data_folder

SOURCES = data_folder("firmware_bundles") / "src"
LINKER_SCRIPT = SOURCES / "ports" / "bare" / "image.ld"
FLASH_ADDRESS = 0x08000000
Unit = tuple[Path, tuple[str, ...]]
"""A source file, and the flags that only it gets."""

CORE_FLAGS = {"rv32imc": ("--target=riscv32-none-elf", "-march=rv32imc")} | {
    name: (f"--target={architecture}-none-eabi", f"-mcpu={name}", "-mfloat-abi=soft")
    for name, architecture in (
        ("cortex-m0", "thumbv6m"),
        ("cortex-m3", "thumbv7m"),
        ("cortex-m4", "thumbv7em"),
    )
}
BARE_FLAGS = ("-Os", "-fno-unwind-tables", "-fno-builtin-wcslen")
"""A library's own level may follow these."""


@dataclass(frozen=True)
class Toolchain(ABC):
    """A compiler, a linker and a C library for the processor that `flags` select."""

    name: str
    flags: tuple[str, ...]

    @property
    @abstractmethod
    def compile_flags(self) -> tuple[str, ...]:
        """The flags for compiling any file."""

    @abstractmethod
    def compile(self, flags: Sequence[str], source: Path, made: Path) -> None:
        """Make one object file."""

    @abstractmethod
    def run_linker(self, *words: object) -> None:
        """Run lld."""

    @abstractmethod
    def runtime(self) -> list[Path]:
        """Return the archives of picolibc and libgcc."""

    def objects(
        self,
        flags: Sequence[str],
        units: Sequence[Unit],
        folder: Path,
        headers: Callable[[Unit], bytes] = lambda unit: b"",
        progress: Callable[[float], None] = lambda fraction: None,
    ) -> list[Path]:
        """Return an object for each unit. One in `folder` is reused while its `headers` stay."""
        folder.mkdir(parents=True, exist_ok=True)
        shared = [*self.compile_flags, *flags, "-ffunction-sections", "-fdata-sections"]

        def build(unit: Unit) -> Path:
            source, own = unit
            key = hashlib.sha256(repr((shared, own)).encode() + headers(unit) + source.read_bytes())
            made = folder / f"{source.stem}-{key.hexdigest()[:12]}.o"
            if not made.exists():
                self.compile([*shared, *own], source, made)
            return made

        pool, found = ThreadPoolExecutor(os.cpu_count()), []
        try:
            for made in pool.map(build, units):
                found.append(made)
                progress(len(found) / len(units))
        finally:
            pool.shutdown(cancel_futures=True)
        return found

    def link(
        self, elf: Path, objects: Iterable[Path], *flags: str, script: Path = LINKER_SCRIPT
    ) -> tuple[bytes, int]:
        """Link a port that has no SDK. Return what goes into flash, and the entry point."""
        from elftools.elf.elffile import ELFFile  # It comes with the extra `build`.

        options = ("--gc-sections", f"--Map={elf.with_suffix('.map')}", *flags, "-T", script)
        self.run_linker(*options, *objects, *self.runtime(), "-o", elf)
        code = b""
        with elf.open("rb") as file:
            program = ELFFile(file)
            for segment in program.iter_segments("PT_LOAD"):
                if data := segment.data():
                    code = code.ljust(segment["p_paddr"] - FLASH_ADDRESS, b"\0") + data
            return code, program["e_entry"]


def own_flags() -> list[str]:
    """Return the definition and the header folders of our own sources."""
    folders = ("core", "bundled", "bridge", "ports/bare", "ports/sockets")
    return ["-DCW_BUNDLED", *(f"-I{SOURCES / name}" for name in folders)]


def bare_port(port: str) -> list[Path]:
    """Return the sources of a port that has no SDK."""
    return [*sorted(SOURCES.glob(f"ports/{port}/*.c")), SOURCES / "ports" / "bare" / "start.c"]


def stamp(folder: Path, digest: str) -> Path:
    """Write the source that gives an image its digest."""
    path = folder / f"digest-{digest}.c"
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(f'const char cw_image_digest[] = "{digest}";\n')
    return path


def virtual_image(code: bytes, entry: int) -> bytes:
    """Wrap the code as an ESP32-C3 image of one segment, so that esptool takes it."""
    image = struct.pack("<BBBBIB3xHBHH4xB", 0xE9, 1, 2, 0x2F, entry, 0xEE, 5, 0, 0, 0xFFFF, 1)
    image += struct.pack("<II", FLASH_ADDRESS, len(code)) + code
    image += bytes(15 - len(image) % 16) + bytes([reduce(xor, code, 0xEF)])
    return image + hashlib.sha256(image).digest()
