"""The interface of a place where pictures lie."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from knnrs.errors import FolderUnavailableError
from knnrs.sources.walk import Exclusions, Listing


@dataclass(frozen=True)
class Source(ABC):
    """A source knows each picture by a name, under which its store's catalogue lists it."""

    root: Path

    @abstractmethod
    def listing(self, exclusions: Exclusions) -> Listing:
        """Its files and archives as they are now. No picture or archive is opened."""

    @abstractmethod
    def labels(self, names: Iterable[str]) -> dict[str, str]:
        """The label of each of these pictures, which are all that it has, if there is one."""

    def require(self, advice: str = "") -> None:
        """Raises `FolderUnavailableError` if it is not there."""
        if not self.root.is_file():
            raise FolderUnavailableError(f"{self.root}: no such file{advice}")

    def check(self) -> None:
        """Raises if it cannot be used at all. That is asked before a store is made for it."""
        self.require()

    def opens_archives(self, files: Iterable[str]) -> bool:
        """Whether members count among its pictures, given the names of its files."""
        return True

    def path(self, name: str) -> Path:
        """What results call the picture, and what `read_image` reads."""
        return self.root / name
