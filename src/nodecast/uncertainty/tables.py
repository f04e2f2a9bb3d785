"""A distribution as a table of its quantiles, at evenly spaced normal scores."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float

from nodecast.data.normal import chances_below

SCORES = np.linspace(-4, 4, 161)
Table = Float[np.ndarray, " score"]


def quantile_table(sample: Float[np.ndarray, " cell"]) -> Table:
    """Levels beyond the sample get exponential tails."""
    levels, edge = chances_below(SCORES), 1 / (len(sample) + 1)
    beyond = np.log(np.maximum(edge / np.minimum(levels, 1 - levels), 1))
    tail = np.abs(sample - np.median(sample)).mean()
    return np.quantile(sample, levels, method="weibull") + np.sign(SCORES) * beyond * tail


def look_up(table: Table, scores: Float[np.ndarray, "*cell"]) -> Float[np.ndarray, "*cell"]:
    return np.interp(scores, SCORES, table)
