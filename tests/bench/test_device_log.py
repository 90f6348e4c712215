"""A device's serial log: its text, its times, its limits, and who may store it."""

import statistics
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

import cipherwatt
from cipherwatt.bench.running import log_keeper
from cipherwatt.bench.running.bench import Bench, Rig
from cipherwatt.bench.running.log_text import LogText
from cipherwatt.bench.running.runner import monitor
from cipherwatt.model import guard
from cipherwatt.model.device_log import LONGEST_LINE, MOST_LINES, LogLine, lines_of
from cipherwatt.model.job import Job
from cipherwatt.storage.writer import SessionWriter
from support.benches import catalog, cli, until
from support.leaks import BODY, KEY_TEXT, files_in
from support.phases import line as phase_line
from support.talking import talking

KNOWN, UNKNOWN = "known-Passw0rd-of-the-log", "printed-by-the-device"


def texts(data, size=10**6):
    text = LogText(115200, 0.0)
    pieces = (data[at : at + size] for at in range(0, len(data), size))
    return [line.text for piece in pieces for line in text.feed(piece, 1.0)]


@pytest.mark.parametrize("size", [1, 5, 1000])
def test_colours_line_ends_and_other_bytes_become_plain_lines(size):
    data = "\x1b[0;32mI (7) wifi: 21 °C\x1b[0m\r\n\r\na\tb\r".encode() + b"x\xff\x00y\nunended"
    assert texts(data, size) == ["I (7) wifi: 21 °C", "a   b", "x��y"]


def test_errors_and_warnings_are_told_apart():
    data = b"\x1b[0;31mE (12) tls: no\x1b[0m\nW (00:00:01.5) a: b\nI (3) E (4)\nE (coli)\n"
    levels = [line.level for line in LogText(9600, 0.0).feed(data, 1.0)]
    assert levels == ["error", "warning", "", ""]


def test_a_line_is_dated_by_its_first_byte():
    lines = LogText(9600, 9.0).feed(b"a" * 47 + b"\n" + b"b" * 95 + b"\n", 10.0)
    assert [line.time_s for line in lines] == pytest.approx([9.85, 9.9])


def test_a_port_that_ignores_the_baud_rate_is_not_dated_before_its_previous_read():
    [line] = LogText(9600, 9.99).feed(b"a" * 959 + b"\n", 10.0)
    assert line.time_s == pytest.approx(9.99)


@pytest.mark.parametrize("size", [100, 10**6])
def test_a_long_line_is_masked_and_then_cut(size):
    guard.hide(KNOWN)
    data = b"." * (LONGEST_LINE - 12) + KNOWN.encode() + b"." * 100_000 + b"\nnext\n"
    assert texts(data, size) == ["." * (LONGEST_LINE - 12) + "[hidden]...…", "next"]


def test_a_private_key_is_masked_although_it_has_many_lines():
    found = texts(KEY_TEXT.encode() + b"connected\n", 7)
    assert found[-1] == "connected"
    assert found[1 : 1 + len(BODY)] == ["[hidden]"] * len(BODY)


def test_a_line_without_an_end_is_kept_only_if_the_device_had_fallen_silent():
    for now_s, expected in ((1.01, []), (2.0, ["sleeping"])):
        text = LogText(115200, 0.0)
        text.feed(b"sleeping", 1.0)
        assert [line.text for line in text.interrupt(now_s)] == expected


@pytest.fixture
def record(monkeypatch, tmp_path):
    """Monitor a device until its script has ended, and return the run and its stored lines."""

    def recorded(script, **connection):
        job, connection = Job(log_use=lambda: "store"), {"phase_library": False} | connection

        def play(device):
            try:
                script(device, lambda: writer.runs[0])
            finally:
                job.stop()

        with (
            talking(monkeypatch, play) as device,
            Bench(catalog(), Rig({"port": device.url} | connection)) as bench,
            SessionWriter.create(tmp_path / "log.h5") as writer,
        ):
            monitor(bench, writer, job, "external")
        with cipherwatt.open_session(tmp_path / "log.h5") as session:
            [run] = session.runs
            assert run.info.status == "complete"
            assert not run.trace.stats().flags
            return run, run.attachments.of(LogLine)

    return recorded


def has_lines(run, count):
    return until(lambda: len(lines_of(run().attachments)) >= count)


@pytest.mark.slow
def test_lines_lie_at_the_marker_edges_at_which_they_began(record):
    """Each line takes 0.1 s at 9600 baud, and arrives when its last byte has been sent."""

    def script(device, run):
        for number in range(9):
            time.sleep(0.02)
            device.marker(True)
            for part in (b"%d" % number + b"." * 7, *[b"." * 8] * 10, b"." * 7 + b"\n"):
                time.sleep(8 / 960)
                device.say(part)
            device.marker(False)
        has_lines(run, 9)

    run, lines = record(script, baud=9600)
    assert [line.text[0] for line in lines] == list("012345678")
    assert [event.ok for event in run.transactions] == [True] * 9
    assert not run.info.warnings
    late_s = [a.time_s - b.start_s for a, b in zip(lines, run.transactions, strict=True)]
    assert abs(statistics.median(late_s)) < 0.02


@pytest.mark.slow
def test_a_flood_ends_at_the_limit_with_one_warning(record):
    def script(device, run):
        device.say(b"".join(b"I (%d) spin\n" % n for n in range(3 * MOST_LINES)))
        until(lambda: run().info.warnings)

    run, lines = record(script)
    assert (len(lines), lines[-1].text) == (MOST_LINES, f"I ({MOST_LINES - 1}) spin")
    [warning] = run.info.warnings
    assert "100,000 lines or 8 MB" in warning


def test_the_limit_on_bytes_leaves_out_the_line_that_it_cuts(record, monkeypatch):
    monkeypatch.setattr(log_keeper, "MOST_BYTES", 25)

    def script(device, run):
        device.say(b"123456789\n" * 5)
        until(lambda: run().info.warnings)

    assert [line.text for line in record(script)[1]] == ["123456789"] * 2


def test_a_wrong_baud_rate_is_pointed_out(record):
    def script(device, run):
        device.say(bytes(range(0, 256, 2)) * 20)
        until(lambda: run().info.warnings)

    [warning] = record(script)[0].info.warnings
    assert "baud rate" in warning


def test_the_log_continues_after_its_port_was_unplugged(record):
    def script(device, run):
        device.say(b"before\ncut o")
        device.port.close()
        device.plug()
        device.say(b"after\n")
        has_lines(run, 2)

    run, lines = record(script)
    assert [line.text for line in lines] == ["before", "after"]
    [warning] = run.info.warnings
    assert "disconnected" in warning


@pytest.mark.slow
def test_the_phase_library_shares_the_log(record):
    def script(device, run):
        time.sleep(0.2)
        device.say(b"hello\n" + phase_line((0, "join"), duration_us=50_000))
        until(lambda: run().transactions)
        has_lines(run, 2)

    run, lines = record(script, phase_library=True)
    assert [phase.name for phase in run.transactions[0].phases] == ["join"]
    assert lines[0].text == "hello"


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--yes",), ("--store-log",)])
def test_only_the_flag_stores_the_log(monkeypatch, tmp_path, flags):
    monkeypatch.setenv("CIPHERWATT_HOME", str(tmp_path / "home"))
    guard.hide(KNOWN)
    out, printed = tmp_path / "log.h5", f"token {UNKNOWN} and {KNOWN}\n".encode()
    with talking(monkeypatch, lambda device: device.say(printed)) as device:
        words = "monitor", *device.flags, "--duration-s", 0.5, "--out", out, "-vv", *flags
        status, shown, errors = cli(*words)
    assert status == 0, errors
    with cipherwatt.open_session(out) as session:
        stored = [line.text for line in lines_of(session.runs[0].attachments)]
    is_stored = "--store-log" in flags
    assert stored == ([f"token {UNKNOWN} and [hidden]"] if is_stored else [])
    assert ("serial log" in cli("show", out)[1]) == is_stored
    assert (b"device_log" in out.read_bytes()) == is_stored
    others = [*files_in(tmp_path / "home").values(), shown.encode(), errors.encode()]
    assert not any(UNKNOWN.encode() in content for content in others)


@pytest.mark.slow
def test_a_run_has_the_log_of_a_device_without_the_library(monkeypatch, tmp_path):
    out = tmp_path / "log.h5"

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            device.say(b"I (1) http: request\n")
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with talking(monkeypatch) as device, HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"url=http://127.0.0.1:{server.server_port}/"
        words = "run", *device.flags, "--set", url, "--count", 2, "--store-log", "--out", out
        status, _, errors = cli(*words)
        server.shutdown()
    assert status == 0, errors
    with cipherwatt.open_session(out) as session:
        [run] = session.runs
        times_s = [line.time_s for line in run.attachments.of(LogLine)]
    assert times_s == pytest.approx([event.start_s for event in run.transactions], abs=0.1)


def test_the_flag_needs_a_session():
    status, _, errors = cli("run", "--store-log")
    assert (status, "--out" in errors) == (2, True)


@pytest.mark.parametrize("place", ["", "[settings]\n"])
def test_a_plan_cannot_agree(tmp_path, place):
    (plan := tmp_path / "plan.toml").write_text(f"{place}store_log = true\n")
    status, _, errors = cli("sweep", plan, "--list")
    assert (status, "store_log" in errors) == (2, True), errors


@pytest.mark.parametrize(
    "start", ["", "-----END CERTIFICATE----- -----BEGIN EC PRIVATE KEY-----\n", "I (9) key: "]
)
def test_a_key_is_masked_whatever_became_of_its_first_line(start):
    found = texts((start + "\r\n".join(BODY) + "\n").encode())
    assert [text.removeprefix("I (9) key: ") for text in found[-len(BODY) :]] == ["[hidden]"] * len(
        BODY
    )


OTHER_TASK = "I (812) wifi: connected"


@pytest.mark.parametrize(
    "lines",
    [
        [OTHER_TASK, BODY[0] + OTHER_TASK, *BODY[1:]],
        [*BODY[:-1], *[OTHER_TASK] * 50, BODY[-1]],
        [f"I (5) key: {line[at : at + 16]}" for line in BODY * 3 for at in range(0, 64, 16)],
        [OTHER_TASK, *(f'"{line}\\n"' for line in BODY)],
        [OTHER_TASK, *(line[at : at + 32] for line in BODY for at in (0, 32))],
        [own for line in BODY for own in (f"I (5) key: {line}", "I (5) key: ")],
    ],
)
def test_a_key_is_masked_between_the_lines_of_another_task(lines):
    lines = ["-----BEGIN PRIVATE KEY-----", *lines, "-----END PRIVATE KEY-----", "connected", "21"]
    found = texts("".join(f"{line}\n" for line in lines).encode())
    assert [line for line in BODY if line[:16] in "".join(found)] == []
    assert found[-2:] == ["connected", "21"]


@pytest.mark.parametrize("kind", ["PRIVATE KEY", "CERTIFICATE"])
def test_pem_on_one_line_is_masked_and_the_next_lines_stay(kind):
    pem = "\\n".join([f"-----BEGIN {kind}-----", *BODY, f"-----END {kind}-----"])
    first, *rest = texts(f"{pem}\nconnected\n{'/' * 64}\nOK\n".encode())
    assert [line for line in BODY if line[:16] in first] == []
    assert rest == ["connected", "/" * 64, "OK"]


def test_the_log_goes_on_after_a_key_that_was_cut_off():
    topic = "I (1000) mqtt: topic=sensors/temperature/room1 rssi=-60"
    others, rest = [OTHER_TASK] * 8, [topic, "START", "connected", "21"]
    lines = ["-----BEGIN PRIVATE KEY-----", BODY[0][:30], *others, *rest]
    assert texts("".join(f"{line}\n" for line in lines).encode())[1:] == [
        "[hidden]",
        *others,
        *rest,
    ]


def test_names_and_topics_do_not_keep_a_cut_off_key_open():
    rest = ["I (1) NetworkInterface: devices/Sensor01/telemetry", "START", "21"] * 10
    lines = ["-----BEGIN PRIVATE KEY-----", *rest]
    assert texts("".join(f"{line}\n" for line in lines).encode())[10:] == rest[9:]


def test_a_last_line_with_few_capitals_is_masked():
    assert texts(f"{BODY[0]}\nk3j9x0qpz7m2Ab4c8d1e5f6g\n".encode()) == ["[hidden]"] * 2


def test_a_topic_after_a_signature_stays():
    topic = "topic=sensors/temperature/room1"
    assert texts(f"{BODY[0]}\n{topic}\n".encode()) == ["[hidden]", topic]


def test_a_key_is_masked_when_its_first_line_is_cut_too():
    pieces = [line[at : at + 16] for line in BODY[:-1] for at in range(0, 64, 16)]
    lines = ["-----BEGIN PRIVA", "TE KEY-----", *pieces]
    found = texts("".join(f"I (5) key: {line}\n" for line in lines).encode())
    assert found[2:] == ["I (5) key: [hidden]"] * len(pieces)


def test_a_digest_and_the_lines_after_a_mention_of_a_key_stay():
    lines = ["no BEGIN PRIVATE KEY found", "try again", "connected", "sha256 " + "ab12" * 16]
    assert texts("".join(f"{line}\n" for line in lines).encode()) == lines
