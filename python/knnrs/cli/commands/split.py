"""knnrs split"""

from collections import Counter
from pathlib import Path

import click

from knnrs.cli.kinds import kinds_option
from knnrs.cli.options import FOLDER, Opener, Output, collection_options, format_options, note, note_unread
from knnrs.report.text import counted


@click.command("split")
@click.argument("data", type=FOLDER)
@click.option(
    "--test",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.2,
    show_default=True,
    help="The share of each class to test on.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Chooses the split.")
@kinds_option("The kinds of pair that stay together.")
@format_options
@collection_options
def command(
    data: Path, test: float, seed: int, kinds: tuple[str, ...], output: Output, opener: Opener
) -> None:
    """Put each picture of DATA in train or test, with related pictures on one side.

    If DATA has a folder for each class, or a label column, each class gives the same share. Pictures that are
    related share a group. Only the list is written: no picture is moved or copied.
    """
    from knnrs.datasets.split import KINDS, split

    collection = opener.open(data, KINDS, archives=True)
    rows = split(collection, test=test, seed=seed, kinds=kinds, executor=opener.executor)
    output.show(rows.records(), rows.columns, ["split", "group", "label", "path"])
    tested = [row.label for row in rows if row.split == "test"]
    sizes = Counter(row.group for row in rows).values()
    note(
        f"{len(rows) - len(tested):,} train and {len(tested):,} test ({len(tested) / len(rows):.1%}), "
        f"from {counted(len(sizes), 'group')} of up to {counted(max(sizes), 'picture')}."
    )
    if untested := sorted(map(str, {row.label for row in rows} - {None, *tested})):
        note(f"Classes with too few groups for a test picture: {len(untested):,}, such as {untested[0]}.")
    note_unread(collection)
