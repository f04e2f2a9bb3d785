"""A forecaster's own quantiles: how far to trust them beside the held-out errors', and how far to stretch them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from jaxtyping import Float

from nodecast.data.normal import scores_at
from nodecast.forecasters.base import LEVELS
from nodecast.scoring.metrics import pinball
from nodecast.scoring.task import Task

LEVEL_SCORES = scores_at(LEVELS)
SHARES = np.linspace(0, 1, 6)
LOG_STRETCHES = np.linspace(-1, 0.8, 19)
# The log odds against giving up the own quantiles, and against stretching them e-fold. In an unsteady history the
# held-out stretch may be all calm or all storm, so it must speak clearly.
AGAINST_DROPPING, AGAINST_STRETCHING = 15.0, 40.0
PARTS = 8
UNREST = (0.08, 0.16)  # the spread of the parts' log mean steps, between which a history turns unsteady
BAND = (1, -2)  # the levels that bound the 95% interval
FAIR_COVERAGE = (0.935, 0.975)
FURTHER_STRETCHES = np.linspace(-0.4, 0.6, 51)
MOST_SCORED_CELLS = 4000


@dataclass(frozen=True)
class OwnQuantiles:
    """An offset from the forecast is `share` of the own one times `stretch`, and the rest the held-out errors'."""

    share: float = 0.0
    stretch: float = 1.0

    @classmethod
    def fit(
        cls,
        errors: Float[np.ndarray, " cell"],
        own: Float[np.ndarray, "level cell"],
        empirical: Float[np.ndarray, "level cell"],
        evidence: float,
        steadiness: float,
    ) -> Self:
        """The posterior mean, as if the pinball loss were that of `evidence` independent errors."""
        kept = slice(None, None, 1 + len(errors) // MOST_SCORED_CELLS)
        shares, logs = (grid.ravel() for grid in np.meshgrid(SHARES, LOG_STRETCHES))
        losses = np.array(
            [
                _loss(errors[kept], share * np.exp(log) * own[:, kept] + (1 - share) * empirical[:, kept])
                for share, log in zip(shares, logs, strict=True)
            ]
        )
        surprise = AGAINST_DROPPING * (1 - shares) + AGAINST_STRETCHING * np.abs(logs)
        belief = scipy.special.softmax(-evidence * np.log(losses + 1e-300) - (1 - steadiness) * surprise)
        share, log = float(belief @ shares), float(belief @ logs)
        # That loss hardly feels the tails, so the stretch then moves as little as will make their coverage right.
        trials = log + FURTHER_STRETCHES
        low, high = (
            share * np.outer(np.exp(trials), own[end, kept]) + (1 - share) * empirical[end, kept] for end in BAND
        )
        covered = np.mean((low <= errors[kept]) & (errors[kept] <= high), axis=1)
        wrong = np.abs(covered - covered.clip(*FAIR_COVERAGE))
        further = FURTHER_STRETCHES[np.lexsort((np.abs(FURTHER_STRETCHES), wrong))[0]]
        return cls(share, float(np.exp(log + steadiness * further)))


def steadiness_of(task: Task) -> float:
    """From 0 to 1, how far the held-out data stands for what is to come, by how evenly rough the history is."""
    if task.holds_out_runs:
        return 1.0
    changes = np.abs(np.diff(task.everything.values[..., : task.train.targets], axis=1)) / task.step
    parts = [part[~np.isnan(part)] for part in np.array_split(changes, PARTS, axis=1)]
    if not all(part.any() for part in parts):
        return 0.0
    sizes, order = np.log([part.mean() for part in parts]), np.arange(PARTS)
    unrest = np.std(sizes - np.polyval(np.polyfit(order, sizes, 1), order))  # steady growth is steady too
    return float(np.interp(unrest, UNREST, [1, 0]))


def offsets_at(offsets: Float[np.ndarray, "level *cell"], scores: np.ndarray) -> np.ndarray:
    """Quantiles at LEVELS, read at any normal scores: straight between them, and straight on beyond them."""
    upper = np.searchsorted(LEVEL_SCORES, scores).clip(1, len(LEVELS) - 1)
    below, above = (np.take_along_axis(offsets, index, axis=0) for index in (upper - 1, upper))
    return below + (above - below) * (scores - LEVEL_SCORES[upper - 1]) / np.diff(LEVEL_SCORES)[upper - 1]


def _loss(errors: Float[np.ndarray, " cell"], offsets: Float[np.ndarray, "level cell"]) -> float:
    """Each level counts by the inverse of its loss under normal errors, so that the tails have a say."""
    return float(pinball(errors - offsets, LEVELS[:, None]).mean(1) @ np.exp(LEVEL_SCORES**2 / 2))
