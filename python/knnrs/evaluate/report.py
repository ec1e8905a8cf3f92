"""What an experiment returns: tables and plots, as plain data."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Table:
    """Flat rows with the same keys. `name` is for programs, `title` for people; None is an empty cell."""

    name: str
    title: str
    rows: Sequence[Mapping[str, object]]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))

    def records(self) -> list[dict[str, object]]:
        columns = self.columns
        return [{column: _plain(row.get(column)) for column in columns} for row in self.rows]


@dataclass(frozen=True)
class Plot:
    """Lines by label, each as (x values, y values). `name` is the stem of the plot's file."""

    name: str
    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, tuple[Iterable[float], Iterable[float]]]
    log_x: bool = False
    log_y: bool = False

    def records(self) -> list[dict[str, object]]:
        return [
            {"line": label, self.x_label: _plain(x), self.y_label: _plain(y)}
            for label, (xs, ys) in self.lines.items()
            for x, y in zip(xs, ys, strict=True)
        ]


@dataclass(frozen=True)
class Report:
    """An experiment's results. `facts` describe the run: what was read, and how it was set."""

    tables: Sequence[Table]
    plots: Sequence[Plot] = ()
    facts: Mapping[str, object] = field(default_factory=dict)

    def table(self, name: str) -> Table:
        return {table.name: table for table in self.tables}[name]

    def records(self) -> list[dict[str, object]]:
        """The rows of all tables, each with its table's name and every table's columns."""
        rows = [{"table": table.name, **row} for table in self.tables for row in table.rows]
        return Table("all", "All tables", rows).records()

    def to_dict(self) -> dict[str, object]:
        """Everything, the plots' points included, in types that JSON has."""
        return {
            "facts": {name: _plain(value) for name, value in self.facts.items()},
            "tables": {table.name: table.records() for table in self.tables},
            "plots": {plot.name: plot.records() for plot in self.plots},
        }


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
