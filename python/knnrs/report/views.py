"""Chooses the page for each kind of result."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from knnrs.images.formats import header_of, identify
from knnrs.matching.comparison import Comparison
from knnrs.report.audit import audit_context
from knnrs.report.clusters import clusters_context
from knnrs.report.gallery import gallery_context, kind_and_list
from knnrs.report.labels import labels_page
from knnrs.report.page import write_page
from knnrs.report.pairs import duplicates_context, leaks_context
from knnrs.report.thumbnails import data_uri, thumbnails

_GALLERY_TILES = 3000
_GALLERY_TITLES = {"Assignment": "Split", "Match": "Matches"}
_DRAWING_SIDE = 700


def write_html(results: Any, path: str | os.PathLike[str]) -> None:
    """Writes a self-contained page of pictures, as `--html` does. An earlier page stays until it is whole.

    `results` is what a collection's method, `audit`, `split`, `classify` or `compare` returned, one of those
    results, or a list of some.
    """
    file = Path(path)
    if file.is_file() and identify(header_of(file)):
        raise ValueError(f"{file} is a picture; name a page, such as results.html")
    if isinstance(results, Comparison):
        write_page(file, "compare.html", **comparison_context(results))
        return
    kind, listed = kind_and_list(results)
    is_empty = isinstance(results, list) and not results
    if not is_empty and (kind is None or any(type(each).__name__ != kind for each in listed)):
        raise TypeError("a page shows results of one kind that have pictures, such as those of pairs()")
    template, context = _page(kind, listed)
    write_page(file, template, **context)


def comparison_context(comparison: Comparison, paths: Sequence[Path] = ()) -> dict[str, Any]:
    return {"comparison": comparison, "paths": paths, "drawing": data_uri(comparison.draw(_DRAWING_SIDE))}


def _page(kind: str | None, results: Sequence[Any]) -> tuple[str, dict[str, Any]]:
    match kind:
        case "Suspect":
            return "audit.html", audit_context(results)
        case "Pair":
            return "related.html", leaks_context(results)
        case "DuplicateGroup":
            return "duplicates.html", duplicates_context(results)
        case "Cluster":
            return "clusters.html", clusters_context(results)
        case "Prediction":
            rows = [prediction._asdict() for prediction in results]
            return "labels.html", {"labelled": None, "card": None, **labels_page(rows, {})}
        case "Matches":
            queries = [matches.query for matches in results if isinstance(matches.query, Path)]
            uris = thumbnails([*queries, *(path for matches in results for path, _ in matches)])
            searches = [(matches.query, matches.query, matches) for matches in results]
            return "search.html", {"folder": None, "by": None, "searches": searches, "thumbnails": uris}
    title = _GALLERY_TITLES.get(kind or "", kind or "No results")
    return "gallery.html", {"title": title, **gallery_context(results, _GALLERY_TILES)}
