"""The LaTeX table, for a two-column paper."""

import subprocess

import pytest

from cipherwatt.analysis.results import analyse
from cipherwatt.exporting.paper_table import paper_table
from cipherwatt.model.errors import InputError
from support.benches import cli
from support.product_runs import product_runs
from support.sessions import save
from support.synthetic import make_run

MODEL = {"provenance": {"model_error": 0.1, "model_checked": True}}


def run(time_s=0.2, count=2, info=MODEL, **settings):
    settings |= {"workload": "https"}
    return make_run(time_s, count=count, jitter=0, noise_a=0, rate_hz=100, info=info, **settings)


def grid():
    times_s = {"secp256r1": 0.2, "rsa2048": 2.0}
    return [
        run(time_s * 160 / mhz, key=key, clock_mhz=mhz, bits=128)
        for key, time_s in times_s.items()
        for mhz in (160, 80)
    ]


def unlike(count):
    usual = {f"long_option_{n}": "usual value" for n in range(12)}
    changes = (dict.fromkeys(list(usual)[n % 12 :][:3], f"v{n}") for n in range(count))
    return [run(count=1, **usual | change) for change in changes]


def table(runs, *across):
    return paper_table(list(map(analyse, runs)), across)


def test_each_column_has_one_unit_and_the_table_a_count_and_a_label():
    text = table(grid())
    assert r"Key & Clock & Security & n & Time & Energy & Uncertainty \\" in text
    assert r" & (MHz) & (bit) &  & (ms) & (mJ) & (mJ) \\" in text
    assert r"P-256 & 160 & 128 & 2 & 200 & 70.0 & 64--77 \\" in text
    assert r"RSA-2048 & 80 & 128 & 2 & 4000 & 1400 & 1300--1500 \\" in text
    assert r"(simulated)}\label{tab:runs-key-clock-mhz}" in text and r"\begin{table}" in text


def test_the_command_lays_one_setting_against_another(tmp_path):
    words = "export", save(tmp_path / "s.h5", *grid()), "--across", "key", "clock_mhz", "--out"
    assert cli(*words, tmp_path / "t.tex", "--kind", "summary")[0] == 0
    text = (tmp_path / "t.tex").read_text("utf-8")
    assert r"\multicolumn{2}{c}{Energy (mJ)} & \multicolumn{2}{c}{Time (ms)}" in text
    assert r"Key & 80 MHz & 160 MHz & 80 MHz & 160 MHz \\" in text
    assert r"P-256 & 140 & 70.0 & 400 & 200 \\" in text
    assert "Transactions per run: 2." in text and "SIMULATED: expect" in text
    assert cli(*words, tmp_path / "t.csv")[0] == 2 and not (tmp_path / "t.csv").exists()


def test_no_run_takes_the_cell_of_another():
    same = {"key": "secp256r1", "clock_mhz": 80}
    runs = [*grid(), run(0.6, **same), run(0.8, info={"origin": "measured"}, **same)]
    text = table(runs, "key", "clock_mhz")
    assert "P-256 & SIMULATED & 140 & 70.0 &" in text and "P-256 & SIMULATED & 210 & -- &" in text
    assert "P-256 & measured & 280 & -- &" in text and "(partly simulated)" in text
    runs = [run(**same, size=1), run(0.4, **same, size=2), run(key="rsa2048", clock_mhz=160)]
    assert "P-256 & size 2 & 140 & -- &" in table(runs, "key", "clock_mhz")


@pytest.mark.parametrize(
    ("across", "code"),
    [("key clock", "unknown-setting"), ("key key", "same-setting"), ("key size", "too-wide")],
)
def test_a_layout_that_cannot_work_is_refused(across, code):
    with pytest.raises(InputError) as refusal:
        table([run(count=1, key=f"k{size}", size=size) for size in range(9)], *across.split())
    assert refusal.value.code == code


def test_a_crossed_table_that_is_wider_than_the_page_is_split_or_refused():
    def wide(count):
        modes = [f"a rather long name {n}" for n in range(count)]
        runs = [run(count=1, key=key, mode=mode) for key in "ab" for mode in modes]
        return table(runs, "key", "mode")

    energy, time, _ = wide(4).split(r"\end{table*}")
    assert "{Energy per transaction by" in energy and r"a & 70.0 & 70.0 & 70.0 & 70.0 \\" in energy
    assert r"\label{tab:key-against-mode-time}" in time and "a & 200 & 200 & 200 & 200" in time
    with pytest.raises(InputError, match="wider than a page"):
        wide(8)


def test_a_product_has_a_line_for_each_run_and_only_its_setups_are_crossed():
    text = table(product_runs())
    assert r"D $\cdot$ Send without delay & " in text and "p{" not in text
    assert r"A $\cdot$ update, for B & " in text
    crossed = table(product_runs(), "clock_mhz", "qos")
    assert crossed.partition(r"\midrule")[2].count(r"\\") == 2 and "Other settings" not in crossed


def test_a_note_for_some_runs_marks_them():
    noted = {"provenance": MODEL["provenance"] | {"sdk_note": "This setup needs more."}}
    runs = [*grid()[1:], run(key="secp256r1", clock_mhz=160, bits=128, info=noted)]
    text = table(runs)
    assert r"P-256 & 160 & 128 & 2 & 200 & 70.0 & 64--77 & 1 \\" in text
    assert text.count(r"& 1 \\") == 1 and "Note 1: This setup needs more." in text
    assert r"P-256 & 140 & 70.0 (note 1) & 400" in table(runs, "key", "clock_mhz")


@pytest.mark.tools
def test_the_tables_fit_a_two_column_page_without_shrinking(tmp_path):
    tables = table(grid()), table(grid(), "key", "clock_mhz"), table(unlike(60))
    assert [r"\begin{table*}" in text for text in tables] == [False, False, True]
    signs = "10 Ω \N{OHM SIGN} 5 μA ≥ ≤ ≈ ≠ → ∞ √ ΔT αβπστ m² 10⁻⁶ V₁ 25 °C ½ ™ ✓ “a” — …"
    tables += (table(product_runs()), table([run(info=MODEL | {"name": signs})]))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[conference]{IEEEtran}\usepackage{array,booktabs,graphicx}"
        r"\renewcommand{\resizebox}[3]{#3}\begin{document}Table \ref{tab:key-against-clock-mhz}"
        + "\n".join(("", *tables, r"\end{document}")),
        "utf-8",
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "Overfull" not in log and "Float too large" not in log
    assert r"\newlabel{tab:key-against-clock-mhz}{{II}" in (tmp_path / "paper.aux").read_text()
