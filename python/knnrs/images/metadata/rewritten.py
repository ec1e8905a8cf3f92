"""What any save rewrites, and nobody misses. Everything that is not named here is content."""

import re
from collections.abc import Callable

# Fields by their EXIF or TIFF name, which XMP's copies of them share.
_SOFTWARE = ("Software", "software", "ProcessingSoftware", "CreatorTool")
_LONGEST_SOFTWARE = 200  # Some microscopes write all their settings there.
_DIMENSIONS = """ImageWidth ImageLength ImageHeight ExifImageWidth ExifImageHeight PixelXDimension
    PixelYDimension RelatedImageWidth RelatedImageLength"""
_ENCODING = """NewSubfileType SubfileType BitsPerSample Compression PhotometricInterpretation FillOrder
    SamplesPerPixel RowsPerStrip PlanarConfiguration T4Options T6Options Predictor ColorMap TileWidth
    TileLength ExtraSamples SampleFormat JPEGTables JPEGProc YCbCrCoefficients YCbCrSubSampling
    YCbCrPositioning ReferenceBlackWhite ComponentsConfiguration CompressedBitsPerPixel"""
_VERSIONS = "ExifVersion FlashPixVersion FlashpixVersion GPSVersionID InteropVersion NativeDigest"
_OFFSETS = """StripOffsets StripByteCounts TileOffsets TileByteCounts JpegIFOffset JpegIFByteCount
    OffsetSchema Padding"""
FIELDS = frozenset(f"{_DIMENSIONS} {_ENCODING} {_VERSIONS} {_OFFSETS} Orientation".split())
# exiftool copies these four as it prints them: millimetres, f-numbers and seconds, rounded.
ROUNDED: dict[str, Callable[[float], str]] = {
    "FocalLength": lambda length: f"{length:.1f}",
    "ApertureValue": lambda apex: f"{2 ** (apex / 2):.1f}",
    "MaxApertureValue": lambda apex: f"{2 ** (apex / 2):.1f}",
    "ShutterSpeedValue": lambda apex: f"1/{2**apex:.0f}" if apex >= 2 else f"{2**-apex:.1f}",
}
# Fields with values that say nothing: sRGB or uncalibrated, the only page, not rated.
DEFAULT_VALUES = {
    "ColorSpace": ("1", "65535"),
    "InteropIndex": ("R98", "THM"),
    "PageNumber": ("0 0", "0 1"),
    "Rating": ("0",),
}
XMP_PROPERTIES = frozenset(
    {
        "{adobe:ns:meta/}xmptk",
        "{adobe:ns:meta/}xaptk",
        "{http://ns.adobe.com/xap/1.0/}MetadataDate",
        "{http://ns.adobe.com/xap/1.0/mm/}InstanceID",
        "{http://ns.adobe.com/xmp/note/}HasExtendedXMP",
        "{http://purl.org/dc/elements/1.1/}format",
        "{http://ns.adobe.com/photoshop/1.0/}ColorMode",
        "{http://ns.adobe.com/photoshop/1.0/}ICCProfile",  # Only the name: the profile is compared.
        "{http://ns.adobe.com/photoshop/1.0/}LegacyIPTCDigest",
    }
)
# Record versions, the character set, and the program's name and version.
IPTC_DATASETS = frozenset({(1, 0), (2, 0), (1, 90), (2, 65), (2, 70)})
# JPEG quality, two kinds of thumbnail, the program's version, and the digest of the IPTC block.
PHOTOSHOP_RESOURCES = frozenset({0x0406, 0x0409, 0x040C, 0x0421, 0x0425})
# With their lengths: the time of the save, ImageMagick's orientation, and Apple's offsets into the pixels.
PNG_CHUNKS = {b"tIME": (7,), b"orNT": (1,), b"iDOT": (28, 40), b"sBIT": (1, 2, 3, 4), b"sRGB": (1,)}
# ImageMagick's texts: the file's times, the source's encoding, and the names in a profile.
PNG_KEYWORDS = re.compile(
    rb"date:(create|modify|timestamp)|jpeg:(colorspace|sampling-factor)"
    rb"|icc:(copyright|description|manufacturer|model)"
)
# By their marker: Adobe's colour transform, and the quality of Photoshop's "Save for Web".
JPEG_SEGMENTS = {
    0xEE: re.compile(rb"Adobe.{7}", re.DOTALL),
    0xEC: re.compile(rb"Ducky\0\x01\0\x04.{4}\0\0", re.DOTALL),
}
# A comment is let go only if the encoder's words are all of it.
ENCODER_COMMENTS = re.compile(
    rb"CREATOR: gd-jpeg v[\d.]+ \(using IJG JPEG v\d+\), (quality = \d+|default quality)"
    rb"|Lav[cf][\d.]+"
    rb"|Created with (The )?GIMP( on a Mac)?"
    rb"|(Created by GIMP version [\d.]+ PNM plug-in|CREATOR: GIMP PNM Filter Version [\d.]+)"
    rb"|Created by OpenJPEG version [\d.]+|Creator: JasPer Version [\d.]+|Kakadu-v[\d.]+"
    rb"|File written by Adobe Photoshop\W{1,3}[\d.]+"
    rb"|Intel\(R\) (IPP )?JPEG (Library, version|encoder) \[?[\d.,]+\]?"
    rb"|Optimized by JPEGmini [\d.]+ 0x[0-9a-f]+"
    rb'|\{"shape": \[[\d, ]+\]\}'  # tifffile
)
# 72 and 96, also when stored as whole dots per centimetre (28, 37, 38), and the marks for "unknown".
DEFAULT_DPI = frozenset({72, 96, 71, 94, 97, 0, 1})
# sRGB as PNG, TIFF and BMP state it: white, red, green and blue as x and y.
SRGB_CHROMATICITIES = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
SRGB_GAMMA = 1 / 2.2
# sRGB in the code points of ITU-T H.273, where 2 is "unspecified".
SRGB_PRIMARIES, SRGB_TRANSFERS = (1, 2), (13, 2)
# What exiftool leaves in a WebP file's EXIF, and the unused header that Pillow puts before each TIFF page.
_FILLERS = re.compile(rb"ExifMeta|\0{0,15}(II\*\0\x08\0\0\0|MM\0\*\0\0\0\x08)")


def is_software(field: str, value: str | bytes) -> bool:
    return field in _SOFTWARE and len(value) <= _LONGEST_SOFTWARE


def is_rewritten(field: str, value: str) -> bool:
    return field in FIELDS or is_software(field, value) or value in DEFAULT_VALUES.get(field, ())


def is_padding(data: bytes) -> bool:
    if not data or (data[0] in b"\0\xff " and data.count(data[0]) == len(data)):
        return True
    return _FILLERS.fullmatch(data) is not None
