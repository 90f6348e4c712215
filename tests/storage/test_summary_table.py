"""The summary table, in each of its forms."""

import pandas as pd
import pytest
from markdown_it import MarkdownIt

import cipherwatt
from cipherwatt.analysis.labels import coupled_settings
from support.benches import cli_json
from support.sessions import save
from support.synthetic import make_run

HOSTILE = "=1+1 | <b>x</b> *y* [z](u) `c` \\input{f} 5% $a_b^c$ & #~\n\\\\"


def exported(tmp_path, name, *flags, label=""):
    runs = [
        make_run(16 / mhz, bits=128, clock_mhz=mhz, window_size=size, info={"name": label})
        for mhz in (80, 160)
        for size in (2, 4)
    ]
    cli_json("export", save(tmp_path / "s.h5", *runs), "--out", tmp_path / name, *flags)
    return tmp_path / name


def test_csv_and_the_api_give_a_row_for_each_setup_with_every_swept_setting(tmp_path):
    table = pd.read_csv(exported(tmp_path, "t.csv", "--kind", "summary"))
    assert table[["clock_mhz", "window_size"]].values.tolist() == [
        [80, 2],
        [80, 4],
        [160, 2],
        [160, 4],
    ]
    assert table.energy_j.tolist() == pytest.approx([0.07, 0.07, 0.035, 0.035], rel=0.01)
    assert (table.low_energy_j < table.high_energy_j).all() and set(table.origin) == {"simulated"}
    with cipherwatt.open_session(tmp_path / "s.h5") as session:
        ours = pd.DataFrame(cipherwatt.summary(session))
    assert list(ours) == list(table) and ours.time_s.tolist() == pytest.approx(table.time_s)


def test_the_table_of_transactions_keeps_the_swept_settings(tmp_path):
    table = pd.read_csv(exported(tmp_path, "t.csv", "--kind", "results"))
    assert table.groupby(["clock_mhz", "window_size"]).size().tolist() == [12] * 4


def test_text_stays_text_in_markdown(tmp_path):
    text = exported(tmp_path, "t.md", label=HOSTILE).read_text("utf-8")
    cells = [token for token in MarkdownIt().enable("table").parse(text) if token.type == "inline"]
    assert {child.type for cell in cells for child in cell.children} == {"text"}
    shown = [cell.children[0].content for cell in cells]
    assert " ".join(HOSTILE.split()) + " #1" in shown and "SIMULATED" in shown[-1]


def test_text_stays_text_in_latex_and_in_a_spreadsheet(tmp_path):
    text = exported(tmp_path, "t.tex", label=HOSTILE).read_text("utf-8")
    assert (
        r"=1+1 \textbar{} \textless{}b\textgreater{}x\textless{}/b\textgreater{} {*}y{*} "
        r"{[}z{]}(u) "
        r"`c` \textbackslash{}input\{f\} 5\% \$a\_b\textasciicircum{}c\$ \& \#\textasciitilde{} "
        r"\textbackslash{}\textbackslash{} \#1 (80 MHz $\cdot$ window size 2) & "
    ) in text
    assert "& 128 & 12 & 200 &" in text
    assert "SIMULATED" in text
    cli_json("export", tmp_path / "s.h5", "--kind", "summary", "--out", tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv").label[0].startswith("'=1+1")


def test_the_caption_names_a_setting_that_goes_with_one_key(tmp_path):
    runs = [
        make_run(0.1, bits=128, clock_mhz=mhz, key=key, bignum_accelerator=key != "rsa3072")
        for mhz in (80, 160)
        for key in ("rsa1024", "rsa2048", "rsa3072")
    ]
    cli_json("export", save(tmp_path / "s.h5", *runs), "--out", tmp_path / "t.tex")
    assert "With RSA-3072: bignum accelerator off." in (tmp_path / "t.tex").read_text("utf-8")
    assert coupled_settings(runs[:2]) == []


def test_text_stays_text_in_the_markdown_caption(tmp_path):
    runs = [make_run(count=1, key=key, topic=HOSTILE if key == "c" else "plain") for key in "abc"]
    cli_json("export", save(tmp_path / "s.h5", *runs), "--out", tmp_path / "t.md")
    tokens = MarkdownIt().enable("table").parse((tmp_path / "t.md").read_text("utf-8"))
    [caption] = tokens[-2].children
    assert " ".join(HOSTILE.split()) in caption.content
