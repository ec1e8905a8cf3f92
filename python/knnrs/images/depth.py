"""Reads how deep a file's samples are, and the samples of more than 8 bits that Pillow would cut."""

import re
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL.ExifTags import Base as Tag

from knnrs.images.tiff import is_planar, read_tags, read_with_opencv

_PNG_DEPTH_AT, _PNG_COLOR_TYPE_AT, _PNG_GREY_ALPHA = 24, 25, 4
# A header's comments, item lists and ICC profile fit in this many bytes.
_LONGEST_HEADER = 1 << 20
_PPM_LARGEST_VALUE = re.compile(rb"P[2356](?:(?:\s|#[^\r\n]*+)++(\d+)){3}")
# The third byte of an AV1 configuration box has the flags high_bitdepth and twelve_bit.
_AV1_FLAGS = re.compile(rb"av1C\x81.(.)", re.DOTALL)
_HIGH_BITDEPTH, _TWELVE_BIT = 0x40, 0x20
# A JPEG 2000 codestream opens with its SIZ segment: geometry, a count, and three bytes a component.
_J2K_COMPONENTS = re.compile(rb"\xff\x4f\xff\x51.{36}\0(.)(.{12})", re.DOTALL)


class UnsupportedSamplesError(ValueError):
    """The picture may be sound, but its samples cannot be given exactly as grey or RGB."""


def depth_of(file: IO[bytes], format: str) -> int:
    """The bits a sample, from the header. Palettes and samples of fewer bits count as 8."""
    file.seek(0)
    depths = []
    if format == "PNG":
        depths = [file.read(_PNG_DEPTH_AT + 1)[_PNG_DEPTH_AT]]
    elif format == "TIFF":
        depths = list(read_tags(file).get(Tag.BitsPerSample, ()))
    elif format == "HEIF":
        from pillow_heif import open_heif

        depths = [open_heif(file).info["bit_depth"]]
    elif format == "AVIF":
        flags = [byte[0] for byte in _AV1_FLAGS.findall(file.read(_LONGEST_HEADER).partition(b"mdat")[0])]
        depths = [12 if each & _TWELVE_BIT else 10 for each in flags if each & _HIGH_BITDEPTH]
    elif format == "JPEG2000" and (match := _J2K_COMPONENTS.search(file.read(_LONGEST_HEADER))):
        depths = [(byte & 0x7F) + 1 for byte in match[2][: 3 * match[1][0] : 3]]
    elif format == "PPM":
        header = file.read(_LONGEST_HEADER)
        if match := _PPM_LARGEST_VALUE.match(header):
            depths = [int(match[1]).bit_length()]
        elif header.startswith(b"Pf"):
            depths = [32]
    return max([8, *depths])


def read_deep_samples(file: IO[bytes], format: str) -> NDArray[Any]:
    """The first frame, shaped (h, w, c). As with Pillow, only TIFF and HEIF come out upright."""
    file.seek(0)
    if format == "HEIF":
        from pillow_heif import open_heif

        return np.atleast_3d(np.array(open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)))
    if format == "TIFF" and is_planar(read_tags(file)):  # OpenCV would mix the planes up.
        raise UnsupportedSamplesError("deep samples in separate planes are not read")
    data = file.read()
    try:
        samples = read_with_opencv(data)
    except OSError as error:
        raise UnsupportedSamplesError(f"this build of OpenCV does not read its {format} samples") from error
    if format == "PNG" and data[_PNG_COLOR_TYPE_AT] == _PNG_GREY_ALPHA:
        return samples[:, :, [0, -1]]
    return samples
