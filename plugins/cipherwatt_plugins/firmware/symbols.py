"""The functions of a virtual board's image, as a build stores them beside it."""

import gzip
import hashlib
from pathlib import Path

import msgspec

from cipherwatt.plugin import data_folder
from cipherwatt_plugins.firmware.bundle import own_bundles


class Symbols(msgspec.Struct, frozen=True):
    """The lists have an item for each function, in the order of the code."""

    offsets: list[int]
    names: list[str]
    modules: list[str]
    phase_address: int
    """Where the firmware keeps its `CwPhase`."""
    boot_phase: int
    first_waiting_phase: int
    tools_digest: str = ""


def file_name(code: bytes) -> str:
    """The name holds a hash of the code, so no image can get the symbols of another."""
    return f"symbols-{hashlib.sha256(code).hexdigest()[:16]}.json.gz"


def read(path: Path) -> Symbols:
    """Read a file of symbols."""
    return msgspec.json.decode(gzip.decompress(path.read_bytes()), type=Symbols)


def write(path: Path, symbols: Symbols) -> None:
    """Write a file of symbols."""
    path.write_bytes(gzip.compress(msgspec.json.encode(symbols), mtime=0))


def find(code: bytes) -> Symbols | None:
    """Return the symbols of the code in a board's flash, if it is a bundle's."""
    folders = data_folder("firmware_bundles"), own_bundles()
    paths = (path for folder in folders for path in folder.glob(f"*/{file_name(code)}"))
    return next(map(read, paths), None)
