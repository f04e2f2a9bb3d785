"""How sure a link is.

A link is a column of pushes on its target, one for each origin. Its stability is the share of regressions, each on a
random half of the data, in which its pushes clearly explain what the target's other links and the controls do not.
"""

from __future__ import annotations

import numpy as np
import scipy
from jaxtyping import Bool, Float

from nodecast.data.graph import FOUND
from nodecast.mechanism.evidence import Evidence
from nodecast.mechanism.screening import TINY, partial_out

HALVES, BLOCKS = 40, 20  # a half is made of blocks of origins, as neighbours in time are not independent
ROWS_PER_TESTED = 20
SPARE_ROWS = 8  # beyond the controls; with fewer, nothing is tested
CLEAR, LEAST_CLEAR = 2.4, 1.5  # t statistics
SMOOTH = 0.6  # a smaller typical change, in standard deviations
FALSE_SHARE = 0.01  # of the found links
NOISE_FLOOR = 0.1  # of the mean squared miss, or a link would look certain where its few rows are fitted exactly
EXACT = 1e-12  # a squared size that counts as zero


def stabilities(evidence: Evidence, rng: np.random.Generator) -> Float[np.ndarray, "target source"]:
    weights, count = evidence.weights, len(evidence.origins)
    blocks = np.arange(count) * min(BLOCKS, count) // count
    halves = rng.permuted(np.tile(np.arange(blocks[-1] + 1) % 2 == 1, (HALVES, 1)), axis=1)
    slots = np.argsort(-np.abs(weights), axis=1)[:, : evidence.most_tested]
    statistics = np.zeros((*slots.shape, HALVES))
    for target in np.flatnonzero(weights.any(1)).tolist():
        rows = evidence.seen[:, target]
        tested = slots[target, : max(rows.sum() // ROWS_PER_TESTED, 1)]
        pushes, outcome, controls = evidence.regression(target, tested)
        if rows.sum() >= controls.shape[1] + SPARE_ROWS:
            left = partial_out(controls[rows], np.column_stack([pushes, outcome])[rows])
            # Errors several steps ahead overlap, and the controls have fitted some of the noise.
            inflation = np.sqrt(evidence.steps) * rows.sum() / (rows.sum() - controls.shape[1])
            each = _statistics(left[:, :-1], left[:, -1], halves[:, blocks[rows]])
            statistics[target, : len(tested)] = each.T / np.sqrt(inflation)
    # In a smooth series, a source may help only by seeing through its target's noise, so the bar stays high.
    bars = np.where(evidence.typical_changes() * evidence.steps > SMOOTH, _clear(statistics), CLEAR)
    stability = np.zeros(weights.shape)
    np.put_along_axis(stability, slots, np.mean(statistics > bars[:, None, None], 2), 1)
    return stability


def _clear(statistics: Float[np.ndarray, "target link half"]) -> float:
    """The more links clear the bar, the lower it can be for the same share of false ones (Benjamini and Hochberg)."""
    passed = np.sort(np.quantile(statistics, 1 - FOUND, axis=2), None)[::-1]
    pairs = len(statistics) * (len(statistics) - 1)
    chances = FALSE_SHARE * np.arange(1, len(passed) + 1) / pairs
    # A half's statistic is the whole's over the root of 2, give or take as much again.
    bars = ((-scipy.special.ndtri(chances / 2) - scipy.special.ndtri(FOUND)) / np.sqrt(2)).clip(LEAST_CLEAR, CLEAR)
    return float(bars[passed > bars].min(initial=CLEAR))


def _statistics(
    x: Float[np.ndarray, "row link"], y: Float[np.ndarray, " row"], halves: Bool[np.ndarray, "half row"]
) -> Float[np.ndarray, "half link"]:
    """Each coefficient's t statistic in each half, by standard errors that allow uneven noise."""
    chosen = halves.astype(float)
    products = (x[:, :, None] * x[:, None]).reshape(len(x), -1)
    grams = (chosen @ products).reshape(len(chosen), x.shape[1], -1)
    inverse = np.linalg.inv(grams + (TINY * (x**2).sum(0) + EXACT) * np.eye(x.shape[1]))
    coefficients = (inverse @ (chosen @ (x * y[:, None]))[..., None])[..., 0]
    misses = chosen * (y - coefficients @ x.T) ** 2
    misses += chosen * (NOISE_FLOOR * misses.sum(1, keepdims=True) / (chosen.sum(1, keepdims=True) + 1) + EXACT)
    variance = np.diagonal(inverse @ (misses @ products).reshape(grams.shape) @ inverse, 0, 1, 2)
    return coefficients / np.sqrt(np.abs(variance) + EXACT**2)
