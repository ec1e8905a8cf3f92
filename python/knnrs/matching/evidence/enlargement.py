"""Tells an enlargement of a picture from the larger original that it was reduced from."""

from typing import NamedTuple

import numpy as np

from knnrs.matching.alignment import Matrix
from knnrs.matching.evidence import geometry
from knnrs.matching.evidence.exhibit import Exhibit
from knnrs.matching.evidence.overlay import resample
from knnrs.matching.evidence.tone import to_luma

_WINDOW = 512


class Surplus(NamedTuple):
    """What the finer picture holds at frequencies that the coarser cannot.

    Attributes:
        strength: its energy, as a share of that in the octave below. A sharp photo has 0.2 to 1.
        echo: its correlation with the artefacts of interpolating the coarser picture.
    """

    strength: float
    echo: float

    @property
    def is_slight(self) -> bool:
        return self.strength < 0.12

    @property
    def is_interpolated(self) -> bool:
        """A soft original has as little as an enlargement, but what it has is its own."""
        return bool(self.echo > np.interp(self.strength, (0.03, 0.12, 0.25), (0.28, 0.48, 0.8)))


def measure_surplus(coarser: Exhibit, finer: Exhibit, transform: Matrix) -> Surplus:
    """From the middle of the shared region. `transform` lays `coarser` on `finer`."""
    region = geometry.shared_region(transform, coarser.size, finer.size)
    width, height = np.clip(0.9 * np.ptp(region, axis=0), 8, _WINDOW).astype(int).tolist()
    window = geometry.shifting(*np.rint(region.mean(axis=0) - (width / 2, height / 2)))
    taper = np.outer(np.hanning(height), np.hanning(width))
    lumas = (
        to_luma(resample(exhibit, to_picture, (width, height)))
        for exhibit, to_picture in ((finer, window), (coarser, np.linalg.inv(transform) @ window))
    )
    real, interpolated = (np.fft.rfft2((luma - luma.mean()) * taper) for luma in lumas)
    # The coarser picture's highest frequency is at 1.
    band = np.maximum.outer(np.abs(np.fft.fftfreq(height)), np.fft.rfftfreq(width))
    band *= 2 * geometry.scale_of(transform)
    below, beyond = (np.linalg.norm(real[part]) ** 2 for part in ((band > 0.5) & (band <= 1), band > 1.1))
    own, echoed = (spectrum[(band > 1.05) & (band < 1.25)] for spectrum in (real, interpolated))
    echo = np.vdot(own, echoed).real / max(np.linalg.norm(own) * np.linalg.norm(echoed), 1)
    return Surplus(float(beyond / max(below, 1)), float(echo))
