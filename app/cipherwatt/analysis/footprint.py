"""The flash and RAM that one build takes, by module, beside what its board has."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from cipherwatt.analysis.table import Cell, Column, Table
from cipherwatt.model.settings import Values
from cipherwatt.model.units import MISSING

CONFIGURATION, MODULES = "build_configuration", "build_modules"
"""In a run's provenance. Both are too long for a table's cell."""
DIGEST = "build_digest"
SIZE_METRICS = ("flash_bytes", "library_flash_bytes", "static_ram_bytes")
OWN_SIZE = "On a virtual board, set sdk=minimal, or use a build from cipherwatt build."
"""How to get the size of a setup that ran on the image with everything in it."""
SCOPE_LINES = (
    "CipherWatt's firmware takes the place of your application.",
    "An operating system, a network stack and a boot loader are not included.",
)
SCOPE = " ".join(SCOPE_LINES)
_NOT_LIBRARY = (
    "CipherWatt firmware", "Accelerator drivers", "Secure element driver", "C library",
    "Compiler runtime", "Strings and constants",
)  # fmt: skip


class Part(NamedTuple):
    """A module, or another row of the table. None where it takes none of that memory."""

    name: str
    flash_bytes: int | None
    ram_bytes: int | None


@dataclass(frozen=True)
class Footprint:
    """`flash_bytes` includes the certificate bundle. `modules` has the largest first."""

    name: str
    flash_bytes: int
    bundle_bytes: int
    library_flash_bytes: int | None
    static_ram_bytes: int
    modules: tuple[Part, ...]
    heap_bytes: int | None
    stack_bytes: int | None
    board_flash_bytes: int | None
    board_ram_bytes: int | None
    is_out_of_memory: bool

    @property
    def ram_bytes(self) -> int | None:
        """Static RAM with the peaks of heap and stack; None until a run gives those."""
        if self.heap_bytes is None:
            return None
        return self.static_ram_bytes + self.heap_bytes + (self.stack_bytes or 0)

    @property
    def lacks(self) -> list[str]:
        """What the board has too little of: "flash", "RAM", both or neither."""
        ram_bytes = self.ram_bytes or self.static_ram_bytes
        is_over = {
            "flash": self.flash_bytes > (self.board_flash_bytes or self.flash_bytes),
            "RAM": self.is_out_of_memory or ram_bytes > (self.board_ram_bytes or ram_bytes),
        }
        return [name for name, over in is_over.items() if over]

    @property
    def fits(self) -> bool | None:
        """None if the board's sizes or the heap are unknown, and nothing else rules it out."""
        if self.lacks:
            return False
        return True if self.board_flash_bytes and self.board_ram_bytes and self.ram_bytes else None


def is_whole_image(provenance: Values) -> bool:
    """Whether a run used the bundled image, whose size is not that of its setup."""
    return "firmware_digest" in provenance and DIGEST not in provenance


def own_size(provenance: Values, name: str) -> int | None:
    """Return a size that a run has stored, unless it is of the image with everything in it."""
    size = None if is_whole_image(provenance) else _size(provenance.get(name))
    if size is not None and name == "flash_bytes":
        return size + _bundle_bytes(provenance)
    return size


def footprint_of(
    provenance: Values,
    heap_bytes: int | None = None,
    stack_bytes: int | None = None,
    is_out_of_memory: bool = False,
) -> Footprint | None:
    """Read the provenance of a run, or `Build.sizes`. None if it has no size of its own."""
    if (flash_bytes := own_size(provenance, "flash_bytes")) is None:
        return None
    return Footprint(
        name=str(provenance.get("build_name", "")),
        flash_bytes=flash_bytes,
        bundle_bytes=_bundle_bytes(provenance),
        library_flash_bytes=_size(provenance.get("library_flash_bytes")),
        static_ram_bytes=_size(provenance.get("static_ram_bytes")) or 0,
        modules=_modules(str(provenance.get(MODULES, ""))),
        heap_bytes=heap_bytes,
        stack_bytes=stack_bytes,
        board_flash_bytes=_size(provenance.get("board_flash_bytes")) or None,
        board_ram_bytes=_size(provenance.get("board_ram_bytes")) or None,
        is_out_of_memory=is_out_of_memory,
    )


def _size(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 1 << 48 else None


def _bundle_bytes(provenance: Values) -> int:
    return _size(provenance.get("certificate_bundle_flash_bytes")) or 0


def _modules(text: str) -> tuple[Part, ...]:
    """A damaged list gives no modules, and leaves the totals."""
    try:
        parts = [Part(name, *map(_size, sizes)) for name, sizes in json.loads(text).items()]
    except (ValueError, TypeError, AttributeError, RecursionError):
        return ()
    if any(None in part for part in parts):
        return ()
    return tuple(sorted(parts, key=lambda part: -(part.flash_bytes or 0)))


def kib(size_bytes: int | None) -> str:
    """Write a size as a datasheet gives a chip's memory: "128 KiB", "43.2 KiB"."""
    if size_bytes is None:
        return MISSING
    return f"{size_bytes / 1024:,.{1 if size_bytes % 1024 else 0}f} KiB"


def verdict(own: Footprint, board: str = "the board") -> str:
    """Say in a sentence whether it fits, with what it takes of the board's flash and RAM."""

    def share(size_bytes: int, whole_bytes: int | None) -> str:
        return kib(size_bytes) + (f" of {kib(whole_bytes)}" if whole_bytes else "")

    ram = share(own.ram_bytes or own.static_ram_bytes, own.board_ram_bytes)
    ram += "" if own.ram_bytes else " before heap and stack"
    sizes = f"flash {share(own.flash_bytes, own.board_flash_bytes)}, RAM {ram}"
    if own.is_out_of_memory and (own.ram_bytes or 0) <= (own.board_ram_bytes or 0):
        sizes += ", but the heap ran out. The run's error gives the size that it needs"
    if own.lacks:
        return f"Too little {' and '.join(own.lacks)} on {board}: {sizes}."
    return f"Fits {board}: {sizes}." if own.fits else f"On {board}: {sizes}."


def _rows(own: Footprint) -> list[Part]:
    def total(name: str, parts: list[Part]) -> Part:
        flash_bytes = sum(part.flash_bytes or 0 for part in parts)
        return Part(name, flash_bytes, sum(part.ram_bytes or 0 for part in parts))

    library = [part for part in own.modules if part.name not in _NOT_LIBRARY]
    others = [part for part in own.modules if part.name in _NOT_LIBRARY]
    listed = total("", list(own.modules))
    rest = Part(
        "Padding and headers" if own.modules else "Image",
        max(own.flash_bytes - own.bundle_bytes - (listed.flash_bytes or 0), 0),
        max(own.static_ram_bytes - (listed.ram_bytes or 0), 0),
    )
    rows = [
        *(part._replace(name=f"  {part.name}") for part in library),
        total("Library subtotal", library),
        *others,
        rest,
        Part("Certificate bundle", own.bundle_bytes, None),
        Part("Heap peak", None, own.heap_bytes),
        Part("Stack peak", None, own.stack_bytes),
        Part("Total", own.flash_bytes, own.ram_bytes or own.static_ram_bytes),
        Part("The board has", own.board_flash_bytes, own.board_ram_bytes),
    ]
    return [row for row in rows if row.flash_bytes or row.ram_bytes]


def _cell(size_bytes: int | None) -> Cell:
    return Cell(tone="muted") if size_bytes is None else Cell(f"{size_bytes:,}", size_bytes)


_COLUMNS: list[Column[Part]] = [
    Column("Part", lambda part: part.name, align="left"),
    Column("Flash (bytes)", lambda part: _cell(part.flash_bytes), "Code and constants."),
    Column("RAM (bytes)", lambda part: _cell(part.ram_bytes), "Of a module: data and bss."),
]


def footprint_table(own: Footprint) -> Table[Part]:
    """List the library's modules, then the rest, the total and what the board has."""
    return Table(_COLUMNS, _rows(own), SCOPE_LINES)


def footprint_json(own: Footprint) -> dict[str, Any]:
    """Return the same figures, ready for `json.dumps`."""
    return {
        "build": own.name or None,
        "fits": own.fits,
        "lacks": [name.lower() for name in own.lacks],
        "flash_bytes": own.flash_bytes,
        "library_flash_bytes": own.library_flash_bytes,
        "certificate_bundle_flash_bytes": own.bundle_bytes,
        "ram_bytes": own.ram_bytes,
        "static_ram_bytes": own.static_ram_bytes,
        "heap_peak_bytes": own.heap_bytes,
        "stack_peak_bytes": own.stack_bytes,
        "board_flash_bytes": own.board_flash_bytes,
        "board_ram_bytes": own.board_ram_bytes,
        "modules": [
            {"name": name, "flash_bytes": flash_bytes, "static_ram_bytes": ram_bytes}
            for name, flash_bytes, ram_bytes in own.modules
        ],
    }
