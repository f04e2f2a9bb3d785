"""A View turns each node's history into the inputs of a regression, and its outputs back into a forecast."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from nodecast.data.scaling import Moment, Scaling, moments
from nodecast.data.windows import Origins, Window
from nodecast.scoring.task import Task
from nodecast.seeds import Stream

Rows = Float[np.ndarray, "origin node feature"]
Anchor = Float[np.ndarray, "origin 1 node target"]
EARLIER_SEASONS = 6
LEVEL_WEIGHT = 0.3
MEDIAN_SPANS = (3, 7, 15, 32)
FEWEST_EPISODES = 16


@dataclass(frozen=True)
class Frame:
    """The outputs are (scaled future − level) / size."""

    inputs: Rows
    level: Anchor
    size: Anchor


@dataclass(frozen=True)
class Examples:
    """Inputs beside their outputs, with what turns an output's error into the user's metric."""

    inputs: Rows
    outputs: Rows  # NaN where the future is blank
    weights: Rows
    nodes: Int[np.ndarray, "origin node"]
    squared: bool

    def error(self, outputs: Rows) -> float:
        gaps = np.abs(outputs - self.outputs)[~np.isnan(self.outputs)] * self.weights[~np.isnan(self.outputs)]
        return float(np.sqrt(np.mean(gaps**2)) if self.squared else gaps.mean()) if gaps.size else np.inf

    def row_weights(self) -> Float[np.ndarray, "origin node"]:
        return self.weights.mean(-1) ** (2 if self.squared else 0.5) + 1e-12


@dataclass(frozen=True, eq=False)
class View:
    """Every input but the level is a change from the last value, so a steady series has inputs of zero."""

    scaling: Scaling
    width: int
    horizon: int
    masked: bool
    levels: tuple[Moment, Moment] | None  # the mean and spread of last values; None to be blind to the level
    local: bool = False  # each window is measured against its own roughness
    medians: bool = False  # medians of the last few values are inputs too, since a spike does not move them
    seasons: tuple[int, ...] = ()
    context: bool = False  # the mean over nodes is an input too
    pooled: bool = False  # a network on this view may pool the nodes' hidden states

    @classmethod
    def fit(cls, task: Task, power: float = 1.0) -> View:
        series = task.train
        # A log needs a straight stretch around zero only if the data gets there.
        knee = 0.1 if power or np.any(series.values[..., : series.targets] <= 0) else 1e-4
        scaling = Scaling.fit(series, task.same_nodes, power, knee)
        last = scaling.apply(task.origins().thin(200).past(np.arange(1)))[..., : series.targets]
        # In a short history any drift is one episode, not a law, and learning it makes forecasts worse.
        episodes = (series.lengths - 1).sum() / task.horizon
        levels = moments(last, task.same_nodes) if episodes >= FEWEST_EPISODES or len(series.lengths) > 2 else None
        return cls(scaling, task.width, task.horizon, not series.complete, levels)

    def frame(self, origins: Origins) -> Frame:
        targets, lags = origins.series.targets, np.arange(self.width)
        past = np.nan_to_num(self.scaling.apply(origins.past(lags)))
        own = past[..., :targets]
        level = own[:, :1]
        size = own.std(1, keepdims=True) + 0.2 if self.local else np.ones_like(level)
        shared = [(own[:, 1:] - level) / size]
        if self.levels:
            shared += [
                LEVEL_WEIGHT * (level - self.levels[0]) / self.levels[1],
                *[LEVEL_WEIGHT * np.log(size)] * self.local,
            ]
        for season in self.seasons:
            shared += [part / size for part in self._earlier(origins, season, own)]
        inputs = [_by_node(part) for part in shared]
        if self.context:
            inputs += [np.broadcast_to(part.mean(1, keepdims=True), part.shape) for part in inputs]
        if self.medians:
            medians = np.stack([np.median(own[:, :span], 1) for span in MEDIAN_SPANS], 1)
            inputs.append(_by_node((medians - level) / size))
        inputs.append(_by_node(past[..., targets:]))
        if origins.series.known:
            inputs.append(
                _by_node(np.nan_to_num(self.scaling.apply(origins.known(self.horizon), origins.series.unknown)))
            )
        if self.masked:
            inputs.append(_by_node(1.0 - origins.seen(lags[:8])[..., :targets]))
        return Frame(np.concatenate([*inputs, np.zeros_like(level[:, 0, :, :1])], -1), level, size)

    def forecast(self, frame: Frame, outputs: Rows) -> Window:
        scaled = frame.size * outputs.reshape(*outputs.shape[:2], self.horizon, -1).swapaxes(1, 2)
        scaled += frame.level
        return self.scaling.undo(scaled)

    def examples(self, task: Task, origins: Origins, rows: int) -> Examples:
        """About `rows` examples, spread over the origins. A large network gives a sample of its nodes at each."""
        count = origins.series.nodes
        origins = origins.thin(max(rows // min(count, 256), 2))
        rng, parts = task.rng(Stream.EXAMPLE_NODES), []
        for start in range(0, len(origins), stride := max(1, 20_000 // count)):
            some = origins[start : start + stride]
            frame, future = self.frame(some), some.future(self.horizon)
            scaled = self.scaling.apply(future)
            unit = np.where(future == 0, np.inf, np.abs(future)) if task.metric == "mape" else task.spread
            # Weights that grew with the outcome would bias a fit, so but for a percentage they are set by the level.
            at = scaled if task.metric == "mape" else frame.level
            weights = np.nan_to_num(np.broadcast_to(frame.size * self.scaling.slope(at) / unit, scaled.shape))
            nodes = np.tile(np.arange(count), (len(some), 1))
            nodes = rng.permuted(nodes, axis=1)[:, :256] if count > 256 else nodes
            arrays = (frame.inputs, _by_node((scaled - frame.level) / frame.size), _by_node(weights))
            parts.append([*(array[np.arange(len(some))[:, None], nodes] for array in arrays), nodes])
        inputs, outputs, weights, nodes = map(np.concatenate, zip(*parts, strict=True))
        return Examples(inputs, outputs, weights, nodes, task.metric == "rmse")

    def _earlier(self, origins: Origins, season: int, own: Window) -> list[Window]:
        """The course that the coming steps took in earlier seasons, from where the series stands now and stood then."""
        recent = min(4, self.width)
        offsets = np.arange(1 - recent, self.horizon + 1)
        lags = season * (np.arange(1, EARLIER_SEASONS + 1)[:, None] + (offsets - 1).clip(0) // season) - offsets
        age = origins.series.times[origins.runs, origins.rows]
        lags = lags[: max(1, int(np.sum(lags[:, 0] <= age.max())))]
        values = np.nan_to_num(self.scaling.apply(origins.past(lags.ravel())[..., : own.shape[-1]]))
        values = values.reshape(len(origins), *lags.shape, *own.shape[2:])
        weight = ((lags[:, 0] <= age[:, None]) * 0.85 ** np.arange(len(lags)))[..., None, None, None]
        mean = (weight * values).sum(1) / np.maximum(weight.sum(1), 1e-9)
        then = mean[:, :recent].mean(1, keepdims=True)
        gap = (then - own[:, :recent].mean(1, keepdims=True)) * weight[:, 0, ..., :1]
        return [mean - then, gap]


def _by_node(window: Window) -> Rows:
    return window.swapaxes(1, 2).reshape(len(window), window.shape[2], window.shape[1] * window.shape[3])
