"""The learnt network A, which carries messages between nodes. Arrays have features first, and nodes last."""

from __future__ import annotations

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float, Int

from nodecast.nn.layers import AnyArray, parameter

INITIAL_SIZE = 0.01
PACE = 0.5  # A is this times its parameters, so that it learns more slowly than the layers


class Coupling(eqx.Module):
    links: Float[AnyArray, "node sender"]
    senders: Int[AnyArray, "node sender"] | None  # each node's candidate sources; None for all nodes

    def __init__(self, nodes: int, senders: Int[np.ndarray, "node sender"] | None, rng: np.random.Generator) -> None:
        self.senders = None if senders is None else jax.device_put(senders.astype(np.int32))
        self.links = parameter(INITIAL_SIZE * rng.standard_normal((nodes, nodes) if senders is None else senders.shape))

    def weights(self) -> Float[AnyArray, "node sender"]:
        """A. A node's effect on itself belongs to its own dynamics."""
        if self.senders is not None:
            return PACE * self.links
        return PACE * (self.links * (1 - np.eye(len(self.links), dtype=np.float32)))

    def sources(self) -> Int[np.ndarray, "node sender"]:
        """Which node each entry of A listens to."""
        return np.indices(self.links.shape)[1] if self.senders is None else np.asarray(self.senders)

    def carry(
        self, messages: Float[Array, "channel batch node"], weights: Float[AnyArray, "node sender"]
    ) -> Float[Array, "channel batch node"]:
        """Σⱼ weights[i, j] · messages[j]. The weights are A, or a part of it."""
        if self.senders is None:
            return messages @ weights.T
        by_node = messages.reshape(-1, len(weights)).T  # whole rows are gathered far faster than single numbers
        return (by_node[self.senders] * weights[..., None]).sum(1).T.reshape(messages.shape)
