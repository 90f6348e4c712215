"""The PPK2's commands, sample words and calibration, as Nordic's Power Profiler app uses them."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

AVERAGE_START, AVERAGE_STOP, DEVICE_RUNNING_SET, REGULATOR_SET = 0x06, 0x07, 0x0C, 0x0D
SET_POWER_MODE, GET_METADATA = 0x11, 0x19
ARGUMENT_BYTES = {DEVICE_RUNNING_SET: 1, REGULATOR_SET: 2, SET_POWER_MODE: 1}
AMPERE_MODE, SOURCE_MODE = 1, 2
LEAST_MV, MOST_MV = 800, 5000

RATE_HZ = 100_000
WORD = np.dtype("<u4")
ADC_MASK, RANGE, COUNTER, LOGIC = 0x3FFF, 14, 18, 24
"""A word has the reading at its low end. The others are the lowest bit of each field."""
INPUTS = tuple(f"D{n}" for n in range(8))
RANGES, COUNTS = 5, 64
"""How many ranges there are, and after how many samples the counter wraps."""
VOLTS_PER_COUNT = 1.8 / 163_840
"""Of a reading that has been multiplied by four."""

END = b"END"
SIMULATED = "simulated"
"""A key of the metadata that only our model sends."""
_NOMINAL_OHM = (1031.64, 101.65, 10.15, 0.94, 0.043)
_USER_GAIN_SPAN = 0.1
_LINE = re.compile(rb"([A-Za-z]+\d?): *(\S+)")

Floats = NDArray[np.float64]


def parse_metadata(text: bytes) -> dict[str, float]:
    """Return the finite numbers, by their keys in lower case."""
    found = {}
    for key, given in _LINE.findall(text):
        with suppress(ValueError):
            if math.isfinite(value := float(given)):
                found[key.decode().lower()] = value
    return found


@dataclass(frozen=True)
class Calibration:
    """The kit's own constants, for each range."""

    r: Floats
    gs: Floats
    gi: Floats
    o: Floats
    s: Floats
    i: Floats
    ug: Floats

    @classmethod
    def of(cls, metadata: dict[str, float]) -> "Calibration":
        """What is missing is nominal, and so is a resistance or gain of zero.

        One user gain far from 1 voids all five, as in Nordic's `initGains` (deviceActions.ts).
        """

        def column(key: str, nominal: tuple[float, ...]) -> Floats:
            return np.array([metadata.get(f"{key}{n}") or nominal[n] for n in range(RANGES)])

        ones, zeros = (1.0,) * RANGES, (0.0,) * RANGES
        gs = np.array([metadata.get(f"gs{n}", 1.0) for n in range(RANGES)])
        o, s, i = (column(key, zeros) for key in "osi")
        if (np.abs((ug := column("ug", ones)) - 1) > _USER_GAIN_SPAN).any():
            ug = np.array(ones)
        return cls(column("r", _NOMINAL_OHM), gs, column("gi", ones), o, s, i, ug)

    def amperes(self, ranges: NDArray[np.intp], adc: Floats, supply_v: float) -> Floats:
        """Turn readings into currents."""
        plain = (4 * adc - self.o[ranges]) * (VOLTS_PER_COUNT / self.r)[ranges]
        bent = plain * (self.gs[ranges] * plain + self.gi[ranges])
        result: Floats = self.ug[ranges] * (bent + (self.s * supply_v + self.i)[ranges])
        return result
