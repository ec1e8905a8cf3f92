"""A folder of small pictures with a store of its own, searched by the toy features."""

import pictures
from knnrs import Collection


class Library:
    def __init__(self, base, decoded):
        self.folder, self.home, self.decoded = base / "photos", base / "stores", decoded
        self.folder.mkdir()

    def fill(self, count, start=0, below=""):
        return pictures.fill(self.folder / below, count, start, size=(96, 72))

    def open(self, folders=None, **options):
        return Collection.open(folders or self.folder, **{"store": self.home, "features": "toys", **options})

    def files(self, pattern):
        return sorted(path for path in self.home.rglob(pattern) if path.is_file())

    def feature_bytes(self):
        return sum(path.stat().st_size for path in self.files("*.segment"))

    def answers(self, collection):
        """What each picture finds, in terms that do not depend on where the folder is."""
        found = collection.search_many(collection.paths, k=4, by="toys")
        return [[(path.name, score) for path, score in matches] for matches in found]
