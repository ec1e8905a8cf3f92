"""The quadtree signature as the store keeps it: one row of bytes."""

from collections.abc import Sequence
from dataclasses import asdict

from knnrs.features.registry import Arrays, FeatureKind
from knnrs.images.decode import SHARED_PIXELS, Picture
from knnrs.quadtree.means import lab_integral
from knnrs.quadtree.settings import QuadtreeSettings
from knnrs.quadtree.signature import FORMAT_VERSION, signature_of

SETTINGS = QuadtreeSettings()


def _extract(pictures: Sequence[Picture]) -> list[Arrays]:
    return [
        {"signature": signature_of(lab_integral(picture, SETTINGS), SETTINGS)[None]} for picture in pictures
    ]


QUADTREE = FeatureKind("quadtree", {"version": FORMAT_VERSION, **asdict(SETTINGS)}, SHARED_PIXELS, _extract)
