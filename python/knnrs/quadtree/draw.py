"""Draws the splits chosen for a pair of pictures."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from knnrs.images.decode import SHARED_PIXELS, ImageSource, Picture, read_picture
from knnrs.quadtree.means import lab_integral
from knnrs.quadtree.settings import QuadtreeSettings
from knnrs.quadtree.signature import signature_of
from knnrs.quadtree.similarity import descend
from knnrs.vectors.arguments import whole_number

_PANEL = (640, 640)
_GAP = 12
_LEVEL_COLORS = ["#ff3b30", "#ffd60a", "#32e6ff", "#ffffff", "#c8c8c8", "#909090"]


def draw_quadtree_splits(
    query: ImageSource, registered: ImageSource, *, levels: int = 3, adaptive: bool = True, **settings: Any
) -> Image.Image:
    """The query with the splits chosen for this pair, beside the registered picture with its even splits.

    The first `levels` levels are drawn: red, then yellow, cyan and white. The other arguments are those
    of `quadtree_similarity`. The result shows itself in a notebook, and has `save`.
    """
    chosen = QuadtreeSettings(**settings)
    shown = whole_number(levels, "levels")
    pictures = [read_picture(image, max_pixels=SHARED_PIXELS) for image in (query, registered)]
    integrals = [lab_integral(picture, chosen) for picture in pictures]
    signatures = signature_of(integrals[1], chosen)[None]
    panels = []
    for picture, integral, adapt in zip(pictures, integrals, (adaptive, False), strict=True):
        tree = list(descend(integral, signatures, chosen, adaptive=adapt))[:shown]
        regions = [level.candidates.quarters(level.chosen[0]).T / (integral.shape[2] - 1) for level in tree]
        panels.append(_panel(picture, regions))
    left, right = panels
    figure = Image.new("RGB", (left.width + _GAP + right.width, max(left.height, right.height)), "white")
    figure.paste(left)
    figure.paste(right, (left.width + _GAP, 0))
    return figure


def _panel(picture: Picture, levels: list[np.ndarray]) -> Image.Image:
    """`levels` holds each level's regions (m, 4) as shares of the picture's sides."""
    full = np.array([picture.width, picture.height])
    width, height = np.maximum(np.rint(full * (_PANEL / full).min()), 1).astype(int).tolist()
    panel = Image.fromarray(picture.pixels).resize((width, height))
    pen = ImageDraw.Draw(panel)
    for level, regions in reversed(list(enumerate(levels))):
        corners = (regions * [width, height, width, height]).reshape(-1, 4, 4)
        for (left, top, x, y), _, _, (_, _, right, bottom) in corners.tolist():
            for line in [(left, y, right, y), (x, top, x, bottom)]:
                pen.line(line, _LEVEL_COLORS[level], max(3 - level, 1))
    return panel
