"""The INA219 (TI SBOS448) and the INA226 (TI SBOS547)."""

import math
from abc import abstractmethod
from typing import ClassVar

from cipherwatt_plugins.virtual.chips.chip import Chip

_SHUNT, _BUS, _CONTINUOUS = 1, 2, 4


class _Ina(Chip):
    """Converts shunt, then bus, as the mode bits ask. Writing the configuration starts again."""

    POWER_ON_CONFIG: ClassVar[int]
    CALIBRATION_MASK: ClassVar[int]

    def _reset(self, time_s: float) -> None:
        self.shunt = self.bus = self.calibration = 0
        self._configure(time_s, self.POWER_ON_CONFIG)

    def _configure(self, time_s: float, config: int) -> None:
        self.config, self.ready = config, False
        shunt_us, bus_us, self._rounds = self._timing()
        scale = 1e-6 * (1 + self.flaws.clock_error)
        self._shunt_s = shunt_us * scale if config & _SHUNT else 0.0
        self._round_s = self._shunt_s + (bus_us * scale if config & _BUS else 0.0)
        self._cycle_s = self._round_s * self._rounds
        self.next_done_s = time_s + self._cycle_s if self._cycle_s else math.inf

    def _finish(self, time_s: float) -> None:
        end_s, cycle_s = self.next_done_s, self._cycle_s
        if self.config & _CONTINUOUS:
            end_s += (time_s - end_s) // cycle_s * cycle_s
            self.next_done_s = end_s + cycle_s
        else:
            self.next_done_s = math.inf
        if self.config & _SHUNT:
            total_v, start_s = 0.0, end_s - cycle_s
            for _ in range(self._rounds):
                total_v += self._shunt_v(start_s, start_s + self._shunt_s)
                start_s += self._round_s
            self.shunt = self._shunt_counts(total_v / self._rounds)
        if self.config & _BUS:
            self.bus = self._bus_counts(self.rail.voltage_v(end_s))
        self.ready = True

    def _set(self, time_s: float, value: int) -> None:
        if self.pointer == 0 and value & 0x8000:
            self._reset(time_s)
        elif self.pointer == 0:
            self._configure(time_s, value & 0x0FFF | self._high_config_bits(value))
        elif self.pointer == 5:
            self.calibration = value & self.CALIBRATION_MASK

    @abstractmethod
    def _high_config_bits(self, value: int) -> int: ...

    @abstractmethod
    def _timing(self) -> tuple[float, float, int]:
        """Return the µs of a shunt and a bus conversion, and how often the pair is averaged."""

    @abstractmethod
    def _shunt_counts(self, shunt_v: float) -> int: ...

    @abstractmethod
    def _bus_counts(self, bus_v: float) -> int: ...


class Ina219(_Ina):
    """10 µV a count on the shunt in every range, and 4 mV on the bus."""

    POWER_ON_CONFIG = 0x399F
    CALIBRATION_MASK = 0xFFFE

    def _high_config_bits(self, value: int) -> int:
        return value & 0x3000

    def _timing(self) -> tuple[float, float, int]:
        def duration_us(field: int) -> int:
            return 532 << (field & 7) if field & 8 else (84, 148, 276, 532)[field & 3]

        return duration_us(self.config >> 3 & 15), duration_us(self.config >> 7 & 15), 1

    def _shunt_counts(self, shunt_v: float) -> int:
        limit = 4000 << (self.config >> 11 & 3)
        return self._quantise(shunt_v / 10e-6, -limit, limit, self._step(self.config >> 3))

    def _bus_counts(self, bus_v: float) -> int:
        limit = 8000 if self.config & 0x2000 else 4000
        return self._quantise(bus_v / 4e-3, 0, limit, self._step(self.config >> 7))

    @staticmethod
    def _step(field: int) -> int:
        return 1 if field & 8 else 8 >> (field & 3)

    def _get(self) -> int:
        if self.pointer == 1:
            return self.shunt
        current = int(self.shunt * self.calibration / 4096)
        power = abs(current) * self.bus // 5000
        overflow = abs(current) > 0x7FFF or power > 0xFFFF
        bus = self.bus << 3 | self.ready << 1 | overflow
        if self.pointer == 3:
            self.ready = False
        registers = {0: self.config, 2: bus, 3: power, 4: current, 5: self.calibration}
        return registers.get(self.pointer, 0)


class Ina226(_Ina):
    """2.5 µV a count on the shunt, and 1.25 mV on the bus. The alert pin is not modelled."""

    POWER_ON_CONFIG = 0x4127
    CALIBRATION_MASK = 0x7FFF

    def _high_config_bits(self, value: int) -> int:
        return 0x4000

    def _timing(self) -> tuple[float, float, int]:
        durations_us = (140, 204, 332, 588, 1100, 2116, 4156, 8244)
        rounds = (1, 4, 16, 64, 128, 256, 512, 1024)[self.config >> 9 & 7]
        return durations_us[self.config >> 3 & 7], durations_us[self.config >> 6 & 7], rounds

    def _shunt_counts(self, shunt_v: float) -> int:
        return self._quantise(shunt_v / 2.5e-6, -0x8000, 0x7FFF)

    def _bus_counts(self, bus_v: float) -> int:
        return self._quantise(bus_v / 1.25e-3, 0, 0x7FFF)

    def _get(self) -> int:
        if self.pointer == 1:
            return self.shunt
        current = int(self.shunt * self.calibration / 2048)
        registers = {
            0: self.config,
            2: self.bus,
            3: abs(current) * self.bus // 20000,
            4: current,
            5: self.calibration,
            6: self.ready << 3 | (abs(current) > 0x7FFF) << 2,
            0xFE: 0x5449,
            0xFF: 0x2260,
        }
        if self.pointer == 6:
            self.ready = False
        return registers.get(self.pointer, 0)
