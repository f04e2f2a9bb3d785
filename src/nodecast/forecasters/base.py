"""The interface of every model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from jaxtyping import Float

from nodecast.data.node_change import NeedsNewFit, NodeChange
from nodecast.data.windows import Origins, Window
from nodecast.scoring.new_rows import NewRows
from nodecast.scoring.task import Task
from nodecast.threads import in_parallel

# The levels at which a forecaster gives its own quantiles.
LEVELS = np.array([0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975, 0.99])
FEWEST_BATCHED, LARGEST_BATCH = 4, 10  # origins
MEDIAN = len(LEVELS) // 2
LEVEL_MASSES = np.diff([0, *(LEVELS[1:] + LEVELS[:-1]) / 2, 1])  # the chance that lies nearest to each
Quantiles = Float[np.ndarray, "level origin quantile_step node target"]  # a rollout has them for its first steps


@dataclass(frozen=True, eq=False)
class Outlook:
    """A point forecast and, from a forecaster that has its own, ordered quantiles at LEVELS."""

    points: Window
    quantiles: Quantiles | None = None

    @property
    def means(self) -> Window:
        """What adds up over steps. The medians of skewed counts add up to too little."""
        return self.points if self.quantiles is None else np.tensordot(LEVEL_MASSES, self.quantiles, 1)

    def completed(self, origins: Origins, guess: Float[np.ndarray, "#node target"]) -> Outlook:
        """With a `guess` for each node that has no history and got no forecast."""
        unseen = np.isnan(origins.last())
        if not unseen.any():
            return self
        lacking = unseen & np.isnan(self.points)
        quantiles = None if self.quantiles is None else np.where(lacking[:, :1], guess, self.quantiles)
        return Outlook(np.where(lacking, guess, self.points), quantiles)


class Forecaster(ABC):
    """A fitted model: a frozen dataclass of arrays.

    It is made by a function of a Task, which learns from `task.train`. The held-out origins may settle its choices,
    but are never trained on.
    """

    any_horizon: ClassVar[bool] = False  # whether it sees past the task's horizon by itself

    @property
    def knows_empty_nodes(self) -> bool:
        """Whether it can forecast a node that was zero throughout the fit, from what all nodes share."""
        return False

    @abstractmethod
    def predict(self, origins: Origins, steps: int) -> Window:
        """The targets at 1 to `steps` whole steps ahead, in the data's units. `steps` is within the task's horizon.

        A node without any history may get NaN. The array must be a new one, as callers change it in place.
        """

    def outlook(self, origins: Origins, steps: int) -> Outlook:
        """What `predict` gives, with the forecaster's own quantiles if it has any."""
        return Outlook(self.predict(origins, steps))

    def refit(self, task: Task) -> Self:
        """Learn from the held-out data too, once it has served to choose and to calibrate."""
        return self

    def update(self, task: NewRows) -> Self:
        """Learn from a history that has grown or been revised, in a tenth of a fit's time, with the same choices."""
        return self.refit(task)

    def with_nodes(self, change: NodeChange, task: NewRows) -> Self:
        """The same model for the task's nodes. `update` follows."""
        raise NeedsNewFit


def in_batches(predict: Callable[[Origins], np.ndarray], origins: Origins, rows: int = 2048) -> np.ndarray:
    """Predict in batches of about `rows` nodes. A batch has one origin or a fixed number, so little is compiled."""
    size = 1 if len(origins) < FEWEST_BATCHED else int(np.clip(rows // origins.series.nodes, 1, LARGEST_BATCH))
    parts = in_parallel(predict, list(origins.batches(size)))
    return (np.concatenate(parts) if len(parts) > 1 else parts[0])[: len(origins)]
