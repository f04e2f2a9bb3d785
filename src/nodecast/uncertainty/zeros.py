"""Rare counts and intermittent series. Their next value is zero with some chance, and otherwise of a usual size.

An error around the forecast cannot describe that: it is nearly always zero, and now and then out of all proportion.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
import scipy
from jaxtyping import Bool, Float

from nodecast.data.scaling import Moment, by_series
from nodecast.data.series import Series
from nodecast.data.windows import Leads, Origins, Window
from nodecast.scoring.task import Task
from nodecast.uncertainty.tables import Table, look_up, quantile_table

LONG_SPAN, SHORT_SPAN = 128, 12  # rows over which events are counted
AWAKE = 5  # after so many events in a row, a series has left zero behind
FEWEST_VALUES = 6
ZERO_SHARE = 0.3  # of the values in either span, from which a series counts as intermittent
ACTIVE = 3.0  # usual sizes: a forecast above this has done so too
RARE = 0.25  # usual sizes: a forecast below this says that the next value is most likely zero
SHORT_PRIOR = 4.0  # the short span's rate starts from the long one's, as if that had so many values
# The log odds of an event: a constant, the long and the short span's, the forecast, and the lead.
USUAL_WEIGHTS = (0.0, 0.75, 0.25, 0.0, 0.0)
PULL = np.diag([10.0, 30.0, 10.0, 2.0, 10.0])  # towards those weights, in independent cells
ITERATIONS = 8
PRIOR_SIZES = 20  # how many of all the data's sizes are set beside the held-out ones
RAREST = 1e-9


@dataclass(frozen=True, eq=False)
class Events:
    """The cells of a forecast that are intermittent, and for each the chance and the size of a value above zero."""

    cells: Bool[np.ndarray, "origin step node target"]
    chance: Window
    size: Window
    table: Table  # of an event's value over its `size`
    whole: Bool[np.ndarray, "origin 1 node target"]

    def at(self, scores: Float[np.ndarray, "draw #origin #step #node #target"]) -> np.ndarray:
        among_events = 1 - scipy.special.ndtr(-scores) / self.chance
        values = self.size * look_up(self.table, scipy.special.ndtri(among_events.clip(RAREST, 1 - RAREST)))
        return np.where(among_events > 0, np.where(self.whole, np.maximum(values.round(), 1), values), 0)


@dataclass(frozen=True, eq=False)
class Intermittence:
    """The defaults need no fit: they take the chance from a series' own record, and sizes as all alike."""

    usual_size: Moment | float = np.nan  # the median value that follows a zero
    weights: Float[np.ndarray, " feature"] = field(default_factory=lambda: np.array(USUAL_WEIGHTS))
    table: Table = field(default_factory=lambda: quantile_table(np.ones(1)))

    @classmethod
    def fit(cls, task: Task, forecast: Window) -> Self:
        if not np.any(task.everything.values[..., : task.train.targets] == 0):
            return cls()
        restarts = by_series(_restarts(task.everything), task.same_nodes)
        usual_size, (truth, leads) = _median(restarts), task.answers
        cells, features, size = _describe(task.held_out, forecast, leads, usual_size)
        cells &= ~np.isnan(truth)
        x = np.stack([np.broadcast_to(feature, cells.shape)[cells] for feature in features], 1)
        ratios = (restarts / usual_size)[~np.isnan(restarts)]
        prior = np.quantile(ratios, (np.arange(PRIOR_SIZES) + 0.5) / PRIOR_SIZES) if len(ratios) else np.ones(1)
        # Each held-out value is seen once from every lead.
        sample = np.concatenate([(truth / size)[cells & (truth > 0)], prior.repeat(task.horizon)])
        table = np.exp(quantile_table(np.log(sample)))
        return cls(usual_size, _fit_log_odds(x, truth[cells] > 0, task.horizon), table)

    def events(self, origins: Origins, forecast: Window, leads: Leads, rare_only: bool) -> Events | None:
        """A forecaster with its own quantiles knows of zeros, and needs this for the `rare_only`."""
        values = origins.series.values[..., : origins.series.targets]
        if not np.any(values == 0):
            return None
        cells, features, size = _describe(origins, forecast, leads, self.usual_size)
        if rare_only:
            cells &= forecast < RARE * size
        if not cells.any():
            return None
        chance = scipy.special.expit(
            sum(weight * feature for weight, feature in zip(self.weights, features, strict=True))
        )
        whole = ~np.any(values % 1 > 0, axis=1, keepdims=True) & ~(np.asarray(self.usual_size) < 1)
        return Events(cells, np.maximum(chance, RAREST), size, self.table, whole[origins.runs])


def _describe(
    origins: Origins, forecast: Window, leads: Leads, usual_size: Moment | float
) -> tuple[Bool[np.ndarray, "origin step node target"], list[np.ndarray], Window]:
    """Which cells are intermittent, the features of their chance, and the size of their events."""
    series = origins.series
    values = series.values[..., : series.targets]
    in_history = _median(by_series(_restarts(series), per_node=True))
    size = np.nan_to_num(np.where(np.isnan(usual_size), in_history, usual_size), nan=1)
    seen, seen_lately = _counts(origins, values >= 0, LONG_SPAN, SHORT_SPAN)
    events, events_lately, streak = _counts(origins, values > 0, LONG_SPAN, SHORT_SPAN, AWAKE)
    rate = (events + 0.5) / (seen + 1)
    rate_lately = (events_lately + SHORT_PRIOR * rate) / (seen_lately + SHORT_PRIOR)
    cells = (np.minimum(rate, rate_lately) <= 1 - ZERO_SHARE) & (seen >= FEWEST_VALUES) & (forecast <= ACTIVE * size)
    cells &= (streak < AWAKE) & ~np.any(values < 0, axis=1, keepdims=True)[origins.runs]
    expected = np.log1p(np.clip(forecast / size, 0, ACTIVE))
    lead = np.log(np.maximum(leads, 1))[..., None, None]
    features = [np.ones((1, 1, 1, 1)), _log_odds(rate), _log_odds(rate_lately), expected, lead]
    return cells, features, np.fmax(size, forecast)


def _log_odds(chance: Window) -> Window:
    """Importing scipy.special for this would take longer than a small forecast."""
    return np.log(chance / (1 - chance))


def _counts(origins: Origins, cells: Bool[np.ndarray, "run time node target"], *spans: int) -> list[np.ndarray]:
    """How many of the cells lie in each span of rows up to each origin."""
    totals = np.pad(cells.cumsum(1, dtype=np.int32), ((0, 0), (1, 0), (0, 0), (0, 0)))
    runs, ends = origins.runs[:, None], origins.rows[:, None] + 1
    return [totals[runs, ends] - totals[runs, (ends - span).clip(0)] for span in spans]


def _restarts(series: Series) -> Float[np.ndarray, "run time node target"]:
    """The positive values that follow a zero, and NaN elsewhere. Unlike all positive values, they leave out peaks."""
    values = series.values[..., : series.targets]
    return np.where((values[:, :-1] == 0) & (values[:, 1:] > 0), values[:, 1:], np.nan)


def _median(values: Float[np.ndarray, "row node target"]) -> Moment:
    """The lower one, which is a value that occurred. NaN where there is none."""
    table = pd.DataFrame(values.reshape(len(values), values.shape[1] * values.shape[2]))
    return table.quantile(0.5, interpolation="lower").to_numpy(float).reshape(values.shape[1:])


def _fit_log_odds(
    x: Float[np.ndarray, "cell feature"], happened: Bool[np.ndarray, " cell"], repeats: int
) -> Float[np.ndarray, " feature"]:
    """Logistic regression by Newton's method, on cells that each stand `repeats` times."""
    weights = usual = np.array(USUAL_WEIGHTS)
    for _ in range(ITERATIONS):
        chance = scipy.special.expit(x @ weights)
        curvature = x.T * (chance * (1 - chance)) @ x / repeats + PULL
        step = np.linalg.solve(curvature, x.T @ (happened - chance) / repeats - PULL @ (weights - usual))
        weights = weights + step / max(np.abs(step).max(), 1)  # a full step can overshoot
    return weights
