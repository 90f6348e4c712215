"""What the host tells the virtual bench itself, in frames whose kind is a lower-case letter."""

import json
from collections import deque
from typing import NamedTuple

from cipherwatt.plugin import Values
from cipherwatt_plugins.firmware.host_settings import bench_options
from cipherwatt_plugins.net.path import Path
from cipherwatt_plugins.transport.frames import Decoder, Frame

_KINDS = b"nlemdc"


class Lateness(NamedTuple):
    """How long after the board's last data the peer's next data comes."""

    late_s: float = 0.0
    has_crossed: bool = False
    """The peer wrote it without that data, so it counts from the same data as the last answer."""


class HostEnd:
    """See `docs/contributing/firmware.md`. The frames take no board time, and reach no core."""

    def __init__(self) -> None:
        self.options: Values = bench_options({})
        self.path = Path()
        self.sleep_a = 0.0
        """The whole board's sleep current, as the user set it; 0 for the chip's own."""
        self.writes: deque[tuple[Lateness, bytes]] = deque()
        """What the peer wrote to the radio, each with how late it was. Empty data is its close."""
        self._lateness = Lateness()
        self._begun = self._pending = b""

    def take_lateness(self) -> Lateness:
        """Return how late the peer's next data is, once."""
        lateness, self._lateness = self._lateness, Lateness()
        return lateness

    def sift(self, data: bytes) -> bytes:
        """Take ours out of what has come on the line, and return the other whole frames."""
        *pieces, self._pending = (self._pending + data).split(b"\0")
        rest = b""
        for piece in filter(None, pieces):
            framed = b"\0" + piece + b"\0\0"
            # A frame's kind follows its first COBS code. Noise is for the firmware to notice.
            frame = Decoder().feed(framed)[0] if piece[1:2] in _KINDS else piece
            if isinstance(frame, Frame):
                self._handle(frame)
            else:
                rest += framed
        return rest

    def _handle(self, frame: Frame) -> None:
        if frame.kind == "n":
            self.options = bench_options(json.loads(frame.body))
            self.path = Path.of(self.options)
            self.sleep_a = float(self.options["sleep_current_ua"]) / 1e6
        elif frame.kind == "l":
            self._lateness = self._lateness._replace(late_s=int(frame.body) / 1e6)
        elif frame.kind == "e":
            self._lateness = self._lateness._replace(has_crossed=True)
        elif frame.kind == "m":
            self._begun += frame.body
        else:
            self.writes.append((self.take_lateness(), self._begun + frame.body))
            self._begun = b""
