"""A new metric takes one declaration, and the released ones keep their names."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cipherwatt
from cipherwatt.analysis.metrics import METRICS
from cipherwatt.storage.format import schema

TESTS = Path(__file__).parents[1]
RELEASED_COUNTERS = {
    "operations": int, "compute_s": float, "wait_s": float, "cycles": int, "bytes_sent": int,
    "bytes_received": int, "heap_peak_bytes": int, "stack_peak_bytes": int, "cpu_share": float,
    "round_trips": int, "packets_sent": int, "packets_received": int, "ip_bytes_sent": int,
    "ip_bytes_received": int, "sleep_s": float,
}  # fmt: skip
RELEASED_METRICS = [
    "energy_j", "energy_above_idle_j", "time_s", "compute_s", "wait_s", "charge_c", "mean_power_w",
    "peak_current_a", "cycles", "wire_bytes", "round_trips", "packets_sent", "packets_received",
    "ip_bytes_sent", "ip_bytes_received", "heap_peak_bytes", "stack_peak_bytes", "flash_bytes",
    "library_flash_bytes", "cpu_share",
]  # fmt: skip
END_OF_COUNTERS = "\n\n@dataclass(frozen=True)\nclass Transaction:"
DECLARATION = (
    '    flash_writes: int | None = metric("Flash writes", "", "Pages.", per_operation=True)\n'
)
SCRIPT = """
from pathlib import Path
from cipherwatt.exporting.selection import Selection, copy_runs
from cipherwatt.model.events import Counters
from cipherwatt.storage.writer import SessionWriter
from support.benches import cli
from support.synthetic import make_run

with SessionWriter.append("s.h5") as writer:
    copy_runs(Selection([make_run(counters=Counters(2, flash_writes=1462))]), writer)
for name, command in {
    "verify.txt": "verify s.h5",
    "show.json": "show s.h5 --json",
    "show.txt": "show s.h5 --metric flash_writes",
    "md.txt": "export s.h5 --out t.md",
    "tex.txt": "export s.h5 --out t.tex",
    "csv.txt": "export s.h5 --kind summary --out t.csv",
    "html.txt": "report s.h5 --metric flash_writes --out r.html",
}.items():
    status, out, errors = cli(*command.split())
    assert status == 0, (command, out, errors)
    Path(name).write_text(out, "utf-8")
"""


def test_the_released_columns_and_keys_keep_their_names_and_their_order():
    assert list(schema.COUNTERS.items())[: len(RELEASED_COUNTERS)] == [*RELEASED_COUNTERS.items()]
    assert list(METRICS)[: len(RELEASED_METRICS)] == RELEASED_METRICS


@pytest.mark.slow
def test_one_declaration_adds_a_metric_to_a_released_session_and_to_every_output(tmp_path):
    package = shutil.copytree(Path(cipherwatt.__file__).parent, tmp_path / "app" / "cipherwatt")
    shutil.copytree(TESTS.parent / "resources", package / "resources", dirs_exist_ok=True)
    for name in ("device_profiles", "firmware_bundles"):
        shutil.copytree(TESTS.parent / name, package / name, dirs_exist_ok=True)
    events = package / "model" / "events.py"
    source = events.read_text("utf-8")
    events.write_text(source.replace(END_OF_COUNTERS, DECLARATION + END_OF_COUNTERS), "utf-8")
    shutil.copy(TESTS / "fixtures" / "format-2.h5", tmp_path / "s.h5")
    paths = (package.parent, TESTS, os.environ.get("PYTHONPATH", ""))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, check=True)

    def read(name):
        return (tmp_path / name).read_text("utf-8-sig")

    old, new = json.loads(read("show.json"))["runs"]
    assert (old["ok"], old["flash_writes"], new["flash_writes"]["median"]) == (3, None, 731)
    rows = csv.DictReader(read("t.csv").splitlines())
    assert {row["flash_writes"] for row in rows} == {"", "731.0"}
    for name in ("show.txt", "t.md", "t.tex"):
        assert "Flash writes" in read(name) and " 731" in read(name), name
    assert "Flash writes</th>" in read("r.html") and "<td>731</td>" in read("r.html")
    with cipherwatt.open_session(tmp_path / "s.h5") as session:  # This release has no such field.
        assert [run.info.warnings for run in session.runs] == [(), ()]
