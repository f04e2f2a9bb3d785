"""What is done to a system in a what-if."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from nodecast.errors import NodecastError

PILE_QUANTILES = (0.05, 0.15, 0.3)  # the bottom, the middle and the top of the lowest values
PILE_WIDTH = 0.25  # standard deviations


@dataclass(frozen=True, eq=False)
class Intervention:
    """In the data's units, from lead 0, the origin. `values` is where a `held` cell stands, or else its push."""

    held: Bool[np.ndarray, "run lead node target"]
    values: Float[np.ndarray, "run lead node target"]
    cuts: tuple[tuple[int, int], ...] = ()  # (source, target)

    @property
    def acts(self) -> bool:
        return bool(self.cuts or self.held.any() or self.values.any())

    @property
    def touched(self) -> Bool[np.ndarray, " node"]:
        """The nodes that are held or pushed."""
        return np.asarray((self.held | (self.values != 0)).any((0, 1, 3)))

    def pin(self, path: Float[np.ndarray, "*member run step node target"]) -> np.ndarray:
        """A forecast with its held cells at their values."""
        return np.where(self.held[:, 1:], self.values[:, 1:], path)


def cut_slots(
    cuts: tuple[tuple[int, int], ...], sources: Int[np.ndarray, "target slot"]
) -> Bool[np.ndarray, "target slot"]:
    """Where the cuts fall in a table of each target's sources."""
    slots = np.zeros(sources.shape, bool)
    for source, target in cuts:
        if source not in sources[target]:
            raise NodecastError(
                f"The model learnt each node's links among {sources.shape[1]} likely sources, and a link that is cut "
                "is not among them. Fit the model again, and cut a link that its network() lists."
            )
        slots[target, sources[target] == source] = True
    return slots


def resting_levels(scaled: Float[np.ndarray, "run time node variable"]) -> Float[np.ndarray, "node variable"]:
    """The floor at which a quarter of the values of a node's first variable pile up, as no cases do; NaN if they don't.

    Data cannot tell a link's constant part from its target's own dynamics. A source is taken to do nothing from its
    resting level, so that is what a cut link goes on seeing.
    """
    table = pd.DataFrame(scaled.reshape(-1, scaled[0, 0].size))
    low, floor, high = table.quantile(PILE_QUANTILES).to_numpy().reshape(-1, *scaled.shape[2:])
    return np.where((high - low < PILE_WIDTH)[:, :1], floor, np.nan)
