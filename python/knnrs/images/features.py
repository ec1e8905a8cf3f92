"""What every extractor returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Features:
    """The local descriptors of one picture.

    Attributes:
        descriptors: shape (n, d), one row for each keypoint.
        keypoints: shape (n, 4), float32: x, y and diameter in pixels of the upright, full-size picture
            (the centre of the top left pixel is 0, 0), and the angle in degrees, clockwise from the x axis.
    """

    descriptors: NDArray[Any]
    keypoints: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.descriptors)

    def records(self) -> list[dict[str, float]]:
        """One flat row for each keypoint."""
        return [dict(zip(("x", "y", "size", "angle"), row, strict=True)) for row in self.keypoints.tolist()]
