"""Where a ridge alone explains nearly everything, it carries over to another system better than its network does."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool

from nodecast.data.node_change import NodeChange
from nodecast.data.windows import Origins, Window
from nodecast.forecasters.ridge import Ridge
from nodecast.forecasters.views import View
from nodecast.scoring.task import Task

WINDOW_SHARES = (1.0, 0.75)
NEARLY_EXACT = 0.005  # of the change from the last value


@dataclass(frozen=True, eq=False)
class Witnesses:
    """Plain ridges on two lengths of window. With a third forecast, two of the three can bear each other out."""

    ridges: tuple[Ridge, ...]

    @classmethod
    def fit(cls, task: Task, last_value_error: float) -> Witnesses | None:
        """None unless they are nearly exact on held-out data, as two ridges can also agree in a large error."""
        view, ridges = View.fit(task), []
        for share in WINDOW_SHARES:
            ridges.append(Ridge.through(replace(view, width=int(share * view.width)), task)[0])
            if task.error(ridges[-1].predict(task.held_out, task.horizon)) > NEARLY_EXACT * last_value_error:
                return None
        return cls(tuple(ridges))

    def with_nodes(self, change: NodeChange, task: Task) -> Witnesses:
        return Witnesses(tuple(ridge.with_nodes(change, task) for ridge in self.ridges))

    def verdict(self, origins: Origins, third: Window) -> tuple[Bool[np.ndarray, "origin 1 node target"], Window]:
        """Where another forecast is nearly the same as the middle one, and that one's change from the last value."""
        low, middle, high = np.sort([*(ridge.predict(origins, third.shape[1]) for ridge in self.ridges), third], 0)
        with np.errstate(invalid="ignore"):  # a forecast that has exploded agrees with nothing
            gap, change = np.minimum(middle - low, high - middle), middle - origins.last()
            return gap.mean(1, keepdims=True) < NEARLY_EXACT * np.abs(change).mean(1, keepdims=True), change
