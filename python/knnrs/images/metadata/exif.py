"""The tags of an EXIF block and of a TIFF file, which is the same structure with pixels in it."""

import math
import re
from collections.abc import Iterator

from PIL import ExifTags
from PIL.ExifTags import Base

from knnrs.images.metadata import rewritten, words
from knnrs.images.metadata.color import chromaticity_tags, profile_tags
from knnrs.images.metadata.common import RESOLUTION_UNITS, density_tags
from knnrs.images.metadata.ifd import ASCII, UNDEFINED, Directories, Entry
from knnrs.images.metadata.iptc import iptc_tags, photoshop_tags
from knnrs.images.metadata.maker_note import maker_note_tag
from knnrs.images.metadata.tags import Tag, digest, frames_tag, or_opaque, tag
from knnrs.images.metadata.xmp import xmp_tags

EXIF_PREFIX = b"Exif\0\0"
# Other containers may keep JPEG's prefix, and some phones even its marker and length.
_PREFIX = re.compile(rb"\A(\xff\xe1..)?Exif\0\0", re.DOTALL)
_NAMES = {
    "image": ExifTags.TAGS | {0xEA1C: "Padding", 0xEA1D: "OffsetSchema"},
    "gps": ExifTags.GPSTAGS,
    "interop": ExifTags.TAGS | {1: "InteropIndex", 2: "InteropVersion"},
    "thumbnail": ExifTags.TAGS,
}
# Writers mix up the main directory and the EXIF directory, whose numbers do not overlap.
_POINTERS: dict[int, str] = {
    Base.ExifOffset: "image",
    Base.GPSInfo: "gps",
    Base.ExifInteroperabilityOffset: "interop",
}
_BLOCKS = {
    "XMLPacket": xmp_tags,
    "InterColorProfile": profile_tags,
    "IPTCNAA": iptc_tags,
    "ImageResources": photoshop_tags,
}
_PIXEL_EXTENTS: dict[int, int] = {
    Base.StripOffsets: Base.StripByteCounts,
    Base.TileOffsets: Base.TileByteCounts,
    Base.JpegIFOffset: Base.JpegIFByteCount,
}
_DENSITY = ("XResolution", "YResolution", "ResolutionUnit")
_CHROMATICITIES = {"WhitePoint": 0, "PrimaryChromaticities": 2}
_CAMERA_NUMBERS = range(Base.ExposureTime, 0xA500)
_EMPTY_USER_COMMENTS = ("", "ASCII", "UNICODE")  # Only the name of a character set.
_IMAGE_DEPTH = 32997  # The number of slices in a volume.
_ALPHA = ((), (1,), (2,))  # The values of ExtraSamples that the decoder sees all of.


def exif_tags(block: bytes) -> Iterator[Tag]:
    block = _PREFIX.sub(b"", block)
    return or_opaque(_exif_tags(block), block, "EXIF")


def all_entries(block: bytes) -> Iterator[Entry]:
    """The entries of all of a block's directories. Raises where it is malformed."""
    directories = Directories(_PREFIX.sub(b"", block))
    pending = [directories.first]
    while pending:
        offset = pending.pop()
        entries, following = directories.read(offset)
        yield from entries
        if following and offset == directories.first:
            pending.append(following)
        pending += (entry.integers()[0] for entry in entries if entry.number in _POINTERS)


def _exif_tags(block: bytes) -> Iterator[Tag]:
    if rewritten.is_padding(block):
        return
    directories = Directories(block)
    entries, following = directories.read(directories.first)
    yield from _directory_tags(directories, entries, "image")
    if following:
        entries, _ = directories.read(following)
        yield from _directory_tags(directories, entries, "thumbnail")
        for start, length in _pixel_extents(entries):
            directories.extents.claim(start, length)
    directories.check()
    yield from directories.extents.unclaimed_tags("unreferenced EXIF data")


def tiff_tags(data: bytes) -> Iterator[Tag]:
    directories = Directories(data)
    first, following = directories.read(directories.first)
    yield from _directory_tags(directories, first, "image")
    if any(map(_adds_channels, first)):
        yield tag(words.CHANNELS, "channels", _pixels_digest(directories, first))
    else:
        for start, length in _pixel_extents(first):
            directories.extents.claim(start, length)
    pages = []
    while following:
        entries, following = directories.read(following)
        keys = sorted(key for key, _ in _directory_tags(directories, entries, "image"))
        pages.append(digest(_pixels_digest(directories, entries), *keys))
    if pages:
        yield frames_tag(1 + len(pages), pages, "page")
    directories.check()
    yield from directories.extents.unclaimed_tags()


def _adds_channels(entry: Entry) -> bool:
    """Whether the first page has samples that decoding leaves out."""
    return entry.number == _IMAGE_DEPTH or (
        entry.number == Base.ExtraSamples and entry.numbers() not in _ALPHA
    )


def _pixel_extents(entries: list[Entry]) -> Iterator[tuple[int, int]]:
    by_number = {entry.number: entry for entry in entries}
    for offsets, lengths in _PIXEL_EXTENTS.items():
        if offsets in by_number:
            yield from zip(by_number[offsets].integers(), by_number[lengths].integers(), strict=True)


def _pixels_digest(directories: Directories, entries: list[Entry]) -> bytes:
    """Of a page's encoded pixels, and of the fields that say how to decode them."""
    layout = [
        (entry.number, entry.text())
        for entry in entries
        if _NAMES["image"].get(entry.number) in rewritten.FIELDS and entry.number not in _PIXEL_EXTENTS
    ]
    strips = (digest(directories.extents.read(*extent)) for extent in _pixel_extents(entries))
    return digest(directories.order, layout, *strips)


def _directory_tags(directories: Directories, entries: list[Entry], group: str) -> Iterator[Tag]:
    density = {}
    for entry in entries:
        name = _NAMES[group].get(entry.number, "")
        if entry.number in _POINTERS:
            for offset in filter(None, entry.integers()):
                yield from _directory_tags(directories, directories.read(offset)[0], _POINTERS[entry.number])
        elif name in _DENSITY and name not in density:
            (value,) = entry.numbers()
            density[name] = 0 if math.isnan(value) else value
        elif name not in rewritten.FIELDS:
            yield from _entry_tags(entry, name, group)
    if density and group != "thumbnail":
        x = density.get("XResolution", density.get("YResolution", 0))
        unit = RESOLUTION_UNITS.get(density.get("ResolutionUnit", 2))
        yield from density_tags(x, density.get("YResolution", x), unit)


def _entry_tags(entry: Entry, name: str, group: str) -> Iterator[Tag]:
    if name in _BLOCKS:
        yield from _BLOCKS[name](entry.data)
    elif name in _CHROMATICITIES:
        yield from chromaticity_tags(entry.numbers(), _CHROMATICITIES[name])
    elif name == "MakerNote":
        yield maker_note_tag(entry.data)
    elif not _says_nothing(entry, name, value := entry.text()):
        otherwise = words.CAMERA if name and entry.number in _CAMERA_NUMBERS else "EXIF tags"
        said = words.GPS if group == "gps" else words.field_words(name, value, otherwise)
        if name in rewritten.ROUNDED and entry.type not in (ASCII, UNDEFINED):
            value = " ".join(map(rewritten.ROUNDED[name], entry.numbers()))
        yield tag(said, "exif", group, entry.number, value)


def _says_nothing(entry: Entry, name: str, value: str) -> bool:
    if name == "UserComment":
        return value.rstrip("\0 ") in _EMPTY_USER_COMMENTS
    if name == "ImageDescription" and rewritten.ENCODER_COMMENTS.fullmatch(value.encode()):
        return True
    return rewritten.is_rewritten(name, value) or (entry.type == ASCII and not value)
