"""On noise-free data a ridge reads very high differences, and would explode on a window unlike those it has seen."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from nodecast.data.node_change import NodeChange
from nodecast.data.windows import Origins, Window
from nodecast.forecasters.base import Forecaster
from nodecast.forecasters.direct.residual import RidgeWithNet
from nodecast.forecasters.naive import Repeat
from nodecast.scoring.new_rows import NewRows
from nodecast.scoring.task import Task

USUAL_SHARE = 0.98  # of the held-out windows count as not strange
SPEED_STEPS, SPEED_MARGIN = 4, 3  # a forecast may move by the data's range, and so many times the window's top speed
TINY = 1e-30

Strangeness = Float[np.ndarray, "origin 1 node 1"]


@dataclass(frozen=True, eq=False)
class Guarded(Forecaster):
    """A precise forecaster that gives way, node by node, to a short-window one and then to the last value.

    Each is expected to err by its held-out error, times the square of how strange the window is to it.
    """

    precise: Forecaster
    probe: RidgeWithNet  # the part of `precise` that measures strangeness
    short: RidgeWithNet
    last: Repeat
    errors: tuple[float, ...]  # of those three forecasters
    widest: Float[np.ndarray, " target"]  # the range of the data
    usual: tuple[float, ...]  # the strangeness that is usual for `probe`, and for `short`

    @classmethod
    def fit(cls, task: Task, precise: Forecaster, probe: RidgeWithNet, short: RidgeWithNet) -> Guarded:
        last, origins = Repeat.fit(task, 1), task.held_out
        errors = tuple(task.error(model.predict(origins, task.horizon)) + TINY for model in (precise, short, last))
        usual = tuple(float(np.quantile(model.strangeness(origins), USUAL_SHARE)) + TINY for model in (probe, short))
        values = task.train.values[..., : task.train.targets]
        widest = np.nanmax(values, (0, 1, 2)) - np.nanmin(values, (0, 1, 2))
        return cls(precise, probe, short, last, errors, widest, usual)

    def predict(self, origins: Origins, steps: int) -> Window:
        precise_trust, short_trust = self._trusts(origins)
        last = self.last.predict(origins, 1)
        path = np.zeros_like(last).repeat(steps, 1)  # at first, as changes from the last value
        for model, share in ((self.short, short_trust * (1 - precise_trust)), (self.precise, precise_trust)):
            if share.any():  # in place, as a large forecast's time goes on new arrays
                part = model.predict(origins, steps)
                part -= last
                np.add(path, np.multiply(part, share, out=part), out=path, where=share > 0)
        window = origins.past(np.arange(SPEED_STEPS))[..., : last.shape[-1]]
        speed = np.nan_to_num(np.abs(np.diff(window, axis=1)).max(1))
        for step in range(steps):
            reach = self.widest + SPEED_MARGIN * speed * (step + 1)
            path[:, step] = last[:, 0] + path[:, step].clip(-reach, reach)
        return path

    def refit(self, task: Task) -> Guarded:
        return replace(self, precise=self.precise.refit(task))

    def update(self, task: NewRows) -> Guarded:
        return replace(self, precise=self.precise.update(task))

    def with_nodes(self, change: NodeChange, task: NewRows) -> Guarded:
        parts = ("precise", "probe", "short", "last")
        return replace(self, **{part: getattr(self, part).with_nodes(change, task) for part in parts})

    def _trusts(self, origins: Origins) -> tuple[Strangeness, Strangeness]:
        """How far the precise forecaster is trusted against the other two, and the short one against the last value."""
        precise_strange, short_strange = (
            np.log(np.maximum(probe.strangeness(origins) / usual, 1))[:, None, :, None]
            for probe, usual in zip((self.probe, self.short), self.usual, strict=True)
        )
        precise_error, short_error, last_error = np.log(self.errors)
        best_other = np.minimum(last_error, short_error + 2 * short_strange)
        precise_trust = _trust(precise_strange, best_other - precise_error - 2 * precise_strange)
        # A strange window is hard for the last value too, so only one power of the strangeness sets the two apart.
        return precise_trust, _trust(short_strange, last_error - short_error - short_strange)


def _trust(log_strangeness: Strangeness, log_advantage: Strangeness) -> Strangeness:
    """Full for a usual window, and otherwise a half where both sides are expected to err alike."""
    return np.where(log_strangeness > 0, np.clip(0.5 + log_advantage, 0, 1), 1)
