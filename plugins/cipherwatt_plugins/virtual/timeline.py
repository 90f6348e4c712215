"""Board time: what the board draws as it passes, and how it relates to the wall clock."""

import math
import time
from collections.abc import Callable
from typing import Protocol

_STEP_S = 0.01
_CATCH_UP_S = 0.1
"""How much of a lag behind the wall clock is made up afterwards."""
_FAST_SERVE_S = 0.03
"""In fast-forward, a busy board serves its ports this often. Each time also wakes the host."""
_FAST_IDLE_RATE = 5.0
_FAST_IDLE_S = 1.0
"""In fast-forward, this much idle time after any activity passes at the rate above. Runs record
idle time around transactions; more than that would only fill a session while the host is busy."""


class Probe(Protocol):
    """Whatever is wired to the board's supply and marker pin."""

    def draw(self, until_s: float, current_a: float) -> None:
        """The board has drawn this current since the last call."""

    def mark(self, time_s: float, high: bool) -> None:
        """The marker pin has changed."""


class Timeline:
    """The bench's one clock. `serve` looks after the ports, waiting at most the seconds given."""

    def __init__(self, probe: Probe, serve: Callable[[float], None]) -> None:
        self.now_s = 0.0
        self.marker = False
        self.idle_a = 0.0
        self.charge_c = self.load_c = 0.0
        """What the board has drawn so far without `load`, and what that has added."""
        self.load: Callable[[float], tuple[float, float]] | None = None
        """What draws beside the core. Given a time, it returns its current and until when."""
        self._probe = probe
        self._serve = serve
        self.fast_forward = False
        self._due = time.perf_counter()
        """The wall-clock time at which board time should have reached `now_s`."""
        self._active_s = 0.0
        self._served = -math.inf
        """The wall-clock time at which `keep_pace` last served the ports."""

    def set_marker(self, high: bool) -> None:
        """Drive the marker pin."""
        if high != self.marker:
            self.marker = high
            self._probe.mark(self.now_s, high)

    def spend(self, duration_s: float, current_a: float) -> None:
        """Account for work that the board has done."""
        self._advance(self.now_s + duration_s, current_a, 0.0 if self.fast_forward else 1.0)
        self._active_s = self.now_s

    def idle_until(self, end_s: float) -> None:
        """Pass time whose length is known: a sleep, bytes on the line, the modelled host."""
        while end_s - self.now_s > _STEP_S:
            self.spend(_STEP_S, self.idle_a)
            self.keep_pace()
        if end_s > self.now_s:
            # A sum could round to just short of the end, and leave a wait for it unmet.
            self._advance(end_s, self.idle_a, 0.0 if self.fast_forward else 1.0)
            self._active_s = end_s

    def keep_pace(self) -> None:
        """Serve the ports, for as long as board time is ahead of the wall clock."""
        if self.fast_forward and time.perf_counter() - self._served < _FAST_SERVE_S:
            return
        self._served = time.perf_counter()
        self._serve(0.0)
        while (ahead_s := self._due - time.perf_counter()) > 0:
            self._serve(ahead_s)

    def hold(self, done: Callable[[], bool], timeout_s: float) -> None:
        """Stand still until `done`, for `timeout_s` at most."""
        while not done() and timeout_s > 0:
            # Counted in steps, so that a suspended computer does not use it up.
            start = time.perf_counter()
            self._serve(_STEP_S)
            timeout_s -= min(time.perf_counter() - start, 2 * _STEP_S)

    def drift(self, done: Callable[[], bool], end_s: float) -> None:
        """Idle along with the wall clock until `done`, or until `end_s`."""
        while not done() and self.now_s < end_s:
            ahead_s = self._due - time.perf_counter()
            self._serve(max(ahead_s, 0.0))
            if not done() and self._due <= time.perf_counter():
                is_fast = self.fast_forward and self.now_s - self._active_s < _FAST_IDLE_S
                rate = _FAST_IDLE_RATE if is_fast else 1.0
                self._advance(min(self.now_s + _STEP_S * rate, end_s), self.idle_a, 1 / rate)

    def _advance(self, until_s: float, current_a: float, wall_share: float) -> None:
        due = self._due + (until_s - self.now_s) * wall_share
        self._due = max(due, time.perf_counter() - _CATCH_UP_S)
        while self.now_s < until_s:
            added_a, change_s = self.load(self.now_s) if self.load else (0.0, until_s)
            before_s, self.now_s = self.now_s, min(change_s, until_s)
            self.charge_c += current_a * (self.now_s - before_s)
            self.load_c += added_a * (self.now_s - before_s)
            self._probe.draw(self.now_s, current_a + added_a)
