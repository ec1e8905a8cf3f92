"""Holds a command, and the libraries that it calls, to a number of threads."""

import os

import click


def avoid_nested_pools() -> None:
    """knnrs gives each thread a picture, and a library's own threads would only spin beside those.

    The libraries read these variables when they load, so this has to come before they are imported.
    """
    for name in ("OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")


def _limit(context: click.Context, option: click.Parameter, count: int | None) -> None:
    if count is None:
        return
    from PIL import AvifImagePlugin

    import knnrs
    from knnrs.images.formats import reads_heif

    knnrs.set_num_threads(count)
    os.environ["OMP_NUM_THREADS"] = str(count)  # torch spreads each batch over the cores itself.
    AvifImagePlugin.DEFAULT_MAX_THREADS = 1
    if reads_heif():
        import pillow_heif

        pillow_heif.options.DECODE_THREADS = 1


threads_option = click.option(
    "--threads",
    metavar="N",
    type=click.IntRange(1),
    envvar="KNNRS_THREADS",
    expose_value=False,
    callback=_limit,
    help="Use at most N threads, in place of one for each core.",
)
