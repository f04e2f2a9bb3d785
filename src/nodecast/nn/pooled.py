"""A network that is applied to every node, and that sees the mean of the others' hidden states."""

from __future__ import annotations

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float, Int

from nodecast.nn.layers import AnyArray, Dense, parameter

EMBEDDING = 8


class PooledNet(eqx.Module):
    embedding: Float[AnyArray, "node embedding"]  # one row, if the nodes have no identity
    first: Dense
    pooled: Dense | None
    layers: tuple[Dense, ...]
    last: Dense
    skip: Dense

    def __init__(
        self, inputs: int, width: int, depth: int, outputs: int, nodes: int, pooled: bool, rng: np.random.Generator
    ) -> None:
        self.embedding = parameter(0.1 * rng.standard_normal((nodes, EMBEDDING)))
        self.first, self.pooled = Dense(inputs + EMBEDDING, width, rng), Dense(width, width, rng) if pooled else None
        self.layers = tuple(Dense(width, width, rng) for _ in range(depth))
        self.last, self.skip = Dense(width, outputs, rng, 0.1), Dense(inputs, outputs, rng, 0)

    def __call__(
        self, x: Float[AnyArray, "origin node feature"], nodes: Int[AnyArray, "origin node"]
    ) -> Float[AnyArray, "origin node output"]:
        """Runs in NumPy too, so that a forecast compiles nothing."""
        xp = x.__array_namespace__()

        def silu(h: Array) -> Array:
            return h * (0.5 + 0.5 * xp.tanh(0.5 * h))

        own = self.embedding[nodes] if len(self.embedding) > 1 else xp.zeros((*nodes.shape, EMBEDDING), x.dtype)
        hidden = silu(self.first(xp.concatenate([x, own], -1)))
        context = self.pooled(hidden.mean(1, keepdims=True)) if self.pooled else 0
        for layer in self.layers:
            hidden, context = hidden + silu(layer(hidden) + context), 0
        return self.last(hidden) + self.skip(x)
