"""Generated classes: the views of one scene, or unrelated pictures of one pattern."""

import cv2
import numpy as np

import pictures

BLANK = np.full((80, 100, 3), 200, np.uint8)


def fill(folder, classes=("ant", "bee", "cat"), count=2, start=0):
    """Saves folder/CLASS/NUMBER.jpg, and returns the paths and their labels."""
    paths = [
        pictures.save(folder / name / f"{view}.jpg", pictures.view(pictures.scene(seed, (160, 120)), view))
        for seed, name in enumerate(classes)
        for view in range(start, start + count)
    ]
    return paths, [path.parent.name for path in paths]


def pattern(kind, seed, side=96):
    """Unrelated pictures of one class: "dots", "bars" or "rings", in random places and greys."""
    rng, image = np.random.default_rng(seed), np.full((side, side, 3), 30, np.uint8)
    for x, y, size, grey in rng.integers((0, 0, 3, 90), (side, side, 7, 256), (30, 4)).tolist():
        if kind == "bars":
            cv2.line(image, (x - 4 * size, y), (x + 4 * size, y), (grey,) * 3, 2)
        elif kind == "dots":
            cv2.circle(image, (x, y), size - 1, (grey,) * 3, -1)
        else:
            cv2.circle(image, (x, y), 3 * size, (grey,) * 3, 1)
    return image


def fill_patterns(folder, count, kinds=("bars", "dots", "rings")):
    """Saves folder/KIND/NUMBER.png."""
    for place, kind in enumerate(kinds):
        for number in range(count):
            pictures.save(folder / kind / f"{number}.png", pattern(kind, [place, number]))
    return folder
