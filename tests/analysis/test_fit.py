"""Flash and RAM of builds, against their boards."""

import itertools
import json
from dataclasses import replace

import pytest

from cipherwatt.analysis.advice import advise
from cipherwatt.analysis.fit import fit_section, footprint
from cipherwatt.analysis.footprint import footprint_of, footprint_table, verdict
from cipherwatt.analysis.results import analyse
from cipherwatt.exporting.selection import Selection, copy_runs
from cipherwatt.model.errors import OUT_OF_MEMORY
from cipherwatt.model.setup import Security
from cipherwatt.storage.writer import SessionWriter
from cipherwatt_plugins.virtual.model import Model
from support.benches import catalog, cli, cli_json
from support.built_runs import BOARDS, CONFIGURATION, KIB, WHOLE_IMAGE, build_facts, built_run
from support.synthetic import make_run


def saved(tmp_path, *runs):
    with SessionWriter.create(tmp_path / "s.h5") as writer:
        copy_runs(Selection(list(runs)), writer)
    return tmp_path / "s.h5"


def nine_runs():
    setups = (
        ({"suite": "PSK-AES128-GCM-SHA256"}, 12, 40),
        ({"key": "secp256r1"}, 20, 100),
        ({"suite": "ECDHE-RSA-AES128-GCM-SHA256", "key": "rsa2048"}, 24, 300),
    )
    return [
        built_run(board, heap_kib, {"flash_bytes": flash_kib * KIB}, run_id, **settings)
        for run_id, (board, (settings, heap_kib, flash_kib)) in enumerate(
            itertools.product(BOARDS, setups), 1
        )
    ]


def test_the_table_adds_up_from_the_largest_module_to_the_board():
    own = footprint_of(build_facts(certificate_bundle_flash_bytes=17_924), 12_288, 1024)
    assert footprint_table(own).texts()[1:] == [
        ["  TLS", "20,000", "0"],
        ["  AES", "3,000", "8"],
        ["Library subtotal", "23,000", "8"],
        ["CipherWatt firmware", "17,000", "2,040"],
        ["C library", "900", "0"],
        ["Padding and headers", "60", "0"],
        ["Certificate bundle", "17,924", "–"],
        ["Heap peak", "–", "12,288"],
        ["Stack peak", "–", "1,024"],
        ["Total", "58,884", "15,360"],
        ["The board has", "524,288", "98,304"],
    ]
    assert verdict(own) == "Fits the board: flash 57.5 KiB of 512 KiB, RAM 15 KiB of 96 KiB."


@pytest.mark.parametrize(("flash_bytes", "fits"), [(512 * KIB, None), (512 * KIB + 1, False)])
def test_before_a_run_only_flash_can_decide(flash_bytes, fits):
    own = footprint_of(build_facts(flash_bytes=flash_bytes))
    assert own.fits is fits
    assert verdict(own).endswith("RAM 2 KiB of 96 KiB before heap and stack.")


def test_a_run_that_ran_out_of_memory_does_not_fit_even_if_its_figures_would():
    own = footprint(analyse(built_run("virtual-nucleo-f103", heap_kib=17)))
    assert (own.ram_bytes, own.lacks) == (20 * KIB, ["RAM"])
    assert "but the heap ran out" in verdict(own)


def test_a_run_that_failed_otherwise_has_no_verdict():
    run = built_run()
    events = tuple(replace(own, error="No answer.") for own in run.transactions)
    assert footprint(analyse(replace(run, transactions=events))).fits is None


@pytest.mark.parametrize(
    "text", ["", "{", "[1]", '{"a": 1}', '{"a": [1]}', '{"a": ["1", 2]}', '{"a": [NaN, -1]}', 7]
)
def test_damaged_modules_leave_the_totals(text):
    rows = footprint_table(footprint_of(build_facts(build_modules=text))).texts()
    assert rows[1:3] == [["Image", "40,960", "2,048"], ["Total", "40,960", "2,048"]]


def test_several_boards_give_one_row_for_each_setup():
    section = fit_section([*map(analyse, nine_runs())])
    titles, *rows = section.table.texts()
    assert titles == ["Setup", "Flash", "RAM", "Energy", "F103", "F091", "F401RE"]
    assert [row[1:] for row in rows] == [
        ["40 KiB", "15 KiB", "70.0 mJ", "yes", "yes", "yes"],
        ["100 KiB", "23 KiB", "70.0 mJ", "RAM", "yes", "yes"],
        ["300 KiB", "27 KiB", "70.0 mJ", "both", "flash", "yes"],
    ]
    outcomes = ["Fits all 3 boards", "Fits F091 and F401RE", "Fits F401RE"]
    assert section.findings == [f"{a}: {row[0]}." for a, row in zip(outcomes, rows, strict=True)]
    assert "digest" not in str(rows)
    assert "from the F401RE" in section.table.notes[0]


def test_figures_of_different_boards_name_their_board():
    runs = built_run(), built_run("virtual-nucleo-f103", run_id=2, suite="PSK-AES128-CCM8")
    titles, *rows = fit_section([*map(analyse, runs)]).table.texts()
    assert titles[4:] == ["On", "F103", "F401RE"]
    assert sorted(row[4:] for row in rows) == [["F103", "yes", "–"], ["F401RE", "–", "yes"]]


def test_the_image_with_everything_in_it_gives_no_size_anywhere(tmp_path):
    path = saved(tmp_path, make_run(info={"provenance": WHOLE_IMAGE}))
    (run,) = cli_json("show", path)["runs"]
    assert [run[name] for name in ("flash_bytes", "library_flash_bytes", "fit")] == [None] * 3
    assert "sdk=minimal" not in cli("show", path)[1]
    out = cli("show", path, "--metric", "flash_bytes", "--metric", "library_flash_bytes")[1]
    assert out.count("sdk=minimal") == 1 and "331 kB" not in out
    assert "sdk=minimal" in cli("compare", path, path, "--metric", "flash_bytes")[2]
    for kind in ("summary", "results"):
        assert cli("export", path, "--kind", kind, "--out", tmp_path / f"{kind}.csv")[0] == 0
        assert "330784" not in (tmp_path / f"{kind}.csv").read_text("utf-8")
    assert cli("show", path, "--configuration")[0] == 2


def test_show_opens_with_the_answer_and_prints_the_configuration(tmp_path):
    path = saved(tmp_path, built_run(facts={"certificate_bundle_flash_bytes": KIB}))
    assert cli("show", path)[1].splitlines()[:2] == [
        "Does it fit?",
        "Fits virtual-nucleo-f401re: flash 41 KiB of 512 KiB, RAM 15 KiB of 96 KiB.",
    ]
    (run,) = cli_json("show", path)["runs"]
    assert run["flash_bytes"]["median"] == run["fit"]["flash_bytes"] == 41 * KIB
    assert run["static_ram_bytes"]["median"] == 2 * KIB
    assert run["fit"]["modules"][0] == {"name": "TLS", "flash_bytes": 20_000, "static_ram_bytes": 0}
    assert cli("show", path, "--configuration")[1] == CONFIGURATION


def test_show_fits_100_columns_and_keeps_the_runs_that_do_not_fit_in_json(tmp_path):
    path = saved(tmp_path, *nine_runs())
    answer = cli("show", path)[1].partition("\nRun ")[0]
    assert max(map(len, answer.splitlines())) <= 100
    lacks = [run["fit"]["lacks"] for run in cli_json("show", path)["runs"]]
    assert sorted(filter(None, lacks)) == [["flash"], ["flash", "ram"], ["ram"]]


def test_compare_catches_a_configuration_that_has_grown(tmp_path):
    (tmp_path / "new").mkdir()
    grown = built_run(facts={"flash_bytes": 50 * KIB, "build_digest": "other"})
    paths = saved(tmp_path, built_run()), saved(tmp_path / "new", grown)
    status, out, _ = cli("compare", *paths, "--metric", "flash_bytes", "--max-increase", "5%")
    assert status == 1 and "+25.00 %" in out


@pytest.mark.slow
def test_the_report_has_the_answer_first_and_the_configuration_once_as_text(tmp_path):
    modules = json.dumps({"<i>x</i>.c": [5, 0]})
    runs = [
        built_run(board, 12, {"build_modules": modules}, n) for n, board in enumerate(BOARDS, 1)
    ]
    report = cli_json("report", saved(tmp_path, *runs), "--out", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert report["findings"][0].startswith("Fits all 3 boards")
    assert page.index("<h2>Does it fit?") == page.index("<h2>")
    assert page.count("MBEDTLS_AES_C") == 1 and "&lt;i&gt;x" in page
    assert "<script>" not in page and "<i>x" not in page and "build_modules" not in page


@pytest.mark.parametrize(
    ("board", "flash_kib"),
    {
        "frdm-kl25z": 128, "nucleo-f103": 128, "nucleo-f091": 256, "lpc1768": 512,
        "nucleo-l152re": 512, "nucleo-f401re": 512, "esp32c3": 1024,
    }.items(),
)  # fmt: skip
def test_each_virtual_board_has_its_chips_flash(board, flash_kib):
    assert Model.of(catalog().profile(f"virtual-{board}")).flash_bytes == flash_kib * KIB


def test_compare_takes_sizes_as_exact_also_from_a_run_that_lacked_ram(tmp_path):
    (tmp_path / "new").mkdir()
    grown = {"flash_bytes": 40 * KIB + 8, "build_digest": "other"}
    old, new = (built_run("virtual-nucleo-f103", 20, facts) for facts in ((), grown))
    paths = saved(tmp_path, old), saved(tmp_path / "new", new)
    status, out, _ = cli("compare", *paths, "--metric", "flash_bytes", "--max-increase", "0%")
    assert status == 1
    assert "40,960 to 40,968 bytes" in out and "configuration digest-1 to other" in out


def test_the_users_heap_limit_is_not_a_lack_of_the_board():
    run = built_run(heap_limit_bytes=5000)
    events = tuple(replace(own, error="Over the limit.") for own in run.transactions)
    info = replace(run.info, status="failed", error_code=OUT_OF_MEMORY)
    assert footprint(analyse(replace(run, info=info, transactions=events))).lacks == []


def test_a_setting_that_only_one_board_has_does_not_split_a_setup():
    plain, other = built_run(), built_run("virtual-nucleo-f091", run_id=2)
    setup = replace(other.info.setup, options={**other.info.setup.options, "link": "wire"})
    other = replace(other, info=replace(other.info, setup=setup))
    assert len(fit_section([analyse(plain), analyse(other)]).table.rows) == 1


def test_the_advice_numbers_like_runs_as_the_tables_do():
    info = {"setup": built_run().info.setup, "security": Security(128)}
    results = [analyse(make_run(time_s=s, jitter=0, info=info)) for s in (0.2, 0.1)]
    (recommendation,) = advise(results, 128).recommendations
    assert "#2" in recommendation.headline and "#1" not in recommendation.headline
