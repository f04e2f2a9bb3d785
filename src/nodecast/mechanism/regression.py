"""Links from a sparse regression of each node on the others' last values."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from nodecast.data.scaling import Scaling
from nodecast.mechanism.clock import Columns, Parts
from nodecast.mechanism.evidence import OWN_LAGS, Evidence, Regression
from nodecast.mechanism.screening import candidate_sources, coefficients, sparse_weights
from nodecast.scoring.task import Task

ROOT_POWER, ROOT_KNEE = 0.5, 0.5  # the regression is on roots, so that a few peaks do not decide it
RIVAL_LINKS = 4  # a trend or a season must explain what this many of a target's strongest links do not
# Among a crowd of nodes whose misses are this correlated, the others' mean stands for a cause that was not measured.
CROWD, SHARED_SHOCKS = 4, 0.15


class Fit(NamedTuple):
    weights: Float[np.ndarray, "target source"]
    memory: Float[np.ndarray, "target lag"]  # the coefficients of a target's own lags
    misses: Float[np.ndarray, "origin target"]  # 0 where nothing was seen


class RegressionEvidence(Evidence):
    """Every control also takes away some of what tells true links, so the weights get only those that the data calls
    for. The tests get every part of the clock that may matter."""

    method = "regression"

    def __init__(self, task: Task) -> None:
        scaling = Scaling.fit(task.everything, True, ROOT_POWER, ROOT_KNEE)
        super().__init__(task, scaling, 1)
        self.sources = candidate_sources(self.past, self.later, self.count, self.clock.whole)
        self._crowd_totals: Columns | None = None
        rough = self._fit([self.clock.straight] * len(self.sources))
        clocks = [self._needed_clock(target, weights) for target, weights in enumerate(rough.weights)]
        fit, nodes = self._fit(clocks), int(self.varies.sum())
        if nodes >= CROWD and _mean_correlation(fit.misses) > SHARED_SHOCKS:
            self._crowd_totals = np.column_stack([self.later.sum(1), self.past[:, 0].sum(1)])
            self.most_tested = min(self.most_tested, (nodes - 1) // 2)  # all the others would add up to their total
            fit = self._fit(clocks)
        self.weights, self.shared_shocks = fit.weights, self._crowd_totals is not None

    def regression(self, target: int, slots: Int[np.ndarray, " link"]) -> Regression:
        pushes = self.past[:, 0, self.sources[target, slots]] * np.sign(self.weights[target, slots])
        clock = self.clock.possible(self.later[:, target], self.past[:, :, target], self.seen[:, target])
        return Regression(pushes, self.later[:, target], self._controls(target, clock))

    def _fit(self, clocks: list[Parts]) -> Fit:
        """The sources are weighed on what the controls leave of them, and the controls then on what the links leave."""
        nodes = len(self.sources)
        grams, explained = np.zeros((nodes, self.count + 1, self.count + 1)), []
        for target, clock in enumerate(clocks):
            controls, columns = self._seen_rows(target, clock)
            explained.append(coefficients(controls, columns))
            left = columns - controls @ explained[target]
            grams[target] = left.T @ left
        weights = sparse_weights(grams, self.seen.sum(0), self.sources)
        memory, misses = np.zeros((nodes, OWN_LAGS)), np.zeros(self.later.shape)
        for target, clock in enumerate(clocks):
            controls, columns = self._seen_rows(target, clock)
            without_links = np.append(-weights[target], 1)
            on_controls = explained[target] @ without_links
            memory[target] = on_controls[:OWN_LAGS]
            misses[self.seen[:, target], target] = columns @ without_links - controls @ on_controls
        return Fit(weights, memory, misses)

    def _needed_clock(self, target: int, weights: Float[np.ndarray, " source"]) -> Parts:
        strongest = self.sources[target, np.argsort(-np.abs(weights))[:RIVAL_LINKS]]
        others = np.column_stack([self._controls(target, ()), self.past[:, 0, strongest]])
        return self.clock.needed(self.later[:, target], others, self.seen[:, target])

    def _seen_rows(
        self, target: int, clock: Parts
    ) -> tuple[Float[np.ndarray, "row control"], Float[np.ndarray, "row column"]]:
        """A target's controls, and its sources with itself after them."""
        sources, rows = self.sources[target], self.seen[:, target]
        columns = np.column_stack([np.where(self.varies[sources], self.past[:, 0, sources], 0), self.later[:, target]])
        return self._controls(target, clock)[rows], columns[rows]

    def _controls(self, target: int, clock: Parts) -> Columns:
        controls = [self.past[:, :, target], self.drivers[:, target], *clock]
        if self._crowd_totals is not None:
            controls.append(self._crowd_totals - np.column_stack([self.later[:, target], self.past[:, 0, target]]))
        return np.column_stack(controls)


def _mean_correlation(misses: Float[np.ndarray, "origin node"]) -> float:
    """Over all pairs of nodes, from the length of their sum, so that no matrix of pairs is built."""
    sizes = np.linalg.norm(misses, axis=0)
    units = misses[:, sizes > 0] / sizes[sizes > 0]
    count = units.shape[1]
    return float((np.square(units.sum(1)).sum() - count) / max(count * (count - 1), 1))
