"""A latent ODE on one learnt network, whose state is corrected wherever there is an observation.

    dzᵢ/dt = f(zᵢ, eᵢ, uᵢ) + W[(1 + h(zᵢ, eᵢ, uᵢ)) ⊙ Σⱼ Aᵢⱼ g(zⱼ, eⱼ)]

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
from jax.nn import silu
from jaxtyping import Array, Float, Int

from nodecast.nn.layers import Dense, parameter

State = Float[Array, "latent batch node"]
Channels = Float[Array, "channel batch node"]
HIDDEN, CHANNELS, EMBEDDING = 7, 6, 4
WIDTH, MESSAGE_WIDTH, GAIN_WIDTH = 32, 12, 16
BOUND = 4.0  # on the gates, and twice this on the hidden state, so that no product in the field can run away
LOST = 1.5  # a surprise, in standard deviations, past which the state is taken to be lost
HIDDEN_ROWS = ((0, HIDDEN), (0, 0), (0, 0))


class Rows(NamedTuple):
    """What happens at each row of a sequence. The first row is the start."""

    values: Float[np.ndarray, "row variable batch node"]
    seen: Float[np.ndarray, "row variable batch node"]
    gaps: Float[np.ndarray, "row batch 1"]  # the time since the row before
    drivers: Float[np.ndarray, "row driver batch node"]


class Forcing(NamedTuple):
    """A what-if. At each row, `held` variables stand at `values`, and the others are pushed by `values`."""

    held: Float[np.ndarray, "row variable batch node"]
    values: Float[np.ndarray, "row variable batch node"]
    cutting: Float[np.ndarray, " row"]  # 1 for the steps in which cuts apply
    cut: Float[np.ndarray, "node sender"]  # 1 for a link that is cut
    silence: Float[np.ndarray, "channel 1 node"]  # the message that a cut link goes on carrying


class Biases(NamedTuple):
    """What each node's embedding adds to each layer."""

    first: Array
    second: Array
    message: Array
    gain: Array
    out: Array


class Observer(eqx.Module):
    links: Float[Array, "node sender"]
    senders: Int[Array, "node sender"] | None  # each node's candidate sources; None for all nodes
    embedding: Float[Array, "embedding node"]
    traits: Dense
    first: Dense
    second: Dense
    out: Dense
    message_in: Dense
    message_out: Dense
    mix: Float[Array, "latent channel"]
    gain_in: Dense
    gain_out: Dense

    def __init__(
        self, nodes: int, observed: int, drivers: int, senders: np.ndarray | None, rng: np.random.Generator
    ) -> None:
        def dense(inputs: int, sizes: list[float], widths: list[int]) -> Dense:
            """A layer whose groups of outputs start at different sizes."""
            return jax.tree.map(
                lambda x: parameter(np.asarray(x) * np.repeat(sizes, widths)), Dense(inputs, sum(widths), rng, 1.7)
            )

        latent = observed + HIDDEN
        self.senders = None if senders is None else jax.device_put(senders.astype(np.int32))
        self.links = parameter(0.01 * rng.standard_normal((nodes, nodes) if senders is None else senders.shape))
        self.embedding = parameter(0.1 * rng.standard_normal((EMBEDDING, nodes)))
        self.traits = dense(EMBEDDING, [1, 0.1], [2 * WIDTH + MESSAGE_WIDTH + GAIN_WIDTH, latent + CHANNELS])
        self.first, self.second = dense(latent + drivers, [1], [WIDTH]), dense(WIDTH, [1], [WIDTH])
        self.out = dense(WIDTH + latent + drivers, [0.1, 0.8], [latent, CHANNELS])  # the slope starts near zero
        self.message_in = dense(latent, [1], [MESSAGE_WIDTH])
        self.message_out = dense(MESSAGE_WIDTH + latent, [0.7], [CHANNELS])
        self.mix = parameter(0.3 * rng.standard_normal((latent, CHANNELS)) / np.sqrt(CHANNELS))
        self.gain_in = Dense(latent + 2 * observed, GAIN_WIDTH, rng)
        gains = np.concatenate([0.8 * np.eye(observed), 0.3 * rng.standard_normal((HIDDEN, observed))])
        bias = parameter(np.append(gains.T, np.zeros(latent)))
        self.gain_out = eqx.tree_at(lambda layer: layer.bias, Dense(GAIN_WIDTH, len(bias), rng, 0.2), bias)

    def coupling(self) -> Float[Array, "node sender"]:
        """A. A node's effect on itself belongs to f."""
        return 0.5 * (self.links if self.senders is not None else self.links * (1 - np.eye(len(self.links), dtype="f")))

    def sources(self) -> Int[np.ndarray, "node sender"]:
        """Which node each entry of A listens to."""
        return np.indices(self.links.shape)[1] if self.senders is None else np.asarray(self.senders)

    def hidden_messages(self) -> Float[Array, ""]:
        """How much the messages read the hidden state. The less they do, the more holding a node holds its effects."""
        weights = jnp.concatenate([self.message_in.weight[-HIDDEN:], self.message_out.weight[-HIDDEN:]], 1)
        return jnp.sqrt(jnp.square(weights).sum(1) + 1e-8).sum()

    def __call__(
        self, rows: Rows, limit: Array, forcing: Forcing | None = None
    ) -> Float[Array, "row latent batch node"]:
        """The state at each row after the first, before that row's correction. `limit` bounds the observed part."""
        observed, biases, coupling = len(limit), self._biases(), self.coupling()
        bound = jnp.pad(limit, HIDDEN_ROWS, constant_values=2 * BOUND)

        def step(z: State, row: Any) -> tuple[State, State]:
            values, seen, gap, drivers, *forced = row
            z, links, steady = self._correct(z, values, seen, biases), coupling, jnp.zeros(())
            if forcing is not None:
                held, target, cutting = forced
                z = z.at[:observed].set(jnp.where(held > 0, 0, z[:observed]) + target)
                gap = gap * (1 - jnp.pad(held, HIDDEN_ROWS))
                removed = coupling * cutting * forcing.cut
                links, steady = coupling - removed, self._incoming(jnp.asarray(forcing.silence), removed)

            def change(z: State) -> State:
                return gap * self._slope(z, drivers, self._incoming(self._message(z, biases), links) + steady, biases)

            z = jnp.clip(z + change(z + change(z) / 2), -bound, bound)  # the midpoint rule
            return z, z

        drivers = jnp.concatenate([rows.drivers[:-1], rows.drivers[1:]], 1)
        forced = () if forcing is None else (forcing.held[:-1], forcing.values[:-1], forcing.cutting[:-1])
        start = jnp.pad(rows.values[0], HIDDEN_ROWS)
        return jax.lax.scan(step, start, (rows.values[:-1], rows.seen[:-1], rows.gaps[1:], drivers, *forced))[1]

    def pulls(self, rows: Rows, limit: Array, steps: int) -> Float[Array, "2 channel batch node"]:
        """Over the `steps` after the last row but one: how far each node's first variable moves for one more unit of
        incoming message, and the mean message that each node sends."""
        biases, drivers = self._biases(), jnp.concatenate([rows.drivers[-2], rows.drivers[-1]])
        start = self.filtered(rows, limit)

        def outcome(extra: Channels) -> tuple[Array, Channels]:
            def quarter_step(z: State, _: None) -> tuple[State, Channels]:
                message = jax.lax.stop_gradient(self._message(z, biases))
                incoming = self._incoming(message, self.coupling()) + extra
                return z + self._slope(z, drivers, incoming, biases) / 4, message

            end, messages = jax.lax.scan(quarter_step, start, length=4 * steps)
            return end[0].sum(), messages.mean(0)

        return jnp.stack(jax.grad(outcome, has_aux=True)(jnp.zeros((CHANNELS, *start.shape[1:]))))

    def filtered(self, rows: Rows, limit: Array) -> State:
        """The state at the last row but one, after its correction."""
        before = self(rows, limit)[-2] if len(rows.values) > 2 else jnp.pad(rows.values[0], HIDDEN_ROWS)
        return self._correct(before, rows.values[-2], rows.seen[-2], self._biases())

    def slope(self, z: State, drivers: Array) -> State:
        biases = self._biases()
        return self._slope(z, drivers, self._incoming(self._message(z, biases), self.coupling()), biases)

    def message_at(self, values: Float[Array, "variable batch node"]) -> Channels:
        return self._message(jnp.pad(values, HIDDEN_ROWS), self._biases())

    def _biases(self) -> Biases:
        ends = np.cumsum([WIDTH, WIDTH, MESSAGE_WIDTH, GAIN_WIDTH]).tolist()
        return Biases(*jnp.split(self.traits.columns(self.embedding)[:, None], ends))

    def _correct(self, z: State, values: Any, seen: Any, biases: Biases) -> State:
        gap = (values - z[: len(values)]) * seen
        # A state that is lost is dragged along and its hidden part fades, so that it recovers.
        surprise = jnp.clip(gap, -LOST, LOST)
        fading = jax.lax.stop_gradient(1 / (1 + jnp.abs(gap - surprise).max(0)))
        z = jnp.concatenate([z[: len(values)] + gap - surprise, z[len(values) :] * fading])
        hidden = jnp.tanh(self.gain_in.columns(jnp.concatenate([z, surprise, seen])) + biases.gain)
        gains = self.gain_out.columns(hidden).reshape(len(values) + 1, *z.shape)
        return z + sum(gains[k] * surprise[k] for k in range(len(values))) + 0.1 * gains[-1] * seen.max(0)

    def _message(self, z: State, biases: Biases) -> Channels:
        return self.message_out.columns(jnp.concatenate([silu(self.message_in.columns(z) + biases.message), z]))

    def _incoming(self, message: Channels, links: Array) -> Channels:
        if self.senders is None:
            return message @ links.T
        rows = message.reshape(-1, len(links)).T  # whole rows are gathered far faster than single numbers
        return (rows[self.senders] * links[..., None]).sum(1).T.reshape(message.shape)

    def _slope(self, z: State, drivers: Array, incoming: Channels, biases: Biases) -> State:
        inputs = jnp.concatenate([z, drivers])
        hidden = silu(self.second.columns(silu(self.first.columns(inputs) + biases.first)) + biases.second)
        own, gate = jnp.split(self.out.columns(jnp.concatenate([hidden, inputs])) + biases.out, [len(z)])
        return own + jnp.tensordot(self.mix, (1 + BOUND * jnp.tanh(gate / BOUND)) * incoming, 1)
