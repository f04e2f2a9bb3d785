"""Weighted ridge regression, in float64: on clean data the signal lies in directions a billionth of the first."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

Inputs = Float[np.ndarray, "*row feature"]
Outputs = Float[np.ndarray, "*row output"]
PENALTIES = 10.0 ** np.r_[-18:-4:2, -4:2.1:0.5]  # for features of about unit size
AS_GOOD = 1.005  # of the best error


@dataclass(frozen=True, eq=False)
class Linear:
    centre: Float[np.ndarray, " feature"]
    weights: Float[np.ndarray, "feature output"]
    intercept: Float[np.ndarray, " output"]

    def __call__(self, x: Inputs) -> Outputs:
        flat = (x - self.centre).reshape(-1, x.shape[-1]) @ self.weights
        flat += self.intercept
        return flat.reshape(*x.shape[:-1], -1)


class RidgePath:
    """One decomposition that serves every penalty. A blank output is left out of its own regression alone."""

    def __init__(self, x: Inputs, y: Outputs, weight: Float[np.ndarray, " row"], intercept: bool = True) -> None:
        root = np.sqrt(weight / weight.sum())[:, None]
        self.centre = (root.T**2 @ x)[0] if intercept else np.zeros(x.shape[1])
        left, sizes, right = np.linalg.svd((x - self.centre) * root, full_matrices=False)
        self.sizes, self.directions = np.maximum(sizes, 1e-30), right.T
        basis, blank = np.concatenate([left, root if intercept else np.zeros_like(root)], 1), np.isnan(y)
        self._moments = basis.T @ (np.where(blank, 0, y) * root)
        self._grams = np.stack([basis[seen].T @ basis[seen] for seen in ~blank.T]) if blank.any() else None

    def solve(self, penalty: float) -> Linear:
        shrink = np.append(penalty / self.sizes**2, 0) + 1e-12
        if self._grams is None:
            solved = self._moments / (1 + shrink[:, None])
        else:
            solved = np.linalg.solve(self._grams + np.diag(shrink), self._moments.T[..., None])[..., 0].T
        return Linear(self.centre, self.directions @ (solved[:-1] / self.sizes[:, None]), solved[-1])


def strongest_of_best(errors: Sequence[float]) -> int:
    """Of rising penalties that do about equally well, the strongest is the safest."""
    best = np.fmin.reduce(errors, initial=np.inf)
    return int(np.flatnonzero(np.nan_to_num(errors, nan=np.inf, posinf=np.inf) <= AS_GOOD * best)[-1])
