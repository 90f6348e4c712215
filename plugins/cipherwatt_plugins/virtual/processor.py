"""A core with its accelerators, and the time that their work takes."""

import math
from collections import defaultdict
from typing import NamedTuple

from cipherwatt_plugins.virtual import engines, timing
from cipherwatt_plugins.virtual.counter import Counts
from cipherwatt_plugins.virtual.cpu import Cpu
from cipherwatt_plugins.virtual.model import Model

_FEATURES = {"bignum": 1, "sha": 2, "aes": 4, "ecc": 8}
_BIGNUM, _SHA, _AES, _BIGNUM_WORDS = 0x50, 0x54, 0x58, 0x60
_ECC, _EXTRAS, _BESIDE_WIFI = 0x100, 0x104, 0x108
_ENGINES = {_BIGNUM: engines.bignum, _AES: engines.aes, _ECC: engines.ecc}
ACCELERATORS = {_BIGNUM: "Bignum", _SHA: "SHA", _AES: "AES", _ECC: "ECC"}

Jobs = dict[tuple[int, int], timing.Work]
"""The accelerators' work, by the node of the call stack that asked for it and by register."""


class Spent(NamedTuple):
    """A stretch of work."""

    seconds: float
    jobs: Jobs


class Processor:
    """The machine maps `cpu`'s memory, runs it, and passes on the accesses to `REGISTERS`."""

    REGISTERS = frozenset({*_ENGINES, _SHA, _BIGNUM_WORDS, _EXTRAS, _BESIDE_WIFI})

    def __init__(self, model: Model) -> None:
        self.cpu = Cpu(model.core, model.cache_bytes)
        self.features = sum(_FEATURES.get(name, 0) for name in model.firmware.accelerators)
        self.beside_wifi = False
        """Set it while the Wi-Fi stack runs, which takes its share of the core and its cache."""
        self._simulates_wifi_load = False
        self._model = model
        self._charged = self.cpu.counts
        """The counts whose time has passed already."""
        self._jobs: Jobs = defaultdict(timing.Work)

    @property
    def is_loaded(self) -> bool:
        """Whether it computes as slowly as beside Wi-Fi."""
        return self.beside_wifi or self._simulates_wifi_load

    def take_work(self, mhz: int) -> Spent:
        """Return how long the work since the last call took, at this clock."""
        jobs, self._jobs = self._jobs, defaultdict(timing.Work)
        work = timing.Work()
        for job in jobs.values():
            work.update(job)
        counts = self.cpu.counts
        for name, now, before in zip(Counts._fields, counts, self._charged, strict=True):
            work[name] = now - before
        self._charged = counts
        if self._model.watch is not None:
            self._model.watch(work)
        modelled_s = timing.seconds(work, self._model.constants, mhz, self.is_loaded)
        return Spent(modelled_s * self._model.computing_factor, jobs)

    def read(self, offset: int) -> int:
        """Read an accelerator's register."""
        model = self._model
        values = {
            _BIGNUM_WORDS: model.bignum_bits // 32,
            _EXTRAS: model.sha_512 + 2 * model.aes_192,
        }
        return values.get(offset, 0)

    def write(self, offset: int, value: int) -> None:
        """Write an accelerator's register."""
        if engine := _ENGINES.get(offset):
            engine(self.cpu, self._model, self._jobs[self.cpu.state.node, offset], value)
        elif offset == _BESIDE_WIFI:
            self._simulates_wifi_load = bool(value)
        elif offset == _SHA:
            # The accelerator's work is counted instead of the instructions that emulate it.
            self.cpu.pause_counting(bool(value))
            work = self._jobs[self.cpu.state.node, offset]
            work["sha_starts"] += bool(value)
            work["sha_blocks"] += math.ceil(value / 64)
