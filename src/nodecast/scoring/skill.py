"""Each node's held-out error beside that of its own mean, since a pooled score hides a node that is not forecast."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from nodecast.data.scaling import Moment
from nodecast.data.windows import Window
from nodecast.scoring.metrics import cell_errors
from nodecast.scoring.task import FEWEST_RUNS, Task


@dataclass(frozen=True, eq=False)
class Skill:
    """In the data's units. With replicate runs, a node's own mean is its mean over the runs at that step."""

    error: Moment
    error_of_mean: Moment

    @classmethod
    def of(cls, task: Task, path: Window) -> Self:
        truth, values = task.answers[0], task.train.values[..., : task.train.targets]
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a node without values gets NaN
            mean = task.mean
            if len(task.everything.lengths) >= FEWEST_RUNS and task.everything.regular:
                rows = task.held_out.rows[:, None] + np.arange(1, task.horizon + 1)
                course = np.nanmean(values, 0)[rows.clip(0, values.shape[1] - 1)]
                mean = np.where(np.isnan(course), mean, course)
            guesses = task.aligned(path), np.broadcast_to(mean, truth.shape)
            errors = [np.nanmean(cell_errors(task.metric, truth, guess), (0, 1)) for guess in guesses]
        return cls(*(np.sqrt(errors) if task.metric == "rmse" else errors))
