"""The first Ctrl+C or SIGTERM stops every command. The bounds are generous, for a busy computer."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from cipherwatt.cli.dispatch import commands
from cipherwatt.storage.session import open_session
from support.benches import COMMAND, cli, until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="Windows sends no signal to one process"),
]
SIGNALS = (signal.SIGINT, signal.SIGTERM)
DEADLINE_S = 60

STALLING = """
import importlib, sys, time
from cipherwatt.cli.main import main

def stall(*given, **more):
    print("stalled", flush=True)
    while True:
        time.sleep(60)

module, _, names = sys.argv.pop(1).partition(":")
*owners, name = names.split(".")
owner = importlib.import_module(module)
for part in owners:
    owner = getattr(owner, part)
setattr(owner, name, stall)
sys.exit(main())
"""
BENCH_IS_UP = "cipherwatt_plugins.virtual.process:BenchProcess.wait_until_up"
READING = "cipherwatt.storage.session:Session.__init__"
WRITING = "cipherwatt.files.access:_sync"
LOADING = "cipherwatt.bench.discovery.catalog:Catalog.discover"
VIRTUAL = ("--board", "virtual-esp32")
STALLS = {
    "run": (BENCH_IS_UP, "--out", "new.h5"),
    "sweep": ("cipherwatt.bench.plans.overrides:Overrides.apply", "tls-today", "--list"),
    "monitor": (BENCH_IS_UP, *VIRTUAL, "--out", "new.h5"),
    "show": (READING, "s.h5"),
    "import": ("cipherwatt.storage.writer:SessionWriter.begin_run", "log.csv", "--out", "new.h5"),
    "export": (WRITING, "s.h5", "--out", "new.csv"),
    "verify": (READING, "s.h5"),
    "report": (WRITING, "s.h5", "--out", "new.html"),
    "compare": (READING, "s.h5", "s.h5"),
    "flash": (BENCH_IS_UP, *VIRTUAL, "--yes"),
    "boards": (LOADING,),
    "doctor": (BENCH_IS_UP, *VIRTUAL),
    "calibrate": (LOADING,),
    "problem-report": (WRITING, "--out", "new.zip"),
    "virtual": ("cipherwatt_plugins.virtual.bench:VirtualBench.run",),
    "expose": (BENCH_IS_UP,),
    "serve-meter": (LOADING,),
    "build": (LOADING, "--list"),
    "probe": ("cipherwatt_plugins.net.network:resolve", "localhost:1"),
}
"""For each command, a function in which it is made to hang, and its arguments."""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{step / 1000},0.02,3.3\n" for step in range(100))
    (tmp_path / "log.csv").write_text(f"time (s),current (A),voltage (V)\n{rows}")
    assert cli("import", "log.csv", "--out", "s.h5")[0] == 0
    return tmp_path


@contextmanager
def started(*words):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(words, text=True, **pipes) as child:
        try:
            yield child
        finally:
            child.kill()


def await_line(stream, text):
    assert any(text in line for line in stream), f"it ended before it printed {text!r}"


def stop(child, number):
    """Send one signal, and return the status and the output once all its processes have ended."""
    family = psutil.Process(child.pid).children(recursive=True)
    child.send_signal(number)
    out, err = child.communicate(timeout=DEADLINE_S)
    assert "Traceback" not in err and "unexpected" not in err, err
    assert not psutil.wait_procs(family, DEADLINE_S)[1]
    return child.returncode, out + err


@pytest.mark.parametrize(("index", "name"), list(enumerate(commands())))
def test_a_command_stops_where_it_has_no_check_of_its_own(folder, index, name):
    place, *words = STALLS[name]
    before = {path.name for path in folder.iterdir()}
    with started(sys.executable, "-c", STALLING, place, name, *words, "--json") as child:
        await_line(child.stdout, "stalled")
        status, printed = stop(child, SIGNALS[index % 2])
    assert (status, '"error": "Stopped.", "code": "stopped"' in printed) == (1, True)
    assert {path.name for path in folder.iterdir()} == before


@pytest.mark.parametrize("number", SIGNALS)
def test_a_run_keeps_what_it_has_recorded(tmp_path, number):
    words = ("run", "-v", "--suite", "none", "--count", "10000", "--out", tmp_path / "s.h5")
    with started(*COMMAND, *words) as child:
        await_line(child.stderr, "Transaction 3 of")
        assert stop(child, number)[0] == 1
    with open_session(tmp_path / "s.h5") as session:
        [run] = session.runs
        assert (run.info.status, len(run.transactions) >= 2) == ("stopped", True)
    assert [path.name for path in tmp_path.iterdir()] == ["s.h5"]


def test_the_start_is_stopped_too():
    code = """
import sys, time
from cipherwatt.cli.main import main

class Slow:
    def find_spec(self, name, path, target=None):
        if name == "rich":
            print("importing", flush=True)
            time.sleep(60)

assert not {"numpy", "rich", "argparse"} & set(sys.modules)
sys.meta_path.insert(0, Slow())
sys.exit(main())
"""
    with started(sys.executable, "-c", code, "boards") as child:
        await_line(child.stdout, "importing")
        assert stop(child, signal.SIGINT) == (1, "Stopped.\n")


def test_a_command_that_cannot_be_interrupted_is_ended_without_its_draft(tmp_path):
    code = f"""
import pathlib, signal, sys, time
from cipherwatt.cli.commands import boards
from cipherwatt.cli.main import main
from cipherwatt.files.access import replacing

def run(args, job):
    with replacing(pathlib.Path({str(tmp_path / "new.csv")!r}), False):
        signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
        print("stuck", flush=True)
        time.sleep(60)

boards.run = run
sys.exit(main())
"""
    with started(sys.executable, "-c", code, "boards") as child:
        await_line(child.stdout, "stuck")
        assert stop(child, signal.SIGTERM)[0] == 1
    assert not list(tmp_path.iterdir())


def test_a_question_is_stopped():
    code = """
import sys
from cipherwatt.cli.commands import boards
from cipherwatt.cli.main import main

sys.stdin = open(0)
sys.stdin.isatty = lambda: print("asking", flush=True) or True
boards.run = lambda args, job: job.confirm("Flash it?")
sys.exit(main())
"""
    with started(sys.executable, "-c", code, "boards") as child:
        await_line(child.stdout, "asking")
        child.send_signal(signal.SIGINT)
        assert child.wait(DEADLINE_S) == 1
        assert "Stopped." in child.stderr.read()


@pytest.mark.parametrize("number", SIGNALS)
def test_the_window_stops_while_it_records(tmp_path, monkeypatch, number):
    monkeypatch.setenv("CIPHERWATT_HOME", str(tmp_path))
    code = """
import sys
from cipherwatt.cli.main import main
from cipherwatt.gui.window import Window

def show(window):
    window.panel.setup_form.choose(suite="none")
    window.panel.amount_form.choose(count=10000)
    window.bench.run()
    super(Window, window).show()

Window.show = show
sys.exit(main())
"""
    with started(sys.executable, "-c", code, "-v") as child:
        await_line(child.stderr, "Transaction 9 of")
        stop(child, number)
    with open_session(until(lambda: next(tmp_path.rglob("*.h5"), None))) as session:
        assert len(session.runs[0].transactions) >= 2
