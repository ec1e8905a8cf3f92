"""The option that chooses among the kinds of related pair."""

from collections.abc import Callable
from typing import Any

import click

from knnrs.datasets.kinds import RELATED_KINDS, chosen_kinds


def kinds_option(help: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(
        "--kinds",
        type=chosen_kinds,
        metavar="KIND,...",
        default=",".join(RELATED_KINDS),
        show_default=True,
        help=help,
    )
