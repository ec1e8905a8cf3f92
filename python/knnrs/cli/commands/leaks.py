"""knnrs leaks"""

from pathlib import Path

import click

from knnrs.cli.kinds import kinds_option
from knnrs.cli.options import FOLDER, Opener, Output, collection_options, end_check, note, output_options
from knnrs.report.text import counted, tally
from knnrs.results import Results


@click.command("leaks")
@click.argument("test_folder", type=FOLDER)
@click.argument("train_folder", type=FOLDER)
@kinds_option("The kinds of pair to list.")
@click.option("--fail-if-found", is_flag=True, help="Exit with status 1 if any pair is listed.")
@output_options
@collection_options
def command(
    test_folder: Path,
    train_folder: Path,
    kinds: tuple[str, ...],
    fail_if_found: bool,
    output: Output,
    opener: Opener,
) -> None:
    """List every picture of TEST_FOLDER with each picture of TRAIN_FOLDER that it is related to.

    The kind is identical, copy, edited, or similar (another shot of the same scene).
    `path` is the test picture, and `change` says how `other` differs from it. The surest come first.
    """
    from knnrs.dedup.pairs import KINDS, Pair
    from knnrs.report.pairs import leaks_context, surest_first

    test, train = (opener.open(folder, KINDS, archives=True) for folder in (test_folder, train_folder))
    for collection in (test, train):
        # "No leaks" must not be the answer to a wrong path.
        if not len(collection):
            raise ValueError(f"{collection.folders[0]} has no pictures")
    # A file that a list names has leaked if the other side has it too.
    roots = (*test.folders, *train.folders)
    if in_both := sum(all(map(path.is_relative_to, roots)) for path in set(test.paths) & set(train.paths)):
        note(f"The folders overlap: {counted(in_both, 'file')} in both, and no file is paired with itself.")
    found = test.pairs(train, executor=opener.executor)
    pairs = Results((pair for each in surest_first(found) for pair in each if pair.kind in kinds), of=Pair)
    output.show(pairs.records(), Pair.FIELDS, ["kind", "path", "other", "change"], empty="No leaks.")
    if pairs:
        leaked = len({pair.path for pair in pairs})
        counts = f"{counted(len(pairs), 'pair')}: {tally(pair.kind for pair in pairs)}"
        note(f"{leaked:,} of {counted(len(test), 'test picture')} in {counts}.")
    if others := [pair.kind for pair in found if pair.kind not in kinds]:
        note(f"Left out by --kinds: {tally(others)}.")
    if output.html:
        output.page("leaks.html", **leaks_context(pairs))
    end_check(bool(pairs), fail_if_found, test, train)
