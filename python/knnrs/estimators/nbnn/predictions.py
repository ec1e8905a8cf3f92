"""What a classifier says about pictures."""

from pathlib import Path
from typing import Any, NamedTuple


class Prediction(NamedTuple):
    """The `label` of the picture at place `number`, and the `margin` of its score over the `runner_up`'s.

    A picture that cannot be labelled has None for all three, and a `reason`. `path` is absolute, or None if
    the picture was not given as one.
    """

    number: int
    path: Path | None
    label: Any = None
    margin: float | None = None
    runner_up: Any = None
    reason: str | None = None

    def records(self) -> list[dict[str, Any]]:
        return [self._asdict() | {"path": self.path and str(self.path)}]
