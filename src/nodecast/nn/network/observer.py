"""A latent ODE on one learnt network, whose state is corrected wherever there is an observation.

As in a Kalman filter, a history is read by solving through it and correcting at each observation. A blank is simply no
correction, uneven times are uneven steps, and a forecast is a stretch of blanks.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from nodecast.nn.layers import AnyArray, Dense, parameter
from nodecast.nn.network.coupling import Coupling
from nodecast.nn.network.field import (
    CHANNELS,
    HIDDEN,
    MESSAGE_WIDTH,
    WIDTH,
    Channels,
    Drivers,
    FieldBiases,
    NetworkField,
    State,
    grouped_layer,
    with_hidden,
)
from nodecast.nn.network.filter import GAIN_WIDTH, LearntFilter
from nodecast.nn.network.forcing import Cuts, Forcing
from nodecast.nn.solve import euler, midpoint

Limit = Float[AnyArray, "variable 1 node"]  # on the size of the observed coordinates

EMBEDDING = 4
EMBEDDING_SIZE, OUT_BIAS_SIZE = 0.1, 0.1  # at the start of training, when nodes are nearly alike
HIDDEN_LIMIT = 8.0
PULL_SUBSTEPS = 4
MOST_REMEMBERED = 400  # nodes. With more, a gradient works each step out again faster than memory could hold them all
_INNER_WIDTHS = (WIDTH, WIDTH, MESSAGE_WIDTH, GAIN_WIDTH)


class Observations(NamedTuple):
    """A batch of sequences, in scaled units. The first row's values are the start, whether they are seen or not."""

    values: Float[np.ndarray, "row variable batch node"]
    seen: Float[np.ndarray, "row variable batch node"]  # 1 or 0
    gaps: Float[np.ndarray, "row batch 1"]  # the time since the row before
    drivers: Float[np.ndarray, "row driver batch node"]


class Observer(eqx.Module):
    coupling: Coupling
    embedding: Float[AnyArray, "embedding node"]
    traits: Dense  # from a node's embedding to its biases in the field and the filter
    field: NetworkField
    filter: LearntFilter

    def __init__(
        self,
        nodes: int,
        observed: int,
        known: int,
        senders: Int[np.ndarray, "node sender"] | None,
        rng: np.random.Generator,
    ) -> None:
        self.coupling = Coupling(nodes, senders, rng)
        self.embedding = parameter(EMBEDDING_SIZE * rng.standard_normal((EMBEDDING, nodes)))
        widths = [sum(_INNER_WIDTHS), observed + HIDDEN + CHANNELS]
        self.traits = grouped_layer(EMBEDDING, widths, [1.0, OUT_BIAS_SIZE], rng)
        self.field = NetworkField(observed, 2 * known, rng)
        self.filter = LearntFilter(observed, rng)

    def __call__(
        self, observations: Observations, limit: Limit, forcing: Forcing | None = None, cuts: Cuts | None = None
    ) -> Float[Array, "step latent batch node"]:
        """The state at each row after the first, before that row's correction.

        `forcing` has every row but the last, and says when any `cuts` apply.
        """
        (biases, gain_bias), weights = self._biases(), self.coupling.weights()
        bound = with_hidden(limit, HIDDEN_LIMIT)

        def step(z: State, row: tuple[Any, ...]) -> tuple[State, State]:
            values, seen, gap, drivers, forced = row
            z = self.filter.correct(z, values, seen, gain_bias)
            if forced is not None:
                z, gap = forced.impose(z), gap * forced.free()

            def slope(z: State) -> State:
                messages = self.field.messages(z, biases)
                if cuts is None:
                    return self.field.slope(z, drivers, self.coupling.carry(messages, weights), biases)
                return self.field.slope(z, drivers, cuts.carry(self.coupling, messages, forced.cutting), biases)

            z = jnp.clip(midpoint(slope, z, gap), -bound, bound)
            return z, z

        values, seen, gaps, _ = observations
        rows = (values[:-1], seen[:-1], gaps[1:], step_drivers(observations), forcing)
        advance = jax.checkpoint(step, prevent_cse=False) if len(weights) > MOST_REMEMBERED else step
        return jax.lax.scan(advance, with_hidden(values[0]), rows)[1]

    def filtered(self, observations: Observations, limit: Limit) -> State:
        """The state at the last row but one, after its correction."""
        values, seen = observations.values, observations.seen
        before = self(observations, limit)[-2] if len(values) > 2 else with_hidden(values[0])
        return self.filter.correct(before, values[-2], seen[-2], self._biases()[1])

    def slope(self, z: State, drivers: Drivers) -> State:
        biases = self._biases()[0]
        incoming = self.coupling.carry(self.field.messages(z, biases), self.coupling.weights())
        return self.field.slope(z, drivers, incoming, biases)

    def messages_at(self, values: Float[AnyArray, "variable batch node"]) -> Channels:
        return self.field.messages(with_hidden(values), self._biases()[0])

    def pulls(self, observations: Observations, limit: Limit, steps: int) -> tuple[Channels, Channels]:
        """Over the `steps` after the last row but one: how far each node's first variable moves for one more unit of
        incoming message, and the mean message that each node sends."""
        biases, weights = self._biases()[0], self.coupling.weights()
        start, drivers = self.filtered(observations, limit), step_drivers(observations)[-1]

        def outcome(extra: Channels) -> tuple[Array, Channels]:
            def substep(z: State, _: None) -> tuple[State, Channels]:
                # With the messages fixed, a node moves by its own extra alone, so one gradient serves all nodes.
                messages = jax.lax.stop_gradient(self.field.messages(z, biases))
                incoming = self.coupling.carry(messages, weights) + extra
                return euler(lambda z: self.field.slope(z, drivers, incoming, biases), z, 1 / PULL_SUBSTEPS), messages

            end, messages = jax.lax.scan(substep, start, length=PULL_SUBSTEPS * steps)
            return end[0].sum(), messages.mean(0)

        return jax.grad(outcome, has_aux=True)(jnp.zeros((CHANNELS, *start.shape[1:]), start.dtype))

    def _biases(self) -> tuple[FieldBiases, Array]:
        """Each node's biases in the field, and in the filter."""
        ends = np.cumsum(_INNER_WIDTHS).tolist()
        first, second, message, gain, out = jnp.split(self.traits.columns(self.embedding)[:, None], ends)
        return FieldBiases(first, second, message, out), gain


def step_drivers(observations: Observations) -> Float[Array, "step step_driver batch node"]:
    """For each step between two rows, the known covariates at both of its ends."""
    return jnp.concatenate([observations.drivers[:-1], observations.drivers[1:]], 1)
