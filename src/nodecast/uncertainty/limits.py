"""The values that a forecast may take."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int

from nodecast.data.roles import Kind
from nodecast.data.scaling import Moment, counts, extremes
from nodecast.data.series import Series
from nodecast.data.windows import Origins
from nodecast.errors import NodecastError

Values = Float[np.ndarray, "*draw run time node target"]
Last = Float[np.ndarray, "run 1 node target"]
NODE_AXIS, TARGET_AXIS = -2, -1
SHARE_TOLERANCE = 0.03
FEWEST_VALUES = 8  # to learn from a node, where the others have twice as many
FEWEST_STEADY = 12  # to believe that a node never changes


@dataclass(frozen=True, eq=False)
class Limits:
    """What the fitted data allowed, and what it held."""

    kinds: tuple[Kind, ...]
    lowest: Moment  # NaN where there was no value
    highest: Moment
    known_range: Float[np.ndarray, "2 known"]
    shares_across: int  # the axis along which shares sum to 1
    counts: Int[np.ndarray, "#node target"] | float = np.inf

    @classmethod
    def fit(cls, series: Series, kinds: tuple[Kind, ...], per_node: bool) -> Self:
        values = series.values[..., : series.targets]
        shares = values[..., [kind.share for kind in kinds]]
        axes = [axis for axis in (NODE_AXIS, TARGET_AXIS) if not np.any(np.abs(shares.sum(axis) - 1) > SHARE_TOLERANCE)]
        if shares.size and not axes:
            raise NodecastError(
                "The shares sum to 1 neither over the nodes nor over the variables. Divide them by their total, "
                "or declare the bounds 0:1 instead."
            )
        known_range = np.concatenate(extremes(series.values[..., series.unknown :], per_node=False))
        across = axes[0] if axes else NODE_AXIS
        return cls(kinds, *extremes(values, per_node), known_range, across, counts(values, per_node))

    @property
    def steady(self) -> Bool[np.ndarray, "#node target"]:
        return self.lowest == self.highest

    @property
    def scanty(self) -> Bool[np.ndarray, "#node target"]:
        """Too few values to show a node's ways."""
        counts = np.broadcast_to(self.counts, self.lowest.shape)
        few = counts < np.where(self.steady, FEWEST_STEADY, np.minimum(FEWEST_VALUES, counts.max(0) / 2))
        return few | np.isnan(self.lowest)

    def beyond(self, values: Values) -> Values:
        """How far values lie outside the fitted range, in widths of it."""
        return _excess(values, self.lowest, self.highest)

    def unseen_covariate(self, known: Float[np.ndarray, "run time node known"], names: tuple[str, ...]) -> str | None:
        outside = ((known < self.known_range[0]) | (known > self.known_range[1])).any((0, 1, 2))
        return next((name for name, left in zip(names, outside, strict=False) if left), None)


@dataclass(frozen=True, eq=False)
class Bounds:
    """The limits of one forecast, whose history has its say too."""

    limits: Limits
    last: Last
    low: Last  # NaN for a node that has never had a value, so that its forecast is blank
    high: Last
    seen_low: Last  # in the fit or in this history
    seen_high: Last

    @classmethod
    def of(cls, limits: Limits, origins: Origins, unfamiliar: Bool[np.ndarray, "run 1 node target"]) -> Self:
        (lowest, highest), last = origins.extremes(), origins.last()
        lowest, highest = np.fmin(limits.lowest, lowest), np.fmax(limits.highest, highest)
        low, high = (np.array([getattr(kind, end) for kind in limits.kinds]) for end in ("low", "high"))
        low = np.where(lowest >= 0, np.maximum(low, 0), low)
        fixed = ((lowest == highest) & ~unfamiliar) | np.isnan(lowest)
        return cls(limits, last, np.where(fixed, lowest, low), np.where(fixed, lowest, high), lowest, highest)

    def cells(self, values: Values) -> Values:
        """Keeps the order of quantiles."""
        values = np.clip(values, self.low, self.high)
        for target, kind in enumerate(self.limits.kinds):
            if kind.cumulative:
                rising = np.fmax(values[..., target], self.last[..., target])
                values[..., target] = np.maximum.accumulate(rising, axis=-2)
            if kind.whole:
                values[..., target] = np.round(values[..., target])
        values += 0.0  # turns -0 into 0
        return values

    def whole_paths(self, values: Values) -> Values:
        """Shares of one path also sum to 1. Quantiles are of each share by itself, so theirs do not."""
        values, chosen = self.cells(values), [kind.share for kind in self.limits.kinds]
        if any(chosen):
            shares = values[..., chosen] + 1e-15
            values[..., chosen] = shares / np.nansum(shares, self.limits.shares_across, keepdims=True)
        return values

    def excess(self, values: Values) -> Values:
        """How far values lie outside all that was seen, in widths of that range."""
        return _excess(values, self.seen_low, self.seen_high)

    def width(self, centre: Values) -> Values:
        """Of all that was seen, and the forecast."""
        return np.fmax(self.seen_high, centre) - np.fmin(self.seen_low, centre)


def _excess(values: Values, low: np.ndarray, high: np.ndarray) -> Values:
    return np.maximum(low - values, values - high) / np.where(high > low, high - low, np.inf)
