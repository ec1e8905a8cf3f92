"""XMP properties, keyed by their meaning in RDF and not by how the XML spells them."""

import re
from collections.abc import Iterator
from fractions import Fraction
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser

from knnrs.images.metadata import rewritten, words
from knnrs.images.metadata.common import RESOLUTION_UNITS, density_tags
from knnrs.images.metadata.tags import Tag, digest, or_opaque, tag

XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"
_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_TIFF = "{http://ns.adobe.com/tiff/1.0/}"
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_WRAPPERS = ("packet", "{adobe:ns:meta/}xmpmeta", "{adobe:ns:meta/}xapmeta", _RDF + "RDF")
_DESCRIPTION, _SEQ, _BAG, _ALT = (_RDF + name for name in ("Description", "Seq", "Bag", "Alt"))
_ABOUT = (_RDF + "about", "about")
# The namespaces whose properties are named as EXIF names them.
_EXIF_LIKE = (_TIFF, "{http://ns.adobe.com/exif/1.0/}", "{http://ns.adobe.com/xap/1.0/}")
_DENSITY = (_TIFF + "XResolution", _TIFF + "YResolution", _TIFF + "ResolutionUnit")
_NAMESPACE_WORDS = {"camera-raw-settings": words.EDITS, "darktable": words.EDITS}
_PACKET_MARKS = re.compile(rb"<\?(?:xpacket|xml|adobe-xap-filters)\s[^<>]*\?>")
# The parser copies a namespace into every name that uses it, so a long one would take quadratic memory.
_LONG_NAMESPACE = re.compile(rb"""xmlns[^=<>]{0,256}=\s*("[^"<]{256}|'[^'<]{256})|xmlns[^=<>]{257}""")
_NUMBER = re.compile(r"\d{1,10}([./]\d{1,20})?")


def xmp_tags(packet: bytes) -> Iterator[Tag]:
    return or_opaque(_packet_tags(packet), packet, "XMP")


def _packet_tags(packet: bytes) -> Iterator[Tag]:
    text = _PACKET_MARKS.sub(b"", packet.removeprefix(XMP_PREFIX).rstrip(b"\0 \r\n"))
    if _LONG_NAMESPACE.search(text):
        raise ValueError("a namespace is too long")
    parser = XMLParser(target=TreeBuilder(insert_comments=True, insert_pis=True))
    # Inside an element a document type is an error, so no entity can be declared or fetched.
    parser.feed(b"<packet>" + text.removeprefix(b"\xef\xbb\xbf") + b"</packet>")
    density: dict[str, float] = {}
    for field in _properties(parser.close()):
        if field.tag in _DENSITY and field.tag not in density and _NUMBER.fullmatch(field.text or ""):
            density[field.tag] = float(Fraction(field.text or ""))
        elif field.tag not in rewritten.XMP_PROPERTIES:
            yield from _property_tags(field)
    x = density.get(_DENSITY[0], density.get(_DENSITY[1], 0))
    unit = RESOLUTION_UNITS.get(int(density.get(_DENSITY[2], 2)))
    yield from density_tags(x, density.get(_DENSITY[1], x), unit)


def _properties(node: Element) -> Iterator[Element]:
    """The top-level properties, and whatever else stands among the wrappers."""
    if node.tag in _WRAPPERS:
        for field in _fields(node):
            yield from _properties(field)
    elif node.tag == _DESCRIPTION:
        yield from _fields(node)
    else:
        yield node


def _fields(node: Element) -> list[Element]:
    """The attributes and the children alike, since RDF allows either for a simple value."""
    fields = []
    for name, value in node.attrib.items():
        is_syntax = (name, value) in ((_RDF + "parseType", "Resource"), (_LANGUAGE, "x-default"))
        if not is_syntax and not (name in _ABOUT and (not value or value.startswith("uuid:"))):
            fields.append(Element(name))
            fields[-1].text = value
    if (len(node) or node.tag in (*_WRAPPERS, _DESCRIPTION)) and _has_loose_text(node):
        raise ValueError("text outside any property")
    return [*fields, *node]


def _has_loose_text(node: Element) -> bool:
    return any(text and not text.isspace() for text in (node.text, *(child.tail for child in node)))


def _name(node: Element) -> str:
    return node.tag if isinstance(node.tag, str) else "{}comment"


def _value(node: Element) -> bytes:
    fields = _fields(node)
    if len(fields) == 1 and fields[0].tag == _DESCRIPTION:
        return _value(fields[0])
    values = [digest(_name(field), _value(field)) for field in fields]
    text = "" if len(node) else (node.text or "").strip()
    return digest(text, *(values if node.tag == _SEQ else sorted(values)))


def _property_tags(node: Element) -> Iterator[Tag]:
    name, text, fields = _name(node), (node.text or "").strip(), _fields(node)
    namespace, _, local = name.rpartition("}")
    if name.startswith(_EXIF_LIKE) and rewritten.is_rewritten(local, text):
        return
    otherwise = next((said for part, said in _NAMESPACE_WORDS.items() if part in namespace), "XMP tags")
    said = words.field_words(local, text, otherwise)
    # Writers disagree on whether keywords and Photoshop's text layers have an order.
    unordered = (_BAG, _ALT, _SEQ) if said == words.KEYWORDS or local == "TextLayers" else (_BAG, _ALT)
    # A tag for each item, so that a subset is contained.
    is_set = len(fields) == 1 and fields[0].tag in unordered and (len(fields[0]) or not fields[0].text)
    name_key = digest(name)
    for item in _fields(fields[0]) if is_set else [node]:
        yield tag(said, "xmp", name_key, _value(item))
