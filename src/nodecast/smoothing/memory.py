"""What a series' own past and future say about each of its cells.

A series is taken as a second-order autoregression plus white noise, which spans noise about a mean, a random walk and
a smooth curve. Its precision matrix has five bands, so one Cholesky factor each way gives every cell's mean and
variance given all the others, in linear time (Rue and Held, Gaussian Markov Random Fields, 2005).
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import scipy
from jaxtyping import Float, Int

from nodecast.smoothing.clock import Cells, Clock, PerSeries, batches, mean_of

SLOW_ROOTS = np.exp(-1 / np.array([0.7, 1.5, 3, 6, 12, 25, 50, 100, 400]))
FAST_ROOTS = (0.0, 0.3, 0.6, 0.8, 0.9, 0.95)
NOISES = (0.01, 0.1, 0.3, 1, 3, 10, 30, 100, 1000)  # the noise's variance over that of one step's innovation
SLOW, FAST, NOISE = np.array([kind for kind in product(SLOW_ROOTS, FAST_ROOTS, NOISES) if kind[1] < kind[0]]).T
LAGS = (1, 2, 3, 5, 8, 13, 21, 34, 55)
POOLED_ROWS = 400  # what all series show counts for each of them as so many rows of its own
WALK = np.argmin(np.abs(SLOW - 0.96) + FAST + np.abs(NOISE - 0.3))  # the kind to assume where nothing shows another
TINY = 1e-9  # of a series' spread
SMALLEST_INNOVATION = 1e-10  # of the variance, between two rows at nearly one time

Bands = Float[np.ndarray, "3 cell"]  # of a symmetric matrix: its diagonal and the two below


@dataclass(frozen=True, eq=False)
class Memory:
    kinds: Int[np.ndarray, " series"]  # places in SLOW, FAST and NOISE
    means: PerSeries
    variances: PerSeries  # without the noise

    @classmethod
    def fit(cls, values: Cells, clock: Clock) -> Self:
        """The kind whose changes and bends over each lag are most like the series' own."""
        sizes, weights, expected = _roughness(values, clock)
        total = weights.sum(1, keepdims=True) + TINY
        scales = ((weights * sizes).sum(1, keepdims=True) - weights @ expected) / total
        squares = (weights * sizes**2).sum(1, keepdims=True) - 2 * (weights * sizes) @ expected + weights @ expected**2
        misfit = squares - total * scales**2
        misfit += POOLED_ROWS * misfit.sum(0) / total.sum()
        kinds = np.where(np.ptp(misfit, axis=1) > TINY, misfit.argmin(1), WALK)
        means, variances = mean_of(values), np.exp(2 * np.take_along_axis(scales, kinds[:, None], 1))
        return cls(kinds, means, np.where(weights.any(1, keepdims=True), variances, mean_of((values - means) ** 2)))

    @property
    def persistence(self) -> PerSeries:
        """The correlation of one row with the next."""
        return (_correlation(1.0, SLOW, FAST) / (1 + _noise_variances()))[self.kinds, None]

    def smooth(self, values: Cells, clock: Clock) -> tuple[Cells, Cells]:
        """The mean and variance of each cell's value, given every other value of its series."""
        used, places = np.unique(self.kinds, return_inverse=True)
        priors, noises = _precisions(used, clock), _noise_variances()[self.kinds, None]
        means, variances = np.empty_like(values), np.empty_like(values)
        for part in batches(*values.shape):
            centred = values[part] - self.means[part]
            means[part], variances[part] = _leave_one_out(centred, priors[:, places[part]], noises[part])
        return means + self.means, variances * self.variances


def _correlation(lag: np.ndarray | float, slow: np.ndarray, fast: np.ndarray) -> np.ndarray:
    weighted = (1 - fast**2) * slow ** (lag + 1) - (1 - slow**2) * fast ** (lag + 1)
    return weighted / ((slow - fast) * (1 + slow * fast))


def _noise_variances() -> Float[np.ndarray, " kind"]:
    """As shares of the autoregression's variance."""
    return NOISE * (1 - _correlation(1.0, SLOW, FAST) ** 2) * (1 - (SLOW * FAST) ** 2)


def _roughness(
    values: Cells, clock: Clock
) -> tuple[Float[np.ndarray, "series measure"], Float[np.ndarray, "series measure"], Float[np.ndarray, "measure kind"]]:
    """The log size of changes and of bends over each lag, how many rows each is worth, and what each kind gives."""
    sizes, weights, expected = [], [], []
    for lag in [lag for lag in LAGS if lag == 1 or 2 * lag < clock.lengths.max()]:
        before, after = clock.shifted(values, -lag), clock.shifted(values, lag)
        start, end = clock.times[clock.moved(-lag)], clock.times[clock.moved(lag)]
        line = before + (after - before) * ((clock.times - start) / np.maximum(end - start, TINY))
        near, far = (1 + _noise_variances() - _correlation(float(h), SLOW, FAST) for h in (lag, 2 * lag))
        for misses, variance in ((values - before, 2 * near), (values - line, 2 * near - far / 2)):
            sizes.append(np.log(np.sqrt(np.pi / 2) * mean_of(np.abs(misses)) + TINY))
            weights.append(np.sum(~np.isnan(misses), 1) / lag)
            expected.append(np.log(variance) / 2)
    measured = np.hstack(sizes)
    return measured, np.transpose(weights) * (measured > np.log(2 * TINY)), np.array(expected)


def _precisions(kinds: Int[np.ndarray, " kind"], clock: Clock) -> Float[np.ndarray, "3 kind row"]:
    """Each row is regressed on the two before it, at their own times. Runs come apart, as infinite gaps part them."""
    slow, fast, gap, earlier = SLOW[kinds, None], FAST[kinds, None], clock.gaps, np.roll(clock.gaps, 1)
    one, two, between = (_correlation(lag, slow, fast) for lag in (gap, gap + earlier, earlier))
    on_second = (two - one * between) / np.maximum(1 - between**2, SMALLEST_INNOVATION)
    on_first = one - on_second * between
    weight = 1 / np.maximum(1 - on_first * one - on_second * two, SMALLEST_INNOVATION)

    def later(terms: np.ndarray, rows: int) -> np.ndarray:
        return np.roll(weight * terms, -rows, axis=1)  # what comes round from the first rows is zero

    diagonal = weight + later(on_first**2, 1) + later(on_second**2, 2)
    return np.stack([diagonal, later(-on_first, 1) + later(on_first * on_second, 2), later(-on_second, 2)])


def _leave_one_out(values: Cells, priors: Float[np.ndarray, "3 series row"], noises: PerSeries) -> tuple[Cells, Cells]:
    known, weights = np.nan_to_num(values), ~np.isnan(values) / noises
    priors[0] += weights
    bands = np.pad(priors.reshape(3, -1), ((0, 0), (0, 1)))  # with a spare cell, so that each has one after it
    bands[0, -1] = 1
    factor = scipy.linalg.cholesky_banded(bands, lower=True, check_finite=False)
    smoothed = scipy.linalg.cho_solve_banded((factor, True), np.append(weights * known, 0), check_finite=False)
    means, variances = smoothed[:-1].reshape(values.shape), _inverse_diagonal(bands, factor).reshape(values.shape)
    own_share = weights * variances  # of each smoothed value, which came from the cell itself
    return (means - own_share * known) / (1 - own_share), variances / (1 - own_share) + noises


def _inverse_diagonal(bands: Bands, factor: Bands) -> Float[np.ndarray, " pair"]:
    """A pair of cells parts those before it from those after, so its precision is the sum of what each side leaves."""
    mirrored = np.stack([np.roll(band[::-1], -offset) for offset, band in enumerate(bands)])
    backward = scipy.linalg.cholesky_banded(mirrored, lower=True, check_finite=False)

    def left_by(factor: Bands) -> Float[np.ndarray, "3 pair"]:
        root, below = factor[0, :-1], factor[1, :-1]
        return np.stack([root**2, root * below, below**2 + factor[0, 1:] ** 2])

    first, cross, second = left_by(factor) + left_by(backward)[::-1, ::-1]
    first, cross, second = first - bands[0, :-1], cross - bands[1, :-1], second - bands[0, 1:]
    return second / (first * second - cross**2)
