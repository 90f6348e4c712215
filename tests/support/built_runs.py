"""Synthetic runs of builds, with sizes that are easy to add up."""

import json
from dataclasses import replace

from cipherwatt.model.errors import OUT_OF_MEMORY
from cipherwatt.model.events import Counters
from support.benches import catalog
from support.synthetic import make_run

KIB = 1024
BOARDS = {
    "virtual-nucleo-f103": (128, 20),
    "virtual-nucleo-f091": (256, 32),
    "virtual-nucleo-f401re": (512, 96),
}
MODULES = {
    "AES": [3000, 8], "C library": [900, 0], "TLS": [20_000, 0],
    "CipherWatt firmware": [17_000, 2040],
}  # fmt: skip
CONFIGURATION = "/* <script>mine</script> */\n#define MBEDTLS_AES_C\n"
WHOLE_IMAGE = {"firmware_digest": "ab", "flash_bytes": 330_784, "library_flash_bytes": 250_000}


def build_facts(board="virtual-nucleo-f401re", **changes):
    flash_kib, ram_kib = BOARDS[board]
    return {
        "firmware_digest": "ab", "build_name": "mine", "build_digest": "cd",
        "build_configuration": CONFIGURATION, "build_modules": json.dumps(MODULES),
        "flash_bytes": 40 * KIB, "library_flash_bytes": 23_000, "static_ram_bytes": 2 * KIB,
        "board_flash_bytes": flash_kib * KIB, "board_ram_bytes": ram_kib * KIB,
    } | changes  # fmt: skip


def built_run(board="virtual-nucleo-f401re", heap_kib=12, facts=(), run_id=1, **settings):
    """Static RAM and stack take 3 KiB. The run fails as a board's does if the RAM is too small."""
    setup = catalog().resolve({"board": board, "workload": "https-client", **settings})
    provenance = build_facts(board, **{"build_digest": f"digest-{run_id}", **dict(facts)})
    conditions = {"build_digest": provenance["build_digest"]}
    info = {"setup": setup, "provenance": provenance, "conditions": conditions}
    counters = Counters(heap_peak_bytes=heap_kib * KIB, stack_peak_bytes=KIB)
    run = make_run(count=2, jitter=0, noise_a=0, counters=counters, run_id=run_id, info=info)
    if heap_kib + 3 < BOARDS[board][1]:
        return run
    failed = replace(run.info, status="failed", error="No RAM.", error_code=OUT_OF_MEMORY)
    events = tuple(replace(own, error="No RAM.") for own in run.transactions)
    return replace(run, info=failed, transactions=events)
