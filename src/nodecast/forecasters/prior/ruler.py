"""Each node's own scale at each origin, which frees the network from units."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

Cells = Float[np.ndarray, "*lag origin node"]
PerNode = Float[np.ndarray, "origin node"]

SIGNED_SHARE = 0.08  # a node with more negative values than this is read straight, and any other by its root
ANCHOR_MEMORY, SPREAD_MEMORY = 2.5, 12.0  # steps
LONG_RUN_SHARE = 0.1  # of the spread, so that a quiet spell does not make it vanish
FLAT = {4: 1e-6, 8: 1e-11}  # a smaller spread is rounding error, by the bytes of a number
UNKNOWN_SPREAD = 0.3  # of a single value, and ever less as it is repeated
KNEE = 2.0  # spreads; beyond it values are compressed
FARTHEST = 12.0  # in compressed units: about 400 spreads
LOG_FLOOR = 0.1  # in roots: a hundredth of the mean
LEAST_IMPORTANCE, MOST_IMPORTANCE = 0.2, 3.0
TINY = 1e-30


@dataclass(frozen=True, eq=False)
class Ruler:
    """Reads the root of a value, less the recent level, over the recent spread, with far values compressed."""

    size: PerNode  # the mean absolute value, which all else is relative to; 0 if nothing but zeros was seen
    signed: Bool[np.ndarray, "origin node"]
    anchor: PerNode
    spread: PerNode

    @classmethod
    def fit(cls, recent: Float[np.ndarray, "lag origin node"]) -> Ruler:
        blank = np.isnan(recent)
        seen, values = (~blank).astype(recent.dtype), np.where(blank, 0, recent)
        lag = np.arange(len(recent), dtype=recent.dtype)
        evenly, quickly, slowly = np.ones_like(lag), np.exp(-lag / ANCHOR_MEMORY), np.exp(-lag / SPREAD_MEMORY)

        def mean(weights: np.ndarray, cells: np.ndarray) -> PerNode:
            return np.tensordot(weights, cells * seen, 1) / np.maximum(np.tensordot(weights, seen, 1), TINY)

        size, signed = mean(evenly, np.abs(values)), mean(evenly, values < 0) > SIGNED_SHARE
        roots = _bend(values / np.where(size > 0, size, np.inf), signed)
        anchor = mean(quickly, roots)
        spread = mean(slowly, np.abs(roots - anchor)) + LONG_RUN_SHARE * mean(
            evenly, np.abs(roots - mean(evenly, roots))
        )
        assumed = UNKNOWN_SPREAD / np.maximum(seen.sum(0), 1) ** 2
        return cls(size, signed, anchor, np.where(spread > FLAT[recent.itemsize], spread, assumed))

    def read(self, values: Cells) -> Cells:
        roots = _bend(values / np.where(self.size > 0, self.size, np.inf), self.signed)
        return compress(((roots - self.anchor) / self.spread).astype(np.float32))

    def root(self, readings: Cells) -> Cells:
        return self.anchor + self.spread * KNEE * np.sinh(readings.clip(-FARTHEST, FARTHEST) / KNEE)

    def logs(self, readings: Cells) -> Cells:
        """The logarithm of each value over the recent level, in which growth rates are alike at every level."""
        ratio = (np.maximum(self.root(readings), 0) + LOG_FLOOR) / (np.maximum(self.anchor, 0) + LOG_FLOOR)
        return np.where(self.signed, 0, 2 * np.log(ratio)).astype(np.float32)

    def undo(self, readings: Cells) -> Cells:
        roots = self.root(readings)
        return self.size * np.where(self.signed, roots, roots * np.abs(roots))

    def importance(self, recent: Float[np.ndarray, "lag origin node"]) -> PerNode:
        """The size of the ruler's unit in the data's units, over the node's usual variation.

        Errors are judged in the data's units, so a peak matters more than a lull. As the weight depends on the past
        alone, a loss is still least at the true quantiles.
        """
        seen = ~np.isnan(recent)
        count, values = np.maximum(seen.sum(0), 1).astype(np.float32), np.where(seen, recent, 0)
        variation = (np.abs(values - values.sum(0) / count) * seen).sum(0) / count
        unit = (self.undo(np.ones_like(variation)) - self.undo(-np.ones_like(variation))) / 2
        importance = (unit / np.where(variation > 0, variation, np.inf)).clip(LEAST_IMPORTANCE, MOST_IMPORTANCE)
        return np.where(self.size > 0, importance, 0)


def compress(spreads: Cells) -> Cells:
    return (KNEE * np.arcsinh(spreads / KNEE)).clip(-FARTHEST, FARTHEST)


def _bend(values: Cells, signed: Bool[np.ndarray, "origin node"]) -> Cells:
    roots = np.copysign(np.sqrt(np.abs(values)), values)
    return np.where(signed, values, roots) if signed.any() else roots
