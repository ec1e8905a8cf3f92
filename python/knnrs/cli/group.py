"""Loads subcommands on demand, and turns every expected failure into one line."""

import atexit
import difflib
import gc
import importlib
import os
import sys
import traceback
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import click

from knnrs.cli.terminal import note, reporting
from knnrs.cli.threads import avoid_nested_pools
from knnrs.cli.wildcards import ExpandingGroup
from knnrs.errors import KnnrsError

# 1 is left to commands that report a finding, as it is in grep and diff.
FAILED = 2
INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class LazyGroup(ExpandingGroup):
    def __init__(self, *arguments: Any, table: Mapping[str, str], **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._table = table

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._table)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self._table:
            command: click.Command = importlib.import_module(f"knnrs.cli.commands.{cmd_name}").command
            return command
        if (close := difflib.get_close_matches(cmd_name, self._table, 1)) and not ctx.resilient_parsing:
            ctx.fail(f"No such command {cmd_name!r}. Did you mean {close[0]!r}?")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self._table.items()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _explaining_closed_pipe():  # --help is written from here.
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _explaining_closed_pipe():
            return super().invoke(ctx)

    def main(self, *arguments: Any, **options: Any) -> NoReturn:
        # Looking for cycles among imports and listings, and once more at exit, is a tenth of a search.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        avoid_nested_pools()
        try:
            with reporting(), warnings.catch_warnings():
                warnings.filterwarnings(
                    "ignore", module=r"PIL\."
                )  # Odd metadata in a picture that reads well.
                options |= {"standalone_mode": False, "windows_expand_args": False}
                status = super().main(*arguments, **options)
        except click.exceptions.NoArgsIsHelpError as error:
            _fail(*error.format_message().splitlines())
        except (click.Abort, KeyboardInterrupt):
            _fail("knnrs: interrupted", status=INTERRUPTED)
        except (click.ClickException, KnnrsError, OSError, ValueError, MemoryError) as error:
            _fail(f"knnrs: error: {_explain(error)}")
        except SystemExit:
            raise
        except BaseException:  # A bug, or a panic in the core. Python would exit with 1.
            _fail(*traceback.format_exc().splitlines())
        sys.exit(status if isinstance(status, int) else 0)


@contextmanager
def _explaining_closed_pipe() -> Iterator[None]:
    """click would exit with 1."""
    try:
        yield
    except BrokenPipeError as error:
        raise click.ClickException("the output was closed before all of it was written") from error


def _fail(*lines: str, status: int = FAILED) -> NoReturn:
    with suppress(OSError):
        for line in lines:
            note(line)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):  # Or Python would try again at exit, complain, and change the status.
                stream.close()
    sys.exit(status)


def _explain(error: Exception) -> str:
    if isinstance(error, click.ClickException):
        context = getattr(error, "ctx", None)
        hint = f" (see {context.command_path} --help)" if context else ""
        return " ".join(error.format_message().split()) + hint
    if isinstance(error, OSError) and error.strerror:
        where = (
            f"{os.fsdecode(error.filename)}: "
            if isinstance(error.filename, str | bytes | os.PathLike)
            else ""
        )
        return where + error.strerror.lower()
    if isinstance(error, MemoryError):
        return "out of memory"
    return str(error)
