"""The options that commands share: where a collection comes from, and where results go."""

from __future__ import annotations

import functools
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, TypeAlias

import click

from knnrs.cli.terminal import note
from knnrs.cli.threads import threads_option
from knnrs.images.suffixes import UNREAD_SUFFIXES
from knnrs.report.atomic import replacing
from knnrs.report.records import write_csv, write_json, write_table
from knnrs.report.text import counted
from knnrs.sources.archives.names import split_path
from knnrs.sources.walk import is_video, promises_picture, suffix_of

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from knnrs.collection import Collection
    from knnrs.results import Skipped

__all__ = [
    "FILE",
    "FOLDER",
    "PICTURE",
    "Opener",
    "Output",
    "archives_among_photos",
    "collection_options",
    "end_check",
    "format_options",
    "note",
    "note_unread",
    "output_options",
]

Callback: TypeAlias = Callable[..., Any]


class _PicturePath(click.Path):
    """A file, or a member such as train.zip/cat/1.jpg."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return Path(value) if split_path(Path(value)) else super().convert(value, param, ctx)


# Whether a folder exists is the collection's to say: it may have the store of an unmounted drive.
FOLDER = click.Path(path_type=Path, readable=False)
FILE = click.Path(path_type=Path, exists=True, dir_okay=False)
PICTURE = _PicturePath(path_type=Path, exists=True, dir_okay=False)
_NEW_FILE = click.Path(path_type=Path, dir_okay=False, writable=True, readable=False)
_SKIPPED_FOR_ONE_REASON = 10

store_option = click.option(
    "--store",
    type=click.Path(path_type=Path, file_okay=False),
    help="Keep stores here, not in the cache folder.",
)
prefer_option = click.option(
    "--prefer", type=FOLDER, multiple=True, help="Keep the copy in this folder, if there is one."
)
keep_option = click.option("--keep", type=FOLDER, multiple=True, help="Never list a file in this folder.")


@dataclass
class Opener:
    """Opens collections as the options say."""

    store: Path | None
    exclude: Sequence[str]
    update: bool
    scheduler: str | None
    archives: bool | None = None

    @functools.cached_property
    def executor(self) -> Executor | None:
        from knnrs._core import get_num_threads

        keep = click.get_current_context().with_resource
        if self.scheduler is not None:
            from knnrs.dask_executor import dask_executor

            return keep(dask_executor(self.scheduler))
        if get_num_threads() == 1:
            return None
        from knnrs.worker_processes import WorkerProcesses

        return keep(WorkerProcesses(get_num_threads()))

    def open(
        self,
        folders: Path | Iterable[Path],
        features: Sequence[str] | None = None,
        *,
        archives: bool | None = None,
    ) -> Collection:
        """The collection, up to date. Says on standard error what has changed and what was skipped.

        `archives` is the command's default for --archives. A check of a data set passes True.
        """
        from knnrs.collection import Collection

        # torch spreads each batch over the cores itself, and every process would load the network.
        is_deep = self.scheduler is None and "meaning" in (features or ())
        collection = Collection.open(
            folders,
            store=self.store,
            features=features,
            exclude=self.exclude,
            archives=archives if self.archives is None else self.archives,
            update=self.update,
            executor=None if is_deep else self.executor,
        )
        if not self.update:
            from knnrs.store.directory import Store, stores_home

            # An index that was never made would answer "none" to every question.
            for folder in collection.folders:
                if not Store.of(folder, stores_home(self.store)).exists():
                    raise ValueError(f"{folder} has not been indexed: run this without --no-update")
        _note_skipped_briefly(collection.skipped)
        # A backup among many photos is not worth a line each time. Shards beside one title picture are.
        unopened = collection.unopened if self.update and self.archives is None else []
        if unopened and len(unopened) >= len(collection.snapshot()):
            note(f"Not opened: {counted(len(unopened), 'archive')}; --archives reads them")
        if changes := [f"{count:,} {word}" for word, count in collection.changes._asdict().items() if count]:
            note(f"Indexed: {', '.join(changes)}")
        return collection


def archives_among_photos(folders: Iterable[Path]) -> bool | None:
    """The default of the commands that free space. Beside other folders, one of archives is a backup."""
    return False if sum(map(Path.is_dir, folders)) > 1 else None


def note_unread(*collections: Collection) -> str:
    """Counts for a summary what was not read, and gives those words. They are empty if all was read."""
    skipped = {skipped.path for each in collections for skipped in each.skipped}
    unopened = {path for each in collections for path in each.unopened}
    counts = {"skipped file": len(skipped), "unopened archive": len(unopened)}
    words = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    if words:
        note(f"Not checked: {words}.")
    return words


def end_check(found: bool, fail_if_found: bool, *collections: Collection) -> None:
    """The last line and the status of a check. One that found nothing in only a part does not pass."""
    unread = note_unread(*collections)
    if fail_if_found and found:
        raise SystemExit(1)
    if fail_if_found and unread:
        raise ValueError("the check is incomplete: mend what was not read, or leave it out with --exclude")


def _note_skipped_briefly(skipped: Sequence[Skipped]) -> None:
    """Counts the files of types that are not read in one line, so that they do not bury one damaged JPEG."""
    from knnrs.images.formats import lacking_extra

    suffixes = Counter(suffix_of(each.path.name) for each in skipped)
    extras = {suffix: extra for suffix in suffixes if (extra := lacking_extra(suffix))}
    unread = {
        suffix: count for suffix, count in suffixes.most_common() if suffix in UNREAD_SUFFIXES | extras.keys()
    }
    note_skipped(
        [each for each in skipped if suffix_of(each.path.name) not in unread], _SKIPPED_FOR_ONE_REASON
    )
    if unread:
        types = ", ".join(f"{count:,} {suffix[1:].upper()}" for suffix, count in unread.items())
        install = f'; pip install ".[{",".join(sorted(set(extras.values())))}]" reads more' if extras else ""
        note(f'Skipped as pictures: {types} ("knnrs info FOLDER" lists them{install})')


def note_skipped(skipped: Sequence[Skipped], at_most: int | None = None) -> None:
    """Lists `at_most` files for each reason."""
    counts: Counter[str] = Counter()
    for path, reason in skipped:
        counts[reason] += 1
        if at_most is None or counts[reason] <= at_most:
            note(f"Skipped {path}: {reason}")
    for reason, count in counts.items():
        if at_most is not None and count > at_most:
            note(f'Skipped {count - at_most:,} more, which "knnrs info FOLDER" lists: {reason}')


@dataclass(frozen=True)
class Output:
    """Writes results as the options say. `format` is "table", "json" or "csv"; a `file` has no table."""

    format: str
    html: Path | None = None
    file: Path | None = None

    def show(
        self,
        records: Iterable[Mapping[str, Any]],
        columns: Sequence[str],
        table: Sequence[str] | None = None,
        empty: str = "No results.",
    ) -> None:
        """Prints records with the fields `columns`, of which a table has those in `table`."""
        rows = list(records)
        with self.opened() as out:
            if self.format == "json":
                write_json(out, rows, columns)
            elif self.format == "csv":
                out.flush()
                write_csv(out.buffer, rows, columns)
            elif rows:
                write_table(out, rows, table or columns)
            else:
                note(empty)

    @contextmanager
    def opened(self) -> Iterator[TextIO]:
        """Standard output, or a file that takes the place of `file` once it is whole."""
        if self.file is None:
            yield sys.stdout
            sys.stdout.flush()
            return
        with replacing(self.file) as draft, draft.open("w", encoding="utf-8") as out:
            yield out
        note(f"Wrote {self.file}")

    def page(self, template: str, **context: Any) -> None:
        if self.html is not None:
            from knnrs.report.page import write_page

            write_page(self.html, template, **context)
            note(f"Wrote {self.html}")


def collection_options(command: Callback) -> Callback:
    """Gives the command an `opener`."""

    @store_option
    @click.option("--exclude", metavar="GLOB", multiple=True, help="Leave out matching files and folders.")
    @click.option(
        "--archives/--no-archives", default=None, help="Read the tar, zip and Parquet files within a folder."
    )
    @click.option("--no-update", is_flag=True, help="Use the index as it is, without looking for changes.")
    @click.option("--scheduler", metavar="ADDRESS", help="Do the heavy work on this Dask cluster.")
    @functools.wraps(command)
    def with_opener(
        store: Path | None,
        exclude: Sequence[str],
        archives: bool | None,
        no_update: bool,
        scheduler: str | None,
        **others: Any,
    ) -> Any:
        return command(opener=Opener(store, exclude, not no_update, scheduler, archives), **others)

    return with_opener


def format_options(command: Callback) -> Callback:
    """Gives the command an `output` that writes no page."""

    @click.option("--json", "as_json", is_flag=True, help="Print JSON in place of a table.")
    @click.option("--csv", "as_csv", is_flag=True, help="Print CSV in place of a table.")
    @click.option(
        "--output",
        "output_file",
        type=_NEW_FILE,
        callback=_check_list,
        help="Write the rows to this file: as JSON if it is named .json, or else as CSV.",
    )
    @threads_option
    @functools.wraps(command)
    def with_output(
        as_json: bool, as_csv: bool, output_file: Path | None, html: Path | None = None, **others: Any
    ) -> Any:
        if as_json and as_csv:
            raise click.UsageError("Choose one of --json and --csv.")
        inputs = [
            each for value in others.values() for each in (value if isinstance(value, tuple) else [value])
        ]
        if output_file and any(
            isinstance(each, Path) and each.resolve() == output_file.resolve() for each in inputs
        ):
            raise click.UsageError(f"--output would overwrite {output_file}, which this command reads.")
        default = (
            "table" if output_file is None else "json" if suffix_of(output_file.name) == ".json" else "csv"
        )
        format = "json" if as_json else "csv" if as_csv else default
        return command(output=Output(format, html, output_file), **others)

    return with_output


def output_options(command: Callback) -> Callback:
    """Gives the command an `output`."""
    help = "Also write a self-contained page of pictures."
    return click.option("--html", type=_NEW_FILE, callback=_check_page, help=help)(format_options(command))


def _check_page(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    return path and _check_target(path, "page", (".html", ".htm"), b"<!doctype html")


def _check_list(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path and path.exists() and not path.is_file():
        raise click.BadParameter(f"{path} is not a plain file; --csv and --json print the rows.")
    return path and _check_target(path, "list", (".csv", ".json"))


def _check_target(path: Path, noun: str, suffixes: Sequence[str], *beginnings: bytes) -> Path:
    """With its value forgotten, an option takes the next argument for it: an input, or another option."""
    from knnrs.images.formats import header_of, identify

    header = header_of(path) if path.is_file() else b""
    advice = f"name a {noun}, such as results{suffixes[0]}."
    if promises_picture(path.name) or is_video(path.name) or (header and identify(header)):
        raise click.BadParameter(f"{path} is a picture; {advice}")
    if header and not (path.suffix.lower() in suffixes or header.lower().startswith(beginnings)):
        raise click.BadParameter(f"{path} would be overwritten, and is no {noun}; {advice}")
    if path.is_dir() or str(path).startswith("-"):
        raise click.BadParameter(advice)
    if not path.exists() and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise click.BadParameter(f"{path.parent} is not a folder that can be written to.")
    return path
