"""A running total is forecast through its increments."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from nodecast.data.node_change import NodeChange
from nodecast.data.outliers import hidden, wild_cells
from nodecast.data.series import Series
from nodecast.data.windows import Origins, Window
from nodecast.forecasters.base import Forecaster
from nodecast.scoring.new_rows import NewRows
from nodecast.scoring.task import Task

AnyTask = TypeVar("AnyTask", bound=Task)
CORRECTIONS = 0.1  # the most that a running total falls, as a share of what it rises


@dataclass(frozen=True, eq=False)
class Cumulative(Forecaster):
    inner: Forecaster
    totals: tuple[int, ...]  # which targets are running totals

    @classmethod
    def fit(cls, task: Task, totals: tuple[int, ...], fit: Callable[[Task], Forecaster]) -> Self:
        return cls(fit(increment_task(task, totals)), totals)

    def predict(self, origins: Origins, steps: int) -> Window:
        return self.accumulate(origins, self._rates(self.increments(origins), steps))

    def refit(self, task: Task) -> Self:
        return replace(self, inner=self.inner.refit(increment_task(task, self.totals)))

    def update(self, task: NewRows) -> Self:
        return replace(self, inner=self.inner.update(increment_task(task, self.totals)))

    def with_nodes(self, change: NodeChange, task: NewRows) -> Self:
        return replace(self, inner=self.inner.with_nodes(change, increment_task(task, self.totals)))

    def _rates(self, increments: Origins, steps: int) -> Window:
        """A total that was seen only once has no increments to go by, and stays where it is."""
        outlook, totals = self.inner.outlook(increments, steps), list(self.totals)
        outlook.points[..., totals] = outlook.completed(increments, np.zeros((1, 1))).means[..., totals]
        return outlook.points

    def increments(self, origins: Origins) -> Origins:
        return origins.on(_increments(origins.series, self.totals))

    def accumulate(self, origins: Origins, path: Window) -> Window:
        """A total that was last seen before the origin has grown since, at about the first forecast rate."""
        totals = list(self.totals)
        rates, age = path[..., totals].clip(0), origins.silence()[:, None][..., totals]
        path[..., totals] = np.nan_to_num(origins.last()[..., totals]) + age * rates[:, :1] + rates.cumsum(1)
        return path


def increment_task(task: AnyTask, totals: tuple[int, ...]) -> AnyTask:
    """A backlog that is reported at once is a wild increment, though the total is not wild."""
    increments = (_increments(series, totals) for series in (task.train, task.everything))
    related = tuple(_increments(series, _rising(series)) for series in task.related)
    tamed = (hidden(series, wild_cells(series, task.same_nodes)) for series in increments)
    return replace(task.on(*tamed), related=related)


def _rising(series: Series) -> tuple[int, ...]:
    """The targets of a related history that are running totals too. It may have others, and in any order."""
    changes = np.diff(series.values[..., : series.targets], axis=1)
    rises, falls = (np.nansum(side.clip(0), (0, 1, 2)) for side in (changes, -changes))
    return tuple(np.flatnonzero(falls < CORRECTIONS * rises).tolist())


def _increments(series: Series, totals: tuple[int, ...]) -> Series:
    """Growth per step since the previous observation."""
    values = series.values.copy()
    for total in totals:
        before = series.neighbours[0][:, :-1, :, total]
        earlier = np.take_along_axis(series.values[..., total], before.clip(0), 1)
        gaps = series.times[:, 1:, None] - np.take_along_axis(series.times[..., None], before.clip(0), 1)
        values[:, 1:, :, total] = (series.values[:, 1:, :, total] - earlier) / gaps
        values[:, 0, :, total] = np.nan
    return series.with_values(values)
