"""knnrs forget"""

from pathlib import Path

import click

from knnrs.cli.options import FOLDER, note, store_option
from knnrs.collection.inventory import forget
from knnrs.report.text import file_size


@click.command("forget")
@click.argument("folders", metavar="FOLDER...", type=FOLDER, nargs=-1, required=True)
@store_option
def command(folders: tuple[Path, ...], store: Path | None) -> None:
    """Delete all that knnrs has stored about each FOLDER, which need not exist any more.

    The pictures are not touched.
    """
    for folder in folders:
        info = forget(folder, store=store)
        note(f"Deleted the store of {info.folder} ({file_size(info.bytes)})")
