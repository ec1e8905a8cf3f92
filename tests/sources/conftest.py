from importlib.util import find_spec

import pytest
from PIL import Image

import edits
import pictures
from knnrs.sources.archives import lookup
from knnrs.store import member_ingest


@pytest.fixture(params=["a.tar", "a.tar.gz", "a.zip", "a.parquet"])
def archive_name(request):
    if request.param.endswith(".parquet") and not find_spec("pyarrow"):
        pytest.skip("the parquet extra is not installed")
    return request.param


@pytest.fixture(scope="session")
def related():
    """Files in the order of their names, with one pair of each kind. PNG, so that arrays lose nothing."""
    scenes = [Image.fromarray(pictures.scene(seed)) for seed in range(4)]
    versions = [
        scenes[0],
        edits.resized(scenes[1], 0.5),
        edits.part(scenes[2], 0.25, 0.25, 0.75, 0.75),
        pictures.view(pictures.scene(3), 1),
    ]
    return {
        f"{folder}/{number}.png": pictures.encode(image, "PNG")
        for folder, images in (("cat", scenes), ("dog", versions))
        for number, image in enumerate(images)
    }


@pytest.fixture(scope="session")
def small():
    return [pictures.encode(pictures.scene(seed, (96, 72))) for seed in range(100, 112)]


@pytest.fixture
def passes(monkeypatch):
    """A list that gets the name of the archive at each pass over one."""
    names, scan = [], lookup.scan
    for module in (lookup, member_ingest):
        monkeypatch.setattr(module, "scan", lambda archive: names.append(archive.name) or scan(archive))
    return names
