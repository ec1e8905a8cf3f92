"""Generated classes: each is one scene, and its pictures are views of it."""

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
