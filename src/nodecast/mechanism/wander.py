"""Errors that wander and are measured with noise, and how to make them independent."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import scipy
from jaxtyping import Float

from nodecast.mechanism.screening import TINY

MEMORIES = (0.5, 0.8, 0.93, 0.98, 0.998)  # from one step to the next
NOISES = (0.01, 0.5, 2.0, 8.0, 40.0, 1e4)  # the variance of a measurement, over that of one step's wandering

Gaps = Float[np.ndarray, " row"]  # in steps since the row before; infinite at the start of a run


@dataclass(frozen=True, eq=False)
class Wander:
    """A row less what it `carried` over from the last is tied only to its neighbours, so its covariance is a band."""

    carried: Float[np.ndarray, " row"]
    root: Float[np.ndarray, "2 row"]  # of that band, by Cholesky

    @classmethod
    def of(cls, gaps: Gaps, memory: float, noise: float) -> Self:
        carried = memory**gaps
        variances = (1 - carried**2) / (1 - memory**2) + noise * (1 + carried**2)
        band = np.stack([variances, -noise * np.roll(carried, -1)])
        return cls(carried, scipy.linalg.cholesky_banded(band, lower=True, check_finite=False))

    @classmethod
    def likeliest(cls, gaps: Gaps, errors: Float[np.ndarray, " row"]) -> Self:
        def cost(wander: Self) -> float:
            size = np.abs(wander.whitened(errors[:, None])).mean()  # which a wild value moves less than a variance
            return np.log(size + TINY) + np.log(wander.root[0]).mean()

        return min((cls.of(gaps, *settings) for settings in product(MEMORIES, NOISES)), key=cost)

    def whitened(self, table: Float[np.ndarray, "row column"]) -> Float[np.ndarray, "row column"]:
        fresh = table - self.carried[:, None] * np.roll(table, 1, 0)
        return scipy.linalg.solve_banded((1, 0), self.root, fresh, check_finite=False)
