"""knnrs index"""

from pathlib import Path

import click

from knnrs.cli.options import FOLDER, Opener, Output, collection_options, format_options
from knnrs.retrieval.rankers import RANKERS


@click.command("index")
@click.argument("folders", metavar="FOLDER...", type=FOLDER, nargs=-1, required=True)
@click.option(
    "--by",
    type=click.Choice(list(RANKERS)),
    multiple=True,
    default=["content"],
    show_default=True,
    help="The kind of search to prepare for. May be repeated.",
)
@click.option("--verify", is_flag=True, help="Check all stored features, and rebuild the indexes.")
@format_options
@collection_options
def command(
    folders: tuple[Path, ...], by: tuple[str, ...], verify: bool, output: Output, opener: Opener
) -> None:
    """Bring the index of each FOLDER up to date, and count what has changed.

    Every other command does this by itself. An interrupted run goes on where it stopped.
    """
    if not opener.update:
        raise click.UsageError("With --no-update there is nothing to do.")
    collection = opener.open(folders, by)
    changes = collection.changes
    if verify:
        collection.update(opener.executor, verify=True)
    record = {"pictures": len(collection), **changes._asdict(), "skipped": len(collection.skipped)}
    output.show([record], list(record))
