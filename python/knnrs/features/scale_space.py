"""The Gaussian pyramid of a picture, and the extrema of its differences (Lowe, 2004, sections 3 and 4).

Lowe and OpenCV double the picture first, to find its finest points. Only a small picture needs those. It is
enlarged by the root of two at most, and its layers keep the blurs that they would have had.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs import _core

Floats = NDArray[np.float32]

# One fewer than Lowe's, which saves a blur in every octave.
_LAYERS_PER_OCTAVE = 2
# The differences need one more plane, and their extrema one on either side.
_PLANES = _LAYERS_PER_OCTAVE + 3
_ENLARGEMENT = math.sqrt(2)
# The blur of an octave's first plane, in its pixels: 0.65 of a small picture's.
_SIGMA = 0.65 * _ENLARGEMENT
# The blur that a picture is taken to have. Lowe's 0.5 counts on linear enlarging, which blurs too.
_INPUT_SIGMA = 0.25
# Filters end at this many sigmas. Longer ones give no more matches.
_FILTER_REACH = 2.6
# Nearer than this many pixels to the edge, an extremum is mostly that of the reflected border.
_BORDER = 2
# A narrower octave would be nearly all border.
_SMALLEST_OCTAVE = 8
# A point whose curvatures differ by more than this factor lies on an edge, and may slide along it.
_EDGE_RATIO = 10
_LEAST_ISOTROPY = 4 * _EDGE_RATIO / (_EDGE_RATIO + 1) ** 2
# An extremum's value between the samples is hardly ever this much above the nearest sample's.
_INTERPOLATION_GAIN = 1.25


def _kernel(sigma: float, wanted_sigma: float) -> cv2.typing.MatLike:
    """The Gaussian filter that takes a plane from one blur to another."""
    added = math.sqrt(wanted_sigma**2 - sigma**2)
    return cv2.getGaussianKernel(2 * round(_FILTER_REACH * added) + 1, added, cv2.CV_32F)


_LAYER_SIGMAS = _SIGMA * np.exp2(np.arange(_PLANES) / _LAYERS_PER_OCTAVE)
_LAYER_KERNELS = [_kernel(*sigmas) for sigmas in pairwise(_LAYER_SIGMAS)]


class Extrema(NamedTuple):
    """Points of a scale space. `xy` is in pixels of the point's octave, and `layers` counts its planes."""

    octaves: NDArray[np.int64]
    xy: Floats
    layers: Floats
    responses: Floats

    @property
    def sigmas(self) -> Floats:
        """The blur at each point, in pixels of its octave."""
        return np.asarray(_SIGMA * np.exp2(self.layers / _LAYERS_PER_OCTAVE))

    @property
    def diameters(self) -> Floats:
        """Each point's size, in pixels of the first octave."""
        return np.asarray(2 * self.sigmas * self.spacings)

    @property
    def spacings(self) -> Floats:
        """How many pixels of the first octave lie between two of the point's."""
        return (1 << self.octaves).astype(np.float32)

    def take(self, rows: NDArray[np.int64]) -> "Extrema":
        return Extrema._make(column.take(rows, axis=0) for column in self)


class ScaleSpace:
    """`octaves` are stacks of ever more blurred planes, each stack with every second pixel of the last.

    The picture is not enlarged beyond an area of `ample_pixels`.
    """

    def __init__(self, grey: NDArray[np.uint8], ample_pixels: float = math.inf) -> None:
        enlargement = min(max(math.sqrt(ample_pixels / grey.size), 1), _ENLARGEMENT)
        self._size = width, height = [round(side * enlargement) for side in grey.shape[::-1]]
        self.octaves = [np.empty((_PLANES, height, width), np.float32)]
        enlarged = cv2.resize(grey.astype(np.float32), self._size, interpolation=cv2.INTER_CUBIC)
        first_kernel = _kernel(_INPUT_SIGMA * enlargement, _SIGMA)
        cv2.sepFilter2D(enlarged, cv2.CV_32F, first_kernel, first_kernel, self.octaves[0][0])
        while True:
            planes = self.octaves[-1]
            for layer, kernel in enumerate(_LAYER_KERNELS):
                cv2.sepFilter2D(planes[layer], cv2.CV_32F, kernel, kernel, planes[layer + 1])
            halved = planes[_LAYERS_PER_OCTAVE, ::2, ::2]
            if min(halved.shape) < _SMALLEST_OCTAVE:
                break
            self.octaves.append(np.empty((_PLANES, *halved.shape), np.float32))
            self.octaves[-1][0] = halved

    def extrema(self, contrast: float) -> Extrema:
        """The extrema of the differences of Gaussians that are neither faint nor on an edge.

        `contrast` is a share of white, for the differences of a whole octave together.
        """
        least = 255 * contrast / _LAYERS_PER_OCTAVE
        found = [
            _core.local_extrema(planes, least / _INTERPOLATION_GAIN, as_differences=True)
            for planes in self.octaves
        ]
        octaves = np.arange(len(found)).repeat([len(rows) for rows in found])
        table = np.concatenate(found)
        x, y, layers, values, isotropies = table.T
        bottom, right = np.array([planes.shape[1:] for planes in self.octaves], np.float32).T - 1
        margins = np.minimum(np.minimum(x, right[octaves] - x), np.minimum(y, bottom[octaves] - y))
        responses = np.abs(values)
        kept = (responses >= least) & (isotropies > _LEAST_ISOTROPY) & (margins >= _BORDER)
        return Extrema(octaves, table[:, :2], layers, responses).take(np.flatnonzero(kept))

    def gradient_histograms(
        self, points: Extrema, angles: Floats, step: float, weights: Floats, bins: int
    ) -> Floats:
        """Histograms (n, cells, cells, bins) of patches that are turned clockwise by `angles`, in degrees.

        Gradients are `step` sigmas apart, and row or column i of them has `weights[i, c]` in cell c.
        """
        frames = np.column_stack([points.xy, step * points.sigmas, np.radians(angles)])
        # Sampling blurs a little, so the plane is the next sharper one rather than the nearest.
        planes = _PLANES * points.octaves + points.layers.astype(np.int64)
        return _core.gradient_histograms(self.octaves, planes, frames, weights, bins)

    def circles(self, points: Extrema, width: int, height: int) -> Floats:
        """Each point's x, y and diameter, shaped (n, 3), in a picture of this size."""
        across, down = width / self._size[0], height / self._size[1]
        x, y = points.xy.T * points.spacings + 0.5
        return np.column_stack(
            [x * across - 0.5, y * down - 0.5, points.diameters * math.sqrt(across * down)]
        )
