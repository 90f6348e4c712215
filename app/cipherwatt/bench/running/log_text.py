"""Turns the bytes of a serial log into lines of text, each dated by its first byte."""

import re

from cipherwatt.model import guard
from cipherwatt.model.device_log import LONGEST_LINE, LogLine

_MOST_LINE_BYTES = 8 * LONGEST_LINE
"""More than is kept, so that a secret is masked before the line is cut."""
_PIECE = re.compile(rb"[\r\n]+|[^\r\n]+")
_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_NOT_TEXT = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f\ufffd]")
_LEVEL = re.compile(r"([EW]) \(\d")
_LEVELS = {"E": "error", "W": "warning"}
_KEY_EDGE = re.compile(
    r"-(BEGIN|END) (?:[A-Z0-9 ]*PRIV|EC PR|RSA P|ENCRY)|(BEGIN|END) [A-Z0-9 ]*PRIVATE KEY-"
)
"""A dump of a buffer may cut that line after 16 characters."""
_KEY_TEXT = re.compile(r"[A-Za-z0-9+/=]{16,}|[A-Za-z0-9+/]{2,}=+(?=\W*$|\\n)|^[A-Za-z0-9+/=]+$")
_LONG_WORD = re.compile(r"[A-Za-z0-9+/=]{16,}")
_PEM_LINE = re.compile(r"[A-Za-z0-9+/]{60,}")
_NOT_PEM = re.compile(r"[0-9A-Fa-f]+|[^A-Z]+|[^a-z]+")
"""A digest in hexadecimal, or a row of signs."""
_MOST_KEY_LINES, _NEAR_LINES = 500, 8
"""Other tasks may print between the lines of a key, and a reset may cut it off. So plain words are
masked only near its last line, and what looks like Base64 for much longer."""
_QUIET_S = 0.2


class LogText:
    """Takes the reads in order. The lines' times are on the clock of the reads."""

    def __init__(self, baud: int, now_s: float) -> None:
        self.characters = self.not_text = 0
        """How many have arrived, and how many of those are not text."""
        self._byte_s = 10 / baud
        self._read_s = self._heard_s = self._began_s = now_s
        self._line: bytes | None = b""
        """None during the rest of a line that is too long."""
        self._follows_pem = False
        self._key_lines = 0
        """How many more lines may belong to a key that has begun."""
        self._other_lines = 0
        """How many lines have come since the last that looked like part of a key."""

    def feed(self, data: bytes, now_s: float) -> list[LogLine]:
        """Return the lines that `data` completes."""
        # A native USB port ignores the baud rate. Its bytes came after the previous read, though.
        byte_s = min(self._byte_s, (now_s - self._read_s) / max(len(data), 1))
        self._read_s = now_s
        if data:
            self._heard_s = now_s
        text = data.decode(errors="replace")
        self.characters += len(text)
        self.not_text += len(_NOT_TEXT.findall(text))
        lines: list[LogLine] = []
        for piece in _PIECE.finditer(data):
            if piece[0][0] in b"\r\n":
                lines += self._ended()
            elif self._line is not None:
                if not self._line:
                    self._began_s = now_s - (len(data) - piece.start()) * byte_s
                self._line += piece[0]
                if len(self._line) > _MOST_LINE_BYTES:
                    lines += self._ended()
                    self._line = None
        return lines

    def interrupt(self, now_s: float) -> list[LogLine]:
        """Return a line that has no end, unless it was still arriving: it may end in a secret."""
        if now_s - self._heard_s < _QUIET_S:
            self._line = b""
        return self._ended()

    def _ended(self) -> list[LogLine]:
        data, self._line = (self._line or b"")[:_MOST_LINE_BYTES], b""
        text = self._masked(_ESCAPE.sub("", data.decode(errors="replace"))).expandtabs(4).rstrip()
        if len(text) > LONGEST_LINE:
            text = text[: LONGEST_LINE - 1] + "…"
        if not text.isprintable():
            text = "".join(letter if letter.isprintable() else "\ufffd" for letter in text)
        level = _LEVELS[found[1]] if (found := _LEVEL.match(text)) else ""
        return [LogLine(self._began_s, text, level)] if text else []

    def _masked(self, text: str) -> str:
        """`guard` sees one line at a time. A key in PEM has many, and the first may be missed."""
        edges = ["".join(edge) for edge in _KEY_EDGE.findall(text)]
        is_pem = any(not _NOT_PEM.fullmatch(run) for run in _PEM_LINE.findall(text))
        has_base64 = any(map(_is_base64, _KEY_TEXT.findall(text)))
        self._other_lines = 0 if edges or has_base64 else self._other_lines + bool(text)
        is_near = self._key_lines > 0 and self._other_lines <= _NEAR_LINES
        # After a full line may come the short last one, whose length is a multiple of 4.
        rests = {len(word) % 4 for word in _LONG_WORD.findall(text)}
        is_last = self._follows_pem and (has_base64 or not rests or 0 in rests)
        is_key = is_near or is_pem or is_last or "BEGIN" in edges
        self._follows_pem = is_pem and "-END " not in text if text else self._follows_pem
        self._key_lines -= bool(text)
        if edges:
            self._key_lines = _MOST_KEY_LINES if edges[-1] == "BEGIN" else 0
        return guard.heard(_KEY_TEXT.sub(guard.HIDDEN, text) if is_key else text)


def _is_base64(text: str) -> bool:
    """Two in five of its characters are capitals. Names and topics have far fewer."""
    return text != text.upper() and 6 * sum(map(str.isupper, text)) > len(text)
