"""The parameters of the quadtree similarity."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from knnrs.vectors.arguments import whole_number

MAX_DEPTH = 6
# With finer steps, a difference of quantised means would not fit a signed byte.
FINEST_STEPS = (1, 1, 3)


@dataclass(frozen=True)
class QuadtreeSettings:
    """How pictures are coded and compared.

    depth: the number of levels of codes, 1 to 6. Level i has 4**i regions.
    steps: the quantisation of L*, of C* and of hue in degrees; at least (1, 1, 3).
    weights: one a level, the coarsest first. By default each level counts twice the one above.
    wrap_hue: whether hue differences go the short way round the circle. The paper's do not.
    min_chroma: a hue difference is 0 where either chroma is below this. The paper's is 0.
    """

    depth: int = 4
    steps: Sequence[float] = (2, 1, 5)
    weights: Sequence[float] = ()
    wrap_hue: bool = True
    min_chroma: float = 1.5

    def __post_init__(self) -> None:
        depth = whole_number(self.depth, "depth", at_most=MAX_DEPTH)
        steps = _numbers(self.steps, "steps")
        if len(steps) != 3 or not all(
            finest <= step < math.inf for finest, step in zip(FINEST_STEPS, steps, strict=True)
        ):
            raise ValueError(f"steps must be three numbers, at least {FINEST_STEPS}, not {steps}")
        weights = _numbers(self.weights, "weights") or tuple(2.0**level for level in range(depth))
        if len(weights) != depth or min(weights) < 0 or not 0 < sum(weights) < math.inf:
            raise ValueError(f"weights must be {depth} numbers, none negative and not all 0, not {weights}")
        if not 0 <= self.min_chroma < math.inf:
            raise ValueError(f"min_chroma must be a number from 0 up, not {self.min_chroma}")
        # Plain values, so that settings compare equal and can be saved as JSON.
        vars(self).update(
            depth=depth,
            steps=steps,
            weights=weights,
            wrap_hue=bool(self.wrap_hue),
            min_chroma=float(self.min_chroma),
        )


def _numbers(values: Sequence[float], name: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, values))
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a sequence of numbers, not {values!r}") from None
