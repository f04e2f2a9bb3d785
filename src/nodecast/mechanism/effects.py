"""The effect of an intervention, and how far it may be off."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Float

from nodecast.data.windows import Origins, Window
from nodecast.mechanism.base import Mechanism
from nodecast.mechanism.intervention import Intervention, cut_slots
from nodecast.mechanism.links import Links
from nodecast.scoring.task import Task

TRUSTED_RATIO = 0.95  # of a mechanism's held-out error to its rival's


@dataclass(frozen=True, eq=False)
class EffectModel:
    """A mechanism with its held-out record. It answers what-ifs whichever candidate forecasts best."""

    mechanism: Mechanism
    relative_error: Float[np.ndarray, " lead"]

    @classmethod
    def of(cls, task: Task, mechanism: Mechanism, held_out_path: Window) -> Self:
        return cls(mechanism, relative_errors(task, held_out_path))

    @property
    def trusted(self) -> bool:
        return self.mechanism.error_ratio < TRUSTED_RATIO

    def effect(
        self, origins: Origins, forecast: Window, intervention: Intervention, links: Links | None
    ) -> tuple[Window, Window]:
        """The effect, and its doubt: the share by which held-out changes were missed, and the members' disagreement.

        `forecast` is the best one without the intervention. A cut is answered by whatever gave the `links`, so that it
        removes the link that the network shows.
        """
        steps = forecast.shape[1]
        baseline = self.mechanism.paths(origins, steps)
        if intervention.cuts and links is not None and links.response is not None:
            effects = self.mechanism.paths(origins, steps, replace(intervention, cuts=())) - baseline
            effects[..., 0] += links.response.cut_effect(
                _course(origins, forecast + effects.mean(0), intervention),
                intervention.held[origins.runs, ..., 0],
                links.sources,
                links.weights,
                cut_slots(intervention.cuts, links.sources),
            )
        else:
            effects = self.mechanism.paths(origins, steps, intervention) - baseline
        return effects.mean(0), np.hypot(effect_error(self.relative_error, effects.mean(0)), effects.std(0))


def _course(origins: Origins, path: Window, intervention: Intervention) -> Float[np.ndarray, "origin lead node"]:
    """The first target's path from lead 0, with what the intervention does at the origin, and its held cells."""
    held, values = intervention.held[origins.runs, ..., 0], intervention.values[origins.runs, ..., 0]
    start = origins.past(np.arange(1))[..., 0] + values[:, :1]
    return np.where(held, values, np.concatenate([start, path[..., 0]], 1))


def relative_errors(task: Task, path: Window) -> Float[np.ndarray, " lead"]:
    """The held-out error at each lead, as a share of the change that was to be forecast."""
    truth = task.held_out.future(task.horizon)
    last = task.held_out.past(np.arange(1))[..., : task.train.targets]
    missed, moved = (np.nansum(np.abs(truth - guess) / task.spread, (0, 2, 3)) + 1e-12 for guess in (path, last))
    return np.minimum(missed / moved, 1)


def effect_error(relative_error: Float[np.ndarray, " lead"], effect: Window) -> Window:
    """An effect is taken to be missed by the same share as held-out changes were."""
    return np.abs(effect) * relative_error[np.minimum(np.arange(effect.shape[1]), len(relative_error) - 1), None, None]
