"""The names of a table's runs, nodes and variables."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from nodecast.data.names import alike_names, natural_order
from nodecast.errors import NodecastError, listed, warn
from nodecast.readers.options import Columns
from nodecast.readers.table import Codes, Table

JOINER = "/"


class Ids(NamedTuple):
    """Names in an order that does not depend on the order of the rows, and which of them each row has."""

    codes: Codes
    names: list[str]


def read_ids(table: Table, columns: Columns, others: Columns) -> Ids:
    """Several columns make one name, and some of them may be blank. `others` are the other keys and the time."""
    if len(columns) == 1:
        codes, cells = table.distinct(columns[0])
        names = [_text(cell) for cell in cells]
    else:
        codes = pd.factorize(table.groups(columns))[0]
        rows = np.unique(codes, return_index=True)[1]
        parts = [
            np.array([*map(_text, table.distinct(name).cells), ""])[table.distinct(name).codes[rows]]
            for name in columns
        ]
        names = [JOINER.join(filter(None, cells)) for cells in zip(*parts, strict=True)]
        codes = np.where(np.array(names)[codes] == "", -1, codes) if "" in names else codes
    if codes.min() < 0:
        raise NodecastError(f"{table.line(codes.argmin())}: {listed(columns)} is blank. Fill it in on every row.")
    names = _one_spelling(table, codes, names, others)
    ordered = sorted(set(names), key=natural_order)
    return Ids(codes if names == ordered else pd.Index(ordered).get_indexer(names)[codes], ordered)


def note_alike(names: Sequence[str]) -> None:
    for group in alike_names(names):
        _warn_of_twins([names[index] for index in group])


def _text(cell: object) -> str:
    """Whole numbers become floats in a frame's column that has a blank."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _one_spelling(table: Table, codes: Codes, names: list[str], others: Columns) -> list[str]:
    """Names that are nearly the same are one thing if they never stand at the same time, and two if they do."""
    names = list(names)
    groups = alike_names(names)
    places = table.groups(others) if groups else codes
    for group in groups:
        rows = np.isin(codes, group)
        spellings = [names[index] for index in group]
        pairs = pd.DataFrame({"place": places[rows], "code": codes[rows]}).drop_duplicates()
        if pairs["place"].duplicated().any():
            _warn_of_twins(spellings)
            continue
        usual = names[np.bincount(codes[rows]).argmax()]
        warn(f"The names {_shown(spellings)} are read as one, {usual!r}. If they are not, name them apart.")
        for index in group:
            names[index] = usual
    return names


def _warn_of_twins(spellings: list[str]) -> None:
    warn(f"The names {_shown(spellings)} are nearly the same, and are kept apart. If they are one, merge them.")


def _shown(spellings: list[str]) -> str:
    """With escapes where two spellings would look the same on the screen."""
    same_look = len({unicodedata.normalize("NFKC", name) for name in spellings}) < len(spellings)
    return " and ".join(map(ascii if same_look else repr, spellings))
