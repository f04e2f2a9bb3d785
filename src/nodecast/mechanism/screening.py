"""A quick, linear first look at which nodes may drive which."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float, Int


def partial_out(
    controls: Float[np.ndarray, "*batch row control"], columns: Float[np.ndarray, "*batch row column"]
) -> Float[np.ndarray, "*batch row column"]:
    """What is left of the columns after a regression on the controls."""
    gram = controls.mT @ controls
    ridge = (1e-9 * np.diagonal(gram, 0, -2, -1) + 1e-9)[..., None] * np.eye(gram.shape[-1])
    return columns - controls @ np.linalg.solve(gram + ridge, controls.mT @ columns)


def candidate_sources(
    past: Float[np.ndarray, "row lag node"], later: Float[np.ndarray, "row node"], count: int
) -> Int[np.ndarray, "node count"]:
    """For each node, the others that correlate most with what its own past misses. Memory is linear in the nodes."""
    sources = (past[:, 0] - past[:, 0].mean(0)) / (past[:, 0].std(0) + 1e-9)
    found = []
    for nodes in np.array_split(np.arange(later.shape[1]), 1 + later.shape[1] // 512):
        own = past[..., nodes].transpose(2, 0, 1)
        controls = np.concatenate([own, own[..., :1] ** 2, np.ones_like(own[..., :1])], 2)
        products = np.abs(partial_out(controls, later.T[nodes, :, None])[..., 0] @ sources)
        products[np.arange(len(nodes)), nodes] = -1
        found.append(np.argpartition(-products, count - 1, axis=1)[:, :count])
    return np.concatenate(found)
