"""TLS through the firmware's wolfSSL in an emulator, for what the host's OpenSSL cannot do.

Both ends are then wolfSSL. `firmware_bundles/src/ports/peer/port.c` is the other side of this.
"""

import os
import struct
import time
from enum import IntEnum
from typing import Any

from cipherwatt.plugin import TransactionError, data_folder
from cipherwatt_plugins.crypto.suites import suite_numbered
from cipherwatt_plugins.net.tls.config import TlsConfig

_CODE, _RAM, _BUFFER, _HOST, _RETURN = 0x08000000, 0x20000000, 0x30000000, 0x40000000, 0x080FFFF0
_AREA_BYTES = 1 << 20
_RECORD_BYTES = 16384
_AGAIN = -2
_Request = IntEnum("_Request", "START SET PREPARE HANDSHAKE READ WRITE CLOSE REPORT", start=0)
_SEND, _RECEIVE, _ENTROPY, _TIME, _LABEL, _SECRET = 1, 2, 3, 4, 5, 6
_KEY_LOG_LABELS = {
    b"key expansion": "CLIENT_RANDOM",
    b"c e traffic": "CLIENT_EARLY_TRAFFIC_SECRET",
    b"c hs traffic": "CLIENT_HANDSHAKE_TRAFFIC_SECRET",
    b"s hs traffic": "SERVER_HANDSHAKE_TRAFFIC_SECRET",
    b"c ap traffic": "CLIENT_TRAFFIC_SECRET_0",
    b"s ap traffic": "SERVER_TRAFFIC_SECRET_0",
}


class EmulatedWolfSsl:
    """It has one connection at a time, so it is its own `Engine`."""

    is_early = False

    def __init__(self, config: TlsConfig) -> None:
        from unicorn import riscv_const, unicorn_const
        from unicorn.unicorn import Uc

        image = (data_folder("firmware_bundles") / "peer-wolfssl" / "firmware.bin").read_bytes()
        self._entry = int.from_bytes(image[-4:], "little")
        self._names = riscv_const
        self._cpu: Any = Uc(unicorn_const.UC_ARCH_RISCV, unicorn_const.UC_MODE_RISCV32)
        for start in (_CODE, _RAM, _BUFFER):
            self._cpu.mem_map(start, _AREA_BYTES)
        self._cpu.mem_write(_CODE, image)
        self._cpu.mmio_map(_HOST, 4096, None, None, self._serve, None)
        self._incoming: list[bytes] = []
        self._outgoing = self._label = b""
        self.secrets: dict[str, bytes] = {}
        self._reported: dict[str, str] = {}
        self._call(_Request.START)
        for name, value in config.firmware_settings().items():
            data = value.encode() if isinstance(value, str) else value
            data = b"%d" % data if isinstance(data, int) else data
            self._call(_Request.SET, f"{name}\0".encode() + data)
        self._call(_Request.PREPARE, bytes([config.server, config.datagram]))

    def _call(self, request: _Request, data: bytes = b"", size: int = 0) -> int:
        self._cpu.mem_write(_BUFFER, data)
        given = {"A0": request, "A1": _BUFFER, "A2": size or len(data)}
        for name, value in (given | {"SP": _RAM + _AREA_BYTES, "RA": _RETURN}).items():
            self._cpu.reg_write(getattr(self._names, f"UC_RISCV_REG_{name}"), value)
        self._cpu.emu_start(self._entry, _RETURN)
        if error := self._reported.pop("error", ""):
            kind, _, detail = error.partition(": ")
            if kind == "certificate":  # The firmware's text is from the board's point of view.
                detail = "the host refused the peer's certificate or raw key"
            raise TransactionError(f"The host's wolfSSL reports: {detail}.", code="tls-failed")
        result = self._cpu.reg_read(self._names.UC_RISCV_REG_A0)
        return int.from_bytes(result.to_bytes(4), signed=True)

    def _serve(self, cpu: Any, _offset: int, _size: int, job: int, _data: object) -> None:
        what, address, size = struct.unpack("<3I", cpu.mem_read(job, 12))
        data = bytes(cpu.mem_read(address, size))
        if what == _SEND:
            self._outgoing += data
        elif what == _RECEIVE and self._incoming:
            first = self._incoming.pop(0)
            if len(first) > size:
                self._incoming.insert(0, first[size:])
            cpu.mem_write(address, first[:size])
            cpu.mem_write(job + 12, struct.pack("<I", len(first[:size])))
        elif what == _ENTROPY:
            cpu.mem_write(address, os.urandom(size))
        elif what == _TIME:
            cpu.mem_write(address, struct.pack("<Q", time.time_ns() // 1000))
        elif what == _LABEL:
            self._label = data
        elif what == _SECRET and self._label in _KEY_LOG_LABELS:
            self.secrets[_KEY_LOG_LABELS[self._label]] = data
        elif what == ord("I"):
            name, _, value = data.decode().partition("=")
            self._reported[name] = value
        elif what == ord("E"):
            self._reported["error"] = data.decode()

    def engine(self) -> "EmulatedWolfSsl":
        self._call(_Request.CLOSE, b"\0")
        self._incoming, self._outgoing, self.secrets = [], b"", {}
        return self

    def feed(self, data: bytes) -> None:
        self._incoming.append(data)

    def drain(self) -> bytes:
        data, self._outgoing = self._outgoing, b""
        return data

    def handshake(self) -> bool:
        return self._call(_Request.HANDSHAKE) != _AGAIN

    def read(self) -> bytes | None:
        count = self._call(_Request.READ, size=_RECORD_BYTES)
        return None if count == _AGAIN else bytes(self._cpu.mem_read(_BUFFER, count))

    def write(self, data: bytes) -> None:
        self._call(_Request.WRITE, data)

    def shutdown(self) -> None:
        self._call(_Request.CLOSE, b"\1")

    def settled(self) -> tuple[str, str, str, bool]:
        self._call(_Request.REPORT)
        info = self._reported
        return info["version"], suite_numbered(int(info["suite"])), "", info["resumed"] == "1"

    def peer_chain(self) -> tuple[bytes, ...]:
        return ()
