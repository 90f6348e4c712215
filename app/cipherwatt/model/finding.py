"""The outcome of one check on a bench."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """What was checked, what was seen and, unless all is well, what to do about it."""

    check: str
    level: Literal["ok", "warning", "problem"]
    text: str
    cure: str = ""
