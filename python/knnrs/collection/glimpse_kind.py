"""Glimpses as the store keeps them."""

from collections.abc import Sequence

from knnrs.collection.kinds import Arrays, FeatureKind
from knnrs.images.decode import SHARED_PIXELS, Picture
from knnrs.images.glimpse import SIDE, glimpse


def _extract(pictures: Sequence[Picture]) -> list[Arrays]:
    return [{"cells": glimpse(picture.pixels)[None]} for picture in pictures]


GLIMPSE = FeatureKind(
    name="glimpse", settings={"version": 1, "side": SIDE}, max_pixels=SHARED_PIXELS, extract=_extract
)
