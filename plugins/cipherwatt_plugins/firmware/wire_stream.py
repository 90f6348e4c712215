"""The board's connection as frames on its serial link.

That is `link=wire`. A virtual board's radio reaches the host the same way, in frames with
lower-case types, which the virtual bench takes off the line before they cost any board time.
"""

import struct
import time
from collections import deque
from collections.abc import Callable
from typing import Protocol

from cipherwatt.plugin import Job
from cipherwatt_plugins.firmware.link import Link, Reply
from cipherwatt_plugins.net.delays import Delays
from cipherwatt_plugins.net.path import SEGMENT_BYTES
from cipherwatt_plugins.net.stream import Stream
from cipherwatt_plugins.net.tls import records
from cipherwatt_plugins.transport.frames import MAX_BODY

Frames = list[tuple[str, bytes]]
_DATA_KINDS = ("D", "d", "m")
_BULK_BYTES = 16384
_PROGRESS_BYTES = 250_000


class Watcher(Protocol):
    """What a stream uses of a `Transactor`."""

    link: Link
    job: Job
    silence_s: float

    def watch(self) -> None:
        """Raise if there is no reason to wait for the board any longer."""


class WireStream(Stream):
    """The board pulls: one answer for each GET."""

    _close_kind = "C"

    def __init__(self, transactor: Watcher) -> None:
        self._transactor = transactor
        self._link = transactor.link
        self._unsent: deque[Frames] = deque()
        self._asked: Reply | None = None
        """The command whose GET awaits an answer."""
        self._asked_s = self._board_s = self._limit_s = 0.0
        """When that GET came. Over datagrams: also by the board's clock, and how long it waits."""
        self._received: deque[bytes] = deque()
        self._hello = b""
        self._closed_here = self._closed_there = False
        self._counted, self._moved_bytes = self._link.reply, 0
        """A transaction, and how much has passed in it."""

    def send(self, data: bytes) -> None:
        self._unsent += self._answers(data)
        self._exchange()

    def poll(self, wait_s: float) -> bytes | None:
        self._exchange()
        if not self._received and not self._closed_there:
            self._link.pump(wait_s)
            self._exchange()
        if self._received:
            return self._received.popleft()
        if self._closed_there:
            return b""
        self._transactor.watch()
        self._exchange()
        return None

    def close(self) -> None:
        self._closed_here = True
        self.flush()

    def flush(self) -> None:
        """Serve the board until its transaction has ended, as it may still need what is queued."""
        link = self._link
        while not link.reply.done and not link.reply.damaged:
            self._exchange()
            link.pump()
            self._transactor.job.check()
            if time.monotonic() - link.heard_s > self._transactor.silence_s:
                return
        self._exchange()

    def _answers(self, data: bytes) -> list[Frames]:
        return [[("D", data[at : at + MAX_BODY])] for at in range(0, len(data), MAX_BODY)]

    def _exchange(self) -> None:
        reply = self._link.reply
        while reply.events:
            frame = reply.events.popleft()
            if frame.kind == "G":
                self._asked = reply
                self._hear_get(frame.body)
            elif frame.kind == "D":
                self._hear_frame(frame.body)
            elif frame.kind == "C":
                self._closed_there = True
        if self._asked is reply and not reply.done and (answer := self._next_answer()):
            self._asked = None
            for kind, body in answer:
                self._link.send(kind, body)
                self._note("received", body if kind in _DATA_KINDS else b"")
                self._count(len(body))

    def _hear_frame(self, body: bytes) -> None:
        data, self._hello = self._hello + body, b""
        # A DTLS hello is one datagram, but with a large ticket it takes more than one frame.
        if len(body) == MAX_BODY and records.is_cut_hello(data):
            self._hello = data
            return
        self._note("sent", data)
        self._hear_data(data)
        self._count(len(data))

    def _count(self, size: int) -> None:
        """Report the progress of a large transfer, which can take minutes."""
        before = self._moved_bytes if self._counted is self._link.reply else 0
        self._counted, self._moved_bytes = self._link.reply, (moved := before + size)
        if moved // _PROGRESS_BYTES == before // _PROGRESS_BYTES:
            return
        text = f"Transferred {moved / 1e6:.1f} MB"
        if left := sum(len(body) for answer in self._unsent for _, body in answer):
            total = moved + left
            self._transactor.job.progress(f"{text} of {total / 1e6:.1f} MB", moved / total)
        else:
            self._transactor.job.progress(text, None)

    def _hear_get(self, body: bytes) -> None:
        board_us, limit_us = struct.unpack("<QQ", body) if body else (0, 0)
        self._board_s, self._limit_s = board_us / 1e6, limit_us / 1e6
        self._asked_s = time.monotonic()

    def _hear_data(self, data: bytes) -> None:
        self._received.append(data)

    def _next_answer(self) -> Frames:
        if self._unsent:
            return self._unsent.popleft()
        if self._closed_here:
            return [(self._close_kind, b"")]
        return [("T", b"")] if self._has_lapsed() else []

    def _has_lapsed(self) -> bool:
        return 0 < self._limit_s <= time.monotonic() - self._asked_s


def lateness(late_s: float) -> Frames:
    """Tell the virtual bench that the next frame comes so long after the board's last data."""
    return [("l", b"%d" % round(late_s * 1e6))] if late_s > 0 else []


class SimulatedStream(WireStream):
    """To a virtual board, whose clock stops while the host works. Delays are sent as numbers."""

    def __init__(self, transactor: Watcher, delays: Delays | None) -> None:
        """Without `delays` the link is Wi-Fi, and the bench applies the path itself."""
        super().__init__(transactor)
        self._delays = delays
        self._close_kind = "C" if delays else "c"
        self.peer_took_s: Callable[[], float] = float
        """How long a real peer has taken to answer. The host's own time never counts."""
        self._tail = b""
        self._heard = self._read = self._heard_before = 0
        """Pieces of the board's data: in all, read by the peer, and before the last answer."""
        self._answers_given = 0
        self._read_for: deque[int] = deque()
        """For each of `_unsent`, how many the peer had read when it wrote that."""

    def send(self, data: bytes) -> None:
        data, self._tail = self._tail + data, b""
        if not self._delays and len(data) >= _BULK_BYTES:
            # A server's TCP fills the last packet of one record with the start of the next.
            whole = len(data) - len(data) % SEGMENT_BYTES
            data, self._tail = data[:whole], data[whole:]
        super().send(data)

    def poll(self, wait_s: float) -> bytes | None:
        data = super().poll(wait_s)
        self._read += bool(data)
        if data and self._delays:
            self._delays.heard(len(data))
        return data

    def _answers(self, data: bytes) -> list[Frames]:
        if not data:
            return []
        late_s = self.peer_took_s() + (self._delays.answer_s(len(data)) if self._delays else 0.0)
        late = lateness(late_s)
        first, *rest = answers = super()._answers(data)
        self._read_for += [self._read] * (len(answers) if self._delays else 1)
        if self._delays:
            return [late + first, *rest]
        pieces = [body for ((_, body),) in answers]
        return [[*late, *(("m", piece) for piece in pieces[:-1]), ("d", pieces[-1])]]

    def _next_answer(self) -> Frames:
        if not self._unsent:
            self._unsent += self._answers(self._tail)
            self._tail = b""
        if not self._unsent:
            return super()._next_answer()
        # An answer that was already on its way, as to early data, waits for nothing sent since.
        read = self._read_for.popleft()
        has_crossed = self._answers_given > 0 and read <= self._heard_before < self._heard
        self._answers_given += 1
        if not has_crossed:
            self._heard_before = self._heard
        return [("e", b""), *self._unsent.popleft()] if has_crossed else self._unsent.popleft()

    def _hear_data(self, data: bytes) -> None:
        self._heard += 1
        super()._hear_data(data)

    def _has_lapsed(self) -> bool:
        return False
