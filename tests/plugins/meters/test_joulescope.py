"""The Joulescope's driver, against a model of each instrument and of its makers' library."""

import sys
import types
from contextlib import closing

import numpy as np
import pytest

from cipherwatt.analysis.results import analyse
from cipherwatt.bench.running import power
from cipherwatt.plugin import DeviceError, Flag, InputError, Job, Reading
from cipherwatt.storage.session import open_session
from support.benches import catalog, cli_json
from support.joulescope import SIGNALS, Js110, Js220, Js320, Library, wideband
from support.meters import make_meter
from support.reference import ArrayTrace

KINDS = [Js110, Js220, Js320]
RATES_HZ = [
    choice.value
    for setting in catalog().meter_settings("joulescope", {})
    if setting.name == "rate_hz"
    for choice in setting.choices
]
PERIOD_S = 0.061103
"""Ten pulses meet the samples of any rate at ten different phases."""


def pulses(times_s):
    """200 mA for 20 ms with the marker high, the first at 30 ms. Between them, 10 µA."""
    on = (times_s - 0.03) % PERIOD_S < 0.02
    return np.where(on, 0.2, 1e-5), np.where(on, 3.2, 3.3), on


@pytest.fixture
def plugged(monkeypatch):
    def plug(*instruments):
        library = Library(dict(zip(("000415", "001612"), instruments, strict=False)))
        module = types.SimpleNamespace(Driver=lambda: library)
        monkeypatch.setitem(sys.modules, "pyjoulescope_driver", module)
        return library

    return plug


def recorded(library, lost=None, **settings):
    """Read 0.3 s, of which each signal arrives apart. `lost` is a signal and a message's number."""
    with closing(make_meter("joulescope", measuring_point="3.3 V", **settings)) as meter:
        meter.open(Job())
        readings = []
        for name in SIGNALS:
            for block in range(6):
                if (name, block) != lost:
                    library.send(block, [name])
            readings.append(meter.read())
    return Reading.join(readings)


@pytest.mark.slow
@pytest.mark.parametrize("rate_hz", RATES_HZ)
@pytest.mark.parametrize("kind", KINDS)
def test_the_monitor_gives_each_pulse_its_charge_and_finds_no_other(
    plugged, monkeypatch, tmp_path, kind, rate_hz
):
    monkeypatch.setattr(power, "BOOT_S", 0)
    plugged(kind(pulses)).is_live = True
    meter = ["--meter", "joulescope", "--meter-set", f"rate_hz={rate_hz}"]
    cli_json(
        "monitor", "--board", "external", *meter, "--duration-s", 0.75, "--out", tmp_path / "a.h5"
    )
    with open_session(tmp_path / "a.h5") as session:
        result = analyse(session.runs[0])
    starts_s = [found.transaction.start_s for found in result.transactions]
    assert len(starts_s) >= 11
    assert np.diff(starts_s) == pytest.approx(PERIOD_S, abs=2e-6)
    charges_c = [found.figures["charge_c"] for found in result.transactions]
    assert charges_c == pytest.approx([0.2 * 0.02] * len(starts_s), rel=0.001)
    assert result.samples / result.duration_s == pytest.approx(rate_hz, rel=0.005)


@pytest.mark.parametrize(("factor", "delay_us"), [(10, 107), (100, 1113), (1000, 11_045)])
def test_the_models_filter_has_the_vendors_delay(factor, delay_us):
    """The figures are from downsample.c, compiled and given the same ramp at 1 MS/s."""
    (value,) = wideband(lambda us: us - (factor - 1.0), 0, 1, factor)
    assert -value == pytest.approx(delay_us, rel=0.001)


@pytest.mark.parametrize("pin", [0, 1])
@pytest.mark.parametrize("kind", KINDS)
def test_signals_that_arrive_apart_are_joined(plugged, kind, pin):
    library = plugged(instrument := kind(pulses, pin))
    reading = recorded(library, marker=f"IN{pin}", rate_hz=1000)
    edges_s = [0.03 + n * PERIOD_S + width_s for n in range(5) for width_s in (0, 0.02)]
    assert [edge.time_s for edge in reading.edges] == pytest.approx(edges_s, abs=35e-6)
    stats = ArrayTrace(reading.samples).stats(*(edge.time_s for edge in reading.edges[4:6]))
    assert stats.energy_j == pytest.approx(0.2 * 3.2 * 0.02, rel=1e-4)
    assert not reading.warnings and not reading.samples.flags.any()
    assert library.closed == [f"u/{kind.kind}/000415", "library"]
    assert instrument.values["s/i/ctrl"] == 0


@pytest.mark.parametrize(("rate_hz", "width_s"), [(1000, 3e-4), (1000, 8e-4), (10_000, 4e-5)])
def test_a_pulse_shorter_than_a_sample_keeps_its_charge(plugged, rate_hz, width_s):
    def short(times_s):
        on = (times_s - 0.01) % 0.021103 < width_s
        return np.where(on, 0.2, 1e-5), np.full(len(on), 3.3), on

    reading = recorded(plugged(Js220(short)), rate_hz=rate_hz)
    trace, edges_s = ArrayTrace(reading.samples), [edge.time_s for edge in reading.edges]
    charges_c = [trace.stats(*edges_s[n : n + 2]).charge_c for n in range(0, 28, 2)]
    assert charges_c == pytest.approx([0.2 * width_s] * 14, rel=0.03)


@pytest.mark.parametrize(
    ("kind", "pins"), [(Js110, (0, 1)), (Js220, (0, 1, 2, 3, 7)), (Js320, (0, 1, 2, 3, 7))]
)
def test_a_pulse_of_a_microsecond_shows_on_every_input(plugged, kind, pins):
    """Each input has its own 1 ms sample. The last idles high."""

    def pulse(place):
        start_s = 0.0105 + place / 100
        return lambda t: ((t >= start_s) & (t < start_s + 1e-6)) ^ (place == len(pins) - 1)

    others = {pin: pulse(place) for place, pin in enumerate(pins)}
    reading = recorded(plugged(kind(pulses, others=others)), marker="none", rate_hz=1000)
    changed = reading.samples.digital ^ 1 << len(pins) - 1
    assert {int(row): int(changed[row]) for row in np.flatnonzero(changed)} == {
        10 + 10 * place: 1 << place for place in range(len(pins))
    }


@pytest.mark.parametrize(("name", "pin", "bit"), [("IN2", 2, 2), ("IN3", 3, 3), ("Trigger", 7, 4)])
def test_any_input_is_the_marker(plugged, name, pin, bit):
    reading = recorded(plugged(Js220(pulses, pin)), marker=name, rate_hz=1000)
    assert [edge.time_s for edge in reading.edges[:2]] == pytest.approx([0.03, 0.05], abs=2e-6)
    samples = reading.samples
    assert np.array_equal(samples.digital, (samples.current_a > 0.1) << bit)


def test_each_instrument_names_its_own_inputs(plugged):
    for kind, more in ((Js320, ("IN2", "IN3", "Trigger")), (Js110, ())):
        plugged(kind(pulses))
        with closing(make_meter("joulescope", measuring_point="3.3 V", marker="IN1")) as meter:
            info = meter.open(Job())
        assert (info.digital_inputs, info.marker_input) == (("IN0", "IN1", *more), "IN1")
    meter = make_meter("joulescope", marker="IN2")
    with closing(meter), pytest.raises(InputError, match=r"JS110 has no input IN2.*IN0 or IN1"):
        meter.open(Job())


def test_a_noisy_input_adds_no_samples(plugged):
    def noisy(times_s):
        return *pulses(times_s)[:2], times_s % 2e-5 < 1e-5

    assert len(recorded(plugged(Js220(noisy)), rate_hz=1000).samples) == pytest.approx(300, abs=2)


def test_a_js320_drops_the_input_rate_that_another_program_left(plugged):
    library = plugged(instrument := Js320(pulses))
    instrument.values["s/gpi/+/dwnN/N"] = 16_000
    assert recorded(library).edges[2].time_s == pytest.approx(0.03 + PERIOD_S, abs=2e-6)


def test_lost_packets_of_a_js110_are_a_gap_and_time_stays_true(plugged):
    library = plugged(Js110(pulses))
    with closing(make_meter("joulescope", measuring_point="3.3 V")) as meter:
        meter.open(Job())
        for block in range(6):
            if block == 1:
                library.lose_packets(1200, 100)  # 6.3 ms, from 75.6 ms on.
            library.send(block)
        reading = meter.read()
    assert "Samples were lost" in reading.warnings[0]
    trace = ArrayTrace(reading.samples)
    assert (trace.stats(0, 0.04).flags, trace.stats(0.075, 0.083).flags) == (0, Flag.GAP)
    assert reading.edges[-1].time_s == pytest.approx(0.05 + 4 * PERIOD_S, abs=35e-6)


def test_it_records_without_a_marker(plugged):
    reading = recorded(plugged(Js220(pulses)), marker="none", rate_hz=1000)
    assert np.diff(reading.samples.time_s) == pytest.approx(0.001)
    assert ArrayTrace(reading.samples).stats(0.02, 0.06).charge_c == pytest.approx(0.004, rel=1e-3)
    assert not reading.edges


@pytest.mark.parametrize("signal", ["i", "v", "gpi/0"])
def test_a_lost_message_is_a_gap_and_time_stays_true(plugged, signal):
    reading = recorded(plugged(Js220(pulses)), (signal, 2))
    trace = ArrayTrace(reading.samples)
    assert trace.stats(0, 0.2).flags == Flag.GAP
    assert trace.stats(0, 0.2).covered_s == pytest.approx(0.15, abs=2e-5)
    assert trace.stats(0.1523, 0.1722).mean_current_a == pytest.approx(0.2)
    assert "Samples were lost" in reading.warnings[0]
    assert sum(edge.lost for edge in reading.edges) == 1


def test_missing_samples_of_a_js110_make_no_edge(plugged):
    """Its inputs read low in them, and every stream starts with some."""
    instrument = Js110(lambda times_s: pulses(times_s + 0.04))
    instrument.missing = range(120_000, 120_126)
    reading = recorded(plugged(instrument))
    edges_s = [0.01, 0.0511, 0.0711]
    assert [edge.time_s for edge in reading.edges[:3]] == pytest.approx(edges_s, abs=5e-5)
    assert ArrayTrace(reading.samples).stats(0.052, 0.07).flags == Flag.GAP


def test_it_reads_its_measuring_point_and_keeps_those_samples(plugged):
    plugged(Js220(pulses)).is_live = True
    with closing(make_meter("joulescope")) as meter:
        assert meter.open(Job()).measuring_point == "3.3 V"
        while not len(samples := meter.read().samples):
            pass
    assert samples.time_s[0] == 0


@pytest.mark.parametrize("kind", KINDS)
def test_its_current_range_switches_the_board(plugged, kind):
    plugged(instrument := kind(pulses))
    with closing(make_meter("joulescope", measuring_point="3.3 V")) as meter:
        assert meter.open(Job()).name == f"Joulescope {kind.kind.upper()}"
        assert instrument.powered
        meter.supply_switch().switch(False)
        assert not instrument.powered


def test_one_of_several_must_be_named(plugged):
    library = plugged(Js110(pulses), Js320(pulses))
    with pytest.raises(InputError, match="Set device to one of: 000415, 001612"):
        make_meter("joulescope").open(Job())
    make_meter("joulescope", device="1612", measuring_point="3.3 V").open(Job())
    assert library.path == "u/js320/001612"


def test_without_the_library_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyjoulescope_driver", None)
    with pytest.raises(InputError, match=r"cipherwatt\[joulescope\]"):
        make_meter("joulescope").open(Job())


@pytest.mark.slow
def test_the_real_library_starts_and_ends():
    meter = make_meter("joulescope", device="no such number")
    with closing(meter), pytest.raises((DeviceError, InputError), match="Joulescope"):
        meter.open(Job())
