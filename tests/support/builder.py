"""A `Builder` that compiles nothing, for the virtual boards."""

import json
import threading
from dataclasses import replace

from cipherwatt.bench.interfaces.building import Build, Builder
from cipherwatt.model.errors import InputError
from cipherwatt_plugins.virtual.board import VirtualBoard

SIZES = {
    "build_digest": "ab12",
    "flash_bytes": 61_440,
    "static_ram_bytes": 3_072,
    "board_flash_bytes": 131_072,
    "board_ram_bytes": 20_480,
    "build_modules": json.dumps({"TLS": [40_000, 100], "CipherWatt firmware": [20_000, 2_900]}),
}
COMPILER_ERROR = "config.h:3: error: <b>unknown</b> type."


def fake_builder(monkeypatch, folder):
    """Return the class. The name "broken" fails, and the name "slow" waits for Stop."""
    header = folder / "stored" / "mbedtls_config.h"
    header.parent.mkdir()
    header.write_text("#define MBEDTLS_AES_C\n")
    stored, requests = {}, []

    class Fake(Builder):
        asked, threads = requests, set()

        def build(self, request, job):
            requests.append((self.board.profile.name, request))
            self.threads.add(threading.current_thread())
            job.progress("Compiling", 0.5)
            if request.name == "broken":
                cause = f"The configuration does not compile: {COMPILER_ERROR}"
                raise InputError(cause, "Correct that line.", code="build-failed")
            if request.name == "slow":
                job.sleep(60)
            stored[request.name] = Build(
                request.name, "mbedTLS 3.6.5", "the overlay config.h", request.optimisation or "Os",
                "ab12", {"workloads": ("https",), "suites": tuple("ABCDEF")}, ("MBEDTLS_NET_C",),
                ("One note.", "One note."), (header,),
            )  # fmt: skip
            return replace(stored[request.name], sizes=SIZES)

        def builds(self):
            return list(stored.values())

        def remove(self, name):
            del stored[name]

    real = VirtualBoard.services.__func__
    services = classmethod(lambda board, profile: (Fake, *real(board, profile)))
    monkeypatch.setattr(VirtualBoard, "services", services)
    return Fake
