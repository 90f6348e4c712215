"""Plans, sweeps, reports and the regression gate."""

import os
import re
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from matplotlib.figure import Figure

import cipherwatt
from cipherwatt.analysis.comparison import in_order
from cipherwatt.analysis.results import analyse
from cipherwatt.api import recording
from cipherwatt.bench.plans.plan import Plan, bundled_plans, load_plan
from cipherwatt.bench.plans.sweep import Sweep, stored_plan
from cipherwatt.plugin import Bench, InputError, Job, Rig, Stopped
from cipherwatt.report import comparison_charts
from cipherwatt.report.frame import Look
from cipherwatt.report.kinds import COMPARISONS
from cipherwatt.storage.session import Session
from support.benches import COMMAND, catalog, cli, cli_json, until
from support.sessions import save
from support.synthetic import make_run

QUICK = (
    'count = 4\ngap_s = 0.01\n[settings]\nworkload = "primitive"\nloop_s = 0.01\n'
    'primitive = ["md5", "sha3-256"]\nclock_mhz = [80, 240]\n'
)


def plan_file(tmp_path, text, encoding="utf-8"):
    (tmp_path / "plan.toml").write_bytes(text.encode(encoding))
    return tmp_path / "plan.toml"


def test_impossible_combinations_are_dropped_and_overrides_apply(tmp_path):
    text = (
        '[settings]\nsuite = ["ECDHE-RSA-AES128-GCM-SHA256", "ECDHE-ECDSA-AES128-GCM-SHA256"]\n'
        'key = ["rsa2048", "secp256r1"]\n'
    )
    text += '[[override]]\nwhen = { key = "rsa2048" }\nset = { bignum_accelerator = false }\n'
    found = load_plan(plan_file(tmp_path, text)).expand(catalog())
    assert [(setup.key, setup.options["bignum_accelerator"]) for setup in found.setups] == [
        ("rsa2048", False),
        ("secp256r1", True),
    ]
    assert [
        "needs an RSA key" in found.dropped[0].reason,
        "needs an EC key" in found.dropped[1].reason,
    ] == [True, True]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_plan_loads_as_editors_save_it(tmp_path, encoding):
    text = (
        'title = “Café”\r\ncount = "7"\r\n[settings]\r\nclock_mhz = ["80", 160.0]\r\n'
        'key = "SECP256R1"\r\n'
    )
    plan = load_plan(plan_file(tmp_path, text, encoding))
    assert (plan.title, plan.count) == ("Café", 7)
    assert [(setup.clock_mhz, setup.key) for setup in plan.expand(catalog()).setups] == [
        (80, "secp256r1"),
        (160, "secp256r1"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cuont = 3\n[settings]\nkey = 'rsa2048'", "no key 'cuont'. Did you mean 'count'"),
        ("[settings]\nclock_mzh = 80", "'clock_mzh'. Did you mean 'clock_mhz'"),
        ("[settings]\nkey = ['secp256r1', 'secp348r1']", "'secp348r1'. Did you mean 'secp384r1'"),
        (
            "count = 'many'\n[settings]\nkey = 'rsa2048'",
            "count cannot be 'many'. Enter a whole number",
        ),
        ("[settings]\nkey = rsa2048", "line 2.*text goes in quotes"),
        ("[settings]\ncount = 3", "'count' does not belong"),
        (
            f"[settings]\npayload_bytes = {list(range(1, 1001))}\nclock_mhz = [80, 160]",
            "2,000 combinations, and the limit is 1,000",
        ),
    ],
)
def test_a_mistake_in_a_plan_names_file_key_and_fix(tmp_path, text, message):
    status, _, err = cli("sweep", plan_file(tmp_path, text), "--out", tmp_path / "s.h5")
    assert status == 2
    assert re.search(f"plan.toml.*{message}", err)
    assert not (tmp_path / "s.h5").exists()


def order_of(path, seed):
    """Sweep on one board, and return the runs with the order of their takes."""
    with (
        Bench(catalog()) as bench,
        recording(path) as writer,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr("os.cpu_count", lambda: 1)
        labels = []
        job = Job(
            progress=lambda text, done: (
                "Warming up" in text and labels.append(text.partition(":")[0])
            )
        )
        Sweep(bench, replace(load_plan(plan_file(path.parent, QUICK)), seed=seed), writer).run(job)
        return [analyse(run) for run in writer.runs], labels


@pytest.mark.slow
def test_setups_are_interleaved_in_the_order_of_the_seed(tmp_path):
    (results, first), (_, again), (_, other) = (
        order_of(tmp_path / f"{n}.h5", seed) for n, seed in enumerate((1, 1, 2))
    )
    assert first == again != other
    assert len(set(first[:4])) == len(set(first[4:])) == 4
    assert [
        (result.ok, len(result.run.transactions), result.run.info.status) for result in results
    ] == [(4, 6, "complete")] * 4
    assert all(
        result.idle_current_a
        == pytest.approx(0.02 if result.run.info.setup.clock_mhz == 80 else 0.03, rel=0.02)
        for result in results
    )


@pytest.mark.slow
def test_a_sweep_goes_on_until_it_is_precise_and_past_a_failed_setup(tmp_path):
    settings = {
        "board": ["virtual-frdm-kl25z"],
        "workload": ["primitive"],
        "primitive": ["ml-dsa-sign", "md5"],
        "loop_s": [0.02],
    }
    for name, precision, count in (("loose", 20, 10), ("tight", 1e-6, 14)):
        with Bench(catalog()) as bench, recording(tmp_path / name) as writer:
            Sweep(
                bench,
                Plan(
                    settings,
                    count=3,
                    warmup=0,
                    gap_s=0.01,
                    precision_percent=precision,
                    max_count=14,
                ),
                writer,
            ).run(Job())
            runs = {run.info.setup.options["primitive"]: run for run in writer.runs}
            assert (runs["md5"].info.status, len(runs["md5"].transactions)) == ("complete", count)
            assert (runs["ml-dsa-sign"].info.status, "RAM" in runs["ml-dsa-sign"].info.error) == (
                "failed",
                True,
            )


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_a_killed_or_stopped_sweep_resumes_where_it_was(tmp_path, ending):
    out, plan = tmp_path / "s.h5", plan_file(tmp_path, QUICK.replace("count = 4", "count = 25"))

    def recorded():
        try:
            with Session(out) as session:
                return {run.id: run.transactions for run in session.runs}
        except InputError:
            return {}

    with subprocess.Popen([*COMMAND, "sweep", plan, "--out", out]) as child:
        until(lambda: sum(map(len, recorded().values())) > 8)
        getattr(child, ending)()
    before = recorded()
    runs = cli_json("sweep", "--resume", "--out", out)["runs"]
    assert [(run["ok"], run["status"]) for run in runs] == [(25, "complete")] * 4
    assert all(recorded()[run_id][: len(kept)] == kept for run_id, kept in before.items())
    assert "no unfinished sweep" in cli("sweep", "--resume", "--out", out)[2]


def stopped_sweep(plan, writer, rig=None):
    """Stop a sweep on one board once it has a transaction, and return its id."""
    job = Job(progress=lambda *_: any(run.transactions for run in writer.runs) and job.stop())
    with Bench(catalog(), rig) as bench, pytest.raises(Stopped):
        Sweep(bench, plan, writer).run(job)
    return stored_plan(writer)[0]


@pytest.mark.slow
def test_a_resumed_sweep_adds_to_no_run_of_another_setup(tmp_path):
    """A plan expands otherwise on a computer that lacks one of its curves."""
    settings = {"workload": ["primitive"], "primitive": ["md5"], "loop_s": [0.01]}
    with recording(tmp_path / "s.h5") as writer, Bench(catalog()) as bench:
        sweep_id = stopped_sweep(Plan(settings, count=50), writer)
        Sweep(bench, Plan(settings | {"primitive": ["sha1"]}, count=1), writer, sweep_id).run(Job())
        found = [(run.info.setup.options["primitive"], run.info.status) for run in writer.runs]
    assert found == [("md5", "stopped"), ("sha1", "complete")]


@pytest.mark.slow
def test_a_resumed_sweep_does_not_pool_two_calibrations(tmp_path):
    plan = Plan({"workload": ["primitive"], "primitive": ["md5"], "loop_s": [0.01]}, count=50)
    with recording(tmp_path / "s.h5") as writer, Bench(catalog()) as bench:
        sweep_id = stopped_sweep(plan, writer, Rig(meter_settings={"gain": 1.1}))
        Sweep(bench, plan, writer, sweep_id).run(Job())
        assert "meter's gain has changed" in writer.runs[0].info.error
        assert stored_plan(writer)[0] == sweep_id  # It can go on once the gain is restored.


def test_a_sweep_that_lacks_its_secret_writes_nothing(tmp_path):
    plan = Plan({"board": ["external"], "url": ["http://localhost/?token=[hidden]"]})
    with recording(tmp_path / "s.h5") as writer, Bench(catalog()) as bench:
        with pytest.raises(InputError, match="whole command with --resume"):
            Sweep(bench, plan, writer, "earlier")
        assert not writer.runs and not writer.sweeps


@pytest.mark.slow
def test_a_sweep_flashes_once_for_each_library(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    axes = {"workload": ["primitive"], "primitive": ["sha256", "hmac-sha256"], "loop_s": [0.002]}
    plan = Plan(axes | {"library": ["wolfssl", "mbedtls"]}, count=4, gap_s=0.01)
    with recording(tmp_path / "s.h5") as writer, Bench(catalog(), Rig(meter="none")) as bench:
        sweep = Sweep(bench, plan, writer)
        sweep.run(Job())
        assert [len(run.info.takes) for run in writer.runs] == [2] * 4
        assert sweep.flashes == 2


@pytest.mark.parametrize("name", bundled_plans())
def test_bundled_plans_drop_nothing(name):
    found = load_plan(name).expand(catalog())
    assert [
        drop.reason for drop in found.dropped if "this computer" not in drop.reason.lower()
    ] == []
    assert name != "clock-frequency" or len(found.setups) + len(found.dropped) == 21


@pytest.mark.tools
@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", bundled_plans())
def test_each_bundled_plan_runs_with_nothing_plugged_in_and_gives_a_report(tmp_path, name):
    out, page = tmp_path / "s.h5", tmp_path / "r.html"
    swept = cli_json("sweep", name, "--count", 1, "--out", out)
    failed = [(run["label"], run["error"]) for run in swept["runs"] if run["ok"] != 1]
    if name == "quantum-safe-tls":  # It is meant to find the boards that are too small.
        assert failed
        failed = [(label, why) for label, why in failed if "esp32" in label or "not fit" not in why]
        assert swept["flashes"] >= 7
    elif name == "minimal-builds":
        fitting = Counter(run["setup"]["board"] for run in swept["runs"] if run["fit"]["fits"])
        assert fitting["virtual-nucleo-f401re"] == 6 > fitting["virtual-frdm-kl25z"] > 0
        assert all(30_000 < run["fit"]["flash_bytes"] < 128 * 1024 for run in swept["runs"])
        assert len(failed) == 36 - fitting.total()
        failed = [(label, why) for label, why in failed if "not fit" not in why]
    elif name in ("tls-libraries", "handshake-score"):
        # Each further core has a board of its own, which starts with the default image.
        assert 2 <= swept["flashes"] <= 2 * os.cpu_count()
    elif load_plan(name).product:  # Its changes have boards and images of their own.
        assert swept["answer"]["verdict"] and swept["answer"]["changes"]
    elif name in ("clock-frequency", "secure-hardware"):
        assert 1 <= swept["flashes"] <= os.cpu_count()
    else:
        assert swept["flashes"] == {"cortex-m": 6, "security-functions": 0}.get(name, 1)
    assert failed == []
    report = cli_json("report", out, "--out", page)
    findings = " ".join(report["findings"])
    assert (len(report["scores"]) == 2) == (name == "handshake-score")
    if findings:  # They are what such a plan is for, so they come first.
        text = page.read_text("utf-8")
        assert text.index("<h2>Recommendation") < text.index("<h2>Battery life")
    for words in (
        "added delay 30 ms (simulated), fully quantum-safe",
        "more traffic",
        "Too little RAM",
    ):
        assert (words in findings) == (name == "quantum-safe-tls")
    assert ("SIMULATED" in page.read_text("utf-8")) == (name != "security-functions")
    assert name != "secure-hardware" or re.search(
        "CC3220SF.*published only", page.read_text("utf-8")
    )
    if name == "clock-frequency":
        [study] = report["studies"].values()
        count, correlation, error = study["agreement"]
        # The order is the study's. Its network and its library make it slower.
        assert (count, correlation >= 0.9, 0.25 < error < 0.5) == (21, True, True)
        assert "Expect shorter times here" in page.read_text("utf-8")
        verdicts = list(study["findings"].values())
        assert [verdict.partition(":")[0] for verdict in verdicts] == [
            "Holds",
            "Holds",  # The radio listens all the while, so the quickest clock costs the least.
            "Does not hold",  # It saves more: today's curves are quicker, and RSA in software not.
            "Does not hold",
        ]
        assert "assumed, not reproduced" in verdicts[1]


def test_a_shuffled_sweep_is_shown_in_order():
    names = ["b 80", "a 160", "a 80"]
    results = in_order([analyse(make_run(info={"name": name})) for name in names])
    assert [result.run.info.name for result in results] == ["a 80", "a 160", "b 80"]


@pytest.mark.slow
def test_the_report_is_self_contained_and_text_stays_text(tmp_path):
    runs = [
        make_run(0.1 * n, bits=128, key="k", info={"name": name, "notes": name})
        for n, name in enumerate(("<script>alert(1)</script>", "$\\frac{$ &"), 1)
    ]
    page = tmp_path / "r.html"
    cli_json("report", save(tmp_path / "s.h5", *runs), "--out", page)
    text = page.read_text("utf-8")
    assert "<script" not in text and "&lt;script&gt;alert(1)" in text
    assert re.findall(r'(?:src|href)="(.{18})', text) == ["data:image/svg+xml"] * 8
    assert "SIMULATED" in text and "setup is &lt;script" in text


@pytest.mark.slow
@pytest.mark.parametrize("kind", COMPARISONS)
def test_each_chart_is_saved_as_png_svg_and_pdf(tmp_path, kind):
    runs = [
        make_run(20 / mhz * n, bits=64 * n, key=f"k{n}", clock_mhz=mhz)
        for n in (1, 2)
        for mhz in (80, 160)
    ]
    session = save(tmp_path / "s.h5", *runs)
    for name, start in (("c.png", b"\x89PNG"), ("c.svg", b"<?xml"), ("c.pdf", b"%PDF")):
        cli_json("report", session, "--chart", kind, "--out", tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    assert b"SIMULATED" in (tmp_path / "c.svg").read_bytes()


def test_a_chart_is_saved_unharmed_while_the_window_draws_another():
    results = [analyse(make_run(info={"name": "$\\frac{$"}))]
    alone, dark = (
        comparison_charts.picture("bars", results, "time_s", "svg"),
        Look("#000", "#fff"),
    )
    with ThreadPoolExecutor(1) as pool:
        saving = [
            pool.submit(comparison_charts.picture, "bars", results, "time_s", "svg")
            for _ in range(3)
        ]
        while not saving[-1].done():
            comparison_charts.draw(Figure(), "bars", results, "time_s", dark)
            time.sleep(0.01)
    assert [future.result() == alone for future in saving] == [True] * 3


@pytest.mark.parametrize(("keys", "height_in"), [(10, 3.8), (15, 0.9 + 0.2 * 30)])
def test_too_many_groups_of_bars_get_the_height_of_their_rows(keys, height_in):
    runs = [make_run(count=1, key=f"k{n}", clock_mhz=mhz) for n in range(keys) for mhz in (8, 16)]
    assert comparison_charts.height_in("bars", list(map(analyse, runs)), "energy_j") == height_in


@pytest.mark.parametrize(
    ("after", "status", "words"),
    [
        ({"time_s": 0.2, "seed": 1}, 0, "no clear difference"),
        ({"time_s": 0.206}, 0, "passed"),
        ({"time_s": 0.1}, 0, "−50 %"),
        ({"time_s": 0.22}, 1, "regressed"),
        ({"time_s": 0.4, "count": 2}, 1, "regressed"),
        ({"info": {"origin": "measured"}}, 2, "only one is simulated"),
        ({"info": {"conditions": {"link": "wifi"}}}, 2, "link or measuring point differ"),
    ],
)
@pytest.mark.slow
def test_compare_fails_only_on_a_real_regression(tmp_path, after, status, words):
    old, new = save(tmp_path / "a.h5", make_run()), save(tmp_path / "b.h5", make_run(**after))
    found, out, _ = cli("compare", old, new, "--max-increase", "5%")
    assert (found, words in out) == (status, True)


@pytest.mark.slow
def test_the_api_sweeps(tmp_path):
    ids = cipherwatt.sweep(
        plan_file(tmp_path, QUICK.replace("count = 4", "count = 1")), tmp_path / "s.h5"
    )
    with cipherwatt.open_session(tmp_path / "s.h5") as session:
        assert [session.run(run_id).info.setup.clock_mhz for run_id in ids] == [80, 240, 80, 240]
