"""The public calls that no other case times, each on a small and a large input."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import knnrs
from benchmarks import exact_peers
from benchmarks.harness import case, data_folder, race, show_ratio
from benchmarks.sift_vectors import sift_million


@case
def other_vector_calls() -> None:
    """k-means, a kept index, loading, hashing and all pairs of sets, beside faiss on all cores."""
    rows, queries = sift_million()
    with TemporaryDirectory() as folder:
        for count in (2000, 200_000):
            _race_vector_calls(rows[:count], queries[:1], Path(folder) / str(count))


def _race_vector_calls(x: np.ndarray, query: np.ndarray, stem: Path) -> None:
    import faiss

    def versus_faiss(title, ours, theirs):
        race(f"{title}, {len(x)} rows", ours, {"faiss": theirs}, budget=0.1)

    floats, float_query, centres = x.astype(np.float32), query.astype(np.float32), len(x) // 200
    versus_faiss(
        "kmeans", partial(knnrs.kmeans, x, centres), lambda: faiss.Kmeans(128, centres, niter=8).train(floats)
    )

    index, flat = knnrs.ExactIndex(x), faiss.IndexFlatL2(128)
    flat.add(floats)
    versus_faiss(
        "ExactIndex, build", partial(knnrs.ExactIndex, x), lambda: faiss.IndexFlatL2(128).add(floats)
    )
    versus_faiss(
        "ExactIndex, one query", partial(index.search, query, 10), partial(flat.search, float_query, 10)
    )
    ours, theirs = f"{stem}.knnrs", f"{stem}.faiss"
    versus_faiss("save", partial(index.save, ours), partial(faiss.write_index, flat, theirs))
    versus_faiss("load_index", partial(knnrs.load_index, ours), partial(faiss.read_index, theirs))

    hasher, planes = knnrs.SphericalHasher().fit(x), faiss.IndexLSH(128, 64)
    versus_faiss(
        "SphericalHasher.transform beside LSH",
        partial(hasher.transform, x),
        partial(planes.sa_encode, floats),
    )

    sets = np.array_split(x[:20_000], 10)
    pairs = [exact_peers.set_distance(a, b)["faiss matrix"] for n, a in enumerate(sets) for b in sets[:n]]
    versus_faiss(
        "set_distances of 10 sets", partial(knnrs.set_distances, sets), lambda: [pair() for pair in pairs]
    )


@case
def other_picture_calls() -> None:
    """Reading, SIFT and comparing two views, from files, beside OpenCV at the same working size."""
    views = [cv2.imread(str(data_folder("oxford-affine") / "boat" / f"img{n}.jpg")) for n in (1, 2)]
    with TemporaryDirectory() as folder:
        for size in ((400, 300), (4000, 3000)):
            a, b = (str(Path(folder) / f"{name}.jpg") for name in "ab")
            for path, view in zip((a, b), views, strict=True):
                cv2.imwrite(path, cv2.resize(view, size))
            for title, ours, theirs in [
                ("read_image", partial(knnrs.read_image, a), partial(cv2.imread, a)),
                ("Sift", partial(knnrs.Sift(), a), partial(_opencv_sift, a)),
                ("compare", partial(knnrs.compare, a, b), partial(_opencv_alignment, a, b)),
            ]:
                race(f"{title}, {size[0]} x {size[1]}", ours, {"OpenCV": theirs})


@case
def sift() -> None:
    """CPU time of `Sift` on decoded photos, beside `cv2.SIFT` at the same working size, on one thread."""
    holidays = sorted(data_folder("holidays").glob("*.jpg"))[::20]
    oxford = sorted(data_folder("oxford-affine").glob("*/img[12].jpg"))
    contenders = {
        "knnrs": knnrs.Sift(),
        "cv2.SIFT": _opencv_features,
        "cv2.SIFT with 2 layers and sigma 1.3": partial(_opencv_features, nOctaveLayers=2, sigma=1.3),
    }
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    for title, photos in [
        ("400 pixels wide", [knnrs.read_image(path) for path in holidays]),
        ("640 x 480", [knnrs.read_image(path)[:480, :640].copy() for path in oxford]),
    ]:
        # In turns, so that a slow spell of the machine falls on all alike.
        rounds = [[_cpu_seconds_each(extract, photos) for extract in contenders.values()] for _ in range(3)]
        ours, *theirs = np.min(rounds, axis=0)
        for name, their_time in zip(list(contenders)[1:], theirs, strict=True):
            show_ratio(title, ours, {name: their_time}, target=4)
    cv2.setNumThreads(before)


def _cpu_seconds_each(extract: Callable[[np.ndarray], object], photos: list[np.ndarray]) -> float:
    start = time.process_time()
    for photo in photos:
        extract(photo)
    return (time.process_time() - start) / len(photos)


def _opencv_sift(path: str) -> tuple:
    return _opencv_features(cv2.imread(path, cv2.IMREAD_GRAYSCALE))


def _opencv_features(image: np.ndarray, **settings: float) -> tuple:
    grey, sift = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), knnrs.Sift()
    scale = min((sift.max_pixels / grey.size) ** 0.5, 1)
    grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    detector = cv2.SIFT.create(sift.max_points, contrastThreshold=sift.contrast, **settings)
    return detector.detectAndCompute(grey, None)


def _opencv_alignment(a: str, b: str) -> np.ndarray:
    (points_a, rows_a), (points_b, rows_b) = _opencv_sift(a), _opencv_sift(b)
    good = [
        best
        for best, second in cv2.BFMatcher().knnMatch(rows_a, rows_b, k=2)
        if best.distance < 0.8 * second.distance
    ]
    pairs = np.float32([(points_a[match.queryIdx].pt, points_b[match.trainIdx].pt) for match in good])
    return cv2.findHomography(pairs[:, 0], pairs[:, 1], cv2.USAC_DEFAULT)[0]
