"""Whether one picture is a version of another, and where they agree and differ."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.images.decode import ImageSource, read_image
from knnrs.images.source import RereadableSource, rereadable
from knnrs.matching import geometry
from knnrs.matching.geometry import Matrix, Polygon, Size, project
from knnrs.matching.lazy_image import LazyImage
from knnrs.matching.verdict import MatchResult, Verdict, match_pair

_SHARED, _CHANGED, _LINE = (255, 170, 0), (235, 30, 60), (40, 220, 120)
_LINES_DRAWN = 40
_GUTTER = 12
_Sources = tuple[RereadableSource, RereadableSource]


@dataclass(frozen=True, eq=False)
class Comparison:
    """How a second picture relates to a first. Positions are in upright, full-size pixels.

    Attributes:
        kind: "identical" (the same bytes), "copy" (only resized or re-encoded), "edited" (the same exposure,
            cropped, turned, re-toned or marked), "similar" (another exposure, frame or page) or "unrelated".
        change: what sets the second apart, in words, such as "cropped to 25%, mirrored".
        transform: shape (3, 3), from the first picture to the second. None if they are unrelated.
        points: shape (inliers, 2, 2): x and y of each matched point in the first and in the second.
        sizes: the width and height of each picture.
    """

    kind: Verdict
    change: str
    transform: Matrix | None = field(repr=False)
    points: NDArray[np.float32] = field(repr=False)
    sizes: tuple[Size, Size] = field(repr=False)
    _changed: Sequence[Polygon] = field(repr=False)
    _sources: _Sources = field(repr=False)

    FIELDS = ("kind", "change", "inliers", "mirrored", "scale", "rotation", "share", "other_share")

    @classmethod
    def of(cls, result: MatchResult, sizes: tuple[Size, Size], sources: _Sources) -> "Comparison":
        return cls(
            result.kind, result.words[0], result.transform, result.points, sizes, result.changed, sources
        )

    @property
    def inliers(self) -> int:
        """How many points matched. Copies of plain pictures are found without any."""
        return len(self.points)

    @property
    def mirrored(self) -> bool:
        return self.transform is not None and geometry.is_mirrored(self.transform)

    @property
    def regions(self) -> tuple[Polygon, Polygon]:
        """The corners of the shared region in each picture, shaped (n, 2). Empty if there is none."""
        if self.transform is None:
            return np.empty((0, 2)), np.empty((0, 2))
        return geometry.shared_regions(self.transform, *self.sizes)

    @property
    def changed_regions(self) -> tuple[list[Polygon], list[Polygon]]:
        """For an edit, the corners (4, 2) in each picture of every region that differs."""
        back = np.eye(3) if self.transform is None else np.linalg.inv(self.transform)
        return [project(back, box) for box in self._changed], list(self._changed)

    @property
    def shares(self) -> tuple[float, float]:
        """How much of each picture the shared region covers, from 0 to 1."""
        return (0.0, 0.0) if self.transform is None else geometry.shares(self.transform, *self.sizes)

    def records(self) -> list[dict[str, Any]]:
        """One flat row. `rotation` is in degrees clockwise, after any mirroring."""
        scale = rotation = None
        if self.transform is not None:
            scale = round(geometry.scale_of(self.transform), 4)
            rotation = round(geometry.rotation_of(self.transform), 1) + 0.0
        shares = (round(share, 3) for share in self.shares)
        values = self.kind, self.change, self.inliers, self.mirrored, scale, rotation, *shares
        return [dict(zip(self.FIELDS, values, strict=True))]

    def draw(self, side: int = 480) -> NDArray[np.uint8]:
        """The two pictures side by side in RGB, with the shared and changed regions and some matches."""
        sizes = [tuple(max(1, round(length * side / max(size))) for length in size) for size in self.sizes]
        canvas = np.full(
            (max(sizes[0][1], sizes[1][1]), sizes[0][0] + _GUTTER + sizes[1][0], 3), 128, np.uint8
        )
        ends = []
        for number, (width, height) in enumerate(sizes):
            left = number * (sizes[0][0] + _GUTTER)
            pixels = read_image(self._sources[number], max_pixels=width * height)
            canvas[:height, left : left + width] = cv2.resize(pixels, (width, height))
            factor = side / max(self.sizes[number])
            for regions, color in (
                ([self.regions[number]], _SHARED),
                (self.changed_regions[number], _CHANGED),
            ):
                outlines = [
                    np.rint(each * factor + (left, 0)).astype(np.int32) for each in regions if len(each)
                ]
                cv2.polylines(canvas, outlines, True, color, 2, cv2.LINE_AA)
            drawn = self.points[:: self.inliers // _LINES_DRAWN + 1, number]
            ends.append(np.rint(drawn * factor + (left, 0)).astype(int).tolist())
        for start, end in zip(*ends, strict=True):
            cv2.line(canvas, start, end, _LINE, 1, cv2.LINE_AA)
        return canvas

    def _repr_png_(self) -> bytes:
        return cv2.imencode(".png", self.draw()[..., ::-1])[1].tobytes()


def compare(a: ImageSource, b: ImageSource) -> Comparison:
    """Aligns two pictures, compares their pixels, and says how `b` relates to `a`.

    Each is anything that `read_image` takes. Swapping them does not change the kind.
    """
    sources = rereadable(a), rereadable(b)
    first, second = map(LazyImage.read, sources)
    return Comparison.of(match_pair(first, second), (first.size, second.size), sources)
