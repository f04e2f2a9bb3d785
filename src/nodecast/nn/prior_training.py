"""The pretrained network as it is trained: on groups of nodes from several worlds."""

from __future__ import annotations

import jax.numpy as jnp

from nodecast.nn.prior import DEAF, Tensor, Weights, decode, encode, lead_states


def quantiles_of(weights: Weights, inputs: Tensor, lead_inputs: Tensor, shares: Tensor, company: Tensor) -> Tensor:
    """A group may hold several worlds. Nodes hear those with the same number in `company`."""
    deafness = jnp.where(company[:, :, None] == company[:, None], 0, DEAF)
    return decode(weights, lead_states(weights, encode(weights, inputs, deafness), shares, lead_inputs), lead_inputs)
