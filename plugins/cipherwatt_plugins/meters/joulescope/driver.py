"""The Joulescope's driver, over pyjoulescope-driver."""

import logging
import queue
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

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
from cipherwatt_plugins.meters.common import (
    COLD_BOOT,
    BaseMeter,
    missing_library,
    sample_rate_setting,
)
from cipherwatt_plugins.meters.joulescope.averaging import Averager
from cipherwatt_plugins.meters.joulescope.streams import Streams
from cipherwatt_plugins.meters.marker import HUM_CHECK, HumGuard
from cipherwatt_plugins.meters.measuring_point import MEASURING_POINT
from cipherwatt_plugins.transport.ports import CHECK_CABLE

_log = logging.getLogger(__name__)
_library_log = logging.getLogger("jsdrv")


class _Kind(NamedTuple):
    """An instrument's topics, as its makers' driver and UI set them."""

    rate_hz: int
    """The full rate of current and voltage."""
    range_topic: str
    """The value "off" disconnects the board's supply."""
    setup: Mapping[str, object]
    input_setup: Mapping[str, object]
    inputs: tuple[str, ...]


_INPUTS = {
    "IN0": "s/gpi/0", "IN1": "s/gpi/1", "IN2": "s/gpi/2", "IN3": "s/gpi/3", "Trigger": "s/gpi/7",
}  # fmt: skip
"""The digital inputs and their signals (js220_usb.c and js320_drv.c)."""
_INTERNAL_VREF = {"c/gpio/vref": 1}
"""By default, the inputs take their reference from a pin."""
_KINDS = {
    # Its inputs travel in the lowest bits of current and voltage, which are otherwise noise.
    "js110": _Kind(
        2_000_000, "s/i/range/select", {"h/fs": 2_000_000, "s/v/range/select": "15 V"},
        {"s/i/lsb_src": 2, "s/v/lsb_src": 3}, ("IN0", "IN1"),
    ),
    # 2 MHz also undoes any downsampling of the inputs that another program left (js220_usb.c).
    "js220": _Kind(
        1_000_000, "s/i/range/mode", {"h/fs": 2_000_000, "s/v/range/mode": "auto"}, _INTERNAL_VREF,
        tuple(_INPUTS),
    ),
    # Before 2.3.4, opening may not undo such downsampling, though js320_drv.c assumes these values.
    "js320": _Kind(
        1_000_000, "s/i/range/mode", {"h/fs": 1_000_000, "s/v/range/mode": "auto"},
        {**_INTERNAL_VREF, "s/gpi/+/dwnN/mode": 2, "s/gpi/+/dwnN/N": 16}, tuple(_INPUTS),
    ),
}  # fmt: skip
_SILENCE_S = 4.0
_SKIP = re.compile(r"pkt_index skip: expected (-?\d+), received (\d+)")
"""The only sign that a JS110's packets were lost (js110_usb.c)."""
_PACKET_SAMPLES, _PACKET_NUMBERS = 126, 1 << 16


class JoulescopeMeter(BaseMeter):
    """It measures current and voltage together, and chooses its own range."""

    title = "Joulescope"
    description = "A JS110, JS220 or JS320, from sleep currents to amperes."

    @classmethod
    def settings(cls, chosen: Values) -> tuple[Setting, ...]:
        inputs = (*map(Choice, _INPUTS), Choice("none", "None"))
        return (
            Setting("device", "Serial number", "", "Selects one of several.", advanced=True),
            sample_rate_setting(100_000, 10_000, 1000),
            Setting(
                "marker",
                "Marker input",
                "IN0",
                "A JS110 has only IN0 and IN1.",
                inputs,
                advanced=True,
            ),
            MEASURING_POINT,
            HUM_CHECK,
            COLD_BOOT,
        )

    def supply_switch(self) -> Power:
        return Power(self._switch, None, bool(self.values["cold_boot"]))

    def open(self, job: Job) -> MeterInfo:
        try:
            from pyjoulescope_driver import Driver
        except ImportError as error:
            raise missing_library("A Joulescope", "joulescope") from error
        values, opened = self.values, self._resources
        marker = "" if values["marker"] == "none" else str(values["marker"])
        self._messages: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._guard = HumGuard(bool(values["hum_check"]))
        _library_log.addFilter(self._hear)
        opened.callback(_library_log.removeFilter, self._hear)
        with _as_device_error():
            self._driver = driver = opened.enter_context(Driver())
            driver.log_level = "warning"
            self._path = self._choose(driver.device_paths())
            name = self._path.split("/")[1]
            self._kind = kind = _KINDS[name]
            if marker and marker not in kind.inputs:
                cause = f"A {name.upper()} has no input {marker}."
                fix = f"Set marker to {' or '.join(kind.inputs)}."
                raise InputError(cause, fix, code="invalid-value")
            signals = ["s/i", "s/v", *(_INPUTS[own] for own in kind.inputs)]
            driver.open(self._path, mode="defaults")
            opened.callback(driver.close, self._path)
            for topic, value in {**kind.setup, **kind.input_setup}.items():
                self._publish(topic, value)
            self._switch(True)
            for signal in signals:
                driver.subscribe(f"{self._path}/{signal}/!data", "pub", partial(self._put, signal))
                self._publish(f"{signal}/ctrl", 1)
                opened.callback(self._publish, f"{signal}/ctrl", 0)
        self._streams = Streams(signals, kind.rate_hz)
        place = kind.inputs.index(marker) if marker else None
        self._averager = Averager(kind.rate_hz, int(values["rate_hz"]), place)
        self._heard_s = time.monotonic()
        point = self._find_point(job)
        return MeterInfo(
            name=f"{self.title} {name.upper()}",
            rate_hz=int(values["rate_hz"]),
            has_marker=bool(marker),
            measuring_point=point,
            settings={**values, "measuring_point": point},
            digital_inputs=kind.inputs,
            marker_input=marker,
        )

    def _read(self) -> Reading:
        messages = []
        with suppress(queue.Empty):
            messages.append(self._messages.get(timeout=0.05))
            messages += [self._messages.get_nowait() for _ in range(self._messages.qsize())]
        readings: list[Reading] = []
        for signal, message in messages:
            if signal == "lost":
                self._streams.skip(message)
            else:
                self._streams.add(signal, message)
                readings += map(self._averager.feed, self._streams.take())
        reading = Reading.join(readings)
        if len(reading.samples):
            self._heard_s = time.monotonic()
        elif time.monotonic() - self._heard_s > _SILENCE_S:
            raise DeviceError("The Joulescope sends no samples.", CHECK_CABLE, code="meter-silent")
        return self._guard(reading)

    def close(self) -> None:
        with suppress(DeviceError), _as_device_error():
            super().close()

    def _choose(self, paths: list[str]) -> str:
        wanted = str(self.values["device"]).strip().lower()
        known = [path for path in paths if path.split("/")[1] in _KINDS]
        matching = [path for path in known if path.lower().endswith(wanted)]
        if len(matching) == 1:
            return matching[0]
        if known:
            numbers = ", ".join(path.rpartition("/")[2] for path in known)
            raise InputError(
                "It is not clear which Joulescope to use.",
                f"Set device to one of: {numbers}.",
                code="meter-unclear",
            )
        fix = "Check its cable and, on Linux, its udev rule."
        raise DeviceError("No Joulescope was found.", fix, code="meter-missing")

    def _put(self, signal: str, topic: str, message: Any) -> None:
        """The library calls this on its own thread, which must never wait."""
        self._messages.put((signal, message))

    def _hear(self, record: logging.LogRecord) -> bool:
        """Move a line of the library's log to ours, also on the library's thread."""
        _log.debug("From the Joulescope: %s", line := record.getMessage())
        if skip := _SKIP.match(line):
            packets = (int(skip[2]) - int(skip[1])) % _PACKET_NUMBERS
            self._messages.put(("lost", packets * _PACKET_SAMPLES))
        return False

    def _switch(self, on: bool) -> None:
        self._publish(self._kind.range_topic, "auto" if on else "off")

    def _publish(self, topic: str, value: object) -> None:
        _log.debug("To the Joulescope: %s = %s", topic, value)
        with _as_device_error():
            self._driver.publish(f"{self._path}/{topic}", value)


@contextmanager
def _as_device_error() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, OSError) as error:
        fix = "Close any program that uses it, and check its cable."
        raise DeviceError(f"The Joulescope reports an error ({error}).", fix) from error
