"""The adaptive quadtree similarity in plain NumPy, vectorised over the registered pictures."""

import numpy as np

from knnrs.quadtree.means import lab_integral
from knnrs.quadtree.settings import QuadtreeSettings
from knnrs.quadtree.signature import changes_below

_PICTURES_AT_ONCE = 2048


def similarities(query: object, signatures: np.ndarray, settings: QuadtreeSettings) -> np.ndarray:
    integral = np.moveaxis(lab_integral(query, settings), 0, -1).astype(np.float32, order="C")
    starts = range(0, len(signatures), _PICTURES_AT_ONCE)
    return np.concatenate([_score(integral, signatures[n : n + _PICTURES_AT_ONCE], settings) for n in starts])


def _score(integral: np.ndarray, signatures: np.ndarray, settings: QuadtreeSettings) -> np.ndarray:
    # Each edge has the shape (pictures, regions). At first one region serves all pictures.
    left, top, right, bottom = np.reshape([0, 0, len(integral) - 1, len(integral) - 1], (4, 1, 1))
    total = np.zeros(len(signatures))
    for level, weight in enumerate(settings.weights):
        grid = max(16 >> level, 2)
        xs, ys = _lines(left, right, grid), _lines(top, bottom, grid)
        # Many pictures lead to the same region, which is measured once.
        keys = np.ravel_multi_index((left, top, right, bottom), (len(integral),) * 4)
        _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        distinct = (lines.reshape(1, -1, grid + 1)[:, firsts] for lines in (xs, ys))
        changes = _changes(integral, *distinct, settings)[0].take(which, axis=0)
        registered = changes_below(signatures, level).reshape(len(signatures), -1, 1, 12)
        best = np.einsum("prcd->prc", np.abs(changes - registered), dtype=np.int16).argmin(axis=-1)[..., None]
        chosen = np.take_along_axis(changes, best[..., None], axis=2)
        total += weight * (np.sign(chosen) == np.sign(registered)).mean(axis=(1, 2, 3))
        row, column = np.divmod(best, grid - 1)
        x, y = np.take_along_axis(xs, column + 1, axis=2), np.take_along_axis(ys, row + 1, axis=2)
        x0, x1, y0, y1 = xs[..., :1], xs[..., -1:], ys[..., :1], ys[..., -1:]
        left, top, right, bottom = (
            np.concatenate(np.broadcast_arrays(*edges), axis=2).reshape(len(signatures), -1)
            for edges in ((x0, x, x0, x), (y0, y0, y, y), (x, x1, x, x1), (y, y, y1, y1))
        )
    return total / sum(settings.weights)


def _lines(start: np.ndarray, end: np.ndarray, grid: int) -> np.ndarray:
    return start[..., None] + ((end - start)[..., None] * np.arange(grid + 1) + grid // 2) // grid


def _changes(integral: np.ndarray, xs: np.ndarray, ys: np.ndarray, settings: QuadtreeSettings) -> np.ndarray:
    """For each inner point of each region's grid, how its four quarters differ from the region."""
    xs, ys = xs[:, :, None, :], ys[:, :, :, None]
    sums = integral.reshape(-1, 3).take(ys * len(integral) + xs, axis=0)

    def steps(rows: tuple[slice, slice], columns: tuple[slice, slice]) -> np.ndarray:
        (upper, lower), (first, last) = rows, columns
        strip = sums[:, :, lower] - sums[:, :, upper]
        area = (ys[:, :, lower] - ys[:, :, upper]) * (xs[..., last] - xs[..., first])
        light, a, b = np.moveaxis(strip[:, :, :, last] - strip[:, :, :, first], -1, 0) / area.clip(1).astype(
            "f4"
        )
        polar = light, np.hypot(a, b), np.degrees(np.arctan2(-b, -a)) + 180
        return np.stack(
            [(each / step).astype(np.int8) for each, step in zip(polar, settings.steps, strict=True)], -1
        )

    start, inner, end = slice(1), slice(1, -1), slice(-1, None)
    halves = (start, inner), (inner, end)
    quarters = np.stack([steps(rows, columns) for rows in halves for columns in halves], axis=-2)
    return (quarters - steps((start, end), (start, end))[..., None, :]).reshape(*xs.shape[:2], -1, 12)
