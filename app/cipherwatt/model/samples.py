"""Samples, and the interface through which any length of them is read.

A sample holds from its own time until the next sample's; the last one of a trace holds for as long
as the one before it. A gap is a sample whose current is NaN: it is never counted as zero.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntFlag
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cipherwatt.model.digital import Seen

Quantity = Literal["current_a", "voltage_v", "power_w"]


class Flag(IntFlag):
    """What is wrong with a sample."""

    GAP = 1
    """Samples were lost from here to the next one."""
    CLIPPED = 2
    """The sensor was at the end of its range."""
    PAUSE = 4
    """Nothing was recorded from here to the next sample, on purpose. The current is NaN."""
    CHANGED = 8
    """With `GAP`: the file's samples are not those that were recorded, and are left out."""


@dataclass(frozen=True, eq=False)
class Samples:
    """Columns of equal length, in rising time. An unknown voltage is NaN."""

    time_s: NDArray[np.float64]
    current_a: NDArray[np.float32]
    voltage_v: NDArray[np.float32]
    flags: NDArray[np.uint8]
    digital: NDArray[np.uint8] | None = None
    """The levels of the digital inputs, if there are any. They mean nothing in a gap."""

    @classmethod
    def of(
        cls,
        time_s: ArrayLike = (),
        current_a: ArrayLike = np.nan,
        voltage_v: ArrayLike = np.nan,
        flags: ArrayLike = 0,
        digital: ArrayLike | None = None,
    ) -> "Samples":
        """Build samples from arrays, or from scalars that stand for a whole column."""
        times = np.asarray(time_s, np.float64)
        return cls(
            times,
            np.broadcast_to(np.asarray(current_a, np.float32), times.shape),
            np.broadcast_to(np.asarray(voltage_v, np.float32), times.shape),
            np.broadcast_to(np.asarray(flags, np.uint8), times.shape),
            None
            if digital is None
            else np.broadcast_to(np.asarray(digital, np.uint8), times.shape),
        )

    @classmethod
    def join(cls, blocks: Sequence["Samples"]) -> "Samples":
        """Put blocks end to end."""
        if len(blocks) < 2:
            return blocks[0] if blocks else cls.of()
        has_digital = any(block.digital is not None for block in blocks)
        columns = (block.columns(has_digital) for block in blocks)
        return cls(*map(np.concatenate, zip(*columns, strict=True)))

    def columns(self, with_digital: bool) -> list[NDArray[Any]]:
        """Return the columns in their order. Levels that the samples do not have are low."""
        columns: list[NDArray[Any]] = [self.time_s, self.current_a, self.voltage_v, self.flags]
        if with_digital:
            columns.append(np.zeros(len(self), np.uint8) if self.digital is None else self.digital)
        return columns

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "Samples":
        return Samples(*(column[rows] for column in self.columns(self.digital is not None)))


@dataclass(frozen=True)
class RangeStats:
    """Figures for a range of time. A sample that the range cuts counts for its share.

    `samples` and `covered_s` leave gaps out. A figure is None where no sample gives it, and
    `energy_j` also where a voltage is unknown. `flags` joins the flags of all samples touched.
    """

    samples: int = 0
    covered_s: float = 0.0
    charge_c: float | None = None
    energy_j: float | None = None
    min_current_a: float | None = None
    max_current_a: float | None = None
    min_voltage_v: float | None = None
    max_voltage_v: float | None = None
    flags: int = 0

    @property
    def mean_current_a(self) -> float | None:
        """The charge over the time that samples cover."""
        return self.charge_c / self.covered_s if self.charge_c is not None else None

    @property
    def mean_power_w(self) -> float | None:
        """The energy over the time that samples cover."""
        return self.energy_j / self.covered_s if self.energy_j is not None else None


@dataclass(frozen=True, eq=False)
class Envelope:
    """The lowest and highest value per bin, each bin starting at its `time_s`. NaN in a gap."""

    time_s: NDArray[np.float64]
    low: NDArray[np.float32]
    high: NDArray[np.float32]


class Trace(Protocol):
    """The samples of one run, of any length. It may grow, and any thread may read it."""

    @property
    def start_s(self) -> float:
        """When the first sample begins; 0 with no samples."""

    @property
    def end_s(self) -> float:
        """When the last sample ends; 0 with no samples."""

    def __len__(self) -> int:
        """The number of rows, gaps included."""

    def read(self, start_s: float = -np.inf, end_s: float = np.inf) -> Samples:
        """Return every sample that overlaps the range."""

    def blocks(self, start_s: float = -np.inf, end_s: float = np.inf) -> Iterator[Samples]:
        """Yield what `read` returns, in pieces of bounded size."""

    def stats(self, start_s: float = -np.inf, end_s: float = np.inf) -> RangeStats:
        """Return exact figures for the range, in a time that does not grow with its length."""

    def envelope(
        self, start_s: float, end_s: float, bins: int, quantity: Quantity = "current_a"
    ) -> Envelope:
        """Return about `bins` bins for a plot, or the samples themselves if they are fewer."""

    def gaps(self, start_s: float, end_s: float, bins: int) -> NDArray[np.float64]:
        """Return where samples were lost, however few, to within one of `bins` bins."""

    def digital(self, start_s: float, end_s: float, bins: int) -> Seen:
        """Return the levels that the digital inputs had in each of `bins` equal parts."""
