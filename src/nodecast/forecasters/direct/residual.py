"""A ridge, and a network that learns what it leaves."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float, Int

from nodecast.data.node_change import NodeChange
from nodecast.data.windows import Origins, Window
from nodecast.forecasters.base import Forecaster, in_batches
from nodecast.forecasters.direct.whitening import fit_whitening, oriented, squash
from nodecast.forecasters.linear import Linear
from nodecast.forecasters.ridge import Ridge
from nodecast.forecasters.views import ByNode
from nodecast.nn.muon import Muon
from nodecast.nn.pooled import PooledNet
from nodecast.nn.train import Batch, Loss, Optimiser, cosine, train
from nodecast.scoring.new_rows import NewRows
from nodecast.scoring.task import Task
from nodecast.seeds import Stream

BRIEF, MEDIUM, LONG, LONG_WITH_MUON = 400, 2000, 14000, 5000  # training steps
MOST_EXAMPLES, MOST_EXAMPLE_OUTPUTS = 150_000, 7_000_000
NOISE_FREE_FUTURE = 0.98  # without noise, origins a few steps on are new examples, and worth their shorter futures
COMPONENTS, COMPONENT_SIZE = 16, 8  # a horizon of over twice as many outputs is forecast through principal components
BATCH_ROWS, BATCH_NODES = 512, 64
WIDTH, DEPTH = 64, 2
ADAM_RATE, MUON_RATE, WARMUP_STEPS, WEIGHT_DECAY = 0.005, 0.025, 20, 0.05
TINY = 1e-30


@dataclass(frozen=True, eq=False)
class RidgeWithNet(Forecaster):
    ridge: Ridge
    whitening: Linear
    basis: Float[np.ndarray, "component output"]
    net: PooledNet
    effort: int  # training steps
    number: int  # tells the members of a blend apart, for their seeds

    def predict(self, origins: Origins, steps: int) -> Window:
        def predict_batch(some: Origins) -> Window:
            frame, nodes = self.ridge.view.frame(some), np.tile(np.arange(some.series.nodes), (len(some), 1))
            return self.ridge.view.forecast(frame, self.outputs(frame.inputs, nodes))[:, :steps]

        return in_batches(predict_batch, origins)

    def refit(self, task: Task) -> RidgeWithNet:
        if self.effort > MEDIUM:  # only plentiful data earns this effort, and a sixth more is not worth the wait
            return self
        return Trainer(self.ridge.refit(task), task, self.number, refit=True).train(self.effort)

    def update(self, task: NewRows) -> RidgeWithNet:
        """One training is a small part of the search for it, and starting afresh cannot overfit over the updates."""
        return self.refit(task) if task.effort else self

    def with_nodes(self, change: NodeChange, task: Task) -> RidgeWithNet:
        embedding = self.net.embedding if len(self.net.embedding) == 1 else change.carried(self.net.embedding)
        net = eqx.tree_at(lambda net: net.embedding, self.net, embedding)
        return replace(self, ridge=self.ridge.with_nodes(change, task), net=net)

    def outputs(self, inputs: ByNode, nodes: Int[np.ndarray, "origin node"]) -> ByNode:
        rest = _run(self.net, squash(self.whitening, inputs), nodes, self.ridge.view.symmetric)
        return self.ridge.linear(inputs) + rest @ self.basis

    def strangeness(self, origins: Origins) -> Float[np.ndarray, "origin node"]:
        """How far each window lies from those that were learnt from: a Mahalanobis distance."""
        return np.linalg.norm(self.whitening(self.ridge.view.frame(origins).inputs), axis=-1)


class Trainer:
    """Holds what a ridge leaves unexplained, and trains networks on it."""

    def __init__(self, ridge: Ridge, task: Task, number: int, refit: bool = False) -> None:
        self.ridge, self.task, self.number = ridge, task, number
        self.label = f"direct refit {number + 1}" if refit else f"direct {number + 1}"
        if ridge.noise_free:
            task = replace(task, least_future=min(task.least_future, NOISE_FREE_FUTURE))
        wanted = min(MOST_EXAMPLES, MOST_EXAMPLE_OUTPUTS // (task.horizon * task.train.targets))
        examples = ridge.view.examples(task, task.origins(task.everything if refit else None), wanted)
        self.example_count, self.whitening = examples.nodes.size, fit_whitening(ridge, examples.inputs)
        rest = examples.outputs - ridge.linear(examples.inputs)
        weights = np.where(np.isnan(rest), 0, examples.weights)
        if task.metric == "mae":  # full weights would leave the error to a few peaks; their root has less noise
            weights = np.sqrt(weights)
        weights += TINY
        rest = np.nan_to_num(rest, copy=False)
        self.size, self.basis = np.average(np.abs(rest), weights=weights) + TINY, _basis(rest)
        scaled = ((rest / self.size).astype(np.float32), (weights / weights.mean()).astype(np.float32))
        self.arrays = (squash(self.whitening, examples.inputs), *scaled, examples.nodes)

    @property
    def longest(self) -> int:
        return LONG_WITH_MUON if self.ridge.noise_free else LONG

    def train(self, effort: int) -> RidgeWithNet:
        task, view, (count, nodes, features) = self.task, self.ridge.view, self.arrays[0].shape
        taken = min(nodes, BATCH_NODES)

        def batch(step: int) -> Batch:
            rng = task.rng(Stream.DIRECT_BATCHES, self.number, step)
            rows, columns = rng.integers(count, size=(BATCH_ROWS // taken, 1)), rng.permutation(nodes)[:taken]
            return (*(array[rows, columns] for array in self.arrays), self.basis)

        identities = task.train.nodes if task.same_nodes and not view.symmetric else 1
        rng = task.rng(Stream.DIRECT_WEIGHTS, self.number)
        net = PooledNet(features, WIDTH, DEPTH, len(self.basis), identities, view.pooled, rng)
        # Muon would overfit noise.
        kind, rate = (Muon, MUON_RATE) if self.ridge.noise_free and effort > BRIEF else (Optimiser, ADAM_RATE)
        loss, rates = _loss_for(task.metric == "rmse", view.symmetric), cosine(rate, effort, WARMUP_STEPS)
        net = train(net, loss, batch, rates, kind(WEIGHT_DECAY), task.monitor, f"{self.label}, {effort} steps")
        return RidgeWithNet(self.ridge, self.whitening, self.basis * self.size, net, effort, self.number)


def _basis(rest: ByNode) -> Float[np.ndarray, "component output"]:
    flat = rest.reshape(-1, rest.shape[-1])
    if flat.shape[1] <= 2 * COMPONENTS:
        return np.eye(flat.shape[1], dtype=np.float32)
    return COMPONENT_SIZE * oriented(np.linalg.eigh(flat.T @ flat)[1].T[-COMPONENTS:]).astype(np.float32)


def _run(net: PooledNet, x: Any, nodes: Any, symmetric: bool) -> Any:
    return (net(x, nodes) - net(-x, nodes)) / 2 if symmetric else net(x, nodes)


@cache  # compiled code is found again by the loss's identity
def _loss_for(squared: bool, symmetric: bool) -> Loss:
    return partial(_loss, squared, symmetric)


def _loss(
    squared: bool, symmetric: bool, net: PooledNet, x: Array, y: Array, weights: Array, nodes: Array, basis: Array
) -> Array:
    gaps = weights * (_run(net, x, nodes, symmetric) @ basis - y)
    return (gaps**2 if squared else abs(gaps)).mean()
