"""Whether one picture is a version of another, with the evidence."""

from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.images.decode import ImageSource, read_image
from knnrs.matching.alignment import Matrix, project
from knnrs.matching.evidence import geometry
from knnrs.matching.evidence.examine import examine
from knnrs.matching.evidence.exhibit import Exhibit, Source
from knnrs.matching.evidence.findings import Findings, Kind
from knnrs.matching.evidence.geometry import Polygon, Size
from knnrs.matching.evidence.words import describe

_OUTLINE, _LINE = (255, 170, 0), (40, 220, 120)
_LINES_DRAWN = 40
_GUTTER = 12


@dataclass(frozen=True, eq=False)
class Comparison:
    """How a second picture relates to a first. Positions are in upright, full-size pixels.

    Attributes:
        kind: "identical" (the same bytes), "copy" (the whole picture, perhaps re-encoded, resized, turned,
            mirrored or re-toned), "edited" (cropped, captioned or framed), "similar" (another exposure of
            the scene, or anything else that lines up and yet differs) or "unrelated".
        change: what sets the second apart, in words, such as "cropped to 25%, mirrored".
        transform: shape (3, 3), from the first picture to the second. None if they are unrelated.
        points: shape (inliers, 2, 2): x and y of each matched point in the first and in the second.
        sizes: the width and height of each picture.
    """

    kind: Kind
    change: str
    transform: Matrix | None = field(repr=False)
    points: NDArray[np.float32] = field(repr=False)
    sizes: tuple[Size, Size] = field(repr=False)
    _sources: tuple[Source, Source] = field(repr=False)

    FIELDS = ("kind", "change", "inliers", "mirrored", "scale", "rotation", "share", "other_share")

    @classmethod
    def of(cls, findings: Findings, sizes: tuple[Size, Size], sources: tuple[Source, Source]) -> "Comparison":
        return cls(
            findings.kind, describe(findings, *sizes), findings.transform, findings.points, sizes, sources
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
        if self.transform is not None and len(region := geometry.shared_region(self.transform, *self.sizes)):
            return project(np.linalg.inv(self.transform), region), region
        return np.empty((0, 2)), np.empty((0, 2))

    @property
    def shares(self) -> tuple[float, float]:
        """How much of each picture the shared region covers, from 0 to 1."""
        return (0.0, 0.0) if self.transform is None else geometry.shares(self.transform, *self.sizes)

    def records(self) -> list[dict[str, Any]]:
        """One flat row. `rotation` is in degrees clockwise, after any mirroring."""
        scale = rotation = None
        if self.transform is not None:
            plain = self.transform / self.transform[2, 2]
            scale, rotation = round(geometry.scale_of(plain), 4), round(geometry.rotation_of(plain), 1) + 0.0
        shares = (round(share, 3) for share in self.shares)
        values = self.kind, self.change, self.inliers, self.mirrored, scale, rotation, *shares
        return [dict(zip(self.FIELDS, values, strict=True))]

    def draw(self, side: int = 480) -> NDArray[np.uint8]:
        """The two pictures side by side in RGB, with the shared region outlined and some matches joined."""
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
            outline = np.rint(self.regions[number] * factor + (left, 0)).astype(np.int32)
            cv2.polylines(canvas, [outline] if len(outline) else [], True, _OUTLINE, 2, cv2.LINE_AA)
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
    first, second = Exhibit.read(a), Exhibit.read(b)
    return Comparison.of(examine(first, second), (first.size, second.size), (first.source, second.source))
