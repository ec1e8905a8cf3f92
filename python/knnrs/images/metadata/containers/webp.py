"""The chunks of a WebP file."""

from collections.abc import Iterator

from knnrs.images.formats import webp_chunks
from knnrs.images.metadata.color import profile_tags
from knnrs.images.metadata.common import trailer_tags, unknown_tag
from knnrs.images.metadata.exif import exif_tags
from knnrs.images.metadata.extents import cut
from knnrs.images.metadata.tags import Tag, frames_tag
from knnrs.images.metadata.xmp import xmp_tags

# ImageMagick 6 misspells the name of the XMP chunk.
_BLOCKS = {b"EXIF": exif_tags, b"XMP ": xmp_tags, b"XMP\0": xmp_tags, b"ICCP": profile_tags}
_BITSTREAMS = (b"VP8 ", b"VP8L")
_CANVAS = slice(4, 10)


def webp_tags(data: bytes) -> Iterator[Tag]:
    position = 12
    expected = {b"VP8X", b"ALPH", *_BITSTREAMS}  # What a decoder can still use.
    canvas, animation = b"", []
    for name, start, end in webp_chunks(data):
        payload = cut(data, start, end - start)
        position = end + len(payload) % 2
        if name in expected:
            expected = set() if name in _BITSTREAMS else expected - {name, b"VP8X"}
            canvas = payload[_CANVAS] if name == b"VP8X" else canvas
        elif name in (b"ANIM", b"ANMF"):
            expected = set()
            animation += [name, payload]
        elif name in _BLOCKS:
            yield from _BLOCKS[name](payload)
        else:
            yield unknown_tag(name, "chunk", payload)
    if animation:
        yield frames_tag(animation[::2].count(b"ANMF"), [canvas, *animation])
    yield from trailer_tags(data[position:])
