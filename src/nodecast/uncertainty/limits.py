"""The values that a forecast may take."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Float

from nodecast.data.roles import Kind
from nodecast.data.scaling import Moment
from nodecast.data.series import Series
from nodecast.errors import NodecastError

Values = Float[np.ndarray, "*draw run time node target"]
Last = Float[np.ndarray, "run 1 node target"]


@dataclass(frozen=True, eq=False)
class Limits:
    kinds: tuple[Kind, ...]
    lowest: Moment  # of the data that was fitted; NaN where there was none
    highest: Moment
    known_range: Float[np.ndarray, "2 known"]
    shares_across: int  # the axis along which shares sum to 1: -2 for nodes, -1 for targets

    @classmethod
    def fit(cls, series: Series, kinds: tuple[Kind, ...], per_node: bool) -> Self:
        values = series.values[..., : series.targets]
        axes = (0, 1) if per_node else (0, 1, 2)
        lowest, highest = (np.atleast_2d(extreme.reduce(values, axes)) for extreme in (np.fmin, np.fmax))
        shares = values[..., [kind.share for kind in kinds]]
        fits = [axis for axis in (-1, -2) if not np.any(np.abs(shares.sum(axis) - 1) > 0.03)] if shares.size else [-2]
        if not fits:
            raise NodecastError(
                "The shares sum to 1 neither over the nodes nor over the variables. Divide them by their total, "
                "or declare the bounds 0:1 instead."
            )
        known = series.values[..., series.unknown :]
        known_range = np.stack([extreme.reduce(known, (0, 1, 2)) for extreme in (np.fmin, np.fmax)])
        return cls(kinds, lowest, highest, known_range, fits[-1])

    def bound(self, values: Values, last: Last, negative: Bool[np.ndarray, "run 1 node target"]) -> Values:
        """Keeps the order of quantiles. `negative` says whose history went below zero."""
        low, high = (np.array([getattr(kind, end) for kind in self.kinds]) for end in ("low", "high"))
        never_negative = (self.lowest >= 0) & ~negative
        values = np.clip(values, np.where(never_negative, np.maximum(low, 0), low), high)
        steady = (self.lowest == self.highest) & ~np.isnan(last)
        np.copyto(values, last, where=steady & (last == self.lowest))
        for target, kind in enumerate(self.kinds):
            if kind.cumulative:
                values[..., target] = np.maximum.accumulate(np.fmax(values[..., target], last[..., target]), axis=-2)
            if kind.whole:
                values[..., target] = np.round(values[..., target])
        values += np.where(np.isnan(self.lowest), np.nan, 0)  # adding zero turns -0 into 0
        return values

    def normalise(self, values: Values) -> Values:
        """Shares of one path sum to 1. Quantiles are of each share by itself, so theirs do not."""
        chosen = [kind.share for kind in self.kinds]
        if any(chosen):
            shares = values[..., chosen] + 1e-15
            values[..., chosen] = shares / np.nansum(shares, self.shares_across, keepdims=True)
        return values

    def excess(self, values: Values, last: Last) -> Values:
        """How far values lie outside the range of the data, in widths of that range."""
        low, high = np.fmin(self.lowest, last), np.fmax(self.highest, last)
        return np.maximum(low - values, values - high) / np.where(high > low, high - low, np.inf)

    def unseen_covariate(self, known: Float[np.ndarray, "run time node known"], names: tuple[str, ...]) -> str | None:
        outside = ((known < self.known_range[0]) | (known > self.known_range[1])).any((0, 1, 2))
        return next((name for name, left in zip(names, outside, strict=False) if left), None)
