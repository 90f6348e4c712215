"""Clocks, timers, interrupts, pins and the flash."""

import os
from typing import ClassVar

from support.esp32c3.block import Block

XTAL_HZ = 40_000_000


class System(Block):
    RESET: ClassVar = {0x08: 0x0C, 0x10: 0xF9C1E06F, 0x14: 0x200, 0x1C: 0x1FE, 0x58: 0x28001}

    @property
    def cpu_hz(self):
        if self[0x58] >> 10 & 3 == 1:
            return 160_000_000 if self[0x08] & 3 else 80_000_000
        return XTAL_HZ // ((self[0x58] & 0x3FF) + 1)

    def running(self, bit):
        """Whether an accelerator has its clock and is out of reset."""
        return bool(self[0x14] >> bit & 1 and not self[0x1C] >> bit & 1)

    def write(self, offset, value):
        super().write(offset, value)
        if 0x28 <= offset < 0x38:
            self.chip.look_for_interrupt()


class Interrupts(Block):
    """The matrix that maps sources to the core's 31 lines. All sources used are level ones."""

    def line(self, sources):
        """Return the line to take, or 0."""
        lines = [self[4 * source] & 31 for source in sources]
        lines = [n for n in lines if n and self[0x104] >> n & 1]
        best = max(lines, key=lambda n: (self[0x114 + 4 * n], -n), default=0)
        return best if best and self[0x114 + 4 * best] >= max(self[0x194], 1) else 0

    def read(self, offset):
        if offset in (0xF8, 0xFC):
            return sum(1 << n for n in self.chip.sources()) >> 8 * (offset - 0xF8) & 0xFFFFFFFF
        return super().read(offset)

    def write(self, offset, value):
        super().write(offset, value)
        self.chip.look_for_interrupt()


class SystemTimer(Block):
    TICKS_HZ = 16_000_000
    RESET: ClassVar = {0x00: 0x46000000}
    ALWAYS_SET: ClassVar = {0x04: 1 << 29, 0x08: 1 << 29}

    def __init__(self, chip):
        super().__init__(chip)
        self.due_s = {}

    def next_alarm_s(self):
        return min((due for n, due in self.due_s.items() if self[0] >> 24 - n & 1), default=None)

    def raised(self):
        for n, due_s in list(self.due_s.items()):
            if self[0] >> 24 - n & 1 and due_s <= self.chip.now_s:
                self.registers[0x68] = self[0x68] | 1 << n
                if self[0x34 + 4 * n] >> 30 & 1:
                    self._arm(n)
                else:
                    del self.due_s[n]
        return self[0x68] & self[0x64]

    def _arm(self, n):
        config = self[0x34 + 4 * n]
        if config >> 30 & 1:
            self.due_s[n] = self.chip.now_s + (config & 0x3FFFFFF) / self.TICKS_HZ
        else:
            self.due_s[n] = (self[0x1C + 8 * n] << 32 | self[0x20 + 8 * n]) / self.TICKS_HZ

    def read(self, offset):
        if offset in (0x68, 0x70):
            raised = self.raised()
            return raised if offset == 0x70 else self[0x68]
        return super().read(offset)

    def write(self, offset, value):
        super().write(offset, value)
        if offset in (0x04, 0x08):
            ticks = int(self.chip.poll_time_s() * self.TICKS_HZ)
            at = 0x40 + 2 * (offset - 0x04)
            self.registers[at], self.registers[at + 4] = divmod(ticks, 1 << 32)
        elif 0x50 <= offset < 0x5C:
            self._arm((offset - 0x50) // 4)
        elif offset == 0x6C:
            self.registers[0x68] = self[0x68] & ~value


class TimerGroup(Block):
    """Only its counter of crystal cycles, with which software calibrates the slow clocks."""

    RESET: ClassVar = {0x68: 0x13000}
    ALWAYS_SET: ClassVar = {0x68: 1 << 15}

    def read(self, offset):
        if offset == 0x6C:
            slow_hz = (136_000, 17_500_000 / 256, 32_768, 32_768)[self[0x68] >> 13 & 3]
            return int((self[0x68] >> 16 & 0x7FFF) * XTAL_HZ / slow_hz) << 7
        return super().read(offset)


class Rtc(Block):
    """Reset control, with the eFuses of a blank revision 0.4 chip at 0x800."""

    RESET: ClassVar = {0x38: 1, 0x844: 0x33445566, 0x848: 0x1122, 0x850: 4 << 18}

    def write(self, offset, value):
        super().write(offset, value)
        if offset == 0 and value & (1 << 31 | 1 << 5):
            self.chip.fail("the firmware reset the chip")


class Analog(Block):
    ALWAYS_SET: ClassVar = {0x40: 1 << 24}
    ALWAYS_CLEAR: ClassVar = {0x00: 1 << 25, 0x04: 1 << 25}


class Syscon(Block):
    def read(self, offset):
        if offset == 0xB0:
            self.chip.random_reads[self.chip.noise_is_on()] += 1
            return int.from_bytes(os.urandom(4), "little")
        return super().read(offset)


class Gpio(Block):
    RESET: ClassVar = {0x38: 0x0C}  # Straps: boot from flash.

    def __init__(self, chip):
        super().__init__(chip)
        self.edges = []
        """(time_s, pin, level) of each change of a driven pin."""
        self.registers[0x3C] = 0x3FFFFF

    def drive(self, pin, level):
        """Set an input from outside."""
        if self[0x3C] >> pin & 1 != level:
            self.registers[0x3C] ^= 1 << pin
            if self[0x74 + 4 * pin] >> 7 & (1 if level else 2):
                self.registers[0x44] = self[0x44] | 1 << pin

    def raised(self):
        status = self[0x44]
        return status and sum(1 << n for n in range(22) if self[0x74 + 4 * n] >> 13 & 1) & status

    def read(self, offset):
        return self.raised() if offset == 0x5C else super().read(offset)

    def write(self, offset, value):
        before = self[0x04] & self[0x20]
        if offset in (0x08, 0x24, 0x48):
            offset, value = offset - 4, self[offset - 4] | value
        elif offset in (0x0C, 0x28, 0x4C):
            offset, value = offset - 8, self[offset - 8] & ~value
        super().write(offset, value)
        after = self[0x04] & self[0x20]
        changed = [pin for pin in range(22) if (before ^ after) >> pin & 1]
        self.edges += [(self.chip.now_s, pin, after >> pin & 1) for pin in changed]


class Cache(Block):
    ALWAYS_SET: ClassVar = {0x1C: 1 << 2, 0x28: 1 << 1, 0x34: 1 << 1, 0x40: 1 << 3, 0xB0: 1}

    def read(self, offset):
        if offset == 0xCC:  # A freeze is done as soon as it is asked for.
            return self[offset] & 3 | (self[offset] & 1) << 2
        return super().read(offset)


class Mmu(Block):
    PAGE_BYTES = 0x10000

    def write(self, offset, value):
        super().write(offset, value)
        if not value & 0x100:
            start = (value & 0xFF) * self.PAGE_BYTES
            page = self.chip.flash[start : start + self.PAGE_BYTES]
            self.chip.map_flash(offset // 4 * self.PAGE_BYTES, page)


class FlashController(Block):
    """SPI1 with a 4 MiB flash that can be read and identified."""

    READS = (0x03, 0x0B, 0x3B, 0x6B, 0xBB, 0xEB)
    JEDEC_ID = bytes([0xEF, 0x40, 0x16])

    def write(self, offset, value):
        if offset:
            super().write(offset, value)
        elif value >> 28 & 1:
            self.store(0x58, self.JEDEC_ID)
        elif value >> 27 & 1:
            self.registers[0x2C] = 0
        elif value >> 18 & 1:
            command, size = self[0x20] & 0xFF, (self[0x28] & 0x3FF) // 8 + 1
            if command in self.READS:
                start = self[0x04] & 0xFFFFFF
                self.store(0x58, self.chip.flash[start : start + size])
            else:
                self.store(0x58, self.JEDEC_ID if command == 0x9F else bytes(size))
        elif value >> 22 & 0xF:
            self.chip.fail("the firmware wrote to flash")
