"""`knnrs evaluate`: a subcommand for each experiment, with the keywords of its `run` as options."""

import inspect
import json
import sys
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, get_args, get_origin

import click

from knnrs.cli.options import Output, format_options, note
from knnrs.cli.wildcards import ExpandingGroup
from knnrs.evaluate.experiments import EXPERIMENTS, load_experiment, run_experiment
from knnrs.evaluate.plots import require_plotting, save_plot
from knnrs.evaluate.report import Report
from knnrs.report.records import write_table
from knnrs.report.text import printable


class _Experiments(ExpandingGroup):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(EXPERIMENTS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        return _subcommand(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Experiments"):
            formatter.write_dl(list(EXPERIMENTS.items()))


@click.group("evaluate", cls=_Experiments, subcommand_metavar="EXPERIMENT DATA")
def command() -> None:
    """Run one of the papers' experiments, or measure knnrs, on your own pictures or vectors."""


def _subcommand(name: str) -> click.Command:
    run = load_experiment(name)

    @click.command(name, help=inspect.getdoc(run))
    @click.argument("data", type=click.Path(exists=True, path_type=Path))
    @click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Seeds every random choice.")
    @click.option(
        "--plots",
        type=click.Path(file_okay=False, path_type=Path),
        help="Also draw PNG plots in this folder.",
    )
    @format_options
    def subcommand(data: Path, plots: Path | None, output: Output, **options: Any) -> None:
        if plots is not None:
            _prepare_folder(plots, data)
        report = run_experiment(name, data, **options)
        _show(report, output)
        if plots is not None:
            _draw(report, plots, name)

    keywords = inspect.signature(run, eval_str=True).parameters.values()
    subcommand.params[1:1] = [_option(key) for key in keywords if get_origin(key.annotation) is Annotated]
    return subcommand


def _option(keyword: inspect.Parameter) -> click.Option:
    kind, help = get_args(keyword.annotation)
    repeats = get_origin(kind) is tuple
    while get_origin(kind) in (tuple, UnionType):
        kind = get_args(kind)[0]
    flag = keyword.name.replace("_", "-")
    names = [f"--{flag}/--no-{flag}" if kind is bool else f"--{flag}"]
    return click.Option(
        [*names, f"-{flag}"] if len(flag) == 1 else names,
        type=click.Path(exists=True, path_type=Path) if kind is Path else kind,
        default=keyword.default,
        multiple=repeats,
        show_default=True,
        help=f"{help} Can be repeated." if repeats else help,
    )


def _prepare_folder(plots: Path, data: Path) -> None:
    """Fails now, and not after an hour's work."""
    require_plotting()
    if plots.resolve().is_relative_to(data.resolve()):
        raise ValueError(f"{plots} is inside {data}, where the plots would be taken for your pictures")
    plots.mkdir(parents=True, exist_ok=True)


def _show(report: Report, output: Output) -> None:
    if output.format == "json":
        with output.opened() as out:
            print(json.dumps(report.to_dict(), indent=1), file=out)
    elif output.format == "csv":
        records = report.records()
        output.show(records, list(records[0]))
    else:
        note(", ".join(f"{name} {value}" for name, value in report.facts.items()))
        for table in report.tables:
            click.echo(f"\n{printable(table.title)}")
            write_table(sys.stdout, table.records(), table.columns)
        sys.stdout.flush()


def _draw(report: Report, folder: Path, experiment: str) -> None:
    for plot in report.plots:
        path = folder / f"{experiment}-{plot.name}.png"
        save_plot(plot, path)
        note(f"Wrote {path}")
    if not report.plots:
        note("This run has no plots.")
