"""Links from a sparse regression of each node on the others' last values."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from nodecast.data.graph import GraphPrior
from nodecast.data.scaling import Scaling
from nodecast.mechanism.clock import Columns, Parts
from nodecast.mechanism.evidence import Evidence, Regression
from nodecast.mechanism.screening import TINY, candidate_sources, partial_out, sparse_weights
from nodecast.scoring.task import Task

ROOT_POWER, ROOT_KNEE = 0.5, 0.5  # the regression is on roots, so that a few peaks do not decide it
RIVAL_LINKS = 4  # a trend or a season must explain what this many of a target's strongest links do not
# Among a crowd of nodes whose misses are this correlated, the others' mean stands for a cause that was not measured.
CROWD, SHARED_SHOCKS = 4, 0.15
CURVE_ORIGINS, CURVE_REACH = 60, 4.0  # from so many origins, a target's own dynamics may bend, out to so many spreads
DELAYED = 0.25  # steps by which a source is read earlier, as it may act through something unseen and is noisy
STRETCH, STRETCH_FLOOR = 7, 0.5  # origins that are weighed together, and the variance that is added to theirs


class Fit(NamedTuple):
    weights: Float[np.ndarray, "target source"]
    misses: Float[np.ndarray, "origin target"]  # 0 where nothing was seen


class RegressionEvidence(Evidence):
    """Every control also takes away some of what tells true links, so the weights get only those that the data calls
    for. The tests get every part of the clock that may matter."""

    method = "regression"

    def __init__(self, task: Task) -> None:
        scaling = Scaling.fit(task.everything, True, ROOT_POWER, ROOT_KNEE)
        super().__init__(task, scaling, 1)
        believed = None if task.graph is None else task.graph.believed
        self.sources = candidate_sources(self.past, self.later, self.count, self.clock.whole, believed)
        self._crowd_totals: Columns | None = None
        self._trust, self._lift = np.ones(self.later.shape), np.zeros(self.sources.shape)
        self._signals = np.where(self.varies, self.past[:, 0] + DELAYED * (self.past[:, 1] - self.past[:, 0]), 0)
        rough = self._fit([self.clock.straight] * len(self.sources))
        clocks = [self._needed_clock(target, weights) for target, weights in enumerate(rough.weights)]
        self._trust = self._trust_in_stretches(rough.misses)
        fit, nodes = self._fit(clocks), int(self.varies.sum())
        if nodes >= CROWD and _mean_correlation(fit.misses) > SHARED_SHOCKS:
            self._crowd_totals = np.column_stack([self.later.sum(1), self.past[:, 0].sum(1)])
            self.most_tested = min(self.most_tested, (nodes - 1) // 2)  # all the others would add up to their total
            fit = self._fit(clocks)
        if task.graph is not None:
            self._lift = self._lift_of(task.graph, fit.weights)
            fit = self._fit(clocks)
        self.weights, self.shared_shocks = fit.weights, self._crowd_totals is not None

    def regression(self, target: int, slots: Int[np.ndarray, " link"]) -> Regression:
        pushes = self.past[:, 0, self.sources[target, slots]] * np.sign(self.weights[target, slots])
        clock = self.clock.possible(self.later[:, target], self.past[:, :, target], self.seen[:, target])
        return Regression(pushes, self.later[:, target], self._controls(target, clock))

    def _fit(self, clocks: list[Parts]) -> Fit:
        """The sources are weighed on what the controls leave of them."""
        grams = np.zeros((len(clocks), self.count + 1, self.count + 1))
        for target, clock in enumerate(clocks):
            left = self._left(target, clock, self._signals[:, self.sources[target]], self.later[:, target])
            grams[target] = left.T @ left
        weights = sparse_weights(grams, self.seen.sum(0), self.sources, self._lift)
        misses = np.zeros(self.later.shape)
        for target, clock in enumerate(clocks):
            unlinked = self.later[:, target] - self._signals[:, self.sources[target]] @ weights[target]
            misses[self.seen[:, target], target] = self._left(target, clock, unlinked)[:, 0]
        return Fit(weights, misses)

    def _left(self, target: int, clock: Parts, *columns: np.ndarray) -> Float[np.ndarray, "row column"]:
        """What a target's controls leave of some columns, in the rows where it was seen."""
        rows = self.seen[:, target]
        trust = self._trust[rows, target, None]
        return partial_out(trust * self._controls(target, clock)[rows], trust * np.column_stack(columns)[rows])

    def _trust_in_stretches(self, misses: Float[np.ndarray, "origin target"]) -> Float[np.ndarray, "origin target"]:
        """Where something unseen pushes a target, any source that moves at the time would seem to drive it."""
        starts = np.flatnonzero(np.diff(self.origins.runs, prepend=-1))
        places = np.arange(len(misses)) - np.repeat(starts, np.diff(starts, append=len(misses)))
        first = places % STRETCH == 0
        squares, counts = (np.add.reduceat(each, np.flatnonzero(first)) for each in (misses**2, 1.0 * self.seen))
        usual = squares.sum(0) / np.maximum(counts.sum(0), 1) + TINY
        return (STRETCH_FLOOR + squares / np.maximum(counts, 1) / usual)[first.cumsum() - 1] ** -0.5

    def _lift_of(self, graph: GraphPrior, weights: Float[np.ndarray, "target source"]) -> np.ndarray:
        """The graph is judged by the strongest links that the data gives without it, as many as there are nodes."""
        sizes = np.abs(weights)
        return graph.log_lift((sizes >= np.sort(sizes, None)[-len(sizes)]) & (sizes > 0), self.sources)

    def _needed_clock(self, target: int, weights: Float[np.ndarray, " source"]) -> Parts:
        strongest = self.sources[target, np.argsort(-np.abs(weights))[:RIVAL_LINKS]]
        others = np.column_stack([self._controls(target, ()), self._signals[:, strongest]])
        return self.clock.needed(self.later[:, target], others, self.seen[:, target])

    def _controls(self, target: int, clock: Parts) -> Columns:
        controls = [self.past[:, :, target], self.drivers[:, target], *clock]
        if len(self.origins) >= CURVE_ORIGINS:
            controls.append(self.past[:, :1, target].clip(-CURVE_REACH, CURVE_REACH) ** np.array([2, 3]))
        if self._crowd_totals is not None:
            controls.append(self._crowd_totals - np.column_stack([self.later[:, target], self.past[:, 0, target]]))
        return np.column_stack(controls)


def _mean_correlation(misses: Float[np.ndarray, "origin node"]) -> float:
    """Over all pairs of nodes, from the length of their sum, so that no matrix of pairs is built."""
    sizes = np.linalg.norm(misses, axis=0)
    units = misses[:, sizes > 0] / sizes[sizes > 0]
    count = units.shape[1]
    return float((np.square(units.sum(1)).sum() - count) / max(count * (count - 1), 1))
