"""Simulated sweeps with nothing cached, beside the same sweep with a fixed count."""

import os
import subprocess
import time

import cipherwatt
from cipherwatt.analysis.results import analyse
from support.benches import COMMAND

METRICS = ("time_s", "energy_j")


def _swept(folder, name, *flags):
    """Print how long a sweep takes, and return the figures of each setup."""
    out, home = folder / f"{name}.h5", {"CIPHERWATT_HOME": str(folder)}
    command = [*COMMAND, "sweep", "clock-frequency", "--out", out, *flags]
    before, start_s = os.times(), time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=os.environ | home)
    wall_s, after = time.perf_counter() - start_s, os.times()
    cpu_s = sum(after[2:4]) - sum(before[2:4])
    with cipherwatt.open_session(out) as session:
        results = {
            (run.info.setup.key, run.info.setup.clock_mhz): analyse(run) for run in session.runs
        }
    count = sum(result.ok for result in results.values())
    print(f"{name}: {wall_s:.1f} s, {cpu_s:.1f} s of CPU, {count} transactions", flush=True)
    return results


def sweep(folder, count=100):
    """The full count takes about 15 minutes.

    It reuses the keys that the first sweep generated: RSA keys differ in cost by about 2 %.
    """
    early, full = _swept(folder, "until stable"), _swept(folder, "full", "--count", str(count))
    for metric in METRICS:
        errors = [early[key].headline(metric) / full[key].headline(metric) - 1 for key in full]
        print(f"{metric}: at most {max(map(abs, errors)):.2%} from {count} transactions")
