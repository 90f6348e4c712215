"""Keeps the window safe and quick while other threads run Python code."""

import gc
import sys

from PySide6.QtCore import QObject

from cipherwatt.gui.document import Document
from cipherwatt.gui.widgets import every

_SWITCH_S = 0.0002
"""Qt gives up Python's lock in many calls. By default, getting it back takes 5 ms each time."""
_TICK_MS = 100
_QUIET_TICKS, _MOST_BUSY_TICKS = 20, 1000
"""A full collection waits until no thread has made many objects for a while, but not for ever."""


class Collector(QObject):
    """Collects garbage on the window's thread alone: Qt crashes if another deletes its objects.

    A full collection blocks for as long as there are objects to search. So those that stay are
    left out: the modules, the window, and a session once it is analysed.
    """

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document, self._usual_switch_s = document, sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_S)
        gc.disable()
        gc.freeze()
        self._frozen_opening, self._has_frozen_runs = document.openings, False
        self._must_thaw = False
        self._busy_ticks = self._quiet_ticks = 0
        self._timer = every(_TICK_MS, self, self._tick)

    def close(self) -> None:
        """Give Python its own settings back."""
        self._timer.stop()
        gc.unfreeze()
        gc.enable()
        sys.setswitchinterval(self._usual_switch_s)

    def _tick(self) -> None:
        document = self._document
        self._quiet_ticks += 1
        if gc.get_count()[0] > gc.get_threshold()[0]:
            gc.collect(1)
            self._busy_ticks, self._quiet_ticks = self._busy_ticks + 1, 0
        if document.openings != self._frozen_opening and document.is_settled:
            gc.freeze()
            self._must_thaw |= self._has_frozen_runs  # The last session's objects are garbage now.
            self._frozen_opening, self._has_frozen_runs = document.openings, bool(document.runs)
        if self._quiet_ticks == _QUIET_TICKS or self._busy_ticks == _MOST_BUSY_TICKS:
            self._collect_all()

    def _collect_all(self) -> None:
        if self._must_thaw:
            gc.unfreeze()
        gc.collect()
        if self._must_thaw:
            gc.freeze()
        self._must_thaw, self._busy_ticks = False, 0
