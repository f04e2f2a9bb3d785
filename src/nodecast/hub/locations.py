"""The hub's code for each node, and what its table of locations says of them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from nodecast.errors import NodecastError, listed
from nodecast.files import PathLike
from nodecast.hub.tasks import END_DATES, HORIZON, Rounds
from nodecast.readers.graph_tables import positions
from nodecast.readers.lists import naming_column, read_cells

LOCATION, POPULATION = "location", "population"
USUAL_FILES = ("locations.csv", "../auxiliary-data/locations.csv")  # from the folder of tasks.json
THOUSANDS = re.compile(r"[.,'’\s](?=\d{3}(?!\d))")
RATE_DECIMALS = 4  # at most


@dataclass(frozen=True, eq=False)
class Locations:
    column: str | None  # the task id; a hub with one place has none
    nodes: Int[np.ndarray, " place"]  # those that the hub knows
    codes: tuple[Any, ...]
    table: pd.DataFrame  # a row a place, and the columns that hold numbers
    names: tuple[str, ...]  # for people to read; none if the table has no such column

    @classmethod
    def of(cls, rounds: Rounds, nodes: Sequence[str], source: PathLike | pd.DataFrame | None) -> Self:
        cells = None if source is None else read_cells(source)
        keys = {key for task in rounds.tasks for target in task.targets for key in target.keys}
        columns = [name for name in rounds.columns if name not in (*keys, rounds.date_column, HORIZON, *END_DATES)]
        found = {name: _codes(_listed_for(rounds, name), nodes, cells) for name in columns}
        column = LOCATION if LOCATION in found else max(found, key=lambda name: len(found[name]), default=None)
        if column is None or not found[column]:
            if len(nodes) == 1 and column != LOCATION:
                return cls(None, np.zeros(1, int), (None,), pd.DataFrame(index=[0]), ())
            known = f", such as {listed(_listed_for(rounds, column), 3)}" if column else ""
            raise NodecastError(
                f"None of the nodes {listed(nodes, 3)} is one of the hub's locations{known}. Name them as the hub "
                "does, or give a table with both names as --locations."
            )
        codes = tuple(found[column].values())
        rows = _rows(cells, [str(code) for code in codes])
        return cls(column, np.array(list(found[column])), codes, _numbers(rows), _names(rows))

    @property
    def populations(self) -> Float[np.ndarray, " place"]:
        """NaN where the table gives none."""
        if POPULATION not in self.table:
            return np.full(len(self.codes), np.nan)
        return self.table[POPULATION].where(self.table[POPULATION] > 0).to_numpy(float)

    def rates(self, per: float) -> list[float]:
        """Of the columns that give one rate as a count for each place, in rising order."""
        people, rates = self.populations / per, []
        if np.isnan(people).all():
            return []
        for name in self.table.columns.drop(POPULATION):
            counts = self.table[name].to_numpy(float)
            trials = [round((counts / people)[np.nanargmax(people)], decimals) for decimals in range(RATE_DECIMALS + 1)]
            fitting = [rate for rate in trials if np.all((np.abs(rate * people - counts) <= 1)[~np.isnan(people)])]
            rates += [float(rate) for rate in fitting[:1] if rate > 0]
        return sorted(rates)


def usual_table(tasks: PathLike) -> Path | None:
    return next((path for name in USUAL_FILES if (path := Path(tasks).parent / name).is_file()), None)


def _listed_for(rounds: Rounds, column: str) -> list[Any]:
    return list(dict.fromkeys(value for task in rounds.tasks for value in task.values(column)))


def _codes(codes: list[Any], nodes: Sequence[str], cells: pd.DataFrame | None) -> dict[int, Any]:
    """By node. One that goes by another name is looked up in the table."""
    texts = [str(code) for code in codes]
    places = positions(nodes, texts) if texts else np.full(len(nodes), -1)
    if cells is not None and texts:
        code_of_row = positions(cells[naming_column(cells, texts)].tolist(), texts)
        node_of_row = positions(cells[naming_column(cells, nodes)].tolist(), nodes)
        for code, node in zip(code_of_row, node_of_row, strict=True):
            if node >= 0 and places[node] < 0:
                places[node] = code
    found = {node: codes[place] for node, place in enumerate(places) if place >= 0}
    if (twice := pd.Series(found, dtype=object).duplicated(keep=False)).any():
        names = [nodes[node] for node in twice.index[twice]]
        raise NodecastError(f"Some of the nodes {listed(names)} are one location to the hub. Merge them.")
    return found


def _rows(cells: pd.DataFrame | None, codes: list[str]) -> pd.DataFrame:
    """The table's row for each code, under its header."""
    if cells is None:
        return pd.DataFrame(index=range(len(codes)))
    column = naming_column(cells, codes)
    rows = cells.drop(columns=column).set_axis(cells.iloc[0].drop(column).str.casefold(), axis=1)
    rows = rows.set_axis(positions(cells[column].tolist(), codes)).loc[:, ~rows.columns.duplicated()]
    return rows[~rows.index.duplicated()].reindex(range(len(codes)))


def _names(rows: pd.DataFrame) -> tuple[str, ...]:
    columns = (rows[header].fillna("") for header in rows if header.endswith("name"))
    return next((tuple(names) for names in columns if names.is_unique and names.ne("").all()), ())


def _numbers(rows: pd.DataFrame) -> pd.DataFrame:
    """These are whole numbers, so any mark before three digits is one of thousands."""
    plain = rows.map(lambda cell: THOUSANDS.sub("", str(cell)))
    return plain.map(lambda cell: pd.to_numeric(cell, errors="coerce")).dropna(axis=1, how="all")
