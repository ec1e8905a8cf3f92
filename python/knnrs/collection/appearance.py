"""The colour and quadtree signatures as the store keeps them: one row of bytes each."""

from collections.abc import Sequence
from dataclasses import asdict

from knnrs.collection.kinds import Arrays, FeatureKind
from knnrs.images.color import color_signature
from knnrs.images.decode import SHARED_PIXELS, Picture
from knnrs.quadtree.means import lab_integral
from knnrs.quadtree.settings import QuadtreeSettings
from knnrs.quadtree.signature import FORMAT_VERSION, signature_of

SETTINGS = QuadtreeSettings()


def _colors(pictures: Sequence[Picture]) -> list[Arrays]:
    return [{"signature": color_signature(picture.pixels)[None]} for picture in pictures]


def _quadtrees(pictures: Sequence[Picture]) -> list[Arrays]:
    return [
        {"signature": signature_of(lab_integral(picture, SETTINGS), SETTINGS)[None]} for picture in pictures
    ]


COLOR = FeatureKind("color", {"version": 1}, SHARED_PIXELS, _colors)
QUADTREE = FeatureKind("quadtree", {"version": FORMAT_VERSION, **asdict(SETTINGS)}, SHARED_PIXELS, _quadtrees)
