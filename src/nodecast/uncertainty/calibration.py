"""Intervals and joint sample paths, from errors on held-out origins.

An error is `size × draw`, mixed with the forecaster's own quantiles where it has any. The draws follow the held-out
errors' own distribution, each over a size that was fitted without it. Intermittent cells have a model of their own.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from jaxtyping import Float

from nodecast.data.windows import Window
from nodecast.forecasters.base import Forecaster, Outlook
from nodecast.mechanism.effects import relative_errors
from nodecast.scoring.task import Task
from nodecast.uncertainty.copula import Copula
from nodecast.uncertainty.growth import WALK_POWER, Growth, errors_throughout, lead_power, trial_leads
from nodecast.uncertainty.own_quantiles import LEVEL_SCORES, OwnQuantiles, steadiness_of
from nodecast.uncertainty.recent import Recent
from nodecast.uncertainty.revisions import Revisions
from nodecast.uncertainty.sizes import ErrorSizes
from nodecast.uncertainty.tables import Table, look_up, quantile_table
from nodecast.uncertainty.zeros import Intermittence

FEWEST_REGULAR = 20  # with fewer errors outside the intermittent cells, those count too
FEWEST_FOR_SKEW = 200  # fewer draws are mirrored
FEWEST_EPISODES = 4  # fewer cannot show how errors grow and hang together
MOST_DOUBT = 1.2
DOUBT = 2.0  # a size that rests on n independent errors is raised by 1 + DOUBT / n, much as Student's t would

Courses = Float[np.ndarray, "trial step node target"]


@dataclass(frozen=True, eq=False)
class Calibration:
    sizes: ErrorSizes
    draws: Table
    copula: Copula
    relative_error: Float[np.ndarray, " lead"]
    count: int  # about how many independent errors all this rests on
    intermittence: Intermittence = field(default_factory=Intermittence)
    own: OwnQuantiles = field(default_factory=OwnQuantiles)
    revisions: Revisions | None = None  # of the latest values, which errors on settled ones do not show

    @classmethod
    def fit(cls, task: Task, held_out: Outlook, forecaster: Forecaster) -> Self:
        """`held_out` is forecast by models that have neither learnt from those truths nor been weighed by them."""
        (truth, leads), forecast = task.answers, task.aligned(held_out.points)
        recent, errors = Recent.of(task.held_out), truth - forecast
        intermittence = Intermittence.fit(task, forecast)
        regular = regular_errors(task, forecast, intermittence, held_out.quantiles is not None)
        courses, growth = _courses_and_growth(task, forecaster, errors)
        short_courses = courses if _is_short(task) else None
        power = WALK_POWER if short_courses is None else lead_power(short_courses)
        sizes = ErrorSizes.fit(task, recent, forecast, regular, growth, power)
        expected = sizes(recent, forecast, leads)
        for fold in task.folds:
            others = np.where(fold[:, None, None, None], np.nan, regular)
            if not np.isnan(others).all((0, 1, 2)).any():
                expected[fold] = ErrorSizes.fit(task, recent, forecast, others, growth, power)(recent, forecast, leads)[
                    fold
                ]
        seen = ~np.isnan(regular)
        draws = centred_table((regular / expected)[seen]) * min(1 + DOUBT / task.evidence, MOST_DOUBT)
        own = OwnQuantiles()
        if held_out.quantiles is not None:
            offsets = np.stack([task.aligned(level) for level in held_out.quantiles]) - forecast
            spread = np.broadcast_to(task.spread, seen.shape)[seen]
            empirical = np.outer(look_up(draws, LEVEL_SCORES), expected[seen])
            own = OwnQuantiles.fit(
                regular[seen] / spread,
                offsets[:, seen] / spread,
                empirical / spread,
                task.evidence,
                steadiness_of(task),
            )
        if short_courses is None:
            copula = Copula.fit(errors / expected, task.same_nodes, steadiness_of(task), courses)
        else:
            copula = Copula.fit(short_courses, task.same_nodes, steadiness_of(task))
        return cls(
            sizes=sizes,
            draws=draws,
            copula=copula,
            relative_error=relative_errors(task, held_out.points),
            count=int(min(np.sum(~np.isnan(errors)), task.episodes * errors[0, 0].size)),
            intermittence=intermittence,
            own=own,
        )

    @property
    def horizon(self) -> int:
        return self.sizes.features.horizon


def _is_short(task: Task) -> bool:
    return not task.holds_out_runs and task.episodes < FEWEST_EPISODES


def regular_errors(task: Task, forecast: Window, intermittence: Intermittence, own_quantiles: bool) -> Window:
    """The held-out errors, without those of constant series and intermittent cells if that leaves enough."""
    truth, leads = task.answers
    errors = truth - forecast
    regular = np.where(task.varies, errors, np.nan)
    if events := intermittence.events(task.held_out, forecast, leads, rare_only=own_quantiles):
        regular[events.cells] = np.nan
    return errors if np.sum(~np.isnan(regular)) < min(FEWEST_REGULAR, np.sum(~np.isnan(errors))) else regular


def _courses_and_growth(task: Task, forecaster: Forecaster, errors: Window) -> tuple[Courses | None, Growth]:
    """The courses are errors from all over the history, in steps; None where the held-out ones are enough."""
    short, leads = _is_short(task), trial_leads(task)
    if not short and leads == task.horizon:
        return None, Growth.fit(task, errors)
    throughout = errors_throughout(task, forecaster, leads, task.horizon if short else leads)
    if np.isnan(throughout[:, : task.horizon]).all():
        return None, Growth.fit(task, errors)
    return throughout[:, : task.horizon] / task.step, Growth.fit(task, throughout)


def centred_table(draws: Float[np.ndarray, " cell"]) -> Table:
    """Centred on the median, as a held-out bias need not last. What it added to the errors' size stays."""
    centred = draws - np.median(draws)
    centred *= np.abs(draws).mean() / (np.abs(centred).mean() + 1e-300)
    if len(draws) < FEWEST_FOR_SKEW:
        return quantile_table(np.concatenate([draws, -draws]))
    return quantile_table(centred)
