"""Renders the pages in `templates`."""

import functools
import os
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from knnrs.report.atomic import replacing
from knnrs.report.text import counted, file_size, printable


def write_page(path: Path, template: str, **context: Any) -> None:
    page = render_page(template, **context).encode("utf-8", "backslashreplace")
    with replacing(path) as draft:
        draft.write_bytes(page)


def render_page(template: str, **context: Any) -> str:
    """Renders a template that extends base.html. Every value is shown as text."""
    return _environment().get_template(template).render(**context)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("knnrs.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_as_text,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(
        name=lambda path: Path(path).name,
        uri=lambda path: Path(path).absolute().as_uri(),
        counted=counted,
        filesizeformat=file_size,
    )
    return environment


def _as_text(value: Any) -> Any:
    if isinstance(value, str | os.PathLike) and not isinstance(value, Markup):
        return printable(os.fspath(value))
    return value
