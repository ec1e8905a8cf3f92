"""knnrs duplicates"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from knnrs.cli.options import (
    FOLDER,
    Opener,
    Output,
    archives_among_photos,
    collection_options,
    keep_option,
    note,
    output_options,
    prefer_option,
)
from knnrs.report.text import counted, file_size

if TYPE_CHECKING:
    from knnrs.dedup.groups import DuplicateGroup


@click.command("duplicates")
@click.argument("folders", metavar="FOLDER...", type=FOLDER, nargs=-1, required=True)
@click.option(
    "--all", "everything", is_flag=True, help="Also list the files that hold something of their own."
)
@prefer_option
@keep_option
@output_options
@collection_options
def command(
    folders: tuple[Path, ...],
    everything: bool,
    prefer: tuple[Path, ...],
    keep: tuple[Path, ...],
    output: Output,
    opener: Opener,
) -> None:
    """List the files that can be deleted with nothing lost, each with the file to keep.

    \b
    identical   the same bytes
    copy        only resized or re-encoded
    edited      cropped, turned, re-toned or marked (with --all, and on the page)

    A file is removable only if its pixels can be made again from its keeper, and the keeper has all of its
    tags and sidecars. Videos and camera RAW are compared byte for byte.

    Nothing is moved or deleted: "knnrs review" and "knnrs quarantine" move files aside.
    """
    from knnrs.dedup.groups import KINDS, DuplicateGroup, only_removable
    from knnrs.dedup.places import Places

    Places.of(folders, prefer, keep)  # A mistyped folder is refused now, and not after an hour of indexing.
    photos = opener.open(folders, KINDS, archives=archives_among_photos(folders))
    groups = photos.duplicates(prefer, keep=keep, removable_only=False, executor=opener.executor)
    removable = only_removable(groups)
    listed = groups if everything else removable
    if output.format == "table":
        rows = [row for group in listed for row in _table_rows(group)]
        output.show(rows, ["file", "path", "why", *["loses"] * everything], empty="No removable files.")
    else:
        output.show(listed.records(), DuplicateGroup.FIELDS)
    if sizes := [member.size for group in removable for member in group.members]:
        files = counted(len(sizes), "removable file")
        note(f"{files} in {counted(len(removable), 'group')}, taking {file_size(sum(sizes))}.")
    if others := sum(len(group.members) for group in groups) - len(sizes):
        advice = "each would lose something" if everything else "--all or --html shows what each would lose"
        note(f"{counted(others, 'more file' if sizes else 'file')} to review: {advice}.")
    if output.html:
        from knnrs.report.pairs import duplicates_context

        output.page("duplicates.html", **duplicates_context(groups))


def _table_rows(group: "DuplicateGroup") -> list[dict[str, object]]:
    return [
        {"file": "keep", "path": group.keeper, "why": group.reason},
        *(
            {
                "file": f"  {extra.kind}",
                "path": extra.path,
                "why": extra.comparison.change,
                "loses": extra.loses,
            }
            for extra in group.members
        ),
    ]
