"""What a Model keeps of the search for a law, whether or not that law has any weight in its forecasts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Float

from nodecast.data.node_change import NodeChange
from nodecast.data.series import Series
from nodecast.data.windows import Origins
from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.blend import Blend
from nodecast.forecasters.cumulative import Cumulative, increment_task
from nodecast.forecasters.equations.law import Law
from nodecast.forecasters.equations.model import Equations
from nodecast.forecasters.equations.segments import Segments
from nodecast.scoring.task import Task

MOST_STATES, MOST_STARTS = 48, 16  # that are filtered, to learn where the system has been
FIRST_ROWS = 12  # from which a run's start is estimated
NOISE_BELOW_ZERO = 0.25  # in standard deviations: how far below zero the estimate of an amount may be

ByNode = Float[np.ndarray, "node coordinate"]


@dataclass(frozen=True, eq=False)
class Territory:
    """Summaries of the states in the data, in its units, so that a law can be used without it."""

    low: ByNode
    high: ByNode
    centre: ByNode
    spread: ByNode
    starts: Float[np.ndarray, "3 node coordinate"]  # the lowest, the mean and the highest of the runs' first states
    known: Float[np.ndarray, "node known"]  # each known covariate's median
    shared: Bool[np.ndarray, " known"]  # whether all nodes have the same values of it
    amounts: Bool[np.ndarray, " coordinate"]  # whether it is never below zero
    steps: int  # of the longest run

    @classmethod
    def of(cls, model: Equations, series: Series) -> Self:
        runs = np.flatnonzero(series.lengths > 1)[:MOST_STARTS]
        openings = Segments.cut(series, runs, 0 * runs, np.minimum(series.lengths[runs], FIRST_ROWS))
        with np.errstate(all="ignore"):
            firsts = model.tracker.space.state(model.tracker.filtered(model.law, openings)[:, 0])
        later = model.filtered(Origins.between(series.select(runs), 1, 0).thin(MOST_STATES))
        both = np.concatenate([firsts, later])
        amounts = both.min((0, 1)) >= -NOISE_BELOW_ZERO * both.std((0, 1))
        amounts[series.unknown :] = model.law.hidden == "susceptible"
        firsts, later, both = (np.where(amounts, states.clip(0), states) for states in (firsts, later, both))
        starts = np.stack([firsts.min(0), firsts.mean(0), firsts.max(0)])
        in_runs = np.arange(series.values.shape[1]) < series.lengths[:, None]
        known = np.nan_to_num(series.values[..., series.unknown :][in_runs])
        medians = np.sort(known, 0)[(len(known) - 1) // 2]  # a value that occurs, so that a treatment is on or off
        shared = np.all(known == known[:, :1], (0, 1))
        steps = int(np.ceil(series.times[np.arange(len(series.lengths)), series.lengths - 1].max()))
        return cls(both.min(0), both.max(0), later.mean(0), both.std(0), starts, medians, shared, amounts, steps)


@dataclass(frozen=True, eq=False)
class FoundLaw:
    best: Law
    draws: Law  # with an axis of members
    territory: Territory


@dataclass(frozen=True, eq=False)
class LawRecord:
    reason: str  # why a law counts as found, or why none does
    found: FoundLaw | None = None

    @classmethod
    def among(cls, models: Iterable[object], task: Task) -> Self | None:
        """None if no law was looked for."""
        for model in models:
            if isinstance(model, Blend) and (record := cls.among(model.members, task)):
                return record
            if isinstance(model, Cumulative) and isinstance(model.inner, Equations):
                return cls._of(model.inner, increment_task(task, model.totals).everything)
            if isinstance(model, Equations):
                return cls._of(model, task.everything)
        return None

    @classmethod
    def _of(cls, model: Equations, series: Series) -> Self:
        if not model.verdict.found:
            return cls(model.verdict.reason)
        return cls(model.verdict.reason, FoundLaw(model.law, model.members, Territory.of(model, series)))

    def updated(self, forecaster: Forecaster, task: Task, change: NodeChange | None) -> Self:
        """A law that has no weight in the forecasts learns nothing from new rows."""
        if record := self.among([forecaster], task):
            return record
        return self if change is None else type(self)("The nodes have changed since a law was looked for. Fit again.")
