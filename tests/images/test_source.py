import hashlib
import io

import pytest
from PIL import Image

import pictures
from knnrs import UnreadableImageError
from knnrs.images.source import digest_of, open_source, rereadable


def test_a_file_has_one_digest_however_it_is_given(tmp_path, monkeypatch):
    content = pictures.save(tmp_path / "a.png", pictures.scene(0, (64, 48))).read_bytes()
    monkeypatch.chdir(tmp_path)
    assert rereadable("a.png") == tmp_path.resolve() / "a.png"
    for source in map(rereadable, ["a.png", content, bytearray(content), io.BytesIO(content)]):
        assert digest_of(source) == hashlib.sha256(content).digest()
        with open_source(source) as file:
            assert file.read() == content


def test_decoded_pictures_are_told_apart_by_pixels_and_shape():
    pixels = pictures.scene(0, (64, 48))
    images = pixels, Image.fromarray(pixels), pixels.reshape(64, 48, 3)
    array, image, reshaped = (digest_of(rereadable(each)) for each in images)
    assert array == image != reshaped


def test_what_is_no_picture_has_no_digest():
    with pytest.raises(UnreadableImageError, match="not a picture"):
        digest_of(b"some text")
