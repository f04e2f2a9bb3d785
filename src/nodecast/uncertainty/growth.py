"""How errors grow past the horizon that was learnt: not at all for noise, as a root for a walk, faster for a curve."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

from nodecast.data.windows import Origins, Window, at_leads
from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.rollout import roll_out
from nodecast.scoring.task import Task

TRIAL_LEADS = 12  # a shorter horizon is rolled out this far, to see the growth
MOST_TRIALS, MOST_TRIAL_CELLS = 32, 4_000_000
FEWEST_LEADS = 4
WALK_POWER = 0.5  # a random walk's errors grow with this power of the lead
CHANCE_PAIRS = 25  # with so few pairs of errors, the far variance may be twice the near one by chance
STEEPEST = 3.0  # the variance of a walk's running sum grows with this power of the lead
CAUTION = 2.0  # short leads understate a walk that hides in noise, or that a model has mistaken for a return


@dataclass(frozen=True)
class Growth:
    """A `share` of the variance at the horizon grows with a `power` of the lead. The default is a random walk."""

    share: float = 1.0
    power: float = 1.0

    @classmethod
    def fit(cls, task: Task, errors: Float[np.ndarray, "origin step node target"]) -> Self:
        """`errors` reach as far as `trial_leads` says."""
        leads = errors.shape[1]
        if leads < FEWEST_LEADS:
            return cls()
        near = np.arange(leads // 4, leads // 2)
        far, sizes = near + _shift(leads), np.abs(errors / task.spread)
        pairs = np.stack([sizes[:, near], sizes[:, far]])
        pairs = pairs[:, ~np.isnan(pairs).any(0)]
        near_size, far_size = pairs.sum(1)
        if not near_size > 0:
            return cls()
        near_lead, far_lead = float(near.mean()) + 1, float(far.mean()) + 1
        ratio = max(float(far_size / near_size) ** 2 / (1 + CHANCE_PAIRS / pairs.shape[1]), 1)
        if ratio > far_lead / near_lead:
            return cls(1.0, min(float(np.log(ratio) / np.log(far_lead / near_lead)), STEEPEST))
        slope = (ratio - 1) / (far_lead - near_lead)  # of the variance, which is 1 at the near leads
        return cls(min(CAUTION * slope * task.horizon / (1 + slope * (task.horizon - near_lead)), 1.0))

    def __call__(self, horizons: Float[np.ndarray, "*cell"]) -> Float[np.ndarray, "*cell"]:
        """An error's size so many horizons ahead, over its size at the horizon."""
        return np.sqrt(1 + self.share * (np.maximum(horizons, 1) ** self.power - 1))


def trial_leads(task: Task) -> int:
    """How far forecasts must go to show the growth, and the history lets them."""
    return max(task.horizon, min(TRIAL_LEADS, int(task.everything.lengths.max()) // 3))


def _shift(leads: int) -> int:
    """From the second quarter of the leads to the last."""
    return leads - leads // 2


def errors_throughout(task: Task, forecaster: Forecaster, leads: int, ahead: int) -> Window:
    """At so many `leads`, from origins with at least `ahead` rows after them, in the training part too.

    They may be too small, but show how errors grow and hang together.
    """
    series = task.everything
    most = int(np.clip(MOST_TRIAL_CELLS // series.values[0].size, 1, MOST_TRIALS))
    origins = Origins.between(series, task.width - 1, ahead)
    if len(origins) > most:  # one origin's far truths are the next one's near ones, so their noise cancels in a ratio
        origins = origins[np.flatnonzero((origins.rows - origins.rows[-1]) % _shift(leads) == 0)[-most:]]
    path = roll_out(forecaster, origins.apart(leads), leads, task.horizon).points
    truth, at = origins.truth(leads)
    errors = truth - at_leads(origins.last(), np.nan_to_num(path), at)
    return np.where(origins.silence()[:, None] > 0, np.nan, errors)


def lead_power(errors: Float[np.ndarray, "origin step node target"]) -> float:
    """The power of the lead with which errors grow within the horizon."""
    sizes = np.nansum(np.abs(errors), (0, 2, 3)) / np.maximum(np.sum(~np.isnan(errors), (0, 2, 3)), 1)
    if len(sizes) == 1 or not sizes.all():
        return WALK_POWER
    return float(np.clip(np.polyfit(np.log(np.arange(1, len(sizes) + 1)), np.log(sizes), 1)[0], 0, STEEPEST / 2))
