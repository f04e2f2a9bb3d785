"""What a user can say about a table."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from nodecast.data.roles import as_names
from nodecast.errors import require_known

CHOICES = {"layout": ("wide", "long", "transposed"), "decimal": (".", ","), "weeks": ("iso", "mmwr")}
COLUMN_OPTIONS = ("time", "node", "run", "variable", "vintage", "value")
SPELLING_OPTIONS = ("encoding", "decimal", "blanks", "drop_flags", "day_first", "date_format", "weeks", "timezone")
NO_TIME = "none"

Columns = tuple[str, ...]


@dataclass(frozen=True)
class Options:
    """The keywords of `read`. What is left empty is inferred."""

    # The file
    header: bool | None = None
    separator: str | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    lines: str | None = None
    # Its columns
    layout: str | None = None
    time: Columns = ()
    node: Columns = ()
    run: Columns = ()
    variable: Columns = ()
    vintage: Columns = ()
    value: Columns = ()
    where: Mapping[str, Any] = field(default_factory=dict)
    # Its cells
    decimal: str | None = None
    blanks: Columns | None = None
    drop_flags: bool = False
    day_first: bool | None = None
    date_format: str | None = None
    weeks: str | None = None
    timezone: str | None = None
    # Variables that were given a role. Those that are columns must be kept.
    targets: Columns = ()
    covariates: Columns = ()
    categorical: Columns = ()

    @classmethod
    def of(cls, **given: Any) -> Self:
        given = {name: value for name, value in given.items() if value is not None}
        for name, value in given.items():
            require_known("option", name, [option.name for option in fields(cls)])
            if name in CHOICES:
                require_known(f"choice of {name}", value, CHOICES[name])
        lists: dict[str, Any] = {name: as_names(given[name]) for name in (*COLUMN_OPTIONS, "blanks") if name in given}
        return cls(**given | lists)


def flags(name: str, values: Iterable[str]) -> str:
    """A flag for each value, as it is typed in a shell."""
    return " ".join(f"--{name} {shlex.quote(value)}" for value in values)
