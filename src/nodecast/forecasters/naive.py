"""`last-value` and `seasonal`: the forecasts that any model must beat."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from nodecast.data.node_change import NodeChange
from nodecast.data.scaling import Moment, moments
from nodecast.data.windows import Origins, Window
from nodecast.errors import NodecastError, require_count
from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.spec import ModelSpec
from nodecast.scoring.task import Task


@dataclass(frozen=True, eq=False)
class Repeat(Forecaster):
    """Repeats the last `season` steps. A node with no history gets its mean."""

    season: int
    mean: Moment

    @classmethod
    def fit(cls, task: Task, season: int | None = None) -> Self:
        if season is None and not task.seasons:
            raise NodecastError("No season was found in the data. Give one with season=, or use another model.")
        mean = moments(task.reference.values, task.same_nodes)[0]
        if season is not None:
            require_count("season", season)
        candidates = [cls(length, mean) for length in ([season] if season else task.seasons)]
        return min(candidates, key=lambda model: task.error(model.predict(task.held_out, task.horizon)))

    def predict(self, origins: Origins, steps: int) -> Window:
        past = origins.past(-np.arange(1, steps + 1) % self.season)
        return np.where(np.isnan(past), self.mean, past)[..., : origins.series.targets]

    def with_nodes(self, change: NodeChange, task: Task) -> Self:
        return type(self)(self.season, moments(task.reference.values, task.same_nodes)[0])


LAST_VALUE = ModelSpec(fit=partial(Repeat.fit, season=1), stores={"Repeat": Repeat}, takes_increments=False)
SEASONAL = ModelSpec(
    fit=Repeat.fit, stores={"Repeat": Repeat}, options=("season",), suits=lambda task: bool(task.seasons)
)
