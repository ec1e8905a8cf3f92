"""The tags that many formats have, keyed alike so that they are contained across formats."""

from collections.abc import Iterator

from knnrs.images.metadata import rewritten, words
from knnrs.images.metadata.tags import Tag, tag

# Units of length, as inches. Without a unit a density gives only the shape of a pixel.
INCH, CENTIMETRE, METRE = 1.0, 1 / 2.54, 100 / 2.54
# By the values of TIFF's ResolutionUnit.
RESOLUTION_UNITS = {2: INCH, 3: CENTIMETRE}
_SHAPE_DIGITS = 3


def as_utf8(text: bytes) -> bytes:
    """A text that may be UTF-8 or Latin-1, without what pads it."""
    text = text.rstrip(b"\0 \t\r\n")
    try:
        text.decode()
    except UnicodeDecodeError:
        return text.decode("latin-1").encode()
    return text


def comment_tags(comment: bytes) -> Iterator[Tag]:
    text = as_utf8(comment).lstrip()
    if text and not rewritten.ENCODER_COMMENTS.fullmatch(text):
        yield tag(words.COMMENT, "comment", text)


def density_tags(x: float, y: float, unit: float | None) -> Iterator[Tag]:
    """For `x` and `y` pixels in each `unit` of length."""
    if unit is not None:
        dpi = round(x / unit), round(y / unit)
        if not rewritten.DEFAULT_DPI.issuperset(dpi):
            yield tag(f"a density of {max(dpi):.6g} dpi", "density", dpi)
            return
    if x and y and (shape := round(x / y, _SHAPE_DIGITS)) != 1:
        yield tag("a pixel aspect ratio", "aspect", shape)


def trailer_tags(trailer: bytes) -> Iterator[Tag]:
    """For the bytes after a format's own end."""
    if trailer.count(0) != len(trailer):
        yield tag(_trailer_words(trailer), "trailer", trailer)


def _trailer_words(trailer: bytes) -> str:
    if b"ftyp" in trailer and b"mdat" in trailer:
        return words.VIDEO
    if trailer.endswith(b"SEFT"):
        return words.SAMSUNG
    return words.EMBEDDED_IMAGE if trailer.startswith(b"\xff\xd8\xff") else "data after the picture"


def unknown_tag(name: bytes, noun: str, payload: bytes) -> Tag:
    """For a chunk, box or other `noun` that is not understood."""
    return tag(f"an unknown {words.printable(name)} {noun}", noun, name, payload)
