"""Draws an experiment's plots with matplotlib, which is the `plot` extra."""

import os
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path

from knnrs.errors import MissingExtraError
from knnrs.evaluate.report import Plot
from knnrs.report.atomic import replacing

_MARKERS = "os^vDPX*"
_MOST_MARKED_POINTS = 30


def require_plotting() -> None:
    if find_spec("matplotlib") is None:
        raise MissingExtraError.for_feature("Drawing plots", "plot")


def save_plot(plot: Plot, path: str | os.PathLike[str]) -> None:
    """Writes the plot in the format that the name's suffix asks for, such as PNG, SVG or PDF."""
    require_plotting()
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 4.5), dpi=120, layout="constrained")
    axes = figure.subplots()
    for (label, (xs, ys)), marker in zip(plot.lines.items(), cycle(_MARKERS)):
        points = list(xs)
        axes.plot(points, list(ys), label=label, marker=marker if len(points) <= _MOST_MARKED_POINTS else "")
    axes.set(
        title=plot.title,
        xlabel=plot.x_label,
        ylabel=plot.y_label,
        xscale="log" if plot.log_x else "linear",
        yscale="log" if plot.log_y else "linear",
    )
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    with replacing(Path(path)) as draft:
        figure.savefig(draft)
