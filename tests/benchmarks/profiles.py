"""What the profile by function and a run's lists cost, beside the same work without it."""

import contextlib
import gzip
import statistics
import time
from unittest import mock

import msgspec

from cipherwatt.plugin import FunctionProfile
from cipherwatt.storage.reading.attachments import StoredAttachments
from support.benches import bench_on, cli, virtual_bench
from support.profiles import running_transactions

SETUPS = (
    {"board": "virtual-esp32"},
    {"board": "virtual-esp32c3", "bignum_accelerator": False},
    {"board": "virtual-nucleo-f401re", "library": "wolfssl"},
    {"board": "virtual-esp32c6", "workload": "primitive", "primitive": "ecdsa-verify"},
)
ROUNDS = 31
COMMANDS = (
    "run",
    "run --count 1",
    "run --set resumption=true --count 100",
    "run --set payload_bytes=65536 --count 2",
    "sweep clock-frequency",
    "sweep quantum-safe-tls",
    "sweep field-sensor",
)


def profile_time(folder):
    """Two benches take turns. The CPU time includes the host's."""
    for settings in SETUPS:
        with contextlib.ExitStack() as stack:
            pair = []
            for profiles in (True, False):
                virtual = stack.enter_context(virtual_bench(settings["board"], profiles=profiles))
                bench = stack.enter_context(bench_on(virtual.board_line.url))
                pair.append((virtual, stack.enter_context(running_transactions(bench, settings))))
            times_s = [[_cpu_s(*one) for one in pair] for _ in range(ROUNDS)]
        alone, stored = (
            statistics.median(on[part] / off[part] for on, off in times_s) - 1 for part in (0, 1)
        )
        off_s = statistics.median(off[0] for _, off in times_s)
        name = " ".join(map(str, settings.values()))
        print(f"{name}: {alone:+.1%} on {off_s:.3f} s, and {stored:+.1%} if stored", flush=True)


def _cpu_s(virtual, transactions):
    """Return a transaction's time, and that with storing its profile, as for a run's first two."""
    start_s = time.process_time()
    assert not next(transactions).error
    emulated_s = time.process_time() - start_s
    sent = msgspec.json.encode(virtual.profile())
    if profile := msgspec.json.decode(sent, type=FunctionProfile | None):
        gzip.compress(msgspec.json.encode(profile))
    return emulated_s, time.process_time() - start_s


def list_sizes(folder):
    """A copy of each session beside a copy without messages, captures and profiles."""
    for command in COMMANDS:
        out = folder / "recorded.h5"
        assert cli(*command.split(), "--out", out, "--force")[0] == 0
        with_bytes = _copied_bytes(out)
        with mock.patch.object(StoredAttachments, "plain", lambda lists: iter(())):
            without_bytes = _copied_bytes(out)
        print(f"{command}: {with_bytes / without_bytes - 1:+.1%} on {without_bytes:,}", flush=True)


def _copied_bytes(path):
    copy = path.with_name("copy.h5")
    assert cli("export", path, "--out", copy, "--force")[0] == 0
    return copy.stat().st_size
