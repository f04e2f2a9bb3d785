"""A fitted law at work: the state that a history leaves, and the course from there."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from nodecast.data.windows import Origins
from nodecast.forecasters.equations.flow import Flow
from nodecast.forecasters.equations.kalman import Filter, Path, block_size
from nodecast.forecasters.equations.law import Law
from nodecast.forecasters.equations.segments import LONGEST, Segments
from nodecast.forecasters.equations.space import ADDITIVE, Noise, Space

STRIDE = LONGEST // 2  # the filter starts at a multiple of so many rows, so that origins share its work
FIRST_ROWS = 12  # that are smoothed, as the filter alone has a poor idea of a hidden variable at first
SLACKS, HIDDEN_SLACKS = (0, 0, 0), (3, 1, 0.1, 0.01, 0, 0, 0)  # of each pass, so that a poor first guess is left behind
SEEDED_PASSES = 4  # that follow those
MOST_CELLS = 4_000_000  # of the covariances in one batch


@dataclass(frozen=True, eq=False)
class Tracker:
    """All that solving and filtering needs besides the law."""

    space: Space
    noise: Noise
    substeps: int
    lag: int
    seeded: bool = False  # see seeding

    def filtered(self, law: Law, data: Segments) -> Path:
        """In the Space's coordinates. From row FIRST_ROWS on, none depends on a later one."""
        flow, path = Flow(law, self.space, self.substeps), self.space.guess(data, causal=True)
        data, bounds = data.lagged(self.lag), self.space.bounds(path)
        passes = [(slack, False) for slack in (HIDDEN_SLACKS if law.hidden else SLACKS)]
        filtered, size = path, block_size(self.space)
        for slack, seeded in passes + [(0, True)] * SEEDED_PASSES * self.seeded:
            try:
                noise = self.noise.loosened(self.space, slack)
                results = Filter(flow, noise, data, path, size, seeded=seeded).causal(FIRST_ROWS)
            except (FloatingPointError, np.linalg.LinAlgError):
                break  # a history far from all that the law has seen is taken as it was measured
            path, filtered = (np.where(np.isfinite(result), result.clip(*bounds), path) for result in results)
        return filtered

    def states(self, law: Law, origins: Origins) -> Float[np.ndarray, "origin node coordinate"]:
        """In the data's units."""
        firsts = (origins.rows // STRIDE - 1).clip(0) * STRIDE
        keys = np.column_stack([origins.runs, firsts, np.minimum(origins.rows - firsts, FIRST_ROWS - 1)])
        keys, segments = np.unique(keys, axis=0, return_inverse=True)
        segments, ends = segments.ravel(), np.zeros(len(keys), int)
        np.maximum.at(ends, segments, origins.rows + 1)
        points = np.empty((len(origins), *self.space.centre.shape))
        cells = self.space.centre.size * self.space.centre.shape[1] * block_size(self.space)
        for short in (True, False):  # apart, so that the short ones are not filled up to the others' length
            alike = np.flatnonzero((ends - keys[:, 1] <= FIRST_ROWS) == short)
            size = max(MOST_CELLS // (cells * (FIRST_ROWS if short else LONGEST)), 1)
            for batch in (alike[first : first + size] for first in range(0, len(alike), size)):
                path = self.filtered(law, Segments.cut(origins.series, keys[batch, 0], keys[batch, 1], ends[batch]))
                served = np.isin(segments, batch)
                points[served] = path[np.searchsorted(batch, segments[served]), (origins.rows - firsts)[served]]
        return self.space.state(points)

    def drivers(self, origins: Origins, steps: int) -> Float[np.ndarray, "origin step node known"]:
        known = np.concatenate([origins.past(np.arange(1))[..., origins.series.unknown :], origins.known(steps)], 1)
        return np.nan_to_num(known[:, :-1] if self.lag else known[:, 1:])

    def course(
        self,
        law: Law,
        state: Float[np.ndarray, "origin member node coordinate"],
        drivers: Float[np.ndarray, "origin step node known"],
        forcing: tuple[Bool[np.ndarray, "origin lead node coordinate"], np.ndarray] | None = None,
    ) -> Float[np.ndarray, "origin member step node coordinate"]:
        """In the data's units, in which a node can be held at zero. `forcing` is an Intervention's cells."""
        flow, states, held = Flow(law, self.space.straight(), 2 * self.substeps), [], None
        low, high = self._reach(state)
        for lead in range(drivers.shape[1] + 1):
            if lead:
                state = flow.step(state, drivers[:, lead - 1, None], 1.0, (low, high), held)[1]
            if forcing is not None:
                held, values = (part[:, lead, None] for part in forcing)
                state = np.where(held, values, state + values)
                forced_low, forced_high = self._reach(np.where(held | (values != 0), state, np.nan))
                low, high = np.fmin(np.fmin(low, forced_low), state), np.fmax(high, forced_high)
            states.append(state)
        return np.stack(states[1:], 2)

    def _reach(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low, high = map(self.space.state, self.space.bounds(self.space.points(state)))
        if self.space.kind != ADDITIVE:
            low[..., : self.space.variables] = 0
        return low, high
