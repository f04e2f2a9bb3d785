"""`ridge`: one linear map from a node's own window to its future, shared by all nodes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nodecast.data.node_change import NodeChange
from nodecast.data.windows import Origins, Window
from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.linear import PENALTIES, Linear, RidgePath, strongest_of_best
from nodecast.forecasters.spec import ModelSpec
from nodecast.forecasters.views import Examples, View
from nodecast.scoring.task import Task

MOST_ROWS = 30_000
NOISE_FREE_PENALTY = 1e-7
SMALL_MISS = 0.3  # of the mean miss, so that a row that is fitted exactly does not take all the weight


@dataclass(frozen=True, eq=False)
class Ridge(Forecaster):
    view: View
    linear: Linear
    penalty: float

    @classmethod
    def fit(cls, task: Task) -> Self:
        return cls.through(View.fit(task), task)[0]

    @classmethod
    def through(cls, view: View, task: Task, rows: int = MOST_ROWS) -> tuple[Self, float]:
        """The ridge on a view at its best penalty, and its held-out error."""
        path = solve_path(view, view.examples(task, task.origins(), rows))
        trial = view.examples(task, task.held_out, rows // 3)
        errors = [trial.error(path.solve(penalty)(trial.inputs)) for penalty in PENALTIES]
        best = strongest_of_best(errors)
        return cls(view, path.solve(PENALTIES[best]), float(PENALTIES[best])), errors[best]

    @property
    def noise_free(self) -> bool:
        """So small a penalty wins only on data without noise. Such a ridge amplifies whatever it has not seen."""
        return self.penalty <= NOISE_FREE_PENALTY

    def predict(self, origins: Origins, steps: int) -> Window:
        frame = self.view.frame(origins)
        return self.view.forecast(frame, self.linear(frame.inputs))[:, :steps]

    def refit(self, task: Task) -> Self:
        examples = self.view.examples(task, task.origins(task.everything), MOST_ROWS)
        return replace(self, linear=solve_path(self.view, examples).solve(self.penalty))

    def with_nodes(self, change: NodeChange, task: Task) -> Self:
        return replace(self, view=self.view.with_nodes(change, task))


def solve_path(view: View, examples: Examples) -> RidgePath:
    x, y = (part.reshape(-1, part.shape[-1]) for part in (examples.inputs, examples.outputs))
    weights, intercept = examples.row_weights().ravel(), not view.symmetric
    path = RidgePath(x, y, weights, intercept)
    if examples.squared:
        return path
    # One round of reweighting takes least squares most of the way to least absolute errors.
    misses = np.nan_to_num(np.abs(y - path.solve(1e-12)(x))).mean(1)
    return RidgePath(x, y, weights / (misses + SMALL_MISS * misses.mean() + 1e-30), intercept)


RIDGE = ModelSpec(fit=Ridge.fit, stores={"Ridge": Ridge, "View": View, "Linear": Linear}, reads_future=True)
