"""The paper's vector fields. `bind` does once per run what does not change along the solve."""

from __future__ import annotations

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from nodecast.nn.latent.pairs import (
    Edges,
    Receivers,
    Senders,
    attend,
    attention_weights,
    by_chunks,
    pair_scores,
    pair_sum,
)
from nodecast.nn.layers import AnyArray, Dense, FeedForward, parameter, uniform

Latent = Float[AnyArray, "node latent"]
Slope = Callable[[Latent], Latent]

# Eq. 25 is linear in a node's own state, so it learns sums of exponentials. It starts from decaying ones, at rates from
# 0 to the fastest a horizon, and with weak attention. From a random start it learns growing ones, which fail later on.
FASTEST_DECAY, MIXING_GAIN, VALUE_GAIN = 3.0, 0.3, 0.1


def _messages(g: FeedForward, edges: Edges, receiver: Receivers, sender: Senders) -> Float[Array, "receiver latent"]:
    """Σⱼ Aᵢⱼ g(zᵢ, zⱼ). The last layer of g is affine, so it can follow the sum."""
    return pair_sum(edges, receiver, sender) @ g.last.weight + edges.sum(1, keepdims=True) * g.last.bias


class OwnField(eqx.Module):
    """NODE: every node by itself."""

    f: FeedForward

    def __init__(self, latent: int, rng: np.random.Generator) -> None:
        self.f = FeedForward(latent, latent, latent, rng)

    def bind(self, start: Latent, chunk: int) -> Slope:
        return self.f


class StaticField(eqx.Module):
    """TAGODE: Eq. 6, on the edges of Eq. 3. They are divided by N, so that a model moves between sizes."""

    f: FeedForward
    g: FeedForward
    edge: FeedForward

    def __init__(self, latent: int, rng: np.random.Generator) -> None:
        self.f = FeedForward(latent, max(latent // 2, 1), latent, rng)
        self.g = FeedForward(2 * latent, latent, latent, rng)
        self.edge = FeedForward(2 * latent, latent, 1, rng)

    def edges(self, start: Latent, now: Latent) -> Edges:
        return self._edges(*self.edge.first.split(start))

    def bind(self, start: Latent, chunk: int) -> Slope:
        edge_receiver, edge_sender = self.edge.first.split(start)
        # A large network's edges are not kept, but made anew for each chunk.
        kept = self._edges(edge_receiver, edge_sender) if len(start) <= chunk else None

        def slope(z: Latent) -> Latent:
            receiver, sender = self.g.first.split(z)

            def incoming(receiver: Receivers, edge_receiver: Receivers) -> Receivers:
                edges = self._edges(edge_receiver, edge_sender) if kept is None else kept
                return _messages(self.g, edges, receiver, sender)

            return self.f(z) + by_chunks(incoming, chunk, receiver, edge_receiver)

        return slope

    def _edges(self, receiver: Receivers, sender: Senders) -> Edges:
        probe = jnp.broadcast_to(self.edge.last.weight.T, receiver.shape)
        return (pair_scores(probe, receiver, sender) + self.edge.last.bias) / len(sender)


class Heads(eqx.Module):
    """Eq. 8 and 9. Wₖ is folded into the query, so that every head attends to z itself, in one product."""

    query: Float[AnyArray, "head latent latent"]
    key: Float[AnyArray, "head latent latent"]
    value: Float[AnyArray, "head latent latent"]

    def __init__(self, latent: int, heads: int, rng: np.random.Generator, value_gain: float = 1.0) -> None:
        self.query, self.key, self.value = (
            uniform(rng, latent, heads, latent, latent, gain=gain) for gain in (1.0, 1.0, value_gain)
        )

    def folded(self) -> Float[AnyArray, "latent every_head"]:
        return jnp.einsum("hde,hfe->dhf", self.query, self.key).reshape(self.query.shape[1], -1)

    def weights(self, receivers: Receivers, senders: Senders) -> Float[AnyArray, "head receiver sender"]:
        return jax.vmap(attention_weights)(receivers @ self.query, senders @ self.key)

    def bind(self, chunk: int) -> Callable[[Latent], Float[AnyArray, "node every_head"]]:
        """Σⱼ Aʰᵢⱼ zⱼ for each head."""
        folded = self.folded()

        def mix(z: Latent) -> Array:
            return by_chunks(
                lambda own: attend((own @ folded).reshape(-1, z.shape[1]), z).reshape(len(own), -1), chunk, z
            )

        return mix


class AttentionField(eqx.Module):
    """TAGODE-VE as Eq. 25 has it, with the sum over j covering only the attention term."""

    heads: Heads
    out: Dense

    def __init__(self, latent: int, heads: int, rng: np.random.Generator) -> None:
        self.heads, out = Heads(latent, heads, rng, VALUE_GAIN), Dense(heads * latent, latent, rng)
        decay = np.tile(np.diag(np.linspace(0, FASTEST_DECAY, latent)), (heads, 1)) / heads
        self.out = eqx.tree_at(lambda layer: layer.weight, out, parameter(decay + MIXING_GAIN * np.asarray(out.weight)))

    def edges(self, start: Latent, now: Latent) -> Edges:
        return self.heads.weights(now, now).mean(0)

    def bind(self, start: Latent, chunk: int) -> Slope:
        out = self.out.weight.reshape(self.heads.value.shape)
        value_out, own = (self.heads.value @ out).reshape(self.out.weight.shape), out.sum(0)
        mix = self.heads.bind(chunk)
        return lambda z: mix(z) @ value_out - z @ own + self.out.bias


class GeneralAttentionField(eqx.Module):
    """TAGODE-VE as Eq. 10 has it, with networks for f and g, and an affine F."""

    heads: Heads
    f: FeedForward
    g: FeedForward
    out: Dense

    def __init__(self, latent: int, heads: int, rng: np.random.Generator) -> None:
        self.heads, self.out = Heads(latent, heads, rng), Dense(heads * latent, latent, rng)
        self.f = FeedForward(latent, max(latent // 2, 1), heads * latent, rng)
        self.g = FeedForward(2 * latent, latent, latent, rng)

    def edges(self, start: Latent, now: Latent) -> Edges:
        return self.heads.weights(now, now).mean(0)

    def bind(self, start: Latent, chunk: int) -> Slope:
        def slope(z: Latent) -> Latent:
            senders = [self.g.first.split(values)[1] for values in z @ self.heads.value]

            def incoming(own: Latent) -> Array:
                receiver, pairs = self.g.first.split(own)[0], zip(self.heads.weights(own, z), senders, strict=True)
                return jnp.concatenate([_messages(self.g, edges, receiver, sender) for edges, sender in pairs], 1)

            return self.out(self.f(z) + by_chunks(incoming, chunk, z))

        return slope


Field = OwnField | StaticField | AttentionField | GeneralAttentionField
