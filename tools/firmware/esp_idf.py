"""Builds the libraries as ESP-IDF does, for the virtual ESP32 family: with GCC, at its levels."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from cipherwatt_plugins.building.compiling import Unit
from cipherwatt_plugins.building.patches import CARRIES_OF_4, patched
from tools.firmware.compiling import RV32, Core, run
from tools.firmware.libraries import WORK

GCC = "riscv64-unknown-elf-gcc"
# From ESP-IDF's CMakeLists.txt.
_LEVELS = {"os": ("-Os", "-freorder-blocks"), "og": ("-Og", "-fno-shrink-wrap"), "o2": ("-O2",)}
_FOR_GCC = ("-mabi=ilp32", "-fno-jump-tables", "-fno-tree-switch-conversion")
_CLANG_ONLY = ("--target=", "-nostdlibinc")
# ESP-IDF's GCC 14 inlines the additions of the NIST reductions at every level. At -Os, Debian's
# GCC 12 would call them.
_AS_GCC_14 = "-Dinline=inline __attribute__((always_inline))"


@dataclass(frozen=True)
class _SdkBuild(Core):
    """Our own code is compiled as for every other image."""

    level: str = "os"
    as_version_4: bool = False

    def library_unit(self, unit: Unit) -> Unit:
        source, flags = unit
        flags += (*_FOR_GCC, *_LEVELS[self.level])
        if source.name == "ecp_curves.c":
            return source, (*flags, _AS_GCC_14)
        if source.name == "bignum_core.c" and self.as_version_4:
            return _with_constant_time_carries(source), (*flags, f"-I{source.parent}")
        return source, flags

    def compile(self, flags: Sequence[str], source: Path, made: Path) -> None:
        if _FOR_GCC[0] in flags:
            known = (flag for flag in flags if not flag.startswith(_CLANG_ONLY))
            run(GCC, *known, "-c", source, "-o", made)
        else:
            super().compile(flags, source, made)


def _with_constant_time_carries(source: Path) -> Path:
    copy = WORK / "mbedtls4" / source.name
    copy.parent.mkdir(exist_ok=True)
    copy.write_text(patched(source.read_text("utf-8"), CARRIES_OF_4[1]), "utf-8")
    return copy


BUILDS = {
    f"virtual-{RV32.name}-{level}{ending}": _SdkBuild(
        **asdict(RV32), level=level, as_version_4=bool(ending)
    )
    for level in _LEVELS
    for ending in ("", "-mbedtls4")
}
"""By the name of the bundle."""
