"""How large a cell's error is likely to be, from the signs around it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

MOST_EXAMPLES = 50_000
PRIOR_EXAMPLES = 30.0  # that say a sign means nothing
LARGEST_RATIO = 6.0  # of an error to its likely size: faults count as no more
ROUNDS = 12
LARGEST_LOG = 10.0


@dataclass(frozen=True, eq=False)
class Sizes:
    """A gamma regression with a log link. Signs are held within the range that it learnt from."""

    lowest: Float[np.ndarray, " sign"]
    highest: Float[np.ndarray, " sign"]
    weights: Float[np.ndarray, " sign"]
    intercept: float

    @classmethod
    def fit(cls, signs: Float[np.ndarray, "example sign"], errors: Float[np.ndarray, " example"]) -> Self:
        if not len(errors):
            none = np.zeros(signs.shape[1])
            return cls(none, none, none, 0.0)
        stride = -(-len(errors) // MOST_EXAMPLES)
        signs, sizes = signs[::stride].astype(float), np.abs(errors[::stride])
        centre = signs.mean(0)
        design = np.column_stack([signs - centre, np.ones(len(signs))])
        penalty = np.diag([*len(centre) * [PRIOR_EXAMPLES], 1.0])
        inverse, weights = np.linalg.inv(design.T @ design + penalty), np.zeros(design.shape[1])
        for _ in range(ROUNDS):
            ratios = np.minimum(sizes / np.exp((design @ weights).clip(-LARGEST_LOG, LARGEST_LOG)), LARGEST_RATIO)
            weights += inverse @ (design.T @ (ratios - 1) - penalty @ weights)
        return cls(signs.min(0), signs.max(0), weights[:-1], weights[-1] - centre @ weights[:-1])

    def __call__(self, signs: Float[np.ndarray, "cell sign"]) -> Float[np.ndarray, " cell"]:
        logs = np.full(len(signs), self.intercept)
        for sign, low, high, weight in zip(signs.T, self.lowest, self.highest, self.weights, strict=True):
            logs += weight * sign.clip(low, high)
        return np.exp(logs.clip(-LARGEST_LOG, LARGEST_LOG))
