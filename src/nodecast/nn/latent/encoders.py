"""The four encoders of Appendix B-E: from each node's window to its latent start."""

from __future__ import annotations

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from nodecast.nn.latent.fields import Heads, Latent
from nodecast.nn.latent.pairs import LEAK, Receivers, by_chunks, pair_sum
from nodecast.nn.layers import AnyArray, Dense, FeedForward

History = Float[AnyArray, "node time feature"]
TIME_SCALE, LONGEST_WAVE = 200, 10000  # of GT-DG's time encoding


class FeedForwardEncoder(eqx.Module):
    """Eq. 2 and 16."""

    node: FeedForward

    def __init__(self, window: int, features: int, latent: int, rng: np.random.Generator) -> None:
        self.node = FeedForward(window * features, 2 * latent, latent, rng)

    def __call__(self, history: History, chunk: int) -> Latent:
        return self.node(history.reshape(len(history), -1))


class RelationalEncoder(eqx.Module):
    """Eq. 17 to 19. The sum is divided by N, as the edges are."""

    node: FeedForwardEncoder
    edge: FeedForward
    edge_to_node: FeedForward

    def __init__(self, window: int, features: int, latent: int, rng: np.random.Generator) -> None:
        self.node = FeedForwardEncoder(window, features, latent, rng)
        self.edge = FeedForward(2 * latent, 2 * latent, latent, rng)
        self.edge_to_node = FeedForward(latent, 2 * latent, latent, rng)

    def __call__(self, history: History, chunk: int) -> Latent:
        receiver, sender = self.edge.first.split(self.node(history, chunk))
        count = len(sender)

        def from_all(own: Receivers) -> Receivers:
            return pair_sum(jnp.ones((len(own), count), own.dtype), own, sender)

        from_others = by_chunks(from_all, chunk, receiver) - jax.nn.relu(receiver + sender)
        return self.edge_to_node((from_others @ self.edge.last.weight + (count - 1) * self.edge.last.bias) / count)


class TransformerEncoder(eqx.Module):
    """Eq. 20 to 23."""

    node: FeedForwardEncoder
    head: Heads

    def __init__(self, window: int, features: int, latent: int, rng: np.random.Generator) -> None:
        self.node, self.head = FeedForwardEncoder(window, features, latent, rng), Heads(latent, 1, rng)

    def __call__(self, history: History, chunk: int) -> Latent:
        h = self.node(history, chunk)
        return h + jax.nn.relu(self.head.bind(chunk)(h) @ self.head.value[0])


class DynamicGraphEncoder(eqx.Module):
    """GT-DG: each observation attends to all nodes at its time and to its own node's earlier times.

    The paper does not say how the times of a node become one vector; the time encoding and pooling are CG-ODE's.
    """

    embed: Dense
    head: Heads
    summary: Dense
    out: FeedForward

    def __init__(self, window: int, features: int, latent: int, rng: np.random.Generator) -> None:
        self.embed, self.head = Dense(features, latent, rng), Heads(latent, 1, rng)
        self.summary, self.out = Dense(latent, latent, rng), FeedForward(latent, 2 * latent, latent, rng)

    def __call__(self, history: History, chunk: int) -> Latent:
        h = jax.nn.gelu(self.embed(history))
        window, width = h.shape[1:]
        angle = TIME_SCALE * np.linspace(0, 1, window)[:, None] / LONGEST_WAVE ** (2 * (np.arange(width) // 2) / width)
        h = h + np.where(np.arange(width) % 2, np.cos(angle), np.sin(angle)).astype(np.float32)
        folded, earlier = self.head.folded(), np.tri(window, k=-1, dtype=bool)

        def gather(own: Float[AnyArray, "receiver time latent"]) -> Array:
            query = own @ folded
            across = jax.nn.leaky_relu(jnp.einsum("itd,jtd->tij", query, h), LEAK)
            back = jnp.where(earlier, jax.nn.leaky_relu(query @ own.mT, LEAK), -jnp.inf)
            top = jax.lax.stop_gradient(jnp.maximum(across.max(2).T, back.max(2)))
            across, back = jnp.exp(across - top.T[..., None]), jnp.exp(back - top[..., None])
            mixed = jnp.einsum("tij,jtd->itd", across, h) + back @ own
            return mixed / (across.sum(2).T + back.sum(2))[..., None]

        h = h + jax.nn.relu(by_chunks(gather, chunk, h) @ self.head.value[0])
        context = jax.nn.gelu(self.summary(h.mean(1)))
        return self.out((jax.nn.sigmoid(h @ context[..., None]) * h).mean(1))


Encoder = FeedForwardEncoder | RelationalEncoder | TransformerEncoder | DynamicGraphEncoder
ENCODERS: dict[str, type[Encoder]] = {
    "ffw": FeedForwardEncoder,
    "nri": RelationalEncoder,
    "gt": TransformerEncoder,
    "gt-dg": DynamicGraphEncoder,
}
