"""Opens TIFF files, which Pillow alone does not do for deep colour or for very large pictures."""

from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base as Tag

from knnrs.images.srgb import scale_to_bytes

Tags = TiffImagePlugin.ImageFileDirectory_v2

_BIG_TIFF = 43
_RGB, _PLANAR, _FLOAT = 2, 2, 3


def read_tags(file: IO[bytes]) -> Tags:
    """The tags of the first page."""
    header = file.read(16)
    tags = Tags(header if header[2] == _BIG_TIFF else header[:8])
    file.seek(tags.next)
    tags.load(file)
    file.seek(0)
    return tags


def open_tiff(file: IO[bytes], tags: Tags) -> Image.Image:
    if _is_deep_color(tags):
        return _read_deep_color(file, tags)
    image = TiffImagePlugin.TiffImageFile(file)
    # The reader applies Pillow's process-wide size limit, unless the memory is there already.
    image.im = Image.new(image.mode, (tags[Tag.ImageWidth], tags[Tag.ImageLength]), None).im
    return image


def is_planar(tags: Tags) -> bool:
    """Whether there are several channels, stored one after the other."""
    return bool(tags.get(Tag.SamplesPerPixel, 1) > 1 and tags.get(Tag.PlanarConfiguration) == _PLANAR)


def read_with_opencv(data: bytes) -> NDArray[Any]:
    """A file's samples at their own depth, shaped (h, w, c), with red first."""
    import cv2

    try:
        samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error as error:
        raise OSError(error.err) from error
    if samples is None:
        raise OSError("its samples cannot be read")
    samples = np.atleast_3d(samples)
    return samples if samples.shape[2] < 3 else samples[:, :, [2, 1, 0, 3][: samples.shape[2]]]


def _is_deep_color(tags: Tags) -> bool:
    bits = tags.get(Tag.BitsPerSample, (1,))
    return bool(
        tags.get(Tag.PhotometricInterpretation) == _RGB
        and not is_planar(tags)
        and bits[0] > 8
        and (tags.get(Tag.SamplesPerPixel) == 3 or _FLOAT in tags.get(Tag.SampleFormat, ()))
    )


def _read_deep_color(file: IO[bytes], tags: Tags) -> Image.Image:
    # OpenCV has turned the picture upright already.
    image = Image.fromarray(scale_to_bytes(read_with_opencv(file.read())))
    image.format, image.info["icc_profile"] = "TIFF", tags.get(Tag.InterColorProfile)
    image.n_frames = 2 if tags.next else 1  # type: ignore[attr-defined]
    return image
