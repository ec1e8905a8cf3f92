"""Arranges clusters for clusters.html."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from knnrs.report.thumbnails import thumbnails

# With a thumbnail for every picture of a large library, the page would be too big to open.
_MOST_THUMBNAILS = 12_000
_THUMBNAIL_SIDE = 200


def clusters_context(
    clusters: Sequence[Sequence[Path]], folders: Sequence[Path] = (), pictures: int = 0
) -> dict[str, Any]:
    """`pictures` is the number in `folders`, clustered or not."""
    clustered = sum(map(len, clusters))
    each = clustered if clustered <= _MOST_THUMBNAILS else max(2, _MOST_THUMBNAILS // len(clusters))
    return {
        "folders": folders,
        "clusters": clusters,
        "clustered": clustered,
        "strays": pictures - clustered,
        "each": each,
        "thumbnails": thumbnails((path for cluster in clusters for path in cluster[:each]), _THUMBNAIL_SIDE),
    }
