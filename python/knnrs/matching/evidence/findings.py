"""What a comparison found, about the pair and about each of its pictures."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from knnrs.matching.alignment import Matrix
from knnrs.matching.evidence.surround import Surround
from knnrs.matching.evidence.tone import Tone

Kind = Literal["identical", "copy", "edited", "similar", "unrelated"]


@dataclass(frozen=True)
class Side:
    """How one picture differs from the other. `tone` is None if their tones agree."""

    surround: Surround = Surround.NONE
    captioned: bool = False
    sharper: bool = False
    tone: Tone | None = None

    @property
    def is_marked(self) -> bool:
        """Whether something was added to the picture."""
        return self.captioned or self.surround in (Surround.BLANK, Surround.INTERFACE)


@dataclass(frozen=True, eq=False)
class Findings:
    """The outcome of examining two pictures.

    Attributes:
        transform: from the first picture to the second. None if they are unrelated.
        points: shape (inliers, 2, 2), as in `Alignment`.
        objection: why similar pictures are not copies.
    """

    kind: Kind
    transform: Matrix | None
    points: NDArray[np.float32]
    sides: tuple[Side, Side] = (Side(), Side())
    retoned: bool = False
    objection: str = ""

    def swapped(self) -> "Findings":
        transform = None if self.transform is None else np.linalg.inv(self.transform)
        return replace(self, transform=transform, points=self.points[:, ::-1], sides=self.sides[::-1])


NO_POINTS = np.empty((0, 2, 2), np.float32)
IDENTICAL = Findings("identical", np.eye(3), NO_POINTS)
UNRELATED = Findings("unrelated", None, NO_POINTS)
