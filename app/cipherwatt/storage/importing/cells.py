"""Numbers and times as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime

from cipherwatt.model.errors import MissingFact
from cipherwatt.model.units import unit_key

_NUMBER = re.compile(r"([-+]?)\s*([\d.,' ]*\d[.,]?)([eE][-+]?\d+)?\s*([a-zA-Zµμ]{0,3})")
_SPACES = str.maketrans({"\xa0": " ", "\u202f": " ", "\u2009": " ", "−": "-", "–": "-", "’": "'"})
_UNKNOWN = {"nan", "-nan", "n/a", "#n/a", "na", "null", "none", "ovf", "inf", "-inf", "-"}
_DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}([{other}' ]\d{{3}})+)([{mark}]\d*)?")
    for mark, other in ((".", ","), (",", "."))
}
_CLOCK = re.compile(
    r"(?:(.*\d)[ T,]+)?(\d{1,2}):(\d\d)(?::(\d\d))?([.,]\d+)?\s*([ap]m)?\s*(z|utc|[-+]\d\d:?\d\d)?",
    re.I,
)
_COMPACT = re.compile(r"\d{8}T\d{6}([.,]\d+)?Z?")
_DAY_S = 86400


def tidy(cell: str) -> str:
    """Take off what spreadsheets put around a value."""
    return cell.translate(_SPACES).strip().removeprefix("=").strip("\"'").strip()


def is_value(cell: str) -> bool:
    """Whether a tidy cell holds a number or a time."""
    return bool(_NUMBER.fullmatch(cell) or is_stamp(cell) or cell.lower() in _UNKNOWN - {"-"})


def is_stamp(cell: str) -> bool:
    """Whether a tidy cell holds a time of day."""
    return bool(_CLOCK.fullmatch(cell) or _COMPACT.fullmatch(cell))


def decimal_mark(cells: Iterable[str]) -> str:
    """Return the mark that these cells show, or ask if each of them could be read both ways."""
    doubtful = ""
    for cell in cells:
        if found := _NUMBER.fullmatch(cell):
            fits = [mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(found[2])]
            if len(fits) == 1:
                return fits[0]
            doubtful = cell if "," in cell else doubtful
    if doubtful:
        raise MissingFact("decimal", f"The comma in {doubtful} could be a decimal mark, or not.")
    return "."


def number(cell: str, mark: str) -> tuple[float, str]:
    """Return the value of a tidy cell and its unit, or raise `ValueError`."""
    if cell.lower() in _UNKNOWN:
        return math.nan, ""
    found = _NUMBER.fullmatch(cell)
    if not found or not _DIGITS[mark].fullmatch(found[2]):
        raise ValueError(cell)
    digits = re.sub(rf"[^\d{mark}]", "", found[2]).replace(",", ".")
    return float(found[1] + digits + (found[3] or "")), unit_key(found[4])


class Stamps:
    """Turns dates and times of day into seconds from the first."""

    def __init__(self, without_hours: bool = False) -> None:
        self._without_hours = without_hours
        self._first: int | None = None
        self._date = ""
        self._days = 0
        self._last_s = 0

    def seconds(self, cell: str) -> float:
        """Raises `ValueError` for a cell that is no time."""
        if _COMPACT.fullmatch(cell):
            moment = datetime.fromisoformat(cell).replace(tzinfo=UTC)
            whole_s, fraction = (
                int(moment.replace(microsecond=0).timestamp()),
                moment.microsecond / 1e6,
            )
        elif found := _CLOCK.fullmatch(cell):
            whole_s, fraction = self._whole_s(found), float((found[5] or "0").replace(",", "."))
        else:
            raise ValueError(cell)
        if self._first is None:
            self._first = whole_s
        return whole_s - self._first + fraction

    def _whole_s(self, found: re.Match[str]) -> int:
        date, half, zone = found[1] or "", (found[6] or "").lower(), found[7] or "z"
        parts = [int(each) for each in found.group(2, 3, 4) if each]
        # A spreadsheet shortens a time with a fraction to minutes and seconds.
        short = len(parts) == 2 and (found[5] or self._without_hours)
        hours, minutes, seconds = [0, *parts] if short else [*parts, 0][:3]
        if half:
            hours = hours % 12 + 12 * (half == "pm")
        clock_s = 3600 * hours + 60 * minutes + seconds
        if self._date and date != self._date:
            self._days += _days_between(self._date, date)
        elif not date and clock_s < self._last_s - _DAY_S / 2:
            self._days += 1
        self._date, self._last_s = date, clock_s
        east_s = (
            60 * int(zone[0] + "1") * (60 * int(zone[1:3]) + int(zone[-2:]))
            if zone[0] in "+-"
            else 0
        )
        return self._days * _DAY_S + clock_s - east_s


def _days_between(before: str, after: str) -> int:
    """The order of day and month is never stated. A log goes on at the nearest day that fits."""
    orders = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%d %b %Y", "%b %d %Y")
    steps = []
    for order in orders:
        try:
            first, second = (
                datetime.strptime(re.sub(r"\W+", " ", d), order) for d in (before, after)
            )
        except ValueError:
            continue
        steps.append((second - first).days)
    return min(steps, key=abs)
