"""What a picture shows outside the region that it shares with another.

A crop lies inside its original just as a photo lies inside a screenshot of it. The difference is at the
edge: an original goes on across it, and a screenshot has a seam there, with flat colour beyond.
"""

from enum import Enum, auto

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.matching.alignment import Matrix, project
from knnrs.matching.evidence import geometry
from knnrs.matching.evidence.exhibit import Exhibit
from knnrs.matching.evidence.texture import Mask, spread_over, square

_POINTS_PER_SIDE = 60


class Surround(Enum):
    NONE = auto()
    BLANK = auto()
    """A plain border, or the corners that a rotation left empty."""
    INTERFACE = auto()
    """The rest of a screenshot."""
    SCENE = auto()
    """More of the same picture."""
    OTHER = auto()
    """Other pictures, as in a collage, or something that could be either of the last two."""


def find_surround(outer: Exhibit, inner: Exhibit, transform: Matrix, slack: float) -> Surround:
    """What `outer` has beyond `inner`, which `transform` lays on it. `slack` pixels do not count."""
    if (
        geometry.overhang(np.linalg.inv(transform), outer.size, inner.size) * geometry.scale_of(transform)
        <= slack
    ):
        return Surround.NONE
    pixels = outer.preview
    size = pixels.shape[1], pixels.shape[0]
    to_preview = geometry.resizing(outer.size, size) @ transform
    covered = geometry.fill(geometry.shared_region(to_preview, inner.size, size), pixels.shape)
    beyond = cv2.dilate(covered, square(11)) == 0
    if not beyond.any():
        beyond = covered == 0
    # An editor that adds a frame does not add a camera's record.
    if not beyond.any() or (outer.header.exposure and not inner.header.exposure):
        return Surround.SCENE

    colors = pixels.reshape(-1, 3)[spread_over(beyond)]
    ground = np.median(colors, axis=0)
    off_ground = np.abs(colors - ground).max(axis=1)
    blank = np.mean(off_ground <= 6) > 0.8 and np.mean(off_ground > 32) < 0.002
    if blank and geometry.slant_of(transform) > 0.5 and (ground.max() <= 2 or ground.min() >= 253):
        return Surround.BLANK
    if _seam_share(pixels, project(to_preview, geometry.corners(inner.size))) < 0.5:
        return Surround.SCENE
    if blank:
        return Surround.BLANK
    if not inner.texture.is_pictorial:
        return Surround.SCENE
    texture = outer.texture
    drawn = _share(texture.flat | texture.busy, beyond) > 0.8 and _share(texture.shapes, beyond) < 0.04
    return Surround.INTERFACE if drawn and _share(texture.flat, beyond) > 0.3 else Surround.OTHER


def _seam_share(pixels: NDArray[np.uint8], outline: geometry.Polygon) -> float:
    """The share of the outline at which the colour jumps more than it varies just outside."""
    sides = np.roll(outline, -1, axis=0) - outline
    outward = sides[:, ::-1] * (1, -1) / np.hypot(*sides.T)[:, None]
    outward *= np.sign((outward * (outline - outline.mean(axis=0))).sum(axis=1))[:, None]
    along = outline[:, None] + sides[:, None] * np.linspace(0.03, 0.97, _POINTS_PER_SIDE)[:, None]
    # Ringing and a rough alignment both stay within two pixels of the seam.
    depths = np.array([-2.5, 2.5, 7.5])[:, None, None, None]
    places = np.rint(along + depths * outward[:, None]).astype(int).reshape(3, -1, 2)
    within = ((places >= 0) & (places < pixels.shape[1::-1])).all(axis=2)
    places = places[:, within.all(axis=0)]
    if places.shape[1] < 20:
        return 0.0
    inside, near, far = pixels[places[..., 1], places[..., 0]].astype(int)
    return float(np.mean(np.abs(inside - near).max(axis=1) > 2 + 2 * np.abs(near - far).max(axis=1)))


def _share(mask: Mask, within: Mask) -> float:
    return np.count_nonzero(mask & within) / np.count_nonzero(within)
