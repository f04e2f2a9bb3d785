"""Muon (Jordan et al., 2024), which fits plentiful, clean data in a fraction of Adam's steps."""

from __future__ import annotations

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from nodecast.nn.train import Optimiser

NEWTON_SCHULZ, ROUNDS = (3.4445, -4.7750, 2.0315), 5
ADAM_SIZE = 0.2  # the root mean square of a usual Adam step, which Muon's steps are given too


@dataclass(frozen=True)
class Muon(Optimiser):
    """Orthogonalised momentum for the matrices, and Adam for the biases."""

    def build(self) -> optax.GradientTransformation:
        matrices = optax.chain(
            optax.trace(0.95, nesterov=True),
            optax.stateless_with_tree_map(lambda direction, _: _orthogonalised(direction)),
            optax.add_decayed_weights(self.weight_decay),
        )
        by_rank = optax.partition(
            {2: matrices, 1: optax.scale_by_adam(b2=self.memory)}, lambda leaves: jax.tree.map(jnp.ndim, leaves)
        )
        return optax.chain(optax.clip_by_global_norm(self.clip), by_rank)


def _orthogonalised(direction: Float[Array, "rows columns"]) -> Float[Array, "rows columns"]:
    if direction.shape[0] > direction.shape[1]:
        return _orthogonalised(direction.T).T
    first, third, fifth = NEWTON_SCHULZ
    x = direction / (jnp.linalg.norm(direction) + 1e-12)
    for _ in range(ROUNDS):
        square = x @ x.T
        x = first * x + (third * square + fifth * square @ square) @ x
    return ADAM_SIZE * x.shape[1] ** 0.5 * x
