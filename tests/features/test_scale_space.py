"""The core's two primitives on pictures, and the scale space over them, against plain NumPy and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter, map_coordinates

from knnrs import _core
from knnrs.features.scale_space import ScaleSpace

generators = st.integers(0, 2**32).map(np.random.default_rng)


def interpolated(cube, offset, orders):
    """A derivative of the triquadratic through a cube. Axes are in NumPy's order."""
    for place, order in zip(offset, orders, strict=True):
        parabolas = np.polynomial.polynomial.polyfit([-1, 0, 1], cube.reshape(3, -1), 2)
        derivatives = np.polynomial.polynomial.polyder(parabolas, order)
        cube = np.polynomial.polynomial.polyval(place, derivatives).reshape(cube.shape[1:])
    return float(cube)


def fitted(cube):
    offset, axes = np.zeros(3), np.eye(3, dtype=int)
    for _ in range(2):
        slope = np.array([interpolated(cube, offset, axis) for axis in axes])
        hessian = np.array([[interpolated(cube, offset, a + b) for a in axes] for b in axes])
        step = -np.linalg.solve(hessian, slope)
        value = interpolated(cube, offset, (0, 0, 0)) + slope @ step / 2
        offset += step
        if np.abs(offset).max() >= 1:
            return None
    return offset, value, 4 * np.linalg.det(hessian[1:, 1:]) / np.trace(hessian[1:, 1:]) ** 2


def plain_extrema(stack, threshold):
    cubes, centres = sliding_window_view(stack.astype(float), (3, 3, 3)), stack[1:-1, 1:-1, 1:-1]
    peaks = (centres == cubes.max(axis=(3, 4, 5))) & (centres > threshold)
    pits = (centres == cubes.min(axis=(3, 4, 5))) & (centres < -threshold)
    fits = [(corner + 1, fitted(cubes[tuple(corner)])) for corner in np.argwhere(peaks | pits)]
    return np.reshape([[*(centre + fit[0])[::-1], *fit[1:]] for centre, fit in fits if fit], (-1, 5))


@given(generators, st.tuples(st.integers(3, 5), st.integers(3, 12), st.integers(3, 40)), st.floats(0, 0.5))
def test_extrema_are_those_of_plain_numpy(rng, shape, threshold):
    stack = gaussian_filter(rng.normal(size=shape), 0.6).astype(np.float32)
    found = _core.local_extrema(np.asfortranarray(stack), threshold, False)
    np.testing.assert_allclose(found, plain_extrema(stack, threshold), atol=1e-3)


def plain_histograms(plane, frame, weights, bins):
    x, y, step, angle = frame.tolist()
    places = step * (np.arange(len(weights) + 1) - len(weights) / 2)
    grid = x + 1j * y + (places + 1j * places[:, None]) * np.exp(1j * angle)
    patch = map_coordinates(plane.astype(float), [grid.imag, grid.real], order=1, cval=np.nan)
    rights, downs = np.diff(patch, axis=1), np.diff(patch, axis=0)
    gradients = np.nan_to_num(rights[1:] + rights[:-1] - 1j * (downs[:, 1:] + downs[:, :-1])) / 2
    apart = np.angle(gradients[..., None] / np.exp(2j * np.pi * np.arange(bins) / bins)) * bins / (2 * np.pi)
    shares = np.abs(gradients)[..., None] * np.maximum(1 - np.abs(apart), 0)
    return np.einsum("ia,jb,ijk->abk", weights, weights, shares)


@given(generators, st.integers(1, 31), st.integers(1, 4), st.integers(2, 36))
def test_histograms_are_those_of_plain_numpy(rng, side, cells, bins):
    stacks = [rng.random(shape, np.float32) for shape in [(2, 30, 41), (3, 15, 21)]]
    planes, numbers = [*stacks[0], *stacks[1]], rng.integers(0, 5, 6)
    frames = rng.uniform((-2, -2, 0.3, -7), (30, 20, 2, 7), (6, 4)).astype(np.float32)
    weights = rng.random((side, cells), np.float32)
    found = _core.gradient_histograms(stacks, numbers, frames, weights, bins)
    for histograms, number, frame in zip(found, numbers, frames, strict=True):
        expected = plain_histograms(planes[number], frame, weights, bins)
        np.testing.assert_allclose(histograms, expected, atol=1e-5 + 0.01 * expected.max())


@pytest.mark.parametrize("spread", [2, 3, 5, 8, 13])
def test_a_blob_of_any_size_is_found_where_it_is(spread):
    y, x = np.ogrid[:150, :200]
    blob = 255 * np.exp(-((x - 90.3) ** 2 + (y - 70.6) ** 2) / (2 * spread**2))
    space = ScaleSpace(blob.round().astype(np.uint8))
    points = space.extrema(contrast=0.02)
    circle = space.circles(points, 200, 150)[points.responses.argmax()]
    np.testing.assert_allclose(circle[:2], (90.3, 70.6), atol=0.03 * spread)
    # A difference of Gaussians is named after the smaller of its two blurs.
    assert circle[2] == pytest.approx(2 * spread / 2**0.25, rel=0.1)
