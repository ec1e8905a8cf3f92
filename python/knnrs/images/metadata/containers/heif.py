"""The tags of a HEIF or AVIF file.

The picture is the primary item with its tiles, its alpha plane and its thumbnails. Every other item is
content. Writers number items as they like, so an item is known by its bytes, its properties and those
of the items that it refers to.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator

from knnrs.images.metadata import words
from knnrs.images.metadata.color import code_point_tags, profile_tags
from knnrs.images.metadata.common import density_tags, trailer_tags
from knnrs.images.metadata.containers.boxes import Box, box_tags, children, split_boxes
from knnrs.images.metadata.containers.heif_items import Item, ItemTable
from knnrs.images.metadata.exif import exif_tags
from knnrs.images.metadata.extents import Extents
from knnrs.images.metadata.tags import Tag, digest, frames_tag, tag
from knnrs.images.metadata.xmp import xmp_tags

# Dimensions, codec settings, depth, the role of an alpha plane, and the orientation.
_LAYOUT = (b"ispe", b"hvcC", b"av1C", b"pixi", b"auxC", b"irot", b"imir")
_CODED = (b"hvc1", b"av01")
_IMAGES = (*_CODED, b"grid", b"iden", b"iovl", b"jpeg", b"unci")
_ALPHA = (b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha", b"urn:mpeg:hevc:2015:auxid:1")
_PICTURE_REFERENCES = (b"dimg", b"auxl", b"thmb", b"prem")
_XMP = b"application/rdf+xml"
_STANDARD_NAMES = (b"", b"Color", b"Alpha", b"Image", b"HEVC Image")
_HDR_LEVELS = (b"clli", b"mdcv")
# Encoders pad a picture to whole coding blocks, and crop that away again.
_LARGEST_BLOCK = 64


def heif_tags(data: bytes) -> Iterator[Tag]:
    boxes, trailer = split_boxes(data)
    file = Extents(data)
    meta, position = None, 0
    for box in boxes:
        # What an `mdat` holds is claimed by the items.
        file.claim(position, box.start - position + (0 if box.name == b"mdat" else len(box.payload)))
        position = box.start + len(box.payload)
        if box.name == b"meta" and meta is None:
            meta = box.payload
        elif box.name not in (b"mdat", b"moov") and box is not boxes[0]:
            yield from box_tags(box)
    file.claim(position, len(trailer))
    yield from trailer_tags(trailer)
    if movies := [box.payload for box in boxes if box.name == b"moov"]:
        media = [box.payload for box in boxes if box.name == b"mdat"]
        yield frames_tag(_sample_count(movies[0]), [*movies, *media])
    if meta is not None:
        yield from _ItemReader(ItemTable(meta, file)).tags()
    if not movies:
        yield from file.unclaimed_tags()


def _sample_count(payload: bytes) -> int:
    """Of a sequence's first track."""
    for name in (b"trak", b"mdia", b"minf", b"stbl", b"stsz"):
        payload = next((box.payload for box in children(payload) if box.name == name), b"")
    return int.from_bytes(payload[8:12])


class _ItemReader:
    def __init__(self, table: ItemTable) -> None:
        self._table, self._items = table, dict(table.items)
        self._property_digests = [digest(box.name, box.payload) for box in table.properties]
        self._alpha_roles = {
            index
            for index, box in enumerate(table.properties)
            if box.name == b"auxC" and box.payload[4:].partition(b"\0")[0] in _ALPHA
        }
        self._picture = self._picture_items()
        self._digests: dict[int, bytes] = {}

    def tags(self) -> Iterator[Tag]:
        yield from self._picture_tags()
        others = {number: item for number, item in self._items.items() if number not in self._picture}
        tiles = {target for item in others.values() for target in item.targets(b"dimg")}
        frames = []
        for number, item in others.items():
            describes_picture = all(
                kind == b"cdsc" and target in self._picture for kind, target in item.references
            )
            if item.type == b"Exif" and describes_picture:
                yield from exif_tags(item.read()[4:])  # After the offset of the TIFF header.
            elif item.content_type == _XMP and describes_picture:
                yield from xmp_tags(item.read())
            elif item.type in _IMAGES and not item.targets(b"auxl") and not item.targets(b"thmb"):
                if number in tiles:
                    continue
                frames.append(self._digest(number))
            else:
                yield tag(self._words(item), "item", self._digest(number))
        if frames:
            yield frames_tag(1 + len(frames), frames)
        for box in self._table.other_boxes:
            yield from box_tags(box)
        yield from self._table.idat.unclaimed_tags()

    def _picture_items(self) -> set[int]:
        parts: defaultdict[int, list[int]] = defaultdict(list)
        for number, item in self._items.items():
            if item.type == b"grid":
                parts[number] += item.targets(b"dimg")
            is_alpha = not self._alpha_roles.isdisjoint(item.properties)
            for target in item.targets(b"thmb") + (item.targets(b"auxl") if is_alpha else []):
                parts[target].append(number)
        picture, pending = set(), [self._table.primary]
        while pending:
            picture.add(number := pending.pop())
            pending += parts.pop(number, [])
        return picture

    def _picture_tags(self) -> Iterator[Tag]:
        used = {index for item in self._items.values() for index in item.properties}
        shown = set(range(len(self._table.properties))) - used
        for number in self._picture:
            item = self._items[number]
            item.claim()
            shown.update(item.properties)
            if item.name not in _STANDARD_NAMES:
                yield tag(words.CAPTION, "item name", item.name)
            for kind, target in item.references:
                if kind not in _PICTURE_REFERENCES or target not in self._picture:
                    yield tag(words.EMBEDDED_IMAGE, "reference", kind, self._digest(target))
        for index in shown:
            yield from _property_tags(self._table.properties[index])
        primary = self._items[self._table.primary]
        if _is_cropped({box.name: box.payload for box in self._properties(primary)}):
            parts = (
                self._items[number].read() for number in (self._table.primary, *primary.targets(b"dimg"))
            )
            yield tag("pixels outside its crop", "uncropped", *parts)

    def _properties(self, item: Item) -> list[Box]:
        return [self._table.properties[index] for index in item.properties]

    def _digest(self, number: int) -> bytes:
        """References that form a loop end in a `RecursionError`, like any other damage."""
        if number not in self._digests:
            item = self._items[number]
            self._digests[number] = digest(
                *(item.type, item.name, item.content_type, item.read()),
                [self._property_digests[index] for index in item.properties],
                [(kind, target in self._picture or self._digest(target)) for kind, target in item.references],
            )
        return self._digests[number]

    def _words(self, item: Item) -> str:
        if item.type == b"tmap":
            return words.GAIN_MAP
        if item.type in _IMAGES:
            return words.image_words(b"".join(box.payload[:128] for box in self._properties(item)))
        if item.type == b"Exif" or item.content_type == _XMP:
            return "tags of another image"
        return f"an unknown {words.printable(item.content_type or item.type)} item"


def _property_tags(box: Box) -> Iterator[Tag]:
    if box.name == b"colr" and box.payload.startswith(b"nclx"):
        yield from code_point_tags(*struct.unpack(">4xHH3x", box.payload))
    elif box.name == b"colr":
        yield from profile_tags(box.payload[4:])
    elif box.name == b"pasp":
        width, height = struct.unpack(">II", box.payload)
        yield from density_tags(height, width, None)
    elif box.name in _HDR_LEVELS:
        yield tag("HDR levels", box.name, box.payload)
    elif box.name not in (*_LAYOUT, b"clap"):
        yield from box_tags(box)


def _is_cropped(properties: dict[bytes, bytes]) -> bool:
    if b"clap" not in properties:
        return False
    width, height = struct.unpack(">4xII", properties[b"ispe"])
    across, across_divisor, down, down_divisor = struct.unpack_from(">4I", properties[b"clap"])
    return bool(max(width - across / across_divisor, height - down / down_divisor) >= _LARGEST_BLOCK)
