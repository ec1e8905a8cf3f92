"""Arrays, PIL images and data sets as a source.

An iterable may be good for one pass only, reuse its buffer, or give other pixels each time. So each picture
is copied once, without loss, to a temporary tar file, which is then read like any other.
"""

import io
import os
import shutil
import tarfile
import tempfile
import weakref
from collections.abc import Iterable, Sized
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from knnrs.errors import UnreadableImageError
from knnrs.images.decode import ImageSource, is_one_picture, read_image
from knnrs.images.source import ImageName, read_bytes, rereadable_undecoded
from knnrs.progress import track
from knnrs.sources.archive_file import ITSELF, ArchiveSource
from knnrs.sources.archives.lookup import close_archives
from knnrs.sources.archives.names import WITHIN
from knnrs.sources.class_folders import class_folder_labels
from knnrs.sources.walk import Exclusions, Listing, describe

# Decoding goes by content. The suffix only has a picture that fails listed as skipped.
_SUFFIX = ".ppm"
# tarfile's own 16 KiB make writing several times slower.
_WRITTEN_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class InMemorySource(ArchiveSource):
    """The temporary folder lasts as long as the source that made it, or any path that it gave."""

    problems: dict[str, str] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, images: Iterable[ImageSource], names: Iterable[object] | None) -> "InMemorySource":
        if is_one_picture(images) and not _is_data_set(images):
            raise TypeError("from_images takes several images; for a folder or a file, use Collection.open")
        paths = None if names is None else _paths(names)
        source = cls(Path(tempfile.mkdtemp(prefix="knnrs-")).resolve() / "images.tar")
        weakref.finalize(source, _delete, source.root.parent, os.getpid())
        source._write(images, paths)
        return source

    def listing(self, exclusions: Exclusions) -> Listing:
        listing = super().listing(exclusions)
        listing.problems |= self.problems
        return listing

    def labels(self, names: Iterable[str]) -> dict[str, str]:
        """The first folder in each name, as if they were files."""
        paths = {name: self.path(name) for name in names}
        return class_folder_labels({name: path.parts[:-1] for name, path in paths.items() if not path.anchor})

    def path(self, name: str) -> Path:
        given = os.fsdecode(unquote_to_bytes(name.partition("-")[2].removesuffix(_SUFFIX)))
        return ImageName.of(given or "images", self.root / name, self)

    def _write(self, images: Iterable[ImageSource], paths: list[Path] | None) -> None:
        rows = count()
        with tarfile.TarFile(self.root, "w", copybufsize=_WRITTEN_AT_ONCE) as archive:
            for image, row in zip(track(images, "Copying pictures"), rows, strict=False):
                if paths is not None and row == len(paths):
                    raise ValueError(f"there are more images than the {len(paths)} names")
                given = os.fsencode(str(row) if paths is None else paths[row])
                info = tarfile.TarInfo(f"{row:012}-{quote(given, safe='')}{_SUFFIX}")
                try:
                    data = _encoded(image)
                except OSError as error:
                    reason = error.reason if isinstance(error, UnreadableImageError) else describe(error)
                    self.problems[ITSELF + WITHIN + info.name] = reason
                except (TypeError, ValueError) as error:
                    error.args = (f"image {row}: {error}",)
                    raise
                else:
                    info.size = len(data)
                    archive.addfile(info, io.BytesIO(data))
        if paths is not None and (found := next(rows)) < len(paths):
            raise ValueError(f"there are {len(paths)} names for {found} images")


def _is_data_set(images: object) -> bool:
    """A data set of PyTorch's has no `__iter__`, and is iterated by its `__getitem__`."""
    return isinstance(images, Sized) and hasattr(images, "__getitem__") and not isinstance(images, Iterable)


def _paths(names: Iterable[object]) -> list[Path]:
    if isinstance(names, str):
        raise TypeError("names has one name for each image, and is not one string")
    paths: dict[Path, None] = {}
    for name in names:
        if (path := Path(str(name))) in paths or not path.name:
            raise ValueError(f"each image needs a name of its own, and {str(name)!r} is empty or repeated")
        paths[path] = None
    return list(paths)


def _encoded(image: ImageSource) -> bytes:
    """A file keeps its bytes, by which copies are told from edits. Pixels become a PPM file."""
    source = rereadable_undecoded(image)
    if isinstance(source, Path | bytes):
        return read_bytes(source)
    pixels = read_image(source)
    return b"P6 %d %d 255\n" % (pixels.shape[1], pixels.shape[0]) + pixels.tobytes()


def _delete(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # Not in a forked child, whose parent still needs it.
        close_archives()
        shutil.rmtree(folder, ignore_errors=True)
