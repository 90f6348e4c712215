"""Renders a table as a LaTeX float that fits a two-column page."""

import itertools
import math
from collections.abc import Iterator, Sequence

from cipherwatt.analysis.table import RowT, Table

_GREEK = (
    "alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda",
    "nu", "xi", "pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega", "Gamma",
    "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega",
)  # fmt: skip
_MATHS = {
    **dict(zip("αβγδεζηθικλνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK, strict=True)),
    "\N{OHM SIGN}": "Omega", "\N{INCREMENT}": "Delta", "∑": "Sigma", "±": "pm", "∓": "mp",
    "×": "times", "÷": "div", "·": "cdot", "⋅": "cdot", "≥": "geq", "≤": "leq", "≠": "neq",
    "≈": "approx", "∼": "sim", "≡": "equiv", "≪": "ll", "≫": "gg", "∝": "propto", "∞": "infty",
    "√": "surd", "✓": "surd", "∂": "partial", "∥": "parallel", "⊕": "oplus", "→": "rightarrow",
    "←": "leftarrow", "↔": "leftrightarrow", "⇒": "Rightarrow",
}  # fmt: skip
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # After a row's end they would be its options.
    | {
        "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
        "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "µ": r"\textmu{}",
        "\N{GREEK SMALL LETTER MU}": r"\textmu{}", "−": "$-$", "–": "--", "′": "$'$", "″": "$''$",
    }
    | {sign: f"$\\{name}$" for sign, name in _MATHS.items()}
    | {sign: f"$^{{{text}}}$" for sign, text in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)}
    | {sign: f"$_{digit}$" for digit, sign in enumerate("₀₁₂₃₄₅₆₇₈₉")}
)  # fmt: skip
# The page is that of IEEEtran, whose tables are set in 8 pt Times.
_COLUMN_PT, _PAGE_PT = 252, 516
_CAPITAL_PT, _OTHER_PT, _GAP_PT = 5.4, 3.7, 8
_MOST_LINES = 50
"""A float cannot break across pages, so a longer table continues in another."""
_NARROWEST_PT = 150
"""Of a column that wraps. It holds the name of a cipher suite, which cannot break."""


def is_too_wide(table: Table[RowT]) -> bool:
    """Whether a table is wider than the page, even if its widest column wraps."""
    *others, widest = sorted(_widths(table))
    return sum(others) + min(widest, _NARROWEST_PT + _GAP_PT) > _PAGE_PT


def as_latex(
    table: Table[RowT], caption: str, label: str, spans: Sequence[tuple[str, int]] = ()
) -> str:
    """Render a table in one column if it fits, or else across the page.

    `spans` are headings above the last columns, each with the number of columns that it covers.
    """
    widths, body = _widths(table), table.texts()[1:]
    kind = "table" if sum(widths) <= _COLUMN_PT else "table*"
    aligns, heights = [column.align[0] for column in table.columns], [1] * len(body)
    widest = widths.index(max(widths))
    room_pt = max(_PAGE_PT - sum(widths) + widths[widest] - _GAP_PT, _NARROWEST_PT)
    if room_pt < widths[widest] - _GAP_PT:
        aligns[widest] = rf">{{\raggedright\arraybackslash}}p{{{room_pt:.0f}pt}}"
        heights = [math.ceil(_width(row[widest]) / room_pt + 0.2) for row in body]
    lines = [r"% Needs \usepackage{array,booktabs,graphicx}."]
    for number, rows in enumerate(_parts(body, heights)):
        title = _escaped(f"{caption}, continued" if number else caption)
        lines += [
            rf"\begin{{{kind}}}\centering\footnotesize\setlength{{\tabcolsep}}{{{_GAP_PT // 2}pt}}",
            rf"\caption{{{title}}}" + ("" if number else rf"\label{{{label}}}"),
            # The widths are estimates, and another class may have a wider font.
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join(aligns)}}}",
            r"\toprule", *_head(table, spans), r"\midrule", *map(_line, rows), r"\bottomrule",
            r"\end{tabular}}",
            rf"\par\smallskip\parbox{{\linewidth}}{{{_escaped(' '.join(table.notes))}}}",
            rf"\end{{{kind}}}",
        ]  # fmt: skip
    return "\n".join(lines) + "\n"


def _head(table: Table[RowT], spans: Sequence[tuple[str, int]]) -> Iterator[str]:
    if spans:
        plain = len(table.columns) - sum(count for _, count in spans)
        cells = (rf"\multicolumn{{{count}}}{{c}}{{{_escaped(text)}}}" for text, count in spans)
        yield " & ".join([""] * plain + list(cells)) + r" \\"
        ends = itertools.accumulate((count for _, count in spans), initial=plain)
        yield "".join(rf"\cmidrule(lr){{{a + 1}-{b}}}" for a, b in itertools.pairwise(ends))
    yield _line([column.title for column in table.columns])
    if any(column.unit for column in table.columns):
        yield _line([f"({column.unit})" if column.unit else "" for column in table.columns])


def _parts(rows: Sequence[list[str]], heights: Sequence[int]) -> list[list[list[str]]]:
    parts: list[list[list[str]]] = [[]]
    used = 0
    for row, height in zip(rows, heights, strict=True):
        if used and used + height > _MOST_LINES:
            parts.append([])
            used = 0
        parts[-1].append(row)
        used += height
    return parts


def _line(texts: Sequence[str]) -> str:
    return " & ".join(map(_escaped, texts)) + r" \\"


def _escaped(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)


def _widths(table: Table[RowT]) -> list[float]:
    units = [f"({column.unit})" for column in table.columns]
    return [max(map(_width, texts)) + _GAP_PT for texts in zip(units, *table.texts(), strict=True)]


def _width(text: str) -> float:
    return sum(_CAPITAL_PT if letter.isupper() else _OTHER_PT for letter in text)
