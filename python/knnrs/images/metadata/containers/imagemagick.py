"""The text chunks in which ImageMagick stores a JPEG's metadata in a PNG file, and then repeats it."""

import re
from collections.abc import Iterator
from contextlib import suppress

from knnrs.images.metadata.exif import all_entries
from knnrs.images.metadata.ifd import ASCII, RATIONALS, Entry
from knnrs.images.metadata.tags import MALFORMED

RAW_PROFILE = b"raw profile type "
# It cuts a long value off somewhere between these lengths.
_SPELT, _LONGEST = 4000, 4096
_XMP_ELEMENT = re.compile(rb"<([\w-]+:[\w-]+)>([^<]*)</")


def raw_profile(text: bytes) -> bytes:
    """The block in a text of the form: an empty line, its name, its length, hexadecimal digits."""
    _, _, _, digits = text.split(b"\n", 3)
    return bytes.fromhex(digits.decode())


class Repeats:
    """Tells the texts that only repeat a value of the same file's EXIF or XMP."""

    def __init__(self, exif_blocks: list[bytes], xmp_packets: list[bytes]) -> None:
        self._exif = {spelling[:_SPELT] for block in exif_blocks for spelling in _spellings(block)}
        self._xmp = {pair for packet in xmp_packets for pair in _XMP_ELEMENT.findall(packet)}

    def include(self, keyword: bytes, text: bytes) -> bool:
        if keyword.startswith(b"exif:") or keyword == b"unknown":
            return len(text) <= _LONGEST and text.rstrip(b". ")[:_SPELT] in self._exif
        return (keyword, text) in self._xmp


def _spellings(block: bytes) -> Iterator[bytes]:
    with suppress(*MALFORMED):  # The block's own tags report that.
        for entry in all_entries(block):
            yield _spelling(entry)


def _spelling(entry: Entry) -> bytes:
    if entry.type == ASCII:
        return re.sub(rb"[^ -~]", b".", entry.data).rstrip(b". ")
    words = [str(value) for value in entry.stored_numbers()]
    if entry.type in RATIONALS:
        words = [f"{a}/{b}" for a, b in zip(words[::2], words[1::2], strict=True)]
    return ", ".join(words).encode()
