"""knnrs compare"""

from pathlib import Path

import click

from knnrs.cli.options import PICTURE, Output, output_options


@click.command("compare")
@click.argument("image", type=PICTURE)
@click.argument("other", type=PICTURE)
@output_options
def command(image: Path, other: Path, output: Output) -> None:
    """Align two pictures, compare them, and say how OTHER differs from IMAGE.

    \b
    identical   the same bytes
    copy        only resized or re-encoded
    edited      the same exposure: cropped, turned, re-toned or marked
    similar     another shot of the scene
    unrelated   none of these
    """
    from knnrs.images.source import rereadable
    from knnrs.matching.comparison import compare

    comparison = compare(rereadable(image), rereadable(other))
    paths = {"path": image.absolute(), "other": other.absolute()}
    rows = [paths | record for record in comparison.records()]
    output.show(rows, list(rows[0]), ["kind", "change", "inliers", "share", "other_share"])
    if output.html:
        from knnrs.report.views import comparison_context

        output.page("compare.html", **comparison_context(comparison, list(paths.values())))
