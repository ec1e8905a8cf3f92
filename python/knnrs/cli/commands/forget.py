"""knnrs forget"""

from pathlib import Path

import click

from knnrs.cache import forget_models
from knnrs.cli.options import FOLDER, note, store_option
from knnrs.cli.threads import threads_option
from knnrs.errors import StoreError
from knnrs.report.text import file_size
from knnrs.store.inventory import forget, store_info


@click.command("forget")
@click.argument("folders", metavar="FOLDER...", type=FOLDER, nargs=-1, required=True)
@store_option
@threads_option
def command(folders: tuple[Path, ...], store: Path | None) -> None:
    """Delete all that knnrs has stored about each FOLDER, which need not exist any more.

    FOLDER may also be a CSV file that classify took its examples from. The pictures are not touched.
    """
    for folder in folders:
        if forget_models(folder):
            note(f"Deleted the classifiers that were fitted on {folder}")
            try:
                store_info(folder, store)
            except StoreError:  # It was never indexed.
                continue
        info = forget(folder, store=store)
        note(f"Deleted the store of {info.folder} ({file_size(info.bytes)})")
