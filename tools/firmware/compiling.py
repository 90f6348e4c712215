"""Compiles the core and all its libraries for one processor, with Debian's toolchains."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cipherwatt_plugins.building.compiling import (
    BARE_FLAGS,
    CORE_FLAGS,
    Toolchain,
    Unit,
    own_flags,
    stamp,
)
from tools.firmware.libraries import ROOT, SOURCES, UNPACKED, WORK, unpack

CLANG = os.environ.get("CLANG", "clang-22")
OBJCOPY = os.environ.get("OBJCOPY", "llvm-objcopy-22")
WARNINGS = ("-Wall", "-Wextra", "-Werror")
_PICOLIBC = Path("/usr/lib/picolibc")


@dataclass(frozen=True)
class Core(Toolchain):
    """A processor: its compiler flags, and where Debian keeps its C library and libgcc."""

    triple: str = ""
    multilib: str = ""

    @property
    def compile_flags(self) -> tuple[str, ...]:
        if not self.triple:
            return self.flags
        headers = _PICOLIBC / self.triple / "include"
        return (*self.flags, *BARE_FLAGS, "-nostdlibinc", f"-isystem{headers}")

    def library_unit(self, unit: Unit) -> Unit:
        """Return how one file of a library is to be compiled."""
        return unit

    def compile(self, flags: Sequence[str], source: Path, made: Path) -> None:
        run(CLANG, *flags, "-c", source, "-o", made)

    def run_linker(self, *words: object) -> None:
        run("ld.lld-22", *words)

    def runtime(self) -> list[Path]:
        libgcc = max(Path("/usr/lib/gcc", self.triple).glob(f"*/{self.multilib}/libgcc.a"))
        return [_PICOLIBC / self.triple / "lib" / "release" / self.multilib / "libc.a", libgcc]


def _cortex(name: str, multilib: str) -> Core:
    return Core(name, CORE_FLAGS[name], "arm-none-eabi", f"thumb/{multilib}/nofp")


RV32 = Core("rv32imc", CORE_FLAGS["rv32imc"], "riscv64-unknown-elf", "rv32im/ilp32")
M0 = _cortex("cortex-m0", "v6-m")
M3 = _cortex("cortex-m3", "v7-m")
M4 = _cortex("cortex-m4", "v7e-m")
HOST = Core(
    "host",
    ("-DCW_LOOPBACK", "-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"),
)


def run(*words: object, cwd: Path = ROOT, **environment: str) -> None:
    """Run a tool, and end the build if it fails."""
    if subprocess.run(
        [str(word) for word in words], cwd=cwd, env=os.environ | environment
    ).returncode:
        raise SystemExit(f"{words[0]} failed.")


def include_flags() -> list[str]:
    """Return the definitions and header folders that all firmware sources share."""
    foreign = ("mbedtls/include", "micro-ecc", "monocypher", "monocypher/optional", "mldsa")
    return [
        *own_flags(),
        '-DMBEDTLS_CONFIG_FILE="cw_mbedtls_config.h"',
        '-DMLD_CONFIG_FILE="post_quantum_config.h"',
        '-DMLK_CONFIG_FILE="post_quantum_config.h"',
        "-DuECC_SUPPORTS_secp160r1=0",
        *(f"-isystem{unpack() / name}" for name in foreign),
    ]


def _library_units() -> list[Unit]:
    plain = [
        *sorted((UNPACKED / "mbedtls" / "library").glob("*.c")),
        UNPACKED / "monocypher" / "monocypher.c",
        UNPACKED / "monocypher" / "optional" / "monocypher-ed25519.c",
    ]
    units: list[Unit] = [(path, ()) for path in plain]
    # Its Arm assembly needs GCC's syntax, so every target gets the portable C.
    units.append((UNPACKED / "micro-ecc" / "uECC.c", ("-DuECC_PLATFORM=0", "-DuECC_WORD_SIZE=4")))
    for prefix, source, levels in (
        ("MLD", "mldsa/mldsa_native.c", (44, 65, 87)),
        ("MLK", "mlkem/mlkem_native_bcm.c", (768, 1024)),
    ):
        for level in levels:
            sharing = "WITH_SHARED" if level == levels[0] else "NO_SHARED"
            flags = (f"PARAMETER_SET={level}", f"MULTILEVEL_{sharing}")
            units.append((UNPACKED / source, tuple(f"-D{prefix}_CONFIG_{flag}" for flag in flags)))
    return units


def compile_all(core: Core, extra: Sequence[Path], digest: str) -> list[Path]:
    """Return the objects of the core, mbedTLS, the other libraries and `extra`."""
    unpack()
    own = sorted([*SOURCES.glob("core/*.c"), *SOURCES.glob("bundled/*.c")])
    units = [core.library_unit(unit) for unit in _library_units()]
    units += [(path, WARNINGS) for path in (*own, *extra, stamp(WORK / core.name, digest))]
    configs = b"".join(path.read_bytes() for path in sorted(SOURCES.glob("bundled/*.h")))
    return compile_units(core, units, configs)


def compile_units(core: Core, units: Sequence[Unit], configs: bytes) -> list[Path]:
    """Return an object for each. Unchanged ones are reused: a library's while `configs` is."""
    headers = b"".join(path.read_bytes() for path in sorted(SOURCES.rglob("*.h")))
    flags = [*include_flags(), f"-ffile-prefix-map={ROOT}=."]
    return core.objects(
        flags, units, WORK / core.name, lambda unit: headers if WARNINGS[0] in unit[1] else configs
    )


def link(core: Core, name: str, objects: Sequence[Path], *flags: str) -> tuple[bytes, int]:
    """Link the bundle of a port that has no SDK. Return its code and its entry point."""
    return core.link(WORK / f"{name}.elf", objects, *flags)


def linked_bytes(name: str, sources: Sequence[Path]) -> int:
    """Return the flash that `sources` take in a bundle, by its link map; 0 if it has none."""
    path, stems = WORK / f"{name}.map", {source.stem for source in sources}
    # GNU's linker lists what it dropped before this heading.
    text = path.read_text().rpartition("Linker script and memory map")[2] if path.exists() else ""
    section, made = r"\.(?:text|s?rodata|s?data)", r"\S*[/(]([\w-]+)-\w{12}\.o"
    by_lld = rf"^ *\w+ +\w+ +(\w+) +\d+ +{made}\)?:\({section}"
    by_gnu = rf"^ {section}\S*\s+0x\w+ +(0x\w+) {made}"
    rows = [row for form in (by_lld, by_gnu) for row in re.findall(form, text, re.MULTILINE)]
    return sum(int(size, 16) for size, stem in rows if stem in stems)


def build_host(digest: str) -> Path:
    """Build the core as a program for this computer, under sanitizers."""
    program = WORK / "host-firmware"
    ports = [SOURCES / "ports" / "host" / "port.c", SOURCES / "ports" / "sockets" / "cw_sockets.c"]
    objects = compile_all(HOST, ports, digest)
    run(CLANG, *HOST.flags, "-fuse-ld=lld", "-Wl,--gc-sections", *objects, "-o", program)
    return program
