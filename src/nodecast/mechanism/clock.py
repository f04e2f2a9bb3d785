"""What the clock alone explains: trends, growth, shifts of level and seasons, which move nodes together unlinked."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy
from jaxtyping import Bool, Float

from nodecast.data.scaling import Scaling
from nodecast.data.season import find_seasons
from nodecast.data.series import Series
from nodecast.data.windows import Origins
from nodecast.mechanism.screening import TINY, partial_out, squares_left

Columns = Float[np.ndarray, "origin _column"]
Parts = tuple[Columns, ...]
Outcome = Float[np.ndarray, " origin"]
Seen = Bool[np.ndarray, " origin"]

# A trend is a cubic spline. Its pieces are local, so what it misses of a sudden shift stays in a few rows.
ORIGINS_PER_PIECE, STEPS_PER_PIECE = 20, 20
MOST_PIECES = (0, 1, 24)  # of each trend: a straight line, one cubic, and a supple curve
OWN_TREND_ORIGINS = 75  # runs with fewer origins than this share one trend, in the time since their start

MOST_SEASONS, MOST_HARMONICS = 2, 6
DRIFTING_HARMONICS, DRIFT_POWERS = 2, (1, 2)  # the first harmonics may grow or shift, by these powers of time
PERIOD_SLACK, FREQUENCIES, MOST_SPECTRA = 0.04, 1024, 64
STEPS_A_PART = 1000  # a longer history is transformed at fewer frequencies at a time

PRICE_IF_NEEDED, PRICE_IF_POSSIBLE = 5.0, 2.0  # of a column in an information criterion: about Schwarz's, and Akaike's
ROWS_PER_COLUMN = 2


@dataclass(frozen=True, eq=False)
class Clock:
    """Functions of time at some origins, for a regression to control for."""

    trends: Parts  # ever more supple; each spans the constant
    seasons: Parts

    @classmethod
    def at(cls, origins: Origins, scaling: Scaling) -> Self:
        series = origins.series
        times = series.times[origins.runs, origins.rows]
        apart = len(origins) >= OWN_TREND_ORIGINS * len(np.unique(origins.runs))
        # Origins are in the order of their runs.
        stretches = np.split(times, np.flatnonzero(np.diff(origins.runs)) + 1) if apart else [times]
        trends = [scipy.linalg.block_diag(*(_spline(part, most) for part in stretches)) for most in MOST_PIECES]
        seasons = [
            _waves(times, season, _frequency(series, scaling, season)) for season in find_seasons(series, MOST_SEASONS)
        ]
        return cls(tuple(trends), tuple(seasons))

    @property
    def straight(self) -> Parts:
        return (self.trends[0],)

    @property
    def whole(self) -> Parts:
        return (self.trends[-1], *self.seasons)

    def needed(self, outcome: Outcome, others: Columns, seen: Seen) -> Parts:
        """For an estimate: the trend and seasons that clearly explain an outcome, beside the `others`."""
        return self._choose(0, PRICE_IF_NEEDED, outcome, others, seen)

    def possible(self, outcome: Outcome, others: Columns, seen: Seen) -> Parts:
        """For a test: the most supple trend, and the seasons of which the outcome shows any sign."""
        if not self.seasons:
            return self.whole
        return self._choose(len(self.trends) - 1, PRICE_IF_POSSIBLE, outcome, others, seen)

    def _choose(self, stiffest: int, price: float, outcome: Outcome, others: Columns, seen: Seen) -> Parts:
        """Among the trends from number `stiffest` on. Every choice's regression is solved from one Gram matrix."""
        parts, rows = (*self.trends, *self.seasons), int(seen.sum())
        gram = self._gram_with(np.column_stack([others, outcome]), seen)
        *places, other_places = np.split(np.arange(len(gram) - 1), np.cumsum([part.shape[1] for part in parts]))

        def cost(choice: list[int]) -> float:
            used = np.concatenate([other_places, *(places[number] for number in choice)])
            if rows < ROWS_PER_COLUMN * len(used):
                return np.inf
            return float(rows * np.log(squares_left(gram, used) + TINY) + price * len(used))

        seasons = range(len(self.trends), len(parts))
        choices = [
            [trend, *seasons[:count]]
            for trend in range(stiffest, len(self.trends))
            for count in range(len(seasons) + 1)
        ]
        return tuple(parts[number] for number in min(choices, key=cost))

    @cached_property
    def _columns(self) -> Columns:
        return np.column_stack([*self.trends, *self.seasons])

    @cached_property
    def _gram(self) -> Float[np.ndarray, "column column"]:
        return self._columns.T @ self._columns

    def _gram_with(self, more: Columns, seen: Seen) -> Float[np.ndarray, "column column"]:
        """Of the clock's columns and then `more`, in the rows that were seen."""
        unseen, more = self._columns[~seen], np.where(seen[:, None], more, 0)
        crossed = more.T @ self._columns
        return np.block([[self._gram - unseen.T @ unseen, crossed.T], [crossed, more.T @ more]])


def _spline(times: Float[np.ndarray, " origin"], most: int) -> Columns:
    pieces = int(min(len(times) / ORIGINS_PER_PIECE, np.ptp(times) / STEPS_PER_PIECE, most))
    if pieces == 0:  # too few times for a curve
        return np.column_stack([np.ones(len(times)), times - times.mean()])
    # B-splines on even knots, in closed form: importing scipy.interpolate takes longer than a small fit.
    distances = np.abs(pieces * (times[:, None] - times.min()) / np.ptp(times) - np.arange(-1, pieces + 2))
    return ((2 - distances).clip(0) ** 3 - 4 * (1 - distances).clip(0) ** 3) / 6


def _waves(times: Float[np.ndarray, " origin"], season: int, frequency: float) -> Columns:
    angles = 2 * np.pi * frequency * np.outer(times, np.arange(1, min(season // 2, MOST_HARMONICS) + 1))
    waves, age = (np.cos(angles), np.sin(angles)), times[:, None] / max(times.max(), 1)
    drifts = [age**power * wave[:, :DRIFTING_HARMONICS] for wave in waves for power in DRIFT_POWERS]
    return np.column_stack([*waves, *drifts])


def _frequency(series: Series, scaling: Scaling, season: int) -> float:
    """A season is seldom a whole number of steps, and over many cycles the rest adds up."""
    run = np.array([series.lengths.argmax()])
    end = Origins(series, run, series.lengths[run] - 1)
    history = end.past(np.arange(int(series.times[run[0], end.rows[0]])))
    x = np.nan_to_num(scaling.apply(history))[0, :, :MOST_SPECTRA, 0]
    steps = np.arange(len(x), dtype=float)
    x = partial_out(_spline(steps, 0), x)
    lowest, highest = 1 / ((1 + PERIOD_SLACK) * season + 0.5), 1 / ((1 - PERIOD_SLACK) * season - 0.5)
    frequencies = np.linspace(lowest, highest, FREQUENCIES)
    powers = [
        np.square(np.abs(np.exp(2j * np.pi * np.outer(some, steps)) @ x)).sum(1)
        for some in np.array_split(frequencies, np.clip(len(x) // STEPS_A_PART, 1, FREQUENCIES))
    ]
    return float(frequencies[np.concatenate(powers).argmax()])
