"""The PPK2's driver against its model, with ppk2-api as the oracle."""

import errno
import itertools
import types
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ppk2_api import ppk2_api

from cipherwatt.bench.checks.calibration import listen
from cipherwatt.plugin import DeviceError, Flag, InputError, Job, Reading, check_meter
from cipherwatt_plugins.meters.ppk2 import driver, protocol
from cipherwatt_plugins.meters.ppk2.decoding import Decoder
from cipherwatt_plugins.meters.ppk2.model import Ppk2Model
from cipherwatt_plugins.meters.ppk2.stream import Stretch, Timekeeper, Words
from cipherwatt_plugins.transport.ports import open_port, permission_error
from support.benches import serving
from support.meters import ModelPort, make_meter, record, repeating

ALL_RANGES = [(0.002, 8e-6), (0.0011, 2e-4), (0.003, 0.3), (2e-5, 3e-3), (1e-5, 0.2), (0.002, 0.02)]


class KitPort(ModelPort):
    def read(self, size):
        return super().read(min(size, self.in_waiting))


@pytest.fixture
def kit(monkeypatch):
    def connect(waveform, **given):
        meter = make_meter("ppk2", port="model", **{"supply_v": 3.3} | given)
        port = KitPort(meter.stand_in(), waveform)
        monkeypatch.setattr(driver, "open_port", lambda *words, **named: port)
        return meter, port

    return connect


def oracle(monkeypatch, port):
    monkeypatch.setattr(ppk2_api.serial, "Serial", lambda *words, **named: port)
    outside = ppk2_api.PPK2_API("model")
    assert outside.get_modifiers()
    outside.use_source_meter()
    outside.set_source_voltage(3300)
    outside.toggle_DUT_power("ON")
    outside.start_measuring()
    return outside


def numbered(count):
    """Words whose reading and logic inputs hold a hash of their number."""
    numbers = np.arange(count, dtype=np.uint32)
    mixed = numbers * np.uint32(2654435761)
    return (mixed >> 18 | numbers % 5 << 14 | numbers % 64 << 18 | mixed & 0xFF000000).astype("<u4")


@pytest.mark.parametrize("piece", [7, 1001, 10**6])
def test_samples_equal_the_oracles_across_range_switches(monkeypatch, piece):
    steps = [(*step, step[1] > 0.1) for step in ALL_RANGES]
    port = KitPort(Ppk2Model(), repeating(*steps))
    outside = oracle(monkeypatch, port)
    data = outside.get_data() + outside.get_data()
    expected_ua, logic = outside.get_samples(data)
    assert set(np.frombuffer(data, "<u4") >> 14 & 7) == set(range(5))
    port.model.receive(bytes([protocol.GET_METADATA]))
    calibration = protocol.Calibration.of(protocol.parse_metadata(port.model.take_output()))
    words, decoder = Words(), Decoder(calibration, 3.3, 0)
    pieces = (data[at : at + piece] for at in range(0, len(data), piece))
    ours = Reading.join([decoder.decode(words.feed(part)) for part in pieces])
    assert len(ours.samples) == len(expected_ua) - 1
    assert ours.samples.current_a * 1e6 == pytest.approx(expected_ua[:-1], rel=1e-6, abs=1e-6)
    changes = np.flatnonzero(np.diff(outside.digital_channels(logic[:-1])[0])) + 1
    assert [edge.time_s for edge in ours.edges] == pytest.approx(changes / 1e5)


@pytest.mark.parametrize("marker", range(8))
def test_all_logic_inputs_equal_the_oracles_and_any_is_the_marker(kit, monkeypatch, marker):
    def pulsed(port):
        """Input n is high for n + 1 samples, from sample 1000·(n + 1) on."""
        for n in range(8):
            port.model.set_input(n, (n + 1) / 100, True)
            port.model.set_input(n, (n + 1) / 100 + (n + 1) / 1e5, False)
        port.model.marker = lambda time_s, high: None

    outside = oracle(monkeypatch, theirs := KitPort(Ppk2Model(), repeating((0.01, 0.01))))
    pulsed(theirs)
    data = b""
    while len(data) < 40_000:
        data += outside.get_data()
    expected = np.array(outside.digital_channels(outside.get_samples(data)[1]))[:, :9000]
    assert expected.sum(axis=1).tolist() == [1, 2, 3, 4, 5, 6, 7, 8]
    meter, ours = kit(repeating((0.01, 0.01)), marker=f"D{marker}")
    info = meter.open(Job())
    pulsed(ours)
    reading = meter.read()
    while len(reading.samples) < 20_000:
        reading = Reading.join([reading, meter.read()])
    assert info.digital_inputs == ("D0", "D1", "D2", "D3", "D4", "D5", "D6", "D7")
    assert info.marker_input == f"D{marker}"
    levels = np.unpackbits(reading.samples.digital[None], axis=0, bitorder="little")
    assert np.array_equal(np.trim_zeros(levels, axis=1), np.trim_zeros(expected, axis=1))
    rise, fall = reading.edges
    assert rise.time_s == pytest.approx(reading.samples.time_s[levels[marker].argmax()])
    assert fall.time_s - rise.time_s == pytest.approx((marker + 1) / 1e5)


def test_the_oracle_and_our_driver_leave_the_kit_alike(kit, monkeypatch):
    meter, ours = kit(repeating((0.01, 0.01)), mode="supply")
    meter.open(Job())
    theirs = KitPort(Ppk2Model(), repeating((0.01, 0.01)))
    outside = oracle(monkeypatch, theirs)
    for model in (ours.model, outside.ser.model):
        assert (model.mode, model.supply_mv, model.powered, model.streaming) == (2, 3300, 1, 1)
    ours.close = lambda: None
    meter.close()
    assert not ours.model.powered and not ours.model.streaming


def test_the_voltage_that_the_kit_remembers_never_reaches_the_board(kit):
    meter, port = kit(repeating((0.01, 0.01)), mode="supply", supply_v=1.8)
    model, given_mv = port.model, set()
    model.supply_mv, model.powered = 5000, True

    def write(data):
        model.receive(data)
        if model.powered and model.mode == protocol.SOURCE_MODE:
            given_mv.add(model.supply_mv)

    port.write = write
    meter.open(Job())
    assert given_mv == {1800}


@pytest.mark.parametrize("supply_v", [0, 0.5, 5.1])
def test_a_voltage_out_of_range_is_refused_and_not_clamped(kit, supply_v):
    with pytest.raises(InputError, match="supply_v"):
        kit(repeating((0.01, 0.01)), supply_v=supply_v)[0].open(Job())


@pytest.mark.parametrize("current_a", [5e-6, 2e-4, 0.002, 0.03, 0.4])
def test_each_range_reads_right(kit, current_a):
    info, trace = record(kit(repeating((0.01, current_a)))[0], 0.2)
    assert trace.stats().mean_power_w == pytest.approx(3.3 * current_a, rel=0.002)
    assert (info.simulated, info.measuring_point, trace.stats().flags) == (True, "3.3 V", 0)


@pytest.mark.parametrize(
    ("gains", "factor"), [({2: 1.08}, 1.08), ({2: 1.5}, 1), ({2: 1.08, 4: 0.85}, 1)]
)
def test_user_gains_count_only_if_all_are_within_a_tenth(kit, gains, factor):
    meter, port = kit(repeating((0.01, 0.002)))

    def with_gains(data):
        lines = "".join(f"UG{number}: {gain}\n" for number, gain in gains.items())
        return data.replace(b"END", lines.encode() + b"END") if b"UG0" in data else data

    port.garble = with_gains
    assert record(meter, 0.2)[1].stats().mean_current_a == pytest.approx(0.002 * factor, rel=0.002)


@pytest.mark.parametrize(
    ("least_a", "step_a", "error"),
    [
        (0.2e-6, 0.2e-6, 0.12), (50e-6, 0.5e-6, 0.12), (0.5e-3, 5e-6, 0.12), (5e-3, 50e-6, 0.12),
        (50e-3, 1e-3, 0.2),
    ],
)  # fmt: skip
def test_the_error_bound_covers_each_range_of_nordics_guide(kit, least_a, step_a, error):
    info = kit(repeating((0.01, 0.01)))[0].open(Job())
    assert info.gain_error * least_a + info.offset_error_a >= error * least_a + step_a


@pytest.mark.parametrize("away_s", [3, 60])
def test_a_kit_that_has_left_usb_is_waited_for(kit, monkeypatch, tmp_path, away_s):
    """It leaves just after its port is opened, and its permissions come last."""
    meter, port = kit(repeating((0.01, 0.01)))
    now_s, leaving = [0.0], mock.Mock(**{"write.side_effect": OSError(errno.EIO, "gone")})

    def open_kit(name, **named):
        if now_s[-1] == 0:
            return leaving
        if now_s[-1] < away_s:
            return open_port(str(tmp_path / "ttyACM0"), **named)
        if now_s[-1] < away_s + 0.3:
            raise permission_error(str(tmp_path))
        return port

    clock = types.SimpleNamespace(perf_counter=lambda: now_s[-1], monotonic=lambda: now_s[-1])
    monkeypatch.setattr(driver, "time", clock)
    monkeypatch.setattr(driver, "open_port", open_kit)
    monkeypatch.setattr(Job, "sleep", lambda job, time_s: now_s.append(now_s[-1] + time_s))
    if away_s == 3:
        meter.open(Job())
        assert port.model.streaming
    else:
        with pytest.raises(InputError, match="There is no port"):
            meter.open(Job())
        assert now_s[-1] < 6
    leaving.close.assert_called_once()


def test_a_current_beyond_the_kits_rating_is_flagged(kit):
    assert record(kit(repeating((0.01, 1.2)))[0], 0.1)[1].stats().flags == Flag.CLIPPED


@settings(max_examples=150)
@given(st.integers(400, 2000), st.integers(1, 220), st.integers(1, 3000))
@pytest.mark.slow
def test_dropped_bytes_leave_every_other_word_in_its_place(at, dropped, piece):
    truth = numbered(1200)
    data = truth.tobytes()[:at] + truth.tobytes()[at + dropped :]
    words = Words()
    pieces = (data[start:][:piece] for start in range(0, len(data), piece))
    found = [stretch for part in pieces for stretch in words.feed(part)]
    for stretch in found:
        assert (stretch.words == truth[stretch.first : stretch.end]).all()
    assert found[-1].end == 1199
    assert sum(len(stretch.words) for stretch in found) >= 1199 - dropped // 4 - 8


def arrivals(late_s, lost=0):
    """Feed four seconds in reads of 20 ms, with `lost` samples missing after the first second."""
    keeper, truth, found = Timekeeper(), np.arange(500_000, dtype=np.uint32), []
    jitter = np.random.default_rng(0).uniform(0, 0.001, 200)
    for read, first in enumerate(range(0, 400_000, 2000)):
        skipped = lost if read >= 50 else 0
        stretch = Stretch(first + skipped % 64, truth[first + skipped :][:2000])
        sent_s = (first + skipped + 2000) / 1e5
        found += keeper.feed([stretch], 77 + sent_s * 1.00005 + late_s(sent_s) + jitter[read])
    return found


@pytest.mark.parametrize("lost", [1000, 30_001, 64 * 500])
def test_time_stays_true_after_a_loss_that_the_counter_cannot_count(lost):
    found = arrivals(lambda time_s: 0.006, lost)
    assert max(abs(stretch.first - int(stretch.words[0])) for stretch in found) <= 64
    assert found[-1].words[-1] == 399_999 + lost
    assert sum(len(stretch.words) for stretch in found) > 300_000


@pytest.mark.parametrize(
    "late_s",
    [
        lambda time_s: np.interp(time_s, [0.99, 1, 1.5], [0, 0.4, 0]),
        lambda time_s: np.interp(time_s, [0, 0.12, 1], [0, 0.18, 0.0065]),
    ],
    ids=["a busy computer", "the backlog at the start"],
)
def test_samples_that_are_only_late_are_all_kept(late_s):
    found = arrivals(late_s)
    assert all(stretch.first == stretch.words[0] for stretch in found)
    assert sum(len(stretch.words) for stretch in found) == 400_000


def test_dropped_bytes_become_a_gap_and_a_pulse_across_it_is_lost(kit, monkeypatch):
    meter, port = kit(repeating((0.01, 0.002, False), *[(0.01, 0.03, True)] * 29))
    port.garble = lambda data: data.replace(b"Simulated", b"Other")
    clock = types.SimpleNamespace(perf_counter=lambda: port.now_s, monotonic=lambda: port.now_s)
    monkeypatch.setattr(driver, "time", clock)
    meter.open(Job())
    reads = itertools.count()
    port.garble = lambda data: data[:1001] + data[5002:] if next(reads) == 20 else data
    reading = listen(meter, Job(), 2.5)
    samples = reading.samples
    assert (samples.flags == Flag.GAP).sum() == np.isnan(samples.current_a).sum() == 1
    assert 0.0015 < np.nanmin(samples.current_a) < np.nanmax(samples.current_a) < 0.031
    assert "Samples were lost" in reading.warnings[0]
    assert sum(edge.lost for edge in reading.edges) == 1
    assert (reading.edges[-1].time_s + 0.15) % 0.3 == pytest.approx(0.16, abs=0.011)
    assert samples.time_s[-1] == pytest.approx(port.now_s, abs=0.001)


def test_another_device_is_no_ppk2(kit, monkeypatch):
    meter, port = kit(repeating((0.01, 0.01)))
    assert type(meter).is_on("model", Job())
    ticks = itertools.count(step=0.1)
    monkeypatch.setattr(driver, "time", types.SimpleNamespace(monotonic=ticks.__next__))
    port.garble = lambda data: b"Current: 5 mA\nEND\n" if data else b""
    assert not type(meter).is_on("model", Job())
    with pytest.raises(DeviceError, match="No PPK2 answers"):
        meter.open(Job())


@pytest.mark.slow
def test_it_keeps_the_promises_of_a_meter_on_a_bench_that_is_started_apart():
    with serving("virtual", "--meter", "ppk2") as ports:
        check_meter(driver.Ppk2Meter, port=ports["meter"], supply_v=3.3)


def test_constants_that_a_kit_lacks_are_nominal():
    found = protocol.Calibration.of(protocol.parse_metadata(b"R0: 0.0\nR1: -nan\nR2: 9.5\nEND"))
    assert list(found.r) == [1031.64, 101.65, 9.5, 0.94, 0.043]
