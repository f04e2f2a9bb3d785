"""A table's covariates, of numbers or of text."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from nodecast.data.names import natural_order
from nodecast.data.roles import level_name
from nodecast.errors import NodecastError
from nodecast.readers.ids import note_alike
from nodecast.readers.numbers import is_blank
from nodecast.readers.table import Content, Table

MOST_LEVELS = 50


class Covariates(NamedTuple):
    cells: Float[np.ndarray, "row column"]
    names: list[str]
    categories: dict[str, tuple[str, ...]]


def read_covariates(table: Table) -> Covariates:
    """A column of text becomes a variable of 0 and 1 for each of its levels."""
    blocks, names, categories = [np.empty((len(table), 0))], [], {}
    for name in table.options.covariates:
        if table.content(name) is Content.TEXT or name in table.options.categorical:
            categories[name] = levels = _levels(table, name)
            codes, cells = table.distinct(name)
            level = np.append(pd.Index(levels).get_indexer(cells.astype(str)), -1)[codes, None]
            blocks.append(np.where(level < 0, np.nan, level == np.arange(len(levels))))
            names += [level_name(name, each) for each in levels]
        else:
            blocks.append(table.numbers([name]))
            names.append(name)
    return Covariates(np.hstack(blocks), names, categories)


def _levels(table: Table, name: str) -> tuple[str, ...]:
    """`none` and `X` are blanks among numbers, but treatments like any other here."""
    text = set(table.distinct(name).cells.astype(str))
    levels = [cell for cell in text if cell.lower() in ("none", "x") or not is_blank(cell, table.options.blanks)]
    if len(levels) > MOST_LEVELS:
        raise NodecastError(
            f"The covariate {name!r} has {len(levels):,} different texts, and may have {MOST_LEVELS}. Group them, or "
            "leave it out."
        )
    levels.sort(key=natural_order)
    note_alike(levels)
    return tuple(levels)
