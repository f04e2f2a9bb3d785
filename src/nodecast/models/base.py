"""The interface of every model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

import numpy as np

from nodecast.data.windows import Origins, Window
from nodecast.models.task import Task
from nodecast.nn.parallel import in_parallel


class Forecaster(ABC):
    """A fitted model: a frozen, `stored` dataclass of arrays.

    It is made by a function of a Task, which learns from `task.train`. The held-out origins may settle its choices,
    but are never trained on.
    """

    @abstractmethod
    def predict(self, origins: Origins, steps: int) -> Window:
        """The targets at 1 to `steps` whole steps ahead, in the data's units. `steps` is within the task's horizon.

        The array must be a new one, as callers change it in place.
        """

    def refit(self, task: Task) -> Self:
        """Learn from the held-out data too, once it has served to choose and to calibrate."""
        return self


def in_batches(predict: Callable[[Origins], np.ndarray], origins: Origins, rows: int = 2048) -> np.ndarray:
    """Predict in batches of about `rows` nodes. A batch has one origin or a fixed number, so little is compiled."""
    size = 1 if len(origins) < 4 else int(np.clip(rows // origins.series.nodes, 1, 10))
    parts = in_parallel(predict, list(origins.batches(size)))
    return (np.concatenate(parts) if len(parts) > 1 else parts[0])[: len(origins)]
