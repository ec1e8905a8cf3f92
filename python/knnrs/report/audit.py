"""Arranges an audit for audit.html."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from knnrs.datasets.suspects import ISSUES, Audit, Issue, Suspect
from knnrs.report.thumbnails import thumbnails

# Nobody looks through more on a page, and all seven issues together then have room for good thumbnails.
_MOST_OF_AN_ISSUE = 300
_THUMBNAIL_SIDE = 240


def audit_context(suspects: Sequence[Suspect]) -> dict[str, Any]:
    """The first suspects of each issue. Two that conflict with each other are shown once, the loser first."""
    audit = suspects if isinstance(suspects, Audit) else Audit(suspects)
    conflicts = {(each.path, each.other): each for each in audit if each.issue == "conflict"}
    sections: defaultdict[Issue, list[Suspect]] = defaultdict(list)
    hidden: Counter[Issue] = Counter()
    for suspect in audit:
        reverse = conflicts.get((suspect.other, suspect.path)) if suspect.other else None
        if suspect.issue == "conflict" and reverse and _precedence(reverse) < _precedence(suspect):
            continue
        if len(sections[suspect.issue]) < _MOST_OF_AN_ISSUE:
            sections[suspect.issue].append(suspect)
        else:
            hidden[suspect.issue] += 1
    shown = [suspect for section in sections.values() for suspect in section]
    labels = (
        label
        for each in shown
        if each.issue in ("mislabelled", "outlier")
        for label in (each.label, each.suggested)
    )
    paths = [
        *(path for each in shown if each.issue != "unreadable" for path in (each.path, each.other) if path),
        *(path for label in labels for path in audit.examples.get(label, ())),
    ]
    uris = thumbnails(paths, _THUMBNAIL_SIDE)
    numbers = {uri: number for number, uri in enumerate(dict.fromkeys(uris.values()))}
    return {
        "audit": audit,
        "sections": {issue: sections[issue] for issue in ISSUES if issue in sections},
        "counts": Counter(suspect.issue for suspect in audit),
        "hidden": hidden,
        "labels": {path: suspect.label for (path, _), suspect in conflicts.items()},
        "thumbnails": numbers,
        "thumbnail_of": {path: numbers[uri] for path, uri in uris.items()},
    }


def _precedence(conflict: Suspect) -> tuple[bool, str]:
    return conflict.suggested is None, str(conflict.path)
