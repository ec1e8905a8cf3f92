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
        keypoints: float32 x and y in pixels of the upright, full-size picture, where the centre of the top
            left pixel is (0, 0). The shape is (n, 2), or (n, 4) where the extractor also finds each point's
            diameter, and its angle in degrees clockwise from the x axis.
        embedding: one vector for the whole picture, where the extractor gives one.
    """

    descriptors: NDArray[Any]
    keypoints: NDArray[np.float32]
    embedding: NDArray[np.float32] | None = None

    def __len__(self) -> int:
        return len(self.descriptors)

    def records(self) -> list[dict[str, float]]:
        """One flat row for each keypoint."""
        return [dict(zip(("x", "y", "size", "angle"), row, strict=False)) for row in self.keypoints.tolist()]
