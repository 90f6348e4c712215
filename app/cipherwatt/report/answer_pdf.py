"""The answer as one A4 page of PDF."""

import io
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import matplotlib
from reportlab import platypus
from reportlab.graphics.shapes import Drawing, Rect
from reportlab.lib.colors import HexColor
from reportlab.lib.enums import TA_LEFT, TA_RIGHT
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

from cipherwatt.analysis.product.summary import Summary
from cipherwatt.analysis.table import Table

_COLOURS = {
    "text": "#1a202a", "muted": "#566170", "good": "#00664a", "warning": "#8a5a00",
    "danger": "#b42318",
}  # fmt: skip
_BAR, _RULE = HexColor("#0072b2"), HexColor("#cbd1d9")
_FONTS = {False: "DejaVuSans", True: "DejaVuSans-Bold"}
_POINTS, _MARGIN, _PADDING = 9.0, 42, 6
_WIDTH = A4[0] - 2 * (_MARGIN + _PADDING)


@cache
def _font(bold: bool) -> str:
    """PDF's own fonts lack signs such as the minus, so the charts' font is embedded."""
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", f"{_FONTS[bold]}.ttf")
    pdfmetrics.registerFont(TTFont(_FONTS[bold], path))
    return _FONTS[bold]


def _text(
    text: str, points: float = _POINTS, tone: str = "text", bold: bool = False, **more: Any
) -> Any:
    style = ParagraphStyle(
        "", fontName=_font(bold), fontSize=points, leading=1.35 * points,
        textColor=HexColor(_COLOURS[tone]), **{"spaceAfter": 4, **more},
    )  # fmt: skip
    return platypus.Paragraph(escape(text), style)


def _heading(title: str) -> Any:
    return _text(title, 11, bold=True, spaceBefore=10)


def _room(texts: Iterable[str]) -> float:
    widths = (float(pdfmetrics.stringWidth(text, _font(False), _POINTS)) for text in texts)
    return max(widths, default=0.0) + 2 * _PADDING + 1


def _table(table: Table[Any]) -> Iterator[Any]:
    sides = [TA_LEFT if column.align == "left" else TA_RIGHT for column in table.columns]
    titles = zip(table.columns, sides, strict=True)
    rows = [[_text(column.title, tone="muted", alignment=side) for column, side in titles]]
    for row in table.rows:
        cells = zip((column.cell(row) for column in table.columns), sides, strict=True)
        rows.append(
            [_text(c.text, tone=c.tone, bold=c.tone != "text", alignment=s) for c, s in cells]
        )
    columns = list(zip(*table.texts(), strict=True))
    # Each column holds its longest word, and the rest of the page goes to those that would wrap.
    least = [_room(word for text in texts for word in text.split()) for texts in columns]
    more = [_room(texts) - width + _PADDING for texts, width in zip(columns, least, strict=True)]
    spare = (_WIDTH - sum(least)) / sum(more)
    widths = [width + spare * wish for width, wish in zip(least, more, strict=True)]
    style = [("LINEBELOW", (0, 0), (-1, -1), 0.4, _RULE), ("VALIGN", (0, 0), (-1, -1), "TOP")]
    yield platypus.Table(rows, widths, style=style, spaceBefore=4, spaceAfter=8)
    yield from (_text(note, tone="muted") for note in table.notes)


def _bars(parts: list[tuple[str, float]]) -> Any:
    room, rows = 0.55 * _WIDTH, []
    for title, share in parts:
        bar = Rect(0, 0, room * share / parts[0][1], _POINTS, fillColor=_BAR, strokeColor=None)
        share_text = _text(f"{100 * share:.0f} %", alignment=TA_RIGHT)
        rows.append([_text(title), share_text, Drawing(room, _POINTS, bar)])
    style = [("VALIGN", (0, 0), (-1, -1), "MIDDLE"), ("TOPPADDING", (0, 0), (-1, -1), 0)]
    return platypus.Table(rows, [0.32 * _WIDTH, 0.1 * _WIDTH, 0.58 * _WIDTH], style=style)


def font_warning(title: str, summary: Summary) -> str:
    """Say that the PDF's font lacks some of the page's characters; nothing if it has them all."""
    known = pdfmetrics.getFont(_font(False)).face.charToGlyph
    if all(ord(sign) in known for sign in "".join(" ".join((title, *summary.texts())).split())):
        return ""
    return "The PDF shows some characters as boxes. To see them, save the page as .html."


def _story(title: str, summary: Summary) -> Iterator[Any]:
    yield _text(title, 17, bold=True, spaceAfter=8)
    if warning := font_warning(title, summary):
        yield _text(warning, tone="warning")
    yield _text(summary.headline, 12.5, summary.tone, bold=True)
    if summary.is_simulated:
        yield _text(f"SIMULATED. {summary.SIMULATED}", tone="warning", bold=True)
    yield from _table(summary.targets)
    yield from map(_text, summary.remedies)
    yield from (_heading("Best setup"), _text(summary.setup))
    yield from (_heading("Where the charge goes"), _bars(summary.parts))
    if summary.changes.rows:
        yield from (_heading("What to change"), *_table(summary.changes))
    for heading, text in summary.closing:
        yield from (_heading(heading), _text(text))
    yield _text(summary.basis, 7.5, "muted", spaceBefore=8)


def answer_pdf(title: str, summary: Summary) -> bytes:
    """Return the file's content. Long names shrink the page's text, and never add a page."""
    data = io.BytesIO()
    margins = {f"{side}Margin": _MARGIN for side in ("left", "right", "top", "bottom")}
    document = platypus.SimpleDocTemplate(
        data, pagesize=A4, title=title, author="CipherWatt", **margins
    )
    document.build([platypus.KeepInFrame(0, 0, list(_story(title, summary)), mode="shrink")])
    return data.getvalue()
