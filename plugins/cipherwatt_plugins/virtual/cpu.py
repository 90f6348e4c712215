"""A processor core in the Unicorn emulator, with exact counts of what it does."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

from unicorn import arm_const, riscv_const
from unicorn import unicorn_const as const
from unicorn.unicorn import Uc, UcError

from cipherwatt_plugins.virtual import counter

_NOWHERE = 0xFFFFFFF0
_PAGE_BYTES = 4096


class Fault(Exception):
    """The firmware did something that the chip cannot do."""


class Trap(Fault):
    """An exception of the CPU. `cause` is what its `mcause` or `CFSR` would hold."""

    def __init__(self, text: str, cause: int, address: int, accessed: int) -> None:
        super().__init__(f"{text} at {address:#010x}")
        self.cause, self.address, self.accessed = cause, address, accessed


_CAUSES = {
    const.UC_ERR_FETCH_UNMAPPED: (1, 0x100),
    const.UC_ERR_FETCH_PROT: (1, 0x100),
    const.UC_ERR_READ_UNMAPPED: (5, 0x8200),
    const.UC_ERR_WRITE_UNMAPPED: (7, 0x8200),
    const.UC_ERR_WRITE_PROT: (7, 0x8200),
}
"""On RISC-V, and on Cortex-M."""
_ILLEGAL = (2, 0x10000)


class _Architecture(NamedTuple):
    family: int
    mode: int
    model: int
    pc: int
    sp: int
    thumb: int


def _cortex(model: int) -> _Architecture:
    pc, sp = arm_const.UC_ARM_REG_PC, arm_const.UC_ARM_REG_SP
    return _Architecture(const.UC_ARCH_ARM, const.UC_MODE_THUMB, model, pc, sp, thumb=1)


_CORES = {
    "rv32imc": _Architecture(
        const.UC_ARCH_RISCV,
        const.UC_MODE_RISCV32,
        riscv_const.UC_CPU_RISCV32_SIFIVE_E31,
        riscv_const.UC_RISCV_REG_PC,
        riscv_const.UC_RISCV_REG_SP,
        thumb=0,
    ),
    "cortex-m0": _cortex(arm_const.UC_CPU_ARM_CORTEX_M0),
    "cortex-m3": _cortex(arm_const.UC_CPU_ARM_CORTEX_M3),
    "cortex-m4": _cortex(arm_const.UC_CPU_ARM_CORTEX_M4),
}


class Cpu:
    """One core with its memory. It runs in slices, and knows its counts inside a slice too."""

    def __init__(self, core: str, cache_bytes: int = 0) -> None:
        self._architecture = _CORES[core]
        self.uc: Any = Uc(self._architecture.family, self._architecture.mode)
        self.uc.ctl_set_cpu_model(self._architecture.model)
        self._pc = self._accessed = 0
        self.uc.hook_add(const.UC_HOOK_MEM_INVALID, self._refuse)
        self._regions: list[tuple[int, memoryview]] = []
        self.state = counter.State(lines=cache_bytes // counter.LINE_BYTES)
        self._tables: object = None
        self._paused: tuple[counter.Counts, int] | None = None

    @property
    def counts(self) -> counter.Counts:
        """What has run. In a peripheral, the whole block that accesses it is included."""
        return self._paused[0] if self._paused else counter.Counts(*self.state.counts)

    @property
    def pc(self) -> int:
        """The program counter."""
        return int(self.uc.reg_read(self._architecture.pc))

    def pause_counting(self, paused: bool) -> None:
        """While paused, the instructions that run count for nothing, and leave the cache alone."""
        state = self.state
        if paused and not self._paused:
            self._paused, state.lines = (self.counts, state.lines), 0
            state.function_start, state.function_size = 0, counter.ALL_CODE
        elif self._paused and not paused:
            counts, state.lines = self._paused
            state.limit = max(state.limit - (state.counts[0] - counts.instructions), 0)
            state.counts[:], self._paused = counts, None
            state.function_size = 0 if state.nodes else counter.ALL_CODE

    def map_memory(self, address: int, content: bytes, *, writable: bool) -> None:
        """Add RAM, or the one flash to run from. Stores are fast because no page is both."""
        cells = bytearray(content + bytes(-len(content) % _PAGE_BYTES))
        access = const.UC_PROT_READ | (const.UC_PROT_WRITE if writable else const.UC_PROT_EXEC)
        pointer = (ctypes.c_char * len(cells)).from_buffer(cells)
        self.uc.mem_map_ptr(address, len(cells), access, pointer)
        view = memoryview(cells)[: len(content)]
        self._regions.insert(0, (address, view if writable else view.toreadonly()))
        if not writable:
            self.state.base, thumb = address, bool(self._architecture.thumb)
            self._tables = counter.attach(self.uc, self.state, bytes(cells), thumb=thumb)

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
        self.state.next = (entry & ~1) - self.state.base
        self.uc.reg_write(self._architecture.sp, stack)

    def run(self, count: int) -> None:
        """Run `count` instructions, and on to the end of their block."""
        self.state.limit = self.state.counts[0] + count
        try:
            self.uc.emu_start(self._pc | self._architecture.thumb, _NOWHERE)
        except UcError as error:
            cause = _CAUSES.get(error.errno, _ILLEGAL)[self._architecture.thumb]
            address = self.pc
            if error.errno == const.UC_ERR_EXCEPTION and not self._architecture.thumb:
                address -= 4  # Unicorn has stepped over the instruction.
            raise Trap(str(error), cause, address, self._accessed) from None
        self._pc = self.pc

    def _refuse(self, uc: object, access: int, address: int, *rest: object) -> bool:
        self._accessed = address
        return False
