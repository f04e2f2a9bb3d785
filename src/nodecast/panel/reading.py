"""From a file to a Panel."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from nodecast.data.roles import Roles, as_names
from nodecast.errors import NodecastError, listed
from nodecast.files import PathLike
from nodecast.panel.core import Panel, split_options
from nodecast.readers.files import naming, open_sheet
from nodecast.readers.frames import read_sheet
from nodecast.readers.labelled import Labelled
from nodecast.readers.options import COLUMN_OPTIONS, SPELLING_OPTIONS, Options
from nodecast.readers.samples import read_samples
from nodecast.readers.tidy import sheet_of_frame

FutureLike: TypeAlias = Panel | pd.DataFrame | PathLike


def read(
    path: PathLike,
    *,
    samples: PathLike | None = None,
    events: PathLike | None = None,
    shares: bool = False,
    top: int | None = None,
    **options: Any,
) -> Panel:
    """Read a wide, long or transposed table from CSV, TSV, gzip, Parquet or Excel, or an array from `.npy`.

    The layout is inferred where it is clear, and `panel.describe()` states it. These options settle the rest:

    - the file: `header`, `separator`, `encoding`, `sheet`, `lines`;
    - columns and rows: `layout`, `time`, `node`, `run`, `variable`, `vintage`, `value`, `where`;
    - cells: `decimal`, `blanks`, `drop_flags`, `day_first`, `date_format`, `weeks`, `timezone`;
    - meaning: `targets`, `past`, `known`, `static`, `kinds`, `same_nodes`.

    A table of samples needs a second, `samples`, with each one's time and subject. `events` lists treatments by name,
    start and end, `shares` divides each sample by its total, and `top` keeps that many of the largest nodes.
    """
    if not isinstance(path, str | os.PathLike):
        raise NodecastError(
            f"read takes a file's path, not {type(path).__name__}. For data in memory, use Panel.from_frame or "
            "Panel.from_array."
        )
    file = Path(path)
    reading, meaning = split_options(options)
    if samples is None:
        if events or shares or top:
            raise NodecastError("--events, --shares and --top apply to a table of samples. Pass --samples too.")
        with naming(file, reading.encoding):
            return Panel.from_labelled(_read_file(file, reading), **meaning)
    data, treatments = read_samples(file, Path(samples), Path(events) if events else None, shares, top, reading)
    meaning["known"] = tuple(dict.fromkeys([*as_names(meaning.get("known")), *treatments]))
    if shares:
        meaning.setdefault("kinds", (0, 1))
    with naming(file):
        return Panel.from_labelled(data, **meaning)


def as_future(future: FutureLike, roles: Roles, **reading: Any) -> Panel:
    """The known covariates of a model with these `roles`, from a file, a frame or a Panel.

    Of the options for `reading` the history, those that say how cells are spelt apply here too.
    """
    if not roles.known:
        raise NodecastError("The model has no known-future covariates, so it cannot use a future. Fit it with --known.")
    if isinstance(future, Panel):
        return future
    spelling = {name: value for name, value in reading.items() if name in SPELLING_OPTIONS}
    known = roles.columns("known")
    options = Options.of(value=known, covariates=known, categorical=tuple(roles.categories), **spelling)
    if isinstance(future, pd.DataFrame):
        return Panel.from_labelled(read_sheet(sheet_of_frame(future, options)))
    with naming(Path(future), options.encoding):
        return Panel.from_labelled(_read_file(Path(future), options))


def _read_file(file: Path, options: Options) -> Labelled:
    if file.suffix.lower() != ".npy":
        return read_sheet(open_sheet(file, options))
    if named := [name for name in ("layout", "where", *COLUMN_OPTIONS) if getattr(options, name)]:
        raise NodecastError(f"An array has no columns, so {listed(named)} cannot apply. Leave it out.")
    return Labelled(np.load(file))
