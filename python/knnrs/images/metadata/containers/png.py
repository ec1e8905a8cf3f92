"""The chunks of a PNG or APNG file."""

import struct
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator

from knnrs.images.metadata import rewritten, words
from knnrs.images.metadata.color import chromaticity_tags, code_point_tags, gamma_tags, profile_tags
from knnrs.images.metadata.common import METRE, as_utf8, comment_tags, density_tags, trailer_tags, unknown_tag
from knnrs.images.metadata.containers.imagemagick import RAW_PROFILE, Repeats, raw_profile
from knnrs.images.metadata.exif import exif_tags
from knnrs.images.metadata.extents import cut
from knnrs.images.metadata.iptc import iptc_tags, photoshop_tags
from knnrs.images.metadata.tags import Tag, digest, frames_tag, or_opaque, tag
from knnrs.images.metadata.xmp import XMP_PREFIX, xmp_tags

_SIGNATURE_BYTES = 8
_INDEXED = 3
_FIXED_ONE = 100_000
_ANIMATION = (b"acTL", b"fcTL", b"fdAT")
_TEXTS = (b"tEXt", b"zTXt", b"iTXt")
# All of a file's text and profiles may inflate to this. What lies beyond is compared as it is stored.
_INFLATED_BYTES, _INFLATED_PER_BYTE = 1 << 21, 4
_Reader = Callable[[bytes], Iterator[Tag]]
_RAW_PROFILES: dict[bytes, _Reader] = {
    **{b"exif": exif_tags, b"app1": exif_tags, b"xmp": xmp_tags, b"iptc": iptc_tags},
    **{b"8bim": photoshop_tags, b"icc": profile_tags, b"icm": profile_tags},
}


def png_tags(data: bytes) -> Iterator[Tag]:
    chunks, end = _chunks(data)
    reader = _ChunkReader(len(data))
    pixels, previous = [], b""
    for name, start, length in chunks:
        if reader.is_pixels(name, previous):
            pixels.append((start - 4, start + length))
            if name in (b"IHDR", b"PLTE"):
                reader.layout[name] = data[start : start + length]
            reader.layout.setdefault(name, b"")
        else:
            chunk = data[start - 4 : start + length + 4]
            yield from or_opaque(reader.tags(chunk), chunk, f"{words.printable(name)} chunk")
        previous = name
    yield from reader.text_tags()
    if any(name in reader.layout for name in _ANIMATION):
        # The first frame counts too, because later ones are drawn over it.
        names = [name for name, _, _ in chunks if name in (b"IDAT", b"fcTL")]
        count = names.count(b"fcTL") + (names[:1] == [b"IDAT"])
        yield frames_tag(count, (digest(data[start:stop]) for start, stop in pixels))
    yield from trailer_tags(data[end:])


def _chunks(data: bytes) -> tuple[list[tuple[bytes, int, int]], int]:
    """The name, start and length of each chunk before the last, and where the last one ends."""
    chunks: list[tuple[bytes, int, int]] = []
    position = _SIGNATURE_BYTES
    while True:
        length, name = struct.unpack_from(">I4s", data, position)
        if name == b"IEND" and not length:
            return chunks, position + 12
        chunks.append((name, position + 8, length))
        position += 12 + length


class _ChunkReader:
    def __init__(self, file_bytes: int) -> None:
        self.layout: dict[bytes, bytes] = {}
        self._texts: list[tuple[bytes, bytes, bytes]] = []
        self._blocks: defaultdict[_Reader, list[bytes]] = defaultdict(list)
        self._allowance = _INFLATED_BYTES + _INFLATED_PER_BYTE * file_bytes

    def is_pixels(self, name: bytes, previous: bytes) -> bool:
        """Whether a decoder uses the chunk, which it does not if that is repeated or out of place."""
        if name in _ANIMATION or name == previous == b"IDAT":
            return True
        if name in self.layout or b"IDAT" in self.layout:
            return False
        return name in (b"IHDR", b"IDAT", b"tRNS") or (name == b"PLTE" and self._is_indexed())

    def tags(self, chunk: bytes) -> Iterator[Tag]:
        name, payload = chunk[:4], chunk[4:-4]
        if zlib.crc32(chunk[:-4]) != int.from_bytes(chunk[-4:]):
            raise ValueError("wrong checksum")
        if name in _TEXTS:
            yield from self._read_text(name, payload)
        elif name == b"eXIf":
            yield from self._block_tags(exif_tags, payload)
        elif name == b"iCCP":
            yield from profile_tags(self._inflate(payload.partition(b"\0")[2][1:]))
        elif name == b"cICP":
            yield from code_point_tags(*struct.unpack("BB2x", payload))
        elif name == b"gAMA":
            yield from gamma_tags(struct.unpack(">I", payload)[0] / _FIXED_ONE)
        elif name == b"cHRM":
            yield from chromaticity_tags([value / _FIXED_ONE for value in struct.unpack(">8I", payload)])
        elif name == b"pHYs":
            x, y, unit = struct.unpack(">IIB", payload)
            yield from density_tags(x, y, METRE if unit else None)
        elif name == b"bKGD":
            yield from self._background_tags(payload)
        elif len(payload) not in rewritten.PNG_CHUNKS.get(name, ()):
            yield unknown_tag(name, "chunk", payload)

    def text_tags(self) -> Iterator[Tag]:
        """Left until all chunks are read, because a text may only repeat a later one."""
        if not self._texts:
            return
        repeats = Repeats(self._blocks[exif_tags], self._blocks[xmp_tags])
        for keyword, language, text in self._texts:
            name = keyword.decode("latin-1")
            if not rewritten.is_software(name, text) and not repeats.include(keyword, text):
                said = words.FIELD_WORDS.get(name, f'the text "{words.printable(keyword)}"')
                yield tag(said, "text", keyword, language, as_utf8(text))

    def _is_indexed(self) -> bool:
        return self.layout[b"IHDR"][9] == _INDEXED

    def _background_tags(self, payload: bytes) -> Iterator[Tag]:
        if self._is_indexed():
            (index,) = payload
            color, white = tuple(cut(self.layout[b"PLTE"], 3 * index, 3)), 255
        else:
            color = struct.unpack(">H" if len(payload) == 2 else ">3H", payload)
            white = (1 << self.layout[b"IHDR"][8]) - 1
        if set(color) != {white}:
            yield tag("a background colour", "background", [level / white for level in color])

    def _inflate(self, compressed: bytes) -> bytes:
        inflater = zlib.decompressobj()
        # A stream that fails has cost time too, so it is charged in full.
        allowance, self._allowance = self._allowance, 0
        data = inflater.decompress(compressed, allowance + 1)
        if not inflater.eof or inflater.unused_data or len(data) > allowance:
            raise ValueError("too long, cut off, or followed by more")
        self._allowance = allowance - len(data)
        return data

    def _block_tags(self, reader: _Reader, block: bytes) -> Iterator[Tag]:
        self._blocks[reader].append(block)
        return reader(block)

    def _read_text(self, name: bytes, payload: bytes) -> Iterator[Tag]:
        """Gives the tags of a block or a comment, and keeps any other text for `text_tags`."""
        keyword, text = payload.split(b"\0", 1)
        language = translation = b""
        if name == b"zTXt":
            text = self._inflate(text[1:])
        elif name == b"iTXt":
            is_compressed = text[0]
            language, translation, text = text[2:].split(b"\0", 2)
            text = self._inflate(text) if is_compressed else text
        kind, language = keyword.lower(), (language + b"\0" + translation).rstrip(b"\0")
        if keyword == b"XML:com.adobe.xmp":
            yield from self._block_tags(xmp_tags, text)
        elif kind.startswith(RAW_PROFILE) and (reader := _RAW_PROFILES.get(kind.removeprefix(RAW_PROFILE))):
            block = raw_profile(text)
            yield from self._block_tags(xmp_tags if block.startswith(XMP_PREFIX) else reader, block)
        elif kind == b"comment" and not language:
            yield from comment_tags(text)
        elif not rewritten.PNG_KEYWORDS.fullmatch(keyword):
            self._texts.append((keyword, language, text))
