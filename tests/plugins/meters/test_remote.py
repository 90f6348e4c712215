"""A meter on another computer."""

import os
from contextlib import closing

import pytest

from cipherwatt.plugin import DeviceError, Job, check_meter
from support.benches import cli, serving, virtual_bench
from support.meters import make_meter, record


@pytest.mark.slow
def test_a_remote_meter_needs_its_token():
    token = "a token of enough letters"
    with virtual_bench() as bench:
        words = ["serve-meter", "--meter-port", bench.meter_line.url, "--listen", "127.0.0.1:0"]
        with serving(*words, env=os.environ | {"CIPHERWATT_TOKEN": token}) as served:
            with (
                closing(make_meter("remote", token="wrong", **served)) as meter,
                pytest.raises(DeviceError, match="token is wrong") as refusal,
            ):
                meter.open(Job())
            assert refusal.value.code == "wrong-token" and "CIPHERWATT_TOKEN" in refusal.value.fix
            with closing(make_meter("remote", token=token, **served)) as meter:
                info, trace = record(meter, 0.3)
            check_meter(type(meter), token=token, **served)
    assert (info.name, info.simulated) == ("INA219", True)
    assert trace.stats().mean_current_a == pytest.approx(0.030, rel=0.02)


def test_serving_beyond_loopback_is_refused_without_a_token(monkeypatch):
    monkeypatch.delenv("CIPHERWATT_TOKEN", raising=False)
    status, _, err = cli("serve-meter", "--meter-port", "unused", "--listen", "0.0.0.0:0")
    assert (status, "needs a token" in err) == (2, True)


@pytest.mark.slow
def test_a_remote_ppk2_delivers_its_digital_inputs():
    ppk2 = ["--meter", "ppk2", "--meter-set", "supply_v=3.3", "--meter-set", "marker=D5"]
    with serving("virtual", *ppk2) as bench:
        words = ["serve-meter", *ppk2, "--meter-port", bench["meter"]]
        with (
            serving(*words, "--listen", "127.0.0.1:0") as served,
            closing(make_meter("remote", **served)) as meter,
        ):
            info, trace = record(meter, 0.3)
    assert (info.digital_inputs, info.marker_input) == (tuple(f"D{n}" for n in range(8)), "D5")
    assert trace.samples.digital.tolist() == [0] * len(trace)
