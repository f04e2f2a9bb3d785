"""The one rule for weighing forecasters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import iadd
from typing import Self

import numpy as np
from jaxtyping import Float

from nodecast.data.windows import Origins, Window
from nodecast.forecasters.base import Forecaster
from nodecast.scoring.metrics import cell_errors
from nodecast.scoring.task import Task
from nodecast.seeds import Stream
from nodecast.threads import in_parallel

ROUNDS, RESAMPLES, MOST_CELLS = 8, 12, 12_000
LEAST_WEIGHT = 0.05


@dataclass(frozen=True, eq=False)
class Blend(Forecaster):
    members: tuple[Forecaster, ...]
    weights: tuple[float, ...]

    @classmethod
    def of(cls, members: Sequence[Forecaster], weights: Float[np.ndarray, " member"]) -> Self:
        used = np.flatnonzero(weights).tolist()
        return cls(tuple(members[index] for index in used), tuple(weights[used].tolist()))

    def predict(self, origins: Origins, steps: int) -> Window:
        if len(self.members) == 1:
            return self.members[0].predict(origins, steps)
        pairs = zip(self.members, self.weights, strict=True)
        return reduce(iadd, (member.predict(origins, steps) * weight for member, weight in pairs))

    def refit(self, task: Task) -> Self:
        return replace(self, members=tuple(in_parallel(lambda member: member.refit(task), self.members)))


def weigh(task: Task, paths: Sequence[Window]) -> Float[np.ndarray, " member"]:
    """Weights for forecasts from the held-out origins.

    Members join a blend one at a time, each time the one that lowers its error most. Averaging that over resampled
    stretches of origins keeps a narrow or lucky lead from taking all the weight.
    """
    truth = task.answers[0] / task.spread
    scored = np.flatnonzero(~np.isnan(cell_errors(task.metric, truth, np.zeros_like(truth))))
    rng = task.rng(Stream.BLEND)
    cells = rng.choice(scored, min(len(scored), MOST_CELLS), replace=False)
    forecasts = np.stack([(task.aligned(path) / task.spread).ravel()[cells] for path in paths])
    stretches = min(len(truth), 8)
    stretch = cells // truth[0].size * stretches // len(truth)
    truth, votes = truth.ravel()[cells], np.zeros(len(paths))
    for emphasis in rng.dirichlet(np.ones(stretches), RESAMPLES):
        total, picks, errors = np.zeros_like(truth), [], []
        for size in range(1, ROUNDS + 1):
            trials = cell_errors(task.metric, truth, (total + forecasts) / size) @ emphasis[stretch]
            picks.append(int(np.argmin(trials)))
            errors.append(trials[picks[-1]])
            total += forecasts[picks[-1]]
        best = picks[: np.argmin(errors) + 1]
        votes += np.bincount(best, minlength=len(paths)) / len(best)
    votes[votes < LEAST_WEIGHT * RESAMPLES] = 0
    return votes / votes.sum()
