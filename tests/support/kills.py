"""Kills a recording process at a random moment, and checks what it left."""

import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np

from cipherwatt.storage.session import Session, open_session
from support import sessions
from support.synthetic import make_run


def kill_once(path, after_s):
    """Check that all committed samples are kept, and return the seconds that were lost."""
    earlier = make_run()
    sessions.save(path, earlier)
    words = [sys.executable, "-m", "support.sessions", path]
    with subprocess.Popen(words, stdout=subprocess.PIPE, cwd=Path(__file__).parents[1]) as child:
        lines = child.stdout.readline()
        time.sleep(after_s)
        with Session(path) as live:
            committed = sum(len(run.trace) for run in live.runs[1:])
        child.kill()
        handed_over = int((lines + child.stdout.read()).split()[-1])
    with open_session(path) as session:
        first, *rest = session.runs
        assert first.transactions == earlier.transactions
        assert np.array_equal(first.trace.read().current_a, earlier.trace.samples.current_a)
        kept = len(rest[0].trace) if rest else 0
        assert kept >= committed
        if rest:
            assert rest[0].info.status == "interrupted"
            found, written = rest[0].trace.read(), sessions.counting(0, kept)
            assert np.array_equal(found.current_a, written.current_a)
            assert np.array_equal(found.digital, written.digital)
    with h5py.File(path) as file:
        assert not rest or len(file["runs/0002/time_s"]) == kept
    return (handed_over - kept) / sessions.RATE_HZ
