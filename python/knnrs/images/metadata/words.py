"""What tags are called for a reader, and which of them are mentioned first."""

import re

VIDEO = "a video clip"
GAIN_MAP = "a gain map"
DEPTH_MAP = "a depth map"
THERMAL = "a thermal image"
EMBEDDED_IMAGE = "an embedded image"
CHANNELS = "extra channels"
SAMSUNG = "a Samsung trailer"
EDITS = "edit settings"
GPS = "GPS"
RATING = "a rating"
KEYWORDS = "keywords"
CAPTION = "a caption"
COMMENT = "a comment"
TAKEN = "the time it was taken"
DATE = "a date"
AUTHOR = "the author"
COPYRIGHT = "a copyright notice"
PLACE = "a place name"
PROFILE = "a colour profile"
CAMERA = "camera settings"
MAKER_NOTE = "maker notes"

# Field names as EXIF, XMP and PNG spell them.
_FIELDS = {
    RATING: "Rating RatingPercent Label ColorLabel PickLabel",
    KEYWORDS: "subject hierarchicalSubject TagsList LastKeywordXMP LastKeywordIPTC Keywords XPKeywords",
    CAPTION: "description title Description Title Headline ImageDescription XPTitle XPSubject",
    COMMENT: "UserComment XPComment",
    TAKEN: "DateTimeOriginal SubsecTimeOriginal",
    DATE: "DateTime DateTimeDigitized CreateDate ModifyDate DateCreated OffsetTime "
    "OffsetTimeOriginal OffsetTimeDigitized SubsecTime SubsecTimeDigitized",
    AUTHOR: "Artist Author creator XPAuthor CameraOwnerName",
    COPYRIGHT: "Copyright rights",
    PLACE: "City State Country Location",
    CAMERA: "Make Model LensMake LensModel",
    "faces": "Regions RegionInfo PersonInImage",
    "layers": "ImageSourceData",
    "map coordinates": "ModelPixelScaleTag ModelTiepointTag ModelTransformationTag GeoKeyDirectoryTag",
}
FIELD_WORDS = {name: words for words, names in _FIELDS.items() for name in names.split()}

# What cannot be made again comes first, then what a person typed, then what a device wrote.
_WEIGHTIEST = (
    *(r"\d+ more \w+", VIDEO, "layers", CHANNELS, THERMAL, DEPTH_MAP, GAIN_MAP, EMBEDDED_IMAGE, SAMSUNG),
    *(GPS, "map coordinates", r"\d stars?", RATING, KEYWORDS, "faces", CAPTION, COMMENT, 'the text ".*'),
    *(TAKEN, DATE, PLACE, AUTHOR, COPYRIGHT, EDITS, PROFILE, CAMERA, MAKER_NOTE),
)
_RANKS = re.compile("|".join(f"({pattern})" for pattern in _WEIGHTIEST))
_LONGEST_NAME = 24  # Several have to fit one line of a report.


def weight_order(words: str) -> tuple[int, str]:
    match = _RANKS.fullmatch(words)
    return (match and match.lastindex) or len(_WEIGHTIEST) + 1, words


def printable(name: bytes) -> str:
    """A name from a file, short and safe for a terminal."""
    return re.sub(rb"[^ -~]", b"?", name[:_LONGEST_NAME]).decode().strip()


def field_words(name: str, value: object, otherwise: str) -> str:
    if name == "Rating" and str(value) in ("1", "2", "3", "4", "5"):
        return "1 star" if str(value) == "1" else f"{value} stars"
    return GPS if name.startswith("GPS") else FIELD_WORDS.get(name, otherwise)


def image_words(description: bytes) -> str:
    """What an embedded image is, from its type or the beginning of its own metadata."""
    description = description.lower()
    if re.search(rb"gainmap|hdr-gain-map|iso:ts:21496", description):
        return GAIN_MAP
    return DEPTH_MAP if re.search(rb"depth|auxid:2", description) else EMBEDDED_IMAGE
