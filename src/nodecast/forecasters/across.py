"""`ridge-across`: a ridge on each node's own window, and a second on the state of all nodes for what it leaves."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

from nodecast.data.node_change import NeedsNewFit, NodeChange
from nodecast.data.windows import Origins, Window
from nodecast.errors import NodecastError
from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.graph_view import with_neighbours
from nodecast.forecasters.linear import Linear, RidgePath, strongest_of_best
from nodecast.forecasters.ridge import Ridge
from nodecast.forecasters.spec import ModelSpec, Twin
from nodecast.forecasters.views import View
from nodecast.scoring.task import Task

MOST_SERIES = 400  # it holds a weight for every pair
MOST_ORIGINS = 1500
PENALTIES = 10.0 ** np.arange(-3, 3.1, 0.5)
POWERS = (1.0, 0.5)
SPANS = ((1,), (1, 3, 8))  # the state is each node's mean over so many of its last values
LARGEST_INPUT = 8.0  # standard deviations

States = Float[np.ndarray, "origin feature"]


@dataclass(frozen=True, eq=False)
class Across(Forecaster):
    own: Ridge
    spans: tuple[int, ...]
    mean: Float[np.ndarray, " feature"]
    spread: Float[np.ndarray, " feature"]
    linear: Linear
    penalty: float

    @classmethod
    def fit(cls, task: Task) -> Self:
        if not _suits(task):
            raise NodecastError(
                f"ridge-across needs the same nodes in every run, and from 2 to {MOST_SERIES} series. Use 'auto'."
            )
        ridges = [Ridge.through(with_neighbours(View.fit(task, power), task), task)[0] for power in POWERS]
        best = min((cls._at_best_penalty(task, own, SPANS[0]) for own in ridges), key=lambda trial: trial[1])
        longer = [cls._at_best_penalty(task, best[0].own, spans) for spans in SPANS[1:] if task.width > 1]
        return min([best, *longer], key=lambda trial: trial[1])[0]

    def predict(self, origins: Origins, steps: int) -> Window:
        frame = self.own.view.frame(origins)
        outputs = self.own.linear(frame.inputs)
        outputs += self.linear(_standard(_states(self.own.view, origins, self.spans), self.mean, self.spread)).reshape(
            outputs.shape
        )
        return self.own.view.forecast(frame, outputs)[:, :steps]

    def refit(self, task: Task) -> Self:
        return self._on(self.own.refit(task), task)

    def with_nodes(self, change: NodeChange, task: Task) -> Self:
        if not _suits(task):
            raise NeedsNewFit
        return self._on(self.own.with_nodes(change, task), task)

    def _on(self, own: Ridge, task: Task) -> Self:
        mean, spread, path = _regress(own, task.origins(task.everything), self.spans)
        return type(self)(own, self.spans, mean, spread, path.solve(self.penalty), self.penalty)

    @classmethod
    def _at_best_penalty(cls, task: Task, own: Ridge, spans: tuple[int, ...]) -> tuple[Self, float]:
        mean, spread, path = _regress(own, task.origins(), spans)
        trial = own.view.examples(task, task.held_out, nodes=task.train.nodes)
        states, base = _standard(_states(own.view, task.held_out, spans), mean, spread), own.linear(trial.inputs)
        errors = [trial.error(base + path.solve(penalty)(states).reshape(base.shape)) for penalty in PENALTIES]
        penalty = float(PENALTIES[strongest_of_best(errors)])
        model = cls(own, spans, mean, spread, path.solve(penalty), penalty)
        return model, task.error(model.predict(task.held_out, task.horizon))


def _regress(own: Ridge, origins: Origins, spans: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, RidgePath]:
    origins = origins.thin(MOST_ORIGINS)
    frame, states = own.view.frame(origins), _states(own.view, origins, spans)
    rest = (own.view.outputs(frame, origins) - own.linear(frame.inputs)).reshape(len(origins), -1)
    mean, spread = states.mean(0), states.std(0)
    spread = np.where(spread > 1e-9, spread, np.inf)  # what never varied says nothing
    # A blank output counts as nothing left to explain, which only shrinks its regression further.
    return mean, spread, RidgePath(_standard(states, mean, spread), np.nan_to_num(rest), np.ones(len(origins)))


def _states(view: View, origins: Origins, spans: tuple[int, ...]) -> States:
    past = origins.past(np.arange(min(max(spans), view.width)))[..., : origins.series.unknown]
    scaled = np.nan_to_num(view.scaling.apply(past))
    return np.concatenate([scaled[:, :span].mean(1).reshape(len(origins), -1) for span in spans], 1)


def _standard(states: States, mean: Float[np.ndarray, " feature"], spread: Float[np.ndarray, " feature"]) -> States:
    return ((states - mean) / spread).clip(-LARGEST_INPUT, LARGEST_INPUT)


def _suits(task: Task) -> bool:
    return task.same_nodes and task.train.nodes > 1 and task.train.nodes * task.train.unknown <= MOST_SERIES


ACROSS = ModelSpec(
    fit=Across.fit, stores={"Across": Across}, suits=_suits, reads_future=True, reads_graph=True, twin=Twin("ridge")
)
