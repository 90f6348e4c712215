"""Draws a trace: each bin from its lowest value to its highest, held until the next."""

import math

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF
from PySide6.QtGui import QImage

from cipherwatt.gui.plot.ink import Ink, hairline
from cipherwatt.gui.plot.lane import Lane
from cipherwatt.model.samples import Envelope

_Places = NDArray[np.float64]
_STROKE_COST = 5
"""A pixel of a stroke takes as long as so many pixels of an image."""


def paint_curve(ink: Ink, lane: Lane, found: Envelope, name: str, opacity: float = 1.0) -> None:
    """Draw what `Lane.envelope` returned, with strokes or as an image, whichever is quicker."""
    from pyqtgraph.functions import arrayToQPath  # Slow to load, and an empty window needs none.

    if not len(found.low):
        return
    x, bottoms, tops = lane.xs(found.time_s), lane.ys(found.low), lane.ys(found.high)
    stroked = np.fmax(bottoms - tops, 0).sum() + np.fmax(np.abs(tops[1:] - tops[:-1]), 0).sum()
    if stroked * _STROKE_COST > lane.width * (np.fmax.reduce(bottoms) - np.fmin.reduce(tops)):
        _paint_image(ink, x, tops, bottoms, _premultiplied(name, opacity))
        return
    if len(x) > lane.width / 4 and (x[1:] - x[:-1]).max() < 4:
        xs, ys = x[:-1].repeat(2), np.column_stack([bottoms, tops])
        ys[1::2] = ys[1::2, ::-1]  # Each stroke starts where the last one ended.
    else:
        xs = np.column_stack([x[:-1], x[:-1], x[1:]]).ravel()
        ys = np.column_stack([bottoms, tops, tops])
    ink.painter.setPen(hairline(name, opacity=opacity))
    ink.painter.drawPath(arrayToQPath(xs, ys.ravel(), "finite"))


def _premultiplied(name: str, opacity: float) -> int:
    return int.from_bytes(
        bytes(round(each * opacity) for each in b"\xff" + bytes.fromhex(name[1:]))
    )


def _paint_image(ink: Ink, x: _Places, tops: _Places, bottoms: _Places, rgba: int) -> None:
    x = x * ink.ratio
    edges = np.arange(math.floor(x[0]), math.floor(x[-1]) + 2)
    after = x[:-1].searchsorted(edges)
    # A column takes the bins that start in it, or else the one that is held through it.
    firsts = np.maximum(after[:-1] - (after[:-1] == after[1:]), 0)
    tops = np.fmin.reduceat(tops, firsts) * ink.ratio
    bottoms = np.fmax.reduceat(bottoms, firsts) * ink.ratio
    lost = np.isnan(tops)
    # Each column reaches to the next, so that a step has no break.
    tops[:-1], bottoms[:-1] = np.fmin(tops[:-1], bottoms[1:]), np.fmax(bottoms[:-1], tops[1:])
    first, last = int(np.fmin.reduce(tops)), int(np.fmax.reduce(bottoms))
    tops[lost], bottoms[lost] = last + 1, first - 1
    rows = np.arange(first, last + 1, dtype=np.int16)[:, None]
    inside = rows >= tops.astype(np.int16)
    inside &= rows <= bottoms.astype(np.int16)
    pixels = inside.astype(np.uint32)
    pixels *= np.uint32(rgba)
    image = QImage(pixels.data, len(firsts), len(rows), QImage.Format.Format_ARGB32_Premultiplied)
    image.setDevicePixelRatio(ink.ratio)
    ink.painter.drawImage(QPointF(edges[0] / ink.ratio, first / ink.ratio), image)
