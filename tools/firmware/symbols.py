"""Writes the names and modules of a virtual board's functions beside its image."""

import gzip
import hashlib
import re
import subprocess
from bisect import bisect
from pathlib import Path

import msgspec

from cipherwatt_plugins.virtual import image
from cipherwatt_plugins.virtual.flash import Flash
from cipherwatt_plugins.virtual.profiling.symbols import Symbols, file_name, read
from tools.firmware import modules
from tools.firmware.digests import file_digest
from tools.firmware.libraries import SOURCES, WORK

_SYMBOL = re.compile(r"^ *\d+: (\w+) +\d+ (FUNC|OBJECT) .* (\S+)$", re.MULTILINE)
# cw_measure.c keeps the running phase in `now`, at this offset.
_NOW = "static struct {\n    bool marked, running, began, full;\n    CwPhase phase;"
_PHASE_OFFSET = 4


def is_current(bundle: Path) -> bool:
    """Whether a bundle's folder has the symbols of its image, if it needs any."""
    if not _is_emulated(bundle):
        return True
    return (path := _place(bundle)).exists() and read(path).tools_digest == _tools_digest()


def write(bundle: Path) -> None:
    """Store the symbols of a bundle that has just been linked, if it needs any."""
    if _is_emulated(bundle):
        for old in bundle.glob("symbols-*"):
            old.unlink()
        packed = msgspec.json.encode(_symbols(WORK / f"{bundle.name}.elf"))
        _place(bundle).write_bytes(gzip.compress(packed, mtime=0))


def _is_emulated(bundle: Path) -> bool:
    return bundle.name.startswith("virtual-")


def _place(bundle: Path) -> Path:
    code, _ = image.load(Flash(4 << 20, (bundle / "firmware.bin").read_bytes()))
    return bundle / file_name(code)


def _tools_digest() -> str:
    files = Path(__file__), Path(modules.__file__)
    return hashlib.sha256(b"".join(map(file_digest, files))).hexdigest()[:16]


def _symbols(elf: Path) -> Symbols:
    table = subprocess.check_output(["llvm-readelf-22", "--symbols", "--wide", elf], text=True)
    rows = [(int(address, 16), kind, name) for address, kind, name in _SYMBOL.findall(table)]
    # Of several names for one address, the shortest wins. A suffix marks a copy that GCC made.
    names = {
        address & ~1: name.partition(".")[0]
        for address, kind, name in sorted(rows, key=lambda row: (-len(row[2]), row[2]))
        if kind == "FUNC"
    }
    found = modules.sections(elf.with_suffix(".map"))
    code = sorted(part for part in found if part.name.startswith(".text") and part.size)
    section_starts, starts = [part.address for part in code], sorted(names)
    if _NOW not in (SOURCES / "core" / "cw_measure.c").read_text():
        raise SystemExit("cw_measure.c has moved the running phase. Correct _PHASE_OFFSET.")
    (now,) = (address for address, _, name in rows if name == "now")
    phases = _phases()
    return Symbols(
        offsets=[start - image.CODE_ADDRESS for start in starts],
        names=[names[start] for start in starts],
        modules=[code[bisect(section_starts, start) - 1].module for start in starts],
        phase_address=now + _PHASE_OFFSET,
        boot_phase=phases.index("CW_BOOT"),
        first_waiting_phase=phases.index("CW_SEND"),
        tools_digest=_tools_digest(),
    )


def _phases() -> list[str]:
    header = (SOURCES / "core" / "cw_core.h").read_text()
    return re.findall(r"CW_\w+", header.partition("} CwPhase;")[0].rpartition("{")[2])
