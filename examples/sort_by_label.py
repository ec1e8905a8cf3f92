"""Learns from a folder of class folders, then copies new pictures into folders named after their labels.

python examples/sort_by_label.py LABELLED NEW DESTINATION

DESTINATION must not exist yet, so nothing is ever overwritten.
"""

import shutil
import sys
from pathlib import Path

import knnrs

if len(sys.argv) != 4:
    sys.exit(__doc__)
labelled, new, destination = (Path(argument).resolve() for argument in sys.argv[1:])
destination.mkdir(parents=True)

examples = knnrs.evaluate.read_class_folders(labelled)
classifier = knnrs.LocalNBNNClassifier().fit(examples.paths, examples.labels, skip_unreadable=True)

paths = knnrs.Collection.open(new, features=[]).paths
for path, prediction in zip(paths, classifier.classify(paths), strict=True):
    label = prediction.label or "unlabelled"
    copy = destination / label / path.relative_to(new)
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(path, copy)
    print(f"{label}: {path.name}")
