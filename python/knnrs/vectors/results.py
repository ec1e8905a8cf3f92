"""What searches return."""

from typing import NamedTuple

import numpy as np

from knnrs.vectors.arguments import Distances, Ids


class Neighbors(NamedTuple):
    """The nearest rows of each query, ordered by distance and then by index. Both have shape (queries, k)."""

    distances: Distances
    indices: Ids

    def records(self) -> list[dict[str, int | float]]:
        """One flat record for each neighbour: `query`, `rank`, `index` and `distance`."""
        queries, k = self.indices.shape
        return RadiusNeighbors(
            np.arange(queries + 1) * k, self.distances.ravel(), self.indices.ravel()
        ).records()


class RadiusNeighbors(NamedTuple):
    """The rows within a radius, nearest first. Those of query `q` are at `offsets[q]:offsets[q + 1]`."""

    offsets: Ids
    distances: Distances
    indices: Ids

    def records(self) -> list[dict[str, int | float]]:
        """One flat record for each neighbour: `query`, `rank`, `index` and `distance`."""
        queries = np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))
        ranks = np.arange(1, len(queries) + 1) - self.offsets[queries]
        columns = (column.tolist() for column in (queries, ranks, self.indices, self.distances))
        return [
            dict(zip(("query", "rank", "index", "distance"), row, strict=True))
            for row in zip(*columns, strict=True)
        ]
