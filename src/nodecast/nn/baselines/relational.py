"""The baselines that pass messages between all pairs in discrete steps: NRI and AIDD."""

from __future__ import annotations

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import elu, relu
from jaxtyping import Array, Float, Int, PRNGKeyArray

from nodecast.nn.latent.pairs import Edges, by_chunks
from nodecast.nn.layers import AnyArray, Dense, FeedForward, parameter

Nodes = Float[AnyArray, "node feature"]
Share = float | Float[AnyArray, ""]  # of the network's nodes, in a sample
CHUNK = 128
XAVIER = np.sqrt(3)  # the gain with which a square layer keeps its inputs' variance
TEMPERATURE = 0.5  # of NRI's Gumbel softmax
NRI_OUTPUT_GAIN, AIDD_OUTPUT_GAIN = 0.1, 0.01  # both start near the last value
LOGIT_SIZE = 0.1  # of each of the two logits of an AIDD link, at the start


def pair_messages(phi: FeedForward, edges: Edges, x: Nodes) -> Float[AnyArray, "node width"]:
    """Σⱼ edges[i, j] · φ[xᵢ, xⱼ], where φ ends in a ReLU, so that its last layer cannot follow the sum."""
    receiver, sender = phi.first.split(x)

    def incoming(receiver: Nodes, edges: Edges) -> Array:
        hidden = relu(receiver[:, None] + sender)
        return (edges[:, None] @ relu(phi.last(hidden)))[:, 0]

    return by_chunks(jax.checkpoint(incoming), CHUNK, receiver, edges)


def _over_root(sums: Nodes, share: Share) -> Nodes:
    """The sum over all N nodes divided by √N, as a sum over a share of them estimates it."""
    return sums / (len(sums) * share) ** 0.5


def _block(layers: FeedForward, first: Array) -> Array:
    """The rest of NRI's L, ELU, L, ELU."""
    return elu(layers.last(elu(first)))


def _normalised(edges: Float[AnyArray, "receiver sender width"]) -> Array:
    """NRI's batch norm, over one run's pairs. Without it, all pairs soon take the same type."""
    others = ~np.eye(len(edges), dtype=bool)[..., None]
    return jnp.where(others, jax.nn.standardize(edges, (0, 1), where=others), 0)


class EdgeTypeEncoder(eqx.Module):
    blocks: tuple[FeedForward, ...]
    skip: Dense
    out: Dense

    def __init__(self, inputs: int, width: int, types: int, rng: np.random.Generator) -> None:
        sizes = (inputs, 2 * width, width, 2 * width)
        self.blocks = tuple(FeedForward(size, width, width, rng, XAVIER) for size in sizes)
        self.skip, self.out = Dense(width, width, rng, XAVIER), Dense(width, types, rng, XAVIER)

    def __call__(self, history: Nodes) -> Float[AnyArray, "receiver sender type"]:
        def paired(layers: FeedForward, x: Nodes) -> Array:
            receiver, sender = layers.first.split(x)
            return receiver[:, None] + sender

        embed, to_edges, to_nodes, again = self.blocks
        edges = _normalised(_block(to_edges, paired(to_edges, _block(embed, embed.first(history)))))
        nodes = _block(to_nodes, to_nodes.first(edges.mean(1)))
        return self.out(_normalised(_block(again, paired(again, nodes) + self.skip(edges))))


class NRI(eqx.Module):
    """With one edge type every pair has it, so there is nothing to encode and no graph is inferred."""

    encoder: EdgeTypeEncoder | None
    messages: tuple[FeedForward, ...]
    update: FeedForward
    out: Dense
    skip_first: bool = eqx.field(static=True)

    def __init__(
        self,
        window: int,
        variables: int,
        targets: int,
        width: int,
        types: int,
        skip_first: bool,
        rng: np.random.Generator,
    ) -> None:
        self.encoder = EdgeTypeEncoder(window * variables, width, types, rng) if types > 1 else None
        sending = types - 1 if skip_first else types
        self.messages = tuple(FeedForward(2 * variables, width, width, rng) for _ in range(sending))
        self.update = FeedForward(variables + width, width, width, rng)
        self.out, self.skip_first = Dense(width, targets, rng, NRI_OUTPUT_GAIN), skip_first

    def logits(self, history: Float[AnyArray, "time node variable"]) -> Float[AnyArray, "receiver sender type"]:
        count = history.shape[1]
        return self.encoder(history.swapaxes(0, 1).reshape(count, -1)) if self.encoder else jnp.zeros((count, count, 1))

    def sample(self, logits: Array, key: PRNGKeyArray, hard: bool) -> Float[AnyArray, "type receiver sender"]:
        noisy = logits + jax.random.gumbel(key, logits.shape)
        types = jax.nn.one_hot(noisy.argmax(-1), logits.shape[-1]) if hard else jax.nn.softmax(noisy / TEMPERATURE)
        return jnp.moveaxis(types, -1, 0)[-len(self.messages) :] * (1 - jnp.eye(len(logits)))

    def step(
        self, x: Nodes, edges: Float[AnyArray, "type receiver sender"], share: Share = 1.0
    ) -> Float[AnyArray, "node target"]:
        incoming = sum(pair_messages(phi, kind, x) for phi, kind in zip(self.messages, edges, strict=True))
        change = self.out(relu(self.update(jnp.concatenate([x, _over_root(incoming, share)], 1))))
        return x[:, : change.shape[1]] + change


class AIDD(eqx.Module):
    """One graph for all runs. A link's two logits matter only by their difference, so that is what is kept."""

    logits: Edges
    message: FeedForward
    combine: FeedForward
    out: Dense

    def __init__(self, nodes: int, variables: int, targets: int, width: int, rng: np.random.Generator) -> None:
        self.logits = parameter(LOGIT_SIZE * np.sqrt(2) * rng.standard_normal((nodes, nodes)))
        self.message = FeedForward(2 * variables, width, width, rng)
        self.combine = FeedForward(width, width, width, rng)
        out = Dense(variables + width, targets, rng, AIDD_OUTPUT_GAIN)
        self.out = eqx.tree_at(lambda layer: layer.weight, out, parameter(np.eye(*out.weight.shape) + out.weight))

    def among(self, nodes: Int[AnyArray, " kept"]) -> AIDD:
        return eqx.tree_at(lambda net: net.logits, self, self.logits[nodes][:, nodes])

    def step(self, x: Nodes, key: PRNGKeyArray, share: Share = 1.0) -> Float[AnyArray, "node target"]:
        """On a graph that is drawn anew."""
        edges = jax.nn.sigmoid(self.logits + jax.random.logistic(key, self.logits.shape))
        incoming = _over_root(pair_messages(self.message, edges, x), share)
        return self.out(jnp.concatenate([x, relu(self.combine(incoming))], 1))
