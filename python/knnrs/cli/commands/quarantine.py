"""knnrs quarantine"""

from pathlib import Path

import click

from knnrs.cli.options import Output, format_options, note, store_option
from knnrs.report.text import counted, file_size, files_and_sidecars


@click.command("quarantine")
@click.argument("paths", metavar="[LIST.csv] DIR", type=click.Path(path_type=Path), nargs=-1)
@click.option("--apply", is_flag=True, help="Move the files. Without it, only say what would be moved.")
@click.option("--undo", is_flag=True, help="Put back all that was moved to DIR.")
@click.option("--reviewed", is_flag=True, help="Take every row as ticked: you have looked at them all.")
@store_option
@format_options
def command(
    paths: tuple[Path, ...], apply: bool, undo: bool, reviewed: bool, store: Path | None, output: Output
) -> None:
    """Move the files of a list of duplicates, with their sidecars, into the folder DIR.

    \b
    knnrs duplicates photos backup --output list.csv
    knnrs quarantine list.csv aside             says what it would do
    knnrs quarantine list.csv aside --apply
    knnrs quarantine aside --undo --apply

    A row is moved if it is removable or ticked, and it and its keeper still have the listed hashes.
    Nothing is overwritten or deleted: deleting DIR frees the space. The exit status is 1 if a file was left.
    """
    from knnrs.quarantine import Move, Quarantine

    if len(paths) != (1 if undo else 2):
        raise click.UsageError("Name the list and the quarantine, or with --undo only the quarantine.")
    quarantine = Quarantine(paths[-1], store=store)
    moves = (
        quarantine.undo(apply=apply) if undo else quarantine.move(paths[0], apply=apply, reviewed=reviewed)
    )
    left = [move for move in moves if move.status == "left"]
    table = ["status", "path", "place", *["reason"] * bool(left)]
    output.show(moves.records(), Move.FIELDS, table, empty="No files.")

    moved = [move for move in moves if move.status in ("moved", "would move")]
    sidecars = sum(move.sidecar_of is not None for move in moved)
    files = files_and_sidecars(len(moved) - sidecars, sidecars)
    size = file_size(sum(move.size for move in moved))
    where = f"{'back from' if undo else 'to'} {quarantine.folder}"
    note(f"{'Moved' if apply else 'Would move'} {files}, {size}, {where}.")
    if not apply:
        note("This was a dry run. Add --apply to move the files.")
    elif moved and not undo:
        note("Deleting that folder frees the space. Until then, --undo puts the files back.")
    if left:
        note(f"Left {counted(len(left), 'file')}.")
        raise SystemExit(1)
