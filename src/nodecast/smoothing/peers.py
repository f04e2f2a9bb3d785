"""What other series and other seasons say about each cell: a regression for each series."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from jaxtyping import Float, Int

from nodecast.smoothing.clock import Cells, Clock, PerSeries, batches, count_of, mean_of

MOST_PEERS = 10  # with weights of their own
CROWD = 40  # so many of the most alike also speak together, as their mean
MOST_CANDIDATES = 8192  # series, among which peers are sought
SERIES_AT_ONCE = 512
CHANGE_LAGS = (2, 8)
LARGEST_CHANGE = 4.0  # standard deviations, so that two spikes at one time make no peers
CYCLES = 4  # on each side, whose mean is a season's shape
WIDE = 7  # rows of a moving mean
# Prior variances of the weights. A peer's grows with its likeness, and its other rows get a share of that.
PEER_PRIOR, MEAN_PRIOR, NEXT_ROW_SHARE, WIDE_SHARE = 0.02, 0.1, 0.1, 0.5
ROUNDS = 3
HUBER = 2.0  # mean absolute errors, beyond which a row counts for less
LEAST_ERROR = 1e-3  # of a series' spread; single precision could not hold a closer fit
TINY = 1e-12

Terms = Float[np.ndarray, "series term row"]
Weights = Float[np.ndarray, "series term"]


@dataclass(frozen=True, eq=False)
class Peers:
    chosen: Int[np.ndarray, "series peer"]  # the most alike first
    likeness: Float[np.ndarray, "series peer"]  # a correlation, less what chance would give

    @classmethod
    def find(cls, values: Cells, clock: Clock) -> Self:
        """By how their changes go together. Of many series some will by chance, so the bar rises with their number."""
        changes = np.hstack([_changes(values, lag, clock) for lag in CHANGE_LAGS])
        changes = (changes / (np.linalg.norm(changes, axis=1, keepdims=True) + TINY)).astype(np.float32)
        # Copies, such as a covariate that all nodes share, would take every place.
        distinct = np.sort(np.unique([hash(row.tobytes()) for row in changes], return_index=True)[1])
        candidates = distinct[:: -(-len(distinct) // MOST_CANDIDATES)]
        pool, count, chosen, likeness = changes[candidates].T, min(CROWD, len(candidates)), [], []
        for part in np.array_split(np.arange(len(values)), -(-len(values) // SERIES_AT_ONCE)):
            correlations = np.where(part[:, None] == candidates, 0, changes[part] @ pool)
            best = np.argpartition(-np.abs(correlations), count - 1, axis=1)[:, :count]
            best = np.take_along_axis(best, np.argsort(-np.abs(np.take_along_axis(correlations, best, 1))), 1)
            chosen.append(candidates[best])
            likeness.append(np.take_along_axis(correlations, best, 1))
        found = np.vstack(likeness).astype(float)
        by_chance = 2 * np.log(len(candidates)) / count_of(values).clip(1)  # the largest of so many squares
        return cls(np.vstack(chosen), np.sign(found) * np.sqrt((found**2 - by_chance).clip(0)))

    def mean(self, cells: Cells, signed: bool = False) -> Cells:
        """Of each series' peers, the more alike counting for more. If `signed`, opposites are turned over."""
        weights = self.likeness**2 / (np.sum(self.likeness**2, 1, keepdims=True) + TINY)
        weights = weights * np.sign(self.likeness) if signed else weights
        starts = np.arange(0, weights.size + 1, weights.shape[1])
        return scipy.sparse.csr_array((weights.ravel(), self.chosen.ravel(), starts), 2 * (len(cells),)) @ cells

    def explain(self, values: Cells, filled: Cells, shapes: Terms, persistence: PerSeries, clock: Clock) -> Cells:
        """By the peers as `filled`, at each row and around it, and by each series' own `shapes`."""
        everyone = (filled.sum(0) - filled) / max(len(filled) - 1, 1)
        crowds = np.stack([self.mean(filled, signed=True), everyone], 1, dtype=np.float32)
        sources, before, after = filled.astype(np.float32), clock.moved(-1), clock.moved(1)
        priors = np.pad(PEER_PRIOR * self.likeness[:, :MOST_PEERS] ** 2, ((0, 0), (0, 2)), constant_values=MEAN_PRIOR)
        priors = np.hstack([priors, NEXT_ROW_SHARE * priors, NEXT_ROW_SHARE * priors, WIDE_SHARE * priors])
        priors = np.pad(priors, ((0, 0), (0, shapes.shape[1])), constant_values=MEAN_PRIOR)
        explained = np.empty_like(values)
        for part in batches(len(values), MOST_PEERS * values.shape[1]):
            now = np.hstack([sources[self.chosen[part, :MOST_PEERS]], crowds[part]])
            wide = scipy.ndimage.uniform_filter1d(now, WIDE)
            terms = np.hstack([now, now.take(before, 2), now.take(after, 2), wide, shapes[part]])
            explained[part] = explain(values[part], terms, priors[part], persistence[part], clock)
        return explained


def explain(values: Cells, terms: Terms, priors: Weights | float, persistence: PerSeries, clock: Clock) -> Cells:
    """The part of each series that its terms account for.

    What they leave has `persistence`, which is taken out of both sides first, or a few slow swings would decide the
    weights.
    """
    inputs = terms - persistence[:, None].astype(np.float32) * terms.take(clock.moved(-1), 2)
    outputs = values - persistence * clock.shifted(values, -1)
    return (_regress(inputs, outputs, np.broadcast_to(priors, terms.shape[:2])) @ terms)[:, 0]


def _changes(values: Cells, lag: int, clock: Clock) -> Cells:
    changes = values - clock.shifted(values, -lag)
    changes = np.nan_to_num(changes - mean_of(changes))
    largest = LARGEST_CHANGE * changes.std(1, keepdims=True)
    return changes.clip(-largest, largest)


def shapes_of(values: Cells, filled: Cells, clock: Clock) -> Terms:
    """For each season, the mean of the nearest other cycles about their levels; and the mean of the other runs."""
    shapes = []
    for season in clock.seasons:
        swings = values - scipy.ndimage.uniform_filter1d(filled, round(season))
        others = sum(clock.lag_matrix(cycle * season) for cycle in range(-CYCLES, CYCLES + 1) if cycle)
        shapes.append(np.nan_to_num(swings) @ others / ((1.0 * ~np.isnan(swings)) @ others).clip(1))
        if season > 2 * WIDE:  # or the moving mean would reach the cell itself
            shapes.append(scipy.ndimage.uniform_filter1d(shapes[-1], WIDE))
    if len(clock.lengths) > 1:
        ages = clock.times.round().astype(int)
        in_run = np.cumsum((np.diff(ages, prepend=-1) != 0) | (clock.rows == clock.first))
        total, count = (_sums(x, ages) - _sums(x, in_run) for x in (filled, np.ones_like(filled[:1])))
        shapes.append(total / count.clip(1))
    return np.array(shapes, np.float32).reshape(-1, *values.shape).swapaxes(0, 1)


def _sums(cells: Cells, groups: Int[np.ndarray, " row"]) -> Cells:
    """Over the rows of each cell's group."""
    members = scipy.sparse.csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))
    return (cells @ members)[:, groups]


def _regress(inputs: Terms, outputs: Cells, priors: Weights) -> Float[np.ndarray, "series 1 term"]:
    """Ridge regression with Huber's loss, and with an intercept that is not returned."""
    known = (~np.isnan(outputs)).astype(np.float32)[:, None]
    count = known.sum(2, keepdims=True).clip(1)
    inputs = (inputs - inputs @ known.swapaxes(1, 2) / count) * known
    misses = centred = np.nan_to_num(outputs - mean_of(outputs)).astype(np.float32)[:, None]
    penalties = np.eye(priors.shape[1]) / (priors[..., None] + TINY)
    for _ in range(ROUNDS):
        size = np.abs(misses).sum(2, keepdims=True) / count + LEAST_ERROR
        trust = np.minimum(1, HUBER * size / (np.abs(misses) + TINY)) / (np.pi / 2 * size**2)
        weighted = (inputs * trust).swapaxes(1, 2)
        solved = np.linalg.solve(inputs @ weighted + penalties, (centred @ weighted).swapaxes(1, 2))
        weights = solved.swapaxes(1, 2).astype(np.float32)
        misses = centred - weights @ inputs
    return weights
