"""knnrs review"""

import threading
import webbrowser
from pathlib import Path

import click

from knnrs.cli.options import (
    FOLDER,
    Opener,
    archives_among_photos,
    collection_options,
    keep_option,
    note,
    prefer_option,
)
from knnrs.cli.threads import threads_option
from knnrs.report.text import counted

# In the first folder, since a move within one drive is quick and needs no room.
_QUARANTINE = "knnrs-quarantine"


@click.command("review")
@click.argument("folders", metavar="FOLDER...", type=FOLDER, nargs=-1, required=True)
@prefer_option
@keep_option
@click.option(
    "--quarantine",
    "aside",
    metavar="DIR",
    type=FOLDER,
    help=f"Move files here, not to {_QUARANTINE} in the first FOLDER.",
)
@click.option("--start-over", is_flag=True, help="First take back your earlier decisions on these files.")
@click.option("--no-browser", is_flag=True, help="Only print the address of the page.")
@threads_option
@collection_options
def command(
    folders: tuple[Path, ...],
    prefer: tuple[Path, ...],
    keep: tuple[Path, ...],
    aside: Path | None,
    start_over: bool,
    no_browser: bool,
    opener: Opener,
) -> None:
    """Look through the duplicates in a browser, decide which go, and move those to a quarantine.

    The page is served to this computer only, until you press Ctrl-C. Decisions are saved as you make them,
    and other commands honour them. Nothing is deleted, and every move can be undone.
    """
    from knnrs.dedup.groups import KINDS, DuplicateFinder
    from knnrs.dedup.places import Places
    from knnrs.quarantine import Quarantine
    from knnrs.review.actions import Review
    from knnrs.review.server import ReviewServer

    # Mistyped folders are refused now, and not after an hour of indexing.
    Places.of(folders, prefer, keep)
    first = folders[0].parent if folders[0].is_file() else folders[0]
    quarantine = Quarantine(aside or first / _QUARANTINE, store=opener.store)

    def begin(finder: DuplicateFinder) -> Review:
        if start_over:
            finder.forget_decisions()
        return Review(finder, quarantine)

    photos = opener.open(folders, KINDS, archives=archives_among_photos(folders))
    server = ReviewServer(photos.with_duplicate_finder(begin, prefer, keep=keep, executor=opener.executor))
    click.echo(server.url)
    note("The review is at that address until you press Ctrl-C.")
    if not no_browser:
        # With some browsers this returns only when they quit.
        threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
    server.serve()
    if held := quarantine.paths():
        note(f"{quarantine.folder} holds {counted(len(held), 'file')}. Deleting it frees the space.")
        note('Until then, "knnrs quarantine DIR --undo --apply" puts them back.')
