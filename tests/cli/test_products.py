"""A plan that describes a product, from its sweep to the one page."""

import re
import subprocess

import pytest

from cipherwatt.analysis.battery.day import Event
from cipherwatt.analysis.product.answer import known_changes
from cipherwatt.bench.plans import follow_ups
from cipherwatt.bench.plans.follow_ups import event_setup
from cipherwatt.bench.plans.plan import Plan, load_plan
from cipherwatt.bench.plans.sweep import Sweep
from cipherwatt.bench.running.bench import Bench
from cipherwatt.model.errors import InputError
from cipherwatt.model.job import Job
from cipherwatt.storage.recording import recording
from cipherwatt.storage.session import open_session
from support.benches import catalog, cli, cli_json

PLAN = """
title = "<b>Mine</b> & more"
count = 1
warmup = 0
[settings]
board = "virtual-esp32c3"
workload = "mqtt"
link = "wifi"
sleep = "deep"
period_s = 600
optimisation = "Os"
[[events]]
name = "<i>update"
period_s = 86400
set = { workload = "https-client", payload_bytes = 20000 }
[battery]
cell = "aa-lithium"
[targets]
life_days = 3000
security_bits = 128
"""


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ("payload_byte = 9", "has no setting 'payload_byte'"),
        ("rtt_ms = -1", "cannot run. rtt_ms"),
        ('board = "virtual-esp32"', "sets the board"),
    ],
)
def test_an_event_that_cannot_run_is_refused_before_the_sweep(tmp_path, changed, cause):
    (path := tmp_path / "plan.toml").write_text(PLAN.replace("payload_bytes = 20000", changed))
    with pytest.raises(InputError, match=cause):
        load_plan(path).expand(catalog())


def test_an_event_with_another_workload_connects_again():
    kept = {"workload": "mqtt", "keep_alive": True}
    for settings, stays in (({"workload": "https-client"}, False), ({"payload_bytes": 9}, True)):
        setup = event_setup(catalog(), kept, Event("update", 60, settings))
        assert setup.options["keep_alive"] is stays


def test_a_stored_plan_keeps_its_product():
    plan = load_plan("field-sensor")
    assert len(plan.product.events) == 2
    assert Plan.from_stored(plan.stored()).product == plan.product


@pytest.mark.tools
def test_a_product_gets_its_answer_on_one_page(tmp_path):
    (plan := tmp_path / "plan.toml").write_text(PLAN)
    session, page, pdf = (tmp_path / name for name in ("s.h5", "one.html", "one.pdf"))
    swept = cli_json("sweep", plan, "--out", session)
    report = cli_json("report", session, "--one-page", "--out", page)
    answer = report["answer"]
    assert answer == swept["answer"]
    assert answer["verdict"] == "fail"
    assert answer["days_range"][0] < answer["days"] < answer["days_range"][1] < 3000
    lives = {life["run"]: life for life in report["battery"]}
    assert lives[answer["run"]]["days"] == answer["days"]
    assert lives[answer["run"]]["parts"]["<i>update"] > 0
    gains = {change["key"]: change["gain"] for change in answer["changes"]}
    assert gains["static-address"] > 0.5 and gains["resumption"] > 0.05
    assert answer["together"]["gain"] > gains["static-address"]

    html = page.read_text("utf-8").partition("<body>")[2]
    text = re.sub("<[^>]+>", " ", html)
    assert "<b>" not in html and "<i>" not in html
    assert len(text.split()) < 400
    assert all(words in text for words in ("SIMULATED", "TLS 1.2", "ML-KEM", "calibrate --log"))
    assert cli("report", session, "--one-page", "--out", pdf)[0] == 0
    printed = subprocess.check_output(["pdftotext", pdf, "-"], text=True)
    assert printed.startswith("<b>Mine</b> & more") and printed.count("\f") == 1
    assert cli("report", session, "--one-page", "--out", tmp_path / "one.png")[0] == 2

    flags = ("--one-page", "--force", "--out", page, "--life-days", 10, "--cell", "18650")
    assert cli_json("report", session, *flags)["answer"]["verdict"] == "pass"

    # Continuing the sweep finds the run of every stage, and adds none.
    with open_session(session) as stored:
        [sweep], count = stored.sweeps, len(stored.runs)
        assert "Stay connected, full handshake" in {run.info.name for run in stored.runs}
    with Bench(catalog()) as bench, recording(session, append=True) as writer:
        again = Sweep(bench, Plan.from_stored(sweep["plan"]), writer, sweep["id"])
        again.run(Job())
        assert len(again.run_ids) == len(writer.runs) == count


@pytest.mark.slow
def test_a_change_that_helps_only_an_event_is_among_those_together(tmp_path, monkeypatch):
    few = {key: known_changes()[key] for key in ("static-address", "dynamic-buffers")}
    monkeypatch.setattr(follow_ups, "known_changes", lambda: few)
    monkeypatch.setattr(follow_ups, "_GROUPS", {})
    text = PLAN.replace("payload_bytes = 20000", "payload_bytes = 100")
    (plan := tmp_path / "plan.toml").write_text(f"{text}heap_bytes = 35000")
    swept = cli_json("sweep", plan, "--out", tmp_path / "s.h5")
    assert swept["answer"]["together"]["key"] == "dynamic-buffers+static-address"
    assert len(swept["runs"]) == 8  # The setup and three changes of it, each with the event.
