"""A ridge, and a network that corrects it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from nodecast.data.windows import Origins, Window
from nodecast.forecasters.base import Forecaster, in_batches
from nodecast.forecasters.linear import Linear
from nodecast.forecasters.ridge import Ridge
from nodecast.forecasters.views import ByNode
from nodecast.nn.pooled import PooledNet
from nodecast.nn.train import Batch, Optimiser, cosine, train
from nodecast.scoring.task import Task
from nodecast.seeds import Stream

EFFORTS = (400, 2000, 14000)  # training steps
MOST_ROWS, MOST_CELLS = 150_000, 7_000_000
MOST_OUTPUTS = 16  # a long horizon is forecast through this many principal components
BATCH_ROWS, BATCH_NODES = 512, 64


@dataclass(frozen=True, eq=False)
class Corrected(Forecaster):
    ridge: Ridge
    whitening: Linear
    basis: Float[np.ndarray, "component output"]
    net: PooledNet
    effort: int
    number: int  # tells the members of a blend apart, for their seeds

    def predict(self, origins: Origins, steps: int) -> Window:
        def predict_batch(some: Origins) -> Window:
            frame, nodes = self.ridge.view.frame(some), np.tile(np.arange(some.series.nodes), (len(some), 1))
            return self.ridge.view.forecast(frame, self.outputs(frame.inputs, nodes))[:, :steps]

        return in_batches(predict_batch, origins)

    def refit(self, task: Task) -> Corrected:
        if self.effort == EFFORTS[-1]:  # only plentiful data earns this effort, and a sixth more is not worth the wait
            return self
        return Trainer(self.ridge.refit(task), task, self.number, refit=True).train(self.effort)

    def outputs(self, inputs: ByNode, nodes: Int[np.ndarray, "origin node"]) -> ByNode:
        rest = _correct(self.net, _squash(self.whitening, inputs), nodes, self.ridge.view.levels is None)
        return self.ridge.linear(inputs) + rest @ self.basis

    def strangeness(self, origins: Origins) -> Float[np.ndarray, "origin node"]:
        """How far each window lies from those that were learnt from: a Mahalanobis distance."""
        return np.linalg.norm(self.whitening(self.ridge.view.frame(origins).inputs), axis=-1)


class Trainer:
    """Holds what a ridge leaves unexplained, and trains networks on it."""

    def __init__(self, ridge: Ridge, task: Task, number: int, refit: bool = False) -> None:
        self.ridge, self.task, self.number = ridge, task, number
        self.label = f"direct {'refit ' * refit}{number + 1}"
        if ridge.noise_free:  # without noise, origins a few steps on are new examples, and worth their shorter futures
            task = replace(task, least_future=min(task.least_future, 0.98))
        examples = ridge.view.examples(
            task,
            task.origins(task.everything if refit else None),
            min(MOST_ROWS, MOST_CELLS // (task.horizon * task.train.targets)),
        )
        self.rows, self.whitening = examples.nodes.size, _whitening(ridge, examples.inputs)
        rest = examples.outputs - ridge.linear(examples.inputs)
        # Full weights would leave an absolute error to a few peaks; their root trades a little bias for less noise.
        weights = np.where(np.isnan(rest), 0, examples.weights) ** (0.5 if task.metric == "mae" else 1) + 1e-30
        rest = np.nan_to_num(rest, copy=False)
        self.size = np.average(np.abs(rest), weights=weights) + 1e-30
        flat = rest.reshape(-1, rest.shape[-1])
        self.basis = np.eye(flat.shape[1], dtype=np.float32)
        if len(self.basis) > 2 * MOST_OUTPUTS:
            self.basis = 8 * _oriented(np.linalg.eigh(flat.T @ flat)[1].T[-MOST_OUTPUTS:]).astype(np.float32)
        scaled = ((rest / self.size).astype(np.float32), (weights / weights.mean()).astype(np.float32))
        self.arrays = (_squash(self.whitening, examples.inputs), *scaled, examples.nodes)

    def train(self, effort: int) -> Corrected:
        task, (count, nodes, features), odd = self.task, self.arrays[0].shape, self.ridge.view.levels is None
        taken = min(nodes, BATCH_NODES)

        def batch(step: int) -> Batch:
            rng = task.rng(Stream.DIRECT_BATCHES, self.number, step)
            rows, columns = rng.integers(count, size=(BATCH_ROWS // taken, 1)), rng.permutation(nodes)[:taken]
            return (*(array[rows, columns] for array in self.arrays), self.basis)

        identities = task.train.nodes if task.same_nodes and not odd else 1
        net = PooledNet(
            features,
            64,
            2,
            len(self.basis),
            identities,
            self.ridge.view.pooled,
            task.rng(Stream.DIRECT_WEIGHTS, self.number),
        )
        loss, label = _LOSSES[task.metric == "rmse", odd], f"{self.label}, {effort} steps"
        net = train(net, loss, batch, cosine(0.005, effort, 20), Optimiser(0.05), task.monitor, label)
        return Corrected(self.ridge, self.whitening, self.basis * self.size, net, effort, self.number)


def _whitening(ridge: Ridge, inputs: ByNode) -> Linear:
    """To principal components of unit size. Those below the window's middling one are noise, and stay small."""
    view, flat = ridge.view, inputs.reshape(-1, inputs.shape[-1])
    flat = flat[:: 1 + len(flat) // 20_000]
    centre = flat.mean(0) * (view.levels is not None)
    _, sizes, directions = np.linalg.svd((flat - centre) / np.sqrt(len(flat)), full_matrices=False)
    noise = (
        min(30 * np.median(np.linalg.svdvals(sizes[:, None] * directions[:, : view.width - 1])) ** 2, 1)
        if view.width > 4
        else 0.01
    )
    noise *= not ridge.noise_free
    spreads = np.sqrt(sizes**2 + noise + 1e-14 * sizes[0] ** 2 + 1e-30)
    return Linear(centre, _oriented(directions).T / spreads, np.zeros(len(sizes)))


def _oriented(directions: Float[np.ndarray, "direction axis"]) -> Float[np.ndarray, "direction axis"]:
    """A decomposition's signs hang on rounding, so a mere change of units could start a training differently."""
    return directions * np.copysign(1, directions @ np.sqrt(np.arange(1, directions.shape[1] + 1)))[:, None]


def _squash(whitening: Linear, inputs: ByNode) -> Float[np.ndarray, "origin node feature"]:
    """Rounded, so that float noise cannot steer a training, and padded, so that views share compiled code."""
    x = np.arcsinh(whitening(inputs).round(5).astype(np.float32))
    return np.pad(x, ((0, 0), (0, 0), (0, -x.shape[-1] % 16)))


def _correct(net: PooledNet, x: Any, nodes: Any, odd: bool) -> Any:
    """An `odd` correction treats a rise and a fall alike, so it cannot learn a drift."""
    return (net(x, nodes) - net(-x, nodes)) / 2 if odd else net(x, nodes)


def _loss(
    squared: bool, odd: bool, net: PooledNet, x: Array, y: Array, weights: Array, nodes: Array, basis: Array
) -> Array:
    gaps = weights * (_correct(net, x, nodes, odd) @ basis - y)
    return (jnp.square(gaps) if squared else jnp.abs(gaps)).mean()


_LOSSES = {(squared, odd): partial(_loss, squared, odd) for squared in (False, True) for odd in (False, True)}
