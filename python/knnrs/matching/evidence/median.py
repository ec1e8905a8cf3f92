"""A median for small arrays. NumPy's spends most of its time on checks, and a comparison takes dozens."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def median(values: NDArray[Any]) -> float:
    """The upper of the middle values of an array that is not empty."""
    return float(np.partition(values, values.size // 2, axis=None)[values.size // 2])
