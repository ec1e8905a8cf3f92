"""Colour profiles and their shorter forms, which are content unless they only say sRGB."""

import functools
import io
from collections.abc import Iterator, Sequence

from PIL import Image

from knnrs.images.metadata import rewritten, words
from knnrs.images.metadata.tags import Tag, tag
from knnrs.images.srgb import to_srgb

_COLOR_SPACE = slice(16, 20)
_MODES = {b"RGB ": "RGB", b"GRAY": "L"}
# The largest sRGB profiles, with lookup tables, have 60 kB. This bounds what the cache holds.
_LARGEST_SRGB_PROFILE = 1 << 17
# Writers round a gamma of 1 / 2.2 to as little as 0.454, and D65 to 0.313.
_ROUNDING = 0.001


def profile_tags(profile: bytes) -> Iterator[Tag]:
    if len(profile) > _LARGEST_SRGB_PROFILE or not _is_srgb(profile):
        yield tag(words.PROFILE, "icc", profile)


def code_point_tags(primaries: int, transfer: int) -> Iterator[Tag]:
    """For a colour space in the code points of ITU-T H.273."""
    if primaries not in rewritten.SRGB_PRIMARIES or transfer not in rewritten.SRGB_TRANSFERS:
        yield tag(words.PROFILE, "cicp", primaries, transfer)


def gamma_tags(gamma: float) -> Iterator[Tag]:
    if not abs(gamma - rewritten.SRGB_GAMMA) <= _ROUNDING:
        yield tag("a gamma", "gamma", gamma)


def chromaticity_tags(values: Sequence[float], first: int = 0) -> Iterator[Tag]:
    """For x and y of white, red, green and blue, beginning at the `first` of these eight numbers."""
    for index, value in enumerate(values, first):
        if not abs(value - rewritten.SRGB_CHROMATICITIES[index]) <= _ROUNDING:
            yield tag(words.PROFILE, "chromaticities", first, tuple(values))
            return


@functools.lru_cache(maxsize=32)
def _is_srgb(profile: bytes) -> bool:
    """Judged by what the profile does to colours, since its name proves nothing."""
    from PIL import ImageCms

    if (mode := _MODES.get(profile[_COLOR_SPACE])) is None:
        return False
    try:
        # `to_srgb` ignores a damaged profile, which here is content.
        ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return False
    ramp = Image.frombytes("L", (256, 1), bytes(range(256))).convert(mode)
    shown = to_srgb(ramp, profile)
    if mode == "RGB":
        return shown is ramp
    return all(abs(level - index) <= 1 for index, level in enumerate(shown.convert("L").tobytes()))
