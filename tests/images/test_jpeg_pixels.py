import io

import numpy as np
import pytest
from PIL import Image

import pictures
from knnrs.images.jpeg_pixels import sound_jpeg_pixels


@pytest.mark.parametrize("options", [{}, {"subsampling": 0}, {"subsampling": 1}, {"progressive": True}])
@pytest.mark.parametrize("size", [(333, 250), (320, 241), (17, 9)])
@pytest.mark.parametrize("factor", [1, 2, 4, 8])
def test_the_pixels_are_pillows_at_every_reduction(options, size, factor):
    data = pictures.encode(Image.fromarray(pictures.scene(0)).resize(size), **options)
    ours, theirs = (Image.open(io.BytesIO(data)) for _ in range(2))
    for image in ours, theirs:
        image.draft(None, (size[0] // factor, size[1] // factor))
    np.testing.assert_array_equal(sound_jpeg_pixels(ours), np.asarray(theirs))
