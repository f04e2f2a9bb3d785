"""What the history says, at each origin, about the size of the errors to come."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

from nodecast.data.windows import Origins

Now = Float[np.ndarray, "origin 1 node target"]
RECENT_STEPS, EARLIER_STEPS = 8, 64
FEWEST_CHANGES = 3


@dataclass(frozen=True, eq=False)
class Recent:
    last: Now  # NaN for a node that was never seen
    roughness: Now  # the mean size of a step between real observations; NaN where there was none
    silence: Now  # steps since the last observation
    age: Now  # steps since the first

    @classmethod
    def of(cls, origins: Origins) -> Self:
        silence = origins.silence()[:, None]
        roughness, changes = _mean_step(origins, RECENT_STEPS)
        stale = (changes < FEWEST_CHANGES) | (silence > 0)
        if stale.any():  # a calm that is thinly seen, or was seen a while ago, may be over
            roughness = np.where(stale, np.fmax(roughness, _mean_step(origins, EARLIER_STEPS)[0]), roughness)
        return cls(origins.last(), roughness, silence, origins.ages()[:, None])


def _mean_step(origins: Origins, span: int) -> tuple[Now, Now]:
    """Over the last `span` steps, and the number of changes behind it. A change across blanks counts as one step."""
    lags, targets = np.arange(min(span, origins.rows.max() + 2)), origins.series.targets
    travelled = np.abs(np.diff(origins.past(lags)[..., :targets], axis=1)).sum(1, keepdims=True)
    changes = np.maximum(origins.seen(lags)[..., :targets].sum(1, keepdims=True) - 1.0, 0)
    return travelled / np.where(changes > 0, changes, np.nan), changes
