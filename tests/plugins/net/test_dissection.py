"""The tap on connections between two of the host's own TLS engines."""

import random
import tracemalloc
from dataclasses import replace

import pytest

from cipherwatt.plugin import Capture, Counters, Job, Outcome, Phase
from cipherwatt_plugins.crypto.suites import SUITES
from cipherwatt_plugins.net import pki
from cipherwatt_plugins.net.dissection.tap import UNSEEN, Tap
from cipherwatt_plugins.net.tls.config import TlsConfig
from cipherwatt_plugins.net.tls.pyopenssl import PyOpenSsl
from support.messages import assert_adds_up, capture, detail, ladder, names

CONNECT, CONNACK = b"\x10\x07\x00\x04MQTT\x04", b"\x20\x02\0\0"
PUBLISH, PING = b"\x30\xa0\x9c\x01" + bytes(20000), b"\xc0\x00"
MQTT = [("sent", CONNECT), ("received", CONNACK), ("sent", PUBLISH + PING + PING)]
TLS13 = "TLS_AES_128_GCM_SHA256"


def conversation(suite, texts):
    """Return the secrets, and what a client and its server have sent."""
    server = TlsConfig(True, SUITES[suite], ("secp256r1",))
    client = replace(server, server=False, server_name=pki.SERVER_NAME)
    if "PSK" in suite:
        server, client = (replace(end, psk=bytes(32), psk_identity="a") for end in (server, client))
    else:
        made = pki.credentials("secp256r1", Job())
        server, client = (
            replace(server, identity=made.server),
            replace(client, trusted=(made.root,)),
        )
    ends = {"sent": PyOpenSsl(client).engine(), "received": PyOpenSsl(server).engine()}
    passed = []
    for way, other in [("sent", "received"), ("received", "sent")] * 3:
        ends[way].handshake()
        if data := ends[way].drain():
            passed.append((way, data))
            ends[other].feed(data)
    for way, text in texts:
        ends[way].write(text)
        passed.append((way, ends[way].drain()))
    return ends["received"].secrets, passed


def counted(passed, **changes):
    sizes = {w: sum(len(d) for way, d in passed if way == w) for w in ("sent", "received")}
    counts = {f"bytes_{way}": size + changes.get(way, 0) for way, size in sizes.items()}
    return Outcome(0, 1, 1.0, phases=(Phase("transfer", 0, 1),), counters=Counters(**counts))


def tapped(secrets, passed, rng=None, **options):
    tap = Tap(**options)
    tap.secrets = secrets
    for way, data in passed:
        while data:
            size = rng.choice([1, 2, 5, 100, 3000]) if rng else len(data)
            tap.add(way, data[:size])
            data = data[size:]
    return tap


def rows(outcome):
    return [(message.name, message.bytes) for message in ladder(outcome)]


@pytest.mark.parametrize("suite", [name for name in SUITES if "RSA" not in name])
def test_any_split_of_the_bytes_gives_the_same_messages(suite):
    secrets, passed = conversation(suite, MQTT)
    whole = tapped(secrets, passed).by_board(counted(passed))
    found = [(m.name, m.bytes) for m in ladder(whole) if m.protocol == "MQTT"]
    assert [name for name, _ in found] == ["CONNECT", "CONNACK", "PUBLISH", "PINGREQ", "PINGREQ"]
    # The record's overhead goes to the first message in it.
    assert found[3:] == [("PINGREQ", 2)] * 2 and detail(whole).note == ""
    for seed in range(3):
        split = tapped(secrets, passed, random.Random(seed)).by_board(counted(passed))
        assert_adds_up(split)
        assert rows(split) == rows(whole)


@pytest.mark.parametrize("seed", range(40))
def test_damaged_and_miscounted_bytes_still_add_up(seed):
    rng = random.Random(seed)
    suite = rng.choice([TLS13, "PSK-AES128-CCM8", "ECDHE-PSK-AES128-CBC-SHA256"])
    secrets, passed = conversation(suite, MQTT)
    passed = [(w, bytes(rng.randrange(256) if rng.random() < 0.01 else b for b in d[:900]))
              for w, d in passed]  # fmt: skip
    tap = tapped(rng.choice([secrets, {}, None]), passed, rng, datagram=seed % 3 == 0)
    changes = {way: rng.randint(-50, 50) for way in ("sent", "received")}
    assert_adds_up(tap.by_board(counted(passed, **changes)))


def test_what_the_board_has_not_read_belongs_to_the_next_transaction():
    passed = [("sent", CONNECT), ("received", CONNACK + b"\xd0\0")]
    tap = tapped(None, passed)
    assert rows(tap.by_board(counted(passed, received=-2, sent=2))) == [
        ("CONNECT", 9), ("CONNACK", 4), (UNSEEN, 2),
    ]  # fmt: skip
    tap.add("sent", PING + b"\xe0\0")
    later = tap.by_board(counted([], received=2, sent=2))
    assert rows(later) == [("PINGRESP", 2), ("DISCONNECT", 2)]


def test_a_close_that_the_host_no_longer_reads_is_named():
    secrets, passed = conversation(TLS13, MQTT)
    closing = replace(counted(passed, sent=24), phases=(Phase("close", 0, 1),))
    assert rows(tapped(secrets, passed).by_board(closing))[-1] == ("Alert: close_notify", 24)


@pytest.mark.parametrize(
    ("suite", "expected"),
    [(TLS13, "Encrypted handshake"), ("ECDHE-ECDSA-AES128-GCM-SHA256", "Finished")],
)
def test_without_keys_the_names_are_general(suite, expected):
    _, passed = conversation(suite, MQTT)
    found = tapped({}, passed).by_board(counted(passed))
    sealed = [m for m in ladder(found) if m.encrypted and m.direction == "sent"]
    assert [m.name for m in sealed] == [expected, "Application data", "Application data"]
    assert "no key" in detail(found).note


def test_a_name_holds_no_path():
    passed = [("sent", b"GET /a?token=b HTTP/1.1\r\n\r\n"), ("received", b"HTTP/1.1 404 a\r\n\r\n")]
    assert names(tapped(None, passed).by_board(counted(passed))) == {"GET", "404 Not Found"}


def test_only_a_public_tap_keeps_keys_and_clear_bytes():
    secrets, passed = conversation("ECDHE-ECDSA-AES128-GCM-SHA256", MQTT)
    for is_public in (True, False):
        kept = capture(tapped(secrets, passed, is_public=is_public).by_board(counted(passed)))
        data = b"".join(packet.data for packet in kept.packets)
        assert (b"localhost" in data, bool(kept.key_log)) == (is_public, is_public)
        assert passed[-1][1] in data
    assert capture(tapped(None, MQTT).by_board(counted(MQTT))).packets == ()


def test_megabytes_take_one_row_and_little_memory():
    tap, piece = Tap(is_public=True), 16384
    tracemalloc.start()
    tap.add("sent", b"GET / HTTP/1.1\r\n\r\n")
    for _ in range(1000):
        tap.add("received", b"HTTP/1.1 200 OK\r\n\r\n".ljust(piece))
    found = tap.by_board(counted([], sent=18, received=1000 * piece))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows(found) == [("GET /", 18), ("200 OK", 1000 * piece)] and peak < 1 << 20
    kept = capture(found)
    assert kept.is_cut and sum(packet.bytes for packet in kept.packets) <= Capture.most_bytes


def test_a_flood_of_messages_is_summed_up():
    passed = [("sent", CONNECT + PING * 5000)]
    found = tapped(None, passed).by_board(counted(passed))
    assert_adds_up(found)
    assert len(ladder(found)) <= 200 and ladder(found)[-1].name == "Further messages"
