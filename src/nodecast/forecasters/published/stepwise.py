"""`lstm`, `gru`, `nri` and `aidd`: the paper's baselines, which forecast one step at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from nodecast.data.node_change import NeedsNewFit, NodeChange
from nodecast.data.scaling import Scaling
from nodecast.data.windows import Origins, Window
from nodecast.errors import NodecastError, require_count
from nodecast.forecasters.base import Forecaster, in_batches
from nodecast.forecasters.published.recipe import (
    SHARED_OPTIONS,
    TrainingRecipe,
    sees_only_starts,
    squared_error,
    trained_on,
)
from nodecast.forecasters.spec import ModelSpec
from nodecast.nn.baselines.recurrent import Recurrent
from nodecast.nn.baselines.relational import AIDD, NRI, EdgeTypeEncoder
from nodecast.nn.layers import Dense, FeedForward
from nodecast.nn.parallel import compiled_for_pairs, each
from nodecast.nn.train import Batch, Loss
from nodecast.resources import require_memory
from nodecast.scoring.new_rows import NewRows
from nodecast.scoring.task import Task
from nodecast.seeds import Stream

Windows = Float[np.ndarray, "origin _time node _variable"]
STRETCH = 10  # NRI, and the multi-step variant of AIDD, see the truth every ten steps
VARIANCE = 5e-5  # of NRI's Gaussian likelihood
SPARSITY = 1e-4  # AIDD's λ
RUNAWAY = 1e4  # a baseline that runs away is held here, in scaled units, where it scores badly but finitely
BYTES_PER_PAIR = 1000.0


@dataclass(frozen=True, eq=False)
class Stepwise(Forecaster):
    """Covariates stay at their last values."""

    net: Recurrent | NRI | AIDD
    scaling: Scaling
    width: int
    horizon: int
    any_horizon: bool = False  # type: ignore[misc]

    @classmethod
    def fit_recurrent(cls, task: Task, cell: str, latent: int = 16, **recipe: Any) -> Self:
        require_count("latent", latent)
        net = Recurrent(cell, task.train.values.shape[3], task.train.targets, latent, task.rng(Stream.INITIAL_WEIGHTS))
        return cls._fit(net, task, cell, **recipe)

    @classmethod
    def fit_nri(
        cls, task: Task, latent: int = 16, edge_types: int = 2, skip_first: bool = False, **recipe: Any
    ) -> Self:
        require_count("latent", latent)
        require_count("edge_types", edge_types, 2 if skip_first else 1)
        net = NRI(
            task.width,
            task.train.values.shape[3],
            task.train.targets,
            latent,
            edge_types,
            skip_first,
            task.rng(Stream.INITIAL_WEIGHTS),
        )
        return cls._fit(net, task, "nri", **recipe)

    @classmethod
    def fit_aidd(cls, task: Task, latent: int = 16, **recipe: Any) -> Self:
        require_count("latent", latent)
        _require_pairs(task.train.nodes)
        net = AIDD(
            task.train.nodes, task.train.values.shape[3], task.train.targets, latent, task.rng(Stream.INITIAL_WEIGHTS)
        )
        return cls._fit(net, task, "aidd", **recipe)

    @classmethod
    def _fit(
        cls, net: Recurrent | NRI | AIDD, task: Task, label: str, sample: int | None = None, **recipe: Any
    ) -> Self:
        require_count("sample", task.train.nodes if sample is None else sample, min(task.train.nodes, 2))
        model = cls(net, Scaling.fit(task.reference, task.same_nodes), task.width, task.horizon, sees_only_starts(task))
        examples, trials = partial(model._examples, sample), partial(model._trials, sample)
        return replace(
            model, net=TrainingRecipe(**recipe).train(net, _LOSSES[type(net)], examples, task, label, trials)
        )

    def update(self, task: NewRows) -> Self:
        examples, trials = (partial(draw, task.options.get("sample")) for draw in (self._examples, self._trials))
        return replace(self, net=trained_on(self.net, _LOSSES[type(self.net)], examples, task, trials))

    def with_nodes(self, change: NodeChange, task: Task) -> Self:
        if isinstance(self.net, AIDD):
            raise NeedsNewFit
        return replace(self, scaling=change.scaling(self.scaling, Scaling.fit(task.reference, task.same_nodes)))

    def predict(self, origins: Origins, steps: int) -> Window:
        if isinstance(self.net, AIDD) and len(self.net.logits) != origins.series.nodes:
            raise NodecastError(
                f"aidd learnt a graph of {len(self.net.logits)} nodes. Give it as many, or use another model."
            )
        length = self.horizon * math.ceil(steps / self.horizon)
        scaled = in_batches(lambda some: np.asarray(_forecast(self.net, self._history(some), length)), origins)
        return self.scaling.undo(scaled[:, :steps].astype(float))

    def edges(self, origin: Origins, leads: Float[np.ndarray, " time"]) -> Float[np.ndarray, "time target source"]:
        """The chance of a link: for NRI, of any edge type but the first."""
        if isinstance(self.net, AIDD):
            return np.asarray(jax.nn.sigmoid(self.net.logits))[None].repeat(len(leads), 0)
        assert isinstance(self.net, NRI)
        chances = np.asarray(jax.nn.softmax(self.net.logits(self._history(origin)[0])))
        return 1 - chances[None, ..., 0].repeat(len(leads), 0)

    def _history(self, origins: Origins) -> Float[np.ndarray, "origin time node variable"]:
        if isinstance(self.net, NRI):
            _require_pairs(origins.series.nodes)
        past = origins.past(np.arange(self.width)[::-1])
        return np.nan_to_num(self.scaling.inputs(past, origins.series.targets)).astype(np.float32)

    def _paths(self, origins: Origins) -> Batch:
        """The history, and the targets from its start to the horizon."""
        history, lags = self._history(origins), np.arange(self.width)[::-1]
        observed = np.where(origins.seen(lags), history, np.nan)[..., : origins.series.targets]
        path = np.concatenate([observed, self.scaling.apply(origins.future(self.horizon))], 1).astype(np.float32)
        return history, path

    def _trials(self, sample: int | None, origins: Origins, rng: np.random.Generator) -> Batch:
        """AIDD is judged on the whole horizon, as a step that is good for ten may drift far over more."""
        if not isinstance(self.net, AIDD):
            return self._examples(sample, origins, rng)
        history, path = self._paths(origins)
        return _relational(history, path[:, self.width - 1 :], sample, rng)

    def _examples(self, sample: int | None, origins: Origins, rng: np.random.Generator) -> Batch:
        history, path = self._paths(origins)
        if isinstance(self.net, Recurrent):
            return _recurrent(history, path, sample, rng)
        length = min(STRETCH + 1, path.shape[1])
        rows = rng.integers(path.shape[1] - length + 1, size=(len(path), 1)) + np.arange(length)
        return _relational(history, path[np.arange(len(path))[:, None], rows], sample, rng)


def _drawn(nodes: int, sample: int | None, rng: np.random.Generator) -> Int[np.ndarray, " node"]:
    return rng.choice(nodes, sample, replace=False) if sample and sample < nodes else np.arange(nodes)


def _recurrent(history: Windows, path: Windows, sample: int | None, rng: np.random.Generator) -> Batch:
    """No node reads another, so the samples of all windows make one example, which is far quicker than many small."""
    if sample is None:
        return history, path
    nodes = _drawn(history.shape[2], sample, rng)
    return tuple(np.concatenate(part[:, :, nodes], 1)[None] for part in (history, path))


def _relational(history: Windows, stretch: Windows, sample: int | None, rng: np.random.Generator) -> Batch:
    """With a seed for each window, the nodes that were drawn, and their share of all."""
    count, seeds = len(history), rng.integers(2**31, size=len(history), dtype=np.int32)
    nodes = _drawn(history.shape[2], sample, rng).astype(np.int32)
    shares = np.full(count, len(nodes) / history.shape[2], np.float32)
    return history[:, :, nodes], stretch[:, :, nodes], seeds, np.tile(nodes, (count, 1)), shares


def _require_pairs(nodes: int) -> None:
    require_memory(
        BYTES_PER_PAIR * nodes**2, f"A model of all pairs of {nodes:,} nodes", "Use model 'auto' or 'tagode-ve'."
    )


def _roll(step: Callable[[Array, Array], Array], start: Array, history: Array, steps: int, key: Array) -> Array:
    def advance(now: Array, key: Array) -> tuple[Array, Array]:
        later = jnp.clip(step(_with_covariates(now, history), key), -RUNAWAY, RUNAWAY)
        return later, later

    return jax.lax.scan(advance, start, jax.random.split(key, steps))[1]


def _with_covariates(targets: Array, history: Array) -> Array:
    return jnp.concatenate([targets, history[-1, :, targets.shape[1] :]], 1)


def _recurrent_loss(net: Recurrent, history: Array, path: Array) -> Array:
    return squared_error(net(history.mT, len(path) - len(history)).mT, path[1:])


def _nri_loss(net: NRI, history: Array, stretch: Array, seed: Array, nodes: Array, share: Array) -> Array:
    logits, key = net.logits(history), jax.random.key(seed)
    edges = net.sample(logits, key, hard=False)
    path = _roll(lambda x, _: net.step(x, edges, share), jnp.nan_to_num(stretch[0]), history, len(stretch) - 1, key)
    truth = jnp.where(jnp.isnan(stretch[0]), jnp.nan, stretch[1:])  # a node with a blank start is not scored
    likelihood = squared_error(path, truth) * path[:, 0].size / (2 * VARIANCE)
    divergence = (jax.nn.softmax(logits) * jax.nn.log_softmax(logits)).sum() / len(logits)
    return VARIANCE * (likelihood + divergence)  # brought back to the size of an error, for the gradient's clip


def _aidd_loss(net: AIDD, history: Array, stretch: Array, seed: Array, nodes: Array, share: Array) -> Array:
    step = partial(net.among(nodes).step, share=share)
    later = _roll(step, jnp.nan_to_num(stretch[0]), history, len(stretch) - 1, jax.random.key(seed))
    scored = ~(jnp.isnan(stretch[1:]) | jnp.isnan(stretch[0]))
    error = jnp.abs(jnp.where(scored, later - stretch[1:], 0)).sum() / jnp.maximum(scored.sum(), 1)
    return error + SPARSITY * jax.nn.sigmoid(net.logits).sum() / len(net.logits)


@compiled_for_pairs(static_argnums=2)
def _forecast(net: Recurrent | NRI | AIDD, histories: Array, steps: int) -> Array:
    def forecast(history: Array) -> Array:
        if isinstance(net, Recurrent):
            return net(history.mT, steps)[-steps:].mT
        key, start = jax.random.key(0), history[-1, :, : len(net.out.bias)]
        if isinstance(net, AIDD):
            return _roll(net.step, start, history, steps, key)
        edges = net.sample(net.logits(history), key, hard=True)
        return _roll(lambda x, _: net.step(x, edges), start, history, steps, key)

    return each(forecast, histories)


_LOSSES: dict[type, Loss] = {Recurrent: _recurrent_loss, NRI: _nri_loss, AIDD: _aidd_loss}
_OPTIONS = (*SHARED_OPTIONS, "sample")
_CLASSES = {
    "Stepwise": Stepwise,
    "Dense": Dense,
    "FeedForward": FeedForward,
    "Recurrent": Recurrent,
    "EdgeTypeEncoder": EdgeTypeEncoder,
    "NRI": NRI,
    "AIDD": AIDD,
}
LSTM = ModelSpec(fit=partial(Stepwise.fit_recurrent, cell="lstm"), stores=_CLASSES, options=_OPTIONS)
GRU = ModelSpec(fit=partial(Stepwise.fit_recurrent, cell="gru"), stores=_CLASSES, options=_OPTIONS)
NRI_SPEC = ModelSpec(
    fit=Stepwise.fit_nri, stores=_CLASSES, options=(*_OPTIONS, "edge_types", "skip_first"), latent_edges=True
)
AIDD_SPEC = ModelSpec(fit=Stepwise.fit_aidd, stores=_CLASSES, options=_OPTIONS, latent_edges=True)
