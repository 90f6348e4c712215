"""The figures of docs/contributing/benchmarks.md. Run from `tests`: python -m benchmarks [NAME…]"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    builds,
    device_log,
    frames,
    instructions,
    limits,
    live,
    post_quantum,
    ppk2,
    profiles,
    stalls,
    storage,
    sweeps,
    table,
)

ALL = {
    benchmark.__name__: benchmark
    for benchmark in (
        *(live.start, live.emulation, live.painting, live.stream, frames.frames, table.table),
        *(storage.sizes, storage.writing, storage.importing, storage.many_runs),
        *(storage.input_sizes, storage.kills, storage.flips),
        *(limits.limits, limits.stopping),
        device_log.log_frames,
        stalls.stalls,
        ppk2.ppk2,
        *(profiles.profile_time, profiles.list_sizes),
        sweeps.sweep,
        builds.builds,
        post_quantum.lattices,
        instructions.instructions,
    )
}

if __name__ == "__main__":
    for name in sys.argv[1:] or ALL:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["CIPHERWATT_HOME"] = folder
            print(f"# {name}", flush=True)
            ALL[name](Path(folder))
