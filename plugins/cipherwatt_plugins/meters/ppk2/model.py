"""A PPK2 as its serial port shows it."""

import numpy as np
from numpy.typing import NDArray

from cipherwatt_plugins.meters.ppk2 import protocol
from cipherwatt_plugins.meters.ppk2.protocol import RATE_HZ, Calibration, Floats

_CONSTANTS = {
    "R": (1001.5, 101.2, 10.2, 0.955, 0.0562),
    "GS": (0.0, 95.0, 16.0, 2.1, 0.066),
    "GI": (1.0, 0.973, 0.965, 0.957, 0.962),
    "O": (105.0, 70.0, 60.0, 47.0, 80.0),
    "S": (4e-8, 5e-7, 4e-6, 5e-5, 2.6e-3),
    "I": (-1e-7, -1.4e-6, -9e-6, -2e-4, -9e-3),
    "UG": (1.0,) * protocol.RANGES,
}
"""Made up, of the size that kits report."""
_RANGE_ENDS_A = (50e-6, 500e-6, 5e-3, 50e-3)
_OVERSHOOT = 1.5
"""Of the first reading in a new range."""
_MIN_WORDS, _NOISE_COUNTS = 128, 0.7


class Ppk2Model:
    """An `Instrument`. The marker is on the logic input `marker_input`."""

    def __init__(self, marker_input: int = 0) -> None:
        self.streaming = self.powered = False
        self.mode, self.supply_mv = protocol.AMPERE_MODE, 4000
        self._marker_input = marker_input
        self._calibration = Calibration.of(protocol.parse_metadata(self._metadata()))
        self._random = np.random.default_rng(0)
        self._commands, self._output = b"", bytearray()
        self._times_s, self._charges_c = [0.0], [0.0]
        self._edges_s: list[float] = []
        self._levels = [0]
        """The logic inputs before the first of `_edges_s`, and after each."""
        self._count = self._range = 0

    def feed(self, until_s: float, current_a: float, voltage_v: float = 0.0) -> None:
        """Say what the board drew. The kit measures no voltage."""
        if until_s <= self._times_s[-1]:
            return
        if not self.streaming:
            self._times_s, self._charges_c = [until_s], [0.0]
            return
        drawn_c = self.powered * current_a * (until_s - self._times_s[-1])
        self._charges_c.append(self._charges_c[-1] + drawn_c)
        self._times_s.append(until_s)

    def marker(self, time_s: float, high: bool) -> None:
        """Say that the marker pin changed."""
        self.set_input(self._marker_input, time_s, high)

    def set_input(self, number: int, time_s: float, high: bool) -> None:
        """Say that a logic input changed. Changes of all inputs come in the order of time."""
        levels = self._levels[-1] & ~(1 << number) | high << number
        if not self.streaming:
            self._levels, self._edges_s = [levels], []
        elif levels != self._levels[-1]:
            self._levels.append(levels)
            self._edges_s.append(time_s)

    def receive(self, data: bytes) -> None:
        """Take commands. Only the one for the metadata is answered."""
        self._commands += data
        while self._commands:
            code = self._commands[0]
            size = 1 + protocol.ARGUMENT_BYTES.get(code, 0)
            if len(self._commands) < size:
                return
            self._execute(code, int.from_bytes(self._commands[1:size]))
            self._commands = self._commands[size:]

    def take_output(self) -> bytes:
        """Return the bytes for the host."""
        end = int(self._times_s[-1] * RATE_HZ)
        if self.streaming and end - self._count >= _MIN_WORDS:
            self._output += self._words(end).tobytes()
        output, self._output = bytes(self._output), bytearray()
        return output

    def disconnect(self) -> None:
        """Stop, and cut the board's power, as a kit does when its port is closed."""
        self.streaming = self.powered = False

    def _execute(self, code: int, value: int) -> None:
        if code == protocol.GET_METADATA:
            self._output += self._metadata()
        elif code in (protocol.AVERAGE_START, protocol.AVERAGE_STOP):
            self.streaming = code == protocol.AVERAGE_START
            self._count = int(self._times_s[-1] * RATE_HZ) + 1
        elif code == protocol.DEVICE_RUNNING_SET:
            self.powered = bool(value)
        elif code == protocol.REGULATOR_SET:
            self.supply_mv = value
        elif code == protocol.SET_POWER_MODE:
            self.mode = value

    def _metadata(self) -> bytes:
        rows = (
            f"{key}{n}: {value:.10f}"
            for key, values in _CONSTANTS.items()
            for n, value in enumerate(values)
        )
        state = (f"VDD: {self.supply_mv}", "HW: 1", f"mode: {self.mode}", "IA: 56")
        return "\n".join(("Calibrated: 0", *rows, *state, "Simulated: 1", "END\n")).encode()

    def _words(self, end: int) -> NDArray[np.uint32]:
        numbers = np.arange(self._count, end + 1)
        charges_c = np.interp(numbers / RATE_HZ, self._times_s, self._charges_c)
        current_a, numbers = np.diff(charges_c) * RATE_HZ, numbers[:-1]
        ranges = np.searchsorted(_RANGE_ENDS_A, current_a)
        current_a[np.diff(ranges, prepend=self._range) != 0] *= _OVERSHOOT
        noise = self._random.normal(0, _NOISE_COUNTS, len(numbers))
        adc = np.clip(np.rint(self._adc(current_a, ranges) + noise), 0, protocol.ADC_MASK)
        passed = np.searchsorted(self._edges_s, (numbers + 0.5) / RATE_HZ)
        logic = np.array(self._levels)[passed] << protocol.LOGIC
        del self._levels[: passed[-1]], self._edges_s[: passed[-1]]
        old = max(int(np.searchsorted(self._times_s, end / RATE_HZ)) - 1, 0)
        del self._times_s[:old], self._charges_c[:old]
        self._count, self._range = end, int(ranges[-1])
        fields = ranges << protocol.RANGE | numbers % protocol.COUNTS << protocol.COUNTER
        return np.asarray(adc.astype(int) | fields | logic, protocol.WORD)

    def _adc(self, current_a: Floats, ranges: NDArray[np.intp]) -> Floats:
        own = self._calibration
        bent = current_a - (own.s * self.supply_mv / 1000 + own.i)[ranges]
        gs, gi = own.gs[ranges], own.gi[ranges]
        plain = 2 * bent / (gi + np.sqrt(gi**2 + 4 * gs * bent))
        return np.asarray((plain * own.r[ranges] / protocol.VOLTS_PER_COUNT + own.o[ranges]) / 4)
