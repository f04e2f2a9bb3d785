"""An intervention as the network ODE meets it: in scaled units, and row by row."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from nodecast.nn.layers import AnyArray
from nodecast.nn.network.coupling import Coupling
from nodecast.nn.network.field import Channels, State, with_hidden


class Forcing(NamedTuple):
    """At each row, `held` variables stand at `values`, and the others are pushed by `values`.

    The methods are for one row of it, as a scan gives them.
    """

    held: Bool[AnyArray, "*row variable batch node"]
    values: Float[AnyArray, "*row variable batch node"]
    cutting: Bool[AnyArray, " *row"]  # whether cuts apply in the step after the row

    def impose(self, z: State) -> State:
        observed = len(self.held)
        return jnp.asarray(z).at[:observed].set(jnp.where(self.held, 0, z[:observed]) + self.values)

    def free(self) -> State:
        """1 for the coordinates that may move, and 0 for those that are held."""
        return with_hidden(1 - self.held.astype(self.values.dtype), 1.0)


class Cuts(NamedTuple):
    links: Bool[AnyArray, "node sender"]
    silence: Float[AnyArray, "channel 1 node"]  # the message that a cut link goes on carrying

    def carry(self, coupling: Coupling, messages: Channels, cutting: Bool[Array, ""]) -> Channels:
        weights = coupling.weights()
        removed = jnp.where(self.links & cutting, weights, 0)
        return coupling.carry(messages, weights - removed) + coupling.carry(jnp.asarray(self.silence), removed)
