"""Where times and values lie in one part of the plot."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PySide6.QtCore import QRectF

from cipherwatt.model.run import Run
from cipherwatt.model.samples import Envelope, Quantity


@dataclass
class Lane:
    """A box in pixels, with its scales. On a log scale the limits are exponents."""

    left: float
    top: float
    width: float
    height: float
    start_s: float
    end_s: float
    low: float = 0.0
    high: float = 1.0
    logarithmic: bool = False

    @property
    def right(self) -> float:
        """Where the box ends."""
        return self.left + self.width

    @property
    def bottom(self) -> float:
        """Where the lowest value lies."""
        return self.top + self.height

    @property
    def box(self) -> QRectF:
        """The box, for Qt."""
        return QRectF(self.left, self.top, self.width, self.height)

    def x(self, time_s: float) -> float:
        """Place a time, no further out than the box's edge."""
        share = (time_s - self.start_s) / (self.end_s - self.start_s)
        return self.left + self.width * (0.0 if share < 0 else 1.0 if share > 1 else share)

    def xs(self, time_s: NDArray[np.float64]) -> NDArray[np.float64]:
        """Place times, no further out than a pixel past the box."""
        places = (time_s - self.start_s) * (self.width / (self.end_s - self.start_s))
        return np.minimum(np.maximum(places, -1), self.width + 1) + self.left

    def ys(self, values: ArrayLike) -> NDArray[np.float64]:
        """Place values, no further out than a pixel past the box."""
        levels = np.asarray(values, np.float64)
        if self.logarithmic:
            levels = np.log10(np.maximum(levels, 10**self.low))
        places = (levels - self.low) * (self.height / (self.high - self.low))
        return self.bottom - np.minimum(np.maximum(places, -1), self.height + 1)

    def time_at(self, x: float) -> float:
        """Return the moment at a place."""
        return self.start_s + (x - self.left) / self.width * (self.end_s - self.start_s)

    def span(self, start_s: float, end_s: float) -> QRectF:
        """Return the part of the box between two times."""
        left = self.x(start_s)
        return QRectF(left, self.top, self.x(end_s) - left, self.height)

    def scale_to(
        self, envelopes: list[Envelope], from_zero: bool, room_px: int = 26, least_high: float = 0.0
    ) -> None:
        """Choose limits that hold the values, with room above for names."""
        values = np.concatenate([part for each in envelopes for part in (each.low, each.high)])
        values = values[np.isfinite(values) & ((values > 0) | (not self.logarithmic))]
        if not len(values):
            self.low, self.high = (-3.0, -1.0) if self.logarithmic else (0.0, 0.05)
            return
        low, high = float(values.min()), float(values.max())
        high = max(high, least_high) if least_high else high
        if self.logarithmic:
            low, high = math.log10(max(low, high * 1e-7)) - 0.1, math.log10(high)
        elif from_zero:
            low, high = min(low, 0.0), max(high, 0.0)
        else:
            low -= max(0.2 * (high - low), 0.005 * abs(high))
        room = max(high - low, 1e-9) * max(0.12, room_px / max(self.height - room_px, room_px))
        self.low, self.high = low, high + room
        if from_zero and not self.logarithmic:  # In steps, so that a live plot keeps still.
            step = 10 ** math.floor(math.log10(self.high - low)) / 2
            self.high = math.ceil(self.high / step) * step

    def envelope(
        self, run: Run, quantity: Quantity, until_s: float, shift_s: float = 0.0
    ) -> Envelope:
        """Return a run's values here. `time_s` has one more, at which the last bin ends."""
        end_s = min(self.end_s, until_s, run.trace.end_s + shift_s)
        pixels = self.width * (end_s - self.start_s) / (self.end_s - self.start_s)
        found = run.trace.envelope(
            self.start_s - shift_s, end_s - shift_s, max(int(pixels), 1), quantity
        )
        return Envelope(np.concatenate([found.time_s + shift_s, [end_s]]), found.low, found.high)
