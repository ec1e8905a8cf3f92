"""Arranges a classifier's results for labels.html."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from knnrs.report.thumbnails import thumbnails

_MOST_PICTURES = 5000
_THUMBNAIL_SIDE = 160


def labels_page(records: Sequence[Mapping[str, Any]], examples: Mapping[str, Path]) -> dict[str, Any]:
    """Groups the pictures by label, the unlabelled first. Of too many, the surest are left out."""
    rows: list[dict[str, Any]] = [
        {"truth": None, **record, "wrong": record.get("truth") not in (None, record["label"])}
        for record in records
    ]
    rows.sort(key=lambda row: (row["label"] is not None, not row["wrong"], row["margin"] or 0))
    kept = rows[:_MOST_PICTURES]
    groups = defaultdict(list)
    for row in sorted(kept, key=lambda row: (row["label"] is not None, row["label"], -(row["margin"] or 0))):
        groups[row["label"]].append(row)
    paths = [*(examples[label] for label in groups if label in examples), *(row["path"] for row in kept)]
    return {
        "groups": groups,
        "examples": examples,
        "total": len(rows),
        "hidden": len(rows) - len(kept),
        "thumbnails": thumbnails(filter(None, paths), _THUMBNAIL_SIDE),
    }
