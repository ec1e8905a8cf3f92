import numpy as np
import pytest

import pictures
from knnrs import read_image
from knnrs.features import pipeline
from knnrs.features.registry import FeatureKind
from knnrs.images.decode import SHARED_PIXELS, decode


def kind(extract, max_pixels=100, batch_size=1):
    return FeatureKind("toy", {}, max_pixels, extract, batch_size)


def flat(shade):
    return np.full((4, 4, 3), shade, np.uint8)


def test_one_decode_gives_each_extractor_the_pixels_it_would_read_alone(tmp_path, monkeypatch):
    path, sizes = pictures.save(tmp_path / "large.jpg", pictures.scene(0, (1600, 1200))), []
    monkeypatch.setattr(pipeline, "decode", lambda source, size: sizes.append(size) or decode(source, size))
    areas = 3000, SHARED_PIXELS
    kinds = [kind(lambda batch: [picture.pixels for picture in batch], area) for area in areas]
    (extraction,) = pipeline.extract_stream([path], kinds)
    assert sizes == [SHARED_PIXELS]
    for pixels, area in zip(extraction.features, areas, strict=True):
        np.testing.assert_array_equal(pixels, read_image(path, max_pixels=area))


@pytest.mark.parametrize("batch_size", [1, 3])
def test_a_picture_that_fails_takes_no_other_with_it(batch_size, tmp_path):
    def shades(batch):
        return [int(picture.pixels[0, 0, 0]) for picture in batch]

    inverse = kind(lambda batch: [12 // shade for shade in shades(batch)], batch_size=batch_size)
    sources = [flat(1), tmp_path / "absent.jpg", flat(0), flat(3), flat(4)]
    found = list(pipeline.extract_stream(sources, [kind(shades), inverse]))
    assert [one.features for one in found] == [[1, 12], [], [0], [3, 4], [4, 3]]
    assert [type(one.error) for one in found if one.error] == [FileNotFoundError, ZeroDivisionError]


def test_an_unusable_extractor_ends_the_stream():
    def extract(batch):
        raise OSError("no weights")

    with pytest.raises(OSError, match="no weights"):
        list(pipeline.extract_stream([flat(1), flat(2)], [kind(extract)]))
