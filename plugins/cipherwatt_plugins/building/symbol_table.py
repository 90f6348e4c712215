"""Reads the names and modules of a virtual board's functions from its ELF file and link map."""

import re
from bisect import bisect
from pathlib import Path
from typing import Any

from cipherwatt_plugins.building import modules
from cipherwatt_plugins.building.compiling import FLASH_ADDRESS, SOURCES
from cipherwatt_plugins.firmware.symbols import Symbols

# cw_measure.c keeps the running phase in `now`, at this offset.
_NOW = "static struct {\n    bool marked, running, began, full;\n    CwPhase phase;"
_PHASE_OFFSET = 4


def symbols_of(elf: Path, tools_digest: str = "") -> Symbols:
    """Return the symbols of an image that has just been linked."""
    from elftools.elf.elffile import ELFFile  # It comes with the extra `build`.

    with elf.open("rb") as file:
        table: Any = ELFFile(file).get_section_by_name(".symtab")
        rows = [(own["st_value"], own["st_info"]["type"], own.name) for own in table.iter_symbols()]
    # Of several names for one address, the shortest wins. A suffix marks a copy that GCC made.
    names = {
        address & ~1: name.partition(".")[0]
        for address, kind, name in sorted(rows, key=lambda row: (-len(row[2]), row[2]))
        if kind == "STT_FUNC"
    }
    found = modules.sections(elf.with_suffix(".map"))
    code = sorted(part for part in found if part.name.startswith(".text") and part.size)
    section_starts, starts = [part.address for part in code], sorted(names)
    measuring = (SOURCES / "core" / "cw_measure.c").read_text("utf-8")
    assert _NOW in measuring, "cw_measure.c has moved the running phase. Correct _PHASE_OFFSET."
    (now,) = (address for address, _, name in rows if name == "now")
    phases = _phases()
    return Symbols(
        offsets=[start - FLASH_ADDRESS for start in starts],
        names=[names[start] for start in starts],
        modules=[code[bisect(section_starts, start) - 1].module for start in starts],
        phase_address=now + _PHASE_OFFSET,
        boot_phase=phases.index("CW_BOOT"),
        first_waiting_phase=phases.index("CW_SEND"),
        tools_digest=tools_digest,
    )


def _phases() -> list[str]:
    header = (SOURCES / "core" / "cw_core.h").read_text("utf-8")
    return re.findall(r"CW_\w+", header.partition("} CwPhase;")[0].rpartition("{")[2])
