"""The items of a HEIF or AVIF file, put together from the tables in its `meta` box (ISO/IEC 23008-12)."""

from collections import defaultdict
from dataclasses import dataclass, field

from knnrs.images.metadata.containers.boxes import Box, Fields, children
from knnrs.images.metadata.extents import Extents

_TABLES = (b"hdlr", b"dinf", b"pitm", b"iinf", b"iloc", b"iref", b"iprp", b"idat")
_IN_FILE, _IN_IDAT = 0, 1


@dataclass
class Item:
    type: bytes = b""
    name: bytes = b""
    content_type: bytes = b""
    extents: list[tuple[Extents, int, int]] = field(default_factory=list)
    properties: list[int] = field(default_factory=list)
    references: list[tuple[bytes, int]] = field(default_factory=list)

    def targets(self, kind: bytes) -> list[int]:
        return [target for name, target in self.references if name == kind]

    def read(self) -> bytes:
        return b"".join(source.read(start, length) for source, start, length in self.extents)

    def claim(self) -> None:
        for source, start, length in self.extents:
            source.claim(start, length)


class ItemTable:
    def __init__(self, meta: bytes, file: Extents) -> None:
        self.items: defaultdict[int, Item] = defaultdict(Item)
        self.properties: list[Box] = []
        self.other_boxes: list[Box] = []
        tables = {}
        for box in children(meta[4:]):
            if box.name in _TABLES and box.name not in tables:
                tables[box.name] = box.payload
            else:
                self.other_boxes.append(box)
        self.idat = Extents(tables.get(b"idat", b""))
        self.primary = int.from_bytes(tables[b"pitm"][4:])
        self._read_types(Fields(tables[b"iinf"]))
        self._read_locations(Fields(tables[b"iloc"]), {_IN_FILE: file, _IN_IDAT: self.idat})
        self._read_references(Fields(tables.get(b"iref", bytes(4))))
        for box in children(tables[b"iprp"]):
            if box.name == b"ipco" and not self.properties:
                self.properties = children(box.payload)
            elif box.name == b"ipma":
                self._read_associations(Fields(box.payload))
            else:
                self.other_boxes.append(box)

    def _read_types(self, fields: Fields) -> None:
        fields.take(4 if fields.version_and_flags()[0] else 2)
        for box in children(fields.rest()):
            entry = Fields(box.payload)
            version, _ = entry.version_and_flags()
            if box.name != b"infe" or version < 2:
                raise ValueError("not the description of an item")
            item = self.items[entry.number(2 if version == 2 else 4)]
            entry.take(2)
            item.type = entry.take(4)
            item.name, _, item.content_type = entry.rest().rstrip(b"\0").partition(b"\0")

    def _read_locations(self, fields: Fields, sources: dict[int, Extents]) -> None:
        version, _ = fields.version_and_flags()
        offset_size, length_size = divmod(fields.number(1), 16)
        base_size, index_size = divmod(fields.number(1), 16)
        id_size = 2 if version < 2 else 4
        for _ in range(fields.number(id_size)):
            item = self.items[fields.number(id_size)]
            source = sources[fields.number(2) if version else _IN_FILE]
            is_elsewhere, base = fields.number(2), fields.number(base_size)
            for _ in range(fields.number(2)):
                fields.take(index_size if version else 0)
                start, length = base + fields.number(offset_size), fields.number(length_size)
                if is_elsewhere or not length:
                    raise ValueError("an item lies in another file, or has no length")
                item.extents.append((source, start, length))
        fields.finish()

    def _read_references(self, fields: Fields) -> None:
        id_size = 4 if fields.version_and_flags()[0] else 2
        for box in children(fields.rest()):
            entry = Fields(box.payload)
            item = self.items[entry.number(id_size)]
            item.references += [(box.name, entry.number(id_size)) for _ in range(entry.number(2))]
            entry.finish()

    def _read_associations(self, fields: Fields) -> None:
        version, flags = fields.version_and_flags()
        size, mask = (2, 0x7FFF) if flags & 1 else (1, 0x7F)  # The top bit marks an essential property.
        for _ in range(fields.number(4)):
            item = self.items[fields.number(4 if version else 2)]
            indices = [fields.number(size) & mask for _ in range(fields.number(1))]
            item.properties += [index - 1 for index in indices if index]
        fields.finish()
