"""A device that CipherWatt did not flash. It is reached over the network, and its log is read."""

import logging
import re
import threading
import time
from contextlib import closing, suppress
from functools import partial
from queue import SimpleQueue

from cipherwatt.plugin import (
    Board,
    BoardState,
    DeviceError,
    InputError,
    Job,
    LogListener,
    Outcome,
    OwnFirmware,
    PhaseLog,
    Profile,
    SerialLog,
    Service,
    Setting,
    Setup,
    UsbPlace,
)
from cipherwatt_plugins.boards.external.phase_lines import PhaseLines
from cipherwatt_plugins.transport.ports import Port, open_port, read_some

_log = logging.getLogger(__name__)
_RETRY_S = 0.05
_REST_OF_LINE = re.compile(rb"\A[^\r\n]*")


class _SerialLog:
    """Reads on a thread, since a line's arrival dates it. A port that leaves is awaited."""

    def __init__(self, name: str, baud: int, keep_dtr: bool, has_phases: bool) -> None:
        self.baud, self.has_phases = baud, has_phases
        self._listener: LogListener | None = None
        self._is_in_unheard_line = False
        self._reports: SimpleQueue[Outcome] = SimpleQueue()
        self._name = name
        self._open = partial(open_port, baud=baud, role="device's log", keep_dtr=keep_dtr)
        self._closing = threading.Event()
        port = self._open(name)
        self._place = UsbPlace(name)
        self._thread = threading.Thread(target=self._read, args=(port,), name="log", daemon=True)
        self._thread.start()

    def take(self) -> list[Outcome]:
        return [self._reports.get() for _ in range(self._reports.qsize())]

    def listen(self, listener: LogListener | None) -> None:
        self._listener = listener

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _read(self, port: Port | None) -> None:
        lines = PhaseLines(self.baud)
        while port is not None:
            with closing(port), suppress(DeviceError):
                while not self._closing.is_set():
                    data, now_s = read_some(port), time.perf_counter()
                    self._pass_on(data, now_s)
                    for report in lines.feed(data, now_s) if self.has_phases else ():
                        _log.debug("The device reports %s", report)
                        self._reports.put(report)
            port = self._await_port()

    def _pass_on(self, data: bytes, now_s: float) -> None:
        """The rest of a line may begin within a secret, which could then not be recognised."""
        if (listener := self._listener) is None:
            if data:
                self._is_in_unheard_line = not data.endswith((b"\r", b"\n"))
            return
        if self._is_in_unheard_line:
            data = _REST_OF_LINE.sub(b"", data)
            self._is_in_unheard_line = not data
        listener(data, now_s)

    def _await_port(self) -> Port | None:
        """A chip's own USB port leaves at each reset, and for as long as it sleeps."""
        while not self._closing.wait(_RETRY_S):
            if listener := self._listener:
                listener(None, time.perf_counter())
            with suppress(DeviceError, InputError):
                return self._open(self._place.renamed() or self._name)
        return None


class ExternalDevice(Board):
    """Nothing is written to it. Its workloads know where it is on the network."""

    _log: _SerialLog | None = None

    @classmethod
    def services(cls, profile: Profile) -> tuple[type[Service], ...]:
        return (OwnFirmware,)

    @classmethod
    def connection_settings(cls, profile: Profile) -> tuple[Setting, ...]:
        return (
            Setting(
                "port", "Log port", "",
                "The port on which the device prints. Its lines are shown on the time axis.",
                picker="port",
            ),
            Setting(
                "phase_library", "Phase library", True,
                "The firmware reports its transactions in the log, with CipherWatt's phase "
                "library. Turn this off for any other log.",
            ),
            Setting("baud", "Log baud rate", 115200, minimum=300, maximum=10**8, advanced=True),
            Setting(
                "dtr", "Raise DTR", False,
                "Some boards with native USB print nothing without it.", advanced=True,
            ),
        )  # fmt: skip

    def open(self, job: Job) -> None:
        given = self.connection
        if port := str(given.get("port", "")).strip():
            has_phases = bool(given["phase_library"])
            self._log = _SerialLog(port, int(given["baud"]), bool(given["dtr"]), has_phases)

    def phase_log(self) -> PhaseLog | None:
        return self._log if self._log and self._log.has_phases else None

    def serial_log(self) -> SerialLog | None:
        return self._log

    def prepare(self, setup: Setup, job: Job) -> BoardState:
        # The device's own transaction may begin long before the host sees any of it.
        return BoardState(conditions={"link": "network and log" if self.phase_log() else "network"})

    def close(self) -> None:
        log, self._log = self._log, None
        if log is not None:
            log.close()
