"""The size of an error: a regression on the lead, the node, and how high, rough and young the series is."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Float

from nodecast.data.node_change import NodeChange
from nodecast.data.scaling import Moment, extremes
from nodecast.data.windows import Leads, Window
from nodecast.scoring.new_rows import NewRows
from nodecast.scoring.task import Task
from nodecast.seeds import Stream
from nodecast.uncertainty.growth import Growth
from nodecast.uncertainty.recent import Recent

MOST_FITTED_CELLS = 30_000
SHORTEST_LEAD = 0.25
SMALL = 0.1  # of the typical error: a roughness or a change below this is as good as none
LOW_LEVEL = 0.02  # scales above the floor, below which errors stop shrinking
FEATURE_MARGIN = 1.0  # how far a feature is followed beyond the range that the held-out data had
UNSEEN_RANGE = FEATURE_MARGIN * np.array([-1, 1]).reshape(2, 1, 1)
NODE_PRIOR_EPISODES = 12  # a node's own record counts for half once it has this many
GROWN_UP = 32  # steps of history, from which more make no difference
LEAD_FEATURE = 1
NEVER_NARROWING = [4, 5]  # the features of roughness and change
PRIOR_CELLS = 3.0  # the pull of the prior, besides one cell for each lead
LARGEST_RATIO = 12  # of an error to its expected size, so that one wild error does not set the size
ITERATIONS, DAMPING = 30, 0.7

Inputs = Float[np.ndarray, "cell feature"]
Weights = Float[np.ndarray, " feature"]


@dataclass(frozen=True, eq=False)
class Features:
    """Turns a forecast into the inputs of the regression."""

    horizon: int
    scale: Moment  # a node's mean step, which tells its errors better than its spread does
    floor: Moment  # the level above which errors start to grow
    typical: Float[np.ndarray, " target"]  # the mean held-out error, in scales

    @classmethod
    def fit(cls, task: Task, errors: Window) -> Self:
        total, count = np.nansum(np.abs(errors / task.step), (0, 1, 2)), np.sum(~np.isnan(errors), (0, 1, 2))
        # A variable that is blank throughout the held-out part is taken to err as a walk does.
        typical = np.where(count > 0, total / np.maximum(count, 1) + 1e-12, np.sqrt(task.horizon))
        return cls(task.horizon, task.step, _floor(task), typical)

    @property
    def unit(self) -> Moment:
        return self.typical * self.scale

    def __call__(self, recent: Recent, forecast: Window, leads: Leads) -> list[np.ndarray]:
        """Each broadcasts to the forecast. A silent node is forecast from further back, so its lead is longer."""
        lead = np.log(np.clip(leads[..., None, None] + recent.silence, SHORTEST_LEAD, self.horizon) / self.horizon)
        roughness = np.nan_to_num(recent.roughness / self.unit, nan=1)
        change = np.nan_to_num(np.abs(forecast - recent.last)) / self.unit
        if recent.silence.any():  # a silent node may have stayed as high as it was
            forecast = np.where(recent.silence > 0, np.fmax(forecast, recent.last), forecast)
        level = np.maximum(forecast - self.floor, 0) / self.scale + np.maximum(SMALL * self.typical, LOW_LEVEL)
        youth = -np.log(np.clip(recent.age + 1, 1, GROWN_UP) / GROWN_UP)
        logs = [np.log(level), np.log(roughness + SMALL), np.log(change + SMALL)]
        return [np.ones((1, 1, 1, 1)), lead, lead**2, *logs, youth]


@dataclass(frozen=True, eq=False)
class ErrorSizes:
    features: Features
    ranges: Float[np.ndarray, "2 target feature"]
    weights: Float[np.ndarray, "target feature"]
    node_sizes: Moment
    growth: Growth

    @classmethod
    def fit(cls, task: Task, recent: Recent, forecast: Window, errors: Window, growth: Growth, power: float) -> Self:
        """`errors` are those of the held-out `forecast`, and NaN where they are not to be learnt from.

        Where they are few, their size is taken to grow with that `power` of the lead.
        """
        features, leads = Features.fit(task, errors), task.answers[1]
        inputs = features(recent, forecast, leads)
        prior = np.tile(power * np.eye(len(inputs))[LEAD_FEATURE], (task.train.targets, 1))
        ranges, weights = _regress(task, inputs, np.abs(errors) / features.unit, prior)
        pooled = cls(
            features, np.where(np.isnan(ranges), UNSEEN_RANGE, ranges), weights, np.ones_like(task.spread), growth
        )
        if not task.same_nodes:
            return pooled
        ratios = np.minimum(np.abs(errors) / pooled(recent, forecast, leads), LARGEST_RATIO)
        episodes = task.episodes / errors[..., 0, 0].size  # for each cell
        node_sizes = (episodes * np.nansum(ratios, (0, 1)) + NODE_PRIOR_EPISODES) / (
            episodes * np.sum(~np.isnan(errors), (0, 1)) + NODE_PRIOR_EPISODES
        )
        return replace(pooled, node_sizes=node_sizes)

    def moved(self, task: NewRows, recent: Recent, forecast: Window, errors: Window) -> Self:
        """Fitted to sizes that are the new `errors` for their share, and for the rest what it expected of them."""
        leads, share = task.answers[1], task.share
        pooled = replace(self, node_sizes=np.ones_like(self.node_sizes))
        older = pooled(recent, forecast, leads)
        newer = np.abs(errors) if share == 1 else np.minimum(np.abs(errors), LARGEST_RATIO * older)
        sizes = ((1 - share) * older + share * newer) / self.features.unit
        ranges, weights = _regress(task, self.features(recent, forecast, leads), sizes, self.weights)
        ranges = np.stack([np.fmin(ranges[0], self.ranges[0]), np.fmax(ranges[1], self.ranges[1])])
        pooled = replace(pooled, ranges=ranges, weights=weights)
        if not task.same_nodes:
            return pooled
        ratios = np.minimum(np.abs(errors) / pooled(recent, forecast, leads), LARGEST_RATIO)
        counts = np.sum(~np.isnan(ratios), (0, 1))
        # Against all nodes' ratio, since what they have in common has been counted.
        common = np.nansum(ratios, (0, 1, 2)) / np.maximum(counts.sum(0), 1)
        own = np.nansum(ratios, (0, 1)) / np.maximum(counts * common, 1e-300)
        episodes = task.memory / max(task.horizon // 2, 1)
        shrunk = (episodes * own + NODE_PRIOR_EPISODES) / (episodes + NODE_PRIOR_EPISODES)
        return replace(pooled, node_sizes=self.node_sizes + share * (counts > 0) * (shrunk - self.node_sizes))

    def for_nodes(self, change: NodeChange, task: Task) -> Self:
        old, scale, floor = self.features, task.step, _floor(task)
        features = replace(old, scale=change.carried(old.scale, scale), floor=change.carried(old.floor, floor))
        return replace(self, features=features, node_sizes=change.carried(self.node_sizes, 1.0))

    def __call__(self, recent: Recent, forecast: Window, leads: Leads) -> Window:
        """The mean absolute error to expect."""
        terms = (
            np.clip(feature, *self.ranges[:, :, k]) * self.weights[:, k]
            for k, feature in enumerate(self.features(recent, forecast, leads))
        )
        beyond = self.growth((leads[..., None, None] + recent.silence) / self.features.horizon)
        return np.exp(sum(terms)) * self.features.unit * self.node_sizes * beyond


def _floor(task: Task) -> Moment:
    return np.nan_to_num(extremes(task.reference.values[..., : task.train.targets], task.same_nodes)[0])


def _regress(
    task: Task, inputs: list[np.ndarray], sizes: Window, priors: Float[np.ndarray, "target feature"]
) -> tuple[Float[np.ndarray, "2 target feature"], Float[np.ndarray, "target feature"]]:
    """For each target, how far its features may be followed (NaN if it has no size), and their weights."""
    ranges, weights = [], []
    for target, prior in enumerate(priors):
        cells = np.flatnonzero(~np.isnan(sizes[..., target]))
        cells = task.rng(Stream.CALIBRATION).choice(cells, min(len(cells), MOST_FITTED_CELLS), replace=False)
        index: tuple = (*np.unravel_index(cells, sizes.shape[:3]), target)
        x = np.stack([np.broadcast_to(feature, sizes.shape)[index] for feature in inputs], 1)
        ends = (x.min(0), x.max(0)) if len(x) else np.full((2, len(inputs)), np.nan)
        ranges.append([ends[0] - FEATURE_MARGIN, ends[1] + FEATURE_MARGIN])
        weights.append(_fit_log_size(x, sizes[index], prior, task.horizon))
    return np.stack(ranges, 1), np.stack(weights)


def _fit_log_size(x: Inputs, sizes: Float[np.ndarray, " cell"], prior: Weights, horizon: int) -> Weights:
    """A rougher history or a bolder forecast never earns a narrower interval.

    Few and overlapping errors often say so by chance, and a silent node would then be the surest of all.
    """
    used = np.ones(len(prior), bool)
    while True:
        weights = np.zeros(len(prior))
        weights[used] = _gamma_regression(x[:, used], sizes, prior[used], horizon)
        if weights[NEVER_NARROWING].min() >= 0 or not np.isfinite(weights).all():
            return weights
        used[NEVER_NARROWING[weights[NEVER_NARROWING].argmin()]] = False


def _gamma_regression(x: Inputs, sizes: Float[np.ndarray, " cell"], prior: Weights, horizon: int) -> Weights:
    """With a log link, and the weights pulled towards the `prior` ones."""
    pull = np.diag([1e-3, *[PRIOR_CELLS + horizon] * (len(prior) - 1)])  # the intercept is all but free
    weights, inverse = prior, np.linalg.inv(x.T @ x + pull)
    for _ in range(ITERATIONS):
        ratio = np.minimum(sizes * np.exp(-x @ weights), LARGEST_RATIO)
        weights = weights + DAMPING * inverse @ (x.T @ (ratio - 1) - pull @ (weights - prior))
    return weights
