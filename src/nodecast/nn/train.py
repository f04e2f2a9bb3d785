"""The one training loop."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import equinox as eqx
import jax
import numpy as np
import optax
from jaxtyping import Array, Float

from nodecast.errors import NodecastError
from nodecast.nn.checkpoint import Checkpoint, Leaves, TrainingState
from nodecast.nn.parallel import compiled, compiled_for_pairs, each, lane_count, on_devices, require_not_forked
from nodecast.progress import Monitor

Net = TypeVar("Net")
Batch = tuple[Any, ...]  # arrays, or trees of them
Loss = Callable[..., Float[Array, ""]]

_COMPILING = threading.Lock()
RECOVERIES = 6  # how often a training may take back a stretch whose loss is not finite
BACK_OFF = 4  # what each recovery divides the learning rate by


@dataclass(frozen=True)
class Optimiser:
    """AdamW with clipping."""

    weight_decay: float = 0.0
    clip: float = 1.0
    memory: float = 0.99

    def build(self) -> optax.GradientTransformation:
        adam = optax.scale_by_adam(b2=self.memory)
        return optax.chain(optax.clip_by_global_norm(self.clip), adam, optax.add_decayed_weights(self.weight_decay))


def cosine(rate: float, steps: int, warmup: int = 0) -> Float[np.ndarray, " step"]:
    step = np.arange(steps)
    return rate * np.minimum((step + 1) / (warmup + 1), 1) * (1 + np.cos(np.pi * step / steps)) / 2


def train(
    net: Net,
    loss: Loss,
    batch: Callable[[int], Batch],
    rates: Float[np.ndarray, " step"],
    optimiser: Optimiser,
    monitor: Monitor,
    label: str,
    *,
    check_every: int = 100,
    validate: Callable[[Net], float] | None = None,
    per_example: bool = False,
) -> Net:
    """Descend `loss(net, *batch(step))`, and return the net that validated best, or the last one.

    With `per_example`, the loss is of one example and a batch is shared out among cores and devices. A stretch whose
    loss is not finite is taken back, and training goes on from the last good weights at a quarter of the rate.
    """
    require_not_forked()
    weights, structure = jax.tree.flatten(jax.device_get(net))
    shapes, moment_structure = jax.tree.flatten(
        jax.eval_shape(optimiser.build().init, eqx.filter(weights, eqx.is_inexact_array))
    )
    fresh = [np.zeros(shape.shape, shape.dtype) for shape in shapes]
    checkpoint = Checkpoint(monitor.checkpoints, label)
    state = checkpoint.resume(TrainingState(weights, fresh, weights))
    with _COMPILING:  # or every thread would compile the same program
        if per_example:
            _mean_gradient(loss, structure, weights, _shards(batch(0))[0])
        else:
            unmoved = jax.tree.unflatten(moment_structure, fresh)
            _step(loss, structure, optimiser, weights, unmoved, batch(0), np.float32(0))
    while state.step < len(rates):
        weights, moments = list(state.weights), jax.tree.unflatten(moment_structure, state.moments)
        stretch = range(state.step, min(state.step + check_every, len(rates)))
        losses = []
        for step in stretch:
            if monitor.stop.is_set():
                raise KeyboardInterrupt
            rate = np.float32(rates[step] / BACK_OFF**state.recoveries)
            if per_example:
                value, gradients = _shared_gradient(loss, structure, weights, batch(step))
                weights, moments = _update(optimiser, weights, moments, gradients, rate)
            else:
                value, weights, moments = jax.block_until_ready(
                    _step(loss, structure, optimiser, weights, moments, batch(step), rate)
                )
            losses.append(value)
        weights, moments, losses = jax.device_get((weights, jax.tree.leaves(moments), losses))
        sound = np.isfinite(losses).all() and all(np.isfinite(leaf).all() for leaf in weights)
        score = validate(jax.tree.unflatten(structure, weights)) if sound and validate else 0.0
        if sound and np.isfinite(score):
            state.weights, state.moments, state.step = weights, moments, stretch.stop
            if validate is None or score < state.best_score:
                state.best, state.best_score = weights, float(score)
        elif state.recoveries < RECOVERIES:
            state.weights, state.moments, state.recoveries = state.best, fresh, state.recoveries + 1
        elif state.step:
            state.step = len(rates)
        else:
            raise NodecastError(
                f"Training {label} gave a loss that is not finite, even at {BACK_OFF**RECOVERIES} times less than the "
                "learning rate. Lower learning_rate, look for extreme values in the data, or try model 'ridge'."
            )
        monitor.report(label, state.step / len(rates))
        checkpoint.keep(state, finished=state.step == len(rates))
    return jax.tree.unflatten(structure, state.best)


def _shards(batch: Batch) -> list[Batch]:
    count = max(count for count in range(1, lane_count() + 1) if len(batch[0]) % count == 0)
    return list(zip(*(np.split(array, count) for array in batch), strict=True))


def _shared_gradient(loss: Loss, structure: Any, weights: Leaves, batch: Batch) -> tuple[Any, list[Leaves]]:
    parts = _shards(batch)
    results = on_devices(lambda part: jax.block_until_ready(_mean_gradient(loss, structure, weights, part)), parts)
    return [value for value, _ in results], [gradient for _, gradient in results]


def _gradient(loss: Loss, structure: Any, weights: Leaves, *inputs: Any) -> tuple[Array, Leaves]:
    return eqx.filter_value_and_grad(lambda weights: loss(jax.tree.unflatten(structure, weights), *inputs))(weights)


@partial(compiled_for_pairs, static_argnums=(0, 1))
def _mean_gradient(loss: Loss, structure: Any, weights: Leaves, batch: Batch) -> tuple[Array, Leaves]:
    return jax.tree.map(lambda x: x.mean(0), each(partial(_gradient, loss, structure, weights), *batch))


def _descend(
    optimiser: Optimiser, weights: Leaves, moments: Any, gradients: list[Leaves], rate: Array
) -> tuple[Leaves, Any]:
    learnt, fixed = eqx.partition(weights, eqx.is_inexact_array)
    gradient = jax.tree.map(lambda *shards: sum(shards) / len(shards), *gradients)
    directions, moments = optimiser.build().update(gradient, moments, learnt)
    moved = jax.tree.map(lambda leaf, direction: leaf - rate * direction, learnt, directions)
    return eqx.combine(moved, fixed), moments


_update = compiled(_descend, static_argnums=0)


@partial(compiled, static_argnums=(0, 1, 2))
def _step(
    loss: Loss, structure: Any, optimiser: Optimiser, weights: Leaves, moments: Any, batch: Batch, rate: Array
) -> tuple[Array, Leaves, Any]:
    value, gradient = _gradient(loss, structure, weights, *batch)
    return value, *_descend(optimiser, weights, moments, [gradient], rate)
