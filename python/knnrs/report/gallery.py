"""Any results as strips of captioned pictures: for notebooks, and for those with no page of their own."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from knnrs.report.page import render_page
from knnrs.report.thumbnails import thumbnails

Tile: TypeAlias = tuple[Path | None, str]

# A notebook keeps its output in its file. These take about 300 KB.
_NOTEBOOK_TILES = 60
_TILES_A_STRIP = 12
_SIDE = 140


def _match(match: Any) -> list[Tile]:
    return [(match.path, f"{match.score:.2f}")]


def _matches(matches: Any) -> list[Tile]:
    query = (None, f"query {matches.query}") if isinstance(matches.query, int) else (matches.query, "query")
    return [query, *(tile for match in matches for tile in _match(match))]


def _prediction(each: Any) -> list[Tile]:
    words = each.reason or (str(each.label) + ("" if each.margin is None else f" by {each.margin:.3f}"))
    return [(each.path, words if each.path else f"picture {each.number}: {words}")]


def _suspect(each: Any) -> list[Tile]:
    words = f"{each.issue} {each.score:.2f}" + ("" if each.label is None else f": {each.label}")
    words += "" if each.suggested is None else f" → {each.suggested}"
    return [(each.path, words), *([(each.other, "other")] if each.other else [])]


def _assignment(each: Any) -> list[Tile]:
    return [
        (each.path, f"{each.split}, group {each.group}" + ("" if each.label is None else f": {each.label}"))
    ]


# By the name of a result's class, so that showing one kind does not import what makes the others.
_TILES: dict[str, Callable[[Any], list[Tile]]] = {
    "Assignment": _assignment,
    "Cluster": lambda cluster: [(path, f"cluster {cluster.number}") for path in cluster],
    "DuplicateGroup": lambda group: [(group.keeper, "keep"), *((m.path, m.kind) for m in group.members)],
    "Match": _match,
    "Matches": _matches,
    "Missing": lambda each: [
        (each.path, f"loses {each.loses}"),
        *([(each.closest, "closest")] if each.closest else []),
    ],
    "Pair": lambda pair: [(pair.path, pair.kind), (pair.other, pair.comparison.change)],
    "Prediction": _prediction,
    "Skipped": lambda each: [(each.path, each.reason)],
    "Suspect": _suspect,
}


def kind_and_list(results: Any) -> tuple[str | None, Sequence[Any]]:
    """The name of the class of one result or several, if they show pictures, and them as a list."""
    if type(results).__name__ in _TILES:
        return type(results).__name__, [results]
    if not isinstance(results, list | tuple):
        return None, []
    kind = type(results[0]) if results else getattr(results, "of", None)
    return (kind.__name__ if kind and kind.__name__ in _TILES else None), results


def notebook_html(results: Any) -> str | None:
    """The first few results. None leaves them to the notebook's plain text."""
    kind, listed = kind_and_list(results)
    return kind and render_page("tiles.html", **gallery_context(listed, _NOTEBOOK_TILES))


def gallery_context(results: Sequence[Any], room: int) -> dict[str, Any]:
    """As many results as have `room`, counted in pictures."""
    strips: list[tuple[list[Tile], int]] = []
    longest = room if len(results) == 1 else _TILES_A_STRIP
    for result in results:
        tiles = _TILES[type(result).__name__](result)
        shown = tiles[:longest]
        if (room := room - len(shown)) < 0:
            break
        strips.append((shown, len(tiles) - len(shown)))
    paths = (path for tiles, _ in strips for path, _ in tiles if path)
    return {"strips": strips, "total": len(results), "side": _SIDE, "thumbnails": thumbnails(paths, _SIDE)}
