"""A processor core in the Unicorn emulator, with an exact count of its instructions."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from unicorn import arm_const, riscv_const
from unicorn import unicorn_const as const
from unicorn.unicorn import Uc, UcError

from cipherwatt.plugin import DeviceError

_NOWHERE = 0xFFFFFFF0
_PAGE_BYTES = 4096
_PROBE_COUNT = 1237
_PROBE_WORDS = 512


class Fault(Exception):
    """The firmware did something that the chip cannot do."""


@dataclass(frozen=True)
class _Architecture:
    family: int
    mode: int
    model: int
    pc: int
    sp: int
    thumb: int
    spin: bytes
    """An instruction that jumps to itself."""


def _cortex(model: int) -> _Architecture:
    return _Architecture(
        const.UC_ARCH_ARM,
        const.UC_MODE_THUMB,
        model,
        arm_const.UC_ARM_REG_PC,
        arm_const.UC_ARM_REG_SP,
        1,
        b"\xfe\xe7",
    )


_CORES = {
    "rv32imc": _Architecture(
        const.UC_ARCH_RISCV,
        const.UC_MODE_RISCV32,
        riscv_const.UC_CPU_RISCV32_SIFIVE_E31,
        riscv_const.UC_RISCV_REG_PC,
        riscv_const.UC_RISCV_REG_SP,
        0,
        b"\x01\xa0",
    ),
    "cortex-m0": _cortex(arm_const.UC_CPU_ARM_CORTEX_M0),
    "cortex-m3": _cortex(arm_const.UC_CPU_ARM_CORTEX_M3),
    "cortex-m4": _cortex(arm_const.UC_CPU_ARM_CORTEX_M4),
}


def _pages(size: int) -> int:
    return size + -size % _PAGE_BYTES


class Cpu:
    """One core with its memory. It runs in slices, and knows its count inside a slice too."""

    def __init__(self, core: str) -> None:
        self._architecture = _CORES[core]
        self.uc: Any = Uc(self._architecture.family, self._architecture.mode)
        self.uc.ctl_set_cpu_model(self._architecture.model)
        self._finished = 0
        self._pc = 0
        self._regions: list[tuple[int, memoryview]] = []
        self._counter = self._find_counter()

    def _find_counter(self) -> ctypes.c_size_t:
        """Locate the counter behind `emu_start(count=…)`, which Unicorn does not export.

        A hook in Python would be a hundred times slower, and one in C would need a compiler. So
        spin for a known count and look for it in the engine's state, next to the limit.
        """
        self.uc.mem_map(0, _PAGE_BYTES)
        self.uc.mem_write(0, self._architecture.spin)
        self.uc.emu_start(self._architecture.thumb, _NOWHERE, count=_PROBE_COUNT)
        self.uc.ctl_remove_cache(0, _PAGE_BYTES)
        self.uc.mem_unmap(0, _PAGE_BYTES)
        words = (ctypes.c_size_t * _PROBE_WORDS).from_address(self.uc._uch.value)
        for index in range(_PROBE_WORDS - 1):
            if words[index : index + 2] == [_PROBE_COUNT + 1, _PROBE_COUNT]:
                counter = ctypes.c_size_t.from_buffer(words, index * ctypes.sizeof(ctypes.c_size_t))
                counter.value = 0
                return counter
        raise DeviceError(
            "This version of the Unicorn emulator cannot count instructions for the virtual "
            "board. Install unicorn 2.1.4."
        )

    @property
    def instructions(self) -> int:
        """How many have run. In a peripheral, the one that accesses it is included."""
        return self._finished + self._counter.value

    def map_memory(self, address: int, content: bytes, *, writable: bool) -> None:
        """Add RAM, or flash to run from. Stores are fast because no page is both."""
        cells = bytearray(content.ljust(_pages(len(content)), b"\0"))
        access = const.UC_PROT_READ | (const.UC_PROT_WRITE if writable else const.UC_PROT_EXEC)
        pointer = (ctypes.c_char * len(cells)).from_buffer(cells)
        self.uc.mem_map_ptr(address, len(cells), access, pointer)
        view = memoryview(cells)[: len(content)]
        self._regions.insert(0, (address, view if writable else view.toreadonly()))

    def map_registers(
        self, address: int, read: Callable[[int], int], write: Callable[[int, int], None]
    ) -> None:
        """Add a page of peripheral registers. An exception in either function ends `run`."""
        self.uc.mmio_map(
            address,
            _PAGE_BYTES,
            lambda uc, offset, size, _: read(offset),
            None,
            lambda uc, offset, size, value, _: write(offset, value),
            None,
        )

    def memory(self, address: int, size: int) -> memoryview:
        """Return a window on memory, as a peripheral's DMA sees it."""
        for start, cells in self._regions:
            if start <= address and address + size <= start + len(cells):
                return cells[address - start : address - start + size]
        if size == 0:
            return memoryview(bytearray())
        raise Fault(f"DMA outside memory at {address:#010x}")

    def store(self, address: int, data: bytes) -> None:
        """Write to RAM, as a peripheral's DMA does."""
        window = self.memory(address, len(data))
        if window.readonly:
            raise Fault(f"DMA into flash at {address:#010x}")
        window[:] = data

    def start(self, entry: int, stack: int) -> None:
        """Set the first instruction and the stack pointer."""
        self._pc = entry
        self.uc.reg_write(self._architecture.sp, stack)

    def run(self, count: int) -> None:
        """Run `count` instructions; on Arm up to three more, to finish an IT block."""
        try:
            self.uc.emu_start(self._pc | self._architecture.thumb, _NOWHERE, count=count)
        except UcError as error:
            raise Fault(f"{error} at {self.uc.reg_read(self._architecture.pc):#010x}") from None
        finally:
            # The counter also counts the instruction before which the slice ended.
            counted = self._counter.value
            self._finished += counted - (counted > count)
            self._counter.value = 0
        self._pc = self.uc.reg_read(self._architecture.pc)
