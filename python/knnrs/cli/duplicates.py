"""knnrs duplicates"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from knnrs.cli.options import FOLDER, Opener, Output, collection_options, note, output_options
from knnrs.report.text import counted, file_size

if TYPE_CHECKING:
    from knnrs.dedup.groups import DuplicateGroup


@click.command("duplicates")
@click.argument("folders", metavar="FOLDER...", type=FOLDER, nargs=-1, required=True)
@click.option("--prefer", type=FOLDER, multiple=True, help="Keep the copy in this folder, if there is one.")
@output_options
@collection_options
def command(folders: tuple[Path, ...], prefer: tuple[Path, ...], output: Output, opener: Opener) -> None:
    """List the extra copies of pictures, each with the file to keep.

    \b
    identical   the same bytes
    copy        the whole picture: re-encoded, resized, turned, mirrored or re-toned
    edited      cropped, captioned, or inside a screenshot

    Each was aligned with its keeper and compared pixel by pixel. Other shots of
    the same scene are not listed. Nothing is moved or deleted.
    """
    from knnrs.dedup.groups import KINDS, DuplicateGroup, check_preferred

    # Now, and not after an hour of indexing.
    check_preferred(*([path.expanduser().resolve() for path in paths] for paths in (prefer, folders)))
    groups = opener.open(folders, KINDS).duplicates(prefer, executor=opener.executor)
    if output.format == "table":
        rows = [row for group in groups for row in _table_rows(group)]
        output.show(rows, ["file", "path", "why"], empty="No duplicates.")
    else:
        output.show(groups.records(), DuplicateGroup.FIELDS)
    if members := [member for group in groups for member in group.members]:
        size = file_size(sum(member.size for member in members))
        note(f"{counted(len(members), 'extra file')} in {counted(len(groups), 'group')}, taking {size}.")
    if better := sum(member.better for member in members):
        note(f"Better than the keeper that --prefer chose: {counted(better, 'listed file')}.")
    if output.html:
        from knnrs.report.pairs import duplicates_context

        output.page("duplicates.html", **duplicates_context(groups))


def _table_rows(group: "DuplicateGroup") -> list[dict[str, object]]:
    return [
        {"file": "keep", "path": group.keeper, "why": group.reason},
        *(
            {"file": f"  {extra.kind}", "path": extra.path, "why": extra.comparison.change}
            for extra in group.members
        ),
    ]
