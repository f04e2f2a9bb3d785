"""Keeping a network's inputs among those that it was trained on.

Outside them, Eq. 3 gives edges of any size, so that the solve explodes, and one large node takes all of Eq. 8's
attention. So a node that is too large is shrunk, and its forecast is enlarged by as much.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

Past = Float[np.ndarray, "origin time node target"]  # scaled, with NaN for blanks
Level = Float[np.ndarray, "origin 1 node target"]  # the last value that was seen


@dataclass(frozen=True, eq=False)
class Envelope:
    """The extremes of the training windows, over all nodes. They are NaN where there was no value."""

    floor: Float[np.ndarray, " target"]  # the lowest value
    top: Float[np.ndarray, " target"]  # the highest level
    below: Float[np.ndarray, "time 1 target"]  # the least and the most of each row less its window's level
    above: Float[np.ndarray, "time 1 target"]

    @classmethod
    def of(cls, past: Past, level: Level) -> Self:
        shape = past - level
        below, above = (extreme.reduce(shape, (0, 2))[:, None] for extreme in (np.fmin, np.fmax))
        return cls(np.fmin.reduce(past, (0, 1, 2)), np.fmax.reduce(level, (0, 1, 2)), below, above)

    def joined(self, other: Envelope) -> Envelope:
        floor, top = np.fmin(self.floor, other.floor), np.fmax(self.top, other.top)
        return Envelope(floor, top, np.fmin(self.below, other.below), np.fmax(self.above, other.above))

    def enclose(self, past: Past, level: Level) -> Past:
        """Shrink towards the floor until the level fits, and then clip the shape. A window within is left as it is."""
        shrink = self._oversize(level)
        level = level - self._height(level) * (1 - 1 / shrink)
        past = past - self._height(past) * (1 - 1 / shrink)
        return np.where(np.isnan(past), np.nan, np.fmin(np.fmax(past, level + self.below), level + self.above))

    def enlarge(
        self, path: Float[np.ndarray, "origin lead node target"], level: Level
    ) -> Float[np.ndarray, "origin lead node target"]:
        """From the forecast of an enclosed window to that of the window itself."""
        return path + self._height(path) * (self._oversize(level) - 1)

    def _height(self, values: np.ndarray) -> np.ndarray:
        return values - np.nan_to_num(self.floor)

    def _oversize(self, level: Level) -> Level:
        span = np.where(self.top > self.floor, self.top - self.floor, np.inf)
        return np.fmax(np.abs(self._height(level)) / span, 1)
