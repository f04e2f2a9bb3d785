"""Linear regressions that tell which nodes may drive which."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float, Int

TINY = 1e-9  # keeps a division or a solve defined where a column is constant or repeated
NODES_AT_ONCE = 512

PRIOR_ROUNDS = 5
PRIOR_VARIANCE = 0.009  # of a link at first, in units of its target's noise and over the root of the number of nodes
LEAST_SPREAD = 1e-3  # of a source, in its own standard deviations
LEAST_INFLUENCE = 0.3  # as a share of the mean source's


def coefficients(
    controls: Float[np.ndarray, "*batch row control"], columns: Float[np.ndarray, "*batch row column"]
) -> Float[np.ndarray, "*batch control column"]:
    """Least squares."""
    return _solved(controls.mT @ controls, controls.mT @ columns)


def squares_left(gram: Float[np.ndarray, "column column"], used: Int[np.ndarray, " control"]) -> float:
    """Of the last column, after a regression on those that are `used`."""
    among, crossed = gram[used][:, used], gram[used, -1:]
    slopes = _solved(among, crossed)
    return max(float(gram[-1, -1] + np.vdot(slopes, among @ slopes - 2 * crossed)), 0.0)


def _solved(
    gram: Float[np.ndarray, "*batch control control"], crossed: Float[np.ndarray, "*batch control column"]
) -> Float[np.ndarray, "*batch control column"]:
    ridge = TINY * (np.diagonal(gram, 0, -2, -1) + 1)[..., None] * np.eye(gram.shape[-1])
    return np.linalg.solve(gram + ridge, crossed)


def partial_out(
    controls: Float[np.ndarray, "*batch row control"], columns: Float[np.ndarray, "*batch row column"]
) -> Float[np.ndarray, "*batch row column"]:
    """What is left of the columns after a regression on the controls."""
    return columns - controls @ coefficients(controls, columns)


def candidate_sources(
    past: Float[np.ndarray, "row lag node"],
    later: Float[np.ndarray, "row node"],
    count: int,
    shared: tuple[Float[np.ndarray, "row _control"], ...] = (),
    believed: Int[np.ndarray, "pair 2"] | None = None,
) -> Int[np.ndarray, "node source"]:
    """For each node, the `count` others that correlate most with what its own past and the `shared` controls miss.

    Sources that the user believes in come first, for up to half of the places. Memory is linear in the nodes.
    """
    if shared:
        common = np.column_stack(shared)
        past, later = partial_out(common, past.reshape(len(past), -1)).reshape(past.shape), partial_out(common, later)
    sources = (past[:, 0] - past[:, 0].mean(0)) / (past[:, 0].std(0) + TINY)
    found = []
    for nodes in np.array_split(np.arange(later.shape[1]), 1 + later.shape[1] // NODES_AT_ONCE):
        own = past[..., nodes].transpose(2, 0, 1)
        controls = np.concatenate([own, own[..., :1] ** 2, np.ones_like(own[..., :1])], 2)
        products = np.abs(partial_out(controls, later.T[nodes, :, None])[..., 0] @ sources)
        products[np.arange(len(nodes)), nodes] = -np.inf
        if believed is not None:
            mine = believed[(believed[:, 1] >= nodes[0]) & (believed[:, 1] <= nodes[-1])]
            favoured = np.zeros(products.shape)
            favoured[mine[:, 1] - nodes[0], mine[:, 0]] = products[mine[:, 1] - nodes[0], mine[:, 0]] + TINY
            least = np.sort(favoured, axis=1)[:, -max(count // 2, 1), None]
            products[(favoured >= least) & (favoured > 0)] = np.inf
        found.append(np.argpartition(-products, count - 1, axis=1)[:, :count])
    return np.concatenate(found)


def sparse_weights(
    grams: Float[np.ndarray, "target column column"],
    rows: Int[np.ndarray, " target"],
    sources: Int[np.ndarray, "target source"],
    lift: Float[np.ndarray, "target source"],
) -> Float[np.ndarray, "target source"]:
    """Ridge, with each link's prior set again and again from its last weight, so that few links stay large.

    A Gram matrix has a target's sources, and then the target. A source that drives some nodes is likelier to drive
    others, so its links share a part of their prior. `lift` is the log of what the user's graph multiplies it by.
    """
    # The prior is on what a source adds beyond the controls, or a trend in it would shrink its links to nothing.
    sizes = np.sqrt(np.diagonal(grams, 0, 1, 2) / np.maximum(rows, 1)[:, None])
    spreads, noise = np.hypot(sizes[:, :-1], LEAST_SPREAD), sizes[:, -1:] + TINY
    inputs, moments = grams[:, :-1, :-1] / spreads[:, None] / spreads[..., None], grams[:, :-1, -1] / spreads / noise
    prior = floor = PRIOR_VARIANCE / np.sqrt(len(sources)) * np.exp(lift)
    for _ in range(PRIOR_ROUNDS):
        weights = np.linalg.solve(inputs + np.eye(sources.shape[1]) / prior[..., None], moments[..., None])[..., 0]
        influence = np.bincount(sources.ravel(), weights.ravel() ** 2, len(sources))
        prior = weights**2 + floor * (influence / (influence.mean() or 1) + LEAST_INFLUENCE)[sources]
    return weights * noise / spreads
