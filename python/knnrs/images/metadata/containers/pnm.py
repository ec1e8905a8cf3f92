"""The comments of a PBM, PGM, PPM or PFM file, and what follows its first picture."""

import itertools
import re
from collections.abc import Iterator

from knnrs.images.metadata.common import comment_tags, trailer_tags
from knnrs.images.metadata.tags import Tag, tag

_WORD = re.compile(rb"#([^\r\n]*)|[^\s#]+")
_BIT = re.compile(rb"#([^\r\n]*)|[^\s#]")  # The samples of a plain bitmap need no space between them.
_CHANNELS = {b"P1": 1, b"P2": 1, b"P3": 3, b"P4": 1, b"P5": 1, b"P6": 3, b"Pf": 1}
_PLAIN, _BITMAPS = (b"P1", b"P2", b"P3"), (b"P1", b"P4")


def pnm_tags(data: bytes) -> Iterator[Tag]:
    magic = data[:2]
    comments: list[bytes] = []
    header = list(itertools.islice(_words(_WORD, data, 2, comments), 2 if magic in _BITMAPS else 3))
    width, height, end = int(header[0][0]), int(header[1][0]), header[-1].end()
    samples = width * height * _CHANNELS[magic]
    if min(width, height) < 1:
        raise ValueError("no pixels")
    if magic in _PLAIN:
        words = _words(_BIT if magic in _BITMAPS else _WORD, data, end, comments)
        last = next(itertools.islice(words, samples - 1, None), None)
        rest = data[last.end() :].strip() if last else None
    else:
        if magic == b"Pf":
            length = 4 * samples
            if (scale := abs(float(header[2][0]))) != 1:
                yield tag("a scale factor", "pfm scale", scale)
        elif magic in _BITMAPS:
            length = (width + 7) // 8 * height
        else:
            length = samples * (1 if int(header[2][0]) < 256 else 2)
        is_whole = data[end : end + 1].isspace() and end + length < len(data)
        rest = data[end + 1 + length :] if is_whole else None
    if rest is None:
        raise ValueError("the samples are not where the header says")
    for comment in comments:
        yield from comment_tags(comment)
    yield from trailer_tags(rest)


def _words(
    pattern: re.Pattern[bytes], data: bytes, start: int, comments: list[bytes]
) -> Iterator[re.Match[bytes]]:
    """The words from `start` on. The comments among them are added to `comments`."""
    for match in pattern.finditer(data, start):
        if match[1] is None:
            yield match
        else:
            comments.append(match[1])
