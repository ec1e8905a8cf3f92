"""Colour JPEGs straight from libjpeg-turbo, which is quicker than Pillow and tells of any warning."""

from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile


def sound_jpeg_pixels(image: Image.Image) -> NDArray[np.uint8] | None:
    """What Pillow gives for an opened JPEG, at its draft's size. None if there is anything odd."""
    if isinstance(image, JpegImageFile) and image.mode == "RGB" and image.fp:
        import simplejpeg

        image.fp.seek(0)
        # Beyond the bytes of its pixels, a file is mostly a trailer, which need not be held in memory.
        scale = image.decoderconfig[0] if image.decoderconfig else 1
        data = image.fp.read(4 * image.width * image.height * scale**2 + (1 << 20))
        size = {"min_width": image.width, "min_height": image.height} if scale > 1 else {}
        with suppress(ValueError):
            pixels = np.asarray(simplejpeg.decode_jpeg(data, **size))
            return pixels if pixels.shape[1::-1] == image.size else None
    return None
