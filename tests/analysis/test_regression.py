"""One session against another, phase by phase."""

import pytest

from cipherwatt.analysis.labels import phase_series
from cipherwatt.analysis.regression import check
from cipherwatt.analysis.results import analyse
from cipherwatt.api import recording
from support.benches import catalog, cli, cli_json
from support.synthetic import make_run

HOSTILE = "_<b>$\\x$[red]"


def cycle(seed=0, **lengths_s):
    total_s = sum(lengths_s.values())
    phases = [(name, length_s / total_s, False) for name, length_s in lengths_s.items()]
    return make_run(total_s, phases=phases, seed=seed, jitter=0.002, info={"origin": "measured"})


def save(path, *runs):
    with recording(path) as writer:
        for run in runs:
            run_id = writer.begin_run(run.info)
            writer.add_samples(run_id, run.trace.read(0, run.trace.end_s))
            writer.add_transactions(run_id, *run.transactions)
    return path


def test_each_phase_has_its_own_verdict():
    old = cycle(join=0.2, send=0.05, blink=0.001, dropped=0.02)
    new = cycle(1, join=0.17, send=0.075, blink=0.002, added=0.02)
    [found] = check([analyse(old)], [analyse(new)], "energy_j", 0.05)
    assert found.outcome == "passed"
    assert [(phase.name, phase.metric, phase.outcome) for phase in found.phases] == [
        ("join", "energy_j", "passed"), ("send", "energy_j", "regressed"),
        ("blink", "time_s", "regressed"), ("dropped", "energy_j", "passed"),
        ("added", "energy_j", "unknown"),
    ]  # fmt: skip
    send = found.phases[1]
    assert (send.before, send.difference.change) == pytest.approx((5 * 0.07 * 0.05, 0.5), rel=0.02)


def test_phases_fail_a_build_only_when_asked_to(tmp_path):
    old = save(tmp_path / "old.h5", cycle(join=0.2, **{HOSTILE: 0.05}))
    new = save(tmp_path / "new.h5", cycle(1, join=0.17, **{HOSTILE: 0.075}))
    bare = save(tmp_path / "bare.h5", make_run(phases=(), info={"origin": "measured"}))
    [found] = cli_json("compare", old, new, "--max-increase", "5%")["checks"]
    assert [phase["name"] for phase in found["phases"]] == ["join", HOSTILE]
    status, out, _ = cli("compare", old, new, "--max-phase-increase", "20%")
    last = out.splitlines()[-1].split()
    assert (status, last[0], last[-1]) == (1, HOSTILE, "regressed")
    assert cli("compare", old, new, "--max-phase-increase", "60")[0] == 0
    assert cli("compare", old, bare, "--max-phase-increase", "60")[0] == 2


def test_a_baseline_with_fewer_settings_and_conditions_still_pairs(tmp_path):
    chosen = [
        {"board": "esp32c3", "workload": "https", "key": key} for key in ("rsa2048", "secp256r1")
    ]

    def run(time_s, values, **conditions):
        return make_run(time_s, info={"origin": "measured", "conditions": conditions}, **values)

    old = save(tmp_path / "old.h5", *(run(0.1, values, link="wire") for values in chosen))
    today = [catalog().resolve(values).stated_values() for values in chosen]
    runs = run(0.1, today[1], link="wire", added=1), run(0.2, today[0], link="wire", added=1)
    found = cli_json("compare", old, save(tmp_path / "new.h5", *runs))["checks"]
    assert [entry["difference"]["change"] for entry in found] == pytest.approx([1, 0], abs=0.02)


def test_a_setup_that_only_the_baseline_has_names_what_differs_from_the_nearest():
    def runs(*clocks):
        chosen = ({"sdk": "arduino", "clock_mhz": clock} for clock in clocks)
        return [analyse(make_run(info={"setup": catalog().resolve(own)})) for own in chosen]

    lone, paired = check(runs(80, 160), runs(160, 240), "energy_j", 0.05)
    assert (lone.outcome, paired.outcome) == ("unknown", "passed")
    assert lone.difference.doubt.endswith("the nearest differs in clock_mhz")


def with_file(folder, text, *chosen, step_a=0.03):
    (path := folder / "sdkconfig").write_text(text)
    setups = dict.fromkeys(catalog().resolve({"sdkconfig": str(path), **own}) for own in chosen)
    return [analyse(make_run(step_a=step_a, info={"setup": setup})) for setup in setups]


def test_an_edit_is_compared_even_if_another_setup_keeps_the_old_value(tmp_path):
    line, chosen = "CONFIG_MBEDTLS_ECP_FIXED_POINT_OPTIM", ({}, {"fixed_point": True})
    before = with_file(tmp_path, f"{line}=y", *chosen)
    [edited] = with_file(tmp_path, f"{line}=n", chosen[0], step_a=0.06)
    [kept] = with_file(tmp_path, f"{line}=n", chosen[1])
    checks = check(before, [edited, kept], "energy_j", 0.05)
    assert [found.outcome for found in checks] == ["regressed", "passed"]


@pytest.mark.parametrize("sizes", [(16384, 4096), (4096, 16384)])
def test_a_swept_value_is_not_paired_with_another_under_the_same_file(tmp_path, sizes):
    before, after = (
        with_file(tmp_path, "CONFIG_A=y", {"tls_in_bytes": 8192}, {"tls_in_bytes": size})
        for size in sizes
    )
    checks = check(before, after, "energy_j", 0.05)
    assert [found.outcome for found in checks] == ["passed", "unknown"]


def test_a_devices_own_phases_differ_in_colour():
    series = phase_series(["join", "handshake", "dns", "join", "send", "sleep"])
    assert (len(set(series.values())), series["handshake"]) == (5, 1)


@pytest.mark.slow
def test_one_simulated_transaction_gives_a_verdict_on_the_whole_but_not_on_a_phase(tmp_path):
    old, new = (save(tmp_path / f"{n}.h5", make_run(count=1, seed=n, jitter=0)) for n in (1, 2))
    assert cli("compare", old, new, "--max-increase", "5%")[0] == 0
    assert cli("compare", old, new, "--max-phase-increase", "5%")[0] == 2
