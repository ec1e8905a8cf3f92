"""The `knnrs` command. A subcommand's module is imported only when it runs."""

import click

import knnrs
from knnrs.cli.group import LazyGroup

# Each has a module of its name in knnrs.cli.commands, which defines `command`.
COMMANDS = {
    "search": "Find the pictures in a folder that are closest to a query.",
    "classify": "Label pictures after a few examples of each class.",
    "cluster": "Group the pictures that show one object or place.",
    "duplicates": "Group the copies of each picture, and say which to keep.",
    "review": "Look through the duplicates in a browser, and decide which go.",
    "quarantine": "Move the listed duplicates into a folder of their own, or back.",
    "missing": "List the files in a folder that a library cannot replace.",
    "leaks": "List the pictures of a test set that are related to training pictures.",
    "audit": "List the wrong labels, duplicates and bad pictures of a data set.",
    "split": "Split a data set into training and test pictures, with no leak.",
    "compare": "Say whether one picture is a copy or an edit of another.",
    "evaluate": "Run the papers' experiments, or measure knnrs on your own data.",
    "index": "Index a folder now, so that later commands start at once.",
    "info": "List the stores and their sizes, or describe one.",
    "forget": "Delete a folder's store. The pictures are not touched.",
}


def _show_version(context: click.Context, option: click.Parameter, wanted: bool) -> None:
    if wanted:
        click.echo(f"knnrs {knnrs.__version__}")
        context.exit()


@click.group(cls=LazyGroup, table=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version.",
)
def main() -> None:
    """Find, group and label pictures by nearest neighbours.

    knnrs never changes or deletes a picture, and moves one only to a quarantine and back.
    """
