"""The core, its memory and its interrupts."""

import bisect
import ctypes
from collections import Counter, defaultdict

import unicorn
from unicorn import riscv_const as rv

from support.esp32c3 import accelerators, rom, serial_ports, system
from support.esp32c3.block import Block

DRAM, IRAM, RAM_BYTES = 0x3FC80000, 0x40380000, 0x60000
PAINT = 0xA5
"""RAM holds this at power-on, so a test can see how far a stack has grown."""
_PERIPHERALS = 0x60000000
_SLICE = 20_000
_WFI = bytes.fromhex("73005010")
_MIE, _MPIE, _MPP = 1 << 3, 1 << 7, 3 << 11
_ILLEGAL_INSTRUCTION = 2
_CYCLE_COUNTERS = (0x7E2, 0x802)


class Crash(AssertionError):
    """The firmware did something that the chip, or this model of it, does not allow."""


class Chip:
    """A chip at power-on with `images`, as (offset, bytes), in its flash."""

    def __init__(self, rom_path, images):
        self.flash = bytearray(b"\xff" * (4 << 20))
        for offset, data in images:
            self.flash[offset : offset + len(data)] = data
        self.now_s = self.asleep_s = 0.0
        self.asleep = False
        self.random_reads = Counter()
        """Reads of the random number generator, by whether its noise source was on."""
        self.pc = rom.BASE
        self._failure = None
        self._stepping = False
        self._csrs = defaultdict(int)
        self._add_peripherals()
        self._add_core(rom_path)

    def _add_peripherals(self):
        self.uart, self.usb = serial_ports.Uart(self), serial_ports.UsbSerial(self)
        self.system, self.matrix = system.System(self), system.Interrupts(self)
        self.timer, self.gpio = system.SystemTimer(self), system.Gpio(self)
        self.aes, self.sha = accelerators.Aes(self), accelerators.Sha(self)
        self.rsa = accelerators.Rsa(self)
        self.pages = defaultdict(lambda: Block(self))
        self.pages |= {
            0x00: self.uart,
            0x02: system.FlashController(self),
            0x03: system.FlashController(self),
            0x04: self.gpio,
            0x08: system.Rtc(self),
            0x0E: system.Analog(self),
            0x1F: system.TimerGroup(self),
            0x23: self.timer,
            0x26: system.Syscon(self),
            0x3A: self.aes,
            0x3B: self.sha,
            0x3C: self.rsa,
            0x43: self.usb,
            0xC0: self.system,
            0xC2: self.matrix,
            0xC4: system.Cache(self),
            0xC5: system.Mmu(self),
        }

    def _add_core(self, rom_path):
        image, self._symbols = rom.read_rom(rom_path)
        core = self.core = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        read, run = unicorn.UC_PROT_READ, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC
        core.mem_map(rom.BASE, rom.SIZE, run)
        core.mem_write(rom.BASE, image)
        core.mem_map(rom.DATA_BASE, rom.SIZE - rom.DATA_OFFSET, read)
        core.mem_write(rom.DATA_BASE, image[rom.DATA_OFFSET :])
        self.ram = ctypes.create_string_buffer(bytes([PAINT]) * RAM_BYTES, RAM_BYTES)
        core.mem_map_ptr(DRAM, RAM_BYTES, read | unicorn.UC_PROT_WRITE, self.ram)
        core.mem_map_ptr(IRAM, RAM_BYTES, unicorn.UC_PROT_ALL, self.ram)
        core.mem_map(0x3C000000, 0x800000, read)
        core.mem_map(0x42000000, 0x800000, run)
        core.mem_map(0x50000000, 0x2000)
        core.mmio_map(_PERIPHERALS, 0x100000, self._read, None, self._write, None)
        core.hook_add(unicorn.UC_HOOK_INTR, self._trap)

    def map_flash(self, offset, page):
        for base in (0x3C000000, 0x42000000):
            self.core.mem_write(base + offset, bytes(page))

    def fail(self, reason):
        self._failure = self._failure or reason
        self.core.emu_stop()

    def poll_time_s(self):
        """Return the time to a program that asks. Asking takes time, so that waits end."""
        self.now_s += 1e-6
        return self.now_s

    def noise_is_on(self):
        """Whether the ADC's timer samples, which feeds the random number generator."""
        return bool(self.pages[0x40][0x04] >> 24 & 1)

    def sources(self):
        """List the interrupt sources that are raised."""
        alarms = self.timer.raised()
        raised = {16: self.gpio.raised(), 21: self.uart.raised(), 26: self.usb.raised()}
        raised |= {37 + n: alarms >> n & 1 for n in range(3)}
        raised |= {50 + n: self.system[0x28 + 4 * n] & 1 for n in range(4)}
        return [source for source, level in raised.items() if level]

    def look_for_interrupt(self):
        """End the slice if a write has made an interrupt due, which software counts on."""
        if not self._stepping and self.matrix.line(self.sources()):
            self.core.emu_stop()

    def run(self, duration_s):
        """Run for `duration_s` of the chip's time."""
        end_s = self.now_s + duration_s
        while self.now_s < end_s:
            line = self.matrix.line(self.sources())
            if self.asleep and not line:
                events = (self.timer.next_alarm_s(), self.uart.next_event_s(), end_s)
                until_s = max(min(at for at in events if at is not None), self.now_s + 1e-7)
                self.asleep_s += until_s - self.now_s
                self.now_s = until_s
                continue
            # A store that ended the last slice is run again, and must come before the interrupt.
            if line and self._stepping and self.core.reg_read(rv.UC_RISCV_REG_MSTATUS) & _MIE:
                self._enter(line)
                line = 0
            self._stepping = bool(line)
            self._execute(1 if line else _SLICE)

    def _execute(self, count):
        try:
            self.core.emu_start(self.pc, 0xFFFFFFFE, count=count)
        except unicorn.UcError as error:
            self._failure = self._failure or str(error)
        self.pc = self.core.reg_read(rv.UC_RISCV_REG_PC)
        if self._failure:
            raise Crash(
                f"{self._failure}, at {self.where()}. UART0: {bytes(self.uart.sent[-600:])}"
            )
        self.asleep = self.pc > rom.BASE + 4 and self._before_pc() == _WFI
        # Unicorn does not say how many instructions ran when a slice ends early.
        whole = count == 1 or not (self.asleep or self.matrix.line(self.sources()))
        self.now_s += (count if whole else 200) / self.system.cpu_hz

    def _before_pc(self):
        return self.pc & 0xFFFF and self.core.mem_read(self.pc - 4, 4)

    def where(self):
        """Name the program counter."""
        if not rom.BASE <= self.pc < rom.BASE + rom.SIZE:
            return f"{self.pc:#x}"
        return (
            f"{self.pc:#x} ({self._symbols[bisect.bisect(self._symbols, (self.pc, '~')) - 1][1]})"
        )

    def _enter(self, line):
        core = self.core
        status = core.reg_read(rv.UC_RISCV_REG_MSTATUS)
        core.reg_write(rv.UC_RISCV_REG_MSTATUS, status & ~_MIE | _MPIE | _MPP)
        core.reg_write(rv.UC_RISCV_REG_MEPC, self.pc)
        core.reg_write(rv.UC_RISCV_REG_MCAUSE, 1 << 31 | line)
        self.pc = (core.reg_read(rv.UC_RISCV_REG_MTVEC) & ~0xFF) + 4 * line

    def _trap(self, core, cause, _):
        """Carry out accesses to Espressif's own control registers. Any other trap is a crash."""
        word = int.from_bytes(core.mem_read(core.reg_read(rv.UC_RISCV_REG_PC) - 4, 4), "little")
        number, source, kind, target = word >> 20, word >> 15 & 31, word >> 12 & 7, word >> 7 & 31
        if cause != _ILLEGAL_INSTRUCTION or word & 0x7F != 0x73 or not kind & 3:
            self.fail(f"trap {cause}")
            return
        old = self._csrs[number]
        if number in _CYCLE_COUNTERS:
            old = int(self.poll_time_s() * self.system.cpu_hz) & 0xFFFFFFFF
        value = source if kind & 4 else core.reg_read(rv.UC_RISCV_REG_X0 + source)
        self._csrs[number] = (value, old | value, old & ~value)[(kind & 3) - 1]
        if target:
            core.reg_write(rv.UC_RISCV_REG_X0 + target, old)

    def _read(self, core, address, size, _):
        word = self.pages[address >> 12].read(address & 0xFFC)
        return word >> 8 * (address & 3) & (1 << 8 * size) - 1

    def _write(self, core, address, size, value, _):
        self.pages[address >> 12].write(address & 0xFFF, value)
