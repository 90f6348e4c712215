"""The PPK2's driver."""

import logging
import time
from contextlib import closing, suppress

from cipherwatt.plugin import (
    Choice,
    DeviceError,
    InputError,
    Job,
    MeterInfo,
    Power,
    Reading,
    Setting,
    Values,
)
from cipherwatt_plugins.meters.common import COLD_BOOT, Modelled
from cipherwatt_plugins.meters.marker import HUM_CHECK, HumGuard
from cipherwatt_plugins.meters.ppk2 import protocol
from cipherwatt_plugins.meters.ppk2.decoding import FULL_SCALE_A, Decoder
from cipherwatt_plugins.meters.ppk2.model import Ppk2Model
from cipherwatt_plugins.meters.ppk2.stream import Timekeeper, Words
from cipherwatt_plugins.transport.ports import REPLUG, open_port, plugged, write_all

_log = logging.getLogger(__name__)

_MODES = {"ammeter": protocol.AMPERE_MODE, "supply": protocol.SOURCE_MODE}
_READ_S, _READ_BYTES = 0.02, 1 << 16
_QUIET_READS, _DRAIN_S = 3, 1.0
_SILENCE_S = 3.0
_STEP_A = 0.2e-6
"""Of the lowest range."""
_GAIN_ERROR = 0.15 + 0.05 + 1 / 50
"""The top range's accuracy, offset and 1 mA step at 50 mA, from Nordic's user guide.

The other ranges stay within 13 %, but any mean may include bursts in the top range.
"""
_AWAY = ("port-missing", "disconnected")
_RETURN_S = 5.0


class Ppk2Meter(Modelled):
    """It measures no voltage, so energy is calculated from `supply_v`."""

    title = "PPK2"
    description = "Nordic's Power Profiler Kit II: 100,000 samples a second, from 0.2 µA to 1 A."
    usb_ids = ("1915:c00a",)

    @classmethod
    def settings(cls, chosen: Values) -> tuple[Setting, ...]:
        modes = (
            Choice("ammeter", "Ammeter", "Connect the board's own supply to VIN."),
            Choice("supply", "Supply", "The PPK2 powers the board."),
        )
        inputs = (*map(Choice, protocol.INPUTS), Choice("none", "None"))
        return (
            Setting("port", "Port", "", "The PPK2's first serial port.", picker="port"),
            Setting("mode", "Mode", "ammeter", "Where the board's power comes from.", modes),
            Setting(
                "supply_v", "Supply voltage", 0.0,
                "The PPK2's output voltage or, in ammeter mode, the voltage at VIN.",
                minimum=0, maximum=protocol.MOST_MV / 1000, unit="V",
            ),
            Setting(
                "marker", "Marker input", "D0",
                "Connect the logic port's VCC to the board's supply.", inputs, advanced=True,
            ),
            HUM_CHECK,
            COLD_BOOT,
        )  # fmt: skip

    def supply_switch(self) -> Power:
        given_v = float(self.values["supply_v"]) if self.values["mode"] == "supply" else None
        return Power(self._switch, given_v, bool(self.values["cold_boot"]))

    def stand_in(self) -> Ppk2Model:
        return Ppk2Model(self._marker() or 0)

    def open(self, job: Job) -> MeterInfo:
        values, millivolts = self.values, round(1000 * float(self.values["supply_v"]))
        if millivolts < protocol.LEAST_MV:
            fix = "Enter the supply voltage (supply_v), from 0.8 to 5 V."
            raise InputError("The PPK2 needs the board's voltage.", fix, code="missing-setting")
        metadata = self._connect(job)
        simulated, marker = protocol.SIMULATED in metadata, self._marker()
        self._words, self._guard = Words(), HumGuard(bool(values["hum_check"]))
        self._keeper = None if simulated else Timekeeper()  # A model keeps the board's time.
        self._decoder = Decoder(protocol.Calibration.of(metadata), millivolts / 1000, marker)
        # The kit remembers its last voltage, which must never reach this board.
        self._switch(False)
        self._send(protocol.REGULATOR_SET, *millivolts.to_bytes(2))
        self._send(protocol.SET_POWER_MODE, _MODES[str(values["mode"])])
        self._switch(True)
        self._send(protocol.AVERAGE_START)
        self._heard_s = time.perf_counter()
        return MeterInfo(
            name=self.title,
            simulated=simulated,
            rate_hz=protocol.RATE_HZ,
            full_scale_a=FULL_SCALE_A,
            gain_error=_GAIN_ERROR,
            offset_error_a=_STEP_A,
            has_marker=marker is not None,
            measuring_point=f"{millivolts / 1000:g} V",
            settings=dict(values),
            step_a=_STEP_A,
            digital_inputs=protocol.INPUTS,
            marker_input="" if marker is None else protocol.INPUTS[marker],
        )

    def _read(self) -> Reading:
        stretches, now_s = self._words.feed(self._receive()), time.perf_counter()
        if stretches:
            self._heard_s = now_s
        if self._keeper is not None:
            if now_s - self._heard_s > _SILENCE_S:
                raise DeviceError("The PPK2 sends no samples.", REPLUG, code="meter-silent")
            stretches = self._keeper.feed(stretches, now_s)
        return self._guard(self._decoder.decode(stretches))

    def _shut_down(self) -> None:
        with closing(self._port), suppress(DeviceError):
            self._switch(False)
            self._stop()

    def _marker(self) -> int | None:
        name = str(self.values["marker"])
        return None if name == "none" else int(name[1])

    def _connect(self, job: Job) -> dict[str, float]:
        """The kit can leave USB for some seconds after its port is closed, by any program."""
        name, was_away = str(self.values["port"]).strip(), False
        end_s = time.monotonic() + _RETURN_S
        while True:
            try:
                return self._handshake(name, job)
            except (DeviceError, InputError) as error:
                # A port that has just come back may still be busy, or lack its permissions.
                was_away |= error.code in _AWAY
                if not (name and was_away) or time.monotonic() > end_s:
                    raise
            self.close()
            job.sleep(0.2)

    def _handshake(self, name: str, job: Job) -> dict[str, float]:
        # The kit cuts the board's power when DTR drops.
        self._port = open_port(name, role="meter", timeout_s=_READ_S, keep_dtr=True)
        self._resources.callback(self._shut_down)
        self._stop()
        self._send(protocol.GET_METADATA)
        text, end_s = b"", time.monotonic() + _SILENCE_S
        while protocol.END not in text and time.monotonic() < end_s:
            job.check()
            text += self._receive()
        _log.debug("The PPK2 says %r", text[-2000:])
        metadata = protocol.parse_metadata(text)
        if protocol.END not in text or "hw" not in metadata:
            fix = "Switch it on, and try its other port if it has two."
            raise DeviceError(f"No PPK2 answers on {name}.", fix, code="meter-silent")
        return metadata

    def _stop(self) -> None:
        """End a stream, perhaps one that a killed program left, and read it out."""
        self._send(protocol.AVERAGE_STOP)
        quiet, end_s = 0, time.monotonic() + _DRAIN_S
        while quiet < _QUIET_READS and time.monotonic() < end_s:
            quiet = 0 if self._receive() else quiet + 1

    def _switch(self, on: bool) -> None:
        self._send(protocol.DEVICE_RUNNING_SET, on)

    def _send(self, *command: int) -> None:
        _log.debug("To the PPK2: %s", bytes(command).hex(" "))
        write_all(self._port, bytes(command), "meter")

    def _receive(self) -> bytes:
        """Gather for the port's whole timeout: small pieces would cost more than the decoding."""
        with plugged(self._port, "meter"):
            data = self._port.read(_READ_BYTES)
        _log.debug("From the PPK2: %d bytes", len(data))
        return data
