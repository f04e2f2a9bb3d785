"""Transforms that free a model from the data's units, offsets and skew."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from nodecast.data.series import Series

Values = Float[np.ndarray, "*batch node variable"]
Moment = Float[np.ndarray, "#node variable"]
Runs = Float[np.ndarray, "run time node variable"]
COVARIATE_SIZE = 0.2
ROUNDING = 1e-13  # a spread below this share of the mean is float noise
OFFSET = 8  # spreads between zero and the lowest value, beyond which zero is not the data's floor
LARGEST_LOG = 200


def by_series(values: Runs, per_node: bool) -> Float[np.ndarray, "row #node variable"]:
    """A column for each node and variable, or without identities for each variable."""
    runs, times, nodes, variables = values.shape
    return values.reshape((runs * times, nodes, variables) if per_node else (runs * times * nodes, 1, variables))


def moments(values: Runs, per_node: bool) -> tuple[Moment, Moment]:
    """Mean and standard deviation. What never varies gets its own size as its spread, and what was never seen, 1."""
    flat = by_series(values, per_node)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        mean, spread = np.nan_to_num(np.nanmean(flat, 0)), np.nan_to_num(np.nanstd(flat, 0))
    return mean, np.where(spread > ROUNDING * np.abs(mean), spread, np.where(mean != 0, np.abs(mean), 1))


def extremes(values: Runs, per_node: bool) -> tuple[Moment, Moment]:
    """The lowest and the highest value; NaN where there is none."""
    flat = by_series(values, per_node)
    return np.fmin.reduce(flat, 0, initial=np.nan), np.fmax.reduce(flat, 0, initial=np.nan)


def counts(values: Runs, per_node: bool) -> Int[np.ndarray, "#node variable"]:
    return np.sum(~np.isnan(by_series(values, per_node)), 0)


@dataclass(frozen=True, eq=False)
class Scaling:
    """Standardises `bend((x - zero) / knee)`: straight for power 1, and beyond the knee a root (0.5) or a log (0)."""

    power: float
    zero: Moment
    knee: Moment
    centre: Moment
    spread: Moment

    @classmethod
    def fit(cls, series: Series, per_node: bool, power: float = 1.0, knee: float = 0.02) -> Scaling:
        """`knee` is a share of the spread."""
        mean, spread = moments(series.values, per_node)
        lowest, highest = extremes(series.values, per_node)
        if per_node:  # a covariate that only tells nodes apart would vanish under each node's own scaling
            steady = ~np.any(highest > lowest, 0)
            steady[: series.targets] = False
            mean, spread = (
                np.where(steady, *pair) for pair in zip(moments(series.values, False), (mean, spread), strict=True)
            )
        if power == 1:
            return cls(power, mean, spread, np.zeros_like(mean), np.ones_like(mean))
        # Zero is the natural floor, unless an offset has put it far from all the data.
        lowest = np.nan_to_num(lowest)
        zero = np.where((lowest > OFFSET * spread) | (mean < 0), lowest - spread, 0)
        bent = cls(power, zero, knee * spread, np.zeros_like(mean), np.ones_like(mean))
        centre, width = moments(bent.apply(series.values), per_node)
        drivers = np.arange(mean.shape[1]) >= series.targets
        if drivers.any():
            centre, width = (
                np.where(drivers, *pair)
                for pair in zip(moments(bent.apply(series.values), False), (centre, width), strict=True)
            )
        return cls(power, zero, bent.knee, centre, width)

    def apply(self, values: Values, first: int = 0) -> Values:
        """`values` holds consecutive variables, from number `first`."""
        zero, knee, centre, spread = self._part(first, values)
        x = (values - zero) / knee
        if self.power != 1:
            x = np.arcsinh(x) if self.power == 0 else np.sign(x) * (np.sqrt(1 + np.abs(x)) - 1)
        return (x - centre) / spread

    def inputs(self, values: Values, targets: int) -> Values:
        """Scaled for a network. Covariates are damped, or one that leaves its old range would swamp the targets."""
        scaled = self.apply(values)
        scaled[..., targets:] = COVARIATE_SIZE * np.arcsinh(scaled[..., targets:])
        return scaled

    def undo(self, scaled: Values) -> Values:
        zero, knee, centre, spread = self._part(0, scaled)
        x = scaled * spread  # the rest is done in place, as a large forecast's time goes on new arrays
        x += centre
        if self.power == 0:
            np.sinh(x.clip(-LARGEST_LOG, LARGEST_LOG, out=x), out=x)
        elif self.power != 1:
            x *= 2 + np.abs(x)
        x *= knee
        x += zero
        return x

    def slope(self, scaled: Values) -> Values:
        """The size, in the data's units, of one scaled unit at these values."""
        _, knee, centre, spread = self._part(0, scaled)
        x = scaled * spread + centre
        return (
            knee
            * spread
            * (np.ones_like(x) if self.power == 1 else np.cosh(x) if self.power == 0 else 2 + 2 * np.abs(x))
        )

    def _part(self, first: int, values: Values) -> list[Moment]:
        return [part[:, first : first + values.shape[-1]] for part in (self.zero, self.knee, self.centre, self.spread)]
