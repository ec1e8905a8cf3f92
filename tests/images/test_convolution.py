import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from knnrs import _core
from knnrs.images.convolution import (
    FILTERS,
    averaged_down,
    may_go_down_first,
    resized_down_first,
    resized_rows,
)

sizes = st.tuples(st.integers(1, 300), st.integers(1, 90))


@pytest.mark.parametrize("filter", [name for name in FILTERS if hasattr(Image.Resampling, name)])
@given(
    old=sizes, new=sizes, mode=st.sampled_from(["RGB", "RGBa"]), top=st.integers(0, 90), stark=st.booleans()
)
def test_rows_are_those_of_pillow(filter, old, new, mode, top, stark):
    pixels = np.random.default_rng(0).integers(0, 256, (*old[::-1], len(mode)), np.uint8)
    pixels = pixels // 128 * 255 if stark else pixels
    expected = np.asarray(Image.frombytes(mode, old, pixels.data).resize(new, Image.Resampling[filter]))
    rows = slice(top % new[1], top + 40)
    ways = [resized_rows, resized_down_first] if may_go_down_first(pixels, new) else [resized_rows]
    assert any(np.array_equal(way(pixels, new, filter, rows), expected[rows]) for way in ways)


@given(old=sizes, new=sizes)
def test_area_means_are_those_of_opencv(old, new):
    pixels, new = (
        np.random.default_rng(0).integers(0, 256, (*old[::-1], 3), np.uint8),
        tuple(map(min, old, new)),
    )
    expected = cv2.resize(pixels, new, interpolation=cv2.INTER_AREA)
    assert cv2.absdiff(averaged_down(pixels, new), expected).max() <= 1


def test_weights_beyond_the_picture_are_refused():
    inside, beyond = ((np.array([start], np.uint32), np.ones((1, 2), np.int32)) for start in (1, 2))
    with pytest.raises(ValueError, match="inputs that exist"):
        _core.resample(np.zeros((3, 3, 1), np.uint8), inside, beyond)
