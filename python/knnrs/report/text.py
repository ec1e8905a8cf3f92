"""Words and numbers for people to read."""

import re
from collections import Counter
from collections.abc import Iterable

# Controls, line breaks, direction overrides, and the surrogates that stand for bytes which are not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text on one line, with escapes in place of anything that could act on a terminal."""
    return _UNPRINTABLE.sub(_escape, text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def tally(words: Iterable[str]) -> str:
    """Such as "3 copy, 1 edited", the commonest first."""
    return ", ".join(f"{count:,} {word}" for word, count in Counter(words).most_common())


def files_and_sidecars(files: int, sidecars: int) -> str:
    return counted(files, "file") + (f" and {counted(sidecars, 'sidecar')}" if sidecars else "")


def file_size(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} TB"


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else ascii(match[0])[1:-1]
