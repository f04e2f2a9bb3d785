"""A View turns each node's history into the inputs of a regression, and its outputs back into a forecast."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int

from nodecast.data.node_change import NodeChange
from nodecast.data.scaling import Moment, Scaling, moments
from nodecast.data.windows import Origins, Window
from nodecast.scoring.task import Task
from nodecast.seeds import Stream

ByNode = Float[np.ndarray, "origin node _feature"]
Anchor = Float[np.ndarray, "origin 1 node target"]
Part = tuple[np.ndarray, ...]  # the arrays of Examples, at some origins

KNEE, SHARP_KNEE = 0.1, 1e-4  # of the spread: a log needs a straight stretch around zero only if the data gets there
LEVEL_ORIGINS = 200
LEVEL_WEIGHT = 0.3  # against the changes, so that a ridge's penalty bears harder on the level
LEAST_LEVEL_SPREAD = 0.02  # spreads: a node whose origins all stand alike must not magnify a later change
FEWEST_EPISODES = 16  # horizons of history, below which a drift is one episode and not a law
RUNS_FOR_DRIFT = 3  # or so many runs
NO_DRIFT = 1.1  # a spread under so many mean steps leaves no room for a drift: white noise has 0.89
CALM = 0.2  # spreads that are added to a window's roughness, so that a flat one is not magnified
MEDIAN_SPANS = (3, 7, 15, 32)
EARLIER_SEASONS, SEASON_MEMORY, SEASON_ANCHOR_STEPS = 6, 0.85, 4
MASKED_STEPS = 8
LARGEST_CONTEXT = 10.0  # what one node may add to the mean over nodes, in spreads
SAMPLED_NODES, ROWS_AT_ONCE = 256, 20_000


@dataclass(frozen=True)
class Frame:
    """The outputs are (scaled future − level) / size."""

    inputs: ByNode
    level: Anchor
    size: Anchor


@dataclass(frozen=True)
class Examples:
    """Inputs beside their outputs, with what turns an output's error into the user's metric."""

    inputs: ByNode
    outputs: ByNode  # NaN where there is nothing to learn
    weights: ByNode
    nodes: Int[np.ndarray, "origin node"]
    squared: bool

    def error(self, outputs: ByNode) -> float:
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
        reaches_zero = np.any(series.values[..., : series.targets] <= 0)
        scaling = Scaling.fit(task.reference, task.same_nodes, power, KNEE if power or reaches_zero else SHARP_KNEE)
        levels = None
        long = (series.lengths - 1).sum() >= FEWEST_EPISODES * task.horizon or len(series.lengths) >= RUNS_FOR_DRIFT
        if long or np.median(task.spread / task.step) < NO_DRIFT:
            mean, spread = moments(scaling.apply(task.origins().thin(LEVEL_ORIGINS).last()), task.same_nodes)
            levels = mean, np.maximum(spread, LEAST_LEVEL_SPREAD)
        return cls(scaling, task.width, task.horizon, not series.complete, levels)

    def with_nodes(self, change: NodeChange, task: Task) -> View:
        fresh, levels = View.fit(task, self.scaling.power), self.levels
        if levels is not None:
            mean, spread = fresh.levels or (0.0, 1.0)
            levels = change.carried(levels[0], mean), change.carried(levels[1], spread)
        return replace(self, scaling=change.scaling(self.scaling, fresh.scaling), levels=levels)

    @property
    def symmetric(self) -> bool:
        """Whether a rise and a fall are treated alike, so that no drift can be learnt."""
        return self.levels is None

    def frame(self, origins: Origins) -> Frame:
        targets, lags = origins.series.targets, np.arange(self.width)
        past = np.nan_to_num(self.scaling.apply(origins.past(lags)))
        own = past[..., :targets]
        level = own[:, :1]
        size = own.std(1, keepdims=True) + CALM if self.local else np.ones_like(level)
        shared = [(own[:, 1:] - level) / size]
        if self.levels:
            shared.append(LEVEL_WEIGHT * (level - self.levels[0]) / self.levels[1])
            if self.local:
                shared.append(LEVEL_WEIGHT * np.log(size))
        for season in self.seasons:
            shared += [part / size for part in self._earlier(origins, season, own)]
        inputs = [_by_node(part) for part in shared]
        if self.context:
            inputs += [_mean_over_nodes(part) for part in inputs]
        if self.medians:
            medians = np.stack([np.median(own[:, :span], 1) for span in MEDIAN_SPANS], 1)
            inputs.append(_by_node((medians - level) / size))
        inputs.append(_by_node(past[..., targets:]))
        if origins.series.known:
            known = self.scaling.apply(origins.known(self.horizon), origins.series.unknown)
            inputs.append(_by_node(np.nan_to_num(known)))
        if self.masked:
            inputs.append(_by_node(1.0 - origins.seen(lags[:MASKED_STEPS])[..., :targets]))
        inputs.append(np.zeros_like(level[:, 0, :, :1]))  # so that a window of one value still has an input
        return Frame(np.concatenate(inputs, -1), level, size)

    def outputs(self, frame: Frame, origins: Origins) -> ByNode:
        """What the regression should give."""
        return _by_node((self.scaling.apply(origins.lessons(self.horizon)) - frame.level) / frame.size)

    def forecast(self, frame: Frame, outputs: ByNode) -> Window:
        scaled = frame.size * outputs.reshape(*outputs.shape[:2], self.horizon, -1).swapaxes(1, 2)
        scaled += frame.level
        return self.scaling.undo(scaled)

    def examples(self, task: Task, origins: Origins, rows: int | None = None, nodes: int = SAMPLED_NODES) -> Examples:
        """About `rows` examples, spread over the origins. A network of more than `nodes` gives a sample at each."""
        count = origins.series.nodes
        if rows is not None:
            origins = origins.thin(max(rows // min(count, nodes), 2))
        if count <= nodes:
            parts = list(self._examples_of_all(task.metric, task.spread, origins))
        else:
            groups, order = min(-(-count // nodes), len(origins)), task.rng(Stream.EXAMPLE_NODES).permutation(count)
            samples = enumerate(np.resize(order, (groups, nodes)))
            parts = [part for first, some in samples for part in self._examples_of(task, origins[first::groups], some)]
        inputs, outputs, weights, chosen = map(np.concatenate, zip(*parts, strict=True))
        return Examples(inputs, outputs, weights, chosen, task.metric == "rmse")

    def _examples_of(self, task: Task, origins: Origins, nodes: Int[np.ndarray, " node"]) -> list[Part]:
        """Only these nodes are read, so their mean stands for that of all."""
        kept = NodeChange(nodes, origins.series.nodes)
        levels = self.levels and (kept.carried(self.levels[0]), kept.carried(self.levels[1]))
        view = replace(self, scaling=kept.scaling(self.scaling), levels=levels)
        sample = origins.on(origins.series.with_values(origins.series.values[:, :, nodes]))
        parts = view._examples_of_all(task.metric, kept.carried(task.spread), sample)
        return [(*arrays, nodes[places]) for *arrays, places in parts]

    def _examples_of_all(self, metric: str, spread: Moment, origins: Origins) -> Iterator[Part]:
        count = origins.series.nodes
        stride = max(1, ROWS_AT_ONCE // count)
        for start in range(0, len(origins), stride):
            some = origins[start : start + stride]
            frame, nodes = self.frame(some), np.tile(np.arange(count), (len(some), 1))
            yield frame.inputs, self.outputs(frame, some), self._weights(metric, spread, frame, some), nodes

    def _weights(self, metric: str, spread: Moment, frame: Frame, origins: Origins) -> ByNode:
        """Weights that grew with the outcome would bias a fit, so but for a percentage they are set by the level."""
        if metric == "mape":
            future = origins.future(self.horizon)
            weights = self.scaling.slope(self.scaling.apply(future)) / np.where(future == 0, np.inf, np.abs(future))
        else:
            weights = (self.scaling.slope(frame.level) / spread).repeat(self.horizon, 1)
        return _by_node(np.nan_to_num(frame.size * weights))

    def _earlier(self, origins: Origins, season: int, own: Window) -> list[np.ndarray]:
        """The course that the coming steps took in earlier seasons, from where the series stands now and stood then."""
        recent = min(SEASON_ANCHOR_STEPS, self.width)
        offsets = np.arange(1 - recent, self.horizon + 1)
        lags = season * (np.arange(1, EARLIER_SEASONS + 1)[:, None] + (offsets - 1).clip(0) // season) - offsets
        age = origins.series.times[origins.runs, origins.rows]
        lags = lags[: max(1, int(np.sum(lags[:, 0] <= age.max())))]
        values = np.nan_to_num(self.scaling.apply(origins.past(lags.ravel())[..., : own.shape[-1]]))
        values = values.reshape(len(origins), *lags.shape, *own.shape[2:])
        lived = lags[:, :1, None, None] <= origins.ages()[:, None, None]
        weight = lived * SEASON_MEMORY ** np.arange(len(lags))[:, None, None, None]
        mean = (weight * values).sum(1) / np.maximum(weight.sum(1), 1e-9)
        then = mean[:, :recent].mean(1, keepdims=True)
        gap = (then - own[:, :recent].mean(1, keepdims=True)) * weight[:, 0]
        return [mean - then, gap]


def _mean_over_nodes(part: ByNode) -> ByNode:
    return np.broadcast_to(part.clip(-LARGEST_CONTEXT, LARGEST_CONTEXT).mean(1, keepdims=True), part.shape)


def _by_node(window: Window) -> ByNode:
    return window.swapaxes(1, 2).reshape(len(window), window.shape[2], window.shape[1] * window.shape[3])
