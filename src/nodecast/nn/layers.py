"""The layers that every network is built from. Weights are drawn with NumPy, which compiles nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float

from nodecast.nn.parallel import require_not_forked

# Weights are NumPy arrays between trainings, and tracers within one. mypy cannot follow which kind a result is.
if TYPE_CHECKING:
    AnyArray: TypeAlias = Any
else:
    AnyArray = Array | np.ndarray


def parameter(values: np.ndarray) -> Array:
    require_not_forked()
    return jax.device_put(np.asarray(values, np.float32))


def uniform(rng: np.random.Generator, fan_in: int, *shape: int, gain: float = 1.0) -> Array:
    """PyTorch's default, which the paper's models were trained with."""
    return parameter(gain * rng.uniform(-1, 1, shape) / np.sqrt(fan_in))


class Dense(eqx.Module):
    weight: Float[AnyArray, "inputs outputs"]
    bias: Float[AnyArray, " outputs"]

    def __init__(self, inputs: int, outputs: int, rng: np.random.Generator, gain: float = 1.0) -> None:
        self.weight = uniform(rng, inputs, inputs, outputs, gain=gain)
        self.bias = uniform(rng, inputs, outputs, gain=min(gain, 1))

    def __call__(self, x: Float[AnyArray, "*batch inputs"]) -> Float[AnyArray, "*batch outputs"]:
        return (x.reshape(-1, x.shape[-1]) @ self.weight + self.bias).reshape(*x.shape[:-1], -1)

    def columns(self, x: Float[AnyArray, "inputs *batch"]) -> Float[AnyArray, "outputs *batch"]:
        """The same map with features first, so that narrow layers fill vector registers along the batch."""
        return (self.weight.T @ x.reshape(len(x), -1) + self.bias[:, None]).reshape(-1, *x.shape[1:])

    def split(
        self, x: Float[AnyArray, "node half"]
    ) -> tuple[Float[AnyArray, "node outputs"], Float[AnyArray, "node outputs"]]:
        """The layer on [xᵢ ‖ xⱼ] is receiver[i] + sender[j], so no pair need be built."""
        half = x.shape[-1]
        return x @ self.weight[:half] + self.bias, x @ self.weight[half:]


class FeedForward(eqx.Module):
    """Eq. 4."""

    first: Dense
    last: Dense

    def __init__(self, inputs: int, hidden: int, outputs: int, rng: np.random.Generator, gain: float = 1.0) -> None:
        self.first, self.last = Dense(inputs, hidden, rng, gain), Dense(hidden, outputs, rng, gain)

    def __call__(self, x: Float[AnyArray, "*batch inputs"]) -> Float[AnyArray, "*batch outputs"]:
        return self.last(jax.nn.relu(self.first(x)))

    def columns(self, x: Float[AnyArray, "inputs *batch"]) -> Float[AnyArray, "outputs *batch"]:
        return self.last.columns(jax.nn.relu(self.first.columns(x)))
