"""Turns the counts of each call stack into time, while the marker is high."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from numpy.typing import NDArray

from cipherwatt_plugins.firmware.symbols import Symbols
from cipherwatt_plugins.virtual import timing
from cipherwatt_plugins.virtual.counter import Counts
from cipherwatt_plugins.virtual.model import Model
from cipherwatt_plugins.virtual.processor import ACCELERATORS, Processor, Spent
from cipherwatt_plugins.virtual.profiling.call_tree import CallTree

Seconds = NDArray[np.float64]
Hardware = tuple[str, str]
"""The name and the module of a row that is not code."""
OVERHEADS = (("[cache misses]", "Cache misses"), ("[Wi-Fi's share of the core]", "Wi-Fi load"))
_BOOT = "Boot ROM and loader"
_CORE = ""


@dataclass
class Recording:
    """One transaction, by node of the call tree."""

    symbols: Symbols
    nodes: NDArray[np.void] = field(init=False)
    core_s: Seconds = field(default_factory=lambda: np.zeros((0, 1 + len(OVERHEADS))))
    """For each node: the time of its own instructions, then of each of `OVERHEADS`."""
    hardware_s: dict[tuple[int, Hardware], float] = field(
        default_factory=lambda: defaultdict(float)
    )
    """By the node that waited for it."""
    drawn: dict[str, Seconds] = field(default_factory=lambda: defaultdict(lambda: np.zeros(2)))
    """The time and the charge while the core waited for a device, or else worked."""
    radio_c: float = 0.0
    """What the radio drew meanwhile. No function causes that, so none is charged for it."""

    def current_a(self, module: str) -> float:
        """Return the board's mean current during a module's time, without the radio."""
        time_s, charge_c = self.drawn[module if module in self.drawn else _CORE]
        return float(charge_c / time_s)


class Profiler:
    """The machine tells it of all time that passes. It only reads the core's counts."""

    def __init__(self, model: Model, processor: Processor, symbols: Symbols, size: int) -> None:
        self._model, self._processor, self._symbols = model, processor, symbols
        self.tree = CallTree(processor.cpu, symbols, size)
        self._ending = symbols.names.index("cw_measure_end")
        self.last: Recording | None = None
        """The last transaction that has ended."""
        self._open: Recording | None = None
        self._speed = (0, False)
        """The clock, and whether Wi-Fi loads the core, for the counts that the tree holds."""
        self._cost_s = cache(self._find_cost_s)

    def begin(self, boot_s: float, boot_c: float) -> None:
        """Start a transaction. It includes the last boot, if it begins with that phase."""
        self.tree.clear()
        self._open, self.last = Recording(self._symbols), None
        if self.tree.phase[0] == self._symbols.boot_phase:
            self._add_device(self._open, 0, _BOOT, boot_s, boot_c)

    def end(self) -> None:
        """End the transaction, if there is one."""
        if recording := self._open:
            self._add_counts(recording)
            # cw_measure_end stops the firmware's clock, then the marker. Its stacks come last.
            nodes = self.tree.nodes
            count = min(np.flatnonzero(nodes["function"] == self._ending), default=len(nodes))
            recording.nodes, recording.core_s = nodes[:count].copy(), recording.core_s[:count]
            self._open, self.last = None, recording

    def add_work(self, spent: Spent, mhz: int, charge_c: float, radio_c: float) -> None:
        """Take a stretch of work. It lies in one phase, as each change of phase reads the time."""
        recording, speed = self._open, (mhz, self._processor.is_loaded)
        if recording and speed != self._speed:
            self._add_counts(recording)
        self._speed = speed
        if not (recording and self._is_computing):
            return
        recording.drawn[_CORE] += spent.seconds, charge_c
        recording.radio_c += radio_c
        for (node, register), work in spent.jobs.items():
            module = f"{ACCELERATORS[register]} accelerator"
            for name, count in work.items():
                part = "" if name in timing.ACCELERATORS else ": driver"
                rows = (f"[{module}{part}]", module), *OVERHEADS
                for row, cost_s in zip(rows, self._cost_s(name, *speed), strict=True):
                    if cost_s:
                        recording.hardware_s[node, row] += count * cost_s

    def add_wait(self, device: str, duration_s: float, charge_c: float, radio_c: float) -> None:
        """Take time in which the core waited for a device."""
        if self._open and self._is_computing:
            self._add_device(self._open, self.tree.node, device, duration_s, charge_c)
            self._open.radio_c += radio_c

    @property
    def _is_computing(self) -> bool:
        return self.tree.phase[0] < self._symbols.first_waiting_phase

    def _add_device(
        self, recording: Recording, node: int, device: str, duration_s: float, charge_c: float
    ) -> None:
        recording.hardware_s[node, (f"[{device}]", device)] += duration_s
        recording.drawn[device] += duration_s, charge_c

    def _add_counts(self, recording: Recording) -> None:
        costs_s = [self._cost_s(name, *self._speed) for name in Counts._fields]
        core_s = np.einsum("nc,cp->np", self.tree.take_counts(), costs_s)
        core_s[: len(recording.core_s)] += recording.core_s
        recording.core_s = core_s

    def _find_cost_s(self, name: str, mhz: int, is_loaded: bool) -> tuple[float, float, float]:
        """Split the time for one piece of work into its own, and that of each of `OVERHEADS`."""
        model, work = self._model, timing.Work({name: 1})
        own_s, with_misses_s, whole_s = (
            timing.seconds(work, {**model.constants, **without}, mhz, is_loaded)
            * model.computing_factor
            for without in ({"miss_us": 0, "wifi_share": 0}, {"wifi_share": 0}, {})
        )
        return own_s, with_misses_s - own_s, whole_s - with_misses_s
