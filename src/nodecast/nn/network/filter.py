"""The correction of a state by an observation: as a Kalman filter's, but with a learnt gain."""

from __future__ import annotations

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from nodecast.nn.layers import AnyArray, Dense, parameter
from nodecast.nn.network.field import HIDDEN, State

Cells = Float[AnyArray, "variable batch node"]

GAIN_WIDTH = 16
LOST = 1.5  # a surprise, in standard deviations, past which the state is taken to be lost
NUDGE = 0.1  # the size of the part of a correction that needs no surprise
# Training starts from a gain that trusts an observation, stirs the hidden state, and barely depends on the state.
OBSERVED_GAIN, HIDDEN_GAIN, GAIN_VARIATION = 0.8, 0.3, 0.2


class LearntFilter(eqx.Module):
    gain_in: Dense
    gain_out: Dense  # a gain for each observed variable, and then the nudge

    def __init__(self, observed: int, rng: np.random.Generator) -> None:
        latent = observed + HIDDEN
        self.gain_in = Dense(latent + 2 * observed, GAIN_WIDTH, rng)
        hidden_gains = HIDDEN_GAIN * rng.standard_normal((HIDDEN, observed))
        gains = np.concatenate([OBSERVED_GAIN * np.eye(observed), hidden_gains])
        bias = parameter(np.append(gains.T, np.zeros(latent)))
        self.gain_out = eqx.tree_at(lambda layer: layer.bias, Dense(GAIN_WIDTH, len(bias), rng, GAIN_VARIATION), bias)

    def correct(self, z: State, values: Cells, seen: Cells, node_bias: Float[Array, "width 1 node"]) -> State:
        """A node with nothing seen keeps its state."""
        observed = len(values)
        miss = (values - z[:observed]) * seen
        # A state that is lost is dragged along and its hidden part fades, so that it recovers.
        surprise = jnp.clip(miss, -LOST, LOST)
        fading = jax.lax.stop_gradient(1 / (1 + jnp.abs(miss - surprise).max(0)))
        z = jnp.concatenate([z[:observed] + miss - surprise, z[observed:] * fading])
        hidden = jnp.tanh(self.gain_in.columns(jnp.concatenate([z, surprise, seen])) + node_bias)
        gains = self.gain_out.columns(hidden).reshape(observed + 1, *z.shape)
        return z + sum(gains[k] * surprise[k] for k in range(observed)) + NUDGE * gains[-1] * seen.max(0)
