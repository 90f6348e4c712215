"""The messages of whole transactions: their names, their times, and what is kept of them."""

import re
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import pytest

import cipherwatt
from cipherwatt import open_session
from cipherwatt.analysis.ladder import ladder_of
from cipherwatt.plugin import Capture, Messages, Phase
from cipherwatt_plugins.firmware.peers import is_throwaway
from cipherwatt_plugins.firmware.transactor import Transactor
from cipherwatt_plugins.net.dissection.stretches import without_retries
from support.benches import agreeing, bench_on, catalog, cli, outcomes, succeed
from support.leaks import KEY, MARK, assert_clean, files_in, lists_in
from support.messages import assert_adds_up, capture, detail, ladder, names
from support.own_broker import own_broker
from support.servers import save_chain, server, web_page

pytestmark = pytest.mark.slow
TLS12, TLS13 = "ECDHE-ECDSA-AES128-GCM-SHA256", "TLS_AES_128_GCM_SHA256"


def owners(outcome, phase_name):
    """Return the messages in whose stretches the long phases of a name lie."""
    long = (p for p in outcome.phases if p.name == phase_name and p.end_s - p.start_s > 0.015)
    return [
        f"{message.direction} {message.name}"
        for phase in long
        for message in ladder(outcome)
        if message.start_s - 1e-9 <= phase.start_s and phase.end_s <= message.end_s + 1e-9
    ]


@pytest.mark.parametrize("library", ["mbedtls", "wolfssl"])
@pytest.mark.parametrize(
    ("workload", "suite", "signed", "verified", "exchanged"),
    [
        ("https", TLS12, "ServerKeyExchange", "CertificateVerify",
         ["sent ServerKeyExchange", "received ClientKeyExchange"]),
        ("mqtt", TLS12, "CertificateVerify", "ServerKeyExchange", ["sent ClientKeyExchange"]),
        ("dtls", TLS12, "CertificateVerify", "ServerKeyExchange", ["sent ClientKeyExchange"]),
        ("https", TLS13, "CertificateVerify", "CertificateVerify", ["sent ServerHello"]),
        ("mqtt", TLS13, "CertificateVerify", "CertificateVerify",
         ["sent ClientHello", "received ServerHello"]),
    ],
)  # fmt: skip
def test_each_computation_lies_in_its_message(
    virtual, library, workload, suite, signed, verified, exchanged
):
    setup = {"workload": workload, "suite": suite, "library": library, "client_certificate": True}
    found = succeed(virtual, **setup)
    assert_adds_up(found)
    assert owners(found, "signature") == [f"sent {signed}"]
    assert owners(found, "verification") == ["received Certificate", f"received {verified}"]
    assert list(dict.fromkeys(owners(found, "key exchange"))) == exchanged


def test_joining_and_connecting_belong_to_no_message(virtual):
    found = succeed(virtual, workload="mqtt", suite="none", link="wifi", sleep="deep")
    [connect] = (phase for phase in found.phases if phase.name == "connect")
    assert ladder(found)[0].start_s == connect.end_s > 1
    assert [message.name for message in ladder(found)][:2] == ["CONNECT", "CONNACK"]


def test_a_download_that_outlasts_the_boards_list_of_phases_keeps_its_time(virtual):
    found = succeed(virtual, workload="https-client", suite="none", payload_bytes=1_200_000)
    assert_adds_up(found)
    answer = ladder(found)[-1]
    assert "shared out by size" in detail(found).note
    assert answer.end_s - answer.start_s == pytest.approx(found.duration_s, rel=0.002)


def test_retransmissions_are_named(virtual):
    found = succeed(virtual, workload="dtls", suite="PSK-AES128-CCM8", rtt_ms=1500)
    assert_adds_up(found)
    first, again = ladder(found)[:2]
    assert (again.name, again.bytes) == ("ClientHello (retransmitted)", first.bytes)
    assert again.end_s - again.start_s == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        ({"key": "secp192r1"}, {"Finished", "GET /", "200 OK"}),
        ({"authentication": "raw-key", "suite": TLS12}, {"GET /", "200 OK"}),
        ({"workload": "dtls", "suite": "TLS_CHACHA20_POLY1305_SHA256"}, {"Finished", "ACK"}),
        ({"workload": "dtls", "group": "ml-kem-768"}, {"HelloRetryRequest", "CertificateVerify"}),
        ({"workload": "https-client", "early_data": True}, {"GET /", "EndOfEarlyData", "200 OK"}),
        ({"workload": "mqtt", "board": "local"}, {"CertificateVerify", "PUBLISH", "DISCONNECT"}),
    ],
)
def test_each_engine_gives_its_secrets(virtual, setup, expected):
    found = succeed(virtual, **setup)
    assert_adds_up(found)
    assert expected <= names(found) and "no key" not in detail(found).note


def test_a_refused_handshake_shows_where_it_broke(virtual, tmp_path):
    (tmp_path / "other").mkdir()
    with own_broker(tmp_path, TLS12, resumes=False) as settings:
        stranger = save_chain(tmp_path / "other", KEY, KEY)[1]
        [found] = outcomes(virtual, workload="mqtt", **settings | {"broker_ca": str(stranger)})
    assert_adds_up(found)
    assert found.error
    assert [m.name for m in ladder(found)][-2:] == ["Certificate", "Alert: unknown_ca"]


def assert_private(folder, *words):
    """Record a run, and return its messages. No key may be stored."""
    path = folder / "stored" / "run.h5"
    path.parent.mkdir()
    status, _, err = cli("run", "--count", 1, "--meter", "none", "--out", path, *words)
    assert status == 0, err
    assert_clean(files_in(path.parent))
    assert not re.search(rb"CLIENT_|SECRET", b"".join(lists_in(path).values()))
    with open_session(path) as session:
        [kept], [messages] = map(session.runs[0].attachments.of, (Capture, Messages))
    assert kept.is_private and kept.key_log == ""
    return [message.name for message in messages.messages], kept


@pytest.mark.parametrize("suite", [TLS12, TLS13])
def test_nothing_of_an_own_broker_is_stored(tmp_path, monkeypatch, suite):
    monkeypatch.setenv("CIPHERWATT_BROKER_PASSWORD", MARK)
    monkeypatch.setenv("MARKED", MARK)
    with own_broker(tmp_path, suite, resumes=False) as settings:
        own = settings | dict.fromkeys(("topic", "client_id", "alpn", "broker_user"), "env:MARKED")
        words = [word for pair in own.items() for word in ("--set", "=".join(pair))]
        found, kept = assert_private(tmp_path, "--workload", "mqtt", *words)
    assert {"ClientHello", "Application data"} <= set(found) and kept.packets
    assert "Encrypted handshake" not in found[found.index("Application data") :]
    assert b"localhost" not in b"".join(packet.data for packet in kept.packets)


@pytest.mark.parametrize("is_private", [False, True])
def test_an_own_brokers_handshake_is_kept_unless_its_host_is_private(
    tmp_path, monkeypatch, is_private
):
    monkeypatch.setenv("CIPHERWATT_BROKER_PASSWORD", MARK)
    with own_broker(tmp_path, TLS12, resumes=False) as settings:
        monkeypatch.setenv("OWN_BROKER", settings["broker"])
        broker = "env:OWN_BROKER" if is_private else settings["broker"]
        own = settings | {"broker_user": "me", "broker": broker}
        words = [word for pair in own.items() for word in ("--set", "=".join(pair))]
        _, kept = assert_private(tmp_path, "--workload", "mqtt", *words)
    assert (b"localhost" in kept.packets[0].data) is not is_private
    assert all(len(packet.data) == packet.bytes for packet in kept.packets) is not is_private


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_an_own_device_has_named_messages_and_no_keys(tmp_path, scheme):
    own, _ = save_chain(tmp_path, KEY, KEY)
    with server(web_page, own if scheme == "https" else None) as (port, _):
        url = f"url={scheme}://localhost:{port}/page?token={MARK}"
        words = ["--board", "external", "--set", url, "--set", f"pin={own}"]
        found, kept = assert_private(tmp_path, *words)
    assert {"GET", "200 OK"} <= set(found)
    assert bool(kept.packets) == ("Certificate" in found) == (scheme == "https")


def test_a_plugins_workload_and_any_text_are_private(virtual):
    setup, job = catalog().resolve({"workload": "mqtt"}), agreeing()
    assert not capture(succeed(virtual, workload="mqtt", suite="none")).is_private
    transactor = Transactor(virtual.board(str(setup.board), job), job)
    assert is_throwaway(transactor, setup)
    assert not is_throwaway(transactor, replace(setup, workload="status-page"))
    assert not is_throwaway(transactor, replace(setup, options={**setup.options, "topic": "a"}))


def test_the_manual_gives_our_handshake_sizes():
    page = (Path(__file__).parents[3] / "docs" / "handshake-sizes.md").read_text("utf-8")
    stated = re.findall(r"^\| D?TLS 1\.3, .*? \| (\d+), (\d+), (\d+) \| ([\d,]+) \|", page, re.M)
    usual = {"workload": "https-client", "suite": "TLS_AES_128_CCM_8_SHA256", "library": "wolfssl"}
    raw = {"authentication": "raw-key", "client_certificate": True}
    psk = {"authentication": "psk"}
    setups = [psk | {"group": "none"}, psk, raw, raw | {"workload": "dtls"}]
    with bench_on() as bench:
        for setup, (*flights, total) in zip(setups, stated, strict=True):
            messages = ladder(succeed(bench, **usual | setup))
            last = max(at for at, message in enumerate(messages) if message.name == "Finished")
            hello, *rest = messages[: last + 1]
            sizes = [sum(m.bytes for m in rest if m.direction == w) for w in ("received", "sent")]
            # An ECDSA signature varies by a byte or two.
            slack = 3 if "client_certificate" in setup else 0
            assert [hello.bytes, *sizes] == pytest.approx(list(map(int, flights)), abs=slack)
            assert sum(map(int, flights)) == int(total.replace(",", ""))


@pytest.mark.parametrize("workload", ["https", "https-client", "dtls", "mqtt", "end-to-end"])
def test_each_built_in_workload_keeps_its_bytes(virtual, workload):
    kept = capture(succeed(virtual, workload=workload))
    assert kept.packets and not kept.is_private


def ladders(folder, count=1, **settings):
    """Record a run, and return each transaction's ladder."""
    path = folder / f"{len(list(folder.iterdir()))}.h5"
    cipherwatt.run(path, count, **settings)
    with open_session(path) as session:
        result = cipherwatt.analyse(session.runs[0])
        return [ladder_of(result, own.index) for own in result.counted]


@pytest.mark.parametrize("link", ["wire", "wifi"])
def test_early_data_saves_the_time_of_a_round_trip(tmp_path, link):
    shared = {"workload": "https-client", "suite": TLS13, "library": "wolfssl", "link": link}
    shared |= {"authentication": "psk", "rtt_ms": 200, "sdk": "cipherwatt"}
    [usual], [early] = (ladders(tmp_path, **shared, early_data=on) for on in (False, True))
    assert (usual.round_trips, early.round_trips) == (2, 1)
    usual_s, early_s = (sum(step.time_s for step in own.steps) for own in (usual, early))
    assert usual_s - early_s == pytest.approx(0.2, abs=0.02)
    assert ("opens the TCP connection" in usual.note) == (link == "wire")


def test_a_request_that_crosses_the_boards_ticket_waits_for_no_round_trip(tmp_path):
    [found] = ladders(tmp_path, suite=TLS13, rtt_ms=200, resumption=True)
    waits = [phase for phase in found.transaction.phases if phase.end_s - phase.start_s > 0.15]
    assert sum(phase.name == "wait" for phase in waits) == 1  # For the client's Finished.
    assert [step.kind for step in found.steps].count("round trip") == 1
    assert found.transaction.counters.round_trips == 1


def test_the_wait_for_a_dtls_retransmission_counts_as_a_round_trip():
    steps = [("hello", 2), ("send", 0), ("wait", 1000), ("hello", 0), ("send", 0), ("wait", 105)]
    steps += [("transfer", 3), ("send", 0), ("wait", 3105), ("transfer", 3)]
    edges = list(accumulate((ms / 1000 for _, ms in steps), initial=0))
    phases = [Phase(name, *edges[n : n + 2]) for n, (name, _) in enumerate(steps)]
    waits = [p.end_s - p.start_s for p in without_retries(phases) if p.name == "wait"]
    assert waits == pytest.approx([1.105, 3.105])
