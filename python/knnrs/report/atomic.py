"""Writes a file so that a full disk or a crash leaves the earlier one whole."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which takes the place of `path` if the block ends well."""
    if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
        yield path
        return
    target = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".knnrs-", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())  # A network drive may say only now that it is full.
        with suppress(OSError):  # A page that was made private stays so.
            shutil.copymode(target, draft)
        draft.replace(target)
