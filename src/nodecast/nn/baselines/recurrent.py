"""The LSTM and GRU baselines: each node by itself, with a two-layer network before and after the cell."""

from __future__ import annotations

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import relu, sigmoid
from jaxtyping import Array, Float

from nodecast.nn.layers import AnyArray, Dense, FeedForward

Hidden = Float[AnyArray, "width node"]


class Recurrent(eqx.Module):
    before: FeedForward
    from_input: Dense
    from_hidden: Dense
    after: FeedForward
    cell: str = eqx.field(static=True)

    def __init__(self, cell: str, variables: int, targets: int, width: int, rng: np.random.Generator) -> None:
        gates = {"lstm": 4, "gru": 3}[cell]
        self.cell, self.before = cell, FeedForward(variables, width, width, rng)
        self.after = FeedForward(width, width, targets, rng)
        self.from_input, self.from_hidden = Dense(width, gates * width, rng), Dense(width, gates * width, rng)

    def __call__(
        self, history: Float[AnyArray, "time variable node"], steps: int
    ) -> Float[AnyArray, "later target node"]:
        """Each step's successor: from the observations while they last, and then from its own forecasts."""
        targets = len(self.after.last.bias)

        def step(carry: tuple[Hidden, Hidden, Array], time: Array) -> tuple[tuple[Hidden, Hidden, Array], Array]:
            hidden, memory, forecast = carry
            row = history[jnp.minimum(time, len(history) - 1)]
            now = jnp.where(time < len(history), row[:targets], forecast)
            hidden, memory = self.update(
                relu(self.before.columns(jnp.concatenate([now, row[targets:]]))), hidden, memory
            )
            forecast = now + self.after.columns(hidden)
            return (hidden, memory, forecast), forecast

        zero = jnp.zeros((len(self.from_hidden.weight), history.shape[2]), history.dtype)
        return jax.lax.scan(
            jax.checkpoint(step), (zero, zero, history[0, :targets]), jnp.arange(len(history) + steps - 1)
        )[1]

    def update(self, x: Hidden, hidden: Hidden, memory: Hidden) -> tuple[Hidden, Hidden]:
        new, old = self.from_input.columns(x), self.from_hidden.columns(hidden)
        if self.cell == "lstm":
            admit, forget, candidate, emit = jnp.split(new + old, 4)
            memory = sigmoid(forget) * memory + sigmoid(admit) * jnp.tanh(candidate)
            return sigmoid(emit) * jnp.tanh(memory), memory
        reset, keep = jnp.split(sigmoid((new + old)[: -len(hidden)]), 2)
        candidate = jnp.tanh(new[-len(hidden) :] + reset * old[-len(hidden) :])
        return (1 - keep) * candidate + keep * hidden, memory
