"""Network and sleep as a real board gets them: the core runs on the host, with real sockets.

A busy computer can only add time, so the times are lower bounds.
"""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from cipherwatt.plugin import InputError, Job, Stopped, TransactionError
from cipherwatt_plugins.firmware import network
from cipherwatt_plugins.firmware.network_offer import RadioOffer
from cipherwatt_plugins.firmware.settings import SLEEP_MODES
from cipherwatt_plugins.net.broker import Broker
from cipherwatt_plugins.net.network import Listener
from cipherwatt_plugins.net.stream import SocketStream
from support.benches import bench_on, catalog, outcomes, succeed
from support.messages import assert_adds_up, detail, names

SOFTWARE = {f"{name}_accelerator": False for name in ("bignum", "sha", "aes")}
PSK = SOFTWARE | {"board": "esp32c3", "suite": "PSK-AES128-GCM-SHA256"}
MQTT = PSK | {"workload": "mqtt", "link": "wifi"}


@pytest.fixture
def sleepy(monkeypatch):
    offer = RadioOffer(True, SLEEP_MODES[1:], (), False, {"light": 130e-6, "deep": 5e-6}, 6144)
    monkeypatch.setattr(RadioOffer, "of", lambda profile: offer)


@pytest.fixture
def host(host_port, sleepy):
    with bench_on(host_port, wifi_ssid="bench", wifi_password="correct horse") as bench:
        yield bench


@pytest.mark.tools
@pytest.mark.parametrize("link", ["wire", "wifi"])
@pytest.mark.parametrize("workload", ["https", "https-client", "mqtt", "dtls"])
def test_each_counted_round_trip_takes_its_time(host, workload, link):
    found = succeed(host, 2, **PSK, workload=workload, link=link, rtt_ms=40)
    assert_adds_up(found)
    assert "Finished" in names(found) and "no key" not in detail(found).note
    # A server's first round trip has begun before its board hears of it.
    early_s = 0.01 * (workload == "https")
    assert found.counters.wait_s > found.counters.round_trips * 0.039 - early_s


@pytest.mark.tools
@pytest.mark.parametrize("link", ["wire", "wifi"])
def test_dtls_repeats_its_flights_when_the_answers_take_over_a_second(host, link):
    near, far = (succeed(host, **PSK, workload="dtls", link=link, rtt_ms=ms) for ms in (0, 1300))
    assert far.counters.bytes_sent >= near.counters.bytes_sent + 200
    assert far.duration_s > 3 * 1.29


@pytest.mark.tools
@pytest.mark.parametrize("keep_alive", [False, True])
def test_the_way_to_an_own_broker_is_delayed_by_passing_the_host(host, keep_alive):
    job = Job()

    def serve():
        with contextlib.suppress(Stopped):
            while True:
                stream = SocketStream(listener.accept(job.check), job.check)
                with contextlib.closing(stream), contextlib.suppress(TransactionError):
                    Broker(stream).serve_to_end()

    setup = MQTT | {"suite": "none", "rtt_ms": 40, "keep_alive": keep_alive}
    with contextlib.closing(Listener(("127.0.0.1", 0))) as listener, ThreadPoolExecutor() as pool:
        pool.submit(serve)
        try:
            found = succeed(host, 2, **setup, broker=f"127.0.0.1:{listener.address[1]}")
        finally:
            job.stop()
    assert found.duration_s > 0.039 * (1 if keep_alive else 5)


@pytest.mark.tools
def test_a_port_that_leaves_its_network_in_light_sleep_joins_again(host):
    found = succeed(host, 2, **MQTT, sleep="light", resumption=True)
    assert (found.phases[0].name, found.counters.sleep_s) == ("join", 0.25)


@pytest.mark.tools
def test_a_ports_refusal_to_sleep_is_passed_on(host):
    with pytest.raises(InputError, match="a program has no deep sleep"):
        outcomes(host, **MQTT, sleep="deep")


def test_no_connection_is_kept_through_a_light_sleep_that_leaves_the_network(sleepy):
    with pytest.raises(InputError, match="leaves its network in light sleep"):
        catalog().resolve(MQTT | {"sleep": "light", "keep_alive": True})


def test_the_master_key_is_that_of_the_standards_example():
    key = network._master_key({"wifi_ssid": "IEEE", "wifi_password": "password"})
    assert key == "f42c6fc52df0ebef9ebb4b90b38a5f902e83fe1b135a70e23aed762e9710a12e"
