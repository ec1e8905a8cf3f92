"""knnrs search"""

from pathlib import Path

import click

from knnrs.cli.options import FOLDER, PICTURE, Opener, Output, collection_options, output_options
from knnrs.images.decode import check_readable
from knnrs.images.source import rereadable
from knnrs.results import Matches
from knnrs.retrieval.rankers import RANKERS


@click.command("search")
@click.argument("folder", type=FOLDER)
@click.argument("queries", metavar="QUERY...", type=PICTURE, nargs=-1, required=True)
@click.option("-k", type=click.IntRange(min=1), default=10, show_default=True, help="Matches for each query.")
@click.option(
    "--by", type=click.Choice(list(RANKERS)), default="content", help="What to compare (see above)."
)
@output_options
@collection_options
def command(folder: Path, queries: tuple[Path, ...], k: int, by: str, output: Output, opener: Opener) -> None:
    """Find the pictures in FOLDER that are closest to each QUERY picture.

    \b
    --by content   the same object or place (the default)
    --by color     pictures that look alike
    --by layout    the same composition under other light
    --by meaning   the same kind of thing (needs the "deep" extra)

    Scores are in 0..1, and higher is closer.
    """
    for query in queries:
        check_readable(query)  # Now, and not after an hour of indexing.
    sources = [rereadable(query) for query in queries]
    collection = opener.open(folder, [by])
    results = collection.search_many(sources, k, by=by)
    table = ["query", "rank", "score", "path"][len(queries) == 1 :]
    output.show(results.records(), Matches.FIELDS, table, empty=f"No pictures of {folder} are indexed.")
    if output.html:
        from knnrs.report.thumbnails import thumbnails

        uris = thumbnails([*sources, *(path for matches in results for path, _ in matches)])
        searches = zip(queries, sources, results, strict=True)
        output.page("search.html", folder=collection.folders[0], by=by, searches=searches, thumbnails=uris)
