"""The kinds of related pair that a caller can choose among."""

from collections.abc import Iterable

RELATED_KINDS = ("identical", "copy", "edited", "similar")
"""The surest first."""


def chosen_kinds(kinds: str | Iterable[str]) -> tuple[str, ...]:
    """From names, or from one string with commas between them."""
    names = [name.strip() for name in kinds.split(",")] if isinstance(kinds, str) else list(kinds)
    if not names or not set(names) <= set(RELATED_KINDS):
        raise ValueError(f"kinds are among {', '.join(RELATED_KINDS)}, not {kinds!r}")
    return tuple(kind for kind in RELATED_KINDS if kind in names)
