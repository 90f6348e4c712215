"""A virtual board while its firmware runs: the core, its registers, and the time that they take."""

import math
import secrets
import struct
from collections.abc import Callable
from typing import NamedTuple

from cipherwatt_plugins.firmware import symbols
from cipherwatt_plugins.firmware.settings import SLEEP_MODES
from cipherwatt_plugins.virtual import image
from cipherwatt_plugins.virtual.chips.atecc608 import BUSY_A, Atecc608
from cipherwatt_plugins.virtual.cpu import Fault, Trap
from cipherwatt_plugins.virtual.flash import Flash
from cipherwatt_plugins.virtual.model import Model
from cipherwatt_plugins.virtual.processor import Processor
from cipherwatt_plugins.virtual.profiling.profiler import Profiler
from cipherwatt_plugins.virtual.radio import Radio
from cipherwatt_plugins.virtual.radio_model import RATED_MHZ, RadioModel
from cipherwatt_plugins.virtual.station import FAILED, Station
from cipherwatt_plugins.virtual.timeline import Timeline
from cipherwatt_plugins.virtual.uart import Uart

_RAM, _REGISTERS, _RETAINED = 0x20000000, 0x40000000, 0x50000000
_RETAINED_BYTES = 96 << 10
"""It stands for the RTC memory, and for the flash in which a product keeps its keys."""
_LENT_BYTES = 1 << 20
"""Past the chip's RAM, for the heap. The firmware reports a setup that needs more than the RAM."""
_ROM_GREETING = b"rst:0x5 (DEEPSLEEP_RESET)\r\n\xfe"
_SLICE = 500_000
_FOREVER = 0xFFFFFFFF
_I2C_BYTE_S = 9 / 100_000
_HAS_I2C, _HAS_ENTROPY = 0x10, 0x20
_DEVICES = {
    **dict.fromkeys((0x04, 0x0C, 0x34), "Serial port"),
    **dict.fromkeys((0x48, 0x5C), "Secure element"),
    0x70: "Wi-Fi stack",
}
"""What the core waits for, when a write to one of these registers takes time."""


class Reset(NamedTuple):
    """Why the board has started: the firmware's `CwReset`."""

    reason: int
    code: int = 0
    address: int = 0
    fault_address: int = 0
    text: bytes = b""


POWER_ON, BUTTON = Reset(1), Reset(2)
_EXCEPTION, _PANIC = 6, 7


class _Woken(Exception):
    """A deep sleep has ended."""


class Machine:
    """From one reset to the next. `docs/contributing/virtual-board.md` lists the registers."""

    def __init__(
        self,
        model: Model,
        flash: Flash,
        timeline: Timeline,
        uart: Uart,
        element: Atecc608 | None,
        reset: Reset,
    ) -> None:
        code, self._entry = image.load(flash)
        self._model, self._timeline, self._uart, self._element = model, timeline, uart, element
        self._processor = Processor(model)
        self._cpu = cpu = self._processor.cpu
        cpu.map_memory(image.CODE_ADDRESS, code, writable=False)
        cpu.map_memory(_RAM, bytes(model.ram_bytes + _LENT_BYTES), writable=True)
        cpu.map_registers(_REGISTERS, self._read, self._write)
        cpu.start(self._entry, _RAM + model.ram_bytes)
        self.profiler: Profiler | None = None
        """There is none for an image without symbols, such as a user's own."""
        if model.profiles and (found := symbols.find(code)):
            self.profiler = Profiler(model, self._processor, found, len(code))
        self._reset_s = timeline.now_s
        features = self._processor.features
        if model.firmware.secure_element:
            features |= _HAS_I2C
        if model.entropy:
            features |= _HAS_ENTROPY
        self._values = {0x40: model.ram_bytes, 0x44: features, 0x80: _LENT_BYTES}
        self._set_clock(max(model.currents_a))
        self._actions: dict[int, Callable[[int], None]] = {
            0x04: lambda size: uart.transmit(bytes(cpu.memory(self._values.get(0x00, 0), size))),
            0x0C: self._receive,
            0x14: lambda baud: setattr(uart, "baud", max(baud, 1)),
            0x30: self._set_marker,
            0x34: lambda us: self._wait(math.inf if us == _FOREVER else us / 1e6),
            0x3C: self._set_clock,
            0x48: lambda us: self._delay(us / 1e6),
            0x5C: self._i2c,
            0x70: self._call,
            0x84: lambda address: cpu.store(address, struct.pack("<4I95s", *reset)),
        }
        self._station: Station | None = None
        if radio_model := RadioModel.of(model.firmware.profile):
            idle_a, running_a = model.currents_near(RATED_MHZ)
            self._booting_a = running_a + radio_model.flash_ma / 1000
            self._radio = Radio(radio_model, idle_a, self._booting_a - idle_a)
            self._station = Station(self._radio, cpu, timeline, uart, self._compute)
            timeline.load = self._radio.step
            cpu.map_memory(_RETAINED, bytes(_RETAINED_BYTES), writable=True)
            self._values |= {0x74: _RETAINED_BYTES, 0x7C: 1}

    def run(self) -> Reset:
        """Run until the firmware crashes, or until an exception from the timeline's ports."""
        while True:
            try:
                self._cpu.run(_SLICE)
            except _Woken:
                self._boot()
            except Trap as trap:
                return Reset(_EXCEPTION, trap.cause, trap.address, trap.accessed)
            except Fault as fault:
                return Reset(_PANIC, address=self._cpu.pc, text=str(fault).encode())
            self._settle()
            self._timeline.keep_pace()

    def _settle(self) -> None:
        """Let the time pass that the core and its accelerators have taken."""
        mhz, timeline = self._values[0x3C], self._timeline
        spent, before_c = self._processor.take_work(mhz), self._charges_c()
        timeline.spend(spent.seconds, self._model.currents_a[mhz][1])
        if self.profiler:
            self.profiler.add_work(spent, mhz, *self._charges_c(before_c))

    def _charges_c(self, since: tuple[float, float] = (0.0, 0.0)) -> tuple[float, float]:
        """Return what the board has drawn without its radio, and what the radio has."""
        return self._timeline.charge_c - since[0], self._timeline.load_c - since[1]

    def _read(self, offset: int) -> int:
        if offset in Processor.REGISTERS:
            return self._processor.read(offset)
        if offset == 0x20:
            self._settle()
            now_us = int((self._timeline.now_s - self._reset_s) * 1e6)
            self._values[0x24], self._values[0x20] = divmod(now_us, 1 << 32)
        elif offset == 0x38:
            return secrets.randbits(32)
        return self._values.get(offset, 0)

    def _write(self, offset: int, value: int) -> None:
        if offset in Processor.REGISTERS:
            self._processor.write(offset, value)
        elif offset in (0x00, 0x08):
            self._values[offset] = value
        elif action := self._actions.get(offset):
            self._settle()
            timeline = self._timeline
            before_s, before_c = timeline.now_s, self._charges_c()
            action(value)
            if self.profiler and (waited_s := timeline.now_s - before_s):
                self.profiler.add_wait(_DEVICES[offset], waited_s, *self._charges_c(before_c))
        else:
            raise Fault(f"a write to the register {offset:#x}, which does not exist")

    def _set_marker(self, level: int) -> None:
        if self.profiler and level:
            boot_s = self._values.get(0x78, 0) / 1e6
            self.profiler.begin(boot_s, boot_s and boot_s * self._booting_a)
        elif self.profiler:
            self.profiler.end()
        self._timeline.set_marker(bool(level))

    def _compute(self, cycles: float) -> None:
        mhz = self._values[0x3C]
        self._timeline.spend(cycles / mhz / 1e6, self._model.currents_a[mhz][1])

    def _wait(self, limit_s: float) -> None:
        """Polling costs a real board next to nothing, so a wait for the radio is taken whole.

        Only a DTLS handshake has a timer that must be looked at meanwhile.
        """
        station, timeline = self._station, self._timeline
        if station is None or limit_s == math.inf:
            self._uart.sleep(limit_s)
        elif station.awaits_host:
            writes, inbox = self._uart.host.writes, self._uart.inbox
            timeline.drift(lambda: bool(writes or inbox), timeline.now_s + limit_s)
        else:
            polled_s = timeline.now_s + limit_s
            end_s = station.news_s or polled_s
            timeline.idle_until(min(end_s, polled_s) if station.runs_timer else end_s)
            station.news_s = None
            timeline.keep_pace()

    def _call(self, job: int) -> None:
        function, tag, first, second = struct.unpack("<4I", self._cpu.memory(job, 16))
        result: int | None = FAILED
        if (station := self._station) is not None:
            station.tag = tag
            result = (*station.calls, self._sleep, station.look_up)[function](first, second)
            self._processor.beside_wifi = station.is_on
        self._cpu.store(job + 16, struct.pack("<i", result or 0))

    def _sleep(self, kind: int, duration_ms: int) -> None:
        timeline, awake_a = self._timeline, self._timeline.idle_a
        chip_a = self._radio.model.offer.floors_a[SLEEP_MODES[kind]]
        timeline.idle_a, self._radio.woken_a = self._uart.host.sleep_a or chip_a, awake_a
        timeline.idle_until(timeline.now_s + duration_ms / 1000)
        timeline.idle_a, self._radio.woken_a = awake_a, 0.0
        self._uart.forget()
        if SLEEP_MODES[kind] == "deep":
            raise _Woken

    def _boot(self) -> None:
        """Only the retained memory is left. ROM and boot loader run, then the firmware again."""
        timeline, model = self._timeline, self._radio.model
        self._settle()
        self._reset_s = timeline.now_s
        self._uart.baud = 115200
        self._uart.send(_ROM_GREETING)
        timeline.idle_a = self._booting_a
        boot_s = model.boot_s(self._uart.host.options)
        timeline.idle_until(timeline.now_s + boot_s)
        self._set_clock(max(self._model.currents_a))
        self._values[0x78] = max(round(boot_s * 1e6), 1)
        self._cpu.store(_RAM, bytes(self._model.ram_bytes + _LENT_BYTES))
        self._cpu.start(self._entry, _RAM + self._model.ram_bytes)
        if self.profiler:
            self.profiler.tree.restart()

    def _receive(self, size: int) -> None:
        data = self._uart.read(size)
        self._cpu.store(self._values.get(0x08, 0), data)
        self._values[0x10] = len(data)

    def _set_clock(self, mhz: int) -> None:
        if mhz in self._model.currents_a:
            self._values[0x3C] = mhz
            self._timeline.idle_a = self._model.currents_a[mhz][0]

    def _delay(self, duration_s: float) -> None:
        timeline = self._timeline
        busy = self._element is not None and self._element.is_busy(timeline.now_s)
        timeline.spend(duration_s, timeline.idle_a + (BUSY_A if busy else 0.0))
        timeline.keep_pace()

    def _i2c(self, job: int) -> None:
        cpu = self._cpu
        address, out, out_size, into, in_size = struct.unpack("<5I", cpu.memory(job, 20))
        answer = None
        if self._element is not None:
            written = bytes(cpu.memory(out, out_size))
            answer = self._element.transfer(self._timeline.now_s, address, written, in_size)
        self._delay((1 if answer is None else 1 + out_size + in_size) * _I2C_BYTE_S)
        if answer:
            cpu.store(into, answer)
        cpu.store(job + 20, struct.pack("<I", answer is None))
