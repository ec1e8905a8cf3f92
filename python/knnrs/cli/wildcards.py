"""Expands the paths of a command line, for the shells of Windows, which leave that to the program.

click would expand every argument, so that `--exclude "raw*"` named further folders to search.
"""

import glob
import os
from collections.abc import Iterator
from itertools import islice

import click

from knnrs import platforms


class ExpandingGroup(click.Group):
    """A group whose commands take only paths as their positional arguments."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if platforms.SHELL_EXPANDS_PATHS or command is None or isinstance(command, click.Group):
            return name, command, arguments
        return name, command, list(_expanded(command, arguments))


def _expanded(command: click.Command, arguments: list[str]) -> Iterator[str]:
    """An option has room for one path, so its value gets a home folder but no wildcards."""
    options = (each for each in command.params if isinstance(each, click.Option) and not each.is_flag)
    takes_path = {name: isinstance(option.type, click.Path) for option in options for name in option.opts}
    remaining = iter(arguments)
    for argument in remaining:
        if argument in takes_path:
            yield argument
            yield from map(os.path.expanduser if takes_path[argument] else str, islice(remaining, 1))
        elif argument.startswith("-"):
            yield argument
        else:
            yield from _matches(os.path.expanduser(argument))  # noqa: PTH111 - Path's raises for "~name"


def _matches(pattern: str) -> list[str]:
    """A name such as "Photos [2019]" means itself, as brackets are no wildcards on Windows."""
    literal_brackets = pattern.replace("[", "[[]")
    return sorted(glob.glob(literal_brackets, recursive=True)) or [pattern]  # noqa: PTH207 - may be absolute
