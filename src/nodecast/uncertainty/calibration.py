"""Intervals and joint sample paths, from errors on held-out origins.

An error is `size × draw`. The size is a regression on the lead, the node, and how high and how rough the series is.
The draw follows the held-out errors' own distribution, and a Gaussian copula ties draws across leads and nodes.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy
from jaxtyping import Float
from scipy.special import ndtr, ndtri

from nodecast.data.scaling import Moment
from nodecast.data.windows import Leads, Origins, Window
from nodecast.mechanism.effects import relative_errors
from nodecast.scoring.task import Task
from nodecast.seeds import Stream

SCORES = np.linspace(-4, 4, 161)  # normal scores at which the draws' quantiles are kept
MOST_CELLS = 60_000
MOST_FACTORS = 16
ROUGHNESS_STEPS = 8


@dataclass(frozen=True, eq=False)
class Calibration:
    horizon: int
    spread: Moment
    floor: Moment  # the level above which errors start to grow
    typical: Float[np.ndarray, " target"]  # the mean held-out error, in spreads
    ranges: Float[np.ndarray, "2 target feature"]
    weights: Float[np.ndarray, "target feature"]
    node_sizes: Moment
    draws: Float[np.ndarray, " score"]
    lead_memory: Float[np.ndarray, "lead lead"]
    factors: Float[np.ndarray, "#series factor"]
    relative_error: Float[np.ndarray, " lead"]
    count: int  # about how many independent errors all this rests on

    @classmethod
    def fit(cls, task: Task, path: Window) -> Self:
        truth, leads = task.answers
        forecast = task.aligned(path)
        errors = (truth - forecast) / task.spread
        seen, targets = ~np.isnan(errors), task.train.targets
        lowest = np.fmin.reduce(task.train.values[..., :targets], (0, 1) if task.same_nodes else (0, 1, 2))
        typical = np.nansum(np.abs(errors), (0, 1, 2)) / np.maximum(seen.sum((0, 1, 2)), 1) + 1e-12
        # Each part is fitted with the help of those before it.
        later: dict[str, Any] = dict.fromkeys(("ranges", "weights", "draws", "lead_memory", "factors", "count"))
        self = cls(
            horizon=task.horizon,
            spread=task.spread,
            floor=np.atleast_2d(np.nan_to_num(lowest)),
            typical=typical,
            node_sizes=np.ones_like(task.spread),
            relative_error=relative_errors(task, path),
            **later,
        )
        features = self._features(task.held_out, forecast, leads)
        ranges, weights = [], []
        for target in range(targets):
            cells = np.flatnonzero(seen[..., target])
            cells = task.rng(Stream.CALIBRATION).choice(cells, min(len(cells), MOST_CELLS), replace=False)
            index: tuple = (*np.unravel_index(cells, seen.shape[:3]), target)
            x = np.stack([np.broadcast_to(feature, seen.shape)[index] for feature in features], 1)
            ranges.append([x.min(0) - 1, x.max(0) + 1] if len(x) else np.zeros((2, len(features))))
            weights.append(_fit_log_size(x, np.abs(errors[index]) / typical[target], task.horizon))
        self = replace(self, ranges=np.stack(ranges, 1), weights=np.stack(weights))
        draws = errors * task.spread / self.sizes(task.held_out, forecast, leads)
        episodes = len(set(zip(task.held_out.runs, task.held_out.rows // max(task.horizon // 2, 1), strict=True)))
        if task.same_nodes:  # each node's own record counts for more as it grows
            own = (np.nansum(np.abs(draws), (0, 1)) + 1e-9) / (seen.sum((0, 1)) + 1e-9)
            self = replace(self, node_sizes=(episodes * own + 12) / (episodes + 12))
            draws = draws / self.node_sizes
        scores = np.zeros_like(draws)
        scores[seen] = ndtri(scipy.stats.rankdata(draws[seen].astype(np.float32)) / (seen.sum() + 1))
        return replace(
            self,
            draws=_quantile_table(draws[seen]),
            lead_memory=_root_of_correlation(np.moveaxis(scores, 1, -1).reshape(-1, task.horizon)),
            factors=_factors(scores.reshape(-1, scores[0, 0].size), task.same_nodes),
            count=int(min(seen.sum(), episodes * seen[0, 0].size)),
        )

    def sizes(self, origins: Origins, forecast: Window, leads: Leads) -> Window:
        """Beyond the calibrated horizon, errors are taken to grow as those of a random walk."""
        features = self._features(origins, forecast, np.minimum(leads, self.horizon))
        bounded = (np.clip(feature, *self.ranges[:, :, k]) * self.weights[:, k] for k, feature in enumerate(features))
        beyond = np.sqrt(np.maximum(leads / self.horizon, 1))[..., None, None]
        return np.exp(sum(bounded)) * self.typical * self.node_sizes * self.spread * beyond

    def quantile(self, levels: Float[np.ndarray, "*level"]) -> Float[np.ndarray, "*level"]:
        return np.interp(ndtri(levels), SCORES, self.draws)

    def sample(
        self, count: int, leads: Leads, series: int, rng: np.random.Generator
    ) -> Float[np.ndarray, "path origin step series"]:
        """Draws for `series` nodes and targets, with the held-out errors' correlations."""
        shape = (count, len(leads), self.horizon)
        own = np.sqrt(1 - np.sum(self.factors**2, 1))
        common = rng.standard_normal((*shape, self.factors.shape[1])) @ self.factors.T
        white = common + own * rng.standard_normal((*shape, series))
        rows = self.lead_memory[np.clip(np.round(leads).astype(int), 1, self.horizon) - 1]
        return np.interp(rows @ white, SCORES, self.draws)

    def _features(self, origins: Origins, forecast: Window, leads: Leads) -> list[np.ndarray]:
        past = origins.past(np.arange(ROUGHNESS_STEPS))[..., : forecast.shape[-1]]
        roughness = np.nan_to_num(np.abs(np.diff(past, axis=1)).mean(1, keepdims=True)) / self.spread
        change = np.nan_to_num(np.abs(forecast - past[:, :1])) / self.spread
        level = np.maximum(forecast - self.floor, 0) / self.spread
        lead = np.log(np.maximum(leads, 0.25) / self.horizon)[..., None, None]
        small = 0.1 * self.typical
        logs = [np.log(part / self.typical + 0.1) for part in (roughness, change)]
        return [np.ones((1, 1, 1, 1)), lead, lead**2, np.log(level + np.maximum(small, 0.02)), *logs]


def _fit_log_size(
    x: Float[np.ndarray, "cell feature"], sizes: Float[np.ndarray, " cell"], horizon: int
) -> Float[np.ndarray, " feature"]:
    """Gamma regression with a log link. With few errors, a prior keeps to growth with the root of the lead."""
    prior = np.zeros(x.shape[1])
    prior[1] = 0.5
    pull = np.diag([1e-3, *[3.0 + horizon] * (len(prior) - 1)])
    weights, inverse = prior, np.linalg.inv(x.T @ x + pull)
    for _ in range(40):
        ratio = np.minimum(sizes * np.exp(-x @ weights), 12)  # capped, so that one wild error does not set the size
        weights = weights + 0.7 * inverse @ (x.T @ (ratio - 1) - pull @ (weights - prior))
    return weights


def _quantile_table(draws: Float[np.ndarray, " cell"]) -> Float[np.ndarray, " score"]:
    """Centred on the median, as a held-out bias need not last. Levels beyond the sample get exponential tails."""
    draws = draws - np.median(draws)
    draws = np.concatenate([draws, -draws]) if len(draws) < 200 else draws
    levels, edge = ndtr(SCORES), 1 / (len(draws) + 1)
    beyond = np.log(np.maximum(edge / np.minimum(levels, 1 - levels), 1))
    return np.quantile(draws, levels, method="weibull") + np.sign(SCORES) * beyond * np.abs(draws).mean()


def _root_of_correlation(scores: Float[np.ndarray, "row lead"]) -> Float[np.ndarray, "lead lead"]:
    root = np.linalg.cholesky(scores.T @ scores + np.eye(scores.shape[1]))
    return root / np.linalg.norm(root, axis=1, keepdims=True)


def _factors(scores: Float[np.ndarray, "row series"], same_nodes: bool) -> Float[np.ndarray, "#series factor"]:
    """Loadings of the series on common factors. The first is their mean, so that a total's spread is kept."""
    scores = scores[:: 1 + len(scores) // 1000]
    scores = scores / (np.linalg.norm(scores, axis=0) + 1e-12)
    count, total = scores.shape[1], scores.sum(1)
    if not same_nodes:
        return np.sqrt(np.clip((total @ total - count) / max(count * (count - 1), 1), 0, 0.999)).reshape(1, 1)
    common = total / (np.linalg.norm(total) + 1e-12)
    first = scores.T @ common
    rest = scores - np.outer(common, first)
    if count > len(rest):  # the smaller of the two Gram matrices gives the same factors
        others = rest.T @ np.linalg.eigh(rest @ rest.T)[1][:, -MOST_FACTORS:]
    else:
        sizes, directions = np.linalg.eigh(rest.T @ rest)
        others = (directions * np.sqrt(sizes.clip(0)))[:, -MOST_FACTORS:]
    return 0.999 * np.column_stack([first, others])
