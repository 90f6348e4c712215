"""A device that connects to the built-in broker, played by paho and mosquitto's clients."""

import contextlib
import itertools
import socket
import ssl
import subprocess
import threading
import time
import types
from types import SimpleNamespace

import paho.mqtt.client as mqtt
import psutil
import pytest
from cryptography import x509
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions

from cipherwatt.api import recording
from cipherwatt.bench.running.runner import record_run
from cipherwatt.plugin import Bench, Edge, InputError, Job, Meter, MeterInfo, Reading, Rig, Samples
from cipherwatt_plugins.net import network, pki
from cipherwatt_plugins.workloads.external import device_broker
from support.benches import bench_on, catalog, free_port, until
from support.messages import ladder
from support.phases import line

CONNECT, PUBLISH, PING = b"\x10\x07\x00\x04MQTT\x04", b"\x30\x04\x00\x01tx", b"\xc0\x00"


def setup_for(port, **settings):
    own = {"board": "external", "workload": "mqtt-device", "listen": f"127.0.0.1:{port}"}
    return catalog().resolve(own | {"suite": "none"} | settings)


@contextlib.contextmanager
def broker(job=None, **settings):
    """Yield the port of a broker that listens, and a call that returns its next transaction."""
    job, port = job or Job(), free_port()
    setup = setup_for(port, **settings)
    with bench_on() as bench:
        transactions = (
            catalog()
            .workloads["mqtt-device"]
            .transactions(bench.board("external", job), setup, job)
        )
        with contextlib.closing(transactions):
            next(transactions)
            yield port, lambda: next(transactions)


def dial(port):
    with contextlib.suppress(ConnectionRefusedError):
        return socket.create_connection(("127.0.0.1", port), 60)


def exchange(connection, sent, expected):
    connection.sendall(sent)
    assert b"".join(connection.recv(1) for _ in expected) == expected


def test_a_device_that_sleeps_without_disconnecting_ends_with_its_message():
    with broker(quiet_s=0.3) as (port, transaction), dial(port) as asleep:
        exchange(asleep, CONNECT + PUBLISH + PING, b"\x20\x02\0\0\xd0\0")
        sent_s = time.perf_counter()
        first = transaction()
        assert (first.error, first.host_end_s < sent_s) == ("", True)
        assert [phase.name for phase in first.phases] == ["connect", "data"]
        assert {m.name: m.bytes for m in ladder(first)} == {
            "CONNECT": 9, "CONNACK": 4, "PUBLISH": 6, "PINGREQ": 2, "PINGRESP": 2,
        }  # fmt: skip
        exchange(asleep, PING, b"\xd0\0")  # No transaction is being asked for.
        with dial(port) as again:
            exchange(again, CONNECT + PUBLISH, b"\x20\x02\0\0")
            assert asleep.recv(1) == b""
        assert transaction().error == ""


def test_waking_ends_the_connection_before_however_long_the_broker_would_wait():
    with broker(quiet_s=3600) as (port, transaction), dial(port) as asleep:
        exchange(asleep, CONNECT + PUBLISH + PING, b"\x20\x02\0\0\xd0\0")
        with dial(port) as again:
            exchange(again, CONNECT, b"\x20\x02\0\0")
        assert (transaction().error, "before it had published" in transaction().error) == ("", True)


def test_a_device_that_stays_connected_is_told_of_keep_alive(monkeypatch):
    with broker(quiet_s=0.05, timeout_s=3600) as (port, transaction), dial(port) as device:
        exchange(device, CONNECT + PUBLISH, b"\x20\x02\0\0")
        assert transaction().error == ""
        exchange(device, PUBLISH + PING, b"\xd0\0")
        hours = itertools.count(time.perf_counter(), 3601)
        monkeypatch.setattr(
            device_broker, "time", types.SimpleNamespace(perf_counter=hours.__next__)
        )
        assert "Turn keep_alive on" in transaction().error


def test_messages_on_a_kept_connection_come_with_a_caution(tmp_path):
    port = free_port()

    def publish():
        with contextlib.suppress(OSError), until(lambda: dial(port)) as connection:
            connection.sendall(CONNECT)
            while True:
                connection.sendall(PUBLISH)
                time.sleep(0.02)

    threading.Thread(target=publish, daemon=True).start()
    with bench_on() as bench, recording(tmp_path / "s.h5") as writer:
        run = writer.run(record_run(bench, setup_for(port, keep_alive=True), writer, Job(), 1))
    assert ["leave out the device's work" in warning for warning in run.info.warnings] == [True]


def test_a_repeat_of_a_message_of_qos_2_is_not_delivered_twice():
    subscribe, message = b"\x82\x06\0\x01\0\x01t\0", b"\x06\0\x01t\0\x07x"
    with broker() as (port, _), dial(port) as device:
        exchange(device, CONNECT + subscribe, b"\x20\x02\0\0\x90\x03\0\x01\0")
        exchange(device, b"\x34" + message, b"\x50\x02\0\x07" + PUBLISH)
        exchange(device, b"\x3c" + message + b"\x62\x02\0\x07", b"\x50\x02\0\x07\x70\x02\0\x07")


@contextlib.contextmanager
def paho(port, protocol):
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=protocol)
    heard = SimpleNamespace(messages=[], granted=[], accepted=[], dropped=[])
    client.on_connect = lambda *words: heard.accepted.append(words[-1])
    client.on_subscribe = lambda *words: heard.granted.extend(code.value for code in words[3])
    client.on_unsubscribe = lambda *words: heard.dropped.extend(code.value for code in words[3])
    client.on_message = lambda own, data, message: heard.messages.append(message)
    heard.wait = lambda done: until(lambda: client.loop(0.01) == mqtt.MQTT_ERR_SUCCESS and done())
    client.connect("127.0.0.1", port)
    heard.wait(lambda: heard.accepted)
    yield client, heard
    client.disconnect()


@pytest.mark.parametrize("protocol", [mqtt.MQTTv31, mqtt.MQTTv311, mqtt.MQTTv5])
def test_qos_2_goes_both_ways(protocol):
    with broker() as (port, transaction):
        with paho(port, protocol) as (client, heard):
            client.subscribe("#", 2)
            client.publish("$own", b"unheard")
            sent = client.publish("a", b"once", 2)
            heard.wait(lambda: heard.messages and sent.is_published())
        assert (heard.granted, transaction().error) == ([2], "")
    assert [(message.payload, message.qos) for message in heard.messages] == [(b"once", 2)]


def test_mqtt_5_has_its_aliases_options_and_properties():
    asked, given = Properties(PacketTypes.SUBSCRIBE), Properties(PacketTypes.PUBLISH)
    asked.SubscriptionIdentifier = 300
    given.TopicAlias, given.UserProperty, given.MessageExpiryInterval = 1, ("unit", "°C"), 60
    with broker() as (port, _), paho(port, mqtt.MQTTv5) as (client, heard):
        client.subscribe("a", properties=asked)
        client.subscribe("own", options=SubscribeOptions(noLocal=True))
        client.publish("own", b"unheard")
        client.publish("a", b"1", properties=given)
        client.publish("", b"2", properties=given)
        client.unsubscribe(["a", "never"])
        heard.wait(lambda: heard.dropped)
    assert heard.accepted[0].AssignedClientIdentifier and heard.accepted[0].TopicAliasMaximum
    assert [(message.topic, message.payload) for message in heard.messages] == [
        ("a", b"1"),
        ("a", b"2"),
    ]
    own = heard.messages[1].properties
    assert (own.UserProperty, own.SubscriptionIdentifier) == ([("unit", "°C")], [300])
    assert (hasattr(own, "TopicAlias"), heard.dropped) == (False, [0, 0x11])


@pytest.mark.tools
@pytest.mark.parametrize("version", ["311", "5"])
def test_mosquitto_rr_gets_its_answer_at_qos_2(version):
    with broker() as (port, transaction):
        words = ["-h", "127.0.0.1", "-p", str(port), "-V", version, "-q", "2", "-t", "a", "-e", "a"]
        done = subprocess.run(["mosquitto_rr", *words, "-m", "hi"], capture_output=True, timeout=60)
        assert (done.stdout, transaction().error) == (b"hi\n", "")


def test_a_broker_on_every_address_has_a_certificate_for_each(monkeypatch):
    own = [
        (socket.AF_INET, "192.168.1.10"),
        (socket.AF_INET6, "fe80::1%a"),
        (socket.AF_INET, "10.0.0.2"),
    ]
    entries = [SimpleNamespace(family=family, address=address) for family, address in own]
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: {"a": entries})
    listen = network.Listener
    monkeypatch.setattr(network, "Listener", lambda place: listen(("127.0.0.1", place[1])))
    said, port = [], free_port()
    with broker(Job(warn=said.append), suite="any", listen=f"0.0.0.0:{port}"):
        context = ssl.create_default_context(cafile=said[0].split("trust ")[1].removesuffix("."))
        for address in ("192.168.1.10", "10.0.0.2"):  # Only the name in the handshake.
            with context.wrap_socket(dial(port), server_hostname=address) as secured:
                shown = x509.load_der_x509_certificate(secured.getpeercert(True))
    assert "for 10.0.0.2, 192.168.1.10." in said[0]
    assert pki.names(shown).count("10.0.0.2") == 2  # As a DNS name too.


def test_a_key_that_the_suite_cannot_use_is_refused_at_once(tmp_path):
    made, path = pki.credentials("rsa2048", Job()).server, tmp_path / "rsa.pem"
    path.write_bytes(pki.pem(made.chain) + pki.key_pem(made.key))
    for settings, message in (
        (
            {"suite": "ECDHE-ECDSA-AES128-GCM-SHA256", "certificate": str(path)},
            "rsa2048.*ECDHE-RSA",
        ),
        ({"suite": "ECDHE-RSA-AES128-GCM-SHA256"}, "secp256r1.*broker_key"),
    ):
        with pytest.raises(InputError, match=message), broker(**settings):
            pass


def test_a_handshake_that_fails_names_who_distrusts_whom(tmp_path):
    made, other = (pki.credentials(key, Job()) for key in ("secp256r1", "secp384r1"))
    (tmp_path / "ca").write_bytes(pki.pem([other.root]))
    (tmp_path / "own").write_bytes(pki.pem(made.client.chain) + pki.key_pem(made.client.key))
    strict, lax = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    lax.check_hostname, lax.verify_mode = False, ssl.CERT_NONE
    lax.load_cert_chain(tmp_path / "own")
    with broker(suite="any", ca=str(tmp_path / "ca")) as (port, transaction):
        for context, cause in (
            (strict, "must trust its CA"),
            (lax, "goes back to 'CN=CipherWatt secp256r1 throwaway CA'"),
        ):
            with (
                contextlib.suppress(OSError),
                context.wrap_socket(dial(port), server_hostname="localhost") as secured,
            ):
                secured.recv(1)
            assert cause in transaction().error
        with dial(port) as plain:
            plain.sendall(CONNECT)
            assert "does not use TLS" in transaction().error


class Wired(Meter):
    """A steady current on the host's clock, and the edges that a test puts into `edges`."""

    def __init__(self):
        self.edges, self._next = [], int(time.perf_counter() * 1000)

    def open(self, job):
        return MeterInfo("wired", simulated=True, rate_hz=1000, has_marker=True)

    def read(self):
        time.sleep(0.005)
        first, self._next = self._next, int(time.perf_counter() * 1000)
        edges = tuple(self.edges.pop(0) for _ in range(len(self.edges)))
        return Reading(Samples.of([at / 1000 for at in range(first, self._next)], 0.1, 3.3), edges)

    def close(self):
        pass

    def mark(self, high):
        self.edges.append(Edge(now_s := time.perf_counter(), high))
        return now_s


@pytest.mark.slow
@pytest.mark.parametrize("has_log", [False, True])
def test_a_sleeping_device_is_measured_from_its_waking_whenever_that_is(tmp_path, has_log):
    """It joins for longer than the broker sees it, and wakes while the host keeps its gap."""
    port, meter, ended, lengths_s = free_port(), Wired(), threading.Event(), []

    def live():
        with server.accept()[0] if has_log else contextlib.nullcontext() as log:
            while not ended.wait(0.1):
                start_s = meter.mark(True)
                time.sleep(0.15)
                with (
                    contextlib.suppress(OSError, AssertionError),
                    dial(port) or socket.socket() as connection,
                ):
                    exchange(connection, CONNECT + PUBLISH + b"\xe0\0", b"\x20\x02\0\0")
                time.sleep(0.05)
                lengths_s.append(meter.mark(False) - start_s)
                with contextlib.suppress(OSError):
                    us = round(lengths_s[-1] * 1e6)
                    changes = (0, "join"), (150_000, "send")
                    if log:
                        log.sendall(line(*changes, duration_us=us, number=len(lengths_s)))

    with socket.create_server(("127.0.0.1", 0)) as server:
        connection = {"port": f"socket://127.0.0.1:{server.getsockname()[1]}"} if has_log else {}
        threading.Thread(target=live, daemon=True).start()
        with Bench(catalog(), Rig(connection)) as bench, recording(tmp_path / "s.h5") as writer:
            bench.meter = lambda: meter
            try:
                run = writer.run(record_run(bench, setup_for(port), writer, Job(), 4, gap_s=0.4))
            finally:
                ended.set()
    names = ["join", "send"] if has_log else ["before connecting", "connect", "data", "after data"]
    assert [done.error for done in run.transactions] == [""] * 4
    for done in run.transactions:
        assert min(abs(done.end_s - done.start_s - own_s) for own_s in lengths_s) < 1e-6
        assert (done.phases[0].name, done.phases[-1].name) == (names[0], names[-1])
        assert done.phases[0].end_s - done.start_s > 0.1
