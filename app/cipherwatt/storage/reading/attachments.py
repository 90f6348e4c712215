"""A run's attachments in its file: each list is JSON lines, in a series of gzip members."""

import gzip
import threading
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec
import numpy as np

from cipherwatt.model.attachments import A, Attachment, Attachments
from cipherwatt.storage.format.schema import ATTACHMENT_SUFFIX, attachment_table
from cipherwatt.storage.reading.column import Column
from cipherwatt.storage.reading.session_file import Damaged, SessionFile
from cipherwatt.storage.reading.untrusted_hdf5 import UntrustedHdf5

T = TypeVar("T")

_MOST_BYTES = 64 << 20
"""Of one list, unpacked. The limits of each kind of attachment keep it far below this."""
_PIECE_BYTES = 16 << 10
_GZIP = 31


@dataclass
class _List:
    """One list, and what has been unpacked of it so far."""

    column: Column
    is_damaged: bool = False
    lines: list[bytes] = field(default_factory=list)
    items: tuple[Any, ...] = ()
    _packed: int = 0
    _unpacked: int = 0

    def decoded(self, kind: type[T], first: int = 0) -> list[T]:
        """Return the items from one on, up to any damage."""
        self._catch_up()
        items = []
        try:
            for line in self.lines[first:]:
                items.append(msgspec.json.decode(line, type=kind))
        except (msgspec.DecodeError, UnicodeError):
            self.is_damaged = True
        return items

    def _catch_up(self) -> None:
        """Unpack the members that have been added. Each ends with its own CRC-32."""
        end = len(self.column)
        try:
            while self._packed < end and not self.is_damaged:
                self.lines += self._next_member(end).splitlines()
        except (zlib.error, Damaged):
            self.is_damaged = True

    def _next_member(self, end: int) -> bytes:
        member, text = zlib.decompressobj(_GZIP), bytearray()
        while not member.eof:
            last = min(self._packed + _PIECE_BYTES, end)
            if last == self._packed or self._unpacked + len(text) > _MOST_BYTES:
                raise zlib.error("cut short, or too large")
            text += member.decompress(self.column.read(self._packed, last).tobytes())
            self._packed = last - len(member.unused_data)
        self._unpacked += len(text)
        return bytes(text)


class StoredAttachments(Attachments):
    """The file is first looked at when a list is wanted."""

    def __init__(self, file: SessionFile, group: str, is_new: bool = False) -> None:
        self._file, self._group = file, group
        self._found: dict[str, _List] | None = {} if is_new else None
        self._lock = threading.RLock()

    @property
    def columns(self) -> list[Column]:
        """The tables that may have rows to store."""
        return [found.column for found in (self._found or {}).copy().values()]

    def of(self, kind: type[A]) -> tuple[A, ...]:
        with self._lock:
            if (found := self._lists().get(kind.list_name)) is None:
                return ()
            if added := found.decoded(kind, len(found.items)):
                found.items += tuple(added)
            return found.items

    def plain(self) -> Iterator[tuple[str, list[dict[str, Any]]]]:
        with self._lock:
            return iter([(name, found.decoded(dict)) for name, found in self._lists().items()])

    def is_damaged(self, kind: type[Attachment]) -> bool:
        found = (self._found or {}).get(kind.list_name)
        return found is not None and found.is_damaged

    def damaged(self) -> list[str]:
        with self._lock:
            return [name for name, _ in self.plain() if self._lists()[name].is_damaged]

    def add(self, name: str, items: Sequence[object]) -> None:
        """Add to a list. Only the session's writer calls this."""
        text = b"".join(msgspec.json.encode(item) + b"\n" for item in items)
        packed = np.frombuffer(gzip.compress(text, mtime=0), np.uint8)
        with self._lock:
            new = _List(Column(self._file, self._group, attachment_table(name)))
            self._lists().setdefault(name, new).column.append(packed)

    def _lists(self) -> dict[str, _List]:
        if self._found is None:
            self._found = {name: self._open(name) for name in self._file.inspect(self._names)}
        return self._found

    def _names(self, hdf5: UntrustedHdf5) -> list[str]:
        names = (name.decode(errors="replace") for name in hdf5.names(self._group))
        suffix = ATTACHMENT_SUFFIX
        return [name.removesuffix(suffix) for name in names if name.endswith(suffix)]

    def _open(self, name: str) -> _List:
        table = attachment_table(name)
        try:
            stored = self._file.inspect(lambda hdf5: hdf5.table(self._group, table).rows)
        except Damaged:
            return _List(Column(self._file, self._group, table), is_damaged=True)
        return _List(Column(self._file, self._group, table, stored))
