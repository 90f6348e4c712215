"""A device that prints on a `socket://` port, and a meter on its supply, both in real time."""

import contextlib
import socket
import threading
import time

import numpy as np

from cipherwatt.bench.running.log_keeper import LogKeeper
from cipherwatt.plugin import Bench, Edge, Meter, MeterInfo, Reading, Samples


class TalkingDevice(Meter):
    """It is its own meter, whose clock starts at 500 s. `script` plays once a take listens."""

    title = "Talking device"

    def __init__(self, server):
        super().__init__({})
        self._server, self._zero_s = server, time.perf_counter() - 500
        self._count, self._edges, self.port = None, [], None
        self.url = f"socket://127.0.0.1:{server.getsockname()[1]}"
        self.flags = "--board", "external", "--port", self.url, "--connection", "phase_library=no"

    def open(self, job):
        self._count = int((time.perf_counter() - self._zero_s) * 1000)
        return MeterInfo(self.title, rate_hz=1000, has_marker=True)

    def read(self):
        time.sleep(0.005)
        first, self._count = self._count, int((time.perf_counter() - self._zero_s) * 1000)
        edges = tuple(self._edges.pop(0) for _ in range(len(self._edges)))
        return Reading(Samples.of(np.arange(first, self._count) / 1000, 0.02, 3.3), edges)

    def close(self):
        pass

    def plug(self):
        self.port = self._server.accept()[0]
        self.port.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def marker(self, high):
        self._edges.append(Edge(time.perf_counter() - self._zero_s, high))

    def say(self, data):
        self.port.sendall(data)


@contextlib.contextmanager
def talking(monkeypatch, script=None):
    """Yield the device. With a `script`, Monitor or a run begins it after its first samples."""
    keeping, threads = LogKeeper.keeping, []

    @contextlib.contextmanager
    def announced(*arguments):
        with keeping(*arguments):
            if device.port is None:
                device.plug()
            if script:
                threads.append(threading.Thread(target=script, args=(device,), daemon=True))
                threads[-1].start()
            yield

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        device = TalkingDevice(server)
        monkeypatch.setattr(Bench, "meter", lambda bench: device)
        monkeypatch.setattr(LogKeeper, "keeping", announced)
        try:
            yield device
        finally:
            for thread in threads:
                thread.join()
            if device.port is not None:
                device.port.close()
