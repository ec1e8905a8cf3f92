"""The same pictures from each kind of source."""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import knnrs
from benchmarks.harness import case, data_folder, scratch_folders, show_figure
from tests.archives import pack

ROUNDS = 2
# The same pixels under other hashes, as arrays have them.
CONTROL = "folder with a byte added to each file"
LIMITS = {"p.tar": 1.2, "p.zip": 1.2, "p.parquet": 1.2, "arrays": 1.2}


def pairs_by_row(open_collection: Callable[[], knnrs.Collection]) -> tuple[dict, float, float]:
    """The kind of each pair of row numbers, and the seconds on the clock and on the CPU."""
    start = time.perf_counter(), time.process_time()
    collection = open_collection()
    pairs = collection.pairs()
    seconds = time.perf_counter() - start[0], time.process_time() - start[1]
    row = {path: number for number, path in enumerate(collection.paths)}
    return {tuple(sorted((row[pair.path], row[pair.other]))): pair.kind for pair in pairs}, *seconds


def compare_sources(paths: list[Path]) -> None:
    files = {f"{number:06}{path.suffix}": path.read_bytes() for number, path in enumerate(paths)}
    padded = {name: data + b"\0" for name, data in files.items()}
    arrays = [knnrs.read_image(path) for path in paths]
    runs: dict[str, list[tuple[dict, float, float]]] = {}
    for _ in range(ROUNDS):
        for name in ("folder", "p.tar", "p.zip", "p.parquet", "p.tar.gz", "arrays", CONTROL):
            with scratch_folders() as (folder, store):
                if name == "arrays":
                    opening = partial(knnrs.Collection.from_images, arrays)
                else:
                    opening = partial(
                        knnrs.Collection.open,
                        pack(folder / name, padded if name == CONTROL else files),
                        store=store,
                    )
                runs.setdefault(name, []).append(pairs_by_row(opening))
    expected = runs["folder"][0][0]
    clock, cpu = ({name: min(run[at] for run in each) for name, each in runs.items()} for at in (1, 2))
    print(
        f"{len(paths)} pictures, {dict(Counter(expected.values()))}; the folder takes {clock['folder']:.1f} s"
    )
    for name in list(runs)[1:]:
        found = runs[name][0][0]
        differing = [found.get(pair) or expected[pair] for pair in found.keys() ^ expected.keys()]
        similar = differing.count("similar")
        show_figure(f"{name}: versions that only one of them finds", len(differing) - similar, at_most=0)
        show_figure(f"{name}: similar pairs that only one of them finds", similar, at_most=0)
        other_kind = sum(found[pair] != expected[pair] for pair in found.keys() & expected.keys())
        show_figure(f"{name}: pairs of another kind", other_kind, at_most=0)
        show_figure(
            f"{name}: time over the folder's", clock[name] / clock["folder"], at_most=LIMITS.get(name)
        )
        show_figure(f"{name}: CPU time over the folder's", cpu[name] / cpu["folder"])


@case
def sources() -> None:
    """Indexing and `pairs` on the Holidays photos from a tar, a zip, Parquet and arrays, beside a folder."""
    compare_sources(sorted(data_folder("holidays").glob("*.jpg")))
