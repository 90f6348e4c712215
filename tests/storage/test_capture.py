"""The export for Wireshark, read by tshark with no options."""

import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from cipherwatt import open_session
from cipherwatt.model.messages import Capture, Message, Messages, Packet
from cipherwatt.storage.writer import SessionWriter
from support.benches import cli
from support.own_broker import own_broker
from support.synthetic import make_run

TLS13 = "TLS_AES_128_GCM_SHA256"
WARNING = 0x00600000


def tshark(path):
    text = subprocess.run(["tshark", "-r", path, "-T", "pdml"], capture_output=True, check=True)
    return ElementTree.fromstring(text.stdout).findall("packet")


def fields(node, *names):
    return [field for field in node.iter("field") if field.get("name") in names]


def shown(node, *names):
    return [field.get("show") for field in fields(node, *names)]


def complaints(packets):
    levels = (int(level) for packet in packets for level in shown(packet, "_ws.expert.severity"))
    return [level for level in levels if level >= WARNING]


def dissected(packet):
    """Yield name and size of the messages in a packet whose records hold one message each."""
    for record in fields(packet, "tls.record", "dtls.record"):
        kinds = fields(record, "tls.handshake.type", "dtls.handshake.type")
        kinds = kinds or fields(packet, "mqtt.msgtype")
        if alerts := fields(record, "tls.alert_message.desc", "dtls.alert_message.desc"):
            name = "Alert" + alerts[0].get("showname").partition(":")[2]
        elif fields(record, "tls.change_cipher_spec", "dtls.change_cipher_spec"):
            name = "ChangeCipherSpec"
        elif kinds:
            name = kinds[0].get("showname").partition(":")[2]
        elif status := shown(packet, "http.response.code", "http.response.phrase"):
            name = " ".join(status)
        elif request := shown(packet, "http.request.method", "http.request.uri"):
            name = " ".join(request)
        else:
            name = "Application data" if shown(packet, "data.data")[0].startswith("7b:22") else "?"
        yield plain(name.partition("(")[0]), int(record.get("size"))


def plain(name):
    """Wireshark's spelling, and its longer names for MQTT's packets, as ours."""
    letters = "".join(filter(str.isalnum, name)).lower()
    for long, short in {
        "connectcommand": "connect", "connectack": "connack", "subscriberequest": "subscribe",
        "subscribeack": "suback", "publishmessage": "publish", "publishack": "puback",
        "disconnectreq": "disconnect",
    }.items():  # fmt: skip
        letters = short if letters == long else letters
    return letters


def record(folder, meter=("--meter", "none"), **settings):
    words = [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]
    status, _, err = cli("run", "--count", 3, *meter, "--out", folder / "s.h5", *words)
    assert status == 0, err
    status, _, err = cli("export", folder / "s.h5", "--out", folder / "s.pcapng")
    assert status == 0, err
    with open_session(folder / "s.h5") as session:
        [run] = session.runs
        return run.transactions, run.attachments.of(Messages), tshark(folder / "s.pcapng"), err


@pytest.mark.tools
@pytest.mark.parametrize(
    "settings",
    [
        {"workload": "https"},
        {"workload": "mqtt", "suite": TLS13},
        {"workload": "dtls"},
        {"workload": "https-client", "resumption": True},
        {"workload": "https-client", "suite": TLS13, "resumption": True, "link": "wifi"},
        {"workload": "mqtt", "suite": TLS13, "keep_alive": True},
        {"workload": "https-client", "authentication": "raw-key"},
    ],
    ids=str,
)
def test_tshark_finds_our_messages_and_sizes(tmp_path, settings):
    events, ladders, packets, _ = record(tmp_path, **settings)
    assert complaints(packets) == [] and len(ladders) == 3
    for kept in ladders[: Capture.most_per_run]:
        title, event = (
            f"Run 1, transaction {kept.transaction + 1} (simulated)",
            events[kept.transaction],
        )
        own = [
            packet
            for packet in packets
            if (comment := shown(packet, "frame.comment")[0]).startswith(title)
            and "earlier" not in comment
        ]
        found = [
            (*message, shown(packet, "ip.src") == ["192.0.2.1"])
            for packet in own
            for message in dissected(packet)
        ]
        assert found == [(plain(m.name), m.bytes, m.direction == "sent") for m in kept.messages]
        last_s = float(shown(own[-1], "frame.time_epoch")[0])
        assert last_s == pytest.approx(event.start_s + kept.messages[-1].end_s, abs=1e-5)


@pytest.mark.tools
def test_a_later_transaction_of_a_kept_connection_decrypts_alone(tmp_path):
    events, *_ = record(tmp_path, (), workload="https", keep_alive=True)
    later = tmp_path / "later.pcapng"
    assert cli("export", tmp_path / "s.h5", "--out", later, "--start", events[0].end_s)[0] == 0
    packets = tshark(later)
    assert all("transaction 2" in shown(packet, "frame.comment")[0] for packet in packets)
    assert shown(packets[-1], "http.response.code") == ["200"]


@pytest.mark.tools
def test_an_own_broker_stays_encrypted(tmp_path):
    with own_broker(tmp_path, TLS13, resumes=False) as settings:
        _, _, packets, err = record(tmp_path, workload="mqtt", **settings)
    assert "stays encrypted" in err
    assert any(fields(packet, "tls.app_data") for packet in packets)
    assert not any(fields(packet, "mqtt.msgtype") for packet in packets)


@pytest.mark.tools
def test_a_long_transfer_is_cut_with_a_warning(tmp_path):
    _, _, packets, err = record(
        tmp_path, workload="https-client", suite="none", payload_bytes=90000
    )
    assert "cut after the first 64 KiB" in err and complaints(packets) == []
    assert all("transaction 1" in shown(packet, "frame.comment")[0] for packet in packets)


def session_with(path, *details):
    run = make_run(count=2)
    with SessionWriter.create(path) as writer:
        run_id = writer.begin_run(replace(run.info, status="recording"))
        writer.add_transactions(run_id, *run.transactions)
        for detail in details:
            writer.attach(run_id, detail.list_name, [detail])
    return path


def test_a_session_without_bytes_is_refused(tmp_path):
    status, _, err = cli("export", session_with(tmp_path / "s.h5"), "--out", tmp_path / "s.pcapng")
    assert (status, "no captured bytes" in err) == (2, True)
    assert not (tmp_path / "s.pcapng").exists()


def test_odd_stored_values_are_exported(tmp_path):
    packets = (Packet("sent", -5, b"abc"), Packet("received", 10**12, b""), Packet("sent", 0, b""))
    odd = Message("x" * 70000, "TLS", "received", 0, -1e300, 1e300)
    details = Capture(packets=packets, earlier_sent=-9), Capture(packets=packets, transaction=9)
    path = session_with(tmp_path / "s.h5", *details, Messages(messages=(odd,)))
    assert cli("export", path, "--out", tmp_path / "s.pcapng")[0] == 0
    assert b"abc" in (tmp_path / "s.pcapng").read_bytes()
