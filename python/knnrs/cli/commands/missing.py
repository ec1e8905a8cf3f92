"""knnrs missing"""

from pathlib import Path

import click

from knnrs.cli.options import FOLDER, Opener, Output, collection_options, format_options, note
from knnrs.report.text import counted, file_size


@click.command("missing")
@click.argument("folder", type=FOLDER)
@click.argument("libraries", metavar="LIBRARY...", type=FOLDER, nargs=-1, required=True)
@click.option("--fail-if-found", is_flag=True, help="Exit with status 1 if any file is listed.")
@format_options
@collection_options
def command(
    folder: Path, libraries: tuple[Path, ...], fail_if_found: bool, output: Output, opener: Opener
) -> None:
    """List the files in FOLDER that LIBRARY cannot replace.

    \b
    knnrs missing /media/card ~/Pictures      may this card be formatted?
    knnrs missing ~/Pictures /mnt/backup      is the backup complete?

    A picture is replaced if its pixels can be made again from one in the library, which has all of its tags
    and sidecars. Videos, RAW and all other files need the same bytes there. Names do not matter.
    """
    from knnrs.dedup.missing import KINDS, Missing

    checked = opener.open(folder, KINDS, archives=False)
    # "Nothing is missing" must not be the answer to a card that is not mounted.
    unread = checked.with_snapshot(
        lambda each: [*each.unread_paths(), *each.unread_paths(members=True), *each.hidden_paths()], ()
    )
    if not (count := len(checked) + sum(path not in checked.folders for path in unread)):
        raise ValueError(f"{checked.folders[0]} has no files")
    library = opener.open(libraries, KINDS, archives=False)
    missing = checked.missing_from(library, executor=opener.executor)
    table = ["path", "loses", *["closest"] * any(each.closest for each in missing)]
    output.show(missing.records(), Missing.FIELDS, table, empty="Nothing is missing.")
    if missing:
        size = file_size(sum(each.size for each in missing))
        note(f"The library cannot replace {len(missing):,} of {counted(count, 'file')}, taking {size}.")
    else:
        note(f"The library can replace {'all ' * (count > 1)}{counted(count, 'file')}.")
    if missing and fail_if_found:
        raise SystemExit(1)
