"""The lines of a text file, in whatever encoding and with whatever line ends it was saved."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path

from cipherwatt.model.errors import InputError
from cipherwatt.storage.files import open_input

_CHUNK_CHARACTERS = 1 << 21
_LONGEST_LINE = 1 << 16
_INVISIBLE = ("\ufeff", "\u200b", "\x1a", "\0")


def _encoding(head: bytes) -> str:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if head[1::2].count(0) > len(head) // 4:
        return "utf-16-le"
    if head[::2].count(0) > len(head) // 4:
        return "utf-16-be"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def line_blocks(path: Path) -> Iterator[tuple[list[str], bool, float]]:
    """Yield lines, whether the last of them is the file's last and lacks its end, and progress."""
    with open_input(path) as raw:
        size, encoding = max(path.stat().st_size, 1), _encoding(raw.read(65536))
        raw.seek(0)
        file = io.TextIOWrapper(io.BufferedReader(raw), encoding, "replace")
        rest, text = "", file.read(_CHUNK_CHARACTERS)
        while text:
            for character in _INVISIBLE:
                text = text.replace(character, "")
            *lines, rest = (rest + text).split("\n")
            if len(rest) > _LONGEST_LINE or max(map(len, lines[:500]), default=0) > _LONGEST_LINE:
                raise InputError("It has a line of over 65,536 characters. Choose a text log.")
            text = file.read(_CHUNK_CHARACTERS)
            unended = not text and bool(rest.strip())
            yield [*lines, rest] if unended else lines, unended, raw.tell() / size


def preview(path: Path, count: int = 14) -> str:
    """Return the first lines, for a person to look at."""
    for lines, _, _ in line_blocks(path):
        return "\n".join(line[:200] for line in lines[:count])
    return ""
