"""The standard normal distribution, for short tables. Importing scipy.special takes longer than a small forecast."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np
from jaxtyping import Float


def chances_below(scores: Float[np.ndarray, "*cell"]) -> Float[np.ndarray, "*cell"]:
    return np.vectorize(NormalDist().cdf, [float])(scores)


def scores_at(chances: Float[np.ndarray, "*cell"]) -> Float[np.ndarray, "*cell"]:
    """Each chance must lie strictly between 0 and 1."""
    return np.vectorize(NormalDist().inv_cdf, [float])(chances)
