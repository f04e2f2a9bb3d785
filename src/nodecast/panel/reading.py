"""From a file to a Panel."""

from __future__ import annotations

from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from nodecast.data.roles import Roles
from nodecast.errors import NodecastError
from nodecast.files import PathLike
from nodecast.panel.core import Panel, split_options
from nodecast.readers.files import read_file

FutureLike: TypeAlias = Panel | pd.DataFrame | PathLike


def read(path: PathLike, **options: Any) -> Panel:
    """Read a wide, long or transposed table from CSV, TSV, gzip, Parquet or Excel, or an array from `.npy`.

    The layout is inferred where it is clear, and `panel.describe()` states it. These options settle the rest:

    - columns: `layout`, `time`, `node`, `run`, `variable`, `value`;
    - spelling: `header`, `separator`, `decimal`, `day_first`, `date_format`, `timezone`, `encoding`, `sheet`;
    - meaning: `targets`, `past`, `known`, `static`, `kinds`, `same_nodes`.
    """
    reading, meaning = split_options(options)
    labelled = read_file(path, **reading)
    try:
        return Panel.from_labelled(labelled, **meaning)
    except NodecastError as error:
        raise NodecastError(f"{Path(path).name}: {error}") from None


def as_future(future: FutureLike, roles: Roles) -> Panel:
    """The known covariates of a model with these `roles`, from a file, a frame or a Panel."""
    if not roles.known:
        raise NodecastError("The model has no known-future covariates, so it cannot use a future. Fit it with --known.")
    if isinstance(future, Panel):
        return future
    if isinstance(future, pd.DataFrame):
        return Panel.from_frame(future, value=roles.known)
    return read(future, value=roles.known)
