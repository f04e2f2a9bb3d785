"""The network ODE's vector field, without the network itself.

    dzᵢ/dt = f(zᵢ, eᵢ, uᵢ) + W[(1 + h(zᵢ, eᵢ, uᵢ)) ⊙ Σⱼ Aᵢⱼ g(zⱼ, eⱼ)]

The first coordinates of z are the observed variables, e is a node's embedding and u its known covariates.
"""

from __future__ import annotations

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import silu
from jaxtyping import Array, Float

from nodecast.nn.layers import AnyArray, Dense, parameter

State = Float[AnyArray, "latent batch node"]
Channels = Float[Array, "channel batch node"]
Drivers = Float[AnyArray, "step_driver batch node"]  # the known covariates at a step's start, then at its end

HIDDEN, CHANNELS = 7, 6
WIDTH, MESSAGE_WIDTH = 32, 12
GATE_BOUND = 4.0  # so that no product in the field can run away
LAYER_GAIN = 1.7  # about √3, with which a square layer keeps its inputs' variance
SLOPE_SIZE, GATE_SIZE, MESSAGE_SIZE, MIX_SIZE = 0.1, 0.8, 0.7, 0.3  # of the first weights: the slope starts near zero


class FieldBiases(NamedTuple):
    """What each node's embedding adds to each layer."""

    first: Array
    second: Array
    message: Array
    out: Array


class NetworkField(eqx.Module):
    first: Dense
    second: Dense
    out: Dense  # f, and then the gates h
    message_in: Dense
    message_out: Dense
    mix: Float[AnyArray, "latent channel"]  # W

    def __init__(self, observed: int, drivers: int, rng: np.random.Generator) -> None:
        latent = observed + HIDDEN
        self.first = Dense(latent + drivers, WIDTH, rng, LAYER_GAIN)
        self.second = Dense(WIDTH, WIDTH, rng, LAYER_GAIN)
        self.out = grouped_layer(WIDTH + latent + drivers, [latent, CHANNELS], [SLOPE_SIZE, GATE_SIZE], rng)
        self.message_in = Dense(latent, MESSAGE_WIDTH, rng, LAYER_GAIN)
        self.message_out = grouped_layer(MESSAGE_WIDTH + latent, [CHANNELS], [MESSAGE_SIZE], rng)
        self.mix = parameter(MIX_SIZE * rng.standard_normal((latent, CHANNELS)) / np.sqrt(CHANNELS))

    def messages(self, z: State, biases: FieldBiases) -> Channels:
        """g."""
        return self.message_out.columns(jnp.concatenate([silu(self.message_in.columns(z) + biases.message), z]))

    def slope(self, z: State, drivers: Drivers, incoming: Channels, biases: FieldBiases) -> State:
        """`incoming` is Σⱼ Aᵢⱼ g(zⱼ, eⱼ)."""
        inputs = jnp.concatenate([z, drivers])
        hidden = silu(self.second.columns(silu(self.first.columns(inputs) + biases.first)) + biases.second)
        own, gate = jnp.split(self.out.columns(jnp.concatenate([hidden, inputs])) + biases.out, [len(z)])
        return own + jnp.tensordot(self.mix, (1 + GATE_BOUND * jnp.tanh(gate / GATE_BOUND)) * incoming, 1)

    def hidden_reading(self) -> Float[Array, ""]:
        """How much the messages read the hidden state. The less they do, the more holding a node holds its effects."""
        weights = jnp.concatenate([self.message_in.weight[-HIDDEN:], self.message_out.weight[-HIDDEN:]], 1)
        return jnp.sqrt(jnp.square(weights).sum(1) + 1e-8).sum()  # a root has no gradient at zero


def with_hidden(
    observed: Float[AnyArray, "variable batch node"], value: float = 0.0
) -> Float[Array, "variable_and_hidden batch node"]:
    """An array over the observed coordinates of a state, with `value` for the hidden ones."""
    return jnp.pad(observed, ((0, HIDDEN), (0, 0), (0, 0)), constant_values=value)


def grouped_layer(inputs: int, widths: list[int], sizes: list[float], rng: np.random.Generator) -> Dense:
    """A layer whose groups of outputs start at different sizes."""
    layer = Dense(inputs, sum(widths), rng, LAYER_GAIN)
    return jax.tree.map(lambda leaf: parameter(np.asarray(leaf) * np.repeat(sizes, widths)), layer)
