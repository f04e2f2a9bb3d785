"""Filling the templates in `web`. Whatever goes into one is escaped, so that names stay text."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from nodecast.errors import NodecastWarning
from nodecast.report.wording import counted, joined, number, percent, signed, times


def render(template: str, **parts: Any) -> str:
    return _templates().get_template(template).render(**parts)


@contextmanager
def gathered_notes() -> Iterator[list[str]]:
    """Words of caution go on the page, whose reader will not see the terminal. The list is filled at the end."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", NodecastWarning)
        yield notes
    distinct: dict[str, str] = {}  # of notes that differ only in their numbers, the first will do
    for warning in caught:
        if issubclass(warning.category, NodecastWarning):
            distinct.setdefault(re.sub(r"[\d.]+", "", str(warning.message)), str(warning.message))
        else:
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
    notes.extend(distinct.values())


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("nodecast.report", "web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {spell.__name__: spell for spell in (number, signed, percent, times, counted, joined)}
    templates.globals["source"] = _source
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates


def _source(name: str) -> str:
    """A script or a style sheet, as it is."""
    return files("nodecast.report").joinpath("web", name).read_text(encoding="utf-8")
