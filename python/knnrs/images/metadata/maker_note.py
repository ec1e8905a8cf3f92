"""Maker notes, which are compared whole but for the offsets in them.

Many are a directory whose offsets count from the start of the EXIF block. A writer that moves one either
corrects these (exiftool) or leaves them wrong (Pillow), so its values are found from its own layout.
"""

import re
import struct
from contextlib import suppress

from knnrs.images.metadata.extents import Extents
from knnrs.images.metadata.ifd import value_bytes
from knnrs.images.metadata.rewritten import is_padding
from knnrs.images.metadata.tags import MALFORMED, Tag, digest, tag
from knnrs.images.metadata.words import MAKER_NOTE

# By its first bytes: where a note's directory begins, and how many bytes lie between that and the values.
_LAYOUTS = {b"SONY": (12, 0), b"Panasonic": (12, 0), b"OLYMP\0": (8, 4), b"": (0, 4)}
_ENTRY_BYTES, _INLINE_BYTES = 12, 4
_CANON_FOOTER = re.compile(rb"(II\*\0|MM\0\*)....", re.DOTALL)  # With the offset that the note once had.


def maker_note_tag(note: bytes) -> Tag:
    for order in "<>":
        with suppress(*MALFORMED):
            return tag(MAKER_NOTE, "maker note entries", order, *_parts(note, order))
    return tag(MAKER_NOTE, "maker note", note)


def _parts(note: bytes, order: str) -> list[bytes]:
    """All but offsets and padding, so that a wrong guess at the layout hides nothing else."""
    start, gap = next(layout for prefix, layout in _LAYOUTS.items() if note.startswith(prefix))
    extents = Extents(note[:-8] if _CANON_FOOTER.fullmatch(note[-8:]) else note)
    (count,) = struct.unpack(order + "H", extents.read(start, 2))
    entries = list(struct.iter_unpack(order + "HHII", extents.read(start + 2, count * _ENTRY_BYTES)))
    first = min(field for _, type, length, field in entries if value_bytes(type, length) > _INLINE_BYTES)
    base = start + 2 + count * _ENTRY_BYTES + gap - first
    parts = []
    for number, type, length, field in entries:
        size = value_bytes(type, length)
        inline = size <= _INLINE_BYTES
        value = struct.pack(order + "I", field)[:size] if inline else extents.read(base + field, size)
        parts.append(digest(number, type, length, value))
    return [*sorted(parts), *(rest for rest in extents.unclaimed() if not is_padding(rest))]
