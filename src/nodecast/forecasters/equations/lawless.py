"""How well the next value can be foreseen without a law.

That is from the clock (a trend and a cycle), each series' own last values, and the last mean of all series.
"""

from __future__ import annotations

from functools import cached_property
from itertools import product

import numpy as np
import scipy
from jaxtyping import Float

from nodecast.forecasters.equations.segments import Segments
from nodecast.forecasters.equations.space import Space

LAGS, HARMONICS, TRENDS = 4, 3, (1, 2, 4)  # the last are counts of powers of the time
PADDING = 8  # of a spectrum
EXACT = 0.03  # of the changes: a smaller error tells no more, as the last values of any smooth curve give that
FEWEST_VALUES = 8  # of a series
RIDGE, TINY = 1e-10, 1e-300
BySeries = Float[np.ndarray, " series"]
Cells = Float[np.ndarray, "#segment step #node #variable"]


class Lawless:
    """Accounts are compared by the BIC of their errors a step ahead, on the values that have some before them."""

    def __init__(self, data: Segments, space: Space) -> None:
        self.data, self.space, variables = data, space, data.variables
        self.lags = min(LAGS, max(data.values.shape[1] // 4, 1))
        points = space.guess(data, causal=True)
        self.values = points[..., :variables] - space.centre[:, :variables]
        self.weights = space.shape(points)[:, :-1, :, :variables] ** -0.5 * data.seen[:, 1:]
        self.counts = (self._by_series(np.ones((1, 1, 1, 1))) > 0).sum(1)
        self.changes = self._squares(np.diff(self.values, axis=1))
        self.judged = (self.counts >= FEWEST_VALUES) & (self.changes > 0)

    def ratio(self, foreseen: Float[np.ndarray, "segment step node coordinate"], price: float) -> float:
        """The error of a law's foresight over that without a law, as a geometric mean; NaN if nothing can tell.

        `price` is that of the law's parameters in all, in -2 log probability.
        """
        if not self.judged.any():
            return np.nan
        misses = (foreseen - self.space.centre)[..., : self.data.variables] - self.values[:, 1:]
        excess = (self.counts * np.log(self._squares(misses) + TINY) - self._least_costs)[self.judged].sum() + price
        return float(np.exp(excess / self.counts[self.judged].sum() / 2))

    def _by_series(self, cells: Cells) -> Float[np.ndarray, "series row"]:
        return (cells * self.weights)[:, self.lags - 1 :].reshape(-1, self.values[0, 0].size).T

    def _squares(self, cells: Cells) -> BySeries:
        return (self._by_series(cells) ** 2).sum(1)

    @cached_property
    def _least_costs(self) -> BySeries:
        times, values = self.data.times[:, 1:, None, None], self.values
        trend = [(2 * times / times.max() - 1) ** power for power in range(max(TRENDS))]
        angles = self._frequency() * times
        cycle = [wave(number * angles) for number in range(1, HARMONICS + 1) for wave in (np.sin, np.cos)]
        past = [np.roll(values, lag, 1)[:, :-1] for lag in range(self.lags)]
        past.append((values / self.space.spread[:, : self.data.variables]).mean(2, keepdims=True)[:, :-1])
        table = np.stack([self._by_series(cells) for cells in (*trend, *cycle, *past, values[:, 1:])], -1)
        sizes = np.linalg.norm(table, axis=1, keepdims=True).clip(TINY)
        table /= sizes
        grams, costs = table.mT @ table, []
        for powers, harmonics, lags in product(TRENDS, range(HARMONICS + 1), sorted({0, 1, self.lags, len(past)})):
            used = np.r_[:powers, len(trend) + np.arange(2 * harmonics), len(trend + cycle) + np.arange(lags)]
            crossed = grams[:, used, -1:]
            slopes = np.linalg.solve(grams[:, used[:, None], used] + RIDGE * np.eye(len(used)), crossed)
            squares = (1 - (crossed * slopes).sum((1, 2))).clip(RIDGE) * sizes[:, 0, -1] ** 2
            squares = np.maximum(squares, EXACT**2 * self.changes * bool(lags)) + TINY
            cost = self.counts * np.log(squares) + len(used) * np.log(self.counts.clip(1))
            costs.append(np.where(self.counts > 2 * len(used), cost, np.inf))
        return np.min(costs, 0)

    def _frequency(self) -> float:
        """That of the cycle which explains most about a straight line, in radians a step."""
        times = self.data.times.ravel()
        table, line = self.values.reshape(len(times), -1), np.column_stack([np.ones_like(times), times])
        rest = np.where(self.data.seen.reshape(table.shape), table - line @ np.linalg.lstsq(line, table)[0], 0)
        rest /= rest.std(0).clip(TINY)
        rows = (times - times.min()).round().astype(int)
        grid = np.zeros((rows.max() + 1, table.shape[1]))
        np.add.at(grid, rows, rest)
        covariances = np.fft.irfft((np.abs(np.fft.rfft(grid, 2 * len(grid), axis=0)) ** 2).sum(1))[: len(grid)]
        finest = 2 * np.pi / (PADDING * len(grid))
        peak = finest * max(int(np.fft.rfft(covariances, PADDING * len(grid)).real.argmax()), PADDING // 2)

        def unexplained(frequency: float) -> float:
            basis = np.linalg.qr(np.column_stack([line, np.sin(frequency * times), np.cos(frequency * times)]))[0]
            return -float(np.sum((basis.T @ rest) ** 2))

        near = peak - 2 * finest, peak + 2 * finest
        return float(scipy.optimize.minimize_scalar(unexplained, bounds=near, options={"xatol": finest / 1000}).x)
