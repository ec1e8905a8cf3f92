"""knnrs audit"""

from pathlib import Path

import click

from knnrs.cli.options import FOLDER, Opener, Output, collection_options, note, note_unread, output_options
from knnrs.estimators.nbnn.presets import DEFAULT_PRESET, PRESETS
from knnrs.report.text import counted, tally


@click.command("audit")
@click.argument("labelled", type=FOLDER)
@click.option(
    "--features",
    type=click.Choice(list(PRESETS)),
    default=DEFAULT_PRESET,
    help='What to judge labels by, as in "knnrs classify".',
)
@output_options
@collection_options
def command(labelled: Path, features: str, output: Output, opener: Opener) -> None:
    """List what is wrong with the data set LABELLED, the worst first within each issue.

    LABELLED has a folder for each class, or a label column.

    \b
    mislabelled   the classifier prefers the suggested label
    conflict      a version of it, the other, has another label
    duplicate     it is a copy or an edit of the other
    blurry        even its sharpest edges are soft
    blank         it is nearly one colour
    unreadable    it is damaged, or of a type that is not read
    outlier       it is unlike every class (with --features dino)

    Nothing is changed. The further down a mislabelled picture is, the likelier that its label is right.
    """
    from knnrs.datasets.audit import KINDS, audit

    collection = opener.open(labelled, KINDS, archives=True)
    if not len(collection) and not collection.skipped:
        raise ValueError(f"{collection.folders[0]} has no pictures")
    found = audit(collection, features=features, executor=opener.executor)
    table = ["issue", "score", "label", "suggested", "path", *["other"] * any(each.other for each in found)]
    output.show(found.records(), found.columns, table, empty="No issues.")
    if found:
        note(f"Of {counted(found.pictures, 'picture')}: {tally(suspect.issue for suspect in found)}.")
    if unchecked := len(collection) - found.checked:
        note(
            f"Labels not checked: {unchecked:,}. That takes a sharp picture with a label, and two classes "
            "that each have pictures unrelated to each other."
        )
    note_unread(collection)
    if output.html:
        from knnrs.report.audit import audit_context

        output.page("audit.html", **audit_context(found))
