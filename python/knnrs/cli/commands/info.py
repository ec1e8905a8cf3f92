"""knnrs info"""

from pathlib import Path

import click

import knnrs
from knnrs.cli.options import FOLDER, Output, format_options, note, note_skipped, store_option
from knnrs.report.text import counted, file_size
from knnrs.store.directory import stores_home
from knnrs.store.inventory import StoreInfo, list_stores, skipped_files, store_info


@click.command("info")
@click.argument("folder", type=FOLDER, required=False)
@store_option
@format_options
def command(folder: Path | None, store: Path | None, output: Output) -> None:
    """List the indexed folders and the size of their stores. With FOLDER, also list its skipped files."""
    stores = list_stores(store) if folder is None else [store_info(folder, store)]
    records = [{**record, "size": file_size(info.bytes)} for info in stores for record in info.records()]
    table = ["pictures", "skipped", "size", "features", "status", "folder"]
    output.show(records, StoreInfo._fields, table, empty="No folder is indexed yet.")
    if folder is not None:
        note_skipped(skipped_files(folder, store))
        note(f"Stored in {stores[0].store}")
    elif output.format == "table":
        total = file_size(sum(info.bytes for info in stores))
        note(f"{counted(len(stores), 'store')} in {stores_home(store)}, {total} in all")
        note(f"knnrs {knnrs.__version__}, {knnrs.simd_level()}, {counted(knnrs.get_num_threads(), 'thread')}")
