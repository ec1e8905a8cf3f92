"""The segments of a JPEG file, before and between its scans, and what follows its end."""

import struct
from collections import defaultdict
from collections.abc import Iterator

from knnrs.images.jpeg_segments import EOI, SOS, read_segments
from knnrs.images.metadata import words
from knnrs.images.metadata.color import profile_tags
from knnrs.images.metadata.common import RESOLUTION_UNITS, comment_tags, density_tags, trailer_tags
from knnrs.images.metadata.exif import EXIF_PREFIX, exif_tags
from knnrs.images.metadata.extents import Extents, cut
from knnrs.images.metadata.ifd import Directories
from knnrs.images.metadata.iptc import PHOTOSHOP_PREFIX, photoshop_tags
from knnrs.images.metadata.rewritten import JPEG_SEGMENTS, is_padding
from knnrs.images.metadata.tags import Tag, or_opaque, tag
from knnrs.images.metadata.xmp import XMP_PREFIX, xmp_tags

_APP0, _APP1, _APP2, _APP13, _APP15 = 0xE0, 0xE1, 0xE2, 0xED, 0xEF
_COM = 0xFE
# Frame headers, tables, scan headers, the number of lines and the restart interval.
_CODING = {*range(0xC0, 0xD0), *range(SOS, 0xDE)} - {0xC8}

_ICC_PREFIX, _MPF_PREFIX = b"ICC_PROFILE\0", b"MPF\0"
_EXTENDED_XMP_PREFIX = b"http://ns.adobe.com/xmp/extension/\0"
_GUID_BYTES, _JFIF_BYTES = 32, 14
# Blocks that may be spread over several segments.
_SPREAD = ((_APP2, _ICC_PREFIX), (_APP13, PHOTOSHOP_PREFIX), (_APP1, _EXTENDED_XMP_PREFIX))
_SEGMENT_WORDS = {
    b"FLIR\0": words.THERMAL,
    b"urn:iso:std:iso:ts:21496": words.GAIN_MAP,
    b"JP": "content credentials",
}
_MPF_VERSION, _MPF_COUNT, _MPF_ENTRIES = 0xB000, 0xB001, 0xB002
_DESCRIBED_WITHIN = 4096  # An embedded image's own segments say this early what it is.


def jpeg_tags(data: bytes) -> Iterator[Tag]:
    pieces: defaultdict[bytes, list[bytes]] = defaultdict(list)
    index: tuple[int, bytes] | None = None
    for stray, marker, start, payload, _ in read_segments(data):
        if not is_padding(stray):
            yield tag("data between segments", "stray", stray)
        if marker in _CODING or marker == EOI:
            continue
        if prefix := next((p for m, p in _SPREAD if m == marker and payload.startswith(p)), None):
            pieces[prefix].append(payload.removeprefix(prefix))
        elif marker == _APP2 and payload.startswith(_MPF_PREFIX) and index is None:
            index = start + len(_MPF_PREFIX), payload.removeprefix(_MPF_PREFIX)
        else:
            yield from _segment_tags(marker, payload)
    yield from _spread_tags(pieces)
    rest = Extents(data[start:])
    if index is not None:
        yield from or_opaque(_mpf_tags(index[1], rest, index[0] - start), index[1], "MPF index")
    for trailer in rest.unclaimed():
        yield from trailer_tags(trailer)


def _segment_tags(marker: int, payload: bytes) -> Iterator[Tag]:
    if marker == _COM:
        yield from comment_tags(payload)
    elif marker == _APP1 and payload.startswith(EXIF_PREFIX):
        yield from exif_tags(payload)
    elif marker == _APP1 and payload.startswith(XMP_PREFIX):
        yield from xmp_tags(payload)
    elif marker == _APP0 and _is_jfif(payload):
        unit, x, y = struct.unpack_from(">BHH", payload, 7)
        yield from density_tags(x, y, RESOLUTION_UNITS.get(unit + 1))
    elif not (marker in JPEG_SEGMENTS and JPEG_SEGMENTS[marker].fullmatch(payload)):
        name = f"APP{marker - _APP0}" if _APP0 <= marker <= _APP15 else f"FF{marker:02X}"
        known = (said for prefix, said in _SEGMENT_WORDS.items() if payload.startswith(prefix))
        yield tag(next(known, f"an unknown {name} segment"), "segment", marker, payload)


def _is_jfif(payload: bytes) -> bool:
    """Whether a segment holds the JFIF header, its thumbnail, and nothing else."""
    if not payload.startswith(b"JFIF\0") or len(payload) < _JFIF_BYTES:
        return False
    width, height = payload[_JFIF_BYTES - 2 : _JFIF_BYTES]
    return payload[_JFIF_BYTES + 3 * width * height :] in (b"", b"AMPF")  # Apple's sign that MPF follows.


def _spread_tags(pieces: dict[bytes, list[bytes]]) -> Iterator[Tag]:
    if profile := sorted(pieces[_ICC_PREFIX]):
        # Each piece begins with its number and the count. Readers drop a profile if these are wrong.
        if [tuple(piece[:2]) for piece in profile] == [(i + 1, len(profile)) for i in range(len(profile))]:
            yield from profile_tags(b"".join(piece[2:] for piece in profile))
        else:
            yield tag(words.PROFILE, "icc pieces", *profile)
    if pieces[PHOTOSHOP_PREFIX]:
        yield from photoshop_tags(b"".join(pieces[PHOTOSHOP_PREFIX]))
    packets = defaultdict(list)
    # Each piece begins with the packet's digest, its length, and the piece's offset.
    for piece in sorted(pieces[_EXTENDED_XMP_PREFIX]):
        packets[cut(piece, 0, _GUID_BYTES + 8)[:_GUID_BYTES]].append(piece[_GUID_BYTES + 8 :])
    for packet in packets.values():
        yield from xmp_tags(b"".join(packet))


def _mpf_tags(index: bytes, rest: Extents, base: int) -> Iterator[Tag]:
    """The further images of the Multi-Picture Format (CIPA DC-007), whose offsets count from `base`."""
    directories = Directories(index)
    following = directories.first
    while following:
        entries, following = directories.read(following)
        for entry in entries:
            if entry.number == _MPF_ENTRIES:
                images = struct.iter_unpack(entry.order + "III4x", entry.data)
                for number, (attributes, length, offset) in enumerate(images):
                    if offset:  # The first image has none.
                        image = rest.read(base + offset, length)
                        said = words.image_words(image[:_DESCRIBED_WITHIN])
                        yield tag(said, "mpf image", number, attributes, image)
            elif entry.number not in (_MPF_VERSION, _MPF_COUNT):
                yield tag("MPF tags", "mpf", entry.number, entry.text())
    directories.check()
    yield from directories.extents.unclaimed_tags()
