"""The ADS1115 (TI SBAS444), with A0 before the shunt, A1 after it, and A2 and A3 on ground."""

import math

from cipherwatt_plugins.virtual.chips.chip import Chip

_RATES_HZ = (8, 16, 32, 64, 128, 250, 475, 860)
_RANGES_V = (6.144, 4.096, 2.048, 1.024, 0.512, 0.256, 0.256, 0.256)
_START, _SINGLE_SHOT = 0x8000, 0x0100
_INPUTS = ((1, 0), (1, 1), (0, 1), (0, 0), (1, 1), (0, 1), (0, 0), (0, 0))
"""For each multiplexer setting, whether it sees the drop on the shunt, and the board's supply."""


class Ads1115(Chip):
    """A conversion under way ends with the settings that it began with."""

    def _reset(self, time_s: float) -> None:
        self.conversion, self.config = 0, 0x0583
        self.thresholds = [0x8000, 0x7FFF]
        self._active = self.config
        self.next_done_s = math.inf

    def _period_s(self) -> float:
        return (1 + self.flaws.clock_error) / _RATES_HZ[self._active >> 5 & 7]

    def _begin(self, time_s: float) -> None:
        self._active = self.config
        self.next_done_s = time_s + self._period_s()

    def _finish(self, time_s: float) -> None:
        end_s, period_s = self.next_done_s, self._period_s()
        running_on = not self.config & _SINGLE_SHOT
        if running_on and self._active == self.config:
            end_s += (time_s - end_s) // period_s * period_s
        sees_shunt, sees_supply = _INPUTS[self._active >> 12 & 7]
        input_v = self._shunt_v(end_s - period_s, end_s) if sees_shunt else 0.0
        input_v += self.rail.voltage_v(end_s) if sees_supply else 0.0
        counts = input_v / _RANGES_V[self._active >> 9 & 7] * 0x8000
        self.conversion = self._quantise(counts, -0x8000, 0x7FFF)
        self.next_done_s = math.inf
        if running_on:
            self._begin(end_s)

    def _get(self) -> int:
        idle = _START if self.next_done_s == math.inf else 0
        return (self.conversion, self.config | idle, *self.thresholds)[self.pointer & 3]

    def _set(self, time_s: float, value: int) -> None:
        register = self.pointer & 3
        if register >= 2:
            self.thresholds[register - 2] = value
        elif register == 1:
            self.config = value & ~_START
            if self.next_done_s == math.inf and (value & _START or not value & _SINGLE_SHOT):
                self._begin(time_s)
