"""Round trips, packets and delays, in board time."""

import contextlib
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cipherwatt.plugin import Job, Stopped, TransactionError
from cipherwatt_plugins.firmware.wire_stream import WireStream
from cipherwatt_plugins.net.broker import Broker
from cipherwatt_plugins.net.network import Listener
from cipherwatt_plugins.net.path import Path
from cipherwatt_plugins.net.stream import SocketStream
from cipherwatt_plugins.transport.frames import Frame
from cipherwatt_plugins.virtual.host_end import HostEnd
from support.benches import bench_on, succeed, virtual_bench

OWN = {"sdk": "cipherwatt"}
"""Without DNS and power saving."""
PLAIN = OWN | {"workload": "mqtt", "suite": "none"}
LINKS = pytest.mark.parametrize("link", ["wire", "wifi"])


@pytest.mark.slow
@LINKS
def test_tls_13_saves_one_round_trip_and_the_count_agrees_with_the_link(virtual, link, monkeypatch):
    turns, poll, send = [], WireStream.poll, WireStream.send

    def polling(self, wait_s):
        data = poll(self, wait_s)
        if data:
            turns.append("up")
        return data

    monkeypatch.setattr(WireStream, "poll", polling)
    monkeypatch.setattr(WireStream, "send", lambda *both: (turns.append("down"), send(*both)))
    added = []
    for suite in ("ECDHE-ECDSA-AES128-GCM-SHA256", "TLS_AES_128_GCM_SHA256"):
        setup = OWN | {"workload": "https-client", "suite": suite, "link": link, "clock_mhz": 240}
        near = succeed(virtual, **setup, rtt_ms=20)
        turns.clear()
        far = succeed(virtual, **setup, rtt_ms=120)
        added.append(round((far.duration_s - near.duration_s) / 0.1))
        assert far.counters.wait_s - near.counters.wait_s == pytest.approx(added[-1] / 10, abs=0.01)
        # The link does not show TCP's opening. Only on Wi-Fi is the last answer waited for.
        seen = 1 + "".join(turns).count("updown") - (link == "wire")
        assert far.counters.round_trips == added[-1] == seen
    assert added == ([5, 4] if link == "wifi" else [4, 3])


def test_packets_hold_tcps_handshake_and_all_the_bytes(virtual):
    found = succeed(virtual, **PLAIN, link="wifi", qos=0, echo=False).counters
    # SYN, ACK, CONNECT, ACK, PUBLISH, DISCONNECT, FIN, ACK; SYN, CONNACK, FIN and three ACKs.
    assert (found.packets_sent, found.packets_received, found.round_trips) == (8, 6, 3)
    assert found.ip_bytes_sent == found.bytes_sent + 40 * 8
    assert found.ip_bytes_received == found.bytes_received + 40 * 6


def test_the_marker_waits_until_the_radios_data_has_arrived(virtual):
    setup = PLAIN | {"link": "wifi", "qos": 0, "echo": False, "keep_alive": True, "rtt_ms": 50}
    assert succeed(virtual, **setup).duration_s == pytest.approx(0.053, abs=0.003)


@LINKS
def test_the_bit_rate_bounds_a_transfer(virtual, link):
    setup = PLAIN | {"workload": "https-client", "payload_bytes": 16000}
    found = succeed(virtual, **setup, link=link, bit_rate_kbps=100)
    added_s = found.duration_s - succeed(virtual, **setup, link=link).duration_s
    assert added_s == pytest.approx((16000 + 12 * 40) * 8 / 100e3, rel=0.03)


def test_a_window_of_four_segments_takes_a_round_trip(virtual):
    setup = PLAIN | {"workload": "https-client", "payload_bytes": 3 * 5760 - 200}
    found = succeed(virtual, **setup, link="wifi", rtt_ms=100)
    assert found.duration_s == pytest.approx(0.5, abs=0.05)


def test_a_lost_packet_is_sent_again_after_a_second(virtual, monkeypatch):
    setup = PLAIN | {"link": "wifi"}
    whole = succeed(virtual, **setup)
    fates = iter([[0.0, 1.0]])
    monkeypatch.setattr(Path, "tries_s", lambda *_: next(fates, [0.0]))
    with virtual_bench() as inside, bench_on(inside.board_line.url) as bench:
        lossy = succeed(bench, **setup, loss=0.1)
    assert lossy.duration_s == pytest.approx(whole.duration_s + 1, abs=0.002)
    assert lossy.counters.packets_sent == whole.counters.packets_sent + 1


def test_a_slow_host_does_not_change_board_time_on_wifi(virtual, monkeypatch):
    quick = succeed(virtual, **PLAIN, link="wifi", rtt_ms=10)
    send = WireStream.send
    monkeypatch.setattr(WireStream, "send", lambda *both: (time.sleep(0.1), send(*both)))
    slow = succeed(virtual, **PLAIN, link="wifi", rtt_ms=10)
    assert slow.host_end_s - slow.host_start_s > 0.3
    assert slow.duration_s == pytest.approx(quick.duration_s, rel=0.01)


@LINKS
@pytest.mark.slow
def test_a_broker_that_answers_late_takes_board_time(virtual, link):
    job = Job()

    class Late(SocketStream):
        def send(self, data):
            time.sleep(0.5)
            super().send(data)

    def serve():
        with contextlib.suppress(Stopped):
            while True:
                stream = Late(listener.accept(job.check), job.check)
                with contextlib.closing(stream), contextlib.suppress(TransactionError):
                    Broker(stream).serve_to_end()

    setup = PLAIN | {"link": link, "echo": False}
    with contextlib.closing(Listener(("127.0.0.1", 0))) as listener, ThreadPoolExecutor() as pool:
        pool.submit(serve)
        try:
            late = succeed(virtual, **setup, broker=f"127.0.0.1:{listener.address[1]}")
        finally:
            job.stop()
    # CONNACK and PUBACK are 0.5 s late each. A busy host may miss part of either wait.
    assert late.duration_s > succeed(virtual, **setup).duration_s + 0.55


@pytest.mark.slow
@settings(max_examples=12)
@given(
    st.sampled_from(["mqtt", "https", "https-client", "dtls"]),
    st.sampled_from([1, 900, 20000, 65536]) | st.integers(1, 65536),
    st.sampled_from([{}, {"link": "wifi"}, {"link": "wifi", "sleep": "modem", "rtt_ms": 7}]),
)
def test_the_phases_add_up_to_the_whole(virtual, workload, size, link):
    adds_up(succeed(virtual, workload=workload, suite="none", payload_bytes=size, **link))


def adds_up(found):
    spent = Counter()
    for phase in found.phases:
        assert phase.start_s <= phase.end_s
        spent[phase.waiting] += phase.end_s - phase.start_s
    assert spent[True] == pytest.approx(found.counters.wait_s, abs=1e-9)
    assert spent[False] == pytest.approx(found.counters.compute_s, abs=1e-9)
    assert spent.total() == pytest.approx(found.duration_s, abs=1e-9)


@pytest.mark.slow
def test_the_phases_add_up_past_the_longest_list(virtual, monkeypatch):
    send = WireStream.send

    def trickle(self, data):
        for at in range(0, len(data), 2):
            send(self, data[at : at + 2])

    monkeypatch.setattr(WireStream, "send", trickle)
    found = succeed(virtual, workload="https-client", suite="none", payload_bytes=2400)
    assert 2048 < len(found.phases) < 2060
    adds_up(found)


def test_the_bench_takes_its_own_frames_off_the_line_however_they_are_cut():
    command = Frame("S", 1, b"name=d\0m").encode()
    own = (Frame("l", 1, b"80000"), Frame("m", 1, bytes(1024)), Frame("d", 1, b"end"))
    line = command + b"".join(frame.encode() for frame in own) + command
    rng = random.Random(0)
    for _ in range(50):
        host, cuts = HostEnd(), sorted(rng.choices(range(len(line)), k=400))
        pieces = [line[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        assert b"".join(map(host.sift, pieces)) == 2 * command
        assert list(host.writes) == [((0.08, False), bytes(1024) + b"end")]
