"""What the profile by function costs, beside the same work without it."""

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


def profile_time(folder):
    """Two benches take turns. The CPU time includes the host's, and the profile's transfer."""
    for settings in SETUPS:
        with contextlib.ExitStack() as stack:
            pair = []
            for profiles in (True, False):
                virtual = stack.enter_context(virtual_bench(settings["board"], profiles=profiles))
                bench = stack.enter_context(bench_on(virtual.board_line.url))
                pair.append((virtual, stack.enter_context(running_transactions(bench, settings))))
            times_s = [[_cpu_s(*one) for one in pair] for _ in range(ROUNDS)]
        more = statistics.median(on_s / off_s for on_s, off_s in times_s) - 1
        off_s = statistics.median(off_s for _, off_s in times_s)
        print(f"{' '.join(map(str, settings.values()))}: {more:+.1%} on {off_s:.3f} s", flush=True)


def _cpu_s(virtual, transactions):
    """A run stores one or two profiles, but this packs every one."""
    start_s = time.process_time()
    assert not next(transactions).error
    sent = msgspec.json.encode(virtual.profile())
    if profile := msgspec.json.decode(sent, type=FunctionProfile | None):
        gzip.compress(msgspec.json.encode(profile))
    return time.process_time() - start_s


def profile_size(folder):
    """Each session beside a copy of itself without the profiles."""
    for words in (("run",), ("run", "--count", "2"), ("sweep", "clock-frequency")):
        out = folder / "recorded.h5"
        assert cli(*words, "--out", out, "--force")[0] == 0
        with_bytes = _copied_bytes(out)
        plain = StoredAttachments.plain
        with mock.patch.object(
            StoredAttachments,
            "plain",
            lambda lists, plain=plain: (
                pair for pair in plain(lists) if pair[0] != FunctionProfile.list_name
            ),
        ):
            without_bytes = _copied_bytes(out)
        more = with_bytes - without_bytes
        print(f"{' '.join(words)}: {more / (out.stat().st_size - more):+.1%}, {more:,} bytes")


def _copied_bytes(path):
    copy = path.with_name("copy.h5")
    assert cli("export", path, "--out", copy, "--force")[0] == 0
    return copy.stat().st_size
