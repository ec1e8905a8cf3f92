"""knnrs leaks"""

from collections import Counter
from pathlib import Path

import click

from knnrs.cli.options import FOLDER, Opener, Output, collection_options, end_check, note, output_options
from knnrs.report.text import counted


@click.command("leaks")
@click.argument("test_folder", type=FOLDER)
@click.argument("train_folder", type=FOLDER)
@click.option("--fail-if-found", is_flag=True, help="Exit with status 1 if any pair is listed.")
@output_options
@collection_options
def command(
    test_folder: Path, train_folder: Path, fail_if_found: bool, output: Output, opener: Opener
) -> None:
    """List every picture of TEST_FOLDER with each picture of TRAIN_FOLDER that it is related to.

    The kind is identical, copy, edited, or similar (another shot of the same scene).
    `path` is the test picture, and `change` says how `other` differs from it.
    """
    from knnrs.dedup.pairs import KINDS, Pair

    test, train = (opener.open(folder, KINDS, archives=True) for folder in (test_folder, train_folder))
    for collection in (test, train):
        # "No leaks" must not be the answer to a wrong path.
        if not len(collection):
            raise ValueError(f"{collection.folders[0]} has no pictures")
    roots = (
        *test.folders,
        *train.folders,
    )  # A file that a list names has leaked if the other side has it too.
    if in_both := sum(all(map(path.is_relative_to, roots)) for path in set(test.paths) & set(train.paths)):
        note(f"The folders overlap: {counted(in_both, 'file')} in both, and no file is paired with itself.")
    pairs = test.pairs(train, executor=opener.executor)
    output.show(pairs.records(), Pair.FIELDS, ["kind", "path", "other", "change"], empty="No leaks.")
    if pairs:
        kinds = ", ".join(
            f"{count:,} {kind}" for kind, count in Counter(pair.kind for pair in pairs).most_common()
        )
        leaked = len({pair.path for pair in pairs})
        note(f"{leaked:,} of {counted(len(test), 'test picture')} in {counted(len(pairs), 'pair')}: {kinds}.")
    if output.html:
        from knnrs.report.pairs import leaks_context

        output.page("leaks.html", **leaks_context(pairs))
    end_check(bool(pairs), fail_if_found, test, train)
