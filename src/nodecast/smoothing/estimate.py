"""Each cell as the rest of the history has it: peers and seasons first, then the series' memory of what they leave."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from jaxtyping import Float

from nodecast.smoothing.clock import Cells, Clock, PerSeries, mean_of
from nodecast.smoothing.memory import Memory
from nodecast.smoothing.peers import MEAN_PRIOR, Peers, explain, shapes_of

REACHES = (3, 10, 40)  # rows, over which nearby misses are averaged
LARGEST_MISS = 5.0  # as a sign of other misses, in standard deviations
SMALLEST_MISS = 0.05
LARGEST_CHANGE = 15.0  # from the row before a cell to the row after
LEVEL_KNOTS = (-2.0, -1.0, 0.0, 1.0)  # standard deviations from a series' mean
LARGEST_LEVEL = 4.0
LEAST_DEVIATION = 1e-6  # of a series' spread

Signs = Float[np.ndarray, "sign series row"]


@dataclass(frozen=True, eq=False)
class Estimate:
    """A cell's own value counts only as one row among all that the weights are fitted to."""

    values: Cells  # that it was made from
    clock: Clock
    peers: Peers
    means: Cells
    variances: Cells
    alone: Cells  # the means and variances that each series would give by itself
    lone_variances: Cells

    @classmethod
    def of(cls, values: Cells, clock: Clock, rounds: int = 1) -> Self:
        """Each further round reads the peers' blanks as the last one estimated them."""
        blank, peers = np.isnan(values), Peers.find(values, clock)
        alone = _Smoothed.of(values, np.zeros_like(values), clock)
        shapes = shapes_of(values, np.where(blank, alone.means, values), clock)
        if shapes.size:
            seasonal = explain(values, shapes, MEAN_PRIOR, alone.persistence, clock)
            alone = _Smoothed.of(values, seasonal, clock).unless_worse(alone)
        best = alone
        for _ in range(rounds):
            explained = peers.explain(values, np.where(blank, best.means, values), shapes, best.persistence, clock)
            best = _Smoothed.of(values, explained, clock).unless_worse(alone)
        unheard = peers.mean(1.0 * blank)  # blank peers explain nothing
        variances = best.variances + unheard * (alone.variances - best.variances)
        return cls(values, clock, peers, best.means, variances, alone.means, alone.variances)

    def deviations(self, grains: Cells) -> Cells:
        return _deviations(self.variances, grains)

    def signs(self, grains: Cells) -> Signs:
        """What may show that a cell errs by more or less than its deviation: its level, and the misses around it.

        A cell's own error echoes in the misses of the rows beside it and in those of its peers, and would excuse
        itself there. So those rows are skipped, and the peers' misses are those that they would have alone.
        """
        deviations, clock = self.deviations(grains), self.clock
        misses = np.minimum(np.abs(self.values - self.means) / deviations, LARGEST_MISS)
        lone = np.minimum(np.abs(self.values - self.alone) / _deviations(self.lone_variances, grains), LARGEST_MISS)
        usual, lone = mean_of(misses, otherwise=1.0), lone / (mean_of(lone) + SMALLEST_MISS)
        lone[np.isnan(lone)] = 1
        across = np.abs(clock.shifted(self.values, 1) - clock.shifted(self.values, -1)) / deviations
        levels = self.means.clip(-LARGEST_LEVEL, LARGEST_LEVEL)
        sizes = [
            np.broadcast_to(usual, misses.shape),
            *(_mean_around(misses, reach, usual) for reach in REACHES),
            np.where(self.peers.likeness[:, :1] != 0, self.peers.mean(lone), 1),
            (lone.sum(0) - lone + 1) / len(lone),
        ]
        return np.stack(
            [
                *(np.log(size + SMALLEST_MISS) for size in sizes),
                np.log(deviations) - np.log(deviations).mean(1, keepdims=True),
                np.log1p(np.abs(self.means - self.alone) / deviations),
                np.log1p(np.where(np.isnan(across), usual, np.minimum(across, LARGEST_CHANGE))),
                np.isnan(across),
                np.log1p(grains / deviations),
                levels,
                *(np.maximum(levels - knot, 0) for knot in LEVEL_KNOTS),
            ],
            dtype=np.float32,
        )


@dataclass(frozen=True, eq=False)
class _Smoothed:
    means: Cells
    variances: Cells
    persistence: PerSeries  # of what was left unexplained

    @classmethod
    def of(cls, values: Cells, explained: Cells, clock: Clock) -> Self:
        memory = Memory.fit(values - explained, clock)
        means, variances = memory.smooth(values - explained, clock)
        misses = np.abs(values - explained - means) / (np.sqrt(variances) + LEAST_DEVIATION)
        variances *= np.pi / 2 * mean_of(misses) ** 2  # as measured, so that two of these can be compared
        return cls(explained + means, variances, memory.persistence)

    def unless_worse(self, plainer: _Smoothed) -> _Smoothed:
        """The noise of a regression's terms may cost a smooth curve more than they explain."""
        kept = np.minimum((plainer.variances + LEAST_DEVIATION**2) / (self.variances + LEAST_DEVIATION**2), 1)
        means = plainer.means + kept * (self.means - plainer.means)
        return _Smoothed(means, np.minimum(self.variances, plainer.variances), self.persistence)


def _deviations(variances: Cells, grains: Cells) -> Cells:
    """With what rounding to the `grains` adds."""
    return np.sqrt(variances + grains**2 / 12) + LEAST_DEVIATION


def _mean_around(cells: Cells, reach: int, usual: PerSeries) -> Cells:
    """The mean of the values from 2 to `reach` rows away, among which `usual` counts as one."""

    def total(x: Cells, rows: int) -> Cells:
        return (2 * rows + 1) * scipy.ndimage.uniform_filter1d(x, 2 * rows + 1, mode="constant")

    sums, counts = (total(x, reach) - total(x, 1) for x in (np.nan_to_num(cells), 1.0 * ~np.isnan(cells)))
    return (sums + usual) / (counts + 1)
