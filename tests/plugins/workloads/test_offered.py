"""Offered means it works: a setup completes, or is refused before flashing, with the reason.

`CIPHERWATT_SEEDS=1000:2000` tries those seeds in place of the usual sample, the long setups too.
"""

import os
import re
import time
from dataclasses import replace

import pytest

from cipherwatt.plugin import InputError, Job
from cipherwatt_plugins.crypto import sizes
from cipherwatt_plugins.crypto.suites import TLS_KEYS
from cipherwatt_plugins.firmware import transactor
from cipherwatt_plugins.firmware.board_errors import explain
from cipherwatt_plugins.firmware.offer import Firmware
from cipherwatt_plugins.firmware.retention import retained_bytes
from cipherwatt_plugins.net import pki
from cipherwatt_plugins.net.tls.host import UNCERTIFIABLE
from cipherwatt_plugins.virtual import machine
from support.benches import bench_on, catalog, cli, outcomes, succeed, virtual_bench
from support.messages import GENERAL_NAMES, assert_adds_up, names
from support.offered import BOARDS, draw, takes_long

OWN_SEEDS = os.environ.get("CIPHERWATT_SEEDS", "")
SEEDS = range(*map(int, (OWN_SEEDS or "0:120").split(":")))
TOO_SMALL = ("out-of-memory", "board-buffer", "board-fragment")
NO_FIT = re.compile(r"does not fit this board's RAM: it needs (\S+) KiB, and the board has (\S+) K")


def ram_kib(error):
    """Return how much a setup needs and how much there is, if that is what the error says."""
    found = NO_FIT.search(error)
    return found and (float(found[1]), float(found[2]))


@pytest.fixture(scope="module")
def drawn():
    return {seed: draw(seed) for seed in SEEDS}


@pytest.mark.slow
@pytest.mark.timeout(0 if OWN_SEEDS else 600)
@pytest.mark.parametrize("board", BOARDS)
def test_whatever_the_form_offers_completes(drawn, board):
    setups = {
        seed: catalog().resolve(drawn[seed]) for seed in SEEDS if drawn[seed]["board"] == board
    }
    failures = []
    with bench_on() as bench:
        # Each library has an image, so this order flashes twice at most.
        for seed in sorted(
            setups, key=lambda seed: setups[seed].options.get("library") == "wolfssl"
        ):
            if takes_long(setups[seed]) and not OWN_SEEDS:
                continue
            try:
                found = outcomes(bench, 2, **drawn[seed])
                errors = [outcome.failure for outcome in found]
                for outcome in found:
                    assert_adds_up(outcome, drawn[seed])
                    assert not names(outcome) & GENERAL_NAMES or outcome.error, drawn[seed]
            except InputError as error:
                errors = [error]
            failures += [
                (seed, drawn[seed], error.cause)
                for error in filter(None, errors)
                if error.code not in TOO_SMALL
            ]
    assert failures == []


@pytest.mark.tools
@pytest.mark.parametrize("seed", SEEDS if OWN_SEEDS else range(8))
def test_whatever_the_form_offers_with_a_minimal_build_completes(seed):
    chosen = draw(seed, minimal=True)
    while takes_long(catalog().resolve(chosen)):
        chosen = draw(seed := seed + 1000, minimal=True)
    with bench_on() as bench:
        try:
            errors = [outcome.failure for outcome in outcomes(bench, 2, **chosen)]
        except InputError as error:
            errors = [error]
    # Unless they are chosen, its buffers are made to fit.
    is_sized = {"tls_in_bytes", "tls_out_bytes", "max_fragment_bytes"} & chosen.keys()
    allowed = TOO_SMALL if is_sized else ("out-of-memory",)
    assert [str(error) for error in errors if error and error.code not in allowed] == [], chosen


@pytest.mark.slow
def test_whatever_the_form_greys_out_is_refused_with_that_reason(drawn):
    for seed, chosen in drawn.items():
        form = catalog().form(chosen)
        barred = [
            (index, choice)
            for index, setting in enumerate(form.settings)
            for choice in setting.choices
            if choice.unavailable
        ]
        index, choice = barred[seed * 7919 % len(barred)]
        above = {setting.name: form.values[setting.name] for setting in form.settings[:index]}
        with pytest.raises(InputError, match=re.escape(choice.unavailable)):
            catalog().resolve(above | {form.settings[index].name: choice.value})


@pytest.mark.slow
@pytest.mark.parametrize("authentication", ["certificate", "psk"])
@pytest.mark.parametrize("workload", ["dtls", "mqtt", "https"])
def test_ccm_8_works_in_version_1_3(virtual, workload, authentication):
    setup = {"workload": workload, "library": "wolfssl", "authentication": authentication}
    short, full = (
        succeed(virtual, **setup, suite=f"TLS_AES_128_{mode}_SHA256") for mode in ("CCM_8", "CCM")
    )
    assert short.negotiated["suite"] == "TLS_AES_128_CCM_8_SHA256"
    assert short.negotiated["version"] == ("DTLSv1.3" if workload == "dtls" else "TLSv1.3")
    assert short.counters.round_trips == full.counters.round_trips
    assert short.counters.bytes_sent < full.counters.bytes_sent


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["ECDHE-ECDSA-AES128-CCM8", "TLS_AES_128_GCM_SHA256"])
def test_raw_keys_take_no_more_round_trips_in_dtls_than_certificates(virtual, suite):
    found = succeed(virtual, workload="dtls", suite=suite, authentication="raw-key")
    assert found.counters.round_trips == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "group"),
    [("secp256r1", "secp384r1"), ("secp384r1", "secp256r1"), ("secp384r1", "x25519")],
)
def test_wolfssl_serves_tls_1_2_with_the_chosen_group(virtual, key, group):
    assert succeed(virtual, library="wolfssl", key=key, group=group).negotiated["group"] == group


@pytest.mark.slow
@pytest.mark.parametrize("link", ["wire", "wifi"])
@pytest.mark.parametrize("direction", ["send", "receive"])
def test_end_to_end_connects_again_after_deep_sleep(virtual, direction, link):
    setup = {"workload": "end-to-end", "direction": direction, "link": link, "sleep": "deep"}
    phases = {phase.name for phase in succeed(virtual, 2, **setup).phases}
    assert {"boot", "session", "encrypt" if direction == "send" else "decrypt", "close"} <= phases


@pytest.mark.slow
@pytest.mark.parametrize("library", ["mbedtls", "wolfssl"])
@pytest.mark.parametrize("link", ["wire", "wifi"])
def test_dtls_timers_run_in_board_time(virtual, library, link):
    setup = {"workload": "dtls", "suite": "PSK-AES128-CCM8", "library": library, "link": link}
    setup["sdk"] = "cipherwatt"  # Power saving and DNS would add to the round trips.
    near, under, over = (
        succeed(virtual, **setup, payload_bytes=32, rtt_ms=rtt_ms) for rtt_ms in (0, 900, 1500)
    )

    def traffic(outcome):
        return outcome.counters.bytes_sent, outcome.counters.bytes_received

    # Only the echo and the close are sent once: records of 29 bytes, with 32 and 2 of text.
    sent, received = traffic(near)
    assert traffic(under) == (sent, received)
    assert traffic(over) == (2 * sent - 61 - 31, 2 * received - 61)
    assert over.counters.round_trips == 3
    assert over.duration_s == pytest.approx(3 * 1.5, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("library", ["mbedtls", "wolfssl"])
def test_dtls_gets_a_flight_of_minutes_through_a_narrow_link(virtual, library):
    setup = {"workload": "dtls", "library": library, "key": "rsa2048", "chain_length": 3}
    found = succeed(virtual, **setup, client_certificate=True, bit_rate_kbps=1, payload_bytes=32)
    assert found.duration_s > 8 * found.counters.bytes_received / 1000 > 123


@pytest.mark.slow
def test_a_setup_that_does_not_fit_says_how_much_ram_it_needs():
    setup = {"workload": "mqtt", "library": "wolfssl", "resumption": True}
    with bench_on() as bench:
        roomy = succeed(bench, board="virtual-nucleo-l152re", **setup | {"resumption": False})
        [small] = outcomes(bench, board="virtual-nucleo-f103", **setup)
    needed_kib, available_kib = ram_kib(small.error)
    used_kib = (roomy.counters.heap_peak_bytes + roomy.counters.stack_peak_bytes) / 1024
    assert available_kib == 20
    # The rest is static data, and gaps in the heap.
    assert 20 < used_kib < needed_kib < used_kib + 10


@pytest.mark.slow
def test_a_kept_connection_that_does_not_fit_says_so_each_time_on_a_busy_host(monkeypatch):
    """The board's last data and its verdict then arrive together, and it keeps the connection."""
    watch = transactor.Transactor.watch

    def late(self):
        time.sleep(0.05)
        watch(self)

    monkeypatch.setattr(transactor.Transactor, "watch", late)
    setup = {"workload": "https", "library": "wolfssl", "suite": "TLS_AES_128_GCM_SHA256"}
    with bench_on() as bench:
        found = outcomes(bench, 6, board="virtual-frdm-kl25z", keep_alive=True, **setup)
    assert all(ram_kib(outcome.error) for outcome in found)


@pytest.mark.slow
def test_a_long_message_takes_its_own_size_in_ram():
    setup = {"workload": "primitive", "primitive": "sha256", "payload_bytes": 65536}
    with bench_on() as bench:
        [found] = outcomes(bench, board="virtual-lpc1768", **setup)
    assert ram_kib(found.error) == (pytest.approx(64 + 5, abs=2), 64)


def test_a_real_board_says_how_much_heap_it_needs_at_least():
    figures = {"needed_bytes": b"83000", "available_bytes": b"77824"}
    said = explain("memory: the heap is full", figures, InputError).cause
    assert "RAM: it needs at least 81.1 KiB of heap, and the board gave 76.0 KiB." in said


@pytest.mark.slow
def test_a_slow_board_is_not_taken_for_a_silent_one(monkeypatch):
    """Two blocks take this board minutes, and the emulator seconds."""
    monkeypatch.setattr(transactor, "BUSY_S", 1.0)
    setup = {"workload": "end-to-end", "scheme": "elgamal", "direction": "receive"}
    with bench_on() as bench:
        found = succeed(bench, board="virtual-nucleo-f401re", **setup, payload_bytes=300)
    assert found.duration_s > 1.0


@pytest.mark.slow
def test_the_agent_shakes_hands_after_it_has_refused_a_forgery():
    with bench_on() as bench:
        succeed(bench, board="local", workload="primitive", primitive="rsa-verify")
        assert outcomes(bench, board="local", workload="https-client")[0].error == ""


@pytest.mark.parametrize(
    ("board", "settings", "reason"),
    [
        ("esp32c3", {"key": "rsa3072", "chain_length": 3}, "about 6.8 KiB .* holds 6 KiB"),
        ("esp32c6", {"key": "ml-dsa-65", "chain_length": 2}, "about 17.1 KiB .* holds 14 KiB"),
        ("esp32c3", {"workload": "end-to-end", "payload_bytes": 8192}, "about 8.7 KiB"),
    ],
)
def test_what_a_real_board_cannot_keep_through_deep_sleep_is_refused(board, settings, reason):
    usual = {"board": board, "workload": "mqtt", "sleep": "deep"}
    assert catalog().resolve(usual | {"resumption": True}).options["sleep"] == "deep"
    with pytest.raises(InputError, match=reason):
        catalog().resolve(usual | settings)


@pytest.mark.slow
@pytest.mark.parametrize("key", sorted(set(TLS_KEYS) - UNCERTIFIABLE))
def test_the_sizes_of_keys_are_known_beforehand(key):
    made = pki.credentials(key, Job(), 2)
    largest = max(map(len, (made.root, *made.client.chain, *made.server.chain)))
    assert 0 <= sizes.certificate_bytes(key) - largest < 70
    assert 0 <= sizes.private_bytes(key) - len(made.client.key) < 24
    assert 0 <= sizes.public_bytes(key) - len(pki.raw(made.client).chain[0]) < 16


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"key": "rsa2048", "resumption": True, "link": "wifi"},
        {"suite": "TLS_AES_256_GCM_SHA384", "resumption": True, "chain_length": 3},
        {"library": "wolfssl", "suite": "TLS_AES_128_GCM_SHA256", "resumption": True},
        {"workload": "end-to-end", "scheme": "rsa-oaep", "direction": "receive"},
    ],
)
def test_what_deep_sleep_keeps_is_known_beforehand(settings, monkeypatch):
    chosen = {"workload": "mqtt", "sleep": "deep"} | settings
    estimate = retained_bytes(catalog().resolve(chosen).values())

    def error_with(room):
        monkeypatch.setattr(machine, "_RETAINED_BYTES", room)
        with virtual_bench() as small, bench_on(small.board_line.url) as bench:
            try:
                return outcomes(bench, **chosen)[0].error
            except InputError as error:
                return str(error)

    assert error_with(estimate) == ""
    assert re.search(
        r"deep sleep keeps \([\d,]+ bytes, with room for", error_with(estimate * 3 // 4 - 200)
    )


@pytest.mark.slow
def test_a_run_that_does_not_fit_says_so_once():
    status, out, _ = cli("sweep", "quantum-safe-tls", "--board", "virtual-frdm-kl25z", "--count", 3)
    notes = [line.partition(":")[0] for line in out.splitlines() if ram_kib(line)]
    assert status == 1 and notes and len(notes) == len(set(notes))


@pytest.mark.slow
@pytest.mark.parametrize("link", ["wire", "wifi"])
def test_resumed_dtls_sends_its_payload_after_two_repeats_of_the_hello(virtual, link):
    setup = {"workload": "dtls", "suite": "PSK-AES128-CCM8", "resumption": True, "link": link}
    assert succeed(virtual, **setup, rtt_ms=2000, bit_rate_kbps=2).negotiated["resumed"]


@pytest.mark.slow
@pytest.mark.parametrize("link", ["wire", "wifi"])
def test_dtls_resumes_with_a_ticket_that_holds_a_client_certificate(virtual, link):
    setup = {"workload": "dtls", "link": link, "key": "rsa2048"}
    found = succeed(virtual, **setup, client_certificate=True, resumption=True)
    assert found.negotiated["resumed"]
    assert_adds_up(found, setup)


@pytest.mark.slow
def test_every_reason_for_an_unavailable_choice_has_its_own_fix():
    forms = (catalog().form(draw(seed)) for seed in range(40))
    choices = (choice for form in forms for setting in form.settings for choice in setting.choices)
    errors = [choice.error() for choice in choices if choice.unavailable]
    assert len(errors) > 100 and {error.cause for error in errors if not error.fix} == set()


def test_a_profile_without_a_bundle_offers_no_accelerator_switch():
    assert Firmware.of(catalog().profile("esp32")).accelerators == ("bignum", "sha", "aes")
    assert Firmware.of(replace(catalog().profile("esp32"), bundle="")).accelerators == ()
