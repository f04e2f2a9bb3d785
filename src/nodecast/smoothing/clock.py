"""The rows of all runs, end to end. Arrays here are (series, row), with a series for each node and variable."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy
from jaxtyping import Bool, Float, Int

Cells = Float[np.ndarray, "series row"]
Mask = Bool[np.ndarray, "series row"]
Rows = Int[np.ndarray, " row"]
Variables = Int[np.ndarray, " series"]  # the number of each one's variable
PerSeries = Float[np.ndarray, "series 1"]
CELLS_AT_ONCE = 2**16  # so that the work on them stays in the cache


@dataclass(frozen=True, eq=False)
class Clock:
    times: Float[np.ndarray, " row"]  # in steps since the run's start
    lengths: Int[np.ndarray, " run"]
    seasons: tuple[float, ...] = ()  # in steps

    @cached_property
    def first(self) -> Rows:
        """The first row of each row's run."""
        return (np.cumsum(self.lengths) - self.lengths).repeat(self.lengths)

    @cached_property
    def last(self) -> Rows:
        return (np.cumsum(self.lengths) - 1).repeat(self.lengths)

    @cached_property
    def rows(self) -> Rows:
        return np.arange(len(self.times))

    @cached_property
    def runs(self) -> Rows:
        return np.arange(len(self.lengths)).repeat(self.lengths)

    @cached_property
    def gaps(self) -> Float[np.ndarray, " row"]:
        """The time since the row before, as a share of its mean. It is infinite at a run's start."""
        gaps, starts = np.diff(self.times, prepend=0), self.rows == self.first
        return np.where(starts, np.inf, gaps / (1 if starts.all() else gaps[~starts].mean()))

    def moved(self, by: int) -> Rows:
        """The row that lies so many further on, or the end of the run."""
        return np.clip(self.rows + by, self.first, self.last)

    def shifted(self, cells: Cells, by: int) -> Cells:
        """The values so many rows further on, which are blank beyond the run."""
        shifted = np.roll(cells, -by, axis=1)
        shifted[:, self.moved(by) != self.rows + by] = np.nan
        return shifted

    def lag_matrix(self, steps: float) -> scipy.sparse.csc_array:
        """Cells times this are the values at about so much later a time, or zero where the run has no such row."""
        apart = self.times + self.runs * (self.times.max() + abs(steps) + 1)
        rows = np.searchsorted(apart, apart + steps - 0.5).clip(self.first, self.last)
        found = np.abs(self.times[rows] - self.times - steps) <= 0.5
        return scipy.sparse.csc_array((1.0 * found, (rows, self.rows)), 2 * (len(rows),))

    def latest(self, seen: Mask) -> Int[np.ndarray, "series row"]:
        """The nearest seen row at or before each cell, or -1 if the run has had none."""
        rows = np.maximum.accumulate(np.where(seen, self.rows, -1), axis=1)
        return np.where(rows < self.first, -1, rows)

    def soonest(self, seen: Mask) -> Int[np.ndarray, "series row"]:
        """The nearest seen row at or after each cell, or -1 if the run has no more."""
        rows = np.minimum.accumulate(np.where(seen, self.rows, len(self.rows))[:, ::-1], axis=1)[:, ::-1]
        return np.where(rows > self.last, -1, rows)

    def brackets(self, cells: Cells) -> tuple[Cells, Cells]:
        """The nearest value at or before each cell, and at or after it."""
        padded, seen = np.pad(cells, ((0, 0), (0, 1)), constant_values=np.nan), ~np.isnan(cells)
        return np.take_along_axis(padded, self.latest(seen), 1), np.take_along_axis(padded, self.soonest(seen), 1)


def count_of(cells: Cells) -> Int[np.ndarray, "series 1"]:
    return np.sum(~np.isnan(cells), 1, keepdims=True)


def mean_of(cells: Cells, otherwise: float = 0.0) -> PerSeries:
    """Each series' mean, with no warning for one that is blank."""
    counts = count_of(cells)
    totals = np.sum(cells, 1, keepdims=True, where=~np.isnan(cells))
    return np.where(counts > 0, totals / np.maximum(counts, 1), otherwise)


def quantile_of(cells: Cells, level: float) -> PerSeries:
    """Each series' nearest value to a quantile, or NaN. NumPy's own would loop over the series."""
    ranks = np.round(level * (count_of(cells) - 1).clip(0)).astype(int)
    return np.take_along_axis(np.sort(cells, axis=1), ranks, 1)


def batches(series: int, rows: int) -> list[slice]:
    size = max(CELLS_AT_ONCE // rows, 1)
    return [slice(start, start + size) for start in range(0, series, size)]
