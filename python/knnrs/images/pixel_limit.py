"""The size of the largest picture that is read.

Pillow has a limit of its own, which is below a 200 MP photo and belongs to the whole process. So its check
is wrapped: knnrs's reading gets this limit in its place, and the rest of the program gets Pillow's as before.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from PIL import Image

from knnrs.errors import UnreadableImageError

PIXEL_LIMIT = 300_000_000

_is_reading = ContextVar("is_reading", default=False)
_pillows_check = Image._decompression_bomb_check


def check_size(width: int, height: int) -> None:
    if int(width) * int(height) > PIXEL_LIMIT:
        raise UnreadableImageError(
            f"{width} x {height} is above the limit of {PIXEL_LIMIT // 10**6} megapixels"
        )


@contextmanager
def own_pixel_limit() -> Iterator[None]:
    """Has Pillow's readers call `check_size` in place of their own check, in this thread only."""
    token = _is_reading.set(True)
    try:
        yield
    finally:
        _is_reading.reset(token)


def _check_for_pillow(size: tuple[int, int], **options: Any) -> None:
    if _is_reading.get():
        check_size(*size)
    else:
        _pillows_check(size, **options)


Image._decompression_bomb_check = _check_for_pillow
