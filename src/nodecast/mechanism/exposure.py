"""What the known covariates do to each series: at once, a step or two later, or as their exposure builds up.

Each series' level is regressed on such exposures, with errors that wander. So an effect has its own pace, whatever the
series' memory, and holds all that reaches the node through others.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from nodecast.data.scaling import Scaling, moments
from nodecast.data.series import Series
from nodecast.data.windows import Origins
from nodecast.mechanism.clock import Clock, Columns
from nodecast.mechanism.estimates import DRAWS, LARGEST_CHANCE, SCALE_SERIES, SCALES, Estimator, Terms, clear_chance
from nodecast.mechanism.evidence import spread_of_origins
from nodecast.mechanism.screening import TINY, partial_out
from nodecast.mechanism.stability import SPARE_ROWS
from nodecast.mechanism.wander import Gaps, Wander

DELAYS, HALF_LIVES = 3, np.array([1.0, 3.0, 9.0, 27.0])  # in steps
SHAPES = DELAYS + len(HALF_LIVES)

FIRST_LOOK, FURTHER_SHAPE = 0.005, 0.15  # the chances at which a shape enters a first fit, and joins a found one
WILD_MISS = 3.0  # mean misses, past which a row counts for less


@dataclass(frozen=True, eq=False)
class CovariateResponse:
    """The first member holds only the effects that were found. The others are draws, with the doubtful ones too."""

    scaling: Scaling
    usual: Float[np.ndarray, "node known"]  # the covariates' medians, at which they have no effect
    weights: Float[np.ndarray, "member node target known shape"]  # scaled units for each of the covariate's own

    @classmethod
    def fit(cls, series: Series, rng: np.random.Generator) -> Self:
        known = pd.DataFrame(series.values[..., series.unknown :].reshape(series.times.size, -1))
        usual = known.median().fillna(0).to_numpy(float).reshape(series.nodes, series.known)
        origins = spread_of_origins(series, 0)
        spread = moments(series.values[..., series.unknown :], False)[1][0, :, None]
        shapes = exposures(series, usual)[origins.runs, origins.rows] / spread
        shapes = shapes.reshape(len(origins), series.nodes, -1)
        levels = series.values[origins.runs, origins.rows, :, : series.targets]
        scalings = [Scaling.fit(series, True, *scale) for scale in SCALES]
        clock = Clock.at(origins, scalings[-1])
        clock = Clock(clock.straight, clock.seasons)  # the errors wander as a curve would
        scaling = min(scalings, key=lambda each: _error(each, levels, shapes, clock))
        scaled, weights = scaling.apply(levels), np.zeros((1 + DRAWS, *levels.shape[1:], shapes.shape[2]))
        enough = (np.sum(~np.isnan(levels), 0) > SHAPES + SPARE_ROWS) & shapes.any((0, 2))[:, None]
        estimators = {
            (node, target): _estimator(scaled[:, node, target], shapes[:, node], origins, clock)
            for node, target in np.argwhere(enough)
        }
        # A covariate that clearly moves one series needs less to show that it moves another.
        none, strict = (
            np.zeros(shapes.shape[2], bool),
            clear_chance(shapes.shape[2] * int(enough.sum())),
        )
        clear = [none, *(each.with_clear(none, ~none, strict) for each in estimators.values())]
        chances = np.where(_all_shapes(np.any(clear, 0)), LARGEST_CHANCE, strict)
        for (node, target), estimator in estimators.items():
            weights[:, node, target] = _members(estimator, chances, rng)
        return cls(scaling, usual, weights.reshape(*weights.shape[:3], series.known, SHAPES) / spread)

    @property
    def found(self) -> Bool[np.ndarray, " known"]:
        return np.asarray(self.weights[0].any((0, 1, 3)))

    def effects(
        self, origins: Origins, changed: Origins, forecast: Float[np.ndarray, "origin step node target"]
    ) -> Float[np.ndarray, "member origin step node target"]:
        """In the data's units: how the `forecast` from the origins moves, if their covariates are `changed`."""
        ahead = origins.runs[:, None], origins.rows[:, None] + np.arange(1, forecast.shape[1] + 1)
        more = exposures(changed.series, self.usual)[ahead] - exposures(origins.series, self.usual)[ahead]
        scaled = np.nan_to_num(self.scaling.apply(forecast))
        departures = np.einsum("osnkh,mntkh->mosnt", more, self.weights)
        return self.scaling.undo(scaled + departures) - self.scaling.undo(scaled)


def exposures(series: Series, usual: Float[np.ndarray, "node known"]) -> Float[np.ndarray, "run row node known shape"]:
    """The covariates' excess over the usual, as each shape of effect feels it. There was none before a run began."""
    excess = np.nan_to_num(series.values[..., series.unknown :] - usual)
    shapes = np.zeros((*excess.shape, SHAPES))
    for delay in range(min(DELAYS, excess.shape[1])):
        shapes[:, delay:, ..., delay] = excess[:, : excess.shape[1] - delay]
    kept = 0.5 ** (np.diff(series.times, prepend=-1.0)[..., None, None, None] / HALF_LIVES)
    built = np.zeros_like(shapes[:, 0, ..., DELAYS:])
    for row in range(excess.shape[1]):
        built = shapes[:, row, ..., DELAYS:] = kept[:, row] * built + (1 - kept[:, row]) * excess[:, row, ..., None]
    return shapes


def _error(
    scaling: Scaling,
    levels: Float[np.ndarray, "origin node target"],
    shapes: Float[np.ndarray, "origin node term"],
    clock: Clock,
) -> float:
    """Of a plain regression, in the data's own units, so that scales can be compared."""
    guess = scaling.apply(levels)
    for node in range(0, levels.shape[1], 1 + levels.shape[1] // SCALE_SERIES):
        for target, seen in enumerate(~np.isnan(levels[:, node].T)):
            x = np.column_stack([shapes[:, node], *clock.straight])[seen]
            guess[seen, node, target] -= partial_out(x, guess[seen, node, target, None])[:, 0]
    return float(np.nansum(np.abs(scaling.undo(guess) - levels) / moments(levels[None], True)[1]))


def _all_shapes(terms: Terms) -> Terms:
    return terms.reshape(-1, SHAPES).any(1).repeat(SHAPES)


def _members(
    estimator: Estimator, chances: Float[np.ndarray, " term"], rng: np.random.Generator
) -> Float[np.ndarray, "member term"]:
    """Each covariate's likeliest further shape is the doubtful one."""
    none = np.zeros(len(chances), bool)
    kept = estimator.with_clear(none, ~none, chances)
    kept = estimator.with_clear(kept, _all_shapes(kept), FURTHER_SHAPE)
    promise = estimator.promise(kept).reshape(-1, SHAPES)
    return estimator.members(kept, ((promise == promise.max(1, keepdims=True)) & (promise > 0)).ravel(), rng)


def _estimator(level: Float[np.ndarray, " origin"], shapes: Columns, origins: Origins, clock: Clock) -> Estimator:
    """The errors are first judged as if no covariate did anything, or a wandering level would seem to follow one."""
    seen, none = ~np.isnan(level), np.zeros(shapes.shape[1], bool)
    controls = np.column_stack(clock.needed(np.nan_to_num(level), shapes, seen))[seen]
    table, times = np.column_stack([shapes, level])[seen], origins.series.times[origins.runs, origins.rows][seen]
    gaps = np.where(np.diff(origins.runs[seen], prepend=-1) == 0, np.diff(times, prepend=0), np.inf)
    estimator = _whitened(table, controls, gaps, np.zeros(len(none)))
    kept = estimator.with_clear(none, ~none, FIRST_LOOK)
    return _whitened(table, controls, gaps, estimator.estimate(kept)) if kept.any() else estimator


def _whitened(table: Columns, controls: Columns, gaps: Gaps, guess: Float[np.ndarray, " term"]) -> Estimator:
    """On rows whose errors are about independent, and of which a failed sample counts for little."""
    errors = partial_out(controls, table @ np.append(-guess, 1)[:, None])
    wander = Wander.likeliest(gaps, errors[:, 0])
    rows = wander.whitened(np.column_stack([controls, table]))
    misses = np.abs(partial_out(rows[:, :-1], rows[:, -1:]))
    bound = WILD_MISS * misses.mean() + TINY
    rows *= np.sqrt(bound / np.maximum(misses, bound))
    left = partial_out(rows[:, : controls.shape[1]], rows[:, controls.shape[1] :])
    return Estimator(left[:, :-1], left[:, -1], controls.shape[1])
