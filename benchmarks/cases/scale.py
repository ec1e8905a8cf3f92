"""Holidays among made-up pictures, at 20,000 and at 200,000. Run `scale-index` first (20 GB of disk)."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import knnrs
from benchmarks import distractors
from benchmarks.cases.search import holidays_map, sample_queries, search_seconds
from benchmarks.harness import cache_folder, case, data_folder, seconds, show_figure
from benchmarks.processes import KNNRS, Cost, run
from knnrs.retrieval.by_content import KINDS, ContentSearch
from knnrs.sources.folder import FolderSource
from knnrs.sources.walk import Exclusions
from knnrs.store.directory import Store
from knnrs.store.inventory import store_info
from knnrs.store.snapshot import Snapshot, StoredFolder, StoreState

SMALL, LARGE = SIZES = 20_000, 200_000
EXTRACT = """
import sys, knnrs
knnrs.Collection.open(sys.argv[1], store=sys.argv[2], features=["sift", "color", "tiny_image"])
"""


def folder_of(size: int) -> Path:
    return cache_folder() / f"scale-{size}" / "pictures"


def stores_of(size: int) -> Path:
    return cache_folder() / f"scale-{size}" / "stores"


def opened(size: int) -> knnrs.Collection:
    if not stores_of(size).exists():
        raise SystemExit("Run scale-index first.")
    return knnrs.Collection.open(folder_of(size), store=stores_of(size))


def extraction_cost(size: int) -> Cost:
    """Extracts the features, once. An interrupted run resumes, and the costs of all runs add up."""
    folder = distractors.fill(folder_of(size), distractors.pictures(size))
    log = folder.with_name("extraction.json")
    runs = json.loads(log.read_text()) if log.exists() else []
    runs.append(run(sys.executable, "-c", EXTRACT, folder, stores_of(size)))
    log.write_text(json.dumps(runs))
    wall, cpu, gigabytes, _ = np.transpose(runs)
    return Cost(wall.sum(), cpu.sum(), gigabytes.max())


def show_per_picture(title: str, costs: dict[int, Cost], limit: float | None = None) -> None:
    for size, cost in costs.items():
        print(f"{title} at {size:,}: {1e3 * cost.cpu / size:.2f} ms of CPU a picture; {cost}", flush=True)
    growth = costs[LARGE].cpu / LARGE / (costs[SMALL].cpu / SMALL)
    show_figure(f"{title}: growth of CPU time a picture", growth, at_most=limit)
    show_figure(f"{title}: GB at {LARGE:,}", costs[LARGE].gigabytes, at_most=2)


@case
def scale_index() -> None:
    """Time, memory and disk of indexing. Features are extracted once, and the index is built on every run."""
    costs = {}
    for size in SIZES:
        features = extraction_cost(size)
        shutil.rmtree(store_info(folder_of(size), stores_of(size)).store / "indexes", ignore_errors=True)
        index = run(*KNNRS, "index", folder_of(size), "--store", stores_of(size))
        print(f"{size:,}: features {features}, index {index}")
        costs[size] = Cost(features.wall + index.wall, features.cpu + index.cpu, max(features[2], index[2]))
    show_per_picture("indexing", costs, limit=1.5)
    points = opened(LARGE).snapshot("sift").features("sift").counts("codes")
    show_figure("descriptors a picture", points.mean())
    stored = store_info(folder_of(LARGE), stores_of(LARGE)).bytes
    show_figure("KB of store a picture", stored / LARGE / 1e3, at_most=48)


@case
def scale_accuracy() -> None:
    """Holidays mAP among the distractors."""
    for size in SIZES:
        mean = holidays_map(opened(size))["all"]
        show_figure(f"mAP at {size:,}", mean, at_least=0.9 if size == LARGE else None)


@case
def scale_growth() -> None:
    """mAP of an index that has grown in steps, and the cost of each. The features are the stored ones."""
    photos = opened(SMALL)
    root = folder_of(SMALL)
    source = StoredFolder(Store.of(root, stores_of(SMALL)), Exclusions(), FolderSource(root))
    in_one_go = holidays_map(photos)["all"]
    # The last training is at 10,000, so that half the pictures are filed under centres that never saw them.
    for size in (10, 100, 1_000, 10_000, 14_000, 18_000, 19_500, 19_990, SMALL):
        state = StoreState(source)
        state.digests = state.digests[:size]
        start = time.process_time()
        parts = ContentSearch(Snapshot([state], KINDS)).index.parts
        print(f"to {size:,}: {time.process_time() - start:.2f} s of CPU, {len(parts)} parts", flush=True)
    grown = holidays_map(opened(SMALL))["all"]
    show_figure(f"mAP in one go {in_one_go:.4f}, grown {grown:.4f}; loss", in_one_go - grown, at_most=0.01)


@case
def scale_search() -> None:
    """A warm search at both sizes, and the whole `knnrs search` process at 200,000."""
    paths = sample_queries()
    pixels = [knnrs.read_image(path) for path in paths]
    for title, queries in ("stored features", paths), ("SIFT included", pixels):
        small, large = (search_seconds(opened(size), queries) for size in SIZES)
        show_figure(
            f"{title}: {1e3 * small:.1f} ms, then {1e3 * large:.1f} ms; growth", large / small, at_most=3
        )

    def process(*command: object) -> float:
        return seconds(
            lambda: subprocess.run(list(map(str, command)), check=True, capture_output=True), budget=3
        )

    query = data_folder("oxford-affine").joinpath("graf", "img1.jpg")
    search = process(*KNNRS, "search", folder_of(LARGE), query, "--store", stores_of(LARGE))
    imports = process(sys.executable, "-c", "import cv2")
    listing = seconds(lambda: [entry.stat() for entry in os.scandir(folder_of(LARGE))])
    print(f"import cv2 {imports:.3f} s, listing {listing:.3f} s")
    show_figure("seconds of a whole process", search, at_most=round(5 * imports + listing, 3))


def command_costs(name: str) -> dict[int, Cost]:
    return {size: run(*KNNRS, name, folder_of(size), "--store", stores_of(size), "--csv") for size in SIZES}


@case
def scale_duplicates() -> None:
    """Time and memory of `knnrs duplicates` on the indexed folders."""
    show_per_picture("duplicates", command_costs("duplicates"), limit=1.5)


@case
def scale_cluster() -> None:
    """Time and memory of `knnrs cluster` on the indexed folders."""
    show_per_picture("cluster", command_costs("cluster"), limit=1.5)


@case
def scale_memory() -> None:
    """Time and memory of the other commands at 200,000."""
    folder, query = folder_of(LARGE), sample_queries()[0]
    for arguments in (
        ["info", folder],
        ["search", folder, query],
        ["search", folder, query, "--by", "color"],
        ["search", folder, query, "--by", "layout"],
        ["leaks", data_folder("holidays"), folder],
    ):
        cost = run(*KNNRS, *arguments, "--store", stores_of(LARGE))
        title = " ".join(word for word in arguments if isinstance(word, str))
        show_figure(f"{title}, {cost.cpu:.1f} s of CPU: GB", cost.gigabytes, at_most=2)
