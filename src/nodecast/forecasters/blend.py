"""A weighted mean of forecasters, and of their own quantiles."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Float

from nodecast.data.node_change import NodeChange
from nodecast.data.windows import Origins, Window
from nodecast.forecasters.base import Forecaster, Outlook
from nodecast.scoring.new_rows import NewRows
from nodecast.scoring.task import Task
from nodecast.threads import in_parallel

Weight = float | Float[np.ndarray, "#node #target"]


@dataclass(frozen=True, eq=False)
class Blend(Forecaster):
    members: tuple[Forecaster, ...]
    weights: tuple[Weight, ...]

    @classmethod
    def of(cls, members: Sequence[Forecaster], weights: Sequence[Weight]) -> Self:
        used = [index for index, weight in enumerate(weights) if np.any(weight)]
        return cls(tuple(members[index] for index in used), tuple(weights[index] for index in used))

    @property
    def knows_empty_nodes(self) -> bool:
        return all(member.knows_empty_nodes for member in self.members)

    def predict(self, origins: Origins, steps: int) -> Window:
        return mix((Outlook(member.predict(origins, steps)) for member in self.members), self.weights).points

    def outlook(self, origins: Origins, steps: int) -> Outlook:
        return mix((member.outlook(origins, steps) for member in self.members), self.weights)

    def refit(self, task: Task) -> Self:
        return replace(self, members=tuple(in_parallel(lambda member: member.refit(task), self.members)))

    def update(self, task: NewRows) -> Self:
        return replace(self, members=tuple(member.update(task) for member in self.members))

    def with_nodes(self, change: NodeChange, task: NewRows) -> Self:
        weights = tuple(change.carried(weight) if np.ndim(weight) else weight for weight in self.weights)
        return type(self)(tuple(member.with_nodes(change, task) for member in self.members), weights)


def mix(outlooks: Iterable[Outlook], weights: Sequence[Weight]) -> Outlook:
    """The members that have quantiles give their spread around the blend's points. One outlook is held at a time."""
    points, offsets, quantile_weight = None, None, 0.0
    for outlook, weight in zip(outlooks, weights, strict=True):
        if points is None:
            points = weight * outlook.points
        else:
            points += weight * outlook.points
        if outlook.quantiles is not None and np.any(weight):
            share = float(np.mean(weight))
            own = share * (outlook.quantiles - outlook.points)
            offsets, quantile_weight = own if offsets is None else offsets + own, quantile_weight + share
    assert points is not None
    return Outlook(points, None if offsets is None else points + offsets / quantile_weight)
