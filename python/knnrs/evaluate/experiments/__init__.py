"""The experiments of `knnrs evaluate`.

Each is a module with `run(data: Path, *, seed: int = 0, ...) -> Report`. The function's docstring is the
command's help. Its other keywords, annotated as `Annotated[type, "help"]`, are the command's options.
"""

import importlib
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import knnrs
from knnrs.evaluate.report import Report

EXPERIMENTS = {
    "ann": "Recall against queries a second of each index, on your vectors.",
    "clustering": "How well your labelled pictures or vectors cluster.",
    "nbnn": "Lee and Yoon: accuracy, time and memory of hashed NBNN.",
    "quadtree": "Kurita et al.: precision, recall and shifts with quadtree codes.",
    "retrieval": "How well each kind of search ranks your labelled pictures.",
    "set-distances": "Fukata et al.: time and rank correlation of image distances.",
}


def load_experiment(name: str) -> Callable[..., Report]:
    if name not in EXPERIMENTS:
        raise ValueError(f"there is no experiment {name!r}: choose from {', '.join(EXPERIMENTS)}")
    run: Callable[..., Report] = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").run
    return run


def run_experiment(name: str, data: str | os.PathLike[str], *, seed: int = 0, **options: object) -> Report:
    """Runs an experiment on a folder or file. With the same seed, only the times differ between runs."""
    report = load_experiment(name)(Path(data), seed=seed, **options)
    facts = {
        "experiment": name,
        "data": str(Path(data).resolve()),
        "seed": seed,
        **report.facts,
        "version": knnrs.__version__,
        "simd_level": knnrs.simd_level(),
        "threads": knnrs.get_num_threads(),
    }
    return replace(report, facts=facts)
