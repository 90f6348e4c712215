"""The steps of a transaction, and their figures."""

import json
from dataclasses import replace

import numpy as np
import pytest

from cipherwatt.analysis.json_summary import summarise
from cipherwatt.analysis.ladder import ladder_of, why_no_ladder
from cipherwatt.analysis.ladder_table import differences, ladder_table, totals
from cipherwatt.analysis.results import analyse
from cipherwatt.model.events import Counters, Range
from cipherwatt.model.messages import Message
from cipherwatt.storage.writer import SessionWriter
from support.benches import cli, cli_json
from support.ladders import messages, record
from support.synthetic import make_run


@pytest.fixture
def writer(tmp_path):
    with SessionWriter.create(tmp_path / "a.h5") as made:
        yield made


def test_each_step_has_its_own_time_and_energy(writer):
    ladder = ladder_of(analyse(record(writer, messages())))
    assert ladder_table(ladder).texts() == [
        ["Board ⇄ Server", "Bytes", "ms", "mJ"],
        ["join", "", "200.0", "100.0"],
        ["ClientHello", "200", "100.0", "20.0"],
        ["Round trip", "", "100.0", "10.0"],
        ["Certificate", "900", "300.0", "60.0"],
        ["GET", "60", "2.0", "~2.0"],
        ["close", "", "298.0", "14.9"],
    ]
    assert totals(ladder) == (
        "Simulated transaction 1: 1,160 bytes, 1 round trip, 1.00 s, 207 mJ at 5 V"
    )


@pytest.mark.parametrize("seed", range(20))
def test_the_steps_add_up_to_the_transaction_whatever_times_were_stored(writer, seed):
    generator = np.random.default_rng(seed)
    times = generator.uniform(-0.2, 1.2, 2 * generator.integers(1, 12))
    pairs = (np.sort(times) if seed % 2 else times).reshape(-1, 2).tolist()
    ways = generator.choice(["sent", "received"], len(pairs)).tolist()
    own = [Message("m", "TLS", way, 1, *pair) for way, pair in zip(ways, pairs, strict=True)]
    result = analyse(record(writer, tuple(own)))
    steps = ladder_of(result).steps
    assert [step.message for step in steps if step.message] == own
    assert [step.start_s for step in steps] == [1, *(step.end_s for step in steps[:-1])]
    assert steps[-1].end_s == 2
    assert sum(step.energy_j or 0 for step in steps) == pytest.approx(result.headline("energy_j"))


def test_json_has_the_messages_of_the_transaction_of_median_size(writer):
    run = record(writer, *(messages(size) for size in (230, 200, 900, 210, 190)))
    (found,) = summarise([run])["runs"]
    assert [(own["name"], own["direction"], own["bytes"]) for own in found["messages"]] == [
        ("ClientHello", "sent", 210),
        ("Certificate", "received", 900),
        ("GET", "sent", 60),
    ]
    assert sum(own["bytes"] for own in found["messages"]) == found["wire_bytes"]["median"]
    assert found["messages"][1]["start_s"] == pytest.approx(0.4)
    assert found["messages"][1]["energy_j"] == pytest.approx(0.06)


def test_a_run_without_messages_says_what_to_do():
    older, primitive = analyse(make_run(counters=Counters(bytes_sent=9))), analyse(make_run())
    assert ladder_of(older) is None
    assert summarise([older])["runs"][0]["messages"] is None
    assert "Run its setup again" in why_no_ladder(older)
    assert "HTTPS or MQTT" in why_no_ladder(primitive)


def test_two_ladders_are_told_apart_in_words(writer):
    first, larger, alike = (
        ladder_of(analyse(record(writer, own)))
        for own in (messages(), (replace(messages()[0], bytes=1384),), messages(202))
    )
    assert differences(first, larger) == (
        "Compared with A, B has 224 more bytes and 1 fewer round trip. The largest changes, in "
        "bytes: ClientHello +1,184, Certificate −900, GET −60."
    )
    assert differences(first, alike).startswith("A and C exchange the same messages")


@pytest.mark.slow
def test_the_report_draws_each_ladder_that_differs_and_keeps_names_as_text(tmp_path):
    with SessionWriter.create(tmp_path / "a.h5") as writer:
        for own in (messages(), messages(201), messages(1384, "<script>")):
            record(writer, own)
    cli("report", tmp_path / "a.h5", "--out", tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert page.count('<div class="ladder">') == 2
    assert page.count('class="rung sent encrypted"') == 2
    assert "ClientHello +1,184" in page
    assert "<span>&lt;script&gt;</span>" in page
    assert "<script>" not in page


def test_show_lists_the_messages_and_the_change_from_a_baseline(tmp_path):
    with SessionWriter.create(tmp_path / "a.h5") as writer:
        record(writer, messages())
        record(writer, messages(1384))
    status, out, _ = cli("show", tmp_path / "a.h5", "--messages", "--run", 2, "--baseline", 1)
    assert status == 0
    assert ["ClientHello", "sent", "1,384", "100.0", "20.0"] in map(str.split, out.splitlines())
    assert "Compared with A, B has 1,184 more bytes." in out


@pytest.mark.slow
def test_kept_ranges_are_in_json_and_in_the_report(tmp_path):
    with SessionWriter.create(tmp_path / "a.h5") as writer:
        writer.update_run(record(writer, messages()).id, ranges=(Range(1, 1.2, "<joining>"),))
    (kept,) = cli_json("show", tmp_path / "a.h5")["runs"][0]["ranges"]
    assert (kept["name"], kept["energy_j"]) == ("<joining>", pytest.approx(0.1))
    cli("export", tmp_path / "a.h5", "--start", 1.1, "--out", tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text())["runs"][0]["ranges"] == []
    cli("report", tmp_path / "a.h5", "--out", tmp_path / "a.html")
    assert "&lt;joining&gt;" in (tmp_path / "a.html").read_text()


def test_a_closing_alert_that_nobody_waited_for_is_no_round_trip(writer):
    closing = Message("Alert: close_notify", "TLS", "received", 24, 0.702, 0.8)
    assert ladder_of(analyse(record(writer, (*messages(), closing)))).round_trips == 1
