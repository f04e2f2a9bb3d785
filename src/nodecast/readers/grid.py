"""Putting a table's rows in their places."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Shaped

from nodecast.readers.ids import Ids
from nodecast.readers.table import Codes
from nodecast.readers.times import Times
from nodecast.resources import require_memory

BYTES_PER_CELL = 24  # the array, and the copies that making a Panel takes

Values = Float[np.ndarray, "run time node variable"]


@dataclass(frozen=True, eq=False)
class Grid:
    """Each row has a `slot` in an array of this `shape`. Its cells are `measures` columns, and then covariates."""

    cells: Float[np.ndarray, "row column"]
    slots: Codes
    shape: tuple[int, int, int, int]  # runs, times, nodes and variables, as the keys name them
    measures: int
    wide: bool

    @classmethod
    def of(
        cls, cells: Float[np.ndarray, "row column"], measures: int, times: Times, ids: dict[str, Ids]
    ) -> tuple[Self, list[pd.Index]]:
        """Also each run's times, which are only those that stand in its own rows."""
        runs, nodes, variables = (len(ids[role].names) if role in ids else 1 for role in ("run", "node", "variable"))
        slots, run_times = times.codes, [times.times]
        if runs > 1:
            run, count = ids["run"].codes.astype(np.int64), len(times.times)
            pair, pairs = pd.factorize(run * count + times.codes, sort=True)
            starts = np.searchsorted(pairs, np.arange(runs) * count)
            run_times = [times.times[part] for part in np.split(pairs % count, starts[1:])]
            slots = run * max(map(len, run_times)) + pair - starts[run]
        shape = (runs, max(map(len, run_times)), nodes, variables)
        size = BYTES_PER_CELL * np.prod(shape, dtype=float) * cells.shape[1]
        require_memory(size, f"A table of {shape[1]} times by {nodes} nodes")
        for role, count in (("node", nodes), ("variable", variables)):
            if count > 1:
                slots = np.multiply(slots, count, dtype=np.int64)
                slots += ids[role].codes
        return cls(cells, slots, shape, measures, "node" not in ids), run_times

    def values(self, rows: Int[np.ndarray, " kept"] | None = None) -> Values:
        """The array of all rows, or of some that share no slot."""
        cells, slots = (self.cells, self.slots) if rows is None else (self.cells[rows], self.slots[rows])
        if len(slots) != np.prod(self.shape) or np.any(slots[1:] < slots[:-1]):
            placed = np.full((np.prod(self.shape), cells.shape[1]), np.nan)
            placed[slots] = cells
            cells = placed
        cells = cells.reshape(*self.shape, -1)
        measured, covariates = cells[..., : self.measures], cells[..., self.measures :]
        if self.wide and self.measures:  # each column is a node
            measured = measured[:, :, 0, 0, :, None]
        else:
            measured = measured.reshape(*self.shape[:3], self.shape[3] * self.measures)
        if not covariates.size:
            return measured
        shared = np.broadcast_to(np.fmax.reduce(covariates, 3), (*measured.shape[:3], covariates.shape[-1]))
        return np.concatenate([measured, shared], -1)


@dataclass(frozen=True, eq=False)
class Versions:
    """Every report of a table whose values are revised, with the date of each row's."""

    grid: Grid
    codes: Codes
    dates: Shaped[np.ndarray, " version"]  # in order

    def values(self, version: int) -> Values:
        """Each cell as it was last reported, up to this version."""
        rows = np.flatnonzero(self.codes <= version)
        newest_first = rows[np.argsort(-self.codes[rows], kind="stable")]
        return self.grid.values(newest_first[np.unique(self.grid.slots[newest_first], return_index=True)[1]])

    def first_reports(self) -> Int[np.ndarray, "run time"]:
        """The version in which each time first stands, or one past the last."""
        runs, times, nodes, variables = self.grid.shape
        first = np.full(runs * times, len(self.dates))
        np.minimum.at(first, self.grid.slots // (nodes * variables), self.codes)
        return first.reshape(runs, times)
