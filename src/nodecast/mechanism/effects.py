"""The effect of an intervention, and how far it may be off."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from nodecast.data.windows import Origins, Window
from nodecast.mechanism.base import Mechanism
from nodecast.mechanism.exposure import CovariateResponse
from nodecast.mechanism.intervention import Intervention
from nodecast.mechanism.linear import LinearResponse
from nodecast.mechanism.links import Links
from nodecast.mechanism.regression import RegressionEvidence
from nodecast.scoring.task import Task

# What answers a change of a covariate.
FORECASTER, MECHANISM, REGRESSION, NOTHING = "forecaster", "mechanism", "regression", "nothing"
STRAIGHT_ERROR = 0.2  # the share of an effect that a straight line is taken to miss, however well it is estimated


class Effect(NamedTuple):
    size: Window
    doubt: Window  # the mean absolute error to expect of it

    def plus(self, other: Effect) -> Effect:
        return Effect(self.size + other.size, np.hypot(self.doubt, other.doubt))


@dataclass(frozen=True, eq=False)
class EffectModel:
    """What answers a what-if, whichever candidate forecasts best: a mechanism, or else the linear response."""

    mechanism: Mechanism | None
    relative_error: Float[np.ndarray, " lead"]  # of the mechanism, held out
    response: LinearResponse | None = None
    only_found: bool = False  # whether the mechanism moves only the nodes that found links lead to
    covariates: CovariateResponse | None = None
    readers: tuple[str, ...] = ()  # what answers for each known covariate; the forecaster, if there are none
    treatments: tuple[int, ...] = ()  # the known covariates that their regression speaks for in every forecast

    @property
    def intervenes(self) -> bool:
        return self.mechanism is not None or self.response is not None

    def of_intervention(
        self, origins: Origins, forecast: Window, intervention: Intervention, links: Links | None
    ) -> Effect:
        """`forecast` is the best one without the intervention. A cut is answered by whatever gave the `links`."""
        if self.mechanism is None:
            return self._linear(origins, forecast, intervention)
        if intervention.cuts and links is not None and links.method == RegressionEvidence.method and self.response:
            uncut = replace(intervention, cuts=())
            cut, whole = (self._linear(origins, forecast, each) for each in (intervention, uncut))
            return self.of_intervention(origins, forecast, uncut, links).plus(cut._replace(size=cut.size - whole.size))
        effect = self._of_members(self.mechanism.paths(origins, forecast.shape[1], intervention), origins)
        if not self.only_found or links is None:
            return effect
        moved = _moved(intervention, links)[:, None]
        return Effect(np.where(moved, effect.size, 0), np.hypot(effect.doubt, np.where(moved, 0, effect.size)))

    def of_covariates(self, reader: str, origins: Origins, changed: Origins, forecast: Window) -> Effect:
        if reader == MECHANISM and self.mechanism is not None:
            return self._of_members(self.mechanism.paths(changed, forecast.shape[1]), origins)
        assert self.covariates is not None
        return _of_regression(self.covariates.effects(origins, changed, forecast))

    def _linear(self, origins: Origins, forecast: Window, intervention: Intervention) -> Effect:
        assert self.response is not None
        course = np.concatenate([origins.last(), forecast], 1)
        effect = _of_regression(self.response.effects(course, intervention))
        if not intervention.cuts:
            return effect
        # The data cannot tell whether a link's constant part goes with it.
        whole = self.response.silent_at_zero(course.shape[2]).effects(course, intervention)
        return effect._replace(doubt=np.hypot(effect.doubt, np.abs(whole - effect.size).mean(0)))

    def _of_members(self, paths: Float[np.ndarray, "member origin step node target"], origins: Origins) -> Effect:
        assert self.mechanism is not None
        effects = paths - self.mechanism.paths(origins, paths.shape[2])
        size = effects.mean(0)
        # An effect that swings or passes may be mistimed, so it is in doubt by the most that it has been.
        form = self.mechanism.form_error * np.maximum.accumulate(np.abs(size), axis=1)
        return Effect(size, np.sqrt(effect_error(self.relative_error, size) ** 2 + form**2 + effects.var(0)))


def _of_regression(effects: Float[np.ndarray, "member origin step node target"]) -> Effect:
    """The first member is the estimate, and the others are what the data cannot rule out."""
    disagreement = np.abs(effects - effects[0]).sum(0) / max(len(effects) - 1, 1)
    return Effect(effects[0], np.hypot(STRAIGHT_ERROR * effects[0], disagreement))


def _moved(intervention: Intervention, links: Links) -> Bool[np.ndarray, " node"]:
    """The nodes that the intervention acts on, and those that found links lead to from them."""
    touched = intervention.touched
    touched[[target for source, target in intervention.cuts if links.found(source, target)]] = True
    return links.downstream(touched)


def relative_errors(task: Task, path: Window) -> Float[np.ndarray, " lead"]:
    """The held-out error at each lead, as a share of the change that was to be forecast."""
    truth = task.held_out.future(task.horizon)
    last = task.held_out.past(np.arange(1))[..., : task.train.targets]
    missed, moved = (np.nansum(np.abs(truth - guess) / task.spread, (0, 2, 3)) + 1e-12 for guess in (path, last))
    return np.minimum(missed / moved, 1)


def effect_error(relative_error: Float[np.ndarray, " lead"], effect: Window) -> Window:
    """An effect is taken to be missed by the same share as held-out changes were."""
    return np.abs(effect) * relative_error[np.minimum(np.arange(effect.shape[1]), len(relative_error) - 1), None, None]
