"""Builds the port to the ESP32 and S3, with LLVM's Xtensa back end and the ESP8266's linker."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from cipherwatt_plugins.building.patches import wolfssl_wraps
from tools.firmware import wolfssl
from tools.firmware.compiling import CLANG, Core, compile_all, run
from tools.firmware.digests import file_digest
from tools.firmware.libraries import SOURCES, WORK, unpack

PORT = SOURCES / "ports" / "xtensa"
LOADER_OFFSETS = {"esp32": 0x1000, "esp32s3": 0}
"""Where each chip's ROM looks for the second-stage boot loader."""

# What both chips have. clang refuses -mcpu=esp32.
_FEATURES = (
    "density", "windowed", "mul16", "mul32", "mul32high", "div32", "nsa", "minmax", "sext",
    "interrupt", "exception", "rvector", "timers3",
)  # fmt: skip
_LITERAL = re.compile(r"\t\.literal (\S+), (.*)")
_LOAD = re.compile(r"\tl32r\ta(\d+), (\S+)\s*(?:#.*)?")
_FUNCTION = re.compile(r"\t\.type\t.*,@function")
_WIDE = re.compile(r"\t(add|addi|movi|or|l32i|s32i)\t(a\d+), (?:(a\d+), )?(a\d+|-?\d+)\s*(?:#.*)?")


def place_literals(lines: Sequence[str]) -> list[str]:
    """Put each function's constants just before it. LLVM leaves them in the section before."""
    placed, waiting = [], []
    for line in lines:
        if literal := _LITERAL.fullmatch(line):
            waiting.append(f"{literal[1]}:\t.long\t{literal[2]}")
        elif line != "\t.literal_position":
            if _FUNCTION.fullmatch(line):
                placed += ["\t.p2align\t2", *waiting]
                waiting = []
            placed.append(line)
    return placed


def encode_load(line: str) -> str:
    """Spell out an L32R. In a long file, llvm-mc 22 can make it load the next constant.

    It rounds the instruction's address within a fragment, which need not begin at a multiple of 4.
    """
    if not (load := _LOAD.fullmatch(line)):
        return line
    return f"\t.byte\t{int(load[1]) << 4 | 1}\n\t.short\t-((. + 2 - {load[2]}) / 4)"


def narrow(line: str) -> str:
    """Use an instruction's two-byte form, as GNU's assembler does. It spares the flash cache."""
    if not (match := _WIDE.fullmatch(line)):
        return line
    name, target, source, last = match.groups()
    if name == "or":
        return f"\tmov.n\t{target}, {source}" if source == last else line
    fits = {"addi": (-1, *range(1, 16)), "movi": range(-32, 96)}.get(name, range(0, 64, 4))
    return line.replace(name, f"{name}.n", 1) if name == "add" or int(last) in fits else line


def assemble(text: str, made: Path) -> None:
    """Make an object file of what the compiler wrote."""
    lines = (encode_load(narrow(line)) for line in place_literals(text.splitlines()))
    patched = made.with_suffix(".s")
    patched.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    features = ",".join(f"+{name}" for name in _FEATURES)
    run("llvm-mc-22", "-triple=xtensa", f"-mattr={features}", "-filetype=obj", patched, "-o", made)
    patched.unlink()


class _Xtensa(Core):
    def compile(self, flags: Sequence[str], source: Path, made: Path) -> None:
        text = made.with_suffix(".s")
        run(CLANG, *flags, "-S", source, "-o", text)
        assemble(text.read_text("utf-8"), made)


_FLAGS = (
    "--target=xtensa-unknown-elf", "-fomit-frame-pointer", "-fno-addrsig",
    *(word for name in _FEATURES for word in ("-Xclang", "-target-feature", "-Xclang", f"+{name}")),
    # Objects are reused by their flags, and must not be once this file has changed.
    f"-DCW_BUILD={file_digest(Path(__file__)).hex()}",
)  # fmt: skip
XTENSA = _Xtensa("xtensa", _FLAGS, "riscv64-unknown-elf")
"""Of picolibc only the headers are used. Those for RISC-V have a time_t of 64 bits."""


def link(name: str, digest: str) -> Path:
    """Build the program of a bundle, and return its ELF file."""
    chip = name.removesuffix("-wolfssl")
    owners = {path: path.stem.partition("_")[0] for path in sorted(PORT.glob("*.c"))}
    sources = [
        path for path, owner in owners.items() if owner == chip or owner not in LOADER_OFFSETS
    ]
    elf = WORK / f"{name}.elf"
    flags = ["-T", PORT / f"{chip}.ld", "-T", PORT / "image.ld", f"-Map={WORK / name}.map"]
    if name == chip:
        objects = compile_all(XTENSA, sources, digest)
    else:
        objects = wolfssl.objects(XTENSA, [*sources, wolfssl.ESPRESSIF_LIBC], digest)
        flags += wolfssl_wraps()
    run("xtensa-lx106-elf-ld", "--no-relax", "--gc-sections", *flags, *objects, "-o", elf)
    return elf


def images(partitions: bytes, name: str, digest: str) -> dict[str, tuple[int, bytes]]:
    """Return ESP-IDF's boot loader, the partition table and the application, with their offsets."""
    elf, chip = link(name, digest), name.removesuffix("-wolfssl")
    app = elf.with_suffix(".bin")
    flash = ("--flash-mode", "dio", "--flash-size", "2MB")
    run(sys.executable, "-m", "esptool", "--chip", chip, "elf2image", *flash, "-o", app, elf)
    loader = unpack() / "espflash" / "bootloaders" / f"{chip}-bootloader.bin"
    return {
        "bootloader.bin": (LOADER_OFFSETS[chip], loader.read_bytes()),
        "partitions.bin": (0x8000, partitions),
        "app.bin": (0x10000, app.read_bytes()),
    }
