"""What ties errors together across leads and nodes, so that sample paths give the right totals and peaks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from jaxtyping import Float

from nodecast.data.windows import Leads, Window
from nodecast.uncertainty.growth import Growth

MOST_FACTORS, MOST_FACTOR_ROWS = 16, 1000
MOST_SHARED = 0.999  # of a series' spread, so that each keeps a little noise of its own
# In an unsteady history, the log of the common factor's strength on a path has this mean and spread: nodes that err
# apart in calm times err together in a storm.
STORM_MEAN, STORM_SPREAD = 0.2, 0.7
STEADY = 0.5  # from this steadiness on, the held-out errors stand for the whole history


@dataclass(frozen=True, eq=False)
class Copula:
    """Gaussian, with one correlation over leads and one over series. With `unrest`, the latter varies by path."""

    lead_memory: Float[np.ndarray, "lead lead"]  # a root of the correlation
    factors: Float[np.ndarray, "#series factor"]
    unrest: float = 0.0

    @classmethod
    def fit(
        cls,
        draws: Window,
        same_nodes: bool,
        steadiness: float = 1.0,
        throughout: Float[np.ndarray, "trial step node target"] | None = None,
    ) -> Self:
        """The `draws` of an unsteady history may all be from a calm, so errors from `throughout` it count too."""
        if throughout is not None and steadiness < STEADY:
            draws = np.concatenate([_standardised(draws), _standardised(throughout)])
        seen, scores = ~np.isnan(draws), np.zeros_like(draws)
        ordered = np.sort(draws[seen].astype(np.float32))
        ranks = sum(np.searchsorted(ordered, draws[seen].astype(np.float32), side) for side in ("left", "right"))
        scores[seen] = scipy.special.ndtri((ranks + 1) / 2 / (len(ordered) + 1))  # ties share their mean rank
        by_lead = np.moveaxis(scores, 1, -1).reshape(-1, scores.shape[1])
        root = np.linalg.cholesky(by_lead.T @ by_lead + np.eye(scores.shape[1]))
        factors = _factors(scores.reshape(-1, scores[0, 0].size), same_nodes)
        return cls(root / np.linalg.norm(root, axis=1, keepdims=True), factors, 1 - steadiness)

    def scores(
        self, count: int, leads: Leads, series: int, growth: Growth, rng: np.random.Generator
    ) -> Float[np.ndarray, "path origin step series"]:
        """Standard normal scores for `series` nodes and targets."""
        whole = np.maximum(np.round(leads).astype(int), 1)
        horizon = len(self.lead_memory)
        shape = (count, len(leads), max(horizon, whole.max()))
        own = np.sqrt(1 - np.sum(self.factors**2, 1))
        common = rng.standard_normal((*shape, self.factors.shape[1]))
        scores = common @ self.factors.T + own * rng.standard_normal((*shape, series))
        if self.unrest:
            strength, loadings = self._strengths(count, len(leads), series, rng), self.factors[:, 0]
            scores += (strength - 1) * common[..., :1] * loadings
            scores /= np.sqrt(1 + (strength**2 - 1) * loadings**2)  # each series' scores stay standard
        scores[:, :, :horizon] = self.lead_memory @ scores[:, :, :horizon]
        # Past the horizon, each step adds as much fresh error as the last one within it did.
        fresh = self._fresh_share() / growth(np.arange(1, shape[2] + 1) / horizon) ** 2
        for step in range(horizon, shape[2]):
            scores[:, :, step] *= np.sqrt(fresh[step])
            scores[:, :, step] += np.sqrt(1 - fresh[step]) * scores[:, :, step - 1]
        return np.take_along_axis(scores, whole[None, ..., None] - 1, axis=2)

    def _strengths(
        self, count: int, origins: int, series: int, rng: np.random.Generator
    ) -> Float[np.ndarray, "path origin 1 1"]:
        """Of the first factor. Only what it holds beyond chance varies, so independent series stay so."""
        variance_of_sum = np.broadcast_to(self.factors[:, 0], series).sum() ** 2
        shared = 1 - series / max(variance_of_sum, series)
        storms = np.exp(self.unrest * rng.normal(STORM_MEAN, STORM_SPREAD, (count, origins, 1, 1)))
        return np.sqrt(1 + shared * (storms**2 - 1))

    def _fresh_share(self) -> float:
        """Of the variance at the horizon, what the lead before it does not tell."""
        if len(self.lead_memory) == 1:
            return 1.0
        return float(1 - max(self.lead_memory[-1] @ self.lead_memory[-2], 0) ** 2)


def _standardised(errors: Window) -> Window:
    sizes = np.abs(errors[~np.isnan(errors)])
    return errors / sizes.mean() if sizes.any() else errors


def _factors(scores: Float[np.ndarray, "row series"], same_nodes: bool) -> Float[np.ndarray, "#series factor"]:
    """Loadings of the series on common factors. The first is their mean, so that a total's spread is kept."""
    scores = scores[:: 1 + len(scores) // MOST_FACTOR_ROWS]
    scores = scores / (np.linalg.norm(scores, axis=0) + 1e-12)
    count, total = scores.shape[1], scores.sum(1)
    if not same_nodes:
        correlation = (total @ total - count) / max(count * (count - 1), 1)
        return np.sqrt(np.clip(correlation, 0, MOST_SHARED)).reshape(1, 1)
    common = total / (np.linalg.norm(total) + 1e-12)
    first = scores.T @ common
    rest = scores - np.outer(common, first)
    if count > len(rest):  # the smaller of the two Gram matrices gives the same factors
        others = rest.T @ np.linalg.eigh(rest @ rest.T)[1][:, -MOST_FACTORS:]
    else:
        sizes, directions = np.linalg.eigh(rest.T @ rest)
        others = (directions * np.sqrt(sizes.clip(0)))[:, -MOST_FACTORS:]
    return MOST_SHARED * np.column_stack([first, others])
