"""A scale on which a series errs by about as much at every level."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from nodecast.smoothing.clock import Cells, Clock, PerSeries, Variables, mean_of, quantile_of

NEARLY_ALL = 0.02  # a series is bent if no more than this share of it is negative
KNEE = 0.01  # of the mean; the scale is straight below it, and below the grain
LEAST_POWER = 0.1
LEVEL_PRIOR = 5.0  # a series whose level hardly moves says nothing of how its errors grow
FINEST_GRAIN = 1e-9  # of a series' largest value; anything finer is float noise
MOST_DECIMALS = 3
OFTEN_ZERO = 0.1  # of a series' values
ROUNDING = 1e-13  # a spread below this share of the mean is float noise


@dataclass(frozen=True, eq=False)
class Bend:
    """Box and Cox's power of `1 + |x| / knee`, with the sign of x, standardised."""

    powers: PerSeries
    grains: PerSeries
    leaps: PerSeries  # from zero, in a series that is often there
    knees: PerSeries
    centres: PerSeries
    spreads: PerSeries

    @classmethod
    def fit(cls, values: Cells, variables: Variables, clock: Clock) -> Self:
        """If errors grow as the level to a power b, as by Taylor's law, the power 1 - b evens them out."""
        grains, leaps = grains_of(values), _leaps(values, clock)
        knees = np.maximum(KNEE * mean_of(np.abs(values)), grains)
        knees = np.where(knees > 0, knees, 1)
        positive = quantile_of(values, NEARLY_ALL) >= 0
        before, after = clock.shifted(values, -1), clock.shifted(values, 1)
        levels = np.log1p(np.abs(before + values + after) / 3 / knees)
        misses = np.abs(values - (before + after) / 2)
        misses = np.log(np.where(positive & (misses > FINEST_GRAIN * knees), misses, np.nan))
        levels[np.isnan(misses)] = np.nan
        levels, misses = levels - mean_of(levels), misses - mean_of(misses)
        covariance, variance = (np.bincount(variables, np.nansum(levels * other, 1)) for other in (misses, levels))
        growth = (covariance / (variance + LEVEL_PRIOR))[variables, None]
        powers = np.where(positive, np.clip(1 - growth, LEAST_POWER, 1), 1)
        bent = cls(powers, grains, leaps, knees, np.zeros_like(knees), np.ones_like(knees)).apply(values)
        centres = mean_of(bent)
        spreads = np.sqrt(mean_of((bent - centres) ** 2))
        return cls(powers, grains, leaps, knees, centres, np.where(spreads > ROUNDING * np.abs(centres), spreads, 1))

    def apply(self, values: Cells) -> Cells:
        bent = np.sign(values) * scipy.special.boxcox1p(np.abs(values) / self.knees, self.powers)
        return (bent - self.centres) / self.spreads

    def undo(self, scaled: Cells) -> Cells:
        bent = scaled * self.spreads + self.centres
        return np.sign(bent) * scipy.special.inv_boxcox1p(np.abs(bent), self.powers) * self.knees

    def grains_at(self, scaled: Cells) -> Cells:
        """How far, on this scale, the next possible value lies: a grain away, or from near zero a leap."""
        levels = np.abs(self.undo(scaled))
        slopes = (1 + levels / self.knees) ** (self.powers - 1) / self.knees
        return np.maximum(self.grains, self.leaps - levels) * slopes / self.spreads


def _leaps(values: Cells, clock: Clock) -> PerSeries:
    """The usual size of a value beside a zero."""
    beside = (values != 0) & ((clock.shifted(values, -1) == 0) | (clock.shifted(values, 1) == 0))
    usual = quantile_of(np.where(beside, np.abs(values), np.nan), 0.5)
    return np.where(mean_of(np.where(np.isnan(values), np.nan, values == 0)) >= OFTEN_ZERO, np.nan_to_num(usual), 0)


def grains_of(values: Cells) -> PerSeries:
    """The finest difference that each series shows: 1 for counts, and next to nothing for exact readings."""
    steps = np.diff(np.sort(values, axis=1), axis=1)
    largest = np.fmax.reduce(np.abs(values), 1, keepdims=True, initial=0)
    least = np.fmin.reduce(np.where(steps > FINEST_GRAIN * largest, steps, np.nan), 1, keepdims=True, initial=np.nan)
    last_digit = np.full_like(least, np.nan)  # a series of few values may show none of its finest steps
    for digits in reversed(range(MOST_DECIMALS + 1)):
        last_digit[~np.any(np.abs(values.round(digits) - values) > FINEST_GRAIN * largest, 1)] = 10.0**-digits
    return np.nan_to_num(np.fmin(least, last_digit))
