"""Generated pictures for the tests: seeded, and textured enough for SIFT."""

import io

import cv2
import numpy as np
from PIL import Image


def scene(seed, size=(320, 240)):
    """Coloured shapes on a smooth ground, as RGB. Different seeds give unrelated pictures."""
    rng = np.random.default_rng(seed)
    width, height = size
    tint = rng.integers(40, 216, 3)
    ground = np.clip(tint + rng.normal(0, 45, (4, 5, 3)), 0, 255).astype(np.uint8)
    image = cv2.resize(ground, size, interpolation=cv2.INTER_CUBIC)
    for reach in np.geomspace(0.2, 0.02, 140) * np.sqrt(width * height):
        corners = rng.uniform((0, 0), size) + rng.uniform(-reach, reach, (rng.integers(3, 7), 2))
        color = np.clip(tint + rng.normal(0, 45, 3) + rng.normal(0, 55), 0, 255)
        cv2.fillPoly(image, [corners.astype(np.int32)], color.tolist(), cv2.LINE_AA)
    return image


def view(image, seed):
    """The same scene from a slightly different place, a little closer and under other light."""
    rng = np.random.default_rng(seed)
    height, width = image.shape[:2]
    corners = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
    seen = corners + (corners.mean(axis=0) - corners) * rng.uniform(0.05, 0.35, (4, 2))
    warp = cv2.getPerspectiveTransform(seen.astype(np.float32), corners)
    return cv2.convertScaleAbs(
        cv2.warpPerspective(image, warp, (width, height)), alpha=rng.uniform(0.85, 1.1)
    )


def crop(image, share):
    """The middle of the picture, with this share of its area."""
    top, left = (round(side * (1 - share**0.5) / 2) for side in image.shape[:2])
    return np.ascontiguousarray(image[top : image.shape[0] - top, left : image.shape[1] - left])


def label_mask(seed, levels=(1, 2)):
    """A blob of each level on a ground of 0."""
    rng, mask = np.random.default_rng(seed), np.zeros((256, 256), np.uint8)
    for level in levels:
        cv2.fillPoly(mask, [cv2.convexHull(rng.integers(30, 110, (7, 2)) + rng.integers(0, 110, 2))], level)
    return mask


def plot(seed):
    """A random walk, on axes that are the same for every seed."""
    image = np.full((360, 480, 3), 255, np.uint8)
    cv2.rectangle(image, (60, 30), (450, 310), (0, 0, 0))
    for tick in range(6):
        cv2.putText(image, f"{tick * 20}", (50 + 76 * tick, 335), 0, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
        cv2.putText(image, f"{tick / 5}", (20, 315 - 55 * tick), 0, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    heights = 170 + 9 * np.random.default_rng(seed).normal(size=78).cumsum().clip(-14, 14)
    cv2.polylines(image, [np.c_[np.arange(62, 450, 5), heights].astype(np.int32)], False, (30, 110, 180), 2)
    return image


def page(seed):
    """A few lines of random words on white."""
    rng, image = np.random.default_rng(seed), np.full((600, 450, 3), 255, np.uint8)
    for line in range(8):
        words = "".join(rng.choice(list("etaoinshrdlu   "), 45))
        cv2.putText(image, words, (30, 150 + 30 * line), 0, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    return image


def photo(name):
    """One of the photos inside scikit-image, such as astronaut, chelsea, coffee or rocket."""
    from skimage import data

    return getattr(data, name)()


def encode(image, format="JPEG", **options):
    file = io.BytesIO()
    _as_pillow(image).save(file, format, **options)
    return file.getvalue()


def save(path, image, **options):
    """Saves an array or a PIL image in the format that the name implies, and returns the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _as_pillow(image).save(path, **{"quality": 92, **options})
    return path


def fill(folder, count, start=0, size=(320, 240)):
    """Saves `scene(start)`, `scene(start + 1)`, ... as 000.jpg, 001.jpg, ... and returns the paths."""
    return [save(folder / f"{seed:03}.jpg", scene(seed, size)) for seed in range(start, start + count)]


def _as_pillow(image):
    return image if isinstance(image, Image.Image) else Image.fromarray(image)


def psnr(first, second):
    return cv2.PSNR(np.asarray(first), np.asarray(second))
