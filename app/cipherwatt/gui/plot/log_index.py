"""A run's device log, arranged so that the lines in view are found without visiting the others."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cipherwatt.model.attachments import Attachments
from cipherwatt.model.device_log import LONGEST_LINE, LogLine, held, lines_of
from cipherwatt.model.errors import CipherWattError

TONES = {"": "muted", "warning": "warning", "error": "danger"}
"""The theme's colour for each level, the most severe last."""


class LogIndex:
    """It never changes. A log that has grown gets a new one."""

    def __init__(self, lines: Sequence[LogLine] = (), unstored: int = 0) -> None:
        self.lines, self.unstored = lines, unstored
        self.longest = max((line.text[:LONGEST_LINE] for line in lines), key=len, default="")
        self.times_s = np.array([line.time_s for line in lines], np.float64)
        self.levels_s = {
            level: np.array([line.time_s for line in lines if line.level == level], np.float64)
            if level
            else self.times_s
            for level in TONES
        }

    def updated(self, run: Attachments) -> "LogIndex":
        """Return the index of the run's lines as they are now. This may take long."""
        try:
            if len(run.of(LogLine)) + len(held(run)) == len(self.lines):
                return self
            return LogIndex(lines_of(run), len(held(run)))
        except CipherWattError:  # The plot shows why the file cannot be read.
            return self


def nearest(times_s: NDArray[np.float64], time_s: float) -> int:
    """Return the place of the nearest of some sorted times. There is at least one."""
    first = max(int(times_s.searchsorted(time_s)) - 1, 0)
    return first + int(np.abs(times_s[first : first + 2] - time_s).argmin())
