"""knnrs cluster"""

from pathlib import Path

import click

from knnrs.cli.options import FOLDER, Opener, Output, collection_options, note, output_options
from knnrs.report.text import counted


@click.command("cluster")
@click.argument("folders", metavar="FOLDER...", type=FOLDER, nargs=-1, required=True)
@output_options
@collection_options
def command(folders: tuple[Path, ...], output: Output, opener: Opener) -> None:
    """Group the pictures in FOLDER that show one object or place.

    The number of clusters is found from the pictures, and those that belong to none are left out.
    """
    from knnrs.retrieval.clusters import Cluster

    photos = opener.open(folders)
    clusters = photos.clusters(executor=opener.executor)
    output.show(clusters.records(), Cluster.FIELDS, empty="No clusters.")
    clustered = sum(map(len, clusters))
    if clusters:
        note(f"{counted(len(clusters), 'cluster')}, with {clustered:,} of {counted(len(photos), 'picture')}")
    if output.html:
        from knnrs.report.clusters import clusters_context

        output.page("clusters.html", **clusters_context(clusters, photos.folders, len(photos)))
