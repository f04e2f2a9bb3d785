"""A regression on the terms that the data clearly shows, and draws of what it cannot rule out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy
from jaxtyping import Bool, Float

from nodecast.mechanism.screening import TINY, coefficients, partial_out
from nodecast.mechanism.stability import SPARE_ROWS

Terms = Bool[np.ndarray, " term"]

DRAWS = 16
SCALES = ((1.0, 1.0), (0.5, 0.5))  # powers with their knees: the data as it is, and its root
SCALE_SERIES = 24  # so many are enough to choose among those
FALSE_TERMS, LARGEST_CHANCE = 0.05, 0.005  # expected over all tests of a fit, and the most for any one
DOUBTFUL_PRIOR_ROWS = 4.0  # a doubtful term is shrunk as if so many more rows had shown no effect of it
EVEN_NOISE = 0.5  # the share of a row's variance that is taken from all rows, as a treatment has few of its own
ROWS_PER_LAG, MOST_LAGS = 10, 24  # over which the misses may hang together
NO_VARIATION = 1e-6


def clear_chance(tests: int) -> float:
    return min(FALSE_TERMS / max(tests, 1), LARGEST_CHANCE)


@dataclass(frozen=True, eq=False)
class Estimator:
    """The rows are in the order of time, and `spent` controls were already taken out of them."""

    x: Float[np.ndarray, "row term"]
    y: Float[np.ndarray, " row"]
    spent: int

    def with_clear(self, kept: Terms, suspects: Terms, chances: float | Float[np.ndarray, " term"]) -> Terms:
        """Add the clearest suspect while noise alone would show as much of it with less than its chance."""
        chances = np.broadcast_to(chances, kept.shape)
        while (freedom := len(self.y) - self.spent - kept.sum() - 1) >= SPARE_ROWS:
            promise = np.where(suspects, self.promise(kept), 0)
            if not promise.any():
                break
            more = kept | (np.arange(len(kept)) == promise.argmax())
            estimate, covariance = self._solve(more, np.zeros_like(more))
            added = more[: promise.argmax()].sum()
            if (
                scipy.special.fdtrc(1, freedom, estimate[added] ** 2 / covariance[added, added])
                > chances[promise.argmax()]
            ):
                break
            kept = more
        return kept

    def promise(self, kept: Terms) -> Float[np.ndarray, " term"]:
        """The root of what each other term would explain beside the kept ones."""
        left = partial_out(self.x[:, kept], self.x)
        sizes = np.linalg.norm(left, axis=0)
        return np.where(~kept & (sizes > NO_VARIATION * len(left)), np.abs(self.y @ left) / (sizes + TINY), 0)

    def estimate(self, kept: Terms) -> Float[np.ndarray, " term"]:
        estimate = np.zeros(len(kept))
        estimate[kept] = coefficients(self.x[:, kept], self.y[:, None])[:, 0]
        return estimate

    def members(self, kept: Terms, doubtful: Terms, rng: np.random.Generator) -> Float[np.ndarray, "member term"]:
        """The estimate with the kept terms alone, and then draws with the doubtful ones too."""
        members, wide = np.zeros((1 + DRAWS, len(kept))), kept | doubtful
        members[0] = self.estimate(kept)
        if wide.any():
            estimate, covariance = self._solve(wide, ~kept)
            members[1:, wide] = rng.multivariate_normal(estimate, covariance, DRAWS, "ignore", method="eigh")
        return members

    def _solve(self, used: Terms, shrunk: Terms) -> tuple[Float[np.ndarray, " used"], Float[np.ndarray, "used used"]]:
        """Least squares, with a covariance that allows uneven noise and misses that hang together."""
        x, rows = self.x[:, used], len(self.y)
        gram = x.T @ x
        ridge = DOUBTFUL_PRIOR_ROWS * shrunk[used] * np.diagonal(gram) / rows
        inverse = np.linalg.inv(gram + np.diag(ridge + TINY * (np.diagonal(gram) + 1)))
        estimate = inverse @ (x.T @ self.y)
        misses = (self.y - x @ estimate) * np.sqrt(rows / max(rows - self.spent - x.shape[1], 1))
        noise = np.mean(misses**2) + TINY**2
        middle = (x.T * ((1 - EVEN_NOISE) * misses**2 + EVEN_NOISE * noise)) @ x + np.diag(ridge * noise)
        lags = min(rows // ROWS_PER_LAG, MOST_LAGS)
        for lag in range(1, lags):
            shared = (1 - lag / lags) * max(misses[lag:] @ misses[:-lag] / rows, 0) * (x[lag:].T @ x[:-lag])
            middle += (shared + shared.T) * (np.trace(shared) > 0)
        return estimate, inverse @ middle @ inverse
