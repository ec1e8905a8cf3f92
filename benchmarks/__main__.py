"""Runs the named cases, or lists them all."""

import compileall
import importlib
import inspect
import os
import pkgutil

import click
from threadpoolctl import threadpool_info

import knnrs
from benchmarks import cases
from benchmarks.harness import CASES


@click.command()
@click.argument("names", nargs=-1)
def main(names: tuple[str, ...]) -> None:
    """Run the cases called NAMES beside their peers. With no names, list the cases."""
    for module in pkgutil.iter_modules(cases.__path__):
        importlib.import_module(f"{cases.__name__}.{module.name}")
    if unknown := [name for name in names if name not in CASES]:
        raise click.UsageError(f"no such case: {', '.join(unknown)}")
    if not names:
        for name, function in sorted(CASES.items()):
            print(f"{name:26}{(inspect.getdoc(function) or '').partition(chr(10))[0]}")
        return
    # An installed package has bytecode, which a checkout lacks under PYTHONDONTWRITEBYTECODE.
    compileall.compile_dir(knnrs.__path__[0], quiet=1)
    print(f"knnrs {knnrs.__version__} at level {knnrs.simd_level()} on {os.cpu_count()} cores")
    for name in names:
        print(f"\n## {name}", flush=True)
        CASES[name]()
    for pool in threadpool_info():
        print(f"{pool['prefix']} {pool.get('version') or ''} {pool.get('architecture') or ''}")


if __name__ == "__main__":
    main()
