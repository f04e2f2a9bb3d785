"""Stretches of runs, side by side, so that one pass through time filters them all."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from nodecast.data.scaling import extremes
from nodecast.data.series import Series

LONGEST = 64  # rows


@dataclass(frozen=True, eq=False)
class Segments:
    """A segment that ends early is filled up with blank rows, between which no time passes."""

    values: Float[np.ndarray, "segment row node variable"]
    times: Float[np.ndarray, "segment row"]  # since the run's start
    known: Float[np.ndarray, "segment row node known"]
    lag: int = 0  # 1 if a covariate acts after its row, and 0 if in the step that leads up to it

    @classmethod
    def cut(
        cls, series: Series, runs: Int[np.ndarray, " segment"], firsts: Int[np.ndarray, " segment"], ends: np.ndarray
    ) -> Self:
        wanted = firsts[:, None] + np.arange(max(int((ends - firsts).max()), 2))
        rows = np.minimum(wanted, ends[:, None] - 1)
        values = series.values[runs[:, None], rows]
        known = np.nan_to_num(values[..., series.unknown :])
        values = np.where((rows == wanted)[..., None, None], values[..., : series.unknown], np.nan)
        return cls(values, series.times[runs[:, None], rows], known)

    @classmethod
    def to_learn_from(cls, series: Series, most_rows: int) -> Self:
        """Runs are cut evenly. Where there are too many rows, the segments are spread over all of them."""
        pieces = []
        for run in np.flatnonzero(series.lengths > 1):
            length = series.lengths[run]
            edges = np.linspace(0, length, -(-length // LONGEST) + 1).round().astype(int)
            pieces += [(run, first, end) for first, end in pairwise(edges)]
        runs, firsts, ends = np.array(pieces).T
        count = int(np.clip(most_rows // (ends - firsts).mean(), 1, len(runs)))
        kept = np.linspace(len(runs) - 1, 0, count).round().astype(int)[::-1]
        return cls.cut(series, runs[kept], firsts[kept], ends[kept])

    @property
    def nodes(self) -> int:
        return self.values.shape[2]

    @property
    def variables(self) -> int:
        return self.values.shape[3]

    @property
    def gaps(self) -> Float[np.ndarray, "segment step"]:
        return np.diff(self.times)

    @property
    def fresh(self) -> Bool[np.ndarray, " segment"]:
        """Whether each begins where its run does."""
        return self.times[:, 0] == 0

    @property
    def drivers(self) -> Float[np.ndarray, "segment step node known"]:
        return self.known[:, :-1] if self.lag else self.known[:, 1:]

    @cached_property
    def seen(self) -> Bool[np.ndarray, "segment row node variable"]:
        return ~np.isnan(self.values)

    @cached_property
    def varies(self) -> Bool[np.ndarray, "node variable"]:
        lowest, highest = extremes(self.values, True)
        return highest > lowest

    def usual(self, cells: Float[np.ndarray, "node variable"]) -> Float[np.ndarray, "node variable"]:
        """With the median of the others in place of each series that never varies, and so shows no size of its own."""
        medians = pd.DataFrame(np.where(self.varies, cells, np.nan)).median().to_numpy()
        return np.where(self.varies | np.isnan(medians), cells, medians)

    def lagged(self, lag: int) -> Self:
        return replace(self, lag=lag)


def bridged(
    values: Float[np.ndarray, "segment row node variable"], usual: Float[np.ndarray, "node variable"], causal: bool
) -> Float[np.ndarray, "segment row node variable"]:
    """Without blanks: by the last value if `causal`, or else by straight lines. What is left gets the `usual` value."""
    if not np.isnan(values).any():
        return values
    by_row = values.swapaxes(0, 1)
    table = pd.DataFrame(by_row.reshape(len(by_row), -1))
    table = table.ffill() if causal else table.interpolate(limit_direction="both")
    filled = table.to_numpy().reshape(by_row.shape).swapaxes(0, 1)
    return np.where(np.isnan(filled), usual, filled)
