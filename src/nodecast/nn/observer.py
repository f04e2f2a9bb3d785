"""A latent ODE on one learnt network, whose state is corrected wherever there is an observation.

    dzᵢ/dt = f(zᵢ, eᵢ, uᵢ) + W[(1 + h(zᵢ, eᵢ, uᵢ)) ⊙ Σⱼ Aᵢⱼ g(zⱼ, eⱼ, uⱼ)]

The first coordinates of z are the observed variables, e is a node's embedding and u its known covariates. As in a
Kalman filter, a history is read by solving through it and correcting at each observation. A blank is simply no
correction, uneven times are uneven steps, and a forecast is a stretch of blanks.

Arrays have their features first, and their nodes last.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from nodecast.nn.layers import Dense, parameter
from nodecast.stored import stored

State = Float[Array, "latent batch node"]
HIDDEN, CHANNELS, EMBEDDING, WIDTH, GAIN_WIDTH = 7, 6, 4, 32, 16
LOST = 1.5  # in standard deviations
BOUND = 4.0  # on the hidden state and the gates: with it, no product in the field can run away


class Rows(NamedTuple):
    """What happens at each row of a sequence. The first row is the start."""

    values: Float[np.ndarray, "row variable batch node"]
    seen: Float[np.ndarray, "row variable batch node"]
    gaps: Float[np.ndarray, "row batch 1"]  # the time since the row before
    drivers: Float[np.ndarray, "row driver batch node"]


class Forcing(NamedTuple):
    """A what-if. `held` variables stand at `values` from a row on; the others are pushed by `values` at that row."""

    held: Float[np.ndarray, "row variable batch node"]
    values: Float[np.ndarray, "row variable batch node"]
    kept: Float[np.ndarray, "node sender"]  # 0 for a link that is cut
    cutting: Float[np.ndarray, " row"]  # 1 for the steps in which cuts apply


@stored
class Observer(eqx.Module):
    links: Float[Array, "node sender"]
    senders: Int[Array, "node sender"] | None  # each node's candidate sources; None for all nodes
    embedding: Float[Array, "embedding node"]
    traits: Dense  # from the embedding to each layer's per-node bias
    first: Dense
    second: Dense
    out: Dense
    mix: Float[Array, "latent channel"]
    gain_in: Dense
    gain_out: Dense

    def __init__(
        self, nodes: int, observed: int, drivers: int, senders: np.ndarray | None, rng: np.random.Generator
    ) -> None:
        latent, outputs = observed + HIDDEN, observed + HIDDEN + 2 * CHANNELS
        self.senders = None if senders is None else jax.device_put(senders.astype(np.int32))
        self.links = parameter(0.01 * rng.standard_normal((nodes, nodes) if senders is None else senders.shape))
        self.embedding = parameter(0.1 * rng.standard_normal((EMBEDDING, nodes)))
        self.traits = Dense(EMBEDDING, 2 * WIDTH + GAIN_WIDTH + outputs, rng, 1.7)
        self.traits = jax.tree.map(
            lambda x: x * np.repeat([1, 0.1], [x.shape[-1] - outputs, outputs]).astype("f"), self.traits
        )
        self.first, self.second = Dense(latent + drivers, WIDTH, rng, 1.7), Dense(WIDTH, WIDTH, rng, 1.7)
        # The slope starts near zero, and the gates and messages at full size.
        sizes = np.repeat([0.1, 0.8], [latent, 2 * CHANNELS]).astype(np.float32)
        self.out = jax.tree.map(lambda x: x * sizes, Dense(WIDTH + latent + drivers, outputs, rng, 1.7))
        self.mix = parameter(0.3 * rng.standard_normal((latent, CHANNELS)) / np.sqrt(CHANNELS))
        self.gain_in = Dense(latent + 2 * observed, GAIN_WIDTH, rng, 1.0)
        gains = np.concatenate([0.8 * np.eye(observed), 0.3 * rng.standard_normal((HIDDEN, observed))])
        gain_out = Dense(GAIN_WIDTH, latent * (observed + 1), rng, 0.2)
        self.gain_out = eqx.tree_at(
            lambda layer: layer.bias, gain_out, parameter(np.c_[gains, np.zeros(latent)].T.ravel())
        )

    def coupling(self) -> Float[Array, "node sender"]:
        """A. A node's effect on itself belongs to f."""
        return 0.5 * (self.links if self.senders is not None else self.links * (1 - jnp.eye(len(self.links))))

    def sources(self) -> Int[np.ndarray, "node sender"]:
        """Which node each entry of A listens to."""
        return np.indices(self.links.shape)[1] if self.senders is None else np.asarray(self.senders)

    def __call__(
        self, rows: Rows, limit: Array, forcing: Forcing | None = None
    ) -> Float[Array, "row latent batch node"]:
        """The state at each row after the first, before that row's correction. `limit` bounds the observed part."""
        observed, biases, coupling = len(limit), self._biases(), self.coupling()
        hidden_rows = ((0, HIDDEN), (0, 0), (0, 0))
        bound = jnp.pad(limit, hidden_rows, constant_values=2 * BOUND)

        def step(z: State, row: Any) -> tuple[State, State]:
            values, seen, gap, drivers, *forced = row
            z, links, free = self._correct(z, values, seen, biases), coupling, gap
            if forcing is not None:
                held, target, cutting = forced
                z = z.at[:observed].set(jnp.where(held > 0, 0, z[:observed]) + target)
                links = coupling * jnp.where(cutting > 0, forcing.kept, 1)
                free = gap * (1 - jnp.pad(held, hidden_rows))

            def slope(z: State) -> State:
                own, gate, message = self._terms(z, drivers, biases)
                return free * (own + jnp.tensordot(self.mix, gate * self._incoming(message, links), 1))

            z = jnp.clip(z + slope(z + slope(z) / 2), -bound, bound)  # the midpoint rule
            return z, z

        drivers = jnp.concatenate([rows.drivers[:-1], rows.drivers[1:]], 1)
        forced = () if forcing is None else (forcing.held[:-1], forcing.values[:-1], forcing.cutting[:-1])
        start = jnp.pad(rows.values[0], hidden_rows)
        return jax.lax.scan(step, start, (rows.values[:-1], rows.seen[:-1], rows.gaps[1:], drivers, *forced))[1]

    def pulls(self, rows: Rows, limit: Array, steps: int) -> Float[Array, "2 channel batch node"]:
        """Over the `steps` after the last but one row: how much each node's first variable moves for a unit more of
        incoming message, and the mean message that each node sends."""
        biases, drivers = self._biases(), jnp.concatenate([rows.drivers[-2], rows.drivers[-1]])
        before = (
            self(rows, limit)[-2] if len(rows.values) > 2 else jnp.pad(rows.values[0], ((0, HIDDEN), (0, 0), (0, 0)))
        )
        start = self._correct(before, rows.values[-2], rows.seen[-2], biases)

        def outcome(extra: Array) -> tuple[Array, Array]:
            def step(z: State, _: None) -> tuple[State, Array]:
                own, gate, message = self._terms(z, drivers, biases)
                incoming = jax.lax.stop_gradient(self._incoming(message, self.coupling())) + extra
                return z + (own + jnp.tensordot(self.mix, gate * incoming, 1)) / 4, message

            end, messages = jax.lax.scan(step, start, length=4 * steps)
            return end[0].sum(), messages.mean(0)

        return jnp.stack(jax.grad(outcome, has_aux=True)(jnp.zeros((CHANNELS, *start.shape[1:]))))

    def _biases(self) -> list[Array]:
        return jnp.split(self.traits.columns(self.embedding)[:, None], [WIDTH, 2 * WIDTH, 2 * WIDTH + GAIN_WIDTH])

    def _correct(self, z: State, values: Any, seen: Any, biases: list[Array]) -> State:
        gap = (values - z[: len(values)]) * seen
        # Past a large surprise the state is lost: it is dragged along and its hidden part fades, so that it recovers.
        surprise = jnp.clip(gap, -LOST, LOST)
        fading = 1 / (1 + jnp.abs(gap - surprise).max(0))
        z = jnp.concatenate([z[: len(values)] + gap - surprise, z[len(values) :] * jax.lax.stop_gradient(fading)])
        hidden = jnp.tanh(self.gain_in.columns(jnp.concatenate([z, surprise, seen])) + biases[2])
        gains = self.gain_out.columns(hidden).reshape(len(values) + 1, *z.shape)
        return z + sum(gains[k] * surprise[k] for k in range(len(values))) + 0.1 * gains[-1] * seen.max(0)

    def _terms(self, z: State, drivers: Array, biases: list[Array]) -> tuple[State, Array, Array]:
        """f, 1 + h and g."""
        inputs = jnp.concatenate([z, drivers])
        hidden = jax.nn.silu(self.first.columns(inputs) + biases[0])
        hidden = jax.nn.silu(self.second.columns(hidden) + biases[1])
        outputs = self.out.columns(jnp.concatenate([hidden, inputs])) + biases[3]
        own, gate, message = jnp.split(outputs, [len(z), len(z) + CHANNELS])
        return own, 1 + BOUND * jnp.tanh(gate / BOUND), message

    def _incoming(self, message: Array, links: Array) -> Array:
        if self.senders is None:
            return message @ links.T
        rows = message.reshape(-1, len(links)).T  # whole rows are gathered far faster than single numbers
        return (rows[self.senders] * links[..., None]).sum(1).T.reshape(message.shape)
