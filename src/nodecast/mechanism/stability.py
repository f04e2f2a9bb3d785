"""How sure a link is.

A link is a column of pushes on its target, one for each origin. Its stability is the share of regressions, each on a
random half of the data, in which its pushes clearly explain what the target's other links and the controls do not.
"""

from __future__ import annotations

import numpy as np
from jaxtyping import Bool, Float

from nodecast.mechanism.evidence import Evidence
from nodecast.mechanism.screening import TINY, partial_out

HALVES, BLOCKS = 40, 20  # a half is made of blocks of origins, as neighbours in time are not independent
ROWS_PER_TESTED = 20
SPARE_ROWS = 8  # beyond the controls; with fewer, nothing is tested
CLEAR = 2.4  # a t statistic
NOISE_FLOOR = 0.1  # of the mean squared miss, or a link would look certain where its few rows are fitted exactly
EXACT = 1e-12  # a squared size that counts as zero


def stabilities(evidence: Evidence, rng: np.random.Generator) -> Float[np.ndarray, "target source"]:
    weights, count = evidence.weights, len(evidence.origins)
    blocks = np.arange(count) * min(BLOCKS, count) // count
    halves = rng.permuted(np.tile(np.arange(blocks[-1] + 1) % 2 == 1, (HALVES, 1)), axis=1)
    stability = np.zeros(weights.shape)
    for target in np.flatnonzero(weights.any(1)).tolist():
        rows = evidence.seen[:, target]
        tested = np.argsort(-np.abs(weights[target]))[: np.clip(rows.sum() // ROWS_PER_TESTED, 1, evidence.most_tested)]
        pushes, outcome, controls = evidence.regression(target, tested)
        if rows.sum() >= controls.shape[1] + SPARE_ROWS:
            left = partial_out(controls[rows], np.column_stack([pushes, outcome])[rows])
            # Errors several steps ahead overlap, and the controls have fitted some of the noise.
            inflation = np.sqrt(evidence.steps) * rows.sum() / (rows.sum() - controls.shape[1])
            stability[target, tested] = _share_clear(left[:, :-1], left[:, -1], halves[:, blocks[rows]], inflation)
    return stability


def _share_clear(
    x: Float[np.ndarray, "row link"],
    y: Float[np.ndarray, " row"],
    halves: Bool[np.ndarray, "half row"],
    inflation: float,
) -> Float[np.ndarray, " link"]:
    """The share of halves in which each coefficient is clearly positive, by standard errors that allow uneven noise."""
    chosen = halves.astype(float)
    products = (x[:, :, None] * x[:, None]).reshape(len(x), -1)
    grams = (chosen @ products).reshape(len(chosen), x.shape[1], -1)
    inverse = np.linalg.inv(grams + (TINY * (x**2).sum(0) + EXACT) * np.eye(x.shape[1]))
    coefficients = (inverse @ (chosen @ (x * y[:, None]))[..., None])[..., 0]
    misses = chosen * (y - coefficients @ x.T) ** 2
    misses += chosen * (NOISE_FLOOR * misses.sum(1, keepdims=True) / (chosen.sum(1, keepdims=True) + 1) + EXACT)
    variance = np.diagonal(inverse @ (misses @ products).reshape(grams.shape) @ inverse, 0, 1, 2)
    return np.mean(coefficients > CLEAR * np.sqrt(np.abs(variance) * inflation), 0)
