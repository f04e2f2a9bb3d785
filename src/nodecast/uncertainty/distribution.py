"""The distribution of each cell of a forecast, as a rising function of a standard normal score."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from nodecast.data.windows import Window
from nodecast.uncertainty.own_quantiles import offsets_at
from nodecast.uncertainty.tables import Table, look_up
from nodecast.uncertainty.zeros import Events

Scores = Float[np.ndarray, "draw #origin #step #node #target"]
Draws = Float[np.ndarray, "draw origin step node target"]
JUMP_SCORES = (1.645, 1.95)  # a wild latest value lies outside the 90% interval, and inside the 95%


@dataclass(frozen=True, eq=False)
class Distribution:
    centre: Window
    sizes: Window
    draws: Table
    reach: Window  # no value lies further from the centre
    jumps: Float[np.ndarray, "origin 1 node target"]  # that the far tail makes room for
    own_offsets: Float[np.ndarray, "level origin step node target"] | None = None
    events: Events | None = None

    def at(self, scores: Scores) -> Draws:
        offsets = self.sizes * look_up(self.draws, scores)
        if self.own_offsets is not None:
            offsets += offsets_at(self.own_offsets, scores)
        values = self.centre + offsets.clip(-self.reach, self.reach)
        if self.events is not None:
            np.copyto(values, self.events.at(scores), where=self.events.cells)
        if self.jumps.any():
            values += self.jumps * np.interp(np.sign(self.jumps) * scores, JUMP_SCORES, [0, 1])
        return values
