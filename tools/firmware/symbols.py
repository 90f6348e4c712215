"""Writes the names and modules of a virtual board's functions beside its image."""

import hashlib
from pathlib import Path

from cipherwatt_plugins.building import modules, symbol_table
from cipherwatt_plugins.firmware import symbols
from cipherwatt_plugins.firmware.symbols import file_name, read
from cipherwatt_plugins.virtual import image
from cipherwatt_plugins.virtual.flash import Flash
from tools.firmware.digests import file_digest
from tools.firmware.libraries import WORK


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
        found = symbol_table.symbols_of(WORK / f"{bundle.name}.elf", _tools_digest())
        symbols.write(_place(bundle), found)


def _is_emulated(bundle: Path) -> bool:
    return bundle.name.startswith("virtual-")


def _place(bundle: Path) -> Path:
    code, _ = image.load(Flash(4 << 20, (bundle / "firmware.bin").read_bytes()))
    return bundle / file_name(code)


def _tools_digest() -> str:
    files = Path(symbol_table.__file__), Path(modules.__file__)
    return hashlib.sha256(b"".join(map(file_digest, files))).hexdigest()[:16]
